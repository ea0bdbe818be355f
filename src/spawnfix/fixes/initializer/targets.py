"""How a file can name a global or a class's attribute, which may be another module's."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from dataclasses import replace

from spawnfix.analysis.queries import (
    ModuleValue,
    Queries,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.initializer.items import Copied, UpdateMode
from spawnfix.fixes.shared.script.slices import is_declaration
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    module_of,
    parent,
    scope_of,
    start_of,
    top_statement,
    variable_of,
)
from spawnfix.syntax.scopes import Variable


def can_name(queries: Queries, variable: Variable, place: ast.AST) -> bool:
    """A function's own variable counts as named: no other place would do better."""
    try:
        return variable.scope.kind == "function" or bool(spelled(queries, variable, place, UpdateMode.ATTRIBUTES))
    except Declined:
        return False


def spelled(queries: Queries, variable: Variable, place: ast.AST, mode: UpdateMode = UpdateMode.REBIND) -> Copied:
    """For code at module level, above the top-level statement that holds `place`."""
    module, home, name = module_of(place), variable.scope.module, variable.name
    if not variable.is_global:
        cls = variable.scope
        if scope_of(cls.node).enclosing_function.kind != "module":
            raise Declined(f"a worker cannot name the class `{cls.name}`", "move the class to module level")
        # Any name of the class leads to the same attribute.
        owner = spelled(queries, variable_of(cls.node), place, UpdateMode.ATTRIBUTES)
        return replace(owner, target=f"{owner.target}.{name}", mode=mode)
    if home is module:
        return Copied(name, mode)
    stem, limit = queries.imports.stem(home), start_of(top_statement(place))
    aliases = [item for item in module.imports if _is_at_top(item) and start_of(item) < limit]
    is_named = not _is_hidden(queries, stem)
    for alias in (alias for alias in aliases if alias.name != "*"):
        bound, is_from_home = variable_of(alias), queries.imports.imported_stem(alias) == stem
        if not all(isinstance(item, ast.alias) for item in bound.bindings):
            continue
        if is_named and isinstance(parent(alias), ast.Import) and is_from_home:
            return Copied(f"{alias.asname or alias.name}.{name}", mode)
        if is_named and ModuleValue(stem) in queries.assigned(alias):
            return Copied(f"{bound.name}.{name}", mode)
        if mode is not UpdateMode.REBIND and is_from_home and alias.name == name:
            return Copied(bound.name, mode)
    if is_named and (dotted := _loaded_as(queries, aliases, home)):
        last = dotted.rpartition(".")[2]
        origin, used = _package_of(dotted), module.global_variable(last)
        if last and not used.bindings and not used.loads:
            return Copied(f"{last}.{name}", mode, f"from {origin} import {last}" if origin else f"import {last}")
    raise Declined(
        f"{module.path.name} starts the workers without importing {home.path.name}, which has `{name}`",
        f"import that module there, or pass `{name}` to the workers as an argument",
    )


def _is_hidden(queries: Queries, stem: str) -> bool:
    """Whether its package gives the module's name to something else, as `from .tokenize import tokenize` does."""
    folder, name = os.path.split(stem)
    package = queries.imports.module_at(folder)
    variable = queries.exporter(package, name) if package else None
    return bool(variable and any(value != ModuleValue(stem) for value in queries.held_by(variable)))


def _loaded_as(queries: Queries, aliases: list[ast.alias], home: Module) -> str:
    """The name under which these imports surely load a module. Under another, Python would load a second copy."""
    pending, seen = [(alias, ".") for alias in aliases], set[Module]()
    for alias, package in pending:
        for dotted, module in _imported_by(queries, alias, package):
            if module is home:
                # In a circle of imports, the package may not have the submodule yet.
                is_circle = alias not in aliases and module_of(aliases[0]) in queries.imports.loaded_by(home)
                return "" if is_circle else dotted
            if module not in seen:
                seen.add(module)
                own = dotted if module.path.stem == "__init__" else _package_of(dotted)
                pending += ((item, own) for item in module.outer.imports if parent(item) is top_statement(item))
    return ""


def _imported_by(queries: Queries, alias: ast.alias, package: str) -> Iterator[tuple[str, Module]]:
    """The project's modules that an import names. `package` is what its relative names start from."""
    statement, stem = parent(alias), queries.imports.imported_stem(alias)
    if not stem:
        return
    if not isinstance(statement, ast.ImportFrom):
        names = {alias.name: stem}
    else:
        for _ in range(statement.level - 1):
            package = _package_of(package) if package.strip(".") else package + "." * bool(package)
        if statement.level and not package:
            return
        dotted = _joined(package if statement.level else "", statement.module or "")
        names = {dotted: stem}
        if (below := queries.imports.submodule(stem, alias.name)) and ModuleValue(below) in queries.assigned(alias):
            names[_joined(dotted, alias.name)] = below
    yield from ((name, module) for name, found in names.items() if (module := queries.imports.module_at(found)))


def _joined(package: str, name: str) -> str:
    return f"{package}.{name}" if package.strip(".") and name else package + name


def _package_of(dotted: str) -> str:
    """`a` for `a.b`, and `..` for `..b`."""
    name = dotted.lstrip(".")
    return dotted.removesuffix(name) + name.rpartition(".")[0]


def _is_at_top(alias: ast.alias) -> bool:
    """Whether it binds its name on import, by itself or as one of several ways to import the same."""
    top = top_statement(alias)
    is_alternative = alias.name != "*" and scope_of(alias).kind == "module" and len(variable_of(alias).bindings) > 1
    return parent(alias) is top or (is_alternative and is_declaration(top))
