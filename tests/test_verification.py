"""A codemod that goes wrong never reaches the user's file, and does not stop the fixes in other files."""

import re

import pytest

import spawnfix
from spawnfix.analysis.analysis import Search
from spawnfix.analysis.checks.candidates import Candidates
from spawnfix.analysis.processes.routes import Crossing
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
        ("(size):", "():", "`size` would no longer mean the same variable"),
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


HEADER = """\
import math
from functools import partial
from multiprocessing import Pool, Process

SCALE = 2
low = high = rate = 0


"""
FORMS = {
    "function": """\
def main():
    import os

    Pool().map(lambda x, y: os.sep + str(x - y * SCALE), [])
    Pool().map(lambda x, y: math.e, [])
""",
    "partial": """\
def main(low, high, rate):
    def clip(x):
        return low - high * x

    Pool().map(clip, [])
    Pool().map(lambda x, rate=rate: x * rate, [])
""",
    "recursion": """\
def main(low, high):
    def walk(x):
        return walk(x - low) if x else high

    Pool().map(walk, [])
""",
    "args": """\
def main(low, high):
    def work(x):
        print(low - high * x)

    Process(target=work, args=(1,)).start()
""",
    "callable class": """\
def main(low, high):
    Pool().map(lambda x: low - high * x, [])
""",
    "shared class": """\
def main(low, high):
    Pool().map(lambda x: low * x, [1])


def other(low, high):
    Pool().map(lambda x: low * x, [2])
""",
    "prologue": """\
def main(low, high, rate):
    step = lambda x, rate=rate + 1: [low - high * y * rate for y in x]
    step.tag = "only a class can keep this"
    Pool().map(step, [])
""",
    "local class": """\
def main(low, high):
    class Range:
        def __init__(self, x):
            self.x = x

        def width(self):
            return (high - low) * self.x

    Pool().map(print, [Range(1), Range(2)])
""",
    "extraction": """\
def root(x):
    return math.sqrt(x) * SCALE


def square(x):
    return x * x


if __name__ == "__main__":
    Pool().map(root, [])
    Pool().map(square, [])
""",
}
SLIPS = [
    ("function", r"\(x, y\)", "(y, x)"),
    ("function", "x - y", "y - x"),
    ("function", "import os", "import sys as os"),
    ("function", "    import os\n", ""),
    ("function", r"\(x, y\):", "(x, y, SCALE=1):"),
    ("function", "math.e", "math.pi"),
    ("partial", "clip, low, high", "clip, high, low"),
    ("partial", "clip, low, high", "clip, low"),
    ("partial", "clip, low, high", "clip, low, high, high"),
    ("partial", r"\(low, high, x", "(high, low, x"),
    ("partial", r"\(low, high, x", "(low, x"),
    ("partial", "rate=rate", "rate=low"),
    ("partial", ", rate=rate", ""),
    ("recursion", r"walk\(low, high, x - low", "walk(high, low, x - low"),
    ("recursion", r"walk\(low, high, x - low", "walk(low, x - low"),
    ("args", "^low, high, $", "high, low, "),
    ("args", "^low, high, $", "low, "),
    ("args", "^low, high, $", "1, low, high, "),
    ("args", r"\(low, high, x", "(x, low, high"),
    ("callable class", r"^(_\w+)\(low, high\)", r"\1(high, low)"),
    ("callable class", r"^(_\w+)\(low, high\)", r"\1(low)"),
    ("callable class", r"^(_\w+)\(low, high\)", "print"),
    ("callable class", r"\(self, low, high\)", "(self, high, low)"),
    ("callable class", "(self._?low) = low", r"\1 = high"),
    ("callable class", "self._?high = high", "pass"),
    ("callable class", "(self._?)high = high", r"\1low = high"),
    ("callable class", "- self._?high", "- high"),
    ("callable class", r"\(self, x\)", "(self, low, x)"),
    ("shared class", r"^(_\w+)\(low\)", r"\1(high)"),
    ("prologue", "low = (self._?)low", r"low = \1high"),
    ("prologue", "high = self._?high", "pass"),
    ("prologue", "high = (self._?high)", r"high = x = \1"),
    ("prologue", "rate = (self._?)rate", r"rate = \1low"),
    ("local class", "^(low|high), (low|high), $", r"\2, \1, "),
    ("local class", "^(low|high), (low|high), $", r"\1, "),
    ("local class", "self._low = low", "self._low = high"),
    ("local class", "self._low = low", "self.x = low"),
    ("local class", "- self._low", "- self._high"),
    ("local class", "- self._low", "- low"),
    ("extraction", "import math", "import cmath as math"),
    ("extraction", "import math", "pass"),
    ("extraction", "SCALE = 2", "SCALE = 3"),
    ("extraction", "SCALE = 2", "pass"),
    ("extraction", "root, square", "root as square, square as root"),
    ("extraction", "x [*] x", "x * SCALE"),
]
"""A pattern for text that the real codemod writes, and what is put for it."""


def apply_form(folder, form):
    name = "__main__.py" if form == "extraction" else "main.py"
    (folder / name).write_text(HEADER + FORMS[form])
    return spawnfix.apply(folder, cache=False, write=False)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_passes_when_it_is_right(tmp_path, form):
    result = apply_form(tmp_path, form)
    assert result.fixed and not result.remaining


@pytest.mark.parametrize(("form", "pattern", "wrong"), SLIPS)
def test_a_name_that_would_mean_something_else_is_caught(tmp_path, monkeypatch, form, pattern, wrong):
    real, slips = codemods.rewrite, []

    def slip(text):
        new, count = re.subn(pattern, wrong, text)
        slips.append(count)
        return new

    def rewrite(batch, patch):
        real(batch, patch)
        patch.splices = [splice._replace(text=slip(splice.text)) for splice in patch.splices]
        patch.hoists = [(statement, slip(code)) for statement, code in patch.hoists]
        patch.created = {path: slip(text) for path, text in patch.created.items()}

    monkeypatch.setattr(codemods, "rewrite", rewrite)
    reasons = [finding.reason for finding in apply_form(tmp_path, form).remaining]
    assert any(slips), "the codemod no longer writes this text"
    assert any(reason.startswith("the edit failed verification") for reason in reasons)
    assert not any("compile" in reason or "read back" in reason for reason in reasons)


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
    monkeypatch.setattr(Search, "culprits", property(lambda self: {}["missing"]))
    result = spawnfix.apply(project, cache=False, targets=line and [spawnfix.Location(project / "sound.py", line)])
    assert ([finding.code for finding in result.remaining], result.changes) == (["SF990"], ())


def test_a_crash_in_telling_a_route_leaves_the_finding(project, monkeypatch):
    monkeypatch.setattr(Crossing, "steps", lambda self: {}["missing"])
    assert [finding.code for finding in spawnfix.check(project / "sound.py", cache=False)] == ["SF990", "SF102"]


def test_a_crash_in_the_analysis_names_the_file(project, monkeypatch):
    real = Candidates.of
    monkeypatch.setattr(
        Candidates, "of", lambda self, module: {}["missing"] if module.path.name == "spoilt.py" else real(self, module)
    )
    (finding,) = remaining_after_apply(project)
    assert (finding.code, finding.location.path.name) == ("SF990", "spoilt.py")


def test_a_draft_that_is_thrown_away_takes_no_name_from_the_next(project, monkeypatch):
    spoil(monkeypatch, replacing('"cm"', '"mm"'))
    (project / "sound.py").write_bytes(PROGRAM.replace("target=work", "target=lambda: print(abs(1))").encode())
    remaining_after_apply(project)
    assert "def _print_abs():" in (project / "sound.py").read_text()


def test_a_definition_may_not_take_top_level_code_for_its_body(tmp_path, monkeypatch):
    text = PROGRAM + "\n\nif __name__ == '__main__':\n    size = 2\n    start(size)\n"
    (tmp_path / "spoilt.py").write_bytes(text.encode())
    spoil(monkeypatch, lambda patch: patch.insert(text.index("    start(size)"), "def _new():\n"))
    (finding,) = spawnfix.apply(tmp_path, cache=False).remaining
    assert "line 13 would end up inside a definition" in finding.reason
