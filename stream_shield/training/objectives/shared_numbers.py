"""An array of doubles that a process shares with the workers that it starts."""

import multiprocessing
import os
import struct
import weakref
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.context import get_spawning_popen
from multiprocessing.shared_memory import SharedMemory
from typing import Any

_DOUBLE = struct.Struct("d")

_HANDED_TO_WORKERS: set["SharedNumbers"] = set()
"""A spawned worker opens the memory by its name some time later, so the owner keeps it until it exits."""


class Numbers:
    """Doubles that start at 0, in this process alone. Hold `lock` to change several of them together."""

    def __init__(self, count: int) -> None:
        self._buffer: Any = bytearray(count * _DOUBLE.size)
        self.lock: AbstractContextManager[Any] = nullcontext()

    def __getitem__(self, index: int) -> float:
        number: float = _DOUBLE.unpack_from(self._buffer, index * _DOUBLE.size)[0]
        return number

    def __setitem__(self, index: int, number: float) -> None:
        _DOUBLE.pack_into(self._buffer, index * _DOUBLE.size, number)


class SharedNumbers(Numbers):
    """A worker that `multiprocessing` starts with these shares them. Any other pickle or deep copy is independent."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._memory = SharedMemory(create=True, size=count * _DOUBLE.size)
        self._buffer = self._memory.buf
        # Only a lock of the spawn context can be given to workers of every start method.
        self.lock = multiprocessing.get_context("spawn").RLock()
        weakref.finalize(self, _remove, self._memory, os.getpid())

    def __getstate__(self) -> dict[str, Any]:
        if get_spawning_popen() is not None:
            _HANDED_TO_WORKERS.add(self)
            return {"count": self._count, "memory": self._memory, "lock": self.lock}
        with self.lock:
            return {"count": self._count, "contents": bytes(self._buffer[: self._count * _DOUBLE.size])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "contents" in state:
            SharedNumbers.__init__(self, state["count"])
            self._buffer[: len(state["contents"])] = state["contents"]
        else:
            self._count, self._memory, self.lock = state["count"], state["memory"], state["lock"]
            self._buffer = self._memory.buf


def _remove(memory: SharedMemory, owner_pid: int) -> None:
    # A forked worker inherits this finalizer, and must leave the memory to its owner.
    if os.getpid() == owner_pid:
        memory.unlink()
