"""Fixes in rounds. Each is planned on a fresh analysis of the last one's text, which also verifies that text.

So a closure within a closure, or a lambda in a script that first needs its guard, takes no special code.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.editing.declined import Declined, Fault
from spawnfix.engine import narrowing
from spawnfix.engine.draft import Batch, Draft, unverified
from spawnfix.engine.selection import Selection, in_order
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.targets import Mark, constructs
from spawnfix.project.workspace import Workspace
from spawnfix.results import Change, Finding, Result, SpawnfixError
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import end_of

MAX_ROUNDS = 40
"""Stops a codemod whose every result needs another fix. What is left then is reported."""
_LARGE_PROJECT = 200
"""Files. From here on the last round's analysis is worth the time that it takes to free it."""


class Role(Enum):
    CHOSEN = auto()
    """It was reported at the start, and is not fixed yet."""
    BYSTANDER = auto()
    """It was there at the start, but the user did not ask about it."""
    UNCOVERED = auto()
    """A fix brought it to light."""


@dataclass
class Tracked:
    """What is known of one culprit from round to round."""

    role: Role
    finding: Finding | None = None
    """For a chosen one: as it was reported, with its place in the old file."""
    is_assumed: bool = False
    refusal: Declined | None = None
    """Why its fix, once written, was thrown away."""
    name: str | None = None
    """What the user wants its new definition to be called."""


class Rounds:
    def __init__(self, first: Selection, names: Mapping[Mark, str]) -> None:
        self._start = first.workspace
        self._now = first
        self._first_starts = first.snapshot.starts
        self._narrows = narrowing.pays(first.snapshot)
        self._fixed: list[Finding] = []
        self._tracked = {Mark.of(culprit): Tracked(Role.BYSTANDER) for culprit in first.snapshot.culprits}
        """By where each is now."""
        for culprit in first.chosen:
            mark = Mark.of(culprit)
            self._tracked[mark] = Tracked(
                Role.CHOSEN, first.finding(culprit), mark in first.assumed, name=names.get(mark)
            )

    def run(self) -> Result:
        for _ in range(MAX_ROUNDS):
            if not (batches := self._ready()):
                break
            self._attempt(batches)
            del batches  # They hold the last analysis.
            if len(self._start.sources) > _LARGE_PROJECT and not self._narrows:
                gc.collect()
        for mark in self._tracked.keys() - map(Mark.of, self._now.chosen):
            self._credit_side_effect(self._tracked[mark])
        changes = [
            Change(path, old.document.data if old else None, source.document.data)
            for path, source in self._now.workspace.sources.items()
            if (old := self._start.sources.get(path)) is not source
        ]
        changes.sort(key=lambda change: change.before is not None)
        fixed = tuple(in_order(self._fixed))
        return replace(self._now.result(), fixed=fixed, changes=tuple(changes), cleared=self._now.cleared(fixed))

    def _ready(self) -> list[Batch]:
        """In each file, the plans of the earliest phase that wait for no other; inner ones before those around them."""
        plans = [plan for plan in self._now.plans() if not (plan.needs or plan.awaits)]
        phases: dict[Module, int] = {}
        files = {plan: {plan.culprit.module, *plan.modules} for plan in plans}
        for plan in plans:
            phases |= {module: min(plan.phase, phases.get(module, plan.phase)) for module in files[plan]}
        batches: dict[Hashable, Batch] = defaultdict(list)
        for plan in sorted(
            plans, key=lambda plan: (plan.culprit.module.path, end_of(plan.culprit.node), -Mark.of(plan.culprit).offset)
        ):
            if all(plan.phase == phases[module] for module in files[plan]):
                batches[plan.batch].append(plan)
        return list(batches.values())

    def _attempt(self, batches: list[Batch]) -> None:
        """Either makes some of the fixes, or declines some."""
        draft = self._draft(batches)
        if draft.faults:
            draft = self._draft(list(self._sound(draft)))
        if draft.faults:
            return self._refuse(draft.taken, next(iter(draft.faults.values())))
        if not draft.taken:
            return None
        following = self._after(draft)
        left = {Mark.of(culprit) for culprit in following.culprits if culprit.module.path in draft.splices}
        if following.crash and not self._now.snapshot.crash:
            return self._refuse(draft.taken, Fault(following.crash))
        futile = [batch for batch in draft.taken if any(draft.follow(Mark.of(plan.culprit)) in left for plan in batch)]
        if futile:
            return self._refuse(futile, unverified("the finding would remain"))
        return self._commit(draft, following)

    def _draft(self, batches: list[Batch]) -> Draft:
        names = {mark: record.name for mark, record in self._tracked.items() if record.name}
        draft = Draft(self._now.snapshot.queries, batches, names)
        for batch, refusal in draft.refused:
            self._refuse([batch], refusal)
        return draft

    def _sound(self, draft: Draft) -> Iterator[Batch]:
        """In a file that fails verification, declines the fixes that fail alone and lets one other go ahead."""
        busy: set[Module] = set()
        for batch in draft.taken:
            modules = {module for plan in batch for module in plan.modules}
            if modules.isdisjoint(draft.faults):
                yield batch
            elif fault := next(iter(self._draft([batch]).faults.values()), None):
                self._refuse([batch], fault)
            elif modules.isdisjoint(busy) and modules <= draft.faults.keys():
                busy |= modules
                yield batch

    def _refuse(self, batches: list[Batch], refusal: Declined) -> None:
        for culprit in (plan.culprit for batch in batches for plan in batch):
            self._tracked.setdefault(Mark.of(culprit), Tracked(Role.UNCOVERED)).refusal = refusal
            self._now.refuse(culprit, refusal)

    def _after(self, draft: Draft) -> Snapshot:
        old, snapshot = self._now.workspace, self._now.snapshot
        created = draft.sources.keys() - old.sources.keys()
        sources = dict(sorted({**old.sources, **draft.sources}.items()))
        workspace = replace(old, sources=sources, is_named=lambda path: path in created or old.is_named(path))
        following = snapshot.of(workspace, snapshot.focus and snapshot.focus | created, draft.modules)
        if not self._narrows:
            return following
        return narrowing.after_fix(following, snapshot, self._now.chosen, self._now.notes(), self._edited(workspace))

    def _edited(self, workspace: Workspace) -> set[Path]:
        return {path for path, source in workspace.sources.items() if source is not self._start.sources.get(path)}

    def _commit(self, draft: Draft, following: Snapshot) -> None:
        done = {Mark.of(plan.culprit): plan.culprit for batch in draft.taken for plan in batch}
        tracked, self._tracked = self._tracked, {}
        for mark, record in tracked.items():
            if mark in done:
                self._credit(record, done[mark])
            elif now := draft.follow(mark):
                self._tracked[now] = record
            elif record.name:
                raise SpawnfixError(f"{mark.path}: another fix moves the code for `{record.name}`; make that one first")
            else:
                self._credit_side_effect(record)
        self._now = Selection(
            following,
            list(self._still_aimed_at(following)) if self._now.is_aimed else None,
            assumed=frozenset(mark for mark, record in self._tracked.items() if record.is_assumed),
            creates_files=self._now.creates_files,
        )
        for path in {mark.path for mark, record in self._tracked.items() if record.refusal}:
            for culprit in constructs(following, following.modules[path]):
                if (known := self._tracked.get(Mark.of(culprit))) and known.refusal:
                    self._now.refuse(culprit, known.refusal)

    def _credit(self, record: Tracked, culprit: Culprit) -> None:
        """The verdict may have changed since the first round. What counts is the one on which the fix was made."""
        if record.finding:
            now = self._now.finding(culprit)
            assumes = now.assumes if now.fixable else ""
            self._fixed.append(replace(record.finding, fixable=True, reason="", remedy="", assumes=assumes))

    def _credit_side_effect(self, record: Tracked) -> None:
        """One fix may take another finding's code along, as a class does the import that it needs."""
        if record.finding and record.finding.fixable and not record.refusal:
            self._fixed.append(record.finding)

    def _still_aimed_at(self, snapshot: Snapshot) -> Iterator[Culprit]:
        """What the user pointed at, and what fixing it has brought to light."""
        roles = {mark: record.role for mark, record in self._tracked.items()}
        edited = self._edited(snapshot.workspace)
        if self._first_starts is not None:  # In a file that was not searched then, old culprits would pass for new.
            edited -= self._start.sources.keys() - self._first_starts
        crossing = set(snapshot.culprits)
        for path in sorted(edited | {mark.path for mark, role in roles.items() if role is Role.CHOSEN}):
            for culprit in constructs(snapshot, snapshot.modules[path]):
                role = roles.get(Mark.of(culprit), Role.UNCOVERED)
                if role is Role.CHOSEN or (role is Role.UNCOVERED and path in edited and culprit in crossing):
                    yield culprit
