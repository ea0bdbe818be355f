"""`spawnfix run` from start to finish: run, explain, fix, and say what was tested."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import typer

from spawnfix.report.spans import printable
from spawnfix.report.text import format_finding
from spawnfix.results import Finding, SpawnfixError
from spawnfix.runtime.run import summary
from spawnfix.runtime.run.observations import Observations
from spawnfix.runtime.run.options import MAX_RUNS, Options
from spawnfix.runtime.run.projects import Projects, unpins_fork
from spawnfix.runtime.run.supervisor import Ending, Outcome, supervise

NOTHING_TESTED_IN_TIME = 124
"""As timeout(1) exits."""


def run_program(options: Options) -> int:
    """Returns the exit status."""
    if options.timeout is not None and not options.timeout > 0:
        raise SpawnfixError(f"--timeout must be more than 0, not {options.timeout:g}")
    if options.until_clean and not options.fix:
        raise SpawnfixError("--until-clean needs --fix")
    options = replace(options, unpin_fork=unpins_fork(options))
    runs_left = MAX_RUNS if options.until_clean else 1
    while True:
        runs_left -= 1
        status, runs_again = _run_once(options, may_run_again=runs_left > 0)
        if not runs_again:
            break
    if options.until_clean and status and not runs_left:
        _say(f"stopped at the limit of {MAX_RUNS} runs.")
    return status


def _run_once(options: Options, may_run_again: bool) -> tuple[int, bool]:
    """Returns the exit status, and whether the fixed program is to run again."""
    shown: set[Finding] = set()

    def show(findings: Sequence[Finding]) -> None:
        for finding in findings:
            if replace(finding, route=()) not in shown:
                shown.add(replace(finding, route=()))
                typer.echo(format_finding(finding, Path.cwd().resolve()))

    def show_early(observations: Observations) -> None:
        count = len(shown)
        # With one job, since a process of our own would be taken for one of the program's.
        show(Projects(observations, options, jobs=1).findings())
        if len(shown) > count or observations.deaths:
            _say("the program is still running, and may be waiting for what was lost. Ctrl-C stops it.")

    outcome = supervise(options, show_early)
    projects = Projects(outcome.observations, options)
    findings, never_ran = projects.findings(), projects.never_ran()
    result = projects.fix(findings) if options.fix and findings else None
    runs_again = may_run_again and bool(result and result.changes) and not outcome.was_interrupted
    if not runs_again:
        show(result.remaining if result else findings)  # Once files have changed, only their new lines mean anything.
    for line in (
        *summary.describe_run(outcome, options, findings),
        *summary.describe_gaps(outcome.observations, [] if result and result.changes else never_ran),
        *summary.describe_findings(findings, result, runs_again),
    ):
        _say(line)
    return _status(outcome, options, bool(findings)), runs_again


def _status(outcome: Outcome, options: Options, has_findings: bool) -> int:
    seen = outcome.observations
    has_failed = has_findings or bool(seen.deaths)
    if outcome.ending is Ending.EXITED:
        return outcome.status or int(has_failed or (options.require_workers and not seen.spawned))
    if has_failed or outcome.ending is Ending.STUCK:
        return 1
    return 0 if seen.spawned else NOTHING_TESTED_IN_TIME


def _say(line: str) -> None:
    typer.echo(f"spawnfix: {printable(line)}", err=True)
