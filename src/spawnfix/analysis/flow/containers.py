"""Forward flow of the items of a container: through iteration, copies, and the calls that are part of the language."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import Reader, State, UseKind, Verb, View
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.classes import field_names
from spawnfix.analysis.inference.containers import ADDERS, EXTENDERS, GETTERS, MAPPINGS, SEQUENCES, is_mapping
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    INSIDE,
    Field,
    FieldKind,
    FunctionValue,
    Instance,
    Library,
    attribute_field,
)
from spawnfix.models.schema import Parameter, Slot
from spawnfix.syntax.nodes import Function, constant, positional
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_INSERTING = ("heapq.heappush", "bisect.insort", "bisect.insort_left", "bisect.insort_right")
_DRAINING = ("builtins.sum", "builtins.any", "builtins.all")
_PAIRING = ("builtins.enumerate", "builtins.zip", "itertools.product", "itertools.zip_longest")
_RELAYING = (
    *("itertools.chain", "itertools.cycle", "itertools.islice", "random.sample", "random.choices"),
    *("heapq.nsmallest", "heapq.nlargest"),
)
_FILTERING = ("builtins.filter", "itertools.filterfalse", "itertools.takewhile", "itertools.dropwhile")
_KEYING = ("builtins.dict.fromkeys", "collections.OrderedDict.fromkeys", "collections.Counter")
_REPLACING = ("dataclasses.replace", "copy.replace")
_DICTS = MAPPINGS | {"collections.UserDict", "typing.TypedDict", "typing_extensions.TypedDict"}
_FILLED = (_DICTS | SEQUENCES | {"collections.UserList"}) - {"collections.defaultdict", "collections.ChainMap"}
_VIEWING = {"collections.ChainMap", "types.MappingProxyType"}
"""These keep the very mappings."""
_KEY = Field(FieldKind.KEY)
_SEARCHES = ("remove", "discard", "index", "count")


class ContainerFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference

    def iterate(self, state: State, reader: Reader) -> None:
        obj, instances = state.obj, self._search.instances

        def run_through(iterator: State) -> None:
            if not iterator.obj.cls:
                self.iterate(iterator, reader)
            instances.results(iterator, "__next__", lambda item: reader(item, ANY_ITEM))

        if self._search.origin.has_rows and obj.node is self._search.origin.node:
            self._search.worklist.add(reader, state, ANY_ITEM)
        if obj.cls:
            instances.results(state, "__iter__", run_through)
            run_through(state)
        is_dict = self.is_dict(obj.cls) if obj.cls else obj.view is View.MADE and self._makes_dict(obj.node)
        self._heap.read(state, _KEY if is_dict else ANY_ITEM, reader)

    def is_dict(self, cls: Scope) -> bool:
        return not _DICTS.isdisjoint(self._inference.classes.library_bases(cls))

    def _makes_dict(self, node: ast.AST) -> bool:
        paths = self._inference.calls.paths(node) if isinstance(node, ast.Call) else []
        return is_mapping(node) or not _VIEWING.isdisjoint(paths)

    def copy_items(self, state: State, node: ast.AST, into: Instance | None = None) -> None:
        """The container made at `node`, or this instance of a container's subclass, has this one's items."""
        is_dict = self.is_dict(into.cls) if into else self._makes_dict(node)

        def copy(item: State, key: Field) -> None:
            kept = key if isinstance(key.name, str) or (key == _KEY and is_dict) else ANY_ITEM
            for holder in self._heap.of_value(into) if into else [self._heap.made_at(node, state.context)]:
                self._heap.store(item, holder, kept, node)

        if is_dict or isinstance(node, ast.BinOp):
            self._heap.read(state, ANY_ITEM, copy)
            self._heap.read(state, _KEY, copy)
        else:
            self.iterate(state, copy)

    def fill(self, state: State, call: ast.Call, base: str, instance: Instance, slot: Slot) -> bool:
        """True if the base of the project's class is a plain container, whose constructor takes the items."""
        if base not in _FILLED:
            return False
        if isinstance(slot, str):
            for holder in self._heap.of_value(instance):
                self._heap.store(state.via(Verb.KEPT, call, slot), holder, Field(FieldKind.ITEM, slot or None), call)
        else:
            state.obj.use(UseKind.ITERATED, call)
            self.copy_items(state, call, instance)
        return True

    def argument(self, state: State, call: ast.Call, callee: Library, slot: Slot) -> bool:
        """True if this was such a call."""
        if isinstance(slot, int) and (key := argument_node(call, Parameter("key"))):
            self._to_key(state, key, call)
        if callee.path == "functools.reduce" and slot == 2:
            for function in self._inference.references.functions(call.args[0]):
                for parameter in positional(function.function)[:1]:
                    self._search.assign(state.within(None), parameter)
        return self._collects(state, call, callee, slot)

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
            self.iterate(state, give)

    def _collects(self, state: State, call: ast.Call, callee: Library, slot: Slot) -> bool:
        heap, path = self._heap, callee.path.replace("random.Random().", "random.")
        if path in _DICTS and isinstance(slot, str) and slot != "default_factory":
            heap.store(state, heap.made_at(call, state.context), Field(FieldKind.ITEM, slot or None), call)
        elif path in _INSERTING and slot == 1:
            heap.store_into(state.via(Verb.STORED, call.args[0]), call.args[0], ANY_ITEM, call)
        elif path in _KEYING and slot == 0:
            made = heap.made_at(call, state.context)
            state.obj.use(UseKind.ITERATED, call)
            self.iterate(state, lambda item, _: item.obj.use(UseKind.COMPARED, call))
            self.iterate(state, lambda item, _: heap.store(item, made, ANY_ITEM, call))
            self.iterate(state, lambda item, _: heap.store(item, made, _KEY, call))
        elif (path in _REPLACING or path.endswith("._replace")) and isinstance(slot, str):
            self._replaced(state, call, call.args[0] if call.args else getattr(call.func, "value", call), slot)
        elif path.endswith("._make") and slot == 0:
            self.iterate(state, lambda item, _: self._named_tuple(item, call, [], None))
        elif path == "itertools.repeat" or (path.endswith(".fromkeys") and slot == 1):
            heap.store(state, heap.made_at(call, state.context), ANY_ITEM, call)
        elif path == "collections.namedtuple()" and callee.node:
            self._named_tuple(state, call, field_names(callee.node), slot)
        elif path == "collections.defaultdict" and slot in (0, "default_factory"):
            return False
        elif path in MAPPINGS or path in _FILLED or path in _VIEWING or path in _RELAYING:
            origin = self._search.origin
            takes_pairs = path in MAPPINGS and origin.view is View.YIELDED and state.obj.node is origin.node
            if isinstance(slot, int) and not takes_pairs:
                state.obj.use(UseKind.ITERATED, call)
                self.copy_items(state, call)
            if isinstance(slot, int) and path in MAPPINGS:
                self._take_values(state, call)
            if path in _VIEWING:
                heap.store(state.via(Verb.KEPT, call, slot), heap.made_at(call, state.context), INSIDE, call)
        elif path in _FILTERING and slot == 1:
            state.obj.use(UseKind.ITERATED, call)
            self.copy_items(state, call)
            if not isinstance(call.args[0], ast.Constant):
                self._to_key(state, call.args[0], call)
        elif path == "itertools.zip_longest" and slot == "fillvalue":
            self.pair(state, call, None)
        elif path in _PAIRING and not isinstance(slot, str):
            place = None if slot is None else slot + path.endswith("enumerate")
            state.obj.use(UseKind.ITERATED, call)
            self.iterate(state, lambda item, _: self.pair(item, call, place))
        elif path in _DRAINING and slot == 0:
            state.obj.use(UseKind.ITERATED, call)
            if call.args[1:]:  # as in `sum(lists, [])`
                self.iterate(state, lambda item, _: self.copy_items(item, call))
        else:
            return False
        return True

    def _take_values(self, pairs: State, call: ast.Call) -> None:
        """As `dict(zip(keys, values))` does."""

        def keep(value: State, _: Field) -> None:
            self._heap.store(value, self._heap.made_at(call, pairs.context), ANY_ITEM, call)

        self.iterate(pairs, lambda pair, _: self._heap.read(pair, Field(FieldKind.ITEM, 1), keep))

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
        elif name == "_asdict":
            search.members.as_dict(state, call)
        elif name == "union" and not state.obj.cls:
            self.copy_items(state, call)
        elif name == "popitem":
            second = Field(FieldKind.ITEM, 1)
            heap.read(
                state, ANY_ITEM, lambda item, _: heap.store(item, heap.made_at(call, state.context), second, call)
            )
        elif name in ("values", "keys"):
            key = ANY_ITEM if name == "values" else _KEY
            heap.read(state, key, lambda item, _: heap.store(item, heap.made_at(call, state.context), ANY_ITEM, call))
        elif name in ("items", "most_common"):
            heap.read(state, _KEY, lambda item, _: self.pair(item, call, 0))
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
            heap.store_into(onward, owner, _KEY, call)
        if name in ADDERS and ADDERS[name] == slot:
            heap.store_into(
                onward, owner, Field(FieldKind.ITEM, constant(call.args[0]) if name == "setdefault" else None), call
            )
        elif name in EXTENDERS and isinstance(slot, str):
            heap.store_into(onward, owner, Field(FieldKind.ITEM, slot or None), call)
        elif name in EXTENDERS:
            heap.read(state, ANY_ITEM, merge)
        elif name == "union":
            self.copy_items(state, call)
        elif name == "__setattr__" and slot == 1 == len(call.args) - 1:
            heap.store_into(onward, owner, attribute_field(constant(call.args[0])), call)
        elif name == "join" and isinstance(owner, ast.Constant):
            state.obj.use(UseKind.ITERATED, call)
        return name in (*ADDERS, *EXTENDERS, *GETTERS, *_SEARCHES, "sort", "join")
