"""The examples in README.md and docs/ are run. Each fenced block starts in a new folder with a copy of examples/.

```console        Each `$ ` line (spawnfix, python, git or cd) is run, and must print the lines under it, stdout and
                  stderr together. `...` stands for any text, and on a line of its own for any lines.
```sh             Each `spawnfix` or `cd` line is run, and must not end in a usage error. Other lines are not run.
```python before  Saved as example.py, `spawnfix apply` must turn it into the `python after` block that follows.
```json           It must parse.
"""

import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
import typer
from cli.driving import COMMAND, REPOSITORY, TIMEOUT, environment, needs_terminal, run, spawnfix, write
from cli.installing import copy_examples

from spawnfix.cli.app import app

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.M)
PROGRAMS = {"spawnfix": COMMAND, "python": [sys.executable]}


def blocks(page):
    """Each block's label, its text, and its place."""
    text = page.read_text(encoding="utf-8")
    return [
        (found[1], found[2], f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}")
        for found in FENCED.finditer(text)
    ]


def labelled(*labels):
    return [pytest.param(text, id=place) for page in PAGES for label, text, place in blocks(page) if label in labels]


class Shell:
    """Just enough of one for the manual, the same on every platform: `cd`, comments, and `<` and `>` at the end."""

    def __init__(self, folder):
        self.folder = copy_examples(folder)

    def run(self, line):
        words = shlex.split(line, comments=True)
        if words[0] == "cd":
            self.folder /= words[1]
            assert self.folder.is_dir(), line
            return 0, ""
        if words[0] == "git" and not shutil.which("git"):
            pytest.skip("needs git")
        files = {}
        while words[-2:-1] in (["<"], [">"], ["2>"]):
            *words, operator, name = words
            files[operator] = self.folder / name
        done = subprocess.run(
            [part for word in words for part in PROGRAMS.get(word, [word])],
            cwd=self.folder,
            env=environment(SPAWNFIX_CACHE_DIR=str(self.folder / ".cache"), PYTHONUNBUFFERED="1"),
            input=files["<"].read_bytes() if "<" in files else b"",
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if files.keys() - {"<"} else subprocess.STDOUT,
            timeout=TIMEOUT,
        )
        shown = b""
        for operator, data in ((">", done.stdout), ("2>", done.stderr or b"")):
            if operator in files:
                files[operator].write_bytes(data)
            else:
                shown += data
        return done.returncode, shown.decode().replace("\r\n", "\n")


def trimmed(text):
    return "".join(line.rstrip() + "\n" for line in text.rstrip().splitlines())


def as_pattern(expected):
    lines = trimmed(expected).splitlines(keepends=True)
    return "".join(
        "(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) for line in lines
    )


@pytest.mark.parametrize("session", labelled("console"))
def test_session(tmp_path, session):
    shell = Shell(tmp_path)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert steps
    for line, expected in steps:
        _, shown = shell.run(line)
        assert re.fullmatch(as_pattern(expected), trimmed(shown)), f"$ {line}\n{shown}"


@pytest.mark.parametrize(
    "script", [block for block in labelled("sh", "bash") if re.search("(?m)^spawnfix ", block.values[0])]
)
def test_commands(tmp_path, script):
    shell = Shell(tmp_path)
    for line in re.findall(r"^(?:spawnfix|cd) .*", script, re.M):
        if line != "cd spawnfix":  # the clone, which this folder stands for
            status, shown = shell.run(line)
            assert status in (0, 1) and "Usage:" not in shown, f"$ {line}\n{shown}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(first[1], second, id=first[2])
        for page in PAGES
        for first, second in itertools.pairwise([*blocks(page), ("", "", "")])
        if first[0] == "python before"
    ],
)
def test_before_and_after(tmp_path, before, after):
    outcome = spawnfix(write(tmp_path, {"example.py": before}), "apply", "--no-cache", "--unpin-fork")
    assert outcome.status == 0, outcome.out
    assert ("python after", (tmp_path / "example.py").read_text(encoding="utf-8")) == after[:2]


@pytest.mark.parametrize("text", labelled("json"))
def test_json_parses(text):
    assert json.loads(text)


def test_usage_page_has_every_option():
    page = (REPOSITORY / "docs" / "usage.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands
    options = {name for verb in ("check", "apply") for parameter in commands[verb].params for name in parameter.opts}
    assert {name for name in options if name.startswith("-") and f"`{name}" not in page} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?![a-z]+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / unquote(target)).exists()] == []


@needs_terminal
def test_screenshot_script_draws_a_real_run(tmp_path):
    shutil.copytree(REPOSITORY / "scripts", copy_examples(tmp_path) / "scripts")
    (tmp_path / "docs").mkdir()
    outcome = run(tmp_path, sys.executable, "scripts/screenshot.py")
    assert outcome.status == 0, outcome.err
    picture = (tmp_path / "docs" / "screenshot.svg").read_text(encoding="utf-8")
    assert "SF101" in picture and "Fixed" in picture and str(tmp_path) not in picture
