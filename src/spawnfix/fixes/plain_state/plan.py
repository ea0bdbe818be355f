"""SF302: a class whose `__getattr__` needs the instance's attributes gets pickling hooks of its own."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared import discovery, probes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.plan import Plan
from spawnfix.models.schema import Base
from spawnfix.syntax.nodes import scope_of


@dataclass(eq=False)
class PlainState(Plan):
    cls: ast.ClassDef


def plan(queries: Queries, culprit: Culprit) -> Plan:
    cls, classes, remedy = scope_of(culprit.node), queries.classes, advice.advice_for(culprit).remedy
    assert isinstance(cls.node, ast.ClassDef)
    for member in classes.family(cls):
        has_hooks = classes.state_hook(member) or classes.member(member, "__setstate__")
        if has_hooks or classes.member(member, "__slots__") or getattr(member.node, "decorator_list", None):
            raise Declined(f"`{member.name}` may have slots or pickling hooks of its own", remedy)
        for base in classes.library_bases(member):
            if not any(row.hooks == "none" for row in queries.catalog.rows(Base, base)):
                raise Declined(f"its base `{base}` may have pickling hooks, which new ones would hide", remedy)
    probes.check(queries, instances := queries.instances_of(cls))
    reads = instances.used(UseKind.ATTRIBUTE_READ)
    if read := next((read for read in reads if attribute_name(read) in ("__getstate__", "__setstate__")), None):
        raise Declined(f"{cite(read, cls.node)} would come to the new hooks, and no longer be forwarded", remedy)
    return PlainState(culprit, cls.node, assumes=discovery.assumption_about_hooks(queries, cls))
