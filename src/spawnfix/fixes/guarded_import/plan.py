"""SF401 for a name that is imported under the main guard and used by workers: the import moves above the guard."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.fixes.shared.script.slices import is_declaration
from spawnfix.syntax.nodes import (
    Import,
    guard_of,
    has_own_lines,
    is_guard,
    is_store,
    module_of,
    parent,
    statement_of,
    variable_of,
)


@dataclass(eq=False)
class RaiseImport(Plan):
    phase: ClassVar[Phase] = Phase.INITIALIZER

    statement: ast.stmt

    @property
    def batch(self) -> Hashable:
        return RaiseImport, parent(self.statement)


def plan(queries: Queries, culprit: Culprit) -> Plan:
    statement, guard, module = parent(culprit.node), guard_of(culprit.node), culprit.module
    assert isinstance(statement, Import) and guard
    remedy = f"import {culprit.subject} above the guard, or in the function that uses it"
    if parent(statement) is not guard or guard not in module.tree.body or not has_own_lines(statement):
        raise Declined("the import does not stand by itself right under the guard", remedy)
    has_users = any(queries.imports.importers(module))
    for alias in statement.names:
        others = variable_of(alias).bindings if alias.name != "*" else [statement]
        is_same = all(isinstance(other, ast.alias) and _source(other) == _source(alias) for other in others)
        if not is_same or _hides_another(queries, alias, guard, has_users):
            raise Declined("the file gives a name of this import another meaning too", remedy)
    origins = [statement.module or ""] if isinstance(statement, ast.ImportFrom) else [a.name for a in statement.names]
    is_own = any(map(queries.imports.imported_stem, statement.names))
    if is_own or not all(origin.partition(".")[0] in sys.stdlib_module_names for origin in origins):
        for node in evaluated(guard.body[: guard.body.index(statement)]):
            is_work = isinstance(node, ast.stmt) and not isinstance(node, Import)
            if is_work or (isinstance(node, ast.alias) and _sets_something_up(queries, node)):
                raise Declined(f"the import may depend on {module.cite(node)}, which runs before it", remedy)
        if has_users:
            assumes = f"it does no harm that importers of {module.path.name} load {origins[0] or culprit.subject} too"
            return RaiseImport(culprit, statement, assumes=assumes)
    elif isinstance(statement, ast.ImportFrom):  # It takes the value that the name has at that moment.
        names = {alias.name for alias in statement.names}
        earlier = (node for item in _above(statement, guard) for node in queries.effects.of(item).nodes)
        for store in (node for node in earlier if is_store(node) and getattr(node, "attr", "") in names):
            raise Declined(f"the import may depend on {cite(store, statement)}, which runs before it", remedy)
    return RaiseImport(culprit, statement)


def _above(statement: ast.stmt, guard: ast.If) -> list[ast.stmt]:
    body = module_of(guard).tree.body
    return [*body[: body.index(guard)], *guard.body[: guard.body.index(statement)]]


def _source(alias: ast.alias) -> tuple[object, ...]:
    return getattr(parent(alias), "level", 0), getattr(parent(alias), "module", None), alias.name


def _hides_another(queries: Queries, alias: ast.alias, guard: ast.If, has_users: bool) -> bool:
    """Whether code that runs without the import has the name from the builtins, or from a star import."""
    variable, module = variable_of(alias), module_of(alias)
    is_builtin = hasattr(builtins, variable.name)
    if not (is_builtin or module.star_imports):
        return False
    earlier = _above(statement_of(alias), guard)
    return (is_builtin and has_users) or any(variable in queries.effects.of(item).reads for item in earlier)


def _sets_something_up(queries: Queries, alias: ast.alias) -> bool:
    """Whether it loads a file of the project's that does more than define things."""
    imports, effects = queries.imports, queries.effects
    module = imports.imported_module(alias)
    modules = imports.loaded_by(module) if module else ()
    statements = (item for each in modules for item in each.outer.statements if not is_guard(item))
    return any(
        effects.of(item).process_changes or effects.of(item).patches or effects.obstacle_to_repeating(item)
        for item in statements
        if not is_declaration(item)
    )
