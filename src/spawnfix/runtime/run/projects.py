"""Decides which files `spawnfix run` may edit, and hands each finding to the engine in its own project."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spawnfix.project.loading import load_workspace
from spawnfix.project.roots import is_too_wide
from spawnfix.project.workspace import Source
from spawnfix.project.writing import write_changes
from spawnfix.report.paths import relative_path
from spawnfix.results import Change, Finding, Result
from spawnfix.rules.codes import Code
from spawnfix.runtime.findings import RuntimeFinding
from spawnfix.runtime.resolve import Resolver, in_order, moved
from spawnfix.runtime.run.installed import distribution_of, is_installed
from spawnfix.runtime.run.locate import locate_failures, real
from spawnfix.runtime.run.observations import Failure
from spawnfix.runtime.sources import Sources


class Projects:
    """The working directory, the script's folder and the paths that were passed. Each is read when it is needed."""

    def __init__(self, failures: Sequence[Failure], paths: Sequence[Path], jobs: int | None) -> None:
        self._jobs = jobs
        self._cwd = real(".")
        self._failures = failures
        self._passed = [real(str(path)) for path in paths]
        mains = dict.fromkeys(real(each.main) for each in failures if each.main)
        scripts = [path for path in mains if path.is_file() and not is_installed(path) and not _is_launcher(path)]
        folders = [self._cwd, *(path.parent for path in scripts if not path.is_relative_to(self._cwd))]
        self._own = [folder for folder in folders if not is_too_wide(folder)] + scripts
        self._searched = [root for root in self._own if scripts and scripts[0].is_relative_to(root)] or self._own
        self._resolvers: dict[Path, Resolver] = {}

    def findings(self) -> list[Finding]:
        by_resolver: dict[Resolver | None, list[RuntimeFinding]] = {}
        for located in locate_failures(self._failures, Sources(self._main_sources)):
            by_resolver.setdefault(self._resolver_of(located.finding), []).append(located)
        findings = [self._out_of_reach(located) for located in by_resolver.pop(None, [])]
        findings += [
            finding
            for resolver, all_located in by_resolver.items()
            if resolver
            for finding in resolver.findings(all_located)
        ]
        return in_order(map(_with_distribution, findings))

    def fix(self, findings: Sequence[Finding]) -> Result:
        """Fix and write. The projects' files are written together, or not at all."""
        by_resolver: dict[Resolver | None, list[Finding]] = {}
        for finding in findings:
            by_resolver.setdefault(self._resolver_of(finding) if finding.fixable else None, []).append(finding)
        left = by_resolver.pop(None, [])
        results = [resolver.fix(fixable) for resolver, fixable in by_resolver.items() if resolver]
        changes: list[Change] = [change for result in results for change in result.changes]
        write_changes(changes)
        fixed = [finding for result in results for finding in result.fixed]
        left = moved([each for each in left if each.location not in {done.location for done in fixed}], changes)
        remaining = in_order([*left, *(finding for result in results for finding in result.remaining)])
        return Result(tuple(fixed), tuple(remaining), tuple(changes))

    def _resolver(self, root: Path) -> Resolver:
        if root not in self._resolvers:
            self._resolvers[root] = Resolver(load_workspace([root], jobs=self._jobs))
        return self._resolvers[root]

    def _main_sources(self) -> Mapping[Path, Source]:
        """Where to search for what has no file of its own: in the script's project, else in the working directory."""
        return self._resolver(self._searched[0]).workspace.sources if self._searched else {}

    def _resolver_of(self, finding: Finding) -> Resolver | None:
        path = finding.location.path
        for root in self._passed if distribution_of(path) else [*self._own, *self._passed]:
            if path.is_relative_to(root):
                resolver = self._resolver(root)
                if path in resolver.workspace.sources and resolver.workspace.is_named(path):
                    return resolver
        return None

    def _out_of_reach(self, located: RuntimeFinding) -> Finding:
        finding = located.finding
        if not located.is_construct and finding.code != Code.MISSING_GUARD:
            return finding
        path = finding.location.path
        flag = f"`--fix --path {relative_path(path, self._cwd) if path.is_relative_to(self._cwd) else path}`"
        if distribution_of(path):
            remedy = f"upgrade the package or tell its maintainers; {flag} edits your installed copy"
            return replace(finding, reason="an installed package is edited only when you pass its path", remedy=remedy)
        return replace(finding, reason="its file is outside the project, or excluded", remedy=f"{flag} edits it")


def _is_launcher(path: Path) -> bool:
    """A console script: its folder belongs to an environment."""
    marks = ("pyvenv.cfg", "conda-meta", "lib/python*", "Lib/site-packages")
    return path.parent.name in ("bin", "Scripts") and any(any(path.parent.parent.glob(mark)) for mark in marks)


def _with_distribution(finding: Finding) -> Finding:
    name = distribution_of(finding.location.path)
    return replace(finding, message=f"{finding.message} (in the installed package {name})") if name else finding
