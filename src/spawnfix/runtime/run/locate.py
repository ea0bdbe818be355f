"""From what the probes saw to places in the source."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from spawnfix.results import Location, Step
from spawnfix.rules.codes import Code
from spawnfix.rules.remedies import TOP_LEVEL
from spawnfix.runtime.constructs import Construct, ConstructKind, plain_qualname
from spawnfix.runtime.errors import ErrorKind, parse_error
from spawnfix.runtime.findings import (
    LOCAL_CODES,
    STATE_FAULTS,
    RuntimeFinding,
    Suspicion,
    construct_finding,
    guard_finding,
    import_finding,
    load_finding,
    value_finding,
)
from spawnfix.runtime.frames import Frame
from spawnfix.runtime.locate import locate_error, place_in, place_of_pasted
from spawnfix.runtime.run.installed import is_installed
from spawnfix.runtime.run.observations import CulpritKind, Event, Failure, Stage
from spawnfix.runtime.sources import Sources

_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_OPERATORS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


def locate_failures(failures: Sequence[Failure], sources: Sources) -> list[RuntimeFinding]:
    found: dict[tuple[Location, str], RuntimeFinding] = {}
    # An uncaught error usually repeats what another process has already explained.
    for failure in [each for each in failures if each.stage is not Stage.CRASH] or failures:
        for located in _explain(failure, sources):
            found.setdefault((located.finding.location, located.finding.message), located)
    return list(found.values())


def suspicion_of(death: Failure, sources: Sources) -> Suspicion:
    """For a death that explains itself in no other way: what `check` knows about the lines where it happened."""
    codes = STATE_FAULTS | {Code.ARRIVES_ALTERED, Code.LITERAL_IDENTITY}
    return Suspicion(codes, tuple(places_of((*death.frames, *death.worker.made_at[:1]), sources)))


def real(file: str) -> Path:
    return Path(os.path.realpath(file))


def _explain(failure: Failure, sources: Sources) -> Iterator[RuntimeFinding]:
    places = places_of(failure.frames, sources)
    launches = places_of(failure.worker.launch, sources)
    launch = _own_first([*places, *launches] if failure.stage in (Stage.DUMP, Stage.CRASH) else launches, failure)
    for culprit in failure.culprits:
        yield from _explain_culprit(culprit, launch, sources)
    if failure.culprits or failure.stage is Stage.EXIT:
        return
    parsed = next(filter(None, map(parse_error, (failure.error, *failure.causes))), None)
    if failure.stage is Stage.MAIN:
        in_main = [place for place in places if place.path == real(failure.main)]
        finding = guard_finding if parsed and parsed.kind is ErrorKind.UNGUARDED else import_finding
        yield finding(failure.error.partition(". ")[0], (in_main or places or [launch])[-1])
        return
    own = [place for place in places if not is_installed(place.path)]
    if failure.stage in (Stage.INITIALIZER, Stage.WORK):
        yield from (
            locate_error(parsed, own or [launch], sources) if parsed and parsed.kind is ErrorKind.NOT_SET_UP else ()
        )
        return
    is_dump = failure.stage in (Stage.DUMP, Stage.CRASH)
    step = Step(launch, "pickled here" if is_dump else "sent to or from the worker that starts here, and not loaded")
    route = (step,) if is_dump or launches else ()
    if parsed and parsed.kind is ErrorKind.MISSING and not parsed.file:
        parsed = replace(parsed, file=failure.main)
    if found := locate_error(parsed, own, sources, route) if parsed else []:
        yield from found
    elif failure.stage is Stage.DUMP or (failure.stage is Stage.CRASH and parsed):
        yield value_finding("something that is sent here", failure.error, launch)
    elif not is_dump:
        yield load_finding(failure.error, (own or [launch])[0], route if own else ())


def places_of(frames: Sequence[Frame], sources: Sources) -> list[Location]:
    places = []
    for frame in dict.fromkeys(frames):
        if frame.source:
            places.append(place_of_pasted(frame, sources))
        elif is_installed(Path(frame.file)):  # not worth parsing
            places.append(Location(real(frame.file), frame.line, 1))
        else:
            places.append(place_in(real(frame.file), frame.line, sources))
    return list(filter(None, places))


def _own_first(places: list[Location], failure: Failure) -> Location:
    """The innermost line of the user's own code; a console script that only calls a package is not that."""
    own = [place for place in places if not is_installed(place.path)]
    if own or places:
        return (own or places)[0]
    frame = next(iter((*failure.frames, *failure.worker.launch)), Frame(failure.main or "<command>", 1))
    return Location(real(frame.file), frame.line, 1)


def _explain_culprit(culprit: Event, launch: Location, sources: Sources) -> list[RuntimeFinding]:
    route = (Step(launch, f"pickled as {_shortened(culprit['path'])}"),)
    kind, definition = CulpritKind(culprit["kind"]), culprit["definition"]
    if kind is CulpritKind.VALUE:
        return [_value(culprit, launch, route, sources)]
    found = classes_of(definition, sources) if kind is CulpritKind.CLASS else _functions(definition, sources)
    if kind is CulpritKind.METHOD:
        return [load_finding(culprit["error"], (found[0].location if found else launch), route)]
    if found:
        return [construct_finding(each, route, len(found)) for each in found]
    what = f"{kind.value} `{definition['qualname']}`"
    place = _holder(culprit, sources)[1] or launch
    located = value_finding(what, "its source was not found; it may be made at run time", place, route)
    function = ConstructKind.LAMBDA if definition.get("name") == "<lambda>" else ConstructKind.FUNCTION
    code = LOCAL_CODES[ConstructKind.CLASS if kind is CulpritKind.CLASS else function].value
    remedy = TOP_LEVEL
    return [RuntimeFinding(replace(located.finding, code=code, remedy=remedy))]


def _shortened(path: str) -> str:
    return path if len(path) <= 300 else f"{path[:150]} ... {path[-150:]}"


def _value(culprit: Event, launch: Location, route: tuple[Step, ...], sources: Sources) -> RuntimeFinding:
    kind, place = _holder(culprit, sources)
    return value_finding(f"`{kind}` object", culprit["error"], place or launch, route)


def _holder(culprit: Event, sources: Sources) -> tuple[str, Location | None]:
    """The assignment nearest to the culprit, and the type that it stores: an Event, say, rather than its lock."""
    for attribute, kind, classes in culprit["holders"]:
        for file, qualname in classes:
            if place := sources.store_in_class(attribute, qualname, _files(file, sources)):
                return kind, place
        if not attribute.startswith("_") and (place := sources.store_from_outside(attribute)):
            return kind, place
    return culprit["type"], None


def _files(file: str, sources: Sources) -> list[Path]:
    """A notebook's code has no file, or one that its kernel has made up."""
    return [real(file)] if os.path.isfile(file) and "ipykernel_" not in file else sources.notebooks()


def _constructs(file: str, sources: Sources) -> list[Construct]:
    return [each for index in filter(None, map(sources.index, _files(file, sources))) for each in index.constructs]


def _functions(definition: Event, sources: Sources) -> list[Construct]:
    found = [each for each in _constructs(definition["file"], sources) if each.kind is not ConstructKind.CLASS]
    found = [each for each in found if each.name == definition["name"]]
    found = [each for each in found if _first_line(each) == definition["line"]]
    if len(found) > 1:
        found = [each for each in found if each.qualname == plain_qualname(definition["qualname"])] or found
    if len(found) > 1 and definition["ends_at"] and found[0].location.cell is None:
        found = [each for each in found if _ends_at(each, definition["ends_at"])] or found
    differences = [len(_words(each.node) ^ set(definition["words"])) for each in found]
    return [each for each, difference in zip(found, differences, strict=True) if difference == min(differences)]


def _first_line(construct: Construct) -> int:
    """Within its cell, in a notebook."""
    return construct.first_line + construct.location.line - construct.node.lineno


def _ends_at(construct: Construct, end: tuple[int, int]) -> bool:
    node = construct.node
    return (node.lineno, node.col_offset) < end <= (node.end_lineno or 0, node.end_col_offset or 0)


def _words(node: ast.AST) -> set[str]:
    """The names, constants and operators that the probe would list for its code object."""
    words = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Constant) and type(part.value) in (int, float, str):
            words.add(repr(part.value))
        elif isinstance(part, ast.Name | ast.Attribute | ast.arg):
            words.update(getattr(part, field) for field in ("id", "attr", "arg") if hasattr(part, field))
        elif type(part) in _OPERATORS:
            words.add(_OPERATORS[type(part)])
    return words


def classes_of(definition: Event, sources: Sources) -> list[Construct]:
    qualname = plain_qualname(definition["qualname"])
    by_method = [
        each
        for file, line in definition["methods"]
        if os.path.isfile(file)
        for each in _constructs(file, sources)
        if isinstance(each.node, ast.ClassDef) and line in map(_start_of_statement, each.node.body)
    ]
    by_name = [each for each in _constructs(definition["file"], sources) if each.kind is ConstructKind.CLASS]
    by_name = [each for each in by_name if each.qualname == qualname]
    if not by_name and not by_method and not definition["file"]:  # it claims the module of `type` or of a metaclass
        indexes = sources.mentioning(qualname.rpartition(".")[2])
        by_name = [each for index in indexes for each in index.constructs if each.qualname == qualname]
    exact = [each for each in by_name if each in by_method or _first_line(each) == definition["line"]]
    return exact or by_name or [each for each in by_method if each.is_nested][:1]


def _start_of_statement(node: ast.stmt) -> int:
    return min(int(each.lineno) for each in (node, *getattr(node, "decorator_list", ())))
