"""Where a variable, function, method or class is used, across the project."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    FunctionValue,
    Instance,
    ModuleValue,
    Super,
    Target,
    Value,
)
from spawnfix.models.schema import Caller
from spawnfix.syntax.mentions import Feature, Mention, Word, module_attribute
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    assigned_name,
    call_of,
    constant,
    is_store,
    parent,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference

MAX_IMPORTERS = 30
MAX_MODULES_PER_METHOD = 12
"""A method name that more modules use is looked for only near its class."""


class References:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._program = inference.program
        self._globals: dict[Variable, list[ast.expr]] = {}
        self._members: dict[Variable, list[ast.expr]] = {}
        self._contexts: dict[Scope, list[CallContext]] = {}

    def loads(self, variable: Variable) -> list[ast.expr]:
        """Every expression that reads this variable: under any imported name, or as an attribute."""
        if not variable.is_global:
            return self.own_loads(variable)
        if variable not in self._globals:
            self._globals[variable] = []
            self._globals[variable] = list(dict.fromkeys([*self.own_loads(variable), *self._imported_loads(variable)]))
        return self._globals[variable]

    def own_loads(self, variable: Variable) -> list[ast.expr]:
        """All but those that read a global from another module."""
        if variable.scope.kind == "class":
            return [*variable.loads, *self._member_loads(variable)]
        return list(variable.loads)

    def _imported_loads(self, variable: Variable) -> Iterator[ast.expr]:
        for module in self.possible_readers(variable):
            for imported in self.imported_as(variable, module):
                yield from self.loads(imported)
            yield from self.loads_without_import(variable, module)

    def possible_readers(self, variable: Variable) -> list[Module]:
        """The other modules that may read a global, judging by their indexes alone."""
        name, home = variable.name, variable.scope.module
        if home.path.suffix != ".py":
            return []
        starring = [
            module
            for module in self._program.mentioning(Feature.STAR_IMPORT.word)
            if module.mentions(Mention.NAME.of(name))
        ]
        importing = [
            module for module in self._program.mentioning(Mention.IMPORTED.of(name)) if self._may_import(module, home)
        ]
        dotting = [
            module for module in self._program.mentioning(Mention.READ.of(name)) if self._dotted_words(module, variable)
        ]
        return [module for module in dict.fromkeys(importing + starring + dotting) if module is not home]

    def imported_as(self, variable: Variable, module: Module) -> Iterator[Variable]:
        """The variables that this module's `from` imports of a global bind."""
        for alias in [
            alias for alias in module.imports_with(Mention.IMPORTED.of(variable.name)) if alias.name == variable.name
        ]:
            stem = isinstance(parent(alias), ast.ImportFrom) and self._inference.imports.imported_stem(alias)
            if stem and self._exports(ModuleValue(stem), variable):
                yield variable_of(alias)

    def loads_without_import(self, variable: Variable, module: Module) -> Iterator[ast.expr]:
        """This module's reads of a global through a star import, or as `module.name`."""
        name = variable.name
        if (
            module.mentions(Feature.STAR_IMPORT.word)
            and module.mentions(Mention.NAME.of(name))
            and self._inference.exporter(module, name) is variable
        ):
            yield from module.global_variable(name).loads
        yield from self._attributes(variable, module, self._dotted_words(module, variable), stores=False)

    def stores_from_outside(self, variable: Variable) -> Iterator[ast.Attribute]:
        """Each `module.name = ...` that sets this global."""
        for module in self._program.mentioning(Mention.SET_FROM_OUTSIDE.of(variable.name)):
            if self._may_import(module, variable.scope.module):
                yield from self._attributes(variable, module, [Mention.SET_FROM_OUTSIDE.of(variable.name)], stores=True)

    def _attributes(
        self, variable: Variable, module: Module, words: list[Word], stores: bool
    ) -> Iterator[ast.Attribute]:
        for node in (node for part in module.parts_with(*words) for node in part.attributes.get(variable.name, ())):
            owners = (
                self._inference.values(node.value) if is_store(node) == stores and _may_be_module(node.value) else ()
            )
            if any(isinstance(owner, ModuleValue) and self._exports(owner, variable) for owner in owners):
                yield node

    def _dotted_words(self, module: Module, variable: Variable) -> list[Word]:
        """The words of this module's index that may stand for `package.module.name`."""
        home = variable.scope.module
        words = [word for top in home.import_roots if module.mentions(word := module_attribute(top, variable.name))]
        if not words and module.mentions(Feature.STAR_IMPORT.word) and module.mentions(Mention.READ.of(variable.name)):
            return [Mention.READ.of(variable.name)]  # the star may have brought the module
        return words if words and self._may_import(module, home) else []

    @staticmethod
    def _may_import(module: Module, home: Module) -> bool:
        """A quick test of whether `module` could import `home`, or a package above it."""
        if module.mentions(Feature.STAR_IMPORT.word) or (module.folder + os.sep).startswith(home.folder + os.sep):
            return True
        return bool(module.mentioned([*map(Mention.NAME.of, home.import_roots[-3:])]))

    def _exports(self, owner: ModuleValue, variable: Variable) -> bool:
        module = self._inference.imports.module_at(owner.stem)
        return module is not None and self._inference.exporter(module, variable.name) is variable

    def _member_loads(self, member: Variable) -> list[ast.expr]:
        if member not in self._members:
            self._members[member] = []
            found: list[ast.expr] = []
            name = member.name.removeprefix("_" + member.scope.mangler) if "__" in member.name[1:-2] else member.name
            for module in self._near(member.scope, self._program.mentioning(Mention.READ.of(name))):
                for node in module.attributes(name, Mention.READ):
                    if any(self._has(owner, member) for owner in self._inference.values(node.value)):
                        found.append(node)
            self._members[member] = [*found, *self._dispatches(member)]
        return self._members[member]

    @staticmethod
    def _dispatches(member: Variable) -> Iterator[ast.Call]:
        """Each `getattr(self, "prefix_" + name)` in the member's own class that may pick it."""
        module = member.scope.module
        for call in filter(None, map(call_of, module.global_variable("getattr").loads)):
            if len(call.args) > 1 and receiver_class(call.args[0]) is member.scope:
                prefix = _fixed_start(call.args[1])
                if prefix.strip("_") and member.name.startswith(prefix):
                    yield call

    def _near(self, cls: Scope, modules: list[Module]) -> list[Module]:
        if len(modules) <= MAX_MODULES_PER_METHOD:
            return modules
        near = {cls.module, *self._program.mentioning(Mention.NAME.of(cls.name))}
        near.update(member.module for member in self._inference.classes.lineage(cls))
        return [module for module in modules if module in near]

    def _has(self, owner: Value, member: Variable) -> bool:
        classes = self._inference.classes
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
            classes = self._inference.classes
            for cls in (function.owner, *classes.descendants(function.owner)):
                if classes.method(cls, "__init__") is function:
                    found += self.loads(variable_of(cls.node))
        return found

    def some_contexts(self, function: Scope) -> list[CallContext]:
        """To guess what a parameter is given. None for a helper that a whole project imports: it is given anything."""
        is_common = (
            not function.owner and len(self._program.mentioning(Mention.IMPORTED.of(function.name))) > MAX_IMPORTERS
        )
        return [] if is_common else self.contexts(function)

    def contexts(self, function: Scope) -> list[CallContext]:
        """A frame for each call of a function that can be seen without following it through variables."""
        if function not in self._contexts:
            self._contexts[function] = []
            calls = self._inference.calls
            found = []
            for mention in self.mentions(function):
                for call in self._calls(mention, function):
                    targets = [callee for callee in calls.callees(call) if isinstance(callee, Target)]
                    own = [target for target in targets if target.function is function]
                    if not own and not targets and call.func is mention:
                        own = [Target(function, None, int(bool(function.receiver)))]
                    found += [calls.context(call, target, None) for target in own[:1]]
            self._contexts[function] = found
        return self._contexts[function]

    def _calls(self, mention: ast.expr, function: Scope) -> Iterator[ast.Call]:
        above = parent(mention)
        if call := call_of(mention):
            yield call
        elif isinstance(above, ast.Return) and scope_of(mention) is function.outer and function.outer:
            for context in self.contexts(function.outer):
                yield from filter(None, [context.call and call_of(context.call)])
        elif isinstance(outer := parent(above) if isinstance(above, ast.keyword) else above, ast.Call):
            calls = self._inference.calls
            for path in calls.paths(outer):
                for row in self._inference.catalog.rows(Caller, path):
                    implied = calls.implied(outer, row)
                    if implied and implied.func is mention:
                        yield implied

    def functions(self, node: ast.AST) -> list[Scope]:
        return [value.scope for value in self._inference.values(node) if isinstance(value, FunctionValue)]


def _fixed_start(text: ast.expr) -> str:
    """Of `"a" + x`, `f"a{x}"`, `"a%s" % x` or `"a{}".format(x)`."""
    if isinstance(text, ast.Call):
        text = getattr(text.func, "value", text)
    elif isinstance(text, ast.BinOp):
        text = text.left
    elif isinstance(text, ast.JoinedStr) and text.values:
        text = text.values[0]
    else:
        return ""
    return re.split(r"[%{]", str(constant(text) or ""))[0]


def _may_be_module(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and all(isinstance(binding, ast.alias) for binding in variable_of(node).bindings)
