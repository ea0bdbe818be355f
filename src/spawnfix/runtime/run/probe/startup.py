"""Runs from `sitecustomize`, before any user code. It sets the default start method and puts the observers in place."""

import atexit
import os
import sys

from . import events, launches, pickling, seeds, workers
from .importing import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def install(start_method: str, unpins_fork: bool) -> None:
    def set_default(context: "Any") -> None:
        # The platform's default, not set_start_method(), which the program may still call once.
        context._default_context._default_context = context._concrete_contexts[start_method]
        if unpins_fork:
            launches.unpin_fork(context, start_method)

    when_imported("multiprocessing.context", set_default)
    for side in (launches, workers, pickling, seeds):
        for name, patch in side.PATCHES.items():
            when_imported(name, patch)
    atexit.register(pickling.report_uncaught_error)
    events.emit("python")
    _run_existing_sitecustomize()


def _run_existing_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(events.HOME)]
    ours: ModuleType = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
