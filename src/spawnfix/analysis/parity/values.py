"""Whether code gives a spawned worker, which runs it after the launch, what it gave the parent earlier."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cached_property

from spawnfix.analysis.effects.effects import Part, overlap
from spawnfix.analysis.effects.execution import arguments_of, evaluated
from spawnfix.analysis.inference.values import Constant, Library, Unknown
from spawnfix.analysis.parity.sides import Sides, calls_in, standard
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import end_of, is_store, module_of, start_of, statement_of

_SAME = (Does.PURE, Does.CONSTANT, Does.LOCAL, Does.READS, Does.LOGS, Does.LOGGING, Does.SETUP, Does.SEED)
_OF_FILES = (Does.ONCE, Does.PROBES, Does.ENSURES)


class LaterValues:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def first_difference(self, nodes: list[ast.AST], draws_alike: bool = False) -> ast.AST | None:
        """`draws_alike`: the code runs on import, where a seed before it makes its random numbers the same."""
        sides = self._sides
        for call in calls_in(nodes):
            callees = sides.effects.callees(call)
            if any(standard(callees.library_calls)):
                return call
            for row in callees.rows:
                is_seeded = row.does is Does.DRAWS and draws_alike and sides.parent.is_seeded_on_import(row.of)
                is_same_file = row.does in _OF_FILES and (row.of == "output" or not self._may_be_written(call, row))
                if not (row.does in _SAME or is_seeded or is_same_file):
                    return call
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and not is_store(node))
        if stream := next((node for node in names if "sys.stdin" in sides.inference.paths(node)), None):
            return stream
        reads = sides.effects.touched_by(nodes).process_reads
        return next((node for part, node in reads.items() if self._is_changed_after(part, node)), None)

    def _is_changed_after(self, part: Part, read: ast.AST) -> bool:
        """By the parent, or further down in the same file."""
        below = self._below(read)
        nodes = (node for node in evaluated(below) if hasattr(node, "lineno") and start_of(node) > end_of(read))
        changes = self._sides.effects.touched_by(nodes).process_changes
        return part[0] != "path" and overlap([part], [*self.changed_parts, *changes])

    @cached_property
    def changed_parts(self) -> dict[Part, ast.AST]:
        """What the parent changes of the environment, the arguments and the folder. A worker imports after that."""
        changes = self._sides.effects.touched_by(self._sides.in_parent).process_changes
        return {part: node for part, node in changes.items() if part[0] != "path"}

    def _may_be_written(self, read: ast.Call, row: Effect) -> bool:
        """Whether the call may read a file, or look into a folder, that the parent has changed by the launch."""
        if row.does is Does.ENSURES:
            return False
        if row.does is Does.PROBES and self._is_made_on_import(read):
            return not _only_decides_on_making(read)
        sees_folders, ours = row.does is Does.PROBES or row.of == "listing", self._suffixes(read)
        written = (theirs for theirs, is_folder in self._written if sees_folders or not is_folder)
        is_listed = row.of == "listing" and not ours.isdisjoint(self._written_by_workers)
        return is_listed or any(not ours or not theirs or ours & theirs for theirs in written)

    @cached_property
    def _written_by_workers(self) -> set[str]:
        """The extensions of their files. A worker that starts later finds these when it lists a folder."""
        return {suffix for call, _ in self._sides.worker.doing(Does.WRITES) for suffix in self._suffixes(call)}

    def _is_made_on_import(self, probe: ast.Call) -> bool:
        """Whether the statement that probes, or one below it that names the same path, changes files."""
        statement, callees = statement_of(probe), self._sides.effects.callees
        named = {ast.dump(node) for node in probe.args or [getattr(probe.func, "value", probe)]}
        below = calls_in(evaluated(self._below(probe)))
        same = (call for call in below if not named.isdisjoint(map(ast.dump, evaluated([call]))))
        calls = (*calls_in(evaluated([statement])), *same)
        return any(row.changes_files for call in calls for row in callees(call).rows)

    def _below(self, node: ast.AST) -> list[ast.stmt]:
        """The statements of its file that run later on import."""
        own = (item for item in self._sides.on_import if module_of(item) is module_of(node))
        return [item for item in own if end_of(item) > end_of(node)]

    @cached_property
    def _written(self) -> list[tuple[set[str], bool]]:
        """For each of the parent's changes to files: their extensions, and whether it only makes what is missing."""
        rows = ((call, row) for call in self._sides.parent_calls for row in self._sides.effects.callees(call).rows)
        changes = ((call, row) for call, row in rows if row.changes_files)
        return [(self._suffixes(call), row.does is Does.ENSURES or row.of == "creates") for call, row in changes]

    def _suffixes(self, call: ast.Call) -> set[str]:
        """The extensions of the files that a call names. Empty if it shows none, and so may mean any file."""
        receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        endings = (text for node in (*receiver, *arguments_of(call)) for text in self._endings(node, set()))
        return {text.rpartition(".")[2] for text in endings if "." in text and text.rpartition(".")[2].isalnum()}

    def _endings(self, node: ast.AST, seen: set[ast.AST]) -> Iterable[str]:
        """The literals with which a path may end."""
        if node in seen:
            return []
        seen.add(node)
        if isinstance(node, ast.BinOp):
            return self._endings(node.left if isinstance(node.op, ast.Mod) else node.right, seen)
        if isinstance(node, ast.JoinedStr):
            return [text for part in node.values[-1:] for text in self._endings(part, seen)]
        if isinstance(node, ast.Call):
            is_template = isinstance(node.func, ast.Attribute) and node.func.attr == "format"
            parts = node.args[:1] if last_name(node.func) == "open" else node.args[-1:]
            last = [node.func.value] if is_template and isinstance(node.func, ast.Attribute) else parts
            return [text for part in last for text in self._endings(part, seen)]
        found: list[str] = []
        for value in self._sides.inference.values(node):
            if isinstance(value, Constant):
                found.append(str(value.value))
            elif isinstance(value, Library | Unknown) and value.node:
                found += self._endings(value.node, seen)
        return found


def _only_decides_on_making(probe: ast.Call) -> bool:
    """As in `if not os.path.exists(path): os.makedirs(path)`, which ends the same either way."""
    branch = statement_of(probe)
    return isinstance(branch, ast.If) and not any(map(is_store, evaluated([branch])))
