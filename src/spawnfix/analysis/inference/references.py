"""Where a variable, function, method or class is used, across the project."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from spawnfix.analysis import limits
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.calls import parameters_taking, slot_of
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    FunctionValue,
    Instance,
    ModuleValue,
    Super,
    Target,
    Unknown,
    Value,
)
from spawnfix.models.schema import Caller
from spawnfix.syntax.mentions import Feature, Mention, Word, module_attribute
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    assigned_name,
    call_of,
    fixed_start,
    is_store,
    parent,
    root_of,
    scope_of,
    start_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference


class _MemberLoads(NamedTuple):
    shown: list[ast.expr]
    doubtful: list[ast.expr]


class References:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._program = inference.program
        self._spellings = functools.cache(_dotted_spellings)
        self._possible_importers = functools.lru_cache(32)(self._find_possible_importers)  # The sets are large.
        self._global_loads = Answers(inference.ledger, self._find_global_loads)
        self._member_loads = Answers(inference.ledger, self._find_member_loads)
        self.contexts = Answers(inference.ledger, self._find_contexts)
        """A context for each call of a function that can be seen without following it through variables."""
        self.outside_stores = Answers(inference.ledger, self._find_outside_stores)
        """For a class and a name, each `x.name = ...` on an instance that is not `self`."""
        self.files_naming = Answers(inference.ledger, self._find_files_naming)
        """The other modules that may read a global, through any number of imports, judging by their indexes alone."""
        self.possible_readers = Answers(inference.ledger, self._find_possible_readers)
        """Those that may read this very variable, and not one that has imported it."""

    def loads(self, variable: Variable) -> list[ast.expr]:
        """Every expression that reads this variable: under any imported name, or as an attribute."""
        return self._global_loads(variable) if variable.is_global else self.own_loads(variable)

    def _find_global_loads(self, variable: Variable) -> list[ast.expr]:
        found: list[ast.expr] = []
        names = [variable]
        for name in names:
            found += name.loads
            for module in self.possible_readers(name) if name.is_global else ():
                names += [imported for imported in self.imported_as(name, module) if imported not in names]
                found += self.loads_without_import(name, module)
        return list(dict.fromkeys(found))

    def own_loads(self, variable: Variable) -> list[ast.expr]:
        """All but those that read a global from another module."""
        if variable.scope.kind == "class":
            return [*variable.loads, *self._member_loads(variable).shown]
        return list(variable.loads)

    def doubtful_loads(self, member: Variable) -> list[ast.expr]:
        """Each `x.name` that may read this member of a class, because nothing is known of `x`."""
        return self._member_loads(member).doubtful

    def _find_possible_readers(self, variable: Variable) -> list[Module]:
        name, home, may_take = variable.name, variable.scope.module, self._inference.imports.may_take
        return [
            module
            for module in self.files_naming(variable)
            if may_take(module, name, home) or may_take(module, "*", home) or self._dotted_words(module, variable)
        ]

    def _find_files_naming(self, variable: Variable) -> list[Module]:
        name, home = variable.name, variable.scope.module
        if home.path.suffix != ".py":
            return []
        mentioning, near = self._program.mentioning, self._possible_importers(home)
        importing = list(filter(near.__contains__, mentioning(Mention.IMPORTED.of(name))))
        naming = mentioning(Mention.NAME.of(name)) if self._starring else []
        starring = list(filter(self._starring.__contains__, naming))
        reading = filter(near.__contains__, mentioning(Mention.READ.of(name)))
        dotting = [module for module in reading if self._dotted_words(module, variable)]
        related = self._inference.imports.related(home)
        found = dict.fromkeys(importing + starring + dotting)
        return [module for module in found if module is not home and module in related]

    def imported_as(self, variable: Variable, module: Module) -> Iterator[Variable]:
        """The variables that this module's `from` imports of a global bind."""
        for alias in module.imports_of(variable.name):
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
            if module in self._possible_importers(variable.scope.module):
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
        words = list(module.mentioned(self._spellings(variable)))
        if not words and module.mentions(Feature.STAR_IMPORT.word) and module.mentions(Mention.READ.of(variable.name)):
            return [Mention.READ.of(variable.name)]  # the star may have brought the module
        return words if words and module in self._possible_importers(variable.scope.module) else []

    @functools.cached_property
    def _starring(self) -> set[Module]:
        return set(self._program.mentioning(Feature.STAR_IMPORT.word))

    def _find_possible_importers(self, home: Module) -> set[Module]:
        """By a quick test, the modules that could import `home`, or a package above it."""
        naming = (self._program.mentioning(Mention.NAME.of(root)) for root in home.import_roots[-3:])
        return self._starring.union(self._program.below(home.folder), *naming)

    def _exports(self, owner: ModuleValue, variable: Variable) -> bool:
        module = self._inference.imports.module_at(owner.stem)
        return module is not None and self._inference.exporter(module, variable.name) is variable

    def _find_member_loads(self, member: Variable) -> _MemberLoads:
        found = _MemberLoads([], [])
        name = member.spelling
        for module in self._users(member.scope, name, Mention.READ):
            for node in self._reads(module, member, name):
                owners = self._inference.values(node.value)
                if any(self._has(owner, member) for owner in owners):
                    found.shown.append(node)
                elif any(isinstance(owner, Unknown) for owner in owners):
                    found.doubtful.append(node)
        found.shown.extend(self._dispatches(member))
        return found

    def _reads(self, module: Module, member: Variable, name: str) -> list[ast.Attribute]:
        """Nearly every class calls `super().__init__`, but that can only be this member in a subclass."""
        if name != "__init__" or module.mentions(Feature.NAMED_INIT.word):
            return module.attributes(name, Mention.READ)
        classes = module.classes() if module.mentions(Mention.READ.of(name)) else []
        below = (cls for cls in classes if member.scope in self._inference.classes.lineage(cls))
        found = {node for cls in below for node in module.attributes_in(cls, name, Mention.READ)}
        return sorted(found, key=start_of)

    def _find_outside_stores(self, field: tuple[Scope, str]) -> list[ast.Attribute]:
        cls, name = field
        modules = self._users(cls, name, Mention.SET_FROM_OUTSIDE)
        return [
            store
            for module in modules
            for store in module.attributes(name, Mention.SET_FROM_OUTSIDE)
            if not receiver_class(store.value)
            and any(isinstance(owner, Instance) and owner.cls is cls for owner in self._inference.values(store.value))
        ]

    def _users(self, cls: Scope, name: str, mention: Mention) -> list[Module]:
        """The modules that may mention this attribute of a class."""
        classes, related = self._inference.classes, self._inference.imports.related(cls.module)
        modules = [module for module in self._program.mentioning(mention.of(name)) if module in related]
        # `__init__` is called by name only by subclasses, which are near.
        if name != "__init__" and not self._inference.ledger.exceeds(limits.FILES_PER_MEMBER, len(modules), cls.node):
            return modules
        near = {*self._program.mentioning(Mention.NAME.of(cls.name)), *(item.module for item in classes.family(cls))}
        return [module for module in modules if module in near]

    @staticmethod
    def _dispatches(member: Variable) -> Iterator[ast.Call]:
        """Each `getattr(self, "prefix_" + name)` in the member's own class that may pick it."""
        module = member.scope.module
        for call in filter(None, map(call_of, module.global_variable("getattr").loads)):
            if len(call.args) > 1 and receiver_class(call.args[0]) is member.scope:
                prefix = fixed_start(call.args[1])
                if prefix.strip("_") and member.name.startswith(prefix):
                    yield call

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
                    receivers = filter(None, (method.receiver for method in cls.class_methods))
                    found += (load for receiver in receivers for load in variable_of(receiver).loads if call_of(load))
        return found

    def _find_contexts(self, function: Scope) -> list[CallContext]:
        calls = self._inference.calls
        found = []
        for mention in self.mentions(function):
            for call in self._calls(mention, function):
                targets = [callee for callee in calls.callees(call) if isinstance(callee, Target)]
                own = [target for target in targets if target.function is function]
                if not own and not targets and call.func is mention:
                    own = [Target(function, None, int(bool(function.receiver)))]
                found += [calls.context(call, target, None) for target in own[:1]]
        return found

    def _calls(self, mention: ast.expr, function: Scope) -> Iterator[ast.Call]:
        above = parent(mention)
        if call := call_of(mention):
            yield call
        elif isinstance(above, ast.Subscript) and above.value is mention and function.name == "__init__":
            yield from filter(None, [call_of(above)])  # as in `Box[int](1)`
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
            yield from self._called_back(mention)

    def _called_back(self, argument: ast.expr) -> Iterator[ast.Call]:
        """The calls of the parameter that takes it, in a function of the project's that does not hand it on."""
        call, slot = slot_of(argument) or (None, None)
        callees = self._inference.calls.callees(call) if call and slot is not None else ()
        for target in (callee for callee in callees if isinstance(callee, Target)):
            for parameter in parameters_taking(target, slot):
                loads = variable_of(parameter).loads
                if all(call_of(load) or isinstance(parent(load), ast.If | ast.Compare) for load in loads):
                    yield from filter(None, map(call_of, loads))

    def functions(self, node: ast.AST) -> list[Scope]:
        return [value.scope for value in self._inference.values(node) if isinstance(value, FunctionValue)]


def _dotted_spellings(variable: Variable) -> frozenset[Word]:
    return frozenset(module_attribute(top, variable.name) for top in variable.scope.module.import_roots)


def _may_be_module(node: ast.expr) -> bool:
    root = root_of(node)
    return isinstance(root, ast.Name) and all(isinstance(binding, ast.alias) for binding in variable_of(root).bindings)
