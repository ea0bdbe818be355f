"""The engine's one door. It keeps what it has parsed and worked out, so that the next question costs less."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from spawnfix.analysis.evidence import Abandoned
from spawnfix.engine import naming, narrowing, result_cache
from spawnfix.engine.inventory import Inventory
from spawnfix.engine.narrowing import Origins
from spawnfix.engine.selection import Selection, with_problems
from spawnfix.engine.sightings import Depth, Sighting, sightings
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.stack import with_deep_stack
from spawnfix.engine.targets import Mark, at, is_construct
from spawnfix.project.workspace import Workspace
from spawnfix.results import Location, Result


class Session:
    def __init__(self, workspace: Workspace) -> None:
        self._whole = self._latest = Snapshot(workspace)
        self._origins: Origins | None = None

    @property
    def workspace(self) -> Workspace:
        return self._whole.workspace

    @property
    def inventory(self) -> Inventory:
        return Inventory(self._whole)

    def update(self, workspace: Workspace) -> None:
        """Take the project as it is now. Only files with new contents are parsed again."""
        self._whole = self._latest = self._whole.of(workspace)
        self._origins = None

    def look(self, files: frozenset[Path], depth: Depth, should_stop: Callable[[], bool]) -> list[Sighting]:
        """What concerns these files. Raises Abandoned soon after `should_stop` says so."""

        def work() -> list[Sighting]:
            snapshot = self._snapshot(files) if depth is Depth.WHOLE else self._snapshot(files).narrowed(files)
            program = snapshot.analysis.program
            program.ledger.should_stop = should_stop
            try:
                selection = Selection(snapshot, plans_fixes=depth is not Depth.NEAR)
                result = selection.result()
                if depth is Depth.WHOLE and not snapshot.crash and not snapshot.analysis.failures:
                    self._origins = Origins.of(snapshot, result.notes)
                return sightings(selection, result)
            except Abandoned:
                self._latest = self._whole
                raise
            finally:
                program.ledger.should_stop = None
                if program.packages:  # or the next keystroke would read their source again
                    program.packages.save()

        return with_deep_stack(work)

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
        names: Mapping[Location, str] = {},
        creates_files: bool = True,
    ) -> Result:
        """Fix what `check` would report. The session keeps the old contents; new files come first among the changes.

        `assumed` has those of the targets whose unsafe fixes are wanted whatever the settings say, and `names`
        what the new definitions for some of them are to be called.
        """

        def work() -> Result:
            known = self._cached(targets, file)
            if known and not any(finding.fixable for finding in known.remaining):
                return known
            first = self._select(targets, file, assumed, creates_files)
            chosen = naming.by_culprit(first.snapshot, names)
            if not first.plans():
                return first.result(remember=True)
            from spawnfix.engine.rounds import Rounds  # LibCST is slow to import

            rounds = Rounds(first, chosen)
            if targets is None:  # No fix is likely to follow this one, so the rounds may free the analysis.
                self.update(self.workspace)
            del first
            return rounds.run()

        return with_deep_stack(work)

    def _cached(self, targets: Sequence[Location] | None, file: Path | None) -> Result | None:
        """Where the last run was for other paths, it still tells which files to start from."""
        is_for_all = targets is None and file is None
        known = result_cache.load(self.workspace) if is_for_all or not self._origins else None
        self._origins = self._origins or (known and known.origins)
        return with_problems(known.result, self.workspace) if is_for_all and known and known.result else None

    def _select(
        self,
        targets: Sequence[Location] | None,
        file: Path | None,
        assumed: Sequence[Location] = (),
        creates_files: bool = True,
    ) -> Selection:
        if targets is None:
            snapshot = self._snapshot(frozenset([file]) if file else None)
            return Selection(self._narrowed(snapshot) or snapshot, creates_files=creates_files)

        def select(snapshot: Snapshot) -> Selection:
            marks = frozenset(Mark.of(culprit) for place in assumed for culprit in at(snapshot, place))
            culprits = [culprit for place in targets for culprit in at(snapshot, place)]
            return Selection(snapshot, culprits, assumed=marks, creates_files=creates_files)

        selection = select(snapshot := self._snapshot_for(targets))
        # The fix may bring along that of a launch which a narrow search does not follow.
        if snapshot.starts is not None and any(
            each.sites and each not in snapshot.culprits for each in selection.chosen
        ):
            return select(self._snapshot(snapshot.focus))
        return selection

    def _snapshot_for(self, targets: Sequence[Location]) -> Snapshot:
        paths = frozenset(target.path for target in targets)
        is_whole_cheap = self._whole.is_searched or len(self.workspace.sources) <= narrowing.MANY_FILES
        if is_whole_cheap and all(map(self.workspace.is_named, paths)):
            return self._whole
        snapshot = self._snapshot(paths)
        if narrowed := self._narrowed(snapshot):
            return narrowed
        near = snapshot.narrowed(paths)
        return near if narrowing.pays(snapshot) and all(is_construct(near, each) for each in targets) else snapshot

    def _narrowed(self, snapshot: Snapshot) -> Snapshot | None:
        return narrowing.narrowed(snapshot, self._origins) if self._origins and narrowing.pays(snapshot) else None

    def _snapshot(self, focus: frozenset[Path] | None) -> Snapshot:
        if focus is None:
            return self._whole
        if self._latest.focus != focus:
            self._latest = self._whole.of(self.workspace, focus)
        return self._latest
