"""The rule for a closure or a method that is sent with its `self`, of which it reads only a few fields."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field

from spawnfix.analysis.queries import (
    CAPTURE,
    UNKNOWN,
    Culprit,
    FieldKind,
    HeapEdge,
    Queries,
    evaluated,
    receiver_class,
)
from spawnfix.fixes.function.construction import process_of
from spawnfix.fixes.hooks.contents import is_always_set
from spawnfix.fixes.shared import outsiders
from spawnfix.fixes.shared.class_state import binds
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.receivers import is_set_unnamed
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Function,
    ancestors,
    call_of,
    constant,
    end_of,
    fixed_start,
    has_own_lines,
    is_store,
    is_within,
    module_of,
    own_scope,
    parent,
    scope_of,
    start_of,
    statement_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_CALLED_BY_BASES = ("run", "setUp", "tearDown", "test")
"""A process, a thread or a test case calls these itself."""
Fields = dict[str, list[ast.Attribute]]
"""The uses of each field, by its name as it is written."""


@dataclass
class Narrowed:
    """One function that is to do without `self`."""

    function: Function
    fields: Fields
    mentions: list[ast.Attribute] | None = None
    """For a method, each `self.method`."""
    processes: dict[ast.Attribute, ast.Call | None] = field(default_factory=dict)
    """For each of those, the call whose `args=` can take the fields."""


@dataclass(eq=False)
class SendFields(Plan):
    functions: list[Narrowed]

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.functions[0].function)]

    @property
    def batch(self) -> Hashable:
        return SendFields, self.modules[0]  # Several values on one object ask for the same edit.


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    """None unless the value stays behind on every route."""
    assert culprit.obj
    timeline, found = Timeline(queries, culprit), dict[ast.AST, Narrowed | None]()
    for crossing in (each for each in queries.crossings(culprit.obj) if each.site and each.site.pickles):
        if not crossing.chain and culprit.kind is ValueKind.RUNNING:
            continue  # A process does pickle while it starts.
        place = next((place for place, edge in enumerate(crossing.chain) if _takes_self(edge)), None)
        if place is None:
            return None
        edge, inner = crossing.chain[place], [edge.key.name for edge in crossing.chain[:place]]
        function = edge.holder.node if edge.key == CAPTURE else _method(queries, edge.node)
        if not isinstance(function, Function) or (fields := _fields(queries, timeline, function, edge)) is None:
            return None
        if not {scope_of(reads[0]).mangle(name) for name, reads in fields.items()}.isdisjoint(inner[-1:]):
            return None
        found[function] = _closure(function, fields) if edge.key == CAPTURE else _static(queries, function, fields)
    functions = [each for each in found.values() if each]
    if not functions or len(functions) < len(found) or len({module_of(each.function) for each in functions}) > 1:
        return None
    public = [each.function for each in functions if each.mentions and _is_offered(queries, each.function)]
    assumes = f"no code outside the project calls or overrides `{own_scope(public[0]).name}`" if public else ""
    return SendFields(culprit, functions, assumes=assumes)


def _takes_self(edge: HeapEdge) -> bool:
    """Whether a closure or a bound method keeps the object as its `self`."""
    receiver = edge.node if edge.key == CAPTURE else getattr(edge.node, "value", edge.node)
    return edge.key.kind is FieldKind.INSIDE and bool(receiver_class(receiver))


def _method(queries: Queries, bound: ast.AST) -> ast.AST | None:
    """The one def that `self.name` means in the whole family."""
    assert isinstance(bound, ast.Attribute)
    cls = receiver_class(bound.value)
    name = scope_of(bound).mangle(bound.attr)
    family = queries.classes.family(cls) if cls else []
    bindings = [item for member in family if name in member.variables for item in member.variables[name].bindings]
    return bindings[0] if cls and len(bindings) == 1 and not queries.stores(cls, name) else None


def _fields(queries: Queries, timeline: Timeline, function: Function, edge: HeapEdge) -> Fields | None:
    """None if the function does more with `self` than read plain fields."""
    method = own_scope(function) if edge.key != CAPTURE else variable_of(edge.node).scope
    if not method.receiver or not method.owner or method.takes_class or len(variable_of(method.receiver).bindings) > 1:
        return None
    if any(is_within(call, function) for call in (*method.frame_readers, *own_scope(function).frame_readers)):
        return None
    found: Fields = {}
    for load in (load for load in variable_of(method.receiver).loads if is_within(load, function)):
        read = parent(load)
        if not isinstance(read, ast.Attribute) or not can_rename(read):
            return None
        found.setdefault(read.attr, []).append(read)
    taken = function if edge.key == CAPTURE else edge.node
    for reads in found.values():
        if any(map(is_store, reads)):
            is_fit = edge.key != CAPTURE and _is_workers_own(queries, method, reads)
        else:
            is_fit = _is_plain(queries, timeline, method.owner, reads, function, taken)
        if not is_fit:
            return None
    return found


def _is_workers_own(queries: Queries, method: Scope, uses: list[ast.Attribute]) -> bool:
    """Whether the method starts by setting a field that no other code mentions, so that it can be a variable."""
    assert method.owner
    first, name = min(uses, key=start_of), uses[0].attr
    is_set_first = parent(first) in method.body and bool(targets_of(parent(first)))
    if not is_set_first or any(use is not first and is_within(use, parent(first)) for use in uses):
        return False
    family = queries.classes.family(method.owner)
    if any(queries.classes.member(cls, each) for cls in family for each in (name, "__setattr__", "__del__")):
        return False
    related = queries.imports.related(method.module)
    for module in filter(related.__contains__, queries.mentioning(Mention.READ.of(name))):
        for other in (node for node in module.attributes(name, Mention.READ) if node not in uses):
            owners = queries.values(other.value)
            if not queries.is_known(other.value) or any(getattr(owner, "cls", None) in family for owner in owners):
                return False
    return all(scope_of(use) is method for use in uses)


def _is_plain(
    queries: Queries, timeline: Timeline, cls: Scope, reads: list[ast.Attribute], function: Function, taken: ast.AST
) -> bool:
    """Whether the field is data that is there when the function is taken, and is not rebound while that is in use."""
    name, classes = scope_of(reads[0]).mangle(reads[0].attr), queries.classes
    members = [member.variables[name] for member in classes.family(cls) if name in member.variables]
    bindings = [binding for member in members for binding in member.bindings]
    if not all(isinstance(binding, ast.Name) for binding in bindings):
        return False
    if any(binds(queries, value) for binding in bindings for value in queries.assigned(binding)):
        return False
    stores = queries.stores(cls, name)
    is_field = name in (classes.record_fields(cls) or ())
    changes = (change for member in members for change in queries.effects.changes_of(member))
    if not (stores or bindings or is_field) or any(each.rebinds and each.node not in bindings for each in changes):
        return False
    is_local = isinstance(function, ast.Lambda) or own_scope(function).owner is None
    ends = [*timeline.starts, *(call for call, _ in queries.object_of(function).calls)] if is_local else timeline.starts
    is_at_once = bool(timeline.starts) and all(_follows_at_once(queries, taken, end) for end in timeline.starts)
    if not is_at_once and is_set_unnamed(queries, cls):
        return False
    for store in (*stores, *_stores_on_unknown(queries, cls, name)):
        is_later = timeline.precedes([taken], [store])
        if store in timeline.worker_nodes or (is_later and timeline.precedes([store], ends) is not False):
            return False
        if is_later is None and scope_of(store).name != "__init__" and not is_at_once:
            return False
    is_read_anyway = any(
        not hasattr(statement_of(read), "body") and parent(statement_of(read)) is function for read in reads
    )
    is_set = is_always_set(queries, cls, [*stores], [taken])
    return bool(classes.member(cls, name)) or is_field or is_read_anyway or isinstance(function, ast.Lambda) or is_set


def _stores_on_unknown(queries: Queries, cls: Scope, name: str) -> list[ast.Attribute]:
    modules = filter(queries.imports.related(cls.module).__contains__, queries.mentioning(Mention.SET.of(name)))
    stores = (store for module in modules for store in module.attributes(name, Mention.SET))
    return [store for store in stores if not queries.is_known(store.value)]


def _follows_at_once(queries: Queries, taken: ast.AST, start: ast.AST) -> bool:
    """Whether both are in one function, and nothing between them may run the project's code."""
    function = scope_of(taken)
    if scope_of(start).enclosing_function is not function:
        return False
    loops = [above for end in (taken, start) for above in ancestors(end) if isinstance(above, ast.For | ast.While)]
    spans = [taken, start, *(loop for loop in loops if is_within(taken, loop) != is_within(start, loop))]
    first, last = min(map(start_of, spans)), max(map(end_of, spans))
    expressions = (node for node in walk(function.node) if isinstance(node, ast.expr) and scope_of(node) is function)
    return not any(_may_run_code(queries, node) for node in expressions if first < start_of(node) < last)


def _may_run_code(queries: Queries, node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        callees = queries.effects.callees(node)
        is_given_self = any(map(receiver_class, queries.effects.library.changed_arguments(node)))
        return bool(callees.targets) or UNKNOWN in callees.paths or is_given_self
    return not isinstance(node, ast.Name) and any(queries.effects.execution.run_by(node))  # A setter, or an operator.


def _closure(function: Function, fields: Fields) -> Narrowed | None:
    """The fields are read on the line above it, so that line has to run whenever the closure is made."""
    statement = statement_of(function)
    is_plain = scope_of(function) is scope_of(statement) and scope_of(statement).kind == "function"
    in_header = statement is not function and hasattr(statement, "body")
    has_lines = statement is function or has_own_lines(statement)
    return Narrowed(function, fields) if is_plain and has_lines and not in_header else None


def _static(queries: Queries, method: Function, fields: Fields) -> Narrowed | None:
    """It becomes a static method, so all who use it must be in sight, and have the fields at hand."""
    if not isinstance(method, Def) or method.decorator_list or method.args.posonlyargs or method.args.kwarg:
        return None
    variable = variable_of(method)
    mentions = [*queries.loads(variable), *queries.doubtful_loads(variable)]
    own = [
        node
        for node in mentions
        if isinstance(node, ast.Attribute) and receiver_class(node.value) and module_of(node) is module_of(method)
    ]
    has_base = queries.classes.library_bases(scope_of(method))
    is_hook = method.name.startswith(("__", *_CALLED_BY_BASES) if has_base else "__")
    if is_hook or len(own) < len(mentions) or any(not can_rename(node) or is_within(node, method) for node in own):
        return None
    getters = queries.calls_to(["operator.methodcaller", "operator.attrgetter"], module_of(method))
    if any(
        method.name.startswith(str(constant(name) or fixed_start(name))) for call in getters for name in call.args[:1]
    ):
        return None
    calls = list(filter(None, map(call_of, own)))  # Each reads all the fields first, even before its arguments.
    if calls and not all(_is_set_at(queries, scope_of(method), reads[0], calls) for reads in fields.values()):
        return None
    given = (node for call in calls for node in evaluated([*call.args, *call.keywords]) if isinstance(node, ast.expr))
    if any(_may_run_code(queries, node) for node in given):
        return None
    # Elsewhere, the fields would be taken at a time that was not checked.
    kept = [node for node in own if not call_of(node)]
    if not all(queries.crosses(queries.result_of(node)) for node in kept):
        return None
    return Narrowed(method, fields, own, {node: process_of(queries, node) for node in kept})


def _is_set_at(queries: Queries, cls: Scope, read: ast.Attribute, places: list[ast.Call]) -> bool:
    name = scope_of(read).mangle(read.attr)
    is_declared = queries.classes.member(cls, name) or name in (queries.classes.record_fields(cls) or ())
    return is_store(read) or bool(is_declared) or is_always_set(queries, cls, [*queries.stores(cls, name)], [*places])


def _is_offered(queries: Queries, method: Function) -> bool:
    """To a library's base class, or to the users of a package."""
    cls = scope_of(method)
    if own_scope(method).name.startswith("_"):
        return False
    bases = {*queries.classes.library_bases(cls)} - {"unittest.TestCase", "multiprocessing.Process", "threading.Thread"}
    return bool(bases) or (not queries.is_test(cls.module) and outsiders.is_offered(queries, cls.node))
