"""Whether the path by which a file was opened still leads to it when a worker starts."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from pathlib import PurePosixPath

from spawnfix.analysis.queries import Constant, Culprit, Library, Queries, library_of
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import Does, Effect, Recipe
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import parent, statement_of, variable_of

_KEEP_IT = "keep the file where it is until the workers have ended; then run spawnfix again"


def argument(queries: Queries, source: Source) -> ast.expr | None:
    assert isinstance(source.node, ast.Call)
    return next(queries.effects.library.arguments(source.node, filter(None, [source.recipe.path])), None)


def change_of_folder(queries: Queries, module: Module) -> ast.Call | None:
    rows = (row for row in queries.catalog.all(Effect) if row.does is Does.SETS and row.of == "folder")
    return next(iter(queries.calls_to([path for row in rows for path in row.call], module)), None)


def check_stays(queries: Queries, timeline: Timeline, source: Source, culprit: Culprit, assumes: list[str]) -> None:
    """An open file outlives its name, so under fork the parent may remove it."""
    path = argument(queries, source)
    values = queries.values(path) if path else ()
    is_stream = any(
        isinstance(value, Library)
        and (library_of(value.path) == "io" or queries.catalog.rows(Recipe, value.path.removesuffix("()")))
        for value in values
    )
    if not path or is_stream or any(isinstance(getattr(value, "value", None), int) for value in values):
        raise Declined("it is not opened by a path", "open it by its path; then run spawnfix again")
    parts = set(_parts(queries, path, set()))
    texts = [part.value for part in parts if isinstance(part, Constant) and isinstance(part.value, str)]
    parts.update(Constant(str(folder)) for text in texts for folder in PurePosixPath(text).parents if folder.name)
    for call in (part for part in parts if isinstance(part, ast.Call) and isinstance(parent(part), ast.withitem)):
        is_temporary = "tempfile" in map(library_of, queries.called_paths(call))
        if is_temporary and timeline.starts and not timeline.is_launched_within(statement_of(call)):
            raise Declined(f"the file may be gone once the `with` on {cite(call, culprit.node)} ends", _KEEP_IT)
    rows = [row for row in queries.catalog.all(Effect) if row.removes]
    for call in queries.calls_to([name for row in rows for name in row.call], culprit.module):
        removes = [parameter for row in queries.effects.callees(call).rows for parameter in row.removes]
        for removed in (set(_parts(queries, node, set())) for node in queries.effects.library.arguments(call, removes)):
            if removed.isdisjoint(parts) or not timeline.precedes([source.node], [call]):
                continue
            if not timeline.precedes([call], [*timeline.starts, *timeline.joins()]):
                continue
            if removed <= parts:
                raise Declined(f"{cite(call, culprit.node)} may remove the file before a worker opens it", _KEEP_IT)
            assumes.append(f"{cite(call, culprit.node)} does not remove or replace the file")


def _parts(queries: Queries, node: ast.AST, seen: set[ast.AST]) -> Iterator[Hashable]:
    """What a path is built from. Two paths that have nothing of this in common are taken to be different files."""
    for value in queries.values(node):
        made = getattr(value, "node", None)
        if isinstance(value, Constant):
            yield from [value] * any(map(str.isalnum, str(value.value)))
        elif isinstance(value, Library) and not value.path.endswith("()"):
            yield from (
                [value.path, made] if made and library_of(value.path) == "tempfile" else [value.path] * bool(made)
            )
        elif isinstance(made, ast.Attribute):
            yield made.attr
        elif isinstance(made, ast.Name | ast.arg):
            yield variable_of(made)
        elif made and made not in seen:
            seen.add(made)
            inner = [*ast.iter_child_nodes(made)] if not isinstance(made, ast.Call) else _operands(made)
            found = [part for child in inner if isinstance(child, ast.expr) for part in _parts(queries, child, seen)]
            yield from found or [made]


def _operands(call: ast.Call) -> list[ast.AST]:
    receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    return [*receiver, *call.args]
