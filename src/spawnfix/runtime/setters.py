"""The lines that may have given a global the value that only the parent has."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from spawnfix.results import Location
from spawnfix.runtime.constructs import FileIndex
from spawnfix.runtime.sources import Sources
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Definition, constant, guard_of, is_store, parent, scope_of, variable_of, walk


def parent_bindings(name: str, home: Path, sources: Sources) -> list[Location]:
    """Where a function, or the code under the main guard, binds this global of the file."""
    index = sources.index(home)
    return [index.locate(node) for node in _bindings(name, index) if not _is_on_import(node)] if index else []


def setters(name: str, steps: Sequence[object], home: Path | None, sources: Sources) -> list[Location]:
    """The likeliest first. `steps` are the attributes and keys from the global to the value that differs."""
    own = sources.index(home) if home else None
    ranked: list[tuple[int, Location]] = []
    for index in dict.fromkeys([*filter(None, [own]), *sources.mentioning(name)]):
        for node in index.nodes:
            words = list(_words(_changed_by(node)))
            if name in words and not _is_on_import(node):
                rest = words[: words.index(name)][::-1]
                is_exact = is_store(node) and rest == list(steps[: len(rest)])
                if is_exact or not is_store(node) or None in rest or not steps:
                    ranked.append((0 if is_exact else 2, index.locate(node)))
    for binding in _bindings(name, own) if own else ():
        is_computed = is_store(binding) and any(isinstance(part, ast.Call) for part in walk(parent(binding)))
        if own and (is_computed or not _is_on_import(binding)):
            ranked.append((3 if _is_on_import(binding) else 1, own.locate(binding)))
    return [place for _, place in sorted(ranked, key=lambda each: each[0])]


def calls_of(dotted: str, sources: Sources) -> list[Location]:
    """Of a function such as `sys.setrecursionlimit`, under that name or its last part alone."""
    names = dotted.split(".")[::-1]
    return [
        index.locate(node)
        for index in sources.mentioning(names[0])
        for node in index.nodes
        if isinstance(node, ast.Call) and list(_words(node.func))[: len(names)] in (names, names[:1])
    ]


def _bindings(name: str, index: FileIndex) -> Iterator[ast.AST]:
    for node in index.nodes:
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else [node]:
            if isinstance(each, ast.alias):
                is_binding = (each.asname or each.name.partition(".")[0]) == name
            else:
                is_binding = (isinstance(each, Definition) or (isinstance(each, ast.Name) and is_store(each))) and (
                    getattr(each, "name", None) or last_name(each)
                ) == name
            if is_binding and variable_of(each).is_global:
                yield each


def _changed_by(node: ast.AST) -> ast.AST | None:
    """What a store into an object, a method that is called for its effect, or `setattr` may change."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        return node if is_store(node) else None
    if not isinstance(node, ast.Call) or not isinstance(parent(node), ast.Expr):
        return None
    if last_name(node.func) == "setattr" and node.args:
        return node.args[0]
    return node.func.value if isinstance(node.func, ast.Attribute) else None


def _words(node: ast.AST | None) -> Iterator[object]:
    """The names and keys of `a.b["c"]`, last first. A key that is no constant gives None."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        yield node.attr if isinstance(node, ast.Attribute) else constant(node.slice)
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id


def _is_on_import(node: ast.AST) -> bool:
    return scope_of(node).enclosing_function.kind == "module" and not guard_of(node)
