"""Resolves every import of a project.

What `import utils` means depends on the script that started the program. So each script's search path is handed down
to the modules that it imports, and an import means whatever it means on any path that reaches its file. A set of paths
is an integer with one bit for each.
"""

from __future__ import annotations

import ast
import copy
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from spawnfix.analysis.imports.finder import Entry, Finder, Found, SearchPath, Tier
from spawnfix.analysis.imports.graph import Graph
from spawnfix.analysis.imports.layout import Layout, stem_of
from spawnfix.analysis.imports.path_changes import PathChanges
from spawnfix.models.conventions import conventions
from spawnfix.syntax.imports import How, Import, record_of
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of, parent

CERTAIN = (How.STATEMENT, How.CALL)
_LIBRARY = Found()


class Resolver:
    """Which files are scripts, and which change their path, shows only once imports are resolved: so it repeats."""

    def __init__(self, layout: Layout, finder: Finder, modules: list[Module]) -> None:
        self.layout = layout
        self.finder = finder
        self.modules = modules
        self._imported: set[Module] = set()
        self._added: dict[Module, dict[Entry, None]] = defaultdict(dict)
        self._loaded: dict[tuple[tuple[str, ...], tuple[str, ...]], list[Module]] = {}

    @cached_property
    def _own_paths(self) -> dict[Module, SearchPath]:
        return {module: self.finder.path_as_main(module) for module in self.modules}

    @cached_property
    def on_any_path(self) -> dict[Module, list[Module]]:
        return {module: list(self._on_any_path(module)) for module in self.modules}

    def solve(self) -> Resolution:
        while True:
            paths = {module: self._path(module) for module in self.modules}
            scripts = [module for module in self.modules if self._is_script(module)]
            resolution = Resolution(self, paths, scripts)
            self._imported.update(resolution.users)
            has_new_folders = self._add_folders(resolution)
            if not has_new_folders and all(map(self._is_script, scripts)):
                return resolution

    def _is_script(self, module: Module) -> bool:
        return module.index.imports.tests_main or module not in self._imported

    def _path(self, module: Module) -> SearchPath:
        return _in_order([*self._added.get(module, ()), *self._own_paths[module]])

    def _add_folders(self, resolution: Resolution) -> bool:
        """Give each file the folders that it adds, or that the files that it loads add. True if any is new."""
        if not (made := resolution.added_folders):
            return False
        before = sum(map(len, self._added.values()))
        graph = Graph(self.modules, resolution.edges)
        for module in self.modules:
            askers = graph.loaded_by(module)
            for asker in sorted((asker for asker in made if asker in askers), key=lambda asker: asker is not module):
                self._added[module].update(dict.fromkeys(made[asker]))
        return sum(map(len, self._added.values())) > before

    def _on_any_path(self, module: Module) -> Iterator[Module]:
        """A file's relative imports, its package, and for a test each conftest.py above it."""
        for record in _certain(module):
            if record.level:
                yield from self.loaded(
                    self.finder.relative(record.level, record.module, module.folder).best, record.names
                )
        package = self.layout.modules.get(os.path.dirname(stem_of(str(module.path))))
        if package and package.path.stem == "__init__" and not module.is_notebook:
            yield package
        for folder in self.layout.upwards(module.folder) if module.path.stem in conventions().test_files else ():
            if conftest := self.layout.modules.get(os.path.join(folder, "conftest")):
                yield conftest

    def stems(self, chain: tuple[str, ...], names: Iterable[str]) -> list[str]:
        """The chain, and the submodules among the names that are imported from its end."""
        return [*chain, *filter(None, (self.layout.submodule(chain[-1], name) for name in names))]

    def loaded(self, chain: tuple[str, ...], names: tuple[str, ...]) -> list[Module]:
        if (chain, names) not in self._loaded:
            self._loaded[chain, names] = list(filter(None, map(self.layout.modules.get, self.stems(chain, names))))
        return self._loaded[chain, names]


class Resolution:
    def __init__(self, resolver: Resolver, paths: dict[Module, SearchPath], scripts: list[Module]) -> None:
        self._resolver = resolver
        self._bits = {path: 1 << number for number, path in enumerate(dict.fromkeys(paths.values()))}
        self._own = {module: self._bits[path] for module, path in paths.items()}
        self._holders: dict[str, set[str]] = defaultdict(set)
        self._paths_with: dict[str, list[SearchPath]] = defaultdict(list)
        for path in self._bits:
            for entry in path:
                self._paths_with[entry.folder].append(path)
        for folder in self._paths_with:
            for name in resolver.layout.children(folder):
                self._holders[name].add(folder)
        self._views: dict[str, dict[SearchPath, int]] = {}
        self._absolute: dict[Import, list[tuple[Found | None, int]]] = {}
        self._known_steps: dict[Module, dict[Module, int]] = {}
        self._reaching = dict.fromkeys(resolver.modules, 0)
        self.edges: dict[Module, dict[Module, None]] = {module: {} for module in resolver.modules}
        """What each file is sure to load, on some path."""
        self.users: dict[Module, dict[Module, None]] = defaultdict(dict)
        """The files that import each module by name."""
        self._spread(scripts)
        self._spread([module for module, bits in self._reaching.items() if not bits])
        for module, reaching in self._reaching.items():
            for target, bits in self._known_steps[module].items():
                if bits & reaching and target is not module:
                    self.edges[module][target] = self.users[target][module] = None

    def _spread(self, scripts: list[Module]) -> None:
        for module in scripts:
            self._reaching[module] |= self._own[module]
        pending = dict.fromkeys(scripts)
        steps = self._known_steps
        while pending:
            module = next(iter(pending))
            del pending[module]
            if module not in steps:
                steps[module] = self._steps(module)
            for target, bits in steps[module].items():
                if bits & self._reaching[module] & ~self._reaching[target]:
                    self._reaching[target] |= bits & self._reaching[module]
                    pending[target] = None

    def _steps(self, module: Module) -> dict[Module, int]:
        """Each module that this one may load, with the paths on which it does."""
        steps = dict.fromkeys(self._resolver.on_any_path[module], -1)
        for record in self._own_imports(module):
            for found, bits in self._meanings(record, module) if not record.level else ():
                for chain in found.chains:
                    for target in self._resolver.loaded(chain, record.names):
                        steps[target] = steps.get(target, 0) | bits
        return steps

    def _own_imports(self, module: Module) -> list[Import]:
        """Those that are sure to be made, less those of a library."""
        return [each for each in _certain(module) if each.level or self._may_be_own(each.module.partition(".")[0])]

    @cached_property
    def added_folders(self) -> dict[Module, list[Entry]]:
        """What each file puts on the search path."""
        changes = PathChanges(self._resolver.layout, self.module_named, lambda module: self.users.get(module, ()))
        made: dict[Module, list[Entry]] = defaultdict(list)
        for module in self._resolver.modules:
            for asker, entry in changes.made_in(module) if module.index.imports.may_change_path else ():
                made[asker].append(entry)
        return dict(made)

    def carried_over(self, resolver: Resolver) -> Resolution | None:
        """This resolution for a later state of the project; None if an edit may have changed it."""
        old = self._resolver
        if old.layout.inputs != resolver.layout.inputs:
            return None
        for folder in old.layout.opened:
            resolver.layout.children(folder)
        now = dict(zip(old.modules, resolver.modules, strict=True))

        def inputs(module: Module, finder: Finder) -> object:
            return self._own_imports(module), module.index.imports.tests_main, finder.path_as_main(module)

        if any(inputs(was, old.finder) != inputs(new, resolver.finder) for was, new in now.items() if was is not new):
            return None
        carried = copy.copy(self)
        carried._resolver, carried._known_steps = resolver, {}
        carried._own, carried._reaching = (
            {now[key]: bits for key, bits in each.items()} for each in (self._own, self._reaching)
        )
        carried.edges, carried.users = (
            {now[key]: dict.fromkeys([now[other] for other in others]) for key, others in each.items()}
            for each in (self.edges, self.users)
        )
        added = {now[module]: entries for module, entries in self.added_folders.items()}
        del carried.added_folders
        return carried if carried.added_folders == added else None

    def _may_be_own(self, name: str) -> bool:
        return name in self._holders or name in self._resolver.layout.top_level

    def _meanings(self, record: Import, module: Module) -> list[tuple[Found, int]]:
        finder = self._resolver.finder
        if record.level:
            return [(finder.relative(record.level, record.module, module.folder), -1)]
        if record not in self._absolute:
            views = self._views_of(record.module.partition(".")[0])
            self._absolute[record] = [(finder.absolute(record, view), bits) for view, bits in views.items()]
        return [(found or finder.elsewhere(record, module.folder), bits) for found, bits in self._absolute[record]]

    def _views_of(self, name: str) -> dict[SearchPath, int]:
        """The paths, cut down to the folders that hold this name. Most then look alike."""
        if name not in self._views:
            folders = self._holders.get(name, set())
            views: dict[SearchPath, int] = defaultdict(int)
            rest = (1 << len(self._bits)) - 1
            for path in dict.fromkeys(path for folder in sorted(folders) for path in self._paths_with[folder]):
                view = (_in_time(entry, name) for entry in path if entry.folder in folders)
                views[_in_order(view)] |= self._bits[path]
                rest &= ~self._bits[path]
            if rest:
                views[()] |= rest
            self._views[name] = views
        return self._views[name]

    def found(self, record: Import, module: Module) -> Found:
        """Every candidate. The best is what the import means for most of the scripts that load its file."""
        if not record.level and not self._may_be_own(record.module.partition(".")[0]):
            return _LIBRARY
        reaching = self._reaching[module]
        meanings = [(found, bits & reaching) for found, bits in self._meanings(record, module) if bits & reaching]
        if len(meanings) == 1:
            return meanings[0][0]
        votes: dict[tuple[bool, tuple[str, ...]], int] = defaultdict(int)
        for found, bits in meanings:
            votes[found.is_guess, found.best] += (bits & ~self._own[module]).bit_count()
        is_guess, best = min(votes, key=lambda key: (key[0], key[0] and not key[1], -votes[key], key[1]))
        return Found(best, tuple(sorted({chain for found, _ in meanings for chain in found.chains})), is_guess)

    def module_named(self, alias: ast.alias) -> Module | None:
        """The module that an import binds, or else the one that it takes a name from."""
        record = record_of(parent(alias), alias)
        chain = self.found(record, module_of(alias)).best
        stems = self._resolver.stems(chain, [alias.name] if record.names else []) if chain else [""]
        return self._resolver.layout.modules.get(stems[-1])


class LastResolution:
    """Few edits change what an import means, so the analyses of one project's successive states share this."""

    def __init__(self) -> None:
        self._known: Resolution | None = None

    def solve(self, resolver: Resolver) -> Resolution:
        self._known = (self._known and self._known.carried_over(resolver)) or resolver.solve()
        return self._known


def _certain(module: Module) -> list[Import]:
    return [record for record in module.index.imports.imports if record.how in CERTAIN]


def _in_time(entry: Entry, name: str) -> Entry:
    """A folder that was added after the name was imported hides no other."""
    return Entry(Tier.BESIDE if name in entry.too_late_for else entry.tier, entry.folder)


def _in_order(entries: Iterable[Entry]) -> SearchPath:
    return tuple(sorted(entries, key=lambda entry: entry.tier))
