"""Room for recursion: the analysis and LibCST both descend trees that may be a thousand levels deep."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_STACK_BYTES = 250 * 1024 * 1024  # Windows refuses 256 MB
_RECURSION_LIMIT = 30_000

ONE_AT_A_TIME = threading.RLock()
"""Held while a process-wide setting is changed: the recursion limit, the collector's switch or the warning filters."""


def with_deep_stack(work: Callable[[], T]) -> T:
    """Run `work` in a thread with a large stack. When this returns or raises, all is as it was."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(_in_large_frame(work))
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    thread = threading.Thread(target=run, name="spawnfix", daemon=True)
    with ONE_AT_A_TIME:
        limit = sys.getrecursionlimit()
        try:
            sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
            _start(thread)
            while not outcome.done():
                wait([outcome], 0.2)  # On Windows, a wait without a timeout ignores Ctrl-C.
        finally:
            try:
                if not outcome.cancel():  # which succeeds only if the work has not begun
                    _stop(thread, outcome)
            finally:
                sys.setrecursionlimit(limit)
    return outcome.result()


def _in_large_frame(work: Callable[[], T]) -> T:
    """CPython keeps frames in blocks of 16 kB, and asks the system for one each time that a call passes a block's end.

    A frame of just over 1 MB gets a block of 2 MB, and the rest of that holds all the frames that `work` needs.
    """
    return work()


_in_large_frame.__code__ = _in_large_frame.__code__.replace(co_stacksize=2**17)


def _start(thread: threading.Thread) -> None:
    size = threading.stack_size(_STACK_BYTES)
    try:
        thread.start()
    finally:
        threading.stack_size(size)


def _stop(thread: threading.Thread, outcome: Future[T]) -> None:
    """Ctrl-C reaches only the main thread, so it is passed on."""
    if not outcome.done():
        import ctypes

        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
        )
    thread.join()
