"""A view shares its contents with another object. Their copies do not, so a worker's change to one misses the other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.values import ClassValue, Library
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.identities import origin_of
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import is_store, parent, variable_of, walk


def doubts(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    has_shared = bool(sides.parent.calls_doing(Does.SHARED))
    for node in sides.in_parent:
        if has_shared and _is_shared_record(sides, node) and sides.is_sent(Origin(node)):
            yield Doubt(node, "is not written to by a worker, which gets a copy of it")
        elif (whole := _viewed(sides, node)) and _is_changed(sides, objects, node, whole):
            origins = filter(None, map(origin_of, sides.inference.values(whole)))
            if sides.is_sent(Origin(node)) and any(sides.is_sent(item) for item in origins):
                yield Doubt(node, "need not show what a worker changes in its copy of the object")


def _viewed(sides: Sides, node: ast.AST) -> ast.expr | None:
    """The object of which this is a table of attributes, or a slice that workers use beside it."""
    if isinstance(node, ast.Attribute) and node.attr == "__dict__":
        return node.value
    if isinstance(node, ast.Call) and node.args and sides.effects.callees(node).paths == ["builtins.vars"]:
        return node.args[0]
    if not isinstance(node, ast.Subscript) or is_store(node):
        return None
    is_slice = any(isinstance(part, ast.Slice) for part in walk(node.slice)) and _is_read_by_workers(sides, node.value)
    return node.value if is_slice and "numpy" in map(library_of, sides.inference.paths(node.value)) else None


def _is_read_by_workers(sides: Sides, whole: ast.expr) -> bool:
    """As an attribute, or as a variable that they capture."""
    if isinstance(whole, ast.Name):
        variable = variable_of(whole)
        return variable.scope not in sides.worker.functions and any(use in sides.worker.nodes for use in variable.loads)
    return isinstance(whole, ast.Attribute) and whole.attr in sides.attributes_read


def _is_changed(sides: Sides, objects: ImportedObjects, view: ast.AST, whole: ast.expr) -> bool:
    """Whether a worker may write into either."""
    made = {view, *(getattr(value, "node", None) for value in sides.inference.values(whole))} - {None}
    for store in filter(is_store, sides.worker.nodes):
        targets = [store.value] if isinstance(store, ast.Attribute | ast.Subscript) else []
        for target in [store, *targets] if isinstance(parent(store), ast.AugAssign) else targets:
            is_named = any(getattr(value, "node", None) in made for value in sides.inference.values(target))
            if is_named and not (isinstance(target, ast.expr) and objects.is_fresh(target)):
                return True
    return False


def _is_shared_record(sides: Sides, node: ast.AST) -> bool:
    """An item of a shared array of structures, which unlike a number stands for its place in the array."""
    if not isinstance(node, ast.Subscript) or is_store(node):
        return False
    made = (value.node for value in sides.inference.values(node.value) if isinstance(value, Library))
    shared = (call for call in made if call and sides.effects.callees(call).does(Does.SHARED))
    types = (value for call in shared for first in arguments_of(call)[:1] for value in sides.inference.values(first))
    return any(isinstance(value, ClassValue) for value in types)
