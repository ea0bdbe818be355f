"""What the parent runs before a launch, and a spawned worker does not run again when it imports the program."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import replace
from functools import cached_property

from spawnfix.analysis.effects.effects import Effects, Part
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.late_imports import LateImports
from spawnfix.analysis.effects.workers import WorkerCode
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.handlers import may_catch
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch
from spawnfix.models.schema import Boundary, Caller, Does, Effect, Row
from spawnfix.results import Step
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    brief,
    end_of,
    given_to,
    guard_of,
    is_guard,
    is_within,
    module_of,
    parent,
    scope_of,
    start_of,
    statement_of,
    top_statement,
)
from spawnfix.syntax.scopes import Scope, Variable

_WORKERS_ERRORS = (NameError, AttributeError, RecursionError)
"""The classes of what a worker raises that lacks a name or a deep stack."""


class Parent:
    """The two sides of one launch."""

    def __init__(
        self,
        inference: Inference,
        effects: Effects,
        graph: CallGraph,
        launch: Launch,
        worker: WorkerCode,
        guarded: Collection[ast.stmt],
        related: Set[Module],
    ) -> None:
        """`guarded` has top-level statements to be taken as if they stood under a main guard.

        Only scripts and other code in the `related` files count.
        """
        self.inference = inference
        self.effects = effects
        self.graph = graph
        self.launch = launch
        self.worker = worker
        self.guarded = guarded
        self.related = related

    @cached_property
    def starting(self) -> list[ast.AST]:
        """The nodes that start the workers."""
        launch = self.launch
        points = launch.launch_points
        if launch.site.row.starts == "call":  # An executor starts its workers with the first task.
            points = [launch.site.call, *(task.call for task in launch.tasks if launch.site.row.lazy)]
        return [*points] or [launch.site.call]

    @cached_property
    def launching(self) -> list[ast.AST]:
        """Those, and every call that leads to one."""
        ways = (way for point in self.starting for way in self.graph.callers_in_parent(point))
        return [way for way in dict.fromkeys(ways) if module_of(way) in self.related]

    @cached_property
    def scripts(self) -> list[Module]:
        """The files whose top-level code leads to the launch."""
        found = [*scripts_of(self.graph, self.launch), *(home.module for home in self._open if home.kind == "module")]
        return [script for script in dict.fromkeys(found) if script in self.related]

    @cached_property
    def _open(self) -> list[Scope]:
        """The code that hands a launching function out of sight, or leads there. All of it may run first."""
        return self._leading_to(self.graph.takers.of)

    @cached_property
    def _before_hooks(self) -> list[Scope]:
        """The same, for a method that a framework may call. Only its changes count, as it has most of a program."""
        return self._leading_to(self.graph.takers.frameworks)

    def _leading_to(self, places: Callable[[Scope], Iterable[ast.AST]]) -> list[Scope]:
        graph, imports = self.graph, self.inference.imports
        roots = (home for home in self._launching_in if home.kind == "function" and not graph.is_called(home))
        found: dict[Scope, None] = {}
        for ways in (graph.callers_of(place) for root in roots for place in places(root)):
            tops = [way for way in ways if scope_of(way).enclosing_function.kind == "module"]
            if not tops or not all(map(self._is_unguarded, tops)):
                found |= {scope_of(way).enclosing_function: None for way in ways if not self._is_unguarded(way)}
            for home in map(module_of, filter(self._is_unguarded, tops)):  # Whichever script imports it goes on.
                users = (user for user in self.related if home in imports.loaded_by(user))
                found |= {user.scope: None for user in users if any(map(is_guard, user.outer.statements))}
        return [home for home in found if home.module in self.related]

    def is_on_import(self, node: ast.AST) -> bool:
        """Whether it is top-level code that a worker runs too."""
        if scope_of(node).enclosing_function.kind != "module" or guard_of(node):
            return False
        if workers_skip(module_of(node)):  # Its imports and definitions go along when its code is moved.
            return isinstance(node, ast.alias | Definition) or scope_of(node).kind == "class"
        return top_statement(node) not in self.guarded and not self._late.in_parent_only(module_of(node))

    def runs_on_import(self, node: ast.AST) -> bool:
        return any(self.is_on_import(way) and not self.graph.dispatches.is_loop(way) for way in self.ways_to(node))

    def ways_to(self, node: ast.AST) -> list[ast.AST]:
        """The node, and the calls and late imports by which the parent itself may come to it."""
        callers = self.graph.callers_of(node)
        found, reached = [node], {scope_of(node).enclosing_function}
        for way, inner in callers.items():
            if inner and scope_of(inner).enclosing_function in reached and not self._is_in_worker(way):
                found.append(way)
                reached.add(scope_of(way).enclosing_function)
        tops = (way for way in found if scope_of(way).enclosing_function.kind == "module" and not guard_of(way))
        modules = dict.fromkeys(map(module_of, tops))
        late = [
            alias for module in modules for alias in self._late.in_parent_only(module, module is not module_of(node))
        ]
        return found + [way for alias in late for way in self.graph.callers_of(alias)]

    def _is_in_worker(self, call: ast.AST) -> bool:
        launch = real_call(call)
        paths = self.inference.calls.paths(launch) if launch else []
        catalog = self.inference.catalog
        rows = [row for path in paths for row in catalog.rows(Boundary, path) if row.runs]
        may_use_threads = any(catalog.rows(Caller, path) and not catalog.rows(Boundary, path) for path in paths)
        if not launch or not rows or may_use_threads:
            return False
        return not (rows[0].starts == "start" and self.graph.is_run_directly(launch))

    def _is_unguarded(self, node: ast.AST) -> bool:
        is_top = scope_of(node).enclosing_function.kind == "module"
        return is_top and not guard_of(node) and top_statement(node) not in self.guarded

    @cached_property
    def _late(self) -> LateImports:
        return LateImports(self.inference, self.graph, self.worker, self.related, self.scripts, self._is_unguarded)

    def is_loaded_late(self, module: Module) -> bool:
        """Whether the parent imports it only once it has begun its own work."""
        return bool(self._late.in_parent(module))

    @cached_property
    def reads(self) -> dict[Variable, list[ast.AST]]:
        """Those of the workers' code, and those that a late module makes of other modules while it is imported."""
        found = {variable: list(reads) for variable, reads in self.worker.reads.items()}
        found |= {variable: reads for variable, reads in self.worker.kept.items() if self._is_kept_on_import(variable)}
        imports = self.inference.imports
        stems = (imports.imported_stem(node) for node in self.worker.nodes if isinstance(node, ast.alias))
        imported = filter(None, map(imports.module_at, filter(None, stems)))
        for module in dict.fromkeys([*(function.module for function in self.worker.functions), *imported]):
            nodes = evaluated(module.outer.statements) if self.is_loaded_late(module) else []
            for variable, reads in self.effects.variables_read(nodes).items():
                if variable.scope.module is not module:
                    found.setdefault(variable, []).extend(reads)
        return found

    def _is_kept_on_import(self, variable: Variable) -> bool:
        """Whether a worker makes its own, and is not sent the parent's."""
        function = variable.scope
        if function in self.worker.functions:
            return self.is_on_import(function.node)
        return any(map(self.is_on_import, self.graph.callers_of(function.body[0]))) if function.body else False

    def is_seeded_on_import(self, generator: str) -> bool:
        return any(row.of == generator and self.runs_on_import(call) for call, row in self.calls_doing(Does.SEED))

    def makes_draws_alike(self, call: ast.Call) -> bool:
        """A forked child seeds `random` afresh. Spawned ones that repeat this call would all draw the same numbers."""
        if not any(row.does is Does.SEED and row.of == "random" for row in self.effects.callees(call).rows):
            return False
        draws, seeds = ({row.of for _, row in self.worker.doing(does)} for does in (Does.DRAWS, Does.SEED))
        return "random" in draws - seeds and self.launch.site.row.starts != "iteration" and bool(given_to(call))

    @cached_property
    def inherited_draws(self) -> dict[str, ast.Call]:
        """For each generator at whose state a forked worker goes on, a draw from it.

        A loader seeds its workers, and a forked child seeds `random` afresh.
        """
        draws = self.worker.doing(Does.DRAWS) if self.launch.site.row.starts != "iteration" else []
        seeds = [each for each in self.worker.doing(Does.SEED) if not any(is_within(at, each[0]) for at, _ in draws)]
        found = {}
        for generator in sorted({row.of for _, row in draws} - {"random"}):
            steps, uses = ([call for call, row in calls if row.of == generator] for calls in (seeds, draws))
            if not self.is_done_first(steps, uses):
                found[generator] = uses[0]
        return found

    def sets_before_launch(self, node: ast.AST, counts_hooks: bool = True) -> bool:
        """Whether the parent alone may run the node before workers start. See `_before_hooks`."""
        if self.is_on_import(node) or module_of(node) not in self.related:
            return False
        # A loader starts its workers anew in each epoch, often from code that is out of sight.
        is_loader = self.launch.site.row.starts == "iteration"
        ways = self.ways_to(node)
        if any(way in self.decorators for way in ways) and scope_of(node).enclosing_function.is_generator:
            return True
        if self._is_before_inner_guard(ways):
            return False
        ways = [way for way in ways if not self.is_on_import(way)]
        homes = dict.fromkeys(scope_of(way).enclosing_function for way in ways)
        open_ended = [*self._open, *(self._before_hooks if counts_hooks else ())]
        if any(home in open_ended or self._prepares_test(home) for home in homes):
            return True
        dispatched = {call for home in homes if home.kind == "function" for call in self.graph.dispatches.of(home)}
        if any(self._dispatches[way] or way not in dispatched for way in ways if way in self._dispatches):
            return True  # An earlier event, or the group of a command.
        return any(
            _can_precede(first, second, is_loader and first is not second)
            for first in ways
            for second in self._launching_in.get(scope_of(first).enclosing_function, ())
        )

    def _is_before_inner_guard(self, ways: list[ast.AST]) -> bool:
        """Whether only a guard within a function keeps workers from launching, and they come this way too."""
        tops = [way for way in ways if scope_of(way).enclosing_function.kind == "module"]
        return bool(tops) and all(map(self.is_on_import, tops)) and self.is_guarded and not any(map(guard_of, ways))

    @cached_property
    def is_guarded(self) -> bool:
        """Whether no top-level code that workers run comes to the launch."""
        ways = (way for point in self.starting for way in self.graph.callers_of(point))
        return not any(map(self._is_unguarded, ways))

    def is_changed_after_launch(self, change: ast.AST, variable: Variable) -> bool:
        """Whether a worker, which skips the launch as it imports the script, goes on to give it a later value."""
        home = scope_of(change)
        ways = self._launching_in.get(home, ()) if home.kind == "module" and self.is_guarded else ()
        later = [way for way in ways if graph_of(home).can_follow(way, change)]
        own = (binding for binding in variable.bindings if scope_of(binding) is home)
        return any(graph_of(home).can_follow(binding, way) for binding in own for way in later)

    def may_follow(self, change: ast.AST, earlier: ast.AST) -> bool:
        """Whether some function that leads to both may come to the change afterwards."""
        for first in self.graph.callers_of(earlier):
            home = scope_of(first).enclosing_function
            ways = (way for way in self.ways_to(change) if scope_of(way).enclosing_function is home)
            if any(graph_of(home).can_follow(first, way) for way in ways):
                return True
        return False

    def _prepares_test(self, function: Scope) -> bool:
        """Whether a test runner calls it before a test that launches."""
        conventions, classes = self.inference.program.conventions, self.inference.classes
        if function.name not in conventions.test_set_up:
            return False
        tests = (home for home in self._launching_in if home.name in conventions.test_functions)
        if function.owner:
            return any(test.owner and function.owner in classes.lineage(test.owner) for test in tests)
        return any(test.module is function.module for test in tests)

    @cached_property
    def _launching_in(self) -> dict[Scope, list[ast.AST]]:
        found: dict[Scope, list[ast.AST]] = {}
        for way in self.launching:
            found.setdefault(scope_of(way).enclosing_function, []).append(way)
        return found

    @cached_property
    def _dispatches(self) -> dict[ast.AST, bool]:
        homes = (home for home in self._launching_in if home.kind == "function")
        return {call: repeats for home in homes for call, repeats in self.graph.dispatches.of(home).items()}

    @cached_property
    def set_up_code(self) -> set[Scope]:
        """What a worker runs before any work: its initializer, and the hooks that unpickle what it is given."""
        site, worker = self.launch.site, self.worker
        first = [function for function in worker.entries if function.name == "__setstate__"]
        for parameter in site.row.initializer[:1] or filter(None, [site.row.worker_init]):
            first += self.graph.worker_entries(replace(site, row=replace(site.row, runs=(parameter,))))
        return set(self.graph.closure(first))

    def is_done_first(self, steps: Collection[ast.AST], uses: Iterable[ast.AST]) -> bool:
        """Whether a worker surely passes one of these steps of its code before each of the uses."""
        sure = list(filter(self.worker.always_runs, steps))
        assignment = self.effects.definite_assignment(sure, self.worker.calls_of)
        first = (function for function in self.worker.entries if function in self.set_up_code)
        return bool(sure) and (any(map(assignment.holds_after, first)) or all(map(assignment.holds_at, uses)))

    @cached_property
    def may_hide_errors(self) -> bool:
        """Whether the code that gives workers their tasks may go on after one has failed."""
        homes = {scope_of(task.call).enclosing_function for task in self.launch.tasks}
        nodes = (node for home in homes for node in evaluated(home.body) if not self.is_on_import(node))
        return any(_takes_error(self.inference, node) for node in nodes)

    @cached_property
    def decorators(self) -> list[ast.expr]:
        """Those of the functions that lead to the launch. A context manager among them is entered on the way."""
        return [node for home in self._launching_in for node in getattr(home.node, "decorator_list", ())]

    def own_nodes(self) -> Iterator[ast.AST]:
        """Those of the very functions and scripts that lead to the launch."""
        for home in dict.fromkeys([*self._launching_in, *self._open]):
            yield from self.effects.execution.body(home) if home.kind == "function" else evaluated(home.body)

    def calls_doing(
        self, does: Does, is_wanted: Callable[[str, Effect], object] = lambda path, row: True
    ) -> list[tuple[ast.Call, Effect]]:
        """In all files that may run in one program with the launch. A path that is not wanted is not looked for."""
        program = self.inference.program
        rows = (row for row in program.catalog.all(Effect) if row.does is does)
        paths = tuple(path for row in rows for path in row.call if is_wanted(path, row))
        found = []
        for name in sorted(program.catalog.last_names([Row(paths)])):
            modules = program.mentioning(Mention.NAME.of(name)) + program.mentioning(Mention.READ.of(name))
            related = (module for module in dict.fromkeys(modules) if module in self.related)
            for call in (call for module in related for call in module.calls_of(name)):
                found += [(call, row) for row in self.effects.callees(call).rows if row.does is does]
        return found

    @cached_property
    def process_changes(self) -> list[tuple[Part, ast.AST]]:
        """Each place in the related files that names a part of the process which spawn passes on, and changes it."""
        program = self.inference.program
        tables = (row for row in program.catalog.all(Effect) if row.does is Does.READS and row.items)
        names = program.catalog.last_names(row for row in tables if row.of != "path")
        uses = (use for name in sorted(names) for use in program.uses_of(name, self.related))
        nodes = (*uses, *(call for call, _ in self.calls_doing(Does.SETS)))
        return [item for node in nodes for item in self.effects.touched_by([node]).process_changes.items()]

    @cached_property
    def sharing_on_import(self) -> set[ast.AST]:
        """The statements that make, on import, something for processes to share, if only through their calls."""
        ways = (way for call, _ in self.calls_doing(Does.SHARED) for way in self.ways_to(call))
        return {statement_of(way) for way in ways if self.is_on_import(way)}

    def steps(self, node: ast.AST, text: str) -> tuple[Step, ...]:
        """The route of a finding: the launch, then the place in the worker's code."""
        call = self.launch.site.call
        started = Step(module_of(call).locate(call), f"workers come from {brief(call.func)}(...)")
        return started, Step(module_of(node).locate(node), text)


def scripts_of(graph: CallGraph, launch: Launch) -> list[Module]:
    ways = (way for point in (launch.site.call, *launch.launch_points) for way in graph.callers_in_parent(point))
    return list(dict.fromkeys(module_of(way) for way in ways if scope_of(way).enclosing_function.kind == "module"))


def _takes_error(inference: Inference, node: ast.AST) -> bool:
    if isinstance(node, ast.ExceptHandler):
        is_broad = may_catch(inference, node, *_WORKERS_ERRORS)
        return is_broad and not any(isinstance(statement, ast.Raise) for statement in node.body)
    is_asking = isinstance(node, ast.Call) and not node.args and last_name(node.func) in ("exception", "successful")
    return is_asking or (isinstance(node, ast.keyword) and node.arg == "error_callback")


def _can_precede(first: ast.AST, second: ast.AST, loosely: bool) -> bool:
    home = scope_of(first).enclosing_function
    if isinstance(home.node, ast.Lambda):
        return False
    graph = graph_of(home)
    if graph.point(first) is graph.point(second):  # as in `run(set_up())`
        is_argument = first in evaluated([second])[1:] and not real_call(second)
        is_entered_first = isinstance(parent(first), ast.withitem) and end_of(first) <= start_of(second)
        return loosely or is_argument or is_entered_first or graph.can_follow(first, second)
    return graph.can_follow(first, second)
