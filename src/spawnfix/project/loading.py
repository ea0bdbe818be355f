"""From the paths that the user names to a Workspace."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from spawnfix.project.baseline import Baseline, read_baseline
from spawnfix.project.cache import Cache, key_for, open_cache
from spawnfix.project.discovery import Discovery
from spawnfix.project.documents import Document, Unreadable, is_notebook
from spawnfix.project.environment import Environment, find_environment
from spawnfix.project.jobs import scan_all
from spawnfix.project.limits import check_size
from spawnfix.project.patterns import Patterns
from spawnfix.project.roots import enclosing_folders, find_root
from spawnfix.project.scans import Scan, collector_paused, scan
from spawnfix.project.settings import Settings, read_settings, with_options
from spawnfix.project.workspace import Source, Unread, Workspace
from spawnfix.results import Finding, Location, SpawnfixError
from spawnfix.rules.codes import Code

StrPath = str | os.PathLike[str]
Progress = Callable[[int, int], None]


def load_workspace(
    paths: StrPath | Iterable[StrPath],
    *,
    scope: str | None = None,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    unsafe_fixes: bool | None = None,
    unpin_fork: bool | None = None,
    python: StrPath | Literal[False] | None = None,
    unused_ignores: bool | None = None,
    baseline: StrPath | Literal[False] | None = None,
    write_baseline: bool = False,
    jobs: int | None = None,
    cache: bool = True,
    buffers: Mapping[Path, bytes] = {},
    progress: Progress | None = None,
) -> Workspace:
    """Read the projects around `paths`. Links in the paths, and in those of `buffers`, are resolved."""
    if jobs is not None and jobs < 1:
        raise SpawnfixError(f"'jobs' must be at least 1, not {jobs}")
    unsaved = {os.path.realpath(path): data for path, data in buffers.items()}
    named = _named_paths([paths] if isinstance(paths, str | os.PathLike) else paths, unsaved)
    folders = {path if os.path.isdir(path) else path.parent for path in named}
    roots = sorted({find_root(folder) for folder in folders})
    root = _common_folder(roots)

    configured, base = _find_settings(_common_folder(folders))
    options = {
        "scope": scope,
        "select": select,
        "ignore": ignore,
        "exclude": exclude,
        "unsafe_fixes": unsafe_fixes,
        "unpin_fork": unpin_fork,
        "python": python,
    }
    settings = with_options(configured, {**options, "unused_ignores": unused_ignores, "baseline": baseline})
    accepted = _baseline(settings.baseline, write_baseline)
    excluded = Patterns(str(base or root), settings.exclude) if settings.exclude else None
    environment = find_environment(settings.python, root)
    found = Discovery(roots, named, excluded)

    problems = {
        path: Unreadable(Code.UNREADABLE_FILE, f"folder cannot be read: {why}") for path, why in found.unlisted.items()
    }
    files = {}
    for path in sorted(found.files | unsaved.keys(), key=lambda path: os.path.normcase(path).split(os.sep)):
        try:
            files[path] = unsaved[path] if path in unsaved else _read(path)
        except Unreadable as problem:
            problems[path] = problem

    sources = {}
    store = open_cache(root) if cache else None
    with collector_paused():
        scans = _scan(files, store, jobs, progress)
        for path, data in files.items():
            index, failure = scans[path].index, scans[path].problem
            if failure:
                problems[path] = failure
            if index is not None:
                document = Document(Path(path), data)
                sources[document.path] = Source(document, index)
    findings = (problem_finding(Path(path), problems[path]) for path in sorted(problems) if found.is_named(path))
    # A notebook's cell that no Python can parse never runs, so it hides nothing.
    hidden = [
        path for path in sorted(problems) if Path(path) not in sources or problems[path].code == Code.NEWER_SYNTAX
    ]
    return Workspace(
        root,
        sources,
        tuple(findings),
        settings,
        found.is_named,
        result_cache=store.findings if store else None,
        unread={Path(path): Unread(problems[path].message, files.get(path)) for path in hidden},
        skipped=dict(sorted(found.skipped.items())),
        links=dict(sorted(found.links.items())),
        projects=tuple(sorted(found.projects)),
        baseline=accepted,
        environment=environment,
        answer_cache=store.answers if store else None,
    )


def with_contents(workspace: Workspace, path: Path, data: bytes) -> Workspace:
    """The same project with other contents for one file, which may be new. Raises Unreadable."""
    if path in workspace.sources and workspace.sources[path].document.data == data:
        return workspace
    found = scan(str(path), data)
    if found.index is None:
        assert found.problem
        raise found.problem
    sources = {**workspace.sources, path: Source(Document(path, data), found.index)}
    problems = [problem for problem in workspace.problems if problem.location.path != path]
    return replace(
        workspace,
        sources=sources if path in workspace.sources else dict(sorted(sources.items())),
        problems=(*problems, problem_finding(path, found.problem)) if found.problem else tuple(problems),
        unread={other: unread for other, unread in workspace.unread.items() if other != path},
    )


def environment_around(folder: Path, python: StrPath | Literal[False] | None) -> Environment | None:
    """The one that `load_workspace` would read for this folder."""
    return find_environment(with_options(_find_settings(folder)[0], {"python": python}).python, find_root(folder))


def _named_paths(paths: Iterable[StrPath], unsaved: Mapping[str, bytes]) -> list[Path]:
    named = set()
    for path in paths:
        try:
            real = os.path.realpath(path)
            mode = stat.S_IFREG if real in unsaved else os.stat(path).st_mode
        except FileNotFoundError:
            raise SpawnfixError(f"{os.fspath(path)}: no such file or folder") from None
        except (OSError, ValueError) as error:
            raise SpawnfixError(f"{os.fspath(path)}: {getattr(error, 'strerror', error)}") from None
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise SpawnfixError(f"{os.fspath(path)}: is neither a file nor a folder")
        named.add(Path(real))
    if not named:
        raise SpawnfixError("no path was given")
    return sorted(named)


def _common_folder(folders: Iterable[Path]) -> Path:
    try:
        return Path(os.path.commonpath(list(folders)))
    except ValueError:
        raise SpawnfixError("the paths are on different drives; run spawnfix once for each") from None


def _find_settings(start: Path) -> tuple[Settings, Path | None]:
    """The nearest settings, and their folder."""
    for folder in enclosing_folders(start):
        if settings := read_settings(folder / "pyproject.toml"):
            return settings, folder
    return Settings(), None


def _baseline(file: Path | None, is_to_write: bool) -> Baseline:
    if is_to_write and not file:
        raise SpawnfixError("a baseline cannot be written without its name: give --baseline FILE, or set 'baseline'")
    return read_baseline(file) if file and (os.path.lexists(file) or not is_to_write) else Baseline()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            check_size(os.fstat(file.fileno()).st_size, is_notebook(path))
            return file.readall()
    except OSError as error:
        raise Unreadable(Code.UNREADABLE_FILE, f"file cannot be read: {error.strerror}") from None
    except MemoryError:
        raise Unreadable(Code.OVER_LIMIT, "file is too large for the memory that is available") from None


def _scan(
    files: Mapping[str, bytes], cache: Cache | None, jobs: int | None, progress: Progress | None
) -> dict[str, Scan]:
    keys = {path: key_for(path, data) for path, data in files.items()} if cache else {}
    dumps = {path: cache.entries[key] for path, key in keys.items() if cache and key in cache.entries}
    scans = {path: Scan.load(dump) for path, dump in dumps.items()}
    if progress:
        progress(len(scans), len(files))
    for path, dump in scan_all({path: data for path, data in files.items() if path not in dumps}, jobs):
        dumps[path], scans[path] = dump, Scan.load(dump)
        if progress:
            progress(len(scans), len(files))
    if cache:
        cache.save({key: dumps[path] for path, key in keys.items() if scans[path].is_repeatable})
    return scans


def problem_finding(path: Path, problem: Unreadable) -> Finding:
    return Finding(problem.code.value, problem.message, Location(path, problem.line, problem.column, problem.cell))
