import os
from pathlib import Path

import pytest

from spawnfix.report import summary
from spawnfix.report.spans import plain
from spawnfix.report.text import format_finding
from spawnfix.results import Change, Finding, Location, Result, Step

CWD = Path(os.path.abspath("/project"))
FIXABLE = Finding("SF101", "lambda", Location(CWD / "a.py", 1, 1), fixable=True)
DECLINED = Finding("SF301", "lock", Location(CWD / "a.py", 2, 1))
CHANGE = Change(CWD / "a.py", b"old", b"new")


def test_route_is_aligned_under_the_first_line():
    train = CWD / "train.py"
    route = (Step(Location(train, 86, 3), "kept by CIFAR10(transform=...)"), Step(Location(train, 104), "pickled"))
    finding = Finding("SF101", "lambda cannot be pickled", Location(train, 77, 31), route, fixable=True)
    assert format_finding(finding, CWD) == (
        "train.py:77:31: SF101 lambda cannot be pickled [fixable]\n"
        "    train.py:86   kept by CIFAR10(transform=...)\n"
        "    train.py:104  pickled"
    )


def test_reason_and_remedy_stay_indented():
    finding = Finding("SF102", "m", Location(CWD / "a.py", 1, 2), reason="why", remedy="write:\n  def f(): ...\n")
    assert format_finding(finding, CWD).split("\n") == [
        "a.py:1:2: SF102 m",
        "    reason: why",
        "    remedy: write:",
        "              def f(): ...",
    ]


def test_notebook_places_name_the_cell():
    notebook = CWD / "n.ipynb"
    finding = Finding("SF203", "m", Location(notebook, 2, 5, cell=3), (Step(Location(notebook, 1, cell=4), "sent"),))
    assert format_finding(finding, CWD) == "n.ipynb:cell 3:2:5: SF203 m\n    n.ipynb:cell 4:1  sent"


@pytest.mark.parametrize(
    ("cwd", "shown"),
    [
        (CWD, "my pkg/é.py"),
        (CWD / "other", "../my pkg/é.py"),
        (None, f"{CWD.drive}/project/my pkg/é.py"),
        pytest.param(
            Path("Q:/"),
            f"{CWD.drive}/project/my pkg/é.py",
            marks=pytest.mark.skipif(os.name != "nt", reason="needs drive letters"),
        ),
    ],
)
def test_paths_have_forward_slashes_and_a_whole_line_has_column_one(cwd, shown):
    assert format_finding(Finding("SF901", "m", Location(CWD / "my pkg" / "é.py", 4)), cwd) == f"{shown}:4:1: SF901 m"


def test_odd_characters_neither_break_the_line_nor_steer_the_terminal():
    finding = Finding("SF101", "[b]\x1b[2J\u2028\udcff\r", Location(CWD / "a\nb.py", 1, 1))
    assert format_finding(finding, CWD) == r"a\nb.py:1:1: SF101 [b]\x1b[2J\u2028\udcff\r"


@pytest.mark.parametrize(
    ("spans", "headline", "next_step"),
    [
        (summary.after_check(Result(), 0), "No Python files or notebooks were found.", None),
        (summary.after_check(Result(), 1), "No findings in 1 file checked.", None),
        (
            summary.after_check(
                Result(
                    (),
                    (
                        FIXABLE,
                        DECLINED,
                    ),
                ),
                3,
            ),
            "2 findings in 3 files checked, 1 fixable.",
            "spawnfix apply",
        ),
        (
            summary.after_check(Result((), (DECLINED,)), 3),
            "1 finding in 3 files checked, to fix by hand.",
            "explain SF301",
        ),
        (summary.after_apply(Result(), 2), "No findings in 2 files checked.", None),
        (summary.after_apply(Result((), (DECLINED,)), 2), "Fixed nothing; 1 remains.", "explain SF301"),
        (
            summary.after_apply(Result((FIXABLE,), (), (CHANGE,)), 2),
            "Fixed 1 finding in 1 file; none remains.",
            "spawnfix run",
        ),
        (
            summary.after_apply(Result((FIXABLE,), (), (CHANGE,)), 2, targeted=True),
            "Fixed 1 finding in 1 file.",
            "spawnfix check",
        ),
        (
            summary.after_apply(Result((FIXABLE,), (DECLINED,), (CHANGE,)), 2, dry_run=True),
            "Would fix 1 finding in 1 file; 1 would remain.",
            "without `--dry-run`",
        ),
    ],
)
def test_summary(spans, headline, next_step):
    first, *rest = plain(spans).splitlines()
    assert first == headline
    assert [next_step in line for line in rest] == ([True] if next_step else [])
