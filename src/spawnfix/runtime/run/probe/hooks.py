"""Sets the default start method and watches multiprocessing. A hook observes; it never changes an outcome."""

import sys

from . import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_SITES = 10000
MAX_LOOKS = 8
"""How often one error is looked into. A Pool repeats it for each chunk."""

_sites: "dict[int, tuple[str, int]]" = {}
"""By id, the call that handed an object over. Queues and pools pickle it later, in a thread of their own."""
_looks: "dict[str, int]" = {}
_PLUMBING = tuple(events.STDLIB + name for name in ("multiprocessing", "concurrent", "asyncio"))


def patches(start_method: str) -> "dict[str, Callable[[Any], None]]":
    def set_default(context: "Any") -> None:
        # The platform's default, not set_start_method(), which the program may still call once.
        context._default_context._default_context = context._concrete_contexts[start_method]

    return {
        "multiprocessing.context": set_default,
        "multiprocessing.process": _patch_process,
        "multiprocessing.reduction": _patch_reduction,
        "multiprocessing.spawn": _patch_spawn,
        "multiprocessing.queues": lambda queues: _remember_site(queues.Queue, "put"),
        "multiprocessing.pool": _patch_pool,
        "multiprocessing.resource_tracker": _quieten_tracker,
        "multiprocessing.semaphore_tracker": _quieten_tracker,  # its name before Python 3.8
        "concurrent.futures.process": lambda process: _remember_site(process.ProcessPoolExecutor, "submit"),
    }


def _replace(owner: "Any", name: str, wrapper: "Any") -> None:
    original = vars(owner)[name]
    is_static = isinstance(owner, type) and not hasattr(original, "__code__")
    original = getattr(owner, name)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(wrapper, attribute, getattr(original, attribute))
    wrapper.__wrapped__ = original
    setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)


def _before(owner: "Any", name: str, observe: "Callable[[Any], None]") -> None:
    original = getattr(owner, name)

    def wrapper(first: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        observe(first)
        try:
            return original(first, *args, **kwargs)
        except BaseException as error:
            _hide_frame(error)
            raise

    _replace(owner, name, wrapper)


def _on_error(owner: "Any", name: str, observe: "Callable[[BaseException], None]") -> None:
    original = getattr(owner, name)

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            observe(error)
            _hide_frame(error)
            raise

    _replace(owner, name, wrapper)


def _hide_frame(error: BaseException) -> None:
    """Keeps the hook out of the traceback that the user sees; Python before 3.11 shows it all the same."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _remember_site(owner: "Any", name: str) -> None:
    original = getattr(owner, name)

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        if len(args) > 1:
            frame = sys._getframe(1)
            while frame.f_back and frame.f_code.co_filename.startswith(_PLUMBING):
                frame = frame.f_back
            if len(_sites) > MAX_SITES:
                _sites.clear()
            _sites[id(args[1])] = (frame.f_code.co_filename, frame.f_lineno)
        return original(*args, **kwargs)

    _replace(owner, name, wrapper)


def _patch_process(process: "Any") -> None:
    def launching(worker: "Any") -> None:
        in_pool = getattr(getattr(worker, "_target", None), "__module__", None) == "multiprocessing.pool"
        frames = events.stack(sys._getframe())
        events.emit("launch", worker=str(worker.name), in_pool=in_pool, frames=frames, main=events.main_file())

    def started(worker: "Any") -> None:
        caller = sys._getframe(2).f_globals.get("__name__")
        events.emit("started", forked=caller == "multiprocessing.popen_fork")

    _before(process.BaseProcess, "start", launching)
    _before(process.BaseProcess, "_bootstrap", started)


def _patch_spawn(spawn: "Any") -> None:
    def died(error: BaseException) -> None:
        # EOFError and a truncated pickle only echo a failure in the parent.
        functions = {entry.tb_frame.f_code.co_name for entry in events.entries(error)}
        in_main = bool(functions & {"_fixup_main_from_name", "_fixup_main_from_path"})
        if in_main or not (isinstance(error, EOFError) or "data was truncated" in events.describe(error)):
            _report_death(error, "main" if in_main else "load")

    _on_error(spawn, "_main", died)
    _on_error(spawn, "import_main_path", died)


def _patch_pool(pool: "Any") -> None:
    def died(error: BaseException) -> None:
        if isinstance(error, Exception) and not hasattr(error, "_spawnfix_seen"):
            _report_death(error, "initializer")

    def reaping(workers: "Any") -> None:
        for worker in getattr(workers, "_pool", workers):  # a method before Python 3.8, a static method since
            if worker.exitcode is not None:
                events.emit("replaced", worker=str(worker.name), worker_pid=worker.pid, status=worker.exitcode)

    _on_error(pool, "worker", died)
    _before(pool.Pool, "_join_exited_workers", reaping)
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        _remember_site(pool.Pool, name)


def _quieten_tracker(tracker: "Any") -> None:
    """Semaphores that leak because spawnfix has stopped the program are not the program's fault."""

    def ignore_once_stopped(descriptor: object) -> None:
        warn = tracker.warnings.warn

        def warn_unless_stopped(*args: "Any", **kwargs: "Any") -> None:
            if not events.is_stopping():
                warn(*args, **dict(kwargs, stacklevel=2))

        tracker.warnings.warn = warn_unless_stopped

    _before(tracker, "main", ignore_once_stopped)  # which runs only in the tracker's own process


def _report_death(error: BaseException, stage: str) -> None:
    if not isinstance(error, KeyboardInterrupt):
        frames = events.raised_at(error)
        events.emit("died", stage=stage, error=events.describe(error), frames=frames, main=events.main_file())


def _patch_reduction(reduction: "Any") -> None:
    pickler = reduction.ForkingPickler
    original_dump, original_loads = pickler.dump, pickler.loads

    def dump(self: "Any", obj: object) -> None:
        try:
            original_dump(self, obj)
        except Exception as error:
            if not isinstance(error, BrokenPipeError):  # that is Windows' echo of a worker's death
                _report_failure(obj, error, self.dispatch_table, pickler._extra_reducers)
            _hide_frame(error)
            raise

    def loads(data: "Any", **options: "Any") -> "Any":
        try:
            return original_loads(data, **options)
        except (OSError, EOFError):
            raise  # shared memory whose owner has exited, which is routine at shutdown
        except Exception as error:
            _report_unloadable(error)
            _hide_frame(error)
            raise

    pickler.dump, pickler.loads = dump, staticmethod(loads)


def _report_unloadable(error: Exception) -> None:
    frame: Any = sys._getframe()
    in_pool = False
    while frame is not None:
        if frame.f_globals.get("__name__") == "multiprocessing.pool":
            in_pool = True
            break
        if not events.is_stdlib(frame.f_code.co_filename):
            break
        frame = frame.f_back
    vars(error)["_spawnfix_seen"] = True
    frames = events.raised_at(error) + events.stack(sys._getframe())
    events.emit("unloadable", in_pool=in_pool, error=events.describe(error), frames=frames, main=events.main_file())


def _report_failure(obj: object, error: Exception, reducers: "Any", process_reducers: "Any") -> None:
    frames = events.stack(sys._getframe())
    key = events.describe(error).split(" at 0x")[0] + repr(frames[:1] or _sites.get(id(obj)))
    _looks[key] = _looks.get(key, 0) + 1
    if _looks[key] > MAX_LOOKS:
        return
    culprits: list[dict[str, object]] = []
    try:
        from . import roots, search

        named = roots.name_parts(obj, sys._getframe())
        handed_over = [_sites[id(part)] for _, part in named if id(part) in _sites]
        frames = frames or [events.place(file, line) for file, line in handed_over[:1] if not events.is_stdlib(file)]
        culprits = search.Search(reducers, process_reducers).run(named)
    except Exception:
        pass  # the program must still get its own error, and the supervisor gets the text
    events.emit("failure", culprits=culprits, error=events.describe(error), frames=frames, main=events.main_file())


def report_uncaught_error() -> None:
    """At exit: explains a program that has died of plain pickle, as in `torch.save`, which no hook watches."""
    error = getattr(sys, "last_value", None)
    if _looks or not isinstance(error, Exception):
        return
    text = events.describe(error)
    if "pickl" not in text.lower() and "local object" not in text and "cannot serialize" not in text:
        return
    try:
        from . import roots, search

        culprits = search.Search().run(roots.arguments_of_failed_call(error))
    except Exception:
        culprits = []
    events.emit("crash", culprits=culprits, error=text, frames=events.raised_at(error), main=events.main_file())
