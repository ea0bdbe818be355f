"""The last lines of a run: what was fixed, what remains, and the next step."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.report.spans import Span
from spawnfix.results import Finding, Result


def after_check(findings: Sequence[Finding], files: int) -> list[Span]:
    if not findings:
        return _nothing_found(files)
    fixable = sum(finding.fixable for finding in findings)
    found = f"{_count(len(findings), 'finding')} in {_count(files, 'file')} checked"
    if not fixable:
        return _lines(f"{found}, to fix by hand.", "bold red", _explain(findings))
    return _lines(f"{found}, {fixable} fixable.", "bold red", "`spawnfix apply` fixes; add `--diff` to look first.")


def after_apply(result: Result, files: int, *, dry_run: bool = False, targeted: bool = False) -> list[Span]:
    """`targeted` says that only some constructs were looked at, so nothing is known about the rest."""
    if not result.changes and not result.remaining:
        return _lines("Nothing to fix there.", "bold green") if targeted else _nothing_found(files)

    work = f"{_count(len(result.fixed), 'finding')} in {_count(len(result.changes), 'file')}"
    left = len(result.remaining)
    if dry_run:
        done = f"Would fix {work}" if result.changes else "Would fix nothing"
        remains = f"{left or 'none'} would remain"
    else:
        done = f"Fixed {work}" if result.changes else "Fixed nothing"
        remains = f"{left or 'none'} {'remains' if left <= 1 else 'remain'}"
    headline = f"{done}." if targeted and not left else f"{done}; {remains}."

    if dry_run and result.changes:
        next_step = "the same command without `--dry-run` or `--diff` makes these changes."
    elif left:
        next_step = _explain(result.remaining)
    elif targeted:
        next_step = "`spawnfix check` looks at the rest of the project."
    else:
        next_step = "try it under spawn with `spawnfix run -- python YOUR_SCRIPT.py`."
    return _lines(headline, "bold yellow" if left else "bold green", next_step)


def _nothing_found(files: int) -> list[Span]:
    if not files:
        return _lines("No Python files or notebooks were found.", "bold yellow")
    return _lines(f"No findings in {_count(files, 'file')} checked.", "bold green")


def _explain(findings: Sequence[Finding]) -> str:
    return f"`spawnfix explain {findings[0].code}` says what to do."


def _lines(headline: str, style: str, next_step: str = "") -> list[Span]:
    return [(headline, style), (f"\nNext: {next_step}\n" if next_step else "\n", "")]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
