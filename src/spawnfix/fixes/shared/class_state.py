"""Whether one class, made on import, can stand for the many that a function makes."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Queries, UseKind, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import lifetimes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import Observations
from spawnfix.fixes.shared.placement import runs_once
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    assigned_name,
    defaults,
    guard_of,
    is_docstring,
    is_literal,
    is_store,
    mutation_of,
    own_scope,
    scope_of,
    variable_of,
    walk,
)

_PURE = frozenset(
    {"dataclass", "total_ordering", "unique", "final", "runtime_checkable", "define", "frozen", "s", "field", "auto"}
    | {"property", "staticmethod", "classmethod", "frozenset", "tuple", "range", "float", "int", "str", "len"}
    | {"namedtuple", "NamedTuple", "compile", "Fraction", "Decimal", "Path", "timedelta", "getLogger"}
)
"""Decorators and calls that have no effect, and whose results do not change."""
_BY_HAND = "move it to module level by hand, and keep on its instances what differs from call to call"


def check(queries: Queries, node: ast.ClassDef, seen: Observations) -> None:
    is_single = bool(guard_of(node)) and scope_of(node).kind == "module" and runs_once(node)
    if change := seen.get(UseKind.ATTRIBUTE_SET):
        raise Declined(f"the class itself holds state, set on {cite(change, node)}", _BY_HAND)
    if not is_single and (test := seen.get(UseKind.COMPARED) or _test_across_calls(queries, node, seen)):
        raise Declined(f"each call makes a new class, and {cite(test, node)} can tell them apart", _BY_HAND)
    _check_hooks(queries, node)
    check_body(node)


def check_body(node: ast.ClassDef) -> None:
    """Whether the body can run at another time, or again, with the same result."""
    if change := _class_store(node):
        raise Declined(f"the class itself holds state, set on {cite(change)}", _BY_HAND)
    for statement in node.body:
        for default in defaults(statement).values() if isinstance(statement, Def) else ():
            if _own_object(default):
                raise Declined(f"the default on {cite(default)} is made anew with the class", _BY_HAND)
        if (
            isinstance(statement, Definition | ast.Pass)
            or is_docstring(statement)
            or is_literal(getattr(statement, "value", statement))
        ):
            continue
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            raise Declined(f"its body runs code on {cite(statement)}", _BY_HAND)
        if statement.value and (part := _own_object(statement.value)):
            raise Declined(f"its attribute on {cite(part)} is made anew with the class", _BY_HAND)


def _test_across_calls(queries: Queries, node: ast.ClassDef, seen: Observations) -> ast.AST | None:
    """An `isinstance` or a dataclass's `==` that may meet an instance from another call of the function."""
    function = scope_of(node).enclosing_function
    calls = queries.calls_of(function) if function.kind == "function" else []
    if len(calls) == 1 and runs_once(calls[0]) and runs_once(node):
        return None
    holders = lifetimes.holders(queries, queries.object_of(node))
    leaves = any(
        use is function.node or isinstance(use, ast.Name)
        for item in holders
        for use in item.used(UseKind.RETURNED, UseKind.STORED)
    )
    instances = [item for item in holders if item.cls is own_scope(node)]
    by_fields = queries.classes.record_fields(own_scope(node)) is not None and node.decorator_list
    comparisons = [use for item in instances for use in item.used(UseKind.COMPARED)] if by_fields else []
    return seen.get(UseKind.INSTANCE_TEST, next(iter(comparisons), None)) if leaves else None


def _check_hooks(queries: Queries, node: ast.ClassDef) -> None:
    for decorator in node.decorator_list:
        if last_name(getattr(decorator, "func", decorator)) not in _PURE:
            raise Declined(f"its decorator `{ast.unparse(decorator)}` would run once, on import", _BY_HAND)
    for base in (base for base in node.bases if isinstance(base, ast.Call) and last_name(base.func) not in _PURE):
        raise Declined(f"its base `{ast.unparse(base)}` is computed", _BY_HAND)
    for cls in queries.classes.lineage(own_scope(node)):
        if cls is not own_scope(node) and cls.module.mentions(Mention.READ.of("__subclasses__")):
            raise Declined(f"it would always be among `{cls.name}.__subclasses__()`", _BY_HAND)
        keywords = getattr(cls.node, "keywords", [])
        metaclass = next(
            (item for item in keywords if item.arg == "metaclass" and last_name(item.value) != "ABCMeta"), None
        )
        hook = cls.variables.get("__init_subclass__") if cls is not own_scope(node) else None
        if runs := metaclass or (hook and next(iter(hook.bindings), None)):
            raise Declined(
                f"defining it runs the hook on {cite(runs, node)}, which would then run once, on import", _BY_HAND
            )


def _class_store(node: ast.ClassDef) -> ast.AST | None:
    """`cls.x = ...`, `type(self).x += 1` and the like."""
    for inner in walk(node):
        if isinstance(inner, ast.Attribute) and is_store(inner):
            owner = inner.value
            is_cls = receiver_class(owner) is own_scope(node) and scope_of(variable_of(owner).bindings[0]).takes_class
            if is_cls or last_name(getattr(owner, "func", owner)) in ("type", "__class__"):
                return inner
    return None


def _own_object(value: ast.expr) -> ast.AST | None:
    """A part of an attribute's value that has an effect, or that may change afterwards."""
    parts = [
        part
        for part in walk(value)
        if hasattr(part, "_scope") and scope_of(part).enclosing_function is scope_of(value).enclosing_function
    ]
    if call := next((part for part in parts if isinstance(part, ast.Call) and last_name(part.func) not in _PURE), None):
        return call
    if not any(
        isinstance(part, ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp) for part in parts
    ):
        return None
    name = assigned_name(value)
    return value if not name or any(map(mutation_of, scope_of(value).module.attributes(name.id))) else None
