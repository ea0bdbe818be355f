"""What a worker is sent arrives as a copy, in another process. Nothing that it does may depend on the original."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.execution import evaluated, is_rooted_at_global
from spawnfix.analysis.effects.library import SETS
from spawnfix.analysis.flow.objects import Origin, View, origin_of
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import ClassValue
from spawnfix.analysis.parity.arrivals import Arrivals
from spawnfix.analysis.parity.calls import calls_in
from spawnfix.analysis.parity.imports import is_harmless
from spawnfix.analysis.parity.mutations import mutations
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    children,
    constant,
    decorations,
    is_guard,
    is_store,
    is_within,
    module_of,
    parent,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

_REGISTERS = "registers nothing that does harm when a worker ends"
_OF_THE_IMPORT = ("__name__", "__package__", "__spec__", "__loader__")
_IMPORTED = "need not be the same in a worker, which imports the script"
_CHAINED = ("__cause__", "__context__", "__traceback__")


def doubts(sides: Sides) -> Iterator[Doubt]:
    yield from _finalizers(sides)
    yield from _exit_handlers(sides)
    yield from _addresses(sides)
    yield from _orders(sides)
    yield from _exceptions(sides)
    yield from _module_names(sides)
    yield from _late_copies(sides)


def _finalizers(sides: Sides) -> Iterator[Doubt]:
    """A forked worker ends without freeing what it has inherited. A spawned one frees its copies and its globals."""
    callees = (value for call in calls_in(evaluated(sides.on_import)) for value in sides.inference.values(call.func))
    imported = [value.scope for value in callees if isinstance(value, ClassValue)]
    for cls in dict.fromkeys([*sides.worker.classes, *imported]):
        finalizer, maker = (sides.inference.classes.method(cls, name) for name in ("__del__", "__init__"))
        is_inherited = cls in imported or maker not in sides.worker.functions
        if finalizer and (is_inherited or sides.is_sent(Origin(cls.node, View.ANY_INSTANCE))):
            nodes = sides.reached(finalizer.body)
            stores = (node for node in nodes if isinstance(node, ast.Attribute | ast.Subscript) and is_store(node))
            harmful: list[ast.AST] = [call for call in calls_in(nodes) if not is_harmless(sides, call)]
            harmful += (store for store in stores if not receiver_class(store.value))
            harmful += [finalizer.node] if _leaves_trace(sides, finalizer) else []
            yield from (Doubt(node, "does no harm when a worker frees its copy of the object") for node in harmful)


def _exit_handlers(sides: Sides) -> Iterator[Doubt]:
    handlers = sides.inference.program.conventions.exit_handlers
    for call in sides.worker_calls:
        is_kept = not isinstance(parent(call), ast.withitem)
        if is_kept and any(path in handlers for path in sides.effects.callees(call).paths):
            yield Doubt(call, _REGISTERS)
    decorating = (call for statement in sides.on_import for call in decorations(statement))
    for call in (*calls_in(sides.reached_on_import), *decorating):
        if any(path in handlers for path in sides.effects.callees(call).paths):
            functions = (function for node in call.args for function in sides.inference.references.functions(node))
            if any(_leaves_trace(sides, function) for function in functions):
                yield Doubt(call, _REGISTERS)


def _leaves_trace(sides: Sides, function: Scope) -> bool:
    """What an imported file prints counts as a log record, unless it tells of the workers' state."""
    calls = calls_in(nodes := sides.reached(function.body or function.returns))
    prints = any(row.of == "output" for call in calls for row in sides.effects.callees(call).rows)
    data = (
        item for item in sides.effects.variables_read(nodes) if isinstance(next(iter(item.bindings), None), ast.Name)
    )
    is_result = function.module in sides.parent.scripts or any(item in sides.parent.reads for item in data)
    return (prints and is_result) or not all(is_harmless(sides, call) for call in calls)


def _addresses(sides: Sides) -> Iterator[Doubt]:
    """Fork keeps addresses and the seed of hashes, so a number from `id()` or `hash()` means the same in a worker."""

    def uses(nodes: list[ast.Call]) -> dict[str, ast.Call]:
        kept = (call for call in nodes if not _is_only_shown(call))
        named = ((call, node) for call in kept if not _defines_hash(call) for node in (call.func, *call.args))
        paths = (
            (call, path)
            for call, node in named
            if node is call.func or is_rooted_at_global(node)
            for path in sides.inference.paths(node)
        )
        rows = sides.effects.library.rows
        return {path: call for call, path in paths if any(row.of == "address" for row in rows(path))}

    sizes = (each for each in sides.worker_calls if any(row.of == "size" for row in sides.effects.callees(each).rows))
    yield from (Doubt(each, "need not give the same for a copy") for each in sizes)
    theirs = uses(sides.worker.calls)
    if call := theirs.get("builtins.hash"):
        yield Doubt(call, "need not give each worker the same number for the same text")
    for path, call in uses(sides.parent_calls).items() if theirs else ():
        if path in theirs:
            yield Doubt(call, "gives no number that a worker compares with one of its own")


def _is_only_shown(call: ast.Call) -> bool:
    """Whether it is a field of a message, or of an object's description."""
    text, statement = parent(call), statement_of(call)
    if isinstance(text, ast.FormattedValue):
        text = parent(text)
    elif not (isinstance(text, ast.Call) and isinstance(constant(getattr(text.func, "value", None)), str)):
        return False
    is_message = isinstance(statement, ast.Raise | ast.Expr) and parent(text) in children(statement)
    return is_message or scope_of(call).enclosing_function.name in ("__repr__", "__str__")


def _defines_hash(call: ast.Call) -> bool:
    """Unpickling builds sets and dicts anew, but a hash that the object keeps is sent as it is."""
    method = scope_of(call).enclosing_function
    if method.name != "__hash__" or decorations(method.node):
        return False
    nodes = evaluated(method.body)
    is_kept = any(is_store(node) and not isinstance(node, ast.Name) for node in nodes)
    return not is_kept and not any(last_name(node) in ("setattr", "__setattr__", "setdefault") for node in nodes)


def _orders(sides: Sides) -> Iterator[Doubt]:
    """The copy of a set may have its items in another order."""
    makers = [node for node in sides.in_parent if _makes_set(sides, node)]
    factories = (each for cls in sides.worker.classes for each in sides.effects.execution.factories(cls))
    makers += (parent(parent(each)) for each in factories if _makes_set(sides, each))
    sets = Arrivals(sides, (Origin(node) for node in makers if node not in sides.worker.nodes))
    for node in (node for node in sides.worker.nodes if makers and isinstance(node, ast.expr)):
        is_shown = sides.effects.shows_order(node) and _comes_of_parents_set(sides, node)
        if is_shown or (sides.effects.shows_order(node, is_set=True) and sets.at(node)):
            yield Doubt(node, "need not give its items in the parent's order")


def _comes_of_parents_set(sides: Sides, node: ast.expr) -> bool:
    """A set that a worker makes from another, as by `free - {0}`, takes some of its order from that one."""
    pending: list[ast.AST] = [node]
    for each in pending:
        for made in (getattr(value, "node", None) for value in sides.inference.values(each)):
            if made is None or made not in sides.worker.nodes:
                return True
            parts = (part for part in evaluated([made]) if isinstance(part, ast.Name | ast.Attribute | ast.Subscript))
            sources = (part for part in parts if not is_store(part) and not isinstance(parent(part), ast.Compare))
            pending += [part for part in sources if part not in pending and SETS & sides.effects.library.types(part)]
    return False


def _makes_set(sides: Sides, node: ast.AST) -> bool:
    if isinstance(node, ast.Name) and variable_of(node).is_global:  # as in `defaultdict(set)`
        return any(f"{path}()" in SETS for path in sides.inference.paths(node))
    is_maker = isinstance(node, ast.Set | ast.SetComp | ast.Call | ast.BinOp)
    return is_maker and not SETS.isdisjoint(sides.effects.library.types(node))


def _exceptions(sides: Sides) -> Iterator[Doubt]:
    """The copy of an exception has its arguments, but not its cause, its traceback or fields such as `name`."""
    for handler in (node for node in sides.in_parent if isinstance(node, ast.ExceptHandler) and node.name):
        uses = tuple(load for load in variable_of(handler).loads if is_within(load, handler))
        if uses and handler not in sides.worker.nodes and sides.is_sent(Origin(handler, starts=uses)):
            yield Doubt(handler, "need not keep its cause, its traceback and its fields in a worker")
    for node in (node for node in sides.worker.nodes if isinstance(node, ast.Attribute) and node.attr in _CHAINED):
        bindings = variable_of(node.value).bindings if isinstance(node.value, ast.Name) else [node]
        if not all(isinstance(binding, ast.ExceptHandler) for binding in bindings):
            yield Doubt(node, "is not read on an exception that the parent has sent")


def _module_names(sides: Sides) -> Iterator[Doubt]:
    """A spawned worker imports the script as `__mp_main__`."""
    makers = (node for nodes in sides.sources.values() for node in nodes)
    tested = (node for node in makers if isinstance(parent(node), ast.Compare) and not is_guard(statement_of(node)))
    for node in (*sides.worker.nodes, *tested):
        is_name = isinstance(node, ast.Name) and node.id in _OF_THE_IMPORT and variable_of(node).is_global
        is_of_script = module_of(node) in sides.parent.scripts and (is_name or last_name(node) == "__module__")
        call = parent(node)
        if is_of_script and not (isinstance(call, ast.Call) and sides.inference.paths(call) == ["logging"]):
            is_other = is_name and last_name(node) != "__name__"
            yield Doubt(
                node, _IMPORTED if is_other else "need not be `__main__` in a worker, where it is `__mp_main__`"
            )


def _late_copies(sides: Sides) -> Iterator[Doubt]:
    """Fork starts all of an executor's workers with its first task. Spawn starts them as tasks need them."""
    launch, may_follow = sides.parent.launch, sides.parent.may_follow
    is_given = launch.site.row.lazy and any(map(launch.site.argument, launch.site.row.initializer[1:]))
    tasks = [task.call for task in launch.tasks]
    for node, target in mutations(sides.inference, sides.effects, sides.parent.own_nodes() if is_given else ()):
        if any(may_follow(node, task) for task in tasks) and any(may_follow(task, node) for task in tasks):
            origins = filter(None, map(origin_of, sides.inference.values(target)))
            if any(map(sides.is_sent, origins)):
                yield Doubt(node, "changes nothing that the initializer is given while workers may still start")
