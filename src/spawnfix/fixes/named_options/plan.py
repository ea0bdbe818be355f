"""The rule for an open file among parsed options that a launch is given, if no worker uses that file."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass

from spawnfix.analysis.queries import DISPLAYS, Culprit, Launch, Queries
from spawnfix.fixes.initializer.timing import may_come_between
from spawnfix.fixes.shared import options, outsiders
from spawnfix.fixes.shared.observers import is_handed_on
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of, parent


@dataclass(eq=False)
class NameOptions(Plan):
    given: dict[ast.Name, tuple[str, ...]]
    """Each argument of a launch that has the options, with those that its workers need."""

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(map(module_of, self.given)))

    @property
    def batch(self) -> Hashable:
        return NameOptions


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    assert culprit.crossing
    holders = (edge.holder.node for edge in culprit.crossing.chain[:1])
    if not (parse := next(filter(None, (options.parsing_call(queries, node) for node in holders)), None)):
        return None
    found = [_given(queries, launch, parse) for launch in queries.launches_of(culprit)]
    is_whole = found and all(found) and not outsiders.first(queries, queries.result_of(parse))
    return NameOptions(culprit, {node: each[node] for each in found for node in each}) if is_whole else None


def _given(queries: Queries, launch: Launch, parse: ast.Call) -> dict[ast.Name, tuple[str, ...]]:
    call, obj, sides = launch.site.call, queries.result_of(parse), queries.parent_state.parent(launch)
    lists = (getattr(node, "elts", ()) for node in (*call.args, *(each.value for each in call.keywords)))
    names = (node for items in lists for node in items if isinstance(node, ast.Name))
    given = [node for node in names if options.parsing_call(queries, node) is parse]
    # To print a list shows all of the options in it.
    packed = {node for node, _ in obj.seen if node in sides.worker.nodes and isinstance(parent(node), DISPLAYS)}
    uses = [node for node, _ in obj.seen if node in packed or not is_handed_on(queries, node)]
    if any(may_come_between(sides, use, [call]) for use in uses if not options.name_read(use)):
        return {}
    needed = options.needed(queries, sides, parse, uses)
    return dict.fromkeys(given, needed) if needed else {}
