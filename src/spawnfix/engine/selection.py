"""Which of a snapshot's culprits concern the user, and what can be done about each."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.evidence import Evidence
from spawnfix.editing.declined import Declined, Fault
from spawnfix.engine import anchors, launches, result_cache
from spawnfix.engine.narrowing import Origins
from spawnfix.engine.notes import notes_from, position
from spawnfix.engine.silencing import Silencing
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.targets import Mark
from spawnfix.fixes import silent
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.baseline import Entry
from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Location, Note, Result, Step
from spawnfix.rules import messages
from spawnfix.rules.codes import Code
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of

_GUESS_IS_RIGHT = "it does reach a worker, which the route only guesses"


@dataclass(frozen=True)
class Offer:
    """A fix that can be made."""

    plan: Plan
    assumptions: list[str]
    is_wanted: bool
    """Whether it is safe, or the user has asked for it all the same."""


class Selection:
    def __init__(
        self,
        snapshot: Snapshot,
        pointed_at: Sequence[Culprit] | None = None,
        *,
        assumed: frozenset[Mark] = frozenset(),
        creates_files: bool = True,
        plans_fixes: bool = True,
    ) -> None:
        """`assumed` has the culprits whose unsafe fixes the user has accepted one by one."""
        self.snapshot = snapshot
        self.workspace = snapshot.workspace
        self.assumed = assumed
        self.creates_files = creates_files
        self._plans_fixes = plans_fixes
        self.is_aimed = pointed_at is not None
        self._pointed_at = pointed_at or ()
        self._planner = snapshot.planner.copy()
        self._verdicts: dict[Culprit, Offer | Declined] = {}
        self._relied_on: dict[Culprit, list[Culprit]] = defaultdict(list)
        """For each fix, the findings that would silently change its workers' results if they were not fixed too."""
        self._silencing = Silencing(snapshot, self.code)

    @cached_property
    def chosen(self) -> list[Culprit]:
        """The culprits to report, and to fix where that can be done."""
        if not self.is_aimed:
            return self._new_and_baselined[0]
        found = {(culprit.code, culprit.node): culprit for culprit in self._pointed_at}
        pending = list(found.values())
        for culprit in pending:
            offer = self.verdict(culprit)
            plan = offer.plan if isinstance(offer, Offer) and offer.is_wanted else None
            for other in plan.needs + plan.brings + plan.awaits + self._relied_on[culprit] if plan else ():
                if (other.code, other.node) not in found and not self._is_silenced(other):
                    found[other.code, other.node] = other
                    pending.append(other)
        return pending

    @cached_property
    def _new_and_baselined(self) -> tuple[list[Culprit], list[Culprit]]:
        concerning = filter(self._concerns_user, self.snapshot.culprits)
        left = filter(None, map(self._unsilenced, concerning))
        return self.workspace.baseline.split(left, self._entry)

    def _entry(self, culprit: Culprit) -> Entry:
        return Entry(culprit.module.path, self.code(culprit).value, anchors.anchor(culprit.node))

    def _concerns_user(self, culprit: Culprit) -> bool:
        modules = [culprit.module, *(module_of(site.call) for site in culprit.boundaries)]
        return any(self.snapshot.is_in_focus(module.path) for module in modules)

    def _unsilenced(self, culprit: Culprit) -> Culprit | None:
        is_reported = self.workspace.settings.reports_in(culprit.module.path, self.code(culprit))
        return self._silencing.left_of(culprit) if is_reported else None

    def _is_silenced(self, culprit: Culprit) -> bool:
        return self._unsilenced(culprit) is None

    def code(self, culprit: Culprit) -> Code:
        verdict = self._planner.own_verdict(culprit) if isinstance(culprit.node, ast.ClassDef) else None
        return verdict.code if verdict and verdict.code else culprit.code

    # Verdicts.

    def refuse(self, culprit: Culprit, refusal: Declined) -> None:
        """Decline a fix that turned out wrong once it was written, and with it those that need it."""
        self._planner.refuse(culprit, refusal)
        self._verdicts.clear()

    def verdict(self, culprit: Culprit) -> Offer | Declined:
        if culprit not in self._verdicts:
            try:
                plan = self._planner.verdict(culprit)
                # Hand-overs at one launch rely on each other. Meanwhile, one that asks gets the plan's own verdict.
                if isinstance(plan, Plan):
                    self._verdicts[culprit] = self._offered(culprit, plan, self._planner.assumptions(plan))
                self._verdicts[culprit] = self._offer(culprit)
            except Exception as error:
                self._verdicts[culprit] = Fault(error)
        return self._verdicts[culprit]

    def _offer(self, culprit: Culprit) -> Offer | Declined:
        plan = self._planner.verdict(culprit)
        if isinstance(plan, Declined):
            return plan
        if refusal := next(self._obstacles(culprit, plan), None):
            return refusal
        return self._offered(culprit, plan, list(dict.fromkeys(self._assumptions(culprit, plan))))

    def _offered(self, culprit: Culprit, plan: Plan, assumptions: list[str]) -> Offer:
        is_wanted = not assumptions or self.workspace.settings.unsafe_fixes or Mark.of(culprit) in self.assumed
        return Offer(plan, assumptions, is_wanted)

    def _obstacles(self, culprit: Culprit, plan: Plan) -> Iterator[Declined]:
        """What the user's own choices put in the way of a sound plan."""
        for silenced in filter(self._is_silenced, self._planner.needed_by(plan)):
            reason = f"it uses the {silenced.subject} ({silenced.module.cite(silenced.node)}), which is ignored"
            yield Declined(reason, "ignore both or neither")
        for other in (other for other in plan.awaits if self._is_silenced(other) or self._stays(other)):
            reason = f"{other.code} ({cite(other.node, culprit.node)}) would remain, and is harmless only under fork"
            yield Declined(reason, "mend that one first, then run spawnfix again")
        for part in self._planner.parts(plan):
            if not self.creates_files and (part.creates_file or _must_leave_file(part.culprit)):
                yield Declined("the fix needs a new file too", "save the file and run `spawnfix apply` on it")
            yield from filter(None, (self._may_not_edit(module, culprit) for module in part.modules))

    def _may_not_edit(self, module: Module, culprit: Culprit) -> Declined | None:
        if module in self.snapshot.analysis.failures:
            return Declined(f"spawnfix failed while it analysed {module.path.name}", "move it by hand")
        if self.snapshot.is_named(module.path):
            return None
        if module is culprit.module:
            return Declined("this file is not among the paths to edit", "run `spawnfix apply` on this file too")
        return Declined(f"the fix needs another file too, {module.path.name}", "run `spawnfix apply` on both files")

    def _assumptions(self, culprit: Culprit, plan: Plan) -> Iterator[str]:
        needs_route = not self.is_aimed
        if needs_route and culprit.evidence is Evidence.GUESSED:
            yield _GUESS_IS_RIGHT
        yield from self._planner.assumptions(plan)

        def stays(other: Culprit) -> bool:
            if not (is_left := self._stays(other)):
                self._relied_on[culprit].append(other)
            return is_left

        yield from silent.assumptions(self.snapshot.queries, self._planner, plan, stays)
        # What crosses only inside another closure is worth moving only if that one is moved too.
        captor = self.snapshot.queries.captor(culprit) if needs_route else None
        if captor and isinstance(outer := self._planner.verdict(captor), Plan):
            yield from self._planner.assumptions(outer)

    def _stays(self, culprit: Culprit) -> bool:
        """Whether a finding that the user has not silenced will be left without a fix."""
        if self._entry(culprit) in self.workspace.baseline.counts:
            return True  # A baseline puts a finding off. It does not say that it is harmless.
        offer = self.verdict(culprit)
        return not self._is_silenced(culprit) and not (isinstance(offer, Offer) and offer.is_wanted)

    def plans(self) -> list[Plan]:
        """The plans for the chosen culprits, and for all that those need."""
        offers = (offer for offer in map(self.verdict, self.chosen) if isinstance(offer, Offer) and offer.is_wanted)
        return list(dict.fromkeys(part for offer in offers for part in self._planner.parts(offer.plan)))

    # Findings and notes.

    def finding(self, culprit: Culprit) -> Finding:
        code, crossing, module = self.code(culprit), culprit.crossing, culprit.module
        to_file = bool(crossing and crossing.site and crossing.site.row.to == "file")
        text = messages.message(
            code, culprit.subject, is_sure=self._is_sure(culprit), to_file=to_file, in_notebook=module.is_notebook
        )
        found = Finding(code.value, text, module.locate(culprit.node), self._route(culprit))
        found = replace(found, length=len(anchors.head(culprit.node)), anchor=anchors.anchor(culprit.node))
        if not self._plans_fixes:
            return found
        found = replace(found, launches=launches.hindered_by(culprit, self.snapshot))
        verdict = self.verdict(culprit)
        if isinstance(verdict, Declined):
            return replace(found, reason=verdict.reason, remedy=verdict.remedy)
        return replace(found, fixable=verdict.is_wanted, assumes="\n".join(verdict.assumptions))

    def _route(self, culprit: Culprit) -> tuple[Step, ...]:
        with self.snapshot.analysis.guarded(culprit.module):
            return culprit.steps + (culprit.crossing.steps() if culprit.crossing else ())
        return ()

    def _is_sure(self, culprit: Culprit) -> bool:
        """In the wider scope, a crossing without a site may only say that the construct leaves its function."""
        if culprit.evidence is Evidence.GUESSED:
            return False
        if not culprit.crossing:
            return culprit.code is Code.MISSING_GUARD
        return culprit.crossing.site is not None or self.workspace.settings.scope != "escaping"

    def notes(self) -> list[Note]:
        return notes_from(filterfalse(self._silencing.hides, self.snapshot.search.gaps), self.snapshot.notes)

    def result(self, remember: bool = False) -> Result:
        """The findings and the notes. `remember` keeps them for the next run, where that is sound."""
        found, faults = list(map(self.finding, self.chosen)), list(self._faults())
        result = Result(remaining=tuple(found))
        if not self.is_aimed:
            result = replace(result, notes=tuple(self.notes()), baselined=len(self._new_and_baselined[1]))
        if remember and not faults and self._rests_on_sources():
            result_cache.store(
                self.snapshot.analysis.program, self.snapshot.named, result, Origins.of(self.snapshot, ())
            )
        unused = self._silencing.unused() if self.workspace.settings.unused_ignores and self._is_whole else ()
        return with_problems(result, self.workspace, self.snapshot.focus, [*faults, *unused])

    def cleared(self, fixed: Iterable[Finding]) -> tuple[Step, ...]:
        """Only a search of the whole program can say that nothing stands in a launch's way."""
        return launches.cleared(fixed, self.snapshot) if self._is_whole else ()

    def _faults(self) -> Iterator[Finding]:
        """A finding for each bug of spawnfix's own that was met."""
        snapshot = self.snapshot
        for culprit in self.chosen if self._plans_fixes else ():
            if isinstance(fault := self.verdict(culprit), Fault):
                yield _internal_error("this finding was not fixed", fault.error, culprit.module.locate(culprit.node))
        for module, error in snapshot.analysis.failures.items():
            yield _internal_error("this file was not fully checked or fixed", error, Location(module.path, 1, 1))
        if snapshot.crash:
            path = next(filter(snapshot.is_in_focus, snapshot.modules), self.workspace.root)
            yield _internal_error("no file was fully checked or fixed", snapshot.crash, Location(path, 1, 1))

    @property
    def _is_whole(self) -> bool:
        return not self.is_aimed and self.snapshot.starts is None

    def _rests_on_sources(self) -> bool:
        """Whether the sources alone decide the findings. A new file's name depends on what else is in its folder."""
        may_need_new_file = any(workers_skip(culprit.module) for culprit in self.chosen)
        reads_comments = self.workspace.settings.unused_ignores  # also those in code that is never parsed
        return self._is_whole and not (self.snapshot.focus or reads_comments or may_need_new_file)


def _internal_error(outcome: str, error: Exception, location: Location) -> Finding:
    return Finding(Code.INTERNAL_ERROR.value, f"internal error, so {outcome}: {error!r}", location)


def with_problems(
    result: Result, workspace: Workspace, focus: frozenset[Path] | None = None, others: Sequence[Finding] = ()
) -> Result:
    """Adds the files that could not be read, and other findings that have no culprit. Sorts them all."""
    problems = [*(each for each in workspace.problems if focus is None or each.location.path in focus), *others]
    reported = (each for each in problems if workspace.settings.reports_in(each.location.path, each.code))
    new, accepted = workspace.baseline.split(reported, Entry.of)
    remaining = tuple(in_order([*result.remaining, *new]))
    return replace(result, remaining=remaining, baselined=result.baselined + len(accepted))


def _must_leave_file(culprit: Culprit) -> bool:
    """At the top level of a notebook, it would still be out of its workers' reach."""
    site = culprit.crossing.site if culprit.crossing else None
    return workers_skip(culprit.module) and site is not None and site.spawns


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (position(finding.location), finding.code))
