"""What a worker is sent arrives as a copy, in another process. Nothing that it does may depend on the original."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.altered_values import AlteredValues, is_identity_test
from spawnfix.analysis.checks.refilled import refilled
from spawnfix.analysis.effects.execution import arguments_of, is_rooted_at_global
from spawnfix.analysis.effects.library import SETS, library_of
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.values import ClassValue, Constant, Instance, Library, Value
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.imports import is_harmless
from spawnfix.analysis.parity.sides import Doubt, Sides, calls_in, standard
from spawnfix.models.schema import Base, Does
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    ancestors,
    call_of,
    constant,
    is_store,
    module_of,
    parent,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_PLAIN_BASES = ("enum", "typing", "multiprocessing", "unittest", "argparse", "abc")
_KEEP_ATTRIBUTES = ("types.SimpleNamespace", "functools.partial", "collections.OrderedDict", "optparse", "logging")
_UNEQUAL = ("math.nan", "numpy.nan", "numpy.NaN", "dataclasses.MISSING")
_ARRAYS = ("numpy.ndarray", "numpy.matrix", "numpy.recarray", "pandas.DataFrame", "pandas.Series")
_REFILLING = ("__new__", "__setitem__", "append", "extend", "add")


def doubts(sides: Sides, objects: ImportedObjects, altered: AlteredValues) -> Iterator[Doubt]:
    yield from _finalizers(sides)
    yield from _addresses(sides)
    yield from _orders(sides)
    yield from _twins(sides, objects, altered)
    yield from _added_attributes(sides, altered)
    yield from _identities(sides)
    yield from _lookups(sides)
    yield from _library_objects(sides, altered)
    yield from _exceptions(sides)
    yield from _rebuilt(sides, altered)
    yield from _module_names(sides)


def _finalizers(sides: Sides) -> Iterator[Doubt]:
    """A forked worker ends without freeing what it has inherited. A spawned one frees its copies."""
    for cls in sides.worker.classes:
        finalizer, maker = (sides.inference.classes.method(cls, name) for name in ("__del__", "__init__"))
        if finalizer and maker not in sides.worker.functions:
            calls = calls_in(sides.reached(finalizer.body))
            harmful = (call for call in calls if not is_harmless(sides, call))
            yield from (Doubt(call, "does no harm when a worker frees its copy of the object") for call in harmful)


def _addresses(sides: Sides) -> Iterator[Doubt]:
    """Fork keeps addresses and the seed of hashes, so a number from `id()` or `hash()` means the same in a worker."""

    def uses(nodes: list[ast.Call]) -> dict[str, ast.Call]:
        kept = (call for call in nodes if not isinstance(parent(call), ast.FormattedValue))
        rows = ((call, sides.effects.callees(call)) for call in kept if not _defines_hash(call))
        return {each.paths[0]: call for call, each in rows if any(row.of == "address" for row in each.rows)}

    theirs = uses(sides.worker.calls)
    if call := theirs.get("builtins.hash"):
        yield Doubt(call, "may give each worker another number for the same text")
    for path, call in uses(sides.parent_calls).items() if theirs else ():
        if path in theirs:
            yield Doubt(call, "gives no number that a worker compares with one of its own")


def _defines_hash(call: ast.Call) -> bool:
    """Unpickling builds sets and dicts anew, but a hash that the object keeps is sent as it is."""
    is_kept = any(isinstance(target, ast.Attribute) for target in getattr(statement_of(call), "targets", ()))
    return not is_kept and any(getattr(above, "name", "") == "__hash__" for above in ancestors(call))


def _orders(sides: Sides) -> Iterator[Doubt]:
    """The copy of a set may have its items in another order."""
    if not any(
        isinstance(node, ast.Set | ast.SetComp | ast.Call | ast.BinOp) and _is_set(sides, node)
        for node in sides.in_parent
    ):
        return
    for node in sides.worker.nodes:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and sides.effects.shows_order(node):
            made = (getattr(value, "node", None) for value in sides.inference.values(node))
            if not all(item in sides.worker.nodes for item in made):
                yield Doubt(node, "may give its items in another order")


def _is_set(sides: Sides, node: ast.AST) -> bool:
    return not SETS.isdisjoint(sides.effects.library.types(node))


def is_sent(sides: Sides, altered: AlteredValues, origin: Origin) -> bool:
    """At the launch, or as a part of what workers are handed."""
    return altered.is_sent(origin, sides.parent, sides.reported_variables)


def _twins(sides: Sides, objects: ImportedObjects, altered: AlteredValues) -> Iterator[Doubt]:
    """An object that is made on import and also sent is one object in a forked worker, and two in a spawned one."""
    mutations = objects.mutations(sides.worker.nodes) if objects.of else ()
    changed = {made for mutation in mutations for _, made in objects.hit_by(mutation)}
    for made in dict.fromkeys(made for parts in objects.of.values() for made in parts):
        is_told_apart = (made in changed or altered.has_plain_equality(made)) and altered.is_copied(made)
        if is_told_apart and (origin := origin_of(made)) and is_sent(sides, altered, origin):
            yield Doubt(origin.node, "need not be the very object that a worker is sent")


def origin_of(value: Value) -> Origin | None:
    node = getattr(value, "node", None)
    return node and (Origin(node, View.INSTANCE, value.cls) if isinstance(value, Instance) else Origin(node))


def _added_attributes(sides: Sides, altered: AlteredValues) -> Iterator[Doubt]:
    """A standard class that has its own way of being pickled, as `Counter` has, knows only its own attributes."""
    for node in sides.in_parent:
        if isinstance(node, ast.Attribute) and is_store(node) and node.attr in sides.attributes_read:
            made = (value for value in sides.inference.values(node.value) if isinstance(value, Library) and value.node)
            for value in (value for value in made if any(standard([value.path]))):
                is_plain = library_of(value.path) in _PLAIN_BASES or value.path.startswith(_KEEP_ATTRIBUTES)
                if not is_plain and value.node and is_sent(sides, altered, Origin(value.node)):
                    yield Doubt(node, "is still there once pickle has rebuilt the object")


def _lookups(sides: Sides) -> Iterator[Doubt]:
    """A container finds a value that equals nothing, not even its copy, only by its identity."""
    for node in sides.worker.nodes:
        is_method = isinstance(node, ast.Call) and last_name(node.func) in ("count", "index", "remove", "get")
        is_test = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot)
        sought = [node.left, *node.comparators] if is_test and isinstance(node, ast.Compare) else []
        for key in filter(is_rooted_at_global, node.args[:1] if is_method and isinstance(node, ast.Call) else sought):
            if not isinstance(key, ast.Call) and any(map(_equals_no_copy, sides.inference.values(key))):
                yield Doubt(key, "is not compared with a copy of itself")


def _equals_no_copy(value: Value) -> bool:
    if not isinstance(value, Library):
        return False
    texts = (str(constant(node)).lower() for node in arguments_of(value.node)) if value.node else ()
    return value.path in _UNEQUAL or (value.path == "builtins.float()" and "nan" in texts)


def _identities(sides: Sides) -> Iterator[Doubt]:
    """A test by `is` against what a worker has made for itself holds only for what is sent by name."""
    tests = (node for node in sides.worker.nodes if isinstance(node, ast.Compare) and is_identity_test(node))
    for side in (side for test in tests for side in (test.left, *test.comparators)):
        is_named = is_rooted_at_global(side) and not isinstance(side, ast.Call)
        if is_named and any(_loses_identity(sides, side, value) for value in sides.inference.values(side)):
            yield Doubt(side, "is not compared with a copy of itself")


def _loses_identity(sides: Sides, side: ast.expr, value: Value) -> bool:
    """SF303 and `_twins` follow the project's own objects."""
    if isinstance(value, Library):  # The standard library spells its constants in capitals.
        return not value.node and any(standard([value.path])) and value.path.rpartition(".")[2].isupper()
    owners = sides.inference.values(side.value) if isinstance(side, ast.Attribute) else ()
    is_member = any(
        isinstance(owner, ClassValue) and sides.inference.classes.library_bases(owner.scope) for owner in owners
    )
    return isinstance(value, Constant) and not isinstance(value.value, bool | None) and not is_member


def _exceptions(sides: Sides) -> Iterator[Doubt]:
    """The copy of an exception has neither its cause nor its traceback."""
    handlers = (node for node in sides.in_parent if isinstance(node, ast.ExceptHandler) and node.name)
    if any(handler not in sides.worker.nodes for handler in handlers):
        for node in sides.worker.nodes:
            if isinstance(node, ast.Attribute) and node.attr in ("__cause__", "__context__", "__traceback__"):
                yield Doubt(node, "is not read of an exception that the parent has caught")


def _library_objects(sides: Sides, altered: AlteredValues) -> Iterator[Doubt]:
    """Of the standard library's own objects, only classes and functions arrive as the worker's own."""

    def paths(node: ast.AST) -> list[str]:
        is_value = (
            isinstance(node, ast.Name | ast.Attribute)
            and not call_of(node)
            and not isinstance(parent(node), ast.Attribute)
        )
        values = sides.inference.values(node) if is_value and _is_imported(node) else ()
        return list(standard(value.path for value in values if isinstance(value, Library) and not value.node))

    for node in sides.in_parent:
        rows = [row for path in paths(node) for row in sides.effects.library.rows(path)]
        # `random.gauss` is a method of a hidden generator, and a NaN equals only its very self.
        is_itself = any(row.does is Does.DRAWS for row in rows) or "math.nan" in paths(node)
        if is_itself and is_sent(sides, altered, Origin(node)):
            yield Doubt(node, "does the same as a copy")


def _is_imported(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and any(isinstance(item, ast.alias) for item in variable_of(node).bindings)


def _rebuilt(sides: Sides, altered: AlteredValues) -> Iterator[Doubt]:
    """Pickle rebuilds an array, or an instance of a standard class, in a way that knows nothing of a subclass."""
    classes = sides.inference.classes
    values = (value for call in sides.parent_calls for value in sides.inference.values(call.func))
    for cls in dict.fromkeys(value.scope for value in values if isinstance(value, ClassValue)):
        bases = [base for base in classes.library_bases(cls) if _has_own_way(base)]
        may_differ = bases and not classes.state_hook(cls) and not _survives(sides, cls, bases)
        if may_differ and is_sent(sides, altered, Origin(cls.node, View.ANY_INSTANCE)):
            yield Doubt(cls.node, "is the same once pickle has rebuilt it as its base class would")


def _has_own_way(base: str) -> bool:
    return base in _ARRAYS or (any(standard([base])) and library_of(base) not in _PLAIN_BASES)


def _survives(sides: Sides, cls: Scope, bases: list[str]) -> bool:
    """Whether the subclass leaves alone all by which pickle takes its base apart and fills it again."""
    lineage = sides.inference.classes.lineage(cls)
    names = {name for member in lineage for name in member.variables}
    stores = {
        node.attr
        for member in lineage
        for node in walk(member.node)
        if isinstance(node, ast.Attribute) and is_store(node)
    }
    if all(_has_no_own_way(sides, base) for base in bases):
        return True
    if (candidate := refilled(sides.inference.classes, cls)) and candidate.kind is Difference.ABSENT:
        return True  # It fails loudly until its own fix is made.
    if "__dict__" in stores or not names.isdisjoint(_REFILLING):
        return False
    if set(bases) <= {"builtins.dict", "builtins.list"}:  # Only these keep attributes, and do not call `__init__`.
        return True
    set_later = {node.attr for node in sides.in_parent if isinstance(node, ast.Attribute) and is_store(node)}
    return "__init__" not in names and not stores and names.isdisjoint(set_later)


def _has_no_own_way(sides: Sides, base: str) -> bool:
    """Whether pickle takes its instances' attributes, and nothing else."""
    is_plain = any(row.hooks == "none" for row in sides.inference.catalog.rows(Base, base))
    return base.startswith("collections.User") or (is_plain and library_of(base) != "builtins")


def _module_names(sides: Sides) -> Iterator[Doubt]:
    """A spawned worker imports the script as `__mp_main__`."""
    for node in sides.worker.nodes:
        is_name = isinstance(node, ast.Name) and node.id == "__name__" and variable_of(node).is_global
        is_of_script = module_of(node) in sides.parent.scripts and (is_name or last_name(node) == "__module__")
        call = parent(node)
        if is_of_script and not (isinstance(call, ast.Call) and sides.inference.paths(call) == ["logging"]):
            yield Doubt(node, "may be `__mp_main__` in a worker")
