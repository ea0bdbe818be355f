"""A baseline hides the findings that it was written for, wherever their lines move, and no others."""

import json

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, LOCKED, NOTEBOOK, TRAIN, notebook, write
from cli.driving import spawnfix as command

import spawnfix
from spawnfix.analysis.checks.sent import Sent

SETTINGS = "[tool.spawnfix]\nbaseline = 'ci/accepted.json'\n"
SENDING = "        print(pool.map(lambda x: x * size, [1, 2]))\n"
STATEFUL = """\
from multiprocessing import Process

SIZE = 1


def main():
    global SIZE
    SIZE = 2
    Process(target=lambda: print(SIZE)).start()


if __name__ == "__main__":
    main()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    files = {"pyproject.toml": SETTINGS, "ci/README": "", "train.py": TRAIN, "sub/locked.py": LOCKED}
    folder = write(tmp_path.resolve() / "project", files | {"old.py": "print 'x'\n"})
    assert spawnfix.check(folder, write_baseline=True) == []
    return folder


def entries(project):
    return [tuple(entry.values()) for entry in json.loads((project / "ci/accepted.json").read_bytes())["findings"]]


def places(project, **options):
    return [(each.location.path.name, each.location.line) for each in spawnfix.check(project, **options)]


def test_the_format(project):
    assert (project / "ci/accepted.json").read_bytes().decode().splitlines() == [
        "{",
        '  "spawnfix_baseline": 1,',
        '  "findings": [',
        '    {"path": "../old.py", "code": "SF901", "anchor": "", "count": 1},',
        '    {"path": "../sub/locked.py", "code": "SF301", "anchor": "main: threading.Lock()", "count": 1},',
        '    {"path": "../train.py", "code": "SF101", "anchor": "main: lambda x: x * size", "count": 1}',
        "  ]",
        "}",
    ]


def test_it_outlasts_moved_lines_and_other_ways_to_save(project):
    moved = "# moved\n\n" + TRAIN.replace("    ", "\t").replace("]))\n", "]))  # slow\n", 1)
    saved = (project / "ci/accepted.json").read_text()
    write(project, {"train.py": moved.replace("\n", "\r\n"), "ci/accepted.json": saved.encode("utf-8-sig")})
    elsewhere = project.rename(project.with_name("elsewhere"))
    for _ in ("analysed", "from the cache"):
        result = spawnfix.apply(elsewhere)
        assert (result.remaining, result.changes, result.baselined) == ((), (), 3)
    assert len(places(elsewhere, baseline=False)) == 3


@pytest.mark.parametrize("added", [SENDING, SENDING.replace("x * size", "x + size")], ids=["alike", "other"])
def test_a_new_finding_is_reported_and_only_that_is_fixed(project, added):
    write(project, {"train.py": TRAIN.replace(SENDING, SENDING + added)})
    assert places(project) == [("train.py", 7)]
    result = spawnfix.apply(project)
    assert ([each.location.line for each in result.fixed], result.remaining) == ([7], ())
    assert SENDING in (project / "train.py").read_text()


def test_a_changed_baseline_is_not_answered_from_the_cache(project):
    assert places(project) == []
    write(project, {"ci/accepted.json": '{"spawnfix_baseline": 1, "findings": []}'})
    assert len(places(project)) == 3


def test_a_notebooks_entries_outlast_a_new_cell(project):
    write(project, {"n.ipynb": NOTEBOOK})
    spawnfix.check(project, write_baseline=True)
    cells = ["".join(cell["source"]) for cell in json.loads(NOTEBOOK)["cells"]]
    write(project, {"n.ipynb": notebook("import os", *cells)})
    assert places(project) == []


def test_writing_drops_what_is_gone_and_keeps_what_it_does_not_check(project):
    before = entries(project)
    spawnfix.check(project / "sub", write_baseline=True)
    spawnfix.check(project, select=["SF3"], write_baseline=True)
    assert entries(project) == before
    write(project, {"train.py": TRAIN + "def ("})
    (project / "sub/locked.py").unlink()
    spawnfix.check(project, write_baseline=True)
    assert entries(project) == [before[0], before[2], ("../train.py", "SF901", "", 1)]


def test_a_finding_in_another_file_is_accepted_when_only_its_launch_is_named(project):
    write(project, {"library.py": LIBRARY, "user.py": LIBRARY_USER})
    spawnfix.check(project / "user.py", write_baseline=True)
    assert places(project / "user.py") == places(project) == []


def test_nothing_is_written_after_an_internal_error(project, monkeypatch):
    before = entries(project)
    monkeypatch.setattr(Sent, "judge", None)
    assert {each.code for each in spawnfix.check(project, write_baseline=True, cache=False)} == {"SF990"}
    assert entries(project) == before


def test_an_accepted_finding_that_changes_results_keeps_a_fix_unsafe(project):
    write(project, {"state.py": STATEFUL})
    spawnfix.check(project, select=["SF4"], write_baseline=True)
    [finding] = spawnfix.check(project)
    assert (finding.code, finding.fixable) == ("SF101", False) and "SF401" in finding.assumes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<<<<<<< HEAD\n", "not valid JSON"),
        ("[1]", "is not a baseline"),
        ('{"spawnfix_baseline": 2}', "has format 2"),
        ('{"spawnfix_baseline": 1, "findings": [{"path": 3}]}', "an entry needs"),
    ],
)
@pytest.mark.parametrize("writing", [False, True])
def test_a_file_that_is_no_baseline_is_named_and_left(project, content, cause, writing):
    write(project, {"ci/accepted.json": content})
    with pytest.raises(spawnfix.SpawnfixError, match=rf"accepted\.json: .*{cause}"):
        spawnfix.check(project, write_baseline=writing)
    assert (project / "ci/accepted.json").read_text() == content


def test_the_flags(project):
    assert "no such baseline" in command(project / "sub", "check", "--baseline", "b.json").err
    assert command(project / "sub", "check", "--baseline", "b.json", "--write-baseline").status == 0
    report = json.loads(command(project, "check", "--baseline", "sub/b.json", "--format", "json").out)
    assert (len(report["findings"]), report["baselined"]) == (2, 1)
    assert command(project, "check", "--no-baseline").err.startswith("3 findings")


def test_writing_needs_a_name(project):
    with pytest.raises(spawnfix.SpawnfixError, match="--baseline FILE"):
        spawnfix.check(project, baseline=False, write_baseline=True)
