"""State inside libraries: all that the parent does with it must be known to leave workers' results alone."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from functools import partial

from spawnfix.analysis.effects.execution import arguments_of, is_rooted_at_global
from spawnfix.analysis.effects.library import UNKNOWN, library_of, third_party
from spawnfix.analysis.inference.values import ClassValue, FunctionValue, Instance, Library
from spawnfix.analysis.parity.calls import calls_in, is_for_effect, receiver_of, standard, touched
from spawnfix.analysis.parity.mutations import DISPLAYS, wholes_of
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.analysis.parity.tensors import is_layer
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import (
    ancestors,
    brief,
    call_of,
    is_literal,
    is_store,
    is_within,
    parent,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_AMBIENT = ("sys", "builtins", "decimal")
"""Code depends on these without calling them."""
_FILLING = ("append", "extend", "insert", "update", "setdefault")
"""By these a table of the library's own takes what it is given."""
_SETS_NOTHING = "sets up nothing that workers depend on"
_SETTINGS = (Does.SETUP, Does.LOGGING)


def doubts(sides: Sides) -> Iterator[Doubt]:
    for node in sides.in_parent:
        if node in sides.reported_nodes or (node in sides.worker.nodes and not _is_optional_setting(sides, node)):
            continue
        is_setting = isinstance(node, ast.Call) and _lasts(sides, node) and _may_set_state(sides, node)
        is_patch = isinstance(node, ast.Attribute | ast.Subscript) and is_store(node) and _is_open_patch(sides, node)
        if (
            is_setting
            or is_patch
            or _is_on_process(sides, node)
            or _is_on_settings(sides, node)
            or _extends_table(sides, node)
        ):
            yield Doubt(node, _SETS_NOTHING)
    yield from (Doubt(node, _SETS_NOTHING) for node in (*_on_shared_attributes(sides), *_in_tables(sides)))
    for call in calls_in(sides.parent.decorators):
        callees = sides.effects.callees(call)
        if callees.rows and not any(standard(callees.paths)) and _may_set_state(sides, call):
            yield Doubt(call, _SETS_NOTHING)
    for decorator in filter(partial(_is_of_unknown_object, sides), sides.worker_decorators):
        yield Doubt(decorator, "gives the function nothing that the parent has set up")


def _on_shared_attributes(sides: Sides) -> Iterator[ast.AST]:
    """A change in place to an attribute of a library's object, which may be its class's, if workers make one too."""
    made = {f"{path}()" for call in sides.worker_calls for path in sides.effects.callees(call).paths}
    for node, target in sides.parent_mutations:
        owners = (path.rpartition(".")[0] for path in sides.inference.paths(target) if not path.endswith("()"))
        if node not in sides.worker.nodes and not made.isdisjoint(standard(owners)):
            is_shown = not isinstance(node, ast.Call) or target in sides.effects.library.changed_arguments(node)
            yield from [node] if is_shown else []


def _is_of_unknown_object(sides: Sides, decorator: ast.expr) -> bool:
    """Whether it is a method of a global object, such as an experiment, that an unmodelled library has a part in."""
    method = decorator.func if isinstance(decorator, ast.Call) else decorator
    owners = sides.inference.values(method.value) if isinstance(method, ast.Attribute) else ()
    bases = (
        base
        for each in owners
        if isinstance(each, Instance)
        for base in sides.inference.classes.library_bases(each.cls)
    )
    paths = (*bases, *(each.path for each in owners if isinstance(each, Library) and each.node))
    return any(library_of(path) not in sys.stdlib_module_names for path in paths)


def _is_optional_setting(sides: Sides, node: ast.AST) -> bool:
    """Code of both sides that sets something up, and that a worker may pass by, or come to late.

    Without a model, what one call sets is not known to be undone or made up for by another.
    """
    if (
        isinstance(node, ast.Call)
        and is_for_effect(node)
        and not all(map(is_literal, arguments_of(node)))
        and any(standard(sides.effects.callees(node).library_calls))
    ):
        return True
    if isinstance(node, ast.Call) and any(row.of == "foreign" for row in sides.effects.callees(node).rows):
        return True
    is_setting = sides.effects.callees(node).does(Does.SETUP) if isinstance(node, ast.Call) else is_store(node)
    return is_setting and not _is_set_first(sides, [node])


def _is_set_first(sides: Sides, settings: list[ast.AST]) -> bool:
    """Whether a worker surely makes one of these settings before it uses their library."""
    callees, statements = sides.effects.callees, set(map(statement_of, settings))
    stores = (node for node in settings if isinstance(node, ast.Attribute | ast.Subscript))
    patches = filter(sides.effects.is_patch, stores)
    paths = [kind for node in patches for kind in sides.effects.library.types(node.value)]
    libraries = set(map(library_of, (*paths, *(path for call in calls_in(settings) for path in callees(call).paths))))
    calls = (call for call in (sides.worker_calls if libraries else ()) if statement_of(call) not in statements)
    uses = (call for call in calls if not libraries.isdisjoint(map(library_of, callees(call).paths)))
    return sides.parent.is_done_first(settings, uses)


def _lasts(sides: Sides, call: ast.Call) -> bool:
    """What a `with` statement sets up lasts only for its block, and for the code to which that yields."""
    item = next((above for above in ancestors(call) if isinstance(above, ast.withitem | ast.stmt)), None)
    if not isinstance(item, ast.withitem) or any(isinstance(node, ast.Yield) for node in walk(parent(item))):
        return True
    return any(is_within(way, parent(item)) for way in sides.parent.launching)


def _may_set_state(sides: Sides, call: ast.Call) -> bool:
    callees = sides.effects.callees(call)
    if isinstance(parent(call), ast.Raise) and last_name(call.func) in sides.inference.program.conventions.constructors:
        return False
    if any(standard(callees.library_calls)) or any(row.does is Does.SETUP for row in callees.possible):
        return True
    if any(row.of == "foreign" for row in callees.rows):
        return any(_is_used(sides, path) for path in callees.paths)
    if any(row.does is Does.SETUP and row.of == "mode" for row in callees.rows):
        return not _only_fetch_data(sides) and any(_is_used(sides, path) for path in callees.paths)
    paths = list(standard(callees.paths))
    if paths == ["builtins.setattr"] and call.args:
        return any("(" not in kind and _is_used(sides, kind) for kind in sides.effects.library.types(call.args[0]))
    if unseen := {row.of for row in callees.rows if row.does is Does.SETS and row.touches == "process"}:
        return any(part in unseen for part, _ in sides.effects.touched_by(sides.worker.nodes).process_reads)
    if callees.does(*_SETTINGS) and _installs_change(sides, arguments_of(call)):
        return True
    if any(_is_unexplained(sides, call, path) for path in callees.paths):
        return True
    if not paths and any(row.is_cosmetic for row in callees.rows):
        return any(_is_cosmetic_felt(sides, path, row) for path in callees.paths for row in callees.rows)
    return any(_is_felt(sides, call, path, row) for path in paths for row in callees.rows if row.does in _SETTINGS)


def _is_cosmetic_felt(sides: Sides, path: str, setting: Effect) -> bool:
    """Whether workers may catch an installed library's warnings, or make text as its print options say."""
    if library_of(path) not in sides.libraries or setting.of == "speed":
        return False
    return _formats(sides) if setting.of == "format" else "warnings" in sides.libraries


def _is_used(sides: Sides, path: str) -> bool:
    """Whether workers depend on its library."""
    return library_of(path) in _AMBIENT or library_of(path) in sides.libraries


def _installs_change(sides: Sides, given: list[ast.expr]) -> bool:
    """Whether a setting is given code of the project's, such as a handler, that changes what workers read."""
    functions: list[Scope] = []
    for value in (value for node in given for value in sides.inference.values(node)):
        if isinstance(value, FunctionValue | Instance):
            functions += [value.scope] if isinstance(value, FunctionValue) else value.cls.methods
    changed = (item for function in functions for node in function.body for item in sides.effects.of(node).changes)
    return not sides.parent.reads.keys().isdisjoint(changed)


def _is_unexplained(sides: Sides, call: ast.Call, path: str) -> bool:
    """Whether a function of a library that workers use is called for an effect, and no row says which."""
    library, callees = sides.effects.library, sides.effects.callees(call)
    is_entered = _is_entered(sides, call)
    if not (is_entered or is_for_effect(call)) or library_of(path) in (UNKNOWN, "builtins"):
        return False
    if "(" in path:
        makers = library.rows(path.partition("(")[0]) if path in standard(callees.unmodelled) else []
        return any(row.does in (Does.ONCE, Does.LOCAL) and row.touches != "arguments" and not row.of for row in makers)
    owners = sides.inference.values(call.func.value) if isinstance(call.func, ast.Attribute) else ()
    if last_name(call.func) == "__init__" or any(isinstance(owner, ClassValue) for owner in owners):
        return False  # Its effect is on the new object, or on the project's class.
    if is_entered:
        # Whatever its row says of the call, the block is entered for a setting.
        is_explained = callees.does(Does.SETS, *_SETTINGS) or touched(callees) == {"arguments"}
        is_explained |= callees.does(Does.PURE) and _only_fetch_data(sides)
    else:
        is_explained = sides.inference.catalog.is_named(Effect, path) or any(map(_tells_effect, callees.rows))
        # By convention, an installed library that is given an object works on that.
        is_for_argument = any(not (isinstance(node, DISPLAYS) or library.is_immutable(node)) for node in call.args[:1])
        is_for_argument &= last_name(call.func) not in _FILLING
        is_for_argument |= bool(call.args) and last_name(call.func) in sides.inference.program.conventions.constructors
        is_explained |= not any(standard([path])) and (is_for_argument or bool(touched(callees)))
    return not is_explained and library_of(path) in sides.libraries


def _only_fetch_data(sides: Sides) -> bool:
    """As a loader's workers do, unless they run a layer of a network."""
    layers = (path for call in sides.worker_calls for path in sides.inference.paths(call.func) if is_layer(path))
    return sides.parent.launch.site.row.starts == "iteration" and not any(layers)


def _is_entered(sides: Sides, call: ast.Call) -> bool:
    """Whether it makes a context manager that is entered, in whichever way, and whose result is dropped."""
    above = parent(call)
    if isinstance(above, ast.Call) and "contextlib.ExitStack().enter_context" in sides.inference.calls.paths(above):
        return is_for_effect(above)
    is_by_hand = isinstance(above, ast.Attribute) and above.attr == "__enter__"
    only_wraps = any(row.defers and row.of != "mode" for row in sides.effects.callees(call).rows)
    is_around = call in sides.parent.decorators and not only_wraps
    return is_by_hand or is_around or (isinstance(above, ast.withitem) and is_for_effect(call))


def _tells_effect(row: Effect) -> bool:
    return bool(row.changes or row.of) or row.does not in (Does.PURE, Does.CONSTANT, Does.ONCE, Does.LOCAL)


def _formats(sides: Sides) -> bool:
    """Whether workers make text of anything but plain values, and so may do it as a library's print options say."""
    fields = (node for node in sides.worker.nodes if isinstance(node, ast.FormattedValue) and not node.format_spec)
    shown = [field.value for field in fields]
    shown += (node.right for node in sides.worker.nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod))
    for call in sides.worker_calls:
        callees = sides.effects.callees(call)
        if any(row.makes_text for row in callees.rows):
            shown += (*arguments_of(call), *filter(None, [receiver_of(call, callees)]))
    return not all(map(sides.effects.library.is_immutable, shown))


def _is_open_patch(sides: Sides, store: ast.Attribute | ast.Subscript) -> bool:
    effects = sides.effects
    same = (other for other in sides.worker.nodes if _overwrites(other) and brief(other) == brief(store))
    if not effects.is_patch(store) or _is_set_first(sides, list(same)):
        return False
    if not (is_rooted_at_global(store) or isinstance(store.value, ast.Name)):
        return False
    if _installs_change(sides, [getattr(parent(store), "value", store)]):
        return True
    paths = (f"{owner}.{getattr(store, 'attr', '')}" for owner in effects.library.types(store.value))
    if any(
        row.of == "format" and _is_cosmetic_felt(sides, path, row)
        for path in paths
        for row in effects.library.rows(path)
    ):
        return True
    for owner in standard(effects.library.types(store.value)):
        is_data = is_literal(getattr(parent(store), "value", store))
        if not _is_used(sides, owner) and (is_data or not _calls_libraries(sides)):
            continue
        rows = effects.library.rows(f"{owner}.{getattr(store, 'attr', '')}")
        known = [row for row in rows if row.does is Does.SETUP]
        if not known or store in sides.worker.nodes or any(_is_felt(sides, store, owner, row) for row in known):
            return True
    return False


def _calls_libraries(sides: Sides) -> bool:
    """Whether workers call one in a way that may build on another library's functions."""
    callees = (each for each in map(sides.effects.callees, sides.worker_calls) if not each.does(Does.PURE))
    return any(library_of(path) not in ("builtins", UNKNOWN) for each in callees for path in each.paths)


def _overwrites(node: ast.AST) -> bool:
    return is_store(node) and not isinstance(parent(node), ast.AugAssign)


def _is_on_process(sides: Sides, node: ast.AST) -> bool:
    """A store into what a function finds of its own process, as `threading.current_thread().user = ...` is."""
    if not isinstance(node, ast.Attribute) or not is_store(node) or node.attr not in sides.attributes_read:
        return False
    calls = (value.node for value in sides.inference.values(node.value) if isinstance(value, Library))
    found = (sides.effects.callees(call) for call in calls if call)
    return any("process" in touched(callees) for callees in found)


def _is_on_settings(sides: Sides, node: ast.AST) -> bool:
    """A store into what a library's function gives when asked for nothing, as in `get_config().verbose = True`."""
    values = sides.inference.values(node.value) if isinstance(node, ast.Attribute) and is_store(node) else ()
    calls = (value.node for value in values if isinstance(value, Library) and value.node)
    paths = (path for call in calls if not arguments_of(call) for path in sides.effects.callees(call).paths)
    classes = sides.inference.program.conventions.constructors
    getters = (path for path in third_party(paths) if "(" not in path and path.rpartition(".")[2] not in classes)
    return not sides.libraries.isdisjoint(map(library_of, getters))


def _in_tables(sides: Sides) -> Iterator[ast.AST]:
    """A change in place to an item of a library's own table, which a loop has taken out."""
    for node, target in sides.parent_mutations:
        views = (whole.path.removesuffix("()").rpartition(".") for whole in wholes_of(sides.inference, target))
        if any(name in DICT_VIEWS and "(" not in table and _is_used(sides, table) for table, _, name in views):
            yield node


def _extends_table(sides: Sides, node: ast.AST) -> bool:
    """`table += [...]`, where that variable stands for a list of the standard library's."""
    if not (isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)):
        return False
    if not isinstance(node.value, ast.List | ast.Set | ast.Dict | ast.Tuple):
        return False
    values = (value for each in variable_of(node.target).bindings for value in sides.inference.assigned(each, None))
    paths = (value.path for value in values if isinstance(value, Library) and not value.node)
    return any(library_of(path) in sides.libraries for path in standard(paths))


def _is_felt(sides: Sides, node: ast.AST, path: str, setting: Effect) -> bool:
    """Whether workers may notice a modelled setting for which there is no finding."""
    worker, callees, library = sides.worker, sides.effects.callees, library_of(path)
    if setting.of == "output":
        names = filter(
            is_rooted_at_global, (each for each in worker.nodes if isinstance(each, ast.Name | ast.Attribute))
        )
        is_named = any("sys.stdout" in sides.inference.paths(name) for name in names if not is_store(name))
        return is_named or any(row.of == "output" for call in worker.calls for row in callees(call).rows)
    if setting.of == "recursion":  # Too low a limit raises an error, which is silent only if it is caught.
        return sides.parent.may_hide_errors or any(isinstance(each, ast.ExceptHandler) for each in worker.nodes)
    if is_store(node) and any(
        isinstance(each, ast.Attribute) and not is_store(each) and brief(each) == brief(node) for each in worker.nodes
    ):
        return True
    own = [call for call in worker.calls if library in map(library_of, callees(call).paths)]
    if same := [call for call in own if path in callees(call).paths]:
        alike: list[ast.AST] = [call for call in same if ast.dump(call) == ast.dump(node)]
        return setting.does is Does.SETUP and not setting.is_cosmetic and not _is_set_first(sides, alike)
    if not setting.is_cosmetic and setting.does is not Does.LOGGING:
        # SF404 has looked for workers' own uses of the library. Any other may build on it.
        is_standard = sides.libraries <= sys.stdlib_module_names
        return not is_standard or any(touched(callees(call)) - {"process"} for call in worker.calls)
    # Messages alone are no result, but workers might ask the library what is set.
    telling = (call for call in own if not callees(call).does(Does.LOGS, Does.PURE))
    is_asked = any(not callees(call).does(*_SETTINGS) or _is_bound_by_with(call) for call in telling)
    attributes = (node for node in worker.nodes if isinstance(node, ast.Attribute) and not is_store(node))
    reads = (node for node in attributes if not call_of(node) and not isinstance(parent(node), ast.Attribute))
    own_reads = (read for read in reads if library in sides.inference.paths(read.value))
    rows = map(sides.effects.library.object_rows, own_reads)
    return is_asked or not all(any(row.does is Does.CONSTANT for row in each) for each in rows)


def _is_bound_by_with(call: ast.Call) -> bool:
    return isinstance(parent(call), ast.withitem) and not is_for_effect(call)
