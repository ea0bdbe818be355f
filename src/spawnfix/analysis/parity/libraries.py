"""State inside the standard library: all that the parent does with it must be known to leave workers' results alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.execution import is_rooted_at_global
from spawnfix.analysis.effects.library import UNKNOWN, library_of
from spawnfix.analysis.parity.sides import Doubt, Sides, calls_in, standard
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import ancestors, brief, is_store, is_within, module_of, parent, walk

_SETS_NOTHING = "sets up nothing that workers depend on"
_AMBIENT = ("sys", "builtins", "decimal")
"""Code depends on these without calling them."""
_SETTINGS = (Does.SETUP, Does.LOGGING)


def doubts(sides: Sides) -> Iterator[Doubt]:
    for node in sides.in_parent:
        if node in sides.reported_nodes or (node in sides.worker.nodes and not _is_optional_setting(sides, node)):
            continue
        is_setting = isinstance(node, ast.Call) and _lasts(sides, node) and _may_set_state(sides, node)
        is_patch = isinstance(node, ast.Attribute | ast.Subscript) and is_store(node) and _is_open_patch(sides, node)
        if is_setting or is_patch:
            yield Doubt(node, _SETS_NOTHING)
    yield from _draws(sides)
    yield from _handlers(sides)


def _is_optional_setting(sides: Sides, node: ast.AST) -> bool:
    """Code of both sides that sets something up, and that a worker may pass by."""
    is_setting = sides.effects.callees(node).does(Does.SETUP) if isinstance(node, ast.Call) else is_store(node)
    return is_setting and not sides.worker.always_runs(node)


def _lasts(sides: Sides, call: ast.Call) -> bool:
    """What a `with` statement sets up lasts only for its block, and for the code to which that yields."""
    item = next((above for above in ancestors(call) if isinstance(above, ast.withitem | ast.stmt)), None)
    if not isinstance(item, ast.withitem) or any(isinstance(node, ast.Yield) for node in walk(parent(item))):
        return True
    return any(is_within(way, parent(item)) for way in sides.parent.launching)


def _may_set_state(sides: Sides, call: ast.Call) -> bool:
    callees = sides.effects.callees(call)
    if any(standard(callees.library_calls)):
        return True
    paths = list(standard(callees.paths))
    if any(_changes_table(sides, path) for path in paths):
        return True
    if not paths and any(row.of == "messages" for row in callees.rows):
        return any(_formats(sides, library_of(path)) for path in callees.paths)
    return any(_is_felt(sides, path, row) for path in paths for row in callees.rows if row.does in _SETTINGS)


def _changes_table(sides: Sides, path: str) -> bool:
    """As `urllib.parse.uses_netloc.append` does. A row for the whole module is about its functions."""
    owner, _, method = path.rpartition(".")
    is_table = "." in owner and "(" not in owner and library_of(path) in sides.worker.libraries
    is_change = any(row.changes for row in sides.effects.library.rows(f"{UNKNOWN}.{method}"))
    return is_table and is_change and not sides.inference.catalog.has_exact(Effect, path)


def _formats(sides: Sides, library: str) -> bool:
    """Whether workers make text of one of its objects, in the way that its print options say."""
    fields = (node for node in sides.worker.nodes if isinstance(node, ast.FormattedValue) and not node.format_spec)
    calls = (call for call in calls_in(sides.worker.nodes) if last_name(call.func) in ("str", "repr", "format"))
    shown = (*(field.value for field in fields), *(node for call in calls for node in call.args))
    return any(library in map(library_of, sides.inference.paths(node)) for node in shown)


def _is_open_patch(sides: Sides, store: ast.Attribute | ast.Subscript) -> bool:
    effects = sides.effects
    if not effects.is_patch(store) or any(
        is_store(other) and brief(other) == brief(store) and sides.worker.always_runs(other)
        for other in sides.worker.nodes
    ):
        return False
    if not (is_rooted_at_global(store) or isinstance(store.value, ast.Name)):
        return False
    bases = (base for cls in sides.worker.classes for base in sides.inference.classes.library_bases(cls))
    used = {*_AMBIENT, *sides.worker.libraries, *map(library_of, bases)}
    for owner in standard(effects.library.types(store.value)):
        if library_of(owner) not in used:
            continue
        rows = effects.library.rows(f"{owner}.{getattr(store, 'attr', '')}")
        known = [row for row in rows if row.does is Does.SETUP]
        if not known or store in sides.worker.nodes or any(_is_felt(sides, owner, row) for row in known):
            return True
    return False


def _is_felt(sides: Sides, path: str, setting: Effect) -> bool:
    """Whether workers may notice a modelled setting for which there is no finding."""
    worker, callees, library = sides.worker, sides.effects.callees, library_of(path)
    if setting.of == "output":
        return any(row.of == "output" for call in worker.calls for row in callees(call).rows)
    own = [call for call in worker.calls if library in map(library_of, callees(call).paths)]
    if same := [call for call in own if path in callees(call).paths]:
        return setting.does is Does.SETUP and not setting.is_cosmetic and not any(map(worker.always_runs, same))
    if not setting.is_cosmetic and setting.does is not Does.LOGGING:
        return False  # SF404 has looked for what workers do with it.
    # Messages alone are no result, but workers might ask the library what is set.
    is_asked = any(not callees(call).does(Does.LOGS, Does.PURE, *_SETTINGS) for call in own)
    reads = (node for node in worker.nodes if isinstance(node, ast.Attribute) and isinstance(parent(node), ast.Compare))
    return is_asked or any(library in sides.inference.paths(read.value) and read.attr.islower() for read in reads)


def _draws(sides: Sides) -> Iterator[Doubt]:
    """A forked worker goes on where the parent's generator stands. A spawned one starts at the seed again."""
    worker = sides.worker
    if sides.parent.launch.site.row.starts == "iteration":
        return
    inherited = {row.of for _, row in worker.doing(Does.DRAWS)} - {row.of for _, row in worker.doing(Does.SEED)}
    for generator in filter(sides.parent.is_seeded_on_import, sorted(inherited - {"random"})):
        for call in sides.parent_calls:
            if any(row.does is Does.DRAWS and row.of == generator for row in sides.effects.callees(call).rows):
                yield Doubt(call, "need not move on the generator from which workers draw")


def _handlers(sides: Sides) -> Iterator[Doubt]:
    """A forked worker inherits a handler of SIGTERM, which lets it clean up when it is terminated."""
    if not any(getattr(node, "finalbody", None) for node in sides.worker.nodes):
        return
    setters = (call for call in sides.parent_calls if sides.effects.callees(call).paths == ["signal.signal"])
    for call in (call for call in setters if call.args and call not in sides.worker.nodes):
        is_handled = sides.inference.paths(call.args[0]) == ["signal.SIGTERM"]
        is_own = any(sides.inference.paths(other.func) == ["signal.signal"] for other in sides.worker.calls)
        if is_handled and not is_own and module_of(sides.parent.launch.site.call).attributes("terminate"):
            yield Doubt(call, "sets no handler that a worker needs when it is terminated")
