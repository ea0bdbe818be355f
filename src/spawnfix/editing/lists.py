"""Adds to and takes from a list with commas: a call's arguments, a tuple's items or an import's names.

`ast` leaves out brackets, commas and comments, so LibCST says where those are. Each edit is as small as it can be,
so that another fix may change an item in the same round.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider

from spawnfix.editing.source import SourceText, Splice
from spawnfix.syntax.nodes import Function, Import, end_of, line_of, parameters, parent
from spawnfix.syntax.parse import split_lines


class _Parsed:
    """One expression or statement as a LibCST tree, with the offsets of its nodes in the file."""

    def __init__(self, source: SourceText, node: ast.expr | ast.stmt) -> None:
        indent = source.indent_at(line_of(node))
        # An expression may run over lines without brackets of its own, and a statement may be indented.
        before, after = ("[", "]") if isinstance(node, ast.expr) else (indent and f"if 1:\n{indent}", "")
        text = before + source.of(node) + after
        wrapper = MetadataWrapper(cst.parse_module(text))
        self._positions = wrapper.resolve(WhitespaceInclusivePositionProvider)
        self._lines = list(accumulate(map(len, split_lines(text)), initial=source.start(node) - len(before)))
        inner: cst.CSTNode = wrapper.module.body[0]
        if isinstance(inner, cst.If):
            inner = inner.body.body[0]
        if isinstance(inner, cst.SimpleStatementLine):
            inner = inner.body[0]
        self.tree = cst.ensure_type(inner.value, cst.List).elements[0].value if isinstance(inner, cst.Expr) else inner

    def start(self, node: cst.CSTNode) -> int:
        place = self._positions[node].start
        return self._lines[place.line - 1] + place.column

    def end(self, node: cst.CSTNode) -> int:
        place = self._positions[node].end
        return self._lines[place.line - 1] + place.column


class _Item(NamedTuple):
    start: int
    end: int
    comma: int | None


class CommaList:
    """Each method returns the splices that make its change, laid out as the items that are there."""

    def __init__(self, source: SourceText, node: ast.Call | ast.Tuple | ast.List | Import) -> None:
        """A tuple must have its brackets, and an import must name what it imports."""
        self._source, self._node = source, node
        parsed = _Parsed(source, node)
        tree = parsed.tree
        listed: Sequence[tuple[cst.Arg | cst.BaseElement | cst.ImportAlias, cst.CSTNode]]
        if isinstance(tree, cst.Call):
            listed = [(argument, argument.value) for argument in tree.args]
        elif isinstance(tree, cst.Tuple | cst.List):
            listed = [(element, element.value) for element in tree.elements]
        else:
            assert isinstance(tree, cst.Import | cst.ImportFrom) and isinstance(tree.names, Sequence)
            listed = [(alias, alias.asname or alias.name) for alias in tree.names]
        self._items = [
            _Item(
                parsed.start(item),
                parsed.end(last),
                parsed.end(item.comma.whitespace_before) if isinstance(item.comma, cst.Comma) else None,
            )
            for item, last in listed
        ]
        self._closing = source.end(node) - 1
        self._is_bare_generator = any(isinstance(last, cst.GeneratorExp) and not last.lpar for _, last in listed)

    def insert(self, index: int, texts: Sequence[str]) -> list[Splice]:
        """Put new items before the one with this index, or with the number of items after the last. Breaks no line."""
        if not texts:
            return []
        items, is_tuple = self._items, isinstance(self._node, ast.Tuple)
        if not items:
            return [_at(self._closing, ", ".join(texts) + "," * (is_tuple and len(texts) == 1))]
        first, last = items[0], items[-1]
        indent = self._indent_of_each()
        gap = " " if indent is None else f"\n{indent}"
        new = f",{gap}".join(texts)
        if self._is_bare_generator:  # `f(x for x in xs)` lends the generator its brackets.
            return [
                _at(first.start, "(" if index else f"{new},{gap}("),
                _at(first.end, f"),{gap}{new}" if index else ")"),
            ]
        if index < len(items):
            edits = [_at(items[index].start, f"{new},{gap}")]
        elif indent is None:
            edits = [_at(last.end, f", {new}")]
        else:  # On new lines, so that a comment stays with the last item.
            edits = [_at(self._start_of_line(self._closing), f"{indent}{new},\n")]
        if is_tuple and len(items) == 1 and first.comma is not None and indent is None:
            is_last_on_line = self._source.text[first.comma + 1 : self._closing].strip(" ")
            edits.append(Splice(first.comma, first.comma + 1 if is_last_on_line else self._closing, ""))
        return edits

    def prepend(self, texts: Sequence[str]) -> list[Splice]:
        return self.insert(0, texts)

    def append(self, texts: Sequence[str]) -> list[Splice]:
        """Put new items last. In a list over several lines, each gets a line if the last would grow too long."""
        source, items = self._source, self._items
        is_one_line = line_of(self._node) == end_of(self._node)[0] and not self._is_bare_generator
        if is_one_line and isinstance(self._node, ast.Call) and any("\n" in text for text in texts):
            return self._one_a_line(texts)
        if items and line_of(self._node) < end_of(self._node)[0] and not self._is_bare_generator:
            line = source.line_at(items[-1].end)
            length = len(", ".join([source.lines[line - 1].rstrip(), *texts]))
            if length > source.width and self._indent_of_each() is None:
                return [_at(items[-1].end, "".join(f",\n{source.indent_at(line)}{text}" for text in texts))]
        return self.insert(len(items), texts)

    def _one_a_line(self, added: Sequence[str]) -> list[Splice]:
        outer = self._source.indent_at(line_of(self._node))
        gap, items = f"\n{outer}{self._source.indent}", self._items
        ends = [item.start for item in items[:1]] + [item.comma + 1 for item in items[:-1] if item.comma is not None]
        rest = "," * bool(items) + "".join(f"{gap}{text}," for text in added) + f"\n{outer}"
        breaks = [Splice(end, item.start, gap) for end, item in zip(ends, items, strict=True)]
        return [*breaks, Splice(items[-1].end if items else self._closing, self._closing, rest)]

    def remove(self, indexes: Collection[int]) -> list[Splice]:
        """At least one item must stay. Comments between the items are not spared."""
        items = self._items
        last = max(set(range(len(items))).difference(indexes))
        edits = [Splice(items[index].start, items[index + 1].start, "") for index in indexes if index < last]
        return edits + [Splice(items[last].end, items[-1].end, "")] * (last < len(items) - 1)

    def _indent_of_each(self) -> str | None:
        """The items' indentation, where each has its own line and comma, and the closing bracket a line too."""
        if not self._items or self._items[-1].comma is None or self._margin(self._closing) is None:
            return None
        margins = [self._margin(item.start) for item in self._items]
        return None if None in margins else margins[-1]

    def _margin(self, offset: int) -> str | None:
        """The blanks before this offset, if its line has nothing else before it."""
        before = self._source.text[self._start_of_line(offset) : offset]
        return None if before.strip() else before

    def _start_of_line(self, offset: int) -> int:
        return self._source.line_start(self._source.line_at(offset))


def default_span(source: SourceText, parameter: ast.arg) -> tuple[int, int]:
    """Where a parameter's default starts and ends, with any brackets around it."""
    function = parent(parent(parameter))
    assert isinstance(function, Function)
    parsed = _Parsed(source, function)
    assert isinstance(parsed.tree, cst.Lambda | cst.FunctionDef)
    listed = [child for child in parsed.tree.params.children if isinstance(child, cst.Param)]
    default = listed[parameters(function).index(parameter)].default
    assert default
    return parsed.start(default), parsed.end(default)


def _at(offset: int, text: str) -> Splice:
    return Splice(offset, offset, text)
