"""A view shares its contents with another object. Their copies do not, so a worker's change to one misses the other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.made_anew import MEASURES
from spawnfix.analysis.effects.execution import arguments_of, evaluated
from spawnfix.analysis.effects.library import ITERATORS, library_of, third_party
from spawnfix.analysis.flow.objects import Origin, UseKind, origin_of
from spawnfix.analysis.inference.values import ClassValue, Container, Instance, Library, Unknown, Value
from spawnfix.analysis.parity import tensors
from spawnfix.analysis.parity.arrivals import Arrivals
from spawnfix.analysis.parity.calls import receiver_of, standard
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.index import DICT_VIEWS
from spawnfix.syntax.nodes import (
    ancestors,
    call_of,
    children,
    constant,
    given_to,
    is_store,
    parent,
    root_of,
    variable_of,
)

_BUFFERS = ("builtins.bytearray()", "array.array()")
"""An array can be laid over these."""
_NEW_ARRAYS = [f"numpy.{name}()" for name in ("array", "arange", "argsort", "concatenate", "flatnonzero", "unique")]
"""These never give a single number."""
_ADDRESSING = {"ctypes.addressof", "ctypes.cast", "ctypes.pointer"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute)


def doubts(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    has_shared = bool(sides.parent.calls_doing(Does.SHARED))
    for node in sides.in_parent if has_shared else ():
        if _is_shared_record(sides, node) and sides.is_sent(Origin(node)):
            yield Doubt(node, "is not written to by a worker, which gets a copy of it")
    for call in sides.parent_calls if has_shared else ():
        if sides.altered.may_lie_over_memory(call) and sides.is_sent(Origin(call)):
            yield Doubt(call, "copies the shared memory that it is given, as pickle will")
        if not _ADDRESSING.isdisjoint(sides.effects.callees(call).paths):
            yield Doubt(call, "gives no view of shared memory, of which a worker would get a copy")
    yield from _wrapped_views(sides) if has_shared else ()
    yield from _maps(sides)
    nodes = sides.worker.nodes
    targets = [mutation.target for mutation in sides.worker_mutations]
    targets += (node.target for node in nodes if isinstance(node, ast.AugAssign))
    targets = [target for target in targets if not objects.is_fresh(target)]
    yield from _shared_views(sides, targets) if has_shared else ()
    arrays = Arrivals(sides, (Origin(node) for node in sides.in_parent if _makes_array(sides, node)))
    written = [_with_wholes(sides, target, arrays) for target in targets]
    yield from tensors.doubts(sides, written)
    if written:
        yield from _overlaps(sides, objects, set[ast.AST]().union(*written))


def _shared_views(sides: Sides, targets: list[ast.expr]) -> Iterator[Doubt]:
    """SF303 needs a write that is shown. Here it is enough that a view gets to a change, or out of sight."""
    places = set(evaluated(targets))
    variables = {variable_of(root) for root in map(root_of, targets) if isinstance(root, ast.Name)}
    for origin, view in sides.altered.unwritten_views(sides.parent).items() if targets else ():
        is_hit = any(node in places for node, _ in view.seen) or not variables.isdisjoint(view.variables)
        is_lost = view.incomplete or any(node in sides.worker.nodes for node in view.used(UseKind.UNKNOWN))
        if (is_hit or is_lost) and view.node not in sides.worker.nodes and sides.is_sent(origin):
            yield Doubt(view.node, "is not written to by a worker, which gets a copy of it")


def _wrapped_views(sides: Sides) -> Iterator[Doubt]:
    """An installed library's object, such as a frame, may lie over the view that it is made from."""
    views = sides.altered.views(sides.parent)
    places = {node for view in views for node in (view.node, *sides.altered.places_of(view.origin))}
    for call in (call for call in sides.parent_calls if call not in sides.worker.nodes and call not in places):
        callees = sides.effects.callees(call)
        is_new = callees.rows and all(row.gives in ("new", "number") for row in callees.rows)
        given = (part for node in arguments_of(call) for part in (node, *_items(sides, node)))
        may_wrap = not is_new and any(third_party(callees.paths)) and not places.isdisjoint(given)
        if may_wrap and sides.is_sent(Origin(call)):
            yield Doubt(call, "copies the shared memory that it is given, as pickle will")


def _items(sides: Sides, node: ast.expr) -> Iterator[ast.AST]:
    """What makes the things that it holds, at any depth of containers."""
    pending = list(sides.inference.values(node))
    for value in (each for each in pending if isinstance(each, Container)):
        pending += (item for item in sides.inference.items.of([value], None) if item not in pending)
    return filter(None, (getattr(value, "node", None) for value in pending))


def _maps(sides: Sides) -> Iterator[Doubt]:
    """A forked worker's map shows what any process writes to the file, through another map too."""
    calls = [*sides.parent_calls, *sides.worker_calls]
    maps = [call for call in calls if any(row.arrives == "map" for row in sides.effects.callees(call).rows)]
    written = [call for call in maps if sides.altered.is_written_map(call, sides.parent)]
    for call in maps:
        if any(other is not call and _may_share_file(call, other) for other in written) and sides.is_sent(Origin(call)):
            yield Doubt(call, "need not show what is written to its file after the launch")


def _may_share_file(first: ast.Call, second: ast.Call) -> bool:
    names = [constant(node) for call in (first, second) for node in arguments_of(call)[:1]]
    return None in names or len(set(names)) == 1


def _makes_array(sides: Sides, node: ast.AST) -> bool:
    """Whether code that only the parent runs makes an array or a view here."""
    if not isinstance(node, ast.Call | ast.Subscript) or is_store(node) or node in sides.worker.nodes:
        return False
    return _is_array(sides, node) or _viewed(sides, node) is not None


def _with_wholes(sides: Sides, target: ast.expr, arrays: Arrivals) -> dict[ast.AST, Value]:
    """What it may be, and all that this may be a view of, by the node that makes each."""
    pending = sides.values_in_worker(target)
    is_known = pending and all(isinstance(value, Library) and not any(standard([value.path])) for value in pending)
    wholes = [] if is_known else [target]  # A row of an array is a view of it.
    wholes += (each.value for each in wholes if isinstance(each, ast.Subscript))
    pending += (value for whole in wholes for maker in arrays.at(whole) for value in sides.inference.values(maker))
    found: dict[ast.AST, Value] = {}
    for value in pending:
        if (node := getattr(value, "node", None)) and node not in found:
            found[node] = value
            pending += sides.inference.values(whole) if (whole := _viewed(sides, node)) else ()
    return found


def _overlaps(sides: Sides, objects: ImportedObjects, written: set[ast.AST]) -> Iterator[Doubt]:
    """A worker has two of an object and its views, and changes one."""
    views: dict[Origin, list[ast.AST]] = {}
    shared = {each.node for each in sides.altered.views(sides.parent)}  # Those are made again, or are findings.
    for node in (node for node in sides.in_parent if node not in shared):
        for value in sides.inference.values(whole) if (whole := _viewed(sides, node)) else ():
            if (origin := origin_of(value)) and origin.node in written and origin.node is not node:
                views.setdefault(origin, []).append(node)
    imported = {made.node for parts in objects.of.values() for made in parts}
    for origin, nodes in views.items():
        sent = [node for node in nodes if sides.is_sent(Origin(node))]
        if len(sent) > 1 or (sent and (origin.node in imported or sides.is_sent(origin))):
            yield Doubt(sent[0], "need not show what a worker changes in its copy of the object")


def _viewed(sides: Sides, node: ast.AST, passed: frozenset[ast.AST] = frozenset()) -> ast.expr | None:
    """The object whose attributes or items this shows, or an array from which it is made and is not shown to copy."""
    if owner := sides.inference.attributes.table_owner(node) or _iterated_table(sides, node):
        return owner
    for source in _sources(sides, node):
        if is_store(node) and not isinstance(source, ast.Name) and (whole := _viewed(sides, source, passed)):
            return whole
        if _is_array(sides, source):
            return source
        # A container or an iterator that was filled from an array has its rows.
        values = sides.inference.values(source) if isinstance(node, ast.Call) or is_store(node) else ()
        makers = (getattr(value, "node", None) for value in values)
        for maker in (each for each in makers if isinstance(each, ast.Call) and each not in passed):
            if any(standard(sides.effects.callees(maker).paths)) and (whole := _viewed(sides, maker, passed | {maker})):
                return whole
    return None


def _sources(sides: Sides, node: ast.AST) -> list[ast.expr]:
    """The expressions with which the result of this one may share its contents."""
    if isinstance(node, ast.Call):
        callees = sides.effects.callees(node)
        is_new = callees.rows and all(row.gives in ("new", "number") for row in callees.rows)
        if not callees.paths or is_new or sides.effects.library.is_immutable(node):
            return []
        receiver = receiver_of(node, callees)
        if any(standard(callees.paths)) and callees.does(Does.SHARED):
            return []  # Shared memory copies its first contents.
        if any(standard(callees.paths)):
            return [*filter(None, [receiver]), *arguments_of(node)]
        return (
            [receiver]
            if receiver
            else [each for each in given_to(node)[:1] if getattr(each, "attr", "") not in MEASURES]
        )
    if is_store(node):
        return _unpacked_from(node) or _looped_over(node)
    if isinstance(node, ast.Subscript) and _is_advanced(sides, node.slice):
        return []
    if isinstance(node, ast.Subscript | ast.Attribute) and not call_of(node):
        return [node.value] if getattr(node, "attr", "") not in MEASURES else []
    return []


def _is_advanced(sides: Sides, index: ast.expr) -> bool:
    """Whether it has a mask, or a list or an array of places, and so picks a copy of an array's items."""

    def picks(value: Value) -> bool:
        node = getattr(value, "node", None)
        if isinstance(node, ast.List | ast.ListComp):  # A list of names picks a view of a record's fields.
            return sides.effects.library.holds_numbers(node)
        return value.path in _NEW_ARRAYS if isinstance(value, Library) else isinstance(node, ast.Compare)

    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    return any(values and all(map(picks, values)) for values in map(sides.inference.values, parts))


def _unpacked_from(target: ast.AST) -> list[ast.expr]:
    above = next(node for node in ancestors(target) if not isinstance(node, ast.Tuple | ast.List | ast.Starred))
    return [above.value] if isinstance(above, ast.Assign) and above is not parent(target) else []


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


def _is_array(sides: Sides, node: ast.expr, passed: frozenset[ast.AST] = frozenset()) -> bool:
    """So is any installed library's result that a worker fills like one, and what operators make of an array."""
    for value in sides.inference.values(node):
        if isinstance(value, Instance):
            is_array = "ctypes" in map(library_of, sides.inference.classes.library_bases(value.cls))
        elif isinstance(value, Library):
            is_known = library_of(value.path) == "numpy" or value.path in _BUFFERS or tensors.is_tensor(value)
            is_installed = not any(standard([value.path]))
            is_array = bool(value.node) and (is_known or (is_installed and _is_filled(sides, value)))
        elif isinstance(value, Unknown) and isinstance(value.node, _OPERATIONS) and value.node not in passed:
            operands = (part for part in children(value.node) if isinstance(part, ast.expr))
            is_array = any(_is_array(sides, part, passed | {value.node}) for part in operands)
        else:
            is_array = False
        if is_array:
            return True
    return False


def _is_filled(sides: Sides, value: Library) -> bool:
    """Itself, or a part of it, such as a slice of one of its attributes."""
    filled = (each for each in sides.filled_by_workers if isinstance(each, Library))
    return any(each.node is value.node and each.path.startswith(value.path) for each in filled)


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
