"""The rule for `lru_cache(...)(function)`. A forked worker gets the parent's results, and a spawned one none."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import CACHE_METHODS, CACHES, AbstractObject, Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import outsiders
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name, observations
from spawnfix.fixes.shared.plan import CallPlan, Plan
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.nodes import decorations, parent, scope_of, taker_of
from spawnfix.syntax.scopes import Scope

COPIED = (UseKind.WRAPS, UseKind.NAME, UseKind.DOC)
"""What a cache takes of its function. `check` sees to it that nobody reads that."""
SHALLOW = "it recurses to less than half of the limit, since a call of an object counts twice"
_OF_FUNCTIONS = (
    *(UseKind.NAME, UseKind.QUALNAME, UseKind.DOC, UseKind.SIGNATURE, UseKind.FUNCTION, UseKind.UNCHANGED),
    *(UseKind.BOUND, UseKind.COPY, UseKind.ATTRIBUTE_SET),
)
_BY_HAND = "move the function to module level with its cache, and pass what it captures as arguments"


@dataclass(eq=False)
class PicklableCache(CallPlan):
    is_unbounded: bool
    """It is `functools.cache`."""
    methods: list[str]
    """Those of the cache that the program uses."""


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    call = culprit.obj.node if culprit.obj else None
    if culprit.kind is not ValueKind.CACHED_FUNCTION or not isinstance(call, ast.Call):
        return None
    if len(call.args) != 1 or call.keywords:
        return None
    obj = queries.object_of(call)
    functions = queries.functions(call.args[0])
    assumes = check(queries, culprit, obj, functions)
    if any(scope_of(inner).enclosing_function in functions for inner, _ in obj.calls):
        assumes = assumes or SHALLOW
    used = set(map(attribute_name, obj.used(UseKind.ATTRIBUTE_READ)))
    is_unbounded = queries.called_paths(call) == ["functools.cache"]
    return PicklableCache(
        culprit, call, is_unbounded, [name for name in CACHE_METHODS if name in used], assumes=assumes
    )


def is_only_decorator(queries: Queries, decoration: ast.Call) -> bool:
    """Whether it is a cache, and the only decorator of a nested def that is sent."""
    function = parent(decoration)
    if decorations(function) != [decoration] or scope_of(function).kind != "function":
        return False
    return bool(CACHES.intersection(queries.called_paths(decoration)) and queries.culprit_at(function).crossing)


def _takers(queries: Queries, obj: AbstractObject) -> list[ast.Call]:
    """The library's calls that are given it, and neither keep nor send it. They may call it, as `sorted` does."""
    calls = filter(None, (taker_of(node) for node, _ in obj.seen))
    keeping = {edge.node for edge in obj.holders}
    return [call for call in calls if call not in keeping and queries.called_paths(call) and not queries.sites(call)]


def check(queries: Queries, culprit: Culprit, obj: AbstractObject, functions: list[Scope]) -> str:
    """What must hold for an object with an empty cache to pass for the cached function. Raises Declined."""
    reads = (use for use in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(use) not in CACHE_METHODS)
    if use := next(iter([*obj.used(*_OF_FUNCTIONS), *reads]), None):
        raise Declined(f"{outsiders.describe(use, culprit.node)} does more with it than call it", _BY_HAND)
    if copy := observations(queries, obj).get(UseKind.COPY):
        raise Declined(f"the deep copy on {cite(copy, culprit.node)} shares its cache", _BY_HAND)
    timeline = Timeline(queries, culprit)
    calls = [call for call, _ in obj.calls if not queries.is_run_by_launch(call)]
    orders = {call: timeline.is_before_launch(call) for call in (*calls, *_takers(queries, obj))}
    early = sorted((call for call in orders if orders[call] is not False), key=lambda call: not orders[call])
    if not early:
        use = outsiders.first(queries, obj)
        return f"{outsiders.describe(use, culprit.node)} does not call it in the parent" if use else ""
    place = cite(early[0], culprit.node)
    bodies = (node for function in functions for node in function.body or function.returns)
    if orders[early[0]] and (found := next(filter(None, map(queries.effects.obstacle_to_repeating, bodies)), None)):
        effect = f"{cite(found.node, culprit.node)} {found.why}"
        reason = f"a worker would compute again what the parent has cached ({place}), and {effect}"
        raise Declined(reason, "compute those results in the parent, and send them to the worker in a dict")
    return f"it does no harm that a worker computes again what the parent has cached ({place})"
