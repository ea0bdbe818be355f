"""What a failure says about a place in the code, before the engine has looked at it."""

from __future__ import annotations

from dataclasses import dataclass

from spawnfix.results import Finding, Location, Step
from spawnfix.rules import remedies
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect, ValueKind
from spawnfix.rules.messages import message
from spawnfix.runtime.constructs import Construct, ConstructKind

LOCAL_CODES = {
    ConstructKind.LAMBDA: Code.LAMBDA,
    ConstructKind.FUNCTION: Code.NESTED_FUNCTION,
    ConstructKind.CLASS: Code.LOCAL_CLASS,
}
_VALUE_REMEDIES = {
    "through inheritance": remedies.for_value(ValueKind.PROCESS_LOCK).remedy,
    "AuthenticationString": remedies.for_value(ValueKind.RUNNING).remedy,
    "fork context": remedies.SAME_CONTEXT,
}
_LOAD_REMEDIES = {
    "RecursionError": remedies.for_defect(Defect.FAILING_GETATTR).remedy,
    "positional argument": remedies.for_defect(Defect.CONSTRUCTOR_ARGUMENTS).remedy,
    "() missing": remedies.for_defect(Defect.CONSTRUCTOR_ARGUMENTS).remedy,
    "cannot assign to field": remedies.for_defect(Defect.FROZEN_SLOTS).remedy,
    "object has no attribute": remedies.FINDABLE_METHOD,
}
"""By the words of Python's own error, which are all that a pasted text has."""


HAND_OVER = "pass it to the worker as an argument, or set it in the worker's initializer"
CODE_FAULTS = frozenset([*LOCAL_CODES.values(), Code.CLASS_FACTORY, Code.HIDDEN_FUNCTION])
"""The codes of functions and classes that pickle cannot find by their names."""
STATE_FAULTS = frozenset(
    [Code.PARENT_ONLY_GLOBAL, Code.PARENT_ONLY_PATCH, Code.PARENT_ONLY_SETTING, Code.DEFINED_UNDER_GUARD]
)


@dataclass(frozen=True)
class Suspicion:
    """How to know a failure among the engine's own findings: by the code, and a line of the finding or its route."""

    codes: frozenset[Code]
    places: tuple[Location, ...]


@dataclass(frozen=True)
class RuntimeFinding:
    finding: Finding
    """What is reported if the engine knows no better."""
    is_construct: bool = False
    """Whether the finding stands at a lambda, def or class, so that the engine can be aimed at it."""
    matches: int = 1
    """How many places fit the same error. Only one of them need be at fault."""
    suspicion: Suspicion | None = None


def construct_finding(construct: Construct, route: tuple[Step, ...] = (), matches: int = 1) -> RuntimeFinding:
    """A function or class that cannot be found by its name, in the parent or in the worker."""
    subject = f"{construct.kind.value} `{construct.name}`"
    path = construct.location.path
    if construct.kind is ConstructKind.LAMBDA:
        code, subject = Code.LAMBDA, "lambda"
    elif construct.is_nested:
        code, subject = LOCAL_CODES[construct.kind], f"local {subject}"
    elif path.suffix == ".ipynb" or path.name == "__main__.py":
        code = Code.NOT_IMPORTABLE
    elif construct.is_guarded:
        code = Code.DEFINED_UNDER_GUARD
    elif getattr(construct.node, "decorator_list", None):
        code = Code.HIDDEN_FUNCTION
    else:
        code = Code.CANNOT_LOAD
    text = message(code, subject, in_notebook=path.suffix == ".ipynb")
    return RuntimeFinding(
        Finding(code.value, text, construct.location, route, remedy=remedies.TOP_LEVEL), True, matches
    )


def value_finding(what: str, error: str, location: Location, route: tuple[Step, ...] = ()) -> RuntimeFinding:
    remedy = next((remedy for words, remedy in _VALUE_REMEDIES.items() if words in error), remedies.ANY_VALUE)
    return _failure(Code.UNPICKLABLE_VALUE, what, location, route, error, remedy)


def load_finding(error: str, location: Location, route: tuple[Step, ...] = ()) -> RuntimeFinding:
    remedy = next((remedy for words, remedy in _LOAD_REMEDIES.items() if words in error), remedies.ANY_OBJECT)
    return _failure(Code.CANNOT_LOAD, "an object", location, route, error, remedy)


def guard_finding(error: str, location: Location) -> RuntimeFinding:
    return _failure(Code.MISSING_GUARD, "", location, (), error, remedies.MAIN_GUARD)


def import_finding(error: str, location: Location) -> RuntimeFinding:
    """Top-level code that fails when a worker runs it again."""
    return _failure(Code.REPEATED_WORK, "this line", location, (), error, remedies.MAIN_GUARD)


def pin_finding(error: str, location: Location) -> RuntimeFinding:
    remedy = "ask for no start method, here or in the library that this line calls"
    return _failure(Code.FORCED_FORK, "", location, (), error, remedy)


def state_finding(
    code: Code, subject: str, place: Location, route: tuple[Step, ...], advice: remedies.Advice, suspicion: Suspicion
) -> RuntimeFinding:
    finding = Finding(code.value, message(code, subject), place, route, reason=advice.reason, remedy=advice.remedy)
    return RuntimeFinding(finding, suspicion=suspicion)


def _failure(
    code: Code, subject: str, place: Location, route: tuple[Step, ...], error: str, remedy: str
) -> RuntimeFinding:
    return RuntimeFinding(Finding(code.value, message(code, subject), place, route, reason=error, remedy=remedy))
