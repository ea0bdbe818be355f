"""Forward flow at a call, where the traced object is the callee or an argument."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import AbstractObject, State, UseKind
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    GUESSED,
    INSIDE,
    Field,
    FieldKind,
    FieldsTarget,
    Instance,
    Target,
    attribute_field,
)
from spawnfix.models.schema import Slot
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Definition, decorations, parent, positional, variable_of

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Flow

_MAKES_DATASET = re.compile(r"dataset|cls$|class$|klass|constructor|factory|builder")


class CallFlow:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._heap = flow.heap
        self._inference = flow.inference

    def called(self, state: State, call: ast.Call) -> None:
        obj = state.obj
        obj.calls.append((call, state.context))
        for result in obj.results:
            self._flow.reach(result.within(state.context), call)
        if obj.makes_instances and not isinstance(obj.node, ast.ClassDef):
            self._flow.members.instance_at(state, call)
        self._flow.members.enter(state, "__call__", call)
        if not real_call(call):
            self._flow.library.receiver(state, "", call)

    def spread(self, state: State, call: ast.Call, start: int | None, each: bool = False) -> None:
        """The object is unpacked into arguments: by `*` from position `start`, or else by `**`."""

        def by_keyword(item: State, key: Field) -> None:
            # A dict built in a loop has lost its keys; only another `**kwargs` can surely take such an item.
            self.argument(item, call, key.name if isinstance(key.name, str) else "")

        def by_position(item: State, key: Field) -> None:
            if each:
                self.argument(item, call, start)
            else:
                self.argument(item, call, (start or 0) + key.name if isinstance(key.name, int) else None)

        if start is None:
            self._heap.read(state, ANY_ITEM, by_keyword)
        else:
            self._flow.iterate(state, by_position)

    def argument(self, state: State, call: ast.Call, slot: Slot) -> None:
        callees = self._inference.calls.callees(call, state.context)
        for callee in callees:
            if isinstance(callee, Target):
                self._enter(state, call, callee, shifted(slot, callee.shift))
            elif isinstance(callee, FieldsTarget):
                name = callee.fields[slot] if isinstance(slot, int) and slot < len(callee.fields) else slot
                for holder in self._heap.of_value(callee.instance):
                    self._heap.store(state.via("kept by", call, name), holder, attribute_field(name), call)
            else:
                self._flow.library.argument(state, call, callee, shifted(slot, callee.shift))
        is_own = any(isinstance(callee, Target) for callee in callees)
        if not is_own and not self._flow.builtins.method_argument(state, call, slot) and not callees:
            self.unknown(state, call, slot)
            if is_likely_kept(state.obj, last_name(call.func)):
                self._heap.store(
                    state.via("kept by", call, slot), self._heap.made_at(call, state.context), INSIDE, call
                )

    def _enter(self, state: State, call: ast.Call, target: Target, slot: Slot) -> None:
        function = target.function.function
        context = self._inference.calls.context(call, target, state.context)
        named = positional(function)
        if slot is None:
            takers = named[target.shift :]
        elif isinstance(slot, int):
            takers = named[slot : slot + 1]
        else:
            takers = [item for item in function.args.args + function.args.kwonlyargs if item.arg == slot]
        made = isinstance(target.receiver, Instance) and target.receiver.node is call
        label = takers[0].arg if len(takers) == 1 else slot
        inside = (state if real_call(call) else state.via("kept by" if made else "passed to", call, label)).within(
            context
        )
        for parameter in takers:
            self._flow.bind(inside, variable_of(parameter), parameter)
        collector = function.args.kwarg if isinstance(slot, str) else function.args.vararg
        if collector and (slot is None or not takers):
            key = Field(FieldKind.ITEM, slot - len(named) if isinstance(slot, int) else slot or None)
            self._heap.store(inside, self._heap.made_at(collector, context), key, call)

    def unknown(self, state: State, call: ast.Call, slot: Slot) -> None:
        """The callee is out of sight, and no model describes it."""
        if slot != "key":
            state.obj.use(UseKind.UNKNOWN, call)
        if isinstance(parent(call), Definition) and call in decorations(parent(call)):
            self._flow.reach(state, call)  # A decorator returns what it is given, or a wrapper with the same name.
        elif _may_make_dataset(call, slot):
            self._heap.store(state.via("kept by", call, slot), self._heap.made_at(call, state.context), GUESSED, call)


def _may_make_dataset(call: ast.Call, slot: Slot) -> bool:
    """A class that is picked at run time, or a function that builds one."""
    if isinstance(slot, str) and slot.endswith(("transform", "transforms")):
        return True
    if isinstance(call.func, ast.Call):
        return last_name(call.func.func) != "type"
    name = last_name(call.func)
    return not name[:1].isupper() and (isinstance(call.func, ast.Subscript) or bool(_MAKES_DATASET.search(name)))


def is_likely_kept(obj: AbstractObject, callee: str) -> bool:
    """An unknown class keeps its arguments, but uses up an iterator, as in `Adam(filter(...))`."""
    node = obj.node
    is_builtin = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("map", "filter")
    return callee[:1].isupper() and not (is_builtin or isinstance(node, ast.GeneratorExp))


def shifted(slot: Slot, shift: int) -> Slot:
    return slot + shift if isinstance(slot, int) else slot
