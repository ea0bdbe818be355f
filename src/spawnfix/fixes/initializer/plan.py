"""SF401: a global that only a pool's workers read is handed to them through the pool's initializer."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Fails, Launch, Partial, Queries, Site
from spawnfix.editing.declined import Declined
from spawnfix.fixes.guarded_import import plan as guarded_imports
from spawnfix.fixes.initializer.lifetimes import Boundness, happens_during
from spawnfix.fixes.initializer.targets import Handover, handover
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    brief,
    guard_of,
    module_of,
    scope_of,
)
from spawnfix.syntax.scopes import Variable


@dataclass(eq=False)
class AddInitializer(Plan):
    phase: ClassVar[Phase] = Phase.INITIALIZER

    handovers: list[Handover]

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(module_of(each.pool.call) for each in self.handovers))

    @property
    def batch(self) -> Hashable:
        return AddInitializer  # all at once, so that a pool gets one initializer for all of its globals


def plan(queries: Queries, culprit: Culprit) -> Plan:
    assert culprit.variable
    if isinstance(culprit.node, ast.alias) and guard_of(culprit.node):
        return guarded_imports.plan(queries, culprit)
    launches = [launch for launch in queries.launches() if launch.site in culprit.sites]
    found = handovers(queries, culprit.variable, launches)
    # An initializer that the pool has is lifted first, so that the new one can call it by name.
    given = [node for site in culprit.sites if (node := site.argument(site.row.initializer[0]))]
    functions = {function.node for node in given for function in queries.functions(node)}
    return AddInitializer(culprit, found, needs=[other for other in queries.culprits() if other.node in functions])


def handovers(queries: Queries, variable: Variable, launches: list[Launch]) -> list[Handover]:
    """Raises Declined unless the workers of all these launches can be given the global."""
    if any(isinstance(binding, ast.alias) for binding in variable.bindings):
        raise Declined(f"`{variable.name}` may be a module, which cannot be sent", "import it in the worker")
    for launch in launches:
        _check_pool(queries, launch.site, variable.name)
    _check_value(queries, variable)
    found: list[Handover] = []
    for launch in launches:
        code = queries.parent_state.worker_code(launch)
        changes = [
            item for item in queries.parent_state.changes(variable) if scope_of(item).enclosing_function not in code
        ]
        _check_timing(queries, variable, changes, launch)
        found.append(handover(queries, variable, launch.site, changes))
    return found


def _as_argument(name: str) -> str:
    return f"pass `{name}` to the task as an argument"


def _cite(node: ast.AST, variable: Variable) -> str:
    module = module_of(node)
    return module.cite(node) if module is variable.scope.module else f"{module.path.name}, {module.cite(node)}"


def _check_pool(queries: Queries, site: Site, name: str) -> None:
    maker = f"{brief(site.call.func)}(...)"
    if not site.row.initializer:
        if site.row.starts == "iteration":
            remedy = f"give `{name}` to the dataset, transform or collate object, and read it from `self` there"
        else:
            remedy = f"pass `{name}` in the arguments of {maker}, and make it a parameter of the code that reads it"
        raise Declined(f"{maker} has no initializer through which its workers could get `{name}`", remedy)
    by_hand = f"give the pool an initializer that sets `{name}`, or {_as_argument(name)}"
    spread = any(isinstance(node, ast.Starred) for node in site.call.args)
    if spread or any(keyword.arg is None for keyword in site.call.keywords):
        raise Declined(f"the `*` or `**` arguments of {maker} may hold an initializer already", by_hand)
    is_preset = any(isinstance(value, Partial) for value in queries.values(site.call.func))
    if is_preset or site.target.instance:
        raise Declined(f"{maker} does not make the pool directly", by_hand)
    if workers_skip(module_of(site.call)):
        raise Declined("a worker could not import an initializer from the file that makes the pool", by_hand)


def _check_value(queries: Queries, variable: Variable) -> None:
    for candidate in queries.unpicklable_in(variable):
        if not candidate.is_code and candidate.fails is Fails.ALWAYS:
            raise Declined(
                f"`{variable.name}` is or holds {candidate.subject.rstrip(',')} "
                f"({_cite(candidate.node, variable)}), which cannot be sent to a worker",
                f"let each worker make its own `{variable.name}`, in a function given as the pool's initializer",
            )


def _check_timing(queries: Queries, variable: Variable, changes: list[ast.AST], launch: Launch) -> None:
    name, creation = variable.name, launch.site.call
    for change in changes:
        on_import = scope_of(change).enclosing_function.kind == "module" and not guard_of(change)
        if (not on_import or scope_of(creation).enclosing_function.kind == "module") and happens_during(
            queries, change, launch
        ):
            reason = f"`{name}` may change ({_cite(change, variable)}) while the pool is in use"
            raise Declined(reason, _as_argument(name))
    if not Boundness(queries, variable).holds_at(creation):
        raise Declined(
            f"`{name}` may have no value yet where the pool is made ({_cite(creation, variable)})",
            f"give `{name}` a first value at module level, such as None; then run spawnfix again",
        )
