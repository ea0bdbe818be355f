"""Hands each culprit to its rule, and declines a whole chain where one link is declined."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from spawnfix.analysis.queries import Culprit, Gap, Queries
from spawnfix.editing.declined import Declined, Fault
from spawnfix.fixes import advice, values
from spawnfix.fixes.added_state import plan as added_state
from spawnfix.fixes.extraction import plan as extraction
from spawnfix.fixes.final_join import plan as final_join
from spawnfix.fixes.function import plan as functions
from spawnfix.fixes.guard import plan as guard
from spawnfix.fixes.hidden_class import plan as hidden_class
from spawnfix.fixes.identity import plan as identity
from spawnfix.fixes.initializer import plan as initializer
from spawnfix.fixes.keep_alive import plan as keep_alive
from spawnfix.fixes.local_class import plan as classes
from spawnfix.fixes.lookup_name import plan as lookup_name
from spawnfix.fixes.plain_state import plan as plain_state
from spawnfix.fixes.rebuild import plan as rebuild
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared_view import plan as shared_view
from spawnfix.fixes.unpin import plan as unpin
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect, Difference

Rule = Callable[[Queries, Culprit], Plan]
_RULES: dict[Code, Rule] = {
    Code.MISSING_GUARD: guard.plan,
    Code.NOT_IMPORTABLE: extraction.plan,
    Code.REPEATED_WORK: guard.plan,
    Code.UNPICKLABLE_VALUE: values.plan,
    Code.ARRIVES_ALTERED: shared_view.plan,
    Code.DROPPED_STATE: added_state.plan,
    Code.REFILLED: rebuild.for_wrong_copy,
    Code.LITERAL_IDENTITY: identity.plan,
    Code.PARENT_ONLY_GLOBAL: initializer.plan,
    Code.PARENT_ONLY_LOGGING: initializer.plan,
    Code.PARENT_ONLY_PATCH: initializer.plan,
    Code.PARENT_ONLY_SETTING: initializer.plan,
    Code.FORCED_FORK: unpin.plan,
}
_BY_DEFECT: dict[Defect, Rule] = {
    Defect.FREED_LOCK: keep_alive.plan,
    Defect.UNJOINED: final_join.plan,
    Defect.HIDDEN_BY_VALUE: hidden_class.plan,
    Defect.HIDDEN_BY_DECORATOR: lookup_name.for_decorated,
    Defect.MANGLED_NAME: lookup_name.for_private_method,
    Defect.FAILING_GETATTR: plain_state.plan,
    Defect.CONSTRUCTOR_ARGUMENTS: rebuild.for_constructor,
    Defect.FROZEN_SLOTS: rebuild.for_slots,
}
_LIFTED = (Code.LAMBDA, Code.NESTED_FUNCTION, Code.LOCAL_CLASS, Code.DEFINED_UNDER_GUARD)


def _rule_for(culprit: Culprit) -> Rule:
    if culprit.code in _LIFTED:
        return classes.plan if isinstance(culprit.node, ast.ClassDef | ast.Call) else functions.plan
    if isinstance(culprit.kind, Defect):
        return _BY_DEFECT.get(culprit.kind, advice.refuse)
    return advice.refuse if culprit.kind is Difference.MOCKED else _RULES.get(culprit.code, advice.refuse)


class Planner:
    def __init__(self, queries: Queries) -> None:
        self._queries = queries
        self._own: dict[tuple[str, ast.AST], Plan | Declined] = {}
        self._gaps: dict[Plan, list[Gap]] = {}
        self._refused: dict[tuple[str, ast.AST], Declined] = {}

    def copy(self) -> Planner:
        """A planner that shares the plans of this one, and keeps its refusals to itself."""
        other = Planner(self._queries)
        other._own, other._gaps = self._own, self._gaps
        return other

    def own_verdict(self, culprit: Culprit) -> Plan | Declined:
        """The verdict on this construct alone."""
        key = (culprit.code, culprit.node)
        if key not in self._own:
            try:
                _ = culprit.module.tree  # Planners and codemods take the whole file as parsed.
                with self._queries.gaps() as gaps:
                    plan = self._own[key] = _rule_for(culprit)(self._queries, culprit)
                self._gaps[plan] = list(gaps)
            except Declined as refusal:
                self._own[key] = refusal
            except Exception as error:
                self._own[key] = Fault(error)
        return self._refused.get(key) or self._own[key]

    def refuse(self, culprit: Culprit, refusal: Declined) -> None:
        self._refused[culprit.code, culprit.node] = refusal

    def verdict(self, culprit: Culprit) -> Plan | Declined:
        own = self.own_verdict(culprit)
        if isinstance(own, Declined):
            return own
        for other in self.needed_by(own):
            if other.node is culprit.node:
                reason = f"it and {_cite(own.needs[0], culprit)} refer to each other"
                return Declined(reason, "write both as plain nested defs, or move them to module level")
            if isinstance(refusal := self.own_verdict(other), Declined):
                what = "moved" if other.code is not Code.UNPICKLABLE_VALUE else "pickled either"
                return Declined(
                    f"it uses {_cite(other, culprit)}, which cannot be {what}: {refusal.reason}", refusal.remedy
                )
        if (captor := self._queries.captor(culprit)) and isinstance(self.own_verdict(captor), Declined):
            reason = f"it travels inside {_cite(captor, culprit)}, which cannot be moved"
            return Declined(reason, "mend that one first, then run spawnfix again")
        return own

    def parts(self, plan: Plan) -> list[Plan]:
        """A plan that is not declined, and the plans that it needs."""
        needed = map(self.own_verdict, self.needed_by(plan))
        return [plan, *(part for part in needed if isinstance(part, Plan))]

    def assumptions(self, plan: Plan) -> list[str]:
        """What must hold for this fix, and those that it needs, to keep behaviour. A safe fix has none."""
        parts = self.parts(plan)
        gaps = [gap for part in parts for gap in self._gaps[part]]
        stated = dict.fromkeys(part.assumes for part in parts if part.assumes)
        return [*stated, *([nothing_missed(gaps)] if gaps else [])]

    def has_gaps(self, plan: Plan) -> bool:
        return any(self._gaps[part] for part in self.parts(plan))

    def needed_by(self, plan: Plan) -> list[Culprit]:
        """All that a plan needs, directly or not."""
        found = {other.node: other for other in plan.needs}
        pending = list(found.values())
        for other in pending:
            verdict = self.own_verdict(other)
            for further in verdict.needs if isinstance(verdict, Plan) else ():
                if further.node not in found:
                    found[further.node] = further
                    pending.append(further)
        return pending


def nothing_missed(gaps: Iterable[Gap]) -> str:
    """The assumption of a fix that rests on incomplete answers."""
    first_gaps: dict[str, Gap] = {}
    for each in gaps:
        first_gaps.setdefault(each.text, each)
    gap, *others = first_gaps.values()
    place = gap.location
    cell = "" if place.cell is None else f":cell {place.cell}"
    more = f", among at least {len(others) + 1} gaps" if others else ""
    return f"nothing that bears on this fix was missed, though {gap.text} ({place.path.name}{cell}:{place.line}){more}"


def _cite(other: Culprit, beside: Culprit) -> str:
    article = "" if other.code is Code.UNPICKLABLE_VALUE else "the "
    return f"{article}{other.subject.rstrip(',')} ({cite(other.node, beside.node)})"
