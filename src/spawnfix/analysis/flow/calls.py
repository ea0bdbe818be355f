"""Forward flow at a call, where the object that is followed is the callee or an argument."""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict
from typing import TYPE_CHECKING

from spawnfix.analysis import limits
from spawnfix.analysis.flow.objects import AbstractObject, Sink, State, UseKind, Verb
from spawnfix.analysis.inference.calls import accepts, parameters_taking, real_call
from spawnfix.analysis.inference.operators import OperatorCall
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    GUESSED,
    INSIDE,
    CallContext,
    Callee,
    Field,
    FieldKind,
    FieldsTarget,
    Instance,
    PickedByName,
    Target,
    attribute_field,
)
from spawnfix.models.schema import Slot
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Definition, decorations, parent, positional, variable_of
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


class CallFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference
        self._contexts: dict[Scope, set[CallContext]] = defaultdict(set)
        self._awaiting: set[tuple[CallContext, ast.Call, CallContext | None]] = set()

    def called(self, state: State, call: ast.Call) -> None:
        obj = state.obj
        obj.calls.append((call, state.context))
        self._heap.read_results(obj, lambda result: self._search.reach(result.within(state.context), call))
        if obj.makes_instances and not isinstance(obj.node, ast.ClassDef):
            self._search.members.instance_at(state, call)
        self._search.instances.call(state, "__call__", call)
        if not real_call(call):
            self._search.library.receiver(state, "", call)

    def spread(self, state: State, call: ast.Call, start: int | None, each: bool = False) -> None:
        """The object is unpacked into arguments: by `*` from position `start`, or else by `**`."""

        def by_keyword(item: State, key: Field) -> None:
            # An item under a computed key matches no named parameter, only a `**kwargs`.
            self.argument(item, call, key.name if isinstance(key.name, str) else "")

        def by_position(item: State, key: Field) -> None:
            if each:
                self.argument(item, call, start)
            else:
                self.argument(item, call, (start or 0) + key.name if isinstance(key.name, int) else None)

        if start is None:
            self._heap.read(state, ANY_ITEM, by_keyword)
        else:
            self._search.containers.iterate(state, by_position)

    def argument(self, state: State, call: ast.Call, slot: Slot) -> None:
        callees = self._inference.calls.callees(call, state.context)
        if slot == 0 and last_name(call.func) == "__new__":  # The class gives an instance, as when it is called.
            self._heap.read_results(state.obj, lambda made: self._search.reach(made.within(state.context), call))
        for callee in callees:
            self._pass(state, call, callee, slot)
        is_own = any(isinstance(callee, Target) for callee in callees)
        if is_own or self._search.containers.method_argument(state, call, slot) or callees:
            return
        self.unknown(state, call, slot)
        if self.is_likely_kept(state.obj, last_name(call.func)):
            self._heap.store(state.via(Verb.KEPT, call, slot), self._heap.made_at(call, state.context), INSIDE, call)
        if any(isinstance(value, PickedByName) for value in self._inference.values(call.func, state.context)):
            self._search.guesses.append((self._pick, state, (call, slot)))

    def operand(self, state: State, call: OperatorCall) -> None:
        for target in self._inference.operators.targets(call, state.context):
            self._enter(state, call, target, 0)

    def _pass(self, state: State, call: ast.Call, callee: Callee, slot: Slot) -> None:
        if isinstance(callee, Target):
            for target in (callee, *self._search.flow.wrapping(callee)):
                self._enter(state, call, target, slot)
        elif isinstance(callee, FieldsTarget):
            name = callee.fields[slot] if isinstance(slot, int) and slot < len(callee.fields) else slot
            keys = [attribute_field(name)]
            if name in callee.fields and "typing.NamedTuple" in self._inference.classes.library_bases(
                callee.instance.cls
            ):
                keys.append(Field(FieldKind.ITEM, callee.fields.index(name)))
            for holder, key in itertools.product(self._heap.of_value(callee.instance), keys):
                self._heap.store(state.via(Verb.KEPT, call, name), holder, key, call)
        else:
            self._search.library.argument(state, call, callee, shifted(slot, callee.shift))

    @property
    def may_pick_launch(self) -> bool:
        search = self._search
        modules = (module for module in self._inference.program.modules.values() if module in search.files)
        is_waiting = any(work == self._pick for work, _, _ in search.guesses)
        return is_waiting and any(map(search.flow.unnamed_launchers, modules))

    def _pick(self, state: State, passed: tuple[ast.Call, Slot]) -> None:
        """A definition that no code names can only be picked by name. Those that launch are worth a guess."""
        (call, slot), inference = passed, self._inference
        for module in inference.program.modules.values():
            for node in self._search.flow.unnamed_launchers(module) if module in self._search.files else ():
                for value in inference.values(node):
                    for callee in inference.calls.as_callees(value, call, state.context):
                        if isinstance(callee, Target) and accepts(callee, call):
                            self._enter(state.via(Verb.MAYBE_PICKED, node), call, callee, slot)

    def _enter(self, state: State, call: ast.Call, target: Target, slot: Slot) -> None:
        context = self._context(state, call, target)
        for wrapping in decorations(target.function.node) if self._search.is_cautious else ():
            if any(path.startswith("functools.singledispatch") for path in self._inference.calls.paths(wrapping)):
                state.obj.use(UseKind.UNMODELLED, call)  # Its type picks the function.
        takers = parameters_taking(target, slot)
        made = isinstance(target.receiver, Instance) and target.receiver.node is call
        label = takers[0].arg if len(takers) == 1 else shifted(slot, target.shift)
        passed = state if real_call(call) else state.via(Verb.KEPT if made else Verb.PASSED, call, label)
        self._bind(passed.within(context), call, target, slot)
        is_generator = target.function.is_generator and not real_call(call) and not decorations(target.function.node)
        # A generator takes its arguments along. That is no further use of them, so the search for uses can spare it.
        if is_generator and not self._search.is_cautious:
            self._heap.store(state.via(Verb.KEPT, call, label), self._heap.made_at(call, state.context), INSIDE, call)

    def into_wrappers(self, state: State, call: ast.Call, method: Target) -> None:
        """The object is the receiver of a decorated method, and so the first argument of what runs in its place."""
        for wrapper in self._search.flow.wrapping(method):
            inside = state.via(Verb.PASSED, call, "self").within(self._context(state, call, wrapper))
            self._bind(inside, call, wrapper._replace(shift=0), 0)

    def _bind(self, inside: State, call: ast.Call, target: Target, slot: Slot) -> None:
        function, takers, slot = target.function.function, parameters_taking(target, slot), shifted(slot, target.shift)
        for parameter in takers:
            self._search.variables.bind(inside, variable_of(parameter), parameter)
        collector = function.args.kwarg if isinstance(slot, str) else function.args.vararg
        if collector and (slot is None or not takers):
            key = Field(FieldKind.ITEM, slot - len(positional(function)) if isinstance(slot, int) else slot or None)
            self._heap.store(inside, self._heap.made_at(collector, inside.context), key, call)

    def _context(self, state: State, call: ast.Call, target: Target) -> CallContext:
        """The call's own, or one that all further calls of the function share. Its results go back to each of them."""
        calls, known = self._inference.calls, self._contexts[target.function]
        context = calls.context(call, target, state.context)
        is_new_instance = isinstance(target.receiver, Instance) and target.receiver.node is call
        if context in known or len(known) < limits.CONTEXTS_OF_A_FUNCTION.most or is_new_instance:
            known.add(context)
            return context
        shared = calls.context(None, Target(target.function, target.receiver, target.shift), None)
        if (shared, call, state.context) not in self._awaiting:
            self._awaiting.add((shared, call, state.context))
            self._heap.read_results(
                self._heap.method(shared), lambda result: self._search.reach(result.within(state.context), call)
            )
        return shared

    def unknown(self, state: State, call: ast.Call, slot: Slot) -> None:
        """The callee is out of sight, and no model describes it."""
        if slot != "key":
            state.obj.use(UseKind.UNKNOWN, call)
        if call.keywords and (site := self._search.sites.guessed(call, state.context)):
            state.obj.sinks.append(Sink(site, state.via(Verb.MAYBE_PICKLED, call, slot).route))
        if isinstance(parent(call), Definition) and call in decorations(parent(call)):
            self._search.reach(state, call)  # A decorator returns what it is given, or a wrapper with the same name.
        elif self._may_make_dataset(call, slot):
            self._search.guesses.append((self._keep_by_guess, state.via(Verb.MAYBE_KEPT, call, slot), call))

    def _keep_by_guess(self, state: State, call: ast.Call) -> None:
        self._heap.store(state, self._heap.made_at(call, state.context), GUESSED, call)

    def _may_make_dataset(self, call: ast.Call, slot: Slot) -> bool:
        """A class that is picked at run time, or a function that builds one."""
        conventions, name = self._inference.program.conventions, last_name(call.func)
        if name in conventions.constructors:
            return False
        if slot in conventions.transform_keywords:
            return True
        if isinstance(call.func, ast.Call):
            return last_name(call.func.func) != "type"
        return isinstance(call.func, ast.Subscript) or name in conventions.dataset_makers

    def is_likely_kept(self, obj: AbstractObject, callee: str) -> bool:
        """An unknown class keeps its arguments, but uses up an iterator, as in `Adam(filter(...))`."""
        paths = self._inference.calls.paths(obj.node) if isinstance(obj.node, ast.Call) else []
        is_iterator = isinstance(obj.node, ast.GeneratorExp) or "builtins.map" in paths or "builtins.filter" in paths
        return callee in self._inference.program.conventions.constructors and not is_iterator


def shifted(slot: Slot, shift: int) -> Slot:
    return slot + shift if isinstance(slot, int) else slot
