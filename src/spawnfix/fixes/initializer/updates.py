"""Whether a worker may rebind a variable to the parent's value, or has to refill the object that it has made."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import (
    UNKNOWN,
    AbstractObject,
    Change,
    Container,
    Instance,
    Parent,
    Queries,
    Value,
    made_anew,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.initializer.items import UpdateMode
from spawnfix.models.schema import Base
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import (
    call_of,
    defaults,
    is_store,
    is_within,
    module_of,
    own_scope,
    parent,
    scope_of,
    statement_of,
    targets_of,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_LOOKING = (
    *(ast.Call, ast.Compare, ast.BinOp, ast.UnaryOp, ast.FormattedValue, ast.Subscript, ast.Starred, ast.withitem),
    *(ast.Expr, ast.If, ast.While, ast.Assert, ast.For, ast.comprehension, ast.AugAssign),
)
"""These do not keep the object that stands in them. A call's arguments are judged by themselves."""
_PASSING = (
    *(ast.AnnAssign, ast.NamedExpr, ast.Return, ast.Lambda, ast.arguments, ast.IfExp, ast.BoolOp),
    *(ast.Tuple, ast.List, ast.Set, ast.ListComp, ast.DictComp),
)
"""These hand the object that stands in them on as a whole."""
_MODES = {
    **dict.fromkeys(("builtins.dict()", "builtins.set()"), UpdateMode.UPDATE),
    "builtins.list()": UpdateMode.SLICE,
    **dict.fromkeys(
        ("argparse.Namespace()", "types.SimpleNamespace()", "argparse.ArgumentParser().parse_args()"),
        UpdateMode.ATTRIBUTES,
    ),
}


def update_mode(queries: Queries, sides: Parent, variable: Variable, changes: list[Change]) -> UpdateMode:
    """Rebinding is enough, unless a worker's imports keep the object under other names too."""
    loads = queries.loads(variable)
    if made_anew(sides, variable):  # So is each global that is made from it, and those are handed over with it.
        loads = [load for load in loads if not _makes_global(load)]
    names = (load for load in loads if isinstance(load, ast.Name) and variable_of(load) is not variable)
    # A function that imports the name for itself does so after the hand-over.
    foreign = [load for load in names if variable_of(load).is_global or sides.runs_on_import(load)]
    is_imported = any(load in sides.worker.nodes for load in foreign)
    sharer: ast.AST | None = next(
        (load for load in (*foreign, *loads) if load in foreign or _is_kept(queries, sides, load)), None
    )
    sharer = sharer or next((item for item in variable.bindings if _shares(queries, sides, item)), None)
    own = [change for change in changes if not sides.is_on_import(change.node)]
    if not sharer or (own and all(change.rebinds for change in own) and not is_imported):
        return UpdateMode.REBIND
    modes = {_mode_for(queries, load) for load in loads}
    part = next(_kept_parts(queries, sides, variable, loads), None)
    sharer = part or sharer
    if own and not part and not any(change.rebinds for change in own) and len(modes) == 1 and (mode := modes.pop()):
        return mode
    place = f"{module_of(sharer).path.name}, {module_of(sharer).cite(sharer)}"
    reason = f"is known under another name too ({place}), which a copy would not replace"
    if sharer in foreign and modes == {None} and not any(change.rebinds for change in own):
        reason = f"is imported by name ({place}), and a worker has no sure way to refill its own"
    remedy = f"fill `{variable.name}` again at the start of each worker"
    if isinstance(parent(sharer), ast.arguments):
        remedy = f"read `{variable.name}` in the function, and not as its default; then run spawnfix again"
    raise Declined(f"`{variable.name}` {reason}", remedy)


def _makes_global(load: ast.AST) -> bool:
    statement = statement_of(load)
    is_plain = value_of(statement) is not None and all(isinstance(name, ast.Name) for name in targets_of(statement))
    return is_plain and scope_of(load).kind == "module"


def _is_merged(queries: Queries, load: ast.AST) -> bool:
    """Whether an operator gives another container its parts, and one of those can change."""
    above = parent(load)
    is_joined = isinstance(above, ast.BinOp) or (isinstance(above, ast.AugAssign) and above.value is load)
    wholes = [value for value in queries.values(load) if isinstance(value, Container)] if is_joined else []
    return any(isinstance(part, Container | Instance) for part in queries.items(wholes))


def objects_in(queries: Queries, variable: Variable) -> dict[Value, AbstractObject]:
    """What it may hold, each with all of its uses. Those are under other names too, as in a constructor."""
    made = ((value, node) for value in queries.held_by(variable) if (node := getattr(value, "node", None)))
    return {
        value: queries.instances_of(value.cls) if isinstance(value, Instance) else queries.result_of(node)
        for value, node in made
    }


def _kept_parts(queries: Queries, sides: Parent, variable: Variable, loads: list[ast.expr]) -> Iterator[ast.AST]:
    """Where a worker's imports keep a part of the object. To refill it would leave those behind."""
    objects = objects_in(queries, variable).values()
    keepers = {edge.node for obj in objects for edge in obj.holders}
    uses = (use for obj in objects for use, _ in obj.seen if isinstance(use, ast.Name | ast.Attribute))
    # An object may keep its own parts.
    for use in dict.fromkeys([*loads, *(use for use in uses if not receiver_class(use))]):
        if _is_kept(queries, sides, use) and _may_yield_parts(queries, use, keepers):
            yield use


def _may_yield_parts(queries: Queries, load: ast.AST, keepers: set[ast.AST]) -> bool:
    above = parent(load)
    if getattr(above, "iter", None) is load or (
        isinstance(above, ast.Attribute | ast.Subscript) and above.value is load
    ):
        return True
    wholes = queries.values(load)
    parts = queries.items(wholes) if all(isinstance(value, Container) for value in wholes) else None
    is_flat = parts is not None and not any(isinstance(part, Container | Instance) for part in parts)
    return not is_flat and not _stays_whole(queries, load, keepers)


def _stays_whole(queries: Queries, load: ast.AST, keepers: set[ast.AST]) -> bool:
    """Whether this use passes on the very object, to a place whose uses are looked at in their turn."""
    match parent(load):
        case ast.Assign() | ast.AnnAssign() as statement:
            return not any(isinstance(target, ast.Tuple | ast.List) for target in targets_of(statement))
        case ast.Dict(keys, values):
            return all(key for key, value in zip(keys, values, strict=True) if value is load)
        case ast.Call() | ast.keyword(str()) as above:
            call = above if isinstance(above, ast.Call) else parent(above)
            return call in keepers or (isinstance(call, ast.Call) and not queries.effects.callees(call).paths)
        case above:
            return isinstance(above, _PASSING)


def _is_kept(queries: Queries, sides: Parent, load: ast.AST) -> bool:
    """Whether code that runs on import stores the object, or a part of it that may change."""
    while isinstance(above := parent(load), ast.Attribute | ast.Subscript) and above.value is load:
        load = above
    if not sides.runs_on_import(load) or is_store(load):
        return False
    if isinstance(above, ast.arguments) and _is_unused_default(load):
        return False
    if isinstance(loop := parent(call_of(load) or load), ast.For | ast.comprehension) and is_within(load, loop.iter):
        items = (variable_of(node) for node in walk(loop.target) if isinstance(node, ast.Name))
        return any(_is_kept(queries, sides, use) for item in items for use in item.loads if use not in walk(loop.iter))
    if (call := call_of(load)) and _may_give_part(queries, call) and _is_kept(queries, sides, call):
        return True
    is_argument = isinstance(above, ast.Call) and above.func is not load and _may_keep(queries, sides, above, load)
    is_view = isinstance(load, ast.Attribute) and load.attr in DICT_VIEWS and bool(targets_of(parent(above)))
    is_stored = is_view or not isinstance(above, _LOOKING) or _is_merged(queries, load)
    is_whole = queries.effects.library.types(load) != {UNKNOWN} or _may_be_live_part(queries, load)
    return (is_stored or is_argument) and is_whole and not queries.effects.is_immutable(load)


def _is_unused_default(load: ast.AST) -> bool:
    function = own_scope(parent(parent(load)))
    taker = next(parameter for parameter, value in defaults(function.function).items() if value is load)
    return not variable_of(taker).loads and not function.frame_readers


def _may_give_part(queries: Queries, method: ast.Call) -> bool:
    callees = queries.effects.callees(method)
    return bool(callees.targets) or any(row.gives == "part" for row in callees.rows)


def _may_keep(queries: Queries, sides: Parent, call: ast.Call, argument: ast.AST) -> bool:
    """False only for a library's call that stores nothing, and whose result is not kept."""
    callees, changed = queries.effects.callees(call), queries.effects.library.changed_arguments(call)
    is_taken_in = bool(changed) and not all(row.gives == "new" for row in callees.rows)
    is_stored = changed != [argument] and (is_taken_in or any(row.defers for row in callees.rows))
    if callees.targets or not callees.paths or is_stored:
        return True
    return not queries.effects.is_immutable(call) and (
        not isinstance(parent(call), _LOOKING) or _is_kept(queries, sides, call)
    )


def _may_be_live_part(queries: Queries, item: ast.AST) -> bool:
    """An item of a library's changing object may be a window on it, as a section of a `ConfigParser` is."""
    wholes = queries.paths(item.value) if isinstance(item, ast.Subscript) and isinstance(item.value, ast.Name) else []
    return any(queries.effects.library.can_change(path) and not _is_dict(queries, path[:-2]) for path in wholes)


def _shares(queries: Queries, sides: Parent, binding: ast.AST) -> bool:
    """As in `a = b = []` or `a = b`."""
    statement = parent(binding)
    if not (value := value_of(statement)) or not sides.is_on_import(binding):
        return False
    is_alias = len(targets_of(statement)) > 1 or isinstance(value, ast.Name)
    return is_alias and not queries.effects.is_immutable(value)


def _mode_for(queries: Queries, load: ast.AST) -> UpdateMode | None:
    values = queries.values(load)
    if all(isinstance(value, Instance) for value in values):
        modes = {_mode_of_class(queries, value.cls) for value in values if isinstance(value, Instance)}
    else:
        kinds = queries.effects.library.types(load)
        if "builtins.dict()" in kinds and isinstance(parent(load), ast.Attribute) and is_store(parent(load)):
            return None  # as with a `default_factory`, which is no item
        modes = {
            UpdateMode.ITEMS_AND_ATTRIBUTES if _is_dict(queries, kind[:-2]) else _MODES.get(kind) for kind in kinds
        }
    return modes.pop() if len(modes) == 1 else None


def _mode_of_class(queries: Queries, cls: Scope) -> UpdateMode | None:
    classes = queries.classes
    if classes.member(cls, "__slots__") or queries.stores(cls, "__class__") or _keeps_itself(queries, cls):
        return None
    if not (bases := classes.library_bases(cls)):
        return UpdateMode.ATTRIBUTES
    is_dict = all(base == "builtins.dict" or _is_dict(queries, base) for base in bases)
    is_overridden = any(classes.member(cls, name) for name in ("clear", "update", "keys", "__iter__"))
    return UpdateMode.ITEMS_AND_ATTRIBUTES if is_dict and not is_overridden else None


def _keeps_itself(queries: Queries, cls: Scope) -> bool:
    """Whether its attributes may lead back to it, as a table of bound methods does. They would lead to the copy."""
    receivers = (method.receiver for member in queries.classes.lineage(cls) for method in member.methods)
    for variable in map(variable_of, filter(None, receivers)):
        for statement in (statement_of(load) for load in variable.loads if _stands_for_whole(queries, cls, load)):
            places = [statement.value] if isinstance(statement, ast.Expr) else targets_of(statement)
            if any(node in variable.loads for place in places for node in walk(getattr(place, "func", place))):
                return True
    return False


def _stands_for_whole(queries: Queries, cls: Scope, receiver: ast.AST) -> bool:
    """By itself, or as a bound method."""
    if isinstance(use := parent(receiver), ast.Attribute):
        method = queries.classes.method(cls, use.attr)
        return bool(method and not method.is_property and not call_of(use))
    is_inspected = isinstance(use, ast.Call) and last_name(use.func) in ("getattr", "hasattr", "len", "type", "vars")
    return not is_inspected and not isinstance(use, ast.Subscript)


def _is_dict(queries: Queries, cls: str) -> bool:
    return any(row.is_dict for row in queries.catalog.rows(Base, cls))
