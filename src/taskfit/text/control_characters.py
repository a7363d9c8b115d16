"""Characters that would steer a terminal or reorder a page, rather than show."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spell_out_controls(text: str, keep: str = "") -> str:
    r"""Return `text` with each control character, but those in `keep`, as Python would escape it.

    >>> print(spell_out_controls("\x1b[31mred\tcell"))
    \x1b[31mred\tcell
    """

    def spell_out(match: re.Match[str]) -> str:
        character = match[0]
        return character if character in keep else character.encode("unicode_escape").decode()

    return _CONTROL.sub(spell_out, text)
