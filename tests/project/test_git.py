"""Inside a repository, git says which files count."""

import os
import shutil
import subprocess
import sys

import pytest
from project.test_discovery import CANDIDATES, IGNORE_FILES, KEPT, empty, found

from spawnfix.project.loading import load_workspace

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture(autouse=True)
def plain_git(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def git(folder, *arguments):
    identity = ["-c", "user.name=n", "-c", "user.email=n@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout.decode()


@pytest.fixture
def repository(make):
    def write(files):
        base = make(files)
        git(base, "init", "-q")
        return base

    return write


def test_the_files_are_those_that_git_lists(repository):
    ignoring = {name: text for name, text in IGNORE_FILES.items() if name != ".git"}
    base = repository({**ignoring, **empty(*CANDIDATES.split(), "mine.py", "é f.py", "gen_é.py")})
    (base / ".git/info").mkdir(exist_ok=True)
    (base / ".git/info/exclude").write_text("mine.py\n")
    git(base, "add", "-f", "sub/data/m.py", "top.py")
    listed = git(base, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py").split("\0")[:-1]
    assert set(listed) == KEPT | {"sub/data/m.py", "top.py", "é f.py"}
    assert found(base) == {f"{file}*" for file in listed}
    assert found(base, "sub") == {file + "*" * file.startswith("sub") for file in listed}


def test_only_the_tracked_files_of_an_ignored_folder_count(repository):
    base = repository({".gitignore": "data/", **empty("p/setup.py", "p/data/kept.py", "p/data/other.py")})
    git(base, "add", "-f", "p/data/kept.py")
    assert found(base) == found(base, "p") == {"p/setup.py*", "p/data/kept.py*"}


def test_a_list_of_allowed_files(repository):
    base = repository({".gitignore": "*\n!*/\n!*.py\n", **empty("src/a/m.py", "src/n.pyw", "only/n.pyw")})
    assert found(base) == {"src/a/m.py*"}


@pytest.mark.parametrize("pattern", ["data", "data/", "data/*", "data/**"])
@pytest.mark.parametrize("project", [{}, {"data/a/pyproject.toml": ""}])
def test_an_ignored_path_is_read_when_named(repository, pattern, project):
    base = repository({".gitignore": f"{pattern}\ngen.py", **project, **empty("data/a/m.py", "data/a/gen.py")})
    assert found(base) == set()
    assert found(base, "data/a/m.py") == found(base, "data") == found(base, "data/a") == {"data/a/m.py*"}


@pytest.mark.parametrize("is_submodule", [False, True])
def test_an_inner_repository_has_its_own_rules(repository, is_submodule):
    names = ("in/a.py", "in/b.py", "in/tracked.py", "gone/m.py")
    base = repository({".gitignore": "a.py\ngone", "in/.gitignore": "b.py\ntracked.py", **empty(*names)})
    git(base / "gone", "init", "-q")
    git(base / "in", "init", "-q")
    git(base / "in", "add", "-f", "tracked.py")
    if is_submodule:
        git(base / "in", "commit", "-qm", "first")
        git(base, "submodule", "add", "./in", "in")
        git(base, "submodule", "absorbgitdirs")
    assert found(base) == {"in/a.py*", "in/tracked.py*"}


def test_exclude_holds_for_tracked_files(repository):
    base = repository(empty("m.py", "old/m.py"))
    git(base, "add", ".")
    assert found(base, exclude=["old"]) == {"m.py*"}
    assert load_workspace(base, exclude=["old"]).skipped == {str(base / "old") + os.sep: "it is excluded"}


@pytest.mark.parametrize("setting", [("PATH", ""), ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")], ids=["absent", "refuses"])
def test_without_an_answer_from_git_the_gitignore_files_are_used(repository, monkeypatch, setting):
    base = repository({".gitignore": "gen.py", **empty("m.py", "gen.py")})
    git(base, "add", "-f", "gen.py")
    assert found(base) == {"m.py*", "gen.py*"}
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv(*setting)
    assert found(base) == {"m.py*"}


def test_a_hook_s_index_of_another_repository_is_not_used(repository, monkeypatch):
    base = repository({".gitignore": "gen.py", "gen.py": ""})
    git(base, "add", "-f", "gen.py")
    monkeypatch.setenv("GIT_INDEX_FILE", str(base / "other-index"))
    assert found(base) == {"gen.py*"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_a_repository_s_file_monitor_is_not_run(repository):
    base = repository({"m.py": "", "monitor": "#!/bin/sh\ntouch ran\n"})
    (base / "monitor").chmod(0o755)
    git(base, "add", "m.py")
    git(base, "config", "core.fsmonitor", "./monitor")
    assert found(base) == {"m.py*"}
    assert not (base / "ran").exists()
    git(base, "status")
    assert (base / "ran").exists()
