"""Looks at each line of the project's code before it runs: by `sys.monitoring` from Python 3.12, else `settrace`."""

import _thread
import sys
import threading

from .. import events
from ..wrapping import leave_out, safely
from .accesses import Access, Line, Use
from .functions import function_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from .functions import Function
    from .reads import Reads

MAX_LOOKS = 1000
"""How often one line is looked at, if it comes near a difference each time."""
IDLE_LOOK = 50
"""What a look counts for if it does not."""
MAX_EVENTS = 2_000_000
"""Calls and lines under `settrace`, which slows all of a worker's Python code while it is on."""
_EVENTS_PER_REVIEW = 100_000
_RETURN = 0
"""Stands in for a line, to count the looks at a function's results."""


class Tracer:
    def __init__(self, reads: "Reads", is_done: "Callable[[], bool]") -> None:
        self.is_on = False
        self.library_names: set[str] = set()
        """A library's function is followed too if it has one of these names."""
        self.lock = _thread.RLock()
        self._reads = reads
        self._is_done = is_done
        self._functions: dict[int, Function | None] = {}
        self._codes: list[CodeType] = []  # held, so that each id stays its own
        self._looks: dict[tuple[int, int], int] = {}

    def start(self) -> None:
        """Also to be called again, when there are new differences."""
        self._functions.clear()
        self._looks.clear()
        self.is_on = self._hook()
        frame: FrameType | None = sys._getframe()
        while frame is not None and self.is_on:
            if self._function(frame.f_code):
                self._follow(frame)
            frame = frame.f_back

    def stop(self) -> None:
        self.is_on = False

    def review(self) -> None:
        """Stops once the worker has set for itself all that differed."""
        with self.lock:
            self._reads.drop_outdated()
            self.is_on = self.is_on and not self._is_done()

    def _hook(self) -> bool:
        raise NotImplementedError

    def _follow(self, frame: "FrameType") -> None:
        raise NotImplementedError

    def _function(self, code: "CodeType") -> "Function | None":
        if id(code) not in self._functions:
            is_named = not self.library_names.isdisjoint(code.co_names) and not code.co_filename.startswith(events.HOME)
            is_wanted = is_named or events.is_project(code.co_filename)
            self._codes.append(code)
            self._functions[id(code)] = safely(function_of, code) if is_wanted else None
        return self._functions[id(code)]

    def _look(self, frame: "FrameType", line: int, result: object = None) -> bool:
        """Returns whether this place is still worth a look."""
        key = id(frame.f_code), line
        looks = self._looks.get(key, 0)
        if looks >= MAX_LOOKS or not self.is_on:
            return False
        with self.lock:
            is_near = safely(self._judge_result, frame, result) if line == _RETURN else safely(self._judge_line, frame)
            self._looks[key] = looks + (1 if is_near else IDLE_LOOK)
            if is_near and self._is_done():
                self.stop()
        return True

    def _judge_line(self, frame: "FrameType", returned: "tuple[str, object] | None" = None) -> bool:
        self._reads.settle()
        function = self._function(frame.f_code)
        accesses = Line(function, frame, returned).accesses if function else []
        # A line that is looked at again has made its stores no sooner than it had the first time.
        accesses = [each for each in accesses if not returned or each.use not in (Use.STORE, Use.RESET)]
        return sum(self._reads.judge(access, frame.f_code) for access in accesses) > 0

    def _judge_result(self, frame: "FrameType", result: object) -> bool:
        self._reads.settle()
        function, caller = self._function(frame.f_code), frame.f_back
        if not function or not self._reads.holds_difference(result):
            return False
        if caller and self._function(caller.f_code):
            return self._judge_line(caller, (frame.f_code.co_name, result))
        return self._reads.judge(Access(Use.WHOLE, result, None, frame.f_lineno), frame.f_code)


class Monitor(Tracer):
    def _hook(self) -> bool:
        self._monitoring = monitoring = vars(sys)["monitoring"]
        free = [tool for tool in (4, 3) if monitoring.get_tool(tool) in (None, "spawnfix")]
        if not free:
            leave_out("tracer")
            return False
        self._tool = free[0]
        if not monitoring.get_tool(self._tool):
            monitoring.use_tool_id(self._tool, "spawnfix")
        monitoring.register_callback(self._tool, monitoring.events.PY_START, self._at_call)
        monitoring.register_callback(self._tool, monitoring.events.LINE, self._at_line)
        monitoring.register_callback(self._tool, monitoring.events.PY_RETURN, self._at_return)
        monitoring.set_events(self._tool, monitoring.events.PY_START)
        monitoring.restart_events()
        return True

    def _follow(self, frame: "FrameType") -> None:
        wanted = self._monitoring.events.LINE | self._monitoring.events.PY_RETURN
        self._monitoring.set_local_events(self._tool, frame.f_code, wanted)

    def _at_call(self, code: "CodeType", _: int) -> object:
        if self.is_on and self._function(code):
            self._follow(sys._getframe(1))
        return self._monitoring.DISABLE

    def _at_line(self, _: "CodeType", line: int) -> object:
        return None if self._look(sys._getframe(1), line) else self._monitoring.DISABLE

    def _at_return(self, _: "CodeType", __: int, result: object) -> object:
        return None if self._look(sys._getframe(1), _RETURN, result) else self._monitoring.DISABLE


class SetTrace(Tracer):
    _events = 0

    def _hook(self) -> bool:
        if sys.gettrace() not in (None, self._trace):
            leave_out("tracer")
            return False
        threading.settrace(self._trace)
        sys.settrace(self._trace)
        return True

    def _follow(self, frame: "FrameType") -> None:
        frame.f_trace = self._trace

    def _trace(self, frame: "FrameType", event: str, result: object) -> "Any":
        self._events += 1
        if not self._events % _EVENTS_PER_REVIEW and self.is_on:
            safely(self.review)
            if self.is_on and self._events >= MAX_EVENTS:
                leave_out("events")
                self.stop()
        if not self.is_on:
            sys.settrace(None)
        elif event == "call":
            return self._trace if self._function(frame.f_code) else None
        elif event != "exception":
            self._look(frame, frame.f_lineno if event == "line" else _RETURN, result)
            if frame.f_code.co_freevars or frame.f_code.co_cellvars:
                # Python is about to write `f_locals` back, which would undo what another thread has just assigned.
                frame.f_locals  # noqa: B018
        return None


def tracer_for(reads: "Reads", is_done: "Callable[[], bool]") -> Tracer:
    return (Monitor if hasattr(sys, "monitoring") else SetTrace)(reads, is_done)
