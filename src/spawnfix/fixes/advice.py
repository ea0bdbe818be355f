"""Declines what has no mechanical fix, with the advice that fits the place."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Culprit, Queries, Site
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.plan import Plan
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Alteration, Defect, Difference, ValueKind
from spawnfix.rules.remedies import Advice
from spawnfix.syntax.nodes import assigned_name, brief, guard_of, is_store, parent, scope_of


def refuse(queries: Queries, culprit: Culprit) -> Plan:
    raise Declined(*advice_for(culprit))


def advice_for(culprit: Culprit) -> Advice:
    node = culprit.node
    if (held := culprit.candidate and culprit.candidate.held) and held.is_code:
        return remedies.for_installed_code(held.module, held.line)
    if culprit.code is Code.PARENT_ONLY_LOGGING:
        return remedies.for_logging(in_worker(culprit.sites[0]))
    if culprit.kind is Difference.MOCKED:
        return remedies.for_mock(in_worker(culprit.sites[0]))
    if culprit.code is Code.PARENT_ONLY_PATCH:
        is_under_guard = scope_of(node).kind == "module" and parent(parent(node)) is guard_of(node)
        return remedies.for_patch(in_worker(culprit.sites[0]), is_under_guard=is_under_guard)
    if culprit.code is Code.PARENT_ONLY_SETTING:
        return remedies.for_setting(in_worker(culprit.sites[0]), is_seed=culprit.kind is Difference.SEED)
    if culprit.code is Code.DROPPED_STATE:
        return remedies.DROPPED_STATE.filled(name=culprit.subject)
    if isinstance(culprit.kind, Alteration):
        return remedies.ALTERATIONS[culprit.kind]
    if isinstance(culprit.kind, Defect):
        return remedies.for_defect(culprit.kind, node.attr if isinstance(node, ast.Attribute) else brief(node))
    assert isinstance(culprit.kind, ValueKind)
    site = culprit.crossing.site if culprit.crossing else None
    to_file = site is not None and site.row.to == "file"
    if culprit.obj and isinstance(culprit.obj.node, ast.ClassDef) and not to_file:
        return remedies.for_value(culprit.kind)._replace(remedy=remedies.SEND_LESS)
    if isinstance(node, ast.Attribute) and is_store(node):
        return remedies.for_value(culprit.kind, node.attr, is_attribute=True, to_file=to_file)
    name = assigned_name(node)
    return remedies.for_value(culprit.kind, name.id if name else "", to_file=to_file)


def by_hand(culprit: Culprit, site: Site) -> str:
    """How a person can give workers the state that they lack."""
    if culprit.variable:
        return f"pass {culprit.subject} to the workers as an argument, or keep it on the object that they get"
    return advice_for(culprit).remedy


def in_worker(site: Site) -> str:
    return remedies.in_worker(is_pool=bool(site.row.initializer), is_loader=site.row.starts == "iteration")
