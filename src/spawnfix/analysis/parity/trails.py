"""Where one read of a global takes its object: through variables, calls and returns, for as long as that is plain."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis import limits
from spawnfix.analysis.inference.calls import parameters_taking, slot_of
from spawnfix.analysis.parity.calls import standard
from spawnfix.analysis.parity.sides import Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import assigned_name, call_of, is_store, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

_ONLY_LOOKING = (ast.Compare, ast.FormattedValue, ast.Expr, ast.If, ast.While, ast.UnaryOp, ast.Assert)


class Trail:
    def __init__(self, sides: Sides, start: ast.expr, is_flat: bool) -> None:
        """`is_flat`: the object has no part that can change."""
        self.start = start
        self._sides = sides
        self._is_flat = is_flat
        self._aliases: set[ast.AST] = set()
        """The expressions that may be the object, or a part of it, under another name."""
        with sides.inference.ledger.collecting() as gaps:  # To be lost is a whole answer.
            self._is_lost = not self._follow() or bool(gaps and self._aliases)

    def may_reach(self, target: ast.AST) -> bool:
        return self._is_lost or target in self._aliases

    def _follow(self) -> bool:
        pending: list[ast.AST] = [self.start]
        for use in pending:
            following = self._next(use)
            if following is None or len(pending) > limits.USES_NEARBY.most:
                return False
            for other in (other for other in following if other not in pending):
                pending.append(other)
                if use in self._aliases or parent(use) not in (other, getattr(other, "func", None)):
                    self._aliases.add(other)
        return True

    def _next(self, use: ast.AST) -> Iterable[ast.AST] | None:
        """None if it goes out of sight here."""
        above, effects = parent(use), self._sides.effects
        if isinstance(above, ast.Attribute | ast.Subscript) and above.value is use:
            call = call_of(above)
            if call and use in self._aliases and effects.callees(call).targets:
                return None
            is_bound_method = not call and isinstance(above, ast.Attribute) and use in self._aliases and self._is_flat
            is_last = self._is_flat or is_store(above) or effects.library.is_immutable(call or above)
            return None if is_bound_method else [] if is_last else [call or above]
        if isinstance(above, _ONLY_LOOKING) or (isinstance(above, ast.IfExp) and above.test is use):
            return []
        if isinstance(above, ast.For | ast.comprehension) and not self._is_flat:
            return self._loads(above.target) if isinstance(above.target, ast.Name) else None
        if isinstance(above, ast.For | ast.comprehension | ast.Starred | ast.BinOp):
            return [] if self._is_flat else None
        if name := assigned_name(use):
            return self._loads(name)
        if isinstance(above, ast.Return):
            return self._calls(scope_of(use).enclosing_function)
        taker = parent(above) if isinstance(above, ast.keyword) else above
        return self._given(use, taker) if isinstance(taker, ast.Call) and taker.func is not use else None

    def _given(self, use: ast.AST, call: ast.Call) -> Iterable[ast.AST] | None:
        effects = self._sides.effects
        callees = effects.callees(call)
        if not callees.targets:
            # By convention, an installed library leaves its arguments alone.
            is_installed = not any(standard(callees.paths))
            is_copied = self._is_flat and callees.does(Does.PURE)
            is_dropped = isinstance(parent(call), ast.Expr) or effects.library.is_immutable(call)
            return [] if is_installed or is_copied or is_dropped else None
        slot = passed[1] if (passed := slot_of(use)) else None
        is_wrapped = any(getattr(target.function.node, "decorator_list", None) for target in callees.targets)
        takers = [parameters_taking(target, slot) for target in callees.targets]
        if slot is None or callees.paths or is_wrapped or not all(takers):
            return None
        loads = [self._loads(parameter) for named in takers for parameter in named]
        return None if None in loads else [load for each in loads for load in each or ()]

    def _loads(self, binding: ast.AST) -> list[ast.AST] | None:
        variable = variable_of(binding)
        is_extended = any(isinstance(parent(item), ast.AugAssign) for item in variable.bindings)
        if is_extended or variable.scope.kind == "class" or variable.scope.enclosing_function.frame_readers:
            return None
        return [*self._sides.inference.references.loads(variable)]

    def _calls(self, function: Scope) -> list[ast.AST] | None:
        """Of a function that is called by its name alone."""
        node = function.node
        if not isinstance(node, ast.FunctionDef) or function.owner or node.decorator_list or function.is_generator:
            return None
        calls = list(map(call_of, self._sides.inference.references.mentions(function)))
        return [call for call in calls if call] if calls and all(calls) else None
