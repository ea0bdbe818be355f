"""SF305: a class's `__getstate__` leaves out an attribute that workers read or probe. Fork never runs that hook."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import Instance
from spawnfix.analysis.processes.hooks import Entry, Fate
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.schema import Base
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import constant, is_literal, is_store, parent, scope_of
from spawnfix.syntax.scopes import Scope

_BY_NAME = (["builtins.getattr"], ["builtins.hasattr"])
Asked = dict[str, list[tuple[ast.AST, ast.expr]]]


def dropped_state(flow: Flow, router: Router, sides: Parent) -> Iterator[Culprit]:
    classes, site = flow.inference.classes, sides.launch.site
    asked = functools.cache(lambda: _asked(sides))
    for cls in sides.worker.classes if site.row.when == "spawn" else ():
        hook = classes.state_hook(cls)
        if not hook and _has_closed_base(sides, cls) and crossing_of(flow, router, sides, cls):
            yield from _added_to_base(sides, cls, asked())
        if not hook or hook.name != "__getstate__" or classes.member(cls, "__getattr__"):
            continue
        lineage = classes.lineage(cls)
        for name in (name for name in asked() if _is_stored(sides, lineage, name)):
            entry = router.pickling.entry((cls, name))
            if entry.fate is not Fate.DROPPED:
                continue
            reads = (read for read, owner in asked()[name] if _may_be_instance(sides, owner, lineage))
            read = next((read for read in reads if _notices(sides, read, entry)), None)
            if not read or not _is_lost(sides, cls, name, entry):
                continue
            if crossing_of(flow, router, sides, cls):
                steps = sides.steps(read, f"a worker {'reads' if isinstance(read, ast.Attribute) else 'asks for'} it")
                yield Culprit(Code.DROPPED_STATE, entry.node or hook.bindings[0], f"`{name}`", steps=steps)


def crossing_of(flow: Flow, router: Router, sides: Parent, cls: Scope) -> Crossing | None:
    """The route of one of its instances to the launch."""
    crossings = router.crossings(flow.any_instance(cls))
    return next((each for each in crossings if each.site and each.site.call in sides.launch.starting_calls), None)


def _has_closed_base(sides: Parent, cls: Scope) -> bool:
    bases = sides.inference.classes.library_bases(cls)
    return any(row.hooks == "closed" for base in bases for row in sides.inference.catalog.rows(Base, base))


def _added_to_base(sides: Parent, cls: Scope, asked: Asked) -> Iterator[Culprit]:
    """The first of the attributes that the constructor adds, and of which the inherited hook knows nothing."""
    classes = sides.inference.classes
    maker = classes.method(cls, "__init__")
    nodes = evaluated(maker.body) if maker and maker.owner is cls and maker not in sides.worker.functions else []
    for store in (node for node in nodes if isinstance(node, ast.Attribute) and is_store(node)):
        reads = (read for read, owner in asked.get(cls.mangle(store.attr), ()) if _may_be_instance(sides, owner, [cls]))
        if receiver_class(store.value) and (read := next(reads, None)):
            steps = sides.steps(read, "a worker reads it")
            culprit = Culprit(Code.DROPPED_STATE, store, f"`{store.attr}`", steps=steps)
            yield culprit if classes.member(cls, store.attr) else replace(culprit, kind=Difference.ABSENT)
            return


def _is_stored(sides: Parent, lineage: list[Scope], name: str) -> bool:
    """The index rules most names out at little cost, but does not know a private one by its mangled name."""
    word = Mention.SET.of(name)
    near = (cls for cls in lineage if name.startswith("_") or cls.module.mentions(word))
    return any(sides.inference.classes.stores(cls, name) for cls in near)


def _asked(sides: Parent) -> Asked:
    """For each attribute, where the workers' code asks for it outside the hooks, and of which object."""
    found = defaultdict[str, list[tuple[ast.AST, ast.expr]]](list)
    for node in sides.worker.nodes:
        if scope_of(node).enclosing_function.name in ("__getstate__", "__setstate__"):
            continue
        if isinstance(node, ast.Attribute) and not is_store(node):
            found[scope_of(node).mangle(node.attr)].append((node, node.value))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) > 1:
            is_lookup = sides.inference.paths(node.func) in _BY_NAME
            found[str(constant(node.args[1]))] += [(node, node.args[0])] if is_lookup else []
    return found


def _may_be_instance(sides: Parent, node: ast.expr, classes: list[Scope]) -> bool:
    return any(isinstance(value, Instance) and value.cls in classes for value in sides.inference.values(node))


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
