"""A session answers as a fresh run would, parses each content once, and leaves the process as it found it."""

import _thread
import gc
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, LOCKED, TRAIN, write

import spawnfix
from spawnfix.analysis.analysis import Analysis
from spawnfix.engine import Session
from spawnfix.fixes import codemods
from spawnfix.fixes.shared import vocabulary
from spawnfix.project.loading import load_workspace
from spawnfix.syntax.module import Module


@pytest.fixture
def project(tmp_path):
    files = {"pyproject.toml": "", "library.py": LIBRARY, "user.py": LIBRARY_USER, "locked.py": LOCKED}
    return write(tmp_path.resolve(), files | {"train.py": TRAIN, "bad.py": "def ("})


def opened(project):
    return Session(load_workspace(project, cache=False))


def made(monkeypatch, cls):
    """The list of the instances that are made from now on."""
    instances, real = [], cls.__init__
    monkeypatch.setattr(cls, "__init__", lambda self, *arguments: instances.append(self) or real(self, *arguments))
    return instances


def names(findings):
    return [finding.location.path.name for finding in findings]


def test_it_answers_for_one_file_or_for_all(project):
    session = opened(project)
    whole = session.check().remaining
    assert names(whole) == ["bad.py", "library.py", "locked.py", "train.py"]
    for name, finding in zip(("bad.py", "user.py", "locked.py", "train.py"), whole, strict=True):
        assert session.check(file=project / name).remaining == (finding,)


def test_the_fix_for_one_file_may_edit_another(project):
    result = opened(project).fix(file=project / "user.py")
    assert ([change.path.name for change in result.changes], result.remaining) == (["library.py"], ())


def test_after_an_update_only_new_contents_are_parsed(project, monkeypatch):
    session = opened(project)
    session.check()
    write(project, {"library.py": "\n" + LIBRARY})
    (project / "locked.py").unlink()
    fresh = spawnfix.check(project, cache=False)
    modules = made(monkeypatch, Module)
    session.update(load_workspace(project, cache=False))
    assert list(session.check().remaining) == fresh
    assert [module.path.name for module in modules] == ["library.py"]


def test_a_round_parses_only_what_it_edits_and_that_once(project, monkeypatch):
    session = opened(project)
    modules = made(monkeypatch, Module)
    changes = session.fix().changes
    assert [module.path for module in modules] == [change.path for change in changes] != []


def test_targets_share_the_analysis_of_the_check(project, monkeypatch):
    session = opened(project)
    finding = session.check().remaining[-1]
    analyses = made(monkeypatch, Analysis)
    assert finding in session.check([finding.location]).remaining
    assert analyses == []


def test_a_fix_that_fails_leaves_no_trace_in_the_session(project, monkeypatch):
    session = opened(project)
    before = session.check()
    monkeypatch.setattr(codemods, "rewrite", None)
    assert not session.fix([before.remaining[-1].location]).changes
    assert session.check() == before


def process_settings():
    size = threading.stack_size()
    threading.stack_size(size)
    return sys.getrecursionlimit(), size, gc.isenabled(), list(warnings.filters), set(threading.enumerate())


def test_calls_from_several_threads_fix_a_deep_file_and_leave_the_settings(tmp_path):
    write(tmp_path, {"main.py": TRAIN.replace("x * size", "size" + " + x" * 900)})
    alone = spawnfix.apply(tmp_path, write=False, cache=False)
    assert (len(alone.fixed), alone.remaining) == (1, ())
    before = process_settings()
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(spawnfix.apply, tmp_path, write=False, cache=False) for _ in range(3)]
    assert [call.result() for call in calls] == [alone] * 3
    assert process_settings() == before


def test_an_error_leaves_the_settings(project):
    before = process_settings()
    with pytest.raises(spawnfix.SpawnfixError, match="no lambda"):
        spawnfix.apply(project, targets=[spawnfix.Location(project / "train.py", 1)], cache=False)
    assert process_settings() == before


def test_ctrl_c_stops_the_work_and_leaves_the_settings(project, monkeypatch):
    def interrupted(*arguments):
        _thread.interrupt_main()
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(Analysis, "__init__", interrupted)
    before, handler = process_settings(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            spawnfix.check(project, cache=False)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert process_settings() == before


def test_naming_many_lambdas_looks_at_each_a_few_times(tmp_path, monkeypatch):
    function = "def go{0}(k):\n    return Pool().map(lambda x: x * k + {0}, [1])\n"
    write(tmp_path, {"many.py": "from multiprocessing import Pool\n" + "".join(map(function.format, range(20)))})
    asked, real = [], vocabulary.details
    monkeypatch.setattr(vocabulary, "details", lambda node: asked.append(node) or real(node))
    assert len(spawnfix.apply(tmp_path, cache=False).fixed) == 20
    assert 20 <= len(asked) <= 3 * 20
