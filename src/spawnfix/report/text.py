"""The finding format that people and editors read.

train.py:77:31: SF101 lambda is sent to a worker process and cannot be pickled [fixable]
    train.py:86   kept by CIFAR10(transform=...)
    train.py:104  pickled by DataLoader(dataset=...)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.report.spans import Span, plain, printable
from spawnfix.results import Finding, Location, Note, Step

_INDENT = "    "
_FIRST_PLACES = 3
_FIRST_STEPS, _LAST_STEPS = 2, 3
"""What is left of a folded route."""


def format_finding(finding: Finding, cwd: Path | None) -> str:
    """The finding's lines, without colour and without a final newline."""
    return plain(finding_spans(finding, cwd)).removesuffix("\n")


def report_spans(findings: Sequence[Finding], cwd: Path | None, *, verbose: bool) -> list[Span]:
    """The findings that concern the same launches stand together, under a heading unless they are the only ones."""
    groups: dict[frozenset[Step], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: not finding.launches):
        groups[frozenset(finding.launches)].append(finding)
    spans: list[Span] = []
    for launches, group in groups.items():
        if len(groups) > 1:
            heading = f"For {format_launches(launches, cwd, verbose=verbose)}" if launches else "For no known launch"
            spans += [("\n" if spans else "", ""), (heading, "bold blue"), ("\n", "")]
        spans += [span for finding in group for span in finding_spans(finding, cwd, verbose=verbose)]
    return spans


def finding_spans(finding: Finding, cwd: Path | None, *, verbose: bool = True) -> list[Span]:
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

    rows = [(format_place(step.location, cwd), printable(step.text)) for step in finding.route]
    if not verbose and (hidden := len(rows[_FIRST_STEPS:-_LAST_STEPS])) > 1:
        rows[_FIRST_STEPS:-_LAST_STEPS] = [("...", f"{hidden} more steps, which `--verbose` shows")]
    width = max((len(place) for place, _ in rows), default=0)
    for place, text in rows:
        spans += [(_INDENT, ""), (place.ljust(width), "dim"), (f"  {text}\n", "")]

    for label, text in (("assumes:", finding.assumes), ("reason:", finding.reason), ("remedy:", finding.remedy)):
        if text:
            line_break = f"\n{_INDENT}{' ' * len(label)} "
            lines = line_break.join(map(printable, text.rstrip("\n").split("\n")))
            spans += [(_INDENT, ""), (label, "yellow"), (f" {lines}\n", "")]
    return spans


def note_spans(note: Note, cwd: Path | None) -> list[Span]:
    """One line, with the first few places."""
    places = list(dict.fromkeys(format_place(location, cwd) for location in note.locations))
    return [("Note:", "bold yellow"), (f" {printable(note.text)}: {_first_few(places)}\n", "")]


def format_launches(launches: Iterable[Step], cwd: Path | None, *, verbose: bool) -> str:
    """`Pool() at a.py:3, b.py:8; Process() at a.py:20`."""
    places: dict[str, list[str]] = defaultdict(list)
    for launch in sorted(launches, key=_position):
        places[printable(launch.text)].append(format_place(launch.location, cwd))
    return "; ".join(f"{call} at {', '.join(at) if verbose else _first_few(at)}" for call, at in places.items())


def _position(step: Step) -> tuple[Path, int, int, int]:
    return step.location.path, step.location.cell or 0, step.location.line, step.location.column


def _first_few(places: list[str]) -> str:
    more = f" and {len(places) - _FIRST_PLACES} more" if len(places) > _FIRST_PLACES else ""
    return ", ".join(places[:_FIRST_PLACES]) + more


def format_place(location: Location, cwd: Path | None) -> str:
    cell = "" if location.cell is None else f":cell {location.cell}"
    return f"{printable(relative_path(location.path, cwd))}{cell}:{location.line}"
