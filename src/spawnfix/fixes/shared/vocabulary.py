"""Words for what a lambda does, from its own code and from what the code around it calls it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import constant, parameters, parent, positional, statement_of, walk

SAYS_NOTHING = frozenset(
    {"f", "g", "fn", "fun", "func", "function", "callable", "callback", "cb", "target", "key", "lambd", "op", "x"}
    | {"args", "kwargs", "default", "default_factory", "value", "result", "self", "cls", "init", "call", "main", "run"}
    | {"make", "build", "create", "get", "factory", "inner", "lambda", "launch", "start", "closure", "impl"}
)
_CONVERSIONS = frozenset(
    {"float", "int", "str", "bool", "list", "tuple", "dict", "set", "tensor", "array", "long", "double", "cpu", "numpy"}
)
_PLUMBING = _CONVERSIONS.union(
    {"len", "print", "isinstance", "getattr", "range", "super", "type", "round", "sorted", "ascii", "repr", "iter"},
    {"format", "contiguous", "clone", "copy", "item", "asarray"},
)
_OPERATIONS: dict[type, str] = {
    **dict.fromkeys((ast.Mult, ast.MatMult), "multiply"),
    **dict.fromkeys((ast.Div, ast.FloorDiv), "divide"),
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mod: "remainder",
    ast.Pow: "power",
}
_WITH_A_NUMBER = {"add": "shift", "subtract": "shift", "multiply": "scale", "divide": "scale"}
_CONSTANTS = {"0": "zero", "0.0": "zero", "1": "one", "1.0": "one", "None": "none", "True": "true", "False": "false"}


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower() or "function"


def is_identity(node: ast.Lambda) -> bool:
    given = [parameter.arg for parameter in parameters(node)]
    return bool(positional(node)) and isinstance(node.body, ast.Name) and given == [node.body.id]


def role(node: ast.Lambda, within: tuple[type, ...] = ()) -> str:
    """The variable, attribute, keyword, parameter or key that takes it, or takes a node of these kinds around it."""
    value: ast.AST = node
    while isinstance(above := parent(value), (ast.IfExp, ast.BoolOp, *within)):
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
    if not isinstance(name, str) or not 1 < len(name) <= 30 or not name[0].isidentifier():
        return ""
    return "" if snake_case(name) in SAYS_NOTHING else snake_case(name)


def action(node: ast.Lambda) -> str:
    """The call that does the work: the outermost, except that a chain of methods is named after its first."""
    body = node.body
    if isinstance(body, ast.JoinedStr) or last_name(getattr(body, "func", body)) == "print":
        return ""
    calls = [call for call in walk(body) if isinstance(call, ast.Call)]
    calls.sort(key=lambda call: isinstance(getattr(call.func, "value", None), ast.Call))
    for name in filter(None, (last_name(call.func) for call in calls)):
        word = snake_case(name)
        if len(word) > 2 and word not in SAYS_NOTHING and word not in _PLUMBING:
            if name.lstrip("_")[:1].isupper() or word == "defaultdict":
                return f"new_{word}"
            is_operand = isinstance(body, ast.BinOp) and isinstance(body.left, ast.Name)
            return f"{_OPERATIONS.get(type(getattr(body, 'op', None)), 'apply')}_{word}" if is_operand else word
    return ""


def shape(node: ast.Lambda) -> str:
    """What kind of expression it is, for a lambda with neither role nor action."""
    body = node.body
    if isinstance(body, ast.JoinedStr) or " " in str(constant(body)):
        return "message"
    if isinstance(body, ast.Constant):
        if body.value is None:
            return "do_nothing"
        word = _CONSTANTS.get(repr(body.value))
        return "constant" if not word else f"always_{word}" if parameters(node) else word
    if isinstance(body, ast.List | ast.Dict | ast.Set) and not parameters(node):
        return f"new_{type(body).__name__.lower()}"
    if isinstance(body, ast.Name | ast.Attribute):
        return f"get_{snake_case(last_name(body))}" if len(last_name(body)) > 2 else "constant"
    if isinstance(body, ast.Subscript):
        key = constant(body.slice)
        return f"get_{snake_case(key)}" if isinstance(key, str) and key.isidentifier() else "select"
    if isinstance(body, ast.Call):
        return _plain_call(body)
    if isinstance(body, ast.BinOp):
        return _arithmetic(body)
    if isinstance(body, ast.UnaryOp) and isinstance(body.op, ast.USub):
        return "negate"
    return "predicate" if isinstance(body, ast.Compare | ast.BoolOp | ast.UnaryOp) else ""


def surroundings(node: ast.Lambda) -> str:
    """What the collection or call that it stands in is for."""
    if found := role(node, within=(ast.Tuple, ast.List)):
        return f"get_{found}"
    statement = statement_of(node)
    name = last_name(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    return f"{snake_case(name)}_fn" if len(name) > 2 else ""


def details(node: ast.AST) -> Iterator[str]:
    """What may tell a lambda from similar ones: what its list is for, and the sizes, names and keys that it uses."""
    if not isinstance(node, ast.Lambda):
        return
    own = {parameter.arg for parameter in parameters(node)}
    yield from filter(None, [role(node, within=(ast.Tuple, ast.List))])
    for part in walk(node.body):
        if isinstance(part, ast.Call) and 1 < len(part.args) <= 3:
            sizes = [constant(argument) for argument in part.args]
            if all(type(size) is int for size in sizes):
                yield "x".join(map(str, sizes))
        name = constant(part) if isinstance(part, ast.Constant) else last_name(part)
        if isinstance(name, str) and name.isidentifier() and len(name) > 2 and name not in own | SAYS_NOTHING:
            yield snake_case(name)


def _plain_call(call: ast.Call) -> str:
    name = last_name(call.func)
    if name == "print":
        return f"print_{next(_printed(call), 'result')}"
    if name in _CONVERSIONS:
        return f"to_{name}"
    if name in _PLUMBING:
        subject = call.args[0].attr if call.args and isinstance(call.args[0], ast.Attribute) else ""
        return f"{name}_of_{snake_case(subject)}" if subject else name
    return f"call_{snake_case(name)}" if name else ""


def _printed(call: ast.Call) -> Iterator[str]:
    for part in (part for argument in call.args for part in walk(argument)):
        text = re.match(r"[A-Za-z]*", str(constant(part) or "")) if isinstance(part, ast.Constant) else None
        word = text[0] if text else last_name(part)
        if len(word) > 2 and word not in SAYS_NOTHING and word not in _PLUMBING and word != "join":
            yield snake_case(word)


def _arithmetic(operation: ast.BinOp) -> str:
    word, left, right = _OPERATIONS.get(type(operation.op), "combine"), operation.left, operation.right
    if (word == "power" and constant(right) == 2) or (word == "multiply" and ast.dump(left) == ast.dump(right)):
        return "square"
    if word == "subtract" and getattr(left, "value", None) == 1:
        return "invert"
    has_number = any(type(getattr(side, "value", None)) in (int, float) for side in (left, right))
    if has_number and isinstance(left, ast.BinOp) and word in _WITH_A_NUMBER:
        return "rescale"
    return _WITH_A_NUMBER.get(word, word) if has_number else word
