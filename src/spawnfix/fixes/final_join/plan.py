"""SF302: a script joins its processes, as `multiprocessing` would do only after it has freed their locks."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.models.schema import Caller, Does
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Def, decorations, guard_of, has_own_lines, module_of, parent, scope_of, walk

_MANAGERS = ["multiprocessing.Manager", "multiprocessing.managers.BaseManager"]
_OVER_ON_RETURN = (Does.PURE, Does.READS, Does.SHARED, Does.PROBES, Does.ENSURES, Does.LOGS, Does.SEED, Does.DRAWS)


@dataclass(eq=False)
class JoinAtEnd(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    last: ast.stmt
    flushes: bool
    """Python would have written the parent's last output before it waited."""

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.last)]

    @property
    def batch(self) -> Hashable:
        return JoinAtEnd, self.last


def plan(queries: Queries, culprit: Culprit) -> Plan:
    remedy, sides = advice.advice_for(culprit).remedy, queries.parent_state.parent(queries.launches_of(culprit)[0])
    script, *others = sides.scripts
    if others:
        raise Declined("several scripts start it", remedy)
    lasting = [each.site.call for each in queries.launches_beside(culprit) if each.site.row.starts != "start"]
    if call := next(iter((*lasting, *queries.calls_to(_MANAGERS, script))), None):
        raise Declined(f"a process may end only once the parent exits, by {cite(call, culprit.node)}", remedy)
    if any(map(queries.may_start_daemon, queries.imports.loaded_by(script))):
        raise Declined("another process may be a daemon, which ends only once the parent exits", remedy)
    tops = [way for way in sides.launching if scope_of(way).enclosing_function.kind == "module"]
    guard, body = guard_of(tops[0]), script.tree.body
    last = (guard.body if guard else body)[-1]
    is_plain = all(
        isinstance(parent(way), ast.Expr | ast.Assign | ast.AnnAssign) and guard_of(way) is guard for way in tops
    )
    is_plain &= not any(_may_exit_after(queries, way) for way in sides.launching)
    if not is_plain or guard not in (None, body[-1]) or not (hasattr(last, "body") or has_own_lines(last)):
        raise Declined("the script may end elsewhere than at the end of its main guard", remedy)
    nodes = [node for module in queries.imports.loaded_by(script) for node in walk(module.tree)]
    own = [node for node in nodes if node not in sides.worker.nodes]
    late = next((node for node in own if _may_act_at_exit(queries, node)), None)
    assumes = (
        f"no worker waits for something that {cite(late, culprit.node)} leaves for the script's end" if late else ""
    )
    calls = (node for node in own if isinstance(node, ast.Call))
    outputs = (call for call in calls if any(row.of == "output" for row in queries.effects.callees(call).rows))
    flushes = any(sides.may_follow(call, sides.launch.site.call) for call in outputs)
    flushes |= any(last_name(node) == "stdout" for node in own)
    return JoinAtEnd(culprit, last, flushes, assumes=assumes)


def _may_exit_after(queries: Queries, way: ast.AST) -> bool:
    home = scope_of(way).enclosing_function
    exits = (node for node in evaluated(home.body) if isinstance(node, ast.Raise) or queries.effects.is_exit(node))
    return any(graph_of(home).can_follow(way, node) for node in exits)


def _may_act_at_exit(queries: Queries, node: ast.AST) -> bool:
    """Unless it is shown to leave no thread, finalizer or handler behind."""
    if isinstance(node, Def):
        return node.name == "__del__" or any(_may_act_at_exit(queries, call) for call in decorations(node))
    if not isinstance(node, ast.Call):
        return False
    callees = queries.effects.callees(node)
    if queries.sites(node) or any(path.endswith("Process().start") for path in callees.paths):
        return False
    is_over = all(row.does in _OVER_ON_RETURN or row.touches != "anything" for row in callees.rows)
    is_lazy = any(row.lazy for path in callees.paths for row in queries.catalog.rows(Caller, path))
    is_deferred = is_lazy or any(row.defers for row in callees.rows) or queries.leaves_work_for_exit(node)
    return bool(callees.unmodelled) or is_deferred or not is_over
