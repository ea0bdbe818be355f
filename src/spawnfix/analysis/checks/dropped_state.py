"""SF305: a class's own `__getstate__` leaves out an attribute that workers read or probe. Fork never runs that hook."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.values import Instance
from spawnfix.analysis.processes.hooks import Entry, Fate
from spawnfix.analysis.processes.routes import Router
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import constant, is_literal, is_store, parent, scope_of
from spawnfix.syntax.scopes import Scope

_BY_NAME = (["builtins.getattr"], ["builtins.hasattr"])


def dropped_state(flow: Flow, router: Router, sides: Parent) -> Iterator[Culprit]:
    classes, site = flow.inference.classes, sides.launch.site
    for cls in sides.worker.classes if site.row.when == "spawn" else ():
        hook = classes.state_hook(cls)
        if not hook or hook.name != "__getstate__" or classes.member(cls, "__getattr__"):
            continue
        for name, reads in _reads(sides, cls).items():
            entry = router.pickling.entry((cls, name))
            read = next((read for read in reads if _notices(sides, read, entry)), None)
            if not read or entry.fate is not Fate.DROPPED or not _is_lost(sides, cls, name, entry):
                continue
            if any(each.site and each.site.call is site.call for each in router.crossings(flow.any_instance(cls))):
                steps = sides.steps(read, f"a worker {'reads' if isinstance(read, ast.Attribute) else 'asks for'} it")
                yield Culprit(Code.DROPPED_STATE, entry.node or hook.bindings[0], f"`{name}`", steps=steps)


def _reads(sides: Parent, cls: Scope) -> dict[str, list[ast.AST]]:
    """What the workers' code asks of the class's instances, outside the hooks."""
    inference, found = sides.inference, defaultdict[str, list[ast.AST]](list)
    lineage = inference.classes.lineage(cls)
    is_stored = functools.cache(lambda name: any(inference.classes.stores(member, name) for member in lineage))
    for node in sides.worker.nodes:
        if isinstance(node, ast.Attribute) and not is_store(node):
            owner, name = node.value, scope_of(node).mangle(node.attr)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) > 1:
            owner, name = node.args[0], str(constant(node.args[1])) if inference.paths(node.func) in _BY_NAME else ""
        else:
            continue
        if not is_stored(name) or scope_of(node).enclosing_function.name in ("__getstate__", "__setstate__"):
            continue
        if any(isinstance(value, Instance) and value.cls in lineage for value in inference.values(owner)):
            found[name].append(node)
    return found


def _notices(sides: Parent, read: ast.AST, entry: Entry) -> bool:
    """`hasattr` finds a stand-in as it does the value."""
    return not (entry.stand_in and isinstance(read, ast.Call) and sides.inference.paths(read.func) == _BY_NAME[1])


def _is_lost(sides: Parent, cls: Scope, name: str, entry: Entry) -> bool:
    """Whether the parent gives it a value, and nothing in the worker makes up for that."""
    classes = sides.inference.classes
    if not entry.is_dict or (entry.stand_in and not is_literal(entry.stand_in)):
        return False
    setters = filter(None, (classes.method(member, "__setstate__") for member in classes.family(cls)))
    restoring = {node for function in sides.graph.closure(setters) for node in sides.graph.nodes(function)}
    if any(constant(node) == name for node in restoring):
        return False
    stores = [store for member in classes.lineage(cls) for store in classes.stores(member, name)]
    if any(store in restoring or store in sides.worker.nodes for store in stores):
        return False  # That includes a worker that makes instances of its own, since the reads may be of those.
    given = (getattr(parent(store), "value", store) for store in stores if isinstance(store.ctx, ast.Store))
    return not entry.stand_in or any(ast.dump(value) != ast.dump(entry.stand_in) for value in given)
