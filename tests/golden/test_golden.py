"""Holds `apply` to the golden files in fixtures/, and the golden files to what the programs do in real processes."""

import sys

import pytest
from golden.fixtures import FIXTURES, REPOSITORY
from golden.programs import HAS_FORK, OTHER_PYTHONS, run, version_of
from golden.rewriting import rewrite

REWRITTEN = [fixture for fixture in FIXTURES if fixture.kind == "rewritten"]
REPAIRED = [fixture for fixture in REWRITTEN if not fixture.remaining]


def each(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=lambda fixture: fixture.name)


def run_here(fixture, files, method):
    if reason := fixture.why_it_cannot_run():
        pytest.skip(reason)
    if method == "fork" and not HAS_FORK:
        pytest.skip("this platform cannot fork")
    lacks_fork = method == "spawn" and fixture.options.get("unpin_fork")
    return run(files, fixture.command, "spawn-only" if lacks_fork else method)


def as_text(files):
    """Byte for byte, in a form of which pytest shows a diff."""
    return "".join(f"=== {name}\n{data.decode('latin-1')}\n" for name, data in sorted(files.items()))


@each(FIXTURES)
def test_apply_writes_the_golden_files(fixture):
    if sys.version_info < fixture.oldest_python:
        pytest.skip(f"the syntax needs Python {fixture.python}")
    result = rewrite(fixture.before, **fixture.options)
    assert as_text(result.files) == as_text(fixture.after)
    assert result.report == fixture.report
    assert result.remaining == fixture.remaining


@each(FIXTURES)
def test_fixture_is_of_the_kind_that_its_name_says(fixture):
    assert fixture.output
    assert (fixture.after != fixture.before) == (fixture.kind == "rewritten")
    if fixture.kind != "rewritten":
        assert bool(fixture.remaining) == (fixture.kind == "declined")
    assert fixture.report.count("    remedy: ") + fixture.report.count("    assumes: ") == len(fixture.remaining)


@each([fixture for fixture in FIXTURES if not fixture.fails_under_fork])
def test_original_prints_the_recorded_output_under_fork(fixture):
    forked = run_here(fixture, fixture.before, "fork")
    assert forked.output == fixture.output, forked.errors


@each(FIXTURES)
def test_original_breaks_under_spawn_unless_it_is_named_working(fixture):
    spawned = run_here(fixture, fixture.before, "spawn")
    assert (spawned.output == fixture.output) == (fixture.kind == "working"), spawned.errors


@each(REPAIRED)
def test_rewritten_program_prints_the_same_under_spawn(fixture):
    spawned = run_here(fixture, fixture.after, "spawn")
    assert spawned.output == fixture.output, spawned.errors


@each([fixture for fixture in REWRITTEN if not fixture.modules])
def test_rewritten_program_still_prints_the_same_under_fork(fixture):
    forked = run_here(fixture, fixture.after, "fork")
    assert forked.output == fixture.output, forked.errors


@pytest.mark.skipif(not OTHER_PYTHONS, reason="SPAWNFIX_TEST_PYTHONS is not set")
@each([fixture for fixture in REPAIRED if not fixture.modules])
def test_rewritten_program_runs_on_other_pythons(fixture):
    pythons = [python for python in OTHER_PYTHONS if version_of(python) >= fixture.oldest_python]
    if not pythons:
        pytest.skip(f"the program needs Python {fixture.python}")
    for python in pythons:
        spawned = run(fixture.after, fixture.command, "spawn", python)
        assert spawned.output == fixture.output, f"{python}\n{spawned.errors}"


def test_as_many_fixtures_must_not_change_as_are_rewritten():
    assert len(FIXTURES) - len(REWRITTEN) >= len(REWRITTEN) > 0


def test_no_folder_is_overlooked():
    folders = {path.name for path in (REPOSITORY / "fixtures").iterdir() if path.is_dir()}
    assert folders - {fixture.name for fixture in FIXTURES} == {"libraries"}
