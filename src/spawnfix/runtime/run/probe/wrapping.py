"""Puts observers around other people's functions. An observer never changes an outcome."""

import sys

from . import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Observer = Callable[..., object] | None


def observe(
    owner: "Any", name: str, before: "Observer" = None, after: "Observer" = None, failed: "Observer" = None
) -> None:
    """Each observer gets the arguments in order: `after` behind the result, and `failed` behind the error."""
    original = getattr(owner, name)

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        given = (*args, *kwargs.values())
        if before:
            safely(before, *given)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            if failed:
                safely(failed, error, *given)
            hide_frame(error)
            raise
        if after:
            safely(after, result, *given)
        return result

    replace(owner, name, wrapper)


def replace(owner: "Any", name: str, wrapper: "Any") -> None:
    original = getattr(owner, name)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(wrapper, attribute, getattr(original, attribute))
    wrapper.__wrapped__ = original
    setattr(owner, name, wrapper)


def hide_frame(error: BaseException) -> None:
    """Keeps a wrapper out of the traceback that the user sees; Python before 3.11 shows it all the same."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def safely(function: "Callable[..., Any]", *args: object) -> "Any":
    """A fault of the probe's own goes to the supervisor, and never to the program."""
    try:
        return function(*args)
    except RecursionError:
        return None  # the program has used up the stack
    except Exception as error:
        innermost = events.entries(error)[0]
        place = f"{innermost.tb_frame.f_code.co_name}, line {innermost.tb_lineno}"
        leave_out("fault", f"{type(error).__name__} in {place}")
        return None


_left_out: "set[str]" = set()


def leave_out(gap: str, detail: str = "") -> None:
    """Tells the user of a check that this process cannot make."""
    if gap not in _left_out:
        _left_out.add(gap)
        events.emit("gap", gap=gap, detail=detail)


def load(name: str) -> "Any":
    """Imports one of the probe's modules. Its bytecode is kept whatever the settings, or each worker compiles it."""
    name = f"{__package__}.{name}"
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        __import__(name)
    finally:
        sys.dont_write_bytecode = setting
    return sys.modules[name]
