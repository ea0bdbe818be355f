"""`--format json`, as docs/ci.md describes it."""

from __future__ import annotations

import json
from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.results import Finding, Location, Note, Result

FORMAT_VERSION = 1
"""Goes up when a key is removed or changes its meaning, not when one is added."""


def format_json(result: Result, cwd: Path | None) -> str:
    report = {
        "version": FORMAT_VERSION,
        "findings": [_finding(finding, cwd) for finding in result.remaining],
        "fixed": [_finding(finding, cwd) for finding in result.fixed],
        "changed": [relative_path(change.path, cwd) for change in result.changes],
        "notes": [_note(note, cwd) for note in result.notes],
        "baselined": result.baselined,
    }
    return json.dumps(report, indent=2) + "\n"


def _finding(finding: Finding, cwd: Path | None) -> dict[str, object]:
    return {
        "code": finding.code,
        "message": finding.message,
        **_location(finding.location, cwd),
        "fixable": finding.fixable,
        "assumes": finding.assumes or None,
        "reason": finding.reason or None,
        "remedy": finding.remedy or None,
        "route": [{**_location(step.location, cwd), "text": step.text} for step in finding.route],
    }


def _note(note: Note, cwd: Path | None) -> dict[str, object]:
    return {"kind": note.kind, "text": note.text, "places": [_location(location, cwd) for location in note.locations]}


def _location(location: Location, cwd: Path | None) -> dict[str, object]:
    return {
        "path": relative_path(location.path, cwd),
        "cell": location.cell,
        "line": location.line,
        "column": max(location.column, 1),
    }
