"""Which constructs a user points at, and how they are known again after an edit."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.engine.snapshot import Snapshot
from spawnfix.results import Location, SpawnfixError
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, end_of, is_within, start_of


class Mark(NamedTuple):
    """A culprit, by its offset in the file's text."""

    path: Path
    offset: int
    code: str

    @classmethod
    def of(cls, culprit: Culprit) -> Mark:
        return cls(culprit.module.path, culprit.module.offset(*start_of(culprit.node)), culprit.code)


def constructs(snapshot: Snapshot, module: Module) -> Iterator[Culprit]:
    """A file's culprits, then its other lambdas, closures and local classes."""
    found = [culprit for culprit in snapshot.culprits if culprit.module is module]
    yield from found
    nodes = {culprit.node for culprit in found}
    analysis = snapshot.analysis
    if not snapshot.crash:
        with analysis.guarded(module):
            yield from [
                analysis.sent.culprit(each, None) for each in analysis.code_in(module) if each.node not in nodes
            ]


def is_construct(snapshot: Snapshot, target: Location) -> bool:
    """Whether a lambda, a nested def or a class starts on the line. Another file's search cannot add to those."""
    try:
        found = at(snapshot, target)
    except SpawnfixError:
        return False
    return all(
        each.candidate and each.candidate.is_code and each.module.locate(each.node).line == target.line
        for each in found
    )


def at(snapshot: Snapshot, target: Location) -> list[Culprit]:
    module = snapshot.modules.get(target.path)
    if not module:
        if any(problem.location.path == target.path for problem in snapshot.workspace.problems):
            return []
        raise SpawnfixError(f"{target.path}: is not among the Python files that were read")
    line = snapshot.workspace.sources[module.path].document.line_of(target)

    def place(position: tuple[int, int]) -> tuple[int, int]:
        return position[0], module.column(*position) + 1

    def holds(node: ast.AST, column: int) -> bool:
        first = min(map(start_of, [node, *(node.decorator_list if isinstance(node, Definition) else ())]))
        return place(first) <= (line, column) <= place(end_of(node)) if column else first[0] <= line <= end_of(node)[0]

    known = list(constructs(snapshot, module))
    starting = [culprit for culprit in known if start_of(culprit.node)[0] == line]
    exact = [culprit for culprit in starting if place(start_of(culprit.node))[1] == target.column]
    around = [culprit for culprit in known if holds(culprit.node, target.column)]
    innermost = [
        one for one in around if not any(two.node is not one.node and is_within(two.node, one.node) for two in around)
    ]
    under_cursor = [culprit for culprit in innermost if target.column and culprit in starting]
    found = exact or under_cursor or starting or innermost
    if not found and not snapshot.crash and module not in snapshot.analysis.failures:
        raise SpawnfixError(
            f"{target.path}:{target.line}: there is no lambda, nested function or local class on this line"
        )
    return found
