"""railweave/comm.h, through ctypes. It knows nothing of PyTorch."""
from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

from .library import Error, load

Exchange = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_size_t)

_BUFFERS = [c_void_p, c_void_p, c_size_t, c_int]
_BLOCKS = [c_void_p, POINTER(c_size_t), POINTER(c_size_t)]
# Each operation's arguments, without the first (the communicator) and the last (the work that it returns).
_OPERATIONS: dict[str, list[Any]] = {
    "allreduce": [*_BUFFERS, c_int],
    "reduce": [*_BUFFERS, c_int, c_int],
    "broadcast": [c_void_p, c_size_t, c_int, c_int],
    "allgather": _BUFFERS,
    "reducescatter": [*_BUFFERS, c_int],
    "alltoallv": [*_BLOCKS, *_BLOCKS, c_int],
    "barrier": [],
    "send": [c_void_p, c_size_t, c_int, c_int, c_int],
    "receive": [c_void_p, c_size_t, c_int, c_int, c_int],
}


class Config(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("rank", c_int), ("ranks", c_int), ("address", c_char_p), ("port", c_int),
                ("key", c_char_p), ("interfaces", c_char_p), ("timeout", c_double), ("exchange", Exchange),
                ("context", c_void_p)]


@functools.cache
def _declared() -> ctypes.CDLL:
    """The library, with the types of its rw_comm functions."""
    library = load()
    for name, arguments in _OPERATIONS.items():
        getattr(library, f"rw_comm_{name}").argtypes = [c_void_p, *arguments, POINTER(c_void_p)]
    library.rw_comm_poll.argtypes = [c_void_p, c_double]
    library.rw_comm_error.restype = library.rw_comm_warning.restype = c_char_p
    library.rw_comm_counters.restype = c_void_p
    return library


def sizes(values: list[int]) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(values))(*values)


class Communicator:
    """`gather` takes this rank's bytes, and returns those of all ranks in order."""

    def __init__(self, rank: int, ranks: int, address: str, timeout: float, gather: Callable[[bytes], bytes]) -> None:
        self._library = _declared()
        self._handle = c_void_p()
        causes: list[BaseException] = []

        def exchange(_context: int, mine: int, everyone: int, size: int) -> int:
            try:
                table = gather(ctypes.string_at(mine, size))
            except BaseException as cause:  # ctypes would print it and go on.
                causes.append(cause)
                return 1
            ctypes.memmove(everyone, table, min(len(table), size * ranks))
            return int(len(table) != size * ranks)

        config = Config(ctypes.sizeof(Config), rank, ranks, address.encode(), timeout=timeout,
                        exchange=Exchange(exchange))
        code = self._library.rw_comm_init(byref(self._handle), byref(config))
        if code:
            error = self._error(code)
            self.destroy()
            raise causes[0] if causes else error

    def _error(self, code: int) -> Error:
        return Error(code, self._library.rw_comm_error(self._handle).decode(errors="replace"))

    def start(self, operation: str, *arguments: object) -> c_void_p:
        """Returns the work, which must be waited for once."""
        work = c_void_p()
        code = getattr(self._library, f"rw_comm_{operation}")(self._handle, *arguments, byref(work))
        if code:
            raise self._error(code)
        return work

    def poll(self, work: c_void_p, seconds: float) -> bool:
        """True if `wait` would now return at once."""
        return bool(self._library.rw_comm_poll(work, seconds))

    def wait(self, work: c_void_p) -> None:
        code = self._library.rw_comm_wait(work)
        if code:
            raise self._error(code)

    def warnings(self) -> list[str]:
        found: list[str] = []
        while text := self._library.rw_comm_warning(self._handle, c_size_t(len(found))):
            found.append(text.decode(errors="replace"))
        return found

    def counters(self) -> Any:
        if not self._handle:
            raise RuntimeError("railweave: the communicator has been destroyed")
        text = self._library.rw_comm_counters(self._handle)
        if not text:
            raise MemoryError
        try:
            return json.loads(ctypes.string_at(text))
        finally:
            ctypes.CDLL(None).free(c_void_p(text))

    def abort(self) -> None:
        self._library.rw_comm_abort(self._handle)

    def destroy(self) -> None:
        self._library.rw_comm_destroy(self._handle)
        self._handle = c_void_p()
