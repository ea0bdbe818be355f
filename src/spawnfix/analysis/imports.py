"""What `import x` means from each file."""

from __future__ import annotations

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Set

from spawnfix.analysis.program import Program
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of, parent


class Imports:
    """A module or package is identified by its *stem*: its path without `.py` or `/__init__.py`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._root = str(program.workspace.root)
        self._stems: dict[str, Module] = {}
        self._folders: set[str] = set()
        self._packages: set[str] = set()
        for module in program.modules.values():
            if module.path.suffix in (".py", ".pyw"):
                self._register(module)
        self._top_level: dict[str, list[str]] = defaultdict(list)
        for stem in self._stems:
            if os.path.dirname(stem) not in self._packages:
                self._top_level[os.path.basename(stem)].append(stem)
        self._found: dict[tuple[str, str], str | None] = {}
        self._sources: dict[ast.ImportFrom, str | None] = {}

    def _register(self, module: Module) -> None:
        stem = self.stem(module)
        if module.path.stem == "__init__":
            self._packages.add(stem)
            self._stems[stem] = module
        self._stems.setdefault(stem, module)
        folder = os.path.dirname(stem)
        while folder not in self._folders and len(folder) >= len(self._root):
            self._folders.add(folder)
            folder = os.path.dirname(folder)

    @staticmethod
    def stem(module: Module) -> str:
        return module.folder if module.path.stem == "__init__" else os.path.splitext(module.path)[0]

    def module_at(self, stem: str) -> Module | None:
        return self._stems.get(stem)

    def submodule(self, stem: str, name: str) -> str | None:
        below = os.path.join(stem, name)
        return below if below in self._stems or below in self._folders else None

    def in_package(self, module: Module) -> bool:
        return module.folder in self._packages

    def imported_stem(self, alias: ast.alias) -> str | None:
        """The project's module that `import a.b` or `from a.b import ...` names; None for a library's."""
        statement = parent(alias)
        if not isinstance(statement, ast.ImportFrom):
            return self.find(alias.name, module_of(alias))
        if statement not in self._sources:
            self._sources[statement] = self._source_of(statement, module_of(alias))
        return self._sources[statement]

    def _source_of(self, statement: ast.ImportFrom, module: Module) -> str | None:
        if not statement.level:
            return self.find(statement.module or "", module)
        stem = str(module.path)
        for _ in range(statement.level):
            stem = os.path.dirname(stem)
        return self._descend(stem, statement.module.split(".") if statement.module else [])

    def find(self, dotted: str, importer: Module) -> str | None:
        key = (dotted, importer.folder)
        if key not in self._found:
            top, *rest = dotted.split(".")
            found = (self._descend(stem, rest) for stem in self._candidates(top, key[1]))
            self._found[key] = next(filter(None, found), None)
        return self._found[key]

    def _descend(self, stem: str | None, names: list[str]) -> str | None:
        for name in names:
            stem = stem and self.submodule(stem, name)
        return stem

    def _candidates(self, top: str, folder: str) -> Iterator[str]:
        """Where a top-level name may live, likeliest first. `sys.path` is unknown, so nearness stands in for it."""
        if top in sys.stdlib_module_names:
            return
        folders = [folder]
        while len(folders[-1]) >= len(self._root) and os.path.dirname(folders[-1]) != folders[-1]:
            folders.append(os.path.dirname(folders[-1]))
        outside = [folder for folder in folders if folder not in self._packages] + [os.path.join(self._root, "src")]
        yield from (stem for folder in outside if (stem := os.path.join(folder, top)) in self._stems)
        if top in self._program.catalog.libraries:
            return
        yield from filter(None, (self.submodule(folder, top) for folder in outside + folders))
        if len(self._top_level.get(top, ())) == 1:
            yield self._top_level[top][0]

    def importers(self, module: Module) -> Iterator[ast.alias]:
        stem = self.stem(module)
        name = os.path.basename(stem)
        for other in self._program.mentioning(Mention.NAME.of(name)):
            for alias in other.imports_with(Mention.NAME.of(name)):
                source = self.imported_stem(alias)
                if other is not module and source and stem in (source, os.path.join(source, alias.name)):
                    yield alias

    def related(self, module: Module) -> Set[Module]:
        """The files that may run in one program with this one, itself included. No other can bear on its findings."""
        return self._program.modules.values()  # type: ignore[return-value]
