"""Works out what a line is about to read and write, by following its names, attributes and keys through live values.

Nothing is called, so the result of a call or of a property is unknown until it returns.
"""

import _ast
import enum
import operator
import types

from . import libraries
from .functions import ADDERS, children, dotted, head_of, walk
from .values import ABSENT, SCALARS, SEQUENCES, SETS, class_of, globals_of, is_a, is_project_code, part_of, step_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .functions import Function

UNKNOWN = object()
_CONTAINERS = (dict, *SEQUENCES, *SETS)
_INSPECTORS = frozenset(["vars", "asdict", "astuple", "print", "str", "repr", "format", "copy", "deepcopy", "replace"])
"""The library functions that look at all attributes of an object. Others are taken only to hand it on."""
_COMPARISONS = {"Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le}
_COMPARISONS.update({"Gt": operator.gt, "GtE": operator.ge})


class Use(enum.Enum):
    PASS = enum.auto()
    """The object is only handed on, to code that is watched in its turn."""
    PART = enum.auto()
    PRESENCE = enum.auto()
    """Of a part, as by `in`."""
    SIZE = enum.auto()
    WHOLE = enum.auto()
    INSPECT = enum.auto()
    """The whole, even of an object that is otherwise read by attribute."""
    STORE = enum.auto()
    RESET = enum.auto()
    SEED = enum.auto()


class Access:
    is_filled = False
    """Whether the same function also writes there."""
    is_sure = True
    """False in a branch of an expression that may not be taken."""
    is_compared = False

    def __init__(self, use: Use, holder: "Any", step: object, line: int) -> None:
        self.use, self.holder, self.step, self.line = use, holder, step, line


class Line:
    def __init__(self, function: "Function", frame: "FrameType", returned: "tuple[str, object] | None" = None) -> None:
        """`returned` has the name of a function that this line has just called, and its result."""
        self.function = function
        self.accesses: list[Access] = []
        self._is_sure = True
        self._is_comparing = False
        self._frame = frame
        self._locals = frame.f_locals
        self._returned = returned or ("", UNKNOWN)
        self._hidden: set[str] = set()
        for statement in function.lines.get(frame.f_lineno, ()):
            self._statement(statement)

    def _add(self, use: Use, holder: object, step: object, node: "Any") -> None:
        if holder is not UNKNOWN and type(holder) not in SCALARS:
            access, name = Access(use, holder, step, getattr(node, "lineno", self._frame.f_lineno)), dotted(node)
            access.is_filled = not self.function.filled.isdisjoint([name, name.rpartition(".")[0]])
            access.is_sure, access.is_compared = self._is_sure, self._is_comparing
            self.accesses.append(access)

    # Statements.

    def _statement(self, node: "Any") -> None:
        kind = type(node).__name__
        if kind in ("Assign", "AnnAssign", "AugAssign", "For", "Delete"):
            targets = getattr(node, "targets", None) or [node.target]
            is_alias = kind.endswith("Assign") and kind != "AugAssign" and not hasattr(targets[0], "elts")
            self.value(getattr(node, "value", getattr(node, "iter", None)), Use.PASS if is_alias else Use.WHOLE)
            for target in targets:
                self._store(target)
        elif kind in ("If", "While", "Assert"):
            truth = self._truth(node.test)
            if kind == "If" and truth is not False and node.body[0].lineno == node.lineno:
                was_sure, self._is_sure = self._is_sure, bool(truth)
                for statement in node.body:
                    self._statement(statement)
                self._is_sure = was_sure
        else:
            for part in head_of(node):
                self.value(part, Use.PASS if kind == "Return" else Use.WHOLE)

    def _store(self, node: "Any") -> None:
        if isinstance(node, _ast.Name):
            self._add(Use.STORE, *self._variable(node), node)
        elif isinstance(node, _ast.Attribute):
            self._store_attribute(self.value(node.value, Use.PASS), self.function.mangled(node.attr), node)
        elif isinstance(node, _ast.Subscript):
            owner, key = self.value(node.value, Use.PASS), self.value(node.slice)
            if is_a(owner, dict) or (type(owner) in SEQUENCES and key is not UNKNOWN):
                self._add(Use.STORE, owner, step_to(key), node)
            elif not class_of(owner).is_project:
                self._add(Use.RESET, owner, None, node)
        else:
            for part in children(node):
                self._store(part)

    def _store_attribute(self, owner: object, name: str, node: "Any") -> None:
        if is_a(owner, types.ModuleType):
            return self._add(Use.STORE, globals_of(owner), (name,), node)
        self._add(Use.STORE, owner, "." + name, node)
        if is_a(owner, dict):
            self._add(Use.STORE, owner, (name,), node)

    # Expressions.

    def value(self, node: "Any", use: Use = Use.WHOLE) -> "Any":
        found = getattr(self, "_" + type(node).__name__, self._other)(node) if node else UNKNOWN
        if use is not Use.PASS:
            self._add(use, found, None, node)
        return found

    def _other(self, node: "Any") -> object:
        for part in children(node):
            self.value(part, Use.INSPECT if type(node).__name__ == "FormattedValue" else Use.WHOLE)
        return UNKNOWN

    def _Constant(self, node: "Any") -> object:
        return getattr(node, node._fields[0])

    _Num = _Str = _Bytes = _NameConstant = _Constant  # before Python 3.8

    def _Index(self, node: "Any") -> object:  # before Python 3.9
        return self.value(node.value, Use.PASS)

    def _Lambda(self, node: "Any") -> object:
        return UNKNOWN

    def _Tuple(self, node: "Any") -> object:
        items = tuple(self.value(part) for part in node.elts)
        return UNKNOWN if any(item is UNKNOWN for item in items) else items

    def _ListComp(self, node: "Any") -> object:
        before = set(self._hidden)
        for loop in node.generators:
            self.value(loop.iter)
            self._hidden.update(part.id for part in walk(loop.target) if isinstance(part, _ast.Name))
        self._maybe([*(test for loop in node.generators for test in loop.ifs), *children(node, ("generators",))])
        self._hidden = before
        return UNKNOWN

    _SetComp = _DictComp = _GeneratorExp = _ListComp

    def _variable(self, node: "Any") -> "tuple[Any, Any]":
        name = self.function.mangled(node.id)
        return (self.function.code, "^" + name) if name in self.function.locals else (self._frame.f_globals, (name,))

    def _Name(self, node: "Any") -> object:
        if node.id in self._hidden:
            return UNKNOWN
        holder, step = self._variable(node)
        if isinstance(node.ctx, _ast.Store):
            self._store(node)
            return UNKNOWN
        if type(step) is str:
            if step[1:] in holder.co_freevars:
                self._add(Use.PART, holder, step, node)
            return self._locals.get(step[1:], UNKNOWN)
        found = self._part(holder, step, node)
        return self._part(self._frame.f_builtins, step, node) if found is UNKNOWN else found

    def _part(self, holder: object, step: object, node: "Any", use: Use = Use.PART) -> object:
        self._add(use, holder, step, node)
        found = part_of(holder, step)
        return UNKNOWN if found is ABSENT else found

    def _Attribute(self, node: "Any") -> object:
        return self._attribute(self.value(node.value, Use.PASS), self.function.mangled(node.attr), node)

    def _attribute(self, owner: "Any", name: str, node: "Any", use: Use = Use.PART) -> object:
        if owner is UNKNOWN or type(owner) in SCALARS:
            return UNKNOWN
        if is_a(owner, types.ModuleType):
            return self._part(globals_of(owner), (name,), node, use)
        is_class = is_a(owner, type)
        if not is_class:
            self._add(use, owner, "." + name, node)
            found = class_of(owner).attribute(owner, name)
            if found is not ABSENT:
                return found
        for base in (owner if is_class else type(owner)).__mro__:
            self._add(use, base, "." + name, node)
            if name in vars(base):
                return self._member(owner, vars(base)[name], name, node)
        if is_a(owner, dict):  # as in EasyDict
            return self._part(owner, (name,), node, use)
        if any("__getattr__" in vars(base) and not is_project_code(base) for base in type(owner).__mro__):
            self._add(Use.INSPECT, owner, None, node)
        return UNKNOWN

    def _member(self, owner: object, member: "Any", name: str, node: "Any") -> object:
        """What a class's member gives. A library's method or property may read any of its object."""
        if not hasattr(type(member), "__get__"):
            return member
        function = member.__func__ if type(member) in (staticmethod, classmethod) else member
        function = member.fget if type(member) is property else function
        if is_project_code(function):
            is_returned = type(member) is property and name == self._returned[0]
            return self._returned[1] if is_returned else UNKNOWN if type(member) is property else function
        is_wrapped = any(name in vars(base) for base in type(owner).__mro__ if is_project_code(base))
        if name == "__dict__" or not (is_wrapped or name in libraries.LAYOUT or name == "__class__"):
            self._add(Use.INSPECT, owner, None, node)
        return UNKNOWN

    def _Subscript(self, node: "Any") -> object:
        return self._item(self.value(node.value, Use.PASS), self.value(node.slice), node)

    def _item(self, owner: object, key: object, node: "Any", use: Use = Use.PART) -> object:
        step = step_to(key)
        is_index = type(owner) in SEQUENCES and type(key) is int and key >= 0 and use is Use.PART
        if step and (is_index or is_a(owner, (dict, *SETS))):
            return self._part(owner, step, node, use)
        self._add(Use.WHOLE, owner, None, node)
        return UNKNOWN

    # Conditions.

    def _truth(self, node: "Any") -> "bool | None":
        return self._truth_of(self.value(node, Use.PASS), node)

    def _truth_of(self, value: "Any", node: "Any") -> "bool | None":
        if type(value) in _CONTAINERS and not value:
            self._add(Use.SIZE, value, None, node)
        return bool(value) if type(value) in SCALARS or type(value) in _CONTAINERS else None

    def _maybe(self, nodes: "list[Any]") -> None:
        was_sure, self._is_sure = self._is_sure, False
        for node in nodes:
            self.value(node)
        self._is_sure = was_sure

    def _IfExp(self, node: "Any") -> object:
        truth = self._truth(node.test)
        if truth is None:
            self._maybe([node.body, node.orelse])
        return UNKNOWN if truth is None else self.value(node.body if truth else node.orelse, Use.PASS)

    def _BoolOp(self, node: "Any") -> object:
        for number, operand in enumerate(node.values[:-1], 1):
            value = self.value(operand, Use.PASS)
            truth = self._truth_of(value, operand)
            if truth is None:
                self._maybe(node.values[number:])
                return UNKNOWN
            if truth == isinstance(node.op, _ast.Or):
                return value
        return self.value(node.values[-1], Use.PASS)

    def _UnaryOp(self, node: "Any") -> object:
        if not isinstance(node.op, _ast.Not):
            return self._other(node)
        truth = self._truth(node.operand)
        return UNKNOWN if truth is None else not truth

    def _Compare(self, node: "Any") -> object:
        kind, right = type(node.ops[0]).__name__, node.comparators[0]
        if len(node.ops) > 1:
            return self._other(node)
        if kind in ("In", "NotIn"):
            key = self.value(node.left)
            self._item(self.value(right, Use.PASS), key, right, Use.PRESENCE)
            return UNKNOWN
        if kind in ("Is", "IsNot"):
            first, second = self.value(node.left, Use.PASS), self.value(right, Use.PASS)
            return UNKNOWN if first is UNKNOWN or second is not None else (first is None) == (kind == "Is")
        was_comparing, self._is_comparing = self._is_comparing, True
        first, second = self.value(node.left), self.value(right)
        self._is_comparing = was_comparing
        is_plain = type(first) is type(second) and type(first) in (int, float, str, bool)
        return _COMPARISONS[kind](first, second) if is_plain else UNKNOWN

    # Calls.

    def _Call(self, node: "Any") -> object:
        func = node.func
        name = getattr(func, "attr", None) or getattr(func, "id", "")
        if isinstance(func, _ast.Attribute):
            owner = self.value(func.value, Use.PASS)
            if is_a(owner, _CONTAINERS) and not _overrides(owner, name) and name in _METHODS:
                return self._method(owner, name, node)
            callee = UNKNOWN if _is_seeding(name) else self._attribute(owner, self.function.mangled(name), func)
        else:
            owner, callee = UNKNOWN, self.value(func, Use.PASS)
        if _is_seeding(name):
            self._add(Use.SEED, self._frame, None, node)
            self._add(Use.RESET, owner if not class_of(owner).is_record else UNKNOWN, None, node)
        elif name in _BUILTINS and callee is self._frame.f_builtins.get(name):
            return self._builtin(name, node)
        is_watched = is_project_code(callee) or is_project_code(_class_member(callee, "__call__"))
        if not is_watched and callee is not UNKNOWN:
            self._add(Use.INSPECT, callee, None, func)
            self._add(Use.WHOLE, libraries.generator_behind(callee), None, func)
        self._arguments(node, Use.PASS if is_watched else Use.INSPECT if name in _INSPECTORS else Use.WHOLE)
        return self._returned[1] if name == self._returned[0] else UNKNOWN

    def _arguments(self, node: "Any", use: Use) -> "list[Any]":
        for keyword in node.keywords:
            self.value(keyword.value, use if keyword.arg else Use.WHOLE)
        return [self.value(argument, use) for argument in node.args]

    def _method(self, owner: "Any", name: str, node: "Any") -> object:
        """One of a container that does not read all of it."""
        key: Any = [*self._arguments(node, Use.WHOLE), UNKNOWN][0]
        place = node.func.value
        found = self._item(owner, key, place) if name in ("get", "setdefault") else UNKNOWN
        if name == "update" and (type(key) is dict or not node.args) and all(each.arg for each in node.keywords):
            for each in [*(key if node.args else ()), *(keyword.arg for keyword in node.keywords)]:
                self._add(Use.STORE, owner, step_to(each), place)
        elif name in ("update", "clear"):
            self._add(Use.RESET, owner, None, place)
        elif name != "get":
            self._add(Use.STORE, owner, None if is_a(owner, SEQUENCES) else step_to(key), place)
        return found

    def _builtin(self, name: str, node: "Any") -> object:
        owner, attribute = [*self._arguments(node, Use.SIZE if name == "len" else Use.PASS), UNKNOWN, UNKNOWN][:2]
        if name == "setattr" and type(attribute) is str:
            self._store_attribute(owner, attribute, node)
        elif name in ("getattr", "hasattr") and type(attribute) is str:
            found = self._attribute(owner, attribute, node, Use.PART if name == "getattr" else Use.PRESENCE)
            return found if name == "getattr" else UNKNOWN
        elif name == "getattr":
            self._add(Use.INSPECT, owner, None, node)
        return self._frame.f_globals if name == "globals" else UNKNOWN


_METHODS = ADDERS | {"get", "clear"}
_BUILTINS = frozenset(["len", "getattr", "hasattr", "setattr", "globals", "isinstance", "type", "id", "callable"])


def _is_seeding(name: str) -> bool:
    return "seed" in name.split("_") or name in ("set_state", "setstate", "set_rng_state")


def _class_member(value: object, name: str) -> object:
    return next((vars(base)[name] for base in type(value).__mro__ if name in vars(base)), None)


def _overrides(container: object, name: str) -> bool:
    return is_project_code(_class_member(container, name))
