"""Whether a copy of a variable, taken where the callable is built, equals the closure over it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable

from spawnfix.analysis.queries import AbstractObject, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import lifetimes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.probes import may_swallow
from spawnfix.syntax.control_flow import ControlFlowGraph, graph_of
from spawnfix.syntax.nodes import (
    Def,
    ancestors,
    end_of,
    guard_of,
    is_within,
    parent,
    scope_of,
    start_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

_PASS_IT = "make `{0}` a parameter, and pass the value that you mean"


def check(
    queries: Queries,
    obj: AbstractObject,
    variables: Iterable[Variable],
    built_at: ast.AST,
    read_at_once: Collection[Variable] = (),
) -> None:
    """Raises Declined unless each variable is bound there, and stays the same while the callable is in use.

    `read_at_once` has those that are read only while it is being built.
    """
    for variable in variables:
        name = variable.name
        if scope_of(built_at).resolve(name) is not variable:
            raise Declined(f"`{name}` means another variable on {cite(built_at)}", "rename one of the two")
        for binding in variable.bindings:
            is_lazy = isinstance(parent(binding), ast.NamedExpr) and lifetimes.is_lazy(binding)
            if is_lazy or scope_of(binding).enclosing_function is not variable.scope.enclosing_function:
                other = "generator" if is_lazy else "function"
                reason = f"`{name}` is shared with the {other} that rebinds it on {cite(binding)}"
                raise Declined(reason, f"keep `{name}` on an object that both use, or pass it as an argument")
        if change := _unnamed_rebinding(queries, variable, built_at):
            raise Declined(
                f"{cite(change, built_at)} may rebind `{name}`, and a copy would not follow", _PASS_IT.format(name)
            )
        if variable.scope.kind == "comprehension":
            _check_comprehension(queries, obj, variable, built_at)
        else:
            anchor = next(
                node for node in (built_at, *ancestors(built_at)) if scope_of(node).enclosing_function is variable.scope
            )
            _check_bound(queries, variable, anchor, built_at)
            if variable not in read_at_once or anchor is not built_at:
                _check_stable(queries, obj, variable, anchor, built_at)


def _unnamed_rebinding(queries: Queries, variable: Variable, built_at: ast.AST) -> ast.AST | None:
    """Of a script's variable, as by `globals().update(...)`, unless that is over when the callable is built."""
    with queries.gaps():  # Those are about changes in place.
        changes = queries.effects.changes_of(variable) if variable.is_global else []
    for node in (change.node for change in changes if change.rebinds and change.node not in variable.bindings):
        is_beside = scope_of(node) is scope_of(built_at) is variable.scope
        if not is_beside or graph_of(variable.scope).can_follow(built_at, node):
            return node
    return None


def _check_comprehension(queries: Queries, obj: AbstractObject, variable: Variable, built_at: ast.AST) -> None:
    """Fine only where each turn is done with its closure, as in `[pool.submit(lambda: f(x)) for x in xs]`."""
    holders = lifetimes.holders(queries, obj)
    is_sent = any(sink.site.row.when == "always" for holder in holders for sink in holder.sinks)
    inside = all(
        is_within(holder.node, variable.scope.node) and holder.node is not variable.scope.node for holder in holders
    )
    if not (is_sent and inside and scope_of(built_at).enclosing_function is variable.scope.enclosing_function):
        reason = f"every closure that this comprehension makes sees the last value of `{variable.name}`"
        raise Declined(reason, f"if each should keep its own, add the parameter `{variable.name}={variable.name}`")


def _check_bound(queries: Queries, variable: Variable, anchor: ast.AST, built_at: ast.AST) -> None:
    if all(isinstance(binding, ast.arg) for binding in variable.bindings) and variable.bindings:
        return
    is_bound = _is_bound(variable, anchor)
    if not is_bound and anchor is not built_at and isinstance(anchor, Def) and not anchor.decorator_list:
        calls = variable_of(anchor).loads  # The def around it need not run before the variable is bound.
        is_bound = bool(calls) and all(_is_bound(variable, call) for call in calls)
    if not is_bound or {_may_be_skipped(queries, binding, anchor) for binding in variable.bindings} == {True}:
        reason = f"`{variable.name}` may not have a value yet on {cite(built_at)}"
        raise Declined(reason, f"give `{variable.name}` a value before that line, on every path")


def _may_be_skipped(queries: Queries, binding: ast.AST, place: ast.AST) -> bool:
    """Whether it stands in a `with` above this place, whose manager is the project's and may swallow an error."""
    blocks = (above for above in ancestors(binding) if isinstance(above, ast.With) and not is_within(place, above))
    managers = (item.context_expr for block in blocks for item in block.items if not is_within(binding, item))
    return any(may_swallow(queries, manager) for manager in managers)


def _is_bound(variable: Variable, place: ast.AST) -> bool:
    is_parameter = any(isinstance(binding, ast.arg) for binding in variable.bindings)
    if isinstance(variable.scope.node, ast.Lambda):
        return is_parameter
    graph = graph_of(variable.scope)
    if any(_unbinds(item) and not _rebound_since(graph, variable, item, place) for item in variable.bindings):
        return False
    # Code under one guard can count on the guards above it having run.
    guards = filter(None, map(guard_of, variable.bindings)) if guard_of(place) else ()
    starts = [
        guard.body[0] for guard in guards if isinstance(parent(guard), ast.Module) and end_of(guard) < start_of(place)
    ]
    return (
        is_parameter
        or _bound_in_header(variable, place)
        or any(graph.is_bound(variable, place, start) for start in (None, *starts))
        or graph.is_proven(variable, place)
    )


def _bound_in_header(variable: Variable, place: ast.AST) -> bool:
    """`with a as x, f(lambda: x):`, or in the case whose pattern binds it."""
    patterns = [above.pattern for above in ancestors(place) if isinstance(above, ast.match_case)]
    if any(is_within(binding, pattern) for binding in variable.bindings for pattern in patterns):
        return True
    statement = statement_of(place)
    items = statement.items if isinstance(statement, ast.With | ast.AsyncWith) else []
    earlier = next((items[:index] for index, item in enumerate(items) if is_within(place, item)), [])
    return any(is_within(binding, item) for binding in variable.bindings for item in earlier)


def _unbinds(binding: ast.AST) -> bool:
    return isinstance(binding, ast.ExceptHandler) or isinstance(getattr(binding, "ctx", None), ast.Del)


def _rebound_since(graph: ControlFlowGraph, variable: Variable, unbinding: ast.AST, place: ast.AST) -> bool:
    if isinstance(unbinding, ast.ExceptHandler) and is_within(place, unbinding):
        return True
    others = {graph.point(binding) for binding in variable.bindings if not _unbinds(binding)}
    return graph.point(place) not in graph.after(graph.point(unbinding), others)


def _check_stable(
    queries: Queries, obj: AbstractObject, variable: Variable, anchor: ast.AST, built_at: ast.AST
) -> None:
    name = variable.name
    if isinstance(variable.scope.node, ast.Lambda):
        later = [binding for binding in variable.bindings if not isinstance(binding, ast.arg)]
    else:
        graph = graph_of(variable.scope)
        here = graph.point(anchor)
        following = graph.after(here)
        later = [
            binding
            for binding in variable.bindings
            if not isinstance(binding, ast.arg)
            and (
                graph.point(binding) in following
                or (graph.point(binding) is here and not _bound_in_header(variable, anchor))
                or (isinstance(binding, ast.ExceptHandler) and is_within(anchor, binding))
            )
        ]
    for binding in later:
        if _unbinds(binding):
            how = "when its `except` block ends" if isinstance(binding, ast.ExceptHandler) else f"on {cite(binding)}"
            raise Declined(f"`{name}` is deleted {how}, and a copy would outlive it", _PASS_IT.format(name))
        is_direct = anchor is built_at and not isinstance(variable.scope.node, ast.Lambda)
        if not is_direct or lifetimes.is_used_after(queries, obj, built_at, binding):
            reason = f"`{name}` is rebound on {cite(binding)}, so the closure may see a later value than a copy would"
            raise Declined(reason, _PASS_IT.format(name))
