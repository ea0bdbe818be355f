"""Registers a function that pickles such a view as its shared array and its place there."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.shared.annotations import is_annotated
from spawnfix.fixes.shared_view.plan import SendViews
from spawnfix.syntax.nodes import scope_of, start_of

_REDUCER = '''\
def {name}(array{takes}){returns}:
\t"""Give a new worker a view of a shared array, where pickle would copy the data."""
\tmemory = array
\twhile {hasattr}(memory, {base}):
\t\tmemory = memory.base
\tmemory = {getattr}(memory, {obj}, memory)  # of a memoryview
\tis_starting = {spawning}() is not None
\tif not (is_starting and {hasattr}(memory, {wrapper})):
\t\treturn array.__reduce_ex__({protocol})
\toffset = array.ctypes.data - {addressof}(memory)
\treturn {ndarray}, (array.shape, array.dtype, memory, offset, array.strides)


{pickler}.register({ndarray}, {name})'''
_IMPORTED = {
    "spawning": ("multiprocessing.context", "get_spawning_popen"),
    "pickler": ("multiprocessing.reduction", "ForkingPickler"),
    "protocol": ("pickle", "DEFAULT_PROTOCOL"),
    "addressof": ("ctypes", "addressof"),
    "ndarray": ("numpy", "ndarray"),
}


def rewrite(plans: Sequence[SendViews], patch: Patch) -> None:
    view, source = min((plan.culprit.node for plan in plans), key=start_of), patch.source
    function = scope_of(view).enclosing_function
    kind = patch.imported("typing", "Any", view) if function.kind == "function" and is_annotated(function.node) else ""
    code = _REDUCER.format(
        name=patch.new_name("_reduce_array"),
        takes=kind and f": {kind}",
        returns=kind and f" -> {kind}",
        base=source.string("base"),
        obj=source.string("obj"),
        wrapper=source.string("_wrapper"),
        **{name: patch.builtin(name) for name in ("hasattr", "getattr")},
        **{key: patch.imported(*path, view) for key, path in _IMPORTED.items()},
    )
    patch.hoist(view, code.replace("\t", source.indent))
