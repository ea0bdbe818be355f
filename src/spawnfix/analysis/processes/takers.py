"""For a function of which no call is in sight, the places from which on other code may call it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, UseKind, View
from spawnfix.analysis.processes.callbacks import Callbacks
from spawnfix.analysis.processes.picks import lookups_of
from spawnfix.syntax.nodes import (
    Def,
    is_special,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope


class Takers:
    def __init__(self, flow: Flow, callbacks: Callbacks) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._callbacks = callbacks

    def of(self, function: Scope) -> list[ast.AST]:
        """The places from which code that is out of sight has it, and may call it at any later time."""
        if function.name in self._inference.program.conventions.test_functions:
            return []
        found: list[ast.AST] = [*self._callbacks.taking_calls(function), *lookups_of(self._inference, function)]
        found += self._unplaced_uses(function)
        found += (
            [function.node] if self._callbacks.is_lost(function) or any(self._callbacks.later_calls(function)) else []
        )
        found += (decorator for decorator, _ in self._callbacks.registrations(function))
        if (cls := function.owner) and not function.name.startswith("_"):
            views = () if self._inference.classes.library_bases(cls) else (View.NAMED, View.ANY_INSTANCE)
            found += (
                call for view in views for call in self._flow.follow(Origin(cls.node, view)).used(UseKind.UNKNOWN)
            )
        return found

    def frameworks(self, method: Scope) -> list[ast.expr]:
        """For what may be a hook of a library's class, the uses of the subclass."""
        cls, inference = method.owner, self._inference
        is_private = method.name.startswith("_") and (not is_special(method.name) or method.name == "__init__")
        if not cls or is_private or not inference.classes.library_bases(cls):
            return []
        return inference.references.loads(variable_of(cls.node))

    def _unplaced_uses(self, function: Scope) -> Iterator[ast.AST]:
        """A call by its name on an unknown object, the loading of its file by a computed name, or any operator."""
        references, imports, node = self._inference.references, self._inference.imports, function.node
        if not isinstance(node, Def) or scope_of(node).enclosing_function.kind != "module":
            return
        if not function.owner:
            is_plugin = not any(imports.importers(function.module))
            yield from imports.possible_loaders(function.module, imports.related(function.module)) if is_plugin else ()
        elif is_special(function.name):
            is_own = function.name != "__init__" and not self._inference.classes.library_bases(function.owner)
            yield from references.loads(variable_of(function.owner.node)) if is_own else ()
        else:
            yield from references.doubtful_loads(variable_of(node))
