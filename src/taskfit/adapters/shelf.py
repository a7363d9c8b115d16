"""Keeping arrays in a temporary file, so that a process may hold any number of adapters.

A task's own file would not do: the user may delete or replace it while the task is in use.
"""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Mapping
from typing import final

import numpy as np

from taskfit.arrays import Array

_FILE_BYTES = 2**26
"""Few files keep a process under its limit of open ones. Small ones are soon free to delete."""
_ARRAY_ALIGNMENT = 64


@final
class _Shelf:
    """A file without a name, which is only ever added to. It is gone with its last arrays."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="taskfit-")  # noqa: SIM115
        self.process = os.getpid()
        self.size = 0
        weakref.finalize(self, self.file.close)


_LOCK = threading.Lock()
_latest: list[_Shelf] = []


@final
class ShelvedArrays:
    """Arrays that take memory only while they are in use. Making them may raise an OSError.

    >>> ShelvedArrays({"e": np.ones(2)}).read()
    {'e': array([1., 1.])}
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._places = {}
        self._size = 0
        for name, array in arrays.items():
            self._places[name] = (array.shape, array.dtype, self._size)
            self._size += _round_up(array.nbytes, _ARRAY_ALIGNMENT)
        with _LOCK:
            self._shelf = _find_room()
            self._start = self._shelf.size
            self._shelf.size += _round_up(self._size, mmap.ALLOCATIONGRANULARITY)
            file = self._shelf.file
            file.seek(self._start)
            for array in arrays.values():
                file.write(array.tobytes() + bytes(-array.nbytes % _ARRAY_ALIGNMENT))
            file.flush()

    def read(self) -> dict[str, Array]:
        """Return read-only views of the file, which is mapped for as long as they last."""
        file = self._shelf.file.fileno()
        data = mmap.mmap(file, self._size, access=mmap.ACCESS_READ, offset=self._start)
        arrays = {}
        for name, (shape, dtype, offset) in self._places.items():
            arrays[name] = np.ndarray(shape, dtype, buffer=data, offset=offset)
        return arrays


def _find_room() -> _Shelf:
    # A forked process shares its parent's file, and may read it but not add to it.
    if not _latest or _latest[0].size >= _FILE_BYTES or _latest[0].process != os.getpid():
        _latest[:] = [_Shelf()]
    return _latest[0]


def _round_up(size: int, step: int) -> int:
    return size + -size % step
