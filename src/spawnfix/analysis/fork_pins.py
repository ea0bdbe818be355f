"""Code that forces the fork start method, under which nothing is pickled to start a worker."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Constant
from spawnfix.models.schema import Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import ancestors, constant, guard_of, is_guard, module_of, scope_of

METHOD = Parameter("method", 0)
_PACKAGES = [*map(Mention.NAME.of, ("multiprocessing", "multiprocess", "billiard"))]
_WINDOWS = ("Windows", "win32", "nt")
_CATCH_MISSING_FORK = ("ValueError", "Exception", "BaseException")


class PinKind(Enum):
    DEFAULT = auto()
    """`set_start_method("fork")`"""
    CONTEXT = auto()
    """`get_context("fork")`"""
    ARGUMENT = auto()
    """The `"fork"` in `DataLoader(multiprocessing_context="fork")`."""


class Pin(NamedTuple):
    kind: PinKind
    node: ast.expr


class ForkPins:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._defaults = Answers(inference.ledger, self._find_defaults)
        self.over = Answers(inference.ledger, self._over)
        """The pins that make fork the default for a module; none unless every program that has it in it has one."""

    def of(self, module: Module) -> list[Pin]:
        """The calls by which a module asks for fork on every platform."""
        contexts = self._asking(module, "get_context") if module.mentioned(_PACKAGES) else ()
        return [*self._defaults(module), *(Pin(PinKind.CONTEXT, call) for call in contexts)]

    @cached_property
    def _setters(self) -> list[Module]:
        return list(dict.fromkeys(map(module_of, self._inference.program.uses_of("set_start_method"))))

    def _over(self, module: Module) -> tuple[Pin, ...]:
        imports, users = self._inference.imports, [module]
        if not any(self._defaults(other) for other in self._setters if other in imports.related(module)):
            return ()
        found: list[Pin] = []
        for user in users:
            loaded = imports.loaded_by(user)
            on_import = (pin for other in self._setters if other in loaded for pin in self._on_import(other))
            pins = self._defaults(user) or list(on_import)
            importers = [] if pins else list(dict.fromkeys(map(module_of, imports.importers(user))))
            if not (pins or importers):
                return ()
            found += pins
            users += [importer for importer in importers if importer not in users]
        return tuple(dict.fromkeys(found))

    def _on_import(self, module: Module) -> list[Pin]:
        return [pin for pin in self._defaults(module) if scope_of(pin.node).kind == "module" and not guard_of(pin.node)]

    def _find_defaults(self, module: Module) -> list[Pin]:
        return [Pin(PinKind.DEFAULT, call) for call in self._asking(module, "set_start_method")]

    def _asking(self, module: Module, function: str) -> Iterator[ast.Call]:
        for call in module.calls_of(function):
            if not _has_alternative(call) and self._inference.arguments.of(call, METHOD, None) == [Constant("fork")]:
                yield call


def _has_alternative(node: ast.AST) -> bool:
    """Whether it depends on the platform or another test, or the program goes on where there is no fork."""
    for above in ancestors(node):
        if isinstance(above, ast.If | ast.IfExp) and not is_guard(above) and not _is_meant_for_windows(node, above):
            return True
        if isinstance(above, ast.Try) and above.body == [node] and any(map(_catches_missing_fork, above.handlers)):
            return True
        node = above
    return False


def _is_meant_for_windows(node: ast.AST, branch: ast.If | ast.IfExp) -> bool:
    """As under `if platform.system() in ("Darwin", "Windows"):`, which asks for fork just where there is none."""
    test = branch.test
    if not isinstance(branch, ast.If) or node not in branch.body or not isinstance(test, ast.Compare):
        return False
    options = getattr(test.comparators[0], "elts", test.comparators)
    return isinstance(test.ops[0], ast.Eq | ast.In) and any(constant(option) in _WINDOWS for option in options)


def _catches_missing_fork(handler: ast.ExceptHandler) -> bool:
    caught = getattr(handler.type, "elts", [handler.type])
    return not handler.type or any(last_name(error) in _CATCH_MISSING_FORK for error in caught)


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
