"""The last lines of a run: what was not looked at, what was fixed, what remains, and the next step."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spawnfix.project.environment import Environment
from spawnfix.project.roots import install_folder
from spawnfix.report.paths import relative_path
from spawnfix.report.spans import Span, printable
from spawnfix.report.text import format_launches, format_place, note_spans
from spawnfix.results import Change, Finding, Result

_UNSAFE_STEP = "read each `assumes:` line; if it holds, `spawnfix apply --unsafe-fixes` fixes. `-i` asks about each."


def after_check(result: Result, files: int, cwd: Path | None = None) -> list[Span]:
    findings = result.remaining
    if result.changes:
        file = printable(relative_path(result.changes[0].path, cwd))
        return _notes(result, cwd) + _lines(f"Accepted {_count(result.baselined, 'finding')} in {file}.", "bold green")
    if not findings:
        return _nothing_found(result, files, cwd)
    fixable, unsafe = sum(finding.fixable for finding in findings), _count_withheld(findings)
    parts = [f"{_count(len(findings), 'finding')} in {_count(files, 'file')} checked"]
    if fixable:
        parts.append(f"{fixable} fixable")
    if unsafe:
        parts.append(f"{unsafe} {'more ' if fixable else ''}fixable with `--unsafe-fixes`")
    if not fixable and not unsafe:
        parts.append("to fix by hand")
    next_step = "`spawnfix apply` fixes; add `--diff` to look first." if fixable else _after_safe_fixes(findings)
    return _notes(result, cwd) + _lines(f"{', '.join(parts)}.{_in_baseline(result)}", "bold red", next_step)


def environment_read(environment: Environment | None, cwd: Path | None) -> list[Span]:
    return [(f"Environment: {printable(relative_path(environment.prefix, cwd))}\n", "dim")] if environment else []


def reinstall_warning(changes: Sequence[Change]) -> list[Span]:
    if not any(install_folder(change.path) for change in changes):
        return []
    text = " an installed package was edited, which reinstalling undoes. `--diff` prints a patch to send upstream.\n"
    return [("Warning:", "bold yellow"), (text, "")]


def after_apply(
    result: Result, files: int, cwd: Path | None = None, *, dry_run: bool = False, targeted: bool = False
) -> list[Span]:
    """`targeted` says that only some constructs were looked at, so nothing is known about the rest."""
    if not result.changes and not result.remaining:
        return _lines("Nothing to fix there.", "bold green") if targeted else _nothing_found(result, files, cwd)

    work = f"{_count(len(result.fixed), 'finding')} in {_count(len(result.changes), 'file')}"
    left = len(result.remaining)
    if dry_run:
        done = f"Would fix {work}" if result.changes else "Would fix nothing"
        remains = f"{left or 'none'} would remain"
    else:
        done = f"Fixed {work}" if result.changes else "Fixed nothing"
        remains = f"{left or 'none'} {'remains' if left <= 1 else 'remain'}"
    if unsafe := _count_withheld(result.remaining):
        remains += f", {unsafe} fixable with `--unsafe-fixes`"
    if not left:
        remains += _caveat(result)
    headline = f"{done}." if targeted and not left else f"{done}; {remains}.{_in_baseline(result)}"

    if dry_run and result.changes:
        next_step = "the same command without `--dry-run` or `--diff` makes these changes."
    elif left:
        next_step = _after_safe_fixes(result.remaining)
    elif targeted:
        next_step = "`spawnfix check` looks at the rest of the project."
    else:
        next_step = "try it under spawn with `spawnfix run -- python YOUR_SCRIPT.py`."
    style = "bold yellow" if left or result.notes else "bold green"
    created = [] if dry_run else _new_files(result.changes, cwd)
    return _assumptions(result.fixed, cwd) + created + _notes(result, cwd) + _lines(headline, style, next_step)


def launches(result: Result, cwd: Path | None, *, verbose: bool = False) -> list[Span]:
    """How the launches stand after a fix. No program was run, so none is said to work."""
    hindered = {launch for finding in result.remaining for launch in finding.launches}
    spans: list[Span] = []
    for label, style, listed in (
        ("Nothing found in the way of", "green", result.cleared),
        ("Findings remain for", "yellow", hindered),
    ):
        if listed and result.changes:
            spans += [(label, style), (f" {format_launches(listed, cwd, verbose=verbose)}.\n", "")]
    if result.cleared and (unplaced := sum(not finding.launches for finding in result.remaining)):
        spans.append((f"No launch is known for {_count(unplaced, 'remaining finding')}, which may concern any.\n", ""))
    return spans


def after_interrupt(written: Sequence[Path], planned: int, cwd: Path | None = None) -> list[Span]:
    if not written:
        return _lines("Interrupted. No file was changed.", "bold yellow")
    names = "".join(f"    {printable(relative_path(path, cwd))}\n" for path in written)
    return [*_lines(f"Interrupted. Wrote {len(written)} of {_count(planned, 'file')}:", "bold yellow"), (names, "")]


def _nothing_found(result: Result, files: int, cwd: Path | None = None) -> list[Span]:
    if not files:
        return _notes(result, cwd) + _lines("No Python files or notebooks were found.", "bold yellow")
    new = "new " if result.baselined else ""
    headline = f"No {new}findings in {_count(files, 'file')} checked{_caveat(result)}.{_in_baseline(result)}"
    if not result.notes:
        return _lines(headline, "bold green")
    next_step = "`spawnfix run -- python YOUR_SCRIPT.py` tests what was not looked at."
    return _notes(result, cwd) + _lines(headline, "bold yellow", next_step)


def _in_baseline(result: Result) -> str:
    return f" The baseline holds {result.baselined}{' more' if result.remaining else ''}." if result.baselined else ""


def _caveat(result: Result) -> str:
    return f", but not all was looked at ({_count(len(result.notes), 'note')} above)" if result.notes else ""


def _notes(result: Result, cwd: Path | None) -> list[Span]:
    return [span for note in result.notes for span in note_spans(note, cwd)]


def _assumptions(fixed: Sequence[Finding], cwd: Path | None) -> list[Span]:
    """Fixed findings are not listed, so this is where the user learns what the unsafe fixes rest on."""
    spans = []
    for finding in fixed:
        for clause in finding.assumes.splitlines():
            spans += [("Assumed", "yellow"), (f" for {format_place(finding.location, cwd)}: {printable(clause)}\n", "")]
    return spans


def _new_files(changes: Sequence[Change], cwd: Path | None) -> list[Span]:
    paths = (printable(relative_path(change.path, cwd)) for change in changes if change.before is None)
    return [(f"Created {path}. Keep it beside the code that imports it.\n", "") for path in paths]


def _count_withheld(findings: Sequence[Finding]) -> int:
    return sum(bool(finding.assumes) and not finding.fixable for finding in findings)


def _after_safe_fixes(findings: Sequence[Finding]) -> str:
    return _UNSAFE_STEP if _count_withheld(findings) else f"`spawnfix explain {findings[0].code}` says what to do."


def _lines(headline: str, style: str, next_step: str = "") -> list[Span]:
    return [(headline, style), (f"\nNext: {next_step}\n" if next_step else "\n", "")]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
