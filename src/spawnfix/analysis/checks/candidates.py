"""Everything in a project that pickle would refuse, whether or not it ever gets there."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, get_args

from spawnfix.analysis.effects.library import LibraryEffects
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Instantiation, Origin, View
from spawnfix.analysis.inference.submodules import Submodules
from spawnfix.analysis.inference.values import ClassValue, Target
from spawnfix.analysis.installed import Held
from spawnfix.analysis.processes.hooks import Fate, HookReader
from spawnfix.analysis.program import Program
from spawnfix.models.schema import Base, Boundary, Row, Unpicklable
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Kind, ValueKind
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import CHILD_FIELDS, DICT_VIEWS, DRAINS, last_name
from spawnfix.syntax.mentions import Feature, Listing, Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    assigned_name,
    call_of,
    constant,
    decorator_names,
    fixed_start,
    guard_of,
    is_store,
    own_scope,
    parent,
    scope_of,
    start_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Part, Scope

CLASS_MAKERS = {
    "collections.namedtuple": Instantiation.BY_CALL,
    "typing.NamedTuple": Instantiation.BY_CALL,
    "dataclasses.make_dataclass": Instantiation.BY_CALL,
    "builtins.type": Instantiation.BY_CALL,
    **dict.fromkeys(
        (f"enum.{name}" for name in ("Enum", "IntEnum", "StrEnum", "Flag", "IntFlag")), Instantiation.BY_ATTRIBUTE
    ),
}
GENERATOR = "a generator"
_PLAIN_DECORATORS = {"staticmethod", "classmethod"}


class Fails(Enum):
    ALWAYS = auto()
    IN_FRESH_INTERPRETER = auto()
    """It is pickled by a name that a spawned worker lacks."""
    IN_FILE = auto()
    """It does travel between processes."""
    IN_TASK = auto()
    """It travels only while a process starts."""
    AT_START = auto()
    """It counts only where fork would not have pickled it."""
    ONCE_STARTED = auto()


_FAILS = {"any": Fails.ALWAYS, "file": Fails.IN_FILE, "task": Fails.IN_TASK}


@dataclass(eq=False)
class Candidate:
    code: Code
    node: ast.AST
    subject: str
    origin: Origin
    fails: Fails = Fails.ALWAYS
    is_version_dependent: bool = False
    kind: Kind = ValueKind.OTHER
    held: Held | None = None
    """For the result of an installed package: what it holds."""
    assumes: str = ""
    """Set where only its use suggests what it is. A fix that relies on its type has to assume this."""

    @property
    def always_fails(self) -> bool:
        return self.fails is Fails.ALWAYS and not self.is_version_dependent

    @property
    def is_code(self) -> bool:
        return self.code not in (Code.UNPICKLABLE_VALUE, Code.CANNOT_LOAD, Code.REFILLED)


class Candidates:
    def __init__(self, flow: Flow, library: LibraryEffects) -> None:
        self._flow = flow
        self._library = library
        self._inference = flow.inference
        self._submodules = Submodules(flow.inference)
        self._catalog = flow.inference.catalog
        rows = list(self._catalog.all(Unpicklable))
        processes = [row for row in self._catalog.all(Boundary) if row.starts == "start"]
        self._makers = self._catalog.last_names(
            [*(row for row in rows if row.called), *processes, Row(tuple(CLASS_MAKERS))]
        )
        self._yielders = self._catalog.last_names(row for row in rows if row.yields)
        self._objects = self._catalog.last_names(row for row in rows if not row.called)
        self._names = self._makers | self._objects
        self._signs = {Mention.KEPT.of(name): name for name in self._names}
        self._signs |= {word.of(name): name for name in self._yielders for word in (Mention.NAME, Mention.READ)}
        self._entered = {Mention.ENTERED.of(name): name for name in self._makers}
        self._named_makers = {Mention.IMPORTED.of(name): name for name in self._makers | self._yielders}
        classes = (name for name in self._makers if name[0].isupper())
        self._named_makers |= {word.of(name): name for name in classes for word in (Mention.NAME, Mention.READ)}
        factories = Row(tuple(path[:-2] for row in rows for path in row.call if path.endswith("()")))
        names = self._catalog.last_names([factories])
        self._factories = {mention.of(name): name for name in names for mention in (Mention.NAME, Mention.READ)}
        self._other_names = functools.cache(self._find_other_names)
        self._bases = set(map(Mention.BASE.of, self._makers))
        program = flow.inference.program
        self._generators = {name for module in program.modules.values() for name in module.listed(Listing.GENERATORS)}
        self._subclass_names = _subclass_names(program, self._catalog.last_names(processes))
        self._made_by_project = set(map(Mention.KEPT.of, self._generators | self._subclass_names))

    def of(self, module: Module) -> Iterator[Candidate]:
        # What a `with` opens is soon closed, so it matters only near a launch.
        is_launcher = self._flow.sites.may_launch(module)
        makers = self._signs | self._entered if is_launcher else self._signs
        signs = [word for word in module.mentioned(makers) if self._may_mean(module, makers[word], self._names)]
        signs += (feature.word for feature in (Feature.LOCAL_DEFINITION, Feature.LAZY_VALUE, Feature.MAIN_TEST))
        signs += (*module.mentioned(self._made_by_project), Mention.KEPT.of("eval"))
        signs += (mention.of("field") for mention in (Mention.NAME, Mention.READ))
        signs += (
            Mention.VALUE.of(name)
            for name in module.listed(Listing.VALUES)
            if name.rpartition(".")[2] in self._objects or self._submodules.is_module(name, module)
        )
        signs += map(Mention.NAME.of, self._other_names(module))
        if is_launcher or self._may_inherit_launch(module):
            yield from self._subclasses(module)
        for part in dict.fromkeys([*([module.outer] if workers_skip(module) else []), *module.parts_with(*signs)]):
            yield from filter(None, map(self.at, _walk_body(part)))

    def _find_other_names(self, module: Module) -> list[str]:
        """Its names for what makes an unpicklable value, as after `Server = HTTPServer` or `S = sessionmaker()`."""
        calls = (call for word in module.mentioned(self._factories) for call in module.calls_of(self._factories[word]))
        found = [target.id for target in map(assigned_name, calls) if target]
        for name in sorted({self._named_makers[word] for word in module.mentioned(self._named_makers)}):
            if module.mentioned([*map(Mention.NAME.of, self._makers[name])]):
                found += (alias.asname for alias in module.imports_of(name) if alias.name == name and alias.asname)
                uses = module.uses_of(name) if name[0].isupper() else ()
                found += (target.id for target in map(assigned_name, uses) if target)
        return found

    def _subclasses(self, module: Module) -> Iterator[Candidate]:
        """Instances of a class that extends what cannot be pickled, as a window or a thread does."""
        classes = self._inference.classes
        for cls in module.classes() if self._may_extend_maker(module) else ():
            rows = [row for base in classes.library_bases(cls) for row in self._catalog.rows(Unpicklable, base)]
            if rows and scope_of(cls.node).kind == "module" and self._keeps_state_of_base(cls):
                subject = f"`{cls.name}`, which is {rows[0].what},"
                yield Candidate(
                    Code.UNPICKLABLE_VALUE,
                    cls.node,
                    subject,
                    Origin(cls.node, View.ANY_INSTANCE),
                    _FAILS[rows[0].to],
                    kind=rows[0].kind,
                )

    def _keeps_state_of_base(self, cls: Scope) -> bool:
        """With a hook, that is known only where a model names the attributes that stand in the way."""
        classes = self._inference.classes
        rows = (row for base in classes.library_bases(cls) for row in self._catalog.rows(Base, base))
        fates = (HookReader(self._inference, cls, name).read().fate for row in rows for name in row.events)
        return not classes.state_hook(cls) or Fate.KEPT in fates

    def _may_inherit_launch(self, module: Module) -> bool:
        """Whether a class may extend what cannot be pickled, and have a mixin from a file that starts processes."""
        names = module.listed(Listing.BASES) if module.mentioned(self._bases) else []
        imported = (Mention.NAME.of(name) for name in names if Mention.BASE.of(name) not in self._bases)
        homes = (other for word in imported for other in self._inference.program.mentioning(word))
        return any(other is not module and self._flow.sites.may_launch(other) for other in homes)

    def _may_extend_maker(self, module: Module) -> bool:
        """By itself, or through a base from another file. The index tells that without parsing."""
        if module.path.stem in self._inference.program.conventions.test_files or module.mentioned(self._bases):
            return True
        bases = [
            Mention.NAME.of(name) for name in module.listed(Listing.BASES) if module.mentions(Mention.IMPORTED.of(name))
        ]
        related = self._inference.imports.related(module)
        return bool(bases) and any(other in related and other.mentioned(bases) for other in self._extending)

    @functools.cached_property
    def _extending(self) -> list[Module]:
        """The files, other than tests, with a class that may extend what cannot be pickled."""
        program = self._inference.program
        modules = dict.fromkeys(module for word in sorted(self._bases) for module in program.mentioning(word))
        return [module for module in modules if module.path.stem not in program.conventions.test_files]

    def definitions(self, module: Module) -> Iterator[Candidate]:
        return filter(None, map(self.at, module.definitions))

    @staticmethod
    def _may_mean(module: Module, name: str, names: dict[str, set[str]]) -> bool:
        """`count` is only `itertools.count` where that is imported; `ctx.Lock` and `open` need no import."""
        libraries = names.get(name, ())
        return bool(libraries) and (
            name[0].isupper()
            or "builtins" in libraries
            or module.mentions(Feature.STAR_IMPORT.word)
            or bool(module.mentioned([*map(Mention.NAME.of, libraries)]))
        )

    def at(self, node: ast.AST) -> Candidate | None:
        if isinstance(node, ast.Lambda):
            return Candidate(Code.LAMBDA, node, "lambda", Origin(node))
        if isinstance(node, Definition):
            return self._definition(node)
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.GeneratorExp) and _may_be_kept(node):
            return self._value(node, GENERATOR, ValueKind.ITERATOR)
        if isinstance(node, (ast.Name, ast.Attribute)) and is_factory_of_field(node):
            return self._field(node)
        if isinstance(node, (ast.Name, ast.Attribute)) and not is_store(node) and _may_be_kept(node):
            return self._named(node)
        return None

    def _definition(self, node: Definition) -> Candidate | None:
        is_class = isinstance(node, ast.ClassDef)
        outer = scope_of(node)
        if outer.kind == "class" and not is_class:
            return None
        if outer.enclosing_function.kind == "function":
            code, subject = (Code.LOCAL_CLASS, "local class") if is_class else (Code.NESTED_FUNCTION, "nested function")
        elif outer.kind == "module" and (workers_skip(outer.module) or guard_of(node)):
            code, subject = (
                Code.DEFINED_UNDER_GUARD if guard_of(node) else Code.NOT_IMPORTABLE,
                "class" if is_class else "function",
            )
        else:
            return None
        origin = Origin(node)
        if isinstance(node, ast.ClassDef):
            origin = class_origin(node, self._inference.classes.library_bases(own_scope(node)))
        fails = Fails.IN_FRESH_INTERPRETER if variable_of(node).is_global else Fails.ALWAYS
        return Candidate(code, node, f"{subject} `{node.name}`", origin, fails)

    def _call(self, call: ast.Call) -> Candidate | None:
        name = last_name(call.func)
        above = parent(call)
        is_asked_for_part = isinstance(above, ast.Subscript) and isinstance(constant(above.slice), str)
        is_sliced = isinstance(above, ast.Subscript) and isinstance(above.slice, ast.Slice)
        is_instantiated = call_of(call) and len(call.args) > 1  # as in `type(name, bases, {})()`
        is_other_name = name in self._other_names(module := scope_of(call).module)
        is_yielder = name in self._yielders or is_other_name
        if not (_may_be_kept(call) or is_asked_for_part or is_sliced or is_instantiated or is_yielder):
            return None
        if name in DICT_VIEWS and isinstance(call.func, ast.Attribute) and not call.args:
            return self._value(call, "a dict view", ValueKind.DICT_VIEW)
        if name == "eval" and call.args and fixed_start(call.args[0]).startswith("lambda"):
            return self._value(call, "a lambda that is made from text", ValueKind.EVALUATED)
        if name in self._generators and self._makes_generator(call):
            return self._value(call, GENERATOR, ValueKind.ITERATOR)
        if name in self._subclass_names and (process := self._process_subclass(call)):
            return _started(Origin(call, View.INSTANCE, process))
        if not self._may_mean(module, name, self._makers) and not is_other_name:
            return None
        for path in self._called_paths(call):
            if path in CLASS_MAKERS and len(call.args) + len(call.keywords) > 1:
                return self._made_class(call, path)
            for row in self._catalog.rows(Unpicklable, path):
                if self._applies(row, call):
                    what = f"{row.what} (from Python {row.since})" if row.since else row.what
                    found = self._value(call, what, row.kind, row.to)
                    found.is_version_dependent = bool(row.since)
                    view = View.YIELDED if row.yields else View.MADE
                    found.origin = Origin(call, view, has_parts=row.items, has_slices=row.kind is ValueKind.VIEW)
                    return found
            if any(row.starts == "start" for row in self._catalog.rows(Boundary, path)):
                return _started(Origin(call))
        return None

    def _applies(self, row: Unpicklable, call: ast.Call) -> bool:
        options = self._library.arguments(call, row.if_set)
        is_set = any(
            not (_is_none(node) or constant(node) is False or isinstance(constant(node), str)) for node in options
        )
        is_off = any(map(_is_none, self._library.arguments(call, row.unless_none)))
        return row.called and not is_off and (is_set or not row.if_set)

    def _called_paths(self, call: ast.Call) -> list[str]:
        """Also by the receiver's type, as for `(root / "images").iterdir()`."""
        typed = self._library.callees(call).paths if isinstance(call.func, ast.Attribute) else ()
        return [*self._inference.calls.paths(call), *typed]

    def _process_subclass(self, call: ast.Call) -> Scope | None:
        classes = self._inference.classes
        for cls in (value.scope for value in self._inference.values(call.func) if isinstance(value, ClassValue)):
            rows = (row for base in classes.library_bases(cls) for row in self._catalog.rows(Boundary, base))
            if any(row.starts == "start" for row in rows) and not classes.state_hook(cls):
                return cls
        return None

    def _makes_generator(self, call: ast.Call) -> bool:
        callees = [callee.function for callee in self._inference.calls.callees(call) if isinstance(callee, Target)]
        return any(
            function.is_generator and {*decorator_names(function.node)} <= _PLAIN_DECORATORS for function in callees
        )

    def _made_class(self, call: ast.Call, path: str) -> Candidate | None:
        name, target, module = given_name(call), assigned_name(call), scope_of(call).module
        if scope_of(call).kind == "module" and not isinstance(name, str):
            return None
        fails = Fails.ALWAYS
        if target and _is_qualified(call, target):
            return None
        if isinstance(name, str) and _is_importable(module, name, target):
            if not (guard_of(call) or workers_skip(module)):
                return None
            fails = Fails.IN_FRESH_INTERPRETER
        origin = Origin(call, makes_instances=CLASS_MAKERS[path])
        code = Code.NOT_IMPORTABLE if fails is Fails.IN_FRESH_INTERPRETER and not guard_of(call) else Code.LOCAL_CLASS
        return Candidate(code, call, f"class `{name}`" if name else "class made at run time", origin, fails)

    def _field(self, factory: ast.Name | ast.Attribute) -> Candidate | None:
        """A dataclass calls it for each instance."""
        rows = (row for path in self._inference.paths(factory) for row in self._catalog.rows(Unpicklable, path))
        if not (row := next((row for row in rows if row.called and not row.since), None)):
            return None
        found = self._value(factory, row.what, row.kind, row.to)
        found.origin = Origin(factory, starts=(getattr(statement_of(factory), "target", factory),))
        return found

    def _named(self, node: ast.Name | ast.Attribute) -> Candidate | None:
        if isinstance(node, ast.Name):
            bindings = variable_of(node).bindings
            aliases = [item for item in bindings if isinstance(item, ast.alias)]
            if not aliases or aliases != bindings:
                return None
            if all(map(self._submodules.binds_module, aliases)):
                return self._value(node, f"the module `{node.id}`", ValueKind.MODULE)
        name = aliases[0].name if isinstance(node, ast.Name) else node.attr
        for path in self._inference.paths(node) if name in self._objects else ():
            for row in self._catalog.rows(Unpicklable, path):
                if not row.called:
                    return self._value(node, row.what, row.kind, row.to)
        return None

    def _value(
        self, node: ast.AST, what: str, kind: ValueKind, to: Literal["any", "file", "task"] = "any"
    ) -> Candidate:
        return Candidate(Code.UNPICKLABLE_VALUE, node, what, Origin(node), _FAILS[to], kind=kind)


def is_factory_of_field(node: ast.AST) -> bool:
    """As in `lock: Lock = field(default_factory=Lock)`."""
    is_factory = getattr(parent(node), "arg", None) == "default_factory"
    return is_factory and scope_of(node).kind == "class" and isinstance(statement_of(node), ast.AnnAssign)


def given_name(maker: ast.Call) -> object:
    """The name that a call such as `namedtuple(...)` gives its class."""
    keywords = (item.value for item in maker.keywords if item.arg in ("typename", "cls_name", "value"))
    return constant(next(iter([*maker.args[:1], *keywords]), maker))


def _is_qualified(maker: ast.Call, target: ast.Name) -> bool:
    """Whether a class's member is told where it is, by `qualname=` or by a store to its `__qualname__`."""
    uses = map(parent, variable_of(target).loads)
    is_told = any(is_store(use) and last_name(use) == "__qualname__" for use in uses)
    is_told = is_told or any(item.arg == "qualname" for item in maker.keywords)
    return is_told and scope_of(maker).kind == "class" and scope_of(maker).enclosing_function.kind == "module"


def _is_importable(module: Module, name: str, target: ast.Name | None) -> bool:
    """Whether the module's global of this name is the class that is assigned to `target`."""
    for binding in module.global_variable(name).bindings if target else ():
        source = getattr(parent(binding), "value", None)
        if binding is target or (
            target and isinstance(source, ast.Name) and variable_of(source) is variable_of(target)
        ):
            return True
    return False


def _is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _may_be_kept(node: ast.AST) -> bool:
    above = parent(node)
    if isinstance(above, ast.Attribute):  # A bound method keeps its object, as in `Server().serve_forever`.
        return isinstance(node, ast.Call) and _may_be_kept(above)
    if isinstance(above, (ast.For, ast.comprehension, ast.Starred, ast.Expr, ast.Compare, ast.Subscript)):
        return False
    if isinstance(above, ast.Call) and last_name(above.func) in DRAINS and isinstance(above.func, ast.Name):
        return False
    return not call_of(node)


def _walk_body(part: Part) -> list[ast.AST]:
    """The nodes of one body of the index that may be candidates, in source order."""
    nodes: list[Any] = list(part.statements)
    for node in nodes:
        kind = type(node)
        if kind is ast.Attribute and type(node.value) is ast.Name:
            continue
        for field in CHILD_FIELDS.get(kind, ()) if kind is not ast.Constant else ():
            child = getattr(node, field)
            if type(child) is not list:
                nodes.append(child)
            elif field != "body" or node not in part.deferred:
                nodes += child
    return sorted((node for node in nodes if type(node) in _KINDS and hasattr(node, "_parent")), key=start_of)


_KINDS = frozenset({ast.Lambda, *get_args(Definition), ast.Call, ast.GeneratorExp, ast.Name, ast.Attribute})


def class_origin(node: ast.ClassDef, library_bases: list[str]) -> Origin:
    is_enum = any(CLASS_MAKERS.get(base) is Instantiation.BY_ATTRIBUTE for base in library_bases)
    return Origin(node, makes_instances=Instantiation.BY_ATTRIBUTE if is_enum else Instantiation.BY_CALL)


def _started(process: Origin) -> Candidate:
    subject, fails = "a started process", Fails.ONCE_STARTED
    return Candidate(Code.UNPICKLABLE_VALUE, process.node, subject, process, fails, kind=ValueKind.RUNNING)


def _subclass_names(program: Program, bases: Iterable[str]) -> set[str]:
    """The names of the classes that may derive from classes of these names."""
    names = list(bases)
    known = len(names)
    for word in map(Mention.BASE.of, names):
        for part in (part for module in program.mentioning(word) for part in module.parts_with(word)):
            classes = (node for node in part.definitions if isinstance(node, ast.ClassDef))
            derived = (
                node.name for node in classes if word in (Mention.BASE.of(last_name(base)) for base in node.bases)
            )
            names += [name for name in derived if name not in names[known:]]
    return set(names[known:])
