import json
import os
import subprocess
import sys

import pytest
from cli.driving import (
    COMMAND,
    LIBRARY,
    LIBRARY_USER,
    LOCKED,
    NOTEBOOK,
    TIMEOUT,
    TRAIN,
    TRAIN_FINDING,
    contents,
    environment,
    run,
    spawnfix,
    write,
)


def codes(folder, *arguments):
    report = json.loads(spawnfix(folder, "check", "--format", "json", *arguments).stdout)
    return [finding["code"] for finding in report["findings"]]


def test_findings_go_to_stdout_and_the_summary_to_stderr(project):
    before = contents(project)
    outcome = spawnfix(project, "check")
    first, *route = outcome.out.splitlines()
    assert outcome.status == 1
    assert first.startswith(f"train.py:{TRAIN_FINDING}") and first.endswith(" [fixable]")
    assert route and all(line.startswith("    train.py:") for line in route)
    assert outcome.err.startswith("1 finding in 1 file checked, 1 fixable.\nNext: ")
    assert contents(project) == before


def test_clean_and_quiet_prints_nothing(project):
    write(project, {"train.py": "print(sorted([1], key=lambda x: x))\n"})
    outcome = spawnfix(project, "check", "--quiet")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, b"", b"")


def test_unparsable_file_is_a_finding_and_the_rest_goes_on(project):
    write(project, {"old.py": "print 'two'\n"})
    assert codes(project) == ["SF901", "SF101"]


def test_paths_are_relative_to_the_working_directory(project):
    outcome = spawnfix(project.parent, "check", project / "train.py")
    assert outcome.out.startswith(f"mon café/train.py:{TRAIN_FINDING}")


def test_notebook_finding_names_its_cell(project):
    write(project, {"n.ipynb": NOTEBOOK})
    assert spawnfix(project, "check", "n.ipynb").out.startswith("n.ipynb:cell 2:2:20: SF")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["SF301", "SF101"]),
        (["--select", "sf1"], ["SF101"]),
        (["--select", "SF101,SF3", "--select", "SF4"], ["SF301", "SF101"]),
        (["--ignore", "SF101"], ["SF301"]),
        (["--exclude", "lock*.py"], ["SF101"]),
    ],
)
def test_choosing_what_is_reported(project, arguments, expected):
    write(project, {"locked.py": LOCKED})
    assert codes(project, *arguments) == expected


def test_scope_escaping_takes_a_lambda_that_reaches_no_worker(project):
    write(project, {"library.py": LIBRARY})
    assert codes(project, "library.py") == []
    assert codes(project, "library.py", "--scope", "escaping") == ["SF101"]


def test_jobs_and_cache_do_not_change_the_output(project, tmp_path):
    write(project, {"library.py": LIBRARY, "user.py": LIBRARY_USER})
    uncached = spawnfix(project, "check", "--no-cache", "--jobs", "2")
    assert not (tmp_path / "cache").exists()
    assert spawnfix(project, "check", "--jobs", "1") == uncached
    assert (tmp_path / "cache").exists()


def test_unsaved_buffer_is_checked_in_place_of_the_file(project):
    outcome = spawnfix(project, "check", "-", "--stdin-filename", "train.py", stdin=b"\n" + TRAIN.encode())
    assert outcome.out.startswith("train.py:7:24: SF101 ")


def test_sarif_is_all_that_stdout_holds(project):
    outcome = spawnfix(project, "check", "--format", "sarif")
    [result] = json.loads(outcome.stdout)["runs"][0]["results"]
    assert (outcome.status, result["ruleId"], len(result["codeFlows"])) == (1, "SF101", 1)


def test_github_names_files_from_the_top_of_the_checkout(project):
    outcome = spawnfix(project, "check", "--format", "github", GITHUB_WORKSPACE=str(project.parent))
    assert outcome.out.startswith("::error title=spawnfix SF101,file=mon café/train.py,line=6,col=24::")


def test_name_that_a_code_page_cannot_spell(project):
    write(project, {"é数.py": TRAIN})
    assert spawnfix(project, "check", "é数.py").out.startswith("é数.py:6:")
    assert spawnfix(project, "check", "é数.py", PYTHONIOENCODING="cp1252").stdout.startswith(b"\xe9\\u6570.py:6:")


@pytest.mark.skipif(os.name != "nt", reason="other shells expand patterns themselves")
def test_windows_wildcards_backslashes_and_letter_case(project):
    write(project, {"pkg/a.py": TRAIN})
    assert spawnfix(project, "check", r".\pkg\*.py").out.startswith("pkg/a.py:6:")
    assert spawnfix(project, "check", str(project / "train.py").lower()).out.startswith("train.py:6:")


def test_modules_of_the_project_are_not_imported_in_place_of_ours(project):
    write(project, dict.fromkeys(["typer.py", "dataclasses.py", "platformdirs.py"], "raise SystemExit(77)\n"))
    assert spawnfix(project, "check").status == 1


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["check"], {"libcst", "rich"}), (["--version"], {"libcst", "rich", "spawnfix.engine", "spawnfix.project"})],
)
def test_heavy_modules_are_not_imported(project, arguments, unwanted):
    lines = run(project, sys.executable, "-X", "importtime", *COMMAND[1:], *arguments).err.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.parametrize("arguments", [["check"], ["apply", "--diff"], ["check", "--format", "json"]], ids=" ".join)
def test_closed_pipe_is_no_error(project, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stdout:
        options = {"cwd": project, "env": environment(), "timeout": TIMEOUT}
        done = subprocess.run([*COMMAND, *arguments, "--quiet"], stdout=stdout, stderr=subprocess.PIPE, **options)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_under_stdout_is_an_error(project):
    outcome = run(project, "sh", "-c", '"$@" >/dev/full', "sh", *COMMAND, "check")
    assert (outcome.status, outcome.err) == (2, "error: cannot write the output: No space left on device\n")


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_runs_with_no_streams_at_all(project):
    write(project, {"train.py": ""})
    assert run(project, "sh", "-c", '"$@" <&- >&- 2>&-', "sh", *COMMAND, "check").status == 0
