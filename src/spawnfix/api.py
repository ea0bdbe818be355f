"""`check` and `apply` as functions. Neither prints; both raise SpawnfixError for wrong usage or configuration."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from spawnfix.engine import Session
from spawnfix.engine.baselines import accept_all
from spawnfix.engine.stack import ONE_AT_A_TIME
from spawnfix.project.loading import load_workspace
from spawnfix.project.scans import collector_paused
from spawnfix.project.writing import write_changes
from spawnfix.results import Finding, Location, Result, SpawnfixError

if TYPE_CHECKING:
    from typing_extensions import Unpack

StrPath = str | os.PathLike[str]


class _Options(TypedDict, total=False):
    scope: Literal["boundary", "escaping"] | None
    select: Sequence[str] | None
    ignore: Sequence[str] | None
    exclude: Sequence[str] | None
    unsafe_fixes: bool | None
    unpin_fork: bool | None
    python: StrPath | Literal[False] | None
    unused_ignores: bool | None
    baseline: StrPath | Literal[False] | None
    jobs: int | None
    cache: bool
    buffers: Mapping[Path, bytes]
    progress: Callable[[int, int], None] | None


def check(
    paths: StrPath | Iterable[StrPath], *, write_baseline: bool = False, **options: Unpack[_Options]
) -> list[Finding]:
    """The findings in these files and folders, sorted by place. Changes nothing, unless `write_baseline` is set.

    `scope`, `select`, `ignore`, `exclude`, `unsafe_fixes`, `unpin_fork`, `python`, `unused_ignores`, `baseline`, `jobs`
    and `cache` are the command's flags; `baseline=False` is `--no-baseline`, and `python=False` is `--no-python`.
    `buffers` gives contents to use in place of what is on disk, and `progress` is called with the number of files read
    and their total. What was not looked at is in the `notes` of `apply(paths, write=False)`.
    """
    with ONE_AT_A_TIME, collector_paused():
        workspace = load_workspace(paths, write_baseline=write_baseline, **options)
        result = accept_all(workspace) if write_baseline else Session(workspace).check()
        write_changes(result.changes)
    return list(result.remaining)


def apply(
    paths: StrPath | Iterable[StrPath],
    *,
    write: bool = True,
    targets: Sequence[Location] | None = None,
    name: str | None = None,
    **options: Unpack[_Options],
) -> Result:
    """Fix what can be fixed in these files and folders; with `write=False`, only return the changes.

    `targets` limits the fixes to the constructs at those places, and with one target, `name` is what its new function
    or class is called. The other options are those of `check`. A file is written only if it still holds what was
    analysed, so an unsaved buffer needs `write=False`.
    """
    if name is not None and len(targets or ()) != 1:
        raise SpawnfixError("'name' needs exactly one place in 'targets'")
    if targets is not None:
        targets = [dataclasses.replace(target, path=Path(os.path.realpath(target.path))) for target in targets]
    names = {} if name is None else dict.fromkeys(targets or (), name)
    with ONE_AT_A_TIME, collector_paused():
        result = Session(load_workspace(paths, **options)).fix(targets, names=names)
        if write:
            write_changes(result.changes)
    return result
