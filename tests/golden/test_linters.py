"""A fixture that passes pyflakes or `mypy --strict` passes it once it is rewritten too."""

import ast
import re
import subprocess
import sys
from collections import Counter

import pytest
from golden.fixtures import FIXTURES
from golden.programs import write_files
from pyflakes.checker import Checker

REWRITTEN = [
    fixture for fixture in FIXTURES if fixture.kind == "rewritten" and sys.version_info >= fixture.oldest_python
]


def sources(files):
    return {name: data for name, data in files.items() if name.endswith(".py")}


def flakes(files):
    """Less those on a line that says `noqa`, as flake8 has it."""
    found = ((data, each) for name, data in sources(files).items() for each in Checker(ast.parse(data), name).messages)
    return Counter(type(each).__name__ for data, each in found if b"# noqa" not in data.splitlines()[each.lineno - 1])


@pytest.mark.parametrize("fixture", REWRITTEN, ids=lambda fixture: fixture.name)
def test_rewrite_adds_no_pyflakes_error(fixture):
    assert not flakes(fixture.after) - flakes(fixture.before)


def may_pass_strict(files):
    """No file with a def that lacks annotations does. A script without any def is typed if a variable is."""
    nodes = [node for data in sources(files).values() for node in ast.walk(ast.parse(data))]
    results = [node.returns for node in nodes if isinstance(node, ast.FunctionDef) and node.name != "__init__"]
    return all(results) if results else any(isinstance(node, ast.AnnAssign) for node in nodes)


def strict_errors(files, folder, cache):
    write_files(folder, sources(files))
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "--cache-dir", cache, "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return re.findall(r".*error.*", done.stdout + done.stderr) if done.returncode else []


def test_rewrites_keep_strict_types(tmp_path):
    pytest.importorskip("mypy")
    faults, passing = {}, []
    for fixture in REWRITTEN:
        if not fixture.modules and may_pass_strict(fixture.before):
            before, after, cache = (tmp_path / part for part in (f"{fixture.name}.0", f"{fixture.name}.1", "cache"))
            if not strict_errors(fixture.before, before, cache):
                passing.append(fixture.name)
                faults[fixture.name] = strict_errors(fixture.after, after, cache)
    assert {name: errors for name, errors in faults.items() if errors} == {}
    assert {fixture.name for fixture in REWRITTEN if fixture.name.startswith("typed-")} <= set(passing)
