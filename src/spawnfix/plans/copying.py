"""Whether a copy of a variable, taken where the callable is built, equals the closure over it."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.control import Graph, Point, graph_of
from spawnfix.analysis.nodes import Def, ancestors, is_within, parent, scope_of, statement_of, variable_of
from spawnfix.analysis.scopes import Variable
from spawnfix.analysis.survey import Survey
from spawnfix.analysis.traces import Trace
from spawnfix.plans.closures import cite
from spawnfix.plans.plan import Declined

_PASS_IT = "make `{0}` a parameter, and pass the value that you mean"


def check(survey: Survey, trace: Trace, variables: Iterable[Variable], built_at: ast.AST) -> None:
    """Raises Declined unless each variable is bound there, and stays the same while the callable is in use."""
    for variable in variables:
        name = variable.name
        if scope_of(built_at).resolve(name) is not variable:
            raise Declined(f"`{name}` means another variable on {cite(built_at)}", "rename one of the two")
        for binding in variable.bindings:
            if scope_of(binding).home is not variable.scope.home:
                reason = f"`{name}` is shared with the function that rebinds it on {cite(binding)}"
                raise Declined(reason, f"keep `{name}` on an object that both use, or pass it as an argument")
        if variable.scope.kind == "comprehension":
            _check_comprehension(survey, trace, variable, built_at)
        else:
            anchor = next(node for node in (built_at, *ancestors(built_at)) if scope_of(node).home is variable.scope)
            _check_bound(variable, anchor, built_at)
            _check_stable(survey, trace, variable, anchor, built_at)


def _check_comprehension(survey: Survey, trace: Trace, variable: Variable, built_at: ast.AST) -> None:
    """Fine only where each turn is done with its closure, as in `[pool.submit(lambda: f(x)) for x in xs]`."""
    holders = _holders(survey, trace)
    is_sent = any(sink.site.row.when == "always" for holder in holders for sink in holder.sinks)
    inside = all(
        is_within(holder.node, variable.scope.node) and holder.node is not variable.scope.node for holder in holders
    )
    if not (is_sent and inside and scope_of(built_at).home is variable.scope.home):
        reason = f"every closure that this comprehension makes sees the last value of `{variable.name}`"
        raise Declined(reason, f"if each should keep its own, add the parameter `{variable.name}={variable.name}`")


def _check_bound(variable: Variable, anchor: ast.AST, built_at: ast.AST) -> None:
    own = [binding for binding in variable.bindings if not isinstance(binding, ast.arg)]
    if len(own) < len(variable.bindings) and not any(map(_unbinds, own)):
        return
    graph = graph_of(variable.scope)
    places = [anchor]
    if anchor is not built_at and isinstance(anchor, Def) and not anchor.decorator_list and variable_of(anchor).loads:
        places = [*variable_of(anchor).loads] if not graph.is_bound(variable, anchor) else places
    for place in places:
        is_bound = not isinstance(variable.scope.node, ast.Lambda) and (
            len(own) < len(variable.bindings) or graph.is_bound(variable, place) or _bound_in_header(variable, place)
        )
        deleted = any(_unbinds(binding) and not _rebound_since(graph, variable, binding, place) for binding in own)
        if not is_bound or deleted:
            reason = f"`{variable.name}` may not have a value yet on {cite(built_at)}"
            raise Declined(reason, f"give `{variable.name}` a value before that line, on every path")


def _bound_in_header(variable: Variable, place: ast.AST) -> bool:
    """`with a as x, f(lambda: x):`"""
    statement = statement_of(place)
    items = statement.items if isinstance(statement, ast.With | ast.AsyncWith) else []
    earlier = next((items[:index] for index, item in enumerate(items) if is_within(place, item)), [])
    return any(is_within(binding, item) for binding in variable.bindings for item in earlier)


def _unbinds(binding: ast.AST) -> bool:
    return isinstance(binding, ast.ExceptHandler) or isinstance(getattr(binding, "ctx", None), ast.Del)


def _rebound_since(graph: Graph, variable: Variable, unbinding: ast.AST, place: ast.AST) -> bool:
    if isinstance(unbinding, ast.ExceptHandler) and is_within(place, unbinding):
        return True
    others = {graph.point(binding) for binding in variable.bindings if not _unbinds(binding)}
    return graph.point(place) not in graph.after(graph.point(unbinding), others)


def _check_stable(survey: Survey, trace: Trace, variable: Variable, anchor: ast.AST, built_at: ast.AST) -> None:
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
        if not is_direct or _is_used_after(survey, trace, built_at, binding):
            reason = f"`{name}` is rebound on {cite(binding)}, so the closure may see a later value than a copy would"
            raise Declined(reason, _PASS_IT.format(name))


def _holders(survey: Survey, trace: Trace) -> list[Trace]:
    return [holder for holder, _ in survey.router.holders(trace, pickled=False)]


def _is_used_after(survey: Survey, trace: Trace, built_at: ast.AST, rebinding: ast.AST) -> bool:
    """Whether the closure of one turn, or anything that keeps it, can still be used once the variable has changed."""
    home = scope_of(built_at).home
    graph = graph_of(home)
    built, changed = graph.point(built_at), graph.point(rebinding)
    if built is changed or (
        isinstance(built, ast.For | ast.With)
        and is_within(rebinding, built)
        and changed is not getattr(built, "target", None)
    ):
        return True
    live = _live_holders(survey, trace, graph, changed)
    if any(holder.incomplete or _outlives_call(holder) for holder in live):
        return True
    for variable, occupants in survey.flow.occupants.items():
        if live.isdisjoint(occupants) or not (variable.is_global or variable.scope is home):
            continue
        if variable.scope is not home or any(isinstance(binding, ast.arg) for binding in variable.bindings):
            return True
        if variable.is_global and any(scope_of(load).home is not home for load in variable.loads):
            return True
        renewals = {graph.point(binding) for binding in variable.bindings if scope_of(binding).home is home}
        if isinstance(built_at, ast.stmt) and variable is variable_of(
            trace.node if isinstance(trace.node, Def) else built_at
        ):
            renewals.add(built)
        stale = graph.after(changed, renewals)
        if any(graph.point(load) in stale for load in variable.loads if scope_of(load).home is home):
            return True
    return False


def _live_holders(survey: Survey, trace: Trace, graph: Graph, changed: Point) -> set[Trace]:
    """The closure and what keeps it, except for a process that has surely been started by then."""
    found, pending = {trace}, [trace]
    while pending:
        for stored in pending.pop().holders:
            holder = stored.holder
            if holder not in found and holder.view != "self" and not _is_started_first(survey, holder, graph, changed):
                found.add(holder)
                pending.append(holder)
    for holder in list(found):  # A process or loader keeps its arguments until it starts.
        for sink in holder.sinks:
            if sink.site.row.starts in ("start", "iteration") and sink.site.row.pickles[0].name != "self":
                keeper = survey.flow.heap.made_at(sink.site.call, sink.site.frame)
                survey.flow.settle()
                if keeper not in found and not _is_started_first(survey, keeper, graph, changed):
                    found |= {keeper, *_holders(survey, keeper)}
    return found


def _is_started_first(survey: Survey, holder: Trace, graph: Graph, changed: Point) -> bool:
    call = holder.node
    if not isinstance(call, ast.Call) or scope_of(call).home is not graph.scope:
        return False
    if not any(site.row.starts == "start" for site in survey.flow.sites.of(call)):
        return False
    owners = [start for start in survey.router.starts(call) if scope_of(start).home is graph.scope]
    starts = {graph.point(start) for start in owners if _is_this_process(getattr(start, "value", start), call)}
    made = graph.point(call)
    return made in starts or (bool(starts) and changed not in graph.after(made, starts, unwinding=False) - starts)


def _is_this_process(owner: ast.AST, call: ast.Call) -> bool:
    """`p` after `p = Process()`, or `ps[-1]` after `ps.append(Process())`; not an element picked by a later loop."""
    if owner is call:
        return True
    if isinstance(owner, ast.Subscript) and ast.unparse(owner.slice) == "-1":
        return True
    return any(ast.unparse(target) == ast.unparse(owner) for target in getattr(parent(call), "targets", ()))


def _outlives_call(holder: Trace) -> bool:
    if holder.view in ("any instance", "variable", "named", "yielded") or holder.used("unknown"):
        return True
    return not isinstance(holder.node, ast.Call | ast.Lambda | ast.stmt | ast.arg) and isinstance(
        holder.node, ast.Attribute | ast.Subscript | ast.Name
    )
