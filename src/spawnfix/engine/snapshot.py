"""The project's contents at one moment, with their analysis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.queries import Queries
from spawnfix.fixes.planner import Planner
from spawnfix.project.workspace import Workspace
from spawnfix.syntax.module import Module


class Snapshot:
    def __init__(
        self, workspace: Workspace, focus: frozenset[Path] | None = None, kept: Mapping[Path, Module] = {}
    ) -> None:
        self.workspace = workspace
        self.focus = focus
        """The files to answer for; None for all that the user named."""
        self.modules = {path: kept.get(path) or source.module() for path, source in workspace.sources.items()}
        self.named: dict[Path, bool] = {}
        """Each answer of `is_named` so far. The result cache holds for as long as these do."""
        self.crash: Exception | None = None
        """What stopped the search for culprits as a whole."""

    def of(
        self, workspace: Workspace, focus: frozenset[Path] | None = None, parsed: Mapping[Path, Module] = {}
    ) -> Snapshot:
        """Another snapshot, which shares the modules whose contents are the same. `parsed` has some of the others."""
        old, new = self.workspace.sources, workspace.sources
        same = (path for path in old if path in new and old[path].document.data == new[path].document.data)
        return Snapshot(workspace, focus, {path: self.modules[path] for path in same} | dict(parsed))

    def is_named(self, path: Path) -> bool:
        if path not in self.named:
            self.named[path] = self.workspace.is_named(path)
        return self.named[path]

    def is_in_focus(self, path: Path) -> bool:
        return self.is_named(path) if self.focus is None else path in self.focus

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(replace(self.workspace, is_named=self.is_in_focus), self.modules)

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.analysis)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.queries)

    @cached_property
    def culprits(self) -> list[Culprit]:
        analysis = self.analysis
        try:
            return analysis.culprits
        except Exception as error:  # The analysis contains the faults that it can lay at one file's door.
            self.crash = error
            return []
