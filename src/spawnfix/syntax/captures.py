"""Which outer variables a function or class reads, and so would have to take along to module level."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, constant, guard_of, own_scope, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Scope, Variable

_AT_NAME = re.compile(r"@([^\W\d]\w*)")


def workers_skip(module: Module) -> bool:
    """Whether a worker runs none of this main module: a notebook, or the `__main__.py` of `python -m package`."""
    return module.is_notebook or module.is_package_main


def is_parent_only(variable: Variable) -> bool:
    """Whether a global is bound by code that a worker never runs, so that it is a capture in all but name."""
    if not variable.is_global:
        return False
    if any(
        scope_of(binding).enclosing_function.kind == "module" and guard_of(binding) for binding in variable.bindings
    ):
        return True
    is_data = any(not isinstance(binding, Definition | ast.alias) for binding in variable.bindings)
    return is_data and workers_skip(variable.scope.module)


def takes_globals_along(outermost: Scope) -> bool:
    """Whether an outermost function is itself made by script code, where the parent's globals are at hand."""
    return outermost.kind == "function" and (isinstance(outermost.node, ast.Lambda) or bool(guard_of(outermost.node)))


def closures_between(load: ast.AST, variable: Variable) -> list[Scope]:
    """The functions and classes that keep a variable for the sake of this load. A method counts as its class."""
    if variable.scope is scope_of(load):
        return []
    between = []
    for scope in scope_of(load).chain():
        if scope is variable.scope:
            break
        if scope.kind in ("function", "class") and not (scope.owner and isinstance(scope.node, Definition)):
            between.append(scope)
    if not variable.is_global:
        return between
    functions = [scope for scope in scope_of(load).chain() if scope.kind == "function"]
    if functions and not functions[-1].owner and takes_globals_along(functions[-1]) and is_parent_only(variable):
        return [scope for scope in between if scope.kind == "function"]
    return []


def inner_names(node: ast.AST) -> Iterator[ast.AST]:
    """Every name and binding in a function's or class's own scope or below, in source order."""
    scope = own_scope(node)
    found = (inner for inner in walk(node) if inner is not node and hasattr(inner, "_variable"))
    inside = (inner for inner in found if scope in scope_of(inner).chain())
    return iter(sorted(inside, key=lambda inner: (getattr(inner, "lineno", 0), getattr(inner, "col_offset", 0))))


def outer_variables(node: ast.AST) -> dict[Variable, list[ast.AST]]:
    """The variables from outside that the body mentions, globals included, each with its mentions."""
    scope = own_scope(node)
    found: dict[Variable, list[ast.AST]] = {}
    for name in inner_names(node):
        variable = variable_of(name)
        if scope not in variable.scope.chain():
            found.setdefault(variable, []).append(name)
    return found


def named_in_text(call: ast.Call) -> list[str]:
    """The variables that pandas looks up in its caller's frame, for `table.query("age > @cutoff")`."""
    is_query = isinstance(call.func, ast.Attribute) and call.func.attr in ("query", "eval")
    texts = (constant(node) for argument in (call.args[:1] if is_query else ()) for node in walk(argument))
    return [name for text in texts if isinstance(text, str) for name in _AT_NAME.findall(text)]
