"""Finds the statement that a worker can run again to get the parent's logging, settings or patches."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from spawnfix.analysis.queries import Constant, Container, Fails, Parent, Queries, evaluated, library_of, made_anew
from spawnfix.fixes.initializer.items import SetUp
from spawnfix.models.schema import Does, Parameter
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    assigned_name,
    block_of,
    constant,
    has_own_lines,
    is_guard,
    is_store,
    is_within,
    module_of,
    parent,
    root_of,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable, is_private

_PLAIN_OPTIONS = ("level", "format", "datefmt", "style", "force")
_CONFIGURE = "logging.config.dictConfig"
_LOG_FILE_MODES = {"logging.basicConfig": Parameter("filemode"), "logging.FileHandler": Parameter("mode", 1)}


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


def remade_view(queries: Queries, sides: Parent, view: Variable, place: ast.AST) -> list[Repeated]:
    """The statements by which a worker can make its own view of the shared memory, once it is given that."""
    changes = [change for change in queries.effects.changes_of(view) if change.is_shown]
    statements = [parent(change.node) for change in changes if change.rebinds]
    making = [item for item in statements if not isinstance(getattr(item, "value", None), ast.Constant)]
    is_reshaped = any(isinstance(change.node, ast.Attribute) for change in changes)
    if not view.is_global or view.scope.module is not module_of(place) or is_reshaped:
        return []
    found = []
    for statement in making:
        if not isinstance(statement, ast.Assign) or len(statement.targets) > 1 or not has_own_lines(statement):
            return []
        is_passed = statement in view.scope.body or statement in _before_launch(sides, statement)
        is_beside = parent(statement) is parent(making[0]) and isinstance(statement.targets[0], ast.Name)
        if not (is_passed and is_beside and _only_views(queries, statement.value)):
            return []
        names = (variable_of(node) for node in evaluated([statement.value]) if isinstance(node, ast.Name))
        read = [variable for variable in dict.fromkeys(names) if variable is not view]
        if any(_may_follow(sides, node, statement) for variable in read for node in _rebindings(queries, variable)):
            return []
        local = [variable for variable in read if not variable.is_global]
        if not all(_can_be_sent(queries, sides, variable) for variable in local):
            return []
        item = SetUp(statement, tuple(variable.name for variable in local), binds=view.name)
        found.append(Repeated(item, [each for each in read if each.is_global and _differs(queries, sides, each)], True))
    return found


def _only_views(queries: Queries, value: ast.expr) -> bool:
    calls = [queries.effects.callees(node) for node in evaluated([value]) if isinstance(node, ast.Call)]
    is_known = all(callees.rows and not callees.targets and not callees.unmodelled for callees in calls)
    if not isinstance(value, ast.Call) or not all(row.gives == "part" for row in calls[0].rows):
        return False
    return is_known and all(row.does is Does.PURE or row.arrives == "view" for each in calls for row in each.rows)


def _rebindings(queries: Queries, variable: Variable) -> list[ast.AST]:
    changes = queries.effects.changes_of(variable)
    return [change.node for change in changes if change.rebinds and not isinstance(change.node, ast.arg | ast.alias)]


def _differs(queries: Queries, sides: Parent, variable: Variable) -> bool:
    """Whether a spawned worker's own imports do not give it the parent's value."""
    own = (change for change in queries.effects.changes_of(variable) if change.is_shown)
    return not all(sides.is_on_import(change.node) for change in own) or made_anew(sides, variable) is not None


def attribute_of_function(queries: Queries, sides: Parent, stores: Sequence[ast.AST], place: ast.AST) -> str | None:
    """`work.queue`, if the parent surely sets that on a top-level function of this file, to what can be sent."""
    match stores:
        case [ast.Attribute(ast.Name() as owner, name) as store] if not is_private(name):
            function, statement = variable_of(owner), statement_of(store)
            is_plain = [type(binding) for binding in function.bindings] == [ast.FunctionDef]
            is_own = scope_of(sides.launch.site.call).resolve(owner.id) is function and function.is_global
            if not (
                is_plain
                and is_own
                and sides.is_on_import(function.bindings[0])
                and module_of(place) is module_of(store)
            ):
                return None
            if not isinstance(statement, ast.Assign) or statement not in _before_launch(sides, store):
                return None
            made = isinstance(statement.value, ast.Call) and queries.effects.callees(statement.value).does(Does.SHARED)
            candidate = queries.candidate_at(statement.value)
            is_data = queries.effects.is_immutable(statement.value)
            return (
                f"{owner.id}.{name}"
                if (made or is_data) and not (candidate and candidate.fails is Fails.ALWAYS)
                else None
            )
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
    if effects.obstacle_to_repeating(
        statement, (Does.SETUP, Does.LOGGING, Does.ENSURES, Does.PROBES)
    ) or not has_own_lines(statement):
        return None
    if touched.process_changes or not all(_only_appends(queries, sides, call) for call in touched.calls):
        return None
    if not all(
        _only_decides_on_folder(queries, call) for call in touched.calls if effects.callees(call).does(Does.PROBES)
    ):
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
    is_forced |= any(effects.callees(call).paths == [_CONFIGURE] for call in touched.calls)
    is_idempotent = is_simple and not reads_target and not is_forced and not any(row.of == "addition" for row in rows)
    return Repeated(SetUp(statement, tuple(variable.name for variable in local), test), handed, is_idempotent)


def _only_appends(queries: Queries, sides: Parent, call: ast.Call) -> bool:
    """Whether any log file that it opens is one to which a worker may add, and which it finds by the same path."""
    callees = queries.effects.callees(call)
    if not any(row.of in ("file", "file handler") for row in callees.rows):
        return True
    if callees.paths == [_CONFIGURE]:
        return bool(call.args) and _configures_console(queries, call.args[0])
    mode = _LOG_FILE_MODES.get(callees.paths[0]) if len(callees.paths) == 1 else None
    if not mode or any(part == "folder" for (part, _), _ in sides.process_changes):
        return False
    return all(value in (Constant("a"), Constant("a+")) for value in queries.given(call, mode))


def _configures_console(queries: Queries, configuration: ast.expr) -> bool:
    """Whether it is written out as a dict that never changes, and whose handlers all print."""
    match queries.values(configuration):
        case [Container(ast.Dict() as display)]:
            name = assigned_name(display)
            if display is not configuration and not (
                name and len(queries.effects.shown_changes_of(variable_of(name))) == 1
            ):
                return False
            tables = [node for node in evaluated([display]) if isinstance(node, ast.Dict)]
            entries = [
                (constant(key), value) for table in tables for key, value in zip(table.keys, table.values, strict=True)
            ]
            handlers = (value for key, value in entries if key == "handlers")
            is_written = all(isinstance(table, ast.List) or _has_only_dicts(table) for table in handlers)
            classes = {constant(value) for key, value in entries if key in ("class", "()", None)}
            return is_written and classes <= {"logging.StreamHandler", "logging.NullHandler"}
    return False


def _has_only_dicts(table: ast.expr) -> bool:
    return isinstance(table, ast.Dict) and all(isinstance(value, ast.Dict) for value in table.values)


def _only_decides_on_folder(queries: Queries, probe: ast.Call) -> bool:
    """As in `if not os.path.exists(folder): os.makedirs(folder)`."""
    match statement_of(probe):
        case ast.If(_, [ast.Expr(ast.Call() as call)], []):
            return queries.effects.callees(call).does(Does.ENSURES)
    return False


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
    changes = [change.node for change in queries.effects.changes_of(variable) if change.is_shown]
    later = (node for node in changes if not isinstance(node, ast.arg) and _may_follow(sides, node, statement))
    return _can_be_sent(queries, sides, variable) and not any(later)


def _can_be_sent(queries: Queries, sides: Parent, local: Variable) -> bool:
    is_visible = scope_of(sides.launch.site.call).resolve(local.name) is local
    is_data = not any(
        isinstance(node, Definition | ast.alias) or node is local.scope.receiver for node in local.bindings
    )
    return is_visible and is_data and not any(item.fails is Fails.ALWAYS for item in queries.unpicklable_in(local))
