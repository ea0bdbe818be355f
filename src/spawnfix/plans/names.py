"""Names for what a lambda does, best first."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.analysis.nodes import Def, ancestors, constant, parameters, parent, scope_of, variable_of
from spawnfix.analysis.outline import last_name

_SAYS_NOTHING = frozenset(
    {"f", "g", "fn", "fun", "func", "function", "callable", "callback", "cb", "target", "key", "lambd", "op", "x"}
    | {"args", "kwargs", "default", "default_factory", "value", "result", "self", "cls", "init", "call", "main", "run"}
    | {"make", "build", "create", "get", "factory", "inner", "lambda", "launch", "start"}
)
_PLUMBING = frozenset(
    {"float", "int", "str", "bool", "list", "tuple", "dict", "set", "len", "print", "isinstance", "getattr", "range"}
    | {
        "super",
        "type",
        "round",
        "sorted",
        "ascii",
        "repr",
        "to",
        "get",
        "format",
        "contiguous",
        "clone",
        "copy",
        "item",
        "array",
        "asarray",
        "tensor",
    }
)
_OPERATIONS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.MatMult: "multiply",
    ast.USub: "negate",
}
_CONSTANTS = {"0": "zero", "0.0": "zero", "1": "one", "1.0": "one", "None": "none", "True": "true", "False": "false"}


def words(node: ast.AST) -> list[str]:
    """In snake case, without a leading underscore."""
    if isinstance(node, Def):
        outer = scope_of(node).home
        own, is_alone = snake_case(node.name), len(variable_of(node).bindings) == 1
        return [own, f"{snake_case(outer.name)}_{own}".strip("_")] if outer.kind == "function" and is_alone else [own]
    assert isinstance(node, ast.Lambda)
    role, actions = _role(node), list(_actions(node))
    outer = scope_of(node).home
    place = snake_case(outer.owner.name if outer.owner and outer.name.startswith("__") else outer.name)
    if _is_identity(node):
        found = ["identity"]
    elif isinstance(parent(node), ast.Return) and outer.kind == "function":
        found = [re.sub(r"^(make|get|create|build)_(?=...)", "", place), *actions]
    else:
        found = [role, *actions]
    found = [word for word in found if word and word not in _SAYS_NOTHING] or [_shape(node) or f"{place}_fn"]
    details = [*actions, *_numbers(node), *([place] if outer.kind == "function" else [])]
    found += [f"{found[0]}_{detail}" for detail in details if detail not in found[0] and detail != "lambda"]
    return list(dict.fromkeys(found))


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower() or "function"


def camel_case(word: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in word.split("_"))


def _is_identity(node: ast.Lambda) -> bool:
    given = parameters(node)
    return (
        len(given) == 1
        and not node.args.vararg
        and last_name(node.body) == given[0].arg
        and isinstance(node.body, ast.Name)
    )


def _role(node: ast.Lambda) -> str:
    """What the code around it calls it: the variable, attribute, keyword, parameter or key."""
    value: ast.AST = node
    while isinstance(above := parent(value), ast.IfExp | ast.BoolOp):
        value = above
    name: object = ""
    if isinstance(above, ast.keyword):
        name = above.arg
    elif isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        target = above.targets[0] if isinstance(above, ast.Assign) else above.target
        name = constant(target.slice) if isinstance(target, ast.Subscript) else last_name(target)
    elif isinstance(above, ast.Dict) and value in above.values:
        name = constant(above.keys[above.values.index(value)])
    elif isinstance(above, ast.arguments):
        named = [*above.posonlyargs, *above.args][::-1]
        pairs = [
            *zip(named, above.defaults[::-1], strict=False),
            *zip(above.kwonlyargs, above.kw_defaults, strict=True),
        ]
        name = "default_" + next(parameter.arg for parameter, default in pairs if default is value)
    if not isinstance(name, str) or len(name) > 30 or not name[:1].isidentifier():
        return ""
    return "" if snake_case(name) in _SAYS_NOTHING or len(name) < 2 else snake_case(name)


def _actions(node: ast.Lambda) -> Iterator[str]:
    """The calls that do the work: the outermost, except that a chain of methods is named after its first."""
    calls = [call for call in ast.walk(node.body) if isinstance(call, ast.Call)]
    calls.sort(key=lambda call: isinstance(getattr(call.func, "value", None), ast.Call))
    for call in calls:
        name = last_name(call.func)
        word = snake_case(name) if name else ""
        if len(word) > 2 and word not in _SAYS_NOTHING and word not in _PLUMBING:
            yield f"new_{word}" if name.lstrip("_")[:1].isupper() or word == "defaultdict" else word


def _numbers(node: ast.Lambda) -> Iterator[str]:
    numbers = [
        str(part.value) for part in ast.walk(node.body) if isinstance(part, ast.Constant) and type(part.value) is int
    ]
    if 0 < len(numbers) <= 3:
        yield "_".join(numbers)


def _shape(node: ast.Lambda) -> str:
    body = node.body
    if isinstance(body, ast.Constant):
        return (
            _CONSTANTS.get(repr(body.value), "constant")
            if not parameters(node)
            else f"always_{_CONSTANTS.get(repr(body.value), 'same')}"
        )
    if isinstance(body, ast.List | ast.Dict | ast.Set) and not parameters(node):
        return f"new_{type(body).__name__.lower()}"
    if isinstance(body, ast.Name | ast.Attribute):
        return f"get_{snake_case(last_name(body))}"
    if isinstance(body, ast.Subscript):
        key = constant(body.slice)
        return f"get_{snake_case(key)}" if isinstance(key, str) and key.isidentifier() else "select"
    if isinstance(body, ast.Call) and last_name(body.func) == "print":
        printed = (last_name(part) for argument in body.args for part in ast.walk(argument))
        return f"print_{snake_case(next((name for name in printed if len(name) > 2 and name != 'self'), 'result'))}"
    if isinstance(body, ast.Call) and (name := last_name(body.func)):
        return (
            f"to_{name}"
            if name in ("float", "int", "str", "bool", "list", "tuple", "tensor", "array")
            else f"call_{snake_case(name)}"
        )
    if isinstance(body, ast.BinOp | ast.UnaryOp) and type(body.op) in _OPERATIONS:
        is_square = isinstance(body, ast.BinOp) and _is_square(body)
        is_linear = (
            isinstance(body, ast.BinOp)
            and isinstance(body.left, ast.BinOp)
            and isinstance(body.left.op, ast.Mult | ast.Div | ast.Sub)
        )
        return (
            "square"
            if is_square
            else "rescale"
            if is_linear and len(parameters(node)) == 1
            else _OPERATIONS[type(body.op)]
        )
    if isinstance(body, ast.Compare | ast.BoolOp | ast.UnaryOp):
        return "predicate"
    if isinstance(body, ast.JoinedStr):
        return "format"
    receiver = next((above for above in ancestors(node) if isinstance(above, ast.Assign | ast.stmt)), None)
    name = last_name(receiver.targets[0]) if isinstance(receiver, ast.Assign) else ""
    return f"{snake_case(name)}_fn" if len(name) > 2 else "" if scope_of(node).home.kind == "function" else "compute"


def _is_square(operation: ast.BinOp) -> bool:
    if isinstance(operation.op, ast.Pow):
        return constant(operation.right) == 2
    return isinstance(operation.op, ast.Mult) and ast.dump(operation.left) == ast.dump(operation.right)
