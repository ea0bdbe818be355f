"""Findings are grouped by launch, and the summary says no more about a launch than is known."""

import json

import pytest
from cli.driving import write
from typer.testing import CliRunner

from spawnfix.cli.app import app

PROGRAM = """\
from multiprocessing import Pool, Process
from threading import Lock


def main():
    pool = Pool(2)
    double = lambda x: x * 2
    Process(target=print, args=(Lock(),)).start()
    pool.map(lambda x: x + 1, [1])
    Process(target=double, args=(1,)).start()
    pool.map(double, [1])
    pool.map(lambda x: x - 1, [1])
"""
LONG_WAY = "from multiprocessing import Pool\n\ndef step0(f):\n    Pool(2).map(f, [1])\n" + "".join(
    f"def step{number}(f):\n    step{number - 1}({'f' if number < 9 else 'lambda x: x'})\n" for number in range(1, 10)
)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(write(tmp_path / "work", {"pyproject.toml": ""}))

    def invoke(text, *arguments):
        write(tmp_path / "work", {"a.py": text})
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke


def outline(report):
    return [line.partition(": ")[0] for line in report.splitlines() if line[:1].strip()]


def test_findings_stand_under_the_launches_that_they_reach(command):
    report = command(PROGRAM, "check").stdout
    assert outline(report) == [
        *("For Pool() at a.py:6; Process() at a.py:10", "a.py:7:14"),
        *("For Process() at a.py:8", "a.py:8:33"),
        *("For Pool() at a.py:6", "a.py:9:14", "a.py:12:14"),
    ]
    assert command(PROGRAM, "check").stdout == report, "the cache keeps the launches"
    findings = json.loads(command(PROGRAM, "check", "--format", "json").stdout)["findings"]
    assert [finding["line"] for finding in findings] == [7, 8, 9, 12]


def test_one_group_needs_no_heading_and_findings_without_a_launch_come_last(command):
    assert outline(command(LONG_WAY, "check").stdout) == ["a.py:22:11"]
    report = command(f"import pickle; pickle.dumps(lambda: 0)\n{LONG_WAY}", "check").stdout
    assert outline(report) == ["For Pool() at a.py:5", "a.py:23:11", "For no known launch", "a.py:1:29"]


def test_a_long_route_is_folded_to_its_ends(command):
    folded, whole = (command(LONG_WAY, "check", *flag).stdout.splitlines() for flag in ([], ["--verbose"]))
    assert folded[:3] + folded[4:] == whole[:3] + whole[-3:]
    assert folded[3].split()[:4] == ["...", str(len(whole) - 6), "more", "steps,"]


def lines_of(text, *calls):
    return [number for number, line in enumerate(text.splitlines(), 1) for call in calls if call in line]


def test_the_summary_names_the_launches_at_their_new_places(command):
    done = command(PROGRAM, "apply")
    with open("a.py") as file:
        pool, locked, other = lines_of(file.read(), "Pool(2)", "Process(")
    assert done.stderr.splitlines()[:2] == [
        f"Nothing found in the way of Pool() at a.py:{pool}; Process() at a.py:{other}.",
        f"Findings remain for Process() at a.py:{locked}.",
    ]


def test_a_finding_that_is_left_out_still_stands_in_the_way(command):
    summary = command(PROGRAM, "apply", "--ignore", "SF301").stderr
    assert summary.partition("\n")[0].count("a.py:") == 2 and "Findings remain" not in summary


def test_nothing_is_claimed_after_a_look_at_one_line(command):
    assert "Nothing found" not in command(LONG_WAY, "apply", "a.py", "--line", "22").stderr
