import os
import re
import sys

import pytest
from cli.driving import NOTEBOOK, contents, installed_command, needs, run, spawnfix, write

from spawnfix._version import __version__
from spawnfix.cli import main
from spawnfix.rules import RULES


@pytest.fixture
def call(project, monkeypatch, capsys):
    """Call `main` in this process, which is quicker where no real stream matters."""
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["spawnfix", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call


def test_version(project):
    outcome = spawnfix(project, "--version")
    assert (outcome.status, outcome.out) == (0, f"spawnfix {__version__}\n")


@pytest.mark.parametrize("command", ["", "check", "apply", "run", "explain"])
def test_help_has_examples(call, command):
    status, out, _ = call(*command.split(), "--help")
    assert status == 0
    assert re.search(rf"Examples:\n +spawnfix {command}", out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "frobnicate"),
        ("check missing.py", "missing.py: no such file"),
        ("check --scope wide", "escaping"),
        ("check --format xml", "sarif"),
        ("check --select E501", "E501"),
        ("check --jobs 0", "--jobs must be 1 or more"),
        ("check -", "needs --stdin-filename"),
        ("check - train.py --stdin-filename a.py", "other paths"),
        ("check --stdin-filename a.py", "needs - as the path"),
        ("check - --stdin-filename .", "folder"),
        ("check - --stdin-filename a.py --traceback -", "- cannot be used with --traceback"),
        ("check --traceback missing.txt", "missing.txt: cannot read the traceback"),
        ("apply --traceback train.py", "error: "),
        ("apply --line 6", "exactly one file"),
        ("apply train.py n.ipynb --line 6", "exactly one file"),
        ("apply train.py --line 0", "--line must be 1 or more"),
        ("apply train.py --column 3", "--column needs --line"),
        ("apply n.ipynb --cell 1", "--cell needs --line"),
        ("apply n.ipynb --line 1", "needs --cell"),
        ("apply train.py --line 6 --cell 1", "only for notebooks"),
        ("apply --diff --format json", "--dry-run cannot be used with --format"),
        ("apply --diff --interactive", "--interactive cannot be used with --dry-run"),
        ("explain SF000", "no rule 'SF000'"),
    ],
)
def test_wrong_usage_is_exit_2_with_the_cause(call, project, arguments, message):
    before = contents(write(project, {"n.ipynb": NOTEBOOK}))
    status, out, err = call(*arguments.split())
    assert (status, out, contents(project)) == (2, "", before)
    assert message in err and "Traceback" not in err


def test_empty_path_is_not_taken_for_the_working_directory(call):
    assert call("apply", "")[0] == 2


def test_explain_lists_the_rules_and_shows_a_page_by_code_or_name(call):
    assert [line.split()[0] for line in call("explain")[1].splitlines()] == list(RULES)
    rule = RULES["SF101"]
    assert call("explain", "sf101")[1].strip() == call("explain", rule.name)[1].strip() == rule.page().strip()


def test_options_after_the_program_belong_to_the_program(project):
    outcome = spawnfix(project, "run", sys.executable, "-c", "import sys; print(sys.argv[1:])", "--fix", "*.py")
    assert (outcome.status, outcome.out) == (0, "['--fix', '*.py']\n")


@needs("bash")
@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("typed", "offered"), [("ap", "apply"), ("apply --inter", "--interactive"), ("explain SF101", "SF101")]
)
def test_bash_completes(project, typed, offered):
    script = f"""
        eval "$(_SPAWNFIX_COMPLETE=source_bash "$0")"
        COMP_WORDS=(spawnfix {typed}); COMP_CWORD={len(typed.split())}
        _spawnfix_completion "$0"; echo "${{COMPREPLY[@]}}"
    """
    assert run(project, "bash", "-c", script, installed_command()).out == f"{offered}\n"
