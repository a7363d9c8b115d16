"""The processes of a run: one, or as many as `accelerate launch` or `torchrun` started."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, final

import torch
from torch import nn

from taskfit.backbones.precision import is_mixed

T = TypeVar("T")
U = TypeVar("U")


@final
class Processes:
    """Shares a run's tasks out over its processes, each of which holds the whole model.

    There is no data-parallel wrapper: an inner loop runs many backward passes for one update.

    Attributes:
        mixed: Whether the backbone multiplies in bfloat16.
        rank: This process's number, from 0.
        size: The number of processes.
    """

    def __init__(self, device: str | None = None, precision: str | None = None) -> None:
        self.mixed = is_mixed(precision or os.environ.get("ACCELERATE_MIXED_PRECISION", "no"))
        self.device = device
        self.rank = 0
        self.size = 1
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import PartialState

            self._state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available())
            self.rank = self._state.process_index
            self.size = self._state.num_processes
            self.device = "cpu" if self._state.device.type == "cpu" else str(self._state.device)

    def map(self, work: Callable[[T], U], tasks: Sequence[T]) -> list[U]:
        """Return every task's result, in order, of which this process computes only its share."""
        numbered = []
        for number in range(self.rank, len(tasks), self.size):
            numbered.append((number, work(tasks[number])))
        if self.size > 1:
            from accelerate.utils import gather_object

            numbered = gather_object(numbered)
        results = dict(numbered)
        return [results[number] for number in range(len(tasks))]

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        """Give each parameter the sum of its gradients in all the processes.

        A parameter that no process used keeps no gradient, as it would in one process.
        """
        if self.size == 1:
            return
        from accelerate.utils import reduce

        parameters = list(parameters)
        used_here = parameters[0].new_tensor([value.grad is not None for value in parameters])
        for parameter, users in zip(parameters, reduce(used_here, "sum").tolist(), strict=True):
            if users:
                gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                parameter.grad = reduce(gradient, "sum")

    def once(self, write: Callable[[], object]) -> None:
        """Call `write` in the first process, while the others wait for it."""
        if self.rank == 0:
            write()
        if self.size > 1:
            self._state.wait_for_everyone()

    def agree(self, value: object) -> bool:
        """Return whether every process has the same `value`."""
        values = self.map(lambda _: value, range(self.size))
        return all(other == value for other in values)

    def disband(self) -> None:
        """Close the connections between the processes."""
        if self.size > 1:
            self._state.destroy_process_group()
