"""The last run's findings are reused only where a fresh analysis would give the same."""

import random

import pytest

import spawnfix
from spawnfix.analysis.analysis import Analysis

FILES = {
    "train.py": """\
from multiprocessing import Process
from steps import make


def main():
    Process(target=make()).start()
""",
    "steps.py": """\
SIZE = 1


def make():
    return lambda: SIZE


def report(rows):
    count = len(rows)
    return count
""",
    "tools.py": """\
import threading
from multiprocessing import Pool

LIMIT = 3


class Base:
    def __init__(self):
        self.name = "base"


class Job(Base):
    def run(self, row):
        return row + LIMIT


def total(rows):
    result = sum(rows)
    return result


def spread(job: Job, rows):
    rows = list(rows)
    return Pool().map(job.run, rows)


def start():
    job = Job()
    total([1])
    spread(job, [1])
""",
    "extra.py": """\
def unused(rows):
    rows = sorted(rows)
    return rows
""",
}
LINES = [
    "# a comment",
    "pass",
    "rows = []",
    "print(rows)",
    "return lambda: 0",
    "global LIMIT; LIMIT = 4",
    "self.lock = threading.Lock()",
    "job.key = lambda: 1",
    "import tools; tools.LIMIT = 5",
    "from tools import spread; spread(None, [lambda: 0])",
    "import tools; tools.start()",
    "start()",
    "yield 1",
]


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    (tmp_path / "pyproject.toml").touch()
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


@pytest.fixture
def is_reused(project, monkeypatch):
    """Checks with and without the cache, compares, and says whether the first did without an analysis."""
    analyses = []
    real = Analysis.__init__
    monkeypatch.setattr(Analysis, "__init__", lambda *arguments: analyses.append(1) or real(*arguments))

    def check(path=project, **options):
        cold = spawnfix.check(path, cache=False, **options)
        analyses.clear()
        assert spawnfix.check(path, **options) == cold
        return not analyses

    return check


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "reused"),
    [
        ("extra.py", "def unused", "WIDTH = 80\ndef unused", True),
        ("tools.py", "LIMIT = 3", "# rows at most\nLIMIT = 3", True),
        ("tools.py", "sum(rows)", "sum(rows)\n    result += 1", True),
        ("tools.py", "job.run, rows", "job.run, rows[1:]", False),
        ("tools.py", "result = sum(rows)", "global LIMIT\n    result = LIMIT = 5", False),
        ("tools.py", "LIMIT = 3", "LIMIT = 3\nPool().map(abs, [])", False),
        ("extra.py", "sorted(rows)", "__import__('tools').spread(None, rows, lambda: 0)", False),
        ("steps.py", "SIZE = 1", "\nSIZE = 1", False),
        ("steps.py", "lambda: SIZE", "lambda: SIZE  # spawnfix: ignore", False),
        ("train.py", "def main", "\ndef main", False),
    ],
)
def test_an_edit_needs_a_new_analysis_only_if_the_last_one_read_it(project, is_reused, name, old, new, reused):
    assert not is_reused()
    edit(project / name, old, new)
    assert is_reused() == reused
    assert is_reused()


def test_other_settings_and_other_files_need_a_new_analysis(project, is_reused):
    assert not is_reused()
    assert not is_reused(ignore=["SF101"])
    assert not is_reused()
    (project / "new.py").touch()
    assert not is_reused()


def test_other_paths_need_an_analysis_of_their_own(project, is_reused):
    assert not is_reused(project / "extra.py")
    assert is_reused(project / "extra.py")
    assert not is_reused(project / "train.py")
    assert not is_reused(project / "steps.py")


def test_a_file_that_cannot_be_read_is_reported_as_it_is_now(project, is_reused):
    (project / "bad.py").write_text("def f(:\n")
    assert not is_reused()
    (project / "bad.py").write_text("\nprint 1\n")
    assert not is_reused()
    assert is_reused()


def test_apply_still_fixes_what_check_has_found(project, is_reused):
    is_reused()
    assert [change.path.name for change in spawnfix.apply(project).changes] == ["steps.py"]
    assert spawnfix.apply(project) == spawnfix.Result()
    assert is_reused()


@pytest.mark.parametrize("seed", range(4))
def test_after_random_edits_of_lines_a_warm_check_equals_a_cold_one(project, is_reused, seed):
    chance = random.Random(seed)
    outcomes = []
    for _ in range(40):
        name = chance.choice([*FILES, "tools.py", "extra.py"])
        lines = FILES[name].splitlines()
        place = chance.choice([number for number, line in enumerate(lines) if line])
        indent = lines[place].removesuffix(lines[place].lstrip())
        lines.insert(place, indent + chance.choice(LINES))
        spawnfix.check(project)
        (project / name).write_bytes("\n".join(lines).encode())
        outcomes.append(is_reused())
        (project / name).write_bytes(FILES[name].encode())
    assert set(outcomes) == {True, False}
