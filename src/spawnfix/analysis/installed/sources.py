"""Finds the definition that an access path names, through a package's imports, and parses only the files on the way."""

from __future__ import annotations

import ast
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spawnfix.project.environment import Environment
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Def, Definition, decorator_names, targets_of

Stamp = list[int]
_EMPTY_BASES = ("object", "Generic", "Protocol", "ABC")


def stamp_of(path: str | Path) -> Stamp:
    """It changes whenever the file does, or the list of the folder's entries."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_mtime_ns, status.st_size]


@dataclass(eq=False)
class File:
    name: str
    path: Path
    bindings: dict[str, list[Definition | str | None]] = field(default_factory=dict)
    """For each global: a definition, the access path that it is bound to, or None for any other value."""
    stars: list[str] = field(default_factory=list)

    def imported(self, statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        """Each name that the statement binds, with its access path."""
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                top = alias.name.partition(".")[0]
                yield alias.asname or top, alias.name if alias.asname else top
            else:
                package = self.name.split(".") + ["__init__"] * (self.path.stem == "__init__")
                parts = [*(package[: -statement.level] if statement.level else ()), statement.module, alias.name]
                yield alias.asname or alias.name, ".".join(filter(None, parts))

    def path_of(self, node: ast.expr) -> str | None:
        """The access path of a dotted name that starts at one of its globals."""
        if isinstance(node, ast.Attribute):
            return (owner := self.path_of(node.value)) and f"{owner}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        first = next(iter(self.bindings.get(node.id, ())), None)
        return first if isinstance(first, str) else f"{self.name}.{node.id}"

    def bind(self, statements: Iterable[ast.AST]) -> None:
        for statement in statements:
            if isinstance(statement, Definition):
                if "overload" not in decorator_names(statement):
                    self.bindings.setdefault(statement.name, []).append(statement)
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                for name, path in self.imported(statement):
                    if name == "*":
                        self.stars.append(path.removesuffix(".*"))
                    else:
                        self.bindings.setdefault(name, []).append(path)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                value = self.path_of(statement.value) if statement.value else None
                for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                    self.bindings.setdefault(getattr(target, "id", ""), []).append(value)
            elif isinstance(statement, ast.If | ast.Try | ast.With | ast.ExceptHandler):
                self.bind(ast.iter_child_nodes(statement))


class Defined(NamedTuple):
    file: File
    node: Definition


Found = File | Defined | None
"""None stands for something that is there, but has no source to read."""


class Sources:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._files: dict[str, File | None] = {}
        self._open: set[tuple[File, str]] = set()
        self.stamps: dict[str, Stamp] = {str(folder): stamp_of(folder) for folder in environment.folders}
        """Of all that the answers so far depend on."""

    def file(self, name: str) -> File | None:
        if name not in self._files:
            path = self._environment.file_of(name)
            if path:
                self.stamps[str(path)] = stamp_of(path)
            self._files[name] = _read(name, path, *self.stamps[str(path)]) if path else None
        return self._files[name]

    def find(self, path: str) -> list[Found]:
        """All that it may name; nothing if it does not exist. An instance is represented by its class."""
        top, *names = path.replace("()", ".()").split(".")
        found: list[Found] = list(filter(None, [self.file(top)]))
        for name in names:
            found = list(dict.fromkeys(member for owner in found for member in self._members(owner, name)))
        return found

    def _members(self, owner: Found, name: str) -> list[Found]:
        if isinstance(owner, File):
            return self._globals(owner, name)
        if not owner or not isinstance(owner.node, ast.ClassDef):
            return [None]
        return [owner] if name == "()" else self.member(owner, name)

    def _globals(self, file: File, name: str) -> list[Found]:
        """`from .a import a` in a package asks for `a` while it is being looked up, and then means the module."""
        submodule = (
            self.file(f"{file.name}.{name}") if name not in file.bindings or (file, name) in self._open else None
        )
        if submodule or (file, name) in self._open:
            return list(filter(None, [submodule]))
        self._open.add((file, name))
        try:
            if name in file.bindings:
                return [found for binding in file.bindings[name] for found in self._bound(file, binding)]
            return next(filter(None, (self.find(f"{star}.{name}") for star in reversed(file.stars))), [])
        finally:
            self._open.remove((file, name))

    def _bound(self, file: File, binding: Definition | str | None) -> list[Found]:
        if not isinstance(binding, str):
            return [Defined(file, binding) if binding else None]
        # A package may bind a submodule's name to something else, which an import from that submodule does not see.
        module, _, name = binding.rpartition(".")
        source = self.file(module) if module else None
        return (self._globals(source, name) if source else self.find(binding)) or [None]

    def member(self, cls: Defined, name: str) -> list[Found]:
        lineage = self.lineage(cls)
        for base in filter(None, lineage):
            for statement in reversed(base.node.body):
                if isinstance(statement, Def) and statement.name == name:
                    return [Defined(base.file, statement)]
                if name in map(last_name, targets_of(statement)):
                    return [None]
        return [None] if None in lineage else []

    def lineage(self, cls: Defined) -> list[Defined | None]:
        """The class and its bases, nearest first. None stands for a base that cannot be read."""
        found: list[Defined | None] = [cls]
        for member in filter(None, found):
            for path in base_paths(member):
                bases = [base if isinstance(base, Defined) else None for base in self.find(path)] or [None]
                found += [base for base in bases if base not in found]
        return found


def base_paths(cls: Defined) -> list[str]:
    bases = (base.value if isinstance(base, ast.Subscript) else base for base in getattr(cls.node, "bases", ()))
    return [cls.file.path_of(base) or "?" for base in bases if last_name(base) not in _EMPTY_BASES]


@functools.lru_cache(maxsize=256)
def _read(name: str, path: Path, *stamp: int) -> File:
    """Each round of `apply` asks again. A folder, or a file that cannot be read or parsed, binds nothing."""
    file = File(name, path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            file.bind(ast.parse(path.read_bytes()).body)
    except (OSError, SyntaxError, ValueError, RecursionError):
        file.bindings.clear()
    return file
