"""A library's class that has its own way of being pickled knows nothing of what the project has added to it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.constructors import unbuildable
from spawnfix.analysis.checks.refilled import refilled
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.flow.objects import Origin, View, origin_of
from spawnfix.analysis.inference.values import ClassValue, Container, FunctionValue, Instance, Library, Partial, Value
from spawnfix.analysis.parity.calls import is_for_effect, standard
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Base, Unpicklable
from spawnfix.rules.kinds import Difference, ValueKind
from spawnfix.syntax.nodes import (
    Def,
    assigned_name,
    call_of,
    constant,
    decorations,
    is_store,
    is_within,
    parent,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_PLAIN_BASES = ("enum", "typing", "multiprocessing", "unittest", "argparse", "abc")
_KEEP_ATTRIBUTES = (
    "types.SimpleNamespace",
    "collections.OrderedDict",
    "optparse",
    "logging",
    "socketserver",
    "http.server",
)
_ARRAYS = ("numpy.ndarray", "numpy.matrix", "numpy.recarray", "pandas.DataFrame", "pandas.Series")
_REFILLING_A_LIST = ("__new__", "append", "extend", "__iter__")
_REFILLING = (*_REFILLING_A_LIST, "__setitem__", "add", "items", "keys")


def doubts(sides: Sides) -> Iterator[Doubt]:
    yield from _added_attributes(sides)
    yield from _subclasses(sides)
    yield from _layouts(sides)
    yield from _parts_set(sides)
    yield from _slots(sides)
    yield from _shared_tables(sides)
    yield from _overridden(sides)
    yield from _bound_by_hand(sides)


def _slots(sides: Sides) -> Iterator[Doubt]:
    """Pickle reads and fills slots by name, so through whatever the class has put in their way."""
    classes = sides.inference.classes
    for cls in filter(classes.has_slots, sides.worker.classes):
        setters = () if _has_finding(sides, cls) else ("__setattr__",)
        hooks = (classes.method(cls, name) for name in (*setters, "__getattr__", "__getattribute__"))
        hiding = (classes.method(cls, name) for name in classes.slot_names(cls))
        hook = next(filter(None, (*hooks, *hiding)), None)
        if hook and not classes.member(cls, "__setstate__") and sides.is_sent(Origin(cls.node, View.ANY_INSTANCE)):
            yield Doubt(hook.node, "changes nothing when pickle calls it for each slot")


def _shared_tables(sides: Sides) -> Iterator[Doubt]:
    """After `self.__dict__ = shared`, the copy has the same attributes, but in a dict of its own."""
    for node in (*sides.in_parent, *sides.reached(sides.on_import)) if sides.worker_mutations else ():
        if isinstance(node, ast.Attribute) and is_store(node) and node.attr == "__dict__":
            given = getattr(parent(node), "value", None)
            owners = sides.inference.values(node.value)
            classes = (Origin(each.cls.node, View.ANY_INSTANCE) for each in owners if isinstance(each, Instance))
            if given and not _is_own_table(sides, given) and any(map(sides.is_sent, classes)):
                yield Doubt(node, "need not be shared with another object in a worker")


def _is_own_table(sides: Sides, given: ast.AST) -> bool:
    """A new dict, the method's `**` parameter or its receiver, or the state that a pickling hook gets."""
    method = scope_of(given).enclosing_function
    if isinstance(given, ast.Name) and method.kind == "function":
        own = (method.receiver, method.function.args.kwarg)
        return method.name == "__setstate__" or all(binding in own for binding in variable_of(given).bindings)
    return all(isinstance(each, Container) and each.node is given for each in sides.inference.values(given))


def _overridden(sides: Sides) -> Iterator[Doubt]:
    """A bound method is found again by the name of its def: not through `super()`, a second name or an old binding."""
    methods = (each.node for each in sides.worker.functions if each.owner and isinstance(each.node, Def))
    aliases = (assigned_name(load) for method in methods for load in variable_of(method).loads)
    names = {alias.id for alias in aliases if alias}
    accesses = [node for node in sides.in_parent if isinstance(node, ast.Attribute) and not call_of(node)]
    stored = {node.attr for node in accesses if is_store(node)}
    shadowed = {each.name for each in sides.worker.functions if not stored.isdisjoint((each.name, "__class__"))}
    for node in accesses:
        is_inherited = node.value in scope_of(node).enclosing_function.frame_readers
        values = sides.inference.values(node) if node.attr in shadowed and not is_store(node) else ()
        is_shadowed = any(isinstance(value, FunctionValue) and value.receiver for value in values)
        if (is_inherited or is_shadowed or node.attr in names) and sides.is_sent(Origin(node)):
            yield Doubt(node, "is not overridden")


def _bound_by_hand(sides: Sides) -> Iterator[Doubt]:
    """SF301 reports it, but it fails only if the class has no method of its function's name."""
    for call in sides.parent_calls:
        paths = sides.effects.callees(call).paths
        rows = (row for path in paths for row in sides.inference.catalog.rows(Unpicklable, path))
        if any(row.kind is ValueKind.BOUND_BY_HAND for row in rows) and sides.is_sent(Origin(call)):
            yield Doubt(call, "does not arrive as the class's own method of that name")


def _layouts(sides: Sides) -> Iterator[Doubt]:
    """What a model says that pickle does not keep, such as an array's byte order."""
    for call in sides.parent_calls:
        if any(row.of == "layout" for row in sides.effects.callees(call).rows):
            receivers = map(origin_of, sides.inference.values(call.func) if is_for_effect(call) else ())
            if any(map(sides.is_sent, [Origin(call), *filter(None, receivers)])):
                yield Doubt(call, "sets nothing that pickle drops")


def _parts_set(sides: Sides) -> Iterator[Doubt]:
    """A store into a part of a library's object, such as `array.flags.writeable`, that a model says is not kept."""
    for node in sides.in_parent:
        if isinstance(node, ast.Attribute) and is_store(node) and isinstance(part := node.value, ast.Attribute):
            rows = (row for kind in sides.effects.library.types(part) for row in sides.effects.library.rows(kind))
            wholes = filter(None, map(origin_of, sides.inference.values(part.value)))
            if any(row.of == "layout" for row in rows) and any(map(sides.is_sent, wholes)):
                yield Doubt(node, "sets nothing that pickle drops")


def _added_attributes(sides: Sides) -> Iterator[Doubt]:
    """A standard class that has its own way of being pickled, as `Counter` has, knows only its own attributes."""
    for node in sides.in_parent:
        if isinstance(node, ast.Attribute) and is_store(node) and node.attr in sides.attributes_read:
            owners = [node.value]
        elif isinstance(node, ast.Call) and sides.effects.callees(node).paths == ["builtins.setattr"]:
            owners = node.args[:1]
        else:
            continue
        # An installed library's object may lose it too, but a plain read then fails loudly.
        is_probed = isinstance(node, ast.Attribute) and node.attr in _probed_names(sides)
        values = (value for owner in owners for value in sides.inference.values(owner))
        losing = (value for value in values if _loses_attributes(value, is_probed))
        if any(map(sides.is_sent, filter(None, map(origin_of, losing)))):
            yield Doubt(node, "is still there once pickle has rebuilt the object")


def _probed_names(sides: Sides) -> Iterator[object]:
    """Those that workers ask for in a way that does not fail."""
    for call in sides.worker_calls:
        paths = sides.effects.callees(call).paths
        if paths == ["builtins.hasattr"] or (paths == ["builtins.getattr"] and call.args[2:]):
            yield from map(constant, call.args[1:2])


def _loses_attributes(value: Value, is_probed: bool) -> bool:
    if not isinstance(value, Library):
        return isinstance(value, Partial)
    is_plain = library_of(value.path) in _PLAIN_BASES or value.path.startswith(_KEEP_ATTRIBUTES)
    return (is_probed or any(standard([value.path]))) and not is_plain


def _subclasses(sides: Sides) -> Iterator[Doubt]:
    """Pickle rebuilds an array, or an instance of a standard class, in a way that knows nothing of a subclass."""
    classes = sides.inference.classes
    values = (value for call in sides.parent_calls for value in sides.inference.values(call.func))
    made = (value.scope for value in values if isinstance(value, ClassValue))
    for cls in dict.fromkeys([*made, *sides.worker.classes]):
        bases = [base for base in classes.library_bases(cls) if _has_own_way(base)]
        may_differ = (bases and not _survives(sides, cls, bases)) or _extends_record(sides, cls)
        if may_differ and not classes.state_hook(cls) and sides.is_sent(Origin(cls.node, View.ANY_INSTANCE)):
            yield Doubt(cls.node, "is the same once pickle has rebuilt it as its base class would")


def _extends_record(sides: Sides, cls: Scope) -> bool:
    """A named tuple is made again from its fields, and a frozen dataclass with slots passes on only those."""
    classes = sides.inference.classes
    if "typing.NamedTuple" in classes.library_bases(cls):
        return bool(classes.method(cls, "__new__"))
    calls = (call.func for base in classes.lineage(cls)[1:] for call in decorations(base.node))
    options = ({item.arg for item in getattr(call, "keywords", ()) if constant(item.value)} for call in calls)
    return (
        not decorations(cls.node)
        and not classes.has_slots(cls)
        and any(each >= {"frozen", "slots"} for each in options)
    )


def _has_own_way(base: str) -> bool:
    return base in _ARRAYS or (any(standard([base])) and library_of(base) not in _PLAIN_BASES)


def _survives(sides: Sides, cls: Scope, bases: list[str]) -> bool:
    """Whether the subclass leaves alone all by which pickle takes its base apart and fills it again."""
    lineage = sides.inference.classes.lineage(cls)
    names = {name for member in lineage for name in member.variables}
    stores = {
        node.attr
        for member in lineage
        for node in walk(member.node)
        if isinstance(node, ast.Attribute) and is_store(node)
    }
    if all(_has_no_own_way(sides, base) for base in bases):
        return True
    if _has_finding(sides, cls):
        return True
    if "__dict__" in stores or not names.isdisjoint(_REFILLING_A_LIST if bases == ["builtins.list"] else _REFILLING):
        return False
    if set(bases) <= {"builtins.dict", "builtins.list"}:  # Only these keep attributes, and do not call `__init__`.
        return True
    set_later = {node.attr for node in sides.in_parent if isinstance(node, ast.Attribute) and is_store(node)}
    return "__init__" not in names and not stores and names.isdisjoint(set_later)


def _has_finding(sides: Sides, cls: Scope) -> bool:
    """Whether it cannot be loaded until it has hooks, or the launch has a finding that gives it those."""
    classes = sides.inference.classes
    if any(is_within(node, member.node) for node in sides.rebuilt_nodes for member in classes.lineage(cls)):
        return True
    candidate = refilled(classes, cls)
    if candidate and candidate.kind is Difference.ABSENT:
        return True
    return any(unbuildable(classes, member) for member in classes.lineage(cls))


def _has_no_own_way(sides: Sides, base: str) -> bool:
    """Whether pickle takes its instances' attributes, and nothing else."""
    is_plain = any(row.hooks == "none" for row in sides.inference.catalog.rows(Base, base))
    return base.startswith("collections.User") or (is_plain and library_of(base) != "builtins")
