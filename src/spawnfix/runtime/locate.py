"""From an error's text to the places in the project that it can mean."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spawnfix.results import Location, Step
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.findings import RuntimeFinding, construct_finding, guard_finding, load_finding, value_finding
from spawnfix.runtime.frames import Frame, same_file
from spawnfix.runtime.names import constructs_named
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
        return [value_finding(f"`{parsed.name}` object", parsed.text, place, route)] if place else []
    has_name = bool(parsed.name) or parsed.kind is ErrorKind.UNNAMEABLE  # there Markdown has eaten a `<lambda>`
    found = constructs_named(parsed, sources, {place.path for place in places}) if has_name else []
    if parsed.kind is ErrorKind.UNLOADABLE:
        spots = [each.location for each in found] or places[:1]
        return [load_finding(parsed.text, spot, route) for spot in spots]
    return [construct_finding(each, route, len(found)) for each in found]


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
