"""Forward flow at a call, where the traced object is the callee or an argument."""

from __future__ import annotations

import ast
import sys
from typing import TYPE_CHECKING

from spawnfix.analysis.calls import argument_node, real_call
from spawnfix.analysis.containers import ADDERS, EXTENDERS, GETTERS, MAPPINGS, SEQUENCES
from spawnfix.analysis.nodes import constant, positional, variable_of
from spawnfix.analysis.outline import last_name
from spawnfix.analysis.traces import Sink, State
from spawnfix.analysis.values import (
    ANY_ITEM,
    CLASS,
    INSIDE,
    ClassValue,
    FieldsTarget,
    Instance,
    Key,
    LibraryTarget,
    Target,
)
from spawnfix.models.rows import Caller, Carrier, Consumer, Parameter, Slot

if TYPE_CHECKING:
    from spawnfix.analysis.flow import Flow

KEEPS_ALL = Carrier((), keeps=(Parameter("*"),))
_FUNCTION_TYPES = ("types.FunctionType", "types.LambdaType", "types.MethodType", "functools.partial")
_DRAINING = ("builtins.next", "builtins.max", "builtins.min", "builtins.sum", "builtins.any", "builtins.all")


class CallFlow:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._heap = flow.heap
        self._evaluator = flow.evaluator
        self._catalog = flow.evaluator.catalog

    def called(self, state: State, call: ast.Call) -> None:
        trace = state.trace
        trace.calls.append((call, state.frame))
        for result in trace.results:
            self._flow.reach(result.within(state.frame), call)
        if trace.makes_instances and not isinstance(trace.node, ast.ClassDef):
            self._flow.members.instance_at(state, call)
        self._flow.members.enter(state, "__call__", call)

    def spread(self, state: State, call: ast.Call, start: int | None, each: bool = False) -> None:
        """The object is unpacked into arguments: by `*` from position `start`, or else by `**`."""

        def by_keyword(item: State, key: Key) -> None:
            if isinstance(key.name, str):
                self.argument(item, call, key.name, None)
            else:
                self._unnamed_keyword(item, call)

        def by_position(item: State, key: Key) -> None:
            known = isinstance(key.name, int) and not each
            self.argument(item, call, (start or 0) + int(key.name or 0) if known else start if each else None, None)

        if start is None:
            self._heap.read(state, ANY_ITEM, by_keyword)
        else:
            self._flow.iterate(state, by_position)

    def _unnamed_keyword(self, state: State, call: ast.Call) -> None:
        """A dict built in a loop or comprehension has lost its keys; only another `**kwargs` can surely take it."""
        self.argument(state, call, "", None)

    def argument(self, state: State, call: ast.Call, slot: Slot, node: ast.AST | None) -> None:
        callees = self._evaluator.calls.callees(call, state.frame)
        for callee in callees:
            if isinstance(callee, Target):
                self._enter(state, call, callee, _shifted(slot, callee.shift))
            elif isinstance(callee, FieldsTarget):
                name = callee.fields[slot] if isinstance(slot, int) and slot < len(callee.fields) else slot
                for holder in self._heap.of_value(callee.instance):
                    self._heap.store(state.via("kept by", call, name), holder, _attribute(name), call)
            else:
                self._library(state, call, callee, _shifted(slot, callee.shift), node)
        is_own = any(isinstance(callee, Target) for callee in callees)
        if not is_own and not self._container_method(state, call, slot) and not callees:
            self._unresolved(state, call, slot)

    def _enter(self, state: State, call: ast.Call, target: Target, slot: Slot) -> None:
        function = target.function.function
        frame = self._evaluator.calls.frame(call, target, state.frame)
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
            frame
        )
        for parameter in takers:
            self._flow.bind(inside, variable_of(parameter), parameter)
        collector = function.args.kwarg if isinstance(slot, str) else function.args.vararg
        if collector and (slot is None or not takers):
            key = Key("item", slot - len(named) if isinstance(slot, int) else slot or None)
            self._heap.store(inside, self._heap.made_at(collector, frame), key, call)

    def _container_method(self, state: State, call: ast.Call, slot: Slot) -> bool:
        if not isinstance(call.func, ast.Attribute) or self._flow.sites.of(call, state.frame):
            return False
        name, owner, heap = call.func.attr, call.func.value, self._heap
        onward = state.via("stored in", owner)
        if name in GETTERS and slot == 1:
            self._flow.reach(state, call)
        if slot == 0 and name in (*GETTERS, "add", "remove", "discard", "index", "count"):
            state.trace.use("compared", call)
        if name in ADDERS and ADDERS[name] == slot:
            heap.store_into(onward, owner, Key("item", constant(call.args[0]) if name == "setdefault" else None), call)
        elif name in EXTENDERS and isinstance(slot, str):
            heap.store_into(onward, owner, Key("item", slot or None), call)
        elif name in EXTENDERS:

            def merge(item: State, key: Key) -> None:
                heap.store_into(
                    item.via("stored in", owner), owner, key if isinstance(key.name, str) else ANY_ITEM, call
                )

            heap.read(state, ANY_ITEM, merge)
        return name in (*ADDERS, *EXTENDERS, *GETTERS, "remove", "discard", "index", "count", "sort", "join")

    def _unresolved(self, state: State, call: ast.Call, slot: Slot) -> None:
        if slot != "key":
            state.trace.use("unknown", call)
        # A class picked at run time. Whether this guess matters is decided by where the result goes.
        if last_name(call.func)[:1].isupper() or (isinstance(slot, str) and slot.endswith(("transform", "transforms"))):
            self._heap.store(state.via("kept by", call, slot), self._heap.made_at(call, state.frame), INSIDE, call)

    def _library(self, state: State, call: ast.Call, target: LibraryTarget, slot: Slot, node: ast.AST | None) -> None:
        path = target.callee.path
        if (isinstance(slot, int) and slot < 0) or (not target.instance and self._builtin(state, call, path, slot)):
            return
        sites = self._flow.sites.at(call, state.frame, target)
        for site in sites:

            def send(sent: State, _: Key | None = None, site=site) -> None:  # type: ignore[no-untyped-def]
                label = next((part.name for part in site.row.pickles + site.row.items if part.takes(slot)), slot)
                sent.trace.sinks.append(Sink(site, sent.via("pickled by", call, slot if label == "*" else label).route))

            if any(part.takes(slot) for part in site.row.pickles):
                send(state)
            elif any(part.takes(slot) for part in site.row.items):
                state.trace.use("iterated", call)
                self._flow.iterate(state, send)
        callers = self._catalog.rows(Caller, path)
        for caller in callers:
            self._called_by_library(state, call, target, caller, slot)
        consumers = self._catalog.rows(Consumer, path)
        for consumer in consumers:
            if any(part.takes(slot) for part in consumer.reads):
                state.trace.use(consumer.needs, call, consumer.deep)
        carriers = self._catalog.rows(Carrier, path)
        if not (carriers or sites or callers):
            if path.partition(".")[0] not in sys.stdlib_module_names and not consumers and slot != "key":
                state.trace.use("unknown", call)
            if target.instance or path.rpartition(".")[2][:1].isupper():
                carriers = [KEEPS_ALL]
        for row in carriers:
            if row.returns and row.returns.takes(slot):
                self._flow.reach(state, call)
            elif kept := next((part for part in row.keeps if part.takes(slot)), None):
                self.keep(state, call, target, row, slot if kept.name == "*" else kept.name)

    def keep(self, state: State, call: ast.Call, target: LibraryTarget, row: Carrier, name: Slot) -> None:
        heap, onward, key = self._heap, state.via("kept by", call, name), _attribute(name)
        if target.instance:
            for holder in heap.of_value(target.instance):
                heap.store(onward, holder, key, call)
        elif row.into == "self" and isinstance(call.func, ast.Attribute):
            heap.store_into(onward, call.func.value, key, call)
        else:
            holder = heap.made_at(call, state.frame)
            holder.role = holder.role or row.role
            if row.into == "items":
                whole = holder
                holder = heap.trace(call, state.frame, "part", lambda part: heap.store(part, whole, ANY_ITEM, call))
            heap.store(onward, holder, key, call)

    def _called_by_library(self, state: State, call: ast.Call, target: LibraryTarget, row: Caller, slot: Slot) -> None:
        implied = self._evaluator.calls.implied(call, row, target.shift)
        if not implied or not row.function:
            return
        if row.function.takes(slot):
            self.called(state, implied)
        elif row.args and row.args.name == "*":
            self.argument(state, implied, _shifted(slot, -(row.args.position or 0)), None)
        elif row.args and row.args.takes(slot):
            self.spread(state, implied, 0)
        elif row.kwargs and row.kwargs.takes(slot):
            self.spread(state, implied, None)
        elif row.items and row.items.takes(slot):
            self.spread(state, implied, 0, each=True)

    def returned_to_library(self, state: State, implied: ast.AST) -> None:
        call = real_call(implied)
        assert call
        for site in self._flow.sites.of(call, state.frame):
            if site.row.returns:
                state.trace.sinks.append(Sink(site, state.via("pickled by", call, "").route))
        if last_name(call.func) == "map":
            self._heap.store(state, self._heap.made_at(call, state.frame), ANY_ITEM, call)

    def _builtin(self, state: State, call: ast.Call, path: str, slot: Slot) -> bool:
        """The calls that are part of the language rather than of a library. True if this was one."""
        flow, trace = self._flow, state.trace
        if path in MAPPINGS and isinstance(slot, str):
            self._heap.store(state, self._heap.made_at(call, state.frame), Key("item", slot or None), call)
        elif (path in MAPPINGS or path in SEQUENCES) and not (path.endswith("defaultdict") and slot == 0):
            if isinstance(slot, int):
                trace.use("iterated", call)
                flow.copy_items(state, call)
        elif path in ("builtins.enumerate", "builtins.zip") and isinstance(slot, int):
            trace.use("iterated", call)
            flow.iterate(state, lambda item, _: flow.members.pair(item, call, slot + path.endswith("enumerate")))
        elif path in _DRAINING and slot == 0:
            trace.use("iterated", call)
            if path == "builtins.next":
                flow.iterate(state, lambda item, _: flow.reach(item, call))
        elif path in ("builtins.isinstance", "builtins.issubclass"):
            self._type_test(state, call, path, slot)
        elif path in ("builtins.getattr", "builtins.hasattr", "builtins.setattr") and len(call.args) > 1:
            self._reflection(state, call, path, slot)
        elif path == "builtins.type" and len(call.args) == 1:
            trace.use("function", call)
            self._heap.read(state, CLASS, lambda cls, _: flow.reach(cls, call))
        elif path in ("builtins.id", "builtins.hash"):
            trace.use("compared", call)
        elif path in ("builtins.vars", "builtins.dir"):
            trace.use("function", call)
        elif path == "builtins.type":
            flow.iterate(state, lambda base, _: base.trace.use("class", call))
        else:
            return False
        return True

    def _type_test(self, state: State, call: ast.Call, path: str, slot: Slot) -> None:
        if slot == 1:
            state.trace.use("instance test", call)
            self._flow.iterate(state, lambda cls, _: cls.trace.use("instance test", call))
        elif path.endswith("issubclass"):
            state.trace.use("class", call)
        elif kinds := argument_node(call, Parameter("classinfo", 1)):
            paths = [path for kind in getattr(kinds, "elts", [kinds]) for path in self._evaluator.paths(kind)]
            if any(path in _FUNCTION_TYPES for path in paths):
                state.trace.use("function", call)
            if "builtins.type" in paths:
                state.trace.use("class", call)

    def _reflection(self, state: State, call: ast.Call, path: str, slot: Slot) -> None:
        names = self._evaluator.values(call.args[1], state.frame)
        name = getattr(names[0], "value", None) if len(names) == 1 else None
        if path.endswith("setattr"):
            if slot == 0:
                state.trace.use("attribute set", call)
            elif slot == 2:
                state.trace.use("stored", call)
                self._heap.store_into(state.via("kept by", call), call.args[0], _attribute(name), call)
                owners = self._evaluator.values(call.args[0], state.frame)
                if not any(isinstance(owner, (Instance, ClassValue)) for owner in owners):
                    state.trace.use("bound", call)  # for all we know, the owner is a class
        elif slot == 2:
            self._flow.reach(state, call)
        elif slot == 0 and isinstance(name, str):
            self._flow.members.load(state, Key("attribute", name), call)
        elif slot == 0:
            state.trace.use("attribute read", call)


def _shifted(slot: Slot, shift: int) -> Slot:
    return slot + shift if isinstance(slot, int) else slot


def _attribute(name: object) -> Key:
    return Key("attribute", name) if name and isinstance(name, str) else INSIDE
