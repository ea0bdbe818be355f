"""Forward flow through a variable: to its loads, to the closures that capture it, and to the files that import it."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.narrowing import is_converted, is_turned_away
from spawnfix.analysis.flow.objects import (
    AbstractObject,
    State,
    UseKind,
    Verb,
)
from spawnfix.analysis.inference.values import CAPTURE, Field, FieldKind
from spawnfix.syntax.captures import closures_between
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    parent,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


class VariableFlow:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._inference = search.inference
        self._exported: set[tuple[AbstractObject, Variable]] = set()

    def bind(self, state: State, variable: Variable, binding: ast.AST | None) -> None:
        if variable.scope.module not in self._search.files:
            return
        state.obj.variables[variable] = None
        if variable.is_global:
            state = state.within(None)
            self._export(state, variable)
            if binding and not isinstance(binding, Definition):
                state.obj.use(UseKind.STORED, binding)
        elif variable.scope.kind == "class" and binding:
            if state.obj.node is not binding:
                state.obj.use(UseKind.BOUND, binding)
            state = state.within(None)
            self._default_of_field(state, variable, binding)
        elif is_converted(state.obj, variable):
            return
        for call in variable.scope.frame_readers if variable.scope.kind == "function" else ():
            self._read_from_frame(state, variable, binding, call)
        # Nothing is put off for the object that was asked about, nor for a fix: their every use is read afterwards.
        may_wait = state.obj.cls and not self._search.is_cautious and state.obj.node is not self._search.origin.node
        is_receiver = may_wait and isinstance(binding, ast.arg) and binding is variable.scope.receiver
        for load in self._search.receivers.loads_to_follow(state, variable) if is_receiver else self.loads(variable):
            own = isinstance(load, ast.Name) and variable_of(load) is variable
            if own and binding and not reaches(variable, binding, load):
                continue
            if not (own and isinstance(load, ast.Name) and is_turned_away(state.obj, load)):
                self._search.reach(state, load)
            for closure in closures_between(load, variable) if own else ():
                holder = self._search.heap.made_at(closure.node, None if variable.is_global else state.context)
                self._search.heap.store(state.via(Verb.CAPTURED, closure.node), holder, CAPTURE, load)

    def loads(self, variable: Variable) -> list[ast.expr]:
        references = self._inference.references
        doubts = self._search.is_cautious and variable.scope.kind == "class"
        return references.own_loads(variable) + (references.doubtful_loads(variable) if doubts else [])

    def _read_from_frame(self, state: State, variable: Variable, binding: ast.AST | None, call: ast.Call) -> None:
        paths = self._inference.paths(call.func)
        if "builtins.super" in paths:
            if binding is not None and binding is variable.scope.receiver:
                self._search.reach(state, call)
        elif paths and not (binding and not reaches(variable, binding, call)):
            names, key = self._search.heap.made_at(call, state.context), Field(FieldKind.ITEM, variable.name)
            self._search.heap.store(state.via(Verb.KEPT, call), names, key, call)

    def _export(self, state: State, variable: Variable) -> None:
        """Each file that may read the global is a step of its own, so that the budget counts the parsing."""
        if (state.obj, variable) not in self._exported:
            self._exported.add((state.obj, variable))
            readers = self._inference.references.possible_readers(variable)
            for module in readers:
                self._search.worklist.add(self._import, state, (variable, module))

    def _import(self, state: State, reading: tuple[Variable, Module]) -> None:
        references = self._inference.references
        loads = list(references.loads_without_import(*reading))
        for imported in references.imported_as(*reading):
            loads += references.own_loads(imported)
            if imported.is_global:
                self._export(state, imported)
        for load in loads:
            self._search.reach(state, load)

    def _default_of_field(self, state: State, variable: Variable, binding: ast.AST) -> None:
        """A dataclass copies a field's default to each instance."""
        cls = variable.scope
        if isinstance(parent(binding), ast.AnnAssign) and variable.name in (
            self._inference.classes.record_fields(cls) or ()
        ):
            key = Field(FieldKind.ATTRIBUTE, variable.name)
            self._search.heap.store(state.via(Verb.STORED, binding), self._search.instances.any_of(cls), key, binding)
