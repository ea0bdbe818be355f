"""What a command line's parser is given, and puts among the options that it returns: defaults, and opened files."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import State, Verb
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.values import attribute_field
from spawnfix.models.schema import Parameter, Slot
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import call_of, constant, module_of

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


def keep_option(search: Search, state: State, call: ast.Call, path: str, slot: Slot) -> bool:
    """True if the object becomes an option's value, or is the `type` of one and stands for the file that it opens."""
    made, inference, method = state.obj.node, search.inference, path.rpartition(".")[2]
    if slot == "type":
        is_kept = isinstance(made, ast.Call) and inference.calls.paths(made) == ["argparse.FileType"]
    else:
        is_kept = path.startswith("argparse.") and (method == "set_defaults" or slot in ("default", "const"))
    if is_kept and (name := slot if method == "set_defaults" else destination(call)):
        for parse in _parses(search, call):
            options = search.heap.made_at(parse)
            search.heap.store(state.via(Verb.KEPT, parse), options, attribute_field(name), parse)
    return is_kept


def _parses(search: Search, call: ast.Call) -> Iterator[ast.Call]:
    """The calls of `parse_args` in its own file, or else those that are made on the same parser."""
    inference, home = search.inference, module_of(call)
    yield from (own := list(filter(None, map(call_of, home.attributes("parse_args")))))
    for module in [] if own else inference.program.mentioning(Mention.READ.of("parse_args")):
        for read in module.attributes("parse_args", Mention.READ) if module in search.files else ():
            makers = (getattr(value, "node", None) for value in inference.values(read.value))
            if (parse := call_of(read)) and any(maker and module_of(maker) is home for maker in makers):
                yield parse


def destination(call: ast.Call) -> str:
    flags = [flag for flag in map(constant, call.args) if isinstance(flag, str)]
    name = constant(argument_node(call, Parameter("dest"))) or min(flags, key=lambda flag: flag[:2] != "--", default="")
    return str(name).lstrip("-").replace("-", "_")
