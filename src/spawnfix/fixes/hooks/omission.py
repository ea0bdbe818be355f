"""The rule for a value that cannot be made again, such as a file that is being written, and that no worker uses."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from spawnfix.analysis.queries import (
    AbstractObject,
    Constant,
    Culprit,
    Instance,
    Library,
    ModuleValue,
    Queries,
    RoleKind,
    UseKind,
    Value,
    library_of,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks import home
from spawnfix.fixes.hooks.plan import plan_with
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import Base, Effect, How, Recipe
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import Def, call_of, is_special, parent, scope_of, taker_of, targets_of, variable_of
from spawnfix.syntax.scopes import Scope

_RUN_OPENLY = ("__init__", "__enter__", "__exit__")
"""Where a worker runs one of these, its code shows that."""
_REFLECTION = ("vars", "__dict__", "methodcaller")
_PLAIN_PLACES = (ast.Attribute, ast.Subscript, ast.Return, ast.Expr, ast.For, ast.comprehension, ast.withitem, ast.If)


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    """Only a safe plan. The other rules have the better reasons and assumptions."""
    edge = home.edge_to_object(culprit)
    if not edge or not edge.holder.cls or not culprit.crossing or edge is not culprit.crossing.chain[0]:
        return None
    cls, timeline = edge.holder.cls, Timeline(queries, culprit)
    if not _has_plain_attributes(queries, cls) or _handles_descriptors(queries, cls):
        return None
    try:
        found = plan_with(queries, culprit, edge, Recipe((), How.OMIT), timeline)
    except Declined:
        return None
    is_safe = not found.assumes and all(_is_parents_own(queries, cls, each.name, timeline) for each in found.attributes)
    return found if is_safe and _are_all_uses_seen(queries, cls, timeline) else None


def _is_parents_own(queries: Queries, cls: Scope, name: str, timeline: Timeline) -> bool:
    """Whether the attribute never holds what can be pickled, and is read only where the parent is shown to be."""
    family, related = queries.classes.family(cls), queries.imports.related(cls.module)

    def accesses(mention: Mention) -> Iterator[ast.Attribute]:
        for module in filter(related.__contains__, queries.mentioning(mention.of(name))):
            for node in module.attributes(name, mention):
                if not all(_is_foreign(owner, family) for owner in queries.values(node.value)):
                    yield node

    stores = (*queries.stores(cls, name), *accesses(Mention.SET))
    values = (value for store in stores for value in queries.assigned(store))
    if not all(value == Constant(None) or _is_unpicklable(queries, value) for value in values):
        return False
    # A private name is not found under its mangled spelling.
    is_hidden = any(name in member.members or name.startswith(f"_{member.name.lstrip('_')}__") for member in family)
    return not is_hidden and _runs_in_parent(queries, accesses(Mention.READ), timeline)


def _is_foreign(owner: Value, family: list[Scope]) -> bool:
    if isinstance(owner, Library):
        return not owner.node
    return isinstance(owner, ModuleValue | Constant) or (isinstance(owner, Instance) and owner.cls not in family)


def _runs_in_parent(queries: Queries, nodes: Iterable[ast.AST], timeline: Timeline) -> bool:
    """Whether plain calls alone lead to them, from a script, a constructor or the code that launches."""
    launching = {scope_of(way).enclosing_function for way in timeline.ways(timeline.starts)}
    # A worker's own reads come after a store of its own, or the plan would have been declined.
    pending = [scope_of(node).enclosing_function for node in nodes if node not in timeline.worker_nodes]
    for function in pending:
        if function.kind == "module" or function in launching or function.name in _RUN_OPENLY:
            continue
        node, calls = function.node, queries.calls_of(function)
        if not isinstance(node, Def) or node.decorator_list or is_special(node.name) or not calls:
            return False
        if not all(map(call_of, queries.loads(variable_of(node)))):
            return False
        callers = dict.fromkeys(scope_of(call).enclosing_function for call in calls)
        pending += [caller for caller in callers if caller not in pending]
    return True


def _handles_descriptors(queries: Queries, cls: Scope) -> bool:
    """A pipe's end may matter just by being open in the worker."""
    rows = (row for row in queries.catalog.all(Effect) if row.arrives == "descriptor")
    return bool(queries.calls_to([path for row in rows for path in row.call], cls.module))


def _are_all_uses_seen(queries: Queries, cls: Scope, timeline: Timeline) -> bool:
    """A library that is given the object may call any of its methods, or list its attributes."""
    instances, nodes = queries.instances_of(cls), timeline.worker_nodes
    objects = [obj for obj, _ in queries.holders(instances)]
    if any(map(_is_taken_apart, objects)) or any(last_name(node) in _REFLECTION for node in nodes):
        return False
    # A loader and the wrappers of a dataset call only the hooks, which count as the workers' code.
    if not instances.has_role(RoleKind.DATASET) and any(_belongs_to_library(queries, obj) for obj in objects):
        return False
    lost = (use for obj in objects for use in obj.used(UseKind.UNKNOWN, UseKind.UNMODELLED))
    mentions = (node for node, _ in instances.seen if node in nodes)
    return nodes.keys().isdisjoint(lost) and all(_stays_in_sight(queries, node) for node in mentions)


def _has_plain_attributes(queries: Queries, cls: Scope) -> bool:
    """A record shows and compares all of its fields, and a library's base may read any attribute."""
    classes = queries.classes
    family = classes.family(cls)
    if any(classes.record_fields(member) is not None for member in family):
        return False
    bases = (base for member in family for base in classes.library_bases(member))
    return all(any(row.is_bare for row in queries.catalog.rows(Base, base)) for base in bases)


def _is_unpicklable(queries: Queries, value: Value) -> bool:
    made = queries.candidate_at(node) if (node := getattr(value, "node", None)) else None
    return made is not None and made.always_fails and not made.is_code


def _is_taken_apart(obj: AbstractObject) -> bool:
    """Hooks serve a deep copy too, and what is set by a computed name may have been picklable."""
    by_name = (use for use in obj.used(UseKind.ATTRIBUTE_SET) if isinstance(use, ast.Call))
    return bool(obj.used(UseKind.COPY) or any(by_name) or obj.used(UseKind.FUNCTION))


def _belongs_to_library(queries: Queries, holder: AbstractObject) -> bool:
    """Such a holder may call any method of what it keeps, as a handler calls `write`."""
    call = holder.node
    if holder.cls or not isinstance(call, ast.Call) or queries.sites(call):
        return False
    return not all(library_of(path) in ("builtins", "functools") for path in queries.called_paths(call))


def _stays_in_sight(queries: Queries, node: ast.AST) -> bool:
    """Whether this mention of an object runs no other code on it than the project's, as that is written."""
    above = parent(node)
    if call := taker_of(node):
        callees = queries.effects.callees(call)
        return not callees.paths or callees.only_tests or callees.paths == ["builtins.len"]
    if targets := targets_of(above):
        return all(
            isinstance(target, ast.Name) or receiver_class(getattr(target, "value", target)) for target in targets
        )
    return isinstance(above, _PLAIN_PLACES) or bool(call_of(node))
