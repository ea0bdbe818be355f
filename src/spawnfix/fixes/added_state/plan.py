"""SF305: the attributes that a subclass's constructor adds travel beside the state of its base."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries, UseKind, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.syntax.nodes import is_store, parent, scope_of, walk


@dataclass(eq=False)
class SendAddedState(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    cls: ast.ClassDef
    names: list[str]


def plan(queries: Queries, culprit: Culprit) -> Plan:
    maker, classes = scope_of(culprit.node), queries.classes
    cls, remedy = maker.owner, advice.advice_for(culprit).remedy
    if not cls or classes.state_hook(cls):  # The class's own hook leaves it out on purpose.
        return advice.refuse(queries, culprit)
    assert isinstance(cls.node, ast.ClassDef)
    if classes.family(cls) != [cls] or any(classes.member(cls, name) for name in ("__setstate__", "__slots__")):
        raise Declined(f"`{cls.name}` has slots or a hook of its own, or is one of several classes", remedy)
    attributes = (node for node in walk(cls.node) if isinstance(node, ast.Attribute) and is_store(node))
    stores = [store for store in attributes if receiver_class(store.value) is cls]
    names = list(dict.fromkeys(store.attr for store in stores if parent(store) in maker.body))
    for store in (*stores, *queries.instances_of(cls).used(UseKind.ATTRIBUTE_SET)):
        if attribute_name(store) not in names or isinstance(getattr(store, "ctx", None), ast.Del):
            name = attribute_name(store) or "that attribute"
            raise Declined(f"not every instance has `{name}` ({cite(store, culprit.node)})", remedy)
    return SendAddedState(culprit, cls.node, names)
