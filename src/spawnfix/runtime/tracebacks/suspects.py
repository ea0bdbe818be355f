"""What plain `check` knows that fits an error. An error often names only a type, or a line far from the culprit."""

from __future__ import annotations

import re
from collections.abc import Sequence

from spawnfix.results import Finding, Location
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import ValueKind
from spawnfix.rules.messages import message
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.findings import CODE_FAULTS, STATE_FAULTS, Suspicion
from spawnfix.runtime.names import is_named_by
from spawnfix.runtime.resolve import Resolver
from spawnfix.runtime.sources import Sources

_UNREACHABLE = {Code.DEFINED_UNDER_GUARD, Code.NOT_IMPORTABLE}
_CRASHES = CODE_FAULTS | _UNREACHABLE | {Code.UNPICKLABLE_VALUE, Code.CANNOT_LOAD, Code.MISSING_GUARD}
_CODES = {
    ErrorKind.UNNAMEABLE: CODE_FAULTS,
    ErrorKind.MISSING: frozenset(_UNREACHABLE),
    ErrorKind.UNLOADABLE: frozenset([Code.CANNOT_LOAD]),
    ErrorKind.VALUE: frozenset([Code.UNPICKLABLE_VALUE]),
    ErrorKind.UNGUARDED: frozenset([Code.MISSING_GUARD]),
    ErrorKind.NO_FORK: frozenset([Code.FORCED_FORK]),
    ErrorKind.VAGUE: _CRASHES,
    ErrorKind.OTHER: _CRASHES | STATE_FAULTS,
}
_HOLD_LOCKS = (ValueKind.THREAD_LOCK, ValueKind.THREAD_QUEUE, ValueKind.LOG_HANDLER, ValueKind.RUNNING)
_KINDS = {
    "lock": (*_HOLD_LOCKS, ValueKind.CONNECTION, ValueKind.OTHER),
    "RLock": (*_HOLD_LOCKS, ValueKind.PROCESS_LOCK, ValueKind.OTHER),
    **dict.fromkeys(("Lock", "Queue", "Condition", "Semaphore", "Synchronized"), (ValueKind.PROCESS_LOCK,)),
    **dict.fromkeys(("TextIOWrapper", "EncodedFile"), (ValueKind.HANDLE, ValueKind.STANDARD_STREAM)),
    **dict.fromkeys(("BufferedReader", "BufferedWriter", "FileIO", "h5py"), (ValueKind.HANDLE,)),
    **dict.fromkeys(("Environment", "environment", "Transaction"), (ValueKind.HANDLE,)),
    **dict.fromkeys(("Connection", "connection", "Cursor", "socket", "SSLSocket"), (ValueKind.CONNECTION,)),
    **dict.fromkeys(("dict_keys", "dict_values", "dict_items", "odict_keys", "odict_values"), (ValueKind.DICT_VIEW,)),
    **dict.fromkeys(("weakref", "ReferenceType"), (ValueKind.WEAK_REFERENCE, ValueKind.RUNNING)),
    **dict.fromkeys(("AuthenticationString", "pool"), (ValueKind.RUNNING,)),
    **dict.fromkeys(("memoryview", "mappingproxy"), (ValueKind.VIEW,)),
    "generator": (ValueKind.ITERATOR,),
    "module": (ValueKind.MODULE,),
}
"""By the type that an error names, the kinds of value that are or hold one."""
_MAKERS = {
    **dict.fromkeys(("Session", "create_engine", "ConnectionPool"), (ValueKind.CONNECTION,)),
    **dict.fromkeys(
        ("WeakSet", "WeakKeyDictionary", "WeakValueDictionary"), (ValueKind.WEAK_REFERENCE, ValueKind.OTHER)
    ),
    **dict.fromkeys(("ArgumentParser", "Flask"), (ValueKind.OTHER,)),
}
"""The same by a word in the name of a library's local function or class, on which pickle fails first."""
_LIBRARIES = {"environment": "lmdb", "transaction": "lmdb"}
"""For the types whose errors do not name their library."""
_MOST_LISTED = 10


def suspects(
    parsed: ParsedError, places: Sequence[Location], resolver: Resolver, sources: Sources
) -> tuple[list[Finding], bool]:
    """The findings that fit best, and whether the error's own lines or its name point at them."""
    wanted = _kinds(parsed)
    codes = _CODES.get(ErrorKind.VALUE if wanted else parsed.kind, frozenset())
    fitting = [each for each in resolver.seen if each.code in codes] if codes else []
    if fitting and places:  # A route ends where the process is made, and a traceback where it is started.
        started = (each for each in resolver.inventory.launches() if each.is_started_at(places))
        places = [*places, *(each.location for each in started)]
    if wanted:
        kinds = resolver.inventory.kinds() if fitting else {}
        of_kind = [each for each in fitting if kinds.get(each.location) in wanted]
        if not of_kind:
            at_launch = resolver.suspects(Suspicion(codes, tuple(places)))
            return [*at_launch, *_kept(parsed, wanted, resolver)] or fitting, False
        fitting = of_kind
    is_named = not wanted and bool(parsed.name) and parsed.kind in (ErrorKind.UNNAMEABLE, ErrorKind.MISSING)
    if is_named and (named := [each for each in fitting if _passes_construct(each, parsed, sources)]):
        return named, True
    if parsed.kind is ErrorKind.OTHER:  # Nothing tells which of its lines is the one that matters.
        passing = (each for place in places for each in resolver.suspects(Suspicion(codes, (place,)), among=fitting))
        pointed_at = list(dict.fromkeys(passing))
    else:
        pointed_at = resolver.suspects(Suspicion(codes, tuple(places)), among=fitting)
    if pointed_at:
        return pointed_at, True
    files = {place.path for place in places}
    near = [each for each in fitting if not files.isdisjoint(step.location.path for step in each.route)]
    return [] if is_named else (near if parsed.kind is ErrorKind.OTHER and near else fitting), False


def _kinds(parsed: ParsedError) -> Sequence[ValueKind]:
    """Empty for an error that is not about a value."""
    words = parsed.name.split(".")
    if parsed.kind is ErrorKind.VALUE:
        last = "Connection" if words[-1].endswith(("Connection", "Cursor")) else words[-1]
        return _KINDS.get(last, [ValueKind.OTHER])
    return next((_MAKERS[word] for word in words if word in _MAKERS and parsed.kind is ErrorKind.UNNAMEABLE), ())


def _kept(parsed: ParsedError, wanted: Sequence[ValueKind], resolver: Resolver) -> list[Finding]:
    """The values of that kind on the project's objects. Its users may send those, so no route need be in sight."""
    words = {_LIBRARIES.get(word, word) for word in parsed.name.lower().split(".")}
    kept = resolver.inventory.kept_values(wanted)
    found = [each for each in kept if not words.isdisjoint(re.findall(r"\w+", each.maker.lower()))]
    found = found or [each for each in kept if each.kind is not ValueKind.OTHER]
    reason = "it fits the error, though no route to a worker is seen"
    return [
        Finding(
            Code.UNPICKLABLE_VALUE.value,
            message(Code.UNPICKLABLE_VALUE, each.subject, is_sure=False),
            each.location,
            reason=reason,
            remedy=remedies.for_value(each.kind, each.attribute, is_attribute=True).remedy,
        )
        for each in (found if len(found) <= _MOST_LISTED else ())
    ]


def _passes_construct(finding: Finding, parsed: ParsedError, sources: Sources) -> bool:
    """A culprit in an installed package is reported at the user's line, with its own line in the route."""
    for place in (step.location for step in finding.route if step.location.path not in sources.project()):
        index = sources.index(place.path)
        if index and any(each.location.line == place.line and is_named_by(parsed, each) for each in index.constructs):
            return True
    return False
