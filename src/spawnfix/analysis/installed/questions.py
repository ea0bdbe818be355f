"""Works out the three answers from a function's terms. A model's row wins over the source at every step."""

from __future__ import annotations

import ast
import functools
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from spawnfix.analysis import limits
from spawnfix.analysis.installed.sources import Defined, Sources, base_paths
from spawnfix.analysis.installed.terms import Argument, Body, Call, Either, Global, Group, Item, LocalCode, Member, Term
from spawnfix.models.catalog import Catalog
from spawnfix.models.schema import Boundary, Carrier, Parameter, Serializer, Unpicklable
from spawnfix.syntax.nodes import Def, constant, decorator_names, positional

_PICKLING_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__")
_PLAIN_DECORATORS = {"staticmethod", "classmethod"}


class Held(NamedTuple):
    """Something that cannot be pickled, and where the package makes it."""

    what: str
    is_code: bool
    module: str
    file: str
    line: int


class Carried(NamedTuple):
    name: str
    is_item: bool = False
    """Only the parameter's items are meant."""


class Sent(NamedTuple):
    argument: Carried
    row: Boundary
    """The boundary that it comes to."""
    runs: bool
    is_certain: bool


@dataclass(eq=False)
class Callee:
    function: Def
    body: Body
    owner: Defined | None
    """The class of its receiver, which for a constructor is also the result."""
    is_constructor: bool

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        ordered = [item.arg for item in positional(self.function) if item.arg != self.body.receiver]
        by_keyword = {item.arg: Parameter(item.arg) for item in self.function.args.kwonlyargs}
        return {name: Parameter(name, place) for place, name in enumerate(ordered)} | by_keyword


class Questions:
    """`depth` counts the calls that were followed to get to a function."""

    def __init__(self, sources: Sources, catalog: Catalog) -> None:
        self._sources = sources
        self._catalog = catalog
        # Branches share their terms, so without a memo each `if` would double the work.
        self._callee, self._paths = functools.cache(self._find_callee), functools.cache(self._find_paths)
        self._carried, self._held = functools.cache(self._find_carried), functools.cache(self._find_held)
        self.sent = functools.cache(self._find_sent)

    def callee(self, path: str, depth: int = 0) -> Callee | None:
        return self._callee(path) if depth <= limits.CALLS_INTO_A_PACKAGE.most else None

    def _find_callee(self, path: str) -> Callee | None:
        found = self._one(path)
        is_class = found is not None and isinstance(found.node, ast.ClassDef)
        owner = found if is_class else self._one(path.rpartition(".")[0])
        if found and is_class:
            found = self._one(f"{path}.{'__call__' if path.endswith('()') else '__init__'}")
        if not found or not isinstance(found.node, Def):
            return None
        is_method = owner is not None and "staticmethod" not in decorator_names(found.node)
        body = Body(found.file, found.node, is_method)
        return Callee(found.node, body, owner, is_class and not path.endswith("()"))

    def _one(self, path: str) -> Defined | None:
        """A name with several definitions may mean another on this platform, or one in C."""
        found = self._sources.find(path)
        return found[0] if len(found) == 1 and isinstance(found[0], Defined) else None

    # What a term is.

    def _find_paths(self, term: Term, at: Callee) -> list[str]:
        match term:
            case Global(path):
                return [self._catalog.resolve(path)]
            case Argument(at.body.receiver) if at.owner:
                is_class = "classmethod" in decorator_names(at.function)
                return [f"{at.owner.file.name}.{at.owner.node.name}{'' if is_class else '()'}"]
            case Member(Call(_, Global("builtins.super")), name):
                suffix = "" if name == "__init__" else f"().{name}"
                return [self._catalog.resolve(base + suffix) for base in self._bases_after(at)[:1]]
            case Member(Argument(at.body.receiver) as owner, name) if not at.is_constructor:
                maker = next(filter(None, (self._callee(path[:-2]) for path in self._paths(owner, at))), None)
                if maker and maker.is_constructor and (field := maker.body.at_exit.get("." + name)):
                    return self._paths(field, maker)
            case Either(options):
                return list(dict.fromkeys(path for option in options for path in self._paths(option, at)))
            case Call(node, callee) if "fork" not in map(constant, node.args):  # Such a context pickles nothing.
                return [self._catalog.canonical(path + "()") for path in self._paths(callee, at)]
        owners = self._paths(term.owner, at) if isinstance(term, Member) else []
        return [self._catalog.canonical(f"{owner}.{getattr(term, 'name', '')}") for owner in owners]

    def _bases_after(self, method: Callee) -> list[str]:
        lineage = filter(None, self._sources.lineage(method.owner)) if method.owner else ()
        return [path for cls in lineage if method.function in cls.node.body for path in base_paths(cls)]

    def _result(self, callee: Callee) -> list[Term]:
        """What pickle would meet in its result, as far as that is shown."""
        if not callee.is_constructor:
            return list(filter(None, [callee.body.at_exit.get("return")]))
        assert callee.owner
        if any(self._sources.member(callee.owner, hook) for hook in _PICKLING_HOOKS):
            return []
        bases = [
            call for call in callee.body.calls if isinstance(call.callee, Member) and call.callee.name == "__init__"
        ]
        fields = [term for name, term in callee.body.at_exit.items() if name.startswith(".")]
        return [*fields, *(call for call in bases if call.is_certain)]

    def _callee_paths(self, call: Call, at: Callee) -> list[str]:
        """`Base.__init__(self)` counts as `Base`."""
        return [path.removesuffix(".__init__") for path in self._paths(call.callee, at)]

    @staticmethod
    def _given(call: Call, wanted: Iterable[Parameter]) -> list[Term]:
        named = call.callee
        shift = isinstance(named, Member) and named.name == "__init__" and not isinstance(named.owner, Call)
        slots = [(slot - shift if isinstance(slot, int) else slot, term) for slot, term in call.arguments[shift:]]
        return [term for parameter in wanted for slot, term in slots if parameter.takes(slot)]

    # Does it keep that argument?

    def kept(self, path: str, depth: int = 0) -> list[Parameter]:
        if rows := self._catalog.rows(Carrier, path):
            return [part for row in rows if row.into != "self" for part in (*row.keeps, row.returns) if part]
        is_standard = path.partition(".")[0] in sys.stdlib_module_names
        if not (callee := None if is_standard else self.callee(path, depth)):
            return []
        carried = {each for term in self._result(callee) for each in self._carried(term, callee, depth)}
        return [parameter for name, parameter in callee.parameters.items() if Carried(name) in carried]

    def _kept_by(self, call: Call, at: Callee, depth: int) -> list[Term]:
        return self._given(call, [part for path in self._callee_paths(call, at) for part in self.kept(path, depth + 1)])

    def _find_carried(self, term: Term, at: Callee, depth: int) -> frozenset[Carried]:
        """The parameters that may be in it."""
        parts: list[Term] = []
        match term:
            case Argument(name):
                return frozenset([Carried(name)])
            case Item(Argument(name)):
                return frozenset([Carried(name, is_item=True)])
            case Group(parts) | Either(parts):
                pass
            case Call(_, _, arguments) if any(self._carried(given, at, depth) for _, given in arguments):
                parts = self._kept_by(term, at, depth)
        return frozenset(each for part in parts for each in self._carried(part, at, depth))

    # Does its result hold something that cannot be pickled?

    def held(self, path: str, index: int | None = None, depth: int = 0) -> Held | None:
        """On every path through the function. With `index`, in that item of the tuple that it returns."""
        callee = self.callee(path, depth)
        if not callee or callee.body.is_generator or {*decorator_names(callee.function)} - _PLAIN_DECORATORS:
            return None
        if callee.is_constructor and index is not None:
            return None
        return next(filter(None, (self._held(term, callee, index, depth) for term in self._result(callee))), None)

    def _find_held(self, term: Term, at: Callee, index: int | None, depth: int) -> Held | None:
        def made(what: str, node: ast.stmt | ast.expr) -> Held:
            file = at.body.file
            return Held(what, isinstance(term, LocalCode), file.name, str(file.path), node.lineno)

        def in_any(parts: Iterable[Term]) -> Held | None:
            return next(filter(None, (self._held(part, at, None, depth) for part in parts)), None)

        match term:
            case Either(options):
                found = [self._held(option, at, index, depth) for option in options]
                return found[0] if all(found) else None
            case Group(parts, is_tuple):
                return in_any(parts if index is None else parts[index : index + 1] * is_tuple)
            case Item(whole, int(place)) if index is None:
                return self._held(whole, at, place, depth)
            case LocalCode(node):
                kind = "local class" if isinstance(node, ast.ClassDef) else "nested function"
                return made("a lambda" if isinstance(node, ast.Lambda) else f"the {kind} `{node.name}`", node)
            case Call(node) if len(paths := self._callee_paths(term, at)) == 1:
                if rows := self._catalog.rows(Unpicklable, paths[0]):
                    is_refused = rows[0].called and rows[0].to == "any" and not rows[0].since and index is None
                    return made(rows[0].what, node) if is_refused else None
                is_given = index is None and in_any(given for _, given in term.arguments)
                in_argument = in_any(self._kept_by(term, at, depth)) if is_given else None
                return in_argument or (None if self._catalog.knows(paths[0]) else self.held(paths[0], index, depth + 1))
        return None

    # Does it send that argument to a worker?

    def _find_sent(self, path: str, depth: int) -> list[Sent]:
        callee = self.callee(path, depth)
        calls = callee.body.calls if callee else ()
        return [sent for call in calls if callee for sent in self._sent_by(call, callee, depth)]

    def _sent_by(self, call: Call, at: Callee, depth: int) -> Iterator[Sent]:
        if not any(self._carried(given, at, depth) for _, given in call.arguments):
            return
        paths = self._callee_paths(call, at)
        for parameter, sent in (pair for path in paths for pair in self._sent_at(path, depth + 1)):
            for term in self._given(call, [parameter]):
                for carried in self._carried(term, at, depth):
                    argument = Carried(
                        carried.name, carried.is_item or (sent.argument.is_item and isinstance(term, Argument))
                    )
                    is_certain = sent.is_certain and call.is_certain and len(paths) == 1
                    if carried.name in at.parameters:
                        yield sent._replace(argument=argument, is_certain=is_certain)

    def _sent_at(self, path: str, depth: int) -> Iterator[tuple[Parameter, Sent]]:
        for row in self._catalog.rows(Boundary, path):
            is_plain = row.to == "process" and row.serializer is Serializer.PICKLE
            for part in (*row.pickles, *row.items) if is_plain and not (row.only_if or row.given) else ():
                yield part, Sent(Carried(part.name, part in row.items), row, part in row.runs, not row.workers)
        top = path.partition(".")[0]
        if (
            top not in self._catalog.libraries
            and top not in sys.stdlib_module_names
            and (callee := self.callee(path, depth))
        ):
            yield from ((callee.parameters[sent.argument.name], sent) for sent in self.sent(path, depth))
