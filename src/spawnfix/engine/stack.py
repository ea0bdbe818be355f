"""Room for recursion: the analysis and LibCST both descend trees that may be a thousand levels deep."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_STACK_BYTES = 250 * 1024 * 1024  # Windows refuses 256 MB
_RECURSION_LIMIT = 30_000


def with_deep_stack(work: Callable[[], T]) -> T:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    size = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()  # Nearly all that is allocated stays in use, so collections would only cost time.
    try:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.2)  # On Windows, a wait without a timeout ignores Ctrl-C.
        sys.setrecursionlimit(limit)
    finally:
        threading.stack_size(size)
        if collecting:
            gc.enable()
    return outcome.result()
