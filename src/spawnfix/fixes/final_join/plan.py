"""SF302: a script joins its processes, as `multiprocessing` would do only after it has freed their locks."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries, may_start_daemon
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import guard_of, has_own_lines, module_of, parent, scope_of

_ENDED_AT_EXIT = ["multiprocessing.Manager", "multiprocessing.managers.BaseManager", "atexit.register"]
"""Each may end a process that would otherwise never finish."""


@dataclass(eq=False)
class JoinAtEnd(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    last: ast.stmt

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
    if call := next(iter((*lasting, *queries.calls_to(_ENDED_AT_EXIT, script))), None):
        raise Declined(f"a process may end only once the parent exits, by {cite(call, culprit.node)}", remedy)
    if any(map(may_start_daemon, queries.imports.loaded_by(script))):
        raise Declined("another process may be a daemon, which ends only once the parent exits", remedy)
    tops = [way for way in sides.launching if scope_of(way).enclosing_function.kind == "module"]
    guard, body = guard_of(tops[0]), script.tree.body
    last = (guard.body if guard else body)[-1]
    is_plain = all(isinstance(parent(way), ast.Expr | ast.Assign) and guard_of(way) is guard for way in tops)
    if not is_plain or guard not in (None, body[-1]) or not (hasattr(last, "body") or has_own_lines(last)):
        raise Declined("the script may end elsewhere than at the end of its main guard", remedy)
    return JoinAtEnd(culprit, last)
