"""How a global or a class's attribute is handed over: as a copy, or by the statement that makes it again."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from spawnfix.analysis.queries import (
    Change,
    Origin,
    Parent,
    Queries,
    UseKind,
    evaluated,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.initializer import (
    sendable,
    streams,
    targets,
    updates,
    views,
)
from spawnfix.fixes.initializer.items import UpdateMode
from spawnfix.fixes.initializer.launches import Handover
from spawnfix.fixes.initializer.sendable import cite_from
from spawnfix.fixes.initializer.timing import may_come_between
from spawnfix.fixes.shared import options
from spawnfix.rules.kinds import Alteration
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.nodes import (
    is_store,
    is_within,
    module_of,
    scope_of,
)
from spawnfix.syntax.scopes import Variable, is_private


def add_variable(queries: Queries, sides: Parent, variable: Variable, found: Handover) -> None:
    launch, name, home = sides.launch, variable.name, variable.scope.module
    if variable.scope.kind == "function":
        reason = f"`{name}` is a variable of {variable.scope.name}(), which no other code can set"
        raise Declined(reason, f"keep `{name}` in a global instead; then run spawnfix again")
    if is_private(name) and scope_of(launch.site.call).mangler:
        reason = f"the launch stands in a class, within which Python would take `{name}` for another name"
        raise Declined(reason, f"rename it to `_{name.lstrip('_')}`; then run spawnfix again")
    changes = [change for change in queries.effects.changes_of(variable) if change.is_shown or change.rebinds]
    deletions = filter(_is_deletion, (change.node for change in changes if change.rebinds))
    if (deletion := next(deletions, None)) and any(map(sides.is_on_import, variable.bindings)):
        reason = f"{cite_from(deletion, home)} deletes `{name}`, which a worker would still have"
        raise Declined(reason, f"set `{name}` to None instead; then run spawnfix again")
    if _add_view(queries, sides, variable, changes, found):
        return
    stream = streams.looked_up(queries, sides, variable, found.place)
    if stream and _is_bound(queries, variable, changes, [launch.site.call]):
        found.items.append(stream)
        return
    needed = _options_read(queries, sides, variable, changes, found.place)
    found.assumes = sendable.check(queries, sides, variable, changes, is_whole=not needed) or found.assumes
    found.needs += sendable.classes_to_fix(queries, variable)
    mode = updates.update_mode(queries, sides, variable, changes)
    if mode is not UpdateMode.REBIND and _has_twin(queries, sides, variable):
        found.assumes = f"`{name}` need not be the very object that a worker gets as an argument, or within another"
    own = (change.node for change in changes if not change.rebinds)
    removals = (node for node, _ in queries.effects.execution.with_callees(own) if _removes_attribute(queries, node))
    if mode in (UpdateMode.ATTRIBUTES, UpdateMode.ITEMS_AND_ATTRIBUTES) and (removal := next(removals, None)):
        reason = f"{cite_from(removal, home)} removes an attribute of `{name}`, which a worker would still have"
        raise Declined(reason, "set that attribute to None instead; then run spawnfix again")
    in_parent = [
        change for change in changes if change.node not in sides.worker.nodes or len(sides.ways_to(change.node)) > 1
    ]
    tasks: list[ast.AST] = [task.call for task in launch.tasks if launch.site.row.lazy]
    for change in in_parent:  # Fork starts an executor's workers with its first task, and spawn as they are needed.
        if tasks and may_come_between(sides, change.node, tasks):
            reason = f"`{name}` may change ({cite_from(change.node, home)}) while the pool is in use"
            raise Declined(reason, f"pass `{name}` to the task as an argument")
    item = targets.spelled(queries, variable, found.place, mode)
    if workers_skip(module_of(found.place)) and variable.is_global and item.target.count(".") and not item.new_import:
        found.home, item = (home, item.target.rpartition(".")[0]), replace(item, target=name)
    is_bound = _is_bound(queries, variable, changes, [launch.site.call])
    starts = launch.launch_points if launch.site.row.starts == "start" else []
    is_optional = not (is_bound or (starts and _is_bound(queries, variable, changes, starts)))
    found.items.append(replace(item, is_optional=is_optional, options=needed))
    root = (found.home[1] if found.home else item.target).partition(".")[0]
    is_hidden = not scope_of(launch.site.call).resolve(root).is_global
    is_rebound = any(
        change.rebinds and may_come_between(sides, change.node, [launch.site.call]) for change in in_parent
    )
    ways = (way for change in in_parent for way in sides.ways_to(change.node))
    is_in_arguments = not set(evaluated([launch.site.call])[1:]).isdisjoint(ways)
    others = (change.node for change in queries.effects.changes_of(variable) if needed)
    found.is_late |= any(may_come_between(sides, node, [launch.site.call]) for node in others)
    found.is_late = found.is_late or not is_bound or is_hidden or is_rebound or is_in_arguments


def _options_read(
    queries: Queries, sides: Parent, variable: Variable, changes: list[Change], place: ast.AST
) -> tuple[str, ...]:
    """Empty unless it is a parsed command line with an open file, of which workers read only other options."""
    loads, is_own = queries.loads(variable), variable.is_global and variable.scope.module is module_of(place)
    if not (is_own and loads and (parse := options.parsing_call(queries, loads[0]))) or workers_skip(module_of(place)):
        return ()
    is_rebound = updates.update_mode(queries, sides, variable, changes) is UpdateMode.REBIND
    is_bound = _is_bound(queries, variable, changes, [sides.launch.site.call])
    return options.needed(queries, sides, parse, loads) if is_rebound and is_bound else ()


def _has_twin(queries: Queries, sides: Parent, variable: Variable) -> bool:
    """Whether its object may be sent too, and is changed or told by its identity. A refill leaves a worker two."""
    sent, altered = set[ast.AST](), queries.parent_state.altered
    with queries.gaps():  # What is missed is not handed over.
        others = {each.variable for each in queries.parent_state.of(sides.launch)} - {variable}
    for value, obj in updates.objects_in(queries, variable).items():
        node = getattr(value, "node", obj.node)
        is_kept = any(not sides.runs_on_import(edge.node) for edge in obj.holders)
        if is_kept or altered.is_sent(Origin(node), sides, others):
            if altered.has_plain_equality(value) and obj.used(UseKind.COMPARED):
                return True
            sent.add(node)
    changed = queries.changed_by(sides.worker.nodes) if sent else ()
    return any(getattr(value, "node", None) in sent for value in changed)


def _add_view(queries: Queries, sides: Parent, variable: Variable, changes: list[Change], found: Handover) -> bool:
    """False unless it is a view of shared memory that a worker can make again."""
    altered = queries.parent_state.altered.held_by(variable, sides)
    if not altered or altered.kind is not Alteration.VIEW or workers_skip(module_of(found.place)):
        return False
    steps = views.remade_view(queries, sides, variable, found.place)
    needs_locals = isinstance(found.place, ast.ClassDef) and any(step.item.arguments for step in steps)
    if needs_locals or not any(is_within(altered.node, step.item.statement) for step in steps):
        return False
    if updates.update_mode(queries, sides, variable, changes) is not UpdateMode.REBIND:
        return False
    if any(may_come_between(sides, step.item.statement, [sides.launch.site.call]) for step in steps):
        return False
    for step in steps:
        for other in step.variables:
            add_variable(queries, sides, other, found)
        found.items.append(step.item)
    return True


def _removes_attribute(queries: Queries, change: ast.AST) -> bool:
    if isinstance(change, ast.Call):
        table, name = getattr(change.func, "value", None), getattr(change.func, "attr", "")
        is_vars = isinstance(table, ast.Call) and queries.called_paths(table) == ["builtins.vars"]
        is_popped = name in ("pop", "clear") and (is_vars or getattr(table, "attr", "") == "__dict__")
        return is_popped or "builtins.delattr" in queries.called_paths(change)
    is_replaced = is_store(change) and getattr(change, "attr", "") == "__dict__"
    return is_replaced or (isinstance(change, ast.Attribute) and isinstance(change.ctx, ast.Del))


def _is_deletion(store: ast.AST) -> bool:
    return isinstance(getattr(store, "ctx", None), ast.Del)


def _is_bound(queries: Queries, variable: Variable, changes: list[Change], places: Iterable[ast.AST]) -> bool:
    stores = [change.node for change in changes if change.rebinds and change.is_shown]
    if any(map(_is_deletion, stores)):
        return False
    if not variable.is_global and variable.bindings:
        return True
    assignment = queries.effects.definite_assignment(stores, queries.calls_of)
    return all(assignment.holds_at(place, variable.scope.module.scope) for place in places)
