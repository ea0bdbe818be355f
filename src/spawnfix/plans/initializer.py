"""SF401: a global that only a pool's workers read is handed to them through the pool's initializer."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.captures import workers_skip
from spawnfix.analysis.culprits import Culprit
from spawnfix.analysis.launches import Launch
from spawnfix.analysis.modules import Module
from spawnfix.analysis.nodes import (
    brief,
    guard_of,
    is_store,
    module_of,
    mutation_of,
    parent,
    scope_of,
    start_of,
    top_statement,
    variable_of,
)
from spawnfix.analysis.scopes import Variable
from spawnfix.analysis.sites import Site
from spawnfix.analysis.survey import Survey
from spawnfix.analysis.values import ModuleValue
from spawnfix.plans.plan import Declined, Phase, Plan
from spawnfix.plans.toplevel.lifetimes import Boundness, happens_during


@dataclass(frozen=True)
class Handover:
    pool: Site
    target: str
    """How the pool's file spells the global: `name` or `module.name`."""
    new_import: str = ""
    """The statement that the file needs for that."""


@dataclass(eq=False)
class AddInitializer(Plan):
    phase: ClassVar[Phase] = Phase.INITIALIZER

    handovers: list[Handover]

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(module_of(handover.pool.call) for handover in self.handovers))

    @property
    def batch(self) -> Hashable:
        return AddInitializer, frozenset(self.modules)


def plan(survey: Survey, culprit: Culprit) -> Plan:
    assert culprit.variable
    launches = [launch for launch in survey.launches.all if launch.site in culprit.sites]
    return AddInitializer(culprit, handovers(survey, culprit.variable, launches))


def handovers(survey: Survey, variable: Variable, launches: list[Launch]) -> list[Handover]:
    """Raises Declined unless the workers of all these launches can be given the global."""
    name = variable.name
    if any(isinstance(item, ast.alias) and guard_of(item) for item in variable.bindings):
        raise Declined(f"`{name}` is imported under the main guard", "move that import above the guard")
    for launch in launches:
        _check_pool(launch.site, name)
    _check_value(survey, variable)
    found: list[Handover] = []
    for launch in launches:
        code = survey.inheritance.worker_code(launch)
        changes = [item for item in survey.inheritance.changes(variable) if scope_of(item).home not in code]
        _check_timing(survey, variable, changes, launch)
        if not all(item in variable.bindings for item in changes):
            _check_unshared(survey, variable)
        nodes = [node for function in code for node in survey.graph.nodes(function)]
        found += (_spell(survey, alias, launch.site) for alias in _read_as(survey, variable, nodes))
    return found


def _as_argument(name: str) -> str:
    return f"pass `{name}` to the task as an argument"


def _cite(node: ast.AST, variable: Variable) -> str:
    module = module_of(node)
    return module.cite(node) if module is variable.scope.module else f"{module.path.name}, {module.cite(node)}"


def _check_pool(site: Site, name: str) -> None:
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
    if site.target.instance or site.target.shift or "artial" in ast.dump(site.call.func):
        raise Declined(f"{maker} does not make the pool directly", by_hand)
    if workers_skip(module_of(site.call)):
        raise Declined("a worker could not import an initializer from the file that makes the pool", by_hand)


def _check_value(survey: Survey, variable: Variable) -> None:
    heap = survey.flow.heap
    own = {trace for value in survey.evaluator.variable(variable) for trace in heap.of_value(value)}
    survey.flow.settle()
    own |= survey.flow.occupants[variable].keys()
    for candidate in survey.candidates.values():
        if (
            not candidate.is_code
            and candidate.fails == "always"
            and any(holder in own for holder, _ in survey.router.holders(candidate.trace))
        ):
            raise Declined(
                f"`{variable.name}` is or holds {candidate.subject.rstrip(',')} "
                f"({_cite(candidate.node, variable)}), which cannot be sent to a worker",
                f"let each worker make its own `{variable.name}`, in a function given as the pool's initializer",
            )


def _check_timing(survey: Survey, variable: Variable, changes: list[ast.AST], launch: Launch) -> None:
    name, creation = variable.name, launch.site.call
    for change in changes:
        on_import = scope_of(change).home.kind == "module" and not guard_of(change)
        if (not on_import or scope_of(creation).home.kind == "module") and happens_during(survey, change, launch):
            reason = f"`{name}` may change ({_cite(change, variable)}) while the pool is in use"
            raise Declined(reason, _as_argument(name))
    if not Boundness(survey, variable).holds_at(creation):
        raise Declined(
            f"`{name}` may have no value yet where the pool is made ({_cite(creation, variable)})",
            f"give `{name}` a first value at module level, such as None; then run spawnfix again",
        )


def _check_unshared(survey: Survey, variable: Variable) -> None:
    """A worker's import may keep its own object under a second name, which the initializer would not replace."""
    for load in survey.evaluator.references.loads(variable):
        if scope_of(load).home.kind == "module" and not guard_of(load) and not mutation_of(load):
            above = parent(load)
            is_kept = isinstance(above, ast.Assign | ast.arguments | ast.Dict | ast.List | ast.Tuple | ast.keyword)
            if is_kept or (isinstance(above, ast.Call) and isinstance(parent(above), ast.Assign)):
                raise Declined(
                    f"{_cite(load, variable)} may keep `{variable.name}` under another name, which would go stale",
                    f"fill `{variable.name}` again in a function given as the pool's initializer",
                )


def _read_as(survey: Survey, variable: Variable, nodes: list[ast.AST]) -> Iterator[Variable]:
    """The globals through which workers read it: itself, and copies that `from ... import` has made."""
    found: dict[Variable, None] = {}
    for node in nodes:
        if isinstance(node, ast.Name) and variable in survey.inheritance.globals_read([node]):
            is_module = any(isinstance(value, ModuleValue) for value in survey.evaluator.values(node))
            found[variable if is_module or is_store(node) else variable_of(node)] = None
    return iter(found or [variable])


def _spell(survey: Survey, variable: Variable, pool: Site) -> Handover:
    module, home, name = module_of(pool.call), variable.scope.module, variable.name
    module.open_all()
    scope = scope_of(pool.call)
    if home is module:
        if scope.resolve(name) is not variable:
            raise Declined(f"another `{name}` hides the global where the pool is made", "rename that one")
        return Handover(pool, name)
    stem, limit = survey.program.stem(home), start_of(top_statement(pool.call))
    aliases = [item for item in module.imports if parent(item) in module.tree.body and start_of(item) < limit]
    named = [alias for alias in aliases if alias.name != "*"]
    for alias in named:
        is_dotted = isinstance(parent(alias), ast.Import) and not alias.asname
        is_it = ModuleValue(stem) in survey.evaluator.assigned(alias, None)
        if is_it or (is_dotted and survey.program.imported_stem(alias) == stem):
            bound = variable_of(alias)
            if scope.resolve(bound.name) is bound and all(isinstance(item, ast.alias) for item in bound.bindings):
                return Handover(pool, f"{alias.name if is_dotted else bound.name}.{name}")
    for alias in aliases:
        statement = parent(alias)
        if isinstance(statement, ast.ImportFrom) and statement.module and survey.program.imported_stem(alias) == stem:
            package, _, last = statement.module.rpartition(".")
            used = scope.resolve(last)
            if not used.bindings and not used.loads:
                origin = "." * statement.level + package
                return Handover(pool, f"{last}.{name}", f"from {origin} import {last}" if origin else f"import {last}")
    raise Declined(
        f"{module.path.name} makes the pool, but does not import {home.path.name}, which has `{name}`",
        f"give the pool an initializer that sets `{name}`, or {_as_argument(name)}",
    )
