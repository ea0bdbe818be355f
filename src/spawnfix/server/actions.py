"""Code actions: a finding's fix, an ignore comment for it, and all safe fixes of a file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types

from spawnfix.project.comments import with_ignore_comment
from spawnfix.results import Location, Result, SpawnfixError
from spawnfix.server.buffers import Buffer
from spawnfix.server.checker import Checker
from spawnfix.server.edits import Edits
from spawnfix.server.problems import Problem
from spawnfix.server.projects import Project

FIX_ALL = "source.fixAll.spawnfix"
KINDS = (types.CodeActionKind.QuickFix.value, FIX_ALL)


def is_asked_for(kind: str, only: Sequence[str] | None) -> bool:
    return only is None or any(f"{kind}.".startswith(f"{getattr(each, 'value', each)}.") for each in only)


def quick_fixes(
    problem: Problem, diagnostic: types.Diagnostic, buffer: Buffer, edits: Edits
) -> Iterator[types.CodeAction]:
    """The fix comes without its edit, which `add_edit` works out from its data."""
    finding, kind = problem.finding, types.CodeActionKind.QuickFix
    if finding.fixable or finding.assumes:
        assumed = "; ".join(finding.assumes.splitlines())
        title = f"Unsafe fix for {finding.code}, which assumes: {assumed}" if assumed else f"Fix {finding.code}"
        place = finding.location
        data = _data(buffer, target=[str(place.path), place.line, place.column, place.cell], is_unsafe=bool(assumed))
        yield types.CodeAction(f"spawnfix: {title}", kind, [diagnostic], is_preferred=not assumed, data=data)
    text = buffer.texts[problem.place.cell]
    if problem.is_about_code and (new := with_ignore_comment(text.source, problem.place.line, finding.code)):
        where = "on this line" if finding.location.path == buffer.path else "for all that is sent here"
        title = f"spawnfix: Ignore {finding.code} {where}"
        yield types.CodeAction(title, kind, [diagnostic], edit=edits.of_texts([(text, new)]))


def fix_all(buffer: Buffer) -> types.CodeAction:
    return types.CodeAction("spawnfix: Make all safe fixes for this file", FIX_ALL, data=_data(buffer))


def _data(buffer: Buffer, **more: object) -> dict[str, object]:
    return {"path": str(buffer.path), "versions": _versions(buffer), **more}


def _versions(buffer: Buffer) -> list[int | None]:
    return [text.version for text in buffer.texts.values()]


async def add_edit(action: types.CodeAction, checker: Checker, edits: Edits) -> None:
    """Raises SpawnfixError, with the reason, if there is no edit to make."""
    data: Any = action.data
    buffers = checker.buffers
    buffer = buffers.get(Path(data["path"]))
    if not buffer or _versions(buffer) != data["versions"]:
        raise SpawnfixError("the file has changed since this fix was offered")
    targets = [Location(Path(data["target"][0]), *data["target"][1:])] if "target" in data else None

    def fix(project: Project) -> Result:
        if targets and not project.is_current(targets[0].path):
            raise SpawnfixError(f"{targets[0].path.name} cannot be read as it is now")
        return project.session.fix(
            targets,
            file=buffer.path,
            assumed=targets if targets and data["is_unsafe"] else (),
            creates_files=edits.can_create_files and not buffer.is_untitled,
        )

    result = await checker.with_project(buffer.path, fix)
    if checker.buffers != buffers:
        raise SpawnfixError("a file was edited while the fix was worked out")
    if not result.changes:
        reasons = (finding.reason or finding.assumes for finding in result.remaining)
        raise SpawnfixError(f"nothing was fixed: {next(filter(None, reasons), 'there is no fix to make')}")
    action.edit = edits.of_changes(result.changes, buffers)
