"""Forward flow through the builtins that inspect an object, or reach its attributes by name."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import State, UseKind, Verb
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.values import CLASS, ClassValue, Field, FieldKind, Instance, attribute_field
from spawnfix.models.schema import Parameter, Slot

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_ONLY_OF_FUNCTIONS = frozenset({"__name__", "__qualname__", "__code__", "__defaults__", "__closure__", "__globals__"})
_FUNCTION_TYPES = ("types.FunctionType", "types.LambdaType", "types.MethodType", "functools.partial")
_SETTERS = ("builtins.setattr", "builtins.object.__setattr__")


class Reflection:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._heap = search.heap
        self._inference = search.inference

    def argument(self, state: State, call: ast.Call, path: str, slot: Slot) -> bool:
        """True if this was such a call."""
        search, obj = self._search, state.obj
        if path == "dataclasses.asdict" and slot in (0, "obj"):  # Its copies of functions are the functions themselves.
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
            search.containers.iterate(state, lambda base, _: base.obj.use(UseKind.CLASS, call))
        else:
            return False
        return True

    def _asks_for_function(self, kind: ast.expr) -> bool:
        """Whether it is a class, such as a protocol, with a member that a function has, and a callable object lacks."""
        classes = self._inference.classes
        scopes = (value.scope for value in self._inference.values(kind) if isinstance(value, ClassValue))
        return any(not _ONLY_OF_FUNCTIONS.isdisjoint(each.variables) for cls in scopes for each in classes.lineage(cls))

    def _type_test(self, state: State, call: ast.Call, path: str, slot: Slot) -> None:
        if slot == 1:
            state.obj.use(UseKind.INSTANCE_TEST, call)
            self._search.containers.iterate(state, lambda cls, _: cls.obj.use(UseKind.INSTANCE_TEST, call))
        elif path.endswith("issubclass"):
            state.obj.use(UseKind.CLASS, call)
        elif kinds := argument_node(call, Parameter("classinfo", 1)):
            tested = getattr(kinds, "elts", [kinds])
            paths = [path for kind in tested for path in self._inference.paths(kind)]
            if any(path in _FUNCTION_TYPES for path in paths) or any(map(self._asks_for_function, tested)):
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
