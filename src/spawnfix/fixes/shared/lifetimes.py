"""How long the closure of one turn of a loop, or of one call, stays in use."""

from __future__ import annotations

import ast
from functools import partial

from spawnfix.analysis.queries import AbstractObject, Queries, UseKind
from spawnfix.fixes.shared.closures import name_variable
from spawnfix.fixes.shared.equality import are_same
from spawnfix.models.schema import Does
from spawnfix.syntax.control_flow import ControlFlowGraph, Point, graph_of
from spawnfix.syntax.index import DRAINS, last_name
from spawnfix.syntax.nodes import (
    Function,
    ancestors,
    assigned_name,
    is_within,
    own_scope,
    parent,
    scope_of,
    taker_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable


def holders(queries: Queries, obj: AbstractObject) -> list[AbstractObject]:
    return [holder for holder, _ in queries.holders(obj)]


def is_used_after(queries: Queries, obj: AbstractObject, built_at: ast.AST, rebinding: ast.AST) -> bool:
    """Whether the closure, or anything that keeps it, can still be used once the variable has changed."""
    graph = graph_of(scope_of(built_at))
    built, changed = graph.point(built_at), graph.point(rebinding)
    is_held_by_header = isinstance(built, ast.For | ast.AsyncFor | ast.With | ast.AsyncWith) and built is not built_at
    if built is changed or (is_held_by_header and is_within(rebinding, built)):
        return True
    if any(_may_be_used_after(queries, call, graph, rebinding) for call in _calls_keeping(queries, obj, rebinding)):
        return True
    elsewhere = (node for node, _ in obj.seen if scope_of(node).enclosing_function is not graph.scope)
    if any(_may_keep(queries, obj, node) for node, _ in obj.seen) or any(map(is_lazy, elsewhere)):
        return True
    live = _live_holders(queries, obj, graph, changed)
    in_finally = any(step in getattr(parent(step), "finalbody", ()) for step in [rebinding, *ancestors(rebinding)][:-1])
    if any(_outlives_call(holder) or (in_finally and holder.used(UseKind.RETURNED)) for holder in live):
        return True
    for variable in {variable for holder in live for variable in holder.variables}:
        if variable.is_global or variable.scope is graph.scope:
            renewed_at = [built] if isinstance(built_at, ast.stmt) and variable is name_variable(obj.node) else []
            if _is_read_after(graph, variable, changed, renewed_at, obj.node):
                return True
    return False


def _calls_keeping(queries: Queries, obj: AbstractObject, rebinding: ast.AST) -> list[ast.Call]:
    """Those whose result may still see the variable: a generator, a coroutine or an inner closure."""
    if not isinstance(obj.node, Function) or not hasattr(rebinding, "_variable"):
        return []
    function = own_scope(obj.node)
    loads = [load for load in variable_of(rebinding).loads if is_within(load, obj.node)]
    is_inner = any(scope_of(load).enclosing_function is not function or is_lazy(load) for load in loads)
    is_kept = is_inner or function.is_generator or isinstance(obj.node, ast.AsyncFunctionDef)
    return [call for call, _ in obj.calls if is_kept and not queries.is_run_by_launch(call)]


def _may_be_used_after(queries: Queries, call: ast.Call, graph: ControlFlowGraph, rebinding: ast.AST) -> bool:
    result = queries.result_of(call)
    if scope_of(call).enclosing_function is graph.scope:
        return graph.can_follow(call, rebinding) and is_used_after(queries, result, call, rebinding)
    return bool(result.used(UseKind.RETURNED, UseKind.STORED)) or any(edge.holder.is_foreign for edge in result.holders)


def _may_keep(queries: Queries, obj: AbstractObject, argument: ast.AST) -> bool:
    """Whether a generator or a coroutine gets it, or a library that is not shown to be done with it on return."""
    call = taker_of(argument)
    if not call or queries.sites(call) or any(node is call for node, _ in obj.seen):
        return False
    callees = queries.effects.callees(call)
    functions = [target.function for target in callees.targets]
    is_pending = not isinstance(parent(call), ast.Await) and any(
        isinstance(function.node, ast.AsyncFunctionDef) for function in functions
    )
    if is_pending or any(function.is_generator for function in functions):
        return True
    if not callees.paths or any(edge.node is call for edge in obj.holders):
        return False
    is_sort_key = getattr(parent(argument), "arg", "") == "key" and last_name(call.func) in DRAINS
    is_shown = any(row.makes_text or row.does is Does.LOGS for row in callees.rows)
    return not (is_sort_key or is_shown or queries.effects.is_immutable(call))


def is_lazy(load: ast.AST) -> bool:
    """Whether it is in a generator expression that is not used up on the spot."""
    for generator in (above for above in ancestors(load) if isinstance(above, ast.GeneratorExp)):
        call = taker_of(generator)
        if not call or last_name(call.func) not in DRAINS - {"zip", "enumerate"}:
            return True
    return False


def _is_read_after(
    graph: ControlFlowGraph, variable: Variable, changed: Point, renewed_at: list[Point], closure: ast.AST
) -> bool:
    """Whether a variable can be read after the change, before it gets another value."""
    if variable.scope is not graph.scope or any(isinstance(binding, ast.arg) for binding in variable.bindings):
        return True
    loads = [load for load in variable.loads if not is_within(load, closure)]
    if variable.is_global and any(scope_of(load).enclosing_function is not graph.scope for load in loads):
        return True
    if any(map(is_lazy, loads)):
        return True
    own = (binding for binding in variable.bindings if scope_of(binding).enclosing_function is graph.scope)
    stale = graph.after(changed, {*map(graph.point, own), *renewed_at})
    return any(graph.point(load) in stale for load in loads)


def _live_holders(
    queries: Queries, obj: AbstractObject, graph: ControlFlowGraph, changed: Point
) -> set[AbstractObject]:
    """The closure and what keeps it, except for a process that has surely been started by then."""
    found, pending = {obj}, [obj]
    while pending:
        for keeper in queries.keepers(pending.pop()):
            if keeper not in found and not _is_started_first(queries, keeper, graph, changed):
                found.add(keeper)
                if _outlives_call(keeper):
                    return found
                pending.append(keeper)
    return found


def _is_started_first(queries: Queries, holder: AbstractObject, graph: ControlFlowGraph, changed: Point) -> bool:
    call = holder.node
    if not isinstance(call, ast.Call) or scope_of(call).enclosing_function is not graph.scope:
        return False
    if not any(site.row.starts == "start" for site in queries.sites(call)):
        return False
    own = [start for start in queries.starts(call) if scope_of(start).enclosing_function is graph.scope]
    starts = {graph.point(start) for start in own if _is_this_process(queries, getattr(start, "value", start), call)}
    made = graph.point(call)
    return made in starts or (bool(starts) and changed not in graph.after(made, starts, unwinding=False))


def _is_this_process(queries: Queries, owner: ast.AST, call: ast.Call) -> bool:
    """`p` after `p = Process()`, or `ps[-1]` after `ps.append(Process())`; not an element picked by a later loop."""
    match owner, parent(call):
        case ast.Subscript(items, ast.UnaryOp(ast.USub(), ast.Constant(1))), _:
            return any(map(partial(_appends_to, queries, items), _uses_of_result(call)))
        case _, ast.Assign(targets):
            return any(are_same(queries, target, owner) for target in targets)
        case _, ast.AnnAssign(target) | ast.NamedExpr(target):
            return are_same(queries, target, owner)
    return owner is call


def _uses_of_result(call: ast.Call) -> list[ast.expr]:
    name = assigned_name(call)
    return [*variable_of(name).loads] if name else [call]


def _appends_to(queries: Queries, items: ast.expr, value: ast.expr) -> bool:
    match parent(value):
        case ast.Call(ast.Attribute(owner, "append")):
            return are_same(queries, owner, items)
        case ast.List([*_, last]) if last is value:
            addition = parent(parent(value))
            return isinstance(addition, ast.AugAssign) and are_same(queries, addition.target, items)
    return False


def _outlives_call(holder: AbstractObject) -> bool:
    """Whether the holder came from elsewhere, goes out of sight, or is used when its `with` block ends."""
    return (
        holder.is_foreign
        or holder.incomplete
        or bool(holder.used(UseKind.UNKNOWN, UseKind.UNMODELLED, UseKind.ENTERED))
    )


def instances(queries: Queries, node: ast.ClassDef) -> list[AbstractObject]:
    return [item for item in holders(queries, queries.object_of(node)) if item.cls is own_scope(node)]
