"""`--name`, `name=` and the answer `r` choose what a new definition is called."""

import ast

import pytest
from cli.driving import write
from golden.fixtures import FIXTURES
from golden.programs import project, run
from typer.testing import CliRunner

import spawnfix
from spawnfix.cli.app import app

PROGRAM = """\
from multiprocessing import Pool

K = 0


def shifted(x):
    return x + K


def main(step):
    def odd(x):
        return x > 0 and even(x - 1)

    def even(x):
        return x == 0 or odd(x - 1)

    class Box:
        pass

    global K
    K = step
    with Pool(1) as pool:
        print(pool.map(lambda x: x.real + 1, [1]))
        print(pool.map(lambda x: x.real + 1, [2]))
        print(pool.map(lambda x: x * step, [3]))
        print(pool.map(even, [3]), pool.map(bool, [Box()]), pool.map(shifted, [1]))
        print(pool.map(lambda x: -x, [1]), pool.map(lambda x: ~x, [1]))


twice = lambda x: 2 * x

if __name__ == "__main__":
    main(5)
    print(Pool(1).map(twice, [1]))
"""


def line_of(code):
    return PROGRAM[: PROGRAM.index(code)].count("\n") + 1


def named(code, name):
    with project({"main.py": PROGRAM.encode()}) as folder:
        target = spawnfix.Location(folder / "main.py", line_of(code))
        return spawnfix.apply(folder, targets=[target], name=name, cache=False, write=False).changes[0].after.decode()


def definition(text, name):
    (found,) = (node for node in ast.parse(text).body if getattr(node, "name", "") == name)
    return ast.unparse(found)


@pytest.mark.parametrize(
    ("code", "name", "holds"),
    [
        ("lambda x: x.real", "real", "return x.real + 1"),
        ("lambda x: x * step", "Times", "__call__"),
        ("def even", "is_even", "x == 0"),
        ("def even", "even", "x == 0"),
        ("class Box", "Crate", "pass"),
        ("K = step", "set_k", "global K"),
    ],
)
def test_the_new_definition_gets_the_name(code, name, holds):
    assert holds in definition(named(code, name), name)


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("lambda x: x.real", "2x", "'2x' is not a valid Python name"),
        ("lambda x: x.real", "", "'' is not a valid Python name"),
        ("lambda x: x.real", "class", "is a keyword"),
        ("lambda x: x.real", "__f", "two underscores"),
        ("lambda x: x.real", "round", "taken by a builtin"),
        ("lambda x: x.real", "step", r"main.py: the name `step` is taken \(line 10\)"),
        ("lambda x: -x", "minus", "several fixes start here"),
        ("twice =", "double", "adds nothing to call `double`"),
    ],
)
def test_a_name_that_cannot_be_given(code, name, message):
    with pytest.raises(spawnfix.SpawnfixError, match=message):
        named(code, name)


def test_a_new_method_takes_no_name_that_an_attribute_has():
    fixture = next(each for each in FIXTURES if each.name == "closure-over-self")
    line = fixture.before["main.py"].decode().split("\n").index("        self.early = lambda x: x + self.offset") + 1
    with project(fixture.before) as folder:
        options = {"targets": [spawnfix.Location(folder / "main.py", line)], "cache": False, "write": False}
        assert b"    def shifted(self, x):" in spawnfix.apply(folder, name="shifted", **options).changes[0].after
        with pytest.raises(spawnfix.SpawnfixError, match="may be taken by an attribute"):
            spawnfix.apply(folder, name="gain", **options)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"pyproject.toml": "", "main.py": PROGRAM}))
    return lambda *arguments, **keywords: CliRunner().invoke(app, ["apply", "--no-cache", *arguments], **keywords)


def test_the_option_needs_a_line(command, tmp_path):
    assert str(command("--name", "f").exception) == "--name needs --line"
    with pytest.raises(spawnfix.SpawnfixError, match="exactly one place"):
        spawnfix.apply(tmp_path, name="f")
    assert command("main.py", "--line", str(line_of("x * step")), "--name", "Times").exit_code == 0
    assert definition((tmp_path / "main.py").read_text(), "Times")


def test_renaming_in_a_review(command, tmp_path):
    (tmp_path / "main.py").write_text(
        'from multiprocessing import Pool\nif __name__ == "__main__":\n    with Pool(1) as pool:\n'
        + "".join(f"        print(pool.map(lambda x: x + 1, [{number}]))\n" for number in range(3))
    )
    answers = ["r", "pool", "r", "first", "y", "r", "first", "r", "second", "y", "r", "third", "n"]
    done = command("-i", input="\n".join(answers) + "\n")
    assert "`pool` is taken (line 3)" in done.stderr and "`first` is taken by another fix" in done.stderr
    assert "+def third(x):" in done.stdout
    text = (tmp_path / "main.py").read_text()
    assert "map(first, [0])" in text and "map(second, [1])" in text and "third" not in text
    assert command().exit_code == 0
    assert run({"main.py": (tmp_path / "main.py").read_bytes()}, ["main.py"], "spawn").output == "[1]\n[2]\n[3]\n"
