"""A fix that stops a launch from crashing is unsafe while a finding, or a doubt, may silently change its results."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Callable, Iterator

from spawnfix.analysis.queries import Constant, Container, Culprit, Doubt, Gaps, Launch, Queries
from spawnfix.fixes.guard.plan import AddGuard
from spawnfix.fixes.planner import Planner, nothing_missed
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Plan
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect, Difference
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import brief, children, is_store, module_of, parent, top_statement

_GUARDS = (Code.MISSING_GUARD, Code.REPEATED_WORK)
_FAILS_IN_WORKER = (Defect.FREED_LOCK, Defect.UNJOINED)
"""The parent goes on without that worker."""
_SILENT = (
    Code.PARENT_ONLY_GLOBAL,
    Code.PARENT_ONLY_PATCH,
    Code.PARENT_ONLY_SETTING,
    Code.ARRIVES_ALTERED,
    Code.LITERAL_IDENTITY,
    Code.DROPPED_STATE,
    Code.REFILLED,
    Code.REPEATED_WORK,
)


def assumptions(queries: Queries, planner: Planner, plan: Plan, stays: Callable[[Culprit], bool]) -> Iterator[str]:
    """`stays` tells whether a finding will be left without a fix."""
    # A hand-over that ends no crash by itself may need a fix that does.
    if not (culprit := next((part.culprit for part in planner.parts(plan) if _may_crash(queries, part.culprit)), None)):
        return
    own, beside = queries.launches_of(culprit), queries.launches_beside(culprit)

    def would_run(launch: Launch) -> bool:
        return launch in own or not _still_fails(queries, launch, stays)

    # A fix that has to assume that nothing was missed has no use for a proof that workers get all else.
    if not planner.has_gaps(plan):
        for launch in beside:
            yield from (claim for claim in _unproven(queries, planner, culprit, launch) if would_run(launch))
        yield from () if own else _unproven_out_of_sight(queries, culprit)
    related = queries.imports.related(culprit.module)
    for launch in beside:
        others = (
            each
            for each in queries.culprits_at(launch)
            if each not in (culprit, plan.culprit) and not _settles(plan, each)
        )
        silent = (each for each in others if _is_silent(each) or _fails_unseen(queries, each, launch))
        # One that has no fix at all says more than one that is only held back in its turn.
        ranked = sorted(silent, key=lambda each: isinstance(planner.verdict(each), Plan))
        other = next((each for each in ranked if not related.isdisjoint(_causes(queries, each)) and stays(each)), None)
        if other and would_run(launch):
            yield f"{other.code} ({cite(other.node, culprit.node)}), which would remain, does not change the results"
            return


def _settles(plan: Plan, finding: Culprit) -> bool:
    """A new guard has its own plan for a global that it keeps workers from making."""
    blocks = plan.blocks if isinstance(plan, AddGuard) and finding.kind is Difference.MADE_ANEW else []
    return any(top_statement(finding.node) in block for block in blocks)


def _unproven(queries: Queries, planner: Planner, culprit: Culprit, launch: Launch) -> Iterator[str]:
    with queries.gaps() as gaps:
        with queries.in_programs_of(culprit.module):
            queries.parent_state.of(launch)
        guarded = frozenset[ast.stmt]() if gaps else _to_be_guarded(queries, planner, launch)
        with queries.in_programs_of(culprit.module):
            is_other = launch not in queries.launches_of(culprit)
            doubt = None if gaps else queries.first_doubt(launch, guarded, culprit.module, only_sent=is_other)
    yield from _stated(culprit, doubt, gaps)


def _unproven_out_of_sight(queries: Queries, culprit: Culprit) -> Iterator[str]:
    """What such workers would lack gets no finding, as there is no launch at which to hand it over."""
    doubt = None
    with queries.gaps() as gaps, queries.in_programs_of(culprit.module):
        if launch := queries.assumed_launch(culprit):
            if other := next(filter(_is_silent, queries.parent_state.missing(launch)), None):
                doubt = Doubt(other.node, "need not reach the workers, whose launch is out of sight")
            elif not gaps:
                doubt = queries.first_doubt(launch, frozenset(), culprit.module)
    yield from _stated(culprit, doubt, gaps)


def _stated(culprit: Culprit, doubt: Doubt | None, gaps: Gaps) -> Iterator[str]:
    if doubt:
        label = f"`{_label(doubt.node)}`"
        yield f"{'the use of ' * (label in doubt.claim)}{label} ({cite(doubt.node, culprit.node)}) {doubt.claim}"
    elif gaps:
        yield nothing_missed(gaps)


def _is_silent(finding: Culprit) -> bool:
    is_loud_or_harmless = finding.kind in (Difference.ABSENT, Difference.MESSAGES, Difference.COSTS_AGAIN)
    return finding.kind in _FAILS_IN_WORKER or (finding.code in _SILENT and not is_loud_or_harmless)


def _fails_unseen(queries: Queries, finding: Culprit, launch: Launch) -> bool:
    is_absent = finding.code in _SILENT and finding.kind is Difference.ABSENT
    return is_absent and queries.parent_state.parent(launch).may_hide_errors


def _still_fails(queries: Queries, launch: Launch, stays: Callable[[Culprit], bool]) -> bool:
    """A launch that goes on failing with an error gives no wrong result."""
    with queries.gaps():  # One that is missed only makes the fix unsafe.
        sent = (other for other in queries.culprits() if other.candidate and other.code not in _SILENT)
        return any(launch in queries.launches_of(other) and stays(other) for other in sent)


def _causes(queries: Queries, finding: Culprit) -> set[Module]:
    """The files whose code brings it about. Several scripts may each change one global, and share a finding."""
    changes = queries.effects.changes_of(finding.variable) if finding.variable else []
    return set(map(module_of, (finding.node, *finding.together, *(change.node for change in changes[1:]))))


def _to_be_guarded(queries: Queries, planner: Planner, launch: Launch) -> frozenset[ast.stmt]:
    scripts = (other for other in queries.culprits_at(launch) if other.code in _GUARDS)
    plans = (plan for plan in map(planner.own_verdict, scripts) if isinstance(plan, AddGuard))
    return frozenset(statement for plan in plans for block in plan.blocks for statement in block)


def _may_crash(queries: Queries, culprit: Culprit) -> bool:
    """Whether a spawned worker may fail with an error as long as this finding stands."""
    if culprit.code not in _SILENT:
        return culprit.code is not Code.PARENT_ONLY_LOGGING
    if culprit.kind in (Difference.ABSENT, Difference.REBUILT):
        return True
    if culprit.kind in (Difference.MESSAGES, Difference.SEED):
        return False
    if not (variable := culprit.variable):  # A library may refuse what the parent has registered with it.
        return culprit.code in (Code.PARENT_ONLY_SETTING, Code.PARENT_ONLY_PATCH)
    is_indexed = any(isinstance(parent(load), ast.Subscript) and not is_store(parent(load)) for load in variable.loads)
    return is_indexed or any(_is_blank(queries, first) for first in variable.bindings[:1])


def _is_blank(queries: Queries, binding: ast.AST) -> bool:
    """Whether it gives None or an empty container, in which a worker finds nothing of what it looks for."""
    for value in queries.assigned(binding) if isinstance(binding, ast.Name) else ():
        parts = children(value.node) if isinstance(value, Container) else [binding]
        if value == Constant(None) or all(part is getattr(parent(part), "func", None) for part in parts):
            return True
    return False


def _label(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return f"{ast.unparse(node.func)}()"
    is_short = isinstance(node, ast.expr | ast.Expr | ast.Assign | ast.AugAssign | ast.ImportFrom)
    has_name = isinstance(node, ast.Attribute | ast.Subscript) or not is_short
    return brief(node) if has_name else textwrap.shorten(ast.unparse(node), 40, placeholder=" ...")
