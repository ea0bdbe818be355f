"""Whether code gives a spawned worker, which runs it after the launch, what it gave the parent earlier."""

from __future__ import annotations

import ast
from functools import cached_property

from spawnfix.analysis.effects.effects import Part, overlap
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.parity.calls import calls_in, is_for_effect, touched
from spawnfix.analysis.parity.files import Files
from spawnfix.analysis.parity.sides import Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import end_of, is_store, start_of

_SAME = (Does.PURE, Does.CONSTANT, Does.READS, Does.LOGS, Does.LOGGING, Does.SETUP, Does.SEED, Does.ENSURES)
_SAME_IF_ALL_THEY_TOUCH_IS = (Does.ONCE, Does.LOCAL, Does.PROBES)


class LaterValues:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._files = Files(sides)

    def first_difference(self, nodes: list[ast.AST], draws_alike: bool = False) -> ast.AST | None:
        """`draws_alike`: the code runs on import, where a seed before it makes its random numbers the same."""
        sides = self._sides
        if call := next((call for call in calls_in(nodes) if not self._gives_same(call, draws_alike)), None):
            return call
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and not is_store(node))
        if stream := next((node for node in names if "sys.stdin" in sides.inference.paths(node)), None):
            return stream
        reads = sides.effects.touched_by(nodes).process_reads
        return next((node for part, node in reads.items() if self._is_changed_after(part, node)), None)

    def _gives_same(self, call: ast.Call, draws_alike: bool) -> bool:
        callees = self._sides.effects.callees(call)
        for row in callees.rows:
            is_seeded = row.does is Does.DRAWS and draws_alike and self._sides.parent.is_seeded_on_import(row.of)
            if row.does not in (*_SAME, *_SAME_IF_ALL_THEY_TOUCH_IS) and not is_seeded:
                return False
        reach = touched(callees)
        if "anything" in reach or ("process" in reach and not is_for_effect(call)):
            return False
        if "system" in reach and self._is_changed_after(("environment", None), call):
            return False
        if not self._files.are_read_by(call):
            return True
        return not self._is_changed_after(("folder", None), call) and not self._files.may_be_written(call)

    def _is_changed_after(self, part: Part, read: ast.AST) -> bool:
        """By the parent, or further down in the same file."""
        below = evaluated(self._sides.below(read))
        nodes = (node for node in below if hasattr(node, "lineno") and start_of(node) > end_of(read))
        changes = self._sides.effects.touched_by(nodes).process_changes
        return part[0] != "path" and overlap([part], [*self.changed_parts, *changes])

    @cached_property
    def changed_parts(self) -> dict[Part, ast.AST]:
        """What the parent changes of the environment, the arguments and the folder. A worker imports after that."""
        changes = self._sides.effects.touched_by(self._sides.in_parent).process_changes
        return {part: node for part, node in changes.items() if part[0] != "path"}
