"""The worker's side: it imports the main script, starts, works and perhaps dies."""

import sys

from . import events, launches, pickling
from .importing import when_imported
from .wrapping import load, observe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_checks: "Any" = None
"""What compares this worker with its parent, once it has imported the main script."""


def _preparing(data: "dict[str, Any]") -> None:
    launches.take_name(data)
    load("side_effects").begin()


def _prepared(_: object, data: "dict[str, Any]") -> None:
    global _checks
    _imported()
    snapshot = data.get(launches.PREPARATION_KEY, [None])[-1]
    if snapshot:
        _checks = load("state.checks").Checks(snapshot)
        pickling.before_sending.append(_checks.at_send)


def _imported(*_: object) -> None:
    load("side_effects").end()


def _entered(temporary: "Any", *_: object) -> None:
    """runpy runs the script in a module that it then throws away. The script's functions keep those globals."""
    if temporary.mod_name == "__mp_main__":
        load("state.values").MAIN_GLOBALS[:] = [vars(temporary.module)]


def _died_starting(error: BaseException, *_: object) -> None:
    # EOFError and a truncated pickle only echo a failure in the parent.
    functions = {entry.tb_frame.f_code.co_name for entry in events.entries(error)}
    in_main = bool(functions & {"_fixup_main_from_name", "_fixup_main_from_path"})
    if in_main or not (isinstance(error, EOFError) or "data was truncated" in events.describe(error)):
        _report_death(error, "main" if in_main else "load")


def _starting(process: "Any", *_: object) -> None:
    global _checks
    frame: Any = sys._getframe()
    while frame.f_code.co_filename.startswith(events.HOME):
        frame = frame.f_back
    is_forked = frame.f_globals.get("__name__") == "multiprocessing.popen_fork"
    if is_forked:
        events.worker, _checks = launches.starting.name, None
        pickling.before_sending.clear()
    events.emit("started", forked=is_forked)
    when_imported("traceback", _patch_traceback)
    if _checks:
        _checks.at_start(process)


def _printing_error(*_: object) -> None:
    """A process catches the error that ends it, and only prints it."""
    error = sys.exc_info()[1]
    entries = events.entries(error) if error else []
    if error and entries and entries[-1].tb_frame.f_code.co_name == "_bootstrap":
        in_pool = any(entry.tb_frame.f_globals.get("__name__") == "multiprocessing.pool" for entry in entries[-3:])
        if not hasattr(error, pickling.SEEN):
            _report_death(error, "initializer" if in_pool else "work")


def _logged(record: "Any") -> bool:
    """An executor's worker catches the error of its initializer, and only logs it."""
    if record.funcName == "_process_worker" and record.exc_info:
        _report_death(record.exc_info[1], "initializer")
    return True


def _task_failed(*_: object) -> None:
    """The parent gets this error and may well expect it, so it counts only where a difference explains it."""
    if _checks:
        _checks.at_error(sys.exc_info()[1])


def _ended(*_: object) -> None:
    if _checks:
        _checks.at_end()


def _report_death(error: BaseException, stage: str) -> None:
    if isinstance(error, KeyboardInterrupt):
        return
    if _checks:
        _checks.at_error(error)
    chain = events.causes(error)
    events.emit(
        "died",
        stage=stage,
        error=events.describe(error),
        causes=[events.describe(cause) for cause in chain[1:]],
        frames=[frame for cause in reversed(chain) for frame in events.raised_at(cause)],
        main=events.main_file(),
        lacks_something=any(map(_lacks_something, chain)),
    )


def _lacks_something(error: BaseException) -> bool:
    """Whether it misses a name, a module or a descriptor. No parent expects that of a worker."""
    is_unbound = isinstance(error, NameError) and not isinstance(error, UnboundLocalError)
    return is_unbound or isinstance(error, ImportError) or (isinstance(error, OSError) and error.errno == 9)


def _patch_spawn(spawn: "Any") -> None:
    observe(spawn, "_main", failed=_died_starting)
    observe(spawn, "prepare", before=_preparing, after=_prepared)
    # A fork server may import the script once, for all of its workers.
    observe(spawn, "import_main_path", lambda _: load("side_effects").begin(), _imported, _died_starting)
    observe(spawn.runpy._TempModule, "__enter__", after=_entered)


def _patch_traceback(traceback: "Any") -> None:
    if not hasattr(traceback.print_exc, "__wrapped__"):  # as it is in a worker's forked child
        observe(traceback, "print_exc", before=_printing_error)


def _patch_executor(module: "Any") -> None:
    observe(module._ExceptionWithTraceback, "__init__", before=_task_failed)
    module._base.LOGGER.addFilter(_logged)


PATCHES = {
    "multiprocessing.process": lambda process: observe(process.BaseProcess, "_bootstrap", _starting, _ended),
    "multiprocessing.spawn": _patch_spawn,
    "multiprocessing.pool": lambda pool: observe(pool.ExceptionWithTraceback, "__init__", before=_task_failed),
    "concurrent.futures.process": _patch_executor,
    "torch._utils": lambda utils: observe(utils.ExceptionWrapper, "__init__", before=_task_failed),
}
