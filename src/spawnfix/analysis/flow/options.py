"""`add_argument("log", type=FileType("w"))` puts an open file among the options that the parser returns."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import State, Verb
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.values import attribute_field
from spawnfix.models.schema import Parameter
from spawnfix.syntax.nodes import call_of, constant, module_of

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


def keep_opened_file(search: Search, state: State, call: ast.Call) -> bool:
    """The object is the `type` of an option. True if it stands for the file that it opens."""
    made, inference = state.obj.node, search.inference
    if not isinstance(made, ast.Call) or inference.calls.paths(made) != ["argparse.FileType"]:
        return False
    if name := _destination(call):
        for parse in filter(None, map(call_of, module_of(call).attributes("parse_args"))):
            options = search.heap.made_at(parse)
            search.heap.store(state.via(Verb.KEPT, parse), options, attribute_field(name), parse)
    return True


def _destination(call: ast.Call) -> str:
    flags = [flag for flag in map(constant, call.args) if isinstance(flag, str)]
    name = constant(argument_node(call, Parameter("dest"))) or min(flags, key=lambda flag: flag[:2] != "--", default="")
    return str(name).lstrip("-").replace("-", "_")
