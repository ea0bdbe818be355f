"""SF302: a spawned worker opens a lock by its name, which is removed as soon as the parent frees the lock.

`Process.start` lets go of its arguments, and returns before the worker has loaded them.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.waiting import waits_after
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, Origin, UseKind
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import CAPTURE, FieldKind
from spawnfix.analysis.processes.routes import Router
from spawnfix.models.schema import Does
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    ancestors,
    brief,
    constant,
    is_within,
    module_of,
    parent,
    scope_of,
    statement_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


def freed_locks(flow: Flow, router: Router, sides: Parent) -> Iterator[Culprit]:
    launch, starts = sides.launch.site.call, sides.launch.launch_points
    if sides.launch.site.row.starts != "start" or not starts or waits_after(flow, sides, starts):
        return
    is_ending = _ends_script(flow, sides)
    for call in dict.fromkeys(call for call, _ in sides.calls_doing(Does.SHARED) if _has_name(sides, call)):
        lock = flow.follow_far(Origin(call))
        if crossing := router.first(lock, lambda _, site: site.call in sides.launch.starting_calls and site.spawns):
            if function := _freed_by(flow, sides, lock):
                subject = f"{brief(call.func)}(), which is freed when {function.name}() returns,"
                yield Culprit(Code.CANNOT_LOAD, call, subject, crossing=crossing, kind=Defect.FREED_LOCK)
            if is_ending:
                subject = f"{brief(call.func)}(), which is freed as the script ends without waiting,"
                yield Culprit(Code.CANNOT_LOAD, launch, subject, crossing=crossing, kind=Defect.UNJOINED)
                is_ending = False


def _ends_script(flow: Flow, sides: Parent) -> bool:
    """`multiprocessing` frees all locks before it joins the processes that are left. Daemons end there in any case."""
    launch = sides.launch.site.call
    if not sides.scripts or any(any(flow.inference.imports.importers(script)) for script in sides.scripts):
        return False
    homes = {scope_of(way).enclosing_function for way in sides.launching}
    is_followed = all(home.kind == "module" or sides.graph.is_called(home) for home in homes)
    nodes = (node for node in walk(module_of(launch).tree) if not _is_of_other_process(flow, sides, node))
    is_daemon = may_start_daemon(flow.inference, nodes)
    return is_followed and not is_daemon and not waits_after(flow, sides, sides.launching)


def _is_of_other_process(flow: Flow, sides: Parent, node: ast.AST) -> bool:
    """A keyword of a call that does not make this launch's process, or a statement in the body of another class."""
    site, instance = sides.launch.site, sides.launch.site.target.instance
    if isinstance(node, ast.keyword):
        return parent(node) is not site.call and not instance
    is_member = isinstance(node, ast.Name) and scope_of(node).kind == "class"
    return is_member and not (instance and scope_of(node) in flow.inference.classes.lineage(instance.cls))


def may_start_daemon(inference: Inference, nodes: Iterable[ast.AST]) -> bool:
    """A daemon thread does not count."""
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "daemon":
            owners = inference.paths(parent(node))
        elif isinstance(node, ast.Attribute) and node.attr == "daemon":
            owners = inference.paths(node.value)
        elif isinstance(node, ast.keyword) and not node.arg:
            owners = inference.paths(parent(node))
            if not any(path.endswith("Process()") for path in owners):
                continue
        elif "daemon" in (last_name(node), constant(node)):
            owners = []
        else:
            continue
        if not owners or any(library_of(path) != "threading" for path in owners):
            return True
    return False


def _has_name(sides: Parent, call: ast.Call) -> bool:
    is_bare = any(keyword.arg == "lock" and constant(keyword.value) is False for keyword in call.keywords)
    makers = sides.inference.program.conventions.named_locks
    return not is_bare and any(path in makers for path in sides.inference.calls.paths(call))


def _freed_by(flow: Flow, sides: Parent, lock: AbstractObject) -> Scope | None:
    """The outermost function that has it on the way to the start, if none of those waits or passes it back."""
    if not (uses := _uses_in_parent(flow, sides, lock)):
        return None
    owners = {scope_of(node).enclosing_function for node in uses}
    ways = [way for way in sides.launching if scope_of(way).enclosing_function in owners]
    homes = [scope_of(way).enclosing_function for way in ways]
    returned = (node for node in uses if isinstance(statement_of(node), ast.Return) and not _call_given(node))
    if any(scope_of(node).enclosing_function in homes for node in returned) or waits_after(flow, sides, ways):
        return None
    return homes[-1] if homes and all(owner.kind == "function" and not owner.is_generator for owner in owners) else None


def _uses_in_parent(flow: Flow, sides: Parent, lock: AbstractObject) -> list[ast.AST]:
    """All that names it or what holds it. There are none if more than local variables may keep it."""
    function, holders = scope_of(lock.node).enclosing_function, [lock]
    homes = {scope_of(way).enclosing_function.node for way in sides.launching}
    uses: list[ast.AST] = []
    for holder in holders:
        is_passed_on = isinstance(holder.node, ast.Call) and scope_of(holder.node).enclosing_function is not function
        returns = (node for node in holder.used(UseKind.RETURNED) if node in homes)
        exits = (*returns, *holder.used(UseKind.STORED, UseKind.UNKNOWN))
        in_parent = (node for node in exits if node not in sides.worker.nodes and not real_call(node))
        is_global = any(variable.scope.kind in ("module", "class") for variable in holder.variables)
        if is_passed_on or is_global or holder.is_foreign or holder.incomplete or any(in_parent):
            return []
        named = (node for variable in holder.variables for node in (*variable.bindings, *variable.loads))
        uses += [holder.node, *(node for node in named if node not in sides.worker.nodes)]
        for edge in (edge for edge in holder.holders if edge.key == CAPTURE or edge.node not in sides.worker.nodes):
            if not _makes_process(flow, edge.holder.node):
                holders += [edge.holder] if edge.holder not in holders else []
            elif edge.key.kind is FieldKind.ATTRIBUTE:
                return []  # `multiprocessing` keeps a process for as long as it runs.
    return [] if any(_is_given_away(flow, sides, node) for node in uses) else uses


def _call_given(node: ast.AST) -> ast.Call | None:
    """The nearest call that has it in an argument."""
    calls = (above for above in ancestors(node) if isinstance(above, ast.Call) and not is_within(node, above.func))
    return next(calls, None)


def _is_given_away(flow: Flow, sides: Parent, node: ast.AST) -> bool:
    """Whether it is in an argument of some other call than a process's, which may keep it."""
    if not (call := _call_given(node)):
        return False
    if (callees := sides.effects.callees(call)).targets and not (callees.paths or callees.unmodelled):
        return False  # Its parameter is among the variables.
    if sides.effects.library.is_immutable(call) and all(row.does is Does.PURE for row in callees.rows):
        return False
    return not _makes_process(flow, call) and flow.inference.calls.paths(call) != ["functools.partial"]


def _makes_process(flow: Flow, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and any(site.row.starts == "start" for site in flow.sites.of(node))
