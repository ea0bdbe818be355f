"""The places at which a worker's values differ from the parent's."""

import types

from . import libraries
from .shapes import NOTHING, is_empty, shape_of
from .values import ABSENT, class_of, is_a, part_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .shapes import Parent, Shape

REST = "*"
"""The step to those items of a large container that its shape leaves out."""
MAX_RECHECKED = 200
"""Nodes, to see whether the worker has changed a value."""


class Root:
    """A global, under one of its names."""

    def __init__(self, names: "dict[str, Any]", name: str, is_library: bool) -> None:
        self.names = names
        self.name = name
        self.is_library = is_library
        self.rebind()

    def rebind(self) -> None:
        self._value = self.names.get(self.name, ABSENT)

    def is_rebound(self) -> bool:
        return self.names.get(self.name, ABSENT) is not self._value


class Place:
    def __init__(self, root: Root, holder: "Any", step: "Any", path: "tuple[Any, ...]", owners: "list[Any]") -> None:
        self.root = root
        self.holder = holder
        self.step = step
        self.path = path
        """The steps from the root."""
        self.owners = owners
        """The objects that cannot be used as a whole without reading this place."""

    def value(self) -> object:
        return self.holder if self.step in (REST, libraries.DRAWN) else part_of(self.holder, self.step)

    def inside(self, value: object, step: "Any") -> "Place":
        is_read_by_name = class_of(value).is_record or is_a(value, type) or str(step).startswith("^")
        return Place(self.root, value, step, (*self.path, step), [value] if is_read_by_name else [*self.owners, value])


class Difference:
    def __init__(self, place: Place, theirs: "Shape", kind: str = "") -> None:
        self.place = place
        self.roots = [place.root]
        self.theirs = theirs
        value = place.value()
        self.ours = shape_of(value, MAX_RECHECKED)
        self.kind = kind or _kind(place, theirs)
        self.is_gap = place.step == REST or (is_empty(self.ours) and self.kind in ("global", "patch"))
        """Whether the worker merely lacks something, which it may yet fill in."""
        self.is_refilled = False
        """For REST: whether most of the items that were compared differ."""
        self.was_tested = False
        # A running function knows its code, but not which of the closures with that code it is.
        is_captured = type(place.holder) is types.FunctionType and place.step[0] == "^"
        self.key = id(place.holder.__code__ if is_captured else place.holder), place.step
        self._sentinel = value if kind == "sentinel" else None

    def holds(self) -> bool:
        """Whether the worker has left the place as it was."""
        value = self.place.value()
        return shape_of(value, MAX_RECHECKED) == self.ours and (self._sentinel is None or value is self._sentinel)


def _kind(place: Place, theirs: "Shape") -> str:
    if place.step == libraries.SHARED:
        return "shared"
    if place.step == libraries.DRAWN:
        return "seed" if place.root.is_library else "drawn"
    is_code = theirs[0] in ("function", "class") and place.value() is not ABSENT
    return "patch" if place.root.is_library or is_code or is_a(place.holder, type) else "global"


def compare(place: Place, theirs: "Shape", ours: "Shape", parent: "Parent") -> "Iterator[Difference]":
    if theirs == ours:
        return
    (kind, summary, parts, is_whole), (our_kind, our_summary, our_parts, we_are_whole) = theirs, ours
    is_container = parts is not None and type(summary) is int
    is_unread = any(each[1:] == (None, {}, False) for each in (theirs, ours))
    if kind != our_kind or not (is_container or is_unread or parent.agrees(summary, our_summary)):
        yield Difference(place, theirs)
        return
    if parts is None or our_parts is None or is_unread:
        return
    value, unlike = place.value(), 0
    for step in [*parts, *(step for step in our_parts if step not in parts and type(step) is tuple)]:
        is_known = (step in parts or is_whole) and (step in our_parts or (we_are_whole and not _is_lazy(value, step)))
        if is_known and step != libraries.UNSEEDED and parts.get(step) != our_parts.get(step):
            shapes = parts.get(step, NOTHING), our_parts.get(step, NOTHING)
            inner = place.inside(value, step)
            if step not in our_parts and step[0] == "." and not class_of(value).is_record:
                inner.owners = []  # A library adds attributes as it is used, so only a read of this very one counts.
            found = list(compare(inner, *shapes, parent))
            unlike += bool(found)
            yield from found
    is_refilled = unlike > len(parts) / 2
    if is_container and not (is_whole and we_are_whole) and (summary != our_summary or is_refilled):
        rest = Difference(place.inside(value, REST), theirs)
        rest.is_refilled = is_refilled
        yield rest


def _is_lazy(value: object, step: "Any") -> bool:
    """Whether a part that only the parent has is a mere trace of use, as of a `cached_property` or a sent tensor."""
    if type(step) is tuple or step[0] != ".":
        return bool(step == libraries.SHARED)
    members = (vars(base)[step[1:]] for base in type(value).__mro__ if step[1:] in vars(base))
    kinds = (type(member) for member in members)
    return any(
        hasattr(kind, "__get__") and kind not in (types.FunctionType, types.MemberDescriptorType) for kind in kinds
    )
