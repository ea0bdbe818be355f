"""Finds every value in an object that pickle refuses, each with the shortest path to it.

Pickle stops at the first. This follows the same reduce protocol, so whatever `__getstate__` drops is no culprit.
"""

import collections
import copyreg
import dis
import functools
import pickle
import sys
import types

from . import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Children = Iterator[tuple[str, object]]

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, bytearray])
MAX_DEPTH = 1000
"""Pickle itself gives up sooner, and a `__reduce__` may make new objects for ever."""
MAX_CULPRITS = 1000
_OPERATORS = {"BINARY_ADD": "+", "BINARY_SUBTRACT": "-", "BINARY_MULTIPLY": "*", "BINARY_TRUE_DIVIDE": "/"}
"""Before Python 3.11, code has no columns, and two lambdas on a line may differ in nothing else."""


class Node:
    __slots__ = ("depth", "parent", "step", "value")

    def __init__(self, value: "Any", step: str, parent: "Node | None") -> None:
        self.value = value
        self.step = step
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0

    def lineage(self) -> "Iterator[Node]":
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


class Search:
    def __init__(
        self, reducers: "Any" = copyreg.dispatch_table, process_reducers: "Any" = (), by_value: bool = False
    ) -> None:
        """`by_value` stands for cloudpickle, which sends the code that another process could not import."""
        self.by_value = by_value
        self.reducers = reducers
        self.process_reducers = process_reducers
        self.seen: dict[int, object] = {}  # holds each value, so that its id stays its own
        self.culprits: dict[object, dict[str, object]] = {}

    def run(self, roots: "list[tuple[str, object]]") -> "list[dict[str, object]]":
        queue = collections.deque(Node(value, name, None) for name, value in roots)
        self.seen.update((id(value), value) for _, value in roots)
        while queue and len(self.culprits) < MAX_CULPRITS:
            node = queue.popleft()
            if type(node.value) in ATOMS or node.depth > MAX_DEPTH:
                continue
            try:
                for step, child in self._children(node):
                    if type(child) not in ATOMS and id(child) not in self.seen:
                        self.seen[id(child)] = child
                        queue.append(Node(child, step, node))
            except Exception as error:
                self._blame(node, "value", error)
        return list(self.culprits.values())

    def _children(self, node: Node) -> "Children":
        value, kind = node.value, type(node.value)
        if kind in (list, tuple, set, frozenset):
            yield from ((f"[{i}]", item) for i, item in enumerate(value) if type(item) not in ATOMS)
        elif kind is dict:
            yield from _items(list(value.items()))
        elif self.by_value and _is_code(value):
            yield from _sent_with(value)
        elif self.by_value and _is_cloudpickles(value):
            return
        elif kind is types.FunctionType or (issubclass(kind, type) and kind not in self.reducers):
            yield from self._definition(node)
        elif kind is types.MethodType:
            yield ".__self__", value.__self__
            name = value.__func__.__name__
            if not hasattr(value.__self__, name):  # it is pickled as getattr(self, name)
                error = AttributeError(f"{type(value.__self__).__name__!r} object has no attribute {name!r}")
                self._blame(Node(value.__func__, "", node), "method", error)
        elif getattr(kind, "__reduce__", None) is vars(functools.partial)["__reduce__"]:
            yield from [(".__class__", kind), (".func", value.func), (".args", value.args)]
            yield from [(".keywords", value.keywords), *_attributes(vars(value))]
        elif kind in self.process_reducers:
            # Reducing a pipe or a tensor's storage would share it with a process that never comes.
            if not kind.__module__.startswith(("multiprocessing", "socket")) and "Storage" not in kind.__name__:
                self.reducers[kind](value)
        else:
            reducer = self.reducers.get(kind)
            reduced = reducer(value) if reducer else value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
            if isinstance(reduced, str):
                yield from self._definition(node)
            else:
                yield from _reduced_parts(value, *reduced)

    def _definition(self, node: Node) -> "Children":
        """Functions and classes are pickled by name. What one captures will be pickled too, once it is fixed."""
        try:
            pickle.dumps(node.value)
        except Exception as error:
            if issubclass(type(node.value), type):
                self._blame(node, "class", error)
                yield from _presets(node.value)
                return
            function = node.value
            if not isinstance(function, types.FunctionType):  # such as the wrapper that lru_cache makes
                function = getattr(function, "__wrapped__", None)
            if not isinstance(function, types.FunctionType) or events.is_stdlib(function.__code__.co_filename):
                raise
            self._blame(Node(function, "", node), "function", error)
            yield from _captures(function)

    def _blame(self, node: Node, kind: str, error: Exception) -> None:
        value, lineage = node.value, list(node.lineage())
        attributes = [(each.parent.value, each) for each in lineage if each.parent and each.step[1:].isidentifier()]
        if kind == "value":
            key: object = (type(value), *((type(owner), each.step) for owner, each in attributes[:4]))
        else:
            key = id(value) if kind == "class" else id(value.__code__)
        if key in self.culprits:
            return
        self.culprits[key] = {
            "kind": kind,
            "error": events.describe(error),
            "path": "".join(each.step for each in reversed(lineage)),
            "type": _type_name(value),
            "has_instance": node.parent is not None and type(node.parent.value) is value,
            "definition": {} if kind == "value" else _describe_class(value) if kind == "class" else _describe(value),
            "holders": [
                (each.step[1:], _type_name(each.value), _classes(type(owner)))
                for owner, each in attributes[:20]
                if each.step[0] == "."
            ],
        }


def _items(pairs: "Any") -> "Children":
    for key, value in pairs:
        if type(key) not in ATOMS:
            yield "[<key>]", key
        if type(value) not in ATOMS:
            yield (f"[{key!r}]" if type(key) in ATOMS else "[...]"), value


def _attributes(state: "dict[Any, object]") -> "Children":
    return ((f".{name}", value) for name, value in list(state.items()))


def _reduced_parts(
    value: "Any",
    factory: object,
    args: "Any",
    state: "Any" = None,
    items: "Any" = None,
    pairs: "Any" = None,
    *_: object,
) -> "Children":
    # With __slots__ the state is a pair of dicts.
    is_pair = type(state) is tuple and len(state) == 2 and all(type(part) in (dict, type(None)) for part in state)
    for part in state if is_pair else [state]:
        if isinstance(part, dict):
            yield from _attributes(part)
        else:
            yield ".<state>", part
    for part in (factory, *args):
        if type(part) not in ATOMS:
            yield _name_of_part(value, part), part
    yield from ((f"[{i}]", item) for i, item in enumerate(items or ()))
    yield from _items(pairs or ())


def _name_of_part(value: "Any", part: object) -> str:
    if part is type(value):
        return ".__class__"
    if isinstance(value, collections.defaultdict) and part is value.default_factory:
        return ".default_factory"
    if isinstance(value, tuple):
        names = getattr(type(value), "_fields", ())
        return next((f".{name}" for name, item in zip(names, value) if item is part), "")
    return ".<state>"


def _captures(function: "types.FunctionType") -> "Children":
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            value = cell.cell_contents
        except ValueError:
            continue
        # A fix imports a module again, and looks a decorated function up through its wrapper.
        is_decorated = isinstance(value, types.FunctionType) and "<" not in value.__qualname__
        if not is_decorated and not isinstance(value, types.ModuleType):
            yield f".<captured {name}>", value


def _is_code(value: object) -> bool:
    return type(value) is types.FunctionType or issubclass(type(value), type)


def _is_cloudpickles(value: object) -> bool:
    """Whether it has a reducer of its own for the type, as it has for modules and the views of a dict."""
    modules = (module for name, module in list(sys.modules.items()) if name.endswith("cloudpickle"))
    return any(type(value) in getattr(getattr(module, "Pickler", None), "dispatch_table", ()) for module in modules)


def _sent_with(code: "Any") -> "Children":
    """What cloudpickle sends along with a function or a class of the script, or with a local one."""
    if code.__module__ != "__main__" and "<" not in code.__qualname__:
        return
    if isinstance(code, type):
        yield from ((step, value) for step, value in _attributes(dict(vars(code))) if not step.startswith(".__"))
        return
    yield from _captures(code)
    names = (name for name in code.__code__.co_names if name in code.__globals__)
    yield from ((f".<global {name}>", code.__globals__[name]) for name in names)


def _presets(cls: type) -> "Children":
    init = vars(cls).get("__init__")
    if isinstance(init, functools.partialmethod):
        yield from [(".<preset>", init.args), (".<preset>", init.keywords)]


def _type_name(value: object) -> str:
    kind = type(value)
    return kind.__name__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__name__}"


def _file_of(cls: type) -> str:
    return events.absolute(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")


def _classes(cls: type) -> "list[tuple[str, str]]":
    """The class and its bases outside the standard library, as file and qualified name. A notebook has no file."""
    bases = [base for base in cls.__mro__ if _file_of(base) or base.__module__ == "__main__"]
    return [(_file_of(base), base.__qualname__) for base in bases if not events.is_stdlib(_file_of(base))]


def _describe_class(cls: type) -> "dict[str, object]":
    # A factory may have renamed the class, but its methods still know where they were written.
    methods = [each.__code__ for each in vars(cls).values() if isinstance(each, types.FunctionType)]
    return {
        "file": "" if events.is_stdlib(_file_of(cls)) else _file_of(cls),
        "qualname": cls.__qualname__,
        "line": int(vars(cls).get("__firstlineno__", 0)),
        "methods": [(events.absolute(code.co_filename), code.co_firstlineno) for code in methods],
    }


def _describe(function: "types.FunctionType") -> "dict[str, object]":
    """Where the function is, and enough about its code to tell it from another lambda on the same line."""
    code = function.__code__
    spans = [span for span in getattr(code, "co_positions", tuple)() if None not in span and span[3]]
    instructions = list(dis.get_instructions(code))
    constants = [each.argval for each in instructions if each.opname in ("LOAD_CONST", "LOAD_SMALL_INT")]
    operators = [each.argrepr if each.opname == "COMPARE_OP" else _OPERATORS.get(each.opname) for each in instructions]
    return {
        "file": events.absolute(code.co_filename),
        "qualname": getattr(code, "co_qualname", function.__qualname__),
        "name": code.co_name,
        "line": code.co_firstlineno,
        "ends_at": max(((span[1], span[3]) for span in spans), default=None),
        "words": [*code.co_varnames, *code.co_freevars, *code.co_names, *filter(None, operators)]
        + [repr(each) for each in constants if type(each) in (int, float, str)],
    }
