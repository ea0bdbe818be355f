"""What the parent has at a launch, in a file for the worker."""

import io
import marshal
import os
import re
import sys
import types
import weakref

from .. import events
from . import copies, libraries, logs, settings
from .shapes import shape_of
from .values import ABSENT, file_of, follow, globals_of, is_a, is_project_class, part_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .shapes import Shape

    Path = tuple[Any, ...]  # steps from a module's globals

MAX_FILES = 1000
"""The snapshots that one parent keeps. Those of workers that have long started are deleted."""

# These only choose what is worth comparing: the libraries' own attributes differ in many harmless ways.
_ASSIGNMENT = rb"""(?m)^[ \t]*(\w+(?:\.\w+)+)(?:\[["']([^"'\n]+)["']\])?[ \t]*=(?!=)"""
_PATCH = rb"""(?:setattr|patch\.object|patch)\(\s*(?:([\w.]+),\s*)?["']([\w.]+)["']"""

_assigned: "dict[str, set[tuple[str, str]]]" = {}
"""By source file, the dotted names that it assigns, each with its key if it has one."""
_by_queue: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()
_files: "dict[int, str]" = {}
"""By the hash of its contents."""


def file_for(process: "Any", name: str) -> str:
    """The workers of one pool or loader share a queue, and one snapshot. Under fork they all start at once."""
    target, args = vars(process).get("_target"), vars(process).get("_args", ())
    is_librarys = type(target) is types.FunctionType and not events.is_project(target.__code__.co_filename)
    queues = [each for each in args if is_librarys and type(each).__module__ == "multiprocessing.queues"]
    path = next((_by_queue[queue] for queue in queues if queue in _by_queue), "")
    if not os.path.exists(path):
        snapshot = _take(process)
        copies.watch_originals(process, name, snapshot["copies"]["views"])
        path = _write(marshal.dumps(snapshot))
    _by_queue.update(dict.fromkeys(queues, path))
    return path


def _write(data: bytes) -> str:
    key = hash(data)
    if key not in _files:
        if len(_files) >= MAX_FILES:
            os.remove(_files.pop(next(iter(_files))))
        path = os.path.join(events.HOME, "snapshot-" + events.new_name())
        with io.FileIO(path, "w") as file:
            file.write(data)
        _files[key] = path
    return _files[key]


def _take(process: object) -> "dict[str, Any]":
    modules = {name: module for name, module in list(sys.modules.items()) if events.is_project(file_of(module))}
    modules.pop("__mp_main__", None)
    known: dict[int, Shape] = {}
    own: dict[str, dict[Path, Shape]] = {name: {} for name in modules}
    for name, module in modules.items():
        for variable, value in list(globals_of(module).items()):
            if _is_compared(name, variable, value):
                own[name][((variable,),)] = known.get(id(value)) or known.setdefault(id(value), shape_of(value))
    foreign: dict[str, dict[Path, Shape]] = {}
    for name, path in _library_paths(list(modules.values())):
        value = follow(globals_of(sys.modules.get(name)), path)
        if value is not ABSENT:
            foreign.setdefault(name, {})[path] = shape_of(value)
    return {
        "parent": (os.getpid(), events.BEGAN),
        "project": own,
        "libraries": foreign,
        "copies": copies.sent_with(process, modules),
        "logging": logs.configuration(),
        "settings": settings.current(),
    }


def _is_compared(module: str, variable: object, value: object) -> bool:
    """A module that only the parent has loaded is no difference, though its package then names it."""
    if type(variable) is not str or (variable.startswith("__") and variable.endswith("__")):
        return False
    return not is_a(value, types.ModuleType) or globals_of(value).get("__name__") != f"{module}.{variable}"


def _library_paths(modules: "list[object]") -> "Iterator[tuple[str, Path]]":
    yield from ((name, ((variable,),)) for name, variable in libraries.GENERATORS.items())
    for module in modules:
        for dotted, key in _assigned_in(file_of(module)):
            first, *names = dotted.split(".")
            found = _in_library(globals_of(module).get(first, sys.modules.get(first)), names)
            if found and found[0] != "sys":  # A worker is given its own streams, and the parent's paths and arguments.
                yield found[0], found[1] + (((key,),) if key else ())


def _in_library(owner: "Any", names: "list[str]") -> "tuple[str, Path] | None":
    """The last module on the way from a module or a class along these attributes, and the steps from there."""
    while len(names) > 1 and is_a(part_of(globals_of(owner), (names[0],)), types.ModuleType):
        owner, names = globals_of(owner)[names[0]], names[1:]
    if is_a(owner, type) and not is_project_class(owner):
        owner, names = sys.modules.get(owner.__module__), [owner.__name__, *names]
    if not names or not is_a(owner, types.ModuleType) or events.is_project(file_of(owner)):
        return None
    return globals_of(owner)["__name__"], ((names[0],), *("." + name for name in names[1:]))


def _assigned_in(file: str) -> "set[tuple[str, str]]":
    if file not in _assigned:
        try:
            with io.FileIO(events.absolute(file)) as source:
                text = source.readall()
        except OSError:
            text = b""
        patches = re.findall(_PATCH, text) if b"setattr(" in text or b"patch" in text else []
        found = re.findall(_ASSIGNMENT, text) + [(b".".join(filter(None, parts)), b"") for parts in patches]
        _assigned[file] = {(name.decode(), key.decode("utf-8", "replace")) for name, key in found}
    return _assigned[file]
