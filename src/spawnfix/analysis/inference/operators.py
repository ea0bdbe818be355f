"""An operator on a project's object is a call of a special method: `a | b` stands for `a.__or__(b)`."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.values import CallContext, Instance, Target, Unknown, Value
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import scope_of
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference

Operation = ast.BinOp | ast.UnaryOp | ast.AugAssign | ast.Compare
_BINARY: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.BitAnd: "and",
}
_ORDERS: dict[type, str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
OPERATORS = frozenset(
    [f"__{side}{name}__" for name in _BINARY.values() for side in ("", "r", "i")]
    + [f"__{name}__" for name in (*_UNARY.values(), *_ORDERS.values())]
)


class OperatorCall(ast.Call):
    """Its parent is the operation."""

    func: ast.Attribute
    _parent: Operation
    _scope: Scope


class Operators:
    def __init__(self, inference: Inference, below: Operators | None) -> None:
        self._inference = inference
        self._calls: dict[ast.AST, list[OperatorCall]] = below._calls if below else {}
        self._is_defined = functools.cache(lambda name: bool(inference.program.mentioning(Mention.NAME.of(name))))

    def calls(self, operation: Operation) -> list[OperatorCall]:
        """Those that it may stand for, of the methods that the project has at all."""
        if operation not in self._calls:
            forms = (form for form in _forms(operation) if self._is_defined(form[1]))
            self._calls[operation] = [_as_call(operation, *form) for form in forms]
        return self._calls[operation]

    def targets(self, call: OperatorCall, context: CallContext | None) -> list[Target]:
        classes, owners = self._inference.classes, self._inference.values(call.func.value, context)
        pairs = ((each, classes.method(each.cls, call.func.attr)) for each in owners if isinstance(each, Instance))
        return [Target(method, owner, 1) for owner, method in pairs if method]

    def results(self, operation: Operation, context: CallContext | None) -> Iterator[Value]:
        for call in self.calls(operation):
            targets = self.targets(call, context)
            for target in targets:
                yield from self._inference.returns.returned(call, target, context)
            if 0 < len(targets) < len(self._inference.values(call.func.value, context)):
                yield Unknown(operation, context)


def _forms(operation: Operation) -> list[tuple[ast.expr, str, list[ast.expr]]]:
    if isinstance(operation, ast.UnaryOp):
        return [(operation.operand, f"__{name}__", [])] if (name := _UNARY.get(type(operation.op))) else []
    if isinstance(operation, ast.Compare):
        name = _ORDERS.get(type(operation.ops[0]))
        return [(operation.left, f"__{name}__", operation.comparators[:1])] if name else []
    name = _BINARY[type(operation.op)]
    if isinstance(operation, ast.AugAssign):
        return [(operation.target, f"__{side}{name}__", [operation.value]) for side in ("i", "")]
    return [(operation.left, f"__{name}__", [operation.right]), (operation.right, f"__r{name}__", [operation.left])]


def _as_call(operation: Operation, owner: ast.expr, name: str, given: list[ast.expr]) -> OperatorCall:
    method = ast.copy_location(ast.Attribute(owner, name, ast.Load()), operation)
    call = ast.copy_location(OperatorCall(method, given, []), operation)
    call._parent, call._scope = operation, scope_of(operation)
    vars(method).update(_parent=call, _scope=call._scope)
    return call
