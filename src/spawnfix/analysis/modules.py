"""One file's syntax tree, parsed piece by piece: first without function bodies, then each body when it is asked for."""

from __future__ import annotations

import ast
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spawnfix.analysis.nodes import Def, ancestors, own_scope, start_of
from spawnfix.analysis.outline import Body, parse
from spawnfix.analysis.scopes import Linker, Scope, Variable
from spawnfix.project.text import split_lines
from spawnfix.project.workspace import Source
from spawnfix.results import Location


@dataclass
class Meter:
    """The work done so far, in steps of the flow and evaluations. Parsing counts by about the time that it takes."""

    steps: int = 0


class Module:
    def __init__(self, source: Source, meter: Meter | None = None) -> None:
        self.source = source
        self._meter = meter or Meter()
        self.path = source.document.path
        self.folder = os.path.dirname(self.path)
        self.is_package_main = self.path.name == "__main__.py"
        # What the linker has met so far. Bodies that are not open yet are missing.
        self.attributes: dict[str, list[ast.Attribute]] = {}
        self.definitions: list[ast.AST] = []
        self.imports: list[ast.alias] = []
        self._closed: dict[int, Body] = {}
        self._functions: dict[int, Def] = {}
        self._scope: Scope | None = None
        self._searched: set[str] = set()

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.source.document.text)

    @cached_property
    def words(self) -> set[str]:
        return set(" ".join([body.words for body in self.source.outline.bodies]).split())

    @cached_property
    def import_roots(self) -> tuple[str, ...]:
        """The names that an import of this module could start with; the empty one for a relative import."""
        return ("", *self.folder.split(os.sep), self.path.stem)

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            tree: Any = self._skeleton()
            self._meter.steps += 10 + len(self.lines) // 5
            self._scope = tree._scope = tree._own = Scope(tree, "module", None, self)
            Linker(self).link(tree.body, tree, self._scope)
        return self._scope

    @property
    def tree(self) -> ast.Module:
        assert isinstance(self.scope.node, ast.Module)
        return self.scope.node

    @property
    def is_notebook(self) -> bool:
        return self.source.document.is_notebook

    @property
    def is_test(self) -> bool:
        return self.path.stem.startswith("test_") or self.path.stem.endswith("_test") or self.path.stem == "conftest"

    def _skeleton(self) -> ast.Module:
        lines = self.lines.copy()
        bodies = self.source.outline.bodies[1:]
        for first, last, _ in bodies:
            indent = lines[first - 1][: -len(lines[first - 1].lstrip())]
            # "\r\n", because "\n" would merge with a "\r" that ends the line above.
            lines[first - 1 : last] = ["\r\n"] * (last - first) + [indent + "pass\n"]
        try:
            tree = parse("".join(lines))
        except SyntaxError:  # such as a backslash between a def and its body
            return parse(self.source.document.text)
        self._closed = {body.last: body for body in bodies}
        return tree

    def defers(self, function: ast.AST) -> bool:
        """Asked by the linker: is this function's body only a placeholder?"""
        if isinstance(function, Def) and function.body[0].lineno in self._closed and function.end_lineno:
            return self._functions.setdefault(function.end_lineno, function) is function
        return False

    def has_own_body(self, function: Def) -> bool:
        """Whether the outline lists this function's body apart from the module's."""
        return self._functions.get(function.end_lineno or 0) is function

    def open(self, function: Scope) -> Scope:
        last = getattr(function.node, "end_lineno", 0)
        if last in self._closed and self._functions[last] is function.node:
            self._open(last)
        return function

    def _open(self, last: int) -> None:
        first, function = self._closed.pop(last).first, self._functions[last]
        self._meter.steps += 3 + (last - first) // 2
        holder: Any
        try:
            holder = parse("\n" * (first - 2) + "if 1:\r\n" + "".join(self.lines[first - 1 : last])).body[0]
        except SyntaxError:
            whole = ast.walk(parse(self.source.document.text))
            holder = next(node for node in whole if isinstance(node, Def) and start_of(node) == start_of(function))
        function.body = holder.body
        node: Any
        for node in (function, *ancestors(function)):
            if getattr(node, "end_lineno", None) == last:
                node.end_col_offset = holder.end_col_offset
        Linker(self).link(function.body, function, own_scope(function))

    def open_all(self) -> ast.Module:
        tree = self.tree
        for last in list(self._closed):
            self._open(last)
        return tree

    def open_mentions(self, word: str) -> None:
        """Open the bodies whose outline has this word."""
        if word in self.words and word not in self._searched and self.scope:
            self._searched.add(word)
            padded = f" {word} "
            for last in [last for last, body in self._closed.items() if word in body.words]:
                if padded in f" {self._closed[last].words} ":
                    self._open(last)

    def mentions(self, word: str) -> bool:
        return word in self.words

    def body_at(self, last: int) -> list[ast.stmt]:
        """The statements of the outline's body that ends on this line, or for 0 those of the module."""
        tree = self.tree
        if last in self._closed:
            self._open(last)
        return self._functions[last].body if last in self._functions else tree.body

    def classes(self) -> list[Scope]:
        """The classes outside functions, and those in the bodies that are open."""
        return [own_scope(node) for node in self.definitions if isinstance(node, ast.ClassDef)] if self.scope else []

    def global_variable(self, name: str) -> Variable:
        """With all of its bindings, but perhaps not all of its loads."""
        self.open_mentions("!" + name)
        return self.scope.variable(name)

    def column(self, line: int, byte_offset: int) -> int:
        """Characters before an `ast` column, which counts UTF-8 bytes."""
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode(errors="ignore"))

    def locate(self, node: ast.AST) -> Location:
        line, offset = start_of(node)
        return self.source.document.locate(line, self.column(line, offset) + 1)

    def cite(self, node: ast.AST) -> str:
        """`line 7` or `cell 2, line 7`, for a sentence about this file."""
        place = self.locate(node)
        return f"cell {place.cell}, line {place.line}" if place.cell else f"line {place.line}"
