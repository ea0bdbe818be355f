"""Decides which files `spawnfix run` may edit, and hands each finding to the engine in its own project."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spawnfix.engine.inventory import KnownLaunch
from spawnfix.project.loading import load_workspace
from spawnfix.project.roots import enclosing_folders, is_too_wide
from spawnfix.project.settings import Settings, read_settings
from spawnfix.project.workspace import Source, Workspace
from spawnfix.project.writing import write_changes
from spawnfix.report.paths import relative_path
from spawnfix.results import Change, Finding, Location, Result
from spawnfix.rules.codes import Code
from spawnfix.runtime.findings import RuntimeFinding, Suspicion
from spawnfix.runtime.resolve import Resolver, in_order, moved
from spawnfix.runtime.run.coverage import launches_of
from spawnfix.runtime.run.evidence import observed
from spawnfix.runtime.run.installed import distribution_of, is_installed
from spawnfix.runtime.run.locate import locate_failures, places_of, real, suspicion_of
from spawnfix.runtime.run.observations import Observations
from spawnfix.runtime.run.options import Options
from spawnfix.runtime.run.sightings import locate_sightings
from spawnfix.runtime.sources import Sources


class Projects:
    """The working directory, the script's folder and the paths that were passed. Each is read when it is needed."""

    def __init__(self, seen: Observations, options: Options, jobs: int | None = None) -> None:
        self._seen = seen
        self._options = options
        self._jobs = jobs
        self._cwd = real(".")
        self._passed = [real(str(path)) for path in options.paths]
        names = [each.main for each in seen.failures] + [each.main for each in seen.workers]
        mains = [real(name) for name in dict.fromkeys(names) if name]
        scripts = [path for path in mains if path.is_file() and not is_installed(path) and not _is_launcher(path)]
        folders = [self._cwd, *(path.parent for path in scripts if not path.is_relative_to(self._cwd))]
        self._own = [folder for folder in folders if not is_too_wide(folder)] + scripts
        self._searched = [root for root in self._own if scripts and scripts[0].is_relative_to(root)] or self._own
        self._sources = Sources(self._main_sources)
        self._plains: dict[Path, Resolver] = {}
        self._resolvers: dict[Path, Resolver] = {}

    def findings(self) -> list[Finding]:
        by_resolver: dict[Resolver | None, list[RuntimeFinding]] = {}
        sources, seen = self._sources, self._seen
        failed = locate_failures(seen.failures, sources)
        silent = [each for each in locate_sightings(seen.sightings, sources) if not self._is_ignored(each.finding)]
        for located in (*failed, *silent):
            by_resolver.setdefault(self._resolver_of(located.finding.location), []).append(located)
        findings = [self._out_of_reach(located) for located in by_resolver.pop(None, [])]
        findings += [
            finding
            for resolver, all_located in by_resolver.items()
            if resolver
            for finding in resolver.findings(all_located)
        ]
        explained = {each.worker for each in seen.sightings}
        deaths = [] if failed else [death for death in seen.deaths if death.worker not in explained]
        suspicions = [suspicion_of(death, sources) for death in deaths]
        suspicions += (Suspicion(frozenset([Code.FORCED_FORK]), tuple(places_of(pin, sources))) for pin in seen.pins)
        for suspicion in dict.fromkeys(suspicions):
            resolver = next(filter(None, map(self._resolver_of, suspicion.places)), None)
            findings += resolver.suspects(suspicion) if resolver else ()
        return in_order(map(_with_distribution, findings))

    def never_ran(self) -> list[Location]:
        """The launches that `check` knows of, and that started no worker."""
        ran = launches_of(self._seen.workers, self._launches)
        return sorted({each.location for each in self._launches if each not in ran}, key=lambda at: (at.path, at.line))

    def fix(self, findings: Sequence[Finding]) -> Result:
        """Fix and write. The projects' files are written together, or not at all."""
        by_resolver: dict[Resolver | None, list[Finding]] = {}
        for finding in findings:
            by_resolver.setdefault(self._resolver_of(finding.location) if finding.fixable else None, []).append(finding)
        left = by_resolver.pop(None, [])
        results = [resolver.fix(fixable) for resolver, fixable in by_resolver.items() if resolver]
        changes: list[Change] = [change for result in results for change in result.changes]
        write_changes(changes)
        fixed = [finding for result in results for finding in result.fixed]
        left = moved([each for each in left if each.location not in {done.location for done in fixed}], changes)
        remaining = in_order([*left, *(finding for result in results for finding in result.remaining)])
        return Result(tuple(fixed), tuple(remaining), tuple(changes))

    @cached_property
    def _launches(self) -> list[KnownLaunch]:
        return self._plain(self._searched[0]).inventory.launches() if self._searched else []

    def _plain(self, root: Path) -> Resolver:
        """One that knows only the sources."""
        if root not in self._plains:
            unsafe_fixes, unpin_fork = self._options.unsafe_fixes, self._options.unpin_fork
            self._plains[root] = Resolver(
                load_workspace(
                    [root], unsafe_fixes=unsafe_fixes, unpin_fork=unpin_fork, baseline=False, jobs=self._jobs
                )
            )
        return self._plains[root]

    def _workspace(self, root: Path) -> Workspace:
        return self._plain(root).workspace

    def _main_sources(self) -> Mapping[Path, Source]:
        """Where to search for what has no file of its own: in the script's project, else in the working directory."""
        return self._workspace(self._searched[0]).sources if self._searched else {}

    def _is_ignored(self, finding: Finding) -> bool:
        """A difference may be harmless, so the settings and a comment on any of its lines can silence it."""
        for place in (finding.location, *(step.location for step in finding.route)):
            if root := self._root_of(place.path):
                document, settings = self._workspace(root).sources[place.path].document, self._workspace(root).settings
                if document.ignored(document.line_of(place))(finding.code):
                    return True
                if place is finding.location and not settings.reports_in(place.path, finding.code):
                    return True
        return False

    def _root_of(self, path: Path) -> Path | None:
        for root in self._passed if distribution_of(path) else [*self._own, *self._passed]:
            workspace = self._workspace(root) if path.is_relative_to(root) else None
            if workspace and path in workspace.sources and workspace.is_named(path):
                return root
        return None

    def _resolver_of(self, place: Location) -> Resolver | None:
        root = self._root_of(place.path)
        if root and root not in self._resolvers:
            evidence = observed(self._seen, self._launches, self._sources)
            # The cached findings are those of the sources alone.
            informed = replace(self._workspace(root), observed=evidence, result_cache=None)
            self._resolvers[root] = Resolver(informed) if any(evidence) else self._plain(root)
        return self._resolvers[root] if root else None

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


def unpins_fork(options: Options) -> bool:
    """The probe has to know before the run, so only the working directory's settings can count."""
    if options.unpin_fork is not None:
        return options.unpin_fork
    found = filter(None, (read_settings(folder / "pyproject.toml") for folder in enclosing_folders(real("."))))
    return next(found, Settings()).unpin_fork


def _is_launcher(path: Path) -> bool:
    """A console script: its folder belongs to an environment."""
    marks = ("pyvenv.cfg", "conda-meta", "lib/python*", "Lib/site-packages")
    return path.parent.name in ("bin", "Scripts") and any(any(path.parent.parent.glob(mark)) for mark in marks)


def _with_distribution(finding: Finding) -> Finding:
    name = distribution_of(finding.location.path)
    return replace(finding, message=f"{finding.message} (in the installed package {name})") if name else finding
