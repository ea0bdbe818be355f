"""SF403: an attribute or item of a library's own object, or of a function, that only the parent replaces."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.execution import is_rooted_at_global
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.effects.parent import Parent
from spawnfix.models.schema import Does
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import brief, call_of, constant, decorations, is_store, module_of, parent, variable_of

Store = ast.Attribute | ast.Subscript


def parent_patches(sides: Parent) -> Iterator[Culprit]:
    reads = [
        node
        for node in sides.worker.nodes
        if isinstance(node, ast.Attribute) and not is_store(node) and is_rooted_at_global(node)
    ]
    own = {node: None for node in sides.own_nodes() if isinstance(node, Store) and isinstance(node.ctx, ast.Store)}
    stores = list(own)
    for name in dict.fromkeys(read.attr for read in reads):
        for module in sides.inference.program.mentioning(Mention.SET_FROM_OUTSIDE.of(name)):
            stores += module.attributes(name, Mention.SET_FROM_OUTSIDE) if module in sides.related else ()
    stores += (node for node in sides.worker.nodes if isinstance(node, Store) and isinstance(node.ctx, ast.Store))
    by_target: dict[tuple[str, str | int | None], list[Store]] = {}
    stores = [store for store in dict.fromkeys(stores) if store in own or is_rooted_at_global(store)]
    yield from _of_functions(sides, stores, reads)
    yield from _overloads(sides)
    for store in filter(sides.effects.is_patch, stores):
        key = store.attr if isinstance(store, ast.Attribute) else constant(store.slice)
        for owner in sides.effects.library.types(store.value):
            by_target.setdefault((owner, key), []).append(store)
    for (owner, key), patches in by_target.items():
        if any(patch in sides.worker.nodes for patch in patches) or not sides.effects.bears_on_results(patches[0]):
            continue
        missed = list(filter(sides.sets_before_launch, patches))
        if missed and (use := _use(sides, missed[0], owner, key, reads)):
            steps = sides.steps(*use)
            yield Culprit(Code.PARENT_ONLY_PATCH, missed[0], f"`{brief(missed[0])}`", steps=steps, together=missed)


def _of_functions(sides: Parent, stores: list[Store], reads: list[ast.Attribute]) -> Iterator[Culprit]:
    """`work.factor = 3`, on one of the project's functions."""
    functions = sides.inference.references.functions
    for read in {(brief(read.value), read.attr): read for read in reversed(reads) if functions(read.value)}.values():
        named = (store for store in stores if isinstance(store, ast.Attribute) and store.attr == read.attr)
        patches = [store for store in named if functions(store.value) == functions(read.value)]
        missed = list(filter(sides.sets_before_launch, patches))
        if missed and not any(patch in sides.worker.nodes for patch in patches):
            steps = sides.steps(read, f"`{read.attr}` is read here, in a worker")
            yield Culprit(Code.PARENT_ONLY_PATCH, missed[0], f"`{brief(missed[0])}`", steps=steps, together=missed)


def _overloads(sides: Parent) -> Iterator[Culprit]:
    """`render.register(...)`, on a function that `functools.singledispatch` has made generic."""
    for function in sides.worker.functions:
        wrappings = (sides.effects.callees(call).paths for call in decorations(function.node))
        if ["functools.singledispatch"] not in wrappings:
            continue
        methods = map(parent, sides.inference.references.loads(variable_of(function.node)))
        calls = (call_of(node) for node in methods if isinstance(node, ast.Attribute) and node.attr == "register")
        missed = [call for call in calls if call and not sides.runs_on_import(call) and sides.sets_before_launch(call)]
        if missed and not any(call in sides.worker.nodes for call in missed):
            steps = sides.steps(function.node, "a worker calls this function")
            subject = f"{brief(missed[0].func)}()"
            yield Culprit(Code.PARENT_ONLY_SETTING, missed[0], subject, steps=steps, together=[*missed])


def _use(
    sides: Parent, patch: Store, owner: str, key: object, reads: list[ast.Attribute]
) -> tuple[ast.AST, str] | None:
    is_item = isinstance(patch, ast.Subscript)
    for read in (read for read in reads if read.attr == (last_name(patch.value) if is_item else key)):
        if owner in sides.effects.library.types(read if is_item else read.value):
            return read, f"`{read.attr}` is read here, in a worker"
    if module_of(patch).path.stem in sides.inference.program.conventions.test_files:
        return None
    library, call = library_of(owner), sides.worker.libraries.get(library_of(owner))
    if call and (library == "decimal" or not sides.effects.callees(call).does(Does.PURE)):
        return call, f"a worker uses {library} here"
    if library == "decimal" and sides.worker.arithmetic:
        return sides.worker.arithmetic, "a worker may compute with decimals here"
    # The standard modules build on each other, as http.client does on ssl.
    if library in sys.stdlib_module_names and (call := sides.worker.unmodelled_call):
        return call, f"a worker may use {library} through this call"
    return None
