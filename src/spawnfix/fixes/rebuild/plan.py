"""SF302 and SF306: an instance is made and filled by its standard base, so that it arrives as it was."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import ARRAY, EXCEPTION, OBJECT, Culprit, Queries, UseKind, standard_base
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared import discovery, probes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import observations
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.nodes import (
    has_own_lines,
    is_store,
    own_scope,
    parent,
    scope_of,
    taker_of,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

FIXED_CONTENTS = {
    OBJECT: "",
    EXCEPTION: "*self.args",
    "builtins.frozenset": "{base}(self)",
    **{f"builtins.{name}": "*{base}.__getnewargs__(self)" for name in ("tuple", "str", "bytes", "int", "float")},
}
"""What the base's `__new__` is given."""
_DICT = ("{dict}({dict}.items(self))", "items", "{dict}.update(self, items)")
CONTENTS = {
    "builtins.dict": _DICT,
    "collections.Counter": _DICT,
    "builtins.list": ("{list}.copy(self)", "items", "{list}.extend(self, items)"),
    "builtins.set": ("{set}(self)", "items", "{set}.update(self, items)"),
    "collections.defaultdict": (
        "self.default_factory, {dict}({dict}.items(self))",
        "self.default_factory, items",
        "{dict}.update(self, items)",
    ),
    "collections.deque": (
        "{list}({base}.__iter__(self)), self.maxlen",
        "items, maxlen",
        "{base}.__init__(self, items, maxlen)",
    ),
    "collections.OrderedDict": (
        "[(key, {dict}.get(self, key)) for key in {base}.__iter__(self)]",
        "items",
        "for key, value in items:\n\t\t{base}.__setitem__(self, key, value)",
    ),
    "random.Random": ("{base}.getstate(self)", "position", "{base}.setstate(self, position)"),
}
"""How to take them out, what to call them, and how to put them back, without any method that a subclass overrides."""


@dataclass(eq=False)
class Rebuild(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    cls: ast.ClassDef
    base: str
    harm: str
    has_attributes: bool


@dataclass(eq=False)
class FillSlots(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    cls: ast.ClassDef


def for_wrong_copy(queries: Queries, culprit: Culprit) -> Plan:
    """Such a class may be pickled and copied without an error, so other code may depend on how that goes."""
    node = culprit.node
    if isinstance(node, ast.Attribute):
        harm = "leave out the attributes"
    elif (name := getattr(node, "name", "")) in ("__new__", "__init__"):
        harm = f"call `{name}` on the contents"
    else:
        harm = f"add the items again through `{name}`"
    plan = _rebuild(queries, culprit, harm, "send plain data instead, and make the object from that in the worker")
    instances = queries.instances_of(own_scope(plan.cls))
    takers = filter(None, (taker_of(node) for node, _ in instances.seen))
    copies = (call for call in takers if "copy.deepcopy" in queries.called_paths(call))
    sites = (each.site for each in queries.crossings(instances) if each.site and culprit.kind is not Difference.ABSENT)
    pickles = (site.call for site in sites if site.pickles and site.row.when == "always")
    shallow = probes.shallow_copy(queries, own_scope(plan.cls))
    if (
        copy := shallow
        or next(copies, None)
        or observations(queries, instances).get(UseKind.COPY)
        or next(pickles, None)
    ):
        plan.assumes = f"the copy on {cite(copy, node)} need not be made in the old way, under fork either"
    if store := next(_may_be_views(queries, plan.cls), None) if plan.base == ARRAY else None:
        plan.assumes = f"`{store.attr}` ({cite(store, node)}) need not be a view of the array's own data"
    return plan


def _may_be_views(queries: Queries, cls: ast.ClassDef) -> Iterator[ast.Attribute]:
    """The attributes that are made from the array, or from what that is made from."""

    def names(node: ast.AST | None) -> set[Variable]:
        return {variable_of(each) for each in (walk(node) if node else ()) if isinstance(each, ast.Name)}

    for store in (node for node in walk(cls) if isinstance(node, ast.Attribute) and is_store(node)):
        owners, value = names(store.value), value_of(parent(store))
        sources = owners.union(*(names(value_of(parent(each))) for owner in owners for each in owner.bindings))
        is_shared = any(not variable.is_global for variable in sources & names(value))
        yield from [store] if value and is_shared and not queries.effects.is_immutable(value) else []


def for_constructor(queries: Queries, culprit: Culprit) -> Plan:
    harm = f"call `{getattr(culprit.node, 'name', '')}` with other arguments than it takes"
    return _rebuild(queries, culprit, harm, advice.advice_for(culprit).remedy)


def for_slots(queries: Queries, culprit: Culprit) -> Plan:
    cls, classes, remedy = scope_of(culprit.node), queries.classes, advice.advice_for(culprit).remedy
    assert isinstance(cls.node, ast.ClassDef)
    _check_hooks(queries, cls, remedy)
    for member in classes.family(cls):
        if classes.library_bases(member) or _has_dict(queries, member):
            raise Declined(f"an instance of `{member.name}` may have more than its slots", remedy)
    return FillSlots(culprit, cls.node, assumes=discovery.assumption_about_hooks(queries, cls))


def _rebuild(queries: Queries, culprit: Culprit, harm: str, remedy: str) -> Rebuild:
    cls, classes = next(each for each in scope_of(culprit.node).chain() if each.kind == "class"), queries.classes
    base = standard_base(classes, cls)
    assert isinstance(cls.node, ast.ClassDef)
    if not base:
        raise Declined(f"`{cls.name}` is only one of the bases of the class that is sent", remedy)
    _check_hooks(queries, cls, remedy)
    has_attributes = base == EXCEPTION or _has_dict(queries, cls)
    for member in classes.family(cls):
        is_alike = base == EXCEPTION or _has_dict(queries, member) == has_attributes
        if classes.slot_names(member) or not is_alike or not (has_attributes or base in FIXED_CONTENTS):
            raise Declined(f"`{member.name}` has slots", remedy)
        if standard_base(classes, member) != base or any(map(_has_own_fields, classes.library_bases(member))):
            raise Declined(f"`{member.name}` has a base with state that new hooks would leave out", remedy)
        if base in CONTENTS and classes.member(member, "__new__"):
            raise Declined(f"`{member.name}` has a `__new__` of its own, which new hooks would call", remedy)
        if base in FIXED_CONTENTS and classes.member(member, "__getattr__"):
            raise Declined(f"pickle would ask the `__getattr__` of an empty `{member.name}` for a hook", remedy)
        if classes.stores(member, "__dict__"):
            reason = f"`{member.name}` replaces its `__dict__`, which a copy would not share with its items"
            raise Declined(reason, remedy)
    return Rebuild(
        culprit, cls.node, base, harm, has_attributes, assumes=discovery.assumption_about_hooks(queries, cls)
    )


def _check_hooks(queries: Queries, cls: Scope, remedy: str) -> None:
    for member in queries.classes.family(cls):
        if queries.classes.state_hook(member) or queries.classes.member(member, "__setstate__"):
            raise Declined(f"`{member.name}` has pickling hooks of its own", remedy)
    if not has_own_lines(cls.body[-1]) and not hasattr(cls.body[-1], "body"):
        raise Declined(f"the body of `{cls.name}` shares its line with other code", remedy)
    probes.check(queries, queries.instances_of(cls))


def _has_dict(queries: Queries, cls: Scope) -> bool:
    lineage = queries.classes.lineage(cls)
    return "__dict__" in queries.classes.slot_names(cls) or any("__slots__" not in each.members for each in lineage)


def _has_own_fields(base: str) -> bool:
    """As `OSError` has, whose `errno` is neither among its arguments nor in its `__dict__`."""
    found = getattr(builtins, base.removeprefix("builtins."), None)
    size = BaseException.__basicsize__
    if found is MemoryError:  # It has a `__new__` of its own.
        return True
    return isinstance(found, type) and issubclass(found, BaseException) and found.__basicsize__ != size
