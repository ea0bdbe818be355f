"""The edits of one round, written out, verified and formatted file by file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from spawnfix.analysis.queries import Queries
from spawnfix.editing import finishing
from spawnfix.editing.declined import Declined, Fault
from spawnfix.editing.editor import Editor, composed, moved, spliced
from spawnfix.editing.formatting import Formatter, new_offsets
from spawnfix.editing.source import SourceText, Splice
from spawnfix.engine import verification
from spawnfix.engine.targets import Mark
from spawnfix.fixes import codemods
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.documents import Document, Unreadable
from spawnfix.project.workspace import Source
from spawnfix.results import SpawnfixError
from spawnfix.syntax.index import TooDeep, build_index
from spawnfix.syntax.module import Module

Batch = list[Plan]


class Draft:
    def __init__(self, queries: Queries, batches: Iterable[Batch], names: Mapping[Mark, str]) -> None:
        """`names` has those that the user has chosen. Raises SpawnfixError for one that cannot be given."""
        self.taken: list[Batch] = []
        self.refused: list[tuple[Batch, Declined]] = []
        self.sources: dict[Path, Source] = {}
        self.modules: dict[Path, Module] = {}
        self.splices: dict[Path, list[Splice]] = {}
        self.faults: dict[Module, Declined] = {}
        """The files whose new text is wrong. Which batch is to blame is not known."""
        self._formatted: dict[Path, dict[int, int]] = {}
        """Where formatting has moved each node that the splices left."""
        self._workspace = queries.workspace
        self._editor = Editor(queries, names.values())
        self._names = names
        for batch in batches:
            self._try(batch)
        for module in self._editor.changed():
            try:
                self._render(module)
            except (SyntaxError, TooDeep, Unreadable) as error:
                self.faults[module] = unverified(f"the result could not be read back: {error}")
            except Exception as error:
                self.faults[module] = Fault(error)

    def _try(self, batch: Batch) -> None:
        marks = {Mark.of(plan.culprit): plan.culprit.node for plan in batch} if self._names else {}
        chosen = {node: self._names[mark] for mark, node in marks.items() if mark in self._names}
        try:
            patch = self._editor.patch(batch[0].culprit.module, chosen)
            codemods.rewrite(batch, patch)
            if self._editor.accept(patch):
                self.taken.append(batch)
                patch.require_names_given()
        except Declined as refusal:
            self.refused.append((batch, refusal))
        except SpawnfixError:
            raise
        except Exception as error:
            self.refused.append((batch, Fault(error)))

    def _render(self, module: Module) -> None:
        file = self._editor.file(module)
        splices = self.splices[module.path] = file.splices()
        new = self._add(self._workspace.sources[module.path].document.with_text(spliced(file.source.text, splices)))
        created = [self._add(Document(path, text.encode())) for path, text in file.created.items()]
        discarded = {node for batch in self.taken for plan in batch for node in plan.discards}
        if fault := verification.fault(module, new, splices, created, discarded):
            self.faults[module] = unverified(fault)
            return
        if more := finishing.splices(self._editor.queries, module, new):
            splices = self.splices[module.path] = composed(splices, more)
            new = self._add(self._workspace.sources[module.path].document.with_text(spliced(file.source.text, splices)))
        formatter, plain = Formatter(file.source), SourceText(new)
        self._format(plain, formatter.layouts(plain, splices))
        for other in created:
            self._format(SourceText(other), [formatter.new_file(other.document.text)])

    def _format(self, plain: SourceText, layouts: Iterable[str]) -> None:
        """Takes the first layout that keeps the code as it was verified. Without one, it stays as it is written."""
        document = self.sources[plain.module.path].document
        for text in takewhile(lambda text: text != plain.text, layouts):
            with suppress(SyntaxError):
                source = _source(document.with_text(text))
                if offsets := new_offsets(plain, SourceText(module := source.module())):
                    self.sources[module.path], self.modules[module.path] = source, module
                    self._formatted[module.path] = offsets
                    return

    def _add(self, document: Document) -> Module:
        source = self.sources[document.path] = _source(document)
        module = self.modules[document.path] = source.module()
        return module

    def follow(self, mark: Mark) -> Mark | None:
        """Where a culprit is after these edits; None if they replace it."""
        offset = moved(mark.offset, self.splices.get(mark.path, ()))
        return None if offset is None else mark._replace(offset=self._formatted.get(mark.path, {}).get(offset, offset))


def _source(document: Document) -> Source:
    return Source(document, build_index(document.text))


def unverified(fault: str) -> Declined:
    return Declined(f"the edit failed verification: {fault}", "move it by hand, and report this as a bug of spawnfix")
