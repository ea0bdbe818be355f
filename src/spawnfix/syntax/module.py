"""One file's syntax tree. A function's body is parsed when a question needs it, so every answer is whole."""

from __future__ import annotations

import ast
import os
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

from spawnfix.results import Location
from spawnfix.syntax.index import Body, Index
from spawnfix.syntax.mentions import LISTED, Feature, Listing, Mention, Word
from spawnfix.syntax.nodes import Def, ancestors, call_of, end_of, is_store, line_of, own_scope, start_of, variable_of
from spawnfix.syntax.parse import parse, split_lines
from spawnfix.syntax.scopes import Linker, Part, Scope, Variable

OUTER = 0
"""The number of the part that lies outside the outermost functions' bodies. Those bodies count from 1."""
_SCANS_FOR_ONE_INDEX = 100
"""To look for this many words in each body costs as much as to list the bodies of every word."""


class Document(Protocol):
    """A source file or a notebook, as Python text."""

    @property
    def path(self) -> Path: ...
    @property
    def data(self) -> bytes: ...
    @property
    def text(self) -> str: ...
    @property
    def is_notebook(self) -> bool: ...
    @property
    def cell_markers(self) -> frozenset[int]: ...
    @property
    def magics(self) -> Mapping[int, str]: ...
    def locate(self, line: int, column: int) -> Location: ...


class Module:
    """It holds nothing that depends on another file, so it can be kept for as long as its text stays the same."""

    def __init__(self, document: Document, index: Index) -> None:
        self.index = index
        self.path = document.path
        self.folder = os.path.dirname(self.path)
        self.is_notebook = document.is_notebook
        self.is_package_main = self.path.name == "__main__.py"
        self.is_quoted = False
        """Whether its text or its line numbers have been read, and not only its tree."""
        self.asked: set[Word] = set()
        """All that was looked for in its index, and more. No other word has had an effect, unless it is `LISTED`."""
        self._document = document
        self._parts: dict[int, Part] = {}
        self._unparsed: dict[ast.AST, int] = {}
        self._functions: dict[int, Def] = {}
        self._numbers: dict[Word, list[int]] = {}

    @property
    def document(self) -> Document:
        self.is_quoted = True
        return self._document

    @property
    def lines(self) -> list[str]:
        self.is_quoted = True
        return self._lines

    @cached_property
    def _lines(self) -> list[str]:
        return split_lines(self._document.text)

    def offset(self, line: int, byte_offset: int) -> int:
        """Characters before an `ast` position."""
        return self._line_starts[line - 1] + self.column(line, byte_offset)

    @cached_property
    def _line_starts(self) -> Sequence[int]:
        """These take a tenth of the memory of the lines, which only a file that is quoted keeps."""
        return array("L", accumulate(map(len, split_lines(self._document.text)), initial=0))

    @cached_property
    def words(self) -> set[Word]:
        return self.index.words()

    @cached_property
    def import_roots(self) -> tuple[str, ...]:
        """The names that an import of this module could start with; the empty one for a relative import."""
        return ("", *self.folder.split(os.sep), self.path.stem)

    def mentions(self, word: Word) -> bool:
        self.asked.add(word)
        return word in self.words

    def mentioned(self, words: Collection[Word]) -> set[Word]:
        self.asked.update(words)
        return self.words.intersection(words)

    def listed(self, listing: Listing) -> list[str]:
        """The names of this kind, in alphabetical order."""
        return [word[1:] for word in self._listed if word.startswith(listing.value)]

    @cached_property
    def _listed(self) -> list[Word]:
        return sorted([word for word in self.words if word.startswith(LISTED)])

    def parts_with(self, *words: Word) -> list[Part]:
        """The function bodies that have one of these words, after the rest of the module if that has one."""
        numbers = {number for word in words for number in self._numbers_with(word)}
        return [self._part(number) for number in sorted(numbers)]

    def _numbers_with(self, word: Word) -> list[int]:
        if not self.mentions(word):
            return []
        if word not in self._numbers:
            if len(self._numbers) == _SCANS_FOR_ONE_INDEX:
                return self._all_numbers[word]
            bodies = enumerate(self.index.bodies)
            padded = f" {word} "
            self._numbers[word] = [n for n, body in bodies if word in body.words and padded in f" {body.words} "]
        return self._numbers[word]

    @cached_property
    def _all_numbers(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, body in enumerate(self.index.bodies):
            for word in body.words.split():
                found.setdefault(word, []).append(number)
        return found

    @property
    def outer(self) -> Part:
        """All but the bodies of the outermost functions."""
        return self._part(OUTER)

    @cached_property
    def tree(self) -> ast.Module:
        """The whole file, parsed to the last body."""
        for number in range(len(self.index.bodies)):
            self._part(number)
        assert isinstance(self.scope.node, ast.Module)
        return self.scope.node

    @property
    def definitions(self) -> list[ast.AST]:
        """Every lambda, def and class, in source order."""
        parts = map(self._part, range(len(self.index.bodies)))
        return sorted({node for part in parts for node in part.definitions}, key=start_of)

    @property
    def imports(self) -> list[ast.alias]:
        """Every imported name, those in functions too."""
        return self.imports_with(Feature.IMPORT.word)

    def imports_with(self, word: Word) -> list[ast.alias]:
        """The imported names of the parts that have this word."""
        return list(dict.fromkeys(alias for part in self.parts_with(word) for alias in part.imports))

    def imports_of(self, name: str) -> list[ast.alias]:
        """Each `from module import name`, and each `import name` in the same parts."""
        parts = dict.fromkeys(self.parts_with(Mention.IMPORTED.of(name)))
        return [alias for part in parts for alias in part.imports_by_name.get(name, ())]

    @cached_property
    def star_imports(self) -> list[ast.alias]:
        return [alias for alias in self.imports_with(Feature.STAR_IMPORT.word) if alias.name == "*"]

    def attributes(self, name: str, *mentions: Mention) -> list[ast.Attribute]:
        """Each `x.name` that is mentioned in one of these ways; by default, read or set."""
        mentions = mentions or (Mention.READ, Mention.SET)
        parts = self.parts_with(*(mention.of(name) for mention in mentions))
        wanted = {mention is not Mention.READ for mention in mentions}
        nodes = dict.fromkeys(node for part in parts for node in part.attributes.get(name, ()))
        return [node for node in nodes if is_store(node) in wanted]

    def attributes_in(self, cls: Scope, name: str, mention: Mention) -> list[ast.Attribute]:
        """Those of `attributes` that lie in one class, and perhaps others. Other classes' methods are not parsed."""
        first, last, bodies = line_of(cls.node), end_of(cls.node)[0], self.index.bodies
        numbers = self._numbers_with(mention.of(name))
        near = (n for n in numbers if n == OUTER or (bodies[n].first <= last and first <= bodies[n].last))
        nodes = dict.fromkeys(node for number in near for node in self._part(number).attributes.get(name, ()))
        return [node for node in nodes if is_store(node) == (mention is not Mention.READ)]

    def uses_of(self, name: str) -> list[ast.expr]:
        """Each `x.name`, and each read of `name` or of what it is imported as."""
        return [*self.attributes(name, Mention.READ), *self._loads_of(name)]

    def calls_of(self, name: str) -> list[ast.Call]:
        """The calls of `uses_of`. A body is not parsed for an `x.name` that is only an annotation, say."""
        parts = dict.fromkeys(self.parts_with(Mention.CALLED.of(name)))
        uses = [*(node for part in parts for node in part.attributes.get(name, ())), *self._loads_of(name)]
        return list(filter(None, map(call_of, uses)))

    def _loads_of(self, name: str) -> list[ast.expr]:
        found: list[ast.expr] = []
        if self.mentions(Mention.NAME.of(name)):
            variables = dict.fromkeys([*map(variable_of, self.imports_of(name)), self.global_variable(name)])
            found += (load for variable in variables for load in variable.loads)
        return found

    def classes(self) -> list[Scope]:
        """Those outside functions, and those that functions make."""
        parts = dict.fromkeys([self.outer, *self.parts_with(Feature.LOCAL_DEFINITION.word)])
        return [own_scope(node) for part in parts for node in part.definitions if isinstance(node, ast.ClassDef)]

    def global_variable(self, name: str) -> Variable:
        return self.scope.variable(name)

    def bound_globals(self) -> list[Variable]:
        """The globals that have a binding, by name."""
        names = {*self.scope.variables, *self.listed(Listing.GLOBALS)}
        return [variable for variable in map(self.global_variable, sorted(names)) if variable.bindings]

    @cached_property
    def scope(self) -> Scope:
        bodies: dict[int, int] = {body.last: number for number, body in enumerate(self.index.bodies) if number}
        try:
            tree: Any = parse(self._skeleton())
        except SyntaxError:  # such as a backslash between a def and its body
            tree, bodies = parse(self._document.text), {}

        def defers(function: Def) -> bool:
            if number := bodies.pop(function.body[0].lineno, None):
                self._unparsed[function], self._functions[number] = number, function
            return bool(number)

        scope = tree._scope = tree._own = Scope(tree, "module", None, self)
        self._parts[OUTER] = Linker(scope, defers).link(tree.body, tree, scope)
        return scope

    def _skeleton(self) -> str:
        """The text with `pass` for each function body, on that body's last line."""
        lines = split_lines(self._document.text)
        for first, last, _ in self.index.bodies[1:]:
            indent = lines[first - 1][: -len(lines[first - 1].lstrip())]
            # "\r\n", because "\n" would merge with a "\r" that ends the line above.
            lines[first - 1 : last] = ["\r\n"] * (last - first) + [indent + "pass\n"]
        return "".join(lines)

    def parse_body(self, function: ast.AST) -> None:
        """For `Scope` and `walk`, which call it before they look inside a function."""
        if function in self._unparsed:
            self._part(self._unparsed[function])

    def _part(self, number: int) -> Part:
        if self.scope and number not in self._parts:
            if number not in self._functions:
                return self._parts[OUTER]
            function = self._functions[number]
            del self._unparsed[function]
            self._graft(function, self.index.bodies[number])
            self._parts[number] = Linker(self.scope).link(function.body, function, own_scope(function))
        return self._parts[number]

    def _graft(self, function: Def, body: Body) -> None:
        first, last, _ = body
        holder: Any
        try:
            holder = parse("\n" * (first - 2) + "if 1:\r\n" + self._between(first, last)).body[0]
        except SyntaxError:
            whole = ast.walk(parse(self._document.text))
            holder = next(node for node in whole if isinstance(node, Def) and start_of(node) == start_of(function))
        function.body = holder.body
        node: Any
        for node in (function, *ancestors(function)):
            if getattr(node, "end_lineno", None) == last:
                node.end_col_offset = holder.end_col_offset

    def _between(self, first: int, last: int) -> str:
        return self._document.text[self._line_starts[first - 1] : self._line_starts[last]]

    def parsed_bodies(self) -> list[int] | None:
        """The numbers of the function bodies that have been parsed; None if nothing has."""
        return sorted(self._parts.keys() - {OUTER}) if self._parts else None

    def code(self, bodies: Collection[int]) -> Iterator[str]:
        """The lines outside the function bodies, and those of these bodies: all that their trees are made from."""
        lines: list[str | None] = [*split_lines(self._document.text)]
        for first, last, _ in self.index.bodies[1:]:
            lines[first - 1 : last] = [None] * (last - first) + [""]
        for top in self.outer.statements:
            first = min(node.lineno for node in (top, *getattr(top, "decorator_list", ())))
            yield from (line for line in lines[first - 1 : top.end_lineno] if line is not None)
        for number, (first, last, _) in enumerate(self.index.bodies):
            if number in bodies:
                yield from ("", self._between(first, last))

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
