"""Whether a call of a library really pickles: that depends on its workers, its start method and its other arguments."""

from __future__ import annotations

import ast
import fnmatch
from dataclasses import dataclass
from functools import cached_property

from spawnfix.analysis.calls import argument_node
from spawnfix.analysis.evaluation import Evaluator
from spawnfix.analysis.modules import Module
from spawnfix.analysis.nodes import ancestors, call_of, is_guard, module_of
from spawnfix.analysis.values import Constant, Frame, Library, LibraryTarget, Partial, Unknown, Value
from spawnfix.models.rows import Boundary, Parameter, Scalar


@dataclass(frozen=True, eq=False)
class Site:
    call: ast.Call
    frame: Frame | None
    row: Boundary
    target: LibraryTarget
    has_workers: bool
    forked: bool

    @property
    def pickles(self) -> bool:
        return self.has_workers and (self.row.when == "always" or not self.forked)

    @property
    def spawns(self) -> bool:
        """Whether the other side may be a fresh interpreter, which has inherited nothing."""
        return self.has_workers and self.row.to == "process" and not self.forked

    def argument(self, parameter: Parameter) -> ast.expr | None:
        return argument_node(self.call, parameter, self.target.shift)


class Sites:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._known: dict[tuple[ast.Call, Frame | None, LibraryTarget], list[Site]] = {}

    def of(self, call: ast.Call, frame: Frame | None = None) -> list[Site]:
        targets = (callee for callee in self._evaluator.calls.callees(call, frame) if isinstance(callee, LibraryTarget))
        return [site for target in targets for site in self.at(call, frame, target)]

    def at(self, call: ast.Call, frame: Frame | None, target: LibraryTarget) -> list[Site]:
        key = (call, frame, target)
        if key not in self._known:
            self._known[key] = [
                Site(call, frame, row, target, self._has_workers(key, row), self._forked(key, row))
                for row in self._evaluator.catalog.rows(Boundary, target.callee.path)
                if all(self._is_one_of(self._given(key, name), wanted) for name, wanted in row.only_if.items())
                and not any(argument_node(call, name, target.shift) for name in row.unless)
            ]
        return self._known[key]

    def _given(self, place: tuple[ast.Call, Frame | None, LibraryTarget], parameter: Parameter) -> list[Value]:
        """An argument of the call, else of a partial around the callee, else of the call that made its receiver."""
        call, frame, target = place
        calls = self._evaluator.calls
        found = calls.argument(call, parameter, frame, target.shift)
        if not found:
            for value in self._evaluator.values(call.func, frame):
                if isinstance(value, Partial):
                    found += calls.argument(value.node, parameter, value.frame, -1)
        if not found and target.callee.node:
            found = calls.argument(target.callee.node, parameter, target.callee.frame)
        return found

    @staticmethod
    def _is_one_of(given: list[Value], wanted: tuple[Scalar, ...]) -> bool:
        plain = [value.value for value in given if isinstance(value, Constant)]
        plain += [value.path for value in given if isinstance(value, Library)]
        patterns = [option for option in wanted if isinstance(option, str)]
        return any(
            any(fnmatch.fnmatchcase(value, pattern) for pattern in patterns)
            if isinstance(value, str)
            else value in wanted
            for value in plain
        )

    def _has_workers(self, place: tuple[ast.Call, Frame | None, LibraryTarget], row: Boundary) -> bool:
        if not row.workers:
            return True
        given = self._given(place, row.workers) or [Constant(row.default_workers)]
        return not all(isinstance(value, Constant) and value.value in row.serial for value in given)

    def _forked(self, place: tuple[ast.Call, Frame | None, LibraryTarget], row: Boundary) -> bool:
        call, _, target = place
        callee = target.callee
        context = row.context
        if not context and callee.node:
            makers = self._evaluator.catalog.rows(Boundary, callee.path.rpartition("()")[0])
            context = next((maker.context for maker in makers if maker.context), None)
            given = self._evaluator.calls.argument(callee.node, context, callee.frame) if context else []
        else:
            given = self._given(place, context) if context else []
        given = [value for value in given if not (isinstance(value, Unknown) and isinstance(value.node, ast.keyword))]
        if given and given != [Constant(None)]:
            return all(value == Constant("fork") or (isinstance(value, Library) and value.forked) for value in given)
        if callee.forked is not None:
            return callee.forked
        return row.default_context and module_of(call) in self._forking_modules

    @cached_property
    def _forking_modules(self) -> set[Module]:
        """Modules that force fork on every platform, and those that only such modules import."""
        program = self._evaluator.program
        forcing = set()
        for word in ("set_start_method", ".set_start_method"):
            for module in program.mentioning(word):
                module.open_mentions(word)
                mentions = [*module.attributes.get(word[1:], ()), *module.scope.variable(word).loads]
                if any((call := call_of(mention)) and self._forces_fork(call) for mention in mentions):
                    forcing.add(module)
        found, pending = set(forcing), [module for module in program.modules.values() if module in forcing]
        while pending:
            for alias in list(pending.pop().imports):
                stem = program.imported_stem(alias)
                imported = stem and program.module_at(program.submodule(stem, alias.name) or stem)
                if imported and imported not in found:
                    users = {module_of(user) for user in program.importers(imported)}
                    if users <= found and imported.scope:
                        found.add(imported)
                        pending.append(imported)
        return found

    def _forces_fork(self, call: ast.Call) -> bool:
        conditional = any(isinstance(node, ast.If | ast.IfExp) and not is_guard(node) for node in ancestors(call))
        method = self._evaluator.calls.argument(call, Parameter("method", 0), None)
        return not conditional and method == [Constant("fork")]
