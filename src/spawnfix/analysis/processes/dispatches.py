"""The calls in which a library runs a function that it has been handed: a command line, an event loop, a thread."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.values import Constant, Instance, Library
from spawnfix.analysis.processes.callbacks import Callbacks
from spawnfix.analysis.processes.picks import lookups_of
from spawnfix.models.schema import Dispatcher, Effect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    call_of,
    constant,
    is_guard,
    is_within,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


class Dispatches:
    def __init__(self, flow: Flow, callbacks: Callbacks) -> None:
        self._inference = flow.inference
        self._callbacks = callbacks
        self._rows = list(flow.inference.catalog.all(Dispatcher))
        runners = (row for row in flow.inference.catalog.all(Effect) if row.of == "code")
        self._text_runners = sorted({path.rpartition(".")[2] for row in runners for path in row.call})
        self.of = Answers(flow.inference.ledger, self._find)
        """The calls that run a function, each with whether it may run others there too."""

    def is_loop(self, node: ast.AST) -> bool:
        """Whether it serves events until the program ends."""
        paths = self._inference.calls.paths(node) if isinstance(node, ast.Call) else ()
        return any(row.repeats for path in paths for row in self._inference.catalog.rows(Dispatcher, path))

    def _find(self, function: Scope) -> dict[ast.Call, bool]:
        inference, found = self._inference, dict[ast.Call, bool]()
        owners = [owner for _, owner in self._callbacks.registrations(function)]
        for owner in owners:  # A group of commands runs one of them when it is called, and may be in another group.
            groups = inference.references.functions(owner)
            mentions = [mention for group in groups for mention in inference.references.mentions(group)]
            mentions += inference.references.loads(variable_of(owner)) if isinstance(owner, ast.Name) else ()
            found |= dict.fromkeys(filter(None, map(call_of, mentions)), False)
            owners += (
                outer for group in groups for _, outer in self._callbacks.registrations(group) if outer not in owners
            )
        for row in self._rows_for(function):
            found |= dict.fromkeys(self._calls_of(row, function), row.repeats)
        return found | dict.fromkeys(self._run_as_text(function), True)

    def _run_as_text(self, function: Scope) -> Iterator[ast.Call]:
        """As `cProfile.run("main()")` does."""
        inference, calling = self._inference, re.compile(rf"\b{re.escape(function.name)}\s*\(")
        names = self._text_runners if scope_of(function.node).kind != "function" else ()
        for call in (call for name in names for call in function.module.calls_of(name)):
            rows = (row for path in inference.calls.paths(call) for row in inference.catalog.rows(Effect, path))
            if any(row.of == "code" for row in rows):
                values = (
                    value for node in walk(call) if isinstance(node, ast.Name) for value in inference.values(node)
                )
                texts = [*map(constant, walk(call)), *(value.value for value in values if isinstance(value, Constant))]
                yield from [call] if any(calling.search(text) for text in texts if isinstance(text, str)) else []

    def guessed(self, function: Scope) -> Iterator[ast.Call]:
        """The call with which a script without a guard ends, if that may run the function."""
        yield from self._picking(function)
        yield from self._of_library(function)

    def _picking(self, function: Scope) -> Iterator[ast.Call]:
        """As `globals()[sys.argv[1]]()` does."""
        script = function.module
        calls = _last_calls(script) if not any(self._inference.imports.importers(script)) else []
        for call in (call for call in calls if isinstance(call.func, ast.Call | ast.Subscript)):
            if any(is_within(lookup, call.func) for lookup in lookups_of(self._inference, function)):
                yield call

    def _of_library(self, function: Scope) -> Iterator[ast.Call]:
        """A call of the library which has the function, or on its object."""
        inference, imports = self._inference, self._inference.imports
        libraries = _libraries(self._handed_to(function)) - sys.stdlib_module_names
        owners = {
            variable_of(owner) for _, owner in self._callbacks.registrations(function) if isinstance(owner, ast.Name)
        }
        users = imports.related(function.module) if libraries and not self.of(function) else ()
        for script in (user for user in users if function.module in imports.loaded_by(user)):
            calls = _last_calls(script) if not any(imports.importers(script)) else ()
            loops = (call for call in calls if last_name(call.func) in inference.program.conventions.main_loops)
            for call in filter(self._callbacks.is_out_of_sight, loops):
                is_given = any(isinstance(node, ast.Name) and variable_of(node) in owners for node in call.args[:1])
                if is_given or not libraries.isdisjoint(_libraries(inference.calls.paths(call))):
                    yield call

    def _handed_to(self, function: Scope) -> list[str]:
        """The paths of the calls that take it. A method may also be handed to its own library's base."""
        inference, calls = self._inference, self._callbacks.taking_calls(function)
        paths = [path for call in calls for path in inference.calls.paths(call)]
        paths += inference.classes.library_bases(function.owner) if function.owner and calls else ()
        return paths + [
            path for method, _ in self._callbacks.registrations(function) for path in inference.paths(method)
        ]

    def _rows_for(self, function: Scope) -> list[Dispatcher]:
        """Those of the libraries that it is handed to, or whose classes' hooks it overrides."""
        bases = self._inference.classes.library_bases(function.owner) if function.owner else []
        paths = self._handed_to(function)
        found = []
        for row in self._rows:
            is_hook = any(fnmatchcase(function.name, hook) for hook in row.hooks)
            theirs = bases if is_hook else () if row.hooks else paths
            found += [row] if not _libraries(row.call).isdisjoint(_libraries(theirs)) else []
        return found

    def _calls_of(self, row: Dispatcher, function: Scope) -> Iterator[ast.Call]:
        inference = self._inference
        related = inference.imports.related(function.module)
        uses = (use for name in inference.catalog.last_names([row]) for use in inference.program.uses_of(name, related))
        for call in filter(None, map(call_of, uses)):
            if not any(row in inference.catalog.rows(Dispatcher, path) for path in inference.calls.paths(call)):
                continue
            receivers = inference.values(getattr(call.func, "value", call.func))
            classes = (each.cls for each in receivers if isinstance(each, Instance))
            is_own = any(inference.classes.method(cls, function.name) is function for cls in classes)
            is_own |= row.repeats and any(isinstance(each, Library) for each in receivers)  # a server
            if is_own if row.hooks else row.repeats or call in self._callbacks.taking_calls(function):
                yield call


def _last_calls(script: Module) -> list[ast.Call]:
    """Those for an effect in its last statement, unless it has a guard."""
    statements = script.outer.statements
    is_script = not any(map(is_guard, statements)) and script.path.stem != "__init__"
    nodes = walk(statements[-1]) if is_script and statements and not isinstance(statements[-1], Definition) else ()
    return [node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)]


def _libraries(paths: tuple[str, ...] | list[str]) -> set[str]:
    return {path.partition(".")[0] for path in paths}
