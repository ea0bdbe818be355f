"""A value that pickles, but means something else in the worker that unpickles it."""

from __future__ import annotations

import ast
from typing import NamedTuple

from spawnfix.analysis.flow.objects import Origin
from spawnfix.rules.kinds import Alteration
from spawnfix.syntax.scopes import Variable

_WITHOUT_PARTS = (Alteration.SENTINEL, Alteration.PROXY)


class Altered(NamedTuple):
    node: ast.AST
    """The expression that makes it."""
    subject: str
    kind: Alteration
    variable: Variable | None = None
    """The name of a sentinel."""

    @property
    def origin(self) -> Origin:
        return Origin(self.node, has_parts=self.kind not in _WITHOUT_PARTS, has_rows=self.kind is Alteration.VIEW)
