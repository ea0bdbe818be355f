"""SF302: pickle rebuilds an instance by a call, or by assignments, that its class does not accept."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from typing import NamedTuple

from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import Hierarchy
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Listing, Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import constant, decorations, defaults, is_store, positional, walk
from spawnfix.syntax.scopes import Scope

OBJECT, EXCEPTION, ARRAY = "builtins.object", "builtins.BaseException", "numpy.ndarray"
_NAMED_TUPLE = "collections.namedtuple()"
OWN_WAYS = ("__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")


class _Call(NamedTuple):
    """How pickle makes an instance of a subclass."""

    arguments: int
    runs_init: bool
    with_option: tuple[str, int, int] | None = None
    """An option of the base's constructor, its position, and the number of arguments once it is set."""


_CALLS = {
    **{f"builtins.{name}": _Call(0, False) for name in ("object", "dict", "list")},
    **{f"builtins.{name}": _Call(1, False) for name in ("tuple", "str", "bytes", "int", "float")},
    **dict.fromkeys(("builtins.set", "builtins.frozenset", "collections.Counter"), _Call(1, True)),
    **dict.fromkeys(("collections.OrderedDict", "random.Random"), _Call(0, True)),
    "collections.defaultdict": _Call(0, True, ("default_factory", 0, 1)),
    "collections.deque": _Call(0, True, ("maxlen", 1, 2)),
}
_STRAIGHT = (ast.Expr, ast.Assign, ast.AnnAssign)
_SIGNS = (
    *(Mention.BASE.of(path.rpartition(".")[2]) for path, call in _CALLS.items() if call.runs_init),
    *map(Mention.NAME.of, ("__new__", "__slots__")),
)


def unbuildable_in(classes: Hierarchy, module: Module) -> Iterator[Candidate]:
    is_raising = any(word.endswith(("Error", "Exception")) for word in module.listed(Listing.BASES))
    if is_raising or module.mentioned(_SIGNS):
        yield from filter(None, (unbuildable(classes, cls) for cls in module.classes()))


def unbuildable(classes: Hierarchy, cls: Scope) -> Candidate | None:
    """Only for the class that defines what is in the way, and not for its subclasses."""
    origin = Origin(cls.node, View.ANY_INSTANCE)
    if method := next((each for each in cls.methods if _refuses_call(classes, cls, each)), None):
        subject = f"`{cls.name}`, whose {method.name} takes other arguments than pickle gives it,"
        found = Candidate(Code.CANNOT_LOAD, method.node, subject, origin, kind=Defect.CONSTRUCTOR_ARGUMENTS)
    elif _refuses_slots(classes, cls):
        slots, subject = cls.variables["__slots__"].bindings[0], f"`{cls.name}`, whose slots cannot be assigned,"
        found = Candidate(Code.CANNOT_LOAD, slots, subject, origin, kind=Defect.FROZEN_SLOTS)
    else:
        return None
    return None if any(name in member.members for member in classes.family(cls) for name in OWN_WAYS) else found


def standard_base(classes: Hierarchy, cls: Scope) -> str | None:
    """The one class from outside the project that decides how pickle makes its instances."""
    bases = classes.library_bases(cls) or [OBJECT]
    if all(map(_is_exception, bases)):
        return EXCEPTION
    if bases == [_NAMED_TUPLE]:
        return "builtins.tuple"
    return bases[0] if len(set(bases)) == 1 and bases[0] in (*_CALLS, ARRAY) else None


def _is_exception(path: str) -> bool:
    found = getattr(builtins, path.removeprefix("builtins."), None)
    return isinstance(found, type) and issubclass(found, BaseException)


def called_by_pickle(classes: Hierarchy, cls: Scope, base: str) -> list[Scope]:
    """Its constructors that run as it is loaded, where their parameters say what they take."""
    if base == ARRAY or classes.metaclasses(cls):
        return []
    names = ("__new__", "__init__") if base == EXCEPTION or _CALLS[base].runs_init else ("__new__",)
    methods = filter(None, (classes.method(cls, name) for name in names))
    return [method for method in methods if not decorations(method.node)]


def _refuses_call(classes: Hierarchy, cls: Scope, method: Scope) -> bool:
    base = standard_base(classes, cls) if method.name in ("__new__", "__init__") else None
    if not base or method not in called_by_pickle(classes, cls, base):
        return False
    count = _argument_count(classes, cls, base)
    return count is not None and not _takes(method, count)


def _argument_count(classes: Hierarchy, cls: Scope, base: str) -> int | None:
    """An exception is made again from what its base class was given."""
    if classes.library_bases(cls) == [_NAMED_TUPLE]:
        return len(classes.inherited_fields(cls)) or None
    if base != EXCEPTION and not _CALLS[base].with_option:
        return _CALLS[base].arguments
    makers = [maker for member in classes.lineage(cls) for maker in member.methods if maker.name == "__init__"]
    calls = (node for maker in makers[-1:] for node in walk(maker.node) if isinstance(node, ast.Call))
    passing = [call for call in calls if last_name(call.func) == "__init__"]
    if len(passing) != 1 or any(isinstance(node, ast.Starred) for node in passing[0].args):
        return None
    call = passing[0]
    if any(not item.arg for item in call.keywords):
        return None
    given = call.args[not isinstance(getattr(call.func, "value", None), ast.Call) :]  # `Base.__init__(self, ...)`
    if base == EXCEPTION:
        return None if any(classes.stores(member, "args") for member in classes.lineage(cls)) else len(given)
    name, position, count = _CALLS[base].with_option or ("", 0, 0)
    options = [*given[position : position + 1], *(item.value for item in call.keywords if item.arg == name)]
    is_set = any(not isinstance(node, ast.Constant) or node.value is not None for node in options)
    is_stored = any(classes.stores(member, name) for member in classes.lineage(cls))
    return count if is_set or is_stored else _CALLS[base].arguments


def _takes(method: Scope, count: int) -> bool:
    function = method.function
    named, optional = positional(function)[1:], defaults(function)
    is_complete = all(item in optional for item in (*named[count:], *function.args.kwonlyargs))
    return is_complete and (count <= len(named) or bool(function.args.vararg))


def _refuses_slots(classes: Hierarchy, cls: Scope) -> bool:
    """Pickle fills slots by assignment, where it writes other attributes straight into the `__dict__`."""
    slots = cls.variables.get("__slots__")
    if not slots or not slots.bindings or not is_store(slots.bindings[0]) or not classes.slot_names(cls):
        return False
    options = (item for call in decorations(cls.node) for item in getattr(call.func, "keywords", ()))
    is_frozen = any(item.arg == "frozen" and constant(item.value) for item in options) and classes.is_dataclass(cls)
    is_closed = is_frozen or always_raises(classes.method(cls, "__setattr__"))
    return is_closed and not classes.state_hook(cls) and not classes.member(cls, "__setstate__")


def always_raises(method: Scope | None) -> bool:
    statements = [node for node in (method.body if method else ()) if not isinstance(node, _STRAIGHT)]
    return bool(statements) and isinstance(statements[0], ast.Raise)
