"""The things that stop a worker, as the analysis hands them to the planners."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.evidence import Evidence
from spawnfix.analysis.flow.objects import AbstractObject
from spawnfix.analysis.processes.routes import Crossing
from spawnfix.results import Step
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Kind, ValueKind
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of
from spawnfix.syntax.scopes import Variable


@dataclass(eq=False)
class Culprit:
    code: Code
    node: ast.AST
    """Where the finding stands."""
    subject: str
    """What it is, as the start of a sentence."""
    obj: AbstractObject | None = None
    crossing: Crossing | None = None
    steps: tuple[Step, ...] = ()
    """Its route, or the part of that before its crossing's."""
    variable: Variable | None = None
    """For state that differs in the worker: the global."""
    sites: list[Site] = field(default_factory=list)
    """The boundaries whose workers miss that state, or that a script launches."""
    together: Sequence[ast.AST] = ()
    """For set-up that workers lack: all the places that make it."""
    evidence: Evidence = Evidence.SHOWN
    """How it is known to cross. A guess stands in the route."""
    kind: Kind = ValueKind.OTHER
    """Chooses the advice, for a code that has several."""
    candidate: Candidate | None = None
    """What is sent, for a culprit that is."""

    @property
    def boundaries(self) -> list[Site]:
        """The one that its route leads to, or else its `sites`."""
        return [self.crossing.site] if self.crossing and self.crossing.site else self.sites

    @property
    def module(self) -> Module:
        return module_of(self.node)
