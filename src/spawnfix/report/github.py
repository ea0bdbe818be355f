"""`--format github`: workflow commands, which GitHub Actions shows as annotations on the pull request."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.report.spans import plain
from spawnfix.report.text import format_finding, note_spans
from spawnfix.results import Finding, Location, Note, Result

_MESSAGE_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_MESSAGE = str.maketrans(_MESSAGE_ESCAPES)
_IN_PROPERTY = str.maketrans({**_MESSAGE_ESCAPES, ":": "%3A", ",": "%2C"})
_SHOWN_IN_A_STEP = 10


def format_commands(result: Result, checkout: Path) -> Iterator[str]:
    yield from (format_annotation(finding, checkout) for finding in result.remaining)
    if (count := len(result.remaining)) > _SHOWN_IN_A_STEP:
        yield f"::warning title=spawnfix::GitHub shows {_SHOWN_IN_A_STEP} of {count} findings. The log has them all."
    yield from (format_notice(note, checkout) for note in result.notes)


def format_annotation(finding: Finding, checkout: Path) -> str:
    """One line. Its message is the whole finding, because the job's log shows nothing else."""
    return _command("error", f"spawnfix {finding.code}", finding.location, format_finding(finding, checkout), checkout)


def format_notice(note: Note, checkout: Path) -> str:
    """One line, at the note's first place."""
    message = plain(note_spans(note, checkout)).removesuffix("\n")
    return _command("notice", "spawnfix note", note.locations[0], message, checkout)


def _command(level: str, title: str, location: Location, message: str, checkout: Path) -> str:
    properties = {"title": title, "file": relative_path(location.path, checkout)}
    if location.cell is None:  # a cell's line is not a line of the notebook's JSON
        properties |= {"line": str(location.line), "col": str(max(location.column, 1))}
    listed = ",".join(f"{name}={value.translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{level} {listed}::{message.translate(_IN_MESSAGE)}"
