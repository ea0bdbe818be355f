"""Whether code gives a spawned worker, which runs it after the launch, what it gave the parent earlier."""

from __future__ import annotations

import ast
from functools import cached_property

from spawnfix.analysis.checks.made_anew import GENERATORS
from spawnfix.analysis.effects.effects import Part, overlap
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.parity.calls import calls_in, is_for_effect, touched
from spawnfix.analysis.parity.files import Files
from spawnfix.analysis.parity.sides import Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import end_of, is_store, module_of, parent, start_of, top_statement

_SAME = (Does.PURE, Does.CONSTANT, Does.READS, Does.LOGS, Does.LOGGING, Does.SETUP, Does.SEED, Does.ENSURES)
_SAME_IF_ALL_THEY_TOUCH_IS = (Does.ONCE, Does.LOCAL, Does.PROBES)


class LaterValues:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self.files = Files(sides)

    def first_difference(self, nodes: list[ast.AST], draws_alike: bool = False) -> ast.AST | None:
        """`draws_alike`: the code runs on import, where a seed before it makes its random numbers the same."""
        sides = self._sides
        if call := next((call for call in calls_in(nodes) if not self._gives_same(call, draws_alike)), None):
            return call
        if passed := next(
            (node for node, row in sides.effects.library.passed_functions(nodes) if row.does is Does.VARIES), None
        ):
            return passed
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and not is_store(node))
        if own := next(filter(self._is_processes_own, names), None):
            return own
        ordered = (node for node in nodes if isinstance(node, ast.expr) and sides.effects.shows_order(node))
        if unordered := next((node for node in ordered if not sides.effects.library.holds_numbers(node)), None):
            return unordered
        reads = sides.effects.touched_by(nodes).process_reads
        return next((node for part, node in reads.items() if self._is_changed_after(part, node)), None)

    def _is_processes_own(self, name: ast.expr) -> bool:
        """Such as its input, or which modules it has loaded so far."""
        library = self._sides.effects.library
        return library.lists_modules(name) or library.is_processes_own(name)

    def _gives_same(self, call: ast.Call, draws_alike: bool) -> bool:
        callees = self._sides.effects.callees(call)
        is_bare_default = isinstance(parent(call), ast.arguments) and not (call.args or call.keywords)
        if is_bare_default and callees.paths and all(f"{path}()" in GENERATORS for path in callees.paths):
            return True  # `rng=random.Random()` promises no numbers.
        for row in callees.rows:
            is_seeded = row.does is Does.DRAWS and draws_alike and self._sides.parent.is_seeded_on_import(row.of)
            if row.does not in (*_SAME, *_SAME_IF_ALL_THEY_TOUCH_IS) and not is_seeded:
                return False
        if callees.does(Does.ENSURES) and isinstance(top_statement(call), ast.Try):
            return False  # It fails for a folder that the parent has made.
        reach = touched(callees)
        if "anything" in reach or ("process" in reach and not is_for_effect(call)):
            return False
        if "importlib.util.find_spec" in callees.paths and self._path_changes:
            return False
        if "system" in reach and any(self._is_changed_after((part, None), call) for part in ("environment", "system")):
            return False
        if any(row.does is Does.READS and row.touches == "files" for row in callees.rows) and self.files.are_linked:
            return False
        if not self.files.are_read_by(call):
            return True
        return not self._is_changed_after(("folder", None), call) and not self.files.may_be_written(call)

    def _is_changed_after(self, part: Part, read: ast.AST) -> bool:
        """By the parent, or by what runs later on import."""
        if part[0] == "path":  # A worker starts with the list as the parent has left it.
            own = self._sides.effects.touched_by(self._sides.in_parent).process_changes
            changes = [*own, *dict(self._changed_on_import)]
            return isinstance(parent(read), ast.Subscript) and overlap([part], changes)
        later = (change for change, node in self._changed_on_import if not self._precedes(node, read))
        return overlap([part], [*self.changed_parts, *later])

    @cached_property
    def _path_changes(self) -> bool:
        return ("path", None) in self._sides.effects.touched_by(self._sides.in_parent).process_changes

    @cached_property
    def _changed_on_import(self) -> list[tuple[Part, ast.AST]]:
        touched_by = self._sides.effects.touched_by
        return [item for top in self._sides.on_import for item in touched_by(evaluated([top])).process_changes.items()]

    def _precedes(self, change: ast.AST, read: ast.AST) -> bool:
        """Whether the one is shown to run first, on import."""
        changer, reader, imports = module_of(change), module_of(read), self._sides.inference.imports
        if changer is reader:
            return change is not read and start_of(change) <= end_of(read)
        if reader not in imports.loaded_by(changer):
            return changer in imports.loaded_by(reader)
        earlier = (alias for alias in changer.outer.imports if start_of(alias) < start_of(change))
        modules = map(imports.imported_module, earlier)
        return not any(reader in imports.loaded_by(module) for module in filter(None, modules))

    @cached_property
    def changed_parts(self) -> dict[Part, ast.AST]:
        """What the parent changes of the environment, the arguments and the folder. A worker imports after that."""
        changes = self._sides.effects.touched_by(self._sides.in_parent).process_changes
        return {part: node for part, node in changes.items() if part[0] != "path"}
