"""Everything in a project that pickle would refuse, whether or not it ever gets there."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from spawnfix.analysis.flow.objects import AbstractObject, Instantiation
from spawnfix.analysis.flow.steps import Flow
from spawnfix.analysis.inference.values import Instance, Library, ModuleValue, Target
from spawnfix.analysis.processes.pickling import STATE_HOOKS
from spawnfix.analysis.program import Program
from spawnfix.models.schema import Boundary, Row, Unpicklable
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Kind, ValueKind
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import CHILD_FIELDS, DICT_VIEWS, DRAINS, last_name
from spawnfix.syntax.mentions import Feature, Listing, Mention, Word
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    assigned_name,
    call_of,
    constant,
    decorator_names,
    guard_of,
    is_store,
    own_scope,
    parent,
    scope_of,
    start_of,
    variable_of,
)
from spawnfix.syntax.scopes import Part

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


@dataclass(eq=False)
class Candidate:
    code: Code
    node: ast.AST
    subject: str
    obj: AbstractObject
    fails: Literal["always", "spawn", "file", "task", "started"] = "always"
    """Where it fails: at any boundary; only in a fresh interpreter; see `Unpicklable.to`; once it has been started."""
    is_version_dependent: bool = False
    kind: Kind = ValueKind.OTHER

    @property
    def is_code(self) -> bool:
        return self.code not in (Code.UNPICKLABLE_VALUE, Code.CANNOT_LOAD)


class Candidates:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._heap = flow.heap
        self._inference = flow.inference
        self._catalog = flow.inference.catalog
        rows = list(self._catalog.all(Unpicklable))
        processes = [row for row in self._catalog.all(Boundary) if row.starts == "start"]
        self._makers = self._catalog.last_names(
            [*(row for row in rows if row.called), *processes, Row(tuple(CLASS_MAKERS))]
        )
        self._objects = self._catalog.last_names(row for row in rows if not row.called)
        self._names = self._makers | self._objects
        self._signs = {Mention.KEPT.of(name): name for name in self._names}
        self._entered = {Mention.ENTERED.of(name): name for name in self._makers}
        launchers = self._catalog.last_names(row for row in self._catalog.all(Boundary) if row.to == "process")
        self._launchers = {
            mention.of(name)
            for name in launchers.keys() - {"map", "apply", "start"}
            for mention in (Mention.NAME, Mention.READ)
        }
        self._bases = set(map(Mention.BASE.of, self._makers))
        program = flow.inference.program
        self._generators = {name for module in program.modules.values() for name in module.listed(Listing.GENERATORS)}
        self._stored_generators = _words_by_module(program, map(Mention.STORED.of, self._generators))
        self._kept_generators = _words_by_module(program, map(Mention.KEPT.of, self._generators))

    def of(self, module: Module) -> Iterator[Candidate]:
        # What a `with` opens is soon closed, so it matters only near a launch.
        is_launcher = bool(module.mentioned(self._launchers))
        makers = self._signs | self._entered if is_launcher else self._signs
        signs = [word for word in module.mentioned(makers) if self._may_mean(module, makers[word], self._names)]
        signs += (feature.word for feature in (Feature.LOCAL_DEFINITION, Feature.LAZY_VALUE, Feature.MAIN_TEST))
        signs += self._stored_generators[module]
        if is_launcher:
            signs += self._kept_generators[module]
            yield from self._subclasses(module)
        for part in dict.fromkeys([*([module.outer] if workers_skip(module) else []), *module.parts_with(*signs)]):
            yield from filter(None, map(self.at, _walk_body(part)))

    def _subclasses(self, module: Module) -> Iterator[Candidate]:
        """Instances of a class that extends what cannot be pickled, as a window or a thread does."""
        classes = self._inference.classes
        for cls in module.classes() if module.is_test or module.mentioned(self._bases) else ():
            rows = [row for base in classes.library_bases(cls) for row in self._catalog.rows(Unpicklable, base)]
            if (
                rows
                and scope_of(cls.node).kind == "module"
                and not any(classes.member(cls, hook) for hook in STATE_HOOKS)
            ):
                subject = f"`{cls.name}`, which is {rows[0].what},"
                yield Candidate(
                    Code.UNPICKLABLE_VALUE,
                    cls.node,
                    subject,
                    self._heap.any_instance(cls),
                    _fails(rows[0].to),
                    kind=rows[0].kind,
                )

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
            return Candidate(Code.LAMBDA, node, "lambda", self._heap.made_at(node))
        if isinstance(node, Definition):
            return self._definition(node)
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, ast.GeneratorExp) and _may_be_kept(node):
            return self._value(node, GENERATOR, ValueKind.ITERATOR)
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
        obj = self._heap.local_class(node) if isinstance(node, ast.ClassDef) else self._heap.made_at(node)
        if is_class:
            bases = self._inference.classes.library_bases(own_scope(node))
            obj.makes_instances = (
                Instantiation.BY_ATTRIBUTE if any(base.startswith("enum.") for base in bases) else Instantiation.BY_CALL
            )
        return Candidate(
            code, node, f"{subject} `{node.name}`", obj, "spawn" if variable_of(node).is_global else "always"
        )

    def _call(self, call: ast.Call) -> Candidate | None:
        name = last_name(call.func)
        above = parent(call)
        is_asked_for_part = isinstance(above, ast.Subscript) and isinstance(constant(above.slice), str)
        is_instantiated = call_of(call) and len(call.args) > 1  # as in `type(name, bases, {})()`
        if not (_may_be_kept(call) or is_asked_for_part or is_instantiated):
            return None
        if name in DICT_VIEWS and isinstance(call.func, ast.Attribute) and not call.args:
            return self._value(call, "a dict view", ValueKind.DICT_VIEW)
        if name in self._generators and name not in self._makers:
            return self._value(call, GENERATOR, ValueKind.ITERATOR) if self._makes_generator(call) else None
        if not self._may_mean(scope_of(call).module, name, self._makers):
            return None
        for path in self._inference.calls.paths(call):
            if path in CLASS_MAKERS and len(call.args) > 1:
                return self._made_class(call, path)
            for row in self._catalog.rows(Unpicklable, path):
                if row.called:
                    what = f"{row.what} (from Python {row.since})" if row.since else row.what
                    found = self._value(call, what, row.kind, row.to)
                    found.is_version_dependent = bool(row.since)
                    found.obj.has_parts = row.items
                    return found
            if any(row.starts == "start" for row in self._catalog.rows(Boundary, path)):
                return Candidate(
                    Code.UNPICKLABLE_VALUE,
                    call,
                    "a started process",
                    self._heap.made_at(call),
                    "started",
                    kind=ValueKind.RUNNING,
                )
        return None

    def _makes_generator(self, call: ast.Call) -> bool:
        callees = [callee.function for callee in self._inference.calls.callees(call) if isinstance(callee, Target)]
        return bool(callees) and all(
            function.is_generator and {*decorator_names(function.node)} <= _PLAIN_DECORATORS for function in callees
        )

    def is_confirmed(self, candidate: Candidate) -> bool:
        """The tests that cost too much to make before a candidate is seen to cross."""
        if candidate.kind is not ValueKind.DICT_VIEW or not _is_method_call(candidate.node):
            return True
        owners = self._inference.values(candidate.node.func.value)  # type: ignore[attr-defined]
        return not any(isinstance(owner, (Instance, ModuleValue, Library)) for owner in owners)

    def _made_class(self, call: ast.Call, path: str) -> Candidate | None:
        name, target, module = constant(call.args[0]), assigned_name(call), scope_of(call).module
        if scope_of(call).kind == "module" and not isinstance(name, str):
            return None
        fails: Literal["always", "spawn"] = "always"
        if isinstance(name, str) and _is_importable(module, name, target):
            if not (guard_of(call) or workers_skip(module)):
                return None
            fails = "spawn"
        obj = self._heap.made_at(call)
        obj.makes_instances = CLASS_MAKERS[path]
        code = Code.NOT_IMPORTABLE if fails == "spawn" and not guard_of(call) else Code.LOCAL_CLASS
        return Candidate(code, call, f"class `{name}`" if name else "class made at run time", obj, fails)

    def _named(self, node: ast.Name | ast.Attribute) -> Candidate | None:
        if isinstance(node, ast.Name):
            bindings = variable_of(node).bindings
            if bindings and all(
                isinstance(item, ast.alias) and isinstance(parent(item), ast.Import) for item in bindings
            ):
                return self._value(node, f"the module `{node.id}`", ValueKind.MODULE)
        elif node.attr in self._objects:
            for path in self._inference.paths(node):
                for row in self._catalog.rows(Unpicklable, path):
                    if not row.called:
                        return self._value(node, row.what, row.kind, row.to)
        return None

    def _value(
        self, node: ast.AST, what: str, kind: ValueKind, to: Literal["any", "file", "task"] = "any"
    ) -> Candidate:
        return Candidate(Code.UNPICKLABLE_VALUE, node, what, self._heap.made_at(node), _fails(to), kind=kind)


def _words_by_module(program: Program, words: Iterable[Word]) -> dict[Module, list[Word]]:
    found: dict[Module, list[Word]] = defaultdict(list)
    for word in words:
        for module in program.mentioning(word):
            found[module].append(word)
    return found


def _is_method_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in DICT_VIEWS


def _fails(to: Literal["any", "file", "task"]) -> Literal["always", "file", "task"]:
    return "always" if to == "any" else to


def _is_importable(module: Module, name: str, target: ast.Name | None) -> bool:
    """Whether the module's global of this name is the class that is assigned to `target`."""
    for binding in module.global_variable(name).bindings if target else ():
        source = getattr(parent(binding), "value", None)
        if binding is target or (
            target and isinstance(source, ast.Name) and variable_of(source) is variable_of(target)
        ):
            return True
    return False


def _may_be_kept(node: ast.AST) -> bool:
    above = parent(node)
    if isinstance(above, ast.Attribute):
        return False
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
