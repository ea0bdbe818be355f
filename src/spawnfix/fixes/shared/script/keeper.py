"""Works out which top-level statements a worker has to repeat to get a global's value, or why it cannot."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from spawnfix.fixes.shared.script.footprints import Footprints
from spawnfix.fixes.shared.script.repetition import Effects
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    brief,
    is_guard,
    is_within,
    module_of,
    parent,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable


@dataclass
class Unrepeatable(Exception):
    node: ast.AST
    why: str
    """Goes on from "line 7 ..."."""


class Keeper:
    """Statements are known by their index in the module's body."""

    def __init__(
        self,
        module: Module,
        footprints: Footprints,
        effects: Effects,
        launching: Collection[int],
        in_workers: Iterable[ast.AST],
    ) -> None:
        self.body = module.tree.body
        self.footprints = [footprints.of(statement) for statement in self.body]
        self._module = module
        self._effects = effects
        self._launching = launching
        self._worker_calls = [node for node in in_workers if isinstance(node, ast.Call)]
        self.changers: dict[Variable, list[int]] = defaultdict(list)
        for index, footprint in enumerate(self.footprints):
            for variable in footprint.changes:
                self.changers[variable].append(index)
        self._needs: dict[int, list[int]] = {}

    def for_launches(self, variable: Variable, launches: Collection[int]) -> set[int]:
        """The statements that give the global the one value that all of these launches see."""
        changers = [index for index in self.changers[variable] if index <= max(launches)]
        if not changers:
            return set()
        start = min(index for index in launches if index >= changers[0])
        if changers[-1] >= start:
            late = next(index for index in changers if index >= start)
            why = "changes it while workers are being started" if late in launches else "changes it between launches"
            raise Unrepeatable(self.place(self.footprints[late].changes[variable], late), why)
        return self.closure(self._sources(variable, start))

    def for_generator(self, generator: str, launch: int) -> set[int]:
        """The statements that bring a random generator to the state that a forked worker finds, if that is fixed."""
        return self.closure(self._since_seeding(generator, launch))

    def closure(self, indexes: Iterable[int]) -> set[int]:
        pending = list(indexes)
        found = set(pending)
        for index in pending:
            if index not in self._needs:
                self._check(index)
                self._needs[index] = list(self._prerequisites(index))
            new = set(self._needs[index]) - found
            found |= new
            pending += sorted(new)
        if not any(self._loads_weights(index) for index in found):
            for index in sorted(found):
                self._check_draws(index)
        return found

    def place(self, node: ast.AST, index: int) -> ast.AST:
        """The node, unless it is in another file."""
        return node if module_of(node) is self._module else self.body[index]

    def _check(self, index: int) -> None:
        statement, footprint = self.body[index], self.footprints[index]
        if index in self._launching:
            raise Unrepeatable(statement, "starts workers itself")
        if is_guard(statement):
            raise Unrepeatable(statement, "is a main guard, which a worker skips")
        if obstacle := self._effects.obstacle(footprint.nodes):
            raise Unrepeatable(self.place(obstacle[0], index), obstacle[1])
        before_launch = self.footprints[index : max(self._launching) + 1]
        if change := self._effects.outdates(footprint.nodes, (node for each in before_launch for node in each.nodes)):
            raise Unrepeatable(statement, f"depends on {change}, which a worker gets only as the script has changed it")
        later = [call for other in self.footprints[index + 1 : max(self._launching) + 1] for call in other.calls]
        for read in filter(self._effects.reads_files, footprint.calls):
            for call in later + self._worker_calls:
                if self._effects.spoils(call, read) or "os.chdir" in self._effects.paths(call):
                    raise Unrepeatable(self.place(read, index), f"reads files that {brief(call.func)}() changes later")

    def _prerequisites(self, index: int) -> Iterator[int]:
        for variable in self.footprints[index].reads:
            if not self._is_own_business(variable, index):
                yield from self._sources(variable, index)
        for _, generator in self._draws(index):
            yield from self._since_seeding(generator, index)

    def _is_own_business(self, variable: Variable, index: int) -> bool:
        """Whether a statement sets a variable before each of its reads, as a loop does its target."""
        statement = self.body[index]
        names = (node for node in self.footprints[index].nodes if isinstance(node, ast.Name))
        loads = [name for name in names if variable_of(name) is variable and name in variable.loads]
        outside = [binding for binding in variable.bindings if not is_within(binding, statement)]
        if not loads or len(outside) == len(variable.bindings):
            return False
        return not any(reaches(variable, binding, load) for binding in outside for load in loads)

    def _sources(self, variable: Variable, before: int) -> Iterator[int]:
        for index in reversed(self.changers[variable]):
            if index < before:
                yield index
                if any(self._replaces(self.body[index], binding) for binding in variable.bindings):
                    return

    @staticmethod
    def _replaces(statement: ast.stmt, binding: ast.AST) -> bool:
        """Whether the variable's earlier values no longer matter after this statement."""
        if module_of(binding) is not module_of(statement) or scope_of(binding).kind != "module":
            return False
        if statement_of(binding) is not statement:
            return False
        plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.With | Definition | Import)
        return plain and not isinstance(parent(binding), ast.NamedExpr)

    def _draws(self, index: int) -> Iterator[tuple[ast.Call, str]]:
        for call in self.footprints[index].calls:
            yield from ((call, row.of) for row in self._effects.rows(call) if row.does.value == "draws")

    def _seeds(self, index: int, generator: str) -> bool:
        rows = (row for call in self.footprints[index].calls for row in self._effects.rows(call))
        return any(row.does.value == "seed" and row.of == generator for row in rows)

    def _since_seeding(self, generator: str, before: int) -> list[int]:
        seeded = max((index for index in range(before) if self._seeds(index, generator)), default=None)
        if seeded is None:
            return []
        return [seeded, *(i for i in range(seeded, before) if any(of == generator for _, of in self._draws(i)))]

    def _check_draws(self, index: int) -> None:
        for call, generator in self._draws(index):
            if not any(self._seeds(earlier, generator) for earlier in range(index + 1)):
                raise Unrepeatable(self.place(call, index), f"gets unseeded random numbers from {brief(call.func)}()")
            # A forked child reseeds `random`. Workers that all repeat the seeding would all draw the same numbers.
            rows = (row for other in self._worker_calls for row in self._effects.rows(other))
            if generator == "random" and any(row.does.value == "draws" and row.of == generator for row in rows):
                raise Unrepeatable(self.place(call, index), "needs a seed that would make all workers draw alike")

    def _loads_weights(self, index: int) -> bool:
        """A checkpoint replaces the random weights that a new network has."""
        return any(last_name(call.func) == "load_state_dict" for call in self.footprints[index].calls)
