"""The instances of the project's classes, and how they get into their own methods as `self`.

An instance that one call makes enters only the methods that are called on it, for as long as all of its uses are in
sight. That keeps apart `Daemon(print, [lock])` and `Daemon(queue.put, [0])`, though both run the same `run()`.
"""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import AbstractObject, Hop, Route, Sink, State, UseKind, Verb, View
from spawnfix.analysis.flow.roles import role_of
from spawnfix.analysis.inference.values import CallContext, Instance, Target
from spawnfix.syntax.nodes import decorations, module_of
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


class Instances:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference
        self._classes = search.inference.classes
        self._entered: dict[CallContext, list[AbstractObject]] = defaultdict(list)
        self._returning: set[CallContext] = set()
        self._in_sight: list[AbstractObject] = []

    def made(self, instance: Instance) -> AbstractObject:
        cls, call = instance.cls, instance.node
        assert call

        def seed(state: State) -> None:
            self._describe(state.obj, cls)
            self._search.reach(state, call)
            for context in self._inference.calls.initializer_contexts(instance):
                self._enter(state, context)
            is_open = self._search.is_cautious or self._classes.library_bases(cls)  # A base may call any method.
            self._enter_all(state, self._classes.lineage(cls), lambda method: bool(is_open) or _is_special(method))
            if not is_open:
                self._in_sight.append(state.obj)

        return self._heap.object(call, instance.context, View.INSTANCE, seed, cls)

    def open_escaped(self) -> None:
        """Lets the instances that have gone out of sight enter all of their methods."""
        escaped = [obj for obj in self._in_sight if _is_out_of_sight(obj)]
        self._in_sight = [obj for obj in self._in_sight if obj not in escaped]
        for obj in escaped:
            assert obj.cls
            self._enter_all(State(obj, None, None), self._classes.lineage(obj.cls))

    def any_of(self, cls: Scope, view: View = View.ANY_INSTANCE) -> AbstractObject:
        def seed(state: State) -> None:
            self._describe(state.obj, cls)
            members = self._members(state.obj)
            for member in members:
                self._heap.yielded_by(self._heap.definition(member), state)
                self._heap.yielded_by(self._heap.undecorated(member), state)
            self._enter_all(state, dict.fromkeys(base for member in members for base in self._classes.lineage(member)))

        return self._heap.object(cls.node, None, view, seed, cls)

    def by_hook(self, cls: Scope) -> list[AbstractObject]:
        """Every instance of a class, in groups that pickle alike: a subclass's other base may have a `__getstate__`."""
        hook = functools.cache(self._classes.state_hook)
        family = dict.fromkeys([cls, *self._classes.descendants(cls)])
        heads = [
            member
            for member in family
            if not any(base in family and hook(base) is hook(member) for base in self._classes.bases(member))
        ]
        return [self.any_of(cls)] if len(heads) < 2 else [self.any_of(head, View.ALIKE_INSTANCES) for head in heads]

    def _members(self, obj: AbstractObject) -> list[Scope]:
        """The classes that its instances may have."""
        assert obj.cls
        below = self._classes.descendants(obj.cls) if obj.is_any_instance else []
        if obj.view is View.ALIKE_INSTANCES:
            hook = self._classes.state_hook(obj.cls)
            below = [cls for cls in below if self._classes.state_hook(cls) is hook]
        return [obj.cls, *(cls for cls in below if cls.module in self._search.files)]

    def methods_named(self, obj: AbstractObject, name: str, after: Scope | None = None) -> tuple[Scope, ...]:
        """What `obj.name` may run. `after` is the class whose `super()` it is looked up on."""
        return self._search.flow.instance_methods((obj.cls, obj.is_any_instance, name, after)) if obj.cls else ()

    def call(self, state: State, name: str, result: ast.AST, after: Scope | None = None) -> None:
        """Follow the instance into its method. What that takes from `self` and returns comes out at `result`."""
        for method in self.methods_named(state.obj, name, after):
            self.run(state, method, lambda value: self._search.reach(value.within(state.context), result))
            if isinstance(result, ast.Call) and decorations(method.node):
                receiver = self._context(state.obj, method).receiver
                self._search.calls.into_wrappers(state, result, Target(method, receiver, 1))

    def results(self, state: State, name: str, reader: Callable[[State], None]) -> None:
        """Hands `reader` what the instance's method of this name returns."""
        for method in self.methods_named(state.obj, name):
            self.run(state, method, lambda value: reader(value.within(state.context)))

    def run(self, state: State, method: Scope, reader: Callable[[State], None]) -> None:
        self.enter(state, method)
        self._heap.read_results(self._heap.method(self._context(state.obj, method)), reader)

    def returned(self, context: CallContext, result: State) -> None:
        """A method returns something that it took from `self`."""
        self._heap.yielded_by(self._heap.method(context), result)
        self._returning.add(context)
        for obj in self._entered[context]:
            self._search.receivers.wake(obj, context.function.name)

    def returned_by_any(self, method: Scope, result: State) -> None:
        """For a method that syntax runs. No code names it, so its callers are found by following the instances."""
        assert method.owner
        self._heap.yielded_by(self._heap.method(self._context(self.any_of(method.owner), method)), result)

    def enter(self, state: State, method: Scope) -> None:
        # An instance has entered `__init__` with the arguments that it was made with.
        if method.name != "__init__" or state.obj.view is not View.INSTANCE:
            self._enter(state, self._context(state.obj, method))

    def _context(self, obj: AbstractObject, method: Scope) -> CallContext:
        assert obj.cls and method.owner
        if isinstance(obj.node, ast.Call):
            receiver = Instance(obj.cls, obj.node, obj.context)
        else:
            receiver = Instance(obj.cls if method.owner in self._classes.lineage(obj.cls) else method.owner)
        return self._inference.calls.context(None, Target(method, receiver, 1), None)

    def _enter_all(
        self, state: State, classes: Iterable[Scope], wanted: Callable[[Scope], bool] = lambda method: True
    ) -> None:
        for method in (method for cls in classes for method in cls.methods):
            # A shallow copy counts as the original. To follow its making would mix the class's instances up.
            if method.receiver and not method.takes_class and method.name != "__copy__" and wanted(method):
                self.enter(state, method)

    def _enter(self, state: State, context: CallContext) -> None:
        if context.function.receiver and state.obj not in self._entered[context]:
            self._entered[context].append(state.obj)
            if context in self._returning:
                self._search.receivers.wake(state.obj, context.function.name)
            self._search.worklist.add(self._search.assign, state.within(context), context.function.receiver)

    def _describe(self, obj: AbstractObject, cls: Scope) -> None:
        obj.role = role_of(cls, self._inference)
        for site in self._search.sites.sending_instances(cls):
            if module_of(site.call) in self._search.files:
                obj.sinks.append(Sink(site, Route(None, Hop(Verb.PICKLED, site.call))))


def _is_special(method: Scope) -> bool:
    """Python itself calls these."""
    return method.name.startswith("__") and method.name.endswith("__")


def _is_out_of_sight(instance: AbstractObject) -> bool:
    """Whether code that the search does not see may have it, or something that keeps it."""
    found = [instance]
    for obj in found:
        is_shared = any(variable.is_global and not variable.scope.module.is_notebook for variable in obj.variables)
        if obj.is_foreign or is_shared or obj.used(UseKind.UNKNOWN, UseKind.RETURNED):
            return True
        found += [edge.holder for edge in obj.holders if edge.holder not in found]
    return False
