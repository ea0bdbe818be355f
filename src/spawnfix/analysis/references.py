"""Where a variable, function, method or class is used, across the project."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.modules import Module
from spawnfix.analysis.nodes import Definition, assigned_name, call_of, is_store, parent, scope_of, variable_of
from spawnfix.analysis.scopes import Scope, Variable
from spawnfix.analysis.values import ClassValue, Frame, FunctionValue, Instance, ModuleValue, Super, Target, Value
from spawnfix.models.rows import Caller

if TYPE_CHECKING:
    from spawnfix.analysis.evaluation import Evaluator

MAX_MODULES_PER_METHOD = 12
"""A method name that more modules use is looked for only near its class."""


class References:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._program = evaluator.program
        self._globals: dict[Variable, list[ast.expr]] = {}
        self._members: dict[Variable, list[ast.expr]] = {}
        self._frames: dict[Scope, list[Frame]] = {}

    def loads(self, variable: Variable) -> list[ast.expr]:
        """Every expression that reads this variable: under any imported name, or as an attribute."""
        if variable.scope.kind == "class":
            return [*variable.loads, *self._member_loads(variable)]
        if not variable.is_global:
            variable.scope.module.open(variable.scope)
            return list(variable.loads)
        if variable not in self._globals:
            self._globals[variable] = []
            variable.scope.module.open_mentions(variable.name)
            self._globals[variable] = list(dict.fromkeys([*variable.loads, *self._imported_loads(variable)]))
        return self._globals[variable]

    def _imported_loads(self, variable: Variable) -> Iterator[ast.expr]:
        name, home = variable.name, variable.scope.module
        if home.path.suffix != ".py":
            return
        for module in self._program.mentioning(name):
            if module is home or not (module.mentions("*") or self._names_package(module, home)):
                continue
            for alias in self._imports_of(module, name):
                stem = self._program.imported_stem(alias)
                if stem and self._exports(ModuleValue(stem), variable):
                    yield from self.loads(variable_of(alias))
            if module.mentions("*") and self._evaluator.exporter(module, name) is variable:
                yield from module.scope.variable(name).loads
        for node in self.module_attributes(variable):
            if not is_store(node):
                yield node

    def module_attributes(self, variable: Variable, prefix: str = ".") -> Iterator[ast.Attribute]:
        """Each `module.name` that reads this global, or with the prefix `^` sets it."""
        home = variable.scope.module
        for module in self._program.mentioning(prefix + variable.name):
            if not (module.mentions("*") or self._names_package(module, home)):
                continue
            module.open_mentions(prefix + variable.name)
            for node in list(module.attributes.get(variable.name, ())):
                if is_store(node) == (prefix == "^") and _may_be_module(node.value):
                    owners = self._evaluator.values(node.value)
                    if any(isinstance(owner, ModuleValue) and self._exports(owner, variable) for owner in owners):
                        yield node

    def _names_package(self, module: Module, home: Module) -> bool:
        """A quick test of whether `module` could import `home`, or a package above it."""
        if (module.folder + os.sep).startswith(home.folder + os.sep):
            return True
        return not module.words.isdisjoint((home.path.stem, *home.folder.split(os.sep)[-2:]))

    @staticmethod
    def _imports_of(module: Module, name: str) -> list[ast.alias]:
        module.open_mentions(name)
        return [alias for alias in module.imports if alias.name == name and isinstance(parent(alias), ast.ImportFrom)]

    def _exports(self, owner: ModuleValue, variable: Variable) -> bool:
        module = self._program.module_at(owner.stem)
        return module is not None and self._evaluator.exporter(module, variable.name) is variable

    def _member_loads(self, member: Variable) -> list[ast.expr]:
        if member not in self._members:
            self._members[member] = []
            found: list[ast.expr] = []
            name = member.name.removeprefix("_" + member.scope.mangler) if "__" in member.name[1:-2] else member.name
            for module in self._near(member.scope, self._program.mentioning("." + name)):
                module.open_mentions("." + name)
                for node in list(module.attributes.get(name, ())):
                    if not is_store(node) and any(
                        self._has(owner, member) for owner in self._evaluator.values(node.value)
                    ):
                        found.append(node)
            self._members[member] = found
        return self._members[member]

    def _near(self, cls: Scope, modules: list[Module]) -> list[Module]:
        if len(modules) <= MAX_MODULES_PER_METHOD:
            return modules
        near = {cls.module, *self._program.mentioning(cls.name)}
        near.update(member.module for member in self._evaluator.classes.lineage(cls))
        return [module for module in modules if module in near]

    def _has(self, owner: Value, member: Variable) -> bool:
        classes = self._evaluator.classes
        if isinstance(owner, Super):
            return classes.member(owner.cls, member.name, owner.cls) is member
        cls = owner.cls if isinstance(owner, Instance) else owner.scope if isinstance(owner, ClassValue) else None
        if cls and classes.member(cls, member.name) is member:
            return True
        inexact = isinstance(owner, Instance) and owner.node is None
        return inexact and cls in classes.lineage(member.scope)

    def mentions(self, function: Scope) -> list[ast.expr]:
        """The expressions that stand for a function; for `__init__`, also those of the classes that use it."""
        node = function.node
        named = node if isinstance(node, Definition) else assigned_name(node)
        found = list(self.loads(variable_of(named))) if named else []
        if isinstance(node, ast.Lambda):
            found.append(node)
        if function.name == "__init__" and function.owner:
            classes = self._evaluator.classes
            for cls in (function.owner, *classes.descendants(function.owner)):
                if classes.method(cls, "__init__") is function:
                    found += self.loads(variable_of(cls.node))
        return found

    def frames(self, function: Scope) -> list[Frame]:
        """A frame for each call of a function that can be seen without following it through variables."""
        if function not in self._frames:
            self._frames[function] = []
            calls = self._evaluator.calls
            found = []
            for mention in self.mentions(function):
                for call in self._calls(mention, function):
                    targets = [callee for callee in calls.callees(call) if isinstance(callee, Target)]
                    own = [target for target in targets if target.function is function]
                    if not own and not targets and call.func is mention:
                        own = [Target(function, None, int(bool(function.receiver)))]
                    found += [calls.frame(call, target, None) for target in own[:1]]
            self._frames[function] = found
        return self._frames[function]

    def _calls(self, mention: ast.expr, function: Scope) -> Iterator[ast.Call]:
        above = parent(mention)
        if call := call_of(mention):
            yield call
        elif isinstance(above, ast.Return) and scope_of(mention) is function.outer and function.outer:
            for frame in self.frames(function.outer):
                yield from filter(None, [frame.call and call_of(frame.call)])
        elif isinstance(outer := parent(above) if isinstance(above, ast.keyword) else above, ast.Call):
            calls = self._evaluator.calls
            for path in calls.paths(outer):
                for row in self._evaluator.catalog.rows(Caller, path):
                    implied = calls.implied(outer, row)
                    if implied and implied.func is mention:
                        yield implied

    def functions(self, node: ast.AST) -> list[Scope]:
        return [value.scope for value in self._evaluator.values(node) if isinstance(value, FunctionValue)]


def _may_be_module(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and all(isinstance(binding, ast.alias) for binding in variable_of(node).bindings)
