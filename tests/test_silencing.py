"""Ignore comments at launches, per-file ignores, and the comments that do nothing."""

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, TRAIN, notebook, write

import spawnfix
from spawnfix.project.comments import with_ignore_comment

IGNORE = "  # spawnfix: ignore"
QUEUE = {
    "tasks.py": """\
import threading

DEBUG = False


class Broker:
    def __init__(self):
        self.lock = threading.Lock()
        self.encode = lambda task: task


def configure():
    global DEBUG
    DEBUG = True


def serve(broker):
    return DEBUG
""",
    "main.py": """\
from multiprocessing import Process
from tasks import Broker, configure, serve


def main():
    configure()
    broker = Broker()
    Process({0}
        target=serve, args=(broker,)
    ).start()
    {1}


if __name__ == "__main__":
    main()
""",
}
SECOND = "Process(target=serve, args=(broker,)).start()"


def check(folder, files, **options):
    return spawnfix.apply(write(folder.resolve(), {"pyproject.toml": ""} | files), write=False, cache=False, **options)


def queue(folder, comment, second="", **options):
    result = write(folder, QUEUE | {"main.py": QUEUE["main.py"].format(comment, second)})
    return spawnfix.check(result, cache=False, **options)


def codes(findings):
    return sorted(finding.code for finding in findings)


@pytest.mark.parametrize(
    ("comment", "left"), [("", ["SF101", "SF301", "SF401"]), (IGNORE, []), (f"{IGNORE}[SF3, SF4]", ["SF101"])]
)
def test_a_comment_at_a_launch_silences_findings_in_other_files(tmp_path, comment, left):
    assert codes(queue(tmp_path, comment, unused_ignores=True)) == left


def test_what_also_comes_from_another_launch_is_reported_with_that_route(tmp_path):
    findings = queue(tmp_path, IGNORE, SECOND)
    assert codes(findings) == ["SF101", "SF301", "SF401"]
    for finding in findings:
        lines = {step.location.line for step in finding.route if step.location.path.name == "main.py"}
        assert 11 in lines and 8 not in lines
    assert queue(tmp_path, IGNORE, SECOND + IGNORE, unused_ignores=True) == []


@pytest.mark.parametrize("line", ["as pool:", "[1, 2]))"])
def test_a_pools_tasks_are_silenced_where_it_is_made_or_used(tmp_path, line):
    result = check(tmp_path, {"library.py": LIBRARY, "user.py": LIBRARY_USER.replace(line, line + IGNORE)})
    assert (result.remaining, result.changes) == ((), ())


def test_a_comment_without_codes_silences_the_note_about_its_launch(tmp_path):
    text = "import multiprocessing as mp\ndef go():\n    mp.get_context('fork').Process(target=print).start(){}\n"
    assert check(tmp_path, {"a.py": text.format(IGNORE + "[SF1]")}).notes
    result = check(tmp_path, {"a.py": text.format(IGNORE)}, unused_ignores=True)
    assert (result.notes, result.remaining) == ((), ())


def test_per_file_ignores_hide_findings_and_not_the_routes_through_their_files(tmp_path):
    settings = "[tool.spawnfix.per_file_ignores]\n'old/' = ['SF1', 'SF901']\n'user.py' = ['SF']\n'train.py' = ['SF3']\n"
    files = {
        "old/a.py": TRAIN,
        "old/b.py": "print 1",
        "train.py": TRAIN,
        "library.py": LIBRARY,
        "user.py": LIBRARY_USER,
    }
    result = check(tmp_path, files | {"pyproject.toml": settings})
    assert ([change.path.name for change in result.changes], result.remaining) == (["library.py", "train.py"], ())


@pytest.mark.parametrize("value", ["['SF1']", "{'a.py' = ['E1']}", "{'!a.py' = ['SF1']}"])
def test_wrong_per_file_ignores_are_named(tmp_path, value):
    with pytest.raises(spawnfix.SpawnfixError, match=r"pyproject\.toml.*per_file_ignores"):
        check(tmp_path, {"pyproject.toml": f"[tool.spawnfix]\nper_file_ignores = {value}\n"})


@pytest.mark.parametrize(
    ("line", "comment", "message"),
    [
        ("[1, 2]))", "[SF101]", None),
        ("[1, 2]))", "[SF101, SF3]", "is not needed for SF3"),
        ("x: -x))", "", "silences nothing"),
        ("x: -x))", " SF101", "is malformed"),
    ],
)
@pytest.mark.parametrize("select", [None, ["SF4"]])
def test_unused_comments(tmp_path, line, comment, message, select):
    files = {"train.py": TRAIN.replace(line, line + IGNORE + comment)}
    assert check(tmp_path, files, select=select).remaining == ()
    found = check(tmp_path, files, unused_ignores=True, select=select).remaining
    assert [(each.code, message in each.message) for each in found] == [("SF980", True)] * bool(message)


def test_a_comment_that_one_of_two_launches_has_does_nothing(tmp_path):
    assert "SF980" in codes(queue(tmp_path, IGNORE, SECOND, unused_ignores=True))


def test_a_new_unused_comment_is_seen_in_spite_of_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    files = {"pyproject.toml": "[tool.spawnfix]\nunused_ignores = true\n", "a.py": "def f():\n    return 1\n"}
    project = write(tmp_path / "project", files | {"n.ipynb": notebook("x = 1", f"y = 2{IGNORE}")})
    [finding] = spawnfix.check(project)
    assert (finding.location.cell, finding.location.line, finding.location.column) == (2, 1, 8)
    write(project, {"a.py": f"def f():\n    return 1{IGNORE}\n"})
    assert codes(spawnfix.check(project)) == ["SF980", "SF980"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()\r\n", "f()  # spawnfix: ignore[SF101]\r\n"),
        ("f()  # noqa", "f()  # noqa  # spawnfix: ignore[SF101]"),
        ("f()  # spawnfix: ignore[SF3] why\n", "f()  # spawnfix: ignore[SF3, SF101] why\n"),
        ("f('''\n''')\n", None),
        ("x = f() + \\\n 1\n", None),
    ],
)
def test_adding_a_comment(before, after):
    assert with_ignore_comment(before, 1, "SF101") == after
