"""Finds a module on a search path, in Python's order."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Set
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from spawnfix.analysis.imports.layout import Layout, namespace
from spawnfix.syntax.imports import How, Import
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module

_LOADED_AT_START = frozenset(
    {"__main__", "abc", "atexit", "builtins", "codecs", "encodings", "errno", "gc", "io", "itertools", "marshal"}
    | {"os", "site", "stat", "sys", "time"}
)
"""Built in, or imported before the script starts, so that no file can take their names."""


class Tier(IntEnum):
    """The parts of a search path, in order. The standard library comes after `SCRIPT`."""

    INSERTED = 0
    SCRIPT = 1
    APPENDED = 2
    ASSUMED = 3
    """The working folder, `PYTHONPATH` or an installed copy of the project: the folders around the script."""
    BESIDE = 4
    """The folder of a file that lies in a package and may yet be run by its path. Known libraries come first."""


class Entry(NamedTuple):
    tier: Tier
    folder: str
    too_late_for: frozenset[str] = frozenset()
    """The names that were imported before it was added."""


SearchPath = tuple[Entry, ...]


class Found(NamedTuple):
    """What an import may mean. A *chain* has the stems of `a`, `a.b` and `a.b.c`, as far as those exist."""

    best: tuple[str, ...] = ()
    """Empty for a library's module, and where nothing decides between the candidates."""
    chains: tuple[tuple[str, ...], ...] = ()
    is_guess: bool = False


class Finder:
    def __init__(self, layout: Layout, libraries: Set[str]) -> None:
        self._layout = layout
        self._libraries = libraries
        self._installable = {folder for project in layout.projects for folder in layout.source_folders(project)}
        self._surroundings = cache(self._surroundings_of)
        self.relative = cache(self._relative)
        self.absolute = cache(self._absolute)
        self.elsewhere = cache(self._elsewhere)

    def path_as_main(self, module: Module) -> SearchPath:
        """The search path of a program that starts with this file, before any change."""
        layout, records = self._layout, module.index.imports
        package, around = self._surroundings(module.folder)
        statements = [record for record in records.imports if record.how is How.STATEMENT]
        is_relative = any(record.level for record in statements)
        if module.is_notebook or not (package or is_relative):
            return (Entry(Tier.SCRIPT, module.folder), *around)
        tops = {record.module.partition(".")[0] for record in statements if not record.level}
        if records.tests_main and not is_relative and os.path.basename(package or "") not in tops:
            return (Entry(Tier.APPENDED, module.folder), *around)
        siblings = layout.children(module.folder).keys() - sys.stdlib_module_names
        if module.path.stem != "__init__" and (records.tests_main or not is_relative) and siblings & tops:
            return (*around, Entry(Tier.BESIDE, module.folder))
        return around

    def _surroundings_of(self, folder: str) -> tuple[str | None, SearchPath]:
        """The top package around a folder, and the part of the path that is assumed there."""
        layout, path = self._layout, []
        for above in layout.upwards(folder):
            if above not in layout.packages:
                path.append(Entry(Tier.ASSUMED, above))
            elif above in layout.projects:  # A stray __init__.py does not stop it being the working folder.
                path.append(Entry(Tier.BESIDE, above))
            if above in layout.projects:
                path.append(Entry(Tier.ASSUMED, os.path.join(above, "src")))
        return layout.top_package(folder), tuple(path)

    def _relative(self, level: int, dotted: str, folder: str) -> Found:
        for _ in range(level - 1):
            folder = os.path.dirname(folder)
        chain = self._layout.descend(folder, dotted.split(".") if dotted else ())
        return Found(chain, (chain,))

    def _absolute(self, record: Import, path: SearchPath) -> Found | None:
        """`path` is in order, and has only folders that hold the first name. None if they do not settle it."""
        top = record.module.partition(".")[0]
        if top in _LOADED_AT_START:
            return Found()
        if top in sys.stdlib_module_names:
            path = tuple(entry for entry in path if entry.tier <= Tier.SCRIPT)
        elif top in self._libraries:
            path = tuple(entry for entry in path if entry.tier < Tier.BESIDE)
        stems = [(entry.tier, self._layout.children(entry.folder)[top]) for entry in path]
        if top in sys.stdlib_module_names or top in self._libraries:
            stems = [(tier, stem) for tier, stem in stems if not self._wraps(stem, top)]
        regular = [(tier, stem) for tier, stem in stems if self._layout.is_regular(stem)]
        portions = [(tier, stem) for tier, stem in stems if not self._layout.is_regular(stem)]
        # Code that changes the path may not run, or not in this order, so each folder that it adds is a candidate.
        known = self._matches(record, [stem for tier, stem in regular if tier <= Tier.APPENDED])
        if known:
            return Found(known[0], tuple(known))
        if top not in sys.stdlib_module_names:
            candidates = [stem for tier, stem in regular if tier > Tier.APPENDED]
            if portions:
                place = 0 if portions[0][0] <= Tier.APPENDED else len(candidates)
                candidates.insert(place, namespace(stem for _, stem in portions))
            if assumed := self._matches(record, candidates):
                return Found(assumed[0], tuple(assumed))
        if regular and regular[0][0] < Tier.BESIDE and record.how is not How.STRING:
            # The package is the project's, and the module in it is compiled or generated.
            chain = self._layout.descend(regular[0][1], record.module.split(".")[1:])
            return Found(chain, (chain,), is_guess=True)
        return Found() if top in sys.stdlib_module_names else None

    def _elsewhere(self, record: Import, importing_folder: str) -> Found:
        """For a name that is not on the known path: another project's package, else any module of that name."""
        layout, top = self._layout, record.module.partition(".")[0]
        folders = layout.top_level.get(top)
        if not folders:
            return Found(is_guess=top not in self._libraries)
        installed = [layout.children(folder)[top] for folder in folders if folder in self._installable]
        portions = [stem for stem in installed if not layout.is_regular(stem)]
        stems = [stem for stem in installed if stem in layout.packages or (_is_in_src(stem) and stem not in portions)]
        chains = self._matches(record, [*stems, namespace(portions)] if portions else stems)
        if not chains and top not in self._libraries and record.how is not How.STRING:
            stems = [layout.children(folder)[top] for folder in folders]
            chains = self._matches(record, [stem for stem in stems if not self._wraps(stem, top)])
        if not chains:
            return Found(is_guess=top not in self._libraries)
        nearness = [_shared_folders(chain[-1], importing_folder) for chain in chains]
        best = chains[nearness.index(max(nearness))] if nearness.count(max(nearness)) == 1 else ()
        return Found(best, tuple(chains), is_guess=True)

    def _matches(self, record: Import, stems: list[str]) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(chain for stem in stems for chain in self._match(record, stem)))

    def _match(self, record: Import, stem: str) -> Iterator[tuple[str, ...]]:
        layout, parts = self._layout, record.module.split(".")
        chain = layout.descend(stem, parts[1:])
        if len(chain) < len(parts):
            module = layout.modules.get(chain[-1])
            if record.how is How.STRING and module and module.mentions(Mention.NAME.of(parts[len(chain)])):
                yield chain
        # An installed package beats a plain folder, so the folder counts only if it holds what is asked for.
        elif (
            any(map(layout.is_regular, chain))
            or any(layout.submodule(chain[-1], name) for name in record.names)
            or record.how is How.PREFIX
        ):
            yield chain

    def _wraps(self, stem: str, top: str) -> bool:
        """A `queue.py` that says `import queue` works only where it does not hide the other."""
        module = self._layout.modules.get(stem)
        imports = module.index.imports.imports if module and stem not in self._layout.packages else ()
        named = (record.module for record in imports if record.how is How.STATEMENT and not record.level)
        return any(name.partition(".")[0] == top for name in named)


def _is_in_src(stem: str) -> bool:
    return os.path.basename(os.path.dirname(stem)) == "src"


def _shared_folders(stem: str, folder: str) -> int:
    pairs = zip(stem.split(os.sep), folder.split(os.sep), strict=False)
    return [*(mine == theirs for mine, theirs in pairs), False].index(False)
