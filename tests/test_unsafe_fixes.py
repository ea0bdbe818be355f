"""A fix that rests on an assumption says so, and is made only on request. What was not looked at becomes a note."""

import ast
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import spawnfix
from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.evidence import Evidence, Gap, GapKind
from spawnfix.cli.app import app
from spawnfix.fixes.function import plan as functions

PROGRAM = """\
from multiprocessing import Pool


def main():
    with Pool(2) as pool:
        print(pool.map(lambda x: x + 1, [1]))
        print(pool.map(lambda doubtful: doubtful * 2, [2]))


if __name__ == "__main__":
    main()
"""
CHAIN = """\
from multiprocessing import Pool


def main():
    inner = lambda doubtful: doubtful * 2
    with Pool(2) as pool:
        print(pool.map(lambda x: inner(x), [1]))
"""


@pytest.fixture
def program(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "main.py").write_text(PROGRAM)
    return (tmp_path / "main.py").resolve()


def command(*arguments, typed=""):
    return CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)


def is_doubtful(culprit):
    return isinstance(culprit.node, ast.Lambda) and culprit.node.args.args[0].arg == "doubtful"


def after_planning(monkeypatch, change):
    real = functions.plan

    def plan(queries, culprit):
        made = real(queries, culprit)
        if is_doubtful(culprit):
            change(queries, made)
        return made

    monkeypatch.setattr(functions, "plan", plan)


def after_search(monkeypatch, change):
    real = Analysis.__init__

    def start(self, *arguments, **keywords):
        real(self, *arguments, **keywords)
        change(self, self.culprits)

    monkeypatch.setattr(Analysis, "__init__", start)


def stated(monkeypatch):
    after_planning(monkeypatch, lambda queries, plan: setattr(plan, "assumes", "the moon is full"))
    return "the moon is full"


def cut_short(monkeypatch):
    def add_gap(queries, plan):
        queries._analysis.program.ledger.add(Gap(GapKind.CUT_SHORT, "a search stopped", plan.culprit.node))

    after_planning(monkeypatch, add_gap)
    return "nothing that bears on this fix was missed, though a search stopped (main.py:7)"


def cut_short_twice(monkeypatch):
    def add_gaps(queries, plan):
        for text in ("a search stopped", "another stopped"):
            queries._analysis.program.ledger.add(Gap(GapKind.CUT_SHORT, text, plan.culprit.node))

    after_planning(monkeypatch, add_gaps)
    return "nothing that bears on this fix was missed, though a search stopped (main.py:7), among at least 2 gaps"


def guessed(monkeypatch):
    def guess(analysis, culprits):
        for culprit in filter(is_doubtful, culprits):
            culprit.evidence = Evidence.GUESSED

    after_search(monkeypatch, guess)
    return "it does reach a worker, which the route only guesses"


@pytest.mark.parametrize("cause", [stated, cut_short, cut_short_twice, guessed])
def test_an_unsafe_fix_is_made_only_on_request(program, monkeypatch, cause):
    assumption = cause(monkeypatch)
    safe, unsafe = spawnfix.check(".")
    assert (safe.fixable, safe.assumes, unsafe.fixable, unsafe.assumes) == (True, "", False, assumption)
    assert ("may be sent" in unsafe.message) == (cause is guessed)
    plain = spawnfix.apply(".", write=False)
    assert (plain.fixed, len(plain.remaining)) == ((safe,), 1)
    assert b"lambda doubtful" in plain.changes[0].after
    assert spawnfix.apply(".", unsafe_fixes=True).fixed == (safe, replace(unsafe, fixable=True))
    assert "lambda" not in program.read_text()


@pytest.mark.parametrize("cause", [stated, cut_short, guessed])
def test_pointing_at_a_construct_settles_only_a_guess(program, monkeypatch, cause):
    cause(monkeypatch)
    assert bool(spawnfix.apply(".", targets=[spawnfix.Location(program, 7)]).changes) == (cause is guessed)


@pytest.mark.parametrize("cause", [stated, guessed])
def test_a_traceback_settles_only_a_guess(program, monkeypatch, cause):
    cause(monkeypatch)
    program.write_text(PROGRAM.replace("lambda x: x + 1", "abs"))
    error = "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'"
    assert command("apply", "--traceback", "-", typed=error).exit_code == (cause is stated)
    if cause is stated:
        assert command("apply", "--traceback", "-", "--unsafe-fixes", typed=error).exit_code == 0
    assert "lambda" not in program.read_text()


def test_a_fix_is_as_unsafe_as_one_that_it_needs(program, monkeypatch):
    assumption = stated(monkeypatch)
    program.write_text(CHAIN)
    result = spawnfix.apply(".")
    assert (result.changes, [finding.assumes for finding in result.remaining]) == ((), [assumption] * 2)


def test_the_setting_and_the_flags(program, monkeypatch):
    stated(monkeypatch)
    shown = command("check")
    assert "[unsafe fix]\n" in shown.stdout and "    assumes: the moon is full\n" in shown.stdout
    assert "2 findings in 1 file checked, 1 fixable, 1 more fixable with `--unsafe-fixes`." in shown.stderr
    program.with_name("pyproject.toml").write_text("[tool.spawnfix]\nunsafe_fixes = true\n")
    assert "; 1 remains, 1 fixable with `--unsafe-fixes`." in command("apply", "--no-unsafe-fixes").stderr
    made = command("apply")
    assert made.exit_code == 0 and ": the moon is full\nFixed 1 finding in 1 file; none remains." in made.stderr
    program.with_name("pyproject.toml").write_text("[tool.spawnfix]\nunsafe_fixes = 'no'\n")
    with pytest.raises(spawnfix.SpawnfixError, match="'unsafe_fixes' must be true or false"):
        spawnfix.check(".")


def test_json_and_sarif_carry_the_assumption(program, monkeypatch):
    assumption = stated(monkeypatch)
    findings = json.loads(command("check", "--format", "json").stdout)["findings"]
    assert [(each["fixable"], each["assumes"]) for each in findings] == [(True, None), (False, assumption)]
    result = json.loads(command("check", "--format", "sarif").stdout)["runs"][0]["results"][1]
    assert result["properties"] == {"fixable": False, "assumes": assumption}


@pytest.mark.parametrize(
    ("typed", "left"), [("n\ny\n", "lambda x"), ("y\nn\n", "lambda doubtful"), ("a\n", "lambda doubtful")]
)
def test_interactive_asks_about_an_unsafe_fix_and_all_leaves_it(program, monkeypatch, typed, left):
    stated(monkeypatch)
    shown = command("apply", "-i", typed=typed)
    assert (program.read_text().count("lambda"), left in program.read_text()) == (1, True)
    assert ("(2/2) Make this unsafe fix?" in shown.stderr) == (typed != "a\n")


@pytest.fixture
def gaps(program, monkeypatch):
    def add(analysis, culprits):
        for line in (5, 4, 3, 2, 1, 1):
            analysis.gaps.append(Gap(GapKind.CUT_SHORT, "a search stopped", spawnfix.Location(program, line, 1)))

    after_search(monkeypatch, add)
    return spawnfix.Note("cut-short", "a search stopped", tuple(spawnfix.Location(program, n, 1) for n in range(1, 6)))


def test_a_summary_with_a_note_never_says_just_that_all_is_well(program, gaps):
    note = "Note: a search stopped: main.py:1, main.py:2, main.py:3 and 2 more\n"
    caveat = ", but not all was looked at (1 note above).\n"
    for name, headline in [
        ("apply", "Fixed 2 findings in 1 file; none remains"),
        ("check", "No findings in 1 file checked"),
    ]:
        shown = command(name)
        assert (shown.exit_code, shown.stdout) == (0, "")
        assert note + headline + caveat in shown.stderr


def test_every_format_has_the_notes(program, gaps):
    (note,) = json.loads(command("check", "--format", "json").stdout)["notes"]
    assert (note["kind"], note["text"], len(note["places"])) == ("cut-short", "a search stopped", 5)
    (invocation,) = json.loads(command("check", "--format", "sarif").stdout)["runs"][0]["invocations"]
    assert [len(each["locations"]) for each in invocation["toolExecutionNotifications"]] == [5]
    assert command("check", "--format", "github").stdout.splitlines()[-1].startswith("::notice title=spawnfix note,")


def test_the_cache_keeps_the_notes(program, gaps, monkeypatch):
    program.write_text("pass\n" * 5)
    assert spawnfix.apply(".") == spawnfix.Result(notes=(gaps,))
    monkeypatch.setattr(Analysis, "__init__", None)
    assert spawnfix.apply(".") == spawnfix.Result(notes=(gaps,))


def test_a_file_that_is_not_read_may_look_at_a_returned_closure(program):
    program.write_text(
        "from multiprocessing import Process\n\n\n"
        "def scaler(k):\n    def scale(x):\n        return x * k\n\n    return scale\n\n\n"
        "def main():\n    Process(target=scaler(2), args=(1,)).start()\n"
    )
    assert [each.fixable for each in spawnfix.check(program)] == [True]
    program.with_name("report.py").write_text("from main import scaler\nprint scaler(2).__name__\n")
    (finding,) = spawnfix.check(program)
    assert not finding.fixable
    assert "report.py" in finding.assumes


SHARED_LAUNCH = "from multiprocessing import Process\n\n\ndef start(task):\n    Process(target=task).start()\n"
SCRIPT = """\
import decimal
from launcher import start


def main():
    {setting}
    start(lambda: print(decimal.Decimal(1) / 3))


if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("imports", ["", "import patching\n"])
def test_a_silent_finding_holds_back_the_scripts_that_may_run_its_code(tmp_path, imports):
    (tmp_path / "launcher.py").write_text(SHARED_LAUNCH)
    (tmp_path / "patching.py").write_text(SCRIPT.format(setting="decimal.Decimal = float"))
    (tmp_path / "plain.py").write_text(imports + SCRIPT.format(setting="pass"))
    found = spawnfix.check(tmp_path, cache=False)
    lambdas = {each.location.path.stem: each for each in found if each.code == "SF101"}
    assert "SF403" in lambdas["patching"].assumes
    assert ("SF403" in lambdas["plain"].assumes) == bool(imports)


@pytest.mark.parametrize("keyword", ["target_transform", "hook"])
def test_an_unknown_dataset_may_need_a_function_whatever_the_keyword(tmp_path, keyword):
    (tmp_path / "main.py").write_text(
        "import elsewhere\nfrom torch.utils.data import DataLoader\n\n\ndef load(size):\n"
        f"    return DataLoader(elsewhere.Birds({keyword}=lambda x: x / size), num_workers=2)\n"
    )
    assert [finding.fixable for finding in spawnfix.check(tmp_path, cache=False)] == [False]


def test_an_item_of_a_defaultdict_is_not_the_class_that_makes_it(tmp_path):
    grouping = "    groups = defaultdict(list)\n    groups[0].append(1)\n    del groups[0][:]\n    with Pool"
    text = "from collections import defaultdict\n" + PROGRAM.replace("    with Pool", grouping).replace(
        "x + 1", "len([x])"
    )
    (tmp_path / "main.py").write_text(text + "\n\nif __name__ == '__main__':\n    main()\n")
    assert [finding.assumes for finding in spawnfix.check(tmp_path, cache=False)] == ["", ""]
