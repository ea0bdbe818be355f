"""What is learnt from one file's bytes alone, as JSON: the unit of work of a parallel job, and of the cache."""

from __future__ import annotations

import contextlib
import gc
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spawnfix.project.documents import Document, read_document
from spawnfix.project.limits import check_chains, check_tokens
from spawnfix.project.syntax_errors import PARSE_ERRORS, explain
from spawnfix.project.text import Unreadable
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import Index, build_index


@dataclass(frozen=True)
class Scan:
    index: Index | None
    problem: Unreadable | None
    """A notebook with a bad cell has both."""

    @property
    def is_repeatable(self) -> bool:
        """Running out of memory or stack, and an internal error, may depend on more than the file."""
        return self.problem is None or self.problem.code not in (Code.OVER_LIMIT, Code.INTERNAL_ERROR)

    def dump(self) -> bytes:
        plain = [None if self.index is None else self.index.to_plain(), self.problem and self.problem.args]
        return json.dumps(plain, separators=(",", ":")).encode()

    @classmethod
    def load(cls, data: bytes) -> Scan:
        plain, problem = json.loads(data)
        return cls(
            None if plain is None else Index.from_plain(plain), problem and Unreadable(Code(problem[0]), *problem[1:])
        )


def scan(path: str, data: bytes) -> Scan:
    try:
        document = read_document(Path(path), data)
        return Scan(_index(document), document.skipped_cell)
    except Unreadable as problem:
        return Scan(None, problem)
    except MemoryError:
        return Scan(None, Unreadable(Code.OVER_LIMIT, "file is too large for the memory that is available"))
    except Exception as error:
        return Scan(None, Unreadable(Code.INTERNAL_ERROR, f"internal error while reading this file: {error!r}"))


def _index(document: Document) -> Index:
    check_tokens(document.text)
    try:
        check_chains(document.text)
        return build_index(document.text)
    except PARSE_ERRORS as error:
        problem = explain(error, document.text)
        place = document.locate(problem.line, problem.column)
        raise Unreadable(problem.code, problem.message, place.line, place.column, place.cell) from None


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing and analysis leave little garbage, and looking for some takes a third of their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
