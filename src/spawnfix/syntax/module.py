"""One file's syntax tree, parsed piece by piece: first without function bodies, then each body when it is asked for."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from spawnfix.project.documents import Document
from spawnfix.project.workspace import Source
from spawnfix.results import Location
from spawnfix.syntax.index import Body
from spawnfix.syntax.nodes import Def, ancestors, own_scope, start_of
from spawnfix.syntax.parse import parse, split_lines
from spawnfix.syntax.scopes import Linker, Scope, Variable

Prefix = Literal["(", "~", ".__"]
"""The kinds of word that the analysis may list, without knowing what to look for."""
PREFIXES: tuple[str, ...] = get_args(Prefix)


@dataclass
class Meter:
    """What the analysis has done so far."""

    steps: int = 0
    """Steps of the flow, and evaluations. Parsing counts by about the time that it takes."""
    words: set[str] = field(default_factory=set)
    """What it has looked for in the indexes. No other word can have had an effect, unless it has a `Prefix`."""


class Module:
    def __init__(self, source: Source, meter: Meter | None = None) -> None:
        self.source = source
        self._meter = meter or Meter()
        self.path = source.document.path
        self.folder = os.path.dirname(self.path)
        self.is_package_main = self.path.name == "__main__.py"
        self.is_quoted = False
        """Whether its text or its line numbers have been read, and not only its tree."""
        # What the linker has met so far. Bodies that are not open yet are missing.
        self.attributes: dict[str, list[ast.Attribute]] = {}
        self.definitions: list[ast.AST] = []
        self.imports: list[ast.alias] = []
        self._closed: dict[int, Body] = {}
        self._functions: dict[int, Def] = {}
        self._scope: Scope | None = None
        self._searched: set[str] = set()

    @property
    def document(self) -> Document:
        self.is_quoted = True
        return self.source.document

    @property
    def lines(self) -> list[str]:
        self.is_quoted = True
        return self._lines

    @cached_property
    def _lines(self) -> list[str]:
        return split_lines(self.source.document.text)

    @cached_property
    def _words(self) -> set[str]:
        return self.source.index.words()

    @cached_property
    def import_roots(self) -> tuple[str, ...]:
        """The names that an import of this module could start with; the empty one for a relative import."""
        return ("", *self.folder.split(os.sep), self.path.stem)

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            tree: Any = self._skeleton()
            self._meter.steps += 10 + len(self._outer_lines(tree)) // 2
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
        lines = self._lines.copy()
        bodies = self.source.index.bodies[1:]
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

    def _outer_lines(self, tree: ast.Module) -> list[str]:
        """The lines of the top-level statements, with an empty one in place of each function body."""
        lines: list[str | None] = list(self._lines)
        for first, last, _ in self.source.index.bodies[1:]:
            lines[first - 1 : last] = [None] * (last - first) + [""]
        starts = (min(node.lineno for node in (top, *getattr(top, "decorator_list", ()))) for top in tree.body)
        spans = (lines[first - 1 : top.end_lineno] for first, top in zip(starts, tree.body, strict=True))
        return [line for span in spans for line in span if line is not None]

    def parsed_bodies(self) -> list[int] | None:
        """Which of the index's function bodies are open, by number; None if not even the skeleton is."""
        bodies = enumerate(self.source.index.bodies[1:], 1)
        return [number for number, body in bodies if body.last not in self._closed] if self._scope else None

    def code(self, bodies: Collection[int]) -> Iterator[str]:
        """The lines of the skeleton and of these bodies: all that their trees are made from."""
        yield from self._outer_lines(self.tree)
        for number, (first, last, _) in enumerate(self.source.index.bodies):
            if number in bodies:
                yield from ("", *self._lines[first - 1 : last])

    def defers(self, function: ast.AST) -> bool:
        """Asked by the linker: is this function's body only a placeholder?"""
        if isinstance(function, Def) and function.body[0].lineno in self._closed and function.end_lineno:
            return self._functions.setdefault(function.end_lineno, function) is function
        return False

    def has_own_body(self, function: Def) -> bool:
        """Whether the index lists this function's body apart from the module's."""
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
            holder = parse("\n" * (first - 2) + "if 1:\r\n" + "".join(self._lines[first - 1 : last])).body[0]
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
        """Open the bodies whose index has this word."""
        if self.mentions(word) and word not in self._searched and self.scope:
            self._searched.add(word)
            padded = f" {word} "
            for last in [last for last, body in self._closed.items() if word in body.words]:
                if padded in f" {self._closed[last].words} ":
                    self._open(last)

    def mentions(self, word: str) -> bool:
        self._meter.words.add(word)
        return word in self._words

    def mentioned(self, words: Collection[str]) -> set[str]:
        self._meter.words.update(words)
        return self._words.intersection(words)

    def words_starting(self, prefix: Prefix) -> list[str]:
        return [word for word in self._marked if word.startswith(prefix)]

    @cached_property
    def _marked(self) -> list[str]:
        return sorted([word for word in self._words if word.startswith(PREFIXES)])

    def bodies_with(self, words: Collection[str]) -> list[int]:
        """The last line of each of the index's bodies that has one of these words; 0 for the module's own."""
        found = self.mentioned(words)
        bodies = self.source.index.bodies if found and self.scope else ()
        return [body.last for body in bodies if not found.isdisjoint(body.words.split())]

    def body_at(self, last: int) -> list[ast.stmt]:
        """The statements of the index's body that ends on this line, or for 0 those of the module."""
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
        return self.document.locate(line, self.column(line, offset) + 1)

    def cite(self, node: ast.AST) -> str:
        """`line 7` or `cell 2, line 7`, for a sentence about this file."""
        place = self.locate(node)
        return f"cell {place.cell}, line {place.line}" if place.cell else f"line {place.line}"


def index_by_word(modules: Iterable[Module]) -> dict[str, list[Module]]:
    index: dict[str, list[Module]] = defaultdict(list)
    for module in modules:
        for word in module._words:
            index[word].append(module)
    return index
