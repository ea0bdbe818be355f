"""The project's files and folders as an import sees them.

A module or package is identified by its *stem*: its path without `.py` or `/__init__.py`. The stem of a namespace
package with several portions is all of their paths.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from spawnfix.analysis.program import Program
from spawnfix.project.workspace import list_sources
from spawnfix.syntax.module import Module

_BETWEEN_PORTIONS = "\0"
_INIT = os.sep + "__init__"


def stem_of(path: str) -> str:
    return os.path.splitext(path)[0].removesuffix(_INIT)


def namespace(portions: Iterable[str]) -> str:
    return _BETWEEN_PORTIONS.join(dict.fromkeys(portions))


class Layout:
    def __init__(self, program: Program) -> None:
        self._program = program
        workspace = program.workspace
        self.root = str(workspace.root)
        self.projects = {self.root, *workspace.projects}
        self.modules: dict[str, Module] = {}
        self.unread: dict[str, tuple[str, str]] = {}
        """The path and the cause, by stem."""
        self.packages: set[str] = set()
        self._children: dict[str, dict[str, str]] = defaultdict(dict)
        self._unopened: dict[str, str] = {}
        for module in program.modules.values():
            path = str(module.path)
            if (stem := self._add_file(path)) and (stem not in self.modules or module.path.stem == "__init__"):
                self.modules[stem] = module
        for file, unread in workspace.unread.items():
            self._add_unread(str(file), unread.cause)
        for path, cause in workspace.skipped.items():
            self._add_skipped(path, cause)
        for link, target in workspace.links.items():
            self._add(link.removesuffix(".py"), stem_of(target) if link.endswith(".py") else target)
            if link.endswith(_INIT + ".py"):
                self.packages.add(os.path.dirname(link))

    @property
    def inputs(self) -> object:
        """All that it is made from. What the files say is no part of that."""
        workspace = self._program.workspace
        files = [*self._program.modules], [*workspace.unread], workspace.skipped, workspace.links
        return self.projects, self._program.catalog.libraries, files

    @property
    def opened(self) -> list[str]:
        """The skipped folders that an import has led into."""
        return list(self._program.listed)

    def _add(self, path: str, stem: str) -> None:
        while True:
            folder, name = os.path.split(path)
            is_known = folder in self._children
            self._children[folder].setdefault(name, stem)
            if is_known or len(folder) < len(self.root) or folder == path:
                return
            path = stem = folder

    def _add_file(self, path: str) -> str | None:
        if not path.endswith((".py", ".pyw")):
            return None
        stem = stem_of(path)
        self._add(stem, stem)
        if os.path.dirname(path) == stem:
            self.packages.add(stem)
            self._children[stem]["__init__"] = stem  # for `from .__init__ import x`
        return stem

    def _add_unread(self, path: str, cause: str) -> None:
        if (stem := self._add_file(path)) and stem not in self.modules:
            self.unread.setdefault(stem, (path, cause))

    def _add_skipped(self, path: str, cause: str) -> None:
        if path.endswith(os.sep):
            folder = os.path.dirname(path)
            self._add(folder, folder)
            self._unopened[folder] = cause
        else:
            self._add_unread(path, cause)

    def children(self, folder: str) -> dict[str, str]:
        """The stems of the modules and folders in a folder, by name."""
        if folder in self._unopened:  # A skipped folder may be huge, so it is listed only if an import leads there.
            cause = self._unopened.pop(folder)
            self._program.listed[folder] = list_sources(folder)
            for path in self._program.listed[folder]:
                self._add_skipped(path, cause)
        return self._children.get(folder, {})

    def is_regular(self, stem: str) -> bool:
        """Whether it has a file, unlike a namespace package."""
        self.children(stem)
        return stem in self.modules or stem in self.unread or stem in self.packages

    def submodule(self, stem: str, name: str) -> str | None:
        if _BETWEEN_PORTIONS not in stem:
            return self.children(stem).get(name)
        found = [below for portion in stem.split(_BETWEEN_PORTIONS) if (below := self.children(portion).get(name))]
        return next(filter(self.is_regular, found), namespace(found) or None)

    def descend(self, stem: str, names: Iterable[str]) -> tuple[str, ...]:
        """The stem, and those of `stem.a`, `stem.a.b` and so on as far as they exist."""
        chain = [stem]
        for name in names:
            if not (below := self.submodule(chain[-1], name)):
                break
            chain.append(below)
        return tuple(chain)

    def folder_at(self, path: str) -> str | None:
        """The name under which a folder's files are known, which differs if the path goes through a link."""
        if path in self._children and path not in self._unopened:
            return path
        if not path.startswith(os.path.join(self.root, "")):
            return None
        names = path[len(self.root) :].lstrip(os.sep).split(os.sep)
        chain = self.descend(self.root, names)
        return chain[-1] if len(chain) > len(names) else None

    def members(self, stem: str) -> list[Module]:
        """The modules that lie directly in a package."""
        below = (child for portion in stem.split(_BETWEEN_PORTIONS) for child in self.children(portion).values())
        return [self.modules[child] for child in below if child in self.modules]

    def below(self, stem: str) -> list[Module]:
        prefixes = tuple(os.path.join(portion, "") for portion in stem.split(_BETWEEN_PORTIONS))
        return [module for known, module in self.modules.items() if (known + os.sep).startswith(prefixes)]

    def upwards(self, folder: str) -> Iterator[str]:
        """The folder and those above it, up to the root, or to its parent if the root is a package."""
        yield folder
        while (len(folder) > len(self.root) or folder in self.packages) and os.path.dirname(folder) != folder:
            folder = os.path.dirname(folder)
            yield folder

    def top_package(self, folder: str) -> str | None:
        """The outermost of the packages that directly hold each other around this folder."""
        top = None
        for above in self.upwards(folder):
            if above not in self.packages:
                break
            top = above
        return top

    def project_of(self, folder: str) -> str:
        return next((above for above in self.upwards(folder) if above in self.projects), self.root)

    def source_folders(self, project: str) -> list[str]:
        """Where an installed project's packages may lie."""
        return [project, os.path.join(project, "src")]

    @cached_property
    def top_level(self) -> dict[str, list[str]]:
        """For each name, the folders outside packages that hold it."""
        found = defaultdict(list)
        for folder, children in sorted(self._children.items()):
            if not any(above in self.packages and above != self.root for above in self.upwards(folder)):
                for name in children:
                    found[name].append(folder)
        return dict(found)
