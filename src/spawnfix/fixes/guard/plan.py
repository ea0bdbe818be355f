"""SF201: which top-level statements go under a main guard, and which stay outside because a worker needs them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Launch, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes.initializer import plan as initializer
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.fixes.shared.script.footprints import Footprints
from spawnfix.fixes.shared.script.keeper import Keeper, Unrepeatable
from spawnfix.fixes.shared.script.repetition import Effects, is_declaration
from spawnfix.fixes.shared.script.settings import InterpreterState
from spawnfix.fixes.shared.script.workers import WorkerCode, may_be_sent, sent_to
from spawnfix.models.conventions import conventions
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    is_docstring,
    is_guard,
    module_of,
    own_scope,
    scope_of,
    top_statement,
)
from spawnfix.syntax.scopes import Scope, Variable

_WINDS_DOWN = ("close", "join", "terminate", "shutdown")


@dataclass(eq=False)
class AddGuard(Plan):
    phase: ClassVar[Phase] = Phase.GUARD

    runs: list[list[ast.stmt]]
    """Each gets a guard of its own."""


def plan(queries: Queries, culprit: Culprit) -> Plan:
    _refuse_if_imported(queries, culprit.module)
    return AddGuard(culprit, _Script(queries, culprit.module).runs())


def _refuse_if_imported(queries: Queries, module: Module) -> None:
    remedy = "start the workers in a function, not on import, and let the main script call it under its guard"
    if module.path.stem == "__init__":
        raise Declined("a package's __init__.py is only ever imported, so guarded code would never run", remedy)
    for place in (*queries.imports.importers(module), *queries.imports.loaders(module)):
        user = module_of(place)
        raise Declined(
            f"{user.path.name} imports this file ({user.cite(place)}) and would miss what is guarded", remedy
        )
    has_tests = any(getattr(node, "name", "").lower().startswith("test") for node in module.tree.body)
    if module.path.stem == "conftest" or (has_tests and module.path.stem in conventions().test_files):
        raise Declined("a test runner imports this file and would miss what is guarded", "start the workers in a test")


class _Script:
    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self._module = module
        self._body = module.tree.body
        self._footprints = Footprints(queries, module)
        self._effects = Effects(queries)
        self._places = self._find_launches()
        self._launching = {self._index(node) for node in queries.unguarded_launches(module)}
        self._last = max(index for indexes in self._places.values() for index in indexes)
        self._code: dict[Launch, WorkerCode] = {}
        self._captured: set[Variable] = set()
        for launch, entries in sent_to(queries, module, self._places).items():
            self._code[launch] = WorkerCode(queries, self._footprints, module, self._without_closures(entries))
        in_workers = [node for code in self._code.values() for node in code.nodes]
        self._refuse_lookups(in_workers)
        self._keeper = Keeper(module, self._footprints, self._effects, self._launching, in_workers)
        self._state = InterpreterState(queries, self._effects, self._keeper, in_workers)
        self._kept: set[int] = set()
        self._pinned: set[int] = set()
        """Statements that must move, or a worker would see them change a global that it needs."""

    def _index(self, node: ast.AST) -> int:
        return self._body.index(top_statement(node))

    def _find_launches(self) -> dict[Launch, set[int]]:
        """The statements at which each launch may start workers, whether or not they are guarded already."""
        found: dict[Launch, set[int]] = {}
        for launch in self._queries.launches():
            starts = [
                node for node in launch.launch_points if last_name(getattr(node, "func", node)) not in _WINDS_DOWN
            ]
            if places := self._top_level(starts):
                found[launch] = places
            elif places := self._top_level([launch.site.call, *launch.launch_points]):
                found[launch] = set(range(min(places), len(self._body)))
        return found

    def _top_level(self, nodes: Iterable[ast.AST]) -> set[int]:
        ways = (way for node in nodes for way in self._queries.call_graph.callers_of(node))
        return {self._index(way) for way in ways if scope_of(way).enclosing_function is self._module.scope}

    def _without_closures(self, entries: list[Scope]) -> Iterator[Scope]:
        """A function that script code makes takes the script's variables along, so it needs only what it calls."""
        for scope in entries:
            is_made_by_script = scope.kind == "function" and not scope.owner and scope.outer is self._module.scope
            if not is_made_by_script or is_declaration(top_statement(scope.node)):
                yield scope
                continue
            for variable in self._queries.parent_state.globals_read(self._queries.call_graph.nodes(scope)):
                definitions = [binding for binding in variable.bindings if isinstance(binding, Definition)]
                yield from (own_scope(node) for node in definitions if is_declaration(top_statement(node)))
                self._captured.add(variable)

    def _refuse_lookups(self, nodes: list[ast.AST]) -> None:
        for node in nodes:
            if (
                isinstance(node, ast.Name)
                and node.id == "globals"
                and module_of(node) is self._module
                and any(not is_declaration(statement) for statement in self._body[: min(self._launching)][1:])
            ):
                raise Declined(
                    f"workers call globals() ({self._module.cite(node)}), so what they need cannot be told",
                    "add the guard yourself, and leave the globals that workers look up outside it",
                )

    def runs(self) -> list[list[ast.stmt]]:
        self._keep_needed()
        self._keep_state()
        self._keep_declarations()
        self._keep_trivial()
        return [[self._body[index] for index in run] for run in self._moved()]

    def _moved(self) -> list[list[int]]:
        def moves(index: int) -> bool:
            is_guarded = is_guard(self._body[index]) and index not in self._launching
            return index not in self._kept and not is_guarded

        return [list(run) for is_moved, run in groupby(range(len(self._body)), moves) if is_moved]

    def _keep_needed(self) -> None:
        readers: dict[Variable, list[Launch]] = defaultdict(list)
        for launch, code in self._code.items():
            for variable in code.reads():
                readers[variable].append(launch)
        failed: dict[Variable, Unrepeatable] = {}
        late: dict[int, Variable] = {}
        for variable, launches in readers.items():
            places = {index for launch in launches for index in self._places[launch]}
            try:
                self._kept |= self._keeper.for_launches(variable, places)
                late |= {index: variable for index in self._keeper.changers[variable] if index > max(places)}
            except Unrepeatable as error:
                failed[variable] = error
        if conflicts := self._kept & late.keys():
            index = min(conflicts)
            raise self._refusal(late[index], Unrepeatable(self._body[index], "changes it between launches"))
        self._pinned |= late.keys()
        for variable, obstacle in failed.items():
            self._hand_over(variable, readers[variable], obstacle)
        for variable in sorted(self._captured - readers.keys(), key=lambda variable: variable.name):
            changers = self._keeper.changers[variable]
            if (
                changers
                and not self._try(changers, self._is_light)
                and (self._kept.isdisjoint(changers) or not self._try(changers))
            ):
                self._pinned |= set(changers) - self._kept

    def _hand_over(self, variable: Variable, launches: list[Launch], obstacle: Unrepeatable) -> None:
        """Leaves a global to the rules that meet it once the guard is there."""
        parent_state, graph = self._queries.parent_state, self._queries.call_graph
        changers, changes = self._keeper.changers[variable], parent_state.changes(variable)
        if len(self._top_level(variable.bindings)) > 1 and changers[0] < min(self._launching):
            self._try(changers[:1], self._is_trivial)  # a default, such as None
        moving = set(changers) - self._kept
        self._pinned |= moving
        if variable.scope.module is not self._module:
            return  # The guard is right all the same, and the next analysis reports another module's state.
        if all(isinstance(item, Definition) and top_statement(item) is not item for item in variable.bindings):
            return  # A definition in the midst of script code is lifted out of the guard.
        nodes = [node for each in launches for scope in parent_state.worker_code(each) for node in graph.nodes(scope)]
        # The analysis takes a global that workers change for their own, so it would not report these.
        by_workers = set(changes).intersection(nodes)
        reported = self._top_level(variable.bindings if by_workers else changes)
        is_seen = variable in parent_state.globals_read(nodes) and not moving.isdisjoint(reported)
        if not is_seen or not by_workers.isdisjoint(variable.bindings):
            raise self._refusal(variable, obstacle)
        try:
            initializer.handovers(self._queries, variable, launches)
        except Declined:
            raise self._refusal(variable, obstacle) from None

    def _refusal(self, variable: Variable, obstacle: Unrepeatable) -> Declined:
        place, name = self._module.cite(obstacle.node), variable.name
        return Declined(
            f"workers need `{name}` and cannot make it again for themselves: {place} {obstacle.why}",
            f"pass `{name}` to the workers as an argument, or on the object that they get; then run spawnfix again",
        )

    def _try(self, indexes: Iterable[int], accepts: Callable[[int], bool] = lambda index: True) -> bool:
        """Keeps these statements, if all that they need can be kept too."""
        with suppress(Unrepeatable):
            wanted = set(indexes)
            found = self._keeper.closure(wanted)
            if found.isdisjoint(self._pinned) and all(map(accepts, found - self._kept)):
                self._kept |= found
                return True
        return False

    def _is_trivial(self, index: int) -> bool:
        return is_declaration(self._body[index]) or self._effects.is_trivial(self._body[index])

    def _is_light(self, index: int) -> bool:
        """Trivial, or a part of parsing the command line."""
        calls = self._keeper.footprints[index].calls
        paths = [path for call in calls for path in self._effects.paths(call)]
        return self._is_trivial(index) or any(path.startswith(("argparse.", "optparse.")) for path in paths)

    def _keep_state(self) -> None:
        for launch, code in self._code.items():
            for generator in self._state.inherited_generators(launch, code.nodes):
                try:
                    self._kept |= self._keeper.for_generator(generator, min(self._places[launch]))
                except Unrepeatable as obstacle:
                    raise Declined(
                        f"workers draw from the seeded {generator} generator and cannot bring it to the same state: "
                        f"{self._module.cite(obstacle.node)} {obstacle.why}",
                        "seed the generator in the worker; then run spawnfix again",
                    ) from None
        for index in range(self._last):
            match self._state.importance(index):
                case "needed":
                    self._try([index])
                case "possible":
                    self._try([index], lambda other: other == index or self._is_trivial(other))  # noqa: B023

    def _keep_declarations(self) -> None:
        declarations = [index for index, statement in enumerate(self._body) if is_declaration(statement)]
        trailing = [self._body[index] for index in declarations if index > self._last]
        if not any(isinstance(node, Definition) and may_be_sent(node) for node in trailing):
            declarations = [index for index in declarations if index <= self._last]
        for index in declarations:
            self._try([index], lambda other: other == index or self._is_light(other))  # noqa: B023
        # In case one of them reaches a worker by a way that the analysis does not see.
        kept = (self._body[index] for index in sorted(self._kept))
        unsure = [own_scope(node) for node in kept if isinstance(node, Definition) and may_be_sent(node)]
        for variable in WorkerCode(self._queries, self._footprints, self._module, unsure).reads():
            changers = self._keeper.changers[variable]
            if changers and changers[-1] < min(self._launching):
                self._try(changers, self._is_light)

    def _keep_trivial(self) -> None:
        """A run of constants needs no guard, and the constants at the top stay where readers look for them."""
        if is_docstring(self._body[0]):
            self._kept.add(0)
        first_function = next((i for i, node in enumerate(self._body) if isinstance(node, Definition)), 0)
        for run in self._moved():
            if all(map(self._is_trivial, run)) and run[-1] < self._last and self._try(run, self._is_trivial):
                continue
            for index in run:
                changed = self._keeper.footprints[index].changes
                is_constant = index < first_function or all(_is_constant(variable) for variable in changed)
                if not changed or not is_constant or index > self._last or not self._try([index], self._is_trivial):
                    break


def _is_constant(variable: Variable) -> bool:
    return variable.name.isupper() or variable.name.startswith("__") or variable.name in ("log", "logger")
