"""An answer depends only on the code that bears on it: not on other files, their order, or what was asked before.

For a long run over every project: SPAWNFIX_TEST_ALL_PROJECTS=1 pytest tests/properties/test_independence.py
"""

import ast
import keyword
import os
import random
import re
from dataclasses import replace

import pytest
from analysis.analysing import files_of, programs
from golden.fixtures import FIXTURES
from golden.programs import write_files

from spawnfix.analysis import limits
from spawnfix.engine import Session
from spawnfix.engine.selection import Selection
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.stack import with_deep_stack
from spawnfix.project.loading import load_workspace
from spawnfix.syntax.nodes import walk

PROJECTS = {
    title: ({name: code.encode() for name, code in files_of(text).items()}, {}) for title, text in programs().items()
} | {fixture.name: (fixture.before, fixture.options) for fixture in FIXTURES}
COMPUTED_IMPORT = re.compile(rb"(import_module|__import__)\((?![\"'])")

LOWERED = {
    "INFERENCE_DEPTH": 8,
    "CIRCULAR_STEPS": 2,
    "VALUES_IN_CONTEXT": 2,
    "VALUES": 2,
    "CALLERS": 1,
    "CALLING_FILES": 1,
    "CONTEXTS_OF_A_FUNCTION": 1,
    "FILES_PER_MEMBER": 1,
    "CONTEXT_DEPTH": 2,
    "FLOW_STEPS": 20,
    "FLOW_STEPS_FOR_A_FIX": 25,
    "FLOW_STEPS_NEAR_A_LAUNCH": 22,
    "FUNCTIONS": 2,
    "FUNCTIONS_RUN": 2,
    "USES_OF_AN_OBJECT": 5,
    "USES_NEARBY": 3,
    "KEYS_IN_A_PATH": 1,
    "CUT_ANSWERS": 1,
    "CALLS_INTO_A_PACKAGE": 1,
}


def sample():
    """Mostly projects of several files. Each is chosen by its own name, so that a new one displaces no other."""
    for name, (files, _) in PROJECTS.items():
        share = 0.25 if sum(path.endswith(".py") for path in files) > 1 else 0.02
        for budget in ("real", "lowered"):
            if os.environ.get("SPAWNFIX_TEST_ALL_PROJECTS") or random.Random(name + budget).random() < share:
                yield name, budget


def answer(snapshot):
    result = Selection(snapshot).result()
    assert "SF990" not in [finding.code for finding in result.remaining], result
    return result


def unrelated_files(files):
    """Files that import none of these, but define, set, call and send every name that these use."""
    words = re.findall(r"[A-Za-z_]\w*", " ".join(data.decode("latin-1") for data in files.values()), flags=re.A)
    names = sorted({word for word in words if not keyword.iskeyword(word)} - {"self", "__debug__", "__class__"})
    classes = "".join(f"class {name}:\n    pass\nclass Sub({name}):\n    pass\n" for name in names if name.istitle())
    methods = "".join(f"    def {name}(self, given):\n        self.{name} = given.{name}({name})\n" for name in names)
    launch = "import multiprocessing\ndef launch_all(given):\n    multiprocessing.Process(target=given).start()\n"
    reads = "def read_all(given):\n    return " + ", ".join(f"given.{name}" for name in names) + "\n"
    pin = "import multiprocessing\nmultiprocessing.set_start_method('fork')\n"
    texts = [classes, f"class Namesake:\n{methods}{launch}", pin, reads, reads]
    return {f"{'az'[n % 2]}_unrelated_{n}.py": text.encode() for n, text in enumerate(texts)}


def reordered(workspace, rng):
    sources = list(workspace.sources.items())
    return Snapshot(replace(workspace, sources=dict(rng.sample(sources, len(sources)))))


def parsed_first(workspace, rng):
    snapshot = Snapshot(workspace)
    for module in snapshot.modules.values():
        assert module.tree
    return snapshot


def with_kept_trees(workspace, rng):
    earlier = Snapshot(replace(workspace, settings=replace(workspace.settings, scope="escaping")))
    answer(earlier)
    return earlier.of(workspace)


def judged_first(workspace, rng):
    snapshot = Snapshot(workspace)
    analysis = snapshot.analysis
    modules = rng.sample(analysis.modules, len(analysis.modules))
    candidates = [candidate for module in modules for candidate in analysis.candidates_in(module).values()]
    for candidate in rng.sample(candidates, len(candidates)):
        analysis.flow.follow_for_fix(candidate.origin)
        analysis.sent.judge(candidate)
    for launch in reversed(analysis.launches):
        analysis.parent_state.of(launch)
    return snapshot


def inferred_first(workspace, rng):
    snapshot = Snapshot(workspace)
    nodes = [node for module in snapshot.modules.values() for node in walk(module.tree)]
    nodes = [
        node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.Call) and hasattr(node, "_parent")
    ]
    for node in rng.sample(nodes, min(len(nodes), 60)):
        snapshot.analysis.inference.values(node)
    return snapshot


HISTORIES = [reordered, parsed_first, with_kept_trees, judged_first, inferred_first]


def lower_limits(monkeypatch):
    for name, most in LOWERED.items():
        monkeypatch.setattr(getattr(limits, name), "most", most)


def written(name, folder):
    files, options = PROJECTS[name]
    write_files(folder, {"pyproject.toml": b""} | files)
    return load_workspace(folder, cache=False, **options)


def without_unrelated(result):
    def is_own(place):
        return "_unrelated_" not in place.path.name

    notes = (replace(note, locations=tuple(filter(is_own, note.locations))) for note in result.notes)
    findings = (finding for finding in result.remaining if is_own(finding.location))
    return replace(result, remaining=tuple(findings), notes=tuple(note for note in notes if note.locations))


@pytest.mark.parametrize(("name", "budget"), list(sample()))
def test_findings_routes_fixability_and_notes_stay_the_same(name, budget, tmp_path, monkeypatch):
    if budget == "lowered":
        lower_limits(monkeypatch)
    workspace = written(name, tmp_path)
    session = Session(workspace)
    expected = session.check()
    for history in HISTORIES:
        result = with_deep_stack(lambda history=history: answer(history(workspace, random.Random(name))))
        assert result == expected, history.__name__

    if any(COMPUTED_IMPORT.search(data) for data in PROJECTS[name][0].values()):
        return  # Such a project may import any file, so none is unrelated.
    write_files(tmp_path, unrelated_files(PROJECTS[name][0]))
    session.update(written(name, tmp_path))
    assert session.workspace.unread.keys() == workspace.unread.keys()
    assert without_unrelated(session.check()) == expected, "unrelated files"


def test_the_lowered_limits_are_all_there_and_cut_searches(tmp_path, monkeypatch):
    assert set(LOWERED) == {name for name, value in vars(limits).items() if isinstance(value, limits.Limit)}
    lower_limits(monkeypatch)
    names = [name for name, budget in sample() if budget == "lowered"]
    results = (Session(written(name, tmp_path / str(n))).check() for n, name in enumerate(names))
    assert any(note.kind == "cut-short" for result in results for note in result.notes)
