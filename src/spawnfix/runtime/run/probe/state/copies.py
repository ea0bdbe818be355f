"""What is sent with a launch and arrives as a copy, where a forked worker has the thing itself."""

import collections
import sys
import types
import weakref
import zlib

from .. import events
from ..wrapping import observe
from . import libraries
from .values import ABSENT, SCALARS, class_of, follow, globals_of, is_a

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Path = tuple[Any, ...]

MAX_VISITED = 2000

_lent: "weakref.WeakKeyDictionary[Any, list[View]]" = weakref.WeakKeyDictionary()
"""In the parent, by process, the views of which it was sent a copy."""


class View:
    """An array that is of no use as a copy once either side writes to it."""

    def __init__(self, array: object, path: "Path", alteration: str, worker: str) -> None:
        self._array = weakref.ref(array)  # or the memory could not be closed
        self._report = {"path": path, "alteration": alteration, "worker": worker}
        self._checksum = self._read()

    def report_write(self) -> bool:
        checksum = self._read()
        if checksum is None or checksum == self._checksum:
            return False
        events.emit("copied", **self._report)
        return True

    def _read(self) -> "int | None":
        array: Any = self._array()
        if array is None or getattr(libraries.memory_under(array), "closed", False):
            return None
        return zlib.crc32(array.data if array.flags.c_contiguous else array.tobytes())


def sent_with(process: "Any", modules: "dict[str, Any]") -> "dict[str, list[Any]]":
    """The paths to the views of shared memory, and those to the sentinels with the global that each one is."""
    views, sentinels = [], []
    for path, value in _contents(vars(process)):
        if libraries.memory_under(value) is not None and value.flags.writeable:
            views.append((path, "map" if type(value).__name__ == "memmap" else "view"))
        elif _is_sentinel(value):
            for name, module in modules.items():
                sentinels += [(path, name, key) for key, held in list(globals_of(module).items()) if held is value]
    return {"views": views, "sentinels": sentinels}


def watch_originals(process: "Any", name: str, views: "list[Any]") -> None:
    """In the parent: what it writes before it joins the worker never reaches that worker."""
    if views:
        if not hasattr(type(process).join, "__wrapped__"):
            observe(sys.modules["multiprocessing.process"].BaseProcess, "join", before=_joining)
        _lent[process] = [View(follow(vars(process), path), path, kind, name) for path, kind in views if kind == "view"]


def _joining(process: "Any", *_: object) -> None:
    for view in _lent.pop(process, []):
        view.report_write()


def arrived(process: object, views: "list[Any]") -> "list[View]":
    """In the worker. A `__getstate__` may have left a view behind, or a `__setstate__` made it anew."""
    found = ((follow(vars(process), path), path, alteration) for path, alteration in views)
    copied = (each for each in found if type(each[0]).__name__ in ("ndarray", "memmap"))
    return [View(*each, events.worker) for each in copied if libraries.memory_under(each[0]) is None]


def is_copy_of(original: object, process: object, path: "Path") -> bool:
    value = follow(vars(process), path)
    return value is not ABSENT and value is not original and type(value) is type(original)


def _is_sentinel(value: object) -> bool:
    """An object that has nothing but its identity."""
    cls = class_of(value)
    if not cls.is_project:
        return type(value) is object
    methods = [name for name, member in vars(type(value)).items() if type(member) is types.FunctionType]
    return (
        type(value).__bases__ == (object,) and {"__repr__", "__bool__"}.issuperset(methods) and not cls.open(value)[1]
    )


def _contents(attributes: "dict[str, object]") -> "Iterator[tuple[Path, Any]]":
    """Breadth first, without what is pickled by its name."""
    queue: Any = collections.deque((((name,),), value) for name, value in attributes.items() if name != "_config")
    seen: dict[int, object] = {}  # holds each value, so that its id stays its own
    while queue and len(seen) < MAX_VISITED:
        path, value = queue.popleft()
        if type(value) in SCALARS or id(value) in seen or is_a(value, (type, types.FunctionType)):
            continue
        seen[id(value)] = value
        yield path, value
        if type(value).__name__ not in ("ndarray", "Tensor", "Parameter"):
            try:
                queue.extend(((*path, step), part) for step, part in class_of(value).open(value)[1].items())
            except Exception:  # Another thread is changing it.
                continue
