"""The way from a value down to an object that it holds, and how a copy or a call alters that way."""

from __future__ import annotations

import ast

from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.inference.calls import EachItem, parameters_taking, real_call
from spawnfix.analysis.inference.values import Target
from spawnfix.models.schema import Slot
from spawnfix.syntax.nodes import parameters, positional

Path = tuple[str | int | None, ...]
"""The keys that lead from a value down to the followed object. None is any key. Empty: the object, or a part of it."""


def agree(wanted: str | int | None, key: str | int | None) -> bool:
    return wanted is None or key is None or wanted == key


def copied(path: Path) -> Path:
    """A shallow copy is another object, with the same parts."""
    return (None, *path[1:])


def takers(call: ast.Call, target: Target, given: ast.AST, path: Path) -> list[tuple[ast.arg, Path, bool]]:
    """The parameters that may get what the call is given, each with the path from it, and whether it surely does."""
    function = target.function.function
    if given not in arguments_of(call):
        receivers = positional(function)[: bool(target.receiver)] if not real_call(call) else []
        return [(parameter, path, True) for parameter in receivers]
    slot, inner, is_spread = passed_as(call, given, path)
    if slot is None:
        collectors = (function.args.vararg, function.args.kwarg)
        named = [item for item in parameters(function)[bool(target.receiver) :] if item not in collectors]
    else:
        named = parameters_taking(target, slot)
    rest = [function.args.vararg, function.args.kwarg] if slot is None or not named else []
    found = [(item, inner) for item in named] + [(item, (None, *inner)) for item in rest if item]
    is_sure = not is_spread or (bool(path) and (slot is not None or len(found) == 1))
    return [(item, keys, is_sure) for item, keys in found]


def passed_as(call: ast.Call, given: ast.AST, path: Path) -> tuple[Slot, Path, bool]:
    """How the object is passed, the path to it from that argument, and whether it is unpacked by `*` or `**`."""
    key = path[0] if path else None
    for keyword in (keyword for keyword in call.keywords if keyword.value is given):
        return (keyword.arg, path, False) if keyword.arg else (key if isinstance(key, str) else None, path[1:], True)
    place = arguments_of(call).index(given)  # type: ignore[arg-type]
    is_known = not any(isinstance(node, ast.Starred) for node in call.args[:place])
    if not isinstance(argument := call.args[place], ast.Starred):
        return place if is_known else None, path, False
    offset = 0 if isinstance(argument, EachItem) else key
    return place + offset if is_known and isinstance(offset, int) and offset >= 0 else None, path[1:], True
