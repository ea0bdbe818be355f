"""The last lines of a run: what was tested, what was not, and what to do next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.report.text import format_place
from spawnfix.results import Finding, Location, Result
from spawnfix.runtime.run.coverage import by_launch
from spawnfix.runtime.run.locate import real
from spawnfix.runtime.run.observations import Failure, Gap, Observations, Stage
from spawnfix.runtime.run.options import Options
from spawnfix.runtime.run.supervisor import Ending, Outcome

_MAX_PLACES = 5
_GAPS = {
    Gap.AUDIT_HOOKS: "what workers repeat on import was not checked, because Python before 3.8 has no audit hooks.",
    Gap.TRACER: "a worker's state differs, but its reads were not checked, because a debugger or coverage traces it.",
    Gap.EVENTS: "a worker's state differs, and only its early reads were checked: before Python 3.12 that is slow.",
    Gap.FAULT: "a check was left out after an internal error ({}); please report it.",
}


def describe_run(outcome: Outcome, options: Options, findings: Sequence[Finding]) -> Iterator[str]:
    seen = outcome.observations
    yield from map(_describe_death, seen.deaths[:1])
    if outcome.ending is Ending.STUCK:
        why = "its Pool would replace workers or wait for ever" if seen.is_pool_broken else "it did not end by itself"
        yield f"stopped the program, because {why}."
    elif outcome.ending is Ending.TIMED_OUT:
        yield f"stopped the program after {options.timeout:g} s."
    if launches := by_launch(seen.spawned):
        yield f"workers came from {_listed(f'{_place(place)} ({number})' for place, number in launches.items())}."
    if seen.probed:
        yield from _describe_workers(seen, options.start_method, findings)
    else:
        cause = _cause(options, seen)
        yield f"nothing was tested: the command ran no Python 3.6 or newer that reads PYTHONPATH ({cause})."


def _describe_death(death: Failure) -> str:
    pool = "Pool" if death.worker.is_in_pool else "executor"
    when = {Stage.INITIALIZER: f"in the {pool}'s initializer", Stage.WORK: "at its work"}.get(death.stage)
    places = [f" ({_place(Location(real(frame.file), frame.line))})" for frame in death.frames[:1] if when]
    return f"a worker died {when or 'as it started'}: {death.error.partition('. ')[0]}{''.join(places)}"


def _describe_workers(seen: Observations, start_method: str, findings: Sequence[Finding]) -> Iterator[str]:
    dead = {death.worker for death in seen.deaths}
    alive = [worker for worker in seen.spawned if worker not in dead]
    if alive and not seen.is_pool_broken:
        workers = count(len(alive), "other worker" if dead else "worker")
        is_well = not (dead or (seen.sightings and findings))
        yield f"{workers} {'started well' if is_well else 'ran'} under {start_method}."
    elif not seen.failures:
        yield f"no worker started under {start_method}, so nothing was tested."
    if forked := sum(worker.is_forked for worker in seen.workers):
        yield f"{count(forked, 'worker')} went untested, because the program asks for fork; see `--unpin-fork`."
    if unprobed := sum(not worker.has_probe and not worker.pid for worker in seen.workers):
        yield f"{count(unprobed, 'worker')} went untested, because the program has reset PYTHONPATH."
    elif seen.unprobed:
        yield "a Python process of the program went untested, because its PYTHONPATH was reset."


def _cause(options: Options, seen: Observations) -> str:
    if seen.unprobed or any("PYTHONPATH=" in word for word in options.command):
        return "it resets that variable; keep the old value, as in PYTHONPATH=src:$PYTHONPATH"
    return "the flags -I, -E and -S prevent it, as do containers, a reset PYTHONPATH and a cleared environment"


def describe_gaps(seen: Observations, never_ran: Sequence[Location]) -> Iterator[str]:
    if never_ran:
        launches = f"{len(never_ran)} launch{'' if len(never_ran) == 1 else 'es'}"
        yield f"{launches} that `check` knows of never ran: {_listed(map(_place, never_ran))}."
    yield from (_GAPS[gap].format(detail) for gap, detail in seen.gaps.items())


def describe_findings(findings: Sequence[Finding], result: Result | None, runs_again: bool) -> Iterator[str]:
    if not findings:
        return
    fixable = sum(finding.fixable for finding in findings)
    has_unsafe = any(each.assumes and not each.fixable for each in (result.remaining if result else findings))
    if result and result.changes:
        files = ", ".join(relative_path(change.path, Path.cwd().resolve()) for change in result.changes)
        left = f"; {len(result.remaining)} {'left' if has_unsafe else 'to fix by hand'}" if result.remaining else ""
        again = "Running the command again." if runs_again else "Run the command again to test the rest."
        yield f"fixed {count(len(result.fixed), 'finding')} in {files}{left}. {again}"
    elif fixable and not result:
        yield f"{count(len(findings), 'finding')}, {fixable} fixable with `spawnfix run --fix`."
    elif not has_unsafe:
        yield f"{count(len(findings), 'finding')}, to fix by hand; `spawnfix explain {findings[0].code}` says how."
    if has_unsafe and not runs_again:
        yield "if its assumption holds, `spawnfix run --fix --unsafe-fixes` makes an unsafe fix."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _place(location: Location) -> str:
    return format_place(location, Path.cwd().resolve())


def _listed(items: Iterable[str]) -> str:
    texts = list(items)
    return ", ".join(texts[:_MAX_PLACES]) + (f" and {len(texts) - _MAX_PLACES} more" if texts[_MAX_PLACES:] else "")
