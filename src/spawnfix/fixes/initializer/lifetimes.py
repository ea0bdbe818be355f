"""When a global has a value, and whether it keeps that value for as long as a pool is in use."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from itertools import takewhile

from spawnfix.analysis.queries import Launch, Queries, Target
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    ancestors,
    block_of,
    is_guard,
    is_within,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

MAX_DEPTH = 6


class Boundness:
    """Unlike the control-flow graph it looks across calls, and knows that the parent enters every main guard."""

    def __init__(self, queries: Queries, variable: Variable) -> None:
        self._queries = queries
        self._variable = variable
        self._bindings = [*variable.bindings, *queries.stores_from_outside(variable)]

    def holds_at(self, node: ast.AST, depth: int = 0) -> bool:
        if any(isinstance(getattr(binding, "ctx", None), ast.Del) for binding in self._bindings):
            return False
        home, module = scope_of(node).enclosing_function, self._variable.scope.module
        steps = takewhile(lambda step: step is not home.node, (node, *ancestors(node)))
        if any(self._is_bound_by(step, node, depth) for step in steps if isinstance(step, ast.stmt)):
            return True
        if home is module.scope:
            return False
        calls = self._queries.calls_of(home) if home.kind == "function" and depth < MAX_DEPTH else []
        calls = [call for call in calls if not is_within(call, home.node)]
        if calls:
            return all(self.holds_at(call, depth + 1) for call in calls)
        return self._binds([statement for statement in module.tree.body if not is_guard(statement)], depth)

    def _is_bound_by(self, holder: ast.stmt, node: ast.AST, depth: int) -> bool:
        """By the statements before one that holds the node, or by that one's header."""
        block, above = block_of(holder), parent(holder)
        before = above.body if isinstance(above, ast.Try) and block is above.orelse else []
        if isinstance(holder, ast.For | ast.With) and any(is_within(node, inner) for inner in holder.body):
            before = [*before, *(holder for binding in self._bindings if statement_of(binding) is holder)]
        return holder in before or self._binds(before + block[: block.index(holder)], depth)

    def _binds(self, block: Iterable[ast.stmt], depth: int) -> bool:
        """Whether the variable has a value whenever this block runs to its end."""
        return any(self._statement_binds(statement, depth) for statement in block)

    def _statement_binds(self, statement: ast.stmt, depth: int) -> bool:
        if isinstance(statement, ast.If):
            return self._binds(statement.body, depth) and (is_guard(statement) or self._binds(statement.orelse, depth))
        if isinstance(statement, ast.Try):
            handled = all(self._binds(handler.body, depth) for handler in statement.handlers)
            tried = self._binds(statement.body + statement.orelse, depth)
            return (tried and handled) or self._binds(statement.finalbody, depth)
        if isinstance(statement, ast.With) and self._binds(statement.body, depth):
            return True
        if isinstance(statement, ast.For | ast.While | ast.Match):
            return False
        if any(statement_of(binding) is statement for binding in self._bindings):
            return True
        if any(_always_runs(load, statement) for load in self._variable.loads):
            return True  # Without a value the program would have stopped there.
        call = getattr(statement, "value", None)
        if isinstance(statement, ast.Raise) or last_name(getattr(call, "func", statement)) in ("exit", "quit"):
            return True  # It never runs to its end.
        if isinstance(statement, ast.Return | ast.Continue | ast.Break):
            return depth == 0
        callees = self._queries.callees(call) if isinstance(call, ast.Call) and depth < MAX_DEPTH else []
        return bool(callees) and all(isinstance(item, Target) and self._sets(item.function, depth) for item in callees)

    def _sets(self, function: Scope, depth: int) -> bool:
        node = function.node
        if not isinstance(node, Def) or function.is_generator:
            return False
        for statement in function.body:
            if self._statement_binds(statement, depth + 1):
                return True
            if not isinstance(statement, Definition) and any(isinstance(x, ast.Return) for x in walk(statement)):
                break
        return False


def _always_runs(node: ast.AST, statement: ast.stmt) -> bool:
    if statement_of(node) is not statement or not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return False
    return scope_of(node) is scope_of(statement) and not any(
        isinstance(above, ast.BoolOp | ast.IfExp) for above in ancestors(node)
    )


def happens_during(queries: Queries, change: ast.AST, launch: Launch) -> bool:
    """Whether a change may come after the pool is made and before it is given its last task."""
    callers_of, creation = queries.call_graph.callers_of, launch.site.call
    outlives = _outlives_function(creation)
    making, changing = list(callers_of(creation)) if outlives else [creation], list(callers_of(change))
    uses = [site.call for site in launch.tasks] + _other_uses(creation)
    for made in making:
        home = scope_of(made).enclosing_function
        graph = graph_of(home)
        start = graph.point(made)
        using = {
            graph.point(way) for use in uses for way in callers_of(use) if scope_of(way).enclosing_function is home
        } - {start}
        points = {graph.point(way) for way in changing if scope_of(way).enclosing_function is home} - {start}
        if any(using & {point, *graph.after(point, [start])} for point in points & graph.after(start)):
            return True
    # Where the order is not known: a Pool forks all its workers at once, so they never saw a later change.
    homes = {scope_of(made).enclosing_function for made in making}
    recycles = len(creation.args) > 3 or any(keyword.arg == "maxtasksperchild" for keyword in creation.keywords)
    is_eager = "multiprocessing.Pool" in launch.site.row.call and not recycles
    return outlives and not is_eager and homes.isdisjoint(scope_of(way).enclosing_function for way in changing)


def _outlives_function(creation: ast.Call) -> bool:
    above = parent(creation)
    if isinstance(above, ast.Assign):
        is_local = (isinstance(name, ast.Name) and not variable_of(name).is_global for name in above.targets)
        return not all(is_local) or any(not isinstance(parent(use), ast.Call) for use in _other_uses(creation))
    return not isinstance(above, ast.withitem | ast.Attribute)


def _other_uses(creation: ast.Call) -> list[ast.AST]:
    """Where the pool is handed to code that may give it tasks."""
    above = parent(creation)
    targets = above.targets if isinstance(above, ast.Assign) else [getattr(above, "optional_vars", None)]
    loads = (load for target in targets if isinstance(target, ast.Name) for load in variable_of(target).loads)
    return [load for load in loads if not isinstance(parent(load), ast.Attribute)]
