"""Which of the project's code runs when some code is evaluated."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator

from spawnfix.analysis import limits
from spawnfix.analysis.effects.library import UNKNOWN, Callees, LibraryEffects, library_of, third_party
from spawnfix.analysis.effects.patience import Patience
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, FunctionValue, Instance, Library, ModuleValue
from spawnfix.models.schema import Boundary, Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Function,
    call_of,
    children,
    decorations,
    is_special,
    is_store,
    is_within,
    module_of,
    own_scope,
    parameters,
    parent,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_PROPERTIES = ("property", "cached_property")
_CHANGING_ITEMS = ("__setitem__", "__delitem__", "insert", "add", "discard")
"""An abstract collection's `pop`, `update` and the like are built on these."""
_PASSIVE_BASES = frozenset({"builtins", "collections", "enum", "typing", "types", "multiprocessing", "unittest"})
_MAKING = ("__new__", "__post_init__", "_missing_")
_NOT_OPERATORS = ("__init__", "__init_subclass__", "__del__", "__call__", "__getstate__", "__setstate__", *_MAKING)
_OPERATORS: dict[type, tuple[str, ...]] = {
    ast.Subscript: ("__getitem__", "__setitem__", "__delitem__", "__missing__"),
    **dict.fromkeys(
        (ast.For, ast.AsyncFor, ast.comprehension, ast.Starred, ast.YieldFrom, ast.Assign),
        ("__iter__", "__next__", "__aiter__", "__anext__"),
    ),
    **dict.fromkeys((ast.If, ast.IfExp, ast.While), ("__bool__", "__len__")),
    ast.withitem: ("__enter__", "__exit__", "__aenter__", "__aexit__"),
}


def evaluated(roots: Iterable[ast.AST]) -> list[ast.AST]:
    """These nodes and all below them, without the bodies of functions."""
    found = list(roots)
    for node in found:
        if isinstance(node, Function):
            header = [*node.args.defaults, *node.args.kw_defaults, getattr(node, "returns", None)]
            found += filter(None, [*header, *(parameter.annotation for parameter in parameters(node))])
            found += getattr(node, "decorator_list", ())
        else:
            found += [child for child in children(node) if hasattr(child, "_parent")]
    return found + [call for node in found for call in decorations(node)]


def _only_defines(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) or statement.decorator_list:
        return False
    return all(isinstance(node, ast.Constant) for node in evaluated([statement])[1:])


def arguments_of(call: ast.Call) -> list[ast.expr]:
    given = (*call.args, *(keyword.value for keyword in call.keywords))
    return [node.value if isinstance(node, ast.Starred) else node for node in given if isinstance(node, ast.expr)]


class Execution:
    def __init__(self, inference: Inference, library: LibraryEffects) -> None:
        self._inference = inference
        self._library = library
        self._ledger = inference.program.ledger
        self.body = Answers[Scope, list[ast.AST]](
            self._ledger, lambda function: evaluated(function.body or function.returns)
        )
        self.at_top_level = Answers[Module, list[ast.stmt]](
            self._ledger, lambda module: [item for item in module.outer.statements if not _only_defines(item)]
        )
        """A module's statements, less those that do nothing but name a function."""
        self._properties = Answers(self._ledger, self._find_properties)
        self._runs = Answers[ast.AST, list[Scope]](self._ledger, lambda node: list(dict.fromkeys(self._run_by(node))))

    def run_by(self, node: ast.AST) -> list[Scope]:
        """The functions that this very node calls, openly or as an operator or a property."""
        return self._runs(node) if isinstance(node, _RUNNERS) else []

    def with_callees(self, roots: Iterable[ast.AST]) -> Iterator[tuple[ast.AST, ast.AST]]:
        """All that is evaluated, through the project's functions too, each with the given node that leads to it."""
        return self.from_nodes(evaluated(roots))

    def from_nodes(self, nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.AST, ast.AST]]:
        """The same for these very nodes, without those below them."""
        found = {node: node for node in nodes}
        yield from found.items()
        pending, seen, patience = list(found), set[Scope](), Patience(self._ledger)
        for node in pending:
            if not isinstance(node, _RUNNERS) or (found[node] is not node and patience.is_spent(found[node])):
                continue
            with patience.asking():
                functions = self._runs(node)
            for function in functions:
                if function in seen or self._ledger.exceeds(limits.FUNCTIONS_RUN, len(seen), found[node]):
                    continue
                seen.add(function)
                new = dict.fromkeys((inner for inner in self.body(function) if inner not in found), found[node])
                found.update(new)
                pending += new
                yield from new.items()

    def may_define(self, name: str, place: ast.AST) -> list[Module]:
        """The files, in one program with this place, that may define the name. With none, inference can be spared."""
        related = self._inference.imports.related(module_of(place))
        return [module for module in self._inference.program.mentioning(Mention.NAME.of(name)) if module in related]

    @staticmethod
    def _find_properties(module: Module) -> set[str]:
        words = [mention.of(name) for name in _PROPERTIES for mention in (Mention.NAME, Mention.READ)]
        classes = module.classes() if module.mentioned(words) else []
        members = (item for cls in classes for item in cls.members.values())
        return {member.name for member in members if any(map(_is_property, member.bindings))}

    def _may_run_code(self, node: ast.Attribute) -> bool:
        if any(self.may_define(name, node) for name in (("__setattr__", "__set__") if is_store(node) else ())):
            return True
        if is_rooted_at_global(node) or receiver_class(node.value):
            return True
        return any(node.attr in self._properties(module) for module in self.may_define(node.attr, node))

    def _run_by(self, node: ast.AST) -> Iterator[Scope]:
        classes = self._inference.classes
        if isinstance(node, ast.Call):
            yield from self._called(node)
        elif isinstance(node, ast.Attribute):
            yield from (*self._of_module(node), *self._of_metaclass(node)) if is_rooted_at_global(node) else ()
            for cls in self._classes_of(node.value) if self._may_run_code(node) else ():
                method = classes.setter(cls, node.attr) if is_store(node) else classes.method(cls, node.attr)
                if method and (method.is_property or is_store(node)):
                    yield method
                elif not method:
                    yield from self._of_descriptor(cls, node)
                    yield from self._methods(cls, ["__setattr__" if is_store(node) else "__getattr__"])
        elif isinstance(node, ast.ClassDef):
            for cls in classes.lineage(own_scope(node)):
                yield from self._methods(cls, ["__init_subclass__"]) if cls.node is not node else ()
            for metaclass in classes.metaclasses(own_scope(node)):
                yield from self._methods(metaclass, ["__new__", "__init__"])
        else:
            for operand in operands(node):
                for cls in self._classes_of(operand):
                    yield from self._operators(cls, node)

    def _of_module(self, access: ast.Attribute) -> Iterator[Scope]:
        """A module's `__getattr__`, for a name that it lacks."""
        inference = self._inference
        stems = (value.stem for value in inference.values(access.value) if isinstance(value, ModuleValue))
        for module in filter(None, map(inference.imports.module_at, stems)):
            hook = inference.exporter(module, "__getattr__")
            if hook and not inference.exporter(module, access.attr):
                yield from (own_scope(binding) for binding in hook.bindings if isinstance(binding, Def))

    def _of_metaclass(self, access: ast.Attribute) -> Iterator[Scope]:
        """A property, a method or a `__getattr__` that a class has from its metaclass."""
        classes = self._inference.classes
        owners = (value.scope for value in self._inference.values(access.value) if isinstance(value, ClassValue))
        for cls in (cls for cls in owners if not classes.member(cls, access.attr)):
            for metaclass in classes.metaclasses(cls):
                yield from self._methods(metaclass, [access.attr, "__getattr__"])[:1]

    def _of_descriptor(self, cls: Scope, access: ast.Attribute) -> Iterator[Scope]:
        member = self._inference.classes.member(cls, access.attr)
        for value in self._inference.variable(member) if member else ():
            if isinstance(value, Instance):
                yield from self._methods(value.cls, ["__set__" if is_store(access) else "__get__"])
            elif isinstance(value, Library) and value.node:  # as in `weight = property(get_weight)`
                functions = self._inference.references.functions
                yield from (function for node in arguments_of(value.node) for function in functions(node))

    def _called(self, call: ast.Call) -> Iterator[Scope]:
        callees = self._library.callees(call)
        functions = [target.function for target in callees.targets]
        for value in self._inference.values(call.func):
            if isinstance(value, ClassValue):
                functions += self.makers(value.scope)
            elif isinstance(value, Instance) and self._inference.classes.library_bases(value.cls):
                functions += self._methods(value.cls, ["forward"])
        if isinstance(call.func, ast.Attribute):
            is_inherited = any("()" in path for path in callees.paths) and call.func.attr != "__init__"
            owners = self._classes_of(call.func.value) if is_inherited else []
            functions += (method for cls in owners for method in self._overrides(cls))
            if any(row.changes for row in self._library.rows(f"{UNKNOWN}.{call.func.attr}")):
                functions += (method for cls in owners for method in self._methods(cls, _CHANGING_ITEMS))
            functions += (
                item for cls in self._enums_of(call.func.value) for item in self._methods(cls, [call.func.attr])
            )
        functions += self._chosen_by_options(call, callees)
        is_boundary = any(self._inference.catalog.rows(Boundary, path) for path in callees.paths)
        defers = callees.rows and all(row.defers for row in callees.rows)
        is_remade = any(row.of == "remaking" for row in callees.rows)
        if callees.paths and not is_boundary and not defers:  # A library may call what it is given.
            decorated = [node for node in call.args if isinstance(node, Def) and callees.does(Does.SETUP)]
            tables = (node.values for node in arguments_of(call) if isinstance(node, ast.Dict))
            is_installed = any(third_party(callees.paths))
            listed = [node for values in tables for node in values if is_installed]  # as in `converters={...}`
            spread = (each for item in call.keywords if not item.arg for each in self._inference.values(item.value))
            listed += (node for each in spread for node in getattr(getattr(each, "node", None), "values", ()))
            for node in (*arguments_of(call), *decorated, *listed):
                for value in self._inference.values(node):
                    if isinstance(value, FunctionValue):
                        functions += [] if _only_looks_at_functions(call, callees) else [value.scope]
                    elif isinstance(value, Instance):
                        functions += self._operators(value.cls, call)
                        functions += self.constructors(value.cls) if is_remade else []
                    elif isinstance(value, ClassValue) and self._inference.classes.library_bases(value.scope):
                        functions += (*self._methods(value.scope, ["__call__"]), *self._overrides(value.scope))
        for function in functions:
            yield function
            yield from self.wrappers(function.node)
            if decorations(function.node) and self._has_registrations(function):
                yield from self.implementations(function)

    def _chosen_by_options(self, call: ast.Call, callees: Callees) -> Iterator[Scope]:
        """For `options.func(options)`, each function that some `set_defaults(func=...)` is given."""
        program, related = self._inference.program, self._inference.imports.related(module_of(call))
        is_option = isinstance(call.func, ast.Attribute) and any(
            path in program.conventions.command_line for path in callees.paths
        )
        for setter in filter(None, map(call_of, program.uses_of("set_defaults", related) if is_option else ())):
            given = (keyword.value for keyword in setter.keywords if keyword.arg == last_name(call.func))
            yield from (function for node in given for function in self._inference.references.functions(node))

    def _overrides(self, cls: Scope) -> list[Scope]:
        """What a standard base class may call back, as a parser or a visitor does."""
        classes = self._inference.classes
        libraries = set(map(library_of, classes.library_bases(cls))) & sys.stdlib_module_names
        methods = (method for member in classes.lineage(cls) for method in member.methods)
        return [method for method in methods if not is_special(method.name)] if libraries - _PASSIVE_BASES else []

    def _enums_of(self, member: ast.expr) -> list[Scope]:
        """Inference takes `Color.RED` for its value, and so does not see its methods."""
        if not isinstance(member, ast.Attribute) or not is_rooted_at_global(member):
            return []
        owners = self._inference.values(member.value)
        classes = (owner.scope for owner in owners if isinstance(owner, ClassValue))
        return [cls for cls in classes if self._inference.classes.is_enum(cls)]

    def constructors(self, cls: Scope) -> list[Scope]:
        return [*self._methods(cls, ["__init__"]), *self.makers(cls)]

    def makers(self, cls: Scope) -> list[Scope]:
        """What a call of the class runs besides its `__init__`."""
        metaclasses = self._inference.classes.metaclasses(cls)
        return [
            *(
                function
                for factory in self.factories(cls)
                for function in self._inference.references.functions(factory)
            ),
            *self._methods(cls, _MAKING),
            *(item for each in metaclasses for item in self._methods(each, ["__call__"])),
        ]

    def factories(self, cls: Scope) -> list[ast.expr]:
        """Those that make the defaults of its fields."""
        fields = (
            item.value
            for member in self._inference.classes.lineage(cls)
            for item in member.body
            if isinstance(item, ast.AnnAssign)
        )
        keywords = (keyword for field in fields if isinstance(field, ast.Call) for keyword in field.keywords)
        return [keyword.value for keyword in keywords if keyword.arg in ("default_factory", "factory")]

    def wrappers(self, definition: ast.AST) -> Iterator[Scope]:
        """The inner functions of its decorators, which run when it is called."""
        for decoration in decorations(definition):
            for target in self._library.callees(decoration).targets:
                inner = (node for node in walk(target.function.node) if node is not target.function.node)
                yield from (own_scope(node) for node in inner if isinstance(node, Def | ast.Lambda))

    def implementations(self, generic: Scope) -> Iterator[Scope]:
        """What `singledispatch` may call in a function's place."""
        if not isinstance(generic.node, Def) or not generic.node.decorator_list:
            return
        if generic.owner and not self._has_registrations(generic):  # A method's uses are costly to find.
            return
        for use in map(parent, self._inference.references.loads(variable_of(generic.node))):
            if isinstance(use, ast.Attribute) and use.attr == "register":
                call = call_of(use)
                if isinstance(decorated := parent(call or use), Def):
                    yield own_scope(decorated)
                for node in arguments_of(call) if call else ():
                    yield from self._inference.references.functions(node)

    def _has_registrations(self, method: Scope) -> bool:
        """Whether a related file spells `name.register`."""
        name, related = method.name, self._inference.imports.related(method.module)
        modules = (each for each in self._inference.program.mentioning(Mention.READ.of("register")) if each in related)
        near = (module for module in modules if module.mentioned([Mention.NAME.of(name), Mention.READ.of(name)]))
        return any(last_name(node.value) == name for module in near for node in module.attributes("register"))

    def _classes_of(self, node: ast.AST) -> list[Scope]:
        if cls := receiver_class(node):
            return [cls, *self._inference.classes.descendants(cls)]
        return [value.cls for value in self._inference.values(node) if isinstance(value, Instance)]

    def _methods(self, cls: Scope, names: Iterable[str]) -> list[Scope]:
        return [method for name in names if (method := self._inference.classes.method(cls, name))]

    def _operators(self, cls: Scope, operation: ast.AST) -> list[Scope]:
        found = (method for member in self._inference.classes.lineage(cls) for method in member.methods)
        return [method for method in found if is_operator(method.name, operation)]


def _is_property(binding: ast.AST) -> bool:
    if isinstance(binding, Def):
        return own_scope(binding).is_property
    value = getattr(parent(binding), "value", None)
    return isinstance(value, ast.Call) and last_name(value.func) in _PROPERTIES


def _only_looks_at_functions(call: ast.Call, callees: Callees) -> bool:
    """As a test such as `hasattr` does. By convention, so does an installed library's call in a decorator."""
    if not callees.unmodelled:
        return all(row.result == "builtins.bool()" for row in callees.rows)
    if any(name == UNKNOWN or name in sys.stdlib_module_names for name in map(library_of, callees.paths)):
        return False
    statement = statement_of(call)
    decorators = getattr(statement, "decorator_list", ())
    return call in decorations(statement) or any(is_within(call, decorator) for decorator in decorators)


def is_rooted_at_global(node: ast.AST) -> bool:
    """As `a.b[c].d()` is if `a` is a global, or is imported. What such an expression may be is cheap to infer."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    if not isinstance(node, ast.Name):
        return False
    variable = variable_of(node)
    return variable.is_global or any(isinstance(binding, ast.alias) for binding in variable.bindings)


def is_operator(name: str, operation: ast.AST) -> bool:
    """Whether this syntax may run a special method of that name."""
    if type(operation) in _OPERATORS:
        return name in _OPERATORS[type(operation)]
    return is_special(name) and name not in _NOT_OPERATORS


def operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Compare):
        return [] if isinstance(node.ops[0], ast.Is | ast.IsNot) else [node.left, *node.comparators]
    if isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
        return [node.iter]
    if isinstance(node, ast.Assign):
        return [node.value] if any(isinstance(target, ast.Tuple | ast.List) for target in node.targets) else []
    if isinstance(node, ast.withitem):
        return [node.context_expr]
    if isinstance(node, ast.If | ast.IfExp | ast.While):  # To infer every test would cost too much.
        return [node.test] if isinstance(node.test, ast.Name) and variable_of(node.test).is_global else []
    return [node.value] if isinstance(node, ast.Subscript | ast.FormattedValue | ast.Starred | ast.YieldFrom) else []


_RUNNERS = (
    ast.Call,
    ast.Attribute,
    ast.ClassDef,
    ast.BinOp,
    ast.AugAssign,
    ast.Compare,
    ast.FormattedValue,
    *_OPERATORS,
)
