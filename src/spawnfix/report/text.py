"""The finding format that people and editors read.

train.py:77:31: SF101 lambda is sent to a worker process and cannot be pickled [fixable]
    train.py:86   kept by CIFAR10(transform=...)
    train.py:104  pickled by DataLoader(dataset=...)
"""

from __future__ import annotations

from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.report.spans import Span, plain, printable
from spawnfix.results import Finding, Location, Note

_INDENT = "    "
_PLACES_IN_NOTE = 3


def format_finding(finding: Finding, cwd: Path | None) -> str:
    """The finding's lines, without colour and without a final newline."""
    return plain(finding_spans(finding, cwd)).removesuffix("\n")


def finding_spans(finding: Finding, cwd: Path | None) -> list[Span]:
    spans = [
        (f"{format_place(finding.location, cwd)}:{max(finding.location.column, 1)}:", "bold"),
        (" ", ""),
        (finding.code, "bold red"),
        (f" {printable(finding.message)}", ""),
    ]
    if finding.assumes:
        spans += [(" ", ""), ("[unsafe fix]", "yellow")]
    elif finding.fixable:
        spans += [(" ", ""), ("[fixable]", "cyan")]
    spans.append(("\n", ""))

    places = [format_place(step.location, cwd) for step in finding.route]
    width = max(map(len, places), default=0)
    for place, step in zip(places, finding.route, strict=True):
        spans += [(_INDENT, ""), (place.ljust(width), "dim"), (f"  {printable(step.text)}\n", "")]

    for label, text in (("assumes:", finding.assumes), ("reason:", finding.reason), ("remedy:", finding.remedy)):
        if text:
            line_break = f"\n{_INDENT}{' ' * len(label)} "
            lines = line_break.join(map(printable, text.rstrip("\n").split("\n")))
            spans += [(_INDENT, ""), (label, "yellow"), (f" {lines}\n", "")]
    return spans


def note_spans(note: Note, cwd: Path | None) -> list[Span]:
    """One line, with the first few places."""
    places = list(dict.fromkeys(format_place(location, cwd) for location in note.locations))
    listed = ", ".join(places[:_PLACES_IN_NOTE])
    more = f" and {len(places) - _PLACES_IN_NOTE} more" if len(places) > _PLACES_IN_NOTE else ""
    return [("Note:", "bold yellow"), (f" {printable(note.text)}: {listed}{more}\n", "")]


def format_place(location: Location, cwd: Path | None) -> str:
    cell = "" if location.cell is None else f":cell {location.cell}"
    return f"{printable(relative_path(location.path, cwd))}{cell}:{location.line}"
