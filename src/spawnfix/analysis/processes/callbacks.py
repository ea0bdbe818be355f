"""Where a function goes that is handed on, and not called by its name."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, Origin, UseKind, View
from spawnfix.analysis.inference.calls import only_binds, slot_of
from spawnfix.analysis.inference.values import CallContext, FunctionValue, Instance
from spawnfix.models.schema import Boundary, Caller, Dispatcher
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    call_of,
    decorations,
    is_within,
    parent,
    scope_of,
)
from spawnfix.syntax.scopes import Scope

_OUT_OF_SIGHT = (UseKind.UNKNOWN, UseKind.UNMODELLED)


class Callbacks:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._handed = Answers(flow.inference.ledger, self._find_handed)

    def _find_handed(self, function: Scope) -> list[AbstractObject]:
        mentions = self._inference.references.mentions(function) if function.name != "__init__" else []
        passed = (node for node in mentions if not call_of(node) and not isinstance(parent(node), ast.Attribute))
        origins = [Origin(node) for node in passed if not function.is_property]
        wrappings = (self._inference.references.functions(call.func) for call in decorations(function.node))
        origins += [Origin(function.node, View.UNDECORATED)] if not mentions and any(wrappings) else []
        with self._inference.ledger.collecting():  # See `is_lost`.
            return list(map(self._flow.follow, origins))

    def is_lost(self, function: Scope) -> bool:
        """Whether the search for its calls was cut short."""
        return any(obj.incomplete for obj in self._handed(function))

    def calls(self, function: Scope) -> Iterator[ast.Call]:
        """Those that get it from a variable, a table or a field. Elsewhere, a closure may never have been made."""
        maker = scope_of(function.node).enclosing_function
        for call in self.later_calls(function):
            is_wrapper = any(decorations(each.node) for each in self._inference.references.functions(call.func))
            yield from [call] if maker.kind == "module" or is_within(call, maker.node) or is_wrapper else []
        yield from self._calls_of_plugin(function) if scope_of(function.node).kind == "module" else ()

    def _calls_of_plugin(self, function: Scope) -> Iterator[ast.Call]:
        """Each `plugin.name()`, where its file is loaded by a computed name."""
        inference, related = self._inference, self._inference.imports.related(function.module)
        is_loaded = any(inference.imports.possible_loaders(function.module, related))
        for use in inference.program.uses_of(function.name, related) if is_loaded else ():
            if (
                isinstance(use, ast.Attribute)
                and (call := call_of(use))
                and function in inference.references.functions(use)
            ):
                yield call

    def later_calls(self, function: Scope) -> Iterator[ast.Call]:
        wrappings = decorations(function.node)
        decorators = [each.node for call in wrappings for each in self._inference.references.functions(call.func)]
        for call in (call for obj in self._handed(function) for call, _ in obj.calls if not only_binds(call)):
            # A decorator's wrapper serves many functions. One from a library may only be called to make a wrapper.
            is_wrapping = bool(wrappings) and call in decorations(parent(call))
            if not is_wrapping and not any(is_within(call, decorator) for decorator in decorators):
                yield call

    def bringing(self, function: Scope) -> dict[ast.AST, list[ast.AST]]:
        """For each call of it within a helper, the outermost calls with which it gets there."""
        found: dict[ast.AST, list[ast.AST]] = {}
        for call, context in (each for obj in self._handed(function) for each in obj.calls):
            outermost: ast.AST = call
            while context and context.call:
                outermost, context = context.call, context.outer
            found.setdefault(call, []).extend((context and self._calls_on_receiver(context)) or [outermost])
        return found

    def _calls_on_receiver(self, method: CallContext) -> list[ast.Call]:
        """Those of a method on the one instance that keeps the function."""
        keeper = method.receiver
        if not (isinstance(keeper, Instance) and keeper.node):
            return []
        reads = self._flow.follow(Origin(keeper.node, View.INSTANCE, keeper.cls)).used(UseKind.ATTRIBUTE_READ)
        return [call for read in reads if last_name(read) == method.function.name and (call := call_of(read))]

    def taking_calls(self, function: Scope) -> list[ast.Call]:
        """Through a `partial` or a table too."""
        objects = self._handed(function)
        passed = (slot_of(node) for obj in objects for node, _ in obj.seen if isinstance(node, ast.expr))
        calls = [call for call, _ in filter(None, passed)]
        uses = (use for obj in objects for edge in obj.holders for use in edge.holder.used(*_OUT_OF_SIGHT))
        calls += (use for use in uses if isinstance(use, ast.Call))
        return list(filter(self.is_out_of_sight, dict.fromkeys(calls)))

    def is_out_of_sight(self, call: ast.Call) -> bool:
        """False for the project's own callee, a builtin, and a call that a model shows to keep or run its argument."""
        catalog, callees = self._inference.catalog, self._inference.calls.callees(call)
        paths = [path for path in self._inference.calls.paths(call) if not path.startswith("builtins.")]
        if not callees or any(catalog.rows(Dispatcher, path) for path in paths):
            return True
        return not all(any([*catalog.rows(Caller, path), *catalog.rows(Boundary, path)]) for path in paths)

    def registrations(self, function: Scope) -> Iterator[tuple[ast.expr, ast.expr]]:
        """Each `@app.route(...)` or `cli.add_command(function)`, with the object that it is a method of."""
        methods = [getattr(node, "func", node) for node in getattr(function.node, "decorator_list", ())]
        methods += (call.func for call in self.taking_calls(function))
        for method in (method for method in methods if isinstance(method, ast.Attribute)):
            owners = self._inference.values(method.value)
            if any(isinstance(owner, FunctionValue) or getattr(owner, "node", None) for owner in owners):
                yield method, method.value
