"""The modules that the parent imports only once it has begun its own work, and that workers may never load."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence, Set
from functools import cached_property

from spawnfix.analysis.effects.workers import WorkerCode
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    module_of,
)


class LateImports:
    def __init__(
        self,
        inference: Inference,
        graph: CallGraph,
        worker: WorkerCode,
        related: Set[Module],
        scripts: Sequence[Module],
        is_unguarded: Callable[[ast.AST], bool],
    ) -> None:
        self._inference = inference
        self._graph = graph
        self._worker = worker
        self._related = related
        self._scripts = scripts
        self._is_unguarded = is_unguarded
        self.in_parent = Answers(inference.ledger, self._find_late)

    def in_parent_only(self, module: Module, registers: bool = False) -> Sequence[ast.AST]:
        """The imports of a module that only the parent loads.

        `registers`: the question is about what it does to another module. A worker may get to its code only by that.
        """
        is_needed = module in (self._entry_modules if registers else self._needed_modules)
        aliases = [] if is_needed else self.in_parent(module)
        return [] if any(alias in self._worker.nodes for alias in aliases) else aliases

    def _find_late(self, module: Module) -> Sequence[ast.AST]:
        """The imports of a module, if all stand in a function or under a guard. Failing any, the calls that load it."""
        if module in self._scripts:
            return []
        imports = self._inference.imports
        aliases = [alias for alias in imports.importers(module) if module_of(alias) in self._related]
        if aliases or module.path.stem == "__init__":
            return self._behind_late_modules(aliases)
        calls = list(imports.possible_loaders(module, self._related))
        return [] if any(self._is_unguarded(way) for call in calls for way in self._graph.callers_of(call)) else calls

    def _behind_late_modules(self, aliases: list[ast.alias]) -> list[ast.alias]:
        """A top-level import is as late as those of its own file. Empty unless all are late."""
        found, seen = list(aliases), set[Module]()
        for home in map(module_of, filter(self._is_unguarded, found)):
            if home not in seen:
                seen.add(home)
                outer = [
                    alias for alias in self._inference.imports.importers(home) if module_of(alias) in self._related
                ]
                if not outer or home in self._needed_modules or home.path.stem == "__init__":
                    return []
                found += outer
        return [alias for alias in found if not self._is_unguarded(alias)]

    @cached_property
    def _needed_modules(self) -> set[Module]:
        """Those that a worker surely imports: the script, and the homes of what it is sent and of its variables."""
        return self._entry_modules | {variable.scope.module for variable in self._worker.reads}

    @cached_property
    def _entry_modules(self) -> set[Module]:
        return {*self._scripts, *(scope.module for scope in self._worker.entries)}
