"""`x: T = value` gets the findings and the verdicts of `x = value`."""

import ast
import random
import re
from pathlib import Path

import pytest
from analysis.analysing import files_of
from golden.programs import project

import spawnfix

TESTS = Path(__file__).parents[1]
ONCE_WRONG = (
    "instance that takes the name of its class",
    "bound methods of a file and of a stream",
    "by a partial that is made on import",
    "instances that share their attributes",
    "a view of a global dict's keys is taken on import",
    "value in the branch that does not send",
    "workers write through other names for the standard output",
    "field that only the target sets",
    "a worker starts a thread of its own under the same name",
    "a global view of a named block",
    "a global object has a lock",
)


def programs():
    found = {}
    for folder in ("values/programs", "analysis/held_back", "analysis/programs"):
        for file in sorted((TESTS / folder).glob("*.txt")):
            prelude, *parts = re.split(r"^=== (.*)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
            found |= {title: prelude + text for title, text in zip(parts[::2], parts[1::2], strict=True)}
    known = [next(title for title in found if words in title) for words in ONCE_WRONG]
    drawn = random.Random(0).sample(sorted(title for title in found if title.startswith("fixed: ")), 20)
    return [pytest.param(found[title], id=title.partition(" | ")[0]) for title in dict.fromkeys(known + drawn)]


def annotated(code):
    """Not in a class's body, where that declares a field, nor for a name that is declared `global`."""
    tree, lines = ast.parse(code), code.splitlines(keepends=True)
    declared = {name for node in ast.walk(tree) if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    members = {item for node in ast.walk(tree) if isinstance(node, ast.ClassDef) for item in node.body}
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Assign) and node not in members)
    targets = (node.targets[0] for node in statements if len(node.targets) == 1)
    plain = (node for node in targets if isinstance(node, ast.Name | ast.Attribute))
    places = [(node.end_lineno - 1, node.end_col_offset) for node in plain if getattr(node, "id", "") not in declared]
    for number, column in sorted(places, reverse=True):
        lines[number] = f"{lines[number][:column]}: object{lines[number][column:]}"
    return "".join(lines)


def verdicts(files):
    with project({name: code.encode() for name, code in files.items()}) as folder:
        return [(each.code, each.location.line, each.fixable) for each in spawnfix.check(folder, cache=False)]


@pytest.mark.parametrize("text", programs())
def test_an_annotation_changes_no_verdict(text):
    files = files_of(text)
    changed = {name: annotated(code) if name.endswith(".py") else code for name, code in files.items()}
    assert verdicts(changed) == verdicts(files)
