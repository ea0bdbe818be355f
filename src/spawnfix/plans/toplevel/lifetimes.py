"""When a global has a value, and whether it keeps that value for as long as a pool is in use."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.control import graph_of
from spawnfix.analysis.launches import Launch
from spawnfix.analysis.nodes import (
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
)
from spawnfix.analysis.outline import last_name
from spawnfix.analysis.scopes import Scope, Variable
from spawnfix.analysis.survey import Survey
from spawnfix.analysis.values import Target

MAX_DEPTH = 6


class Boundness:
    """Unlike the control-flow graph it looks across calls, and knows that the parent enters every main guard."""

    def __init__(self, survey: Survey, variable: Variable) -> None:
        self._evaluator = survey.evaluator
        self._variable = variable
        self._bindings = [*variable.bindings, *survey.evaluator.references.module_attributes(variable, "^")]

    def holds_at(self, node: ast.AST, depth: int = 0) -> bool:
        if any(isinstance(getattr(binding, "ctx", None), ast.Del) for binding in self._bindings):
            return False
        home, module = scope_of(node).home, self._variable.scope.module
        for step in (node, *ancestors(node)):
            if step is home.node:
                break
            if isinstance(step, ast.stmt):
                block = block_of(step)
                if self._binds(block[: block.index(step)], depth):
                    return True
                if (
                    step in getattr(parent(step), "orelse", ())
                    and isinstance(tried := parent(step), ast.Try)
                    and self._binds(tried.body, depth)
                ):
                    return True
            if (
                isinstance(step, ast.For | ast.With)
                and not any(is_within(node, part) for part in _header(step))
                and any(statement_of(binding) is step for binding in self._bindings)
            ):
                return True
        if home is module.scope:
            return False
        frames = self._evaluator.references.frames(home) if home.kind == "function" and depth < MAX_DEPTH else []
        calls = [frame.call for frame in frames if frame.call and not is_within(frame.call, home.node)]
        if calls:
            return all(self.holds_at(call, depth + 1) for call in calls)
        return self._binds([statement for statement in module.tree.body if not is_guard(statement)], depth)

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
        call = getattr(statement, "value", None)
        if isinstance(statement, ast.Raise) or last_name(getattr(call, "func", statement)) in ("exit", "quit"):
            return True  # It never runs to its end.
        if isinstance(statement, ast.Return | ast.Continue | ast.Break):
            return depth == 0
        callees = self._evaluator.calls.callees(call) if isinstance(call, ast.Call) and depth < MAX_DEPTH else []
        return bool(callees) and all(isinstance(item, Target) and self._sets(item.function, depth) for item in callees)

    def _sets(self, function: Scope, depth: int) -> bool:
        node = function.module.open(function).node
        if not isinstance(node, Def) or function.is_generator:
            return False
        for statement in node.body:
            if self._statement_binds(statement, depth + 1):
                return True
            if not isinstance(statement, Definition) and any(isinstance(x, ast.Return) for x in ast.walk(statement)):
                break
        return False


def _header(statement: ast.For | ast.With) -> list[ast.AST]:
    return [statement.iter] if isinstance(statement, ast.For) else [*statement.items]


def happens_during(survey: Survey, change: ast.AST, launch: Launch) -> bool:
    """Whether a change may come after the pool is made and before it is given its last task."""
    ways_to = survey.graph.ways_to
    creation = launch.site.call
    making, changing = list(ways_to(creation)), list(ways_to(change))
    uses = [site.call for site in launch.tasks] + _other_uses(creation)
    for made in making:
        home = scope_of(made).home
        if isinstance(home.node, ast.Lambda):
            continue
        graph = graph_of(home)
        start = graph.point(made)
        using = {graph.point(way) for use in uses for way in ways_to(use) if scope_of(way).home is home} - {start}
        for point in (graph.point(way) for way in changing if scope_of(way).home is home):
            if (
                point is not start
                and point in graph.after(start)
                and not using.isdisjoint({point, *graph.after(point, [start])})
            ):
                return True
    homes = {scope_of(made).home for made in making}
    outlives = any(homes.isdisjoint(scope_of(way).home for way in ways_to(use)) for use in uses)
    is_ordered = any(scope_of(way).home in homes for way in changing)
    is_kept = isinstance(above := parent(creation), ast.Assign) and not all(
        isinstance(target, ast.Name) and variable_of(target).scope is scope_of(creation) for target in above.targets
    )
    return not is_ordered and (outlives or is_kept or isinstance(above, ast.Return))


def _other_uses(creation: ast.Call) -> list[ast.AST]:
    """Where the pool is handed to code that may give it tasks."""
    above = parent(creation)
    targets = above.targets if isinstance(above, ast.Assign) else [getattr(above, "optional_vars", None)]
    loads = (load for target in targets if isinstance(target, ast.Name) for load in variable_of(target).loads)
    return [load for load in loads if not isinstance(parent(load), ast.Attribute)]
