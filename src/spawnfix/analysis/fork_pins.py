"""Code that forces the fork start method, under which nothing is pickled to start a worker."""

from __future__ import annotations

import ast
from functools import cached_property

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Constant
from spawnfix.models.schema import Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import ancestors, call_of, constant, guard_of, is_guard, module_of, scope_of


class ForkPins:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._pins = Answers(inference.ledger, self._find_pins)
        self.covers = Answers(inference.ledger, self._covers)
        """Whether fork is forced in every program that has this module in it."""

    @cached_property
    def _uses(self) -> list[ast.expr]:
        return self._inference.program.uses_of("set_start_method")

    def _covers(self, module: Module) -> bool:
        imports, users = self._inference.imports, [module]
        if not any(self._pins(other) for other in map(module_of, self._uses) if other in imports.related(module)):
            return False
        for user in users:
            if self._pins(user) or any(self._pins_on_import(other) for other in imports.loaded_by(user)):
                continue
            importers = dict.fromkeys(map(module_of, imports.importers(user)))
            if not importers:
                return False
            users += [importer for importer in importers if importer not in users]
        return any(self._pins(other) for user in users for other in (user, *imports.loaded_by(user)))

    def _pins_on_import(self, module: Module) -> bool:
        return any(scope_of(pin).kind == "module" and not guard_of(pin) for pin in self._pins(module))

    def _find_pins(self, module: Module) -> list[ast.Call]:
        """Each `set_start_method("fork")` that does not depend on the platform or on any other test."""
        return [
            call
            for call in filter(None, map(call_of, module.uses_of("set_start_method")))
            if not any(isinstance(node, ast.If | ast.IfExp) and not is_guard(node) for node in ancestors(call))
            and self._inference.arguments.of(call, Parameter("method", 0), None) == [Constant("fork")]
        ]


def runs_only_under_fork(node: ast.AST) -> bool:
    """Whether it is in the branch of `if get_start_method() == "fork"` that forks."""
    for above in ancestors(node):
        test = above.test if isinstance(above, ast.If) else None
        if isinstance(above, ast.If) and isinstance(test, ast.Compare) and isinstance(test.left, ast.Call):
            branch = above.body if isinstance(test.ops[0], ast.Eq) else above.orelse
            asks = last_name(test.left.func) == "get_start_method" and constant(test.comparators[0]) == "fork"
            if asks and node in branch:
                return True
        node = above
    return False
