"""Watches what is pickled for another process, and looks into each failure."""

import sys

from . import events
from .wrapping import hide_frame, observe, replace, safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_SITES = 10000
MAX_LOOKS = 8
"""How often one error is looked into. A Pool repeats it for each chunk."""
SEEN = "_spawnfix_seen"
"""The attribute that marks an error as reported."""

before_sending: "list[Callable[[], None]]" = []
_sites: "dict[int, tuple[str, int]]" = {}
"""By id, the call that handed an object over. Queues and pools pickle it later, in a thread of their own."""
_looks: "dict[str, int]" = {}
_PLUMBING = tuple(events.STDLIB + name for name in ("multiprocessing", "concurrent", "asyncio"))


def _remember_site(owner: "Any", *names: str) -> None:
    def wrap(original: "Any") -> "Any":
        def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
            if len(args) > 1:
                frame = sys._getframe(1)
                while frame.f_back and frame.f_code.co_filename.startswith(_PLUMBING):
                    frame = frame.f_back
                if len(_sites) > MAX_SITES:
                    _sites.clear()
                _sites[id(args[1])] = (frame.f_code.co_filename, frame.f_lineno)
            return original(*args, **kwargs)

        return wrapper

    for name in names:
        replace(owner, name, wrap(getattr(owner, name)))


def _patch_reduction(reduction: "Any") -> None:
    pickler = reduction.ForkingPickler
    original_dump, original_loads = pickler.dump, pickler.loads

    def dump(self: "Any", obj: object) -> None:
        for callback in before_sending:
            safely(callback)
        try:
            original_dump(self, obj)
        except Exception as error:
            if not isinstance(error, BrokenPipeError):  # that is Windows' echo of a worker's death
                reducers = {"reducers": self.dispatch_table, "process_reducers": pickler._extra_reducers}
                _report_failure(obj, error, events.stack(sys._getframe()), **reducers)
            hide_frame(error)
            raise

    def loads(data: "Any", **options: "Any") -> "Any":
        try:
            return original_loads(data, **options)
        except (OSError, EOFError):
            raise  # shared memory whose owner has exited, which is routine at shutdown
        except Exception as error:
            _report_unloadable(error)
            hide_frame(error)
            raise

    pickler.dump, pickler.loads = dump, staticmethod(loads)


def _patch_loky(reduction: "Any") -> None:
    """joblib's workers get their tasks through cloudpickle, from a thread that knows nothing of the caller."""

    def failed(error: BaseException, obj: object, *_: object) -> None:
        if isinstance(error, Exception):
            waiting = sys._current_frames().get(sys.modules["threading"].main_thread().ident)
            _report_failure(obj, error, events.stack(waiting), by_value=True)

    observe(reduction, "dump", failed=failed)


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
    vars(error)[SEEN] = True
    frames = events.raised_at(error) + events.stack(sys._getframe())
    events.emit("unloadable", in_pool=in_pool, error=events.describe(error), frames=frames, main=events.main_file())


def _report_failure(obj: object, error: Exception, frames: "list[events.Frame]", **how: "Any") -> None:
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
        culprits = search.Search(**how).run(named)
    except Exception:
        pass  # the program must still get its own error, and the supervisor gets the text
    events.emit("failure", culprits=culprits, error=events.describe(error), frames=frames, main=events.main_file())


def report_uncaught_error() -> None:
    """At exit: explains a program that has died of plain pickle, as in `torch.save`, which no hook watches."""
    chain = [] if _looks else events.causes(getattr(sys, "last_value", None))
    for error in reversed(chain):
        text = events.describe(error)
        if error.__traceback__ and any(words in text.lower() for words in _PICKLING_WORDS):
            try:
                from . import roots, search

                culprits = search.Search().run(roots.arguments_of_failed_call(error))
            except Exception:
                culprits = []
            frames = events.raised_at(error) or events.raised_at(chain[0])
            events.emit("crash", culprits=culprits, error=text, frames=frames, main=events.main_file())
            return


_PICKLING_WORDS = ("pickl", "local object", "cannot serialize", "no default __reduce__", "notshareable")

PATCHES = {
    "multiprocessing.reduction": _patch_reduction,
    "multiprocessing.queues": lambda queues: _remember_site(queues.Queue, "put"),
    "multiprocessing.pool": lambda pool: _remember_site(
        pool.Pool, "apply_async", "_map_async", "imap", "imap_unordered"
    ),
    "concurrent.futures.process": lambda process: _remember_site(process.ProcessPoolExecutor, "submit"),
    "loky.backend.reduction": _patch_loky,
    "joblib.externals.loky.backend.reduction": _patch_loky,
}
