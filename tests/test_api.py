import json
import os
import random
import subprocess
import sys

import pytest

import spawnfix

PROGRAM = """\
from multiprocessing import Pool


def main():
    with Pool(2) as pool:
        print(pool.map(lambda x: x + 1, [1]))
        print(pool.map(lambda x: x * 2, [2]))


if __name__ == "__main__":
    main()
"""


@pytest.fixture
def program(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.py").write_bytes(PROGRAM.encode())
    return tmp_path / "program.py"


def places(findings):
    return [(finding.code, finding.location.line) for finding in findings]


def test_the_package_loads_its_names_on_first_use():
    script = "import sys, spawnfix; print(*sorted(name for name in sys.modules if name.startswith('spawnfix')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "spawnfix",
        "spawnfix._version",
    ]
    assert all(hasattr(spawnfix, name) for name in spawnfix.__all__)
    assert not hasattr(spawnfix, "load_workspace")


def test_check_takes_one_path_or_many_and_prints_nothing(program, capfd):
    findings = spawnfix.check("program.py")
    assert places(findings) == [("SF101", 6), ("SF101", 7)]
    assert findings[0].location == spawnfix.Location(program, 6, 24)
    assert spawnfix.check(iter([program, "."])) == findings
    assert capfd.readouterr() == ("", "")


def test_apply_writes_what_it_returns(program):
    planned = spawnfix.apply(".", write=False)
    assert program.read_bytes() == PROGRAM.encode()
    assert spawnfix.apply(".") == planned
    assert (places(planned.fixed), planned.remaining) == ([("SF101", 6), ("SF101", 7)], ())
    assert planned.changes == (spawnfix.Change(program, PROGRAM.encode(), program.read_bytes()),)
    assert spawnfix.check(".") == []


def test_a_target_may_have_a_relative_path(program):
    result = spawnfix.apply(".", targets=[spawnfix.Location(program.relative_to(program.parent), 7)])
    assert places(result.fixed) == [("SF101", 7)]
    assert "lambda x: x + 1" in program.read_text()


def test_an_unsaved_buffer_never_replaces_the_file(program):
    buffers = {program: PROGRAM.replace("[1]", "[3]").encode()}
    assert b"[3]" in spawnfix.apply(program, write=False, buffers=buffers).changes[0].after
    with pytest.raises(spawnfix.SpawnfixError, match="has changed"):
        spawnfix.apply(program, buffers=buffers)


def test_settings_and_comments_are_obeyed(program):
    program.write_text(PROGRAM.replace("[1]))", "[1]))  # spawnfix: ignore[SF101]"))
    assert places(spawnfix.check(".")) == [("SF101", 7)]
    assert spawnfix.check(".", ignore=["SF1"]) == []


def test_a_project_s_own_boundary(program):
    program.write_text("import cluster\n\ndef main():\n    cluster.submit(lambda: 1)\n")
    assert spawnfix.check(".") == []
    table = "[[tool.spawnfix.boundary]]\ncall = 'cluster.submit'\npickles = 'task@0'"
    program.with_name("pyproject.toml").write_text(table)
    assert places(spawnfix.check(".")) == [("SF101", 4)]


def test_bad_files_are_reported_and_the_rest_is_fixed(program):
    bad = {"a.py": b"print 1", "b.py": b"\0", "c.py": b"x = " + b"1 + " * 20_000 + b"1", "d.ipynb": b'{"cells": ['}
    for name, data in bad.items():
        program.with_name(name).write_bytes(data)
    result = spawnfix.apply(".")
    assert [finding.code for finding in result.remaining] == ["SF901", "SF902", "SF903", "SF905"]
    assert [change.path for change in result.changes] == [program]


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("[2]))\n", "[2]))\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: ("# coding: latin-1\n" + text.replace("pool", "größe")).encode("latin-1"),
    "non-ascii names": lambda text: text.replace("pool", "größe").encode(),
    "cp932": lambda text: b"# coding: cp932\n" + text.encode() + b"# \x81\xe0\n",
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: text.replace("\nif ", "\n\x0cif ").encode(),
    "space that LibCST drops": lambda text: text.encode() + b"try: pass\nexcept OSError : pass\n",
}


@pytest.mark.parametrize("save", FORMS.values(), ids=FORMS)
def test_a_file_keeps_its_form(program, save):
    fixed = spawnfix.apply(".", write=False).changes[0].after.decode()
    program.write_bytes(save(PROGRAM))
    spawnfix.apply(".")
    assert program.read_bytes() == save(fixed)


CONTENTS = [
    "def make():\n    return lambda x: x\n",
    "def make():\n    def inner(x):\n        return x\n    return inner\n",
    "def make():\n    return abs\n",
    "from a import make\n",
    "from b import make\n",
    "def make(:\n",
    *(
        f"from multiprocessing import Pool\nfrom {module} import make\n\ndef main():\n    Pool().map(make(), [])\n"
        for module in "abc"
    ),
]


@pytest.mark.parametrize("seed", range(3))
def test_after_random_edits_a_warm_check_equals_a_cold_one(program, seed):
    choose = random.Random(seed).choice
    program.unlink()
    seen = set()
    for _ in range(60):
        path = program.with_name(choose(["a.py", "b.py", "c.py", "d.py", "e.ipynb"]))
        action = choose(["write"] * 6 + ["shift", "delete", "rename"]) if path.exists() else "write"
        if action == "write":
            text = choose(CONTENTS)
            cells = {"cells": [{"cell_type": "code", "source": text}]}
            path.write_text(json.dumps(cells) if path.suffix == ".ipynb" else text)
            os.utime(path, (1e9, 1e9))
        elif action == "shift":
            path.write_text("\n" + path.read_text())
        elif action == "delete":
            path.unlink()
        else:
            path.replace(path.with_name(choose("abc") + ".py"))
        findings = spawnfix.check(".")
        assert findings == spawnfix.check(".", cache=False)
        seen.update(finding.code[:3] for finding in findings)
    assert {"SF1", "SF9"} <= seen


def test_escaping_leaves_a_documented_closure_a_function(tmp_path):
    source = "def getter(key):\n    return lambda row: row[key]\n\n\nfirst = getter(0)\nfirst.__doc__ = 'The first.'\n"
    (tmp_path / "rows.py").write_text(source)
    result = spawnfix.apply(tmp_path, scope="escaping", cache=False)
    assert result.changes == () and "docstring on line 6" in result.remaining[0].reason


def test_a_file_for_python_3_6_that_passes_async_is_read_and_fixed(tmp_path):
    moves = "from tools import async\ndef move(x):\n    return x.cuda(async=async.flag), 'async=1'\n"
    sends = "def main():\n    mp.Process(target=lambda: 1)\n    mp.Process(target=lambda x: x.cuda(async=True))\n"
    (tmp_path / "old.py").write_text(f"import multiprocessing as mp\n{moves}{sends}")
    result = spawnfix.apply(tmp_path, cache=False)
    assert len(result.fixed) == 1
    assert ["`async` as a name" in finding.reason for finding in result.remaining] == [True]
    assert moves in (tmp_path / "old.py").read_text()
