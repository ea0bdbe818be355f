"""A note for a launch that is given an object of which nothing tells whether it can be pickled."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.evidence import Gap, GapKind
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Library, Partial
from spawnfix.models.catalog import builtin_models


def notes(inference: Inference, site: Site) -> Iterator[Gap]:
    """Only for the arguments that the launch writes out, as a hand-over does."""
    given = filter(None, map(site.argument, site.row.pickles))
    for node in (part for whole in given for part in _parts(inference, whole)):
        made = (value.path for value in inference.values(node) if isinstance(value, Library) and value.node)
        for path in made:
            library = library_of(path)
            is_known = library in sys.stdlib_module_names or library in builtin_models()
            if library.isidentifier() and not is_known and not inference.catalog.knows(path.partition("(")[0]):
                text = f"whether an object from {library} can be pickled is not known, as that library has no model"
                yield Gap(GapKind.PASSED_OVER, text, node)


def _parts(inference: Inference, argument: ast.expr) -> list[ast.expr]:
    if isinstance(argument, ast.Call) and any(isinstance(value, Partial) for value in inference.values(argument)):
        return argument.args[1:]
    return argument.elts if isinstance(argument, ast.Tuple | ast.List) else []
