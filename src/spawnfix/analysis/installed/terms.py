"""One function of a package as terms: what it returns, stores on `self` and calls, in terms of its parameters."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Sequence
from dataclasses import dataclass

from spawnfix.analysis.installed.sources import File
from spawnfix.models.schema import Slot
from spawnfix.syntax.nodes import Def, Definition, Function, constant, parameters


@dataclass(eq=False)
class Term:
    """By itself, a value about which nothing is known."""


@dataclass(eq=False)
class Argument(Term):
    name: str


@dataclass(eq=False)
class Global(Term):
    path: str


@dataclass(eq=False)
class LocalCode(Term):
    node: Function | ast.ClassDef


@dataclass(eq=False)
class Member(Term):
    owner: Term
    name: str


@dataclass(eq=False)
class Item(Term):
    whole: Term
    index: int | None = None


@dataclass(eq=False)
class Group(Term):
    """A container with all of these in it."""

    parts: list[Term]
    is_tuple: bool = False


@dataclass(eq=False)
class Either(Term):
    options: list[Term]


@dataclass(eq=False)
class Call(Term):
    node: ast.Call
    callee: Term
    arguments: list[tuple[Slot, Term]]
    is_certain: bool
    """No test decides whether it is made."""


Variables = dict[str, Term]
"""The locals by name, and the attributes of `self` by a dot and their name."""


class Body:
    def __init__(self, file: File, function: Def, is_method: bool) -> None:
        self.file = file
        self.calls: list[Call] = []
        self.is_generator = False
        names = [parameter.arg for parameter in parameters(function)]
        self.receiver = names[0] if is_method and names else None
        self._exits: list[Variables] = []
        self._is_certain = True
        self._now: Variables = {name: Argument(name) for name in names}
        if self._run(function.body):
            self._exits.append(self._now)
        self.at_exit = _join(self._exits)
        """Its `return` is the result."""

    def _run(self, statements: Sequence[ast.stmt]) -> bool:
        """False if the block never runs to its end."""
        return all(map(self._step, statements))

    def _step(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Return(value):
                self._exits.append({**self._now, "return": self._term(value)})
                return False
            case ast.Raise():
                return False
            case ast.If(_, body, orelse):
                return self._branch([body, orelse])
            case ast.Match(_, cases):
                return self._branch([[], *(case.body for case in cases)])
            case ast.Try(body, _, orelse, finalbody):
                return self._run([*body, *orelse, *finalbody])
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._assign(item.optional_vars, self._term(item.context_expr))
                return self._run(body)
            case ast.For(target, source, body) | ast.AsyncFor(target, source, body):
                self._assign(target, Item(self._term(source)))
                self._branch([body, []], is_loop=True)
            case ast.While(_, body):
                self._branch([body, []], is_loop=True)
            case ast.Assign(targets, value):
                term = self._term(value)
                for target in targets:
                    self._assign(target, term)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, self._term(value))
            case ast.AugAssign(target, _, value):
                self._assign(target, Group([self._term(target), self._term(value)]))
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, Term())
            case ast.Expr(ast.Call(ast.Attribute(owner, "append" | "extend" | "insert" | "add"), [*_, added])):
                self._assign(owner, Group([self._term(owner), self._term(added)]))
            case ast.Expr(value):
                self._term(value)
            case ast.Import() | ast.ImportFrom():
                self._now.update((name, Global(path)) for name, path in self.file.imported(statement))
            case _ if isinstance(statement, Definition):
                # A decorator such as `wraps` may give it a name by which pickle does find it.
                self._now[statement.name] = Term() if statement.decorator_list else LocalCode(statement)
        return True

    def _branch(self, blocks: list[list[ast.stmt]], is_loop: bool = False) -> bool:
        before, was_certain, exits, ends = self._now, self._is_certain, len(self._exits), []
        for block in blocks:
            self._now, self._is_certain = dict(before), was_certain and is_loop
            if self._run(block):
                ends.append(self._now)
        self._now, self._is_certain = _join(ends), was_certain and len(self._exits) == exits
        return bool(ends)

    def _assign(self, target: ast.expr | None, term: Term) -> None:
        if key := self._key(target):
            self._now[key] = term
        elif isinstance(target, ast.Tuple | ast.List):
            for index, element in enumerate(target.elts):
                self._assign(element, Item(term, index))

    def _key(self, node: ast.expr | None) -> str | None:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == self.receiver:
            return "." + node.attr
        return node.id if isinstance(node, ast.Name) else None

    def _term(self, node: ast.expr | None) -> Term:
        if (key := self._key(node)) and key in self._now:
            return self._now[key]
        match node:
            case ast.Name(name):
                is_builtin = name not in self.file.bindings and hasattr(builtins, name)
                return Global(f"builtins.{name}" if is_builtin else self.file.path_of(node) or "?")
            case ast.Attribute(owner, name):
                return Member(self._term(owner), name)
            case ast.Subscript(whole, index):
                return Item(self._term(whole), place if isinstance(place := constant(index), int) else None)
            case ast.Lambda():
                return LocalCode(node)
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) | ast.Dict(_, parts):
                return Group(list(map(self._term, parts)), isinstance(node, ast.Tuple))
            case ast.BinOp(left, ast.Add(), right):
                return Group([self._term(left), self._term(right)])
            case ast.IfExp(_, first, second):
                return self._one_of([first, second])
            case ast.BoolOp(_, options):
                return self._one_of(options)
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops) | ast.DictComp(_, element, loops):
                for loop in loops:
                    self._assign(loop.target, Item(self._term(loop.iter)))
                return Group([self._term(element)])
            case ast.Starred(value) | ast.Await(value):
                return self._term(value)
            case ast.Yield(value) | ast.YieldFrom(value):
                self.is_generator = True
                self._term(value)
            case ast.Call(callee, positional, keywords):
                starred = [place for place, argument in enumerate(positional) if isinstance(argument, ast.Starred)]
                given: list[tuple[Slot, ast.expr]] = [*enumerate(positional[: min(starred, default=None)])]
                given += ((keyword.arg, keyword.value) for keyword in keywords if keyword.arg)
                arguments = [(slot, self._term(argument)) for slot, argument in given]
                self.calls.append(call := Call(node, self._term(callee), arguments, self._is_certain))
                return call
        return Term()

    def _one_of(self, options: list[ast.expr]) -> Term:
        was_certain, self._is_certain = self._is_certain, False
        terms = list(map(self._term, options))
        self._is_certain = was_certain
        return Either(terms)


def _join(ends: list[Variables]) -> Variables:
    joined = {}
    for name in dict.fromkeys(name for end in ends for name in end):
        options = list(dict.fromkeys(end.get(name) or Term() for end in ends))
        joined[name] = options[0] if len(options) == 1 else Either(options)
    return joined
