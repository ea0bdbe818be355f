"""State that a forked worker inherits and a spawned one lacks: globals, logging and patches set only in the parent."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.mutations import mutations
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.values import ClassValue, Library, ModuleValue
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch
from spawnfix.models.schema import Effect
from spawnfix.results import Step
from spawnfix.rules.codes import Code
from spawnfix.syntax.captures import closures_between
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Definition,
    brief,
    guard_of,
    is_store,
    module_of,
    mutation_of,
    parent,
    scope_of,
    start_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable


class ParentState:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._inference = flow.inference
        self._graph = graph
        self.effects = Effects(flow.inference)
        self._changes: dict[Variable, list[ast.AST]] = {}

    def worker_code(self, launch: Launch) -> dict[Scope, Scope | None]:
        sites = (launch.site, *launch.tasks)
        return self._graph.closure(entry for site in sites for entry in self._graph.worker_entries(site))

    def culprits(self, launches: Iterable[Launch]) -> list[Culprit]:
        found: dict[object, Culprit] = {}
        for launch in launches:
            code = self.worker_code(launch)
            nodes = [node for function in code for node in self._graph.nodes(function)]
            for key, culprit in (
                *self._globals(launch, code, nodes),
                *self._logging(launch, code, nodes),
                *self._patches(launch, code, nodes),
            ):
                found.setdefault(key, culprit).sites.append(launch.site)
        return list(found.values())

    def globals_read(self, nodes: Iterable[ast.AST]) -> dict[Variable, ast.AST]:
        """The globals that these nodes read, under whatever name they were imported, each with its first read."""
        inference, found = self._inference, {}
        for node in nodes:
            if not isinstance(node, ast.Name) or not variable_of(node).is_global:
                continue
            if is_store(node) and not isinstance(parent(node), ast.AugAssign):
                continue
            variable = inference.exporter(module_of(node), variable_of(node).name)
            read: ast.AST = node
            for _ in range(6):
                if not variable or variable in found:
                    break
                found[variable] = read
                variable, read = self._origin(variable, read)
        return found

    def _origin(self, variable: Variable, read: ast.AST) -> tuple[Variable | None, ast.AST]:
        """One step from an imported name towards the global of another module that it stands for."""
        binding = variable.bindings[0]
        if not isinstance(binding, ast.alias):
            return None, read
        above = parent(read)
        for value in self._inference.assigned(binding, None):
            if isinstance(value, ModuleValue):
                while isinstance(above, ast.Attribute) and (
                    below := self._inference.imports.submodule(value.stem, above.attr)
                ):
                    value, above = ModuleValue(below), parent(above)
                module = self._inference.imports.module_at(value.stem)
                if module and isinstance(above, ast.Attribute):
                    return self._inference.exporter(module, above.attr), above
                return None, read
        stem = self._inference.imports.imported_stem(binding)
        source = stem and self._inference.imports.module_at(stem)
        return self._inference.exporter(source, binding.name) if source else None, read

    def changes(self, variable: Variable) -> list[ast.AST]:
        """Every node that rebinds this global or changes its object in place."""
        if variable not in self._changes:
            references = self._inference.references
            found = [*variable.bindings, *references.stores_from_outside(variable)]
            if not all(isinstance(binding, Definition | ast.alias) for binding in variable.bindings):
                found += mutations(self._inference, variable)
            self._changes[variable] = found
        return self._changes[variable]

    def _globals(
        self, launch: Launch, code: dict[Scope, Scope | None], nodes: list[ast.AST]
    ) -> Iterator[tuple[object, Culprit]]:
        reads = (node for node in nodes if isinstance(node, ast.Name) and not closures_between(node, variable_of(node)))
        for variable, read in self.globals_read(reads).items():
            changes = self.changes(variable)
            if any(
                _runs_in(change, code) and not mutation_of(read) and self._sets_up(change, launch) for change in changes
            ):
                continue
            if any(_runs_in(change, code) and change in variable.bindings for change in changes):
                continue  # The worker sets it for itself.
            if mutation_of(read) or any(_runs_in(change, code) for change in changes):
                changes = [change for change in changes if change in variable.bindings]
            missed = [change for change in changes if self._only_in_parent(change, launch, variable)]
            if not missed:
                continue
            change = min(missed, key=lambda node: (str(module_of(node).path), start_of(node)))
            steps = _steps(read, f"`{variable.name}` is read here, in a worker", launch)
            if isinstance(change, Definition) and guard_of(change) and scope_of(change).kind == "module":
                kind = "class" if isinstance(change, ast.ClassDef) else "function"
                yield change, Culprit(Code.DEFINED_UNDER_GUARD, change, f"{kind} `{change.name}`", steps=steps)
            else:
                yield (
                    variable,
                    Culprit(Code.PARENT_ONLY_GLOBAL, change, f"`{variable.name}`", steps=steps, variable=variable),
                )

    def _sets_up(self, change: ast.AST, launch: Launch) -> bool:
        """Whether a change is the pool initializer's doing."""
        initializers = self._graph.worker_entries(launch.site) if launch.site.row.initializer else []
        return _runs_in(change, self._graph.closure(initializers))

    def _only_in_parent(self, change: ast.AST, launch: Launch, variable: Variable | None = None) -> bool:
        """Whether a change comes before the launch, in code that a worker does not repeat when it imports."""
        if scope_of(change).enclosing_function.kind == "module" and not guard_of(change):
            return False
        ways = self._graph.callers_of(change)
        # A loader starts its workers anew in each epoch, often from code that is out of sight.
        is_loader = launch.site.row.starts == "iteration"
        launch_points = launch.launch_points[:1] if launch.site.row.starts == "call" else launch.launch_points
        for point in launch_points or [launch.site.call]:
            launching = self._graph.callers_of(point)
            for first in ways:
                home = scope_of(first).enclosing_function
                if home.kind == "module" and not guard_of(first):
                    continue
                for second in launching:
                    if (
                        scope_of(second).enclosing_function is home
                        and first is not second
                        and _can_precede(first, second, is_loader)
                    ):
                        return True
        if not variable or change not in variable.bindings or module_of(change) is not module_of(launch.site.call):
            return False
        # Nothing is seen to call it, as with a plugin's hook; but nothing else would ever give the global a value.
        return (
            len(ways) == 1
            and scope_of(change).enclosing_function.kind == "function"
            and not _has_value_on_import(variable)
        )

    def _logging(
        self, launch: Launch, code: dict[Scope, Scope | None], nodes: list[ast.AST]
    ) -> Iterator[tuple[object, Culprit]]:
        quiet = [
            node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("info", "debug")
        ]
        writer = next((call for call in quiet if self._does(call, "logs")), None)
        if not writer:
            return
        setups = self._logging_setups()
        if any(_runs_in(setup, code) or self._runs_on_import(setup) for setup in setups):
            return
        for setup in setups:
            if self._only_in_parent(setup, launch):
                yield (
                    setup,
                    Culprit(
                        Code.PARENT_ONLY_LOGGING, setup, "logging", steps=_steps(writer, "a worker logs here", launch)
                    ),
                )
                return

    def _logging_setups(self) -> list[ast.Call]:
        program = self._inference.program
        found = []
        for name in sorted(
            program.catalog.last_names(row for row in program.catalog.all(Effect) if row.does.value == "logging")
        ):
            for module in program.mentioning(Mention.READ.of(name)):
                calls = [call for node in module.attributes(name) if isinstance(call := parent(node), ast.Call)]
                found += [call for call in calls if self._does(call, "logging")]
        return found

    def _does(self, call: ast.Call, effect: str) -> bool:
        catalog = self._inference.catalog
        return any(
            row.does.value == effect for path in self._inference.calls.paths(call) for row in catalog.rows(Effect, path)
        )

    def _runs_on_import(self, node: ast.AST) -> bool:
        return any(
            scope_of(way).enclosing_function.kind == "module" and not guard_of(way)
            for way in self._graph.callers_of(node)
        )

    def _patches(
        self, launch: Launch, code: dict[Scope, Scope | None], nodes: list[ast.AST]
    ) -> Iterator[tuple[object, Culprit]]:
        """An attribute of a class or of a library's module that the parent replaces and a worker reads."""
        reads = [node for node in nodes if isinstance(node, ast.Attribute) and not is_store(node)]
        for name in dict.fromkeys(node.attr for node in reads):
            for store, owner in self._patches_of(name):
                read = next((node for node in reads if node.attr == name and self._reads_from(node, owner)), None)
                repeated = any(_runs_in(other, code) for other, _ in self._patches_of(name))
                if read and not repeated and self._only_in_parent(store, launch):
                    steps = _steps(read, f"`{name}` is read here, in a worker", launch)
                    yield store, Culprit(Code.PARENT_ONLY_PATCH, store, f"`{brief(store)}`", steps=steps)

    def _patches_of(self, name: str) -> Iterator[tuple[ast.Attribute, ClassValue | Library]]:
        for module in self._inference.program.mentioning(Mention.SET_FROM_OUTSIDE.of(name)):
            for store in [
                node for node in module.attributes(name, Mention.SET_FROM_OUTSIDE) if isinstance(node.ctx, ast.Store)
            ]:
                for owner in self._inference.values(store.value) if _is_rooted_at_definition(store) else ():
                    if isinstance(owner, ClassValue) or (
                        isinstance(owner, Library) and not owner.node and owner.path != "sys"
                    ):
                        yield store, owner

    def _reads_from(self, read: ast.Attribute, owner: ClassValue | Library) -> bool:
        for value in self._inference.values(read.value):
            cls = getattr(value, "cls", None) or getattr(value, "scope", None)
            if value == owner or (
                isinstance(owner, ClassValue) and cls and owner.scope in self._inference.classes.lineage(cls)
            ):
                return True
        return False


def _is_rooted_at_definition(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and all(
        isinstance(item, ast.ClassDef | ast.alias) for item in variable_of(node).bindings
    )


def _runs_in(node: ast.AST, code: dict[Scope, Scope | None]) -> bool:
    return any(scope in code for scope in scope_of(node).chain())


def _can_precede(first: ast.AST, second: ast.AST, loosely: bool) -> bool:
    home = scope_of(first).enclosing_function
    if isinstance(home.node, ast.Lambda):
        return False
    graph = graph_of(home)
    return graph.can_follow(first, second) or (loosely and graph.point(first) is graph.point(second))


def _has_value_on_import(variable: Variable) -> bool:
    on_import = (binding for binding in variable.bindings if scope_of(binding).enclosing_function.kind == "module")
    return any(
        getattr(getattr(parent(binding), "value", binding), "value", binding) is not None for binding in on_import
    )


def _steps(node: ast.AST, text: str, launch: Launch) -> tuple[Step, ...]:
    call = launch.site.call
    started = Step(module_of(call).locate(call), f"workers come from {brief(call.func)}(...)")
    return started, Step(module_of(node).locate(node), text)
