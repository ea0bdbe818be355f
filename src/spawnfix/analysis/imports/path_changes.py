"""The folders that a file adds to `sys.path`, where the code alone decides them."""

from __future__ import annotations

import ast
import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePath

from spawnfix.analysis.imports.finder import Entry, Tier
from spawnfix.analysis.imports.layout import Layout
from spawnfix.syntax.imports import argument, record_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    ancestors,
    call_of,
    constant,
    defaults,
    module_of,
    own_scope,
    parent,
    positional,
    scope_of,
    start_of,
    statement_of,
    variable_of,
)

Arguments = Mapping[ast.AST, ast.expr]
ModuleOf = Callable[[ast.alias], Module | None]

_PATH_CLASSES = ("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "pathlib.WindowsPath")


class PathChanges:
    def __init__(self, layout: Layout, imported: ModuleOf, users: Callable[[Module], Iterable[Module]]) -> None:
        """`imported` gives the module that an import names, and `users` the files that import a module."""
        self._layout = layout
        self._imported = imported
        self._users = users

    def made_in(self, module: Module) -> Iterator[tuple[Module, Entry]]:
        """Each added folder, with the file that asks for it: this one, or one that calls its helper function."""
        # What is inserted last comes first.
        changes = sorted(_changes(module), key=lambda change: start_of(change[1]))
        inserted = [change for change in reversed(changes) if change[0] is Tier.INSERTED]
        for tier, added in dict.fromkeys(inserted + changes):
            yield from self._entries(tier, added, added, {})
            function = scope_of(added).node
            if isinstance(function, Def):
                for user in dict.fromkeys([module, *self._users(module)]):
                    calls = user.calls_of(function.name)
                    for call in sorted(calls, key=start_of, reverse=tier is Tier.INSERTED):
                        yield from self._entries(tier, added, call, _arguments(function, call))

    def _entries(self, tier: Tier, added: ast.expr, place: ast.AST, given: Arguments) -> Iterator[tuple[Module, Entry]]:
        module = module_of(place)
        is_top_level = scope_of(place) is module.scope
        earlier = [alias for alias in module.outer.imports if is_top_level and start_of(alias) < start_of(place)]
        # An import that may fail is often tried again after the change.
        records = [record_of(parent(alias), alias) for alias in earlier if parent(parent(alias)) is module.scope.node]
        imported = frozenset(record.module.partition(".")[0] for record in records if not record.level)
        # A relative path starts from the working folder, which is taken to be the file's or a project's around it.
        projects = [folder for folder in self._layout.upwards(module.folder) if folder in self._layout.projects]
        for start in dict.fromkeys([module.folder, *projects]):
            for path in _Evaluation(start, given, self._imported).paths(added):
                if folder := self._layout.folder_at(os.path.normpath(os.path.join(start, path))):
                    yield module, Entry(tier, folder, imported)


def _changes(module: Module) -> Iterator[tuple[Tier, ast.expr]]:
    """The expressions, each a folder or a list of folders, that are put on the path."""
    for adding in module.calls_of("addsitedir"):
        yield from ((Tier.APPENDED, folder) for folder in adding.args[:1])
    if not module.mentions(Mention.NAME.of("sys")) and not module.mentions(Mention.READ.of("sys")):
        return
    for path in filter(_is_sys_path, [*module.uses_of("path"), *module.attributes("path", Mention.SET)]):
        above = parent(path)
        statement = statement_of(path)
        if isinstance(above, ast.Attribute) and (call := call_of(above)) and call.args:
            if above.attr == "insert":
                yield Tier.INSERTED if constant(call.args[0]) in (0, 1) else Tier.APPENDED, call.args[-1]
            elif above.attr in ("append", "extend"):
                yield Tier.APPENDED, call.args[0]
        elif isinstance(statement, ast.AugAssign) and statement.target is path:
            yield Tier.APPENDED, statement.value
        elif isinstance(statement, ast.Assign) and (path in statement.targets or above in statement.targets):
            value = statement.value
            keeps_start = isinstance(value, ast.BinOp) and _is_sys_path(value.left)
            yield Tier.APPENDED if keeps_start else Tier.INSERTED, value


def _is_sys_path(node: ast.expr) -> bool:
    return _qualified(node) in ("sys.path", "os.sys.path")


def _qualified(node: ast.expr) -> str:
    """`os.path.join` for `osp.join`, and `str` for that builtin. Empty for what is neither imported nor built in."""
    if isinstance(node, ast.Attribute):
        return (owner := _qualified(node.value)) and f"{owner}.{node.attr}"
    if not isinstance(node, ast.Name):
        return ""
    bindings = variable_of(node).bindings
    for alias in bindings:
        if isinstance(alias, ast.alias):
            if isinstance(statement := parent(alias), ast.ImportFrom):
                return f"{statement.module}.{alias.name}"
            return alias.name if alias.asname else node.id
    return "" if bindings else node.id


def _arguments(function: Def, call: ast.Call) -> Arguments:
    names = positional(function)
    given = {name: argument(call, position, name.arg) for position, name in enumerate(names)}
    if function.args.vararg:
        given[function.args.vararg] = ast.Tuple(call.args[len(names) :], ast.Load())
    found = {**defaults(function), **{name: value for name, value in given.items() if value}}
    return dict(found.items())


class _Evaluation:
    """Paths as strings. A list stands for its items, and what cannot be evaluated for nothing."""

    def __init__(self, working_folder: str, given: Arguments, imported: ModuleOf) -> None:
        self._working_folder = working_folder
        self._given = dict(given)
        self._imported = imported
        self._known: dict[ast.AST, list[str]] = {}
        self._functions: dict[str, Callable[..., str]] = {
            **dict.fromkeys(("str", "os.fspath", "os.path.expanduser"), str),
            **dict.fromkeys(("os.path.abspath", "os.path.realpath"), self._absolute),
            **dict.fromkeys(("os.getcwd", "pathlib.Path.cwd"), self._absolute),
            **dict.fromkeys(_PATH_CLASSES, _join),
            "os.path.join": os.path.join,
            "os.path.dirname": os.path.dirname,
            "os.path.normpath": os.path.normpath,
        }
        self._methods: dict[str, Callable[..., str]] = {
            **dict.fromkeys(("resolve", "absolute"), self._absolute),
            **dict.fromkeys(("as_posix", "expanduser"), str),
            "joinpath": _join,
            "with_name": lambda path, name: _join(_parent(path), name),
            "format": str.format,
        }

    def paths(self, node: ast.AST) -> list[str]:
        if node not in self._known:
            self._known[node] = []
            self._known[node] = list(dict.fromkeys(self._evaluate(node)))
        return self._known[node]

    def _absolute(self, path: str = "") -> str:
        return os.path.normpath(os.path.join(self._working_folder, path))

    def _apply(self, function: Callable[..., str], *operands: ast.AST) -> Iterator[str]:
        for values in itertools.product(*map(self.paths, operands)):
            with contextlib.suppress(TypeError, ValueError, LookupError, AttributeError):  # The program would fail too.
                yield function(*values)

    def _any(self, nodes: Iterable[ast.AST]) -> Iterable[str]:
        return [path for node in nodes for path in self.paths(node)]

    def _evaluate(self, node: ast.AST) -> Iterable[str]:
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id="__file__"):
                return [str(module_of(node).path)]
            case ast.Name():
                return self._any(_reaching(node, variable_of(node).bindings) if _is_load(node) else _assigned(node))
            case ast.arg() if node in self._given:
                return self.paths(self._given[node])
            case ast.alias(name=name) if source := self._imported(node):
                return self._any(source.global_variable(name).bindings[-1:])
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.BoolOp(values=parts):
                return self._any(parts)
            case ast.IfExp():
                return self._any([node.body, node.orelse])
            case ast.Starred(value=inner) | ast.FormattedValue(value=inner) | ast.ListComp(elt=inner):
                return self.paths(inner)
            case ast.GeneratorExp(elt=inner):
                return self.paths(inner)
            case ast.JoinedStr(values=parts):
                return self._apply(lambda *texts: "".join(texts), *parts)
            case ast.BinOp(op=ast.Div()):
                return self._apply(_join, node.left, node.right)
            case ast.BinOp(op=ast.Mod()):
                values = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
                return self._apply(lambda text, *rest: text % rest, node.left, *values)
            case ast.BinOp(op=ast.Add()):
                sides = [node.left, node.right]
                is_list = any(isinstance(side, ast.List) or _is_sys_path(side) for side in sides)
                return self._any(sides) if is_list else self._apply(str.__add__, *sides)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._item(node.value, constant(node.slice))
            case ast.Call():
                return self._call(node)
        return ()

    def _attribute(self, node: ast.Attribute) -> Iterable[str]:
        if node.attr == "parent":
            return self._apply(_parent, node.value)
        name = _qualified(node).replace("os.path.", "os.")
        if text := {"os.pardir": os.pardir, "os.curdir": os.curdir, "os.sep": os.sep}.get(name):
            return [text]
        return self._any(self._definitions(node))

    def _definitions(self, node: ast.expr) -> list[ast.AST]:
        """The bindings of `name` or `module.name`, followed through one import."""
        owner = node.value if isinstance(node, ast.Attribute) else node
        found: list[ast.AST] = []
        for binding in variable_of(owner).bindings if isinstance(owner, ast.Name) else ():
            if isinstance(binding, ast.alias) and (source := self._imported(binding)):
                name = node.attr if isinstance(node, ast.Attribute) else binding.name
                found += source.global_variable(name).bindings[-1:]
            elif owner is node:
                found.append(binding)
        return found

    def _item(self, owner: ast.expr, index: object) -> Iterable[str]:
        if isinstance(owner, ast.Attribute) and owner.attr == "parents" and isinstance(index, int):
            return self._apply(lambda path: str(PurePath(path).parents[index]), owner.value)
        if index == 0 and isinstance(owner, ast.Call) and _qualified(owner.func) == "os.path.split":
            return self._apply(os.path.dirname, *owner.args)
        if index == 0 and _qualified(owner) in ("sys.path", "sys.argv"):
            module = module_of(owner)
            return [module.folder if _is_sys_path(owner) else str(module.path)]
        return ()

    def _call(self, call: ast.Call) -> Iterable[str]:
        name = _qualified(call.func)
        if name in self._functions:
            return self._apply(self._functions[name], *call.args)
        if name in ("os.getenv", "os.environ.get"):
            return self._any(call.args[1:])
        if name in ("inspect.getfile", "inspect.getsourcefile"):  # as in getfile(currentframe())
            return [str(module_of(call).path)]
        if isinstance(call.func, ast.Attribute) and call.func.attr in self._methods:
            return self._apply(self._methods[call.func.attr], call.func.value, *call.args)
        functions = [function for function in self._definitions(call.func) if isinstance(function, Def)]
        return self._any(value for function in functions for value in own_scope(function).returns)


def _join(*parts: str) -> str:
    return str(PurePath(*parts))


def _parent(path: str) -> str:
    return str(PurePath(path).parent)


def _is_load(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Load)


def _assigned(target: ast.Name) -> list[ast.AST]:
    above = parent(target)
    if isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr) and above.value:
        return [above.value]
    return [above.iter] if isinstance(above, ast.For | ast.comprehension) else []


def _reaching(load: ast.Name, bindings: list[ast.AST]) -> list[ast.AST]:
    """Within one scope, the bindings above a read, back to the last one that is sure to have run."""
    statement = statement_of(load)
    above = [node for node in bindings if scope_of(node) is scope_of(load) and start_of(node) < start_of(statement)]
    around = set(ancestors(load))
    found = []
    for binding in sorted(above, key=start_of, reverse=True):
        found.append(binding)
        if parent(statement_of(binding)) in around:
            break
    return found or bindings
