"""Questions about `ast` nodes that the scope resolver has linked to their parents, scopes and variables."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from spawnfix.syntax.index import CHILD_FIELDS, last_name

if TYPE_CHECKING:
    from spawnfix.syntax.module import Module
    from spawnfix.syntax.scopes import Scope, Variable

Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = Def | ast.Lambda
Definition = Def | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_STORES = frozenset({ast.Store, ast.Del})

parent: Callable[[ast.AST], ast.AST] = attrgetter("_parent")
scope_of: Callable[[ast.AST], Scope] = attrgetter("_scope")
"""The scope in which a node is evaluated."""
own_scope: Callable[[ast.AST], Scope] = attrgetter("_own")
"""The scope that a function, class or comprehension opens."""
variable_of: Callable[[ast.AST], Variable] = attrgetter("_variable")
"""The variable that a name, parameter, definition or import alias reads or binds."""
module_of: Callable[[ast.AST], Module] = attrgetter("_scope.module")
start_of: Callable[[ast.AST], tuple[int, int]] = attrgetter("lineno", "col_offset")
end_of: Callable[[ast.AST], tuple[int, int]] = attrgetter("end_lineno", "end_col_offset")
line_of: Callable[[ast.AST], int] = attrgetter("lineno")


def decorations(definition: ast.AST) -> list[ast.Call]:
    """The calls that a definition's decorators stand for, innermost first."""
    return getattr(definition, "_decorations", [])


def children(node: ast.AST) -> list[ast.AST]:
    """`ast.iter_child_nodes` without operators and contexts, and faster."""
    found = []
    for field in CHILD_FIELDS.get(type(node), node._fields):
        child = getattr(node, field)
        if type(child) is list:
            found += [item for item in child if isinstance(item, ast.AST)]
        elif isinstance(child, ast.AST):
            found.append(child)
    return found


def walk(root: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` that parses each function's body before it goes in. It leaves out operators and contexts."""
    pending = [root]
    for node in pending:
        if isinstance(node, Def):
            module_of(node).parse_body(node)
        pending += children(node)
        yield node


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    while not isinstance(node, ast.Module):
        node = parent(node)
        yield node


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    return node is outer or outer in ancestors(node)


def statement_of(node: ast.AST) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = parent(node)
    return node


def top_statement(node: ast.AST) -> ast.stmt:
    while not isinstance(parent(node), ast.Module):
        node = parent(node)
    assert isinstance(node, ast.stmt)
    return node


def block_of(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(above := parent(statement), ast.Module):
        return above.body
    blocks = (getattr(above, field, []) for field in ("body", "orelse", "finalbody"))
    return next(block for block in blocks if statement in block)


def call_of(callee: ast.AST) -> ast.Call | None:
    """The call of which this node is the callee."""
    above = parent(callee)
    return above if isinstance(above, ast.Call) and above.func is callee else None


def root_of(dotted: ast.AST) -> ast.AST:
    """The `a` of `a.b.c`."""
    while isinstance(dotted, ast.Attribute):
        dotted = dotted.value
    return dotted


def parameters(function: Function) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *filter(None, [given.vararg, *given.kwonlyargs, given.kwarg])]


def positional(function: Function) -> list[ast.arg]:
    return function.args.posonlyargs + function.args.args


def defaults(function: Function) -> dict[ast.arg, ast.expr]:
    given = function.args
    named = positional(function)
    pairs = zip(named[len(named) - len(given.defaults) :], given.defaults, strict=True)
    keyword_pairs = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return {parameter: value for parameter, value in (*pairs, *keyword_pairs) if value is not None}


def decorator_names(node: ast.AST) -> list[str]:
    listed = getattr(node, "decorator_list", [])
    return [last_name(item.func if isinstance(item, ast.Call) else item) for item in listed]


def given_to(call: ast.Call) -> list[ast.expr]:
    """Its arguments as they are written. As a rule, keywords stand in the order of their parameters."""
    return [*call.args, *(item.value for item in call.keywords if item.arg)]


def taker_of(argument: ast.AST) -> ast.Call | None:
    """The call that has this very node as an argument, by its place or by a keyword."""
    above = parent(parent(argument)) if isinstance(parent(argument), ast.keyword) else parent(argument)
    return above if isinstance(above, ast.Call) and above.func is not argument else None


def targets_of(statement: ast.AST) -> list[ast.expr]:
    """Those of `a = b = value` or `a: T = value`. Any other node has none."""
    if isinstance(statement, ast.AnnAssign):
        return [statement.target] if statement.value else []
    return statement.targets if isinstance(statement, ast.Assign) else []


def value_of(statement: ast.AST) -> ast.expr | None:
    """The right side of such an assignment."""
    return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None


def results_of(function: Scope) -> list[ast.expr]:
    """What it returns, with each variable of its own replaced by what that is assigned."""
    found: list[ast.expr] = []
    for result in function.returns:
        is_own = isinstance(result, ast.Name) and variable_of(result).scope is function
        values = [value_of(parent(binding)) for binding in variable_of(result).bindings] if is_own else []
        found += [value or result for value in values] or [result]
    return found


def assigned_name(value: ast.AST) -> ast.Name | None:
    """`x`, where this node is the whole right side of `x = ...`."""
    match targets_of(above := parent(value)):
        case [ast.Name() as target] if value_of(above) is value:
            return target
    return None


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_store(node: ast.AST) -> bool:
    return type(getattr(node, "ctx", None)) in _STORES


def is_clear(target: ast.AST) -> bool:
    """Whether this target is deleted, or set to a constant such as None."""
    statement = parent(target)
    is_constant = isinstance(getattr(statement, "value", None), ast.Constant)
    return is_store(target) and (isinstance(statement, ast.Delete) or is_constant)


def is_literal(node: ast.AST) -> bool:
    """An immutable value that is the same wherever and whenever it is evaluated."""
    if isinstance(node, ast.Tuple):
        return all(map(is_literal, node.elts))
    if isinstance(node, ast.UnaryOp):
        return is_literal(node.operand)
    if isinstance(node, ast.BinOp):
        return is_literal(node.left) and is_literal(node.right)
    return isinstance(node, ast.Constant)


def declares_types(tree: ast.AST) -> bool:
    """Whether it annotates a variable outside a class, where an annotation may only serve to declare a field."""
    return any(isinstance(node, ast.AnnAssign) and scope_of(node.target).kind != "class" for node in walk(tree))


def is_type_expression(node: ast.AST) -> bool:
    """As `List[int]` is: it is made of names, subscripts and `|`."""
    kinds = (ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.List, ast.Constant, ast.BinOp, ast.BitOr, ast.Load)
    return isinstance(node, ast.Subscript | ast.BinOp) and all(isinstance(part, kinds) for part in ast.walk(node))


def is_docstring(statement: ast.AST) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def constant(node: ast.AST | None) -> str | int | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, (str, int)) else None


def _tests_main(test: ast.expr) -> bool | None:
    """True for a test that holds only in the main process, False for one that fails only there."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return True if any(map(_tests_main, test.values)) else None
    if not isinstance(test, ast.Compare) or len(test.ops) != 1:
        return None
    if "__name__" not in (last_name(test.left), last_name(test.comparators[0])):
        return None
    texts = {constant(node) for node in ast.walk(test)}
    if "__mp_main__" in texts or "__main__" not in texts:
        return None
    return isinstance(test.ops[0], (ast.Eq, ast.In, ast.Is))


def is_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and _tests_main(node.test) is not None


def guard_of(node: ast.AST) -> ast.If | None:
    """The `if __name__ == "__main__":` that keeps a worker from running this node."""
    for above in ancestors(node):
        holds = _tests_main(above.test) if isinstance(above, ast.If) else None
        if holds is not None and isinstance(above, ast.If) and node in (above.body if holds else above.orelse):
            return above
        node = above
    return None


def brief(node: ast.AST) -> str:
    """An expression in a few words, for messages."""
    if isinstance(node, ast.Attribute):
        owner = brief(node.value)
        return f"{owner}.{node.attr}" if owner.count(".") == 0 and len(owner) < 25 else node.attr
    if isinstance(node, ast.Subscript):
        return f"{brief(node.value)}[...]"
    if isinstance(node, ast.Call):
        return f"{brief(node.func)}()"
    return getattr(node, "id", None) or getattr(node, "name", None) or "..."


def has_own_lines(statement: ast.stmt) -> bool:
    """False for a statement that shares a line, by `;` or with the header of its block."""
    module = module_of(statement)
    (first, start), (last, end) = start_of(statement), end_of(statement)
    before = module.lines[first - 1][: module.column(first, start)]
    after = module.lines[last - 1][module.column(last, end) :].strip()
    continued = first > 1 and module.lines[first - 2].rstrip("\r\n").endswith("\\")
    return not before.strip() and not continued and after[:1] in ("", "#")


def fixed_start(text: ast.expr) -> str:
    """The text before the first field of `"a" + x`, `f"a{x}"`, `"a%s" % x` or `"a{}".format(x)`."""
    if isinstance(text, ast.Call):
        text = getattr(text.func, "value", text)
    elif isinstance(text, ast.BinOp):
        text = text.left
    elif isinstance(text, ast.JoinedStr) and text.values:
        text = text.values[0]
    return re.split(r"[%{]", str(constant(text) or ""))[0]
