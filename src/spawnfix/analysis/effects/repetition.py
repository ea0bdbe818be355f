"""Whether code gives the same result, and does nothing, when it is evaluated again or at another time."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from spawnfix.analysis.effects.changes import Changes
from spawnfix.analysis.effects.execution import Execution, evaluated
from spawnfix.analysis.effects.library import CODE, UNKNOWN, LibraryEffects
from spawnfix.analysis.effects.mocks import is_mocked
from spawnfix.analysis.effects.names import class_attributes, globals_read
from spawnfix.analysis.effects.order import Order
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Library
from spawnfix.models.schema import Does
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    ancestors,
    block_of,
    brief,
    call_of,
    constant,
    decorations,
    guard_of,
    is_store,
    is_within,
    module_of,
    parent,
    scope_of,
    top_statement,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

REPEATABLE = (Does.PURE, Does.CONSTANT, Does.READS)
EXITS = {"sys.exit", "builtins.exit", "builtins.quit", "argparse.ArgumentParser().error"}
_WHY = {
    Does.DRAWS: "draws random numbers with {}",
    Does.VARIES: "calls {}, whose result differs each time",
    Does.SHARED: "calls {}, whose result is for processes to share",
    Does.WRITES: "changes files with {}",
}


class Obstacle(NamedTuple):
    node: ast.AST
    """The part of the given code that is in the way, or that calls what is."""
    why: str
    """Goes on from "line 7 ..."."""


class Repetition:
    def __init__(self, inference: Inference, library: LibraryEffects, execution: Execution, changes: Changes) -> None:
        self._inference = inference
        self._library = library
        self._execution = execution
        self._changes = changes
        self.order = Order(library, execution)

    def again(self, roots: Iterable[ast.AST], allowed: Collection[Does] = ()) -> Obstacle | None:
        for node, origin in self._execution.with_callees(roots):
            if (why := self._why_once(node, (*REPEATABLE, *allowed))) and not self.is_on_way_out(node):
                return Obstacle(origin, why)
        return None

    def elsewhen(self, root: ast.AST, given: Collection[Variable]) -> Obstacle | None:
        for node, origin in self._execution.with_callees([root]):
            why = self._why_once(node, (Does.PURE, Does.CONSTANT)) or self._why_now(node, root, given)
            if why:
                return Obstacle(origin, why)
        return None

    def _why_once(self, node: ast.AST, allowed: Collection[Does]) -> str | None:
        if isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith):
            return "waits for other code"
        if isinstance(node, ast.Call) and (why := self._why_not_call(node, allowed)):
            return why
        if isinstance(node, ast.Attribute | ast.Name) and self._library.is_processes_own(node):
            return f"reads `{brief(node)}`, which each process has for itself"
        if isinstance(node, ast.expr) and not is_store(node) and self.order.shows(node):
            return "depends on the order of a set, which differs from process to process"
        return None

    def _why_not_call(self, call: ast.Call, allowed: Collection[Does]) -> str | None:
        callees, name = self._library.callees(call), f"{brief(call.func)}()"
        if row := next((row for row in callees.rows if row.does not in allowed), None):
            return _WHY.get(row.does, "calls {}").format(name)
        if callees.unmodelled:
            return f"calls {name}, of which too little is known"
        for wrapping in (call for target in callees.targets for call in decorations(target.function.node)):
            if self._library.callees(wrapping).unmodelled:
                return f"calls {name}, of whose decorator too little is known"
        if callees.rows and not all(row.defers for row in callees.rows):
            for node, row in self._library.passed_functions([call]):
                if row.does not in (*allowed, Does.READS, Does.LOCAL) and not row.result:
                    return f"may call {brief(node)}()"
        return None

    def is_exit(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and not EXITS.isdisjoint(self._library.callees(node).paths)

    def is_on_way_out(self, node: ast.AST) -> bool:
        """Whether it is in a branch that ends the program. The parent took no such branch, so a worker takes none."""
        for step in (node, *ancestors(node)):
            if isinstance(step, ast.stmt) and isinstance(parent(step), ast.If | ast.ExceptHandler):
                last = block_of(step)[-1]
                if any(isinstance(part, ast.Return | ast.Continue | ast.Break) for part in evaluated(block_of(step))):
                    continue
                if isinstance(last, ast.Expr) and self.is_exit(last.value):
                    return True
                if isinstance(last, ast.Raise) and scope_of(last).kind == "module":
                    return not any(isinstance(above, ast.Try) for above in ancestors(parent(step)))
        return False

    def _why_now(self, node: ast.AST, root: ast.AST, given: Collection[Variable]) -> str | None:
        """What ties a node to the moment at which it runs."""
        if isinstance(node, ast.Yield | ast.YieldFrom) and scope_of(node) is scope_of(root):
            return "waits for other code"
        if self._may_round(node):
            return "computes with the precision that `decimal` has at that moment"
        if isinstance(node, ast.Subscript) and not is_store(node) and self._may_lack_key(node):
            return f"reads `{brief(node)}`, which may not be there"
        if isinstance(node, ast.alias):
            origin = getattr(parent(node), "module", None) or node.name
            return None if origin.partition(".")[0] in sys.stdlib_module_names else f"imports {origin}"
        if isinstance(node, ast.Attribute):
            if why := self.why_library_state(node):
                return why
            if not call_of(node) and self._is_handle_on_library(node.value):
                return f"reads `{brief(node)}`, which may change"
            variables = list(class_attributes(self._inference, node))
        elif isinstance(node, ast.Name):
            if any(row.does is Does.READS for row in self._library.object_rows(node)):
                return f"reads `{node.id}`, which may change"
            own = variable_of(node)
            if own.is_global and not self._inference.exporter(own.scope.module, own.name):
                is_known = hasattr(builtins, own.name) or own.name.startswith("__") or own.scope.module.star_imports
                return None if is_known else f"reads `{own.name}`, which has no known value"
            variables = list(globals_read(self._inference, [node])) or [own]
        else:
            return None
        for variable in variables:
            if variable in given or _is_own(variable, root):
                continue
            if not variable.is_global and variable.scope.kind != "class":
                return f"reads `{variable.name}`, a variable of {variable.scope.name}()"
            if is_store(node):
                return f"sets `{variable.name}`"
            if not self.is_constant(variable):
                return f"reads `{variable.name}`, which may change"
        return None

    def _may_round(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and any(row.gives == "number" for row in self._library.callees(node).rows):
            return UNKNOWN in self._library.types(node) and module_of(node).mentions(Mention.NAME.of("decimal"))
        return isinstance(node, ast.BinOp | ast.UnaryOp) and "decimal.Decimal()" in self._library.types(node)

    def _may_lack_key(self, lookup: ast.Subscript) -> bool:
        """Code that is moved runs even where its function is never called, so it must not raise."""
        key = constant(lookup.slice)
        for value in self._inference.values(lookup.value):
            node = getattr(value, "node", None)
            if isinstance(node, ast.Dict) and (key is None or key not in map(constant, filter(None, node.keys))):
                return True
        return False

    def _is_handle_on_library(self, node: ast.expr) -> bool:
        """A logger or the context of `decimal`: a call gives it, but its attributes are its library's state."""
        is_result = any(isinstance(value, Library) and value.node for value in self._inference.values(node))
        return is_result and any(kind in sys.stdlib_module_names for kind in self._library.types(node))

    def why_library_state(self, node: ast.Attribute) -> str | None:
        owners = [
            value for value in self._inference.values(node.value) if isinstance(value, Library) and not value.node
        ]
        if is_store(node):
            return f"sets `{brief(node)}`" if owners or CODE in self._library.types(node.value) else None
        if not owners:
            return None
        rows, above = self._library.object_rows(node), parent(node)
        is_open = any(row.does is Does.READS for row in rows)
        is_named = isinstance(above, ast.Attribute | ast.ClassDef) or call_of(node) or _is_annotation(node)
        is_fixed = is_named or (rows and all(row.does in (Does.CONSTANT, Does.PURE) for row in rows))
        if is_fixed and not is_open and not self._is_patched(node):
            return None
        return f"reads `{brief(node)}`, which may change"

    def _is_patched(self, read: ast.Attribute) -> bool:
        owners = set(self._inference.paths(read.value))
        modules = self._inference.program.mentioning(Mention.SET_FROM_OUTSIDE.of(read.attr))
        related = self._inference.imports.related(scope_of(read).module)
        stores = (n for m in modules if m in related for n in m.attributes(read.attr, Mention.SET_FROM_OUTSIDE))
        return any(owners.intersection(self._inference.paths(store.value)) for store in stores)

    def is_constant(self, variable: Variable) -> bool:
        changes = self._changes.of(variable)
        if not changes or not all(change.node in variable.bindings for change in changes):
            return False
        homes = {scope_of(binding).enclosing_function for binding in variable.bindings}
        if variable.is_global and (homes != {variable.scope} or any(map(guard_of, variable.bindings))):
            return False
        return (len(changes) == 1 or _are_alternatives(variable.bindings)) and not is_mocked(self._inference, variable)


def _is_own(variable: Variable, root: ast.AST) -> bool:
    """Whether it lives only while the code runs: in one of its comprehensions, classes or calls."""
    scope = variable.scope
    if variable.is_global:
        return False
    return is_within(scope.node, root) or (scope.kind != "class" and scope not in scope_of(root).chain())


def _is_annotation(node: ast.AST) -> bool:
    steps = (node, *ancestors(node))
    return any(
        step in (getattr(above, "annotation", None), getattr(above, "returns", None)) for step, above in pairwise(steps)
    )


def _are_alternatives(bindings: list[ast.AST]) -> bool:
    """Repeated imports, or the branches of one `if` or `try`."""
    if all(isinstance(binding, ast.alias) for binding in bindings) and len(set(map(brief, bindings))) == 1:
        return True
    tops = {top_statement(binding) for binding in bindings}
    return len(tops) == 1 and isinstance(tops.pop(), ast.If | ast.Try)
