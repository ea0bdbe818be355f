"""One analysis of the project as it stands: which culprits concern the user, and what can be done about each."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.queries import Queries
from spawnfix.editing.declined import Declined
from spawnfix.engine import messages, result_cache, targets
from spawnfix.fixes.planner import Planner
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Location
from spawnfix.rules.codes import Code
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import line_of, module_of

Aim = Callable[[Analysis], Iterable[Culprit]]
"""Picks the culprits, where the user has pointed at some."""


class Assessment:
    def __init__(self, workspace: Workspace, aim: Aim | None, one_file: bool) -> None:
        self.workspace = workspace
        self.analysis = Analysis(workspace)
        self.queries = Queries(self.analysis)
        self.planner = Planner(self.queries, self.analysis.failures)
        self.one_file = one_file
        self.is_aimed = aim is not None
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
            for other in plan.needs + plan.brings if isinstance(plan, Plan) else ():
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
        for part in (plan, *map(self.planner.own_verdict, needed)):
            assert isinstance(part, Plan)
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

    def plans(self) -> list[Plan]:
        """The plans for the chosen culprits, and for all that those need."""
        found: dict[Plan, None] = {}
        for culprit in self.chosen:
            if isinstance(plan := self.verdict(culprit), Plan):
                parts = (plan, *map(self.planner.own_verdict, self.planner.needed_by(plan)))
                found |= dict.fromkeys(part for part in parts if isinstance(part, Plan))
        return [plan for plan in found if plan.culprit.module not in self.analysis.failures]

    def finding(self, culprit: Culprit) -> Finding:
        return messages.finding(culprit, self.code(culprit), self.verdict(culprit))

    def findings(self, remember: bool = False) -> list[Finding]:
        """`remember` keeps them for the next run, where that is sound."""
        found = [self.finding(culprit) for culprit in self.chosen]
        if remember and self._rests_on_sources():
            result_cache.store(self.analysis.program, self._named, found)
        for module, error in self.analysis.failures.items():
            if self._is_named(module.path) and self.workspace.settings.reports(Code.INTERNAL_ERROR):
                message = f"internal error, so this file was not fully checked or fixed: {error!r}"
                found.append(Finding(Code.INTERNAL_ERROR.value, message, Location(module.path, 1, 1)))
        return with_problems(found, self.workspace)

    def _rests_on_sources(self) -> bool:
        """Whether the sources alone decide the findings. A new file's name depends on what else is in its folder."""
        may_need_new_file = any(workers_skip(culprit.module) for culprit in self.chosen)
        return not (self.is_aimed or self.analysis.failures or may_need_new_file)


def with_problems(findings: Iterable[Finding], workspace: Workspace) -> list[Finding]:
    """These and the files that could not be read, in order."""
    return in_order(
        [*findings, *(problem for problem in workspace.problems if workspace.settings.reports(problem.code))]
    )


def _must_leave_file(culprit: Culprit) -> bool:
    """At the top level of a notebook, it would still be out of its workers' reach."""
    site = culprit.crossing.site if culprit.crossing else None
    return workers_skip(culprit.module) and site is not None and site.spawns


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[object, ...]:
        location = finding.location
        return location.path, location.cell or 0, location.line, location.column, finding.code

    return sorted(findings, key=place)
