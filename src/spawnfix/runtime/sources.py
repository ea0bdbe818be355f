"""Looks things up in the project's files, and in any other file that an error mentions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from spawnfix.engine.stack import with_deep_stack
from spawnfix.project.documents import Unreadable, read_document
from spawnfix.project.syntax_errors import PARSE_ERRORS
from spawnfix.project.workspace import Source
from spawnfix.results import Location
from spawnfix.runtime.constructs import FileIndex, Store


class Sources:
    def __init__(self, project: Callable[[], Mapping[Path, Source]]) -> None:
        """The project's files are asked for only when a search needs them all."""
        self.project = project
        self._indexes: dict[Path, FileIndex | None] = {}

    def index(self, path: Path) -> FileIndex | None:
        if path not in self._indexes:
            try:
                self._indexes[path] = with_deep_stack(partial(FileIndex, read_document(path, path.read_bytes())))
            except (OSError, Unreadable, *PARSE_ERRORS):
                self._indexes[path] = None
        return self._indexes[path]

    def mentioning(self, word: str) -> Iterator[FileIndex]:
        for path, source in self.project().items():
            if word in source.document.text and (index := self.index(path)):
                yield index

    def lines_reading(self, text: str, paths: Sequence[Path]) -> list[tuple[FileIndex, int]]:
        indexes = filter(None, map(self.index, paths))
        return [(index, n) for index in indexes for n, line in enumerate(index.lines, 1) if line.strip() == text]

    def notebooks(self) -> list[Path]:
        return [path for path, source in self.project().items() if source.document.is_notebook]

    def store_in_class(self, attribute: str, qualname: str, paths: Sequence[Path]) -> Location | None:
        """Where the class assigns the attribute to its instances."""
        mangled = "_" + qualname.rpartition(".")[2].lstrip("_")
        names = (attribute, attribute.removeprefix(mangled))
        stores = [store for index in filter(None, map(self.index, paths)) for store in index.stores]
        return _likeliest([store for store in stores if store.owner == qualname and store.attribute in names])

    def store_from_outside(self, attribute: str) -> Location | None:
        """The project's only `something.attribute = ...`."""
        stores = [store for index in self.mentioning("." + attribute) for store in index.stores]
        stores = [each for each in stores if each.attribute == attribute and not each.owner and not each.is_placeholder]
        return stores[0].location if len(stores) == 1 else None


def _likeliest(stores: list[Store]) -> Location | None:
    """`self.file = None` in `__init__` is not where the file comes from."""
    return min(stores, key=lambda store: store.is_placeholder).location if stores else None
