"""Which nodes an edit left in place, which it took away and which it wrote. The offsets of its splices tell."""

from __future__ import annotations

import ast
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence

from spawnfix.editing.source import SourceText, Splice
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Function, ancestors

Construct = Function | ast.ClassDef


class Edit:
    def __init__(
        self,
        old: Module,
        new: Module,
        splices: Sequence[Splice],
        created: Sequence[Module],
        discarded: Collection[ast.AST],
    ) -> None:
        """`splices` are in order."""
        self.old, self.new = old, new
        self.splice_of: dict[ast.AST, int] = {}
        """For each node that starts in replaced or in written text, the number of its splice; -1 in a new file."""
        self.kept: dict[ast.AST, ast.AST] = {old.tree: new.tree}
        """Each other old node, with what it is in the new tree."""

        written, shift = [], 0
        for start, end, text in splices:
            written.append((start + shift, start + shift + len(text)))
            shift += len(text) - (end - start)
        after = dict(self._outside(new, written))
        before = self._outside(old, [(splice.start, splice.end) for splice in splices])
        self.kept |= {node: after[key] for key, node in before if key in after}
        self.splice_of |= {node: -1 for module in created for node in ast.walk(module.tree)}

        constructs = [node for node in self.splice_of if isinstance(node, Construct)]
        old_ones = set(old.definitions)
        self.moved = [node for node in constructs if node in old_ones and self._is_outermost(node, discarded)]
        """The lambdas, defs and classes that were taken from their places."""
        self.written = [node for node in constructs if node not in old_ones]

    def _outside(self, module: Module, ranges: list[tuple[int, int]]) -> Iterator[tuple[object, ast.AST]]:
        """The nodes that start outside these ranges, each with a key that the edit does not change."""
        source, starts = SourceText(module), [start for start, _ in ranges]
        for node in ast.walk(module.tree):
            if hasattr(node, "lineno"):
                offset = source.start(node)
                number = bisect_right(starts, offset) - 1
                distance = offset - ranges[number][1] if number >= 0 else offset
                if distance < 0:
                    self.splice_of[node] = number
                else:
                    yield (number, distance, type(node), getattr(node, "id", None)), node

    def _is_outermost(self, node: ast.AST, discarded: Collection[ast.AST]) -> bool:
        return node not in discarded and self.outermost(node) is node

    def outermost(self, node: ast.AST) -> ast.AST:
        """The outermost construct that was moved or written along with this node, else the node itself."""
        around = [above for above in ancestors(node) if isinstance(above, Construct) and above in self.splice_of]
        return around[-1] if around else node
