"""Where the callable that replaces a function is built, and what becomes of the function's name."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Container, Library, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes.function.forms import Form, computed_defaults, is_wraps
from spawnfix.fixes.shared import copying, discovery
from spawnfix.fixes.shared.closures import Closure, cite, frame_reader, name_variable
from spawnfix.fixes.shared.names import is_vague
from spawnfix.fixes.shared.placement import may_keep_name
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.models.schema import Unpicklable
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Function,
    ancestors,
    assigned_name,
    block_of,
    constant,
    decorations,
    guard_of,
    has_own_lines,
    is_within,
    parameters,
    parent,
    scope_of,
    start_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_LONG_LINE = 100


@dataclass(frozen=True)
class ConstructionSite:
    at: ast.AST | None
    """An expression that the callable replaces, or a statement before which it is assigned to the old name.

    None where the old name's uses can simply mean the module-level function."""
    keeps_name: bool = False
    process: ast.Call | None = None
    """The call whose `args=` can take the captures."""


def choose(
    queries: Queries,
    node: Function,
    closure: Closure,
    copied: list[Variable],
    form: Form,
    is_movable: bool,
    shows_name: bool,
) -> ConstructionSite:
    """`is_movable`: nothing would notice if the callable were built later, or more than once.

    `shows_name`: its frame's name is printed, so it keeps that name wherever it can."""
    obj, variable = queries.object_of(node), name_variable(node)
    _check_recursion(queries, node, closure, form)
    if not variable or (isinstance(node, ast.Lambda) and not (form is Form.FUNCTION and _is_like_def(node, variable))):
        copying.check(queries, obj, copied, node)
        is_bound = form is Form.METHOD and isinstance(node, ast.Lambda) and not parameters(node)
        return ConstructionSite(
            node, process=process_of(queries, node) if is_bound and isinstance(node, ast.Lambda) else None
        )
    if isinstance(node, Def) and variable.is_global:
        kept = [variable_of(parameter) for parameter in computed_defaults(queries, node)]
        _check_inherited(queries, node, [*copied, *kept] if scope_of(node).kind == "function" else kept)
    uses = [load for load in variable.loads if not any(is_within(load, member) for member in closure.members)]
    is_own = _owns_name(queries, node, variable) and not decorations(node)
    is_telling = variable.is_global or shows_name or not is_vague(variable.name)
    may_keep = is_own and is_telling and may_keep_name(queries, variable)
    keeps_name = may_keep and form is Form.FUNCTION
    if form is Form.FUNCTION and is_own and (keeps_name or (all(map(can_rename, uses)) and not variable.is_global)):
        return ConstructionSite(None, keeps_name)
    if (
        variable.is_global
        and scope_of(node).kind == "module"
        and (outside := next((use for use in uses if not guard_of(use)), None))
    ):
        reason = f"`{variable.name}` is also used on {cite(outside)}, so it must keep its name, and it cannot"
        raise Declined(reason, "move it above the guard by hand")
    if isinstance(node, ast.Lambda) or not (is_own and (is_movable or _is_returned_at_once(node, uses))):
        copying.check(queries, obj, copied, node)
        return ConstructionSite(node)
    if not uses:
        return ConstructionSite(None, keeps_name)
    use = uses[0]
    is_single = len(uses) == 1 and scope_of(use) is scope_of(node) and can_rename(use)
    if is_single and _holds(queries, node, copied, use):
        process = process_of(queries, use) if form in (Form.PARTIAL, Form.METHOD) else None
        ends_global = variable.scope is not scope_of(node)  # which is worth a longer line
        if process or ends_global or _has_room(use, copied) or not _holds(queries, node, copied, node):
            wants_name = _is_only_private_name(variable) or (shows_name and form is Form.PARTIAL)
            return ConstructionSite(use, may_keep and wants_name, process)
    first_use = _first_use(node, uses)
    if first_use and not _holds(queries, node, copied, node) and _holds(queries, node, copied, first_use):
        return ConstructionSite(first_use)
    copying.check(queries, obj, copied, node)
    return ConstructionSite(node)


def _is_only_private_name(variable: Variable) -> bool:
    """Of several defs by one name, none keeps it: each is named after its place."""
    namesakes = [other for other in variable.scope.module.definitions if getattr(other, "name", "") == variable.name]
    return variable.name.startswith("_") and len(namesakes) == 1


def _holds(queries: Queries, node: Function, copied: list[Variable], place: ast.AST) -> bool:
    try:
        copying.check(queries, queries.object_of(node), copied, place)
    except Declined:
        return False
    return True


def _has_room(use: ast.Name, copied: list[Variable]) -> bool:
    """Whether the call that builds it fits in the line of its use, or stands at the end, where it can be broken."""
    line = scope_of(use).module.lines[use.lineno - 1].rstrip()
    grown = len(line) + len("partial(_)") + sum(len(variable.name) + 2 for variable in copied)
    return grown <= _LONG_LINE or line.rstrip(",").endswith(use.id)


def _is_returned_at_once(node: Def, uses: list[ast.Name]) -> bool:
    block = block_of(node)
    following = block[block.index(node) + 1 :][:1]
    return len(uses) == 1 and isinstance(parent(uses[0]), ast.Return) and [parent(uses[0])] == following


def _is_like_def(node: ast.Lambda, variable: Variable) -> bool:
    """`name = lambda` that can go away whole, as a nested def would."""
    statement = parent(node)
    if not isinstance(statement, ast.Assign) or not has_own_lines(statement) or len(variable.name) < 3:
        return False
    return variable.scope.kind != "class" and "#" not in scope_of(node).module.lines[(statement.end_lineno or 1) - 1]


def _owns_name(queries: Queries, node: Function, variable: Variable) -> bool:
    """Whether the name means nothing but this function, and nobody looks it up by its text."""
    scope = scope_of(node)
    if len(variable.bindings) > 1 or not (variable.scope is scope or _is_global_in_vain(queries, node, variable)):
        return False
    is_declared = any(isinstance(inner, ast.Nonlocal) and variable.name in inner.names for inner in walk(scope.node))
    return not is_declared and not (scope.kind == "function" and frame_reader(queries, scope.node))


def _is_global_in_vain(queries: Queries, node: Function, variable: Variable) -> bool:
    """`global f` above `def f`, which lets a forked pool find it by name, where only the lines below it use `f`."""
    scope, module = scope_of(node), variable.scope.module
    if not isinstance(node, Def) or not variable.is_global or scope.kind != "function":
        return False
    block = block_of(node)
    below = block[block.index(node) + 1 :]
    if not all(
        is_within(load, node)
        or (scope_of(load).enclosing_function is scope and any(above in below for above in ancestors(load)))
        for load in variable.loads
    ):
        return False
    if any(queries.mentioning(kind.of(variable.name)) for kind in (Mention.IMPORTED, Mention.READ, Mention.SET)):
        return False
    is_spelt = any(constant(part) == variable.name for part in walk(module.tree))
    if is_spelt or module.global_variable("globals").loads or any(discovery.listings(queries, module)):
        return False
    with queries.gaps() as gaps:
        is_read_elsewhere = len(queries.loads(variable)) > len(variable.loads)
        # A call of the function from within would rebind the global before the outer call has used it.
        is_reentered = any(
            way is not node and is_within(way, scope.node) for way in queries.call_graph.callers_of(node)
        )
    return not (is_read_elsewhere or is_reentered or gaps)


def _check_inherited(queries: Queries, node: Def, copied: list[Variable]) -> None:
    """A forked pool finds a global function by name, and has inherited its captures. Each task would copy them."""
    sites = (crossing.site for crossing in queries.crossings(queries.object_of(node)))
    if not copied or all(site.row.when == "spawn" for site in sites if site):
        return
    effects, block = queries.effects, block_of(node)
    own = dict(effects.execution.with_callees(node.body))
    used = {part.attr for part in own if isinstance(part, ast.Attribute)}
    last_use = max((load.lineno for load in variable_of(node).loads), default=node.lineno)
    until_then = (statement for statement in block if node.lineno < statement.lineno <= last_use)
    below = (part for part, _ in effects.execution.with_callees(until_then))
    later = {*own, *(part for part in below if not isinstance(part, ast.Attribute) or part.attr in used)}
    for variable in copied:
        shown = effects.shown_changes_of(variable)
        for_effect = (item for item in effects.changes_of(variable) if isinstance(parent(item.node), ast.Expr))
        changes = (item.node for item in (*shown, *for_effect) if item.node in later)
        if cause := next(changes, None) or _shared_part(queries, variable):
            reason = f"workers inherit `{variable.name}` ({cite(cause)}) once, and would get a new copy with each task"
            raise Declined(reason, f"give `{variable.name}` to the workers through the pool's `initializer`")


def _shared_part(queries: Queries, variable: Variable) -> ast.AST | None:
    """The call that makes what it is a part of, if a copy would not do: shared memory, a map, or a handle's items."""
    makers = (value.node for value in queries.held_by(variable) if isinstance(value, Library | Container))
    pending = [node for node in makers if isinstance(node, ast.Call)]
    for call in pending:
        callees = queries.effects.callees(call)
        has_items = any(row.items for path in callees.paths for row in queries.catalog.rows(Unpicklable, path))
        if has_items or any(row.is_shared_memory for row in callees.rows):
            return call
        values = (value for part in walk(call) if isinstance(part, ast.expr) for value in queries.values(part))
        made = dict.fromkeys(value.node for value in values if isinstance(value, Library) and value.node)
        pending += (other for other in made if other not in pending)
    return None


def _check_recursion(queries: Queries, node: Function, closure: Closure, form: Form) -> None:
    variable = name_variable(node)
    mentions = closure.own.get(variable, []) if variable else []
    if not variable or not mentions:
        return
    graph = graph_of(scope_of(node))
    for other in (binding for binding in variable.bindings if binding not in (node, assigned_name(node))):
        if scope_of(other).enclosing_function is not graph.scope or graph.can_follow(node, other):
            reason = f"it calls itself by the name `{variable.name}`, which is rebound on {cite(other)}"
            raise Declined(reason, "use another name there")
    if not all(is_wraps(queries, call) for call in decorations(node)):
        raise Declined("it calls itself through its decorator", "move it to module level with its decorator")
    for name in mentions:
        hidden = [item for item in closure.captures if scope_of(name).resolve(item.name) is not item]
        if form is not Form.CLASS and (not can_rename(name) or hidden):
            raise Declined(f"its call of itself on {cite(name)} cannot be rewritten", "move it to module level by hand")


def _first_use(node: Def, uses: list[ast.Name]) -> ast.stmt | None:
    """The statement of the def's own block that holds its first use, if all uses follow in that block."""
    block = block_of(node)
    later = block[block.index(node) + 1 :]
    holders = [next((above for above in ancestors(use) if above in later), None) for use in uses]
    if not all(holders):
        return None
    first = min((holder for holder in holders if isinstance(holder, ast.stmt)), key=start_of)
    return first if hasattr(first, "body") or has_own_lines(first) else None


def process_of(queries: Queries, use: ast.expr) -> ast.Call | None:
    """`Process(target=name)`, with a plain `args=(...)` or none."""
    keyword = parent(use)
    call = parent(keyword)
    if not (isinstance(keyword, ast.keyword) and keyword.arg == "target" and isinstance(call, ast.Call)):
        return None
    sites = queries.sites(call)
    if not sites or not all(site.row.starts == "start" and not site.target.instance for site in sites):
        return None
    given = {item.arg: item.value for item in call.keywords}
    is_plain = isinstance(given.get("args", ast.Tuple([], ast.Load())), ast.Tuple | ast.List)
    return call if is_plain and None not in given and not call.args else None
