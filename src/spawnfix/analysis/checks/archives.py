"""`numpy.load` gives an array for one kind of file, and for an `.npz` archive an object that keeps the file open."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import PurePath

from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.values import Constant
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import constant, given_to, parent, walk

_KEEPING = (ast.Assign, ast.AnnAssign, ast.Return, ast.ListComp, ast.DictComp, ast.Tuple, ast.Call, ast.keyword)
_ARCHIVE, _OTHERS = ".npz", {".npy", ".pkl", ".pickle"}


def archives_in(flow: Flow, module: Module) -> Iterator[Candidate]:
    for call in module.calls_of("load") if module.mentions(Mention.NAME.of("numpy")) else ():
        if not isinstance(parent(call), _KEEPING) or flow.inference.calls.paths(call) != ["numpy.load"]:
            continue
        endings = _endings(flow, call)
        if _ARCHIVE in endings or (not endings & _OTHERS and _is_asked_by_name(flow, call)):
            is_sure = _ARCHIVE in endings and not endings & _OTHERS
            assumes = "" if is_sure else f"the file on {module.cite(call)} is always an {_ARCHIVE} archive"
            subject = "an open .npz archive"
            yield Candidate(Code.UNPICKLABLE_VALUE, call, subject, Origin(call), kind=ValueKind.HANDLE, assumes=assumes)


def _endings(flow: Flow, call: ast.Call) -> set[str]:
    parts = (part for path in given_to(call)[:1] for part in walk(path) if isinstance(part, ast.expr))
    texts = (value.value for part in parts for value in flow.inference.values(part) if isinstance(value, Constant))
    return {PurePath(f"x{text}").suffix for text in texts if isinstance(text, str)}


def _is_asked_by_name(flow: Flow, call: ast.Call) -> bool:
    # What a function returns gets mixed with the results of others, whose keys tell nothing of this one.
    uses = () if isinstance(parent(call), ast.Return) else flow.follow(Origin(call)).seen
    lookups = (parent(node) for node, _ in uses)
    return any(isinstance(use, ast.Subscript) and isinstance(constant(use.slice), str) for use in lookups)
