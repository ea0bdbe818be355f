import gc
import json
import os
import subprocess
import sys

import pytest

from spawnfix.project import jobs, scans
from spawnfix.project.loading import load_workspace


def only_problem(make, content, name="bad.py"):
    base = make({name: content, "good.py": "x = 1\n"})
    workspace = load_workspace(base)
    assert list(workspace.sources) == [base / "good.py"]
    [problem] = workspace.problems
    assert problem.location.path == base / name
    assert load_workspace(base).problems == (problem,)
    return problem


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        ("x = 1 +", "SF901", "syntax error: invalid syntax"),
        ("x = 'print a' +  # `b`", "SF901", "syntax error: invalid syntax"),
        ("print 'x'", "SF901", "Python 2"),
        ("raise E, 'x'", "SF901", "Python 2"),
        ("chmod(0755)", "SF901", "Python 2"),
        ("x = ur'a'", "SF901", "Python 2"),
        ("x.cuda(await=True)", "SF901", "since Python 3.7"),
        ("<<<<<<< HEAD", "SF901", "merge conflict"),
        ("x = f'{a'", "SF901", "syntax error"),
        ("\0", "SF902", "NUL"),
        ("x = " + "(" * 300 + ")" * 300, "SF903", "nested too deeply"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_one_finding_for_a_bad_file(make, content, code, message):
    problem = only_problem(make, f"a = 1\r\n{content}\r\n")
    assert (problem.code, problem.location.line) == (code, 2)
    assert message in problem.message


@pytest.mark.parametrize(
    ("minor", "content"),
    [
        (11, "try: pass\nexcept* E: pass"),
        (11, "def f(*a: *Ts): pass"),
        (12, "def f[T](x: T = 1): pass"),
        (12, "class C[T]: pass"),
        (12, "type X = int"),
        (12, 'f"{a["b"]}"'),
        (12, "f'{\"\\n\".join(a)}'"),
        (12, "f'{a +\n b}'"),
        (12, "f'''\n{'\\t'.join(a)}\n'''"),
        (13, "class C[T = int]: pass"),
        (14, "x = t'{a}'"),
        (14, "try: pass\nexcept KeyError, os.Error: pass"),
        (15, "lazy import json"),
    ],
)
def test_newer_syntax_says_which_python_to_use(make, minor, content):
    if sys.version_info >= (3, minor):
        assert load_workspace(make({"new.py": content})).problems == ()
    else:
        problem = only_problem(make, content)
        assert problem.code == "SF904"
        assert f"needs Python 3.{minor}" in problem.message


def test_a_bad_file_that_is_not_named_is_not_reported(make):
    base = make({"bad.py": "(", "good.py": ""})
    assert load_workspace(base / "good.py").problems == ()


def test_a_notebook_with_a_bad_cell_is_both_reported_and_read(make):
    base = make({"n.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": text} for text in "x("]})})
    for _ in ("cold", "warm"):
        workspace = load_workspace(base)
        assert list(workspace.sources) == [base / "n.ipynb"]
        assert [(problem.code, problem.location.cell) for problem in workspace.problems] == [("SF901", 2)]


def test_an_internal_error_names_its_file_and_is_not_cached(make, monkeypatch):
    index = scans.build_index
    with monkeypatch.context() as patch:
        patch.setattr(scans, "build_index", lambda text: {}["key"] if "bad" in text else index(text))
        problem = only_problem(make, "bad = 1")
    assert (problem.code, "KeyError" in problem.message) == ("SF990", True)
    assert load_workspace(problem.location.path).problems == ()


def test_buffers_stand_in_for_files(make):
    base = make({"a.py": "(", "b.py": "b = 1"})
    buffers = {base / "a.py": b"a = 1", base / "unsaved.py": b"u = 1"}
    workspace = load_workspace(list(buffers), buffers=buffers)
    assert [source.document.text for source in workspace.sources.values()] == ["a = 1", "b = 1", "u = 1"]
    assert workspace.is_named(base / "unsaved.py")


def test_progress_counts_up_and_the_collector_is_left_on(make):
    calls = []
    load_workspace(make({"a.py": "a", "b.py": "b"}), progress=lambda *counts: calls.append(counts))
    assert calls == [(0, 2), (1, 2), (2, 2)]
    assert gc.isenabled()


def run(script, *arguments, **options):
    command = [sys.executable, *script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True, **options).stdout.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_huge_and_deep_files_are_refused_under_a_cap(make):
    chain = "x = " + "1 + " * 200_000 + "1"
    base = make(
        {
            "terms.py": "x = " + "1 + " * 20_000 + "1",
            "more_terms.py": chain,
            "terms.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": chain}]}),
            "branches.py": "if a: pass\n" + "elif a: pass\n" * 20_000,
            "dense.py": "x = [" + "1," * 2_000_000 + "]",
            "fine_resources.py": 'x = b"' + "\\x00,\\\n" * 1_000_000 + '"',
            "fine_pictures.ipynb": json.dumps({"cells": [], "picture": "x" * 30_000_000}),
        }
    )
    for name, size in [("huge.py", 120_000_000), ("huge.ipynb", 900_000_000)]:
        with open(base / name, "wb") as file:
            file.truncate(size)
    script = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (600_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        from spawnfix.project.loading import load_workspace
        workspace = load_workspace(sys.argv[1], jobs=1)
        print(*(path.name for path in workspace.sources), *(problem.code for problem in workspace.problems))
    """
    assert run(["-c", script], base).split() == ["fine_pictures.ipynb", "fine_resources.py", *["SF903"] * 7]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_what_may_not_be_read_is_reported(make):
    base = make({"closed/m.py": "", "closed.py": "", "open.py": ""})
    script = """if True:
        import os
        from spawnfix.project.loading import load_workspace
        load_workspace(".", cache=False)
        os.chmod("closed", 0), os.chmod("closed.py", 0)
        if os.geteuid() == 0:  # root reads anything; the folders above are closed to others
            os.chmod(".", 0o755), os.chroot("."), os.setuid(65534)
        for problem in load_workspace(".", cache=False).problems:
            print(problem.code, problem.location.path.name, problem.message)
    """
    try:
        assert run(["-c", script], cwd=base).splitlines() == [
            "SF902 closed folder cannot be read: Permission denied",
            "SF902 closed.py file cannot be read: Permission denied",
        ]
    finally:
        (base / "closed").chmod(0o700)


MANY = {f"m{n}.py": f"def f{n}():\n    return lambda: {n}\n" + "#" * 60_000 for n in range(20)} | {"bad.py": "print 1"}


def contents(workspace):
    return list(workspace.sources.items()), workspace.problems


def test_any_number_of_jobs_gives_the_same(make, monkeypatch):
    base = make(MANY)
    expected = contents(load_workspace(base, jobs=1, cache=False))
    monkeypatch.setattr(jobs, "scan", None)  # so that only other processes can do the work
    for count in (2, 3):
        assert contents(load_workspace(base, jobs=count, cache=False)) == expected


@pytest.mark.parametrize(
    "start",
    ["", "import os, sys; sys.stdin.buffer.read(1000); os._exit(1)", "print('hello', flush=True); " + jobs._START],
    ids=["exits", "dies", "prints"],
)
def test_the_work_of_a_failed_job_is_done_anyway(make, monkeypatch, start):
    base = make(MANY)
    monkeypatch.setattr(jobs, "_START", start)
    assert contents(load_workspace(base, jobs=2, cache=False)) == contents(load_workspace(base, jobs=1, cache=False))


def test_jobs_run_neither_an_unguarded_caller_nor_the_project(make):
    script = """if True:
        import multiprocessing
        from spawnfix.project import jobs, loading
        multiprocessing.set_start_method("spawn")
        jobs.scan = None
        print(len(loading.load_workspace(".", jobs=2).sources))
    """
    trap = "open('ran', 'w')"
    base = make({"caller.py": script} | {f"p/{name}": text for name, text in MANY.items()})
    make({"p/json.py": trap, "p/spawnfix.py": trap, "p/sitecustomize.py": trap})
    assert run([str(base / "caller.py")], cwd=base / "p") == "23"
    assert "ran" not in os.listdir(base / "p")
