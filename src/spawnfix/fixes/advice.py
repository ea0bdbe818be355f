"""Declines what has no mechanical fix, with the advice that fits the place."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Culprit, Queries, Site
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.plan import Plan
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.rules.remedies import Advice
from spawnfix.syntax.nodes import assigned_name, brief, guard_of, is_store, parent, scope_of


def refuse(queries: Queries, culprit: Culprit) -> Plan:
    raise Declined(*advice_for(culprit))


def advice_for(culprit: Culprit) -> Advice:
    node = culprit.node
    if culprit.code is Code.PARENT_ONLY_LOGGING:
        return remedies.for_logging(_in_worker(culprit.sites[0]))
    if culprit.code is Code.PARENT_ONLY_PATCH:
        is_under_guard = scope_of(node).kind == "module" and parent(parent(node)) is guard_of(node)
        return remedies.for_patch(_in_worker(culprit.sites[0]), is_under_guard=is_under_guard)
    if isinstance(culprit.kind, Defect):
        return remedies.for_defect(culprit.kind, node.attr if isinstance(node, ast.Attribute) else brief(node))
    site = culprit.crossing.site if culprit.crossing else None
    to_file = site is not None and site.row.to == "file"
    if isinstance(node, ast.Attribute) and is_store(node):
        return remedies.for_value(culprit.kind, node.attr, is_attribute=True, to_file=to_file)
    name = assigned_name(node)
    return remedies.for_value(culprit.kind, name.id if name else "", to_file=to_file)


def _in_worker(site: Site) -> str:
    return remedies.in_worker(is_pool=bool(site.row.initializer), is_loader=site.row.starts == "iteration")
