"""One analysis of the project as it stands: which culprits concern the user, and what can be done about each."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.evidence import Evidence
from spawnfix.analysis.queries import Queries
from spawnfix.editing.declined import Declined
from spawnfix.engine import result_cache, targets
from spawnfix.engine.notes import notes_from, position
from spawnfix.engine.targets import Mark
from spawnfix.fixes.planner import Planner
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Location, Note, Result
from spawnfix.rules.codes import Code
from spawnfix.rules.messages import message
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import line_of, module_of

Aim = Callable[[Analysis], Iterable[Culprit]]
"""Picks the culprits, where the user has pointed at some."""

_GUESS_IS_RIGHT = "it does reach a worker, which the route only guesses"


class Assessment:
    def __init__(self, workspace: Workspace, aim: Aim | None, one_file: bool) -> None:
        self.workspace = workspace
        self.analysis = Analysis(workspace)
        self.queries = Queries(self.analysis)
        self.planner = Planner(self.queries, self.analysis.failures)
        self.one_file = one_file
        self.is_aimed = aim is not None
        self.assumed: set[Mark] = set()
        """The culprits whose unsafe fixes the user has accepted one by one."""
        self._aim = aim
        self._named: dict[Path, bool] = {}

    @classmethod
    def of(cls, workspace: Workspace, places: Sequence[Location] | None, one_file: bool = False) -> Assessment:
        def aim(analysis: Analysis) -> list[Culprit]:
            return [culprit for place in places or () for culprit in targets.at(analysis, place)]

        return cls(workspace, None if places is None else aim, one_file)

    @cached_property
    def chosen(self) -> list[Culprit]:
        """The culprits to report, and to fix where that can be done."""
        if not self._aim:
            return [culprit for culprit in self.analysis.culprits if self._concerns_user(culprit)]
        found = {(culprit.code, culprit.node): culprit for culprit in self._aim(self.analysis)}
        pending = list(found.values())
        for culprit in pending:
            plan = self.verdict(culprit)
            is_made = isinstance(plan, Plan) and self._is_wanted(culprit, plan)
            for other in plan.needs + plan.brings if isinstance(plan, Plan) and is_made else ():
                if (other.code, other.node) not in found and not self._is_silenced(other):
                    found[other.code, other.node] = other
                    pending.append(other)
        return pending

    def _is_named(self, path: Path) -> bool:
        return self._named.setdefault(path, self.workspace.is_named(path))

    def _concerns_user(self, culprit: Culprit) -> bool:
        sites = [culprit.crossing.site] if culprit.crossing and culprit.crossing.site else culprit.sites
        modules = [culprit.module, *(module_of(site.call) for site in sites)]
        return any(self._is_named(module.path) for module in modules) and not self._is_silenced(culprit)

    def _is_silenced(self, culprit: Culprit) -> bool:
        code, document = self.code(culprit), self.workspace.sources[culprit.module.path].document
        return not self.workspace.settings.reports(code) or document.ignored(line_of(culprit.node))(code)

    def code(self, culprit: Culprit) -> Code:
        verdict = self.planner.own_verdict(culprit) if isinstance(culprit.node, ast.ClassDef) else None
        return verdict.code if verdict and verdict.code else culprit.code

    def verdict(self, culprit: Culprit) -> Plan | Declined:
        plan = self.planner.verdict(culprit)
        if isinstance(plan, Declined):
            return plan
        needed = self.planner.needed_by(plan)
        if silenced := next(filter(self._is_silenced, needed), None):
            reason = f"it uses the {silenced.subject} ({silenced.module.cite(silenced.node)}), which is ignored"
            return Declined(reason, "ignore both or neither")
        for part in self.planner.parts(plan):
            if self.one_file and (part.creates_file or _must_leave_file(part.culprit)):
                return Declined("the fix needs a new file too", "save the file and run `spawnfix apply` on it")
            for module in part.modules:
                if refusal := self._may_not_edit(module, culprit):
                    return refusal
        return plan

    def _may_not_edit(self, module: Module, culprit: Culprit) -> Declined | None:
        if module in self.analysis.failures:
            return Declined(f"spawnfix failed while it analysed {module.path.name}", "move it by hand")
        if self._is_named(module.path):
            return None
        if module is culprit.module:
            return Declined("this file is not among the paths to edit", "run `spawnfix apply` on this file too")
        return Declined(f"the fix needs another file too, {module.path.name}", "run `spawnfix apply` on both files")

    def _assumptions(self, culprit: Culprit, plan: Plan) -> list[str]:
        found = self.planner.assumptions(plan)
        if self.is_aimed:  # What the user points at needs no route.
            return found
        captor = self.queries.captor(culprit)
        if captor and isinstance(outer := self.planner.verdict(captor), Plan):  # Alone, this fix would be of no use.
            found += self.planner.assumptions(outer)
        guess = [_GUESS_IS_RIGHT] if culprit.evidence is Evidence.GUESSED else []
        return list(dict.fromkeys(guess + found))

    def _is_wanted(self, culprit: Culprit, plan: Plan) -> bool:
        if self.workspace.settings.unsafe_fixes or not self._assumptions(culprit, plan):
            return True
        return Mark.of(culprit) in self.assumed

    def plans(self) -> list[Plan]:
        """The plans for the chosen culprits, and for all that those need."""
        found: dict[Plan, None] = {}
        for culprit in self.chosen:
            if isinstance(plan := self.verdict(culprit), Plan) and self._is_wanted(culprit, plan):
                found |= dict.fromkeys(self.planner.parts(plan))
        return [plan for plan in found if plan.culprit.module not in self.analysis.failures]

    def finding(self, culprit: Culprit) -> Finding:
        verdict = self.verdict(culprit)
        code, crossing, module = self.code(culprit), culprit.crossing, culprit.module
        to_file = bool(crossing and crossing.site and crossing.site.row.to == "file")
        text = message(
            code, culprit.subject, is_sure=self._is_sure(culprit), to_file=to_file, in_notebook=module.is_notebook
        )
        found = Finding(code.value, text, module.locate(culprit.node), crossing.steps() if crossing else culprit.steps)
        if isinstance(verdict, Declined):
            return replace(found, reason=verdict.reason, remedy=verdict.remedy)
        assumes = "\n".join(self._assumptions(culprit, verdict))
        return replace(found, fixable=self._is_wanted(culprit, verdict), assumes=assumes)

    def _is_sure(self, culprit: Culprit) -> bool:
        """In the wider scope, a crossing without a site may only say that the construct leaves its function."""
        if not culprit.crossing or culprit.evidence is Evidence.GUESSED:
            return False
        return culprit.crossing.site is not None or self.workspace.settings.scope != "escaping"

    def _notes(self) -> list[Note]:
        return [] if self.is_aimed else notes_from(gap for gap in self.analysis.gaps if self._bears(gap.location.path))

    def _bears(self, path: Path) -> bool:
        """Whether what was missed in this file may hide a finding that concerns the user."""
        module = self.analysis.program.modules.get(path)
        if not module or self._is_named(path):
            return True
        return any(self._is_named(other.path) for other in self.queries.imports.related(module))

    def result(self, remember: bool = False) -> Result:
        """The findings and the notes. `remember` keeps them for the next run, where that is sound."""
        found, notes = [self.finding(culprit) for culprit in self.chosen], self._notes()
        if remember and self._rests_on_sources():
            result_cache.store(self.analysis.program, self._named, found, notes)
        for module, error in self.analysis.failures.items():
            if self._is_named(module.path) and self.workspace.settings.reports(Code.INTERNAL_ERROR):
                message = f"internal error, so this file was not fully checked or fixed: {error!r}"
                found.append(Finding(Code.INTERNAL_ERROR.value, message, Location(module.path, 1, 1)))
        return with_problems(Result(remaining=tuple(found), notes=tuple(notes)), self.workspace)

    def _rests_on_sources(self) -> bool:
        """Whether the sources alone decide the findings. A new file's name depends on what else is in its folder."""
        may_need_new_file = any(workers_skip(culprit.module) for culprit in self.chosen)
        return not (self.is_aimed or self.analysis.failures or may_need_new_file)


def with_problems(result: Result, workspace: Workspace) -> Result:
    """Adds the files that could not be read, and sorts the findings."""
    problems = (problem for problem in workspace.problems if workspace.settings.reports(problem.code))
    return replace(result, remaining=tuple(in_order([*result.remaining, *problems])))


def _must_leave_file(culprit: Culprit) -> bool:
    """At the top level of a notebook, it would still be out of its workers' reach."""
    site = culprit.crossing.site if culprit.crossing else None
    return workers_skip(culprit.module) and site is not None and site.spawns


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (position(finding.location), finding.code))
