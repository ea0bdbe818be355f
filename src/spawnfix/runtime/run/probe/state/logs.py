"""Sees a log record of the project's that goes elsewhere in the worker than it would in the parent."""

import sys

from .. import events
from ..importing import when_imported
from ..wrapping import observe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Logger = tuple[int, bool, list[tuple[str, int]]]  # the level, whether it propagates, and its handlers
    Configuration = dict[str, Logger]

_WARNING = 30
_PLAIN: "Logger" = (0, True, [])
_PLAIN_ROOT: "Logger" = (_WARNING, True, [])
_IMPLIED_ROOT: "Logger" = (_WARNING, True, [("stderr", 0)])
"""What a first `logging.info()` makes of it."""


def configuration() -> "Configuration":
    """The loggers that are not as Python makes them. The root's name is empty."""
    logging = sys.modules.get("logging")
    if not hasattr(logging, "root") or logging is None:
        return {}
    found = {}
    for name, logger in [("", logging.root), *list(logging.root.manager.loggerDict.items())]:
        if isinstance(logger, logging.Logger):
            # pytest's handlers only show the parent's records in its own report.
            kept = (each for each in logger.handlers if not type(each).__module__.startswith("_pytest"))
            described = (int(logger.level), bool(logger.propagate), [(_destination(h), int(h.level)) for h in kept])
            if described not in ((_PLAIN,) if name else (_PLAIN_ROOT, _IMPLIED_ROOT)):
                found[_in_parent(name)] = described
    return found


def watch(theirs: "Configuration") -> None:
    first = configuration()
    judged = set()

    def logging_at(logger: "Any", level: int) -> None:
        if (logger.name, level) in judged:
            return
        frame: Any = sys._getframe()
        while frame.f_back and (frame.f_globals.get("__package__") in ("logging", "_spawnfix_probe", __package__)):
            frame = frame.f_back
        if not events.is_project(frame.f_code.co_filename):
            return
        judged.add((logger.name, level))
        name = _in_parent(logger.name) if logger.parent else ""
        chain = _chain(configuration(), name)
        routes = _route(_chain(theirs, name), level), _route(chain, level)
        if chain == _chain(first, name) and routes[0] != routes[1]:  # A worker's own set-up is meant as it is.
            events.emit("logged", theirs=routes[0], ours=routes[1], frames=events.stack(frame)[:1])

    if theirs != first:
        when_imported("logging", lambda logging: observe(logging.Logger, "isEnabledFor", before=logging_at))


def _in_parent(name: str) -> str:
    return name.replace("__mp_main__", "__main__")


def _destination(handler: "Any") -> str:
    stream = vars(handler).get("stream")
    for name in ("stdout", "stderr"):
        if stream is not None and (stream is getattr(sys, name) or stream is getattr(sys, f"__{name}__")):
            return name
    return (
        ""
        if type(handler).__name__ == "NullHandler"
        else str(vars(handler).get("baseFilename", type(handler).__name__))
    )


def _chain(loggers: "Configuration", name: str) -> "list[Logger]":
    parts = name.split(".") if name else []
    names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return [*(loggers.get(each, _PLAIN) for each in names), loggers.get("", _PLAIN_ROOT)]


def _route(chain: "list[Logger]", level: int) -> "list[str]":
    """Where a record of this level goes."""
    if level < next((logger[0] for logger in chain if logger[0]), 0):
        return []
    handlers = []
    for _, propagates, own in chain:
        handlers += own
        if not propagates:
            break
    return sorted({place for place, lowest in handlers or [("stderr", _WARNING)] if place and level >= lowest})
