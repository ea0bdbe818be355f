"""Whether an expression may be evaluated once, on import, instead of each time that its definition runs."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from spawnfix.analysis.queries import ModuleValue, Queries, evaluated
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.placement import is_ready_above
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import ancestors, brief, is_literal, is_within, module_of, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Variable

_PLATFORM = {"sys.platform", "sys.version_info", "os.name", "platform.system", "builtins.hasattr"}


def obstacle(queries: Queries, value: ast.expr, construct: ast.AST, given: Collection[Variable] = ()) -> str:
    """A clause that says why it cannot be evaluated above the construct, or empty. `given` will be there."""
    if is_literal(value):
        return ""
    if found := queries.effects.obstacle_to_moving(value, given):
        return f"{cite(found.node, construct)} {found.why}"
    module = module_of(construct)
    named = (variable_of(node) for node in evaluated([value]) if isinstance(node, ast.Name))
    reached = (item for item in queries.effects.of(value).reads if item.is_global and item.scope.module is module)
    for variable in (*named, *reached):
        if not (variable in given or is_within(variable.scope.node, value) or is_ready_above(variable, construct)):
            return f"{cite(value)} needs `{variable.name}`, which has no value at module level above it"
    may_raise = any(isinstance(node, ast.BinOp | ast.Call | ast.Subscript) for node in evaluated([value]))
    reads = queries.effects.of(value).reads
    data = {item for item in reads if any(isinstance(each, ast.Name) for each in item.bindings)}
    for name in _tested(queries, construct) if may_raise and data else ():
        if isinstance(name, ast.Name) and variable_of(name) in data:
            return f"{cite(value)} computes with `{name.id}`, which may fail unless {cite(name, value)} leads here"
    for read in (node for node in evaluated([value]) if isinstance(node, ast.Attribute)):
        is_unknown = not all(map(queries.catalog.knows, queries.paths(read)))
        if is_unknown and (test := _platform_test(queries, construct)):
            return f"{cite(read)} reads `{brief(read)}`, which may exist only where {cite(test, read)} leads here"
        for owner in queries.values(read.value):
            other = queries.imports.module_at(owner.stem) if isinstance(owner, ModuleValue) else None
            if other and other in _importers(queries, module):
                return f"{cite(read)} reads `{read.attr}` of {other.path.name}, which imports this file in turn"
    return ""


def is_made_anew(queries: Queries, value: ast.expr) -> bool:
    """Whether each evaluation may give an object of its own that can be changed."""
    is_looked_up = isinstance(value, ast.Name | ast.Attribute)
    return not (is_literal(value) or is_looked_up or queries.effects.is_immutable(value))


def _platform_test(queries: Queries, construct: ast.AST) -> ast.AST | None:
    """A test of the platform, or for a library's feature."""
    names = (node for node in _tested(queries, construct) if isinstance(node, ast.Name | ast.Attribute))
    return next((node for node in names if _PLATFORM.intersection(queries.paths(node))), None)


def _tested(queries: Queries, construct: ast.AST) -> Iterator[ast.AST]:
    """The parts of each test in its function, or around a call of that."""
    function = scope_of(construct).enclosing_function
    is_called = function.kind == "function"
    calls = [call for call in queries.calls_of(function) if hasattr(call, "_parent")] if is_called else []
    around = [above for node in (construct, *calls) for above in ancestors(node)]
    for branch in (*around, *(function.body if is_called else ())):
        yield from walk(branch.test) if isinstance(branch, ast.If | ast.IfExp | ast.While) else ()
        yield from (
            (node for part in branch.values[:-1] for node in walk(part)) if isinstance(branch, ast.BoolOp) else ()
        )


def _importers(queries: Queries, module: Module) -> list[Module]:
    """Directly or not."""
    found = [module]
    for imported in found:
        aliases = (alias for alias in queries.imports.importers(imported) if scope_of(alias).kind == "module")
        found += [other for other in dict.fromkeys(map(module_of, aliases)) if other not in found]
    return found[1:]
