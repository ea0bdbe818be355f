"""SF306: the items of a dict or a list travel in its state, so that they are put back as they are."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import probes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import observations, taker_of
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.nodes import scope_of


@dataclass(eq=False)
class KeepItems(Plan):
    cls: ast.ClassDef
    is_dict: bool


def plan(queries: Queries, culprit: Culprit) -> Plan:
    cls, classes = scope_of(culprit.node), queries.classes
    assert isinstance(cls.node, ast.ClassDef)
    remedy = "send a plain dict or list of its items instead"
    for member in classes.family(cls):
        if classes.state_hook(member) or any(classes.member(member, name) for name in ("__setstate__", "__slots__")):
            raise Declined(f"`{member.name}` has slots or pickling hooks of its own", remedy)
        if set(classes.library_bases(member)) - set(classes.library_bases(cls)):
            raise Declined(f"`{member.name}` has a further base, whose way of pickling new hooks would hide", remedy)
        if queries.classes.stores(member, "__dict__"):
            raise Declined(
                f"`{member.name}` replaces its `__dict__`, which a copy would not share with its items", remedy
            )
    probes.check(queries, queries.instances_of(cls))
    takers = filter(None, (taker_of(node) for node, _ in queries.instances_of(cls).seen))
    copies = (call for call in takers if {"copy.copy", "copy.deepcopy"} & {*queries.called_paths(call)})
    copy = next(copies, None) or observations(queries, queries.instances_of(cls)).get(UseKind.COPY)
    assumes = f"the copy on {cite(copy, culprit.node)} need not get its items through that method" if copy else ""
    return KeepItems(culprit, cls.node, "builtins.dict" in classes.library_bases(cls), assumes=assumes)
