"""A view shares its contents with another object. Their copies do not, so a worker's change to one misses the other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.made_anew import MEASURES
from spawnfix.analysis.effects.execution import arguments_of, evaluated
from spawnfix.analysis.effects.library import ITERATORS, library_of
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.values import ClassValue, Instance, Library, Unknown, Value
from spawnfix.analysis.parity.calls import calls_in, receiver_of, standard
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.identities import origin_of
from spawnfix.analysis.parity.mutations import mutations
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import ancestors, call_of, is_store, parent, scope_of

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
    yield from _tensors(sides, written)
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


def _tensors(sides: Sides, written: list[dict[ast.AST, Value]]) -> Iterator[Doubt]:
    """Pickle moves a tensor into shared memory, where under fork each worker would change a copy of its own."""
    calls = (*sides.parent_calls, *(call for call, _ in sides.parent.calls_doing(Does.SHARED)))
    if any(last_name(call.func).startswith("share_memory") for call in calls):
        return
    for values in written:
        # Code that also gets tensors which workers make is taken to change those.
        if not any(isinstance(node, ast.Call) and node in sides.worker.nodes for node in values):
            tensors = (node for node, value in values.items() if _is_tensor(value) and sides.is_sent(Origin(node)))
            yield from (Doubt(node, "may be changed for all processes when a worker changes it") for node in tensors)
    yield from _changed_unseen(sides)
    launch = sides.parent.launch
    own = sides.parent.own_nodes() if launch.site.row.starts != "iteration" and "torch" in sides.libraries else ()
    for node, target in mutations(sides.inference, sides.effects, dict.fromkeys(own)):
        origins = filter(None, map(origin_of, filter(_is_tensor, sides.inference.values(target))))
        if sides.parent.may_follow(node, launch.site.call) and any(map(sides.is_sent, origins)):
            yield Doubt(node, "may show in a worker that is running")
    yield from _trained_models(sides)


def _changed_unseen(sides: Sides) -> Iterator[Doubt]:
    """A transform whose callers are not known may be given a row of any tensor that is sent."""
    calls = (each for each in sides.worker_mutations if isinstance(each.node, ast.Call))
    unseen = (
        each.node
        for each in calls
        if isinstance(scope_of(each.node).node, ast.Lambda) and _is_unseen(sides, each.target)
    )
    if change := next(unseen, None):
        tensors = (call for call in sides.parent_calls if any(map(_is_tensor, sides.inference.values(call))))
        if any(sides.is_sent(Origin(call)) for call in tensors if call not in sides.worker.nodes):
            yield Doubt(change, "changes no tensor of the parent's, which spawn would share")


def _is_unseen(sides: Sides, node: ast.expr) -> bool:
    return any(isinstance(value, Unknown) and isinstance(value.node, ast.arg) for value in sides.inference.values(node))


def _trained_models(sides: Sides) -> Iterator[Doubt]:
    """So it does with a model's weights, which change as it is trained or loaded."""
    launch, paths = sides.parent.launch.site.call, sides.inference.calls.paths
    own = calls_in(sides.parent.own_nodes()) if "torch" in sides.libraries else []
    calls = dict.fromkeys([*own, *sides.parent_calls, *sides.worker_calls])
    methods = {call: call.func for call in calls if isinstance(call.func, ast.Attribute)}

    def is_late(call: ast.Call) -> bool:
        return call in sides.worker.nodes or sides.parent.may_follow(call, launch)

    steps = (call for call in methods if methods[call].attr == "step")
    is_trained = any(is_late(call) for call in steps if any(path.startswith("torch.optim.") for path in paths(call)))
    for call in (call for call in calls if is_trained and any(path.startswith("torch.optim.") for path in paths(call))):
        given = sides.inference.items.of((value for node in call.args for value in sides.inference.values(node)), None)
        if any(map(sides.is_sent, filter(None, map(origin_of, filter(_is_tensor, given))))):
            yield Doubt(call, "may change its tensors for all processes: spawn shares them")
    for call, method in methods.items():
        is_loaded = method.attr == "load_state_dict" and is_late(call)
        is_adapting = method.attr == "train" and call in sides.worker.nodes
        if is_loaded or is_adapting or (is_trained and method.attr.endswith("parameters")):
            models = (value for value in sides.inference.values(method.value) if _is_model(sides, value))
            if any(map(sides.is_sent, filter(None, map(origin_of, models)))):
                yield Doubt(call, "may change the model for all processes: spawn shares its weights")


def _is_model(sides: Sides, value: Value) -> bool:
    """Any library's object is taken for one, but for an optimizer or a schedule."""
    if isinstance(value, Instance):
        return any(base.startswith("torch.nn.") for base in sides.inference.classes.library_bases(value.cls))
    return isinstance(value, Library) and not value.path.startswith("torch.optim.")


def _is_tensor(value: Value) -> bool:
    """What a function of torch's returns, or a class that is called a tensor."""
    maker = value.path.partition("()")[0] if isinstance(value, Library) else ""
    return library_of(maker) == "torch" and (maker.rpartition(".")[2].islower() or maker.endswith("Tensor"))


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
            and (library_of(value.path) == "numpy" or value.path in _BUFFERS or _is_tensor(value))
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
