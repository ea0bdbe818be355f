import json
import os
import shutil
import stat
import sys

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, LOCKED, NOTEBOOK, TRAIN, contents, git, needs, run, spawnfix, write

ERROR = "AttributeError: Can't pickle local object 'scaler.<locals>.<lambda>'\n"
FORMS = {
    "crlf.py": TRAIN.replace("\n", "\r\n").encode(),
    "no final newline.py": TRAIN.rstrip().encode(),
    "latin é.py": f"# coding: latin-1\n# é\n{TRAIN}".encode("latin-1"),
    "bom.py": TRAIN.encode("utf-8-sig"),
}


def apply_to_buffer(project, data, *arguments, name="train.py"):
    return spawnfix(project, "apply", "-", "--stdin-filename", name, *arguments, stdin=data)


def test_fixed_program_runs_and_a_second_apply_changes_nothing(project):
    outcome = spawnfix(project, "apply")
    assert (outcome.status, outcome.out) == (0, "")
    assert outcome.err.split("\n")[1] == "Fixed 1 finding in 1 file; none remains."
    assert run(project, sys.executable, "train.py").out == "[3, 6]\n[2, 1]\n"
    fixed = contents(project)
    assert spawnfix(project, "apply").status == 0
    assert contents(project) == fixed


def test_what_remains_is_reported(project):
    write(project, {"locked.py": LOCKED})
    outcome = spawnfix(project, "apply", "--format", "json")
    report = json.loads(outcome.stdout)
    assert outcome.status == 1
    assert [[finding["code"] for finding in report[key]] for key in ("fixed", "findings")] == [["SF101"], ["SF301"]]
    assert report["changed"] == ["train.py"]


def test_one_file_is_edited_with_the_whole_projects_knowledge_from_any_directory(project, tmp_path):
    write(project, {"library.py": LIBRARY, "user.py": LIBRARY_USER})
    before = contents(project)
    assert spawnfix(tmp_path, "apply", project / "library.py").status == 0
    assert [name for name, data in contents(project).items() if data != before[name]] == ["library.py"]


@needs("git")
def test_diff_from_a_subfolder_equals_what_apply_writes(project, tmp_path):
    write(project / "sub", {**FORMS, "n.ipynb": NOTEBOOK, "locked.py": LOCKED})
    twin = shutil.copytree(project, tmp_path / "twin")
    git(project, "init")
    before = contents(project)

    outcome = spawnfix(project / "sub", "apply", "--dry-run")
    assert (outcome.status, contents(project)) == (1, before)
    assert "locked.py:" in outcome.err and b"locked.py" not in outcome.stdout

    git(project / "sub", "apply", stdin=outcome.stdout)
    spawnfix(twin / "sub", "apply")
    after = contents(project)
    assert after == contents(twin)
    assert all(after[f"sub/{name}"] != before[f"sub/{name}"] for name in [*FORMS, "n.ipynb"])


def test_no_diff_is_exit_0(project):
    write(project, {"train.py": "x = 1\n"})
    outcome = spawnfix(project, "apply", "--diff")
    assert (outcome.status, outcome.stdout) == (0, b"")


def test_read_only_file_is_a_failed_write(project):
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        pytest.skip("root may write to any file")
    (project / "train.py").chmod(stat.S_IREAD)
    outcome = spawnfix(project, "apply")
    assert (outcome.status, (project / "train.py").read_text()) == (2, TRAIN)
    assert outcome.err.startswith("error: ") and "train.py" in outcome.err


def test_line_fixes_only_that_construct_even_without_a_route(project):
    assert spawnfix(project, "apply", "train.py", "--line", "7").status == 0
    text = (project / "train.py").read_text()
    assert "lambda x: -x" not in text and "lambda x: x * size" in text


def test_column_chooses_between_two_on_a_line(project):
    write(project, {"pair.py": "pair = ['é', lambda x: x + 1, lambda x: x + 2]\n"})
    assert spawnfix(project, "apply", "pair.py", "--line", "1", "--column", "31").status == 0
    text = (project / "pair.py").read_text(encoding="utf-8")
    assert "lambda x: x + 1" in text and "lambda x: x + 2" not in text


def test_cell_and_line_fix_a_notebook(project):
    write(project, {"n.ipynb": NOTEBOOK})
    assert spawnfix(project, "apply", "n.ipynb", "--cell", "2", "--line", "2").status == 0
    assert "lambda" not in (project / "n.ipynb").read_text()


@pytest.mark.parametrize("line", ["1", "999"])
def test_line_with_nothing_to_fix_says_so(project, line):
    outcome = spawnfix(project, "apply", "train.py", "--line", line)
    assert (outcome.status, (project / "train.py").read_text()) == (2, TRAIN)
    assert "train.py" in outcome.err


def test_traceback_from_stdin_or_a_file_needs_no_route(project, tmp_path):
    write(project, {"library.py": LIBRARY})
    checked = spawnfix(project, "check", "--traceback", "-", stdin=ERROR.encode())
    assert checked.status == 1
    assert checked.out.startswith("library.py:2:12: SF101 ")

    write(tmp_path, {"error.txt": ERROR.encode("utf-16")})
    assert spawnfix(project, "apply", "--traceback", tmp_path / "error.txt").status == 0
    assert "lambda" not in (project / "library.py").read_text()
    assert (project / "train.py").read_text() == TRAIN


@pytest.mark.parametrize("name", FORMS)
def test_buffer_comes_back_as_the_file_would_be_written(project, name):
    write(project, {name: "# saved long ago\n"})
    before = contents(project)
    outcome = apply_to_buffer(project, FORMS[name], name=name)
    assert (outcome.status, contents(project)) == (0, before)

    write(project, {name: FORMS[name]})
    spawnfix(project, "apply", name)
    assert outcome.stdout == (project / name).read_bytes() != FORMS[name]


def test_buffer_of_a_file_that_was_never_saved_is_seen_by_the_project(project):
    write(project, {"user.py": LIBRARY_USER})
    outcome = apply_to_buffer(project, LIBRARY.encode(), name="library.py")
    assert outcome.status == 0
    assert "def scaler" in outcome.out and "lambda" not in outcome.out


def test_diff_of_a_buffer(project):
    outcome = apply_to_buffer(project, TRAIN.encode(), "--diff")
    assert (outcome.status, outcome.out.split("\n")[0]) == (1, "diff --git a/train.py b/train.py")


@pytest.mark.parametrize(
    ("data", "arguments", "status", "message"),
    [
        (b"x = 1\r\n\x0c", [], 0, "No findings"),
        (LOCKED.encode(), [], 1, "SF301"),
        (b"def broken(:\r\n", [], 1, "SF901"),
        (b"\xff\x00\x1a", [], 1, "SF90"),
        (TRAIN.encode(), ["--line", "1"], 2, "error:"),
        (TRAIN.encode(), ["--line", "x"], 2, "--line"),
        (TRAIN.encode(), ["--no-such-option"], 2, "--no-such-option"),
        (TRAIN.encode(), ["--select", "XX"], 2, "XX"),
        (TRAIN.encode(), ["--format", "json"], 2, "--format"),
    ],
    ids=["clean", "declined", "syntax", "binary", "no target", "bad value", "bad option", "bad code", "format"],
)
def test_buffer_comes_back_unchanged(project, data, arguments, status, message):
    outcome = apply_to_buffer(project, data, *arguments)
    assert (outcome.status, outcome.stdout) == (status, data)
    assert message in outcome.err


def test_buffer_comes_back_without_a_name_and_after_wrong_settings(project):
    assert spawnfix(project, "apply", "-", stdin=b"x = 1\n").stdout == b"x = 1\n"
    write(project, {"pyproject.toml": "[tool.spawnfix]\nscope = 1\n"})
    outcome = apply_to_buffer(project, b"x = 1\n")
    assert (outcome.status, outcome.stdout) == (2, b"x = 1\n")


def test_buffer_comes_back_from_a_broken_installation(project):
    crash = "import sys, spawnfix.cli; sys.modules['typer'] = None; spawnfix.cli.main()"
    outcome = run(project, sys.executable, "-c", crash, "apply", "-", "--stdin-filename", "a.py", stdin=b"x = 1\n")
    assert (outcome.status, outcome.stdout) == (2, b"x = 1\n")
    assert "bug in spawnfix" in outcome.err


def test_buffer_declines_a_fix_that_needs_another_file(project):
    before = contents(project)
    outcome = apply_to_buffer(project, NOTEBOOK.encode(), name="n.ipynb")
    assert (outcome.status, outcome.stdout, contents(project)) == (1, NOTEBOOK.encode(), before)
    assert "reason: " in outcome.err
