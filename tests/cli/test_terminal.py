import re

import pytest
from cli.driving import TRAIN, Terminal, contents, needs_terminal, spawnfix, without_colour, write

PROMPT = "[q]uit: "
NAMES = ["a.py", "b.py", "train.py"]
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@pytest.fixture
def three(project):
    return write(project, dict.fromkeys(NAMES, TRAIN))


def fixed(project):
    return [name for name in NAMES if contents(project)[name] != TRAIN.encode()]


def on_terminal(folder, *arguments, **variables):
    with Terminal(folder, *arguments, **variables) as terminal:
        return terminal.finish()[1]


@needs_terminal
def test_findings_are_coloured_and_read_the_same(project):
    piped = spawnfix(project, "check", FORCE_COLOR="1")
    coloured = on_terminal(project, "check", COLUMNS="20")
    assert COLOUR.search(coloured) and "\x1b" not in piped.out + piped.err
    assert without_colour(coloured).endswith(piped.out + piped.err)


@needs_terminal
@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}], ids=str)
def test_colour_can_be_turned_off(project, variables):
    shown = on_terminal(project, "apply", "--diff", **variables)
    assert "\n-        print(pool.map(lambda" in shown and not COLOUR.search(shown)


@needs_terminal
def test_diff_is_coloured(project):
    shown = on_terminal(project, "apply", "--diff")
    assert "\x1b[31m-        print(pool.map(lambda" in shown and "\x1b[32m+class " in shown


@needs_terminal
def test_page_is_rendered(project):
    shown = on_terminal(project, "explain", "SF101")
    assert "SF101" in shown and "```" not in shown and COLOUR.search(shown)


@needs_terminal
def test_large_project_shows_progress_only_on_a_terminal_and_not_when_quiet(project):
    write(project, {f"m{number}.py": f"x = {number}\n" for number in range(400)})
    shown = on_terminal(project, "check")
    assert "401/401 files" in without_colour(shown)
    assert shown.rindex("\x1b[?25h") < shown.index("SF101"), "the bar is gone, and the cursor back, before the findings"
    assert "/401" not in on_terminal(project, "check", "--quiet")
    assert "/401" not in spawnfix(project, "check").err


@needs_terminal
@pytest.mark.parametrize(
    ("keys", "expected", "status"),
    [
        (["y\n", "n\n", "Yes\n"], ["a.py", "train.py"], 1),
        (["n\n", "all\n"], ["b.py", "train.py"], 1),
        (["a\n"], NAMES, 0),
        (["y\n", "q\n"], ["a.py"], 1),
        (["what\n", "\n", "y\n", "\x04"], ["a.py"], 1),
        (["q\n"], [], 1),
    ],
    ids=["yes and no", "no and all", "all", "quit", "nonsense and Ctrl-D", "quit at once"],
)
def test_interactive(three, keys, expected, status):
    with Terminal(three, "apply", "--interactive") as terminal:
        for answer in keys:
            terminal.read(until=PROMPT)
            assert fixed(three) == []
            terminal.type(answer)
        ending, rest = terminal.finish()
    assert (ending, fixed(three)) == (status, expected)
    assert re.findall(r"^(\S+):\d+:\d+: SF101", without_colour(rest), re.M) == sorted({*NAMES} - {*expected})


@needs_terminal
def test_interactive_shows_the_route_and_the_diff_and_ctrl_c_writes_nothing(three):
    with Terminal(three, "apply", "--interactive") as terminal:
        shown = without_colour(terminal.read(until=PROMPT))
        terminal.type("y\n")
        terminal.read(until=PROMPT)
        terminal.interrupt()
        status, rest = terminal.finish()
    assert re.search(r"a.py:6:24: SF101 .*\n    a.py:6 .*\n--- a/a.py\n", shown) and "(1/3)" in shown
    assert "b.py" not in shown
    assert (status, fixed(three)) == (130, [])
    assert "Traceback" not in rest


@needs_terminal
def test_interactive_does_not_overwrite_an_edit_made_during_the_review(project):
    with Terminal(project, "apply", "--interactive") as terminal:
        terminal.read(until=PROMPT)
        write(project, {"train.py": TRAIN + "# mine\n"})
        terminal.type("y\n")
        status, _ = terminal.finish()
    assert (status, (project / "train.py").read_text()) == (2, TRAIN + "# mine\n")


def test_interactive_takes_answers_from_a_pipe(three):
    assert spawnfix(three, "apply", "--interactive", stdin=b"n\r\ny\r\n").status == 1
    assert fixed(three) == ["b.py"]


@needs_terminal
def test_ctrl_c_while_waiting_for_a_pasted_error(project):
    with Terminal(project, "check", "--traceback", "-") as terminal:
        terminal.read(until="Ctrl-D")
        terminal.interrupt()
        status, rest = terminal.finish()
    assert status == 130 and "Traceback" not in rest
