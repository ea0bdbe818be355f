"""The statements of a running function, by line."""

import _ast
import io
import warnings

from .. import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

ADDERS = frozenset(["append", "appendleft", "extend", "insert", "add", "update", "setdefault", "remove", "discard"])
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_DEFINITIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef, _ast.Lambda)

_files: "dict[str, dict[tuple[str, int], list[tuple[Any, str]]]]" = {}
"""By file, name and first line: each definition, with the class around it."""


class Function:
    def __init__(self, code: "CodeType", nodes: "list[Any]", owner: str) -> None:
        self.code = code
        self.locals = frozenset([*code.co_varnames, *code.co_cellvars, *code.co_freevars])
        self.lines: dict[int, list[Any]] = {}
        self.names: set[str] = set()
        """The globals that it names."""
        self.filled: set[str] = set()
        """The dotted names that it assigns, or to which it adds items."""
        self._prefix = "_" + owner.lstrip("_") if owner else ""
        for node in nodes:
            self._index(node.body if type(node.body) is list else [_ast.Return(node.body, lineno=node.body.lineno)], 0)

    def mangled(self, name: str) -> str:
        return self._prefix + name if name.startswith("__") and not name.endswith("__") else name

    def _index(self, statements: "list[Any]", header: int) -> None:
        """A statement on the line of its `if` belongs to that one."""
        for statement in statements:
            if isinstance(statement, (*_DEFINITIONS, _ast.ClassDef)):
                continue
            head = [statement, *(node for part in head_of(statement) for node in walk(part))]
            lines = {node.lineno for node in head if hasattr(node, "lineno")}
            for line in lines - {header} if isinstance(statement, _ast.stmt) else ():
                self.lines.setdefault(line, []).append(statement)
            for node in head:
                self._note(node)
            for block in _BLOCKS:
                self._index(getattr(statement, block, []), max(lines, default=0) * isinstance(statement, _ast.If))

    def _note(self, node: "Any") -> None:
        if isinstance(node, _ast.Name) and node.id not in self.locals:
            self.names.add(node.id)
        if isinstance(getattr(node, "ctx", None), _ast.Store):
            self.filled.add(dotted(node))
        elif isinstance(node, _ast.Attribute) and node.attr in ADDERS:
            self.filled.add(dotted(node.value))


def function_of(code: "CodeType") -> "Function | None":
    """None for a module, a class's body or a comprehension, and where there is no source."""
    if code.co_name.startswith("<") and code.co_name != "<lambda>":
        return None
    if code.co_filename not in _files:
        _files[code.co_filename] = {}
        _add_definitions(_parse(code.co_filename), "", _files[code.co_filename])
    found = _files[code.co_filename].get((code.co_name, code.co_firstlineno), [])
    if len(found) > 1:  # lambdas on one line
        known = {*code.co_names, *code.co_varnames, *code.co_freevars, *code.co_cellvars}
        found = [each for each in found if {node.id for node in walk(each[0]) if type(node) is _ast.Name} <= known]
    return Function(code, [node for node, _ in found], found[0][1]) if found else None


def children(node: "Any", skipped: "tuple[str, ...]" = ()) -> "Iterator[Any]":
    for field in node._fields:
        value = getattr(node, field, None) if field not in skipped else None
        yield from (each for each in (value if type(value) is list else [value]) if isinstance(each, _ast.AST))


def head_of(statement: "Any") -> "Iterator[Any]":
    return children(statement, _BLOCKS)


def walk(node: "Any") -> "Iterator[Any]":
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(children(node))


def dotted(node: "Any") -> str:
    """`self.table` for `self.table[key]`."""
    if isinstance(node, _ast.Subscript):
        return dotted(node.value)
    if isinstance(node, _ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, _ast.Name) else "?"


def _parse(file: str) -> "Any":
    try:
        with io.FileIO(events.absolute(file)) as source, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The program has had its SyntaxWarning already.
            return compile(source.readall(), file, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return _ast.Pass()


def _add_definitions(tree: "Any", owner: str, found: "dict[tuple[str, int], list[tuple[Any, str]]]") -> None:
    pending = [tree]
    while pending:
        for node in children(pending.pop()):
            if isinstance(node, _ast.ClassDef):
                _add_definitions(node, node.name, found)
                continue
            pending.append(node)
            if isinstance(node, _DEFINITIONS):
                line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                found.setdefault((getattr(node, "name", "<lambda>"), line), []).append((node, owner))
