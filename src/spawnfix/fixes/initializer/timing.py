"""Whether a change may come after a pool, a process or a loader is made, and before its workers have all started."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Launch, Parent, lookups_of, real_call
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    ancestors,
    block_of,
    call_of,
    decorations,
    decorator_names,
    is_special,
    is_within,
    parent,
    scope_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


def starts_at_once(launch: Launch) -> bool:
    """As a Pool does that never replaces a worker."""
    row = launch.site.row
    return row.starts == "call" and not row.lazy and not launch.site.recycles


def starts_right_away(launch: Launch) -> bool:
    """Also true of a process that is started before any other code can run: in the same statement or the next."""
    call = launch.site.call
    if launch.site.row.starts != "start" or launch.site.target.instance:
        return starts_at_once(launch)
    if any(
        isinstance(part, ast.Call | ast.Await | ast.Yield | ast.YieldFrom) and part is not call for part in walk(call)
    ):
        return False
    match parent(call):
        case ast.Attribute(_, "start") as start:
            return bool(call_of(start))
        case (ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name))) as statement:
            match block_of(statement)[block_of(statement).index(statement) + 1 :]:
                case [ast.Expr(ast.Call(ast.Attribute(ast.Name(started), "start"))), *_]:
                    return started == name
    return False


def may_come_between(sides: Parent, change: ast.AST, first: list[ast.AST]) -> bool:
    """Whether it may run after one of `first`, and before the same launch starts another worker."""
    launch, creation = sides.launch, sides.launch.site.call
    if starts_right_away(launch) or sides.is_on_import(change):
        return False
    callers_of, changing = sides.graph.callers_of, sides.ways_to(change)
    functions = {scope_of(way).enclosing_function for way in changing}
    if any(_runs_at_any_time(sides, each) for each in functions):
        return True
    lazy = [
        way for way in changing if real_call(way) or any(isinstance(each, ast.GeneratorExp) for each in ancestors(way))
    ]
    if any(is_within(real_call(way) or way, task.call) for way in lazy for task in launch.tasks if task.row.items):
        return True  # The items are made one by one, as they are handed out.
    starts = [task.call for task in launch.tasks] if launch.site.row.starts == "call" else launch.launch_points
    is_followed = bool(starts) and not _escapes(creation)
    homes = set()
    for made in (way for node in first for way in ([node] if is_followed else callers_of(node))):
        home = scope_of(made).enclosing_function
        graph = graph_of(home)
        homes.add(home)
        remade = [graph.point(way) for way in callers_of(creation) if scope_of(way).enclosing_function is home]
        points = {graph.point(way) for way in changing if scope_of(way).enclosing_function is home}
        using = {
            graph.point(way) for use in starts for way in callers_of(use) if scope_of(way).enclosing_function is home
        }
        for point in (points & graph.after(graph.point(made), remade if is_followed else ())) - set(remade):
            if not is_followed or (using & {point, *graph.after(point, remade)}) - set(remade):
                return True
    return not is_followed and homes.isdisjoint(scope_of(way).enclosing_function for way in changing)


def _runs_at_any_time(sides: Parent, function: Scope) -> bool:
    """A generator, a coroutine that is not awaited where it is made, or a method that syntax or unseen code calls."""
    if function.is_generator:
        return not _only_surrounds(sides, function)
    if any(scope_of(way).enclosing_function is function for way in sides.launching):
        return False
    if isinstance(function.node, ast.AsyncFunctionDef):
        calls = filter(None, map(call_of, sides.inference.references.mentions(function)))
        return not all(isinstance(parent(call), ast.Await) or scope_of(call).kind == "module" for call in calls)
    is_setter = not {"setter", "deleter"}.isdisjoint(decorator_names(function.node)) if function.owner else False
    is_uncalled = function.kind == "function" and not sides.graph.is_called(function)
    is_picked = is_uncalled and any(lookups_of(sides.inference, function))
    is_handed = is_uncalled and function.owner and sides.graph.takers.of(function)
    return bool(is_setter or is_picked or is_handed or (is_uncalled and is_special(function.name)))


def _only_surrounds(sides: Parent, generator: Scope) -> bool:
    """A context manager whose blocks stand in other functions than the launch, which is over when its own ends."""
    creation = sides.launch.site.call
    if [sides.effects.callees(call).paths for call in decorations(generator.node)] != [["contextlib.contextmanager"]]:
        return False
    calls = [call_of(mention) for mention in sides.inference.references.mentions(generator)]
    home = scope_of(creation).enclosing_function
    is_around = all(call and isinstance(parent(call), ast.withitem) and scope_of(call) is not home for call in calls)
    return is_around and not home.is_generator and not _escapes(creation)


def _escapes(creation: ast.Call) -> bool:
    """Whether the object is handed to other code, which may start its workers at any time."""
    above = parent(creation)
    if isinstance(above, ast.Attribute | ast.For | ast.comprehension):
        return False
    targets: list[ast.expr | None] = [*targets_of(above)] or [getattr(above, "optional_vars", None)]
    if not all(isinstance(target, ast.Name) for target in targets):
        return True
    loads = (load for target in targets if target for load in variable_of(target).loads)
    home = scope_of(creation).enclosing_function
    is_plain = (
        isinstance(parent(load), ast.Attribute | ast.For | ast.comprehension)
        and scope_of(load).enclosing_function is home
        for load in loads
    )
    return not all(is_plain)
