"""No worker may tell a copy from its original, which under fork are one object."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.altered_values import is_identity_test
from spawnfix.analysis.effects.execution import arguments_of, evaluated, is_rooted_at_global
from spawnfix.analysis.effects.library import ITERATORS, UNKNOWN, library_of, third_party
from spawnfix.analysis.flow.objects import Origin, origin_of
from spawnfix.analysis.inference.values import ClassValue, Constant, Container, Instance, Library, Partial, Value
from spawnfix.analysis.parity.calls import receiver_of, standard
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    call_of,
    children,
    constant,
    defaults,
    is_literal,
    is_store,
    parent,
    results_of,
    root_of,
    scope_of,
    variable_of,
    walk,
)

_MAY_BE_NUMBER = frozenset({UNKNOWN, "builtins.float()", "builtins.int()"})
_UNEQUAL = ("math.nan", "numpy.nan", "numpy.NaN", "dataclasses.MISSING")


def doubts(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    yield from _twins(sides, objects)
    yield from _identities(sides)
    yield from _lookups(sides)
    yield from _library_objects(sides)


def _twins(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    """An object that is made on import and also sent is one object in a forked worker, and two in a spawned one."""
    in_workers = sides.worker_mutations if objects.of else ()
    changed = {made for mutation in in_workers for _, made in objects.hit_by(mutation)}
    operands = _identity_operands(sides) if objects.of else ()
    tested = {getattr(value, "node", None) for side in operands for value in sides.inference.values(side)} - {None}
    for made in dict.fromkeys(made for parts in objects.of.values() for made in parts):
        is_unique = (
            made.node in tested or sides.altered.has_plain_equality(made) or _extends_standard_object(sides, made)
        )
        is_told_apart = (made in changed or is_unique) and sides.altered.is_copied(made)
        origin = origin_of(made) if is_told_apart else None
        if origin and (
            any(map(sides.is_sent, (origin, *_iterators(sides, made), *_keepers(sides, made)))) or _is_lent(sides, made)
        ):
            yield Doubt(origin.node, "need not be the very object that a worker is sent")


def _iterators(sides: Sides, made: Value) -> Iterator[Origin]:
    """Those that the parent makes over it. Each takes a copy along."""
    for call in sides.parent_calls:
        is_iterator = not ITERATORS.isdisjoint(sides.effects.library.types(call))
        if is_iterator and any(made in sides.inference.values(node) for node in call.args):
            yield Origin(call)


def _keepers(sides: Sides, made: Value) -> Iterator[Origin]:
    """The objects of installed libraries to whose methods the parent gives it, as it gives a graph a node."""
    for call in sides.parent_calls if isinstance(made, Instance) else ():
        callees = sides.effects.callees(call)
        receiver = receiver_of(call, callees) if any(third_party(callees.paths)) else None
        if receiver and any(
            made in sides.inference.values(node) for node in evaluated(arguments_of(call)) if isinstance(node, ast.expr)
        ):
            yield from filter(None, map(origin_of, sides.inference.values(receiver)))


def _is_lent(sides: Sides, made: Value) -> bool:
    """Whether the parent gives it to its base's library, whose result may keep it, as a datetime does its zone."""
    calls = (call for call in sides.parent_calls if call not in sides.worker.nodes)
    given = (node for call in calls if not sides.effects.callees(call).targets for node in arguments_of(call))
    return _extends_standard_object(sides, made) and any(made in sides.inference.values(node) for node in given)


def _extends_standard_object(sides: Sides, value: Value) -> bool:
    """As a `tzinfo` does, whose library compares it by identity. Containers and records compare their parts."""
    bases = sides.inference.classes.library_bases(value.cls) if isinstance(value, Instance) else []
    return any(
        library_of(base) not in ("builtins", "collections", "typing", "types", "argparse") for base in standard(bases)
    )


def _identity_operands(sides: Sides) -> Iterator[ast.expr]:
    tests = (node for node in sides.worker.nodes if isinstance(node, ast.Compare) and is_identity_test(node))
    return (side for test in tests for side in (test.left, *test.comparators))


def _identities(sides: Sides) -> Iterator[Doubt]:
    """A test by `is` against what a worker has made for itself holds only for what is sent by name."""
    for side in _identity_operands(sides):
        if _compares_numbers(sides, parent(side)):
            yield Doubt(side, "is no number, of which pickle makes a new one each time")
        if all(_is_of_installed(sides, each) for each in children(parent(side)) if isinstance(each, ast.expr)):
            yield Doubt(side, "is not compared with a copy of itself")
        is_named = is_rooted_at_global(side) and not isinstance(side, ast.Call)
        if is_named and any(_loses_identity(sides, side, value) for value in sides.inference.values(side)):
            yield Doubt(side, "is not compared with a copy of itself")


def _is_of_installed(sides: Sides, node: ast.expr) -> bool:
    """Whether an installed library has made it. That may keep one of each, as NumPy does of its types of items."""
    return any(
        third_party(each.path for each in sides.inference.values(node) if isinstance(each, Library) and each.node)
    )


def _compares_numbers(sides: Sides, test: ast.AST) -> bool:
    """Unless one side is shown to be another kind of object."""
    operands = [node for node in ast.iter_child_nodes(test) if isinstance(node, ast.expr)]
    kinds = (sides.effects.library.types(node) for node in operands)
    literals = (ast.literal_eval(node) for node in operands if isinstance(node, ast.UnaryOp) and is_literal(node))
    is_unique = any(value in range(-5, 0) for value in literals)  # The interpreter has only one of each.
    return (
        not is_unique and not any(map(is_rooted_at_global, operands)) and all(each & _MAY_BE_NUMBER for each in kinds)
    )


def _loses_identity(sides: Sides, side: ast.expr, value: Value) -> bool:
    """SF303 and `_twins` follow the project's own objects."""
    if isinstance(value, Partial):
        return True
    if isinstance(value, Instance):  # A hook may look it up by a name or a function, but a class makes another.
        hooks = (sides.inference.classes.method(value.cls, name) for name in ("__reduce__", "__reduce_ex__"))
        results = (result for hook in hooks if hook for result in results_of(hook) if isinstance(result, ast.Tuple))
        is_made = any(not sides.inference.references.functions(part) for result in results for part in result.elts[:1])
        return is_made and not sides.inference.classes.may_reuse_instances(value.cls)
    if isinstance(value, Library | Container) and value.node:
        is_unfollowed = isinstance(value, Library) and sides.is_sent(Origin(value.node))
        is_lost = is_unfollowed or sides.effects.library.is_immutable(value.node)
        return is_lost and not sides.altered.has_plain_equality(value)
    if isinstance(value, Library):  # The standard library spells its constants in capitals.
        return any(standard([value.path])) and value.path.rpartition(".")[2].isupper()
    owners = sides.inference.values(side.value) if isinstance(side, ast.Attribute) else ()
    is_member = any(
        isinstance(owner, ClassValue) and sides.inference.classes.library_bases(owner.scope) for owner in owners
    )
    return isinstance(value, Constant) and not isinstance(value.value, bool | None) and not is_member


def _lookups(sides: Sides) -> Iterator[Doubt]:
    """A container finds a value that equals nothing, not even its copy, only by its identity."""
    for node in sides.worker.nodes:
        is_method = isinstance(node, ast.Call) and last_name(node.func) in ("count", "index", "remove", "get")
        is_test = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot)
        sought = [node.left, *node.comparators] if is_test and isinstance(node, ast.Compare) else []
        sought += [part for operand in sought for part in getattr(operand, "elts", ())]
        for key in filter(is_rooted_at_global, node.args[:1] if is_method and isinstance(node, ast.Call) else sought):
            if not isinstance(key, ast.Call) and any(map(_equals_no_copy, sides.inference.values(key))):
                yield Doubt(key, "is not compared with a copy of itself")


def _equals_no_copy(value: Value) -> bool:
    if not isinstance(value, Library):
        return False
    texts = (str(constant(node)).lower() for node in arguments_of(value.node)) if value.node else ()
    return value.path in _UNEQUAL or (value.path == "builtins.float()" and "nan" in texts)


def _picks_draw(sides: Sides, call: ast.Call) -> bool:
    """As `getattr(random, name)` does."""
    owners = sides.inference.paths(call.args[0]) if call.args and last_name(call.func) == "getattr" else []
    rows = (row for row in sides.inference.catalog.all(Effect) if row.does is Does.DRAWS) if owners else ()
    return any(path.rpartition(".")[0] in owners for row in rows for path in row.call)


def _is_drawing_method(sides: Sides, node: ast.AST) -> bool:
    """As `norm(0, 1).rvs` is, whose object keeps NumPy's generator."""
    if not isinstance(node, ast.Attribute) or call_of(node) or is_store(node):
        return False
    rows = (row for path in sides.inference.paths(node) for row in sides.inference.catalog.rows(Effect, path))
    return any(row.does is Does.DRAWS for row in rows)


def _library_objects(sides: Sides) -> Iterator[Doubt]:
    """Of a library's own objects, only classes and functions arrive as the worker's own."""

    def paths(node: ast.AST) -> list[str]:
        is_value = (
            isinstance(node, ast.Name | ast.Attribute)
            and not call_of(node)
            and not isinstance(parent(node), ast.Attribute)
        )
        values = sides.inference.values(node) if is_value and _is_imported(node) else ()
        return [value.path for value in values if isinstance(value, Library) and not value.node]

    targets = (value for mutation in sides.worker_mutations for value in sides.inference.values(mutation.target))
    changed = {value.path for value in targets if isinstance(value, Library) and not value.node}
    methods = (method for cls in sides.worker.classes for method in cls.methods)
    scopes = dict.fromkeys([*methods, *(scope_of(node).enclosing_function for node in sides.in_parent)])
    given = (value for scope in scopes if scope.kind != "module" for value in defaults(scope.function).values())
    sentinels = sides.inference.program.conventions.sentinels
    for node in (*sides.in_parent, *given):
        rows = [row for path in paths(node) for row in sides.effects.library.rows(path)]
        # `random.gauss` is a method of a hidden generator.
        is_itself = any(row.does is Does.DRAWS for row in rows) or any(path in sentinels for path in paths(node))
        is_itself |= not changed.isdisjoint(paths(node))
        is_itself |= isinstance(node, ast.Call) and any(row.of == "current" for row in sides.effects.callees(node).rows)
        is_itself |= _is_drawing_method(sides, node)
        is_itself |= isinstance(node, ast.Call) and _picks_draw(sides, node)
        if is_itself and sides.is_sent(Origin(node)):
            yield Doubt(node, "does the same as a copy")
    for call in sides.worker_calls:  # What draws from NumPy's generator may keep it, and take a copy along.
        callees = sides.effects.callees(call)
        is_draw = any(row.of == "numpy" for row in callees.rows)
        receiver = receiver_of(call, callees) if is_draw else None
        if is_draw and isinstance(call.func, ast.Attribute) and (store := _configuring(sides, call.func.value)):
            yield Doubt(store, "gives it no generator of its own")
        keepers = filter(None, map(origin_of, sides.inference.values(receiver) if receiver else ()))
        if any(map(sides.is_sent, keepers)):
            yield Doubt(call, "need not draw from the global generator itself, of which it gets a copy")


def _configuring(sides: Sides, receiver: ast.expr) -> ast.AST | None:
    """A store into a library's own object, such as `scipy.stats.norm`."""
    paths = [path for path in sides.inference.paths(receiver) if "(" not in path]
    nodes = (
        (*sides.in_parent, *(node for script in sides.parent.scripts for node in walk(script.tree))) if paths else ()
    )
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and is_store(node))
    return next((node for node in stores if any(path in paths for path in sides.inference.paths(node.value))), None)


def _is_imported(node: ast.AST) -> bool:
    root = root_of(node)
    return isinstance(root, ast.Name) and any(isinstance(item, ast.alias) for item in variable_of(root).bindings)
