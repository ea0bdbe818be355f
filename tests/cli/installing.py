"""A copy of the project as someone who clones it gets it."""

import os
import shutil

import pytest
from cli.driving import REPOSITORY, git, run, write

needs_installs = pytest.mark.skipif(
    not os.environ.get("SPAWNFIX_TEST_INSTALLS") or not shutil.which("git"),
    reason="downloads packages; set SPAWNFIX_TEST_INSTALLS=1 to run it",
)


def committed_copy(folder):
    """A repository of the files that make the package, as they are now."""
    shutil.copytree(REPOSITORY / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "Copy")
    return folder


def copy_examples(folder):
    """Copy examples/ as git has it, since a reader who followed the README may have fixed the one on disk."""
    tracked = run(REPOSITORY, "git", "ls-files", "examples").out.splitlines() if shutil.which("git") else []
    if tracked:
        return write(folder, {name: git(REPOSITORY, "show", f":./{name}").stdout for name in tracked})
    shutil.copytree(REPOSITORY / "examples", folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    return folder
