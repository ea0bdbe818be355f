"""Forward flow into a library, as its model describes it."""

from __future__ import annotations

import ast
import sys
from functools import partial
from typing import TYPE_CHECKING

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.flow.calls import shifted
from spawnfix.analysis.flow.objects import Role, RoleKind, Sink, State, UseKind, Verb, View
from spawnfix.analysis.flow.options import keep_option
from spawnfix.analysis.inference.calls import ImpliedCall, argument_node, real_call
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    CLASS,
    Field,
    FieldKind,
    FunctionValue,
    Library,
    LibraryTarget,
    attribute_field,
)
from spawnfix.models.schema import Boundary, Caller, Carrier, Consumer, Parameter, Slot

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_KEEPS_ALL = Carrier((), keeps=(Parameter("*"),))


class LibraryFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference
        self._catalog = search.inference.catalog

    def argument(self, state: State, call: ast.Call, target: LibraryTarget, slot: Slot) -> None:
        path = target.callee.path
        if isinstance(slot, int) and slot < 0:
            if not target.instance and isinstance(call.func, ast.Attribute):  # as in `Process.start(self)`
                state.obj.use(UseKind.ATTRIBUTE_READ, call.func)
                self.receiver(state, call.func.attr, call)
            return
        if self._is_builtin(state, call, target, slot):
            return
        if isinstance(slot, str) and keep_option(self._search, state, call, path, slot):
            return
        sites = self._search.sites.at(call, state.context, target)
        for site in sites:
            self._cross(state, site, slot)
        callers = self._catalog.rows(Caller, path)
        for caller in callers:
            self._pass_on(state, call, target, caller, slot)
        consumers = self._catalog.rows(Consumer, path)
        for consumer in consumers:
            if any(part.takes(slot) for part in consumer.reads):
                state.obj.use(UseKind(consumer.needs), call, consumer.deep)
        if self._search.is_cautious and not (sites or callers) and self._calls_back(call):
            state.obj.use(UseKind.UNMODELLED, call, deep=True)
        carriers = self._catalog.rows(Carrier, path)
        if not (carriers or callers or (sites and self._catalog.rows(Boundary, path))):
            # The standard library keeps nothing without a row. But in `args.dataset(f)`, the callee is not its own.
            is_standard = (
                path.partition(".")[0] in sys.stdlib_module_names
                and path not in self._inference.program.conventions.command_line
            )
            if not consumers and (not is_standard or (state.obj.makes_instances and not target.instance)):
                self._search.calls.unknown(state, call, slot)
            elif not consumers and path.partition(".")[0] != "builtins":
                state.obj.use(UseKind.UNMODELLED, call)
            if target.instance or self._search.calls.is_likely_kept(state.obj, path.rpartition(".")[2]):
                carriers = [_KEEPS_ALL]
            elif packages := self._inference.program.packages:
                carriers = packages.carriers(path)
        for row in carriers:
            if row.regroups and row.regroups.takes(slot):
                self._regroup(state, call)
            elif row.picks and row.picks.takes(slot):
                state.obj.use(UseKind.ITERATED, call)
                self._search.containers.iterate(state, lambda item, _: self._search.reach(item, call))
            elif row.returns and row.returns.takes(slot):
                self._hand_back(state, call, row.returns, slot)
            elif kept := next((part for part in row.keeps if part.takes(slot)), None):
                self._keep(state, call, target, row, slot if kept.name == "*" else kept.name)

    def _is_builtin(self, state: State, call: ast.Call, target: LibraryTarget, slot: Slot) -> bool:
        """True, and followed, if the call is one that no model has to describe."""
        search, callee = self._search, target.callee
        if target.instance:
            return search.containers.fill(state, call, callee.path, target.instance, slot)
        is_collected = search.containers.argument(state, call, callee, slot)
        return is_collected or search.reflection.argument(state, call, callee.path, slot)

    def _calls_back(self, call: ast.Call) -> bool:
        """Whether it is given a function for the objects that it finds, as `json.dumps(default=...)` is."""
        hook = argument_node(call, Parameter("default"))
        values = self._inference.values(hook) if hook else ()
        is_own = any(isinstance(value, FunctionValue) for value in values)
        return is_own or any(isinstance(v, Library) and v.path not in ("builtins.str", "builtins.repr") for v in values)

    def receiver(self, state: State, name: str, call: ast.Call) -> None:
        """A library's method is called on the object, or with an empty `name` the object itself is."""
        is_from_library = isinstance(state.obj.node, ast.Call) and state.obj.view is View.MADE
        if not (is_from_library or name in self._search.sites.receiver_takers):
            return
        for callee in self._inference.calls.callees(call, state.context):
            if not isinstance(callee, LibraryTarget):
                continue
            for site in self._search.sites.at(call, state.context, callee):
                names = [part.name for part in site.row.pickles]
                is_receiver = state.obj.cls or callee.callee.node is state.obj.node
                if is_receiver and ("self" in names or "type" in names):
                    only = None if "self" in names else CLASS
                    state.obj.sinks.append(Sink(site, state.via(Verb.PICKLED, call).route, only))
            for row in self._catalog.rows(Carrier, callee.callee.path):
                if row.returns and row.returns.name == "self":
                    self._search.reach(state, call)
                elif row.picks and row.picks.name == "self":
                    self._heap.read(state, ANY_ITEM, lambda item, _: self._search.reach(item, call))
                elif any(part.name == "self" for part in row.keeps):
                    self._keep(state, call, callee, row, None)

    def result(self, state: State, implied: ImpliedCall) -> None:
        """The object is what a function returns to the library that called it."""
        call, row = real_call(implied), implied.row
        assert call
        for site in self._search.sites.of(call, state.context):
            if site.row.returns:
                state.obj.sinks.append(Sink(site, state.via(Verb.SENT_BACK, call).route))
        if row.result == "result":
            self._search.reach(state, call)
        elif row.result == "items":
            self._heap.store(state, self._heap.made_at(call, state.context), ANY_ITEM, call)
        elif row.result == "calls":
            self._heap.yielded_by(self._heap.made_at(call, state.context), state)

    def _cross(self, state: State, site: Site, slot: Slot) -> None:
        row = site.row
        label = next((part.name for part in row.pickles + row.items if part.takes(slot)), None)
        send = partial(_send, site, slot if label == "*" else label)
        if any(part.takes(slot) for part in row.pickles):
            send(state)
        elif label:
            state.obj.use(UseKind.ITERATED, site.call)
            self._search.containers.iterate(state, send)

    def _hand_back(self, state: State, call: ast.Call, returned: Parameter, slot: Slot) -> None:
        if returned.name == "*" and len(call.args) > 1:
            self._heap.store(state, self._heap.made_at(call, state.context), Field(FieldKind.ITEM, slot), call)
        else:
            self._search.reach(state, call)

    def _regroup(self, state: State, call: ast.Call) -> None:
        """Each part of the result stands for the whole, so that an item is found at any depth."""
        state.obj.use(UseKind.ITERATED, call)
        met = {state.obj}

        def add(item: State, _: Field) -> None:
            made = self._heap.made_at(call, state.context)
            made.is_regrouped = True
            self._heap.store(State(made, state.context, None), made, ANY_ITEM, call)
            self._heap.store(item, made, ANY_ITEM, call)
            if item.obj not in met:
                met.add(item.obj)
                self._search.containers.iterate(item, add)

        if not self._search.origin.has_parts:  # An array takes the data out of a table in a file.
            self._search.containers.iterate(state, add)

    def _keep(self, state: State, call: ast.Call, target: LibraryTarget, row: Carrier, name: Slot) -> None:
        heap, onward, key = self._heap, state.via(Verb.KEPT, call, name), attribute_field(name)
        role = Role(RoleKind(row.role)) if row.role else None
        if target.instance:
            for holder in heap.of_value(target.instance):
                heap.store(onward, holder, key, call)
        elif row.into == "self items" and isinstance(call.func, ast.Attribute):
            heap.store_into(state.via(Verb.STORED, call.func.value), call.func.value, ANY_ITEM, call)
        elif row.into == "self" and isinstance(call.func, ast.Attribute):
            heap.store_into(onward, call.func.value, key, call)
            for holder in (edge.holder for edge in state.obj.holders if edge.node is call):
                holder.role, holder.has_parts = holder.role or role, holder.has_parts or row.parts
        else:
            holder = heap.made_at(call, state.context)
            holder.role, holder.has_parts = holder.role or role, holder.has_parts or row.parts
            if row.into == "items":
                whole = holder
                holder = heap.object(
                    call, state.context, View.PART, lambda part: heap.store(part, whole, ANY_ITEM, call)
                )
            heap.store(onward, holder, key, call)

    def _pass_on(self, state: State, call: ast.Call, target: LibraryTarget, row: Caller, slot: Slot) -> None:
        calls = self._search.calls
        implied = self._inference.calls.implied(call, row, target.shift)
        if not implied or not row.function:
            return
        if row.function.takes(slot):
            calls.called(state, implied)
        elif row.args and row.args.name == "*":
            calls.argument(state, implied, shifted(slot, -(row.args.position or 0)))
        elif row.args and row.args.takes(slot):
            calls.spread(state, implied, 0)
        elif row.kwargs and row.kwargs.takes(slot):
            calls.spread(state, implied, None)
        elif row.items and row.items.takes(slot):
            calls.spread(state, implied, 0, each=True)


def _send(site: Site, label: Slot, state: State, _: Field | None = None) -> None:
    state.obj.sinks.append(Sink(site, state.via(Verb.PICKLED, site.call, label).route))
