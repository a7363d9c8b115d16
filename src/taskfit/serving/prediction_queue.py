"""The queue for one kind of prediction: batches of bounded tokens, and a lane for short requests.

Fair shares are not enough for a short request: a long text takes seconds, and cannot be put down
once it is started. So short requests have threads of their own, and the system divides the cores
between the two lanes, of which neither can starve the other.
"""

import string
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import final

from taskfit import limits
from taskfit.model.task import Task
from taskfit.serving.batch_queue import BatchQueue
from taskfit.text.predictions import Prediction

Pair = tuple[Task, str]

SHORT_TOKENS = 512
"""The most in a short request, and in a batch of them: some tens of milliseconds."""
_FRAME_TOKENS = 2
_PLAIN_CHARACTERS = (string.ascii_letters + " ").encode()
_PLAIN_CHARACTERS_PER_TOKEN = 5
_TEXT_OVERHEAD = 100
"""What a text counts for in a full queue besides its characters, so that empty ones fill it too."""


def estimate_tokens(text: str) -> int:
    """Return about as many tokens as a text has. To tokenize it would hold up other requests.

    Digits, punctuation and the letters of other scripts are often a token each.

    >>> estimate_tokens("Where is my refund?"), estimate_tokens("我的退款在哪里")
    (6, 9)
    """
    others = len(text.encode("ascii", "replace").translate(None, _PLAIN_CHARACTERS))
    return _FRAME_TOKENS + others + (len(text) - others) // _PLAIN_CHARACTERS_PER_TOKEN


@final
class PredictionQueue:
    """Runs `predict` on batches of the texts that are submitted, each with its own task.

    Args:
        name: What the queue is for, in messages.
        predict: Returns each pair's predictions.
        batch_tokens: The most tokens in a batch of long requests. A longer text runs alone.
        workers: The threads that run batches, in each lane.
        threads: The number of the model's threads, which a lane's workers share.
    """

    def __init__(
        self,
        name: str,
        predict: Callable[[list[Pair]], Sequence[list[Prediction]]],
        *,
        batch_tokens: int,
        workers: int,
        threads: int,
    ) -> None:
        def open_lane(batch_size: int) -> BatchQueue[Pair, list[Prediction]]:
            return BatchQueue(
                name,
                predict,
                measure=lambda pair: estimate_tokens(pair[1]),
                batch_size=batch_size,
                weigh=lambda pair: len(pair[1]) + _TEXT_OVERHEAD,
                capacity=limits.QUEUED_CHARACTERS,
                workers=workers,
                threads=threads,
            )

        self._short = open_lane(SHORT_TOKENS)
        self._long = open_lane(batch_tokens)

    def submit(self, task: Task, texts: Sequence[str]) -> Future[list[list[Prediction]]]:
        """Queue a request, and return the future of each text's predictions."""
        lane = self._short if sum(map(estimate_tokens, texts)) <= SHORT_TOKENS else self._long
        pairs = [(task, text) for text in texts]
        return lane.submit(pairs, group=task.head.pairs_key())

    def close(self) -> None:
        """Fail the requests that are waiting, and return when the running batches are done."""
        self._short.close()
        self._long.close()
