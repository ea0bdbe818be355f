"""From the silent differences that the probes saw to findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from spawnfix.report.paths import relative_path
from spawnfix.results import Location, Step
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Alteration
from spawnfix.rules.remedies import Advice
from spawnfix.runtime.findings import HAND_OVER, STATE_FAULTS, RuntimeFinding, Suspicion, state_finding
from spawnfix.runtime.run.installed import is_installed
from spawnfix.runtime.run.locate import places_of, real
from spawnfix.runtime.run.observations import Effect, Event, EventKind, Sighting, StateKind
from spawnfix.runtime.run.secrets import HIDDEN, is_secret_name, is_secret_value
from spawnfix.runtime.setters import calls_of, setters
from spawnfix.runtime.sources import Sources

_MAX_SHOWN = 40
_WHERE = "in the worker's initializer"
_SEEDERS = {"numpy.random.mtrand": "random.seed", "torch": "torch.manual_seed"}
_LOG_SET_UPS = ("logging.basicConfig", "config.dictConfig", "config.fileConfig", "addHandler", "setLevel")
_SEEN = "a worker was seen to read another value than the parent has"
_EFFECTS = {
    Effect.WRITES: "writes {} again",
    Effect.APPENDS: "appends to {} again",
    Effect.STORES: "changes the database {} again",
    Effect.MAKES: "makes another folder, {}",
    Effect.REMOVES: "removes {} again",
    Effect.RUNS: "starts a program again",
}


def locate_sightings(sightings: Sequence[Sighting], sources: Sources) -> Iterator[RuntimeFinding]:
    """One for each global or line, however many workers have met it."""
    for sighting in {_subject(each): each for each in reversed(sightings)}.values():
        yield _Explainer(sighting, sources).finding()


def _subject(sighting: Sighting) -> object:
    event = sighting.event
    if sighting.kind is EventKind.READ:
        return event["module"], event["variable"], tuple(event["steps"][:1]) if event["is_class"] else ()
    if sighting.kind is EventKind.REPEATED:
        return sighting.frames[-1:]
    return sighting.kind, event.get("function"), event.get("path"), sighting.worker.made_at


class _Explainer:
    def __init__(self, sighting: Sighting, sources: Sources) -> None:
        self._kind, self._event, self._sources = sighting.kind, sighting.event, sources
        worker = sighting.worker
        launches = [each for each in places_of(worker.made_at or worker.launch, sources) if not is_installed(each.path)]
        self._launch = launches[0] if launches else Location(real(worker.main or "<command>"), 1, 1)
        self._places = places_of(sighting.frames, sources) or [self._launch]

    def finding(self) -> RuntimeFinding:
        explain = {
            EventKind.READ: self._read,
            EventKind.COPIED: self._copied,
            EventKind.LOGGED: self._logged,
            EventKind.REPEATED: self._repeated,
            EventKind.SETTING: self._setting,
        }
        return explain[self._kind]()

    def _found(self, code: Code, subject: str, causes: Sequence[Location], seen: str, advice: Advice) -> RuntimeFinding:
        """It stands at the likeliest cause, or else where the worker met it."""
        met = self._places[0]
        route = Step(self._launch, "the worker comes from here"), Step(met, seen)
        if code in (Code.PARENT_ONLY_GLOBAL, Code.PARENT_ONLY_PATCH):  # The engine may file these under another code.
            suspicion = Suspicion(STATE_FAULTS, (*causes, met))
        else:
            suspicion = Suspicion(frozenset([code]), (*causes, met, self._launch))
        return state_finding(code, subject, [*causes, met][0], route, advice, suspicion)

    def _read(self) -> RuntimeFinding:
        event, kind = self._event, StateKind(self._event["difference"])
        if kind is StateKind.SEED:
            seeder, advice = _SEEDERS[event["module"]], remedies.for_setting(_WHERE, is_seed=True)
            seen = "the worker draws here, from another state than the parent's"
            return self._found(Code.PARENT_ONLY_SETTING, f"{seeder}()", calls_of(seeder, self._sources), seen, advice)
        owner = "" if event["file"] else event["module"] + "."
        name, whole = f"`{owner}{event['variable']}`", f"`{owner}{event['variable']}{_spelled(event['steps'])}`"
        if kind is StateKind.SENTINEL:
            seen = f"{name} is read here, and is not the object that was sent"
            return self._found(
                Code.ARRIVES_ALTERED, name, [self._launch], seen, remedies.ALTERATIONS[Alteration.SENTINEL]
            )
        words = [step[0] if isinstance(step, tuple) else step[1:] for step in event["steps"]]
        causes = setters(event["variable"], words, real(event["file"]) if event["file"] else None, self._sources)
        seen = f"{whole} is read here{_values(event)}"
        if kind is StateKind.PATCH:
            advice = remedies.for_patch(_WHERE, is_under_guard=False)
            return self._found(Code.PARENT_ONLY_PATCH, whole, causes, seen, advice)
        if kind is StateKind.SHARED:
            seen = f"{whole} is used here, and is the worker's own {event['ours'][0]}, which it shares with no one"
        return self._found(Code.PARENT_ONLY_GLOBAL, name, causes, seen, Advice(_SEEN, HAND_OVER))

    def _copied(self) -> RuntimeFinding:
        alteration = Alteration(self._event["alteration"])
        subject = "a memory map" if alteration is Alteration.MAP else "a view of shared memory"
        (part,), *steps = self._event["path"]
        seen = f"sent as `{part.lstrip('_')}{_spelled(steps)}`; one side then wrote to it, and the other never saw that"
        return self._found(Code.ARRIVES_ALTERED, subject, [], seen, remedies.ALTERATIONS[alteration])

    def _logged(self) -> RuntimeFinding:
        places = (" and ".join(map(_short_path, self._event[side])) for side in ("ours", "theirs"))
        ours, theirs = (f"to {place}" if place else "nowhere" for place in places)
        causes = [place for function in _LOG_SET_UPS for place in calls_of(function, self._sources)]
        seen = f"this record goes {ours} in the worker, and {theirs} in the parent"
        return self._found(Code.PARENT_ONLY_LOGGING, "logging", causes, seen, remedies.for_logging(_WHERE))

    def _repeated(self) -> RuntimeFinding:
        seen = "the worker " + _EFFECTS[Effect(self._event["effect"])].format(_short_path(self._event["target"]))
        advice = Advice("a worker was seen to repeat it while it imported the script", remedies.MAIN_GUARD)
        return self._found(Code.REPEATED_WORK, "this line", self._places[::-1], seen, advice)

    def _setting(self) -> RuntimeFinding:
        function, advice = self._event["function"], remedies.for_setting(_WHERE, is_seed=False)
        seen = f"the worker has {self._event['ours']}, and the parent {self._event['theirs']}"
        return self._found(Code.PARENT_ONLY_SETTING, f"{function}()", calls_of(function, self._sources), seen, advice)


def _spelled(steps: Sequence[str | tuple[object]]) -> str:
    """As in `["train"].rate`. Any other step leads into an object's insides."""
    keys = (f"[{_in_short(repr(step[0]))}]" if isinstance(step, tuple) else step for step in steps)
    return "".join(key for key in keys if key[0] in ".[")


def _values(event: Event) -> str:
    is_secret = is_secret_name(event["variable"] + _spelled(event["steps"]))
    ours, theirs = (_described(event[side], is_secret) for side in ("ours", "theirs"))
    if ours == theirs:
        return f": {ours} on both sides, but not the same"
    return f": {ours} in the worker, {theirs} in the parent"


def _described(value: tuple[str, object], is_secret: bool) -> str:
    """A value comes as its type's name, with the text of a scalar, the name of a definition or a container's size."""
    kind, summary = value
    if not kind:
        return "missing"
    if isinstance(summary, int):
        return f"{kind} of {summary} item{'' if summary == 1 else 's'}"
    if not isinstance(summary, str):
        return kind
    return HIDDEN if is_secret and summary not in ("None", "''", "True", "False") else _in_short(summary)


def _in_short(text: str) -> str:
    if is_secret_value(text):
        return HIDDEN
    return text if len(text) <= _MAX_SHOWN else f"{text[: _MAX_SHOWN - 15]}...{text[-12:]}"


def _short_path(path: str) -> str:
    return relative_path(real(path), real(".")) if Path(path).is_absolute() else path
