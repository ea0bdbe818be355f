"""The code that a launch's workers may run, and the globals that it reads.

The analysis reports only what it is sure of. A guard must keep all that may be needed, so this errs the other way.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from spawnfix.analysis.queries import ClassValue, FunctionValue, Instance, Launch, Queries, methods
from spawnfix.fixes.shared.script.footprints import MAX_FUNCTIONS, Footprints, evaluated
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    call_of,
    is_store,
    module_of,
    own_scope,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

_BEFORE_SENDING = ("__init__", "__post_init__", "__init_subclass__", "__getstate__", "__reduce__", "__reduce_ex__")


def sent_to(queries: Queries, module: Module, launches: Iterable[Launch]) -> dict[Launch, list[Scope]]:
    """For each launch, its entry points and those functions and classes of the module that travel to its workers."""
    found = {launch: list(queries.parent_state.worker_code(launch)) for launch in launches}
    by_call = {site.call: launch for launch in found for site in (launch.site, *launch.tasks)}
    for scope in [own_scope(node) for node in module.definitions]:
        if scope.owner:
            continue
        calls = {site.call for site in queries.boundaries_reached_by(scope)}
        for launch in {by_call[call] for call in calls if call in by_call}:
            found[launch].append(scope)
    return found


def may_be_sent(definition: Definition) -> bool:
    """Whether it is more than a function that is only ever called."""
    if isinstance(definition, ast.ClassDef):
        return True
    return bool(definition.decorator_list) or not all(map(call_of, variable_of(definition).loads))


class WorkerCode:
    def __init__(self, queries: Queries, footprints: Footprints, module: Module, entries: Iterable[Scope]) -> None:
        self._queries = queries
        self._footprints = footprints
        self._module = module
        self.scopes: dict[Scope, None] = {}
        self.nodes: list[ast.AST] = []
        self._values: set[Variable] = set()
        self._attributes = {"run", "forward"}
        pending = list(entries)
        while pending and len(self.scopes) < MAX_FUNCTIONS:
            for scope in pending:
                if scope not in self.scopes and len(self.scopes) < MAX_FUNCTIONS:
                    self.scopes[scope] = None
                    pending += self._enter(scope)
            classes = [scope for scope in self.scopes if scope.kind == "class"]
            pending = [item for cls in classes for item in methods(cls) if item not in self.scopes and self._runs(item)]

    def _enter(self, scope: Scope) -> Iterator[Scope]:
        if scope.kind == "class":
            yield from self._queries.classes.lineage(scope)
            return
        nodes = self._queries.call_graph.nodes(scope)
        self.nodes += nodes
        self._attributes.update(node.attr for node in nodes if isinstance(node, ast.Attribute))
        yield from self._queries.call_graph.called_in(nodes)
        yield from self._footprints.wrappers(scope.node)
        yield from filter(None, [scope.owner])
        yield from self._named_in(nodes)

    def _named_in(self, nodes: list[ast.AST]) -> Iterator[Scope]:
        """The script's functions and classes that these nodes name, or that a global of theirs may hold."""
        for node in nodes:
            if not isinstance(node, ast.Name) or is_store(node) or module_of(node) is not self._module:
                continue
            variable = variable_of(node)
            if not variable.is_global or variable in self._values:
                continue
            self._values.add(variable)
            for value in self._queries.held_by(variable):
                if isinstance(value, FunctionValue | ClassValue | Instance):
                    yield value.cls if isinstance(value, Instance) else value.scope
            for change in self._queries.parent_state.changes(variable):
                if not isinstance(change, Definition | ast.alias):
                    parts = evaluated([statement_of(change)]) if not hasattr(statement_of(change), "body") else []
                    yield from (own_scope(part) for part in parts if isinstance(part, ast.Lambda))
                    yield from self._named_in([part for part in parts if self._is_kept(part)])
            for statement in self._module.tree.body:
                if isinstance(statement, Definition) and variable in self._footprints.of(statement).changes:
                    yield own_scope(statement)  # such as a function that its decorator puts in a registry

    @staticmethod
    def _is_kept(node: ast.AST) -> bool:
        """A function that is not called on the spot, or a class."""
        bindings = variable_of(node).bindings if isinstance(node, ast.Name) else []
        return any(isinstance(item, ast.ClassDef) or (isinstance(item, Def) and not call_of(node)) for item in bindings)

    def _runs(self, method: Scope) -> bool:
        name = method.name
        if name.startswith("__") and name.endswith("__"):
            return name not in _BEFORE_SENDING
        assert method.owner
        is_hook = self._queries.classes.library_bases(method.owner) and not method.module.attributes(name)
        return name in self._attributes or (bool(is_hook) and method.module is self._module)

    def reads(self) -> dict[Variable, ast.AST]:
        found = self._queries.parent_state.globals_read(self.nodes)
        for scope in self.scopes:
            if isinstance(scope.node, Definition) and scope_of(scope.node).kind == "module":
                found.setdefault(variable_of(scope.node), scope.node)
        return found
