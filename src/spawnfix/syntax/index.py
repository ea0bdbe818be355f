"""What is cached about one file: where its function bodies lie, and the words that each mentions."""

from __future__ import annotations

import ast
import sys
from typing import Any, NamedTuple, cast

from spawnfix.syntax.imports import ImportRecords, read_imports
from spawnfix.syntax.mentions import Feature, Mention, Word, module_attribute, other_attribute
from spawnfix.syntax.parse import parse, split_lines

MAX_DEPTH = 1000
"""Levels of nesting, where each term of `a + b + ...` and each `elif` is one."""

DICT_VIEWS = frozenset({"keys", "values", "items"})
DRAINS = frozenset(
    {"all", "any", "dict", "enumerate", "extend", "frozenset", "join", "len", "list", "max", "min", "next", "set"}
    | {"sorted", "sum", "tuple", "update", "zip", "isinstance", "hasattr", "getattr", "print", "sort"}
)
_MAKE_CLASSES = frozenset({"type", "namedtuple", "make_dataclass"})
_SORTS = frozenset({"sort", "sorted", "min", "max"})
_LEAVES = {"ctx", "op", "ops", "id", "attr", "arg", "name", "kind", "type_comment", "level", "module", "is_async"}


def _child_fields(kind: type[ast.AST]) -> tuple[str, ...]:
    named_by_node = kind.__name__ == "TypeAlias"
    return tuple(field for field in kind._fields if named_by_node or field not in _LEAVES)


CHILD_FIELDS: dict[type, tuple[str, ...]] = {
    kind: _child_fields(kind) for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)
}
"""Each kind of node's fields that may hold other nodes."""


class TooDeep(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


class Body(NamedTuple):
    """The lines of an outermost function's body, or with `first == 0` everything outside such bodies."""

    first: int
    last: int
    words: str


class Index(NamedTuple):
    bodies: tuple[Body, ...]
    imports: ImportRecords

    def words(self) -> set[Word]:
        return cast(set[Word], set(map(sys.intern, " ".join([body.words for body in self.bodies]).split())))

    def to_plain(self) -> list[Any]:
        """Only lists, tuples, strings and integers, for the cache."""
        return [self.bodies, self.imports]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> Index:
        return cls(tuple(map(Body._make, plain[0])), ImportRecords.from_plain(plain[1]))


def build_index(text: str) -> Index:
    """Raises what `ast.parse` raises, and TooDeep."""
    reader = _Reader(split_lines(text))
    tree = parse(text)
    bodies = [Body(0, 0, reader.words(tree.body, outermost=True))]
    for first, function in reader.deferred:
        reader.function = function.name
        bodies.append(Body(first, function.end_lineno or first, reader.words(function.body, outermost=False)))
    return Index(tuple(bodies), read_imports(tree, text))


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.deferred: list[tuple[int, ast.FunctionDef | ast.AsyncFunctionDef]] = []
        self.function = ""
        self.modules: set[str] = set()
        self.origins: dict[str, str] = {}
        self.nested: set[str] = set()
        self.classes: set[str] = set()
        self.taken: dict[str, str] = {}

    def words(self, body: list[ast.stmt], outermost: bool) -> str:
        """One hand-tuned loop, level by level: it visits every node of every file."""
        self.nested.clear()
        names: set[str] = set()  # those used as values, not just called or asked for an attribute
        words: set[str] = set()
        called: set[str] = set()
        drained: set[ast.AST] = set()
        reads: set[tuple[str, str]] = set()  # each attribute, with the name that its chain starts from
        level: list[Any] = body
        for _ in range(MAX_DEPTH):
            below: list[Any] = []
            for node in level:
                kind = type(node)
                if kind is ast.Name:
                    names.add(node.id)
                elif kind is ast.Constant:
                    continue
                elif kind is ast.Attribute:
                    root = node.value
                    if type(root) is ast.Name:
                        words.add(root.id)
                        if root.id in self.modules and node not in drained:
                            words.add(Mention.KEPT.of(node.attr))
                    else:
                        below.append(root)
                        if type(root) is not ast.Call or node in drained:  # else a bound method may keep the result
                            drained.add(root)
                        while type(root) is ast.Attribute:
                            root = root.value
                    if type(node.ctx) is ast.Load:
                        reads.add((root.id if type(root) is ast.Name else "", node.attr))
                        if node.attr == "__init__" and not _is_plain_super(node.value):
                            words.add(Feature.NAMED_INIT.word)
                    else:
                        words.add(Mention.SET.of(node.attr))
                        if last_name(node.value) != "self":
                            words.add(Mention.SET_FROM_OUTSIDE.of(node.attr))
                elif kind is ast.Call:
                    self._call(node, words, drained)
                    if type(node.func) is ast.Name:
                        words.add(node.func.id)
                    else:
                        below.append(node.func)
                        drained.add(node.func)
                        if type(node.func) is ast.Attribute:
                            called.add(node.func.attr)
                    below += node.args
                    below += node.keywords
                    if outermost:
                        words.update([Mention.KEYWORD.of(keyword.arg) for keyword in node.keywords if keyword.arg])
                elif kind in CHILD_FIELDS:
                    fields = CHILD_FIELDS[kind]
                    if kind in _NOTABLE:
                        fields = self._notable(node, words, drained, outermost)
                    for field in fields:
                        child = getattr(node, field)
                        if type(child) is list:
                            below += child
                        elif child is not None:
                            below.append(child)
            if not below:
                if not names.isdisjoint(self.modules):
                    words.add(Feature.LAZY_VALUE.word)
                words.update([Mention.VALUE.of(self.taken[name]) for name in names & self.taken.keys()])
                if not names.isdisjoint(self.nested) or (self.nested and not words.isdisjoint(("locals", "vars"))):
                    words.add(Feature.LOCAL_DEFINITION.word)
                words.update([Mention.READ.of(name) for _, name in reads])
                words.update(map(Mention.CALLED.of, called))
                for root, name in reads:
                    word = module_attribute(self.origins[root], name) if root in self.origins else other_attribute(name)
                    if word:
                        words.add(word)
                return " ".join(sorted(words | names))
            level = below
        raise TooDeep(next((node.lineno for node in level if hasattr(node, "lineno")), 1))

    def _call(self, call: ast.Call, words: set[str], drained: set[ast.AST]) -> None:
        name = last_name(call.func)
        if name in DRAINS:
            drained.update(argument for argument in call.args if type(argument) is not ast.Lambda)
            if name in _SORTS:
                drained.update(keyword.value for keyword in call.keywords if keyword.arg == "key")
        elif (name != "type" or len(call.args) > 1) and (call not in drained or name in _MAKE_CLASSES):
            words.add(Mention.KEPT.of(name))
            if name in DICT_VIEWS and not call.args:
                words.add(Feature.LAZY_VALUE.word)

    def _notable(self, node: Any, words: set[str], drained: set[ast.AST], outermost: bool) -> tuple[str, ...]:
        """Note what this node says about its body, and return the fields to descend into."""
        fields = CHILD_FIELDS[type(node)]
        if "decorator_list" in fields:
            words.update(Mention.CALLED.of(each.attr) for each in node.decorator_list if type(each) is ast.Attribute)
        if isinstance(node, (ast.Expr, ast.Starred, ast.YieldFrom)):
            drained.add(node.value)
            if isinstance(node, ast.YieldFrom):
                words.add(Mention.GENERATOR.of(self.function))
        elif isinstance(node, ast.Subscript):
            if type(node.value) is ast.Attribute:
                drained.add(node.value)
            elif name := global_set_by(node):
                words.update((name, Mention.GLOBAL.of(name)))
        elif isinstance(node, (ast.For, ast.comprehension)):
            drained.add(node.iter)
            if outermost and any(type(inner) in (ast.FunctionDef, ast.ClassDef) for inner in getattr(node, "body", ())):
                words.add(Feature.LOCAL_DEFINITION.word)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if outermost and any(getattr(target, "id", "") in self.classes for target in targets):
                words.add(Feature.LOCAL_DEFINITION.word)
        elif isinstance(node, ast.Yield):
            words.add(Mention.GENERATOR.of(self.function))
        elif isinstance(node, ast.withitem) and isinstance(node.context_expr, ast.Call):
            drained.add(node.context_expr)
            words.add(Mention.ENTERED.of(last_name(node.context_expr.func)))
        elif isinstance(node, ast.Compare):
            if "__name__" in (getattr(node.left, "id", ""), getattr(node.comparators[0], "id", "")):
                words.add(Feature.MAIN_TEST.word)
            drained.update(node.comparators, [node.left])
        elif isinstance(node, ast.GeneratorExp) and node not in drained:
            words.add(Feature.LAZY_VALUE.word)
        elif isinstance(node, ast.Lambda) and node not in drained:
            words.add(Feature.LOCAL_DEFINITION.word)
        elif isinstance(node, _CAPTURES):
            words.update(filter(None, [getattr(node, "name", None), getattr(node, "rest", None)]))
        elif isinstance(node, ast.Global):
            words.update(node.names, [Mention.GLOBAL.of(name) for name in node.names])
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            words.update((getattr(node, "module", None) or "").split("."), [Feature.IMPORT.word])
            for alias in node.names:
                words.update(alias.name.split("."), [alias.asname or ""])
                bound = alias.asname or alias.name.partition(".")[0]
                origin = "" if getattr(node, "level", 0) else getattr(node, "module", alias.name)
                self.origins[bound] = origin.partition(".")[0]
                if isinstance(node, ast.Import):
                    self.modules.add(bound)
                else:
                    words.add(Mention.IMPORTED.of(alias.name))
                    self.taken[bound] = imported_name(node, alias)
            words.discard("")
            return ()
        elif isinstance(node, ast.ClassDef):
            words.update(Mention.BASE.of(last_name(base)) for base in node.bases)
            self.classes.add(node.name)
            if outermost and node.decorator_list:
                words.add(Feature.DECORATED_CLASS.word)
            words.add(node.name if outermost else Feature.LOCAL_DEFINITION.word)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            words.add(node.name)
            if outermost:
                bare = (item for item in node.decorator_list if type(item) is not ast.Call)
                words.update(Mention.DECORATOR.of(last_name(item)) for item in bare)
            if outermost and self._defer(node):
                return tuple(field for field in fields if field != "body")
            # An outermost body that is read as the module's might hide a def.
            if outermost or node.decorator_list or Mention.GLOBAL.of(node.name) in words:
                words.add(Feature.LOCAL_DEFINITION.word)
            self.nested.add(node.name)
        return fields

    def _defer(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        start = function.body[0]
        decorators = getattr(start, "decorator_list", None)
        first = decorators[0].lineno if decorators else start.lineno
        line = self.lines[first - 1]
        own_line = line.lstrip().startswith("@") if decorators else line[: start.col_offset].isspace()
        if own_line:
            self.deferred.append((first, function))
        return own_line


_CAPTURES = (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping)
_NOTABLE = frozenset(
    {ast.Expr, ast.Starred, ast.YieldFrom, ast.For, ast.comprehension, ast.Compare, ast.GeneratorExp, ast.Lambda}
    | {ast.withitem, ast.Subscript, ast.Assign, ast.AnnAssign, ast.Yield, *_CAPTURES}
    | {ast.Global, ast.Import, ast.ImportFrom, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef}
)


def last_name(node: ast.AST) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c[T]`; otherwise empty."""
    if type(node) is ast.Attribute:
        return node.attr
    if type(node) is ast.Name:
        return node.id
    return last_name(node.value) if type(node) is ast.Subscript else ""


def _is_plain_super(node: ast.AST) -> bool:
    return type(node) is ast.Call and type(node.func) is ast.Name and node.func.id == "super"


def global_set_by(node: ast.Subscript) -> str | None:
    """`x` for the target of `globals()["x"] = ...`."""
    if type(node.ctx) is not ast.Store or type(node.value) is not ast.Call or last_name(node.value.func) != "globals":
        return None
    name = node.slice.value if isinstance(node.slice, ast.Constant) else None
    return name if isinstance(name, str) and name.isidentifier() else None


def imported_name(statement: ast.ImportFrom, alias: ast.alias) -> str:
    """`a.b` for `from a import b`. A relative one starts with its dots."""
    return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
