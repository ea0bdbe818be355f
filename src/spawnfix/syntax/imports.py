"""What one file says about the modules that it loads. It is cached, so the import graph needs no parsing."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

_BY_NAME = {"import_module": "name", "__import__": "name", "run_module": "mod_name"}
_BY_PATH = {"run_path": (0, "path_name"), "spec_from_file_location": (1, "location")}
_BY_PATH |= {"SourceFileLoader": (1, "path"), "load_source": (1, "pathname")}
LOADERS = (*_BY_NAME, *_BY_PATH)
"""The standard library's functions that load a module."""

_DOTTED_STRING = re.compile(r"""["']([^\W\d]\w*(?:[.:][^\W\d]\w*)+)["']""")
_PATH_CHANGE = re.compile(r"\bpath\s*(?:\.\s*(?:insert|append|extend)\b|\+=)|sys\.path\s*[=\[]|addsitedir")
_MAIN_TEST = re.compile(r"""__name__\s*(?:[=!]=|in)[\s(\[]*["']__main__|__main__["']\s*[=!]=\s*__name__""")
_PLACEHOLDER = re.compile(r"[%{]")


class How(IntEnum):
    STATEMENT = 0
    CALL = 1
    """`import_module("a.b")`"""
    PREFIX = 2
    """`import_module(f"a.{name}")`: any module below `a`, or with no literal part any module at all."""
    FILE = 3
    """`run_path(join(here, "b.py"))`: the record has the file's name, `b`."""
    STRING = 4
    """`"a.b.C"`, which a framework may import."""


class Import(NamedTuple):
    how: How
    level: int
    module: str
    names: tuple[str, ...] = ()
    """Those after `from module import`."""


class ImportRecords(NamedTuple):
    imports: tuple[Import, ...]
    may_change_path: bool
    tests_main: bool

    @classmethod
    def from_plain(cls, plain: list[Any]) -> ImportRecords:
        kinds = list(How)
        imports = (Import(kinds[how], level, module, tuple(names)) for how, level, module, names in plain[0])
        return cls(tuple(imports), *plain[1:])


def read_imports(tree: ast.Module, text: str) -> ImportRecords:
    imports = [record for statement in _import_statements(tree) for record in _of_statement(statement)]
    if any(name in text for name in LOADERS):
        imports += (record for _, record in loading_calls(list(ast.walk(tree))))
    imports += (Import(How.STRING, 0, name.replace(":", ".")) for name in _DOTTED_STRING.findall(text))
    may_change_path = ("sys" in text or "addsitedir" in text) and _PATH_CHANGE.search(text) is not None
    return ImportRecords(tuple(dict.fromkeys(imports)), may_change_path, _MAIN_TEST.search(text) is not None)


def record_of(statement: ast.AST | None, alias: ast.alias) -> Import:
    if isinstance(statement, ast.ImportFrom):
        names = tuple(name.name for name in statement.names)
        return Import(How.STATEMENT, statement.level, statement.module or "", names)
    return Import(How.STATEMENT, 0, alias.name)


def loading_calls(nodes: list[ast.AST]) -> Iterator[tuple[ast.Call, Import]]:
    """The calls of `LOADERS` among all of a file's nodes."""
    renamed = {node.asname: node.name for node in nodes if isinstance(node, ast.alias) and node.name in LOADERS}
    for call in nodes:
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name | ast.Attribute):
            name = call.func.attr if isinstance(call.func, ast.Attribute) else renamed.get(call.func.id, call.func.id)
            if name in _BY_NAME:
                yield call, _by_name(call, name)
            elif name in _BY_PATH:
                yield call, _by_path(argument(call, *_BY_PATH[name]))


def argument(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    if position < len(call.args):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg == keyword), None)


def _import_statements(tree: ast.Module) -> Iterator[ast.Import | ast.ImportFrom]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield node
        elif hasattr(node, "body") or hasattr(node, "cases"):
            for field in ("finalbody", "orelse", "handlers", "cases", "body"):
                pending += reversed(getattr(node, field, ()))


def _of_statement(statement: ast.Import | ast.ImportFrom) -> list[Import]:
    aliases = statement.names if isinstance(statement, ast.Import) else statement.names[:1]
    return [record_of(statement, alias) for alias in aliases]


def _by_name(call: ast.Call, loader: str) -> Import:
    given = argument(call, 0, _BY_NAME[loader])
    name, how = _literal_start(given), How.CALL
    dotted = name.lstrip(".")
    level = len(name) - len(dotted)
    if not isinstance(given, ast.Constant):
        dotted, how = dotted.rpartition(".")[0], How.PREFIX
    package = argument(call, 1, "package")
    if level and isinstance(package, ast.Constant):
        parts = str(package.value).split(".")
        return Import(how, 0, ".".join(filter(None, [*parts[: len(parts) - level + 1], dotted])))
    listed = argument(call, 3, "fromlist")
    names = map(_literal_start, listed.elts if isinstance(listed, ast.List | ast.Tuple) else ())
    return Import(how, level, dotted, tuple(filter(None, names)))


def _literal_start(node: ast.AST | None) -> str:
    """`a.` for `f"a.{x}"`, `"a." + x`, `"a.%s" % x` and `"a.{}".format(x)`."""
    while True:
        if isinstance(node, ast.JoinedStr) and node.values:
            node = node.values[0]
        elif isinstance(node, ast.BinOp):
            node = node.left
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
            node = node.func.value
        else:
            return _PLACEHOLDER.split(str(node.value))[0] if isinstance(node, ast.Constant) else ""


def _by_path(path: ast.expr | None) -> Import:
    for node in ast.walk(path) if path else ():
        if isinstance(node, ast.Constant) and (match := re.search(r"(?:^|[/\\])([\w-]+)\.py$", str(node.value))):
            return Import(How.FILE, 0, match[1])
    return Import(How.PREFIX, 0, "")
