"""A Jupyter notebook as one Python text, in which a marker comment starts each code cell."""

from __future__ import annotations

import bisect
import json
import re
from typing import Any

from spawnfix.project.limits import check_size, check_tokens
from spawnfix.project.notebooks.cells import Cell
from spawnfix.project.notebooks.jsonedit import replace_sources
from spawnfix.project.notebooks.lines import keep_unchanged
from spawnfix.project.text import Unreadable
from spawnfix.rules.codes import Code
from spawnfix.syntax.parse import split_lines


class Notebook:
    """One in another language has no cells and an empty text."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._sources = python_sources(data)
        code = "\n".join(self._sources.values())
        check_size(len(code), notebook=False)
        check_tokens(code)
        # Markers and placeholders start with a word that the notebook's own code does not have.
        taken = re.findall(r"spawnfix(x*)-", code)
        self._tag = "spawnfix" + "x" * max((len(padding) + 1 for padding in taken), default=0)
        self._cells = {number: Cell(source, self._tag) for number, source in self._sources.items()}

        lines: list[str] = []
        self.markers: dict[int, int] = {}
        """The line of each cell's marker, by cell number."""
        self.magics: dict[int, str] = {}
        for number, cell in self._cells.items():
            lines.append(f"# {self._tag}-cell {number}")
            self.markers[number] = len(lines)
            self.magics.update({len(lines) + 1 + index: mask.original for index, mask in cell.masks.items()})
            lines += cell.lines
        self.text = "".join(f"{line}\n" for line in lines)
        self.problem = self._first_problem()

    def _first_problem(self) -> Unreadable | None:
        """A cell with a mistake never runs, so the others can be analysed without it. Any other cell might run."""
        problems = [(number, cell.problem) for number, cell in self._cells.items() if cell.problem]
        for number, problem in problems:
            if problem.code != Code.SYNTAX_ERROR:
                raise Unreadable(problem.code, problem.message, problem.line, problem.column, number)
        if not problems:
            return None
        number, problem = problems[0]
        skipped = f"this cell and {len(problems) - 1} more were" if len(problems) > 1 else "this cell was"
        return Unreadable(
            Code.SYNTAX_ERROR, f"{problem.message}; {skipped} skipped", problem.line, problem.column, number
        )

    def locate(self, line: int, column: int) -> tuple[int, int, int | None]:
        """The line, column and cell of a place in `text`. A marker counts as the first line of its cell."""
        if not self.markers:
            return line, column, None
        markers = list(self.markers.items())
        number, marker = markers[max(bisect.bisect_right(markers, line, key=lambda item: item[1]) - 1, 0)]
        line = max(line - marker, 1)
        return line, column and self._cells[number].saved_column(line, column), number

    def line_of(self, cell: int, line: int) -> int | None:
        if cell in self._cells and 1 <= line <= len(self._cells[cell].lines):
            return self.markers[cell] + line
        return None

    def with_text(self, text: str) -> bytes:
        masks = {mask.key: mask for cell in self._cells.values() for mask in cell.masks.values()}
        sources = {
            number: _join_like(self._cells[number].restore(lines, masks), self._sources[number])
            for number, lines in self._split(text).items()
            if lines != self._cells[number].lines
        }
        # A lone surrogate can only stand in a JSON string, where its escape means the same.
        return replace_sources(self._data.decode(), sources).encode(errors="backslashreplace")

    def _split(self, text: str) -> dict[int, list[str]]:
        numbers: list[int] = []
        cells: list[list[str]] = [[]]
        for line in split_lines(text):
            if marker := re.fullmatch(rf"\s*# {self._tag}-cell (\d+)\s*", line):
                numbers.append(int(marker[1]))
                if len(numbers) > 1:  # what stands above the first marker joins the first cell
                    cells.append([])
            else:
                cells[-1].append(line.rstrip("\r\n"))
        if numbers != list(self._cells) or (cells[0] and not numbers):
            raise Unreadable(Code.DAMAGED_NOTEBOOK, "the edit would remove, add or reorder cells of the notebook")
        return dict(zip(numbers, cells, strict=False))


def _join_like(lines: list[str], source: str) -> str:
    """Join lines with the line ends that `source` has."""
    found = re.search(r"\r\n?|\n", source)
    newline = found[0] if found else "\n"
    old = [line for line in split_lines(source) if line.endswith(("\r", "\n"))]
    ended = keep_unchanged([line.rstrip("\r\n") for line in old], old, lines[:-1], lambda line: line + newline)
    return "".join(ended + lines[-1:])


def python_sources(data: bytes) -> dict[int, str]:
    """The source of each Python cell, by its number among all cells."""
    notebook = _load(data)
    if not _is_python(notebook.get("metadata")):
        return {}
    if "worksheets" in notebook:
        raise Unreadable(
            Code.DAMAGED_NOTEBOOK, "notebook is in the old format 3; open and save it in Jupyter to convert it"
        )
    if not isinstance(notebook.get("cells"), list):
        raise Unreadable(Code.DAMAGED_NOTEBOOK, "notebook is damaged: it has no list of cells")
    sources = {}
    for number, cell in enumerate(notebook["cells"], 1):
        if not (kind := _text_at(cell, "cell_type")):
            raise Unreadable(Code.DAMAGED_NOTEBOOK, f"notebook is damaged: cell {number} has no type")
        if kind != "code" or _text_at(cell, "metadata", "vscode", "languageId") not in ("", "python"):
            continue
        parts = cell["source"] if isinstance(cell.get("source"), list) else [cell.get("source")]
        if not all(isinstance(part, str) for part in parts):
            raise Unreadable(Code.DAMAGED_NOTEBOOK, f"notebook is damaged: the source of cell {number} is not text")
        sources[number] = "".join(parts)
    return sources


def _load(data: bytes) -> dict[str, Any]:
    try:
        notebook = json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Unreadable(Code.DAMAGED_NOTEBOOK, "notebook is damaged: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        message = f"notebook is damaged: it is not valid JSON ({error.msg.removesuffix(' at')})"
        raise Unreadable(Code.DAMAGED_NOTEBOOK, message, error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise Unreadable(
            Code.DAMAGED_NOTEBOOK, "notebook is damaged: its JSON is nested too deeply or has a huge number"
        ) from None
    if not isinstance(notebook, dict):
        raise Unreadable(Code.DAMAGED_NOTEBOOK, "notebook is damaged: it is not a JSON object")
    return notebook


def _is_python(metadata: object) -> bool:
    if language := _text_at(metadata, "kernelspec", "language") or _text_at(metadata, "language_info", "name"):
        return "python" in language
    return not re.match(r"ir$|julia|bash$", _text_at(metadata, "kernelspec", "name"))


def _text_at(value: object, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value.lower() if isinstance(value, str) else ""
