"""Collects the patches of one round that do not overlap, and writes out each file's new text."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from spawnfix.analysis.queries import Queries
from spawnfix.editing import imports
from spawnfix.editing.patch import Patch, Splice
from spawnfix.editing.source import SourceText
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import start_of


class FileEditor:
    def __init__(self, module: Module) -> None:
        self.source = SourceText(module)
        self.names: set[str] = set()
        self.shared: dict[str, str] = {}
        self.created: dict[Path, str] = {}
        """The new files to which its code goes."""
        self.imports: list[tuple[imports.NewImport, ast.stmt]] = []
        self.known: dict[object, object] = {}
        self._splices: list[Splice] = []
        self._hoists: list[tuple[ast.stmt, str]] = []
        self._touched: list[Splice] = []

    @property
    def is_changed(self) -> bool:
        return bool(self._splices or self._hoists)

    def admits(self, patch: Patch) -> bool:
        for start, end, _ in self._alone(patch):
            # Those that start earlier cannot overlap each other, so the last of them reaches furthest.
            earlier = bisect_left(self._touched, (end,))
            if earlier and self._touched[earlier - 1].end > start:
                return False
        return True

    def _alone(self, patch: Patch) -> list[Splice]:
        """A patch's edits, as they would be without the others."""
        return patch.splices + self._additions(patch.imports, patch.hoists)

    def add(self, patch: Patch) -> None:
        for splice in self._alone(patch):
            insort(self._touched, splice)
        self._splices += patch.splices
        self._hoists += patch.hoists
        self.imports += patch.imports
        self.names |= patch.names
        self.shared |= patch.shared
        self.created |= patch.created

    def splices(self) -> list[Splice]:
        """All edits, in order, with the file's line ends."""
        found = self._additions(self.imports, self._hoists) + self._splices
        found = [splice._replace(text=re.sub(r"\r\n|\r|\n", self.source.newline, splice.text)) for splice in found]
        return sorted(found, key=lambda splice: (splice.start, splice.end))

    def _additions(
        self, wanted: list[tuple[imports.NewImport, ast.stmt]], hoists: list[tuple[ast.stmt, str]]
    ) -> list[Splice]:
        source = self.source
        limits = dict(sorted(wanted, key=lambda pair: start_of(pair[1]), reverse=True))  # the earliest wins
        placed = (imports.insertion(source, new, limits[new]) for new in sorted(limits, key=lambda new: new.statement))
        found = [splice for splices in placed for splice in splices]
        above: dict[int, list[str]] = defaultdict(list)
        for statement, code in hoists:
            above[source.place_above(statement)].append(code)
        for line, codes in above.items():
            offset = source.line_start(line)
            text = "".join(splice.text for splice in found if splice.start == offset)
            if text:
                gap = 3 - (len(text) - len(text.rstrip("\n")))
            else:
                gap = (
                    0
                    if source.starts_cell(line)
                    else 2
                    if not source.is_blank(line - 1)
                    else 1 - source.is_blank(line - 2)
                )
            found.append(Splice(offset, offset, "\n" * gap + "".join(code + "\n\n\n" for code in codes)))
        return found


class Editor:
    def __init__(self, queries: Queries, reserved: Collection[str]) -> None:
        self.queries = queries
        self.reserved = reserved
        """The names that the user has chosen, which no other new definition may get."""
        self._files: dict[Module, FileEditor] = {}

    def file(self, module: Module) -> FileEditor:
        if module not in self._files:
            self._files[module] = FileEditor(module)
        return self._files[module]

    def changed(self) -> dict[Module, FileEditor]:
        return {module: file for module, file in self._files.items() if file.is_changed}

    def patch(self, module: Module, chosen: dict[ast.AST, str]) -> Patch:
        return Patch(self, self.file(module), chosen)

    def accept(self, patch: Patch) -> bool:
        """All of a fix, or nothing if it touches what another has; it then waits for the next round."""
        parts = [(self.file(part.source.module), part) for part in (patch, *patch.others.values())]
        is_path_taken = any(path in file.created for path in patch.created for file in self._files.values())
        if patch.waits or is_path_taken or not all(file.admits(part) for file, part in parts):
            return False
        for file, part in parts:
            file.add(part)
        return True


def spliced(text: str, splices: Iterable[Splice], base: int = 0) -> str:
    """`text`, which starts at the offset `base`, with these edits."""
    parts: list[str] = []
    done = 0
    for start, end, new in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        assert start - base >= done, "edits overlap"
        parts += (text[done : start - base], new)
        done = end - base
    return "".join(parts) + text[done:]


def composed(first: Sequence[Splice], second: Sequence[Splice]) -> list[Splice]:
    """One list of splices into the old text. `second` is for the text that `first` makes; both are in order."""
    found, pending, shift = [], list(second), 0
    for start, end, text in first:
        at, inside = start + shift, []
        while pending and pending[0].start < at + len(text):
            splice = pending.pop(0)
            if splice.start >= at and splice.end <= at + len(text):
                inside.append(splice)
            elif splice.end <= at:
                found.append(Splice(splice.start - shift, splice.end - shift, splice.text))
        found.append(Splice(start, end, spliced(text, inside, at)))
        shift += len(text) - (end - start)
    return found + [Splice(start - shift, end - shift, text) for start, end, text in pending]


def moved(offset: int, splices: Iterable[Splice]) -> int | None:
    """Where a character is after these edits; None if they replace it."""
    shift = 0
    for start, end, text in splices:
        if start <= offset < end:
            return None
        if end <= offset:
            shift += len(text) - (end - start)
    return offset + shift
