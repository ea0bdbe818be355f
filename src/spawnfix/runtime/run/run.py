"""`spawnfix run` from start to finish: run, explain, fix, and say what was tested."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import typer

from spawnfix.report.paths import relative_path
from spawnfix.report.spans import printable
from spawnfix.report.text import format_finding
from spawnfix.results import Finding, Result, SpawnfixError
from spawnfix.runtime.run.observations import Observations, Stage
from spawnfix.runtime.run.supervisor import Ending, Outcome, supervise

NOTHING_TESTED_IN_TIME = 124
"""As timeout(1) exits."""


def run_program(
    command: Sequence[str], start_method: str, timeout: float | None, fix: bool, paths: Sequence[Path]
) -> int:
    """Returns the exit status."""
    if timeout is not None and not timeout > 0:
        raise SpawnfixError(f"--timeout must be more than 0, not {timeout:g}")
    shown: set[Finding] = set()

    def show(findings: Sequence[Finding]) -> None:
        for finding in findings:
            if replace(finding, route=()) not in shown:
                shown.add(replace(finding, route=()))
                typer.echo(format_finding(finding, Path.cwd().resolve()))

    def show_early(observations: Observations) -> None:
        count = len(shown)
        # With one job, since a process of our own would be taken for one of the program's.
        show(_explain(observations, paths, fix=False, jobs=1)[0])
        if len(shown) > count:
            _say("the program is still running, and may be waiting for what was lost. Ctrl-C stops it.")

    outcome = supervise(command, start_method, timeout, show_early)
    findings, result = _explain(outcome.observations, paths, fix)
    # Once files have changed, only their new lines mean anything.
    show(result.remaining if result else findings)
    for line in (*_describe_run(outcome, start_method, timeout), *_describe_findings(findings, result)):
        _say(line)
    return _status(outcome, bool(findings))


def _explain(
    observations: Observations, paths: Sequence[Path], fix: bool, jobs: int | None = None
) -> tuple[list[Finding], Result | None]:
    if not observations.failures:
        return [], None
    from spawnfix.runtime.run.projects import Projects  # with it the engine, which a program that works does not need

    projects = Projects(observations.failures, paths, jobs)
    findings = projects.findings()
    return findings, projects.fix(findings) if fix else None


def _status(outcome: Outcome, has_findings: bool) -> int:
    seen = outcome.observations
    has_failed = has_findings or seen.has_death
    if outcome.ending in (Ending.EXITED, Ending.INTERRUPTED):
        return outcome.status or int(has_failed)
    if has_failed or outcome.ending is Ending.STUCK:
        return 1
    return 0 if seen.started else NOTHING_TESTED_IN_TIME


def _describe_run(outcome: Outcome, start_method: str, timeout: float | None) -> Iterator[str]:
    seen = outcome.observations
    if death := next((each for each in seen.failures if each.is_death), None):
        when = "in the Pool's initializer" if death.stage is Stage.INITIALIZER else "as it started"
        yield f"a worker died {when}: {death.error.partition('. ')[0]}"
        if death.stage is Stage.INITIALIZER:
            yield "a spawned worker has none of the globals that the parent set; `spawnfix check` looks for those."
    if outcome.ending is Ending.STUCK:
        why = "its Pool would replace workers or wait for ever" if seen.is_pool_broken else "it did not end by itself"
        yield f"stopped the program, because {why}."
    elif outcome.ending is Ending.TIMED_OUT:
        yield f"stopped the program after {timeout:g} s."

    if not seen.is_probed:
        yield (
            "nothing was tested: the command ran no Python 3.6 or newer that reads PYTHONPATH "
            "(the flags -I, -E and -S prevent it, as do containers and tools that clear the environment)."
        )
    elif seen.started and not seen.is_pool_broken:
        yield f"{_count(seen.started, 'worker')} started well under {start_method}."
    elif not seen.failures:
        yield f"no worker started under {start_method}, so nothing was tested."
    if seen.forked:
        yield f"{_count(seen.forked, 'worker')} went untested, because the program asks for fork."


def _describe_findings(findings: Sequence[Finding], result: Result | None) -> Iterator[str]:
    if not findings:
        return
    fixable = sum(finding.fixable for finding in findings)
    has_unsafe = any(each.assumes and not each.fixable for each in (result.remaining if result else findings))
    if result and result.changes:
        cwd = Path.cwd().resolve()
        files = ", ".join(relative_path(change.path, cwd) for change in result.changes)
        left = f"; {len(result.remaining)} {'left' if has_unsafe else 'to fix by hand'}" if result.remaining else ""
        yield f"fixed {_count(len(result.fixed), 'finding')} in {files}{left}. Run the command again to test the rest."
    elif fixable and not result:
        yield f"{_count(len(findings), 'finding')}, {fixable} fixable with `spawnfix run --fix`."
    elif not has_unsafe:
        yield f"{_count(len(findings), 'finding')}, to fix by hand; `spawnfix explain {findings[0].code}` says how."
    if has_unsafe:
        yield "if its assumption holds, `spawnfix apply FILE --line N --unsafe-fixes` makes an unsafe fix."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _say(line: str) -> None:
    typer.echo(f"spawnfix: {printable(line)}", err=True)
