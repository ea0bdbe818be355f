"""Fixes in rounds. Each is planned on a fresh analysis of the last one's text, which also verifies that text.

So a closure within a closure, or a lambda in a script that first needs its guard, takes no special code.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.queries import Queries
from spawnfix.editing.declined import Declined
from spawnfix.editing.editor import Editor, moved, spliced
from spawnfix.editing.patch import Splice
from spawnfix.engine import targets, verify
from spawnfix.engine.assessment import Assessment, in_order
from spawnfix.engine.targets import Mark
from spawnfix.fixes import codemods
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.documents import Document, Unreadable
from spawnfix.project.workspace import Source
from spawnfix.results import Change, Finding, Result
from spawnfix.syntax.index import TooDeep, build_index
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import end_of

MAX_ROUNDS = 40
_LARGE_PROJECT = 200
"""Files. From here on the last round's analysis is worth the time that it takes to free it."""

Batch = list[Plan]


class Draft:
    """The edits of one round."""

    def __init__(self, queries: Queries, batches: Iterable[Batch]) -> None:
        self.taken: list[Batch] = []
        self.refused: list[tuple[Batch, Declined]] = []
        self.sources: dict[Path, Source] = {}
        self.splices: dict[Path, list[Splice]] = {}
        self.faults: dict[Module, str] = {}
        self.errors: dict[Module, Exception] = {}
        self._workspace = queries.workspace
        editor = Editor(queries)
        for batch in batches:
            self._try(batch, editor)
        for module in editor.changed():
            try:
                self._render(module, editor)
            except (SyntaxError, TooDeep, Unreadable) as error:
                self.faults[module] = f"the result could not be read back: {error}"
            except Exception as error:
                self.errors[module] = error

    def _try(self, batch: Batch, editor: Editor) -> None:
        module = batch[0].culprit.module
        try:
            patch = editor.patch(module)
            codemods.rewrite(batch, patch)
            if editor.accept(patch):
                self.taken.append(batch)
        except Declined as refusal:
            self.refused.append((batch, refusal))
        except Exception as error:
            self.errors[module] = error

    def _render(self, module: Module, editor: Editor) -> None:
        file = editor.file(module)
        splices = self.splices[module.path] = file.splices()
        document = self._workspace.sources[module.path].document.with_text(spliced(file.source.text, splices))
        source = self.sources[module.path] = Source(document, build_index(document.text))
        created = {path: text for path, text in editor.created.items() if path.parent == module.path.parent}
        if fault := verify.fault(module, source.module(), file.names, created.values()):
            self.faults[module] = fault
        for path, text in created.items():
            self.sources[path] = Source(Document(path, text.encode()), build_index(text))

    def follow(self, mark: Mark) -> Mark | None:
        offset = moved(mark.offset, self.splices.get(mark.path, ()))
        return None if offset is None else mark._replace(offset=offset)


class Rounds:
    def __init__(self, first: Assessment) -> None:
        self._start = first.workspace
        self._now = first
        self._open: dict[Mark, Finding] = {Mark.of(culprit): first.finding(culprit) for culprit in first.chosen}
        """The first findings that are not fixed yet, by where they are now."""
        self._fixed: list[Finding] = []
        self._refused: dict[Mark, Declined] = {}
        self._failed: dict[Path, Exception] = {}
        self._aimed = set(self._open)
        self._bystanders = {Mark.of(culprit) for culprit in first.analysis.culprits} - self._aimed

    def run(self) -> Result:
        for _ in range(MAX_ROUNDS):
            if not self._advance():
                break
            if len(self._start.sources) > _LARGE_PROJECT:
                gc.collect()
        result = self._now.result()
        left = {Mark.of(culprit) for culprit in self._now.chosen}
        self._fixed += [finding for mark, finding in self._open.items() if finding.fixable and mark not in left]
        changes = [
            Change(path, old.document.data if old else None, source.document.data)
            for path, source in self._now.workspace.sources.items()
            if (old := self._start.sources.get(path)) is not source
        ]
        changes.sort(key=lambda change: change.before is not None)
        return replace(result, fixed=tuple(in_order(self._fixed)), changes=tuple(changes))

    def _ready(self) -> list[Batch]:
        """In each file, the plans of the earliest phase that wait for no other; inner ones before those around them."""
        plans = [plan for plan in self._now.plans() if not plan.needs]
        phases: dict[Module, int] = {}
        for plan in plans:
            phases[plan.culprit.module] = min(plan.phase, phases.get(plan.culprit.module, plan.phase))
        batches: dict[Hashable, Batch] = defaultdict(list)
        for plan in sorted(
            plans, key=lambda plan: (plan.culprit.module.path, end_of(plan.culprit.node), -Mark.of(plan.culprit).offset)
        ):
            if plan.phase == phases[plan.culprit.module]:
                batches[plan.batch].append(plan)
        return list(batches.values())

    def _advance(self) -> bool:
        """False when there is nothing left to try."""
        if batches := self._ready():
            self._attempt(batches)
        return bool(batches)

    def _attempt(self, batches: list[Batch]) -> None:
        draft = Draft(self._now.queries, batches)
        if draft.faults and not draft.errors:
            draft = Draft(self._now.queries, self._sound(batches, draft))
        for batch, refusal in draft.refused:
            self._refuse(batch, refusal)
        for module, error in draft.errors.items():
            self._failed[module.path] = self._now.analysis.failures[module] = error
        if draft.errors or not draft.taken:
            return
        assert not draft.faults
        following = self._assess(draft)
        left = {Mark.of(culprit) for culprit in following.analysis.culprits if culprit.module.path in draft.splices}
        futile = [batch for batch in draft.taken if any(draft.follow(Mark.of(plan.culprit)) in left for plan in batch)]
        for batch in futile:
            self._refuse(batch, _unverified("the finding would remain"))
        if not futile:
            self._commit(draft, following)

    def _sound(self, batches: list[Batch], draft: Draft) -> Iterator[Batch]:
        """In a file that fails verification, declines the fixes that fail alone and lets one other go ahead."""
        busy: set[Module] = set()
        for batch in batches:
            modules = {module for plan in batch for module in plan.modules}
            if modules.isdisjoint(draft.faults):
                if batch in draft.taken:
                    yield batch
            elif fault := next(iter(Draft(self._now.queries, [batch]).faults.values()), None):
                self._refuse(batch, _unverified(fault))
            elif modules.isdisjoint(busy) and modules <= draft.faults.keys():
                busy |= modules
                yield batch

    def _refuse(self, batch: Batch, refusal: Declined) -> None:
        for plan in batch:
            self._refused[Mark.of(plan.culprit)] = refusal
            self._now.planner.refuse(plan.culprit, refusal)

    def _assess(self, draft: Draft) -> Assessment:
        old = self._now.workspace
        created = draft.sources.keys() - old.sources.keys()
        sources = dict(sorted({**old.sources, **draft.sources}.items()))
        workspace = replace(old, sources=sources, is_named=lambda path: path in created or old.is_named(path))
        aimed = set(map(draft.follow, self._aimed))
        bystanders = set(map(draft.follow, self._bystanders))
        edited = {path for path, source in sources.items() if source is not self._start.sources.get(path)}
        done = {draft.follow(Mark.of(plan.culprit)) for batch in draft.taken for plan in batch}

        def aim(analysis: Analysis) -> Iterator[Culprit]:
            """What the user pointed at, and what fixing it has brought to light."""
            for path in sorted(edited | {mark.path for mark in aimed if mark}):
                for culprit in targets.constructs(analysis, analysis.program.modules[path]):
                    mark = Mark.of(culprit)
                    is_new = path in edited and mark not in bystanders and culprit in analysis.culprits
                    if is_new or (mark in aimed and mark not in done):
                        yield culprit

        following = Assessment(workspace, aim if self._now.is_aimed else None, self._now.one_file)
        following.assumed = set(filter(None, map(draft.follow, self._now.assumed)))
        return following

    def _commit(self, draft: Draft, following: Assessment) -> None:
        done = {Mark.of(plan.culprit) for batch in draft.taken for plan in batch}
        self._fixed += [self._open.pop(mark) for mark in done if mark in self._open]
        # One fix may take another finding's code along, as a class does the import that it needs.
        self._fixed += [finding for mark, finding in self._open.items() if finding.fixable and not draft.follow(mark)]
        self._open = {now: finding for mark, finding in self._open.items() if (now := draft.follow(mark))}
        self._refused = {now: refusal for mark, refusal in self._refused.items() if (now := draft.follow(mark))}
        self._aimed = set(filter(None, map(draft.follow, self._aimed - done)))
        self._bystanders = set(filter(None, map(draft.follow, self._bystanders)))
        self._now = following
        modules = following.analysis.program.modules
        for path in {mark.path for mark in self._refused}:
            for culprit in targets.constructs(following.analysis, modules[path]):
                if refusal := self._refused.get(Mark.of(culprit)):
                    following.planner.refuse(culprit, refusal)
        following.analysis.failures.update((modules[path], error) for path, error in self._failed.items())


def _unverified(fault: str) -> Declined:
    return Declined(f"the edit failed verification: {fault}", "move it by hand, and report this as a bug of spawnfix")
