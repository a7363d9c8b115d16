"""The processes of a run: one, or as many as `accelerate launch` or `torchrun` started."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, final

import torch
from torch import nn

from taskfit.backbones.hooks import is_mixed

T = TypeVar("T")
U = TypeVar("U")


@final
class Processes:
    """Each process holds the whole model and takes its share of the tasks.

    There is no data-parallel wrapper: an inner loop runs many backward passes for one update.
    """

    def __init__(self, device: str | None = None, precision: str | None = None) -> None:
        self.mixed = is_mixed(precision or os.environ.get("ACCELERATE_MIXED_PRECISION", "no"))
        self.device, self.rank, self.size = device, 0, 1
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import PartialState

            self._state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available())
            self.rank, self.size = self._state.process_index, self._state.num_processes
            self.device = "cpu" if self._state.device.type == "cpu" else str(self._state.device)

    def map(self, work: Callable[[T], U], tasks: Sequence[T]) -> list[U]:
        """Each process works on its share, and all get every result, in order."""
        results = [(n, work(tasks[n])) for n in range(self.rank, len(tasks), self.size)]
        if self.size > 1:
            from accelerate.utils import gather_object

            results = gather_object(results)
        return [result for _, result in sorted(results, key=lambda pair: pair[0])]

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        """A tensor that no process used keeps no gradient, as it would in one process."""
        if self.size == 1:
            return
        from accelerate.utils import reduce

        values = list(parameters)
        used = values[0].new_tensor([value.grad is not None for value in values])
        for value, users in zip(values, reduce(used, "sum").tolist(), strict=True):
            if users:
                own = torch.zeros_like(value) if value.grad is None else value.grad
                value.grad = reduce(own, "sum")

    def once(self, write: Callable[[], object]) -> None:
        """The first process writes, and the others wait for it."""
        if self.rank == 0:
            write()
        if self.size > 1:
            self._state.wait_for_everyone()

    def agree(self, value: object) -> bool:
        return all(other == value for other in self.map(lambda _: value, range(self.size)))

    def disband(self) -> None:
        if self.size > 1:
            self._state.destroy_process_group()
