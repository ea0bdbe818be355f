"""Where an object goes to code that is not understood, which may look at more than the project's code does."""

from __future__ import annotations

import ast
import string
from collections.abc import Iterator

from spawnfix.analysis.queries import AbstractObject, FieldKind, Queries, UseKind
from spawnfix.fixes.shared.closures import cite
from spawnfix.models.schema import Boundary, Caller, Carrier, Consumer
from spawnfix.syntax.nodes import brief, constant, guard_of, parent, variable_of

_IN_CONTAINER = (FieldKind.ITEM, FieldKind.KEY)


def given_directly(obj: AbstractObject) -> Iterator[ast.AST]:
    """The calls that take the object and have neither source nor a model."""
    yield from (use for use in obj.used(UseKind.UNKNOWN) if not _only_prints(use))
    # The flow follows the methods of a library's container by their names.
    followed = {edge.node for edge in obj.holders if edge.key.kind in _IN_CONTAINER} | {*obj.used(UseKind.COMPARED)}
    yield from (use for use in obj.used(UseKind.UNMODELLED) if use not in followed)


def first(queries: Queries, obj: AbstractObject) -> ast.AST | None:
    """The first such call that takes the object, or a list, tuple, set or dict that has it."""
    for holder, chain in queries.holders(obj):
        is_container = all(edge.key.kind in _IN_CONTAINER for edge in chain)
        deep = [use.node for use in holder.uses if use.deep and use.kind is UseKind.UNMODELLED]
        if calls := list(given_directly(holder)) if is_container else deep:
            return min(calls, key=lambda call: (cite(call, obj.node), getattr(call, "col_offset", 0)))
    return None


def only_call(queries: Queries, cls: AbstractObject, construct: ast.AST) -> str:
    """What must be assumed of unseen code if a class is replaced by something that can only be called. May be empty."""
    if use := first(queries, cls):
        return f"{describe(use, construct)} only calls the class that it is given"
    if name := public_name(queries, cls):
        return f"no code outside the project subclasses `{name.id}` ({cite(name, construct)}) or tests for it"
    return ""


def public_name(queries: Queries, obj: AbstractObject) -> ast.Name | None:
    """A global under which the project offers the object to others."""
    names = (name for name in obj.used(UseKind.STORED) if isinstance(name, ast.Name))
    return next((name for name in names if is_offered(queries, name)), None)


def is_offered(queries: Queries, binding: ast.AST) -> bool:
    """Whether it binds a public global of a package, or one that the project itself has no use for."""
    variable = variable_of(binding)
    if not variable.is_global or variable.name.startswith("_") or guard_of(binding):
        return False
    return queries.imports.in_package(variable.scope.module) or not queries.loads(variable)


def is_modelled(queries: Queries, path: str) -> bool:
    return any(queries.catalog.rows(kind, path) for kind in (Boundary, Caller, Carrier, Consumer))


def describe(use: ast.AST, construct: ast.AST) -> str:
    """`inspect.unwrap` (line 7), for a message."""
    callee = use.func if isinstance(use, ast.Call) else use
    what = f"`{brief(callee)}`" if callee is not use or isinstance(parent(use), ast.keyword) else "the code"
    return f"{what} ({cite(use, construct)})"


def _only_prints(call: ast.AST) -> bool:
    """`"{}".format(x)`, but not `"{.__name__}".format(x)`."""
    callee = call.func if isinstance(call, ast.Call) else None
    template = constant(callee.value) if isinstance(callee, ast.Attribute) and callee.attr == "format" else None
    if not isinstance(template, str):
        return False
    try:
        return not any("." in (name or "") for _, name, _, _ in string.Formatter().parse(template))
    except ValueError:
        return False
