"""Recognises a factory that does nothing but preset a constructor's arguments, whatever it is called."""

from __future__ import annotations

import ast

from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Def, is_docstring, positional, walk

_METADATA = ("__name__", "__qualname__", "__doc__", "__module__")


def is_preset_factory(factory: ast.AST, cls: ast.ClassDef) -> bool:
    """`def f(base, *args, **kwargs)`, which returns a subclass whose `__init__` is `partial`'s merge and no more."""
    if not isinstance(factory, ast.FunctionDef) or factory.decorator_list or cls.decorator_list or cls.keywords:
        return False
    given = factory.args
    if len(positional(factory)) != 1 or given.kwonlyargs or given.defaults:
        return False
    base = positional(factory)[0].arg
    first, *between, last = _code(factory.body) if len(_code(factory.body)) > 1 else [None, None]
    if first is not cls or not isinstance(last, ast.Return) or not last.value or ast.unparse(last.value) != cls.name:
        return False
    copies = [f"{cls.name}.{name} = {base}.{name}" for name in _METADATA]
    if [ast.unparse(item) for item in cls.bases] != [base] or any(
        item and ast.unparse(item) not in copies for item in between
    ):
        return False
    body = _code(cls.body)
    spread = [given.vararg.arg] if given.vararg else []
    keywords = [given.kwarg.arg] if given.kwarg else []
    return len(body) == 1 and _arguments(body[0], base) in _merges(body[0], spread, keywords)


def copies_name(factory: ast.AST) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == "__name__" for node in walk(factory))


def _code(body: list[ast.stmt]) -> list[ast.stmt]:
    return [statement for statement in body if not is_docstring(statement)]


def _merges(initializer: ast.stmt, spread: list[str], keywords: list[str]) -> list[tuple[list[str], list[str]]]:
    """What must reach the base's `__init__`: the presets, then the caller's own."""
    if not isinstance(initializer, Def):
        return [(spread, keywords)]
    given = initializer.args
    late = [given.vararg.arg] if given.vararg else []
    late_keywords = [given.kwarg.arg] if given.kwarg else []
    is_plain = len(positional(initializer)) == 1 and not given.kwonlyargs and not initializer.decorator_list
    return (
        [(spread + late, keywords + late_keywords)]
        if is_plain and not {*late, *late_keywords} & {*spread, *keywords}
        else []
    )


def _arguments(initializer: ast.stmt, base: str) -> tuple[list[str], list[str]] | None:
    """The names that are spread into the base's `__init__`, by `*` and by `**`, in the order in which they apply."""
    merged: dict[str, list[str] | None] = {}
    if isinstance(initializer, ast.Assign) and [ast.unparse(item) for item in initializer.targets] == ["__init__"]:
        call = initializer.value
        if not isinstance(call, ast.Call) or last_name(call.func) != "partialmethod":
            return None
        if [ast.unparse(item) for item in call.args[:1]] != [f"{base}.__init__"]:
            return None
        spread = call.args[1:]
    elif isinstance(initializer, ast.FunctionDef) and initializer.name == "__init__" and _code(initializer.body):
        *steps, last = _code(initializer.body)
        if not all(_step(step, merged) for step in steps) or not isinstance(last, ast.Expr):
            return None
        call = last.value
        if not isinstance(call, ast.Call):
            return None
        callee = call.func
        if not isinstance(callee, ast.Attribute) or callee.attr != "__init__":
            return None
        through_super = last_name(getattr(callee.value, "func", callee)) == "super"
        if not through_super and ast.unparse(callee.value) != base:
            return None
        spread = call.args if through_super else call.args[1:]
    else:
        return None
    by_star = _joined([item.value if isinstance(item, ast.Starred) else None for item in spread], merged)
    by_keyword = _joined([None if item.arg else item.value for item in call.keywords], merged)
    return None if by_star is None or by_keyword is None else (by_star, by_keyword)


def _step(statement: ast.stmt, merged: dict[str, list[str] | None]) -> bool:
    """`x = {**a, **b}` or `x.update(b)`."""
    value = getattr(statement, "value", None)
    if (
        isinstance(statement, ast.Assign)
        and isinstance(statement.targets[0], ast.Name)
        and not isinstance(value, ast.Name)
    ):
        merged[statement.targets[0].id] = _sources(value, merged)
        return True
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute) and value.func.attr == "update":
        name = last_name(value.func.value)
        if name in merged and not value.keywords:
            merged[name] = _joined([value.func.value, *value.args], merged)
            return True
    return False


def _joined(parts: list[ast.expr | None], merged: dict[str, list[str] | None]) -> list[str] | None:
    found = [_sources(part, merged) for part in parts]
    return None if None in found else [name for names in found for name in names or ()]


def _sources(node: ast.expr | None, merged: dict[str, list[str] | None]) -> list[str] | None:
    if isinstance(node, ast.Name):
        return merged.get(node.id, [node.id])
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.BitOr):
        return _joined([node.left, node.right], merged)
    if isinstance(node, ast.Dict) and not any(node.keys):
        return _joined([*node.values], merged)
    if isinstance(node, ast.Tuple):
        return _joined([item.value if isinstance(item, ast.Starred) else None for item in node.elts], merged)
    if isinstance(node, ast.Call) and last_name(node.func) == "dict":
        return _joined([*node.args, *(None if item.arg else item.value for item in node.keywords)], merged)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "copy":
        return _sources(node.func.value, merged)
    return None
