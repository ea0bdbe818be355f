"""The class hierarchy of a project."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.values import ClassValue, Library
from spawnfix.models.schema import Base
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    constant,
    decorations,
    decorator_names,
    own_scope,
    parent,
    results_of,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference

STATE_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__")
_NEUTRAL_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")


class Hierarchy:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._ask = inference.ask
        self._stores: dict[tuple[Scope, str], list[ast.Attribute]] = {}

    def _bases(self, cls: Scope) -> Iterator[Scope | str]:
        """The project's classes, and the access paths of libraries'."""
        assert isinstance(cls.node, ast.ClassDef)
        for base in cls.node.bases:
            for value in self._inference.values(base.value if isinstance(base, ast.Subscript) else base):
                if isinstance(value, ClassValue) and value.scope is not cls:
                    yield value.scope
                elif isinstance(value, Library) and value.path not in _NEUTRAL_BASES:
                    yield value.path

    def bases(self, cls: Scope) -> list[Scope]:
        """Its direct bases in the project."""
        return [base for base in self._ask(cls.node, self._bases, cls) if isinstance(base, Scope)]

    def _foreign_bases(self, cls: Scope) -> list[str]:
        return [base for base in self._ask(cls.node, self._bases, cls) if isinstance(base, str)]

    def lineage(self, cls: Scope) -> list[Scope]:
        """The class and its bases in the project, in the order in which methods are looked up."""
        return list(self._ask(cls.node, self._lineage, cls)) or [cls]

    def _lineage(self, cls: Scope) -> list[Scope]:
        above = [ancestor for base in self.bases(cls) for ancestor in self.lineage(base)]
        return [cls, *reversed(dict.fromkeys(reversed(above)))]

    def bases_without_row(self, cls: Scope) -> list[str]:
        return [base for base in self.library_bases(cls) if not self._inference.catalog.rows(Base, base)]

    def library_bases(self, cls: Scope) -> list[str]:
        return list(self._ask(cls.node, self._library_bases, cls))

    def _library_bases(self, cls: Scope) -> Iterator[str]:
        return (path for member in self.lineage(cls) for path in self._foreign_bases(member))

    def has_slots(self, cls: Scope) -> bool:
        """By `__slots__`, or by a decorator's `slots` option."""
        options = (item.arg for call in decorations(cls.node) for item in getattr(call.func, "keywords", ()))
        return bool(self.member(cls, "__slots__")) or "slots" in options

    def slot_names(self, cls: Scope) -> list[str]:
        """Those that it and its bases list in `__slots__`."""
        return [name for member in self.lineage(cls) for name in listed_names(member.variables.get("__slots__"))]

    def inherited_fields(self, cls: Scope) -> list[str]:
        """Those of a base that `namedtuple` has made."""
        bases = (base for member in self.lineage(cls) for base in getattr(member.node, "bases", ()))
        made = (value for base in bases for value in self._inference.values(base) if isinstance(value, Library))
        return [name for value in made if value.node for name in field_names(value.node)]

    def is_dataclass(self, cls: Scope) -> bool:
        paths = (path for call in decorations(cls.node) for path in self._inference.calls.paths(call))
        return any(path.startswith("dataclasses.dataclass") for path in paths)

    def may_reuse_instances(self, cls: Scope) -> bool:
        """Whether a `__new__` of the project's may give anything but the object that it has just had made."""
        maker = self.method(cls, "__new__")
        if not maker:
            return bool(self.member(cls, "__new__"))
        is_fresh = all(isinstance(node, ast.Call) and last_name(node.func) == "__new__" for node in results_of(maker))
        return not is_fresh or any(self.may_reuse_instances(base) for base in self.bases(maker.owner or cls))

    def is_enum(self, cls: Scope) -> bool:
        return any(base.startswith("enum.") for base in self.library_bases(cls))

    def descendants(self, cls: Scope) -> list[Scope]:
        return list(self._ask(cls.node, self._descendants, cls))

    def _descendants(self, cls: Scope) -> Iterator[Scope]:
        word, related = Mention.BASE.of(cls.name), self._inference.imports.related(cls.module)
        for module in (module for module in self._inference.program.mentioning(word) if module in related):
            for node in (node for part in module.parts_with(word) for node in part.definitions):
                named = isinstance(node, ast.ClassDef) and cls.name in map(last_name, node.bases)
                if named and cls in self.bases(own_scope(node)):
                    yield from (own_scope(node), *self.descendants(own_scope(node)))

    def metaclasses(self, cls: Scope) -> list[Scope]:
        """Those of the project's that it or a base names."""
        keywords = (keyword for member in self.lineage(cls) for keyword in getattr(member.node, "keywords", ()))
        values = (value for keyword in keywords for value in self._inference.values(keyword.value))
        return [value.scope for value in values if isinstance(value, ClassValue)]

    def made_by_metaclass(self, metaclass: Scope) -> list[Scope]:
        """The classes that name it, and their subclasses. Empty for any other class."""
        if {"builtins.type", "abc.ABCMeta"}.isdisjoint(self.library_bases(metaclass)):
            return []
        keywords = map(parent, self._inference.references.loads(variable_of(metaclass.node)))
        users = (parent(keyword) for keyword in keywords if isinstance(keyword, ast.keyword))
        named = (own_scope(user) for user in users if isinstance(user, ast.ClassDef))
        return [member for cls in named for member in (cls, *self.descendants(cls))]

    def state_hook(self, cls: Scope) -> Variable | None:
        """The method, if the project defines one, that decides what pickle takes of an instance."""
        return next(filter(None, (self.member(cls, name) for name in STATE_HOOKS)), None)

    def family(self, cls: Scope) -> list[Scope]:
        """Every class whose methods may run on an instance of this class or of a subclass."""
        return list(self._ask(cls.node, self._family, cls)) or [cls]

    def _family(self, cls: Scope) -> Iterator[Scope]:
        return (ancestor for member in (cls, *self.descendants(cls)) for ancestor in self.lineage(member))

    def member(self, cls: Scope, name: str, after: Scope | None = None) -> Variable | None:
        """A private name that is not yet mangled means the nearest class's."""
        lineage: Sequence[Scope] = self._ask(cls.node, self._lineage, cls) or [cls]
        if after:
            lineage = lineage[lineage.index(after) + 1 :] if after in lineage else self.lineage(after)[1:]
        for owner in lineage:
            if found := owner.members.get(owner.mangle(name)):
                return found
        return None

    def members_below(self, cls: Scope, name: str) -> list[Variable]:
        """What the name means on the class and on each of its subclasses, of which a framework has thousands."""
        defined = [owner.members[name] for owner in self._ask(cls.node, self._family, cls) if name in owner.members]
        if len(defined) < 2:
            return defined
        return list(filter(None, dict.fromkeys(self.member(each, name) for each in (cls, *self.descendants(cls)))))

    def method(self, cls: Scope, name: str, after: Scope | None = None) -> Scope | None:
        variable = self.member(cls, name, after)
        for binding in reversed(variable.bindings) if variable else ():
            if {"setter", "deleter"}.isdisjoint(decorator_names(binding)):
                return own_scope(binding) if isinstance(binding, Def) else None
        return None

    def setter(self, cls: Scope, name: str) -> Scope | None:
        variable = self.member(cls, name)
        setters = (binding for binding in variable.bindings if "setter" in decorator_names(binding)) if variable else ()
        return next(map(own_scope, setters), None)

    def with_setter(self, name: str) -> list[Scope]:
        """The classes that write `@name.setter`."""
        modules = self._inference.program.mentioning(Mention.READ.of("setter"))
        near = (module for module in modules if module.mentions(Mention.NAME.of(name)))
        marks = (node for module in near for node in module.attributes("setter") if last_name(node.value) == name)
        return [scope_of(node) for node in marks if scope_of(node).kind == "class"]

    def leading_library_bases(self, cls: Scope) -> list[str]:
        """The library's classes that come before all of the project's in the list of bases."""
        assert isinstance(cls.node, ast.ClassDef)
        own, foreign = self.bases(cls), self._foreign_bases(cls)
        if not (own and foreign):
            return foreign
        first = cls.node.bases[0]
        return foreign[:1] if self._inference.paths(first.value if isinstance(first, ast.Subscript) else first) else []

    def stores(self, cls: Scope, name: str) -> list[ast.Attribute]:
        """Each `self.name = ...` in the methods of this one class. A private name may be mangled or not."""
        if (cls, name) not in self._stores:
            private = name.removeprefix(f"_{cls.mangler}")
            nodes = cls.module.attributes_in(cls, private if cls.mangle(private) == name else name, Mention.SET)
            self._stores[cls, name] = [node for node in nodes if receiver_class(node.value) is cls]
        return self._stores[cls, name]

    def matched_by(self, pattern: ast.MatchClass) -> list[str]:
        """The attributes that a class pattern reads, by keyword or by position."""
        found = list(pattern.kwd_attrs)
        for value in self._inference.values(pattern.cls) if pattern.patterns else ():
            if isinstance(value, ClassValue):
                listed = listed_names(self.member(value.scope, "__match_args__"))
                names = listed or self.record_fields(value.scope) or ()
                found += names[: len(pattern.patterns)]
        return found

    def record_fields(self, cls: Scope) -> tuple[str, ...] | None:
        """The constructor's parameters, for a dataclass and the like."""
        lineage = self.lineage(cls)
        decorated = any(
            name in self._inference.program.conventions.record_decorators
            for member in lineage
            for name in decorator_names(member.node)
        )
        if not decorated and "typing.NamedTuple" not in self.library_bases(cls):
            return None
        statements = (statement for member in reversed(lineage) for statement in getattr(member.node, "body", ()))
        return tuple(dict.fromkeys(last_name(node.target) for node in statements if isinstance(node, ast.AnnAssign)))


def field_names(maker: ast.Call) -> list[str]:
    """Those that a call of `namedtuple` spells out."""
    given = [*maker.args[1:2], *(item.value for item in maker.keywords if item.arg == "field_names")]
    names = [constant(node) for each in given for node in getattr(each, "elts", [each])]
    return " ".join(name for name in names if isinstance(name, str)).replace(",", " ").split()


def listed_names(member: Variable | None) -> list[str]:
    """The strings in what a class assigns to `__slots__` or the like."""
    values = (constant(node) for binding in (member.bindings if member else ()) for node in walk(parent(binding)))
    return [value for value in values if isinstance(value, str)]


def receiver_class(node: ast.AST) -> Scope | None:
    """The class whose method has this name as its `self` or `cls`."""
    if not isinstance(node, ast.Name):
        return None
    variable = variable_of(node)
    first = variable.bindings[0] if variable.bindings else None
    return scope_of(first).owner if isinstance(first, ast.arg) and scope_of(first).receiver is first else None


def enclosing_method(node: ast.AST) -> Scope | None:
    return next((scope for scope in scope_of(node).chain() if scope.owner), None)
