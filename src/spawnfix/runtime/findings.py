"""What a failure says about a place in the code, before the engine has looked at it."""

from __future__ import annotations

from dataclasses import dataclass

from spawnfix.results import Finding, Location, Step
from spawnfix.rules.codes import Code
from spawnfix.runtime.constructs import Construct, ConstructKind

LOCAL_CODES = {
    ConstructKind.LAMBDA: Code.LAMBDA,
    ConstructKind.FUNCTION: Code.NESTED_FUNCTION,
    ConstructKind.CLASS: Code.LOCAL_CLASS,
}
_VALUE_REMEDIES = {
    "through inheritance": "pass it as the worker starts (`initargs=`, `Process(args=)`), or make it with a Manager",
    "fork context": "make it from the same multiprocessing context that starts the worker",
    "AuthenticationString": "keep the Process or Manager out of what is sent; a manager's proxies can be sent",
}
_VALUE_REMEDY = "create it in the worker, on first use, and leave it out of `__getstate__`"


@dataclass(frozen=True)
class RuntimeFinding:
    finding: Finding
    """What is reported if the engine knows no better."""
    is_construct: bool = False
    """Whether the finding stands at a lambda, def or class, so that the engine can be aimed at it."""
    matches: int = 1
    """How many places fit the same error. Only one of them need be at fault."""


def construct_finding(construct: Construct, route: tuple[Step, ...] = (), matches: int = 1) -> RuntimeFinding:
    """A function or class that cannot be found by its name, in the parent or in the worker."""
    what = f"{construct.kind.value} `{construct.name}`"
    path = construct.location.path
    remedy = "define it at the top level of an importable module, under its own name"
    if construct.kind is ConstructKind.LAMBDA:
        code, message = Code.LAMBDA, "lambda cannot be pickled"
    elif construct.is_nested:
        code, message = LOCAL_CODES[construct.kind], f"local {what} cannot be pickled"
    elif path.suffix == ".ipynb" or path.name == "__main__.py":
        code, message = Code.NOT_IMPORTABLE, f"{what} is defined where a worker cannot import it"
    elif construct.is_guarded:
        code, message = (
            Code.DEFINED_UNDER_GUARD,
            f"{what} is defined under the main guard, so a worker does not have it",
        )
    elif getattr(construct.node, "decorator_list", None):
        code, message = Code.HIDDEN_FUNCTION, f"{what} cannot be pickled, because its name leads to something else"
    else:
        code, message = Code.CANNOT_LOAD, f"{what} is pickled by name, and the name does not lead to it"
    return RuntimeFinding(Finding(code.value, message, construct.location, route, remedy=remedy), True, matches)


def value_finding(what: str, error: str, location: Location, route: tuple[Step, ...] = ()) -> RuntimeFinding:
    remedy = next((remedy for words, remedy in _VALUE_REMEDIES.items() if words in error), _VALUE_REMEDY)
    return RuntimeFinding(
        Finding(Code.UNPICKLABLE_VALUE.value, f"{what} cannot be pickled", location, route, reason=error, remedy=remedy)
    )


def load_finding(error: str, location: Location, route: tuple[Step, ...] = ()) -> RuntimeFinding:
    if "RecursionError" in error:
        remedy = "make `__getattr__` raise AttributeError for the attribute that it forwards to"
    elif "() missing" in error:
        remedy = "pass every argument of the exception's `__init__` to `super().__init__`, or define `__reduce__`"
    elif "object has no attribute" in error:
        remedy = (
            "a bound method is looked up by its name: make it a `def` whose name has at most one leading underscore"
        )
    else:
        remedy = "send only what the worker can import and rebuild"
    message = "an object is pickled, but the other process cannot load it"
    return RuntimeFinding(Finding(Code.CANNOT_LOAD.value, message, location, route, reason=error, remedy=remedy))


def guard_finding(error: str, location: Location) -> RuntimeFinding:
    message = "each worker runs this top-level code again, and dies of it"
    remedy = 'move the code that only the parent should run under `if __name__ == "__main__":`'
    return RuntimeFinding(Finding(Code.MISSING_GUARD.value, message, location, reason=error, remedy=remedy))
