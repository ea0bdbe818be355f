"""Recognises a factory that does nothing but preset a constructor's arguments, whatever it is called."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.analysis.queries import Queries
from spawnfix.syntax.nodes import Def, is_docstring, positional, variable_of, walk
from spawnfix.syntax.scopes import Variable

_METADATA = ("__name__", "__qualname__", "__doc__", "__module__")

Spread = list[Variable]
"""The `*args` or `**kwargs` parameters that an expression joins, in the order in which they apply."""


def is_preset_factory(queries: Queries, factory: ast.AST, cls: ast.ClassDef) -> bool:
    """`def f(base, *args, **kwargs)`, which returns a subclass whose `__init__` is `partial`'s merge and no more."""
    if not isinstance(factory, ast.FunctionDef) or factory.decorator_list or cls.decorator_list or cls.keywords:
        return False
    given = factory.args
    if len(positional(factory)) != 1 or given.kwonlyargs or given.defaults:
        return False
    base, made = variable_of(positional(factory)[0]), variable_of(cls)
    match _code(factory.body), cls.bases, _code(cls.body):
        case [first, *between, ast.Return(result)], [only_base], [initializer]:
            return (
                first is cls
                and _reads(result, made)
                and _reads(only_base, base)
                and all(_copies_metadata(statement, base, made) for statement in between)
                and _Initializer(queries, base).arguments(initializer) in _merges(initializer, given)
            )
    return False


def copies_name(factory: ast.AST) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == "__name__" for node in walk(factory))


def _code(body: list[ast.stmt]) -> list[ast.stmt]:
    return [statement for statement in body if not is_docstring(statement)]


def _reads(node: ast.AST | None, variable: Variable) -> bool:
    return isinstance(node, ast.Name) and variable_of(node) is variable


def _copies_metadata(statement: ast.stmt, base: Variable, made: Variable) -> bool:
    match statement:
        case ast.Assign([ast.Attribute(target, name)], ast.Attribute(source, same)):
            return name == same and name in _METADATA and _reads(target, made) and _reads(source, base)
    return False


def _merges(initializer: ast.stmt, presets: ast.arguments) -> list[tuple[Spread, Spread]]:
    """What must reach the base's `__init__`: the presets, then the caller's own."""
    signatures = [presets]
    if isinstance(initializer, Def):
        if len(positional(initializer)) != 1 or initializer.args.kwonlyargs or initializer.decorator_list:
            return []
        signatures.append(initializer.args)
    by_star = [variable_of(given.vararg) for given in signatures if given.vararg]
    return [(by_star, [variable_of(given.kwarg) for given in signatures if given.kwarg])]


class _Initializer:
    """Reads an `__init__` that only merges arguments and hands them to the base's."""

    def __init__(self, queries: Queries, base: Variable) -> None:
        self._queries = queries
        self._base = base
        self._merged: dict[Variable, Spread | None] = {}

    def arguments(self, initializer: ast.stmt) -> tuple[Spread | None, Spread | None] | None:
        """What is spread into the base's `__init__`, by `*` and by `**`."""
        match initializer:
            case ast.Assign([ast.Name("__init__")], ast.Call(_, [ast.Attribute(owner, "__init__"), *rest]) as call):
                if self._calls(call, "functools.partialmethod") and _reads(owner, self._base):
                    return self._spread(rest, call.keywords)
            case ast.FunctionDef(
                name="__init__", body=[*steps, ast.Expr(ast.Call(ast.Attribute(owner, "__init__")) as call)]
            ):
                if all(map(self._step, _code(steps))):
                    if isinstance(owner, ast.Call) and self._calls(owner, "builtins.super"):
                        return self._spread(call.args, call.keywords)
                    if _reads(owner, self._base):
                        return self._spread(call.args[1:], call.keywords)
        return None

    def _calls(self, call: ast.Call, path: str) -> bool:
        return self._queries.paths(call.func) == [path]

    def _spread(self, args: list[ast.expr], keywords: list[ast.keyword]) -> tuple[Spread | None, Spread | None]:
        return self._joined(_starred(args)), self._joined(_double_starred(keywords))

    def _step(self, statement: ast.stmt) -> bool:
        """`x = {**a, **b}` or `x.update(b)`."""
        match statement:
            case ast.Assign([ast.Name() as name], value) if not isinstance(value, ast.Name):
                self._merged[variable_of(name)] = self._sources(value)
                return self._merged[variable_of(name)] is not None
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "update"), args, [])):
                if variable_of(name) in self._merged:
                    self._merged[variable_of(name)] = self._joined([name, *args])
                    return self._merged[variable_of(name)] is not None
        return False

    def _joined(self, parts: Sequence[ast.expr | None]) -> Spread | None:
        found = [self._sources(part) for part in parts]
        return None if None in found else [variable for spread in found for variable in spread or ()]

    def _sources(self, node: ast.expr | None) -> Spread | None:
        match node:
            case ast.Name():
                return self._merged.get(variable_of(node), [variable_of(node)])
            case ast.BinOp(left, ast.Add() | ast.BitOr(), right):
                return self._joined([left, right])
            case ast.Dict(keys, values) if not any(keys):
                return self._joined(values)
            case ast.Tuple(items):
                return self._joined(_starred(items))
            case ast.Call(ast.Attribute(owner, "copy"), [], []):
                return self._sources(owner)
            case ast.Call(_, args, keywords) if self._calls(node, "builtins.dict"):
                return self._joined([*args, *_double_starred(keywords)])
        return None


def _starred(items: list[ast.expr]) -> list[ast.expr | None]:
    return [item.value if isinstance(item, ast.Starred) else None for item in items]


def _double_starred(keywords: list[ast.keyword]) -> list[ast.expr | None]:
    return [None if keyword.arg else keyword.value for keyword in keywords]
