"""The rule for a lock, a handle or the like that an object of the project's keeps in an attribute."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import AbstractObject, Culprit, FieldKind, HeapEdge, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks import contents, home
from spawnfix.fixes.hooks.attributes import Attribute, Attributes
from spawnfix.fixes.hooks.home import GET, SET, Home
from spawnfix.fixes.shared import discovery, outsiders, probes
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import Recipe
from spawnfix.rules.remedies import SEND_LESS
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import has_own_lines, positional, scope_of, walk
from spawnfix.syntax.scopes import Scope

_CONTAINERS = ("builtins.", "collections.", "array.", "numpy.")
_LOADERS = ("pickle.load", "pickle.loads", "shelve.open", "torch.load", "joblib.load")


@dataclass(eq=False)
class AddHooks(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    home: Home
    attributes: list[Attribute]
    """In the order in which they are made again."""
    state: tuple[ast.expr, bool] | None
    """The dict that the class's own `__getstate__` returns, and whether that is the object's `__dict__` itself."""
    needs_copy: bool
    """`copy.copy` would use the hooks too, unless the class gets a `__copy__`."""

    @property
    def modules(self) -> list[Module]:
        notes = (note.module for attribute in self.attributes for note in attribute.notes)
        return list(dict.fromkeys([self.home.cls.module, *notes]))

    @property
    def batch(self) -> Hashable:
        return self.home.cls


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    """By the first recipe that is not declined."""
    edge, recipes = home.edge_to_object(culprit), contents.recipes_of(queries, culprit)
    if not edge or not recipes:
        return None
    timeline, refusals = Timeline(queries, culprit), []
    for recipe in recipes:
        try:
            return plan_with(queries, culprit, edge, recipe, timeline)
        except Declined as refusal:
            refusals.append(refusal)
    raise refusals[0]


def plan_with(queries: Queries, culprit: Culprit, edge: HeapEdge, recipe: Recipe, timeline: Timeline) -> AddHooks:
    assert culprit.obj
    place = home.choose(queries, culprit, edge)
    state = _returned_state(queries, place, str(edge.key.name))
    attributes = Attributes(queries, culprit, place, timeline)
    attributes.add(str(edge.key.name), recipe)
    for name in _other_names(queries, culprit.obj, place.cls):
        attributes.add(name, recipe)
    found, assumed = list(attributes.planned.values()), [*place.assumes, *attributes.assumes]
    assumed += [culprit.candidate.assumes] if culprit.candidate and culprit.candidate.assumes else []
    needs_copy = _needs_copy(queries, culprit, place, found, assumed)
    assumed += _listings(queries, place, found)
    if place.slots and not place.has_hooks and (load := next(iter(queries.calls_to(_LOADERS, place.cls.module)), None)):
        assumed.append(f"{cite(load, culprit.node)} reads no `{place.cls.name}` that was pickled without the hooks")
    if call := _direct_call(queries, place):
        assumed.append(f"it does no harm that {cite(call, culprit.node)} gets another state from `{GET}`")
    if copy := probes.guarded_deep_copy(queries, place.cls.module):
        assumed.append(f"{cite(copy, culprit.node)} does not count on failing to copy a `{place.cls.name}`")
    needs = home.fixed_first(queries, place.cls)
    return AddHooks(
        culprit, place, found, state, needs_copy, needs=needs, assumes=", and ".join(dict.fromkeys(assumed))
    )


def _returned_state(queries: Queries, place: Home, name: str) -> tuple[ast.expr, bool] | None:
    getter, setter = place.own(GET), place.own(SET)
    refusal = Declined(f"the pickling hooks of `{place.cls.name}` are not of a form that can be extended", SEND_LESS)
    for hook in filter(None, (getter, setter)):
        exits = [node for node in walk(hook.node) if isinstance(node, ast.Return)]
        is_plain = exits == hook.body[-1:] * (hook is getter) and len(positional(hook.function)) == 1 + (hook is setter)
        if not is_plain or not all(has_own_lines(item) or hasattr(item, "body") for item in hook.body):
            raise refusal
    if not getter:
        return None
    entries, returned = queries.pickled_parts(place.cls, name), next(iter(getter.returns), None)
    if not returned or returned not in entries or not entries[returned].is_dict:
        raise refusal
    return returned, entries[returned].is_live


def _listings(queries: Queries, place: Home, found: list[Attribute]) -> Iterator[str]:
    """The hooks show among the class's members, and what they note down among the object's attributes."""
    yield from filter(None, [discovery.assumption_about_hooks(queries, place.cls)])
    if note := next((note for attribute in found for note in attribute.notes), None):
        uses = queries.instances_of(place.cls).used(UseKind.FUNCTION)
        listings = [use for use in uses if getattr(use, "attr", "") == "__dict__" or _calls_vars(queries, use)]
        encodings = queries.calls_to(["json.dump", "json.dumps"], place.cls.module)
        listings += (call for call in encodings if _encodes_attributes(queries, call))
        for use in (use for use in listings if scope_of(use).enclosing_function.name not in (GET, SET, "__copy__")):
            yield f"it does no harm that the list of attributes on {cite(use, place.cls.node)} has `{note.name}` too"


def _encodes_attributes(queries: Queries, call: ast.Call) -> bool:
    """Whether its `default` lists the attributes of whatever it is given."""
    given = [keyword.value for keyword in call.keywords if keyword.arg == "default"]
    code = [*given, *(function.node for node in given for function in queries.functions(node))]
    return any(last_name(node) in ("vars", "__dict__") for root in code for node in walk(root))


def _direct_call(queries: Queries, place: Home) -> ast.AST | None:
    """Of the hook that is to be extended, by other code than a hook of a subclass."""
    hook = queries.classes.member(place.cls, GET)
    loads = [*queries.loads(hook), *queries.doubtful_loads(hook)] if hook else []
    return next((load for load in loads if scope_of(load).enclosing_function.name != GET), None)


def _calls_vars(queries: Queries, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not {"builtins.vars", "builtins.dir"}.isdisjoint(queries.called_paths(node))


def _other_names(queries: Queries, obj: AbstractObject, cls: Scope) -> Iterator[str]:
    """The attributes of the same object that have the value too, or a part of it."""
    edges: list[HeapEdge] = [*obj.holders]
    edges += (outer for edge in obj.holders if edge.key.kind is FieldKind.ITEM for outer in edge.holder.holders)
    for edge in edges:
        name, holder = edge.key.name, edge.holder.cls
        is_ours = edge.key.kind is FieldKind.ATTRIBUTE and holder in queries.classes.family(cls)
        if is_ours and isinstance(name, str) and queries.is_pickled_with_holder(edge):
            yield name


def _needs_copy(queries: Queries, culprit: Culprit, place: Home, found: list[Attribute], assumed: list[str]) -> bool:
    cls = place.cls
    if all(attribute.remake.is_same_object for attribute in found) or queries.classes.member(cls, "__copy__"):
        return False
    with queries.gaps():  # `incomplete` tells the same.
        instances = queries.instances_of(cls)
    copy = probes.shallow_copy(queries, cls)
    is_open = instances.incomplete or instances.used(UseKind.UNKNOWN) or outsiders.is_offered(queries, cls.node)
    if not copy and not (is_open and any(attribute.remake.is_told_apart for attribute in found)):
        return False
    # The `__copy__` that would be written makes an empty object, and gives it the attributes.
    has_items = any(base.startswith(_CONTAINERS) for base in queries.classes.library_bases(cls))
    is_extended = any(hook in each.variables for each in queries.classes.descendants(cls) for hook in (GET, SET))
    if not (place.has_hooks or is_extended or has_items or queries.classes.member(cls, "__new__")):
        return True
    if copy:
        reason = f"`copy.copy` ({cite(copy, culprit.node)}) uses the pickling hooks of `{cls.name}` too"
        raise Declined(reason, "write a `__copy__` that does what a copy needs; then run spawnfix again")
    assumed.append(f"no code that is out of sight gives a `{cls.name}` to `copy.copy`")
    return False
