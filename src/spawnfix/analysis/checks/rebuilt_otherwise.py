"""SF306: pickle rebuilds an instance of a subclass as it does one of the base, and a spawned worker gets another."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.constructors import (
    ARRAY,
    OWN_WAYS,
    called_by_pickle,
    standard_base,
    unbuildable,
)
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.dropped_state import crossing_of
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import UseKind
from spawnfix.analysis.inference.classes import Hierarchy, receiver_class
from spawnfix.analysis.processes.routes import Router
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import (
    ancestors,
    is_store,
    parent,
    positional,
    scope_of,
    statement_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_WITHOUT_ATTRIBUTES = ("collections.defaultdict", "collections.Counter", "random.Random", ARRAY)
_FILLED_BY_CONSTRUCTOR = ("builtins.set", "builtins.frozenset", "collections.Counter")
_Fault = tuple[ast.AST, str]


def rebuilt_otherwise(flow: Flow, router: Router, sides: Parent) -> Iterator[Culprit]:
    classes = flow.inference.classes
    for cls in sides.worker.classes if sides.launch.site.row.when == "spawn" else ():
        base = standard_base(classes, cls) if classes.library_bases(cls) else None
        if not base or any(classes.member(cls, name) for name in (*OWN_WAYS, "__getstate__", "__setstate__")):
            continue
        if any(unbuildable(classes, member) for member in classes.lineage(cls)):
            continue
        faults = (
            *_contents(classes, cls, base),
            *_attributes(flow, sides, cls, base),
            *_settings(classes, cls, base),
        )
        if faults and (crossing := crossing_of(flow, router, sides, cls)):
            node, fault = faults[0]
            yield Culprit(Code.REFILLED, node, f"`{cls.name}`, {fault},", crossing=crossing, kind=Difference.REBUILT)


def _contents(classes: Hierarchy, cls: Scope, base: str) -> Iterator[_Fault]:
    """The constructor gets the contents, where the program gives it something from which it makes them."""
    for method in called_by_pickle(classes, cls, base):
        for parameter in positional(method.function)[1:2]:
            loads = variable_of(parameter).loads
            if base in _FILLED_BY_CONSTRUCTOR:
                differs = not any(map(_may_be_taken_in, loads))
            else:
                differs = base.startswith("builtins.") and any(map(_is_worked_into_value, loads))
            yield from [(method.node, f"whose {method.name} is called again on its contents")] if differs else []


def _may_be_taken_in(load: ast.Name) -> bool:
    above = parent(load)
    if isinstance(above, ast.Attribute):
        return above.attr in DICT_VIEWS
    return not (targets_of(above) and all(isinstance(each, ast.Attribute) for each in targets_of(above)))


def _is_worked_into_value(load: ast.Name) -> bool:
    """As in `super().__new__(cls, value / 100)`. A remainder, or a test of bits, stays the same the second time."""
    above = parent(load)
    is_moved = isinstance(above, ast.BinOp) and isinstance(above.op, ast.Add | ast.Sub | ast.Mult | ast.Div)
    calls = (node for node in ancestors(load) if isinstance(node, ast.Call))
    is_passed_up = any(last_name(call.func) == "__new__" for call in calls)
    return (is_moved or isinstance(above, ast.FormattedValue)) and is_passed_up


def _attributes(flow: Flow, sides: Parent, cls: Scope, base: str) -> Iterator[_Fault]:
    """These bases pass on no attribute, so a worker has only those that the constructor sets from nothing."""
    lineage = sides.inference.classes.lineage(cls)
    nodes = (node for member in lineage for node in walk(member.node)) if base in _WITHOUT_ATTRIBUTES else ()
    for store in (node for node in nodes if isinstance(node, ast.Attribute) and is_store(node)):
        is_own = base == ARRAY or receiver_class(store.value)
        is_lost = is_own and store.attr != "default_factory" and not _is_set_from_nothing(store)
        is_parents = is_lost and (store not in sides.worker.nodes or sides.sets_before_launch(store))
        reads = flow.any_instance(cls).used(UseKind.ATTRIBUTE_READ) if is_parents else ()
        if any(last_name(read) == store.attr and read in sides.worker.nodes for read in reads):
            yield store, f"of which pickle leaves out `{store.attr}`"


def _settings(classes: Hierarchy, cls: Scope, base: str) -> Iterator[_Fault]:
    """An ordered dict is made with its defaults, and gets its items before it gets its attributes back."""
    adder = classes.method(cls, "__setitem__") if base == "collections.OrderedDict" else None
    for read in (node for node in (walk(adder.node) if adder else ()) if isinstance(node, ast.Attribute)):
        stores = (store for member in classes.lineage(cls) for store in classes.stores(member, read.attr))
        if adder and receiver_class(read.value) and not all(map(_is_set_from_nothing, stores)):
            yield adder.node, f"whose `__setitem__` gets each item again before `{read.attr}` is back"


def _is_set_from_nothing(store: ast.Attribute) -> bool:
    method = scope_of(store)
    names = (variable_of(node) for node in walk(statement_of(store)) if isinstance(node, ast.Name))
    is_given = any(variable.scope is method and method.receiver not in variable.bindings for variable in names)
    return method.name == "__init__" and not is_given
