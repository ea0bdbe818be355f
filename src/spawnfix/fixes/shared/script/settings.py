"""Statements that set up the interpreter or a library, which a forked worker inherits and a spawned one does not."""

from __future__ import annotations

import ast
import sys
from typing import Literal

from spawnfix.analysis.queries import Launch, Queries
from spawnfix.fixes.shared.script.footprints import evaluated
from spawnfix.fixes.shared.script.keeper import Keeper
from spawnfix.fixes.shared.script.repetition import Effects
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Import, is_store

_PASSED_ON = ("os.environ", "sys.path", "sys.argv")
"""Spawn hands these to the worker, so they matter only to the imports that follow."""


class InterpreterState:
    def __init__(self, queries: Queries, effects: Effects, keeper: Keeper, in_workers: list[ast.AST]) -> None:
        self._queries = queries
        self._effects = effects
        self._keeper = keeper
        self._attributes = {node.attr for node in in_workers if isinstance(node, ast.Attribute)}
        names = (node for node in in_workers if isinstance(node, ast.Name))
        self._libraries = {path.partition(".")[0] for name in names for path in self._queries.paths(name)}
        self._workers_log = not self._attributes.isdisjoint(("debug", "info", "warning", "error", "exception"))
        imports = (index for index, statement in enumerate(keeper.body) if isinstance(statement, Import))
        self._last_import = max(imports, default=0)

    def inherited_generators(self, launch: Launch, nodes: list[ast.AST]) -> list[str]:
        """Those that workers draw from without seeding. A loader seeds its workers, and fork reseeds `random`."""
        rows = [row for node in nodes if isinstance(node, ast.Call) for row in self._effects.rows(node)]
        found = {row.of for row in rows if row.does.value == "draws"} - {
            row.of for row in rows if row.does.value == "seed"
        }
        return [] if launch.site.row.starts == "iteration" else sorted(found - {"random"})

    def importance(self, index: int) -> Literal["needed", "possible", ""]:
        """Whether workers depend on what this statement sets up, or might."""
        statement = self._keeper.body[index]
        sets_logging = any(self._effects.does(call, "logging") for call in self._keeper.footprints[index].calls)
        if sets_logging and self._workers_log:
            return "needed"
        # What a function sets up on the side of building something is not worth building that in each worker.
        nodes = self._keeper.footprints[index].nodes if isinstance(statement, ast.Expr) else evaluated([statement])
        found = {self._judge(node, index) for node in nodes}
        return "needed" if "needed" in found else "possible" if "possible" in found or sets_logging else ""

    def _judge(self, node: ast.AST, index: int) -> str:
        if isinstance(node, ast.Attribute | ast.Subscript) and is_store(node):
            owners = [path for path in self._queries.paths(node.value) if "(" not in path or "getcontext" in path]
            if any(path.startswith(_PASSED_ON) for path in owners):
                return "possible" if index < self._last_import else ""
            is_read = last_name(node) in self._attributes or any("getcontext" in path for path in owners)
            return "" if not owners else "needed" if is_read else "possible"
        if not isinstance(node, ast.Call):
            return ""
        paths = self._queries.called_paths(node)
        if self._effects.does(node, "setup"):
            return "possible" if any(path.startswith(_PASSED_ON) for path in paths) else "needed"
        statement = self._keeper.body[index]
        if not isinstance(statement, ast.Expr) or statement.value is not node:
            return ""
        # An unmodelled call that is made only for its effect, such as `django.setup()`.
        libraries = {path.partition(".")[0] for path in paths if "(" not in path}
        libraries -= self._queries.catalog.libraries | sys.stdlib_module_names
        return "possible" if libraries & self._libraries or (libraries and index < self._last_import) else ""
