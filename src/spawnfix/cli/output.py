"""Which report goes to which stream."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from spawnfix.cli import streams
from spawnfix.cli.options import FormatName
from spawnfix.report.text import report_spans
from spawnfix.results import Change, Finding, Result


class Output:
    def __init__(self, output_format: FormatName, absolute_paths: bool, verbose: bool) -> None:
        self._verbose = verbose
        self._format = output_format
        self._cwd = Path.cwd().resolve()  # on Windows it may be spelt with short names, or go through a junction
        self.base = None if absolute_paths else self._cwd

    def report(self, result: Result) -> None:
        match self._format:
            case FormatName.text:
                self.findings(result.remaining, sys.stdout)
            case FormatName.json:
                from spawnfix.report.json import format_json

                streams.write_bytes(format_json(result, self.base).encode())
            case FormatName.sarif:
                from spawnfix.report.sarif import format_sarif

                streams.write_bytes(format_sarif(result.remaining, result.notes, self._cwd).encode())
            case FormatName.github:
                from spawnfix.report.github import format_commands

                # GitHub looks for the file from the top of the checkout, whatever the step's working directory.
                checkout = Path(os.environ.get("GITHUB_WORKSPACE") or self._cwd).resolve()
                streams.say("".join(line + "\n" for line in format_commands(result, checkout)), sys.stdout)

    def findings(self, findings: Sequence[Finding], stream: TextIO) -> None:
        if findings:
            streams.show(report_spans(findings, self.base, verbose=self._verbose), stream)

    def diff(self, changes: Sequence[Change]) -> None:
        from spawnfix.report.diff import diff_spans, format_diff

        if sys.stdout.isatty():
            streams.show(diff_spans(format_diff(changes, self._cwd, by_cell=True)), sys.stdout)
        else:
            streams.write_bytes(format_diff(changes, self._cwd))
