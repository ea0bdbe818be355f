"""Puts off each `self.name` until the search has something under that name.

A large class mentions `self` thousands of times, and one search cares about one or two of its attributes.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from spawnfix.analysis.flow.objects import AbstractObject, State
from spawnfix.analysis.inference.containers import GETTERS
from spawnfix.syntax.index import DICT_VIEWS
from spawnfix.syntax.nodes import call_of, is_store, parent, scope_of
from spawnfix.syntax.scopes import Variable

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search

_ALWAYS_FOLLOWED = GETTERS | DICT_VIEWS | {"run"}


class ReceiverLoads(NamedTuple):
    """The loads of one method's `self`."""

    attributes: dict[str, list[ast.Name]]
    handed_on: set[str]
    """The attributes that are not only called."""
    others: list[ast.Name]

    @classmethod
    def of(cls, receiver: Variable) -> ReceiverLoads:
        found = cls(defaultdict(list), set(), [])
        for load in receiver.loads:
            above = parent(load)
            is_captured = scope_of(load).enclosing_function is not receiver.scope
            if is_captured or not isinstance(above, ast.Attribute) or above.attr.startswith("__"):
                found.others.append(load)
            elif not is_store(above) or isinstance(parent(above), ast.AugAssign):
                found.attributes[above.attr].append(load)
                if not call_of(above):
                    found.handed_on.add(above.attr)
        return found


class Receivers:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._waiting: dict[AbstractObject, dict[str, list[tuple[State, list[ast.Name]]]]] = {}
        self._awake: set[tuple[AbstractObject, object]] = set()

    def loads_to_follow(self, state: State, receiver: Variable) -> list[ast.Name]:
        """The rest wait for `wake`."""
        search, obj = self._search, state.obj
        loads, found = search.flow.receiver_loads(receiver), []
        waiting = self._waiting.setdefault(obj, defaultdict(list))
        for name, nodes in loads.attributes.items():
            methods = search.instances.methods_named(obj, name)
            is_bound = name in loads.handed_on and any(not method.is_property for method in methods)
            is_special = name in _ALWAYS_FOLLOWED or name in search.sites.receiver_takers
            if is_bound or is_special or (obj, name) in self._awake or (obj, None) in self._awake:
                found += nodes
            else:
                waiting[name].append((state, nodes))
                for method in () if obj.is_any_instance else methods:
                    search.instances.enter(state, method)
        return loads.others + found

    def wake(self, obj: AbstractObject, name: str | int | None) -> None:
        """The object now keeps something under this name, or its method of this name returns something.

        None stands for a computed name.
        """
        self._awake.add((obj, name))
        waiting = self._waiting.get(obj, {})
        for key in [key for key in waiting if name in (key, None)]:
            for state, nodes in waiting.pop(key):
                for node in nodes:
                    self._search.reach(state, node)
