"""`--format sarif`: SARIF 2.1.0, with each route as a code flow."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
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
    driver = {"name": "spawnfix", "version": __version__, "rules": list(map(_rule, RULES.values()))}
    run = {
        "tool": {"driver": driver},
        "originalUriBaseIds": {_BASE: {"uri": cwd.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": True, "toolExecutionNotifications": [_notification(note, cwd) for note in notes]}
        ],
        "results": [_result(*pair, cwd) for pair in zip(findings, _fingerprints(findings, cwd), strict=True)],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.page().split("\n\n")[1].split())},
        "help": {"text": rule.page(), "markdown": rule.page()},
    }


def _fingerprints(findings: Sequence[Finding], cwd: Path) -> Iterator[str]:
    """GitHub's own come from the line's text, so all findings of a notebook would share one."""
    seen: Counter[str] = Counter()
    for finding in findings:
        identity = ascii((relative_path(finding.location.path, cwd), finding.code, finding.anchor))
        seen[identity] += 1
        yield f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"


def _result(finding: Finding, fingerprint: str, cwd: Path) -> dict[str, object]:
    details = (("Unsafe fix, which assumes", finding.assumes), ("Reason", finding.reason), ("Remedy", finding.remedy))
    text = "\n".join([finding.message, *(f"{label}: {detail}" for label, detail in details if detail)])
    result: dict[str, object] = {
        "ruleId": finding.code,
        "level": "error",
        "message": _message(text, finding.location),
        "locations": [_location(finding.location, cwd, finding.length)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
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


def _location(location: Location, cwd: Path, length: int = 0) -> dict[str, object]:
    path = relative_path(location.path, cwd)
    if os.path.isabs(path):
        artifact = {"uri": location.path.as_uri()}
    else:
        artifact = {"uri": quote(os.fsencode(path)), "uriBaseId": _BASE}
    line, column = max(location.line, 1), max(location.column, 1)
    if location.cell is not None:  # a cell's line is not a line of the notebook's JSON, so the message gives it
        line, column, length = 1, 1, 0
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + max(length, 1)}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
