"""The uses of a view or an iterator by which another object with the same items could be told from it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import AbstractObject, Queries, Target, UseKind
from spawnfix.syntax.nodes import Function, ancestors, is_store, parent, taker_of

READING_METHODS = ("get", "keys", "values", "items", "copy")
_READING_CALLS = {f"builtins.{name}" for name in ("len", "bool", "map", "filter", "str().join", "dict.fromkeys")}
_PASSING_ON = (
    *(ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.Return, ast.Lambda, ast.arguments, ast.Tuple, ast.List, ast.Dict),
    *(ast.ListComp, ast.DictComp, ast.For, ast.comprehension, ast.Starred, ast.YieldFrom, ast.Expr),
    *(ast.If, ast.While, ast.IfExp, ast.BoolOp, ast.UnaryOp, ast.Assert),
)
"""In these it is kept, iterated or tested for being empty, and a copy does the same."""


def other_uses(queries: Queries, obj: AbstractObject, is_mapping: bool = False) -> Iterator[ast.AST]:
    for node, _ in obj.seen:
        above, call = parent(node), taker_of(node)
        if call:
            is_fine = _only_reads(queries, call, obj) or (is_mapping and getattr(above, "arg", "") in ("env", None))
        elif isinstance(above, ast.Compare):
            tests = (ast.Is, ast.IsNot) if node is above.left else (ast.In, ast.NotIn)
            is_fine = all(isinstance(operator, tests) for operator in above.ops)
            is_fine &= node is above.left or not _catches_type_error(queries, above)
        elif isinstance(above, ast.Attribute | ast.Subscript):
            is_fine = is_mapping and not is_store(above) and getattr(above, "attr", "get") in READING_METHODS
        else:
            is_fine = isinstance(above, _PASSING_ON)
        if not is_fine:
            yield above if hasattr(above, "lineno") else node
    yield from _uses_within_holders(queries, obj)


def _uses_within_holders(queries: Queries, obj: AbstractObject) -> Iterator[ast.AST]:
    """A container or a record passes a comparison, and its conversion to text, on to what it holds."""
    for holder, chain in queries.holders(obj):
        if not chain or not all(_shows_parts(queries, edge.holder) for edge in chain):
            continue
        yield from holder.used(UseKind.COMPARED)
        for node, _ in queries.result_of(holder.node).seen if isinstance(holder.node, ast.expr) else ():
            rows = queries.effects.callees(call).rows if (call := taker_of(node)) else []
            above = parent(node)
            is_formatted = isinstance(above, ast.FormattedValue) or isinstance(getattr(above, "op", None), ast.Mod)
            if is_formatted or any(row.makes_text for row in rows):
                yield node


def _shows_parts(queries: Queries, holder: AbstractObject) -> bool:
    return (
        queries.classes.record_fields(holder.cls) is not None if holder.cls else not isinstance(holder.node, Function)
    )


def _only_reads(queries: Queries, call: ast.Call, obj: AbstractObject) -> bool:
    """Or hands it on to code that the flow has followed."""
    is_followed = call in obj.used(UseKind.ITERATED) or any(edge.node is call for edge in obj.holders)
    if is_followed or queries.sites(call) or any(isinstance(callee, Target) for callee in queries.callees(call)):
        return True
    paths = queries.effects.callees(call).paths
    return bool(paths) and _READING_CALLS.issuperset(paths)


def _catches_type_error(queries: Queries, node: ast.AST) -> bool:
    """A view raises one when it is asked for what has no hash. A list does not."""
    handlers = (handler for above in ancestors(node) if isinstance(above, ast.Try) for handler in above.handlers)
    return any(queries.may_catch(handler, TypeError) for handler in handlers)
