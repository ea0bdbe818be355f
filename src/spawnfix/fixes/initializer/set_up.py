"""Finds the statement that a worker can run again to get the parent's logging, settings or patches."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from spawnfix.analysis.queries import Fails, Library, Parent, Queries, evaluated, library_of, overlap, real_call
from spawnfix.fixes.initializer.items import SetUp
from spawnfix.fixes.initializer.log_handlers import CONFIGURE, only_appends
from spawnfix.models.schema import Does, Unpicklable
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    block_of,
    call_of,
    has_own_lines,
    is_guard,
    is_store,
    is_within,
    module_of,
    parent,
    root_of,
    scope_of,
    start_of,
    statement_of,
    value_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable, is_private

_SETTING_UP = (Does.SETUP, Does.LOGGING, Does.ENSURES, Does.PROBES)


class Repeated(NamedTuple):
    item: SetUp
    variables: list[Variable]
    """The globals that it reads, and that only the parent has."""
    is_idempotent: bool


def repeated(
    queries: Queries, sides: Parent, node: ast.AST, wanted: Collection[ast.AST], place: ast.AST
) -> Repeated | None:
    """`wanted` has all the set-up of which `node` is a part. The new code goes above `place`."""
    for statement in before_launch(sides, node):
        if module_of(statement) is not module_of(place):
            continue
        ways, home = sides.ways_to(node), scope_of(statement).enclosing_function
        others = (way for way in ways if scope_of(way).enclosing_function is home and not is_within(way, statement))
        if any(graph_of(home).can_follow(statement, way) and sides.sets_before_launch(way) for way in others):
            continue  # A later call may set it otherwise.
        if found := _judge(queries, sides, statement, None, wanted):
            return found
        if isinstance(statement, ast.If):
            for inner in (inner for inner in statement.body if any(is_within(way, inner) for way in ways)):
                return _judge(queries, sides, inner, statement.test, wanted)
    return None


def ends_otherwise_again(queries: Queries, steps: Sequence[SetUp]) -> bool:
    """Whether a step acts only the first time, and so would leave in force what an earlier one sets once more."""
    later = sorted((step.statement for step in steps), key=start_of)[1:]
    calls = (call for statement in later for call in queries.effects.of(statement).calls)
    return any(queries.effects.callees(call).paths == ["logging.basicConfig"] for call in calls)


def attribute_of_function(queries: Queries, sides: Parent, stores: Sequence[ast.AST], place: ast.AST) -> str | None:
    """`work.queue`, if the parent surely sets that on a top-level function of this file, to what can be sent."""
    store = stores[0]
    if stores[1:] or not (isinstance(store, ast.Attribute) and isinstance(store.value, ast.Name)):
        return None
    function, statement = variable_of(store.value), statement_of(store)
    if [type(binding) for binding in function.bindings] != [ast.FunctionDef] or is_private(store.attr):
        return None
    is_visible = scope_of(sides.launch.site.call).resolve(function.name) is function
    is_set = sides.is_on_import(function.bindings[0]) and statement in before_launch(sides, store)
    if not (is_visible and is_set and module_of(place) is module_of(store) and (value := value_of(statement))):
        return None
    return ast.unparse(store) if _is_sendable(queries, value) else None


def _is_sendable(queries: Queries, value: ast.expr) -> bool:
    """Immutable data, or something that is made for processes to share."""
    if (candidate := queries.candidate_at(value)) and candidate.fails is Fails.ALWAYS:
        return False
    is_shared = isinstance(value, ast.Call) and queries.effects.callees(value).does(Does.SHARED)
    return is_shared or queries.effects.is_immutable(value)


def is_for_another_thread(queries: Queries, sides: Parent, nodes: Collection[ast.AST]) -> bool:
    """Whether it sets the context of `decimal`, and a thread that the program starts leads to the launch."""
    calls = (call for node in nodes for call in queries.effects.of(statement_of(node)).calls)
    is_per_thread = any(library_of(path) == "decimal" for call in calls for path in queries.effects.callees(call).paths)
    return is_per_thread and any(map(real_call, sides.launching))


def undoing_call(queries: Queries, sides: Parent, nodes: Collection[ast.AST]) -> ast.Call | None:
    """A call that may set the same standard library otherwise, in a way that no model tells."""
    callees, library = queries.effects.callees, queries.effects.library
    ours = {library_of(path) for node in nodes if isinstance(node, ast.Call) for path in callees(node).paths}
    ours |= {
        library_of(kind) for node in nodes if isinstance(node, ast.Attribute) for kind in library.types(node.value)
    }
    ours &= sys.stdlib_module_names
    actions = (node for node in sides.own_nodes() if isinstance(node, ast.Call) and isinstance(parent(node), ast.Expr))
    for call in (call for call in actions if call not in nodes):
        paths = [*callees(call).library_calls]
        paths += library.types(call.args[0]) if callees(call).paths == ["builtins.setattr"] and call.args else ()
        is_later = not ours.isdisjoint(map(library_of, paths)) and any(
            sides.may_follow(call, statement_of(node)) for node in nodes
        )
        deferred = (node for node, row in library.passed_functions([call]) if row.does is Does.SETUP)
        is_deferred = any(library_of(path) in ours for node in deferred for path in queries.paths(node))
        if (is_later or is_deferred) and sides.sets_before_launch(call):
            return call
    return None


def overriding_block(queries: Queries, sides: Parent, nodes: Collection[ast.AST]) -> ast.expr | None:
    """Another context manager of the same library, around the launch."""

    def libraries(roots: Iterable[ast.AST]) -> set[str]:
        calls = [node for node in evaluated(roots) if isinstance(node, ast.Call)]
        paths = (path for call in calls for path in (*queries.called_paths(call), *queries.paths(call)))
        return set(map(library_of, paths)) - {"builtins"}

    ours = libraries(nodes) | {library_of(path) for node in nodes for path in queries.paths(root_of(node))}
    blocks = (above for way in sides.launching for above in ancestors(way) if isinstance(above, ast.With))
    managers = (
        item.context_expr for block in blocks for item in block.items if item.context_expr not in sides.launching
    )
    return next((each for each in managers if each not in nodes and not ours.isdisjoint(libraries([each]))), None)


def before_launch(sides: Parent, node: ast.AST) -> Iterator[ast.stmt]:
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
    steps = (statement, *_loaded_late(queries, sides, touched.nodes))
    if any(effects.obstacle_to_repeating(step, _SETTING_UP) for step in steps) or not has_own_lines(statement):
        return None
    if touched.process_changes or not all(only_appends(queries, sides, call) for call in touched.calls):
        return None
    if not all(
        _only_decides_on_folder(queries, call) for call in touched.calls if effects.callees(call).does(Does.PROBES)
    ):
        return None
    if test and (effects.obstacle_to_repeating(test) or effects.of(test).changes or test.lineno != test.end_lineno):
        return None
    parts = [*touched.process_reads, *(effects.of(test).process_reads if test else ())]
    changing = (node for part, node in sides.process_changes if overlap([part], parts)) if parts else ()
    if any(sides.may_follow(node, statement) for node in changing):
        return None
    own = evaluated(filter(None, [statement, test]))
    if any(isinstance(node, ast.Return | ast.Break | ast.Continue | ast.Lambda | Definition) for node in own):
        return None
    if any(isinstance(node, ast.Name) and is_store(node) for node in own) or _has_long_string(own):
        return None
    if any(change.is_shown and change.node not in wanted for change in touched.changes.values()):
        return None
    if touched.patches and any(_has_state(queries, node) for node in own if isinstance(node, ast.Call)):
        return None
    names = dict.fromkeys(variable_of(node) for node in own if isinstance(node, ast.Name))
    local = [variable for variable in names if not variable.is_global]
    if any(load in map(root_of, touched.patches) for variable in local for load in variable.loads):
        return None  # A worker would change its copy of the library's object.
    if local and any(row.of == "records" for row in rows):
        return None  # A logger knows its handlers and filters by identity, which a copy lacks.
    if not all(_is_at_hand(queries, sides, variable, statement) for variable in local):
        return None
    handed = []
    for variable in {**touched.reads, **(effects.of(test).reads if test else {})}:
        changes = [
            change.node for change in effects.changes_of(variable) if change.is_shown and change.node not in wanted
        ]
        if variable.is_global and not all(map(sides.is_on_import, changes)):
            if any(isinstance(node, Definition | ast.alias) or sides.may_follow(node, statement) for node in changes):
                return None
            handed.append(variable)
    is_simple = isinstance(statement, ast.Expr | ast.Assign | ast.AnnAssign) and all(
        node in own for node in touched.nodes
    )
    reads_target = any(isinstance(patch, ast.Attribute) and _is_read(patch, own) for patch in touched.patches)
    reads_target |= any(_reads_logger(queries, node) for node in own)
    reads_target |= any(  # A setter that returns the old value serves as a getter too.
        effects.callees(call).does(Does.SETUP) and not isinstance(parent(call), ast.Expr) for call in touched.calls
    )
    is_forced = any(keyword.arg == "force" for call in touched.calls for keyword in call.keywords)
    is_forced |= any(effects.callees(call).paths == [CONFIGURE] for call in touched.calls)
    is_idempotent = (
        is_simple and not reads_target and not is_forced and not any(row.of in ("addition", "records") for row in rows)
    )
    return Repeated(SetUp(statement, tuple(variable.name for variable in local), test), handed, is_idempotent)


def _has_state(queries: Queries, call: ast.Call) -> bool:
    """Whether it makes an iterator or a generator of numbers, which the parent's use moves on."""
    rows = (row for path in queries.called_paths(call) for row in queries.catalog.rows(Unpicklable, path))
    return any(rows) or not {"builtins.iter", "random.Random"}.isdisjoint(queries.called_paths(call))


def _loaded_late(queries: Queries, sides: Parent, nodes: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    """The work of the files that these imports would load, and that a worker has not loaded by itself."""
    imported = (queries.imports.imported_module(node) for node in nodes if isinstance(node, ast.alias))
    for module in dict.fromkeys(each for first in filter(None, imported) for each in queries.imports.loaded_by(first)):
        statements = module.outer.statements if sides.is_loaded_late(module) else ()
        yield from (item for item in statements if not isinstance(item, Definition) and not is_guard(item))


def _only_decides_on_folder(queries: Queries, probe: ast.Call) -> bool:
    """As in `if not os.path.exists(folder): os.makedirs(folder)`."""
    match statement_of(probe):
        case ast.If(_, [ast.Expr(ast.Call() as call)], []):
            return queries.effects.callees(call).does(Does.ENSURES)
    return False


def _reads_logger(queries: Queries, node: ast.AST) -> bool:
    """As `log.level` does, where a set-up builds on what it has set before."""
    if not isinstance(node, ast.Attribute) or queries.effects.library.types(node.value) != {"logging"}:
        return False
    call = call_of(node)
    is_setter = call and queries.effects.callees(call).does(Does.LOGGING, Does.SETUP)
    is_logger = any(isinstance(value, Library) and value.node for value in queries.values(node.value))
    return is_logger and not is_setter


def _has_long_string(nodes: list[ast.AST]) -> bool:
    """Its lines could not be indented anew."""
    return any(isinstance(node, ast.Constant | ast.JoinedStr) and node.lineno != node.end_lineno for node in nodes)


def _is_read(patch: ast.Attribute, nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == patch.attr and node is not patch for node in nodes)


def _is_at_hand(queries: Queries, sides: Parent, variable: Variable, statement: ast.stmt) -> bool:
    """Whether the launch can send a local variable, with the value that the statement saw."""
    changes = [change.node for change in queries.effects.changes_of(variable) if change.is_shown]
    later = (node for node in changes if not isinstance(node, ast.arg) and sides.may_follow(node, statement))
    return can_be_sent(queries, sides, variable) and not any(later)


def can_be_sent(queries: Queries, sides: Parent, local: Variable) -> bool:
    is_visible = scope_of(sides.launch.site.call).resolve(local.name) is local
    is_data = not any(
        isinstance(node, Definition | ast.alias) or node is local.scope.receiver for node in local.bindings
    )
    return is_visible and is_data and not any(item.fails is Fails.ALWAYS for item in queries.unpicklable_in(local))
