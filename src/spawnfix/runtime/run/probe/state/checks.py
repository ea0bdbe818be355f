"""In a worker: compares it with the parent's snapshot, and watches for reads only if its code names a difference."""

import gc
import io
import marshal
import sys
import types

from .. import events
from ..importing import FINDER, when_imported
from ..wrapping import load
from . import copies, libraries, logs
from .differences import Difference, Place, Root, compare
from .settings import Settings
from .shapes import NOTHING, Parent, shape_of
from .values import ABSENT, follow, globals_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .reads import Reads
    from .shapes import Shape
    from .tracing import Tracer


class Checks:
    def __init__(self, file: str) -> None:
        with io.FileIO(file) as data:
            self._snapshot: dict[str, Any] = marshal.loads(data.readall())
        self._parent = Parent(*self._snapshot["parent"])
        self._settings = Settings(self._snapshot["settings"])
        self._views: list[copies.View] = []
        self._unnamed: list[Difference] = []
        self._named: list[Difference] = []
        self._reads: Reads | None = None
        self._tracer: Tracer | None = None
        self._sends = 0
        logs.watch(self._snapshot["logging"])
        self._awaited = [*self._snapshot["libraries"], *self._snapshot["project"]]
        if globals_of(sys.modules["__main__"]).get("__name__") != "__mp_main__" and "__main__" in self._awaited:
            self._awaited.remove("__main__")  # A package's `__main__.py` is not run again.
        self._compare_loaded()
        for name in self._awaited:
            when_imported(name, self._compare_loaded)

    def at_start(self, process: object) -> None:
        self._load_generators()
        self._compare_loaded()
        self._views = copies.arrived(process, self._snapshot["copies"]["views"])
        for path, module, name in self._snapshot["copies"]["sentinels"]:
            names = globals_of(sys.modules.get(module))
            if name in names and copies.is_copy_of(names[name], process, path):
                self._watch([Difference(Place(Root(names, name, False), names, (name,), (), []), NOTHING, "sentinel")])

    def at_send(self) -> None:
        """Whatever a worker sends may be its last sign of life, since a pool ends its workers without warning."""
        self._sends += 1
        is_thorough = not self._sends & (self._sends - 1)  # the first, second, fourth, ...
        if is_thorough:
            self._look_back()
        if self._reads and self._tracer and self._tracer.is_on:
            with self._tracer.lock:
                self._reads.end_task()
            if is_thorough:
                self._tracer.review()

    def at_error(self, error: "BaseException | None") -> None:
        for cause in events.causes(error):
            self._settings.at_error(cause)
            if type(cause) is NameError and cause.__traceback__:
                self._explain_missing_name(cause)

    def at_end(self) -> None:
        self._look_back()
        if self._reads and self._tracer:
            self._tracer.stop()
            self._reads.settle()

    def _load_generators(self) -> None:
        """NumPy 2 loads `numpy.random` on its first use, and so too late for that line to be looked at."""
        for name, variable in libraries.GENERATORS.items():
            if name in self._awaited and name.partition(".")[0] in sys.modules:
                parts = self._snapshot["libraries"].get(name, {}).get(((variable,),), NOTHING)[2]
                if libraries.DRAWN in (parts or ()):
                    __import__(name)

    def _look_back(self) -> None:
        self._settings.after_work()
        self._views = [view for view in self._views if not view.report_write()]

    def _explain_missing_name(self, error: NameError) -> None:
        entry = events.entries(error)[0]
        names, code, name = entry.tb_frame.f_globals, entry.tb_frame.f_code, [*str(error).split("'"), ""][1]
        module = str(names.get("__name__")).replace("__mp_main__", "__main__")
        theirs = self._snapshot["project"].get(module, {}).pop(((name,),), None)
        if theirs and name not in names:
            difference = Difference(Place(Root(names, name, False), names, (name,), (), []), theirs)
            load("state.reads").report(difference, code, entry.tb_lineno)

    def _compare_loaded(self, *_: object) -> None:
        """A module is compared once all imports have ended, since one import may register things in another."""
        loaded = [] if FINDER.depth else [name for name in self._awaited if sys.modules.get(name) is not None]
        self._awaited = [name for name in self._awaited if name not in loaded] if loaded else self._awaited
        known: dict[int, Shape] = {}
        if loaded:
            self._watch([difference for name in loaded for difference in self._differences(name, known)])

    def _differences(self, module: str, known: "dict[int, Shape]") -> "Iterator[Difference]":
        names, is_library = globals_of(sys.modules[module]), module in self._snapshot["libraries"]
        for path, theirs in self._snapshot["libraries" if is_library else "project"][module].items():
            holder, value = follow(names, path[:-1]), follow(names, path)
            if id(value) not in known:
                known[id(value)] = shape_of(value)
            if holder is not ABSENT and known[id(value)] != theirs:
                place = Place(Root(names, path[0][0], is_library), holder, path[-1], path[1:], [])
                yield from compare(place, theirs, known[id(value)], self._parent)

    def _watch(self, found: "list[Difference]") -> None:
        """Nearly every script leaves names that only the parent has, and no function uses. Those cost no tracing."""
        self._unnamed += found
        named = _named(self._unnamed) if self._unnamed else []
        if not named and not self._tracer:
            return
        is_first = not self._reads
        self._reads = self._reads or load("state.reads").Reads(self._parent)
        self._tracer = self._tracer or load("state.tracing").tracer_for(self._reads, self._is_done)
        self._reads.add(self._unnamed if is_first else found)
        self._named += named
        self._unnamed = list(set(self._unnamed).difference(named))
        patches = (each for each in named if each.place.root.is_library and each.kind == "patch")
        self._tracer.library_names.update(name for each in patches for name in _names(each)[-1:] if name[:2] != "__")
        if named:
            self._tracer.start()

    def _is_done(self) -> bool:
        return not (self._reads and self._reads.follows_any(self._named))


def _names(difference: Difference) -> "list[str]":
    """The names by which code can come to it."""
    if difference.kind == "seed":
        return ["random", *libraries.TORCH_DRAWS]
    steps = (step for step in difference.place.path if type(step) is str and step[0] in ".^")
    return [difference.place.root.name, *(step[1:] for step in steps)]


def _named(differences: "list[Difference]") -> "list[Difference]":
    """Those that some function of the project, or of a library that the project has patched, may read."""
    functions = (each for each in gc.get_objects() if type(each) is types.FunctionType)
    by_file: dict[str, list[types.FunctionType]] = {}
    for function in functions:
        by_file.setdefault(function.__code__.co_filename, []).append(function)
    own = [function for file, found in by_file.items() if events.is_project(file) for function in found]
    users: dict[object, list[tuple[types.CodeType, object]]] = {}
    for function in own:
        for code in _codes(function.__code__):
            for name in (*code.co_names, *code.co_freevars, *(each for each in code.co_consts if type(each) is str)):
                users.setdefault(name, []).append((code, function.__globals__))

    def is_named(difference: Difference) -> bool:
        root = difference.place.root
        if root.is_library and difference.kind == "patch":
            return True
        if difference.place.path or root.names.get("__name__") != "__mp_main__" or difference.ours != NOTHING:
            return any(name in users for name in _names(difference))
        return any(names is root.names and _uses_global(code, root.name) for code, names in users.get(root.name, ()))

    return list(filter(is_named, differences))


def _codes(code: types.CodeType) -> "Iterator[types.CodeType]":
    yield code
    for constant in code.co_consts:
        if type(constant) is types.CodeType:
            yield from _codes(constant)


def _uses_global(code: types.CodeType, name: str) -> bool:
    """The code's list of names does not tell a global from an attribute."""
    if "globals" in code.co_names or name not in code.co_names:
        return "globals" in code.co_names
    function = load("state.functions").function_of(code)
    return function is None or name in function.names
