"""Forward flow from a pytest fixture to the parameters that ask for it by its name."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import Def, decorator_names, own_scope, parameters
from spawnfix.syntax.scopes import Scope


def requests_for(inference: Inference, fixture: Scope) -> Iterator[ast.arg]:
    """Those of a `conftest.py` serve every file of the run, plugins included. Any other serves its own."""
    if not _is_fixture(inference, fixture):
        return
    program, home = inference.program, fixture.module
    users = program.mentioning(Mention.NAME.of(fixture.name)) if home.path.stem == "conftest" else [home]
    for module in filter(inference.imports.related(home).__contains__, users):
        for node in (node for node in module.outer.definitions if isinstance(node, Def) and node is not fixture.node):
            asked = [parameter for parameter in parameters(node) if parameter.arg == fixture.name]
            is_test = node.name in program.conventions.test_functions
            if asked and (is_test or _is_fixture(inference, own_scope(node))):
                yield from asked


def _is_fixture(inference: Inference, function: Scope) -> bool:
    if "fixture" not in decorator_names(function.node):
        return False
    decorators = (getattr(node, "func", node) for node in getattr(function.node, "decorator_list", ()))
    return any("pytest.fixture" in inference.paths(node) for node in decorators)
