"""What the proof takes a library's call to do, where its row is about a whole module, or it has none."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator

from spawnfix.analysis.effects.library import UNKNOWN, Callees, library_of
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import parent


def calls_in(nodes: Iterable[ast.AST]) -> list[ast.Call]:
    return [node for node in nodes if isinstance(node, ast.Call)]


def standard(paths: Iterable[str]) -> Iterator[str]:
    """The models cover the standard library closely enough that one of its calls without a row stands out."""
    return (path for path in paths if library_of(path) in sys.stdlib_module_names)


def is_installed(callees: Callees) -> bool:
    """Whether it may be an installed library's, or an unknown object's, and is not known to be pure."""
    paths = (path for path in callees.paths if library_of(path) not in sys.stdlib_module_names)
    return any(paths) and (bool(callees.unmodelled) or callees.does(Does.ONCE, Does.LOCAL))


def is_for_effect(call: ast.Call) -> bool:
    """Nobody takes its result, so it is there to change something."""
    above = parent(parent(call)) if isinstance(parent(call), ast.Await) else parent(call)
    return isinstance(above, ast.Expr) or (isinstance(above, ast.withitem) and not above.optional_vars)


def receiver_of(call: ast.Call, callees: Callees) -> ast.expr | None:
    """For a method of a library's object, and not a module's function."""
    is_method = any("(" in path or library_of(path) == UNKNOWN for path in callees.paths)
    return call.func.value if is_method and isinstance(call.func, ast.Attribute) else None


def touched(callees: Callees) -> set[str]:
    """The `Effect.touches` of all that it may call. By convention, an installed library touches what its rows say."""
    found = {"anything"} if any(standard(callees.library_calls)) else set[str]()
    for row in callees.rows:
        if row.does is Does.PROBES:
            found.add("files")
        elif row.does in (Does.ONCE, Does.LOCAL) and (row.touches != "anything" or any(standard(row.call))):
            found.add(row.touches)
    return found
