"""What must hold, beyond all that the analysis shows, for a moved function to pass for the original."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import (
    AbstractObject,
    ClassValue,
    Constant,
    Container,
    Culprit,
    FieldKind,
    Library,
    Queries,
    UseKind,
    Verb,
    third_party,
)
from spawnfix.fixes.function.forms import Form
from spawnfix.fixes.shared import outsiders
from spawnfix.fixes.shared.closures import Closure, cite, own_calls
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.placement import happens_once
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Function,
    is_store,
    is_within,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
    walk,
)

_UNWRAPPING = ("func", "__wrapped__", None)
"""Reading one of these, or a computed attribute, may give the function back, and the flow loses sight of it there."""
_HANDLE_ANY_VALUE = ("__getstate__", "__setstate__", "__repr__", "__str__", "__eq__")
_LISTERS = ("builtins.dir", "builtins.vars", "inspect.getmembers")
_ISINSTANCE = "builtins.isinstance"
_LOG_SETUP = ("basicConfig", "Formatter", "dictConfig")


def about_outsiders(
    queries: Queries, culprit: Culprit, obj: AbstractObject, form: Form, widened: list[ast.Call]
) -> str:
    """Empty if all the code that gets the function is understood. The `widened` tests will accept any callable."""
    if form is not Form.FUNCTION:
        reads = (use for use in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(use) in _UNWRAPPING)
        use = outsiders.first(queries, obj) or next(reads, None)
        if use := use or _listing_of_owner(queries, obj) or _open_type_test(queries, obj, widened):
            return f"{outsiders.describe(use, obj.node)} takes a callable object as it does a function"
        name = None if culprit.crossing and culprit.crossing.site else outsiders.public_name(queries, obj)
        return f"those who import `{name.id}` ({cite(name, obj.node)}) only call it" if name else ""
    # An unknown constructor on the route keeps its arguments, by convention, and does no more.
    route = {hop.node for hop in culprit.crossing.hops() if hop.verb == Verb.KEPT} if culprit.crossing else set()
    use = next((call for call in outsiders.given_directly(obj) if call not in route), None)
    if use and not happens_once(queries, obj.node):
        return f"{outsiders.describe(use, obj.node)} does not need a new function each time"
    return ""


def _listing_of_owner(queries: Queries, obj: AbstractObject) -> ast.AST | None:
    """`dir(x)`, `x.__dict__` or the like, where `x` has it as an attribute. The flow does not follow it from there."""
    owners = (edge.holder for edge in obj.holders if edge.key.kind is FieldKind.ATTRIBUTE)
    for use in (use for owner in owners for use in owner.used(UseKind.FUNCTION, UseKind.UNMODELLED)):
        paths = queries.called_paths(use) if isinstance(use, ast.Call) else []
        is_listing = attribute_name(use) == "__dict__" or any(path.startswith(_LISTERS) for path in paths)
        if is_listing and scope_of(use).enclosing_function.name not in _HANDLE_ANY_VALUE:
            return use
    return None


def _open_type_test(queries: Queries, obj: AbstractObject, widened: list[ast.Call]) -> ast.AST | None:
    """An `isinstance` or a `match` that is not shown to be about other classes than those of callables."""
    for node, _ in obj.seen:
        match parent(node):
            case ast.Call(function, [first, kinds]) if first is node and queries.paths(function) == [_ISINSTANCE]:
                tested = [kinds]
            case ast.Match(_, cases):
                tested = [item.cls for case in cases for item in walk(case.pattern) if isinstance(item, ast.MatchClass)]
            case _:
                continue
        if parent(node) not in widened and not all(_is_other_class(queries, kind) for kind in tested):
            return parent(node)
    return None


def _is_other_class(queries: Queries, kind: ast.expr, seen: frozenset[ast.AST] = frozenset()) -> bool:
    if isinstance(kind, ast.BinOp):
        return _is_other_class(queries, kind.left, seen) and _is_other_class(queries, kind.right, seen)
    for value in queries.values(kind):
        if isinstance(value, Container) and isinstance(value.node, ast.Tuple):
            parts = [] if value.node in seen else value.node.elts
            is_other = all(_is_other_class(queries, part, seen | {value.node}) for part in parts)
        elif isinstance(value, Library):
            is_other = not value.node and value.path.partition(".")[0] not in ("types", "functools")
        else:
            is_other = isinstance(value, ClassValue | Constant)
        if not is_other:
            return False
    return True


def about_copies(queries: Queries, obj: AbstractObject, closure: Closure) -> str:
    """A deep copy of what holds a function shares that function's captures. One of a callable object has its own."""
    changes = (change for variable in closure.captures for change in queries.effects.changes_of(variable))
    places = (change.node for change in changes if change.is_shown and not change.rebinds)
    is_filled = any(is_within(place, obj.node) for place in places)
    for holder, chain in queries.holders(obj) if is_filled else ():
        calls = (call for call in outsiders.given_directly(holder) if chain and isinstance(call, ast.Call))
        for call in (call for call in calls if any(third_party(queries.called_paths(call)))):
            return f"{outsiders.describe(call, obj.node)} makes no copy of it, which would have its own captures"
    return ""


def about_changes(queries: Queries, culprit: Culprit, closure: Closure) -> str:
    """A task that could never be pickled has never run. If it is there to change a capture, it would now do nothing."""
    site = culprit.crossing.site if culprit.crossing else None
    if not site or site.row.when != "always" or site.row.to != "process" or own_scope(culprit.node).returns:
        return ""
    if isinstance(culprit.node, Def) and variable_of(culprit.node).is_global:
        return ""  # A forked worker finds it by its name, so it has run, and has only ever changed a copy.
    for variable in closure.captures:
        changes = (item.node for item in queries.effects.changes_of(variable) if item.is_shown and not item.rebinds)
        is_shared = any(
            path.startswith("multiprocessing") for load in variable.loads[:1] for path in queries.paths(load)
        )
        if not is_shared and any(is_store(node) and is_within(node, culprit.node) for node in changes):
            return f"the parent need not see what it stores in `{variable.name}`, of which each task gets a copy"
    return ""


def logged_name(queries: Queries, function: Function) -> ast.Call | None:
    """A def's call of `logging`, if a format in the project shows the name of the function that logs."""
    calls = own_calls(function) if isinstance(function, Def) else ()
    logs = (call for call in calls if any(path.partition(".")[0] == "logging" for path in queries.called_paths(call)))
    if not (call := next(logs, None)):
        return None
    related = queries.imports.related(module_of(function))
    words = (mention.of(name) for name in _LOG_SETUP for mention in (Mention.NAME, Mention.READ))
    modules = (module for word in words for module in queries.mentioning(word) if module in related)
    return call if any("funcName" in module.document.text for module in modules) else None


def about_logged_name(call: ast.Call) -> str:
    return f"it does no harm that the log records of {cite(call)} show another `funcName`"
