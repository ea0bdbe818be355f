"""What a worker is sent arrives as a copy, in another process. Nothing that it does may depend on the original."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.altered_values import AlteredValues
from spawnfix.analysis.effects.library import SETS
from spawnfix.analysis.inference.values import Container, Instance, Library
from spawnfix.analysis.parity.imports import is_harmless
from spawnfix.analysis.parity.sides import Doubt, Sides, calls_in
from spawnfix.syntax.nodes import ancestors, module_of, parent, variable_of
from spawnfix.syntax.scopes import Variable


def doubts(sides: Sides, altered: AlteredValues) -> Iterator[Doubt]:
    yield from _finalizers(sides)
    yield from _addresses(sides)
    yield from _orders(sides)
    yield from _twins(sides, altered)
    yield from _module_names(sides)


def _finalizers(sides: Sides) -> Iterator[Doubt]:
    """A forked worker ends without freeing what it has inherited. A spawned one frees its copies."""
    for cls in sides.worker.classes:
        finalizer, maker = (sides.inference.classes.method(cls, name) for name in ("__del__", "__init__"))
        if finalizer and maker not in sides.worker.functions:
            calls = calls_in(sides.reached(finalizer.body))
            harmful = (call for call in calls if not is_harmless(sides, call))
            yield from (Doubt(call, "does no harm when a worker frees its copy of the object") for call in harmful)


def _addresses(sides: Sides) -> Iterator[Doubt]:
    """Fork keeps addresses and the seed of hashes, so a number from `id()` or `hash()` means the same in a worker."""

    def uses(nodes: list[ast.Call]) -> dict[str, ast.Call]:
        kept = (call for call in nodes if not isinstance(parent(call), ast.FormattedValue))
        rows = ((call, sides.effects.callees(call)) for call in kept if not _defines_hash(call))
        return {each.paths[0]: call for call, each in rows if any(row.of == "address" for row in each.rows)}

    theirs = uses(sides.worker.calls)
    for path, call in uses(sides.parent_calls).items() if theirs else ():
        if path in theirs:
            yield Doubt(call, "gives no number that a worker compares with one of its own")


def _defines_hash(call: ast.Call) -> bool:
    """Unpickling builds sets and dicts anew."""
    return any(getattr(above, "name", "") == "__hash__" for above in ancestors(call))


def _orders(sides: Sides) -> Iterator[Doubt]:
    """The copy of a set may have its items in another order."""
    if not any(isinstance(node, ast.Set | ast.SetComp | ast.Call) and _is_set(sides, node) for node in sides.in_parent):
        return
    for node in sides.worker.nodes:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and sides.effects.shows_order(node):
            made = (getattr(value, "node", None) for value in sides.inference.values(node))
            if not all(item in sides.worker.nodes for item in made):
                yield Doubt(node, "may give its items in another order")


def _is_set(sides: Sides, node: ast.AST) -> bool:
    return not SETS.isdisjoint(sides.effects.library.types(node))


def _twins(sides: Sides, altered: AlteredValues) -> Iterator[Doubt]:
    """An object that is made on import and also sent is one object in a forked worker, and two in a spawned one."""
    for variable in sides.sources:
        for binding in filter(sides.parent.is_on_import, variable.bindings):
            for value in sides.inference.assigned(binding, None):
                if not isinstance(value, Container | Instance | Library) or not value.node:
                    continue
                is_told_apart = altered.has_plain_equality(value) and _is_compared(sides, variable)
                matters = (is_told_apart or _changes_in_worker(sides, variable)) and altered.is_copied(value)
                if matters and altered.is_sent(value.node, sides.parent):
                    yield Doubt(binding, "need not be the very object that a worker is sent")


def _is_compared(sides: Sides, variable: Variable) -> bool:
    """Whether it is used for more than its attributes and its calls."""
    loads = sides.inference.references.loads(variable)
    own = (load for load in loads if load in sides.worker.nodes or sides.parent.is_on_import(load))
    return any(
        isinstance(parent(load), ast.Compare | ast.Dict | ast.Set | ast.List | ast.Tuple | ast.Subscript)
        for load in own
    )


def _changes_in_worker(sides: Sides, variable: Variable) -> bool:
    changes = sides.effects.changes_of(variable)
    return any(item.is_shown and not item.rebinds and item.node in sides.worker.nodes for item in changes)


def _module_names(sides: Sides) -> Iterator[Doubt]:
    """A spawned worker imports the script as `__mp_main__`."""
    for node in sides.worker.nodes:
        is_name = isinstance(node, ast.Name) and node.id == "__name__" and variable_of(node).is_global
        is_of_script = (is_name or getattr(node, "attr", "") == "__module__") and module_of(
            node
        ) in sides.parent.scripts
        call = parent(node)
        if is_of_script and not (isinstance(call, ast.Call) and sides.inference.paths(call) == ["logging"]):
            yield Doubt(node, "may be `__mp_main__` in a worker")
