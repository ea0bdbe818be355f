"""The stages depend on each other in one direction, and only the codemods load LibCST."""

import ast
from pathlib import Path

import spawnfix

PACKAGE = Path(spawnfix.__file__).parent
BASIS = {"_version", "results", "rules", "models"}
MAY_IMPORT = {
    "models": {"results"},
    "rules": set(),
    "project": BASIS,
    "analysis": BASIS | {"project"},
    "plans": BASIS | {"project", "analysis"},
    "codemods": BASIS | {"project", "analysis", "plans"},
    "engine": BASIS | {"project", "analysis", "plans", "codemods"},
    "report": BASIS | {"project"},
    "runtime": BASIS | {"project", "engine", "report"},
}
OUTLINE = "spawnfix.analysis.outline"
"""What is cached for each file. It imports nothing else of the analysis, so any stage may use it."""


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [(path.relative_to(PACKAGE), name) for path in sorted(PACKAGE.rglob("*.py")) for name in imports(path)]


def test_each_stage_imports_only_earlier_ones():
    own = [(path, name) for path, name in IMPORTS if name.startswith("spawnfix.") and not name.startswith(OUTLINE)]
    staged = [(path, name) for path, name in own if path.parts[0] in MAY_IMPORT]
    allowed = {stage: earlier | {stage} for stage, earlier in MAY_IMPORT.items()}
    assert len(staged) > 100
    assert [(str(path), name) for path, name in staged if name.split(".")[1] not in allowed[path.parts[0]]] == []


def test_the_outline_stands_alone():
    own = [name for name in imports(PACKAGE / "analysis" / "outline.py") if name.startswith("spawnfix")]
    assert own == ["spawnfix.project.text.split_lines"]


def test_only_the_codemods_import_libcst():
    assert {path.parts[0] for path, name in IMPORTS if name.split(".")[0] == "libcst"} == {"codemods"}
