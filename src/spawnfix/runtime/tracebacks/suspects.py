"""What plain `check` knows that fits an error. An error often names only a type, or a line far from the culprit."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.results import Finding, Location
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import ValueKind
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.findings import CODE_FAULTS, Suspicion
from spawnfix.runtime.names import is_named_by
from spawnfix.runtime.resolve import Resolver
from spawnfix.runtime.sources import Sources

_UNREACHABLE = {Code.DEFINED_UNDER_GUARD, Code.NOT_IMPORTABLE}
_CODES = {
    ErrorKind.UNNAMEABLE: CODE_FAULTS,
    ErrorKind.MISSING: frozenset(_UNREACHABLE),
    ErrorKind.UNLOADABLE: frozenset([Code.CANNOT_LOAD]),
    ErrorKind.VALUE: frozenset([Code.UNPICKLABLE_VALUE]),
    ErrorKind.UNGUARDED: frozenset([Code.MISSING_GUARD]),
    ErrorKind.NO_FORK: frozenset([Code.FORCED_FORK]),
    ErrorKind.VAGUE: CODE_FAULTS | _UNREACHABLE | {Code.UNPICKLABLE_VALUE, Code.CANNOT_LOAD, Code.MISSING_GUARD},
}
_HOLD_LOCKS = (ValueKind.THREAD_LOCK, ValueKind.THREAD_QUEUE, ValueKind.LOG_HANDLER, ValueKind.RUNNING)
_KINDS = {
    "lock": (*_HOLD_LOCKS, ValueKind.CONNECTION, ValueKind.OTHER),
    "RLock": (*_HOLD_LOCKS, ValueKind.PROCESS_LOCK, ValueKind.OTHER),
    **dict.fromkeys(("Lock", "Queue", "Condition", "Semaphore", "Synchronized"), (ValueKind.PROCESS_LOCK,)),
    **dict.fromkeys(("TextIOWrapper", "EncodedFile"), (ValueKind.HANDLE, ValueKind.STANDARD_STREAM)),
    **dict.fromkeys(("BufferedReader", "BufferedWriter", "FileIO", "h5py", "Environment"), (ValueKind.HANDLE,)),
    **dict.fromkeys(("Connection", "connection", "Cursor", "socket", "SSLSocket"), (ValueKind.CONNECTION,)),
    **dict.fromkeys(("dict_keys", "dict_values", "dict_items", "odict_keys", "odict_values"), (ValueKind.DICT_VIEW,)),
    **dict.fromkeys(("weakref", "ReferenceType"), (ValueKind.WEAK_REFERENCE, ValueKind.RUNNING)),
    **dict.fromkeys(("AuthenticationString", "pool"), (ValueKind.RUNNING,)),
    **dict.fromkeys(("memoryview", "mappingproxy"), (ValueKind.VIEW,)),
    "generator": (ValueKind.ITERATOR,),
    "module": (ValueKind.MODULE,),
}
"""By the type that an error names, the kinds of value that are or hold one."""


def suspects(
    parsed: ParsedError, places: Sequence[Location], resolver: Resolver, sources: Sources
) -> tuple[list[Finding], bool]:
    """The findings that fit best, and whether the error's own lines or its name point at them."""
    codes = _CODES.get(parsed.kind, frozenset())
    fitting = [each for each in resolver.seen if each.code in codes] if codes else []
    if fitting and places:  # A route ends where the process is made, and a traceback where it is started.
        started = (each for each in resolver.inventory.launches() if each.is_started_at(places))
        places = [*places, *(each.location for each in started)]
    if parsed.kind is ErrorKind.VALUE and fitting:
        kinds, wanted = resolver.inventory.kinds(), _KINDS.get(parsed.name.rpartition(".")[2], [ValueKind.OTHER])
        of_kind = [each for each in fitting if kinds.get(each.location) in wanted]
        if not of_kind:
            return resolver.suspects(Suspicion(codes, tuple(places))) or fitting, False
        fitting = of_kind
    is_named = bool(parsed.name) and parsed.kind in (ErrorKind.UNNAMEABLE, ErrorKind.MISSING)
    if is_named and (named := [each for each in fitting if _passes_construct(each, parsed, sources)]):
        return named, True
    if pointed_at := resolver.suspects(Suspicion(codes, tuple(places)), among=fitting):
        return pointed_at, True
    return [] if is_named else fitting, False


def _passes_construct(finding: Finding, parsed: ParsedError, sources: Sources) -> bool:
    """A culprit in an installed package is reported at the user's line, with its own line in the route."""
    for place in (step.location for step in finding.route if step.location.path not in sources.project()):
        index = sources.index(place.path)
        if index and any(each.location.line == place.line and is_named_by(parsed, each) for each in index.constructs):
            return True
    return False
