"""Whether the parent may wait for a worker after it has started one."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.library import ITERATORS, library_of
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.effects.repetition import EXITS
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.calls import real_call
from spawnfix.models.schema import Does
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    ancestors,
    call_of,
    is_store,
    is_within,
    parent,
    scope_of,
    variable_of,
)

_LASTING = (ast.Call, ast.While, ast.Await, ast.For, ast.With)
_QUICK = (Does.PURE, Does.LOGS, Does.SHARED)


def waits_after(flow: Flow, sides: Parent, points: Sequence[ast.AST]) -> bool:
    """Whether the code that has one of these may go on to wait for a worker."""
    for point in points:
        function = scope_of(point).enclosing_function
        if isinstance(function.node, ast.Lambda) or function.is_generator or real_call(point):
            return True
        graph, nodes = graph_of(function), evaluated(function.body)
        blocks = (above for above in ancestors(point) if isinstance(above, ast.With))
        contexts = (item.context_expr for block in blocks for item in block.items)
        later = (node for node in nodes if isinstance(node, ast.Call | ast.While | ast.Await) and node not in points)
        is_receiver = any(isinstance(above, ast.Attribute) and call_of(above) for above in ancestors(point))
        if is_receiver or not all(_is_file(flow, context) for context in contexts):
            return True
        if any(graph.can_follow(point, node) and _may_wait(flow, sides, node) for node in later):
            return True
        loops = {above.iter for above in ancestors(point) if isinstance(above, ast.For)}
        names = (node for node in nodes if isinstance(node, ast.Name) and not is_store(node) and node not in loops)
        if any(graph.can_follow(point, node) and _is_lazy(sides, node) for node in names):
            return True
    return False


def _may_wait(flow: Flow, sides: Parent, node: ast.AST) -> bool:
    """Whether it may last until a worker has loaded its arguments."""
    reached = (each for each, _ in sides.effects.execution.with_callees([node]))
    inner = [each for each in reached if not is_within(each, node) or each is node]
    return any(_takes_time(flow, sides, each) for each in inner if isinstance(each, _LASTING))


def _takes_time(flow: Flow, sides: Parent, node: ast.AST) -> bool:
    """By itself. A loop or a `with` may, and so may a call of which nothing is known."""
    if not isinstance(node, ast.Call):
        return True
    if any(not site.row.waits for site in flow.sites.of(node)):
        return False
    if any(path.endswith("Process().start") for path in flow.inference.calls.paths(node)):
        return False
    callees, prompt = sides.effects.callees(node), sides.inference.program.conventions.prompt_calls
    if callees.paths and all(path in EXITS or path in prompt for path in callees.paths):
        return False
    is_quick = all(row.does in _QUICK or row.of == "output" or row.changes for row in callees.rows)
    return bool(callees.unmodelled) or not is_quick


def _is_lazy(sides: Parent, name: ast.Name) -> bool:
    """Whether it may be an iterator, whose next item may have to come from a worker."""
    if not (ITERATORS - {"builtins.open()"}).isdisjoint(sides.effects.library.types(name)):
        return True
    makers = [getattr(parent(binding), "value", None) for binding in variable_of(name).bindings]
    targets = (
        target for call in makers if isinstance(call, ast.Call) for target in sides.effects.callees(call).targets
    )
    return any(isinstance(node, ast.GeneratorExp) for node in makers) or any(
        each.function.is_generator for each in targets
    )


def _is_file(flow: Flow, context: ast.expr) -> bool:
    paths = flow.inference.calls.paths(context) if isinstance(context, ast.Call) else []
    return bool(paths) and all(path == "builtins.open" or library_of(path) == "io" for path in paths)
