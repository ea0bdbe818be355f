"""All modules of a project, and which of them mention a word."""

from __future__ import annotations

import ast
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.evidence import Ledger
from spawnfix.analysis.installed import Packages
from spawnfix.models.catalog import Catalog, builtin_models
from spawnfix.models.conventions import conventions
from spawnfix.project.workspace import Workspace
from spawnfix.syntax.mentions import Mention, Word
from spawnfix.syntax.module import Module

_SCANS_FOR_ONE_INDEX = 1000
"""To look for this many words in each file costs as much as an index. A question about one file asks for fewer."""


def asked_sets(modules: Iterable[Module]) -> Iterable[set[Word]]:
    return {id(module.asked): module.asked for module in modules}.values()


class Program:
    def __init__(self, workspace: Workspace, modules: Mapping[Path, Module] | None = None) -> None:
        """`modules` has one for each of the workspace's sources, where some are kept from an earlier analysis."""
        self.workspace = workspace
        self.catalog = Catalog([*builtin_models().values(), workspace.settings.model])
        self.conventions = conventions()
        environment = workspace.environment
        self.packages = Packages(workspace, environment, self.catalog, self.conventions) if environment else None
        self.modules = {
            path: modules[path] if modules else workspace.sources[path].module()
            for path in sorted(workspace.sources, key=str)
        }
        self._paths, self._in_order = list(map(str, self.modules)), list(self.modules.values())
        self.asked: set[Word] = set()
        """The words that have been looked for in any file. The modules share it, and bring along what they had."""
        self.asked.update(*asked_sets(self.modules.values()))
        for module in self.modules.values():
            module.asked = self.asked
        self.listed: dict[str, list[str]] = {}
        """The skipped folders that an import has led into, each with what `list_sources` found there."""
        self.ledger = Ledger()
        self._found: dict[Word, list[Module]] = {}

    @cached_property
    def _words(self) -> list[tuple[Module, set[Word]]]:
        return [(module, module.words) for module in self.modules.values()]

    @cached_property
    def _index(self) -> dict[Word, list[Module]]:
        index: dict[Word, list[Module]] = defaultdict(list)
        for module in self.modules.values():
            for word in module.words:
                index[word].append(module)
        return index

    def below(self, folder: str) -> list[Module]:
        """The modules in this folder and in those within it."""
        start, end = (bisect_left(self._paths, folder.rstrip(os.sep) + mark) for mark in (os.sep, chr(ord(os.sep) + 1)))
        return self._in_order[start:end]

    def uses_of(self, name: str, among: Container[Module] | None = None) -> Iterator[ast.expr]:
        """`Module.uses_of`, in these files or in all. Each is parsed only when its turn comes."""
        modules = dict.fromkeys(self.mentioning(Mention.NAME.of(name)) + self.mentioning(Mention.READ.of(name)))
        return (use for module in modules if among is None or module in among for use in module.uses_of(name))

    def mentioning(self, word: Word) -> list[Module]:
        """The modules whose index has this word."""
        self.asked.add(word)
        if word not in self._found:
            if len(self._found) == _SCANS_FOR_ONE_INDEX:
                return self._index.get(word, [])
            self._found[word] = [module for module, words in self._words if word in words]
        return self._found[word]
