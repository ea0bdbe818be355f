"""An assertion that something is a function, which need only say that it can be called."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import AbstractObject, FunctionValue, Queries, UseKind
from spawnfix.syntax.nodes import parent, scope_of

_FUNCTION_TYPES = (["types.FunctionType"], ["types.LambdaType"])


def to_widen(queries: Queries, obj: AbstractObject) -> list[ast.Call]:
    """The tests that need the object to be a function, if each is all of an `assert` that is shown to hold."""
    uses = obj.used(UseKind.FUNCTION)
    tests = [use for use in uses if isinstance(use, ast.Call) and _always_holds(queries, use)]
    return list(dict.fromkeys(tests)) if len(tests) == len(uses) else []


def _always_holds(queries: Queries, test: ast.Call) -> bool:
    match parent(test), queries.called_paths(test), test.args:
        case ast.Assert(asserted), ["builtins.isinstance"], [ast.Name() as subject, kind]:
            is_for_function = queries.paths(kind) in _FUNCTION_TYPES
        case ast.Assert(asserted), ["inspect.isfunction"], [ast.Name() as subject]:
            is_for_function = True
        case _:
            return False
    is_function = (isinstance(value, FunctionValue) and not value.receiver for value in queries.values(subject))
    is_hidden = bool(scope_of(test).resolve("callable").bindings)
    return asserted is test and is_for_function and all(is_function) and not is_hidden
