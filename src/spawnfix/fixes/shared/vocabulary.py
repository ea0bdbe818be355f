"""Words for what a lambda does, from its own code and from what the code around it calls it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    constant,
    is_literal,
    parameters,
    parent,
    positional,
    statement_of,
    targets_of,
    variable_of,
    walk,
)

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
    **dict.fromkeys((ast.Mult, ast.MatMult), "multiply_by"),
    **dict.fromkeys((ast.Div, ast.FloorDiv), "divide_by"),
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mod: "modulo",
    ast.Pow: "raise_to",
}
_TESTS: dict[type, str] = {
    ast.Gt: "is_above",
    ast.GtE: "is_at_least",
    ast.Lt: "is_below",
    ast.LtE: "is_at_most",
    ast.Eq: "equals",
    ast.NotEq: "differs_from",
    ast.In: "is_in",
    ast.NotIn: "is_not_in",
    ast.Is: "is",
    ast.IsNot: "is_not",
}
_PLACES = {"0": "first", "1": "second", "-1": "last"}
_SHORT_VERBS = {"t": "transpose", "to": "convert", "cat": "concatenate"}
_LONGEST_ACTION = 32
_CONSTANTS = {"0": "zero", "0.0": "zero", "1": "one", "1.0": "one", "None": "none", "True": "true", "False": "false"}


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower() or "function"


def is_identity(node: ast.Lambda) -> bool:
    given = [parameter.arg for parameter in parameters(node)]
    return bool(positional(node)) and isinstance(node.body, ast.Name) and given == [node.body.id]


def role(node: ast.expr, within: tuple[type, ...] = ()) -> str:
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
    """What its expression does, if a few words can say that truly."""
    own = [parameter.arg for parameter in parameters(node)]
    body = node.body
    if isinstance(body, ast.Tuple):  # In `(image / std, boxes)`, all but one part is only passed on.
        changed = [part for part in body.elts if getattr(part, "id", None) not in own]
        body = changed[0] if len(changed) == 1 < len(body.elts) and _is_computed(changed[0]) else body
    if isinstance(body, ast.Constant) and " " not in str(body.value):
        word = _CONSTANTS.get(repr(body.value)) or _operand(body, own)
        return (
            "do_nothing"
            if body.value is None
            else f"always_{word}"
            if own and word
            else word
            if word.isidentifier()
            else ""
        )
    if isinstance(body, ast.List | ast.Dict | ast.Set) and not own:
        return f"new_{type(body).__name__.lower()}"
    if isinstance(body, ast.Name | ast.Attribute):
        return f"get_{snake_case(last_name(body))}" if len(last_name(body)) > 2 else ""
    steps = _steps(body, own)
    verbs = [step for step in steps if step not in _PLUMBING and not step.startswith("to_")] or steps[-1:]
    ending = [step for step in steps[-1:] if step.startswith("to_") and step not in verbs]
    name = "_".join(["_and_".join(verbs), *ending])
    return name if all(steps) and len(verbs) <= 2 and len(name) <= _LONGEST_ACTION else ""


def _steps(node: ast.expr, own: list[str]) -> list[str]:
    """A word for each operation on the way from a value to the result, innermost first. An empty one is unnamed."""
    if isinstance(node, ast.BinOp) and own and not _mentions(node, own):
        return []  # as in `x / (high - low)`
    if isinstance(node, ast.Call):
        # The value goes in as the receiver, or else as the first argument.
        subjects = [*([node.func.value] if isinstance(node.func, ast.Attribute) else []), *node.args[:1]]
        inner = next((item for item in subjects if _is_computed(item) or getattr(item, "id", None) in own), None)
        word = _call(node, own)
        is_whole = word.startswith(("print_", "new_"))  # How their arguments are made does not matter.
        before = _steps(inner, own) if inner and not is_whole else []
        return [*before, word] if all(before) else [word]
    if isinstance(node, ast.Subscript):
        if name := _applied(node):
            return [f"apply_{name}"]
        return [*_steps(node.value, own), _lookup(node, own)]
    if isinstance(node, ast.BinOp):
        calls = (_call(_first_call(part), own) for part in walk(node.right) if isinstance(part, ast.Call))
        if getattr(node.left, "id", None) in own and (term := next(calls, "")) and type(node.op) in _OPERATIONS:
            return [f"{_OPERATIONS[type(node.op)]}_{term}"]
        if _is_computed(node.left) and _is_computed(node.right):
            return [""]
        return [*_steps(node.left, own), *_steps(node.right, own), _arithmetic(node, own)]
    if isinstance(node, ast.Compare):
        return [_test(node, own)]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return [*_steps(node.operand, own), "negate"]
    if isinstance(node, ast.JoinedStr):
        return ["format_text"]
    return [""] if _is_computed(node) else []


def _test(test: ast.Compare, own: list[str]) -> str:
    match test:
        case ast.Compare(_, [ast.Lt() | ast.LtE(), ast.Lt() | ast.LtE()], [ast.Name(name), _]) if name in own:
            return "is_between"
        case ast.Compare(left, [operator], [right]) if not _is_computed(right) and (other := _operand(right, own)):
            is_length = isinstance(left, ast.Call) and last_name(left.func) == "len"
            subject = "length_" if is_length else "item_" if isinstance(left, ast.Subscript) else ""
            return f"{subject}{_TESTS[type(operator)]}_{other}" if subject or not _is_computed(left) else ""
    return ""


def _applied(lookup: ast.Subscript) -> str:
    """The `f` of `f(image=x)["image"]` or `f()(image=x)["image"]`, where the lookup only unwraps the value again."""
    call = lookup.value
    if not isinstance(call, ast.Call) or constant(lookup.slice) not in [item.arg for item in call.keywords if item.arg]:
        return ""
    name = last_name(call.func.func if isinstance(call.func, ast.Call) else call.func)
    return "" if not name or snake_case(name) in SAYS_NOTHING else snake_case(name)


def _first_call(call: ast.Call) -> ast.Call:
    """Of a chain such as `noise(x).mul(2)`."""
    while isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call):
        call = call.func.value
    return call


def _is_computed(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute | ast.Starred):
        node = node.value
    return not isinstance(node, ast.Name) and not is_literal(node)


def _operand(node: ast.expr, own: list[str]) -> str:
    """A short constant, or the name of something other than the lambda's own parameter."""
    if isinstance(node, ast.Constant):
        text = str(node.value).removesuffix(".0")
        text = text.replace(".", "p") if isinstance(node.value, float) else text  # `0_5` would read as two numbers
        return snake_case(text) if re.fullmatch(r"[\w.]{1,12}", text, re.ASCII) and re.search(r"[^_.]", text) else ""
    name = last_name(node) if isinstance(node, ast.Name | ast.Attribute) else ""
    return snake_case(name) if name and name not in own else ""


def _call(call: ast.Call, own: list[str]) -> str:
    if isinstance(call.func, ast.Call):
        return _made_and_applied(call.func)
    name = last_name(call.func) if not isinstance(call.func, ast.Subscript) else ""
    word = snake_case(name)
    if name == "print":
        return f"print_{next(_printed(call), 'result')}"
    if name in _CONVERSIONS:
        return f"to_{name}"
    if name.lstrip("_")[:1].isupper() or word == "defaultdict":
        return f"new_{word}"
    if not name or word in SAYS_NOTHING:
        return ""
    if word in _PLUMBING:
        return word
    if not own and isinstance(call.func, ast.Name) and not variable_of(call.func).is_global:
        return f"call_{word}"  # The variable's name alone would pass for a thing.
    detail = _only_setting(call, own)
    return f"{word}_{detail}" if detail else _SHORT_VERBS.get(word, word)


def _made_and_applied(maker: ast.Call) -> str:
    """`ToTensor()(x)` is named after its class, and `Compose([A(), B()])(x)` after the classes in its list."""
    steps = next((node.elts for node in maker.args if isinstance(node, ast.List) and len(maker.args) == 1), [maker])
    names = [last_name(step.func) if isinstance(step, ast.Call) else "" for step in steps]
    words = list(map(snake_case, names))
    is_telling = all(name[:1].isupper() for name in names) and SAYS_NOTHING.isdisjoint(words)
    has_steps = len(maker.args) == 1 and isinstance(maker.args[0], ast.Name) and steps == [maker]  # out of sight
    return "_and_".join(words) if is_telling and len(steps) <= 2 and not has_steps else ""


def _only_setting(call: ast.Call, own: list[str]) -> str:
    """The constant that a call gets beside the value. One of several arguments would tell only a part of the truth."""
    others = [node for node in call.args if not _mentions(node, own)]
    others = others or [item.value for item in call.keywords if isinstance(constant(item.value), str)]
    match others:
        case [ast.Constant(value) as only] if not isinstance(value, bool | None) and len(call.args) <= 2:
            return _operand(only, own)
    return ""


def _mentions(node: ast.expr, names: list[str]) -> bool:
    return any(getattr(part, "id", None) in names for part in walk(node))


def _lookup(lookup: ast.Subscript, own: list[str]) -> str:
    index = lookup.slice
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    selecting = [ast.unparse(part) for part in parts if ast.unparse(part) not in (":", "...")]
    if selecting and all(part == "None" or part.endswith("newaxis") for part in selecting):
        return "add_axis"
    if any(isinstance(part, ast.Slice) for part in parts):
        return "reverse" if selecting == ["::-1"] else "slice"
    if isinstance(index, ast.Name) and index.id in own:
        table = _operand(lookup.value, own)
        return table and f"look_up_{table}"
    if isinstance(index, ast.Constant) or ast.unparse(index) == "-1":
        key = _PLACES.get(ast.unparse(index)) or _operand(index, own)
        return key and (f"get_item_{key}" if key.isdigit() else f"get_{key}")
    key = _operand(index, own)
    return key and f"index_by_{key}"


def surroundings(node: ast.Lambda, purpose: str) -> str:
    """A name after its place. `purpose` is what the function around it is about."""
    statement = statement_of(node)
    target = next(map(last_name, targets_of(statement)), "")
    named = re.sub(r"_?(list|steps)$", "", snake_case(target)) if len(target) > 2 else ""
    whole = named if named and named not in SAYS_NOTHING else purpose or named
    wrapping = parent(node) if isinstance(parent(node), ast.Call) else node  # as in `[Lambda(lambda x: ...), ...]`
    if isinstance(wrapping, ast.Call) and last_name(wrapping.func) == "defaultdict":
        return f"default_{role(wrapping) or 'value'}"
    if isinstance(steps := parent(wrapping), ast.List) and isinstance(wrapping, ast.expr):
        return f"{whole}_step{steps.elts.index(wrapping) + 1}".lstrip("_")
    if found := role(node, within=(ast.Tuple, ast.List)):
        return f"get_{found}"
    if isinstance(wrapping, ast.Call) and wrapping.args == [node] and not wrapping.keywords:
        is_adapter = snake_case(last_name(wrapping.func)) in SAYS_NOTHING  # as in `transform=Lambda(lambda x: ...)`
        if is_adapter and (found := role(wrapping)):
            return found
    given = parent(node).arg if isinstance(parent(node), ast.keyword) else ""  # type: ignore[attr-defined]
    return f"{whole}_{given or 'fn'}" if whole else given or "task"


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
        if isinstance(part, ast.BinOp):
            fractions = (
                side for side in (part.left, part.right) if isinstance(side, ast.Constant) and _is_odd_number(side)
            )
            yield from filter(None, (_operand(side, []) for side in fractions))
        name = constant(part) if isinstance(part, ast.Constant) else last_name(part)
        if isinstance(name, str) and name.isidentifier() and len(name) > 2 and name not in own | SAYS_NOTHING:
            yield snake_case(name)


def _printed(call: ast.Call) -> Iterator[str]:
    for part in (part for argument in call.args for part in walk(argument)):
        text = re.match(r"[A-Za-z]*", str(constant(part) or "")) if isinstance(part, ast.Constant) else None
        word = text[0] if text else last_name(part)
        if len(word) > 2 and word not in SAYS_NOTHING and word not in _PLUMBING and word != "join":
            yield snake_case(word)


def _is_odd_number(node: ast.expr) -> bool:
    """A fraction, or a sum of numbers: neither reads well in a name."""
    match node:
        case ast.BinOp():
            leaves = (part for part in walk(node) if isinstance(part, ast.expr) and not isinstance(part, ast.BinOp))
            return all(isinstance(leaf, ast.Constant) and isinstance(leaf.value, int | float) for leaf in leaves)
        case ast.Constant(float(value)):
            return not value.is_integer()
    return False


def _arithmetic(operation: ast.BinOp, own: list[str]) -> str:
    verb, left, right = _OPERATIONS.get(type(operation.op), ""), operation.left, operation.right
    if (verb == "raise_to" and constant(right) == 2) or (verb == "multiply_by" and ast.dump(left) == ast.dump(right)):
        return "square"
    if not verb or isinstance(constant(left), str):
        return ""
    if _is_odd_number(right) or (_is_odd_number(left) and verb in ("add", "multiply_by")):
        return f"{verb}_constant"
    if other := _operand(right, own):
        return f"{verb}_{other}"
    if other := _operand(left, own):
        return (
            f"{verb}_{other}"
            if verb in ("add", "multiply_by")
            else f"subtract_from_{other}"
            if verb == "subtract"
            else ""
        )
    return verb.removesuffix("_by") if verb in ("add", "subtract", "multiply_by", "divide_by") else ""
