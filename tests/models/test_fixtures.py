"""Checks each library's program in fixtures/libraries. The libraries need not be installed."""

import re
from pathlib import Path

import pytest

import spawnfix
from spawnfix.models.catalog import builtin_models
from spawnfix.models.schema import Unpicklable

FIXTURES = Path(__file__).parents[2] / "fixtures" / "libraries"
PROGRAMS = {file.stem: file.read_text(encoding="utf-8") for file in sorted(FIXTURES.glob("*.py"))}
MARKS = {"SF1": "crosses", "SF3": "crosses", "SF201": "unguarded"}


def marked(text, *marks):
    lines = enumerate(text.splitlines(), 1)
    return {(number, found[1]) for number, line in lines if (found := re.search(f"# ({'|'.join(marks)})$", line))}


def as_program(library, folder):
    """Under its own name the fixture would be taken for the library that it imports."""
    program = folder / "program.py"
    program.write_text(PROGRAMS[library], encoding="utf-8")
    return program


def mark_for(code):
    return next((mark for prefix, mark in MARKS.items() if code.startswith(prefix)), code)


def test_each_model_has_a_fixture():
    assert set(PROGRAMS) == set(builtin_models())


@pytest.mark.parametrize("library", PROGRAMS)
def test_findings_stand_on_the_marked_lines(library, tmp_path):
    expected = marked(PROGRAMS[library], *MARKS.values())
    findings = spawnfix.check(as_program(library, tmp_path), cache=False)
    assert expected, "a fixture must show something that its model finds"
    assert {(finding.location.line, mark_for(finding.code)) for finding in findings} == expected


@pytest.mark.parametrize("library", [name for name, text in PROGRAMS.items() if marked(text, "once", "every process")])
def test_effects_fall_on_the_marked_side_of_a_new_guard(library, tmp_path):
    program = as_program(library, tmp_path)
    spawnfix.apply(program, cache=False)
    fixed = program.read_text(encoding="utf-8")
    assert len(marked(fixed, "once", "every process")) == len(marked(PROGRAMS[library], "once", "every process"))
    for number, mark in marked(fixed, "once", "every process"):
        assert fixed.splitlines()[number - 1].startswith(" ") == (mark == "once"), fixed


def test_what_cannot_be_pickled_is_named_in_full():
    """Such a value is looked for by its last name, which a pattern does not give."""
    rows = [row for model in builtin_models().values() for row in model.rows if isinstance(row, Unpicklable)]
    assert [path for row in rows for path in row.call if "*" in path.rpartition(".")[2]] == []
