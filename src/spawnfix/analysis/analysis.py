"""The whole analysis of one project: from candidates, through flow and routes, to culprits."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.checks.candidates import Candidate, Candidates
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.failures import fails_at, raised_in_task
from spawnfix.analysis.checks.missing_guard import missing_guard
from spawnfix.analysis.checks.parent_state import ParentState
from spawnfix.analysis.checks.scope_rules import ScopeRules
from spawnfix.analysis.checks.unloadable import Unloadable
from spawnfix.analysis.evidence import Gap
from spawnfix.analysis.flow.objects import AbstractObject, UseKind
from spawnfix.analysis.flow.steps import Flow
from spawnfix.analysis.flow.worklist import FIRST_STEPS
from spawnfix.analysis.inference.containers import ADDERS
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launches
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.analysis.program import Program
from spawnfix.project.workspace import Workspace
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import is_store, module_of

FURTHER_STEPS = 40_000
STEPS_FOR_A_CULPRIT = 10_000


class Analysis:
    def __init__(self, workspace: Workspace, modules: Mapping[Path, Module] | None = None) -> None:
        self.workspace = workspace
        self.program = Program(workspace, modules)
        self.inference = Inference(self.program)
        self.flow = Flow(self.inference)
        self.graph = CallGraph(self.flow)
        self.router = Router(self.flow, self.graph)
        self.launches = Launches(self.flow, self.graph)
        self.parent_state = ParentState(self.flow, self.graph)
        self.failures: dict[Module, Exception] = {}
        """Modules at which the analysis itself failed."""
        self.gaps: list[Gap] = []
        """What the search for `culprits` cut short, could not read or passed over."""
        self._finder = Candidates(self.flow)
        self._rules = ScopeRules(self.flow, self.router)

    @contextmanager
    def guarded(self, module: Module) -> Iterator[None]:
        """A bug of ours that one file brings out must not hide the findings of the others."""
        try:
            yield
        except Exception as error:
            self.failures.setdefault(module, error)

    @cached_property
    def candidates(self) -> dict[ast.AST, Candidate]:
        """All that might cross. What plainly stays where it is made, as a sort key does, may be missing."""
        found: dict[ast.AST, Candidate] = {}
        finders = (self._finder, Unloadable(self.flow, self.router))
        for module in self.program.modules.values():
            with self.guarded(module):
                found.update((candidate.node, candidate) for finder in finders for candidate in finder.of(module))
        self.flow.worklist.forget_requests()
        self._follow(list(found.values()))
        return found

    def code_in(self, module: Module) -> list[Candidate]:
        """Every lambda, nested function and local class of one module. They join `candidates`."""
        known = self.candidates
        for candidate in self._finder.definitions(module):
            if known.setdefault(candidate.node, candidate) is candidate:
                self.by_object[self.flow.worklist.follow(candidate.obj)] = candidate
        return [found for found in known.values() if found.is_code and module_of(found.node) is module]

    def _follow(self, candidates: list[Candidate]) -> None:
        """Give each a short turn, then longer ones to those that need them, while the project's budget lasts."""
        worklist, steps = self.flow.worklist, FIRST_STEPS
        unfinished = [candidate for candidate in candidates if not self._advance(candidate, steps)]
        limit = worklist.spent + FURTHER_STEPS
        while unfinished and worklist.spent < limit and steps < FURTHER_STEPS:
            steps *= 3
            unfinished = [
                candidate
                for candidate in sorted(unfinished, key=lambda candidate: not candidate.is_code)
                if worklist.spent < limit and not self._advance(candidate, steps if candidate.is_code else steps // 3)
            ]

    def _advance(self, candidate: Candidate, steps: int) -> bool:
        """True if there is no more to do."""
        with self.guarded(module_of(candidate.node)):
            return not self.flow.worklist.follow(candidate.obj, steps).incomplete
        return True

    @cached_property
    def by_object(self) -> dict[AbstractObject, Candidate]:
        return {candidate.obj: candidate for candidate in self.candidates.values()}

    @cached_property
    def culprits(self) -> list[Culprit]:
        found: dict[tuple[str, ast.AST], Culprit] = {}

        def add(culprits: Iterator[Culprit] | list[Culprit]) -> None:
            for culprit in culprits:
                found.setdefault((culprit.code, culprit.node), culprit)

        for candidate in self.candidates.values():
            with self.guarded(module_of(candidate.node)):
                add(self._judge(candidate))
        add([missing_guard(nodes, self.graph) for nodes in self.launches.unguarded.values()])
        add(self.parent_state.culprits(self.launches.all))
        self.gaps += self.inference.imports.unread(self.program.modules.values())
        return list(found.values())

    def _judge(self, candidate: Candidate) -> Iterator[Culprit]:
        crossing = self.crossing(candidate)
        if not crossing and candidate.fails == "always" and not candidate.obj.used(UseKind.REPLACES):
            crossing = self._rules.for_users_of_library(candidate)
        if not crossing and candidate.code == Code.CANNOT_LOAD:
            crossing = raised_in_task(candidate, self.launches.all, self.graph)
        if not crossing and self.workspace.settings.scope == "escaping":
            crossing = self._rules.escaping(candidate)
        if crossing and self._finder.is_confirmed(candidate):
            if candidate.is_code and candidate.obj.incomplete:  # A rewrite needs all of its uses.
                self.flow.worklist.follow(candidate.obj, STEPS_FOR_A_CULPRIT)
            yield self.culprit(candidate, crossing)

    def crossing(self, candidate: Candidate) -> Crossing | None:
        return self.router.first(candidate.obj, lambda found, site: fails_at(candidate, found, site, self.router))

    def culprit(self, candidate: Candidate, crossing: Crossing | None) -> Culprit:
        node = candidate.node
        if (
            candidate.code == Code.UNPICKLABLE_VALUE and crossing
        ):  # A value stands where it is put on the object that crosses.
            node = next((edge.node for edge in crossing.chain[:2] if _is_on_attribute(edge.node)), node)
            if isinstance(candidate.node, ast.ClassDef):
                node = crossing.chain[0].node if crossing.chain else crossing.site.call if crossing.site else node
        return Culprit(candidate.code, node, candidate.subject, candidate.obj, crossing, kind=candidate.kind)


def _is_on_attribute(store: ast.AST) -> bool:
    """`x.a = v`, `x.a[k] = v` or `x.a.append(v)`."""
    if isinstance(store, ast.Call):
        return last_name(store.func) in ADDERS and isinstance(getattr(store.func, "value", None), ast.Attribute)
    return is_store(store) and isinstance(store.value if isinstance(store, ast.Subscript) else store, ast.Attribute)
