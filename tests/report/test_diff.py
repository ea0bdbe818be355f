import os
import random
import shutil
import subprocess

import pytest

from spawnfix.report.diff import diff_spans, format_diff
from spawnfix.report.matching import LineMatcher
from spawnfix.report.spans import plain
from spawnfix.results import Change

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX file names and links")

EDITS = {
    "crlf": (b"a\r\nb\r\nc\r\n", b"a\r\nx\r\nb\r\nc\r\n"),
    "mixed line ends": (b"a\r\nb\nc\r\n", b"a\r\nB\nc\r\nd\r\n"),
    "lone cr": (b"a\rb\rc\r", b"a\rx\rb\rc\r"),
    "form feed": (b"a\n\x0cb\x1c\nc\n", b"a\n\x0cb\x1c\nC\n"),
    "no final newline": (b"a\nb", b"a\nc"),
    "no final newline in the context": (b"a\nb", b"x\nb"),
    "final newline added": (b"a", b"a\n"),
    "latin-1": (b"# coding: latin-1\ns = '\xe9\x85'\n", b"# coding: latin-1\nt = '\xe9\x85'\n"),
    "bom": (b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfimport b\na\n"),
    "lines that look like a patch": (b"-- a\n@@ b\n", b"++ a\n@@ b\n\\ c\n"),
    "new file": (None, b"a\n"),
    "new empty file": (None, b""),
    "was empty": (b"", b"a\n"),
}


def git(folder, *arguments, patch=None):
    done = subprocess.run(
        ["git", "-c", "core.autocrlf=false", *arguments], cwd=folder, input=patch, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def assert_applies(changes, made_in, applied_in=None):
    for change in changes:
        change.path.parent.mkdir(parents=True, exist_ok=True)
        if change.before is not None:
            change.path.write_bytes(change.before)
    git(applied_in or made_in, "apply", patch=format_diff(changes, made_in))
    assert [change.path.read_bytes() for change in changes] == [change.after for change in changes]


def edit_of(path):
    return Change(path, b"a\n", b"b\n")


def test_format(tmp_path):
    before = b"".join(b"%d\n" % number for number in range(1, 20))
    change = Change(tmp_path / "a.py", before, b"0\n" + before.replace(b"15\n", b"x\n"))
    assert format_diff([change], tmp_path) == (
        b"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n"
        b"@@ -1,3 +1,4 @@\n+0\n 1\n 2\n 3\n"
        b"@@ -12,7 +13,7 @@\n 12\n 13\n 14\n-15\n+x\n 16\n 17\n 18\n"
    )


@needs_git
@pytest.mark.parametrize("name", EDITS)
def test_git_applies_it_byte_for_byte(tmp_path, name):
    assert_applies([Change(tmp_path / "a.py", *EDITS[name]), edit_of(tmp_path / "z.py")], tmp_path)


@needs_git
@pytest.mark.parametrize(
    "name",
    [
        "my dir/a b.py",
        "données/é 数.py",
        "b/b b/b.py",
        pytest.param('q"uo te\\.py', marks=posix_only),
        pytest.param("tab\tnew\nline.py", marks=posix_only),
    ],
)
def test_odd_file_names(tmp_path, name):
    assert_applies([edit_of(tmp_path / name), Change(tmp_path / f"{name}w", None, b"x\n")], tmp_path)


@needs_git
@pytest.mark.parametrize("applied_in", ["pkg", "."])
def test_made_in_a_subfolder_it_applies_there_and_at_the_top(tmp_path, applied_in):
    git(tmp_path, "init")
    changes = [edit_of(tmp_path / "pkg" / "pkg" / "a.py"), edit_of(tmp_path / "pkg" / "b.py")]
    assert_applies(changes, tmp_path / "pkg", tmp_path / applied_in)


@needs_git
@pytest.mark.parametrize("is_repository", [True, False])
def test_made_elsewhere_it_applies_in_the_project(tmp_path, is_repository):
    project = tmp_path / "project"
    project.mkdir()
    if is_repository:
        git(project, "init")
    changes = [edit_of(project / "pkg" / "a.py"), edit_of(project / "b.py")]
    assert_applies(changes, tmp_path / "elsewhere", project)


@needs_git
def test_files_inside_and_outside_the_working_directory_share_one_base(tmp_path):
    changes = [edit_of(tmp_path / "here" / "a.py"), edit_of(tmp_path / "there" / "b.py")]
    assert_applies(changes, tmp_path / "here", tmp_path)


@needs_git
@posix_only
def test_link_is_patched_at_its_target_and_the_mode_is_kept(tmp_path):
    (tmp_path / "real.py").touch(mode=0o755)
    (tmp_path / "link.py").symlink_to("real.py")
    assert_applies([edit_of(tmp_path / "link.py")], tmp_path)
    assert (tmp_path / "link.py").is_symlink()
    assert os.access(tmp_path / "real.py", os.X_OK)


@needs_git
def test_random_edits_apply(tmp_path):
    rng = random.Random(0)
    changes = []
    for number in range(150):
        pool = [b"%d" % rng.randrange(rng.choice([2, 30, 10**6])) + rng.choice([b"\n", b"\r\n"]) for _ in range(400)]
        old = pool[: rng.choice([3, 40, 400])]
        new = list(old)
        for _ in range(rng.randrange(1, 12)):
            start = rng.randrange(len(new) + 1)
            new[start : start + rng.randrange(4)] = rng.sample(pool, rng.randrange(4))
        before, after = (b"".join(lines) + rng.choice([b"", b"end", b"\r"]) for lines in (old, new))
        changes.append(Change(tmp_path / f"{number}.py", before, after))
    assert_applies(changes, tmp_path)


class CountedLine(bytes):
    """Counts how often it is looked at, which measures the work without a clock."""

    looks = 0

    def __hash__(self):
        CountedLine.looks += 1
        assert CountedLine.looks < 400_000, "the matching has gone quadratic"
        return bytes.__hash__(self)


@pytest.mark.parametrize("distinct", [1, 7, 150, 10**9])
def test_long_file_with_repeated_lines_gets_a_small_diff_for_little_work(distinct):
    old = [CountedLine(b"%d\n" % (number % distinct)) for number in range(20_000)]
    new = list(old)
    for place in range(10, len(new), 100):
        new[place] = CountedLine(b"changed %d\n" % place)
    CountedLine.looks = 0
    matched = sum(block.size for block in LineMatcher(old, new).get_matching_blocks())
    assert matched >= len(old) - 2 * 200


def test_terminal_gets_colours_and_no_control_codes(tmp_path):
    spans = list(diff_spans(format_diff([Change(tmp_path / "a.py", b"-- \x1b[2J\r\n", b"\xe9\r\n")], tmp_path)))
    assert plain(spans) == "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n--- \\x1b[2J\n+\ufffd\n"
    assert [style for _, style in spans if style] == ["bold", "bold", "cyan", "red", "green"]
