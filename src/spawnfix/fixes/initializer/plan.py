"""SF401 to SF404: what only the parent sets is handed to the workers as they start."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import (
    Culprit,
    Library,
    Parent,
    Queries,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.guarded_import import plan as guarded_imports
from spawnfix.fixes.initializer import (
    helpers,
    log_handlers,
    set_up,
    spreads,
    targets,
)
from spawnfix.fixes.initializer.items import ConsoleLogging, Copied, GeneratorState
from spawnfix.fixes.initializer.launches import Handover, may_run_in_parent, place_of, slot_of
from spawnfix.fixes.initializer.sendable import cite_from
from spawnfix.fixes.initializer.timing import may_come_between, starts_right_away
from spawnfix.fixes.initializer.variables import add_variable
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.models.schema import Does
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    brief,
    guard_of,
    module_of,
    scope_of,
    variable_of,
)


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
    needs += (other for each in found for other in each.needs)
    return AddInitializer(
        culprit, found, needs=needs, assumes=next((each.assumes for each in found if each.assumes), "")
    )


def _is_same(one: Culprit, other: Culprit) -> bool:
    return one.code is other.code and (one.node is other.node or bool(one.variable and one.variable is other.variable))


def handovers(queries: Queries, sides: Parent, culprit: Culprit, lacking: list[Culprit]) -> list[Handover]:
    """Raises Declined unless the launch's workers can be given what this one of its findings says they lack."""
    site, place = sides.launch.site, place_of(queries, sides.launch, culprit)
    assumes = spreads.assumption(queries, site, advice.by_hand(culprit, site)) if place is site.call else ""
    # The pool takes one initializer, so if some state has to come from its helper's callers, all does.
    variables = filter(None, (other.variable for other in lacking))
    is_unnamed = not all(targets.can_name(queries, variable, place) for variable in variables)
    if not (is_unnamed and (helper := helpers.around(queries, sides, culprit))):
        is_late = may_run_in_parent(queries, site)
        return [_handover(queries, sides, culprit, Handover(sides.launch, place, is_late=is_late, assumes=assumes))]
    if culprit.code is not Code.PARENT_ONLY_LOGGING and not culprit.variable:
        raise Declined(f"{helper.function.name}() may set it otherwise for its pool", advice.advice_for(culprit).remedy)
    found = (
        Handover(each.launch, each.launch.site.call, is_late=helper.is_late, assumes=assumes, helper=helper)
        for each in helper.callers
    )
    return [_handover(queries, each, culprit, made) for each, made in zip(helper.callers, found, strict=True)]


def _handover(queries: Queries, sides: Parent, culprit: Culprit, found: Handover) -> Handover:
    if culprit.variable and not any(isinstance(item, Definition) for item in culprit.variable.bindings):
        add_variable(queries, sides, culprit.variable, found)
    elif culprit.kind is Difference.SEED:
        _add_generator(queries, sides, culprit, found)
    else:
        _add_set_up(queries, sides, culprit, found)
    if sides.launch.site.row.worker_init and not sides.launch.site.argument(slot_of(sides.launch)):
        for call, _ in sides.calls_doing(Does.SEED):
            if any(keyword.arg == "workers" for keyword in call.keywords):
                found.assumes = f"{brief(call.func)}() need not seed the workers: it leaves a worker_init_fn alone"
    return found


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
            names = (f"{owner}.{name}" for name in (*row.state, row.state_from_list) if name)
            found.items.append(GeneratorState(f"{generator}_state", *names))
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
            add_variable(queries, sides, variable, found)
        found.items.append(repeated.item)
        found.is_late = found.is_late or not repeated.is_idempotent
    copied = {item.target.partition(".")[0] for item in found.items if isinstance(item, Copied)}
    if found.home or any(name in copied for item in found.items for name in getattr(item, "arguments", ())):
        raise Declined(*advice.advice_for(culprit))
