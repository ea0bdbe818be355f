"""Whether two expressions are the same code with the same meaning."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Queries
from spawnfix.syntax.nodes import variable_of


def are_same(queries: Queries, first: object, second: object) -> bool:
    """Two names are the same if they mean one variable, or one thing that is imported from a library."""
    if type(first) is not type(second):
        return False
    if isinstance(first, ast.Name) and isinstance(second, ast.Name):
        variables = {variable_of(first), variable_of(second)}
        are_imports = all(isinstance(binding, ast.alias) for variable in variables for binding in variable.bindings)
        return len(variables) == 1 or (are_imports and [] != queries.paths(first) == queries.paths(second))
    if isinstance(first, ast.AST):
        fields = (name for name in first._fields if name != "ctx")
        return all(are_same(queries, getattr(first, name, None), getattr(second, name, None)) for name in fields)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(are_same(queries, *pair) for pair in zip(first, second, strict=True))
    return first == second
