"""Makes linked nodes a third smaller. Their trees are most of an analysis's memory.

The instances of an ordinary class share the keys of their `__dict__`, and so does a copy of such a dict. From Python
3.11 on, the nodes of `ast` do not.
"""

from __future__ import annotations

import ast
import sys
from typing import Any

_INSTANCES_TO_SETTLE = 32
"""CPython leaves spare room in the dicts of a class's first instances."""

_templates: dict[type, dict[str, Any]] = {}
_lines: dict[int, int] = {}


def _template(kind: type[ast.AST]) -> dict[str, Any]:
    stand_in = type("StandIn", (), {})
    for _ in range(_INSTANCES_TO_SETTLE):
        instance = stand_in()
        for name in ("_parent", "_scope", *kind._fields, *kind._attributes):
            setattr(instance, name, None)
    instance = stand_in()
    instance._parent = None  # A copy of an empty dict would share nothing.
    return _templates.setdefault(kind, vars(instance))


def compact(node: Any) -> None:
    """For a node that is about to be given its parent."""
    values = node.__dict__
    if "lineno" in values:  # The parser makes a new object for each number above 256.
        first, last = values["lineno"], values["end_lineno"]
        values["lineno"], values["end_lineno"] = _lines.setdefault(first, first), _lines.setdefault(last, last)
    if sys.version_info >= (3, 11):
        node.__dict__ = shared = (_templates.get(type(node)) or _template(type(node))).copy()
        shared.update(values)
