"""Whether `from a import b` takes a module, which the statement itself does not show."""

from __future__ import annotations

import ast
import functools
import os
import sys
from functools import cached_property

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Library, ModuleValue
from spawnfix.syntax.index import imported_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of, parent


class Submodules:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def binds_module(self, alias: ast.alias) -> bool:
        statement = parent(alias)
        if not isinstance(statement, ast.ImportFrom):
            return True
        if not self.is_module(imported_name(statement, alias), module_of(alias)):
            return False
        return all(isinstance(value, ModuleValue | Library) for value in self._inference.assigned(alias, None))

    def is_module(self, dotted: str, importer: Module) -> bool:
        """As far as that can be told without parsing. For a relative name it may err towards yes."""
        imports, (top, *rest) = self._inference.imports, dotted.split(".")
        if not top:
            return rest[-1] in self._file_names
        if imports.find(top, importer):
            return imports.find(dotted, importer) is not None
        return _is_standard_module(dotted) or self._inference.catalog.is_module(dotted)

    @cached_property
    def _file_names(self) -> set[str]:
        modules = self._inference.program.modules.values()
        return {module.path.parent.name if module.path.stem == "__init__" else module.path.stem for module in modules}


def _is_standard_module(dotted: str) -> bool:
    """Whether the standard library that runs spawnfix has this submodule. Nothing is imported."""
    path = os.path.join(os.path.dirname(os.__file__), *dotted.split("."))
    is_there = os.path.basename(path) + ".py" in _listing(os.path.dirname(path)) or "__init__.py" in _listing(path)
    return dotted.partition(".")[0] in sys.stdlib_module_names and (is_there or dotted == "os.path")


@functools.cache
def _listing(folder: str) -> list[str]:
    """Names in their own case, which `exists` ignores on Windows and macOS: `Process` is not `process.py`."""
    return os.listdir(folder) if os.path.isdir(folder) else []
