"""A question about one file of a large program does that file's work, and gives the answer of a whole search."""

from dataclasses import replace

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, TRAIN, write
from test_baseline import STATEFUL

import spawnfix
from spawnfix.analysis.checks.sent import Sent
from spawnfix.analysis.evidence import Abandoned
from spawnfix.analysis.imports.resolution import Resolver
from spawnfix.analysis.queries import Queries
from spawnfix.engine import Session, narrowing
from spawnfix.engine.sightings import Depth
from spawnfix.project.loading import load_workspace, with_contents
from spawnfix.syntax.nodes import module_of

LAUNCHER = "from multiprocessing import Process\ndef launch(job):\n    Process(target=job).start()\n"
LOADER = """\
from batches import collate
from torch.utils.data import DataLoader
def load(rows):
    return DataLoader(rows, collate_fn=collate, num_workers=2)
def send(job):
    return DataLoader([], worker_init_fn=job, num_workers=2)
"""
SIZES = """\
from multiprocessing import Process
SIZE = 1
def show():
    print(SIZE)
def launch(job):
    global SIZE
    SIZE = 2
    Process(target=job).start()
"""
FILES = {
    "pyproject.toml": "",
    "everything.py": "import library, user, train, state, launcher, pinned, loader, caller\n",
    "library.py": LIBRARY,
    "user.py": LIBRARY_USER,
    "train.py": TRAIN,
    "launcher.py": LAUNCHER,
    "state.py": STATEFUL.replace("multiprocessing import Process", "launcher import launch").replace(
        "Process(target=lambda: print(SIZE)).start()", "launch(lambda: print(SIZE))"
    ),
    "batches.py": "def collate(rows):\n    return (row for row in rows)\n",
    "loader.py": LOADER,
    "caller.py": "import mapper\ndef go():\n    mapper.run(x for x in 'ab')\n",
    "mapper.py": "import loader\ndef run(rows):\n    loader.send(lambda: rows)\n",
    "pinned.py": "import multiprocessing as mp\ndef go():\n    mp.get_context('fork').Process(target=print).start()\n",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(narrowing, "MANY_FILES", 0)
    return write(tmp_path.resolve() / "project", FILES)


@pytest.fixture
def judged(monkeypatch):
    """The names of the files whose candidates are followed."""
    names, real = set(), Sent.judge
    monkeypatch.setattr(Sent, "judge", lambda self, each: names.add(module_of(each.node).path.name) or real(self, each))
    return names


def look(session, path, depth):
    return [sighting.finding for sighting in session.look(frozenset([path]), depth, lambda: False)]


@pytest.mark.parametrize(
    "name", ["library.py", "user.py", "train.py", "launcher.py", "state.py", "batches.py", "mapper.py"]
)
def test_after_a_whole_check_one_file_gets_the_same_answer(project, monkeypatch, name):
    spawnfix.check(project)
    checked, applied = Session(load_workspace(project / name)).check(), spawnfix.apply(project / name, write=False)
    monkeypatch.setattr(narrowing, "MANY_FILES", 100)
    assert checked == Session(load_workspace(project / name, cache=False)).check()
    assert checked.remaining and checked.notes
    others = tuple(note for note in applied.notes if "after the fix" not in note.text)
    assert len(applied.notes) - len(others) == bool(applied.changes)
    whole = spawnfix.apply(project / name, write=False, cache=False)
    assert replace(applied, notes=others) == replace(whole, cleared=())  # Only a whole search clears a launch.


def test_it_then_follows_only_the_files_that_led_there(project, judged):
    spawnfix.check(project)
    judged.clear()
    assert spawnfix.apply(project / "train.py", write=False).changes and judged == {"train.py"}
    write(project, {"library.py": "\n" + LIBRARY})
    assert spawnfix.check(project / "train.py") and "state.py" in judged


def test_a_fix_then_follows_only_what_is_known_to_reach_its_captures(project, monkeypatch):
    spawnfix.check(project)
    asked, real = set(), Queries._find_held
    monkeypatch.setattr(Queries, "_find_held", lambda self, module: asked.add(module.path.name) or real(self, module))
    spawnfix.apply(project / "mapper.py", write=False)
    assert "caller.py" in asked and "train.py" not in asked


def test_a_construct_that_is_pointed_at_needs_no_other_file(project, judged):
    assert spawnfix.apply(project, targets=[spawnfix.Location(project / "train.py", 6)], write=False).changes
    assert judged == {"train.py"}


@pytest.mark.parametrize("many", [0, 100])
def test_the_fix_of_one_crash_brings_that_of_a_result_that_would_be_wrong(project, monkeypatch, many):
    monkeypatch.setattr(narrowing, "MANY_FILES", many)
    client = "import sizes\ndef main():\n    sizes.launch(lambda: sizes.show())\n"
    write(project, {"sizes.py": SIZES, "client.py": client, "everything.py": "import client, train\n"})
    result = spawnfix.apply(project, targets=[spawnfix.Location(project / "client.py", 3)])
    assert ([each.code for each in result.fixed], result.remaining) == (["SF101", "SF401"], ())
    assert spawnfix.check(project / "sizes.py") == []


def test_a_near_look_sees_what_makes_a_fix_unsafe_at_a_launch_elsewhere(project):
    session = Session(load_workspace(project, select=["SF1", "SF4"], unsafe_fixes=False))
    whole = [each for each in look(session, project / "state.py", Depth.WHOLE) if each.code]
    assert [each.code for each in whole] == ["SF401", "SF101"]
    settings = "[tool.spawnfix]\nbaseline = 'b.json'\n"
    spawnfix.check(write(project, {"pyproject.toml": settings}), select=["SF4"], write_baseline=True)
    [near] = look(Session(load_workspace(project)), project / "state.py", Depth.PLANNED)
    assert "SF401" in near.assumes


@pytest.mark.parametrize(
    ("new", "is_solved_again", "found"),
    [
        ("import json\n" + LIBRARY_USER, False, ["library.py"]),
        (LIBRARY_USER.replace("from library", "from other"), True, []),
        ("import sys\nsys.path.insert(0, 'vendor')\n" + LIBRARY_USER, True, []),
    ],
    ids=["a library", "another module", "the search path"],
)
def test_imports_are_resolved_again_only_if_an_edit_bears_on_them(project, monkeypatch, new, is_solved_again, found):
    session = Session(load_workspace(write(project, {"vendor/library.py": "scaler = abs\n"})))
    assert look(session, project / "user.py", Depth.WHOLE)
    solved, real = [], Resolver.solve
    monkeypatch.setattr(Resolver, "solve", lambda self: solved.append(self) or real(self))
    session.update(with_contents(session.workspace, project / "user.py", new.encode()))
    assert [each.location.path.name for each in look(session, project / "user.py", Depth.WHOLE) if each.code] == found
    assert bool(solved) == is_solved_again


@pytest.mark.parametrize("steps", [0, 30, 100])
def test_an_abandoned_look_leaves_no_trace(project, steps):
    session, path, asked = Session(load_workspace(project)), project / "state.py", []
    with pytest.raises(Abandoned):
        session.look(frozenset([path]), Depth.WHOLE, lambda: asked.append(1) or len(asked) > steps)
    assert look(session, path, Depth.WHOLE) == look(Session(load_workspace(project)), path, Depth.WHOLE)
