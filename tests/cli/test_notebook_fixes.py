"""How a notebook reads after a fix, and how its diff does."""

import json

import pytest
from cli.driving import Terminal, contents, needs, needs_terminal, run, spawnfix, without_colour, write
from golden.rewriting import rewrite

IMPORT = "from multiprocessing import Pool"
WORK = "def work(x):\n    return x"
LAUNCH = "Pool(2).map(work, [1])"
BACK = "from a_workers import work"


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "Title"}, *cells]}).encode()


def fixed(*sources):
    result = rewrite({"a.ipynb": notebook(*sources)})
    assert not result.remaining, result.report
    return [cell["source"] for cell in json.loads(result.files["a.ipynb"])["cells"][1:]]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("# Sizes\nsize = 2", f"{BACK}\n\n# Sizes\nsize = 2"),
        ("import os\n\nsize = 2", f"import os\n\n{BACK}\n\nsize = 2"),
        ("%%time\nsize = 2", f"%%time\n{BACK}\n\nsize = 2"),
        ("def other():\n    work(1)", f"{BACK}\n\n\ndef other():\n    work(1)"),
    ],
)
def test_the_import_stands_at_the_top_of_its_cell(start, expected):
    assert fixed(IMPORT, f"{start}\n\n{WORK}", LAUNCH)[1] == expected


def test_the_import_stays_below_the_set_up_that_the_module_needs():
    set_up = "import sys\nsize = 2\nsys.path.append('lib')\nimport numpy\nnumpy.zeros(1)"
    cell = fixed(IMPORT, f"{set_up}\n\nprint(size)\n\ndef work(x):\n    return numpy.sqrt(x)", LAUNCH)[1]
    assert cell == f"{set_up}\n\nprint(size)".replace("import numpy\n", f"import numpy\n\n{BACK}\n\n")


def test_the_import_stays_below_code_that_means_a_builtin_by_the_name():
    cell = fixed(IMPORT, "print(abs(-1))\n\ndef abs(x):\n    return x", "Pool(2).map(abs, [1])")[1]
    assert cell.startswith("print(abs(-1))")


def test_generated_names_are_public_and_hide_no_builtin():
    cell = fixed(IMPORT, "print(1)\nPool(2).map(lambda x: x + 1, [1])\nPool(2).map(lambda x: round(x), [1])")[1]
    start, names = cell.split("\n")[0].split(" import ")
    assert start == "from a_workers"
    assert [name for name in names.split(", ") if not name.startswith("_") and name != "round"] == names.split(", ")


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "work", {"a.ipynb": notebook(IMPORT, WORK, LAUNCH).decode()})


@needs_terminal
def test_a_terminal_shows_the_changed_cells(folder):
    with Terminal(folder, "apply", "--diff") as terminal:
        shown = without_colour(terminal.finish()[1])
    assert f"+++ b/a.ipynb\n@@ -1,2 +1 @@ cell 3\n-def work(x):\n-    return x\n+{BACK}\n" in shown
    assert shown.count(" cell ") == 1 and "cell_type" not in shown


def test_the_summary_names_the_new_module(folder):
    done = spawnfix(folder, "apply")
    assert "Created a_workers.py." in done.out + done.err


@needs("git")
def test_a_pipe_gets_a_patch_that_applies(folder):
    expected = rewrite(contents(folder)).files
    (folder / "fix").write_bytes(spawnfix(folder, "apply", "--diff").out.encode())
    assert run(folder, "git", "-c", "core.autocrlf=false", "apply", "fix").status == 0
    (folder / "fix").unlink()
    assert contents(folder) == expected


def test_a_notebook_that_opens_alone_gets_its_module_only_on_request():
    plain = notebook("from multiprocessing import Pool", "def work(x):\n    return x", "Pool(2).map(work, [1])")
    assert not rewrite({"a.ipynb": plain}).remaining
    result = rewrite({"a.ipynb": plain.replace(b"Title", b"![Open in Colab](colab-badge.svg)")})
    assert result.remaining and "on Colab too" in result.report
