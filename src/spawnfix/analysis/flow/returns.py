"""Forward flow out of a function, by `return` or `yield`, to those who call it."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import (
    AbstractObject,
    State,
    UseKind,
    Verb,
    View,
)
from spawnfix.analysis.inference.fixtures import requests_for
from spawnfix.analysis.inference.operators import OPERATORS
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    STATE,
    CallContext,
    Instance,
    attribute_field,
    context_for,
)
from spawnfix.syntax.nodes import (
    decorations,
    decorator_names,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_RUN_BY_SYNTAX = ("__getitem__", "__enter__", "__iter__", "__next__")


class ReturnFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference
        self._returned: set[tuple[AbstractObject, Scope, CallContext | None]] = set()

    def returned(self, state: State, node: ast.AST) -> None:
        function = scope_of(node).enclosing_function
        self._return(state, function)
        self._give_to_tests(state, function)
        if function.receiver and "cached_property" in decorator_names(function.node):  # Its object keeps the result.
            for owner in self._inference.assigned(function.receiver, context_for(function, state.context)):
                for holder in self._heap.of_value(owner):
                    self._heap.store(state.via(Verb.KEPT, function.node), holder, attribute_field(function.name), node)
        is_from_self = state.context is not None and state.context.function is function
        if function.owner and function.name == "__getstate__" and not is_from_self:
            for holder in self._search.instances.by_hook(function.owner):
                self._heap.store(state.via(Verb.RETURNED, function.node), holder, STATE, node)

    def _give_to_tests(self, state: State, function: Scope) -> None:
        for parameter in requests_for(self._inference, function):
            self._search.assign(state.via(Verb.RETURNED, function.node).within(None), parameter)

    def yielded(self, state: State, node: ast.AST, above: ast.AST) -> None:
        function = scope_of(node).enclosing_function
        self._give_to_tests(state, function)
        generator = self._heap.object(
            function.node, state.context, View.GENERATOR, lambda made: self._return(made, function)
        )
        if isinstance(above, ast.YieldFrom):
            state.obj.use(UseKind.ITERATED, node)
            self._search.containers.iterate(state, lambda item, _: self._heap.store(item, generator, ANY_ITEM, above))
        else:
            self._heap.store(state, generator, ANY_ITEM, above)

    def _return(self, state: State, function: Scope) -> None:
        context, onward = state.context, state.via(Verb.RETURNED, function.node)
        is_own = context is not None and context.function is function
        if context and is_own and context.call:
            self._search.reach(onward.within(context.outer), context.call)
            return
        if function.kind == "module" or (state.obj, function, context) in self._returned:
            return
        self._returned.add((state.obj, function, context))
        if context and is_own:  # It came from `self`, so it goes to those who call the method on that object.
            self._search.instances.returned(context, onward)
            if not isinstance(context.receiver, Instance) or context.receiver.node:
                return
        state.obj.use(UseKind.RETURNED, function.node)
        if not is_own or self._search.is_cautious:
            self._return_to_all(onward, function)

    def _return_to_all(self, state: State, function: Scope) -> None:
        if function.is_property:
            for load in self._search.variables.loads(variable_of(function.node)):
                self._search.reach(state.within(None), load)
        elif function.owner and (function.name in OPERATORS or function.name in _RUN_BY_SYNTAX):
            self._search.instances.returned_by_any(function, state)
        elif function.owner and function.name == "__call__":
            self._heap.yielded_by(self._search.instances.any_of(function.owner), state)
        else:
            self._heap.yielded_by(self._heap.definition(function, state.context), state)
            if decorations(function.node) and scope_of(function.node).kind == "module":
                self._heap.yielded_by(self._heap.undecorated(function), state)
