"""The parent's side: where each worker is launched, what the parent has at that moment, and how the worker ends."""

import _thread
import os
import sys

from . import events
from .importing import when_imported
from .wrapping import load, observe, safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

MAX_MAKERS = 10000
PREPARATION_KEY = "spawnfix"

starting: "Any" = _thread._local()
"""The `process` that this thread is starting, and its `name` in the events. A forked worker inherits both."""
_made_at: "dict[tuple[int, int], list[events.Frame]]" = {}
"""By identity and class, where a process, an executor or a loader was made. It may start workers far from there."""
_names: "dict[int, str]" = {}
"""By process id."""
_told: "set[tuple[str, bool]]" = set()


def _note_maker(launcher: object, *_: object) -> None:
    if len(_made_at) > MAX_MAKERS:
        _made_at.clear()
    _made_at[id(launcher), id(type(launcher))] = events.stack(sys._getframe())


def _maker_of(process: object) -> "list[events.Frame]":
    """The outermost launcher among the library's frames: a loader rather than its process."""
    launchers = [process]
    frame: FrameType | None = sys._getframe()
    while frame is not None and not events.is_project(frame.f_code.co_filename):
        if frame.f_code.co_varnames[:1] == ("self",):
            launchers.append(frame.f_locals.get("self"))
        frame = frame.f_back
    known = (_made_at.get((id(each), id(type(each)))) for each in reversed(launchers))
    return next(filter(None, known), [])


def _launching(process: "Any") -> None:
    starting.process, starting.name = process, events.new_name()
    target = vars(process).get("_target")
    events.emit(
        "launch",
        worker=starting.name,
        runner=target.__module__ if type(target) is type(_launching) else "",
        frames=events.stack(sys._getframe()),
        made_at=_maker_of(process),
        main=events.main_file(),
        has_probe=events.HOME in os.environ.get("PYTHONPATH", ""),
    )


def _launched(_: object, process: "Any") -> None:
    _names[process.pid] = starting.name
    starting.process = None


def _prepared(data: "dict[str, object]", name: str) -> None:
    """A worker passes over the keys that it does not know, so one without the probe is not disturbed."""
    process = getattr(starting, "process", None)
    if process is not None and name == process._name:
        data[PREPARATION_KEY] = starting.name, safely(load("state.snapshot").file_for, process, starting.name)


def take_name(data: "dict[str, Any]", *_: object) -> None:
    """In the worker."""
    events.worker = data.get(PREPARATION_KEY, [""])[0]


def _prepared_by_loky(data: "dict[str, object]", *_: object) -> None:
    """Its workers never inherit anything, on any platform, so there is nothing to compare."""
    data[PREPARATION_KEY] = starting.name, None


def _polled(status: "int | None", popen: "Any", *_: object) -> None:
    name = _names.get(popen.pid)
    if status is None or name is None:
        return
    frame: Any = sys._getframe()
    asked = ""
    while frame is not None and events.is_stdlib(frame.f_code.co_filename):
        asked, frame = frame.f_code.co_name, frame.f_back
    is_noticed = status != 0 and frame is not None and asked in ("exitcode", "is_alive")
    if (name, is_noticed) not in _told:
        _told.add((name, is_noticed))
        events.emit("exit", worker=name, status=status, is_noticed=is_noticed)


def _asked_for(_: object, method: object = None) -> None:
    if method == "fork":
        events.emit("pin", frames=events.stack(sys._getframe()))


def unpin_fork(context: "Any", start_method: str) -> None:
    context._concrete_contexts["fork"] = context._concrete_contexts[start_method]
    observe(context.BaseContext, "get_context", before=_asked_for)


def _leaving() -> None:
    if not events.worker:
        events.emit("leaving")


def _patch_process(process: "Any") -> None:
    observe(process.BaseProcess, "__init__", before=_note_maker)
    observe(process.BaseProcess, "start", before=_launching, after=_launched)
    when_imported("threading", lambda threading: observe(threading, "_shutdown", before=_leaving))


def _patch_windows(module: "Any") -> None:
    observe(module.Popen, "wait", after=_polled)


def _patch_posix(module: "Any") -> None:
    observe(module.Popen, "poll", after=_polled)


def _patch_loky(spawn: "Any") -> None:
    observe(spawn, "get_preparation_data", after=_prepared_by_loky)
    observe(spawn, "prepare", before=take_name)


def _patch_loader(module: "Any") -> None:
    """The constructor sets this property. A wrapper around the constructor itself would move its warnings."""
    original = module.DataLoader.multiprocessing_context

    def setter(loader: object, context: object) -> None:
        safely(_note_maker, loader)
        original.fset(loader, context)

    module.DataLoader.multiprocessing_context = original.setter(setter)


def _quieten_tracker(tracker: "Any") -> None:
    """Semaphores that leak because spawnfix has stopped the program are not the program's fault."""

    def ignore_once_stopped(descriptor: object) -> None:
        warn = tracker.warnings.warn

        def warn_unless_stopped(*args: "Any", **kwargs: "Any") -> None:
            if not events.is_stopping():
                warn(*args, **dict(kwargs, stacklevel=2))

        tracker.warnings.warn = warn_unless_stopped

    observe(tracker, "main", before=ignore_once_stopped)  # which runs only in the tracker's own process


PATCHES = {
    "multiprocessing.process": _patch_process,
    "multiprocessing.spawn": lambda spawn: observe(spawn, "get_preparation_data", after=_prepared),
    "multiprocessing.popen_fork": _patch_posix,
    "multiprocessing.popen_forkserver": _patch_posix,
    "multiprocessing.popen_spawn_win32": _patch_windows,
    "multiprocessing.resource_tracker": _quieten_tracker,
    "multiprocessing.semaphore_tracker": _quieten_tracker,  # its name before Python 3.8
    "concurrent.futures.process": lambda module: observe(module.ProcessPoolExecutor, "__init__", before=_note_maker),
    "torch.utils.data.dataloader": _patch_loader,
    "loky.backend.spawn": _patch_loky,
    "joblib.externals.loky.backend.spawn": _patch_loky,
}
