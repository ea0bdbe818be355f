"""The engine's one door. It keeps what it has parsed and worked out, so that the next question costs less."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.engine import result_cache
from spawnfix.engine.selection import Selection, with_problems
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.stack import with_deep_stack
from spawnfix.engine.targets import Mark, at
from spawnfix.project.workspace import Workspace
from spawnfix.results import Location, Result


class Session:
    def __init__(self, workspace: Workspace) -> None:
        self._whole = self._latest = Snapshot(workspace)

    @property
    def workspace(self) -> Workspace:
        return self._whole.workspace

    def update(self, workspace: Workspace) -> None:
        """Take the project as it is now. Only files with new contents are parsed again."""
        self._whole = self._latest = self._whole.of(workspace)

    def check(self, targets: Sequence[Location] | None = None, *, file: Path | None = None) -> Result:
        """The findings and notes of the named files, or only those that concern `file`.

        With `targets`, the findings for exactly the constructs at those places, whether or not a route is seen.
        """

        def work() -> Result:
            return self._cached(targets, file) or self._select(targets, file).result(remember=True)

        return with_deep_stack(work)

    def fix(
        self,
        targets: Sequence[Location] | None = None,
        *,
        file: Path | None = None,
        assumed: Sequence[Location] = (),
        creates_files: bool = True,
    ) -> Result:
        """Fix what `check` would report. The session keeps the old contents; new files come first among the changes.

        `assumed` has those of the targets whose unsafe fixes are wanted whatever the settings say.
        """

        def work() -> Result:
            known = self._cached(targets, file)
            if known and not any(finding.fixable for finding in known.remaining):
                return known
            first = self._select(targets, file, assumed, creates_files)
            if not first.plans():
                return first.result(remember=True)
            from spawnfix.engine.rounds import Rounds  # LibCST is slow to import

            rounds = Rounds(first)
            if targets is None:  # No fix is likely to follow this one, so the rounds may free the analysis.
                self.update(self.workspace)
            del first
            return rounds.run()

        return with_deep_stack(work)

    def _cached(self, targets: Sequence[Location] | None, file: Path | None) -> Result | None:
        known = result_cache.load(self.workspace) if targets is None and file is None else None
        return known and with_problems(known, self.workspace)

    def _select(
        self,
        targets: Sequence[Location] | None,
        file: Path | None,
        assumed: Sequence[Location] = (),
        creates_files: bool = True,
    ) -> Selection:
        if targets is None:
            return Selection(self._snapshot(frozenset([file]) if file else None), creates_files=creates_files)
        paths = frozenset(target.path for target in targets)
        snapshot = self._snapshot(None if all(map(self.workspace.is_named, paths)) else paths)

        def culprits(places: Sequence[Location]) -> Iterator[Culprit]:
            return (culprit for place in places for culprit in at(snapshot, place))

        marks = frozenset(map(Mark.of, culprits(assumed)))
        return Selection(snapshot, list(culprits(targets)), assumed=marks, creates_files=creates_files)

    def _snapshot(self, focus: frozenset[Path] | None) -> Snapshot:
        if focus is None:
            return self._whole
        if self._latest.focus != focus:
            self._latest = self._whole.of(self.workspace, focus)
        return self._latest
