"""Forward flow at `x.name`, where `x` is the object that is followed."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.heap import field_of
from spawnfix.analysis.flow.objects import Instantiation, State, UseKind, Verb
from spawnfix.analysis.inference.calls import slot_of
from spawnfix.analysis.inference.values import CLASS, INSIDE, Field, FieldKind
from spawnfix.syntax.imports import LOADERS
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import call_of, is_store, module_of, parent, scope_of, targets_of, variable_of
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

SPECIAL_ATTRIBUTES: dict[str, UseKind] = {
    "__name__": UseKind.NAME,
    "__qualname__": UseKind.QUALNAME,
    "__module__": UseKind.QUALNAME,
    "__doc__": UseKind.DOC,
    **dict.fromkeys(("__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__"), UseKind.FUNCTION),
    **dict.fromkeys(("__annotations__", "__dict__", "__get__", "__func__"), UseKind.FUNCTION),
    **dict.fromkeys(("__mro__", "__bases__", "__subclasses__", "mro"), UseKind.CLASS),
}
_BOUND = frozenset({"get", "append", "__getitem__", "__contains__", "__call__", "send", "__next__"})
"""Methods of containers, functions and generators that are often handed on."""


class MemberFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference

    def attribute(self, state: State, node: ast.Attribute) -> None:
        if is_store(node):
            state.obj.use(UseKind.ATTRIBUTE_SET, node)
            if isinstance(parent(node), ast.AugAssign):
                self.load(state, field_of(node), node)
            return
        self.load(state, field_of(node), node)
        if state.obj.is_regrouped and self._search.is_cautious:  # as by `grid.flat` or `grid.ravel()`
            self._search.reach(state, call_of(node) or node)
        if call := call_of(node):
            if state.obj.has_parts and node.attr == "get":
                self._search.reach(state, call)
            self._search.containers.method_receiver(state, node.attr, call)
            self._search.library.receiver(state, node.attr, call)
            self._search.instances.call(state, str(field_of(node).name), call, _after(node))

    def load(self, state: State, key: Field, node: ast.AST) -> None:
        obj, name = state.obj, str(key.name)
        obj.use(SPECIAL_ATTRIBUTES.get(name, UseKind.ATTRIBUTE_READ), node)
        self._heap.read(state, key, lambda value, _: self._search.reach(value, node))
        if obj.makes_instances == Instantiation.BY_ATTRIBUTE and not name.startswith("_"):
            self.instance_at(state, node)
        if name == "__dict__" and obj.cls:
            self.as_dict(state, node)
        elif obj.cls and self._may_forward(obj.cls, name):
            self._forward(state, obj.cls, key, node)
        if call_of(node) and not obj.cls:
            return
        instances = self._search.instances
        methods = instances.methods_named(obj, name, _after(node))
        if any(method.is_property for method in methods):
            instances.call(state, name, node, _after(node))
        elif not call_of(node) and (methods or name in _BOUND or self._is_method_of_library(state, node)):
            bound = self._heap.made_at(node, state.context)
            self._heap.store(state.via(Verb.BOUND, node), bound, INSIDE, node)
            for method in methods:
                instances.run(state, method, lambda result: self._heap.yielded_by(bound, result))

    def _may_forward(self, cls: Scope, name: str) -> bool:
        classes = self._inference.classes
        is_open = bool(classes.member(cls, "__getattr__")) or self._search.containers.is_dict(cls)
        return is_open and not classes.member(cls, name) and not classes.stores(cls, name)

    def _forward(self, state: State, cls: Scope, key: Field, node: ast.AST) -> None:
        """By convention it finds a missing attribute among its items, or in what it wraps, under the same name."""

        def give(value: State, found: Field) -> None:
            if found.name == key.name:  # What is stored under a computed key would come out of every attribute.
                self._search.reach(value, node)

        def look_into(wrapped: State, _: Field) -> None:
            self._heap.read(wrapped, key, give)
            self._heap.read(wrapped, item, give)

        item = Field(FieldKind.ITEM, key.name)
        self._heap.read(state, item, give)
        hook = self._inference.classes.method(cls, "__getattr__")
        uses = map(parent, variable_of(hook.receiver).loads) if hook and hook.receiver else ()
        for use in (use for use in uses if isinstance(use, ast.Attribute) and not call_of(use)):
            self._heap.read(state, field_of(use), look_into)

    def _is_method_of_library(self, state: State, attribute: ast.AST) -> bool:
        """One that is shown to be called, as in `Process(target=server.serve_forever)` or after `write = out.write`."""
        obj = state.obj
        is_made = obj.node is self._search.origin.node and isinstance(obj.node, ast.Call)
        is_object = is_made and not obj.cls and not obj.makes_instances
        return (
            is_object
            and last_name(getattr(obj.node, "func", obj.node)) not in LOADERS
            and (_is_called_by_name(attribute) or self._is_entry(state, attribute))
        )

    def pick_method(self, state: State, lookup: ast.Call) -> None:
        """What workers are to run is a method, as in `Process(target=getattr(self, name))`."""
        if state.obj.cls and self._is_entry(state, lookup):
            self._heap.store(state.via(Verb.BOUND, lookup), self._heap.made_at(lookup, state.context), INSIDE, lookup)

    def _is_entry(self, state: State, argument: ast.AST) -> bool:
        if not (passed := slot_of(argument)):
            return False
        call, slot = passed
        return any(part.takes(slot) for site in self._search.sites.of(call, state.context) for part in site.row.runs)

    def as_dict(self, state: State, node: ast.AST) -> None:
        """`vars(x)` or `x.__dict__` has the object's attributes as its items."""

        def keep(value: State, key: Field) -> None:
            if key != CLASS:
                names = self._heap.made_at(node, state.context)
                self._heap.store(value, names, Field(FieldKind.ITEM, key.name), node)

        self._heap.read(state, Field(FieldKind.ATTRIBUTE), keep)

    def instance_at(self, cls: State, node: ast.AST) -> None:
        self._heap.store(cls, self._heap.made_at(node, cls.context), CLASS, node)


def _is_called_by_name(value: ast.AST) -> bool:
    """Whether it is assigned to a variable or an attribute that its file calls."""
    match targets_of(parent(value)):
        case [ast.Name() as name]:
            return any(map(call_of, variable_of(name).loads))
        case [ast.Attribute(owner, name)]:
            same = (each for each in module_of(value).attributes(name) if last_name(each.value) == last_name(owner))
            return any(map(call_of, same))
    return False


def _after(attribute: ast.AST) -> Scope | None:
    """For `super().name`, the class after which the name is looked up."""
    owner = attribute.value if isinstance(attribute, ast.Attribute) else None
    function = scope_of(attribute).enclosing_function
    return function.owner if owner in function.frame_readers else None
