"""What a rule answers for a culprit: a plan that a codemod can carry out, or a refusal."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar

from spawnfix.analysis.queries import Culprit
from spawnfix.rules.codes import Code
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of


class Phase(IntEnum):
    """A file gets the edits of one phase at a time, lowest first, because each changes what the next one sees."""

    RENAME = 0
    GUARD = 1
    LIFT = 2
    INITIALIZER = 3
    HOOKS = 4
    EXTRACT = 5
    UNPIN = 9


@dataclass(eq=False)
class Plan:
    phase: ClassVar[Phase] = Phase.LIFT
    code: ClassVar[Code | None] = None
    """The finding's code, where the plan knows the construct better than the analysis did."""

    culprit: Culprit
    needs: list[Culprit] = field(default_factory=list, kw_only=True)
    """Without their fixes this one is pointless. They are made first, and if one is declined, so is this."""
    brings: list[Culprit] = field(default_factory=list, kw_only=True)
    """They travel with this one, so they are fixed along with it where they can be."""
    awaits: list[Culprit] = field(default_factory=list, kw_only=True)
    """This fix would break the program while any of them stands, so it waits until their own fixes are made."""
    assumes: str = field(default="", kw_only=True)
    """Set for an unsafe fix: the one thing that must hold for it to keep behaviour, as a clause."""

    @property
    def modules(self) -> list[Module]:
        """The existing files that it edits."""
        return [self.culprit.module]

    @property
    def discards(self) -> list[ast.AST]:
        """The definitions and strings that it does away with. Verification expects to find every other one again."""
        return []

    @property
    def creates_file(self) -> bool:
        return False

    @property
    def batch(self) -> Hashable:
        """Plans with equal batches are handed to their codemod together."""
        return self


@dataclass(eq=False)
class CallPlan(Plan):
    """Rewrites the call that makes a value, which may stand in another file than the finding."""

    call: ast.Call

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.call)]
