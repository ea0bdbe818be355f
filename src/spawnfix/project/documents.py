"""A source file or a notebook, seen as Python text that can be edited and put back in the file's own form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from spawnfix.project.comments import IgnoreComment, ignore_comments
from spawnfix.project.limits import check_size
from spawnfix.project.text import Unreadable, decode, encode_like
from spawnfix.results import Location, SpawnfixError

if TYPE_CHECKING:
    from spawnfix.project.notebooks.notebook import Notebook

__all__ = ["Document", "Unreadable", "is_notebook", "read_document"]


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


@dataclass(frozen=True)
class Document:
    """Decodes on first use. Make one with `read_document`, unless the data is known to be readable."""

    path: Path
    data: bytes = field(repr=False)

    @cached_property
    def is_notebook(self) -> bool:
        return is_notebook(self.path.name)

    @cached_property
    def text(self) -> str:
        """Python source with the file's own line ends; for a notebook, its code cells with their magics masked."""
        return self._notebook.text if self._notebook else decode(self.data)

    @cached_property
    def cell_markers(self) -> frozenset[int]:
        """The lines of `text` that hold the comment with which each cell starts."""
        return frozenset(self._notebook.markers.values() if self._notebook else ())

    @property
    def magics(self) -> Mapping[int, str]:
        """What each masked line of `text` says in the notebook."""
        return self._notebook.magics if self._notebook else {}

    @property
    def skipped_cell(self) -> Unreadable | None:
        """The first cell that has a syntax error. Such cells are masked whole."""
        return self._notebook.problem if self._notebook else None

    def locate(self, line: int, column: int) -> Location:
        """Where a place in `text` is in the file."""
        if self._notebook:
            return Location(self.path, *self._notebook.locate(line, column))
        return Location(self.path, line, column)

    def line_of(self, location: Location) -> int:
        """The line of `text` for a place in the file."""
        if not self._notebook:
            return location.line
        if location.cell is None:
            raise SpawnfixError(f"{self.path}: a line of a notebook needs its cell too")
        line = self._notebook.line_of(location.cell, location.line)
        if line is None:
            raise SpawnfixError(f"{self.path}: cell {location.cell} has no line {location.line} of Python code")
        return line

    def with_text(self, text: str) -> Document:
        """The same file with other code. Raises Unreadable if its form cannot hold that code."""
        if text == self.text:
            return self
        return Document(self.path, self._notebook.with_text(text) if self._notebook else encode_like(text, self.data))

    def ignored(self, line: int) -> Callable[[str], bool]:
        """Whether a comment on this line of `text` silences a code."""
        comment = self.ignore_comments.get(line)
        return lambda code: comment is not None and code.startswith(comment.prefixes)

    @cached_property
    def ignore_comments(self) -> dict[int, IgnoreComment]:
        return ignore_comments(self.text)

    @cached_property
    def _notebook(self) -> Notebook | None:
        if not self.is_notebook:
            return None
        from spawnfix.project.notebooks.notebook import Notebook

        return Notebook(self.data)


def read_document(path: Path, data: bytes) -> Document:
    """Raises Unreadable if the data is too large or cannot be decoded."""
    document = Document(path, data)
    check_size(len(data), document.is_notebook)
    _ = document.text
    return document
