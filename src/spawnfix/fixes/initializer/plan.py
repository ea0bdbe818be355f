"""SF401 to SF404: what only the parent sets is handed to the workers as they start."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import ClassVar

from spawnfix.analysis.queries import (
    Change,
    Culprit,
    Launch,
    Library,
    Origin,
    Parent,
    Partial,
    Queries,
    Site,
    UseKind,
    evaluated,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.guarded_import import plan as guarded_imports
from spawnfix.fixes.initializer import (
    helpers,
    log_handlers,
    sendable,
    set_up,
    spreads,
    streams,
    targets,
    updates,
    views,
)
from spawnfix.fixes.initializer.items import ConsoleLogging, Copied, GeneratorState, Item, UpdateMode
from spawnfix.fixes.initializer.sendable import cite_from
from spawnfix.fixes.initializer.timing import may_come_between, starts_right_away
from spawnfix.fixes.shared import probes
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.models.schema import Does, Parameter, Serializer
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Alteration, Difference
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    brief,
    guard_of,
    is_store,
    is_within,
    module_of,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable, is_private

_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__")


@dataclass
class Handover:
    """For one launch."""

    launch: Launch
    place: ast.AST
    """The launch's call, or the subclass of Process that gets hooks."""
    items: list[Item] = field(default_factory=list)
    is_late: bool = False
    """The state has to be taken when a worker starts, and only for a spawned one."""
    home: tuple[Module, str] | None = None
    """Where the new code goes if workers cannot import the launch's file, and that file's name for it."""
    assumes: str = ""
    helper: helpers.Helper | None = None
    """Set where `place` calls a function of the project's that makes the pool."""


@dataclass(eq=False)
class AddInitializer(Plan):
    phase: ClassVar[Phase] = Phase.INITIALIZER

    handovers: list[Handover]

    @property
    def modules(self) -> list[Module]:
        homes = [each.home[0] for each in self.handovers if each.home]
        homes += (module_of(each.helper.function) for each in self.handovers if each.helper)
        return list(dict.fromkeys([*(module_of(each.place) for each in self.handovers), *homes]))

    @property
    def batch(self) -> Hashable:
        return AddInitializer  # all at once, so that a launch gets one function for all of its state


def plan(queries: Queries, culprit: Culprit) -> Plan:
    if isinstance(culprit.node, ast.alias) and guard_of(culprit.node):
        return guarded_imports.plan(queries, culprit)
    found: list[Handover] = []
    for launch in (launch for launch in queries.launches() if launch.site in culprit.sites):
        # One line may change several globals, and has one finding for them all.
        with queries.gaps():  # State that is missed gets a note, and is as wrong without this fix.
            lacking = queries.parent_state.of(launch)
        own = [other for other in lacking if _is_same(other, culprit)]
        if culprit.kind is Difference.ABSENT:  # This fix ends a crash, so state that was missed would turn silent.
            queries.parent_state.of(launch)
        # What was missed of the workers' code has no bearing on how logging is set up for them.
        with queries.gaps() if culprit.code is Code.PARENT_ONLY_LOGGING else nullcontext():
            sides = queries.parent_state.parent(launch)
        found += (each for other in own for each in handovers(queries, sides, other, lacking))
    # A function that the launch has is lifted first, so that the new one can call it by name.
    given = [node for each in found if (node := each.launch.site.argument(slot_of(each.launch)))]
    functions = {function.node for node in given for function in queries.functions(node)}
    needs = [other for other in queries.culprits() if other.node in functions and not workers_skip(other.module)]
    return AddInitializer(
        culprit, found, needs=needs, assumes=next((each.assumes for each in found if each.assumes), "")
    )


def _is_same(one: Culprit, other: Culprit) -> bool:
    return one.code is other.code and (one.node is other.node or bool(one.variable and one.variable is other.variable))


def slot_of(launch: Launch) -> Parameter:
    """The parameter for the function that a worker runs first."""
    row = launch.site.row
    return row.initializer[0] if row.initializer else row.worker_init or row.runs[0]


def handovers(queries: Queries, sides: Parent, culprit: Culprit, lacking: list[Culprit]) -> list[Handover]:
    """Raises Declined unless the launch's workers can be given what this one of its findings says they lack."""
    site, place = sides.launch.site, _place(queries, sides.launch, culprit)
    assumes = spreads.assumption(queries, site, advice.by_hand(culprit, site)) if place is site.call else ""
    # The pool takes one initializer, so if some state has to come from its helper's callers, all does.
    variables = filter(None, (other.variable for other in lacking))
    is_unnamed = not all(targets.can_name(queries, variable, place) for variable in variables)
    if not (is_unnamed and (helper := helpers.around(queries, sides, culprit))):
        is_late = _may_run_in_parent(queries, site)
        return [_handover(queries, sides, culprit, Handover(sides.launch, place, is_late=is_late, assumes=assumes))]
    if culprit.code is not Code.PARENT_ONLY_LOGGING and not culprit.variable:
        raise Declined(f"{helper.function.name}() may set it otherwise for its pool", advice.advice_for(culprit).remedy)
    found = (
        Handover(each.launch, each.launch.site.call, is_late=helper.is_late, assumes=assumes, helper=helper)
        for each in helper.callers
    )
    return [_handover(queries, each, culprit, made) for each, made in zip(helper.callers, found, strict=True)]


def _may_run_in_parent(queries: Queries, site: Site) -> bool:
    """As the target does if the call may make a thread instead, or the program calls `run()` itself.

    A program that looks at a process's arguments must not find new ones there either.
    """
    if site.target.instance:  # A subclass gets hooks, which run only when it is pickled.
        return False
    with queries.gaps() as gaps:
        reads = queries.result_of(site.call).used(UseKind.ATTRIBUTE_READ) if site.row.starts == "start" else ()
    may_be_other = len(queries.callees(site.call)) > len(queries.sites(site.call))
    return may_be_other or bool(gaps) or any(last_name(read) in ("run", "_args") for read in reads)


def _handover(queries: Queries, sides: Parent, culprit: Culprit, found: Handover) -> Handover:
    if culprit.variable and not any(isinstance(item, Definition) for item in culprit.variable.bindings):
        _add_variable(queries, sides, culprit.variable, found)
    elif culprit.kind is Difference.SEED:
        _add_generator(queries, sides, culprit, found)
    else:
        _add_set_up(queries, sides, culprit, found)
    if sides.launch.site.row.worker_init and not sides.launch.site.argument(slot_of(sides.launch)):
        for call, _ in sides.calls_doing(Does.SEED):
            if any(keyword.arg == "workers" for keyword in call.keywords):
                found.assumes = f"{brief(call.func)}() need not seed the workers: it leaves a worker_init_fn alone"
    return found


def _place(queries: Queries, launch: Launch, culprit: Culprit) -> ast.AST:
    site, row = launch.site, launch.site.row
    maker, by_hand = f"{brief(site.call.func)}(...)", advice.by_hand(culprit, site)
    if not (row.initializer or row.worker_init or (row.starts == "start" and row.runs)):
        raise Declined(f"{maker} has no initializer through which its workers could get it", by_hand)
    if row.serializer is Serializer.CLOUDPICKLE:
        reason = f"{maker} sends a script's functions as copies, which need not share their globals with the originals"
        raise Declined(reason, "pass the value to the worker's function as an argument")
    if row.starts == "start" and site.target.instance:
        cls = site.target.instance.cls
        if any(queries.classes.member(member, hook) for member in queries.classes.family(cls) for hook in _HOOKS):
            raise Declined(f"`{cls.name}` has pickling hooks of its own", by_hand)
        if (
            scope_of(cls.node).kind != "module"
            or not isinstance(cls.node, ast.ClassDef)
            or cls.node.body[0].lineno == cls.node.lineno
        ):
            raise Declined(
                f"`{cls.name}` is not a plain class at module level", "move it there; then run spawnfix again"
            )
        if copy := probes.shallow_copy(queries, cls):
            raise Declined(f"`copy.copy` ({cite_from(copy, cls.module)}) would use new pickling hooks too", by_hand)
        return cls.node
    stores = queries.result_of(site.call).used(UseKind.ATTRIBUTE_SET)
    if store := next((each for each in stores if last_name(each).lstrip("_") == slot_of(launch).name), None):
        raise Declined(f"{cite_from(store, module_of(site.call))} gives the workers another function", by_hand)
    presets = (value.node for value in queries.values(site.call.func) if isinstance(value, Partial))
    is_preset = any(
        call.args[2:] or {None, slot_of(launch).name} & {each.arg for each in call.keywords} for call in presets
    )
    if is_preset or (row.initializer and site.target.instance and not _inherits_constructor(queries, site)):
        raise Declined(f"{maker} does not start the workers directly", by_hand)
    return site.call


def _inherits_constructor(queries: Queries, site: Site) -> bool:
    instance = site.target.instance
    return instance is not None and instance.node is site.call and not queries.classes.member(instance.cls, "__init__")


def _add_variable(queries: Queries, sides: Parent, variable: Variable, found: Handover) -> None:
    launch, name, home = sides.launch, variable.name, variable.scope.module
    if variable.scope.kind == "function":
        reason = f"`{name}` is a variable of {variable.scope.name}(), which no other code can set"
        raise Declined(reason, f"keep `{name}` in a global instead; then run spawnfix again")
    if is_private(name) and scope_of(launch.site.call).mangler:
        reason = f"the launch stands in a class, within which Python would take `{name}` for another name"
        raise Declined(reason, f"rename it to `_{name.lstrip('_')}`; then run spawnfix again")
    changes = [change for change in queries.effects.changes_of(variable) if change.is_shown or change.rebinds]
    deletions = filter(_is_deletion, (change.node for change in changes if change.rebinds))
    if (deletion := next(deletions, None)) and any(map(sides.is_on_import, variable.bindings)):
        reason = f"{cite_from(deletion, home)} deletes `{name}`, which a worker would still have"
        raise Declined(reason, f"set `{name}` to None instead; then run spawnfix again")
    if _add_view(queries, sides, variable, changes, found):
        return
    stream = streams.looked_up(queries, sides, variable, found.place)
    if stream and _is_bound(queries, variable, changes, [launch.site.call]):
        found.items.append(stream)
        return
    found.assumes = sendable.check(queries, sides, variable, changes) or found.assumes
    mode = updates.update_mode(queries, sides, variable, changes)
    if mode is not UpdateMode.REBIND and _has_twin(queries, sides, variable):
        found.assumes = f"`{name}` need not be the very object that a worker gets as an argument, or within another"
    own = (change.node for change in changes if not change.rebinds)
    removals = (node for node, _ in queries.effects.execution.with_callees(own) if _removes_attribute(queries, node))
    if mode in (UpdateMode.ATTRIBUTES, UpdateMode.ITEMS_AND_ATTRIBUTES) and (removal := next(removals, None)):
        reason = f"{cite_from(removal, home)} removes an attribute of `{name}`, which a worker would still have"
        raise Declined(reason, "set that attribute to None instead; then run spawnfix again")
    in_parent = [
        change for change in changes if change.node not in sides.worker.nodes or len(sides.ways_to(change.node)) > 1
    ]
    tasks: list[ast.AST] = [task.call for task in launch.tasks if launch.site.row.lazy]
    for change in in_parent:  # Fork starts an executor's workers with its first task, and spawn as they are needed.
        if tasks and may_come_between(sides, change.node, tasks):
            reason = f"`{name}` may change ({cite_from(change.node, home)}) while the pool is in use"
            raise Declined(reason, f"pass `{name}` to the task as an argument")
    item = targets.spelled(queries, variable, found.place, mode)
    if workers_skip(module_of(found.place)) and variable.is_global and item.target.count(".") and not item.new_import:
        found.home, item = (home, item.target.rpartition(".")[0]), replace(item, target=name)
    is_bound = _is_bound(queries, variable, changes, [launch.site.call])
    starts = launch.launch_points if launch.site.row.starts == "start" else []
    is_optional = not (is_bound or (starts and _is_bound(queries, variable, changes, starts)))
    found.items.append(replace(item, is_optional=is_optional))
    root = (found.home[1] if found.home else item.target).partition(".")[0]
    is_hidden = not scope_of(launch.site.call).resolve(root).is_global
    is_rebound = any(
        change.rebinds and may_come_between(sides, change.node, [launch.site.call]) for change in in_parent
    )
    ways = (way for change in in_parent for way in sides.ways_to(change.node))
    is_in_arguments = not set(evaluated([launch.site.call])[1:]).isdisjoint(ways)
    found.is_late = found.is_late or not is_bound or is_hidden or is_rebound or is_in_arguments


def _has_twin(queries: Queries, sides: Parent, variable: Variable) -> bool:
    """Whether its object may be sent too, and is changed or told by its identity. A refill leaves a worker two."""
    sent, altered = set[ast.AST](), queries.parent_state.altered
    with queries.gaps():  # What is missed is not handed over.
        others = {each.variable for each in queries.parent_state.of(sides.launch)} - {variable}
    for value, obj in updates.objects_in(queries, variable).items():
        node = getattr(value, "node", obj.node)
        is_kept = any(not sides.runs_on_import(edge.node) for edge in obj.holders)
        if is_kept or altered.is_sent(Origin(node), sides, others):
            if altered.has_plain_equality(value) and obj.used(UseKind.COMPARED):
                return True
            sent.add(node)
    changed = queries.changed_by(sides.worker.nodes) if sent else ()
    return any(getattr(value, "node", None) in sent for value in changed)


def _add_view(queries: Queries, sides: Parent, variable: Variable, changes: list[Change], found: Handover) -> bool:
    """False unless it is a view of shared memory that a worker can make again."""
    altered = queries.parent_state.altered.held_by(variable, sides)
    if not altered or altered.kind is not Alteration.VIEW or workers_skip(module_of(found.place)):
        return False
    steps = views.remade_view(queries, sides, variable, found.place)
    needs_locals = isinstance(found.place, ast.ClassDef) and any(step.item.arguments for step in steps)
    if needs_locals or not any(is_within(altered.node, step.item.statement) for step in steps):
        return False
    if updates.update_mode(queries, sides, variable, changes) is not UpdateMode.REBIND:
        return False
    if any(may_come_between(sides, step.item.statement, [sides.launch.site.call]) for step in steps):
        return False
    for step in steps:
        for other in step.variables:
            _add_variable(queries, sides, other, found)
        found.items.append(step.item)
    return True


def _removes_attribute(queries: Queries, change: ast.AST) -> bool:
    if isinstance(change, ast.Call):
        table, name = getattr(change.func, "value", None), getattr(change.func, "attr", "")
        is_vars = isinstance(table, ast.Call) and queries.called_paths(table) == ["builtins.vars"]
        is_popped = name in ("pop", "clear") and (is_vars or getattr(table, "attr", "") == "__dict__")
        return is_popped or "builtins.delattr" in queries.called_paths(change)
    is_replaced = is_store(change) and getattr(change, "attr", "") == "__dict__"
    return is_replaced or (isinstance(change, ast.Attribute) and isinstance(change.ctx, ast.Del))


def _is_deletion(store: ast.AST) -> bool:
    return isinstance(getattr(store, "ctx", None), ast.Del)


def _is_bound(queries: Queries, variable: Variable, changes: list[Change], places: Iterable[ast.AST]) -> bool:
    stores = [change.node for change in changes if change.rebinds and change.is_shown]
    if any(map(_is_deletion, stores)):
        return False
    if not variable.is_global and variable.bindings:
        return True
    assignment = queries.effects.definite_assignment(stores, queries.calls_of)
    return all(assignment.holds_at(place, variable.scope.module.scope) for place in places)


def _add_generator(queries: Queries, sides: Parent, culprit: Culprit, found: Handover) -> None:
    assert isinstance(culprit.node, ast.Call)
    generator = next(
        row.of
        for row in queries.effects.callees(culprit.node).rows
        if row.does is Does.SEED and row.of in sides.inherited_draws
    )
    for call, row in sides.calls_doing(Does.SEED):
        paths = queries.called_paths(call) if row.of == generator and row.state else []
        if owner := paths and _library_name(queries, sides, paths[0].rpartition(".")[0], module_of(found.place)):
            found.items.append(GeneratorState(f"{generator}_state", *(f"{owner}.{name}" for name in row.state)))
            inner = queries.effects.of(sides.launch.site.call).calls
            is_drawn = any(queries.effects.callees(each).does(Does.DRAWS) for each in inner)
            found.is_late = found.is_late or is_drawn or not starts_right_away(sides.launch)
            return
    raise Declined(*advice.advice_for(culprit))


def _library_name(queries: Queries, sides: Parent, path: str, module: Module) -> str:
    """How a file spells a library's module, through an import that workers run too. Empty if it has none."""
    for alias in (alias for alias in module.outer.imports if alias.name != "*"):
        variable = variable_of(alias)
        match queries.held_by(variable):
            case [Library(root)] if f"{path}.".startswith(f"{root}.") and all(
                map(sides.is_on_import, variable.bindings)
            ):
                return variable.name + path.removeprefix(root)
    return ""


def _add_set_up(queries: Queries, sides: Parent, culprit: Culprit, found: Handover) -> None:
    changes = queries.effects.changes_of(culprit.variable) if culprit.variable else []
    if any(change.is_shown and not change.rebinds for change in changes):
        reason = "no other code can put a value into the cache"
        raise Declined(reason, "keep that result in a global instead; then run spawnfix again")
    nodes = culprit.together or [change.node for change in changes if not sides.is_on_import(change.node)]
    if culprit.node is sides.launch.site.call:
        remedy = f"call {culprit.subject} in the worker, before it imports the project's modules"
        raise Declined("the framework makes the call, so the project has none to repeat", remedy)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if block := set_up.overriding_block(queries, sides, nodes):
        reason = f"the `with` on {cite_from(block, module_of(culprit.node))} may set it otherwise for this launch"
        raise Declined(reason, advice.advice_for(culprit)[1])
    if undoing := set_up.undoing_call(queries, sides, nodes):
        reason = f"{cite_from(undoing, module_of(culprit.node))} may undo it before this launch"
        raise Declined(reason, advice.advice_for(culprit)[1])
    if set_up.is_for_another_thread(queries, sides, nodes):
        raise Declined(
            "each thread has this setting for itself, and another starts the workers", advice.advice_for(culprit)[1]
        )
    is_needed_early = any(row.of == "imports" for call in calls for row in queries.effects.callees(call).rows)
    if is_needed_early and not sides.launch.site.row.initializer:
        raise Declined(
            "a worker needs it before it unpickles its arguments", "make this call at module level, above the guard"
        )
    repeats = [each for node in nodes if (each := set_up.repeated(queries, sides, node, nodes, found.place))]
    needs_locals = isinstance(found.place, ast.ClassDef) and any(each.item.arguments for each in repeats)
    # Only within one function does the text show their order.
    is_scattered = len({scope_of(each.item.statement).enclosing_function for each in repeats}) > 1
    if len(repeats) < len(nodes) and (target := set_up.attribute_of_function(queries, sides, nodes, found.place)):
        found.items.append(Copied(target))
        found.is_late = found.is_late or any(may_come_between(sides, node, [sides.launch.site.call]) for node in nodes)
        return
    if len(repeats) < len(nodes) or needs_locals or is_scattered:
        is_logging = culprit.code is Code.PARENT_ONLY_LOGGING and not workers_skip(module_of(found.place))
        if not is_logging or not log_handlers.is_console_only(queries, nodes):
            raise Declined(*advice.advice_for(culprit))
        found.items.append(ConsoleLogging())
        found.is_late = found.is_late or not starts_right_away(sides.launch)
        return
    found.is_late = found.is_late or set_up.ends_otherwise_again(queries, [each.item for each in repeats])
    for repeated in repeats:
        for variable in repeated.variables:
            _add_variable(queries, sides, variable, found)
        found.items.append(repeated.item)
        found.is_late = found.is_late or not repeated.is_idempotent
    copied = {item.target.partition(".")[0] for item in found.items if isinstance(item, Copied)}
    if found.home or any(name in copied for item in found.items for name in getattr(item, "arguments", ())):
        raise Declined(*advice.advice_for(culprit))
