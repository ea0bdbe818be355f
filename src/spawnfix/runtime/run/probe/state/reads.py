"""Decides which accesses are findings. A read is reported at once, and taken back if the worker then fills the gap."""

import _thread
import types

from .. import events
from . import libraries
from .accesses import Use
from .differences import REST, compare
from .shapes import NOTHING, shape_of
from .values import ABSENT, class_of, is_a, is_project_code, part_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType
    from typing import Any

    from .accesses import Access
    from .differences import Difference
    from .shapes import Parent

MAX_RECHECKS = 16
"""Of the differences in one object, how many are looked at again at each line."""
_CONSUMED = ("shared", "drawn", "seed")
"""The kinds that change by being used, so that a change takes no report back."""


class Read:
    def __init__(self, differences: "list[Difference]", holder: object) -> None:
        self.name = events.new_name()
        self.differences = differences
        self.holder = holder
        self.thread = _thread.get_ident()


class Reads:
    def __init__(self, parent: "Parent") -> None:
        self.live: dict[tuple[int, Any], Difference] = {}
        self._parent = parent
        self._within: dict[int, list[Difference]] = {}
        self._open: list[Read] = []
        """Those that were reported in the running task."""
        self._filling: list[Difference] = []

    def add(self, differences: "Iterable[Difference]") -> None:
        for difference in differences:
            known = self.live.setdefault(difference.key, difference)
            if known is not difference:
                known.roots += [root for root in difference.roots if root not in known.roots]
            else:
                for owner in difference.place.owners:
                    self._within.setdefault(id(owner), []).append(difference)

    def holds_difference(self, value: object) -> bool:
        return any(map(self._is_live, self._within.get(id(value), ())))

    def follows_any(self, differences: "list[Difference]") -> bool:
        """Whether anything is left to see of them, or of what the worker has put in their place."""
        roots = {id(root) for each in differences for root in each.roots}
        return bool(self._filling) or any(id(root) in roots for each in self.live.values() for root in each.roots)

    def judge(self, access: "Access", code: "CodeType") -> bool:
        """Returns whether the access came near a difference."""
        use, holder = access.use, access.holder
        within = [each for each in self._within.get(id(holder), ()) if self._is_live(each)]
        exact = self.live.get((id(holder), access.step))
        if use is Use.SEED:
            self._release([each for each in self.live.values() if each.kind == "seed"])
        elif not within and not exact:
            return False
        elif use in (Use.STORE, Use.RESET):
            self._read([each for each in within if each.kind == "shared" and each.place.holder is holder], access, code)
            self._write(exact, within, access)
        elif use in (Use.PART, Use.PRESENCE):
            found = [exact] if exact else self._beyond_shape(access)
            self._read([each for each in found if use is Use.PART or _is_about_presence(each)], access, code)
        elif use is Use.SIZE:
            own = (each for each in within if each.place.holder is holder or ".shape" in each.place.path)
            self._read([each for each in own if _is_about_size(each)], access, code)
        elif _is_read_as_whole(holder, use):
            self._read(within, access, code)
        return True

    def settle(self) -> None:
        """Takes in what the worker has changed since its reads."""
        for read in list(self._open):
            changed = [each for each in read.differences[:MAX_RECHECKS] if self._is_live(each) and not each.holds()]
            # A defaultdict makes up the item that it lacks, which is no reason to take the report back.
            if changed and not (is_a(read.holder, dict) and getattr(read.holder, "default_factory", None)):
                self._release(changed)
        for difference in [each for each in self._filling if not each.holds()]:
            self._filling.remove(difference)
            difference.place.root.rebind()
            ours = shape_of(difference.place.value())
            self.add(compare(difference.place, difference.theirs, ours, self._parent))

    def end_task(self) -> None:
        """What this thread has read and left as it was stays reported. A queue's feeder thread ends no task."""
        self.settle()
        for read in [each for each in self._open if each.thread == _thread.get_ident()]:
            self._open.remove(read)
            self._drop(read.differences)

    def drop_outdated(self) -> None:
        """Those that an initializer has overwritten or made unreachable."""
        unread = [each for each in list(self.live.values()) if not each.was_tested]
        self._drop([each for each in unread if all(root.is_rebound() for root in each.roots) or not each.holds()])

    def _is_live(self, difference: "Difference") -> bool:
        return self.live.get(difference.key) is difference

    def _drop(self, differences: "Iterable[Difference]") -> None:
        for difference in filter(self._is_live, differences):
            del self.live[difference.key]

    def _beyond_shape(self, access: "Access") -> "list[Difference]":
        rest = self.live.get((id(access.holder), REST))
        if not rest or type(access.step) is not tuple or access.step in (rest.theirs[2] or ()):
            return []
        is_lacking = not rest.theirs[3] and part_of(access.holder, access.step) is ABSENT
        return [rest] if rest.is_refilled or (is_lacking and rest.theirs[1] > rest.ours[1]) else []

    def _read(self, differences: "list[Difference]", access: "Access", code: "CodeType") -> None:
        reported = {id(each) for read in self._open for each in read.differences}
        found: list[Difference] = []
        for difference in differences:
            would_raise = difference.ours == NOTHING and not difference.place.path
            if id(difference) in reported or (would_raise and not access.is_sure):
                continue
            is_own_gap = difference.is_gap and access.is_filled
            if not is_own_gap and len(found) < MAX_RECHECKS and not difference.holds():
                self._release([difference])
                continue
            difference.was_tested = difference.is_gap and not access.is_compared
            if not is_own_gap:
                found.append(difference)
        if found:
            read = Read(found, access.holder)
            report(found[0], code, access.line, read.name)
            if found[0].kind in _CONSUMED:
                self._drop(found[:1])
            else:
                self._open.append(read)

    def _write(self, exact: "Difference | None", within: "list[Difference]", access: "Access") -> None:
        written = within if access.use is Use.RESET else [exact] if exact else []
        if type(access.step) is not str:
            # The worker adds items to a container in which it has just looked: that is a cache.
            looks = (read for read in self._open if read.holder is access.holder and is_a(read.holder, (dict, set)))
            is_globals = is_a(access.holder, dict) and "__builtins__" in dict.keys(access.holder)
            written = written + [each for read in looks for each in read.differences if each.is_gap and not is_globals]
        if access.is_sure:
            self._release(written)

    def _release(self, differences: "list[Difference]") -> None:
        """The place is now the worker's own. If it was a gap that the worker saw, its new value is compared."""
        released = {id(each) for each in differences}
        for read in [read for read in self._open if not released.isdisjoint(map(id, read.differences))]:
            self._open.remove(read)
            events.emit("retracted", name=read.name)
        gaps = (each for each in differences[:MAX_RECHECKS] if each.was_tested and each.place.step != REST)
        self._filling += [each for each in gaps if self._is_live(each) and each not in self._filling]
        self._drop(differences)


def report(difference: "Difference", code: "CodeType", line: int, name: str = "") -> None:
    place = difference.place
    # These parts are checksums and identities, which would tell the user nothing.
    is_array = place.step == libraries.VALUE and part_of(place.holder, ".shape") is not ABSENT
    unshown = (class_of(place.holder).name, None) if is_array or difference.kind in _CONSUMED else None
    events.emit(
        "read",
        name=name,
        difference=difference.kind,
        variable=place.root.name,
        steps=list(place.path),
        is_class=is_a(place.root.names.get(place.root.name), type),
        module=str(place.root.names.get("__name__")),
        file="" if place.root.is_library else events.absolute(place.root.names.get("__file__") or ""),
        theirs=unshown or _in_short(difference.theirs),
        ours=unshown or _in_short(difference.ours),
        frames=[events.place(code.co_filename, line)],
        function=code.co_firstlineno,
    )


def _is_read_as_whole(value: object, use: Use) -> bool:
    if is_a(value, (type, types.FunctionType, types.MethodType)) and is_project_code(value):
        return False
    return use is Use.INSPECT or not class_of(value).is_record


def _is_about_presence(difference: "Difference") -> bool:
    return difference.place.step == REST or NOTHING in (difference.theirs, difference.ours)


def _is_about_size(difference: "Difference") -> bool:
    if difference.place.step == REST:
        return bool(difference.theirs[1] != difference.ours[1])
    return _is_about_presence(difference) or ".shape" in difference.place.path


def _in_short(shape: "Any") -> "tuple[str, object]":
    """The type's name, and the text of a scalar or the size of a container."""
    kind, summary, parts, _ = shape
    if parts is None:
        return kind, repr(summary) if kind else None
    value = parts.get(libraries.VALUE) if ".shape" not in parts else None
    return kind, repr(value[1]) if value and value[2] is None else summary
