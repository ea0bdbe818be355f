"""Which class gets the hooks, and how its instances are pickled so far."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from spawnfix.analysis.queries import ClassValue, Culprit, FieldKind, HeapEdge, Queries, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.models.schema import Base, Unpicklable
from spawnfix.rules.remedies import SEND_LESS
from spawnfix.syntax.nodes import constant, decorations, has_own_lines, parent, scope_of, walk
from spawnfix.syntax.scopes import Scope

GET, SET = "__getstate__", "__setstate__"
_REDUCERS = ("__reduce__", "__reduce_ex__")
_PLAIN_DECORATORS = {"dataclasses.dataclass", "dataclasses.dataclass()", "functools.total_ordering", "typing.final"}


@dataclass
class Home:
    cls: Scope
    inherited: set[str] = field(default_factory=set)
    """The hooks that a base has, and that new ones must call."""
    slots: list[str] | None = None
    """Those of the whole family, if any class of it has `__slots__`."""
    lists_slots: bool = False
    """Its own `__slots__` name them all."""
    has_dict: bool = True
    guards_stores: bool = False
    """An assignment to an attribute runs code, or is refused."""
    assumes: list[str] = field(default_factory=list)

    def own(self, name: str) -> Scope | None:
        return next((method for method in reversed(self.cls.methods) if method.name == name), None)

    @property
    def has_hooks(self) -> bool:
        return bool(self.inherited or self.own(GET) or self.own(SET))


def edge_to_object(culprit: Culprit) -> HeapEdge | None:
    """The link of the route at which the value, or a container with it, is put on an object of the project's."""
    for edge in culprit.crossing.chain if culprit.crossing else ():
        if edge.key.kind is FieldKind.ATTRIBUTE and edge.holder.cls and isinstance(edge.key.name, str):
            return edge
        if edge.key.kind is not FieldKind.ITEM:
            break
    return None


def choose(queries: Queries, culprit: Culprit, edge: HeapEdge) -> Home:
    """The class that stores the value, unless a subclass would hide its hooks."""
    cls = _storing_class(edge)
    while hiding := _hiding(queries, cls):
        sent = [other for other in hiding if other in queries.classes.lineage(edge.holder.cls or cls)]
        if not sent and edge.holder.cls and not edge.holder.is_any_instance:
            sent = [edge.holder.cls]
        if (sent or hiding)[0] is cls or (not sent and len(hiding) > 1):
            other = hiding[0]
            reason = f"the subclass `{other.name}` ({cite(other.node, culprit.node)}) would not use new pickling hooks"
            raise Declined(reason, f"let its hooks call those of `super()`; or {SEND_LESS}")
        cls = (sent or hiding)[0]
    if not has_own_lines(cls.body[-1]) and not hasattr(cls.body[-1], "body"):
        raise Declined(f"the body of `{cls.name}` shares a line", "give each statement a line; then run spawnfix again")
    if maker := _mixed_at_run_time(queries, cls):
        reason = f"{cite(maker, culprit.node)} may combine it with a base whose pickling hooks the new ones would hide"
        raise Declined(reason, SEND_LESS)
    place = Home(cls)
    _read_bases(queries, place)
    _read_layout(queries, place)
    return place


def fixed_first(queries: Queries, cls: Scope) -> list[Culprit]:
    """The values of its bases. New hooks can call those of a base only once they are there."""
    bases = queries.classes.lineage(cls)[1:]
    return [other for other, owner in _stored_values(queries, bases) if owner in bases and not _hiding(queries, owner)]


def _storing_class(edge: HeapEdge) -> Scope:
    assert edge.holder.cls
    is_field = isinstance(edge.node, ast.Name) and scope_of(edge.node).kind == "class"
    return (
        scope_of(edge.node) if is_field else receiver_class(getattr(edge.node, "value", edge.node)) or edge.holder.cls
    )


def _stored_values(queries: Queries, classes: Iterable[Scope]) -> list[tuple[Culprit, Scope]]:
    """Those that the files of these classes make, each with the class that stores it."""
    values = queries.values_sent_from(cls.module for cls in classes)
    return [(other, _storing_class(edge)) for other in values if (edge := edge_to_object(other))]


def _hiding(queries: Queries, cls: Scope) -> list[Scope]:
    """The subclasses whose hooks, old or new, or those of whose other bases, do not lead to this class's."""
    classes, found = queries.classes, []
    above, below = classes.lineage(cls), classes.descendants(cls)
    beside = [other for other in classes.family(cls) if other not in (*above, *below)]
    holding = {owner for _, owner in _stored_values(queries, beside)}
    for member in below:
        mixins = (base for base in classes.bases(member) if base not in below)
        for other in (other for base in mixins for other in classes.lineage(base) if other not in above):
            found += [member] * bool(_hooks(other) or other in holding)
        found += [member] * (not all(map(_calls_base, _hooks(member))))
    return list(dict.fromkeys(found))


def _mixed_at_run_time(queries: Queries, cls: Scope) -> ast.Call | None:
    """As by `type(name, (base, Mixin), {})`."""
    family = queries.classes.family(cls)
    for call in (call for call in queries.calls_to(["builtins.type", "types.new_class"], cls.module) if call.args[1:]):
        with queries.gaps():  # A base that is not known is as much out of sight as a user's subclass.
            given = queries.items(queries.values(call.args[1]))
        bases = {
            other for each in given if isinstance(each, ClassValue) for other in queries.classes.lineage(each.scope)
        }
        if cls in bases and any(map(_hooks, bases.difference(family))):
            return call
    return None


def _hooks(cls: Scope) -> list[Scope]:
    return [method for method in cls.methods if method.name in (GET, SET, *_REDUCERS)]


def _calls_base(hook: Scope) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == hook.name for node in walk(hook.node))


def _read_bases(queries: Queries, place: Home) -> None:
    cls, classes = place.cls, queries.classes
    if reducer := next((name for name in _REDUCERS if classes.member(cls, name)), None):
        raise Declined(f"`{cls.name}` is pickled by a `{reducer}` of its own", SEND_LESS)
    place.inherited = {name for name in (GET, SET) if classes.member(cls, name, cls)}
    for path in classes.library_bases(cls):
        rows = queries.catalog.rows(Base, path)
        if queries.catalog.rows(Unpicklable, path) or any(row.hooks in ("own", "closed") for row in rows):
            raise Declined(f"`{cls.name}` extends `{path}`, which new pickling hooks would not cover", SEND_LESS)
        if not rows:
            place.assumes.append(f"`{path}` has no pickling hooks of its own")
        place.inherited.update(SET for row in rows if row.hooks == "setstate")
    for base in (base for member in classes.lineage(cls) for base in getattr(member.node, "bases", ())):
        if not queries.is_known(base.value if isinstance(base, ast.Subscript) else base):
            place.assumes.append(f"`{ast.unparse(base)}` has no pickling hooks of its own")


def _read_layout(queries: Queries, place: Home) -> None:
    classes = queries.classes
    place.guards_stores = bool(classes.member(place.cls, "__setattr__"))
    slots = {member: _slots(queries, member, place) for member in classes.family(place.cls)}
    if any(names is not None for names in slots.values()):
        names = [name for listed in slots.values() for name in listed or ()]
        place.slots = [name for name in dict.fromkeys(names) if name not in ("__dict__", "__weakref__")] or None
        own = place.cls.variables.get("__slots__")
        written = getattr(getattr(parent(own.bindings[-1]), "value", None), "elts", ()) if own else ()
        place.lists_slots = len(slots) == 1 and place.slots == list(map(constant, written))
        is_closed = None not in slots.values() and "__dict__" not in names and not classes.library_bases(place.cls)
        place.has_dict = not is_closed


def _slots(queries: Queries, cls: Scope, place: Home) -> list[str] | None:
    """Also notes what the class's decorators do to it."""
    for call in decorations(cls.node):
        paths = queries.called_paths(call)
        if paths and not _PLAIN_DECORATORS.issuperset(paths):
            place.assumes.append(f"the decorator of `{cls.name}` adds no slots and no pickling hooks")
        options = {item.arg for item in getattr(call.func, "keywords", ()) if constant(item.value)}
        place.guards_stores |= "frozen" in options
        if {"frozen", "slots"} <= options:
            raise Declined(f"the decorator of `{cls.name}` writes pickling hooks of its own", SEND_LESS)
        if "slots" in options:
            return list(queries.classes.record_fields(cls) or ())
    if "__slots__" not in cls.variables:
        return None
    listed = getattr(parent(cls.variables["__slots__"].bindings[-1]), "value", None)
    names = [constant(node) for node in getattr(listed, "elts", getattr(listed, "keys", [listed]))]
    if not all(isinstance(name, str) for name in names):
        raise Declined(f"the `__slots__` of `{cls.name}` are computed", "write them out; then run spawnfix again")
    return [cls.mangle(str(name)) for name in names]
