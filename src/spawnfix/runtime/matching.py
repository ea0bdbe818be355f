"""From an error's text to the places in the project that it can mean."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spawnfix.results import Location, Step
from spawnfix.runtime import suspects
from spawnfix.runtime.messages import Clue, Trouble
from spawnfix.runtime.names import constructs_named
from spawnfix.runtime.pasted import Frame, same_file
from spawnfix.runtime.sources import Sources
from spawnfix.runtime.suspects import Suspect


def suspects_for(
    clue: Clue, places: Sequence[Location], sources: Sources, route: tuple[Step, ...] = ()
) -> list[Suspect]:
    """`places` are the error's frames within the project, innermost first."""
    if clue.trouble is Trouble.UNGUARDED:
        return [suspects.guard_suspect(clue.text, place) for place in places[-1:]]
    if clue.trouble is Trouble.VALUE:
        stores = filter(None, (_store(owner, attribute, sources) for owner, attribute in clue.holders))
        place = next(stores, places[0] if places else None)
        return [suspects.value_suspect(f"`{clue.name}` object", clue.text, place, route)] if place else []
    has_name = bool(clue.name) or clue.trouble is Trouble.UNNAMEABLE  # there Markdown has eaten a `<lambda>`
    found = constructs_named(clue, sources, {place.path for place in places}) if has_name else []
    if clue.trouble is Trouble.UNLOADABLE:
        spots = [each.location for each in found] or places[:1]
        return [suspects.load_suspect(clue.text, spot, route) for spot in spots]
    return [suspects.construct_suspect(each, route, len(found)) for each in found]


def _store(owner: str, attribute: str, sources: Sources) -> Location | None:
    clue = Clue(Trouble.UNNAMEABLE, "", owner, name_has_module=True)
    for cls in constructs_named(clue, sources, set()):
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
