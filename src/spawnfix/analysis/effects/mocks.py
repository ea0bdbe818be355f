"""What a call of `mock.patch` replaces for a while."""

from __future__ import annotations

import ast

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import call_of, constant, given_to, parent
from spawnfix.syntax.scopes import Variable


def patched_by(inference: Inference, call: ast.Call) -> tuple[str, str]:
    """The last two names of what it replaces; empty if it is no such call."""
    paths = inference.calls.paths(call)
    if paths == ["unittest.mock.patch"] and given_to(call) and isinstance(target := constant(given_to(call)[0]), str):
        owner, _, name = target.rpartition(".")
        return owner.rpartition(".")[2], name
    if paths == ["unittest.mock.patch.object"] and len(given_to(call)) > 1:
        return last_name(given_to(call)[0]), str(constant(given_to(call)[1]) or "")
    return "", ""


def mocked_near(inference: Inference, home: Module) -> set[tuple[str, str]]:
    """All that is replaced in the files that may run with this one."""
    uses = inference.program.uses_of("patch", inference.imports.related(home))
    return {patched_by(inference, call) for use in uses if (call := call_of(use) or call_of(parent(use)))}


def is_mocked(inference: Inference, variable: Variable) -> bool:
    """For data in a global or on a class."""
    home = variable.scope.module
    is_data = any(isinstance(binding, ast.Name) for binding in variable.bindings)
    owner = home.path.stem if variable.is_global else variable.scope.name
    return is_data and (owner, variable.name) in mocked_near(inference, home)
