"""Pickle moves a tensor into shared memory, where under fork each process would change a copy of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import nullcontext
from fnmatch import fnmatchcase

from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.flow.objects import Origin, origin_of
from spawnfix.analysis.inference.values import Instance, Library, Unknown, Value
from spawnfix.analysis.parity.calls import calls_in
from spawnfix.analysis.parity.mutations import mutations
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import ancestors, is_store, scope_of, statement_of, variable_of, walk

_SHARED_WEIGHTS = "is not about weights that one process changes while another reads them: spawn shares those"


def doubts(sides: Sides, written: list[dict[ast.AST, Value]]) -> Iterator[Doubt]:
    """`written` has, for each change that a worker makes, the objects that it may hit."""
    calls = (*sides.parent_calls, *(call for call, _ in sides.parent.calls_doing(Does.SHARED)))
    if any(last_name(call.func).startswith("share_memory") for call in calls):
        return
    for values in written:
        # Code that also gets tensors which workers make is taken to change those.
        if not any(isinstance(node, ast.Call) and node in sides.worker.nodes for node in values):
            tensors = (node for node, value in values.items() if is_tensor(value) and sides.is_sent(Origin(node)))
            yield from (
                Doubt(node, "is not changed by a worker: spawn would share that change with all processes")
                for node in tensors
            )
    yield from _changed_unseen(sides)
    # The loop over a loader changes a whole network's tensors, of which many cannot be followed to their end.
    is_loader = sides.parent.launch.site.row.starts == "iteration"
    with sides.inference.ledger.collecting() if is_loader else nullcontext():
        change = next(_changed_by_parent(sides), None)
    yield from [Doubt(change, "changes no tensor that a running worker reads: spawn shares those")] if change else []
    yield from _trained_models(sides)


def _changed_by_parent(sides: Sides) -> Iterator[ast.AST]:
    made = (value for call in sides.parent_calls for value in sides.inference.values(call))
    has_tensors = "torch" in sides.libraries or any(map(is_tensor, made))
    nodes = sides.reached(_beside_workers(sides)) if has_tensors else ()
    for node, target in mutations(sides.inference, sides.effects, nodes):
        origins = filter(None, map(origin_of, filter(is_tensor, sides.inference.values(target))))
        if sides.parent.may_follow(node, sides.parent.launch.site.call) and any(map(sides.is_sent, origins)):
            yield node


def _beside_workers(sides: Sides) -> list[ast.stmt]:
    """The parent's statements that may run while workers do. A loader's workers end with its loop, as a rule."""
    launch = sides.parent.launch
    keywords = (item for item in launch.site.call.keywords if item.arg in ("persistent_workers", None))
    may_stay = any(not isinstance(item.value, ast.Constant) or item.value.value for item in keywords)
    loops = [statement_of(point) for point in launch.launch_points]
    if launch.site.row.starts == "iteration" and not may_stay and all(map(_drains, loops)):
        return loops
    return list(dict.fromkeys(map(statement_of, sides.parent.own_nodes())))


def _drains(statement: ast.stmt) -> bool:
    """False for one that may keep an iterator, as `batches = iter(loader)` does."""
    has_loop = any(isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp) for node in walk(statement))
    return has_loop or isinstance(statement, ast.For | ast.Expr | ast.Return)


def _changed_unseen(sides: Sides) -> Iterator[Doubt]:
    """A transform whose callers are not known may be given a row of any tensor that is sent."""
    calls = (each for each in sides.worker_mutations if isinstance(each.node, ast.Call))
    unseen = (
        each.node
        for each in calls
        if isinstance(scope_of(each.node).node, ast.Lambda) and _is_unseen(sides, each.target)
    )
    if change := next(unseen, None) or next(_in_place_on_samples(sides), None):
        tensors = (call for call in sides.parent_calls if any(map(is_tensor, sides.inference.values(call))))
        if any(sides.is_sent(Origin(call)) for call in tensors if call not in sides.worker.nodes):
            yield Doubt(change, "changes no tensor of the parent's, which spawn would share")


def _in_place_on_samples(sides: Sides) -> Iterator[ast.AST]:
    """`row -= mean`, on what a loader's worker takes out of a batch."""
    is_loader = sides.parent.launch.site.row.starts == "iteration"
    for node in (node for node in sides.worker.nodes if is_loader and isinstance(node, ast.AugAssign)):
        function = scope_of(node).enclosing_function
        bindings = variable_of(node.target).bindings if isinstance(node.target, ast.Name) else []
        rows = (each for each in bindings if _is_of_loop(each) and reaches(variable_of(each), each, node.target))
        if function in sides.worker.entries and not function.owner and any(rows):
            yield node.target


def _is_of_loop(binding: ast.AST) -> bool:
    return isinstance(next(above for above in ancestors(binding) if not isinstance(above, ast.Tuple)), ast.For)


def _is_unseen(sides: Sides, node: ast.expr) -> bool:
    return any(isinstance(value, Unknown) and isinstance(value.node, ast.arg) for value in sides.inference.values(node))


def _trained_models(sides: Sides) -> Iterator[Doubt]:
    """A model's weights are tensors, which change as it is trained or loaded."""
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
        if any(map(sides.is_sent, filter(None, map(origin_of, filter(is_tensor, given))))):
            yield Doubt(call, "trains no tensor that another process reads: spawn shares those")

    def is_used_late(model: ast.expr) -> bool:
        used = {value for call in calls if is_late(call) for value in sides.inference.values(_called_on(call))}
        return not used.isdisjoint(sides.inference.values(model))

    for call, method in methods.items():
        owners = sides.inference.values(method.value) if method.attr == "state_dict" else ()
        is_in_worker = any(_is_model(sides, owner) for owner in owners) and _is_named(sides, call)
        if is_in_worker and (is_trained or is_used_late(method.value)) and sides.is_sent(Origin(call)):
            yield Doubt(call, _SHARED_WEIGHTS)
        is_loaded = method.attr == "load_state_dict" and is_late(call)
        is_adapting = method.attr == "train" and call in sides.worker.nodes
        if is_loaded or is_adapting or (is_trained and method.attr.endswith("parameters")):
            models = (value for value in sides.inference.values(method.value) if _is_model(sides, value))
            if any(sides.is_sent(model) and _is_used(sides, model) for model in filter(None, map(origin_of, models))):
                yield Doubt(call, _SHARED_WEIGHTS)


def _called_on(call: ast.Call) -> ast.expr:
    """The receiver of a method, or else the callee."""
    return call.func.value if isinstance(call.func, ast.Attribute) else call.func


def _is_used(sides: Sides, model: Origin) -> bool:
    """False if it only goes along with what keeps it, and no worker gets hold of it."""
    return _is_named(sides, model.node) or sides.altered.is_used_by_worker(model, sides.parent)


def _is_named(sides: Sides, made: ast.AST) -> bool:
    """Whether a worker reads a variable or an attribute that may have it."""
    reads = (node for node in sides.worker.nodes if isinstance(node, ast.Name | ast.Attribute) and not is_store(node))
    return any(getattr(value, "node", None) is made for read in reads for value in sides.inference.values(read))


def _is_model(sides: Sides, value: Value) -> bool:
    """Any library's object is taken for one, but for an optimizer or a schedule."""
    if isinstance(value, Instance):
        return any(base.startswith("torch.nn.") for base in sides.inference.classes.library_bases(value.cls))
    return isinstance(value, Library) and not value.path.startswith("torch.optim.")


def is_tensor(value: Value) -> bool:
    """What a function of torch's returns, or a class that is called a tensor."""
    maker = value.path.partition("()")[0] if isinstance(value, Library) else ""
    return library_of(maker) == "torch" and (maker.rpartition(".")[2].islower() or maker.endswith("Tensor"))


def is_layer(path: str) -> bool:
    return fnmatchcase(path, "torch.nn.[A-Z]*()")
