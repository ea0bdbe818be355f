"""The questions that the rest of the analysis asks about imports."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator, Set
from functools import cache, cached_property

from spawnfix.analysis.evidence import Answers, Gap, GapKind
from spawnfix.analysis.imports.finder import Finder
from spawnfix.analysis.imports.graph import Graph
from spawnfix.analysis.imports.layout import Layout, stem_of
from spawnfix.analysis.imports.resolution import CERTAIN, LastResolution, Resolution, Resolver
from spawnfix.analysis.program import Program
from spawnfix.results import Location
from spawnfix.syntax.imports import LOADERS, How, Import, loading_calls, record_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, constant, is_docstring, module_of, parent, start_of


class Imports:
    """A module or package is identified by its *stem*: see `layout`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._layout = Layout(program)
        self._sources = Answers(program.ledger, self._source_of)
        self._imports_in = cache(self._find_imports_in)
        self._found = Answers(program.ledger, self._find)
        self._picked_by = cache(self._find_picked_by)
        self._calls_for = cache(self._find_calls_for)
        self._takings = cache(self._find_takings)
        self._starring = cache(self._find_starring)
        self._offering = cache(self._find_offering)
        self._below: dict[str, list[Module]] = {}
        self.last_resolution = LastResolution()

    @cached_property
    def _resolver(self) -> Resolver:
        finder = Finder(self._layout, self._program.catalog.libraries)
        return Resolver(self._layout, finder, list(self._program.modules.values()))

    @cached_property
    def _resolution(self) -> Resolution:
        return self.last_resolution.solve(self._resolver)

    @staticmethod
    def stem(module: Module) -> str:
        return stem_of(str(module.path))

    def module_at(self, stem: str) -> Module | None:
        """None for a namespace package, and for a file that was not read."""
        return self._layout.modules.get(stem)

    def submodule(self, stem: str, name: str) -> str | None:
        return self._layout.submodule(stem, name)

    def imported_module(self, alias: ast.alias) -> Module | None:
        """The project's file that an import names: a submodule, or else the module that the name comes from."""
        stem = self.imported_stem(alias)
        return self.module_at(self.submodule(stem, alias.name) or stem) if stem else None

    def in_package(self, module: Module) -> bool:
        return module.folder in self._layout.packages

    def imported_stem(self, alias: ast.alias) -> str | None:
        """The project's module that `import a.b` or `from a.b import ...` names; None for a library's."""
        return self._sources(alias)

    def _source_of(self, alias: ast.alias) -> str | None:
        record, module = _record(alias), module_of(alias)
        self._program.ledger.add(*(Gap(GapKind.UNREAD, text, alias) for text in self._missing(record, module)))
        return self._stem_named(record, module)

    def _stem_named(self, record: Import, user: Module) -> str | None:
        chain = self._resolution.found(record, user).best
        return chain[-1] if chain and _is_whole(chain, record) else None

    def may_take(self, user: Module, name: str, home: Module) -> bool:
        """Whether a `from` import of this name, or of `*`, may get it from `home`. That takes no parsing."""
        return any(source is None or source in self._offering(home) for source in self._takings(user).get(name, ()))

    def _find_takings(self, user: Module) -> dict[str, list[Module | None]]:
        """For each name that a `from` import takes, the files that it comes from. None stands for an unread one."""
        found: dict[str, list[Module | None]] = {}
        for record in (record for record in user.index.imports.imports if record.names):
            stem = self._stem_named(record, user)
            source = self.module_at(stem) if stem else None
            sources = [*filter(None, [source]), *(None for _ in self._missing(record, user))]
            for name in record.names if sources else ():
                found.setdefault(name, []).extend(sources)
        return found

    def _find_offering(self, home: Module) -> set[Module]:
        """The module, and those into which star imports bring its names."""
        found, pending = {home}, [home]
        for module in pending:
            pending += (new := [user for user in self._starring(module) if user not in found])
            found.update(new)
        return found

    def _find_starring(self, module: Module) -> list[Module]:
        return [user for user in self._resolution.users.get(module, ()) if module in self._takings(user).get("*", ())]

    def find(self, dotted: str, importer: Module) -> str | None:
        return self._found((dotted, importer))

    def _find(self, question: tuple[str, Module]) -> str | None:
        dotted, importer = question
        depth = dotted.count(".")
        # `import a.b` binds `a`, and only `b` shows whether a plain folder `a` is meant.
        own = [
            record
            for record in importer.index.imports.imports
            if record.how is How.STATEMENT and not record.level and not record.names
            if f"{record.module}.".startswith(f"{dotted}.")
        ]
        self._program.ledger.add(*self._gaps(importer, own))
        chains = (self._resolution.found(record, importer).best for record in own or [Import(How.CALL, 0, dotted)])
        return next((chain[depth] for chain in chains if len(chain) > depth), None)

    def importers(self, module: Module) -> Iterator[ast.alias]:
        """The import statements in other files that may name this module. See also `loaders`."""
        self._program.ledger.add(*self.unread_importers(module))
        return self._importers(module)

    def _importers(self, module: Module) -> Iterator[ast.alias]:
        for user in sorted(self._resolution.users.get(module, ()), key=lambda user: user.path):
            yield from self._imports_in(user, module)

    def _find_imports_in(self, user: Module, module: Module) -> list[ast.alias]:
        records = [record for record in user.index.imports.imports if record.how is How.STATEMENT]
        aliases = _aliases(user, [record for record in records if self._names(record, user, module)])
        return [alias for alias in aliases if self._names(_record(alias), user, module, [alias.name])]

    def loaders(self, module: Module) -> Iterator[ast.Call]:
        """The calls in other files that load this module by a literal name or path, as `import_module("x")` does."""
        for user, record in self._loading:
            is_named = record.how is How.CALL and self._names(record, user, module)
            if user is not module and (is_named or (record.how is How.FILE and record.module == module.path.stem)):
                yield from (call for call in self._calls_for(user, record) if not _runs_as_main(call))

    def possible_loaders(self, module: Module, among: Set[Module]) -> Iterator[ast.Call]:
        """In these files: `loaders`, and the calls that may load this module by a computed name."""
        yield from (call for call in self.loaders(module) if module_of(call) in among)
        for user, record in self._loading:
            if record.how is How.PREFIX and user is not module and user in among:
                yield from self._calls_for(user, record) if module in self._picked_by(user, record) else ()

    def plugins(self, call: ast.Call) -> list[Module]:
        """The modules that this call may load, where its name starts with that of a package."""
        records = (record for _, record in loading_calls([call]) if record.how is How.PREFIX)
        found = (each for record in records if record.module for each in self._picked_by(module_of(call), record))
        return sorted({each for each in found if each.path.stem != "__init__"}, key=lambda each: each.path)

    @cached_property
    def _loading(self) -> list[tuple[Module, Import]]:
        records = ((user, record) for user in self._program.modules.values() for record in user.index.imports.imports)
        return [(user, record) for user, record in records if record.how in (How.CALL, How.FILE, How.PREFIX)]

    def _find_calls_for(self, user: Module, record: Import) -> list[ast.Call]:
        nodes = [node for name in LOADERS for node in (*user.imports_of(name), *user.calls_of(name))]
        return sorted({call for call, made in loading_calls(nodes) if made == record}, key=start_of)

    def _find_picked_by(self, user: Module, record: Import) -> set[Module]:
        if not (record.module or record.level):
            return set(self._within_reach(user))
        return {each for chain in self._resolution.found(record, user).chains for each in self._all_below(chain[-1])}

    def _names(self, record: Import, user: Module, module: Module, names: Iterable[str] | None = None) -> bool:
        """Whether the import may give this very module, or names from it. Passing through a package does not count."""
        names = record.names if names is None or not record.names else names
        chains = (chain for chain in self._resolution.found(record, user).chains if _is_whole(chain, record))
        return any(self.stem(module) in self._resolver.stems(chain[-1:], names) for chain in chains)

    def related(self, module: Module) -> Set[Module]:
        """The files that may run in one program with this one, itself included. No other can bear on its findings."""
        return self._graph.related(module)

    def loaded_by(self, module: Module) -> Set[Module]:
        """The files that importing this one, or calling its functions, may load; itself included."""
        return self._graph.loaded_by(module)

    @cached_property
    def _graph(self) -> Graph:
        edges = {module: [*sure, *self._may_load(module)] for module, sure in self._resolution.edges.items()}
        return Graph(self._resolver.modules, edges)

    def _may_load(self, module: Module) -> Iterator[Module]:
        for record in module.index.imports.imports:
            if record.how is How.FILE:
                yield from (other for other in self._resolver.modules if other.path.stem == record.module)
            elif record.how is How.PREFIX and not (record.module or record.level):
                yield from self._within_reach(module)
            elif record.how not in CERTAIN or "*" in record.names:
                for chain in self._resolution.found(record, module).chains:
                    yield from self._resolver.loaded(chain, ())
                    if record.how is How.PREFIX:
                        yield from self._all_below(chain[-1])
                    elif "*" in record.names:  # `__all__` may name submodules.
                        yield from self._layout.members(chain[-1])

    def _within_reach(self, module: Module) -> list[Module]:
        """What a wholly computed name may load: the file's own top package, else its project less the lone scripts."""
        if package := self._layout.top_package(module.folder):
            return self._all_below(package)
        edges, users = self._resolution.edges, self._resolution.users
        others = self._all_below(self._layout.project_of(module.folder))
        return [
            other
            for other in others
            if edges[other] or other in users or self.in_package(other) or _only_defines(other)
        ]

    def _all_below(self, stem: str) -> list[Module]:
        if stem not in self._below:
            self._below[stem] = self._layout.below(stem)
        return self._below[stem]

    def unread(self, modules: Iterable[Module]) -> list[Gap]:
        """A gap for each import, in these files or in those that they load, of a file that is unread or missing."""
        reached = set(modules)
        pending = list(reached)
        while pending:
            new = self._resolution.edges[pending.pop()].keys() - reached
            reached |= new
            pending += new
        return self.unread_in(module for module in self._resolver.modules if module in reached)

    def unread_in(self, modules: Iterable[Module]) -> list[Gap]:
        """As `unread`, for the imports of these very files."""
        return [gap for module in modules for gap in self._gaps(module, module.index.imports.imports)]

    def _gaps(self, module: Module, records: Iterable[Import]) -> Iterator[Gap]:
        for record in records:
            for text in self._missing(record, module) if record.how in CERTAIN else ():
                if record.how is How.STATEMENT:
                    places: list[ast.AST] = [*_aliases(module, [record])]
                else:
                    places = [*self._calls_for(module, record)]
                yield from (Gap(GapKind.UNREAD, text, place) for place in places[:1])

    def _missing(self, record: Import, module: Module) -> list[str]:
        found = self._resolution.found(record, module)
        if not found.chains or not (self._layout.unread or record.level):
            return []
        stems = dict.fromkeys(stem for chain in found.chains for stem in self._resolver.stems(chain, record.names))
        unread = filter(None, map(self._layout.unread.get, stems))
        texts = [f"{self._shown(path)} is imported but was not read: {cause}" for path, cause in unread]
        if record.level and record.how is How.STATEMENT and not texts:
            source = found.best[-1]
            is_empty = not self._layout.is_regular(source) and len(stems) == len(found.best) and not record.module
            if is_empty or not _is_whole(found.best, record):
                name = "." * record.level + (record.module or record.names[0])
                texts.append(f"no source file was found for the import of {name}")
        return texts

    def unread_importers(self, module: Module) -> Iterator[Gap]:
        name = re.escape(os.path.basename(self.stem(module)))
        statement = rf"\bfrom\s+[\w.]*\b{name}\b|\bimport\b(?:\s*\([^)]*|(?:\\\r?\n|.)*)\b{name}\b"
        pattern = re.compile(rf"{statement}|(?:{'|'.join(LOADERS)})(?s:.*)\b{name}\b".encode(errors="replace"))
        for path, unread in self._program.workspace.unread.items():
            # In a notebook's JSON, a line end is spelled `\n`.
            if unread.data is None or pattern.search(unread.data.replace(b"\\n", b" ")):
                text = f"{self._shown(str(path))} may import {module.path.name} but was not read: {unread.cause}"
                yield Gap(GapKind.UNREAD, text, Location(path, 1, 1))

    def meets_unread(self, module: Module) -> bool:
        """Whether a file that was not read may run in one program with this one."""
        related = self.related(module)
        users = (user for user in related if module in self.loaded_by(user))
        return any(gap for user in users for gap in self.unread_importers(user)) or bool(self.unread_in(related))

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._layout.root).replace(os.sep, "/")


def _record(alias: ast.alias) -> Import:
    statement = parent(alias)
    if not isinstance(statement, ast.ImportFrom):
        return record_of(statement, alias)
    known: dict[str, Import] = vars(statement)  # One statement may take hundreds of names.
    return known.get("_record") or known.setdefault("_record", record_of(statement, alias))


def _is_whole(chain: tuple[str, ...], record: Import) -> bool:
    """A relative import's chain starts with the package that its dots stand for."""
    return len(chain) == bool(record.level) + (record.module.count(".") + 1 if record.module else 0)


def _aliases(module: Module, records: list[Import]) -> list[ast.alias]:
    """The imported names of these statements. Only the function bodies that may hold them are parsed."""
    words = dict.fromkeys(
        Mention.IMPORTED.of(record.names[0]) if record.names else Mention.NAME.of(record.module.rpartition(".")[2])
        for record in records
    )
    aliases = dict.fromkeys(alias for word in words for alias in module.imports_with(word))
    return [alias for alias in aliases if _record(alias) in records]


def _runs_as_main(call: ast.Call) -> bool:
    return any(given.arg == "run_name" and constant(given.value) == "__main__" for given in call.keywords)


def _only_defines(module: Module) -> bool:
    """Such a file does nothing when it is run, so it is there to be imported."""
    code = [statement for statement in module.outer.statements if not is_docstring(statement)]
    is_inert = all(
        isinstance(statement, Definition | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
        for statement in code
    )
    return is_inert and any(isinstance(statement, Definition) for statement in code)
