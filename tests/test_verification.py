"""A codemod that goes wrong never reaches the user's file, and does not stop the fixes in other files."""

import pytest

import spawnfix
from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.checks.candidates import Candidates
from spawnfix.fixes import codemods
from spawnfix.fixes.function import plan as functions

PROGRAM = """\
from multiprocessing import Process


def start(size):
    def work():
        print(size, "cm")  # the unit matters

    Process(target=work).start()
"""


@pytest.fixture
def project(tmp_path):
    for name in ("spoilt.py", "sound.py"):
        (tmp_path / name).write_bytes(PROGRAM.encode())
    return tmp_path


def spoil(monkeypatch, edit):
    """Use `edit` in place of the codemod for spoilt.py."""
    real = codemods.rewrite

    def rewrite(batch, patch):
        if batch[0].culprit.module.path.name == "spoilt.py":
            edit(patch)
        else:
            real(batch, patch)

    monkeypatch.setattr(codemods, "rewrite", rewrite)


def replacing(old, new):
    return lambda patch: patch.splice(PROGRAM.index(old), PROGRAM.index(old) + len(old), new)


def remaining_after_apply(project):
    result = spawnfix.apply(project, cache=False)
    assert (project / "spoilt.py").read_bytes() == PROGRAM.encode()
    assert [change.path.name for change in result.changes] == ["sound.py"]
    return result.remaining


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("def work():", "def work(:", "could not be read back"),
        ("def work():", "def work(a, a):", "would not compile"),
        ("  # the unit matters", "", "the comment `# the unit matters` would be lost"),
        ('"cm"', '"mm"', "the string 'cm' would change"),
        ("def start(size):", "def start():", "`size` would no longer mean the same variable"),
        ("from multiprocessing import Process", "pass", "`Process` would be undefined"),
        ("import Process", "import Process, log as print", "`print` would hide the name"),
        (".start()", ".start(), 0", "the finding would remain"),
    ],
)
def test_a_wrong_edit_is_declined(project, monkeypatch, old, new, fault):
    spoil(monkeypatch, replacing(old, new))
    (finding,) = remaining_after_apply(project)
    assert not finding.fixable
    assert fault in finding.reason


def test_a_crash_in_a_codemod_names_the_file(project, monkeypatch):
    spoil(monkeypatch, lambda patch: {}["missing"])
    crashes = [finding for finding in remaining_after_apply(project) if finding.code == "SF990"]
    assert [(finding.location.path.name, "KeyError" in finding.message) for finding in crashes] == [("spoilt.py", True)]


@pytest.mark.parametrize(("stage", "name"), [(functions, "plan"), (codemods, "rewrite")])
def test_a_crash_in_one_fix_costs_no_other_in_the_same_file(tmp_path, monkeypatch, stage, name):
    def crash_on_def(*arguments):
        culprit = arguments[1] if stage is functions else arguments[0][0].culprit
        return {}["missing"] if culprit.code == "SF102" else real(*arguments)

    real = getattr(stage, name)
    monkeypatch.setattr(stage, name, crash_on_def)
    (tmp_path / "main.py").write_text(PROGRAM + "    Process(target=lambda: 1).start()\n")
    result = spawnfix.apply(tmp_path, cache=False)
    assert [finding.code for finding in result.fixed] == ["SF101"]
    declined, crash = result.remaining
    assert (declined.code, declined.fixable, crash.code, crash.location) == ("SF102", False, "SF990", declined.location)


@pytest.mark.parametrize("line", [None, 5])
def test_a_crash_of_the_whole_search_is_a_finding(project, monkeypatch, line):
    monkeypatch.setattr(Analysis, "culprits", property(lambda self: {}["missing"]))
    result = spawnfix.apply(project, cache=False, targets=line and [spawnfix.Location(project / "sound.py", line)])
    assert ([finding.code for finding in result.remaining], result.changes) == (["SF990"], ())


def test_a_crash_in_the_analysis_names_the_file(project, monkeypatch):
    real = Candidates.of
    monkeypatch.setattr(
        Candidates, "of", lambda self, module: {}["missing"] if module.path.name == "spoilt.py" else real(self, module)
    )
    (finding,) = remaining_after_apply(project)
    assert (finding.code, finding.location.path.name) == ("SF990", "spoilt.py")


def test_a_draft_that_is_thrown_away_takes_no_name_from_the_next(project, monkeypatch):
    spoil(monkeypatch, replacing('"cm"', '"mm"'))
    (project / "sound.py").write_bytes(PROGRAM.replace("target=work", "target=lambda: print(1)").encode())
    remaining_after_apply(project)
    assert "def _print_result():" in (project / "sound.py").read_text()
