"""A view shares its contents with another object. Their copies do not, so a worker's change to one misses the other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.made_anew import MEASURES
from spawnfix.analysis.effects.execution import arguments_of, evaluated
from spawnfix.analysis.effects.library import ITERATORS, library_of
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.values import ClassValue, Instance, Library, Value
from spawnfix.analysis.parity import tensors
from spawnfix.analysis.parity.calls import receiver_of, standard
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.identities import origin_of
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.index import DICT_VIEWS
from spawnfix.syntax.nodes import ancestors, call_of, is_store, parent

_BUFFERS = ("builtins.bytearray()", "array.array()")
"""An array can be laid over these."""


def doubts(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    has_shared = bool(sides.parent.calls_doing(Does.SHARED))
    for node in sides.in_parent if has_shared else ():
        if _is_shared_record(sides, node) and sides.is_sent(Origin(node)):
            yield Doubt(node, "is not written to by a worker, which gets a copy of it")
    nodes = sides.worker.nodes
    targets = [mutation.target for mutation in sides.worker_mutations]
    targets += (node.target for node in nodes if isinstance(node, ast.AugAssign))
    written = [_with_wholes(sides, target) for target in targets if not objects.is_fresh(target)]
    yield from tensors.doubts(sides, written)
    if written:
        yield from _overlaps(sides, objects, set[ast.AST]().union(*written))


def _with_wholes(sides: Sides, target: ast.expr) -> dict[ast.AST, Value]:
    """What it may be, and all that this may be a view of, by the node that makes each."""
    pending = sides.values_in_worker(target)
    found: dict[ast.AST, Value] = {}
    for value in pending:
        if (node := getattr(value, "node", None)) and node not in found:
            found[node] = value
            pending += sides.inference.values(whole) if (whole := _viewed(sides, node)) else ()
    return found


def _overlaps(sides: Sides, objects: ImportedObjects, written: set[ast.AST]) -> Iterator[Doubt]:
    """A worker has two of an object and its views, and changes one."""
    views: dict[Origin, list[ast.AST]] = {}
    for node in sides.in_parent:
        for value in sides.inference.values(whole) if (whole := _viewed(sides, node)) else ():
            if (origin := origin_of(value)) and origin.node in written and origin.node is not node:
                views.setdefault(origin, []).append(node)
    imported = {made.node for parts in objects.of.values() for made in parts}
    for origin, nodes in views.items():
        sent = [node for node in nodes if sides.is_sent(Origin(node))]
        if len(sent) > 1 or (sent and (origin.node in imported or sides.is_sent(origin))):
            yield Doubt(sent[0], "need not show what a worker changes in its copy of the object")


def table_owner(sides: Sides, node: ast.AST) -> ast.expr | None:
    """The `x` of `x.__dict__` or `vars(x)`."""
    if isinstance(node, ast.Call) and sides.effects.callees(node).paths == ["builtins.vars"]:
        return next(iter(node.args), None)
    return node.value if isinstance(node, ast.Attribute) and node.attr == "__dict__" else None


def _viewed(sides: Sides, node: ast.AST) -> ast.expr | None:
    """The object whose attributes or items this shows, or the array of which it is not shown to be a copy."""
    if owner := table_owner(sides, node) or _iterated_table(sides, node):
        return owner
    wholes: list[ast.expr] = []
    if is_store(node) and isinstance(parent(node), ast.Tuple) and isinstance(split := parent(parent(node)), ast.Assign):
        return _viewed(sides, split.value)
    if isinstance(node, ast.Call):
        callees = sides.effects.callees(node)
        is_new = callees.rows and all(row.gives in ("new", "number") for row in callees.rows)
        if callees.paths and not is_new and not any(standard(callees.paths)):
            wholes = [receiver] if (receiver := receiver_of(node, callees)) else node.args
    elif isinstance(node, ast.Subscript | ast.Attribute) and not is_store(node) and not call_of(node):
        wholes = [node.value] if getattr(node, "attr", "") not in MEASURES else []
    return next((whole for whole in (*wholes[:1], *_looped_over(node)) if _is_array(sides, whole)), None)


def _iterated_table(sides: Sides, node: ast.AST) -> ast.expr | None:
    """Pickle sends an iterator over a dict as a list of the items that are left."""
    types = sides.effects.library.types
    for given in node.args if isinstance(node, ast.Call) and not ITERATORS.isdisjoint(types(node)) else ():
        method = given.func if isinstance(given, ast.Call) else None
        table = method.value if isinstance(method, ast.Attribute) and method.attr in DICT_VIEWS else given
        if "builtins.dict()" in types(table):
            return table
    return None


def _looped_over(target: ast.AST) -> list[ast.expr]:
    """For a loop's variable: what the loop takes its items from, through `zip` or the like too."""
    above = (node for node in ancestors(target) if not isinstance(node, ast.Tuple))
    loop = next(above) if isinstance(target, ast.Name) and is_store(target) else None
    if not isinstance(loop, ast.For | ast.comprehension):
        return []
    return [loop.iter, *(loop.iter.args if isinstance(loop.iter, ast.Call) and loop.target is not target else ())]


def _is_array(sides: Sides, node: ast.expr) -> bool:
    for value in sides.inference.values(node):
        if isinstance(value, Instance) and "ctypes" in map(
            library_of, sides.inference.classes.library_bases(value.cls)
        ):
            return True
        if (
            isinstance(value, Library)
            and value.node
            and (library_of(value.path) == "numpy" or value.path in _BUFFERS or tensors.is_tensor(value))
        ):
            return True
    return False


def _is_shared_record(sides: Sides, node: ast.AST) -> bool:
    """A structure within shared memory, which unlike a number stands for its place there."""
    wholes = (
        [node.value] if isinstance(node, ast.Subscript | ast.Attribute) and not is_store(node) else _looped_over(node)
    )
    made = (value.node for whole in wholes for value in sides.inference.values(whole) if isinstance(value, Library))
    shared = (call for call in made if call and sides.effects.callees(call).does(Does.SHARED))
    types = [value for call in shared for first in arguments_of(call)[:1] for value in sides.inference.values(first)]
    if isinstance(node, ast.Attribute):  # A field is one only if the structure's class names another.
        bodies = (evaluated(each.scope.body) for each in types if isinstance(each, ClassValue))
        names = (part for body in bodies for part in body if isinstance(part, ast.Name) and not is_store(part))
        types = [value for name in names for value in sides.inference.values(name)]
    return any(isinstance(value, ClassValue) for value in types)
