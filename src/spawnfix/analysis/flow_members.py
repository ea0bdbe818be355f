"""Forward flow at `x.name`, where `x` is the traced object."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.containers import GETTERS
from spawnfix.analysis.heap import key_of
from spawnfix.analysis.nodes import call_of, constant, decorator_names, is_store, parent
from spawnfix.analysis.traces import Sink, State, UseKind
from spawnfix.analysis.values import ANY_ITEM, CLASS, INSIDE, Instance, Key, LibraryTarget, Target
from spawnfix.models.rows import Boundary, Carrier

if TYPE_CHECKING:
    from spawnfix.analysis.flow import Flow

SPECIAL_ATTRIBUTES: dict[str, UseKind] = {
    "__name__": "name",
    "__qualname__": "qualname",
    "__module__": "qualname",
    "__doc__": "doc",
    **dict.fromkeys(("__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__"), "function"),
    **dict.fromkeys(("__annotations__", "__dict__", "__get__", "__func__"), "function"),
    **dict.fromkeys(("__mro__", "__bases__", "__subclasses__", "mro"), "class"),
}


class MemberFlow:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._heap = flow.heap
        self._evaluator = flow.evaluator
        catalog = flow.evaluator.catalog
        sending = [row for row in catalog.all(Boundary) if any(part.name in ("self", "type") for part in row.pickles)]
        passing = [
            row
            for row in catalog.all(Carrier)
            if any(part and part.name == "self" for part in (*row.keeps, row.returns))
        ]
        self._takes_receiver = catalog.last_names([*sending, *passing])

    def attribute(self, state: State, node: ast.Attribute) -> None:
        if is_store(node):
            state.trace.use("attribute set", node)
            if isinstance(parent(node), ast.AugAssign):
                self.load(state, key_of(node), node)
            return
        self.load(state, key_of(node), node)
        if call := call_of(node):
            self._container_method(state, node.attr, call)
            if node.attr in self._takes_receiver:
                self._library_method(state, call)
            self.enter(state, node.attr, call)

    def load(self, state: State, key: Key, node: ast.AST) -> None:
        trace, name = state.trace, str(key.name)
        trace.use(SPECIAL_ATTRIBUTES.get(name, "attribute read"), node)
        self._heap.read(state, key, lambda value, _: self._flow.reach(value, node))
        if trace.makes_instances == "by attribute" and not name.startswith("_"):
            self.instance_at(state, node)
        method = trace.cls and self._evaluator.classes.method(trace.cls, name)
        if method and method.is_property:
            self.enter(state, name, node)
        elif method and method.receiver and not method.takes_class and not call_of(node):
            self._heap.store(state.via("bound by", node), self._heap.made_at(node, state.frame), INSIDE, node)

    def instance_at(self, cls: State, node: ast.AST) -> None:
        self._heap.store(cls, self._heap.made_at(node, cls.frame), CLASS, node)

    def enter(self, state: State, name: str, result: ast.AST) -> None:
        """Follow one instance into its method, so that what the method returns reaches only this caller."""
        trace = state.trace
        if not trace.cls or trace.view == "any instance" or isinstance(parent(result), ast.Expr):
            return
        if state.frame and state.frame.depth > 2:
            return
        method = self._evaluator.classes.method(trace.cls, name)
        if method and method.receiver and not method.takes_class and "setter" not in decorator_names(method.node):
            method.module.open(method)
            if method.returns or method.is_generator:
                frame = self._evaluator.calls.frame(result, Target(method, Instance(trace.cls), 1), state.frame)
                self._flow.enter_receiver(state.within(frame), method)

    def _container_method(self, state: State, name: str, call: ast.Call) -> None:
        flow, heap = self._flow, self._heap
        if name in GETTERS:
            index = constant(call.args[0]) if call.args else None
            heap.read(
                state, Key("item", index if isinstance(index, str) else None), lambda item, _: flow.reach(item, call)
            )
        elif name == "copy" and not state.trace.cls:
            flow.reach(state, call)
        elif name in ("values", "keys"):
            key = ANY_ITEM if name == "values" else Key("key")
            heap.read(state, key, lambda item, _: heap.store(item, heap.made_at(call, state.frame), ANY_ITEM, call))
        elif name == "items":
            heap.read(state, Key("key"), lambda item, _: self.pair(item, call, 0))
            heap.read(state, ANY_ITEM, lambda item, _: self.pair(item, call, 1))

    def pair(self, item: State, call: ast.Call, place: int) -> None:
        """The call yields tuples that have this item at `place`."""
        heap = self._heap
        pairs = heap.trace(
            call, item.frame, "pair", lambda pair: heap.store(pair, heap.made_at(call, item.frame), ANY_ITEM, call)
        )
        heap.store(item, pairs, Key("item", place), call)

    def _library_method(self, state: State, call: ast.Call) -> None:
        for callee in self._evaluator.calls.callees(call, state.frame):
            if not isinstance(callee, LibraryTarget):
                continue
            for site in self._flow.sites.at(call, state.frame, callee):
                names = [part.name for part in site.row.pickles]
                if state.trace.cls and ("self" in names or "type" in names):
                    only = None if "self" in names else CLASS
                    state.trace.sinks.append(Sink(site, state.via("pickled by", call).route, only))
            for row in self._evaluator.catalog.rows(Carrier, callee.callee.path):
                if row.returns and row.returns.name == "self":
                    self._flow.reach(state, call)
                elif any(part.name == "self" for part in row.keeps):
                    self._flow.calls.keep(state, call, callee, row, None)
