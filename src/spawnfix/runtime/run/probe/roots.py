"""Names the parts of what was being pickled, so that a path reads `dataset.transform`, not `_args[1].transform`."""

import inspect
import linecache
import pickle
import re
import sys

from . import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    Parts = list[tuple[str, object]]


def name_parts(obj: "Any", frame: "FrameType | None") -> "Parts":
    """The parts that the user knows by name, then the whole."""
    kind = type(obj).__module__ + "." + type(obj).__name__
    if isinstance(obj, sys.modules["multiprocessing.process"].BaseProcess):
        return [*_call("target", *(vars(obj).get(name) for name in ("_target", "_args", "_kwargs"))), ("self", obj)]
    if kind == "concurrent.futures.process._CallItem":
        if getattr(getattr(obj.fn, "func", None), "__name__", None) == "_process_chunk":  # Executor.map
            return [("fn", obj.fn.args[0]), ("items", obj.args[0]), ("task", obj.fn)]
        return _call("fn", obj.fn, obj.args, obj.kwargs)
    if kind.endswith("loky.process_executor._CallItem"):
        batch = getattr(getattr(obj.fn, "func", obj.fn), "items", None)  # joblib sends its calls in batches
        calls = batch if type(batch) is list else [(obj.fn, obj.args, obj.kwargs)]
        return [part for call in calls for part in _call("function", *call)]
    if kind.endswith(("concurrent.futures.process._ResultItem", "loky.process_executor._ResultItem")):
        return [("result", obj.result), ("exception", obj.exception)]
    sender = _pool_function(frame)
    if sender == "worker":
        return [("result", obj[2][1])]
    if sender == "_handle_tasks":
        function, args, kwargs = obj[2:]
        if getattr(function, "__name__", None) in ("mapstar", "starmapstar"):
            return [("func", args[0][0]), ("items", args[0][1])]
        return _call("func", function, args, kwargs)
    return [("item", obj)]


def _pool_function(frame: "FrameType | None") -> "str | None":
    while frame is not None and events.is_stdlib(frame.f_code.co_filename):
        if frame.f_globals.get("__name__") == "multiprocessing.pool":
            return frame.f_code.co_name
        frame = frame.f_back
    return None


def _call(role: str, function: "Any", args: "Any", kwargs: "Any") -> "Parts":
    try:
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    except Exception:
        names = []
    positional = [(names[i] if i < len(names) else f"args[{i}]", value) for i, value in enumerate(args or ())]
    return [(role, function), *(_unboxed(*part) for part in positional), *(kwargs or {}).items()]


def _unboxed(name: str, value: object) -> "tuple[str, object]":
    """Recent DataLoaders pass `dataset_holder=[dataset]`."""
    if name == "dataset_holder" and type(value) is list and len(value) == 1:
        return "dataset", value[0]
    return name, value


def arguments_of_failed_call(error: BaseException) -> "Parts":
    """A value named on the line that raised, and whose pickling raises the same error."""
    expected = _without_addresses(error)
    for entry in events.entries(error):
        frame = entry.tb_frame
        if frame.f_globals.get("__name__") == "pickle":
            continue
        line = linecache.getline(frame.f_code.co_filename, entry.tb_lineno)
        for name in re.findall(r"[^\W\d][\w.]*", line):
            value = _look_up(name, frame)
            try:
                pickle.dumps(value)
            except Exception as again:
                if _without_addresses(again) == expected and not inspect.ismodule(value):
                    return [(name, value)]
    return []


def _without_addresses(error: BaseException) -> str:
    return re.sub(r"0x\w+", "", events.describe(error))


def _look_up(dotted: str, frame: "FrameType") -> object:
    first, *attributes = dotted.split(".")
    value = frame.f_locals.get(first, frame.f_globals.get(first))
    for attribute in attributes:
        value = inspect.getattr_static(value, attribute, None)
    return value
