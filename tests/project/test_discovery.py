import os

import pytest

from spawnfix.project.loading import load_workspace
from spawnfix.results import SpawnfixError


def empty(*names):
    return dict.fromkeys(names, "")


def found(base, *paths, **options):
    """The files that are read; those that may be edited have a star."""
    workspace = load_workspace([base / path for path in paths or ["."]], **options)
    return {path.relative_to(base).as_posix() + "*" * workspace.is_named(path) for path in workspace.sources}


@pytest.mark.parametrize(
    ("files", "named", "root"),
    [
        ("p/pyproject.toml p/src/k/m.py", "p/src/k/m.py", "p"),
        ("p/.git/HEAD p/a/b/m.py", "p/a", "p"),
        ("p/.git p/a/m.py", "p/a/m.py", "p"),
        ("p/.git/HEAD p/sub/setup.py p/sub/a/m.py", "p/sub/a/m.py", "p/sub"),
        ("p/.git/HEAD p/k/__init__.py p/k/setup.py", "p/k/setup.py", "p"),
        ("p/.git/HEAD p/k/__init__.py p/k/a/setup.py p/k/a/__init__.py", "p/k/a", "p"),
        ("a/b/m.py", "a/b/m.py", "a/b"),
        ("a/k/__init__.py a/k/s/__init__.py a/k/s/m.py", "a/k/s/m.py", "a/k"),
        ("a/k/__init__.py a/k/bare/s/__init__.py", "a/k/bare/s", "a/k"),
        ("p/.git/HEAD p/v/site-packages/k/__init__.py", "p/v/site-packages/k/__init__.py", "p/v/site-packages/k"),
    ],
)
def test_root(make, files, named, root):
    base = make(empty(*files.split()))
    assert load_workspace([base / named]).root == base / root


def test_the_whole_project_is_read_and_only_what_is_named_is_edited(make):
    base = make(empty("setup.py", "a/m.py", "ab/m.py", "b/m.py", "b/n.py"))
    assert found(base, "a", "b/m.py") == {"setup.py", "a/m.py*", "ab/m.py", "b/m.py*", "b/n.py"}
    is_named = load_workspace([base / "a"]).is_named
    assert is_named(base / "a" / "new.py")
    assert not is_named(base / "new.py")


def test_two_projects_are_read_without_their_neighbours(make):
    base = make(empty("a/setup.py", "a/m.py", "b/m.py", "c/m.py"))
    assert found(base, "a/m.py", "b") == {"a/setup.py", "a/m.py*", "b/m.py*"}


def test_the_home_folder_is_not_walked(make, monkeypatch):
    base = make(empty(".git/HEAD", "m.py", "n.py", "k/__init__.py", "Documents/a/m.py", "Documents/b/m.py"))
    monkeypatch.setenv("HOME", str(base))
    monkeypatch.setenv("USERPROFILE", str(base))
    assert found(base, "Documents/a/m.py") == {"Documents/a/m.py*"}
    assert found(base, "m.py") == {"m.py*", "n.py", "k/__init__.py"}
    assert load_workspace(make(empty("setup.py")) / "Documents").root == base


def test_kinds_of_file(make):
    scripts = {"bin/train": "#!/usr/bin/env python3\n", "bin/run": "#!/bin/sh\npython x\n", "LICENSE": "python"}
    others = empty("a.py", "b.pyw", "C.PY", "d.pyi", "e.txt", "._a.py", "dir.py/é f.py", ".github/g.py")
    base = make({**scripts, **others, "n.ipynb": '{"cells": []}'})
    assert found(base) == {"bin/train*", "a.py*", "b.pyw*", "C.PY*", "dir.py/é f.py*", ".github/g.py*", "n.ipynb*"}
    assert "e.txt*" in found(base, "e.txt")


@pytest.mark.parametrize("project", [{}, {"pyproject.toml": ""}])
@pytest.mark.parametrize(
    "files",
    [
        "build/lib/m.py",
        "dist/m.py",
        "any/m.py any/pyvenv.cfg",
        "any/m.py any/conda-meta/history",
        "a/lib/site-packages/m.py",
        "a/.ipynb_checkpoints/m.py",
        "a/node_modules/m.py",
        "sub/build/m.py sub/pyproject.toml",
    ],
)
def test_generated_folders_are_skipped_unless_named(make, project, files):
    base = make({**project, **empty(*files.split())})
    file = files.split()[0]
    assert found(base) == set()
    assert found(base, file) == found(base, os.path.dirname(file)) == {f"{file}*"}


@pytest.mark.parametrize("file", ["build/__init__.py", "k/build/m.py", "k/dist/m.py", "env/m.py", "k/venv/m.py"])
def test_source_with_the_name_of_a_generated_folder_is_read(make, file):
    base = make(empty("pyproject.toml", file))
    assert found(base) == found(base, file.split("/")[0]) == {f"{file}*"}


IGNORE_FILES = {
    ".gitignore": "gen_*.py\n/top.py\ndata/\n!data/back.py\n!\n[z-a].py\nout/*\n!out/keep.py\n**/x/y.py\ntrail\\",
    "sub/.gitignore": "\ufeff!gen_kept.py\r\n/own.py\r\n!deep/\r\n",
    ".git": "",
}
CANDIDATES = "m.py top.py own.py gen_a.py data/back.py out/m.py out/keep.py a/x/y.py sub/top.py sub/own.py"
CANDIDATES += " sub/gen_a.py sub/gen_kept.py sub/data/m.py sub/deep/own.py sub/deep/gen_a.py"
KEPT = {"m.py", "own.py", "out/keep.py", "sub/top.py", "sub/gen_kept.py", "sub/deep/own.py"}


def test_gitignore(make):
    base = make({**IGNORE_FILES, **empty(*CANDIDATES.split())})
    assert found(base) == {f"{file}*" for file in KEPT}
    assert found(base, "sub") == {file + "*" * file.startswith("sub") for file in KEPT}


@pytest.mark.parametrize("pattern", ["data", "data/", "data/*", "data/**"])
def test_an_ignored_path_is_read_when_named(make, pattern):
    base = make({".git": "", ".gitignore": f"{pattern}\ngen.py", **empty("data/a/m.py", "data/a/gen.py")})
    assert found(base) == set()
    assert found(base, "data/a/m.py") == {"data/a/m.py*"}
    assert found(base, "data") == found(base, "data/a") == {"data/a/m.py*"}


def test_a_project_that_ignores_all_but_a_list(make):
    base = make({".git": "", ".gitignore": "/*\n!/src", **empty("junk.py", "junk/m.py", "src/m.py")})
    assert found(base) == found(base, "src") == {"src/m.py*"}


def test_a_gitignore_that_allows_only_some_kinds_of_file(make):
    base = make({".git": "", ".gitignore": "*\n!*/\n!*.py\n", **empty("src/a/m.py", "src/n.pyw")})
    assert found(base) == {"src/a/m.py*"}


def test_the_repository_s_gitignore_reaches_into_a_project_below_it(make):
    base = make({".git": "", ".gitignore": "gen.py", **empty("p/setup.py", "p/gen.py")})
    assert found(base, "p") == {"p/setup.py*"}


def test_exclude(make):
    config = {"pyproject.toml": "[tool.spawnfix]\nexclude = ['old', 'a/gen_*.py']", "a/.gitignore": "!gen_x.py"}
    base = make({**config, **empty("m.py", "old/m.py", "a/gen_x.py", "b/c/m.py")})
    assert found(base) == {"m.py*", "b/c/m.py*"}
    assert found(base, exclude=[".\\b\\c"]) == {"m.py*"}
    assert found(base, "b", exclude=["*.py"]) == set()
    assert found(base, "old", "a") == {"m.py", "b/c/m.py", "old/m.py*"}


def test_link_loops_end_and_each_file_is_read_once(make, link):
    base = make(empty("p/a/m.py", "outer.py"))
    for name, target in [("a/up", "p"), ("a/out", "."), ("b", "p/a"), ("n.py", "p/a/m.py"), ("gone.py", "none")]:
        link(f"p/{name}", target)
    link("p/x.py", "p/y.py")
    link("p/y.py", "p/x.py")
    assert found(base, "p") == {"p/a/m.py*"}
    with pytest.raises(SpawnfixError, match=r"x\.py"):
        found(base, "p/x.py")


def test_what_a_link_leads_out_to_is_read_but_not_edited(make, link):
    base = make(empty("p/m.py", "lib/k.py", "one.py", "images/deep/m.py"))
    for name, target in [("p/lib", "lib"), ("p/one.py", "one.py"), ("p/data", "images"), ("lib/again", "lib")]:
        link(name, target)
    assert found(base, "p") == {"p/m.py*", "p/lib/k.py", "p/one.py"}


def test_a_named_link_stands_for_its_target(make, link):
    base = make(empty("p/m.py"))
    link("short", "p")
    assert found(base, "short") == found(base, "short/m.py") == {"p/m.py*"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(tmp_path):
    for name in ("pipe.py", "pipe", ".gitignore", "pyproject.toml"):
        os.mkfifo(tmp_path / name)
    assert found(tmp_path) == set()
    with pytest.raises(SpawnfixError, match="neither a file nor a folder"):
        found(tmp_path, "pipe.py")


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(SpawnfixError, match=r"nowhere\.py: no such file"):
        found(tmp_path, "nowhere.py")
