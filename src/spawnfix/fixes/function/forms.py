"""The plainest form of a moved function that nothing in sight can tell from the original."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection
from enum import Enum, auto

from spawnfix.analysis.queries import (
    AbstractObject,
    EachItem,
    Queries,
    Target,
    UseKind,
    evaluated,
    library_of,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import constants, receivers
from spawnfix.fixes.shared.closures import Closure, name_variable
from spawnfix.fixes.shared.observers import Observations, attributes_used
from spawnfix.fixes.shared.outsiders import describe
from spawnfix.fixes.shared.placement import runs_once
from spawnfix.fixes.shared.spelling import private_names
from spawnfix.syntax.nodes import (
    Function,
    call_of,
    decorations,
    defaults,
    is_literal,
    is_within,
    parent,
    positional,
    scope_of,
    taker_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable, is_private

_PARTIAL_ATTRIBUTES = {"func", "args", "keywords", None}
_KEEP_OUT = "keep it out of that call; or move it to module level by hand, and check what the call then does"
_AS_ANY_CALLABLE = {UseKind.STORED, UseKind.RETURNED, UseKind.UNMODELLED}
_BY_HAND = "move it to module level by hand, and pass what it captures as arguments"


class Form(Enum):
    FUNCTION = auto()
    PARTIAL = auto()
    CLASS = auto()
    METHOD = auto()


def computed_defaults(queries: Queries, function: Function) -> dict[ast.arg, ast.expr]:
    """The defaults that must still be evaluated where the function stood."""
    return {name: value for name, value in defaults(function).items() if not is_fixed(queries, value, function)}


def is_fixed(queries: Queries, value: ast.expr, construct: ast.AST) -> bool:
    """Whether an expression means the same object when it is evaluated once, above the construct."""
    # What may raise stays where it is, in case that line is never reached.
    if any(isinstance(part, ast.Lambda | ast.Call | ast.Subscript) for part in evaluated([value])):
        return False
    return not constants.obstacle(queries, value, construct) and not constants.is_made_anew(queries, value)


def choose(
    queries: Queries,
    obj: AbstractObject,
    closure: Closure,
    seen: Observations,
    computed: dict[ast.arg, ast.expr],
    has_state: bool,
    has_cell: bool,
    takes_self: bool,
) -> Form:
    """`takes_self`: it captures a method's `self` as a whole."""
    node = obj.node
    assert isinstance(node, Function)
    if UseKind.UNCHANGED in seen:
        raise Declined(f"{describe(seen[UseKind.UNCHANGED], node)} would notice any rewrite", _KEEP_OUT)
    is_single = scope_of(node).enclosing_function.kind == "module" and runs_once(node)
    must_be_fresh = UseKind.ATTRIBUTE_SET in seen or (UseKind.COMPARED in seen and not is_single)
    keepers = (path for edge in obj.holders for path in queries.paths(edge.holder.node))
    must_be_fresh |= not is_single and any(library_of(path) == "weakref" for path in keepers)  # It has to die.
    carries = bool(closure.captures or computed or has_cell)
    if not (carries or must_be_fresh):
        return Form.FUNCTION
    if UseKind.FUNCTION in seen:
        raise Declined(
            f"{describe(seen[UseKind.FUNCTION], node)} needs a real function, which cannot carry state", _BY_HAND
        )
    if computed and UseKind.SIGNATURE in seen:
        raise Declined(f"{describe(seen[UseKind.SIGNATURE], node)} reads its defaults, which are computed", _BY_HAND)
    if UseKind.BOUND in seen and UseKind.SIGNATURE in seen:
        raise Declined(
            f"it binds as a method, and {describe(seen[UseKind.SIGNATURE], node)} reads its signature", _BY_HAND
        )
    for_class = _why_a_class(queries, obj, closure, seen, computed, has_state)
    for_partial = _why_no_class(closure, seen)
    if for_class and for_partial:
        raise Declined(f"it would have to be a class because {for_class}, but {for_partial}", _BY_HAND)
    if for_class or for_partial:
        return Form.CLASS if for_class else Form.PARTIAL
    may_clash = carries and may_get_keyword(node, _added_names(closure, takes_self))
    # Two bound methods are equal where two closures were not, and a deep copy of one copies its object.
    is_only_called = seen.keys() <= _AS_ANY_CALLABLE and not (computed or has_cell or decorations(node))
    if takes_self and is_only_called and not may_clash and receivers.can_be_method(queries, closure):
        return Form.METHOD
    if takes_self:
        return Form.CLASS
    return Form.CLASS if may_clash or (isinstance(node, ast.Lambda) and not computed) else Form.PARTIAL


def may_get_keyword(function: Function, names: Collection[str]) -> bool:
    """Whether its `**` parameter may be given one of these, which a new parameter of that name would take away."""
    if not function.args.kwarg:
        return False
    variable = name_variable(function)
    if not variable or variable.scope.kind != "function" or decorations(function):
        return True
    calls = [call_of(load) for load in variable.loads if not _is_loop_item(load, function)]
    is_named = (not call or any(item.arg is None or item.arg in names for item in call.keywords) for call in calls)
    return not calls or any(is_named)


def _is_loop_item(load: ast.Name, function: Function) -> bool:
    """Whether it stands in a loop that uses the function's name again, for its items."""
    variable = variable_of(load)
    if any(scope_of(item) is not variable.scope for item in (load, *variable.bindings)):
        return False
    loops = (parent(binding) for binding in variable.bindings)
    return any(
        isinstance(loop, ast.For) and not is_within(function, loop) and any(is_within(load, item) for item in loop.body)
        for loop in loops
    )


def _added_names(closure: Closure, takes_self: bool) -> set[str]:
    """What the parameters for its captures may be called. Before Python 3.8, `partial` has two of its own."""
    names = {variable.name for variable in closure.captures} | {"self", "func", "cls", "defining_class"}
    receiver = receivers.captured(closure)
    reads = (parent(mention) for mention in closure.captures[receiver]) if receiver and not takes_self else ()
    fields = {getattr(read, "attr", "").lstrip("_") for read in reads}
    return names | fields | {f"own_{field}" for field in fields} | {"owner", "instance"}


def _why_a_class(
    queries: Queries,
    obj: AbstractObject,
    closure: Closure,
    seen: Observations,
    computed: dict[ast.arg, ast.expr],
    has_state: bool,
) -> str:
    node = obj.node
    for kind, what in (
        (UseKind.NAME, "reads its name"),
        (UseKind.QUALNAME, "reads its name"),
        (UseKind.DOC, "reads its docstring"),
    ):
        if kind in seen:
            return f"{describe(seen[kind], node)} {what}"
    if UseKind.BOUND in seen:
        return "it binds as a method"
    if UseKind.COPY in seen and not all(map(_is_constant, closure.captures)):
        return f"{describe(seen[UseKind.COPY], node)} would copy its captures"
    if has_state:
        return "it keeps state between calls"
    if UseKind.ATTRIBUTE_SET in seen:  # multiprocessing pickles a partial without its attributes
        return f"{describe(seen[UseKind.ATTRIBUTE_SET], node)} sets attributes on it"
    if attributes_used(obj) & _PARTIAL_ATTRIBUTES:
        return "its attributes are read"
    as_value = any(not call_of(name) for names in closure.own.values() for name in names)
    if as_value and UseKind.COMPARED in seen:
        return "it refers to itself"
    return "a default is computed" if computed and not _can_bind_by_keyword(queries, obj, computed) else ""


def _why_no_class(closure: Closure, seen: Observations) -> str:
    node = closure.members[0]
    if UseKind.STATELESS in seen:
        return f"{describe(seen[UseKind.STATELESS], node)} saves and restores a callable object's attributes"
    if len(closure.members) > 1:
        return "it is mutually recursive"
    private = None if scope_of(node).mangler else next(private_names(node), None)
    return f"a class would mangle `{private[1]}`" if private else ""


def _is_constant(variable: Variable) -> bool:
    values = (getattr(parent(binding), "value", None) for binding in variable.bindings)
    return all(value is not None and is_literal(value) for value in values)


def _can_bind_by_keyword(queries: Queries, obj: AbstractObject, computed: dict[ast.arg, ast.expr]) -> bool:
    """Whether no caller gives these by position: as is the idiom of `lambda x, i=i:`, or as all of its calls show."""
    function = obj.node
    assert isinstance(function, Function)
    is_idiom = all(isinstance(value, ast.Name) and value.id == name.arg for name, value in computed.items())
    is_idiom &= not any(isinstance(use, ast.Call) for use in obj.used(UseKind.STORED))  # by `setattr`
    own_calls = [call for call, _ in obj.calls if is_within(call, function)]
    given = {keyword.arg for call, _ in obj.calls for keyword in call.keywords}
    # Its own calls pass the current values on, which must still be the defaults.
    is_idiom &= not (own_calls and any({None, name.arg} & given or variable_of(name).bindings[1:] for name in computed))
    # Before Python 3.8, `partial` takes these two keywords for its own.
    if any(name.arg in ("self", "func") or is_private(name.arg) for name in computed):
        return False
    if not is_idiom and not (_has_only_seen_calls(queries, obj) and all(map(_is_one_line, computed.values()))):
        return False
    named = positional(function)
    first = next((place for place, parameter in enumerate(named) if parameter in computed), None)
    if first is None:
        return True
    rest_is_computed = all(parameter in computed for parameter in defaults(function) if parameter in named)
    if function.args.vararg or function.args.posonlyargs or not rest_is_computed:
        return False
    rows = (getattr(call, "row", None) for call, _ in obj.calls)
    if any(row and not (row.args or row.items) for row in rows):  # The model does not say what the library passes.
        return False
    return all(sum(_most_items(argument, call) for argument in call.args) <= first for call, _ in obj.calls)


def _has_only_seen_calls(queries: Queries, obj: AbstractObject) -> bool:
    """Also false where it calls itself: its own calls would have to pass the original defaults on."""
    if obj.used(UseKind.RETURNED, UseKind.STORED, UseKind.UNKNOWN) or obj.holders:
        return False
    callers = {parent(call) for call, _ in obj.calls}  # A library's call of it hangs below the call of that library.
    for node in (node for node, _ in obj.seen if node is not obj.node or isinstance(node, ast.Lambda)):
        taker = taker_of(node)
        is_own = taker and all(isinstance(callee, Target) for callee in queries.callees(taker))
        if (node is not obj.node and is_within(node, obj.node)) or (taker and not is_own and taker not in callers):
            return False
    return True


def _is_one_line(value: ast.expr) -> bool:
    return value.lineno == value.end_lineno and not isinstance(value, ast.NamedExpr | ast.Yield)


def _most_items(argument: ast.expr, call: ast.Call) -> float:
    if isinstance(argument, EachItem):  # as in `map(f, xs, ys)`
        return max(1, len(getattr(parent(call), "args", ())) - 1)
    if not isinstance(argument, ast.Starred):
        return 1
    is_listed = isinstance(argument.value, ast.Tuple | ast.List)
    return sum(_most_items(item, call) for item in getattr(argument.value, "elts", ())) if is_listed else math.inf


def is_wraps(queries: Queries, decoration: ast.Call) -> bool:
    return isinstance(decoration.func, ast.Call) and queries.called_paths(decoration.func) == ["functools.wraps"]
