"""The subpackages depend on each other in one direction, and fixes reach the analysis only through its queries."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import spawnfix

PACKAGE = Path(spawnfix.__file__).parent
LAYERS = [
    {"_version", "results"},
    {"rules"},
    {"models", "syntax"},
    {"project"},
    {"analysis", "report"},
    {"editing"},
    {"fixes"},
    {"engine"},
    {"runtime", "api", "server"},
    {"cli", "__init__"},
    {"__main__"},
]
"""Each may import from those above it in this list."""
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names}


def is_module(parts):
    path = PACKAGE.joinpath(*parts)
    return path.is_dir() or path.with_suffix(".py").is_file()


def imports(path):
    """Each imported module as the parts of its name, those under `TYPE_CHECKING` and in functions included."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = (node.module or "").split(".")
            if node.level:
                origin = [*path.relative_to(PACKAGE.parent).parts[: -node.level], *filter(None, origin)]
            for alias in node.names:
                is_submodule = origin[0] == "spawnfix" and is_module([*origin[1:], alias.name])
                yield (*origin, alias.name) if is_submodule else tuple(origin)


FILES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in sorted(PACKAGE.rglob("*.py"))}
IMPORTS = [(importer, name) for importer, path in FILES.items() for name in imports(path)]
OWN = [(importer, name[1:]) for importer, name in IMPORTS if name[0] == "spawnfix" and name[1:]]


def test_each_layer_imports_only_earlier_ones():
    across = [(importer, name) for importer, name in OWN if importer[0] != name[0]]
    assert len(across) > 100
    assert [(importer, name) for importer, name in across if LAYER_OF[name[0]] >= LAYER_OF[importer[0]]] == []


def test_no_import_circle_crosses_a_subpackage():
    """At every depth, a folder counts as one node among its neighbours."""
    graph = TopologicalSorter()
    for importer, name in OWN:
        depth = next(
            (place for place, pair in enumerate(zip(importer, name, strict=False)) if len(set(pair)) > 1), None
        )
        if depth is not None:
            ends = importer[: depth + 1], name[: depth + 1]
            is_flat = not any(len(parts) > depth + 1 and parts[:depth] == name[:depth] for parts in FILES)
            if not is_flat:  # The files of an innermost folder are one unit, and may know each other.
                graph.add(*ends)
    assert ("analysis", "flow") in list(graph.static_order())


def test_fixes_reach_the_analysis_only_through_its_queries():
    used = {name for importer, name in OWN if importer[0] in ("fixes", "editing") and name[0] == "analysis"}
    assert used == {("analysis", "queries")}


def test_only_the_server_imports_pygls():
    assert {importer[0] for importer, name in IMPORTS if name[0] in ("pygls", "lsprotocol")} == {"server"}


def test_only_editing_and_fixes_import_libcst():
    assert {importer[0] for importer, name in IMPORTS if name[0] == "libcst"} == {"editing", "fixes"}
