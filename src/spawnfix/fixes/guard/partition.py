"""Divides a script's top-level statements between the outside and the inside of its main guard."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Collection, Iterable
from itertools import takewhile

from spawnfix.analysis.queries import Change, Culprit, Launch, Obstacle, Parent, Queries, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.script.reordering import Reordering
from spawnfix.fixes.shared.script.slices import BackwardSlice, is_declaration, only_imports, package_of
from spawnfix.models.schema import Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    has_own_lines,
    is_docstring,
    is_guard,
    is_literal,
    module_of,
    own_scope,
    scope_of,
    top_statement,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_NEVER_AGAIN = (Does.WRITES, Does.VARIES, Does.SHARED, Does.DRAWS, Does.SEED)
"""No assumption could make these right in each worker."""


class Partition:
    """Statements are known by their index in the module's body."""

    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self.slice = BackwardSlice(queries, module)
        self._body = self.slice.body
        self._order = Reordering(queries, self.slice)
        self.places = {launch: places for launch in queries.launches_near(module) if (places := self._places(launch))}
        """The statements at which each launch may start workers, whether or not they are guarded already."""
        self.workers = {launch: queries.parent_state.worker_code(launch) for launch in self.places}
        self.first_launch = min(map(min, self.places.values()))
        self._last_launch = max(map(max, self.places.values()))
        self._launching = {index for places in self.places.values() for index in places}
        self.needed: dict[Variable, int] = {}
        """What workers read, each with the last statement that starts one of them."""
        self._pinned = {self._index(node) for node in queries.unguarded_launches(module)}
        """The statements that must go under the guard."""
        self._outside: set[int] = {0} if is_docstring(self._body[0]) else set()
        self.assumptions: list[str] = []
        self._find_needs()
        self._keep_declarations()
        self._keep_prefix()
        self._keep_literals()
        self._keep_optional()
        self._keep_neighbours()
        self._keep_descriptions()

    @property
    def inside(self) -> set[int]:
        return set(range(len(self._body))) - self._outside

    @property
    def guarded(self) -> set[ast.stmt]:
        return {self._body[index] for index in self.inside}

    def parent(self, launch: Launch) -> Parent:
        return self._queries.parent_state.parent(launch, self.guarded)

    def is_before_launch(self, change: Change, index: int) -> bool:
        """For a change that this statement makes."""
        if index not in self._launching:
            return True
        return any(
            self.parent(launch).sets_before_launch(change.node)
            for launch in self.places
            if index in self.places[launch]
        )

    def is_new(self, index: int) -> bool:
        """Whether it is not under a guard yet."""
        return not is_guard(self._body[index])

    def _index(self, node: ast.AST) -> int:
        return self._body.index(top_statement(node))

    def _places(self, launch: Launch) -> set[int]:
        def top_level(nodes: Iterable[ast.AST]) -> set[int]:
            ways = (way for node in nodes for way in self._queries.call_graph.callers_in_parent(node))
            return {self._index(way) for way in ways if scope_of(way).enclosing_function is self.slice.module.scope}

        is_pool = launch.site.row.starts == "call"
        starts = [launch.site.call, *(task.call for task in launch.tasks)] if is_pool else launch.launch_points
        made = top_level([launch.site.call, *launch.launch_points])
        return top_level(starts) or set(range(min(made, default=len(self._body)), len(self._body)))

    def is_captured(self, read: ast.AST) -> bool:
        """Whether it lies in a function that script code makes, which takes the script's variables along."""
        if module_of(read) is not self.slice.module or is_declaration(top_statement(read)):
            return False
        outermost = [scope for scope in scope_of(read).chain() if scope.kind in ("function", "class")][-1:]
        return any(scope.kind == "function" for scope in outermost) and self._index(read) not in self._outside

    def _find_needs(self) -> None:
        for launch, worker in self.workers.items():
            last = max(self.places[launch])
            for variable in (*worker.reads, *worker.definitions):
                self.needed[variable] = max(last, self.needed.get(variable, last))
                changers = self.slice.changers[variable]
                # A worker runs all that is outside, so it would see a change that comes after its launch.
                # Only the script's own globals start to exist at their first change.
                made = changers[0] if changers and variable.scope is self.slice.module.scope else 0
                start = min((place for place in self.places[launch] if place >= made), default=None)
                late = [index for index in changers if start is not None and index >= start]
                is_same = only_imports(variable)
                self._pinned.update(index for index in late if not (is_same and isinstance(self._body[index], Import)))
            later = range(min(self.places[launch]), len(self._body))
            self._pinned.update(index for index in later if not worker.reads.keys().isdisjoint(self._registers(index)))
            self._pinned.update(index for index in later if self.slice.extends(index, worker.definitions))
            self._hide_late_definitions(worker.nodes, min(self.places[launch]))

    def _registers(self, index: int) -> set[Variable]:
        """The variables of other modules that those change which an import is the first to load."""
        statements = self.slice.imported_by(index) if isinstance(self._body[index], Import) else []
        loaded = set(map(module_of, statements))
        changed = (variable for statement in statements for variable in self._queries.effects.of(statement).changes)
        return {variable for variable in changed if variable.scope.module not in loaded}

    def _tried_out(self, worker: list[ast.AST], late: list[int]) -> ast.AST | None:
        """A use of one of these definitions by a worker that is prepared for a `NameError`."""
        names = {getattr(self._body[index], "name", "") for index in late}
        tries = (node for node in worker if isinstance(node, ast.Try) and module_of(node) is self.slice.module)
        prepared = (node for node in tries if any(self._queries.may_catch(each, NameError) for each in node.handlers))
        return next((each for node in prepared for each in walk(node) if getattr(each, "id", None) in names), None)

    def _hide_late_definitions(self, worker: Iterable[ast.AST], start: int) -> None:
        """From workers that list what is defined, as by `__subclasses__()`, or try a name out."""
        late = [index for index in range(start, len(self._body)) if isinstance(self._body[index], Definition)]
        nodes = list(worker) if late else []
        calls = (node for node in nodes if isinstance(node, ast.Call))
        own = (
            call for call in calls if module_of(call) is self.slice.module or last_name(call.func) == "__subclasses__"
        )
        if listing := next(filter(self.slice.lists_definitions, own), None) or self._tried_out(nodes, late):
            if late[0] < self._last_launch:
                place = self.slice.module.cite(self._body[late[0]])
                reason = f"workers ask what is defined ({cite(listing, self._body[0])}), and {place} adds one"
                raise Declined(f"{reason} between two launches", "pass the workers the list; then run spawnfix again")
            self._pinned.update(late)

    def blocks(self, outside: Collection[int] | None = None) -> list[list[int]]:
        """The guards. Work waits for the end of the script, unless a statement that is outside cannot pass it."""
        outside = self._outside if outside is None else outside
        found: list[list[int]] = [[]]
        for index in range(len(self._body)):
            if index not in outside:
                found[-1].append(index)
            elif not all(self._can_pass(earlier, index) for earlier in found[-1]):
                found.append([])
        return [block for block in found if block]

    def _can_pass(self, earlier: int, later: int) -> bool:
        statement = self._body[earlier]
        return not is_guard(statement) and has_own_lines(statement) and self._order.commutes(earlier, later)

    def _first_obstacle(self, indexes: Iterable[int]) -> Obstacle | None:
        for index in sorted(indexes):
            if index in self._pinned:
                is_launch = index in self._launching
                return Obstacle(self._body[index], "starts workers" if is_launch else "changes it between launches")
            if obstacle := self.slice.obstacle(index):
                return obstacle
        return None

    def _try(self, indexes: Iterable[int], accepts: Callable[[int], bool] = lambda index: True) -> bool:
        """Keeps these statements outside, if all that they need can stay too, and that takes no further guard."""
        wanted = set(indexes)
        new = self.slice.closure(wanted) - self._outside
        if self._first_obstacle(new) or not all(map(accepts, new - wanted)) or any(map(self._hides_change, new)):
            return False
        if new and len(self.blocks(self._outside | new)) > len(self.blocks()):
            return False
        self._outside |= new
        return True

    def _hides_change(self, index: int) -> bool:
        """Whether workers would make a variable for themselves that the script goes on to change under the guard.

        Under the guard as a whole it is handed over, whatever is done to it.
        """
        if is_declaration(self._body[index]):
            return False
        for variable in self.slice.sets[index].changes.keys() & self.needed.keys():
            for other in self.slice.changers[variable] if variable.scope.module is self.slice.module else ():
                change = self.slice.sets[other].changes[variable]
                is_by_name = change.is_shown and (change.rebinds or other >= self.first_launch)
                if index < other <= self.needed[variable] and not is_by_name and self._first_obstacle([other]):
                    return True
        return False

    def _keep_declarations(self) -> None:
        """Those that workers need stay outside at any price: another guard, or an assumption."""
        declarations = (index for index, statement in enumerate(self._body) if is_declaration(statement))
        for index in filter(self._is_required, declarations):
            new = self.slice.closure([index]) - self._outside
            if (obstacle := self._first_obstacle(new)) and not self._repeat_anyway(new):
                name = next(
                    (f"`{variable.name}`" for variable in self.slice.sets[index].changes if variable in self.needed),
                    "an import",
                )
                raise Declined(
                    f"workers need {name} and cannot make it again for themselves: {self._cite(obstacle)}",
                    "let it depend on constants only, and pass it the rest as arguments; then run spawnfix again",
                )
            self._outside |= new

    def _is_required(self, index: int) -> bool:
        nodes = evaluated([self._body[index]])
        bound = [
            variable_of(node)
            for node in nodes
            if isinstance(node, Definition | ast.alias) and hasattr(node, "_variable")
        ]
        if any(
            index <= self.needed.get(variable, -1) for variable in self.slice.sets[index].changes if variable in bound
        ):
            return True
        # An import whose names are never read is there for what it does, and a star may bring anything.
        aliases = [node for node in nodes if isinstance(node, ast.alias)]
        is_future = getattr(self._body[index], "module", None) == "__future__"
        is_open = any(alias.name == "*" or self._is_for_effect(alias) for alias in aliases)
        return is_future or (is_open and index < self._last_launch)

    def _is_for_effect(self, alias: ast.alias) -> bool:
        is_unread = not variable_of(alias).loads or ("." in alias.name and not alias.asname)
        return is_unread and package_of(alias) not in sys.stdlib_module_names

    def _repeat_anyway(self, indexes: set[int]) -> bool:
        calls = (call for index in indexes for call in self.slice.sets[index].calls)
        obstacle = self._first_obstacle(indexes)
        is_barred = not self._pinned.isdisjoint(indexes) or not all(map(self.is_new, indexes))
        if not indexes or is_barred or any(self.slice.callees(call).does(*_NEVER_AGAIN) for call in calls):
            return False
        if obstacle:
            self.assumptions.append(
                f"it does no harm, and gives the same, when each worker runs {self._cite(obstacle, ', which')}"
            )
        self._outside |= indexes
        return True

    def repeat_anyway(self, culprit: Culprit) -> bool:
        """For what cannot be handed over: each worker makes it again, if an assumption can make that right."""
        return self._repeat_anyway(self.slice.closure(self._causes(culprit)) - self._outside)

    def is_cause_of(self, culprit: Culprit) -> bool:
        """Whether workers would lack this because of the new guard."""
        return any(index in self.inside - self._launching and self.is_new(index) for index in self._causes(culprit))

    def _causes(self, culprit: Culprit) -> list[int]:
        if culprit.variable:
            last = self.needed.get(culprit.variable, self._last_launch)
            changers = (index for index in self.slice.changers[culprit.variable] if index <= last)
            return [
                i for i in changers if i < self.first_launch or self.slice.sets[i].changes[culprit.variable].is_shown
            ]
        return [index for index, touched in enumerate(self.slice.sets) if culprit.node in touched.nodes]

    def has_value_outside(self, variable: Variable) -> bool:
        return variable.scope.module is not self.slice.module or not self._outside.isdisjoint(
            self.slice.changers[variable]
        )

    def _cite(self, obstacle: Obstacle, joint: str = "") -> str:
        return f"{self.slice.module.cite(obstacle.node)}{joint} {obstacle.why}"

    def _keep_prefix(self) -> None:
        """What already stands above the definitions stays there, as far as it is repeatable."""
        declared = [index for index in range(self.first_launch) if is_declaration(self._body[index])]
        for index in range(self.first_launch):
            is_constant = self.slice.is_light(index) and self._binds_constants(index)
            is_wanted = index <= max(declared, default=-1) or is_constant or self.slice.is_setting(index)
            is_wanted = is_wanted or _is_long_text(self._body[index])
            if index not in self._outside and not (is_wanted and not self._is_torn(index) and self._try([index])):
                return

    def _is_torn(self, index: int) -> bool:
        """Whether it begins a run of statements that fill one object, such as a parser, and the run cannot all stay."""
        for variable in self.slice.sets[index].changes.keys() - self.needed.keys():
            run = list(takewhile(self.slice.changers[variable].__contains__, range(index, self.first_launch)))
            if run[1:] and self._first_obstacle(self.slice.closure(run) - self._outside):
                return True
        return False

    def _keep_literals(self) -> None:
        """Settings above the definitions stay together, though work stands among them."""
        declared = [index for index in range(self.first_launch) if isinstance(self._body[index], Definition)]
        for index, statement in enumerate(self._body[: min(declared, default=0)]):
            is_set_once = all(len(self.slice.changers[variable]) == 1 for variable in self.slice.sets[index].changes)
            if (value := value_of(statement)) and is_literal(value) and is_set_once:
                self._try([index])

    def _keep_neighbours(self) -> None:
        """A paragraph of plain assignments is not torn apart for those that workers do not read."""
        pairs = [(index, index + 1) for index in range(self.first_launch - 1)]
        for one, other in (*pairs, *((second, first) for first, second in reversed(pairs))):
            above, below = (self._body[index] for index in sorted((one, other)))
            are_plain = _is_plain_assignment(above) and _is_plain_assignment(below)
            is_beside = are_plain and one in self._outside and below.lineno == (above.end_lineno or 0) + 1
            if is_beside and all(
                not (each in self.needed or each.bindings[1:]) for each in self.slice.sets[other].changes
            ):
                self._try([other])

    def _keep_descriptions(self) -> None:
        """A string that serves as a comment stays with the code below it, unless it would become the docstring."""
        for index in reversed(range(min(self._outside, default=len(self._body)), len(self._body))):
            if is_docstring(self._body[index]) and index + 1 not in self.inside:
                self._try([index])

    def _binds_constants(self, index: int) -> bool:
        """By their names, which decide only where a reader would look for them."""
        names = [variable.name for variable in self.slice.sets[index].changes]
        return bool(names) and all(
            name.isupper() or name.startswith("__") or name in ("log", "logger") for name in names
        )

    def _keep_optional(self) -> None:
        """Whatever workers can make for themselves need not be handed over."""
        declarations = [index for index, statement in enumerate(self._body) if is_declaration(statement)]
        for index in range(self._last_launch):
            if self.slice.is_setting(index):
                self._try([index])
        for index in declarations:
            if index < self._last_launch or isinstance(self._body[index], Definition):
                self._try([index], self.slice.is_light)
        for variable, last in self.needed.items():
            reads = [read for worker in self.workers.values() for read in worker.reads.get(variable, ())]
            is_captured = all(map(self.is_captured, reads))
            self._try(self.slice.sources(variable, last + 1), self.slice.is_light if is_captured else lambda _: True)
        # In case one of the definitions reaches a worker by a way that the analysis does not see.
        kept = [self._body[index] for index in sorted(self._outside)]
        nodes = [
            node
            for item in kept
            if isinstance(item, Definition)
            for node in self._queries.call_graph.nodes(own_scope(item))
        ]
        for variable in self._queries.effects.variables_read(nodes):
            changers = self.slice.changers[variable]
            is_early = changers and changers[-1] < self.first_launch and all(map(self.slice.is_light, changers))
            if is_early or all(index in declarations for index in changers):
                self._try(changers, self.slice.is_light)
        for index in declarations:
            if index < self._last_launch:
                self._try([index], self.slice.is_light)


def _is_long_text(statement: ast.stmt) -> bool:
    """A string that serves as a comment, and whose later lines could not be indented."""
    return is_docstring(statement) and statement.lineno != statement.end_lineno


def _is_plain_assignment(statement: ast.stmt) -> bool:
    """Of a literal or an empty container."""
    value = value_of(statement) or statement
    return is_literal(value) or (isinstance(value, ast.List | ast.Dict) and not evaluated([value])[1:])
