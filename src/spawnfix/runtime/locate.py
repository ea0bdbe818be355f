"""From an error's text to the places in the project that it can mean."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spawnfix.results import Location, Step
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.findings import (
    HAND_OVER,
    STATE_FAULTS,
    RuntimeFinding,
    Suspicion,
    construct_finding,
    guard_finding,
    load_finding,
    pin_finding,
    state_finding,
    value_finding,
)
from spawnfix.runtime.frames import Frame, same_file
from spawnfix.runtime.names import constructs_named
from spawnfix.runtime.setters import calls_of, parent_bindings
from spawnfix.runtime.sources import Sources


def locate_error(
    parsed: ParsedError, places: Sequence[Location], sources: Sources, route: tuple[Step, ...] = ()
) -> list[RuntimeFinding]:
    """`places` are the error's frames within the project, innermost first."""
    if parsed.kind is ErrorKind.UNGUARDED:
        return [guard_finding(parsed.text, place) for place in places[-1:]]
    if parsed.kind is ErrorKind.VALUE:
        stores = filter(None, (_store(owner, attribute, sources) for owner, attribute in parsed.holders))
        place = next(stores, places[0] if places else None)
        what = f"`{parsed.name}` object" if parsed.name else "an object of an extension module"
        return [value_finding(what, parsed.text, place, route)] if place else []
    if parsed.kind is ErrorKind.UNDEFINED:
        return _undefined(parsed, places, sources)
    if parsed.kind is ErrorKind.NOT_SET_UP:
        return _not_set_up(parsed, places, sources, route)
    if parsed.kind is ErrorKind.NO_FORK:
        return [pin_finding(parsed.text, place) for place in places[:1]]
    if parsed.kind in (ErrorKind.VAGUE, ErrorKind.OTHER):
        return []
    has_name = bool(parsed.name) or parsed.kind is ErrorKind.UNNAMEABLE  # there Markdown has eaten a `<lambda>`
    found = constructs_named(parsed, sources, {place.path for place in places}) if has_name else []
    if parsed.kind is ErrorKind.UNLOADABLE:
        spots = [each.location for each in found] or places[:1]
        return [load_finding(parsed.text, spot, route) for spot in spots]
    return [construct_finding(each, route, len(found)) for each in found]


def _undefined(parsed: ParsedError, places: Sequence[Location], sources: Sources) -> list[RuntimeFinding]:
    """Only a global that some line does set is the parent's. Any other name is a plain mistake."""
    homes = [place.path for place in places[:1]] or [index.document.path for index in sources.mentioning(parsed.name)]
    setters = [place for home in homes for place in parent_bindings(parsed.name, home, sources)]
    route = tuple(Step(place, f"`{parsed.name}` is read here, and the worker lacks it") for place in places[:1])
    suspicion = Suspicion(STATE_FAULTS, tuple(setters))
    advice = remedies.Advice(parsed.text, HAND_OVER)
    return [
        state_finding(Code.PARENT_ONLY_GLOBAL, f"`{parsed.name}`", place, route, advice, suspicion)
        for place in setters[:1]
    ]


def _not_set_up(
    parsed: ParsedError, places: Sequence[Location], sources: Sources, route: tuple[Step, ...]
) -> list[RuntimeFinding]:
    calls = calls_of("django.setup", sources)
    advice = remedies.Advice(parsed.text, "call it at module level, above the imports of the models")
    suspicion = Suspicion(frozenset([Code.PARENT_ONLY_SETTING]), tuple(calls))
    return [
        state_finding(Code.PARENT_ONLY_SETTING, "django.setup()", place, route, advice, suspicion)
        for place in [*calls, *places][:1]
    ]


def _store(owner: str, attribute: str, sources: Sources) -> Location | None:
    parsed = ParsedError(ErrorKind.UNNAMEABLE, "", owner, name_has_module=True)
    for cls in constructs_named(parsed, sources, set()):
        if store := sources.store_in_class(attribute, cls.qualname, [cls.location.path]):
            return store
    return None


def place_of_pasted(frame: Frame, sources: Sources) -> Location | None:
    """The frame's line in the project. Its text counts for more than its number: the file may have changed since."""
    is_cell = not frame.file or "ipykernel_" in frame.file or frame.file.startswith("<ipython")
    paths = sources.notebooks() if is_cell else same_file(frame.file, sources.project())
    if frame.source and (lines := sources.lines_reading(frame.source, paths)):
        index, line = min(lines, key=lambda each: abs(each[1] - frame.line))
        return index.start_of(line)
    return None if is_cell or len(paths) != 1 else place_in(paths[0], frame.line, sources)


def place_in(path: Path, line: int, sources: Sources) -> Location | None:
    index = sources.index(path)
    return index.start_of(line) if index and 0 < line <= len(index.lines) and not index.document.is_notebook else None
