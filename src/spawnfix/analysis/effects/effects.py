"""The questions that the effects analysis answers."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from spawnfix.analysis.effects.assignment import DefiniteAssignment
from spawnfix.analysis.effects.changes import CACHES, Change, Changes
from spawnfix.analysis.effects.execution import Execution
from spawnfix.analysis.effects.library import CODE, INSTANCE, UNKNOWN, Callees, LibraryEffects, library_of
from spawnfix.analysis.effects.mocks import mocked_near
from spawnfix.analysis.effects.names import class_attributes, globals_read, imported_variables
from spawnfix.analysis.effects.repetition import Obstacle, Repetition
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.calls import argument_node, slot_of
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Library
from spawnfix.models.schema import Does, Effect, Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    call_of,
    constant,
    guard_of,
    is_store,
    module_of,
    parent,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

_KEY = Parameter("key", 0)
"""Of `os.getenv`, and of the methods of `os.environ` that are about one variable."""
Part = tuple[str, object]
"""A part of the process that spawn passes on, as in `Effect.of`, with the key of one item. None is any key."""


@dataclass
class ReadWriteSet:
    """What running some code touches, through the project's functions too."""

    nodes: dict[ast.AST, ast.AST]
    """All that is evaluated, each with the node of the code itself that leads to it."""
    reads: dict[Variable, ast.AST] = field(default_factory=dict)
    """Globals of any module, and attributes of classes."""
    changes: dict[Variable, Change] = field(default_factory=dict)
    """Those that it may rebind or change in place."""
    process_reads: dict[Part, ast.AST] = field(default_factory=dict)
    process_changes: dict[Part, ast.AST] = field(default_factory=dict)
    library_reads: list[ast.Attribute] = field(default_factory=list)
    """Its reads of a library's attributes that may change."""
    patches: list[ast.Attribute | ast.Subscript] = field(default_factory=list)
    """Its assignments to the attributes and items of a library's own objects."""
    unmodelled: list[ast.Call] = field(default_factory=list)
    """Its calls that may read, change or do anything."""

    @property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]

    def is_moot(self, part: Part) -> bool:
        """Whether it is the working folder, which does not bear on a path that is built on `__file__`."""
        return part[0] == "folder" and any(isinstance(node, ast.Name) and node.id == "__file__" for node in self.nodes)


class Effects:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self.library = LibraryEffects(inference)
        self.execution = Execution(inference, self.library)
        self._changes = Changes(inference, self.library)
        self._repetition = Repetition(inference, self.library, self.execution, self._changes)
        self._sets = Answers(inference.program.ledger, self._read_write_set)
        self.process_of = Answers[ast.AST, ReadWriteSet](
            inference.program.ledger, lambda code: self.touched_by(dict(self.execution.with_callees([code])))
        )
        """As `of`, without the variables, whose changes are far more work to find."""

    def obstacle_to_moving(self, code: ast.AST, given: Collection[Variable] = ()) -> Obstacle | None:
        """None if an expression or statement has no effect, and gives the same at any time and in any process.

        It may read constants: globals that are bound once, on import, and that nothing may change. The caller answers
        for the variables in `given`, for what a statement itself binds, and for the constants being bound by then.
        The result may be a new mutable object each time: see `is_immutable`.
        """
        bound = [variable_of(node) for node in _bindings(code)]
        return self._repetition.elsewhen(code, {*given, *bound})

    def obstacle_to_repeating(self, code: ast.AST, allowed: Collection[Does] = ()) -> Obstacle | None:
        """None if a worker that runs it again, with the same variables, gets the same and does nothing twice.

        It may read and change all that its `ReadWriteSet` has, and make calls of the `allowed` kinds.
        """
        return self._repetition.again([code], allowed)

    def is_immutable(self, expression: ast.AST) -> bool:
        """Whether its value, and all that the value holds, can never change. Functions and classes count."""
        names = (node for node in ast.walk(expression) if isinstance(node, ast.Name))
        has_parameter = any(isinstance(item, ast.arg) for name in names for item in variable_of(name).bindings)
        # A caller that is out of sight may pass anything.
        return (not has_parameter or isinstance(expression, ast.Lambda)) and self.library.is_immutable(expression)

    def is_name_mocked(self, name: str, home: Module) -> bool:
        """Whether a test replaces something of this name, under whichever owner."""
        return any(name == mocked for _, mocked in mocked_near(self._inference, home))

    def may_give_another(self, alias: ast.alias) -> bool:
        """Whether `from module import name` may give another object at another time."""
        changes = (
            change for origin in imported_variables(self._inference, alias) for change in self.changes_of(origin)
        )
        late = (
            each for each in changes if each.rebinds and (scope_of(each.node).kind != "module" or guard_of(each.node))
        )
        return isinstance(parent(alias), ast.ImportFrom) and (
            any(late) or self.is_name_mocked(alias.name, module_of(alias))
        )

    def is_constant(self, variable: Variable) -> bool:
        """Whether a global or a class's attribute is bound once, on import, and nothing may change its object."""
        return self._repetition.is_constant(variable)

    def changes_of(self, variable: Variable) -> list[Change]:
        """All that may rebind a variable of any scope or change its object, under any name. Its bindings come first."""
        return self._changes.of(variable)

    def changes_of_result(self, node: ast.expr) -> list[Change]:
        return self._changes.of_result(node)

    def shown_changes_of(self, variable: Variable) -> list[Change]:
        """The shown changes and all rebindings. A search that was cut short leaves a gap."""
        found = [change for change in self.changes_of(variable) if change.is_shown or change.rebinds]
        self._inference.ledger.add(*self._changes.cut_short.get(variable, ()))
        return found

    def definite_assignment(
        self, stores: Collection[ast.AST], calls_of: Callable[[Scope], Iterable[ast.AST]]
    ) -> DefiniteAssignment:
        return DefiniteAssignment(self.library, stores, calls_of)

    def of(self, code: ast.AST) -> ReadWriteSet:
        return self._sets(code)

    def lazy_values(self, variable: Variable) -> list[ast.expr]:
        """The generators that it is bound to, and the results of `map` and `filter`."""
        values = (getattr(parent(binding), "value", None) for binding in variable.bindings)
        return [node for node in values if node and self._is_lazy(node)]

    def _is_lazy(self, value: ast.AST) -> bool:
        if not isinstance(value, ast.Call):
            return isinstance(value, ast.GeneratorExp)
        callees = self.callees(value)
        is_mapped = not {"builtins.map", "builtins.filter"}.isdisjoint(callees.paths)
        return is_mapped or any(target.function.is_generator for target in callees.targets)

    def is_cached(self, function: Scope) -> bool:
        """By a decorator, or by a call that gives a global its value."""
        is_global = isinstance(function.node, Def) and variable_of(function.node).is_global
        passed = filter(None, map(slot_of, variable_of(function.node).loads if is_global else ()))
        calls = (call for call, _ in passed if scope_of(call).kind == "module")
        return self._changes.is_cached(function.node) or any(CACHES.intersection(self.callees(c).paths) for c in calls)

    def shows_order(self, node: ast.expr, is_set: bool = False) -> bool:
        """Whether it is a set that is used in a way which depends on its order."""
        return not is_store(node) and self._repetition.order.shows(node, is_set)

    def is_on_way_out(self, node: ast.AST) -> bool:
        """Whether it is in a branch that ends the program."""
        return self._repetition.is_on_way_out(node)

    def is_exit(self, node: ast.AST) -> bool:
        return self._repetition.is_exit(node)

    def touched_by(self, nodes: Iterable[ast.AST]) -> ReadWriteSet:
        """What these very nodes read and change of libraries and of the process. It has no variables."""
        found = ReadWriteSet({node: node for node in nodes})
        self._add_outside(found)
        return found

    def callees(self, call: ast.Call) -> Callees:
        return self.library.callees(call)

    def variables_read(self, nodes: Collection[ast.AST]) -> dict[Variable, list[ast.AST]]:
        """The globals, of any module, and the attributes of classes that these very nodes read."""
        found = globals_read(self._inference, nodes)
        for node in nodes:
            if isinstance(node, ast.Attribute) and (not is_store(node) or isinstance(parent(node), ast.AugAssign)):
                for variable in class_attributes(self._inference, node):
                    found.setdefault(variable, []).append(node)
        return found

    def with_generators(self, nodes: dict[ast.AST, ast.AST]) -> dict[ast.AST, ast.AST]:
        """Adds the code of the generators that these nodes read, which runs where they are used."""
        for variable, reads in self.variables_read(nodes).items():
            lazy = self.execution.with_callees(self.lazy_values(variable))
            nodes |= {node: nodes[reads[0]] for node, _ in lazy if node not in nodes}
        return nodes

    def _read_write_set(self, code: ast.AST) -> ReadWriteSet:
        nodes = self.with_generators(dict(self.execution.with_callees([code])))
        found = ReadWriteSet(nodes, {variable: reads[0] for variable, reads in self.variables_read(nodes).items()})
        for alias in (node for node in nodes if isinstance(node, ast.alias)):
            found.reads.update(dict.fromkeys(imported_variables(self._inference, alias), alias))
        for variable in self._touched(nodes, found.reads):
            own = [change for change in self.changes_of(variable) if change.node in nodes]
            if own:
                found.changes[variable] = max(own, key=lambda change: change.is_shown)
        self._add_outside(found)
        return found

    def _add_outside(self, found: ReadWriteSet) -> None:
        for node in found.nodes:
            if isinstance(node, ast.Call):
                self._add_call(node, found)
            elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
                self._add_library_object(node, found)

    def _touched(self, nodes: Collection[ast.AST], reads: Iterable[Variable]) -> list[Variable]:
        found = dict.fromkeys(reads)
        for node in nodes:
            if hasattr(node, "_variable") and variable_of(node).is_global:
                found[variable_of(node)] = None
            elif isinstance(node, ast.Attribute) and is_store(node):
                found.update(dict.fromkeys(class_attributes(self._inference, node)))
        # An object may be changed under another name, and a global without any.
        modules = dict.fromkeys(variable.scope.module for variable in found)
        homes = [module for module in modules if module is module_of(next(iter(nodes)))]
        return list(dict.fromkeys([*found, *(variable for module in homes for variable in module.bound_globals())]))

    def _add_call(self, call: ast.Call, found: ReadWriteSet) -> None:
        callees = self.callees(call)
        if callees.unmodelled:
            found.unmodelled.append(call)
        for row in callees.rows:
            if row.does in (Does.READS, Does.SETS):
                named = constant(argument_node(call, _KEY)) if row.of == "environment" else None
                parts = found.process_reads if row.does is Does.READS else found.process_changes
                for key in row.keys or [named]:
                    parts.setdefault((row.of, None if key == "*" else key), call)

    def _add_library_object(self, node: ast.Name | ast.Attribute | ast.Subscript, found: ReadWriteSet) -> None:
        if isinstance(node, ast.Attribute | ast.Subscript) and is_store(node) and self.is_patch(node):
            found.patches.append(node)
        elif isinstance(node, ast.Attribute) and not is_store(node) and self._repetition.why_library_state(node):
            found.library_reads.append(node)
        if isinstance(node, ast.Subscript) or call_of(node):
            return
        for row in self.library.object_rows(node) if not is_store(node) else self._stored_rows(node):
            if row.does is not Does.READS:
                continue
            above = parent(node)
            call = call_of(above) if isinstance(above, ast.Attribute) else None
            key = argument_node(call, _KEY) if call else None
            named = key or (above.slice if isinstance(above, ast.Subscript) else None)
            part = (row.of, constant(named) if row.of == "environment" else None)
            is_changed = (
                is_store(node) or is_store(above) or bool(call and any(r.changes for r in self.callees(call).rows))
            )
            if is_changed:
                found.process_changes.setdefault(part, node)
            is_overwritten = is_changed and not isinstance(parent(above), ast.AugAssign) and row.of != "argv"
            if not is_overwritten or (call and not isinstance(parent(call), ast.Expr) and last_name(above) == "pop"):
                found.process_reads.setdefault(part, node)

    def _stored_rows(self, node: ast.AST) -> list[Effect]:
        if not isinstance(node, ast.Attribute):
            return []
        return [row for path in self._inference.paths(node.value) for row in self.library.rows(f"{path}.{node.attr}")]

    def bears_on_results(self, patch: ast.Attribute | ast.Subscript) -> bool:
        """False for a patch of what only changes speed or messages, or of what each process has for itself."""
        key = patch.attr if isinstance(patch, ast.Attribute) else constant(patch.slice)
        owners = [
            owner for owner in self.library.types(patch.value) if library_of(owner) not in ("sys", "logging", UNKNOWN)
        ]
        return any(not any(row.is_cosmetic for row in self.library.rows(f"{owner}.{key}")) for owner in owners)

    def is_patch(self, store: ast.Attribute | ast.Subscript) -> bool:
        """Whether it assigns into a library's own object, other than those that spawn passes on."""
        rows = [*self.library.object_rows(store.value), *self._stored_rows(store)]
        if any(row.does is Does.READS for row in rows):
            return False
        is_library = any(isinstance(value, Library) for value in self._inference.values(store.value))
        return is_library and any(map(_is_librarys_own, self.library.types(store.value)))


def overlap(ours: Iterable[Part], theirs: Collection[Part]) -> bool:
    return any(part == other and (key == its or None in (key, its)) for part, key in ours for other, its in theirs)


def _is_librarys_own(kind: str) -> bool:
    """False for what a call has made."""
    return "(" not in kind and kind not in (UNKNOWN, CODE, INSTANCE)


def _bindings(code: ast.AST) -> Iterator[ast.AST]:
    if isinstance(code, Definition):
        yield code
    elif isinstance(code, ast.Assign | ast.AnnAssign):
        for target in code.targets if isinstance(code, ast.Assign) else [code.target]:
            yield from (node for node in ast.walk(target) if isinstance(node, ast.Name) and is_store(node))
