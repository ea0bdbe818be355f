"""Finds the statement that a worker can run again to get the parent's logging, settings or patches."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from spawnfix.analysis.queries import Parent, Queries, evaluated, library_of
from spawnfix.fixes.initializer.items import SetUp
from spawnfix.models.schema import Does
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    block_of,
    has_own_lines,
    is_guard,
    is_store,
    is_within,
    module_of,
    root_of,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

_PLAIN_OPTIONS = ("level", "format", "datefmt", "style", "force")


class Repeated(NamedTuple):
    item: SetUp
    variables: list[Variable]
    """The globals that it reads, and that only the parent has."""
    is_idempotent: bool


def repeated(
    queries: Queries, sides: Parent, node: ast.AST, wanted: Collection[ast.AST], place: ast.AST
) -> Repeated | None:
    """`wanted` has all the set-up of which `node` is a part. The new code goes above `place`."""
    for statement in _before_launch(sides, node):
        if module_of(statement) is not module_of(place):
            continue
        if found := _judge(queries, sides, statement, None, wanted):
            return found
        ways = sides.ways_to(node)
        if isinstance(statement, ast.If):
            for inner in (inner for inner in statement.body if any(is_within(way, inner) for way in ways)):
                return _judge(queries, sides, inner, statement.test, wanted)
    return None


def overriding_block(queries: Queries, sides: Parent, nodes: Collection[ast.AST]) -> ast.expr | None:
    """Another context manager of the same library, around the launch."""

    def libraries(roots: Iterable[ast.AST]) -> set[str]:
        calls = (node for node in evaluated(roots) if isinstance(node, ast.Call))
        return {library_of(path) for call in calls for path in queries.called_paths(call)} - {"builtins"}

    ours = libraries(nodes) | {library_of(path) for node in nodes for path in queries.paths(root_of(node))}
    blocks = (above for way in sides.launching for above in ancestors(way) if isinstance(above, ast.With))
    managers = (
        item.context_expr for block in blocks for item in block.items if item.context_expr not in sides.launching
    )
    return next((each for each in managers if each not in nodes and not ours.isdisjoint(libraries([each]))), None)


def is_console_only(queries: Queries, calls: Iterable[ast.AST]) -> bool:
    """Whether these calls only set levels, and give the root logger a handler for a standard stream."""
    for call in calls:
        assert isinstance(call, ast.Call)
        paths = queries.effects.callees(call).paths
        others = [item for item in call.keywords if item.arg not in _PLAIN_OPTIONS]
        streams = ({*queries.paths(item.value)} for item in others if item.arg == "stream")
        is_plain = len(others) == sum(stream in ({"sys.stdout"}, {"sys.stderr"}) for stream in streams)
        if paths != ["logging.setLevel"] and not (paths == ["logging.basicConfig"] and is_plain):
            return False
    return True


def _before_launch(sides: Parent, node: ast.AST) -> Iterator[ast.stmt]:
    """The statements that lead to the node, and that every way to the launch has passed."""
    creation = sides.launch.site.call
    launching = list(sides.graph.callers_of(creation))
    for way in sides.ways_to(node):
        home = scope_of(way).enclosing_function
        later = [other for other in launching if scope_of(other).enclosing_function is home]
        callers = (other for other in launching if other is not creation and other not in later)
        outer = [other for other in callers if scope_of(other).enclosing_function.kind == "module"]
        is_only_way = home is scope_of(creation).enclosing_function or (len(sides.scripts) == 1 and len(outer) <= 1)
        for step in (step for step in (way, *ancestors(way)) if isinstance(step, ast.stmt)):
            if step is home.node or is_guard(step) or not later or not is_only_way:
                break
            following = block_of(step)[block_of(step).index(step) + 1 :]
            if all(any(holder in following for holder in (other, *ancestors(other))) for other in later):
                yield step
                break


def _judge(
    queries: Queries, sides: Parent, statement: ast.stmt, test: ast.expr | None, wanted: Collection[ast.AST]
) -> Repeated | None:
    effects = queries.effects
    touched = effects.of(statement)
    rows = [row for call in touched.calls for row in effects.callees(call).rows]
    if effects.obstacle_to_repeating(statement, (Does.SETUP, Does.LOGGING)) or not has_own_lines(statement):
        return None
    if any(row.of in ("file", "file handler") for row in rows) or touched.process_changes:
        return None
    if test and (effects.obstacle_to_repeating(test) or effects.of(test).changes or test.lineno != test.end_lineno):
        return None
    own = evaluated(filter(None, [statement, test]))
    if any(isinstance(node, ast.Return | ast.Break | ast.Continue | ast.Lambda | Definition) for node in own):
        return None
    if any(isinstance(node, ast.Name) and is_store(node) for node in own) or _has_long_string(own):
        return None
    if any(change.is_shown and change.node not in wanted for change in touched.changes.values()):
        return None
    names = dict.fromkeys(variable_of(node) for node in own if isinstance(node, ast.Name))
    local = [variable for variable in names if not variable.is_global]
    if any(load in map(root_of, touched.patches) for variable in local for load in variable.loads):
        return None  # A worker would change its copy of the library's object.
    if not all(_is_at_hand(queries, sides, variable, statement) for variable in local):
        return None
    handed = []
    for variable in {**touched.reads, **(effects.of(test).reads if test else {})}:
        changes = [
            change.node for change in effects.changes_of(variable) if change.is_shown and change.node not in wanted
        ]
        if variable.is_global and not all(map(sides.is_on_import, changes)):
            if any(isinstance(node, Definition | ast.alias) or _may_follow(sides, node, statement) for node in changes):
                return None
            handed.append(variable)
    is_simple = isinstance(statement, ast.Expr | ast.Assign) and all(node in own for node in touched.nodes)
    reads_target = any(isinstance(patch, ast.Attribute) and _is_read(patch, own) for patch in touched.patches)
    is_forced = any(keyword.arg == "force" for call in touched.calls for keyword in call.keywords)
    is_idempotent = is_simple and not reads_target and not is_forced and not any(row.of == "addition" for row in rows)
    return Repeated(SetUp(statement, tuple(variable.name for variable in local), test), handed, is_idempotent)


def _has_long_string(nodes: list[ast.AST]) -> bool:
    """Its lines could not be indented anew."""
    return any(isinstance(node, ast.Constant | ast.JoinedStr) and node.lineno != node.end_lineno for node in nodes)


def _is_read(patch: ast.Attribute, nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == patch.attr and node is not patch for node in nodes)


def _may_follow(sides: Parent, change: ast.AST, statement: ast.stmt) -> bool:
    for first in sides.graph.callers_of(statement):
        home = scope_of(first).enclosing_function
        ways = (way for way in sides.ways_to(change) if scope_of(way).enclosing_function is home)
        if any(graph_of(home).can_follow(first, way) for way in ways):
            return True
    return False


def _is_at_hand(queries: Queries, sides: Parent, variable: Variable, statement: ast.stmt) -> bool:
    """Whether the launch can send a local variable, with the value that the statement saw."""
    if (
        scope_of(sides.launch.site.call).resolve(variable.name) is not variable
        or variable.scope.receiver in variable.bindings
    ):
        return False
    changes = [change.node for change in queries.effects.changes_of(variable) if change.is_shown]
    if any(isinstance(node, Definition | ast.alias) for node in changes) or queries.unpicklable_in(variable):
        return False
    return not any(_may_follow(sides, node, statement) for node in changes if not isinstance(node, ast.arg))
