"""The rule for a launch's lambda that only calls a function with values that are at hand."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, FunctionValue, Queries, receiver_class
from spawnfix.fixes.shared import receivers
from spawnfix.fixes.shared.closures import Closure
from spawnfix.fixes.shared.plan import Plan
from spawnfix.models.schema import Parameter
from spawnfix.syntax.nodes import (
    Def,
    defaults,
    is_literal,
    module_of,
    parameters,
    parent,
    root_of,
    scope_of,
    start_of,
    variable_of,
)


@dataclass(eq=False)
class Forward(Plan):
    launch: ast.Call
    function: ast.expr
    keyword: str
    """The launch's parameter for the function's positional arguments."""
    arguments: list[ast.expr]
    keywords: dict[str, ast.expr]

    @property
    def discards(self) -> list[ast.AST]:
        return [self.culprit.node]


def plan(queries: Queries, culprit: Culprit, closure: Closure) -> Forward | None:
    """The caller answers for the captures being the same when the launch is made as when its worker starts."""
    node, given = culprit.node, parent(culprit.node)
    launch = parent(given)
    if not (isinstance(node, ast.Lambda) and isinstance(given, ast.keyword) and isinstance(launch, ast.Call)):
        return None
    call, slot = node.body, _slot(queries, launch, given)
    lines = module_of(node).lines[node.lineno - 1 : (node.end_lineno or 0) - 1]
    if not slot or not isinstance(call, ast.Call) or closure.imports or any("#" in line for line in lines):
        return None
    presets = {variable_of(parameter): default for parameter, default in defaults(node).items()}
    loads = [load for variable in presets for load in variable.loads]
    are_names = all(isinstance(default, ast.Name) for default in presets.values())
    if len(presets) < len(parameters(node)) or not are_names or (call.keywords and slot.name != "args"):
        return None
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    if not set(loads) <= set(values) or not all(keyword.arg for keyword in call.keywords):
        return None
    if not _is_function(queries, call.func, closure) or not all(
        v in loads or _is_at_hand(queries, v, closure) for v in values
    ):
        return None
    actual = {value: presets[variable_of(value)] if value in loads else value for value in values}
    keywords = {str(keyword.arg): actual[keyword.value] for keyword in call.keywords}
    return Forward(culprit, launch, call.func, slot.name, [actual[value] for value in call.args], keywords)


def _slot(queries: Queries, launch: ast.Call, given: ast.keyword) -> Parameter | None:
    """The parameter through which the launch passes arguments to this function, if it is still free."""
    sites = queries.sites(launch)
    if len(sites) != 1 or sites[0].target.instance or any(isinstance(item, ast.Starred) for item in launch.args):
        return None
    site, row = sites[0], sites[0].row
    if row.initializer and given.arg == row.initializer[0].name:
        slots = [row.initializer[1]]
    elif row.starts == "start" and [part.name for part in row.pickles] == [given.arg, "args", "kwargs"]:
        slots = list(row.pickles[1:])
    else:
        return None
    is_free = all(keyword.arg for keyword in launch.keywords) and not any(map(site.argument, slots))
    return slots[0] if is_free and queries.paths(launch.func) else None


def _is_function(queries: Queries, callee: ast.expr, closure: Closure) -> bool:
    """Whether it is the same callable now as in the worker, and is sent by name or as a capture is."""
    if isinstance(callee, ast.Attribute) and (cls := receiver_class(callee.value)):
        return receivers.is_plain_method(queries, cls, callee.attr)
    root = root_of(callee)
    if not isinstance(root, ast.Name):
        return False
    variable = variable_of(root)
    if variable in closure.captures:
        return root is callee
    if not variable.bindings:
        return root is callee and root.id == "print"
    # A library's callable may be a method of some hidden object, which would go along as a copy.
    is_own = all(
        isinstance(value, FunctionValue) and _is_importable(queries, value) for value in queries.values(callee)
    )
    own_lambda = scope_of(callee).node  # The name is now looked up where that stood.
    ways = (way for way in queries.call_graph.callers_of(own_lambda) if module_of(way) is variable.scope.module)
    tops = (way for way in ways if scope_of(way).enclosing_function.kind == "module")
    is_defined = is_own and all(start_of(variable.bindings[0]) < start_of(way) for way in tops)
    return is_defined and variable.is_global and queries.effects.is_constant(variable)


def _is_importable(queries: Queries, function: FunctionValue) -> bool:
    node = function.scope.node
    is_plain = isinstance(node, Def) and not node.decorator_list and scope_of(node).kind == "module"
    return is_plain and queries.effects.is_constant(variable_of(node))


def _is_at_hand(queries: Queries, value: ast.expr, closure: Closure) -> bool:
    if isinstance(value, ast.Attribute) and receiver_class(value.value):
        return variable_of(value.value) in closure.captures and receivers.is_final_field(queries, value)
    return is_literal(value) or (isinstance(value, ast.Name) and variable_of(value) in closure.captures)
