"""When the runtime `auto` exports graphs. Each entry point states what its process is for."""

from enum import IntEnum


class Policy(IntEnum):
    """Of several that are stated in one process, the last in this list holds."""

    AT_ONCE = 1
    """It only predicts. Importing torch takes longer than most predictions, on every start."""
    AFTERWARDS = 2
    """Likewise, but someone waits for it. A small job uses torch, and leaves the export behind."""
    WHEN_IT_PAYS = 3
    """It fits, so it has torch anyway. It waits for an export, lest it end before that does."""
    IN_BACKGROUND = 4
    """Likewise, but it answers requests, which should not wait."""


_stated = Policy.AT_ONCE


def state_policy(policy: Policy) -> None:
    """Say what this process is for."""
    global _stated
    _stated = max(_stated, policy)


def stated_policy() -> Policy:
    """Return the policy that holds now."""
    return _stated
