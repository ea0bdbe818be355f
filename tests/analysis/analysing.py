"""Runs the analysis alone over a small project that is given as text."""

import re
import textwrap
from pathlib import Path

from spawnfix.analysis.analysis import Analysis
from spawnfix.engine import Session
from spawnfix.project.loading import load_workspace


def programs(folder="programs"):
    """The folder's texts, by title. A line `=== title` starts one; the text above the first is put before each."""
    found = {}
    for file in sorted(Path(__file__).with_name(folder).glob("*.txt")):
        prelude, *parts = re.split(r"^=== (.+)\n", file.read_text(encoding="utf-8"), flags=re.M)
        for title, text in zip(parts[::2], parts[1::2], strict=True):
            assert f"{file.stem}: {title}" not in found
            found[f"{file.stem}: {title}"] = prelude + text
    return found


def files_of(text):
    """A line `--- path` starts another file; the first is main.py."""
    parts = re.split(r"^--- (\S+)\n", "--- main.py\n" + textwrap.dedent(text), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def load(text, folder, **options):
    (folder / "pyproject.toml").touch()
    for name, code in files_of(text).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code, encoding="utf-8")
    workspace = load_workspace(folder, cache=False, **options)
    assert workspace.problems == ()
    return workspace


def check(text, folder, **options):
    """The findings, with their fixability, and the notes."""
    return Session(load(text, folder, **options)).check()


def analyse(text, folder, **options):
    result = Analysis(load(text, folder, **options))
    _ = result.culprits
    for error in result.failures.values():
        raise error
    return result


def marked(text):
    """The findings that the comments ask for, as `path:line code`."""
    return sorted(
        f"{name}:{number} {code}"
        for name, source in files_of(text).items()
        for number, line in enumerate(source.splitlines(), 1)
        for code in re.findall(r"SF\d{3}", line.partition("  # ")[2])
    )


def found(result):
    root = result.workspace.root
    return sorted(
        f"{culprit.module.path.relative_to(root).as_posix()}:{culprit.node.lineno} {culprit.code}"
        for culprit in result.culprits
    )
