"""Another name for a standard stream, as after `write = sys.stdout.write`, which each worker can look up for itself."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Parent, Queries
from spawnfix.fixes.initializer.items import SetUp
from spawnfix.models.schema import How, Recipe
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    call_of,
    has_own_lines,
    module_of,
    parent,
    root_of,
    statement_of,
    targets_of,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_WRITING = ("write", "writelines", "flush")


def looked_up(queries: Queries, sides: Parent, variable: Variable, place: ast.AST) -> SetUp | None:
    module = variable.scope.module
    stores = [change.node for change in queries.effects.changes_of(variable) if change.rebinds]
    if not variable.is_global or module is not module_of(place) or workers_skip(module) or len(stores) != 1:
        return None
    statement = statement_of(stores[0])
    if not (value := value_of(statement)) or targets_of(statement) != variable.bindings or not has_own_lines(statement):
        return None
    root = root_of(value)
    is_dotted = all(isinstance(node, ast.Name | ast.Attribute | ast.Load) for node in walk(value))
    if not (is_dotted and isinstance(root, ast.Name) and all(map(sides.is_on_import, variable_of(root).bindings))):
        return None
    paths = queries.paths(value)
    if len(paths) != 1 or not _is_original_stream(queries, variable, paths[0]):
        return None
    is_only_written = all(_writes(queries, load) for load in queries.loads(variable))
    return SetUp(statement, (), binds=variable.name) if is_only_written else None


def _is_original_stream(queries: Queries, variable: Variable, path: str) -> bool:
    """Whether it is a stream that no code replaces, or its buffer, or a method that writes to either."""
    stream, parts = ".".join(path.split(".")[:2]), path.split(".")[2:]
    recipes = [row for row in queries.catalog.rows(Recipe, stream) if row.how is How.LOOK_UP and row.replaced_by]
    if not recipes or not {"buffer", *_WRITING}.issuperset(parts):
        return False
    module = variable.scope.module
    setters = queries.mentioning(Mention.SET.of(stream.rpartition(".")[2]))
    is_set = not queries.imports.related(module).isdisjoint(setters)
    return not is_set and not queries.calls_to(recipes[0].replaced_by, module)


def _writes(queries: Queries, load: ast.expr) -> bool:
    above = parent(load)
    if isinstance(above, ast.keyword) and isinstance(call := parent(above), ast.Call):
        return queries.called_paths(call) == ["builtins.print"]
    return bool(call_of(load) or (isinstance(above, ast.Attribute) and above.attr in _WRITING and call_of(above)))
