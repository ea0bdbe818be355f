"""`--format sarif`: SARIF 2.1.0, with each route as a code flow."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from spawnfix._version import __version__
from spawnfix.report.paths import relative_path
from spawnfix.results import Finding, Location, Note, Step
from spawnfix.rules import RULES, Rule

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_BASE = "%SRCROOT%"
_LOOKS_LIKE_A_LINK = re.compile(r"\[([^][]*)\](?=\()")


def format_sarif(findings: Sequence[Finding], notes: Sequence[Note], cwd: Path) -> str:
    codes = sorted({finding.code for finding in findings} & RULES.keys())
    driver = {"name": "spawnfix", "version": __version__, "rules": [_rule(RULES[code]) for code in codes]}
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_BASE: {"uri": cwd.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": True, "toolExecutionNotifications": [_notification(note, cwd) for note in notes]}
        ],
        "results": [_result(finding, cwd) for finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "help": {"text": rule.page(), "markdown": rule.page()},
    }


def _result(finding: Finding, cwd: Path) -> dict[str, object]:
    details = (("Unsafe fix, which assumes", finding.assumes), ("Reason", finding.reason), ("Remedy", finding.remedy))
    text = "\n".join([finding.message, *(f"{label}: {detail}" for label, detail in details if detail)])
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": "error",
        "message": _message(text, finding.location),
        "locations": [_location(finding.location, cwd)],
        "properties": {"fixable": finding.fixable, **({"assumes": finding.assumes} if finding.assumes else {})},
    }
    if finding.route:
        flow = [
            {"location": {**_location(step.location, cwd), "message": _message(step.text, step.location)}}
            for step in (Step(finding.location, finding.message), *finding.route)
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
    return result


def _notification(note: Note, cwd: Path) -> dict[str, object]:
    return {
        "level": "note",
        "message": _message(note.text),
        "locations": [_location(location, cwd) for location in note.locations],
        "properties": {"kind": note.kind},
    }


def _message(text: str, location: Location | None = None) -> dict[str, str]:
    if location and location.cell is not None:
        text = f"cell {location.cell}, line {location.line}: {text}"
    # Even in plain text, SARIF reads {0} as a placeholder and [a](0) as a link.
    return {"text": _LOOKS_LIKE_A_LINK.sub(r"\\[\1\\]", text.replace("{", "{{").replace("}", "}}"))}


def _location(location: Location, cwd: Path) -> dict[str, object]:
    path = relative_path(location.path, cwd)
    if os.path.isabs(path):
        artifact = {"uri": location.path.as_uri()}
    else:
        artifact = {"uri": quote(os.fsencode(path)), "uriBaseId": _BASE}
    region = {"startLine": max(location.line, 1), "startColumn": max(location.column, 1)}
    if location.cell is not None:  # a cell's line is not a line of the notebook's JSON, so the message gives it
        region = {"startLine": 1}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
