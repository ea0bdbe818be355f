"""What the models say about a call or an object, found by its access path."""

from __future__ import annotations

import ast
import itertools
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import (
    ClassValue,
    Constant,
    Container,
    FunctionValue,
    Instance,
    Library,
    LibraryTarget,
    ModuleValue,
    Partial,
    Target,
    Unknown,
    Value,
)
from spawnfix.models.schema import Base, Does, Effect, Parameter
from spawnfix.syntax.nodes import given_to, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

Seen = dict[Hashable, frozenset[str]]
"""The types that one question has worked out so far."""
UNKNOWN = "?"
"""The type of an object of which nothing is known."""
CODE = "<code>"
"""The type of the project's functions, classes and modules."""
INSTANCE = "<instance>"
SETS = frozenset({"builtins.set()", "builtins.frozenset()"})
ITERATORS = frozenset(
    [f"builtins.{name}()" for name in ("open", "iter", "map", "filter", "zip", "enumerate", "reversed")]
    + [f"itertools.{name}()" for name in dir(itertools) if not name.startswith("_")]
)
_VIEWS = frozenset({"builtins.dict().keys()", "builtins.dict().items()"})
"""Their operators give sets."""
_STR, _NONE, _TUPLE, _DICT = "builtins.str()", "builtins.NoneType()", "builtins.tuple()", "builtins.dict()"
_NUMBERS = frozenset({"builtins.int()", "builtins.float()", "builtins.bool()"})
_DISPLAYS: dict[type, str] = {
    **dict.fromkeys((ast.List, ast.ListComp), "builtins.list()"),
    **dict.fromkeys((ast.Set, ast.SetComp), "builtins.set()"),
    **dict.fromkeys((ast.Dict, ast.DictComp), _DICT),
    ast.Tuple: _TUPLE,
    ast.GeneratorExp: "builtins.iter()",
    ast.JoinedStr: _STR,
}
_NULL_DEVICE = (Library("os.devnull"), Constant("/dev/null"))
_SAME_METHODS = {
    **dict.fromkeys(("collections.defaultdict()", "collections.OrderedDict()"), _DICT),
    "builtins.sorted()": "builtins.list()",
}


@dataclass
class Callees:
    """All that one call may call."""

    targets: list[Target] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    rows: list[Effect] = field(default_factory=list)
    possible: list[Effect] = field(default_factory=list)
    """The rows that apply for some values of an argument which is not known."""
    unmodelled: list[str] = field(default_factory=list)
    """The paths that have no row. `UNKNOWN` stands for a callee that was not found."""

    @property
    def library_calls(self) -> list[str]:
        """The unmodelled paths that are a library's own functions, which may set its state, and not methods."""
        return [path for path in self.unmodelled if "(" not in path and library_of(path) not in (UNKNOWN, "builtins")]

    @property
    def only_tests(self) -> bool:
        """As `isinstance` and `super` do, which neither call nor look into what they are given."""
        is_test = bool(self.rows) and all(row.result == "builtins.bool()" for row in self.rows)
        return is_test or self.paths == ["builtins.super"]

    def does(self, *kinds: Does) -> bool:
        return any(row.does in kinds for row in self.rows)


class LibraryEffects:
    """A *type* is the access path by which the models know an object, such as `builtins.str()`."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._catalog = inference.catalog
        self._normal = cache(self._find_normal)
        self.can_change = cache(self._find_can_change)
        """Whether a model shows that the objects of this path are no mere values: a method changes them."""
        self.callees = Answers[ast.Call, Callees](inference.program.ledger, lambda call: self._callees(call, {}))
        self.types = Answers[ast.AST, frozenset[str]](inference.program.ledger, lambda node: self._types(node, {}))

    def rows(self, path: str) -> list[Effect]:
        """Those that hold whatever the arguments are."""
        return [row for row in self._catalog.rows(Effect, path) if not _has_conditions(row)]

    @cached_property
    def _changing(self) -> list[str]:
        return [path for row in self._catalog.all(Effect) if Parameter("self") in row.changes for path in row.call]

    @cached_property
    def changing_methods(self) -> set[str]:
        """The names of the methods that change an object of some library."""
        return {path.rpartition(".")[2] for path in self._changing}

    def _find_can_change(self, path: str) -> bool:
        owners = {method.rpartition(".")[0] for method in self._changing} - {UNKNOWN}
        is_dict = any(row.is_dict for row in self._catalog.rows(Base, path.removesuffix("()")))
        return is_dict or any(fnmatchcase(self._normal(path), owner) for owner in owners)

    def object_rows(self, node: ast.AST) -> list[Effect]:
        """For a library's own object, such as `os.environ`."""
        return [row for path in self._inference.paths(node) for row in self.rows(self._normal(path, last=False))]

    def is_processes_own(self, node: ast.AST) -> bool:
        """Whether it names an object that differs from process to process, such as the standard input."""
        paths = (value.path for value in self._inference.values(node) if isinstance(value, Library) and not value.node)
        return any(row.does is Does.VARIES and row.of == "object" for path in paths for row in self.rows(path))

    def lists_modules(self, node: ast.AST) -> bool:
        """Whether it shows which modules are loaded so far."""
        return "sys.modules" in self._inference.paths(node) and not isinstance(parent(node), ast.Subscript)

    def arguments(self, call: ast.Call, parameters: Iterable[Parameter]) -> Iterator[ast.expr]:
        for parameter in parameters:
            if parameter.name == "self" and call.args and self._is_unbound(call):
                yield call.args[0]
            elif parameter.name != "self":
                yield from filter(None, [argument_node(call, parameter)])
            elif isinstance(call.func, ast.Attribute):
                yield call.func.value

    def changed_arguments(self, call: ast.Call) -> list[ast.expr]:
        """Those that a row names, any library's `out=` and the like, and a random generator that it is given."""
        callees = self.callees(call)
        named = [node for row in callees.rows for node in self.arguments(call, row.changes)]
        for keyword in call.keywords if callees.paths else ():
            seeds = self._inference.paths(keyword.value) if keyword.arg in self.seed_parameters else ()
            is_generator = any(map(self.can_change, seeds))
            if is_generator or keyword.arg in self._inference.program.conventions.result_parameters:
                named.append(keyword.value)
        return named

    @cached_property
    def seed_parameters(self) -> set[str]:
        """By these a call takes its own seed or generator, in place of its library's."""
        return {part.name for row in self._catalog.all(Effect) if row.does is Does.DRAWS for part in row.unless}

    def is_given(self, argument: ast.expr) -> bool:
        """False if it may be None, which stands for an argument that is left out."""
        return Constant(None) not in self._inference.values(argument)

    def passed_functions(self, nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.expr, Effect]]:
        """The library's functions that these calls are given and may call, as with `type=open`. Each with its rows."""
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            given = (*call.args, *(keyword.value for keyword in call.keywords))
            for node in (node for node in given if isinstance(node, ast.Name | ast.Attribute)):
                values = self._inference.values(node)
                paths = (value.path for value in values if isinstance(value, Library) and not value.node)
                rows = [row for path in paths for row in self.rows_of_function(path)]
                yield from ((node, row) for row in rows if self.callees(call).paths != ["builtins.getattr"])

    def rows_of_function(self, path: str) -> list[Effect]:
        """A method that is taken from its class, as `list.sort` is, has the rows of the bound one."""
        owner, _, name = path.rpartition(".")
        is_method = self._catalog.has_exact(Effect, f"{owner}().{name}") and not self._catalog.has_exact(Effect, path)
        return self.rows(f"{owner}().{name}" if is_method else path)

    def _is_unbound(self, call: ast.Call) -> bool:
        """As in `dict.update(self, other)`."""
        return any(isinstance(item, LibraryTarget) and item.shift < 0 for item in self._inference.calls.callees(call))

    def is_immutable(self, node: ast.AST, tuples: frozenset[ast.AST] = frozenset()) -> bool:
        """Whether the value, and all that it holds, can never change."""
        for value in self._inference.values(node):
            if isinstance(value, Container) and isinstance(value.node, ast.Tuple):
                parts = [] if value.node in tuples else value.node.elts
                if not all(self.is_immutable(part, tuples | {value.node}) for part in parts):
                    return False
            elif isinstance(value, Container) and self._is_frozen_copy(value.node):
                continue
            elif not all(map(self.is_constant_type, self._of_value(value, {}))):
                return False
        return True

    def holds_numbers(self, collection: ast.AST) -> bool:
        return self._items(collection, {}) <= _NUMBERS

    def holds_sets(self, collection: ast.AST) -> bool:
        method = collection.func if isinstance(collection, ast.Call) else None
        if isinstance(method, ast.Attribute) and method.attr in ("values", "items"):
            collection = method.value
        elif isinstance(collection, ast.Call) and self.callees(collection).paths == ["builtins.map"]:
            return any(f"{path}()" in SETS for node in collection.args[:1] for path in self._inference.paths(node))
        return not SETS.isdisjoint(self._items(collection, {}, of_mapping=True))

    def _is_frozen_copy(self, node: ast.AST) -> bool:
        """`frozenset({1, 2})` or `tuple(range(3))`."""
        if not isinstance(node, ast.Call) or not {"builtins.tuple", "builtins.frozenset"} >= {
            *self.callees(node).paths
        }:
            return False
        return all(self.is_constant_type(kind) for source in node.args for kind in self._items(source, {}))

    def is_constant_type(self, kind: str) -> bool:
        if kind in (CODE, _NONE, "builtins.ellipsis()", "logging"):  # A logger's state is its library's.
            return True
        rows = self.rows(kind)
        # A path without a call, that a pure row names, is a library's function or class.
        return any(row.does is Does.CONSTANT or (row.does is Does.PURE and "(" not in kind) for row in rows)

    def _find_normal(self, path: str, last: bool = True) -> str:
        """`os.path.join().strip` is `builtins.str().strip`."""
        built, parts = "", re.findall(r"\(\)|\.?[^.(]+", path)
        for place, part in enumerate(parts, 1):
            rows = self._catalog.rows(Effect, built if part == "()" else built + part)
            if part != "()":
                is_object = (Does.CONSTANT, Does.READS)
                is_called = parts[place : place + 1] == ["()"] or (place == len(parts) and not last)
                has_own_row = place < len(parts) and self._catalog.has_exact(Effect, built + part + parts[place])
                rows = [row for row in rows if row.does in is_object and not is_called and not has_own_row]
                rows = [row for row in rows if row.does is Does.CONSTANT or row.items]
            built = next((row.result for row in rows if row.result), built + part)
            built = _SAME_METHODS.get(built, built)
        return built

    def _callees(self, call: ast.Call, seen: Seen) -> Callees:
        found, function = Callees(), call.func
        for callee in self._inference.calls.callees(call):
            if isinstance(callee, Target):
                found.targets.append(callee)
            elif isinstance(callee, LibraryTarget):
                found.paths.append(self._normal(callee.callee.path, last=False))
        values = self._inference.values(function)
        is_open = any(isinstance(value, Unknown) or self._is_opaque_callable(value) for value in values)
        if isinstance(function, ast.Attribute):
            owners = self._inference.values(function.value)
            plain = [value for value in owners if isinstance(value, Constant | Container | Unknown)]
            kinds = dict.fromkeys(kind for value in plain for kind in self._of_value(value, seen) if kind != _NONE)
            found.paths += (f"{kind if kind not in (CODE, INSTANCE) else UNKNOWN}.{function.attr}" for kind in kinds)
            is_open = is_open and (not kinds or any(isinstance(value, Instance) for value in owners))
            is_open = is_open and not (function.attr == "__init__" and self._is_super(function.value))
        if is_open:
            found.paths.append(UNKNOWN)
        found.paths = list(dict.fromkeys(found.paths))
        for path in found.paths:
            rows = self._applying(path, call)
            if not rows or path.startswith(UNKNOWN) or any(row.of == "code" for row in rows):
                found.unmodelled.append(path)
            if isinstance(function, ast.Attribute) and "(" in path and all(row.does is Does.LOCAL for row in rows):
                rows = rows + self.rows(f"{UNKNOWN}.{function.attr}")
            found.rows += rows
            found.possible += (row for row in self._catalog.rows(Effect, path) if self._may_apply(row, call))
        return found

    def _is_super(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and self._inference.calls.paths(node) == ["builtins.super"]

    def _is_opaque_callable(self, value: Value) -> bool:
        if isinstance(value, Partial):
            return any(isinstance(inner, Unknown) for inner in self._inference.values(value.node.args[0]))
        return isinstance(value, Instance) and not self._inference.classes.method(value.cls, "__call__")

    def _applying(self, path: str, call: ast.Call) -> list[Effect]:
        rows = [row for row in self._catalog.rows(Effect, path) if _has_conditions(row) and self._applies(row, call)]
        patterns = [(key, str(pattern)) for row in rows for key, each in row.only_if.items() for pattern in each]
        given = (
            value
            for key, _ in patterns
            for node in self.arguments(call, [key])
            for value in self._inference.values(node)
        )
        is_covered = all(
            isinstance(value, Constant) and any(fnmatchcase(str(value.value), pattern) for _, pattern in patterns)
            for value in given
        )
        return rows if rows and is_covered else [*rows, *self.rows(path)]

    def _may_apply(self, row: Effect, call: ast.Call) -> bool:
        if row.only_if and any(keyword.arg is None for keyword in call.keywords):
            return True
        values = (value for node in self.arguments(call, row.only_if) for value in self._inference.values(node))
        return not all(isinstance(value, Constant) for value in values)

    def _is_on_null_device(self, call: ast.Call) -> bool:
        is_opening = self._inference.calls.paths(call) == ["builtins.open"]
        paths = [value for node in given_to(call)[:1] if is_opening for value in self._inference.values(node)]
        return bool(paths) and all(path in _NULL_DEVICE for path in paths)

    def _applies(self, row: Effect, call: ast.Call) -> bool:
        if any(map(self.is_given, self.arguments(call, row.unless))) or (
            row.changes_files and self._is_on_null_device(call)
        ):
            return False
        given = [self._inference.values(node) for node in self.arguments(call, row.given)]
        # Only a claim of purity needs proof that the argument is not None.
        wanted = Constant | Container if row.does is Does.PURE else object
        if row.given and not any(all(isinstance(v, wanted) and v != Constant(None) for v in each) for each in given):
            return False
        for parameter, patterns in row.only_if.items():
            values = (value for node in self.arguments(call, [parameter]) for value in self._inference.values(node))
            texts = [str(value.value) for value in values if isinstance(value, Constant)]
            if not any(fnmatchcase(text, str(pattern)) for text in texts for pattern in patterns):
                return False
        return True

    def _types(self, node: ast.AST, seen: Seen) -> frozenset[str]:
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            return _once(seen, node, lambda: self._of_syntax(node, seen))
        return frozenset(kind for value in self._inference.values(node) for kind in self._of_value(value, seen))

    def _of_value(self, value: Value, seen: Seen) -> Iterable[str]:
        if isinstance(value, Constant):
            return [f"builtins.{type(value.value).__name__}()"]
        if isinstance(value, FunctionValue | ClassValue | ModuleValue):
            return [INSTANCE if isinstance(value, FunctionValue) and value.receiver else CODE]
        if isinstance(value, Library):
            if (call := value.node) and value.path.endswith("()"):
                return _once(seen, (call, value.path), lambda: self._results(call, [value.path[:-2]], seen))
            return [self._normal(value.path)]
        if isinstance(value, Container | Unknown):
            return _once(seen, value.node, lambda: self._of_syntax(value.node, seen))
        return [INSTANCE]

    def _results(self, call: ast.Call, paths: Iterable[str], seen: Seen) -> Iterator[str]:
        for path in paths:
            rows = self.rows(self._normal(path, last=False))
            if path == "functools.reduce" and any((SETS | _VIEWS) & self._items(each, seen) for each in call.args[1:2]):
                yield "builtins.set()"
            if any(row.gives == "number" for row in rows):
                kinds = {kind for node in call.args for kind in self._types(node, seen)}
                yield from kinds if kinds <= _NUMBERS else [UNKNOWN]
            elif path.startswith(UNKNOWN) or any(row.gives == "part" and not row.result for row in rows):
                yield UNKNOWN
            else:
                yield self._normal(path + "()")

    def _of_syntax(self, node: ast.AST, seen: Seen) -> Iterable[str]:
        """For what inference does not evaluate: operators, strings, and the methods and items of builtin values."""
        if type(node) in _DISPLAYS:
            return [_DISPLAYS[type(node)]]
        if isinstance(node, ast.Call):
            callees = self._callees(node, seen)
            if (
                callees.targets
                and not callees.paths
                and all(_gives_generator(each.function) for each in callees.targets)
            ):
                return [_DISPLAYS[ast.GeneratorExp]]
            return [UNKNOWN] if callees.targets or not callees.paths else self._results(node, callees.paths, seen)
        if isinstance(node, ast.UnaryOp):
            return ["builtins.bool()"] if isinstance(node.op, ast.Not) else self._types(node.operand, seen)
        if isinstance(node, ast.Compare):
            kinds = {kind for side in (node.left, *node.comparators) for kind in self._types(side, seen)}
            is_plain = isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot) or kinds <= {_STR, *_NUMBERS}
            return ["builtins.bool()" if is_plain else UNKNOWN]
        if isinstance(node, ast.BinOp):
            return _combined(self._types(node.left, seen), node.op, self._types(node.right, seen))
        if isinstance(node, ast.Subscript):
            return self._items(node.value, seen, of_mapping=True)
        if isinstance(node, ast.Attribute):
            owners = self._types(node.value, seen)
            return [self._normal(f"{kind}.{node.attr}") if "(" in kind else UNKNOWN for kind in owners]
        if isinstance(node, ast.arg):
            given = scope_of(node).function.args
            return [_DICT if node is given.kwarg else _TUPLE if node is given.vararg else UNKNOWN]
        if not isinstance(node, ast.Name):
            return [UNKNOWN]
        above = parent(node)
        if isinstance(above, ast.For | ast.comprehension) and above.target is node:
            return self._items(above.iter, seen)
        if isinstance(above, ast.AugAssign) and above.target is node:
            return self._types(above.value, seen) - _NUMBERS
        return [_STR if node.id in ("__file__", "__name__") and not variable_of(node).bindings else UNKNOWN]

    def _items(self, whole: ast.AST, seen: Seen, of_mapping: bool = False) -> frozenset[str]:
        return _once(seen, (whole, of_mapping), lambda: self._find_items(whole, seen, of_mapping))

    def _find_items(self, whole: ast.AST, seen: Seen, of_mapping: bool) -> Iterator[str]:
        for value in self._inference.values(whole):
            node = value.node if isinstance(value, Container | Unknown | Library) else None
            rows = self._callees(node, seen).rows if isinstance(node, ast.Call) else []
            if isinstance(value, Library) and not value.path.endswith("()"):
                rows = self.rows(self._normal(value.path, last=False))
            kinds = set(self._of_value(value, seen))
            if rows and all(row.items for row in rows):
                yield from (row.items for row in rows)
            elif kinds == {_STR}:
                yield _STR
            elif isinstance(value, Container) and (of_mapping or kinds != {_DICT}):
                parts = list(self._inference.items.of([value], None))
                yield from (kind for part in parts for kind in self._of_value(part, seen)) if parts else [UNKNOWN]
            else:
                yield UNKNOWN


def _once(seen: Seen, question: Hashable, work: Callable[[], Iterable[str]]) -> frozenset[str]:
    if question not in seen:
        seen[question] = frozenset()  # A value that depends on itself adds no type of its own.
        seen[question] = frozenset(work())
    return seen[question]


def library_of(path: str) -> str:
    return path.partition(".")[0].partition("(")[0]


def third_party(paths: Iterable[str]) -> Iterator[str]:
    names = ((path, library_of(path)) for path in paths)
    return (path for path, name in names if name.isidentifier() and name not in sys.stdlib_module_names)


def _gives_generator(function: Scope) -> bool:
    return isinstance(function.node, ast.FunctionDef) and function.is_generator and not function.node.decorator_list


def _has_conditions(row: Effect) -> bool:
    return bool(row.given or row.unless or row.only_if)


def _combined(left: frozenset[str], operator: ast.operator, right: frozenset[str]) -> Iterable[str]:
    if left == {_STR} and isinstance(operator, ast.Mod | ast.Add):
        return left
    if "pathlib.Path()" in left | right and isinstance(operator, ast.Div):
        return ["pathlib.Path()"]
    if _VIEWS & (left | right):
        return ["builtins.set()"]
    if "numpy.ndarray()" in left | right:
        return ["numpy.ndarray()"]
    return (left | right) - _NUMBERS or left | right
