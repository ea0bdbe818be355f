"""Replaces the source of notebook cells in JSON text, and leaves every other character as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from spawnfix.project.notebooks.lines import keep_unchanged
from spawnfix.syntax.parse import split_lines

Span = tuple[int, int]

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[ \t\r\n,:]*")


def replace_sources(text: str, sources: Mapping[int, str]) -> str:
    """`text` must be a valid notebook. `sources` has the new source by cell number, counted from 1."""
    escaped = text.isascii() and re.search(r"(?<!\\)\\u(?!00[0-7])", text) is not None
    cells = list(_children(text, _member(text, text.index("{"), "cells")[0]))
    pieces: list[str] = []
    done = 0
    for number, source in sorted(sources.items()):
        start, end = _member(text, cells[number - 1][0], "source")
        if text[start] == "[":
            saved = _edit_list(text[start:end], source, escaped, spaced=text[start - 1] == " ")
        else:
            saved = _edit_string(text[start:end], source, escaped)
        pieces += text[done:start], saved
        done = end
    return "".join(pieces) + text[done:]


def _edit_list(old: str, source: str, escaped: bool, spaced: bool) -> str:
    spans = list(_children(old, 0))
    saved = [old[start:end] for start, end in spans]
    items = keep_unchanged(json.loads(old), saved, split_lines(source), lambda line: _dump(line, escaped))
    if not items:
        return "[]"
    opening, closing = (old[: spans[0][0]], old[spans[-1][1] :]) if spans else "[]"
    separator = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + (opening[1:] or " " * spaced)
    return opening + separator.join(items) + closing


def _edit_string(old: str, source: str, escaped: bool) -> str:
    saved = re.findall(r"(?:[^\\]+|\\[^n])*(?:\\n)?", old[1:-1])
    lines = [json.loads(f'"{line}"') for line in saved]
    kept = keep_unchanged(lines, saved, split_lines(source), lambda line: _dump(line, escaped)[1:-1])
    return '"' + "".join(kept) + '"'


def _dump(line: str, escaped: bool) -> str:
    return json.dumps(line, ensure_ascii=escaped)


def _children(text: str, start: int) -> Iterator[Span]:
    """The items of the array at `start`, or the keys and values in turn of the object there."""
    end = start + 1
    while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
        end = _DECODER.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _member(text: str, start: int, name: str) -> Span:
    spans = list(_children(text, start))
    return {json.loads(text[slice(*key)]): value for key, value in zip(spans[::2], spans[1::2], strict=True)}[name]
