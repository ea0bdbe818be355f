"""Forward flow at `x.name`, where `x` is the traced object."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.heap import field_of
from spawnfix.analysis.flow.objects import Instantiation, State, UseKind
from spawnfix.analysis.inference.values import CLASS, INSIDE, Field, Instance, Target
from spawnfix.syntax.nodes import call_of, is_store, parent

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Flow

SPECIAL_ATTRIBUTES: dict[str, UseKind] = {
    "__name__": UseKind.NAME,
    "__qualname__": UseKind.QUALNAME,
    "__module__": UseKind.QUALNAME,
    "__doc__": UseKind.DOC,
    **dict.fromkeys(("__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__"), UseKind.FUNCTION),
    **dict.fromkeys(("__annotations__", "__dict__", "__get__", "__func__"), UseKind.FUNCTION),
    **dict.fromkeys(("__mro__", "__bases__", "__subclasses__", "mro"), UseKind.CLASS),
}
_BOUND = frozenset({"get", "append", "__getitem__", "__contains__", "__call__"})
"""Methods of containers and functions that are often handed on."""


class MemberFlow:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._heap = flow.heap
        self._inference = flow.inference

    def attribute(self, state: State, node: ast.Attribute) -> None:
        if is_store(node):
            state.obj.use(UseKind.ATTRIBUTE_SET, node)
            if isinstance(parent(node), ast.AugAssign):
                self.load(state, field_of(node), node)
            return
        self.load(state, field_of(node), node)
        if call := call_of(node):
            self._flow.builtins.method_receiver(state, node.attr, call)
            self._flow.library.receiver(state, node.attr, call)
            self.enter(state, node.attr, call)

    def load(self, state: State, key: Field, node: ast.AST) -> None:
        obj, name = state.obj, str(key.name)
        obj.use(SPECIAL_ATTRIBUTES.get(name, UseKind.ATTRIBUTE_READ), node)
        self._heap.read(state, key, lambda value, _: self._flow.reach(value, node))
        if obj.makes_instances == Instantiation.BY_ATTRIBUTE and not name.startswith("_"):
            self.instance_at(state, node)
        method = obj.cls and self._inference.classes.method(obj.cls, name)
        if method and method.is_property:
            self.enter(state, name, node)
        elif not call_of(node) and (method.receiver and not method.takes_class if method else name in _BOUND):
            self._heap.store(state.via("bound by", node), self._heap.made_at(node, state.context), INSIDE, node)

    def instance_at(self, cls: State, node: ast.AST) -> None:
        self._heap.store(cls, self._heap.made_at(node, cls.context), CLASS, node)

    def enter(self, state: State, name: str, result: ast.AST) -> None:
        """Follow one instance into its method, so that what the method returns reaches only this caller."""
        obj = state.obj
        if not obj.cls or obj.view == "any instance" or isinstance(parent(result), ast.Expr):
            return
        if state.context and state.context.depth > 2:
            return
        method = self._inference.classes.method(obj.cls, name)
        if method and method.receiver and not method.takes_class and (method.returns or method.is_generator):
            context = self._inference.calls.context(result, Target(method, Instance(obj.cls), 1), state.context)
            self._flow.enter_receiver(state.within(context), method)
