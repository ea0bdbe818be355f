"""How the file that makes a pool can name a global, which may be another module's, and set it in a worker."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Literal

from spawnfix.analysis.queries import Container, Instance, Library, ModuleValue, Queries, Site, Value
from spawnfix.editing.declined import Declined
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    guard_of,
    module_of,
    mutation_of,
    parent,
    scope_of,
    start_of,
    top_statement,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

UpdateMode = Literal["", "update", "slice", "attributes"]
_NAMESPACES = ("argparse.Namespace()", "types.SimpleNamespace()", "argparse.ArgumentParser().parse_args()")


@dataclass(frozen=True)
class Handover:
    pool: Site
    target: str
    """`name` or `module.name`."""
    update_mode: UpdateMode
    """How the worker's own object is filled in place, where other names share it; else the global is rebound."""
    new_import: str = ""
    """The statement that the file needs to say `target`."""


def handover(queries: Queries, variable: Variable, pool: Site, changes: list[ast.AST]) -> Handover:
    update_mode = _update_mode(queries, variable, changes)
    module, home, name = module_of(pool.call), variable.scope.module, variable.name
    scope = scope_of(pool.call)
    if home is module:
        if scope.resolve(name) is not variable:
            raise Declined(f"another `{name}` hides the global where the pool is made", "rename that one")
        return Handover(pool, name, update_mode)
    stem, limit = queries.imports.stem(home), start_of(top_statement(pool.call))
    aliases = [item for item in module.imports if parent(item) in module.tree.body and start_of(item) < limit]
    for alias in (alias for alias in aliases if alias.name != "*"):
        bound, is_from_home = variable_of(alias), queries.imports.imported_stem(alias) == stem
        if scope.resolve(bound.name) is not bound or not all(isinstance(item, ast.alias) for item in bound.bindings):
            continue
        if isinstance(parent(alias), ast.Import) and is_from_home:
            return Handover(pool, f"{alias.asname or alias.name}.{name}", update_mode)
        if ModuleValue(stem) in queries.assigned(alias):
            return Handover(pool, f"{bound.name}.{name}", update_mode)
        if update_mode and is_from_home and alias.name == name:
            return Handover(pool, bound.name, update_mode)
    for alias in aliases:
        statement = parent(alias)
        if isinstance(statement, ast.ImportFrom) and statement.module and queries.imports.imported_stem(alias) == stem:
            package, _, last = statement.module.rpartition(".")
            origin, used = "." * statement.level + package, scope.resolve(last)
            if not used.bindings and not used.loads:
                wanted = f"from {origin} import {last}" if origin else f"import {last}"
                return Handover(pool, f"{last}.{name}", update_mode, wanted)
    raise Declined(
        f"{module.path.name} makes the pool, but does not import {home.path.name}, which has `{name}`",
        f"give the pool an initializer that sets `{name}`, or pass it to the task as an argument",
    )


def _update_mode(queries: Queries, variable: Variable, changes: list[ast.AST]) -> UpdateMode:
    """Rebinding the global is enough, unless a worker's imports keep its object under other names too."""
    sharer = next(filter(_is_shared, queries.loads(variable)), None)
    foreign = (load for load in queries.loads(variable) if isinstance(load, ast.Name))
    sharer = sharer or next((load for load in foreign if variable_of(load) is not variable), None)
    rebindings = [change for change in changes if change in variable.bindings or _sets_attribute(change, variable)]
    if not sharer or len(rebindings) == len(changes):
        return ""
    kinds = {_kind(queries, value) for value in queries.held_by(variable)}
    if len(rebindings) == 1 and _runs_on_import(rebindings[0]) and len(kinds) == 1 and "" not in kinds:
        return kinds.pop()
    place = f"{module_of(sharer).path.name}, {module_of(sharer).cite(sharer)}"
    raise Declined(
        f"`{variable.name}` is known under another name too ({place}), which an initializer would not replace",
        f"fill `{variable.name}` again in a function given as the pool's initializer",
    )


def _sets_attribute(change: ast.AST, variable: Variable) -> bool:
    return isinstance(change, ast.Attribute) and change.attr == variable.name


def _runs_on_import(node: ast.AST) -> bool:
    return scope_of(node).enclosing_function.kind == "module" and not guard_of(node)


def _is_shared(load: ast.AST) -> bool:
    above = parent(load)
    is_kept = isinstance(above, ast.Assign | ast.arguments | ast.Dict | ast.List | ast.Tuple | ast.keyword)
    is_kept = is_kept or (isinstance(above, ast.Call) and isinstance(parent(above), ast.Assign))
    return is_kept and _runs_on_import(load) and not mutation_of(load)


def _kind(queries: Queries, value: Value) -> UpdateMode:
    if isinstance(value, Container):
        maker = last_name(value.node.func) if isinstance(value.node, ast.Call) else type(value.node).__name__
        kinds: dict[str, UpdateMode] = {"dict": "update", "set": "update", "list": "slice"}
        return next((kind for word, kind in kinds.items() if word in maker.lower()), "")
    if isinstance(value, Instance):
        classes = queries.classes
        is_plain = set(classes.library_bases(value.cls)) <= {"builtins.object"}
        return "attributes" if is_plain and not classes.member(value.cls, "__slots__") else ""
    return "attributes" if isinstance(value, Library) and value.path in _NAMESPACES else ""
