"""The code that a launch's workers may run, and what it reads."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from spawnfix.analysis import limits
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.effects.library import UNKNOWN, library_of
from spawnfix.analysis.inference.classes import methods
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, Container, FunctionValue, Instance, Library, Partial, Value
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.nodes import Definition, call_of, constant, is_store, scope_of, variable_of
from spawnfix.syntax.scopes import Scope, Variable

_RUN_UNSEEN = ("__call__", "__setstate__", "forward")
"""The methods of an object that a worker gets, which a library or pickle may call there."""


class WorkerCode:
    def __init__(self, inference: Inference, effects: Effects, graph: CallGraph, entries: Iterable[Scope]) -> None:
        """`entries` are the functions that a worker starts with, and the classes whose instances it gets."""
        self._inference = inference
        self._effects = effects
        self._graph = graph
        self.entries = list(entries)
        self.functions: dict[Scope, list[ast.AST]] = defaultdict(list)
        """Each with the nodes of workers' code that run it."""
        self.classes: dict[Scope, None] = {}
        self.nodes: dict[ast.AST, None] = {}
        self._unresolved: set[str] = set()
        """The methods that are called on objects of an unknown class."""
        self._entered: set[Scope] = set()
        self._seen: set[Value | Variable] = set()
        pending = [scope for entry in self.entries for scope in self._with_hooks(entry)]
        while pending:
            self._enter_all(pending)
            named = (method for cls in self.classes for method in methods(cls) if method.name in self._unresolved)
            pending = [method for method in named if method not in self._entered]

    def _enter_all(self, pending: list[Scope]) -> None:
        ledger = self._inference.program.ledger
        for scope in pending:
            if scope.kind == "class":
                self.classes.update(dict.fromkeys(self._inference.classes.lineage(scope)))
            elif scope not in self._entered:
                self._entered.add(scope)
                if ledger.exceeds(limits.FUNCTIONS_RUN, len(self._entered), self.entries[0].node):
                    continue
                self.functions.setdefault(scope, [])
                pending += (*filter(None, [scope.owner]), *self._effects.execution.wrappers(scope.node))
                for node in [node for node in self._graph.nodes(scope) if node not in self.nodes]:
                    self.nodes[node] = None
                    for other in dict.fromkeys(self._run_by(node)):
                        pending.append(other)
                        if other.kind == "function":
                            self.functions[other].append(node)

    def _with_hooks(self, scope: Scope) -> Iterator[Scope]:
        yield scope
        if scope.kind != "class":
            return
        classes = self._inference.classes
        names = (*self._inference.program.conventions.dataset_methods.patterns, *_RUN_UNSEEN)
        yield from filter(None, (classes.method(scope, name) for name in names))
        if classes.library_bases(scope):  # What the project never calls is there for the library to call.
            public = (method for method in methods(scope) if not method.name.startswith("_"))
            yield from (method for method in public if not self._inference.program.uses_of(method.name))

    def _run_by(self, node: ast.AST) -> Iterator[Scope]:
        inference = self._inference
        yield from self._effects.execution.run_by(node)
        if isinstance(node, ast.Call):
            callees = self._effects.callees(node)
            if isinstance(node.func, ast.Attribute) and f"{UNKNOWN}.{node.func.attr}" in callees.paths:
                self._unresolved.add(node.func.attr)
            if "builtins.getattr" in callees.paths and len(node.args) > 1 and constant(node.args[1]) is None:
                owners = (value.cls for value in inference.values(node.args[0]) if isinstance(value, Instance))
                found = (
                    method for cls in owners for member in inference.classes.family(cls) for method in methods(member)
                )
                yield from (method for method in found if not method.name.startswith("__"))
            for value in inference.values(node.func):
                yield from self._held(value) if isinstance(value, Library | ClassValue) else ()
        elif isinstance(node, ast.Name | ast.Attribute) and not is_store(node) and not call_of(node):
            yield from self._graph.called_in([node])
            if isinstance(node, ast.Name) and variable_of(node).is_global and variable_of(node) not in self._seen:
                self._seen.add(variable_of(node))
                yield from (scope for value in inference.values(node) for scope in self._held(value))

    def _held(self, value: Value) -> Iterator[Scope]:
        """The functions and classes that a value is or keeps, as a table of handlers or a `Compose` does."""
        if value in self._seen:
            return
        self._seen.add(value)
        inner: Iterable[Value] = ()
        if isinstance(value, FunctionValue | ClassValue):
            yield value.scope
        elif isinstance(value, Instance):
            yield value.cls
            yield from filter(None, [self._inference.classes.method(value.cls, "__call__")])
        elif isinstance(value, Container):
            inner = self._inference.items.of([value], None)
        elif isinstance(value, Library | Partial) and value.node:
            is_keeper = any(row.defers for row in self._effects.callees(value.node).rows)
            inner = (item for node in arguments_of(value.node) if is_keeper for item in self._inference.values(node))
        for item in list(inner):
            yield from self._held(item)

    @cached_property
    def reads(self) -> dict[Variable, list[ast.AST]]:
        """Globals of any module, and attributes of classes."""
        return self._effects.variables_read(self.nodes)

    @cached_property
    def definitions(self) -> list[Variable]:
        """The names under which a worker has to find its functions and classes."""
        nodes = (scope.node for scope in (*self.functions, *self.classes) if isinstance(scope.node, Definition))
        return [variable_of(node) for node in nodes if scope_of(node).kind == "module"]

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    def doing(self, does: Does) -> list[tuple[ast.Call, Effect]]:
        return [(call, row) for call in self.calls for row in self._effects.callees(call).rows if row.does is does]

    @cached_property
    def libraries(self) -> dict[str, ast.Call]:
        """The libraries that it calls, each with one call."""
        found: dict[str, ast.Call] = {}
        for call in self.calls:
            for path in self._effects.callees(call).paths:
                found.setdefault(library_of(path), call)
        return {name: call for name, call in found.items() if name != UNKNOWN}

    @cached_property
    def unmodelled_call(self) -> ast.Call | None:
        """A call into a library that may use any other library's state."""
        paths = ((call, path) for call in self.calls for path in self._effects.callees(call).unmodelled)
        return next((call for call, path in paths if library_of(path) not in (UNKNOWN, "builtins")), None)
