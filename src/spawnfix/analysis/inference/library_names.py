"""Where a file may use a library's name. The index rules out most namesakes, such as `typing.Sequence`, unparsed."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.syntax.mentions import Feature, Mention, module_attribute, other_attribute
from spawnfix.syntax.module import Module


def imported_packages(module: Module) -> set[str]:
    return {record.module.partition(".")[0] for record in module.index.imports.imports if not record.level}


def library_uses(inference: Inference, module: Module, name: str, libraries: Iterable[str]) -> list[ast.expr]:
    """`Module.uses_of`; or none, if the file takes the name only from packages that have nothing to do with these."""
    packages = imported_packages(module)
    is_direct = any(not packages.isdisjoint(inference.catalog.import_names(library)) for library in libraries)
    if is_direct or module.mentions(Feature.STAR_IMPORT.word) or _may_come_through_project(inference, module, name):
        return module.uses_of(name)
    return []


def _may_come_through_project(inference: Inference, module: Module, name: str) -> bool:
    sources: set[str] = set()
    """The top-level packages that the name is taken from. The empty one stands for a relative import."""
    if module.mentions(Mention.NAME.of(name)):
        records = [record for record in module.index.imports.imports if name in record.names]
        if not records:
            return True
        sources.update("" if record.level else record.module.partition(".")[0] for record in records)
    if module.mentions(Mention.READ.of(name)):
        if not (other := other_attribute(name)) or module.mentions(other):
            return True
        sources.update(top for top in ("", *imported_packages(module)) if module.mentions(module_attribute(top, name)))
    return any(not top or inference.imports.find(top, module) for top in sorted(sources))
