"""A note for a launch that is given an object of which nothing tells whether it can be pickled."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.evidence import Gap, GapKind
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Instance, Library, Partial
from spawnfix.models.catalog import builtin_models


def notes(inference: Inference, site: Site) -> Iterator[Gap]:
    """Only for the arguments that the launch writes out, as a hand-over does."""
    given = filter(None, map(site.argument, site.row.pickles))
    for node in (part for whole in given for part in _parts(inference, whole)):
        for library in unknown_makers(inference, node):
            text = f"whether an object from {library} can be pickled is not known, as that library has no model"
            yield Gap(GapKind.PASSED_OVER, text, node)


def unknown_makers(inference: Inference, node: ast.AST) -> Iterator[str]:
    """The libraries without a model that have made this object, or one of its attributes."""
    for path in _made_by_libraries(inference, node):
        library = library_of(path)
        is_known = library in sys.stdlib_module_names or library in builtin_models()
        if library.isidentifier() and not is_known and not inference.catalog.knows(path.partition("(")[0]):
            yield library


def _made_by_libraries(inference: Inference, node: ast.AST) -> Iterator[str]:
    """What it may be, and the instances of a library's classes that it keeps, if it is an object of the project's."""
    values = inference.values(node)
    yield from (value.path for value in values if isinstance(value, Library) and value.node)
    owners = (value for value in values if isinstance(value, Instance) and not inference.classes.state_hook(value.cls))
    with inference.ledger.collecting():  # A note about what a note leaves out would tell no more.
        parts = [part for owner in owners for part in inference.attributes.parts_of(owner)]
    paths = (part.path for part in parts if isinstance(part, Library) and part.path.endswith("()"))
    yield from (path for path in paths if path.rpartition(".")[2][0].isupper())


def _parts(inference: Inference, argument: ast.expr) -> list[ast.expr]:
    if isinstance(argument, ast.Call) and any(isinstance(value, Partial) for value in inference.values(argument)):
        return argument.args[1:]
    return argument.elts if isinstance(argument, ast.Tuple | ast.List) else []
