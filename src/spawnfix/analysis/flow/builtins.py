"""Forward flow through the calls that are part of the language: containers, iteration and reflection."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import State, UseKind, Verb, View
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.containers import ADDERS, EXTENDERS, GETTERS, MAPPINGS, SEQUENCES
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    CLASS,
    INSIDE,
    ClassValue,
    Field,
    FieldKind,
    FunctionValue,
    Instance,
    Library,
    attribute_field,
)
from spawnfix.models.schema import Parameter, Slot
from spawnfix.syntax.nodes import Function, constant, positional

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_FUNCTION_TYPES = ("types.FunctionType", "types.LambdaType", "types.MethodType", "functools.partial")
_INSERTING = ("heapq.heappush", "bisect.insort", "bisect.insort_left", "bisect.insort_right")
_PICKING = ("heapq.heappop", "builtins.next", "builtins.max", "builtins.min", "random.choice", "numpy.random.choice")
_DRAINING = ("builtins.sum", "builtins.any", "builtins.all")
_PAIRING = ("builtins.enumerate", "builtins.zip", "itertools.product", "itertools.zip_longest")
_RELAYING = ("itertools.chain", "itertools.cycle", "itertools.islice", "random.sample", "random.choices")
_FILTERING = ("builtins.filter", "itertools.filterfalse", "itertools.takewhile", "itertools.dropwhile")
_KEYING = ("builtins.dict.fromkeys", "collections.OrderedDict.fromkeys", "collections.Counter")
_REPLACING = ("dataclasses.replace", "copy.replace")
_SETTERS = ("builtins.setattr", "builtins.object.__setattr__")
_SEARCHES = ("remove", "discard", "index", "count")


class BuiltinFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference

    def argument(self, state: State, call: ast.Call, callee: Library, slot: Slot) -> bool:
        """True if this was such a call."""
        if isinstance(slot, int) and (key := argument_node(call, Parameter("key"))):
            self._to_key(state, key, call)
        return self._collects(state, call, callee, slot) or self._reflects(state, call, callee.path, slot)

    def _to_key(self, state: State, key: ast.expr, call: ast.Call) -> None:
        """`sorted`, `groupby` and the like give each item to their `key`."""

        def give(item: State, _: Field) -> None:
            for value in self._inference.values(key, state.context):
                if isinstance(value, FunctionValue):
                    for parameter in positional(value.scope.function)[bool(value.receiver) :][:1]:
                        self._search.assign(item.within(None), parameter)
                else:
                    # The call also keeps the items, and a use at such a place counts as followed.
                    item.obj.use(UseKind.UNMODELLED, key if isinstance(item.obj.node, Function) else call)

        if self._search.is_cautious:
            self._search.iterate(state, give)

    def _collects(self, state: State, call: ast.Call, callee: Library, slot: Slot) -> bool:
        search, heap, path = self._search, self._heap, callee.path.replace("random.Random().", "random.")
        if path in MAPPINGS and isinstance(slot, str) and slot != "default_factory":
            heap.store(state, heap.made_at(call, state.context), Field(FieldKind.ITEM, slot or None), call)
        elif path in _INSERTING and slot == 1:
            heap.store_into(state.via(Verb.STORED, call.args[0]), call.args[0], ANY_ITEM, call)
        elif path in _KEYING and slot == 0:
            made = heap.made_at(call, state.context)
            state.obj.use(UseKind.ITERATED, call)
            search.iterate(state, lambda item, _: item.obj.use(UseKind.COMPARED, call))
            search.iterate(state, lambda item, _: heap.store(item, made, ANY_ITEM, call))
        elif (path in _REPLACING or path.endswith("._replace")) and isinstance(slot, str):
            self._replaced(state, call, call.args[0] if call.args else getattr(call.func, "value", call), slot)
        elif path.endswith("._make") and slot == 0:
            search.copy_items(state, call)
        elif path == "itertools.repeat" or (path.endswith(".fromkeys") and slot == 1):
            heap.store(state, heap.made_at(call, state.context), ANY_ITEM, call)
        elif path == "collections.namedtuple()" and callee.node:
            self._named_tuple(state, call, _field_names(callee.node), slot)
        elif path == "collections.defaultdict" and slot in (0, "default_factory"):
            return False
        elif path in MAPPINGS or path in SEQUENCES or path in _RELAYING:
            if isinstance(slot, int):
                state.obj.use(UseKind.ITERATED, call)
                search.copy_items(state, call)
            if path == "collections.ChainMap":  # It keeps the very mappings.
                heap.store(state.via(Verb.KEPT, call, slot), heap.made_at(call, state.context), INSIDE, call)
        elif path in _FILTERING and slot == 1:
            state.obj.use(UseKind.ITERATED, call)
            search.copy_items(state, call)
            if not isinstance(call.args[0], ast.Constant):
                self._to_key(state, call.args[0], call)
        elif path in _PAIRING and not isinstance(slot, str):
            place = None if slot is None else slot + path.endswith("enumerate")
            state.obj.use(UseKind.ITERATED, call)
            search.iterate(state, lambda item, _: self.pair(item, call, place))
        elif (path in _PICKING or path in _DRAINING) and slot == 0:
            state.obj.use(UseKind.ITERATED, call)
            if path in _PICKING:
                search.iterate(state, lambda item, _: search.reach(item, call))
            elif call.args[1:]:  # as in `sum(lists, [])`
                search.iterate(state, lambda item, _: search.copy_items(item, call))
        else:
            return False
        return True

    def _replaced(self, state: State, call: ast.Call, record: ast.expr, name: str) -> None:
        """The result is a new record of the same class, with the object in one of its fields."""
        values = self._inference.values(record, state.context)
        made = [Instance(value.cls, call, state.context) for value in values if isinstance(value, Instance)]
        holders = [*map(self._search.instances.made, made)] or [self._heap.made_at(call, state.context)]
        for holder in holders:
            self._heap.store(state.via(Verb.KEPT, call, name), holder, Field(FieldKind.ATTRIBUTE, name or None), call)

    def _named_tuple(self, state: State, call: ast.Call, fields: list[str], slot: Slot) -> None:
        place = fields.index(slot) if slot in fields else slot if isinstance(slot, int) else None
        name = fields[place] if place is not None and place < len(fields) else slot if isinstance(slot, str) else None
        for key in (Field(FieldKind.ATTRIBUTE, name or None), Field(FieldKind.ITEM, place)):
            self._heap.store(state.via(Verb.KEPT, call, name), self._heap.made_at(call, state.context), key, call)

    def pair(self, item: State, call: ast.Call, place: int | None) -> None:
        """The call yields tuples that have this item at `place`, or anywhere."""
        heap = self._heap
        pairs = heap.object(
            call,
            item.context,
            View.PAIR,
            lambda pair: heap.store(pair, heap.made_at(call, item.context), ANY_ITEM, call),
        )
        heap.store(item, pairs, Field(FieldKind.ITEM, place), call)

    def method_receiver(self, state: State, name: str, call: ast.Call) -> None:
        """A method that a container might have is called on the object."""
        search, heap = self._search, self._heap
        if name in GETTERS:
            index = constant(call.args[0]) if call.args else None
            key = Field(FieldKind.ITEM, index if isinstance(index, str) else None)
            heap.read(state, key, lambda item, _: search.reach(item, call))
        elif name == "_replace" or (name == "copy" and not state.obj.cls):
            search.reach(state, call)
        elif name == "union" and not state.obj.cls:
            search.copy_items(state, call)
        elif name == "popitem":
            second = Field(FieldKind.ITEM, 1)
            heap.read(
                state, ANY_ITEM, lambda item, _: heap.store(item, heap.made_at(call, state.context), second, call)
            )
        elif name in ("values", "keys"):
            key = ANY_ITEM if name == "values" else Field(FieldKind.KEY)
            heap.read(state, key, lambda item, _: heap.store(item, heap.made_at(call, state.context), ANY_ITEM, call))
        elif name == "items":
            heap.read(state, Field(FieldKind.KEY), lambda item, _: self.pair(item, call, 0))
            heap.read(state, ANY_ITEM, lambda item, _: self.pair(item, call, 1))

    def method_argument(self, state: State, call: ast.Call, slot: Slot) -> bool:
        """True if the callee is named like a container's method."""
        if not isinstance(call.func, ast.Attribute) or self._search.sites.of(call, state.context):
            return False
        name, owner, heap = call.func.attr, call.func.value, self._heap
        onward = state.via(Verb.STORED, owner)

        def merge(item: State, key: Field) -> None:
            heap.store_into(item.via(Verb.STORED, owner), owner, key if isinstance(key.name, str) else ANY_ITEM, call)

        if name in GETTERS and slot == 1:
            self._search.reach(state, call)
        if slot == 0 and name in (*GETTERS, "add", *_SEARCHES):
            state.obj.use(UseKind.COMPARED, call)
        if slot == 0 and name == "setdefault":
            heap.store_into(onward, owner, Field(FieldKind.KEY), call)
        if name in ADDERS and ADDERS[name] == slot:
            heap.store_into(
                onward, owner, Field(FieldKind.ITEM, constant(call.args[0]) if name == "setdefault" else None), call
            )
        elif name in EXTENDERS and isinstance(slot, str):
            heap.store_into(onward, owner, Field(FieldKind.ITEM, slot or None), call)
        elif name in EXTENDERS:
            heap.read(state, ANY_ITEM, merge)
        elif name == "union":
            self._search.copy_items(state, call)
        elif name == "__setattr__" and slot == 1 == len(call.args) - 1:
            heap.store_into(onward, owner, attribute_field(constant(call.args[0])), call)
        elif name == "join" and isinstance(owner, ast.Constant):
            state.obj.use(UseKind.ITERATED, call)
        return name in (*ADDERS, *EXTENDERS, *GETTERS, *_SEARCHES, "sort", "join")

    def _reflects(self, state: State, call: ast.Call, path: str, slot: Slot) -> bool:
        search, obj = self._search, state.obj
        if path == "dataclasses.asdict" and slot == 0:  # Its copies of functions are the functions themselves.
            search.members.as_dict(state, call)
        if path in ("builtins.isinstance", "builtins.issubclass"):
            self._type_test(state, call, path, slot)
        elif path in ("builtins.getattr", "builtins.hasattr", *_SETTERS) and len(call.args) > 1:
            self._by_name(state, call, path, slot)
        elif path == "builtins.delattr" and slot == 0:
            obj.use(UseKind.ATTRIBUTE_SET, call)
        elif path == "builtins.type" and len(call.args) == 1:
            obj.use(UseKind.FUNCTION, call)
            self._heap.read(state, CLASS, lambda cls, _: search.reach(cls, call))
        elif path in ("builtins.id", "builtins.hash"):
            obj.use(UseKind.COMPARED, call)
        elif path in ("builtins.vars", "builtins.dir"):
            obj.use(UseKind.FUNCTION, call)
            if path == "builtins.vars":
                search.members.as_dict(state, call)
        elif path == "builtins.type" and slot == 2:
            obj.use(UseKind.UNMODELLED, call)
        elif path == "builtins.type":
            search.iterate(state, lambda base, _: base.obj.use(UseKind.CLASS, call))
        else:
            return False
        return True

    def _type_test(self, state: State, call: ast.Call, path: str, slot: Slot) -> None:
        if slot == 1:
            state.obj.use(UseKind.INSTANCE_TEST, call)
            self._search.iterate(state, lambda cls, _: cls.obj.use(UseKind.INSTANCE_TEST, call))
        elif path.endswith("issubclass"):
            state.obj.use(UseKind.CLASS, call)
        elif kinds := argument_node(call, Parameter("classinfo", 1)):
            paths = [path for kind in getattr(kinds, "elts", [kinds]) for path in self._inference.paths(kind)]
            if any(path in _FUNCTION_TYPES for path in paths):
                state.obj.use(UseKind.FUNCTION, call)
            if "builtins.type" in paths:
                state.obj.use(UseKind.CLASS, call)

    def _by_name(self, state: State, call: ast.Call, path: str, slot: Slot) -> None:
        names = self._inference.values(call.args[1], state.context)
        name = getattr(names[0], "value", None) if len(names) == 1 else None
        if path in _SETTERS:
            if slot == 0:
                state.obj.use(UseKind.ATTRIBUTE_SET, call)
            elif slot == 2:
                state.obj.use(UseKind.STORED, call)
                self._heap.store_into(state.via(Verb.KEPT, call), call.args[0], attribute_field(name), call)
                owners = self._inference.values(call.args[0], state.context)
                if not any(isinstance(owner, (Instance, ClassValue)) for owner in owners):
                    state.obj.use(UseKind.BOUND, call)  # for all we know, the owner is a class
        elif slot == 2:
            self._search.reach(state, call)
        elif slot == 0 and isinstance(name, str):
            self._search.members.load(state, Field(FieldKind.ATTRIBUTE, name), call)
        elif slot == 0:
            state.obj.use(UseKind.ATTRIBUTE_READ, call)
            self._search.members.pick_method(state, call)


def _field_names(maker: ast.Call) -> list[str]:
    given = argument_node(maker, Parameter("field_names", 1))
    names = [constant(node) for node in getattr(given, "elts", [given])]
    return " ".join(name for name in names if isinstance(name, str)).replace(",", " ").split()
