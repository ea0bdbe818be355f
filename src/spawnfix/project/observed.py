"""What `spawnfix run` has seen happen. The analysis takes it as shown, whether or not it finds a route itself."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import NamedTuple

from spawnfix.syntax.nodes import Definition, ancestors, module_of


class Address(NamedTuple):
    """A function, a class or a file's top level, by the names that lead to it. It outlasts the edits of a fix."""

    path: Path
    names: tuple[str, ...]

    @classmethod
    def of(cls, node: ast.AST) -> Address:
        """That of the node if it is a definition, and else of the definition around it."""
        names = [each.name for each in (node, *ancestors(node)) if isinstance(each, Definition)]
        return cls(module_of(node).path, tuple(reversed(names)))


class StaleRead(NamedTuple):
    """A worker has read a global that has another value in the parent."""

    launch: Address
    reader: Address
    home: Path
    variable: str
    """Or a class's attribute, as `Class.name`."""


class Observed(NamedTuple):
    reads: frozenset[StaleRead] = frozenset()
    sent_instances: frozenset[Address] = frozenset()
    """The classes of which an instance was being pickled."""
