"""SF201, SF204: what stays outside the main guard is shown to be repeatable. The rest goes under it, in its order."""

from __future__ import annotations

import ast
import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries, library_of
from spawnfix.editing.declined import Declined
from spawnfix.fixes.guard.partition import Partition
from spawnfix.fixes.initializer import plan as initializer
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.models.conventions import conventions
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, brief, module_of, top_statement
from spawnfix.syntax.scopes import Variable


@dataclass(eq=False)
class AddGuard(Plan):
    phase: ClassVar[Phase] = Phase.GUARD

    blocks: list[list[ast.stmt]]
    """The statements of each guard. There are several only where no order is shown to allow one."""

    @property
    def batch(self) -> Hashable:
        return AddGuard, self.culprit.module


def plan(queries: Queries, culprit: Culprit) -> Plan:
    with queries.in_programs_of(culprit.module):
        return _plan(queries, culprit)


def _plan(queries: Queries, culprit: Culprit) -> Plan:
    _refuse_if_imported(queries, culprit.module)
    script = Partition(queries, culprit.module)
    _refuse_lookups(script)
    missing = _hand_over_or_repeat(queries, script)
    if top_statement(culprit.node) not in script.guarded:
        raise Declined("workers need what this line makes", "make it in the parent, and pass it to them as an argument")
    doubts = (
        *script.assumptions,
        *missing.values(),
        *_unseen_changes(queries, script, missing),
        *_library_state(queries, script),
    )
    blocks = [[script.slice.body[index] for index in block] for block in script.blocks()]
    return AddGuard(culprit, blocks, assumes=next(filter(None, doubts), ""))


def _refuse_if_imported(queries: Queries, module: Module) -> None:
    remedy = "start the workers in a function, not on import, and let the main script call it under its guard"
    if module.path.stem == "__init__":
        raise Declined("a package's __init__.py is only ever imported, so guarded code would never run", remedy)
    for place in (*queries.imports.importers(module), *queries.imports.loaders(module)):
        user = module_of(place)
        raise Declined(
            f"{user.path.name} imports this file ({user.cite(place)}) and would miss what is guarded", remedy
        )
    has_tests = any(getattr(node, "name", "").lower().startswith("test") for node in module.tree.body)
    if module.path.stem == "conftest" or (has_tests and module.path.stem in conventions().test_files):
        raise Declined("a test runner imports this file and would miss what is guarded", "start the workers in a test")


def _refuse_lookups(script: Partition) -> None:
    module = script.slice.module
    if not any(script.slice.sets[index].changes for index in script.inside if index < script.first_launch):
        return
    for name in ("globals", "eval"):
        for load in module.global_variable(name).loads:
            if any(load in worker.nodes for worker in script.workers.values()):
                raise Declined(
                    f"workers call {name}() ({module.cite(load)}), so what they need cannot be told",
                    "add the guard yourself, and leave the globals that workers look up outside it",
                )


def _hand_over_or_repeat(queries: Queries, script: Partition) -> dict[Variable | ast.AST, str]:
    """All that workers will lack, each with what handing it over assumes. What cannot be handed over is repeated."""
    found: dict[Variable | ast.AST, str] = {}
    for launch in script.workers:
        for culprit in (lacking := queries.parent_state.missing(launch, script.guarded)):
            if culprit.code in (Code.PARENT_ONLY_LOGGING, Code.DEFINED_UNDER_GUARD) or _is_lifted(culprit, script):
                continue
            sides = queries.parent_state.parent(launch, script.guarded)
            try:
                doubt = max(each.assumes for each in initializer.handovers(queries, sides, culprit, lacking))
            except Declined as refusal:
                if not script.is_cause_of(culprit):
                    continue  # It stays a finding of its own.
                if culprit.kind is Difference.SEED:
                    found[culprit.node] = f"workers draw no random numbers that have to follow from {culprit.subject}"
                    continue
                if not script.repeat_anyway(culprit):
                    raise Declined(f"workers need {culprit.subject}, but {refusal.reason}", refusal.remedy) from None
                return _hand_over_or_repeat(queries, script)
            found[culprit.variable or culprit.node] = found.get(culprit.variable or culprit.node) or doubt
    return found


def _is_lifted(culprit: Culprit, script: Partition) -> bool:
    """A function that script code makes is moved out by its own fix, and takes the script's variables along."""
    variable = culprit.variable
    if not variable or variable.scope.module is not script.slice.module:
        return False
    if all(isinstance(binding, Definition) for binding in variable.bindings):
        return True
    reads = (read for worker in script.workers.values() for read in worker.reads.get(variable, ()))
    return all(script.is_captured(read) for read in reads)


def _unseen_changes(queries: Queries, script: Partition, handed: dict[Variable | ast.AST, str]) -> Iterator[str]:
    for variable, last in script.needed.items():
        for index in script.slice.changers[variable] if variable not in handed else ():
            touched = script.slice.sets[index]
            change = touched.changes[variable]
            is_theirs = any(change.node in worker.nodes for worker in script.workers.values())
            is_hidden = index in script.inside and index <= last and script.is_new(index) and not is_theirs
            if (
                is_hidden
                and not change.rebinds
                and script.has_value_outside(variable)
                and script.is_before_launch(change, index)
            ):
                place = script.slice.module.cite(touched.nodes[change.node])
                yield f"{place} does not change `{variable.name}`, which workers read"


def _library_state(queries: Queries, script: Partition) -> Iterator[str]:
    """A call without a model may set up an installed library, and workers would no longer make it."""
    for launch, worker in script.workers.items():
        for index in sorted(index for index in script.inside if index <= max(script.places[launch])):
            touched = script.slice.sets[index]
            for call in (call for call in touched.unmodelled if call not in worker.nodes):
                libraries = {library_of(path) for path in script.slice.callees(call).library_calls}
                is_shared = not libraries.isdisjoint(worker.libraries.keys() - sys.stdlib_module_names)
                if is_shared and script.is_new(index) and script.parent(launch).sets_before_launch(call):
                    place = script.slice.module.cite(touched.nodes[call])
                    yield f"{brief(call.func)}() ({place}) sets up nothing in its library that workers depend on"
