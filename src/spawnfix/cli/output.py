"""Which report goes to which stream."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from spawnfix.cli import streams
from spawnfix.cli.options import FormatName
from spawnfix.report.spans import Span
from spawnfix.report.text import finding_spans
from spawnfix.results import Change, Finding, Result


def print_report(result: Result, output_format: FormatName) -> None:
    cwd = _working_directory()
    match output_format:
        case FormatName.text:
            print_findings(result.remaining, sys.stdout)
        case FormatName.json:
            from spawnfix.report.json import format_json

            streams.write_bytes(format_json(result, cwd).encode())
        case FormatName.sarif:
            from spawnfix.report.sarif import format_sarif

            streams.write_bytes(format_sarif(result.remaining, cwd).encode())
        case FormatName.github:
            from spawnfix.report.github import format_annotation

            # GitHub looks for the file from the top of the checkout, whatever the step's working directory.
            checkout = Path(os.environ.get("GITHUB_WORKSPACE") or cwd).resolve()
            streams.say("".join(format_annotation(each, checkout) + "\n" for each in result.remaining), sys.stdout)


def print_findings(findings: Sequence[Finding], stream: TextIO) -> None:
    if findings:
        cwd = _working_directory()
        streams.show([span for finding in findings for span in finding_spans(finding, cwd)], stream)


def print_diff(changes: Sequence[Change]) -> None:
    from spawnfix.report.diff import diff_spans, format_diff

    diff = format_diff(changes, _working_directory())
    if sys.stdout.isatty():
        streams.show(diff_spans(diff), sys.stdout)
    else:
        streams.write_bytes(diff)


def print_summary(spans: Sequence[Span]) -> None:
    streams.show(spans, sys.stderr)


def ask_for_paste() -> None:
    if sys.stdin.isatty():
        end_of_input = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
        streams.say(f"Paste the error, then press {end_of_input} on an empty line.\n", sys.stderr)


def _working_directory() -> Path:
    return Path.cwd().resolve()  # on Windows it may be spelt with short names, or go through a junction
