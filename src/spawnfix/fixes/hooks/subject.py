"""An attribute whose value cannot be pickled, as the checks on its hooks see it."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import (
    AbstractObject,
    Culprit,
    Queries,
    UseKind,
)
from spawnfix.fixes import advice
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    scope_of,
)
from spawnfix.syntax.scopes import Scope

OUT_OF_SIGHT = (UseKind.UNKNOWN, UseKind.UNMODELLED)


@dataclass(frozen=True)
class Subject:
    """Each check on it raises Declined, or adds to `assumes`."""

    queries: Queries
    culprit: Culprit
    timeline: Timeline
    cls: Scope
    name: str
    assumes: list[str]

    @property
    def remedy(self) -> str:
        return advice.advice_for(self.culprit).remedy

    def cite(self, node: ast.AST) -> str:
        return cite(node, self.culprit.node)

    def object_of(self, source: Source) -> AbstractObject:
        return self.queries.object_of(source.node)


def follows_one_of(use: ast.AST, earlier: list[ast.AST]) -> bool:
    """On every path through its function."""
    function = scope_of(use).enclosing_function
    if isinstance(function.node, ast.Lambda):
        return False
    graph = graph_of(function)
    points = [graph.point(node) for node in earlier if scope_of(node).enclosing_function is function]
    return graph.point(use) not in graph.after(graph.entry, points)
