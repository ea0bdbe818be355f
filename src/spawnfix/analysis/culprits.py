"""The things that stop a worker, as the analysis hands them to the planners."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from spawnfix.analysis.modules import Module
from spawnfix.analysis.nodes import module_of
from spawnfix.analysis.routes import Crossing
from spawnfix.analysis.scopes import Variable
from spawnfix.analysis.sites import Site
from spawnfix.analysis.traces import Trace
from spawnfix.results import Step


@dataclass(eq=False)
class Culprit:
    code: str
    node: ast.AST
    """Where the finding stands."""
    subject: str
    """What it is, as the start of a sentence."""
    trace: Trace | None = None
    crossing: Crossing | None = None
    steps: tuple[Step, ...] = ()
    """The route of a culprit that has no crossing."""
    variable: Variable | None = None
    """For state that differs in the worker: the global."""
    sites: list[Site] = field(default_factory=list)
    """The boundaries whose workers miss that state, or that a script launches."""

    @property
    def module(self) -> Module:
        return module_of(self.node)
