"""Whether a file that a worker reads as it imports may have changed since the parent read it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from spawnfix.analysis.effects.execution import arguments_of, evaluated, is_rooted_at_global
from spawnfix.analysis.inference.values import Constant, Library, Unknown
from spawnfix.analysis.parity.calls import calls_in, is_for_effect, is_installed, touched
from spawnfix.analysis.parity.sides import Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import constant, is_store, statement_of

_FIXED_END = re.compile(r"(?:.*(?:[/\\*?}\]]|%[\d.]*\w))?(.*)", re.DOTALL)
"""What follows the last folder, wildcard or field of a path."""
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_LOG_FILES = ("file", "file handler")


class _Write(NamedTuple):
    names: set[str]
    only_creates: bool
    """It makes a folder or a file that is missing, and leaves what is there."""


class Files:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def are_read_by(self, call: ast.Call) -> bool:
        """An installed library is taken to read a file that it is given by a name with an extension."""
        callees = self._sides.effects.callees(call)
        return "files" in touched(callees) or (is_installed(callees) and bool(self._names(call)))

    def may_be_written(self, read: ast.Call) -> bool:
        """By the parent or by another worker, both of which go on while this one starts."""
        callees = self._sides.effects.callees(read)
        if callees.does(Does.PROBES) and self._is_made_on_import(read):
            return not _only_decides_on_making(read)
        sees_folders = callees.does(Does.PROBES) or any(row.of == "listing" for row in callees.rows)
        is_folder = any(row.of == "listing" for row in callees.rows) and not any(map(_has_wildcard, evaluated([read])))
        later = calls_in(evaluated(self._sides.below(read))) if is_folder else ()
        if any(row.changes_files for call in later for row in self._sides.effects.callees(call).rows):
            return True
        ours = set() if is_folder else self._names(read)
        written = (write.names for write in self._writes if sees_folders or not write.only_creates)
        return any(not ours or not theirs or _may_meet(ours, theirs) for theirs in written)

    def rewriting(self, name: str) -> ast.Call | None:
        """The parent's call that writes a file of this name."""
        callees = self._sides.effects.callees
        writing = (call for call in self._sides.parent_calls if callees(call).does(Does.WRITES))
        return next((call for call in writing if self._names(call) == {name}), None)

    @cached_property
    def are_linked(self) -> bool:
        """Whether the parent makes a symbolic link."""
        return any(
            row.of == "link" for call in self._sides.parent_calls for row in self._sides.effects.callees(call).rows
        )

    @cached_property
    def may_remove_folder(self) -> bool:
        callees = self._sides.effects.callees
        removing = (call for call in self._sides.parent_calls if any(row.removes for row in callees(call).rows))
        return not all(map(self._names, removing))

    @cached_property
    def _writes(self) -> list[_Write]:
        sides, found = self._sides, []
        launching = set(sides.parent.launching)
        own = [node for node in sides.parent.own_nodes() if not sides.parent.is_on_import(node)]
        with sides.inference.ledger.collecting():  # What lies deep in later calls comes too late for an import.
            own += (node for node, _ in sides.effects.execution.from_nodes(n for n in own if n not in launching))
        calls = dict.fromkeys([*sides.parent_calls, *calls_in(own), *sides.worker_calls])
        calls |= dict.fromkeys([opening for call in calls for opening in self._opened_on_import(call)])
        on_import = calls_in(evaluated(sides.on_import))  # Any later record goes to a log file that these open.
        logs = (call for call in on_import if any(row.of in _LOG_FILES for row in sides.effects.callees(call).rows))
        for call in calls | dict.fromkeys(logs):
            callees = sides.effects.callees(call)
            rows = [row for row in (*callees.rows, *callees.possible) if row.changes_files or row.of in _LOG_FILES]
            removed = (node for row in rows for node in sides.effects.library.arguments(call, row.removes))
            is_saving = is_for_effect(call) and is_installed(callees) and self._names(call)
            # An archive or a command writes other files than those that it names.
            if "anything" in touched(callees) or not all(map(self._names_of, removed)):
                found.append(_Write(set(), only_creates=False))
            elif is_saving:
                found.append(_Write(self._names(call), only_creates=False))
            elif any(row.changes_files for row in rows) or (rows and self._names(call)):
                only_creates = all(row.does is Does.ENSURES or row.of == "creates" for row in rows)
                found.append(_Write(self._names(call), only_creates))
        return found

    def _opened_on_import(self, call: ast.Call) -> list[ast.Call]:
        """For a method of a global handle, the call that has opened it."""
        is_method = isinstance(call.func, ast.Attribute) and is_rooted_at_global(call.func)
        handles = self._sides.inference.values(getattr(call.func, "value", call)) if is_method else ()
        made = (each.node for each in handles if isinstance(each, Library) and each.node)
        return list(filter(self._sides.parent.is_on_import, made))

    def _is_made_on_import(self, probe: ast.Call) -> bool:
        """Whether the statement that probes, or one below it that names the same path, changes files."""
        statement, callees = statement_of(probe), self._sides.effects.callees
        named = {ast.dump(node) for node in probe.args or [getattr(probe.func, "value", probe)]}
        below = calls_in(evaluated(self._sides.below(probe)))
        same = (call for call in below if not named.isdisjoint(map(ast.dump, evaluated([call]))))
        calls = (*calls_in(evaluated([statement])), *same)
        return any(row.changes_files for call in calls for row in callees(call).rows)

    def _names(self, call: ast.Call) -> set[str]:
        """How the names of the files that a call is given end. Empty if it shows none, and so may mean any file."""
        receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        return {name for node in (*receiver, *arguments_of(call)) for name in self._names_of(node)}

    def _names_of(self, path: ast.expr) -> set[str]:
        names = {_FIXED_END.sub(r"\1", text, 1) for text in self._endings(path, set())}
        return names if all(map(_EXTENSION.search, names)) else set()

    def _endings(self, node: ast.AST, seen: set[ast.AST]) -> Iterable[str]:
        """The literals with which a path may end. An empty one stands for any."""
        if node in seen:
            return []
        seen.add(node)
        if isinstance(node, ast.BinOp):
            return self._endings(node.left if isinstance(node.op, ast.Mod) else node.right, seen)
        if isinstance(node, ast.JoinedStr):
            return [text for part in node.values[-1:] for text in self._endings(part, seen)]
        if isinstance(node, ast.Call):
            is_template = isinstance(node.func, ast.Attribute) and node.func.attr == "format"
            if not is_template and any(
                path.startswith("builtins.str().") for path in self._sides.effects.callees(node).paths
            ):
                return [""]  # Such a method's argument is not how its result ends.
            parts = node.args[:1] if last_name(node.func) == "open" else node.args[-1:]
            last = [node.func.value] if is_template and isinstance(node.func, ast.Attribute) else parts
            return [text for part in last for text in self._endings(part, seen)]
        found: list[str] = []
        for value in self._sides.inference.values(node):
            if isinstance(value, Constant):
                found.append(str(value.value))
            elif isinstance(value, Library | Unknown):
                found += (value.node and self._endings(value.node, seen)) or [""]
        return found


def _has_wildcard(node: ast.AST) -> bool:
    return "*" in str(constant(node))


def _may_meet(ours: set[str], theirs: set[str]) -> bool:
    """A library may add an extension to the name that it is given."""
    pairs = [(one, other) for one in ours for other in theirs]
    pairs += [(other, one) for one, other in pairs]
    return any(one.endswith(other) or _EXTENSION.sub("", one).endswith(other) for one, other in pairs)


def _only_decides_on_making(probe: ast.Call) -> bool:
    """As in `if not os.path.exists(path): os.makedirs(path)`, which ends the same either way."""
    branch = statement_of(probe)
    return isinstance(branch, ast.If) and not any(map(is_store, evaluated([branch])))
