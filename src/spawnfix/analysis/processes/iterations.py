"""Where a loader is iterated, by the project's own code or by a framework. That is when its workers start."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, UseKind
from spawnfix.analysis.inference.values import Instance, Unknown
from spawnfix.models.schema import Runner
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import call_of, own_scope
from spawnfix.syntax.scopes import Scope


class Iterations:
    def __init__(self, flow: Flow) -> None:
        self._inference = flow.inference
        self._catalog = flow.inference.catalog
        self._hooks = {hook for row in self._catalog.all(Runner) for hook in row.hooks}

    def of(self, loader: AbstractObject) -> tuple[list[ast.AST], list[ast.AST]]:
        """The places that are shown to iterate it, and those that are guessed to."""
        found = dict.fromkeys(loader.used(UseKind.ITERATED), True)
        # A framework also takes a list or dict of loaders, and may keep them in an object of its own.
        for obj in (loader, *(edge.holder for edge in loader.holders if not edge.holder.cls)):
            methods = filter(None, map(call_of, obj.used(UseKind.ATTRIBUTE_READ)))
            for call in (*obj.used(UseKind.UNKNOWN), *methods, *(call for call, _ in obj.calls)):
                if self._rows(call):
                    found[call] = True
            for function in map(own_scope, obj.used(UseKind.RETURNED)):
                found.update(self._asking(function) if function.name in self._hooks else ())
        for call in loader.used(UseKind.UNKNOWN):
            if last_name(getattr(call, "func", call)) in self._inference.program.conventions.loader_runners:
                found.setdefault(call, False)
        return [node for node in found if found[node]], [node for node in found if not found[node]]

    def _rows(self, call: ast.AST) -> list[Runner]:
        paths = self._inference.calls.paths(call) if isinstance(call, ast.Call) else []
        return [row for path in paths for row in self._catalog.rows(Runner, path)]

    def _asking(self, hook: Scope) -> Iterator[tuple[ast.Call, bool]]:
        """The calls that may ask this method for its loader, each with whether that is shown."""
        inference = self._inference
        related = inference.imports.related(hook.module)
        names = self._catalog.last_names(row for row in self._catalog.all(Runner) if hook.name in row.hooks)
        uses = (use for name in names for use in inference.program.uses_of(name, related))
        for call in filter(None, map(call_of, uses)):
            if any(hook.name in row.hooks for row in self._rows(call)):
                arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
                values = [value for argument in arguments for value in inference.values(argument)]
                owners = (value.cls for value in values if isinstance(value, Instance))
                if any(inference.classes.method(cls, hook.name) is hook for cls in owners):
                    yield call, True
                elif any(isinstance(value, Unknown) for value in values):
                    yield call, False
