"""Operations in progress, as PyTorch wants to see them."""
from __future__ import annotations

import inspect
import math
import os
import threading
import time
from collections.abc import Callable
from ctypes import c_void_p
from datetime import timedelta
from typing import TypeVar

import torch
from torch._C._distributed_c10d import Work as TorchWork

from .communicator import Communicator

# Python handles signals only between calls to the library, so a wait returns to it this often.
POLL_SECONDS = 0.1
# How long destroying a group waits for operations that are still running, before it aborts them.
DRAIN_SECONDS = 3.0
# Finished operations that nobody waits for keep their tensors until this many operations are open.
LEAST_SWEEP = 8

Class = TypeVar("Class", bound=type)


def untraced(cls: Class) -> Class:
    """Hides a class's public methods from torch.compile. It would otherwise trace those that C++ calls within a
    compiled model, as DDP's does."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, torch.compiler.disable(method))
    return cls


@untraced
class Work(TorchWork):
    """One operation. It replaces PyTorch's own wrapper of a future, whose `wait` drops the future's error.

    The thread that waits for it also drives the transport, so a blocking call needs no other thread."""

    def __init__(self, pending: PendingWork, handle: c_void_p, conclude: Callable[[], list[torch.Tensor]]) -> None:
        """`conclude` runs on success, and must hold on to the operation's buffers."""
        super().__init__()
        self._pending = pending
        self._running: tuple[c_void_p, Callable[[], list[torch.Tensor]]] | None = (handle, conclude)
        self._lock = threading.Lock()  # Guards the handle, which only one thread may use and free.
        self._ended = False
        self._outputs: list[torch.Tensor] = []
        self._error: BaseException | None = None
        self._future: torch.futures.Future | None = None

    def _poll(self, seconds: float) -> bool:
        """True once the operation has ended, and its outputs or its error are here."""
        if self._ended or not self._lock.acquire(timeout=seconds):
            return self._ended
        try:
            if self._running and self._pending.communicator.poll(self._running[0], seconds):
                (handle, conclude), self._running = self._running, None
                try:
                    self._pending.communicator.wait(handle)
                    self._outputs = conclude()
                except Exception as error:
                    self._error = error
                finally:
                    self._ended = True
                    self._pending.forget(self)
            return self._ended
        finally:
            self._lock.release()

    def ends_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._poll(max(0.0, min(deadline - time.monotonic(), POLL_SECONDS))):
            if time.monotonic() >= deadline:
                return False
        return True

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self.ends_within(timeout.total_seconds() if timeout else math.inf):
            raise TimeoutError(f"railweave: the operation is still running after {timeout}")
        if self._error:
            raise self._error
        return True

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def is_completed(self) -> bool:
        return self._poll(0)

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        self._poll(0)
        return self._error

    def get_future(self) -> torch.futures.Future:
        """Each future has a thread of its own, since its callbacks may wait for other operations."""
        if self._future is None:
            trigger = torch.futures.Future()
            # Only a callback that raises gives a future an error that C++ can see.
            self._future = trigger.then(lambda done: done.value())
            self._pending.run_in_thread(lambda: self._resolve(trigger))
        return self._future

    def _resolve(self, trigger: torch.futures.Future) -> None:
        try:
            outputs = self.result()
        except Exception as error:
            trigger.set_exception(error)
        else:
            trigger.set_result(outputs)


class PendingWork:
    """A communicator's open operations. It keeps their buffers alive, whether or not their callers keep the Work."""

    def __init__(self, communicator: Communicator) -> None:
        self.communicator = communicator
        self._process = os.getpid()
        self._lock = threading.RLock()  # The garbage collector can call `close` on a thread that holds it.
        self._open: dict[int, Work] = {}
        self._sweep_at = LEAST_SWEEP
        self._threads: list[threading.Thread] = []
        self._closed = False

    def start(self, operation: str, arguments: list[object], conclude: Callable[[], list[torch.Tensor]]) -> Work:
        if len(self._open) >= self._sweep_at:
            self._sweep()
        with self._lock:
            if self._closed:
                raise RuntimeError("railweave: the process group has been destroyed")
            work = Work(self, self.communicator.start(operation, *arguments), conclude)
            self._open[id(work)] = work
        return work

    def forget(self, work: Work) -> None:
        with self._lock:
            del self._open[id(work)]

    def open_work(self) -> list[Work]:
        with self._lock:
            return list(self._open.values())

    def _sweep(self) -> None:
        """Concludes the operations that have ended."""
        still_open = sum(not work.is_completed() for work in self.open_work())
        self._sweep_at = max(LEAST_SWEEP, 2 * still_open)

    def run_in_thread(self, action: Callable[[], None]) -> None:
        thread = threading.Thread(target=action, daemon=True)
        with self._lock:
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def close(self) -> None:
        """A child of `fork` leaves its parent's communicator alone."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if self._closed:
                return
            self._closed = True
        deadline = time.monotonic() + DRAIN_SECONDS
        for work in self.open_work():
            if not work.ends_within(deadline - time.monotonic()):
                self.communicator.abort()
                work.ends_within(POLL_SECONDS * 10)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()
        self.communicator.destroy()
