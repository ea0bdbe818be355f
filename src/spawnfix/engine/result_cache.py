"""Reuses the last run's findings where nothing that its analysis read has changed since.

The analysis is a function of the settings, the list of files, which of them are named, their imports, the code that it
parsed, and the answers to the words that it looked for. It parses about a third of a large project, so many edits touch
none of those.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Set
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

from spawnfix.analysis.installed import Packages
from spawnfix.analysis.program import Program, asked_sets
from spawnfix.engine.narrowing import Origins
from spawnfix.project.cache import key_for
from spawnfix.project.workspace import Source, Workspace, list_sources
from spawnfix.results import Finding, Location, Note, Result, Step
from spawnfix.syntax.mentions import LISTED
from spawnfix.syntax.module import Module


class Known(NamedTuple):
    result: Result | None
    """What an analysis would find, files that cannot be read aside; None if the last run was for other paths."""
    origins: Origins


def store(program: Program, named: dict[Path, bool], result: Result, origins: Origins) -> None:
    """`program` is as the analysis left it, and `named` has each path that it asked `is_named` about."""
    workspace, words = program.workspace, program.asked.union(*asked_sets(program.modules.values()))
    if not workspace.result_cache:
        return
    if program.packages:
        program.packages.save()
    files = []
    for module in program.modules.values():
        bodies = module.parsed_bodies()
        view = None if module.is_quoted else _view(module, bodies, words)
        files.append([_content(workspace.sources[module.path]), bodies, view])
    answers = {str(path): answer for path, answer in named.items()}
    numbers = {path: number for number, path in enumerate(workspace.sources)}
    starts = [
        [[numbers[path], [numbers[other] for other in others if other in numbers]] for path, others in table.items()]
        for table in (origins.by_file, origins.visitors)
    ]
    stamps = program.packages.stamps if program.packages else {}
    inputs = [_setting(workspace), files, sorted(words), answers, program.listed, stamps]
    record = [inputs, [*map(astuple, result.remaining)], [*map(astuple, result.notes)], result.baselined, starts]
    workspace.result_cache.write(json.dumps(record, default=str, separators=(",", ":")).encode())


def load(workspace: Workspace) -> Known | None:
    """None if an analysis might now find something else."""
    if not workspace.result_cache or not (data := workspace.result_cache.read()):
        return None
    (setting, files, listed, answers, folders, stamps), findings, notes, baselined, starts = json.loads(data)
    if setting != _setting(workspace):
        return None
    if any(list_sources(folder) != was for folder, was in folders.items()) or not Packages.are_current(stamps):
        return None
    words = set(listed)
    for source, (content, bodies, view) in zip(workspace.sources.values(), files, strict=True):
        if content != _content(source) and (view is None or view != _view(source.module(), bodies, words)):
            return None
    workspace.result_cache.touch()
    paths = list(workspace.sources)
    by_file, visitors = ({paths[key]: {paths[each] for each in others} for key, others in table} for table in starts)
    origins = Origins(by_file, visitors, tuple(_note(*each) for each in notes))
    if any(workspace.is_named(Path(path)) != was for path, was in answers.items()):
        return Known(None, origins)
    remaining = tuple(_finding(*each) for each in findings)
    return Known(Result(remaining=remaining, notes=origins.notes, baselined=baselined), origins)


def _view(module: Module, bodies: list[int] | None, words: Set[str]) -> str:
    """A digest of all that the analysis saw of a module, having parsed these of its bodies."""
    index = module.index
    if bodies is None:
        return _digest([repr(index.imports), _heeded(index.words(), words)])
    heeded = (_heeded(body.words.split(), words) for body in index.bodies)
    return _digest([repr(index.imports), *module.code(set(bodies)), *heeded])


def _heeded(mentioned: Iterable[str], words: Set[str]) -> str:
    return " ".join(sorted([word for word in mentioned if word in words or word.startswith(LISTED)]))


def _setting(workspace: Workspace) -> str:
    layout = (
        workspace.root,
        workspace.projects,
        workspace.links,
        workspace.skipped,
        workspace.unread,
        workspace.environment,
    )
    return _digest(
        [repr(workspace.settings), repr(workspace.baseline.data), *map(repr, layout), *map(str, workspace.sources)]
    )


def _content(source: Source) -> str:
    return key_for(str(source.document.path), source.document.data).decode()


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


def _finding(code: str, message: str, location: list[Any], route: list[Any], *rest: Any) -> Finding:
    *plain, launches = rest
    finding = Finding(code, message, _location(*location), _steps(route), *plain)
    return replace(finding, launches=_steps(launches))


def _steps(steps: list[Any]) -> tuple[Step, ...]:
    return tuple(Step(_location(*place), text) for place, text in steps)


def _note(kind: str, text: str, locations: list[Any]) -> Note:
    return Note(kind, text, tuple(_location(*place) for place in locations))


def _location(path: str, *rest: Any) -> Location:
    return Location(Path(path), *rest)
