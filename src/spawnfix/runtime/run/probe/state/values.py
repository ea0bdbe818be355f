"""Opens any value into a summary and parts, and runs none of the program's code for that: no `__eq__`, no property.

A step leads from a value to a part. It is `".name"` for an attribute, `(key,)` for an item, and `"^name"` for a
variable that a function captures. `libraries` adds steps for what a library's object keeps out of sight.
"""

import collections
import gc
import itertools
import os
import sys
import types

from .. import events
from . import libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Step = str | tuple[Any]
    Parts = dict[Any, Any]
    Opened = tuple[object, Parts, bool]  # the summary, the parts, and whether those are all

MAX_ITEMS = 512
"""Of a dict or a set."""
MAX_AT_EACH_END = 32
"""Of a sequence."""

ABSENT = object()
SCALARS = frozenset([type(None), bool, int, float, complex, str, bytes])
SEQUENCES = (list, tuple, collections.deque)
SETS = (set, frozenset)
MAIN_GLOBALS: "list[dict[str, object]]" = []
"""In a worker: those that the main script's functions use. Its module has only a copy."""

_ACCESSORS = (types.GetSetDescriptorType, types.MemberDescriptorType)
_RECORDS = (("argparse", "Namespace"), ("types", "SimpleNamespace"), ("optparse", "Values"))
_module_globals = vars(types.ModuleType)["__dict__"].__get__


class Class:
    """What is known of the instances of one class."""

    def __init__(self, cls: "Any") -> None:
        self.cls = cls  # held, so that its id stays its own
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        lineage = [(str(vars(base).get("__module__", base.__module__)), base.__name__) for base in cls.__mro__]
        self.name = libraries.name_of(cls)
        self.is_project = is_project_class(cls)
        self.is_record = self.is_project or lineage[0] in _RECORDS
        """Whether code reads it attribute by attribute, so that handing it on is no read."""
        self.fields = members.get("_fields", ()) if issubclass(cls, tuple) else ()
        self._dict = members.get("__dict__") if type(members.get("__dict__")) in _ACCESSORS else None
        has_slots = any("__slots__" in vars(base) for base in cls.__mro__)
        self._slots = {name: each for name, each in members.items() if has_slots and type(each) is _ACCESSORS[1]}
        self.open: Callable[[Any], Opened] = self._opener(libraries.reader_for(cls, lineage))

    def attribute(self, value: "Any", name: str) -> object:
        if name in self.fields:
            return tuple.__getitem__(value, self.fields.index(name))
        try:
            if name in self._slots:
                return self._slots[name].__get__(value)
            return dict.get(self._dict.__get__(value), name, ABSENT) if self._dict else ABSENT
        except AttributeError:
            return ABSENT

    def _attributes(self, value: "Any") -> "Parts":
        """A library's private attributes are mostly caches, which differ from process to process."""
        names = [*(dict.keys(self._dict.__get__(value)) if self._dict else ()), *self._slots, *self.fields]
        names = [name for name in names if type(name) is str and not _is_special(name)]
        names = names if self.is_project else [name for name in names if libraries.is_state(name)]
        pairs = ((name, self.attribute(value, name)) for name in names)
        return {"." + name: part for name, part in pairs if part is not ABSENT}

    def _opener(self, reader: "Callable[[Any], Parts | None] | None") -> "Callable[[Any], Opened]":
        def open_instance(value: "Any") -> "Opened":
            hidden = reader(value) if reader else None
            if hidden is not None and not (self.is_project and hidden):
                return None, hidden, True
            size, items, is_whole = (None, {}, True) if self.fields else _items(value)
            return size, {**items, **self._attributes(value), **(hidden or {})}, is_whole

        if self.cls in (dict, *SEQUENCES, *SETS):
            return _items
        return next((opener for base, opener in _OPENERS if issubclass(self.cls, base)), open_instance)


_classes: "dict[int, Class]" = {}


def class_of(value: object) -> Class:
    cls = type(value)
    known = _classes.get(id(cls))
    if known is None:
        known = _classes[id(cls)] = Class(cls)
    return known


def is_a(value: object, base: "Any") -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), base)


def globals_of(module: object) -> "dict[str, Any]":
    names = _module_globals(module) if is_a(module, types.ModuleType) else {}
    return MAIN_GLOBALS[0] if MAIN_GLOBALS and names.get("__name__") == "__mp_main__" else names


def file_of(module: object) -> str:
    file = globals_of(module).get("__file__")
    return file if type(file) is str else ""


def is_project_class(cls: "Any") -> bool:
    module = vars(cls).get("__module__")
    return type(module) is str and events.is_project(file_of(sys.modules.get(module)))


def is_project_code(value: "Any") -> bool:
    """Whether it is a function, a method or a class of the project's."""
    if type(value) is types.MethodType:
        value = value.__func__
    if type(value) is types.FunctionType:
        return events.is_project(value.__code__.co_filename)
    return is_a(value, type) and is_project_class(value)


def step_to(key: "Any") -> "Step | None":
    """None for a key that has no name which another process would share."""
    kind = type(key)
    if kind in SCALARS:
        return (key,) if key == key else None
    if kind is tuple:
        steps = [step_to(each) for each in key]
        return (tuple(step[0] for step in steps if step),) if all(steps) else None
    if is_a(key, type) or kind is types.FunctionType:
        return (f"<{key.__qualname__}>",)
    name = class_of(key).attribute(key, "_name_")  # of an Enum's member
    return (f"<{kind.__name__}.{name}>",) if type(name) is str else None


def part_of(holder: "Any", step: "Any") -> object:
    if type(step) is tuple and is_a(holder, dict):
        found = dict.get(holder, step[0], ABSENT)
        if found is not ABSENT or "<" not in repr(step):
            return found
    elif type(step) is tuple and is_a(holder, SETS):
        base: Any = set if is_a(holder, set) else frozenset
        if base.__contains__(holder, step[0]):
            return True
    elif type(step) is tuple and type(holder) in SEQUENCES:
        return holder[step[0]] if type(step[0]) is int and 0 <= step[0] < len(holder) else ABSENT
    elif is_a(holder, type):
        return vars(holder).get(step[1:], ABSENT)
    elif step[0] == "." and class_of(holder).attribute(holder, step[1:]) is not ABSENT:
        return class_of(holder).attribute(holder, step[1:])
    return class_of(holder).open(holder)[1].get(step, ABSENT)


def follow(holder: object, steps: "Any") -> object:
    for step in steps:
        holder = holder if holder is ABSENT else part_of(holder, step)
    return holder


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _items(value: "Any") -> "Opened":
    base: Any = next((base for base in (dict, *SEQUENCES, *SETS) if is_a(value, base)), None)
    if base is None:
        return None, {}, True
    size = base.__len__(value)
    if base in SEQUENCES:
        places = [*range(min(size, MAX_AT_EACH_END)), *range(max(size - MAX_AT_EACH_END, 0), size)]
        parts: Parts = {(place,): base.__getitem__(value, place) for place in places}
    else:
        pairs = dict.items(value) if base is dict else zip(base.__iter__(value), itertools.repeat(True))
        parts = {step_to(key): item for key, item in list(itertools.islice(pairs, MAX_ITEMS))}
        parts.pop(None, None)
    return size, parts, len(parts) == size


def _function(function: "Any") -> "Opened":
    code = function.__code__
    parts = {"." + name: part for name, part in vars(function).items() if not name.startswith("_")}
    if events.is_project(code.co_filename):
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            parts.update(("^" + name, part) for part in gc.get_referents(cell))
        parts[".__defaults__"] = function.__defaults__
    return f"{code.co_name} ({os.path.basename(code.co_filename)}:{code.co_firstlineno})", parts, True


def _method(method: "Any") -> "Opened":
    function = method.__func__
    summary = _function(function)[0] if type(function) is types.FunctionType else None
    is_bound = type(method) is types.MethodType and is_project_code(method)
    return summary, {".__self__": method.__self__} if is_bound else {}, True


def _class(cls: "Any") -> "Opened":
    members = list(vars(cls).items()) if is_project_class(cls) else []
    parts = {"." + name: part for name, part in members if not _is_special(name) or type(part) is types.FunctionType}
    return cls.__qualname__, parts, True


_OPENERS: "list[tuple[Any, Callable[[Any], Opened]]]" = [
    (type, _class),
    (types.FunctionType, _function),
    ((types.MethodType, staticmethod, classmethod), _method),
    (types.BuiltinFunctionType, lambda function: (function.__name__, {}, True)),
    (types.ModuleType, lambda module: (str(globals_of(module).get("__name__")), {}, True)),
    (types.MappingProxyType, lambda view: (None, {libraries.VALUE: gc.get_referents(view)[0]}, True)),
]
