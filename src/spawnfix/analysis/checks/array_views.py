"""The views that are made of an array which lies over shared memory or a mapped file."""

from __future__ import annotations

import ast

from spawnfix.analysis.checks.altered import Altered
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import arguments_of, evaluated
from spawnfix.analysis.effects.library import third_party
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.values import Container, Library
from spawnfix.models.schema import Parameter
from spawnfix.rules.kinds import Alteration
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    call_of,
    constant,
    given_to,
    is_store,
    module_of,
    parent,
    taker_of,
)

REGISTRATIONS = ("multiprocessing.reduction.register", "multiprocessing.reduction.ForkingPickler.register")
_SHARED_ARRAYS = {"multiprocessing.Array()", "multiprocessing.RawArray()"}
_VIEWING = ("T", "mT", "real", "imag")
"""All the attributes of an array that are arrays over its data."""
_PLAIN_VIEWERS = {"numpy.frombuffer", "numpy.ctypeslib.as_array", "numpy.ndarray", "numpy.asarray"}


class ArrayViews:
    def __init__(self, flow: Flow, effects: Effects) -> None:
        self._flow = flow
        self._effects = effects
        self.of = Answers(flow.inference.ledger, self._find_views)

    def _find_views(self, whole: Altered) -> list[Altered]:
        """An array, and the views that `reshape`, a slice or the like takes of it."""
        found = [whole]
        for each in found:
            views = filter(None, (self._view_of(node) for node, _ in self._flow.follow_far(each.origin).seen))
            found += (new for view in views if (new := whole._replace(node=view)) not in found)
        return found

    def _view_of(self, array: ast.AST) -> ast.AST | None:
        above = parent(array)
        if isinstance(above, ast.Subscript):
            is_sliced = any(isinstance(part, ast.Slice) for part in evaluated([above.slice]))
            return above if is_sliced and above.value is array and not is_store(above) else None
        call = call_of(above) if isinstance(above, ast.Attribute) else taker_of(array)
        if not isinstance(call, ast.Call):
            is_read = isinstance(above, ast.Attribute) and not is_store(above)
            return above if is_read and last_name(above) in _VIEWING else None
        callees = self._effects.callees(call)
        is_part = any(row.gives == "part" for row in callees.rows) and any(third_party(callees.paths))
        return call if is_part and (isinstance(above, ast.Attribute) or array in given_to(call)[:1]) else None

    def are_plain(self, whole: Altered) -> bool:
        """Whether each is a plain `ndarray` over a shared array of `multiprocessing`."""
        nodes = [node for view in self.of(whole) for node in evaluated([view.node])]
        calls = {node: self._effects.callees(node) for node in nodes if isinstance(node, ast.Call)}
        makers = [call for call, callees in calls.items() if any(row.arrives for row in callees.rows)]
        is_recast = any(last_name(call.func) == "view" and arguments_of(call) for call in calls)
        is_plain = bool(makers) and all(map(self._views_whole_array, makers)) and not is_recast
        return is_plain and not self._gives_records(whole)

    def _gives_records(self, whole: Altered) -> bool:
        """Whether it has named fields, and an item is taken by itself. That is a place in it, and no array."""
        places = [node for view in self.of(whole) for node, _ in self._flow.follow_far(view.origin).seen]
        items = [above for node in places if isinstance(above := parent(node), ast.Subscript) and above.value is node]
        fields = [item for item in items if isinstance(constant(item.slice), str)]
        is_taken = any(getattr(parent(node), "iter", None) is node for node in places) or any(
            not (item in fields or is_store(item) or isinstance(parent(item), ast.Subscript)) for item in items
        )
        return is_taken and (bool(fields) or self._lists_fields(whole))

    def _lists_fields(self, whole: Altered) -> bool:
        """By a `dtype=` that is a list or a dict, within `numpy.dtype` too."""
        values = self._flow.inference.values
        given = [
            node.value for node in evaluated([whole.node]) if isinstance(node, ast.keyword) and node.arg == "dtype"
        ]
        made = (each for node in given for each in values(node) if isinstance(each, Library))
        given += [
            node for each in made if each.node and each.path == "numpy.dtype()" for node in given_to(each.node)[:1]
        ]
        return any(isinstance(each, Container) for node in given for each in values(node))

    def _views_whole_array(self, call: ast.Call) -> bool:
        """A part of a shared array, such as a structure's field, does not lead back to it."""
        place = 2 if self._effects.callees(call).paths == ["numpy.ndarray"] else 0
        buffers = [*self._effects.library.arguments(call, [Parameter("buffer", place)])] or given_to(call)[place:][:1]
        values = [value for node in buffers for value in self._flow.inference.values(node)]
        paths = {value.path.removesuffix(".get_obj()") if isinstance(value, Library) else "" for value in values}
        is_item = any(
            isinstance(node, ast.Subscript) and self._flow.inference.values(node.value) == tuple(values)
            for node in buffers
        )
        is_plain = _PLAIN_VIEWERS.issuperset(self._effects.callees(call).paths)
        return is_plain and bool(paths) and paths <= _SHARED_ARRAYS and not is_item

    def arrive_whole(self, whole: Altered, sides: Parent) -> bool:
        """Whether its file, or the script, tells `multiprocessing` how to pickle an array."""
        inference = self._flow.inference
        modules = (module_of(whole.node), *sides.scripts) if whole.kind is Alteration.VIEW else ()
        calls = (call for module in modules for call in module.calls_of("register") if given_to(call))
        own = (call for call in calls if any(path in REGISTRATIONS for path in inference.calls.paths(call)))
        return any(inference.paths(given_to(call)[0]) == ["numpy.ndarray"] for call in own) and self.are_plain(whole)
