"""Facts about where a statement stands, and about what it would find at module level."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Collection, Iterable, Iterator

from spawnfix.analysis.queries import Queries
from spawnfix.fixes.shared import discovery
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Import,
    call_of,
    guard_of,
    has_own_lines,
    is_guard,
    is_within,
    line_of,
    module_of,
    own_scope,
    parameters,
    parent,
    scope_of,
    start_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable


def runs_once(node: ast.AST) -> bool:
    """Whether one run of its function or module evaluates this node at most once."""
    graph = graph_of(scope_of(node))
    in_comprehension = any(
        scope.kind == "comprehension" for scope in scope_of(node).chain() if scope.enclosing_function is graph.scope
    )
    return not in_comprehension and not graph.can_follow(node, node)


def happens_once(queries: Queries, node: ast.AST) -> bool:
    """Whether the project's own code evaluates this node at most once in a process."""
    seen = set()
    while runs_once(node) and (function := scope_of(node).enclosing_function) not in seen:
        if function.kind == "module":
            return True
        seen.add(function)
        is_plain = isinstance(function.node, Def) and not function.owner and not function.node.decorator_list
        uses = queries.loads(variable_of(function.node)) if is_plain else []
        if len(uses) != 1 or not call_of(uses[0]):
            return False
        node = uses[0]
    return False


def is_ready_above(variable: Variable, node: ast.AST) -> bool:
    """Whether code hoisted above this node can read the variable, in the parent and in a worker alike."""
    if not variable.is_global:
        return False
    top = top_statement(node)
    if not variable.bindings:
        stars = variable.scope.module.star_imports
        is_starred = bool(stars) and all(line_of(star) < top.lineno for star in stars)
        return variable.name in (*vars(builtins), "__file__") or (is_starred and variable.name != "__class__")
    return all(
        scope_of(binding).enclosing_function.kind == "module"
        and not guard_of(binding)
        and start_of(binding) < start_of(top)
        for binding in variable.bindings
    ) and graph_of(variable.scope).is_bound(variable, top)


def unready_annotations(
    construct: ast.AST, signatures: Iterable[ast.AST], hoisted: Collection[Variable] = ()
) -> Iterator[ast.expr]:
    """The annotations that would be evaluated above the construct, where one of their names does not exist yet."""
    if any(_meaning(alias) == ("__future__", "annotations") for alias in module_of(construct).imports):
        return
    for node in signatures:
        own = [*parameters(node), node] if isinstance(node, Def) else [node]
        for annotation in filter(None, (getattr(part, "annotation", getattr(part, "returns", None)) for part in own)):
            variables = (variable_of(name) for name in walk(annotation) if isinstance(name, ast.Name))
            if not all(
                is_within(item.scope.node, construct) or item in hoisted or is_ready_above(item, construct)
                for item in variables
            ):
                yield annotation


def _may_be_collected(queries: Queries, variable: Variable) -> bool:
    """By pytest, as a global. A class such as `TestDataset` has no tests, and only a test's file would warn of it."""
    classes = [own_scope(node) for node in variable.bindings if isinstance(node, ast.ClassDef)]
    names = (name for cls in classes for member in queries.classes.lineage(cls) for name in member.variables)
    is_plain_class = classes and not any(name.startswith("test") for name in names)
    return variable.name.lower().startswith("test") and (not is_plain_class or queries.is_test(variable.scope.module))


def may_keep_name(queries: Queries, variable: Variable) -> bool:
    """Whether a definition can stand at module level under its own name, and its uses stay as they are."""
    name, module = variable.name, variable.scope.module
    if hasattr(builtins, name) or name.startswith("__"):
        return False
    stars = module.star_imports
    if variable.is_global:
        return len(variable.bindings) == 1 and not any(line_of(star) > line_of(variable.bindings[0]) for star in stars)
    outer = variable.scope.outer
    assert outer
    found = outer.resolve(name) if outer.kind != "class" or not outer.outer else outer.outer.resolve(name)
    if not found.is_global or found.bindings or found.loads or _may_be_collected(queries, variable):
        return False
    if name.startswith("_"):
        return True
    is_open = module.global_variable("globals").loads or module.global_variable("__getattr__").bindings
    if len(name) < 3 or is_open or module.mentions(Mention.READ.of("modules")):
        return False  # Too short for a global, or it may be looked up by its text.
    if any(discovery.listings(queries, module)):
        return False
    is_exported = not module.global_variable("__all__").bindings and any(
        alias.name == "*" for alias in queries.imports.importers(module)
    )
    is_submodule = module.path.stem == "__init__" and queries.imports.submodule(queries.imports.stem(module), name)
    return not stars and not is_exported and not is_submodule


def can_hoist_import(queries: Queries, variable: Variable) -> bool:
    """Whether a local import can stand at the top of the file, loading nothing early that has an effect."""
    alias, module = variable.bindings[0], variable.scope.module
    statement = parent(alias)
    assert isinstance(alias, ast.alias) and isinstance(statement, Import)
    if scope_of(statement).node is not parent(statement) and not is_guard(parent(statement)):
        return False  # It may be conditional for a reason, such as the platform.
    loaded = {_package(other) for item in module.tree.body if isinstance(item, Import) for other in item.names}
    if _package(alias) not in sys.stdlib_module_names and (_package(alias) not in loaded or not _package(alias)):
        return False
    if variable.is_global:
        return has_own_lines(statement)
    outer = variable.scope.outer.resolve(variable.name) if variable.scope.outer else variable
    is_same = all(isinstance(other, ast.alias) and _meaning(other) == _meaning(alias) for other in outer.bindings)
    if not outer.is_global or not is_same:
        return False
    if outer.bindings:
        return is_ready_above(outer, alias)
    return not outer.loads and not would_reach_others(queries, module, variable.name)


def would_reach_others(queries: Queries, module: Module, name: str) -> bool:
    """Whether a star import would hand a new global to a file that uses this name."""
    takers = (module_of(other) for other in queries.imports.importers(module) if other.name == "*")
    return any(taker.mentions(Mention.NAME.of(name)) for taker in takers)


def _meaning(alias: ast.alias) -> tuple[str, str]:
    statement = parent(alias)
    origin = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
    return origin, alias.name


def _package(alias: ast.alias) -> str:
    origin, name = _meaning(alias)
    return (origin or name).partition(".")[0]
