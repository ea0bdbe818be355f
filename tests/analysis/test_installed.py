"""What is read from the project's environment: which one that is, the three answers, and what the user is told."""

import os
import sys

import pytest
from analysis.analysing import analyse, check, found, marked
from cli.driving import spawnfix as command

import spawnfix
from spawnfix.analysis import limits
from spawnfix.analysis.installed.sources import Sources
from spawnfix.project.environment import find_environment

SITE = ".venv/lib/python3.11/site-packages"
PACKAGES = f"""\
--- .venv/pyvenv.cfg
--- {SITE}/vision/__init__.py
from .steps import *
from . import farm
--- {SITE}/vision/steps.py
import threading
from functools import partial
from torchvision.transforms import Compose
def preprocess(scale):
    return lambda value: value * scale
def _pipeline(size):
    steps = [abs]
    steps.append(lambda image: image.convert("RGB"))
    return Compose(steps)
def load(name, jit=False):
    if not jit:
        return name, _pipeline(224)
    return name, _pipeline(112)
def sometimes(plain):
    return abs if plain else lambda value: value
def twice(function):
    return partial(_repeat, function, 2)
def applied(function):
    return function(1)
class Base:
    def __init__(self):
        self._lock = threading.Lock()
class Cache(Base):
    def __init__(self, size):
        super().__init__()
class Careful(Cache):
    def __getstate__(self):
        return dict()
--- {SITE}/vision/farm.py
import multiprocessing as mp
from torch.utils.data import DataLoader
def launch(creator, report):
    report("starting")
    _start(creator)
def _start(target):
    mp.get_context().Process(target=target).start()
def forked(creator):
    mp.get_context("fork").Process(target=creator).start()
def each(function, items, n_jobs=1):
    if n_jobs == 1:
        return list(map(function, items))
    with mp.Pool(n_jobs) as pool:
        return pool.map(function, items)
class Wrapper:
    def __init__(self, function):
        self.function = function
    def __getstate__(self):
        return dumps(self.function)
def wrapped(creator):
    creator = Wrapper(creator)
    mp.Process(target=creator).start()
class Workers:
    def __init__(self):
        self.pool = mp.Pool()
    def do(self, function):
        return self.pool.apply(function)
class Loader(DataLoader):
    def __init__(self, rows, **options):
        super().__init__(rows, **options)
--- {SITE}/threads.py
def spread(function, num_workers):
    function()
--- {SITE}/broken.py
def make(:
"""
HEAD = "import multiprocessing as mp, broken, threads, vision\n"
PROGRAMS = {
    "held": """
class Rows:
    def __init__(self):
        self.cache = vision.Cache(8)  # SF301
class Keeper:
    def __init__(self, step):
        self.step = step
    def run(self):
        pass
def main():
    mp.Process(target=vision.preprocess(3))  # SF301
    mp.Process(target=Keeper(vision.preprocess(2)).run)  # SF301
    name, steps = vision.load("small")  # SF301
    mp.Process(target=steps)
    name, steps = vision.load("large")
    mp.Process(target=print, args=(name, Rows(), vision.Careful(8), vision.sometimes(True), broken.make()))
    vision.preprocess(4)(1)
""",
    "kept": """
def main():
    mp.Process(target=vision.twice(lambda value: value))  # SF101
    mp.Process(target=print, args=(vision.applied(lambda value: value),))
""",
    "sent": """
def main(items):
    vision.farm.launch(lambda: 1, print)  # SF101
    vision.farm.launch(print, lambda text: None)
    vision.farm.forked(lambda: 1)
    vision.farm.wrapped(lambda: 1)
    vision.farm.each(lambda item: item, items, 2)  # SF101
    vision.farm.each(lambda item: item, items)
    vision.farm.each(abs, (item for item in items), n_jobs=2)
    vision.farm.Workers().do(lambda: 1)  # SF101
    vision.farm.Loader([lambda: 1], num_workers=2)  # SF101
    vision.farm.Loader([lambda: 1])
""",
    "launched": """
def work():
    print(unit)
def configure():
    global unit
    unit = "km"  # SF401
vision.farm.each(abs, [1])
if __name__ == "__main__":
    configure()
    vision.farm.launch(work, print)
vision.farm.each(abs, [1], n_jobs=2)  # SF201
""",
}


@pytest.mark.parametrize("title", PROGRAMS)
def test_findings_stand_on_the_marked_lines_and_need_the_environment(title, tmp_path):
    text = HEAD + PROGRAMS[title] + PACKAGES
    assert found(analyse(text, tmp_path)) == marked(text) != []
    assert [one for one in check(text, tmp_path, python=False).remaining if "may be" not in one.message] == []


def test_a_number_of_workers_is_a_guess_unless_the_package_starts_no_process(tmp_path):
    calls = "absent.run(lambda: 1, num_workers=2)\n    absent.run(lambda: 1, num_workers=0)\n"
    calls += "    absent.run((line for line in 'ab'), num_workers=2)\n    threads.spread(lambda: 1, num_workers=2)\n"
    text = f"import absent, threads\ndef main():\n    {calls}{PACKAGES}"
    (finding,) = check(text, tmp_path).remaining
    assert (finding.location.line, finding.fixable, "may be sent" in finding.message) == (3, False, True)
    assert [one.location.line for one in check(text, tmp_path, python=False).remaining] == [3, 6]


def test_a_star_import_beside_a_package_that_starts_processes(tmp_path):
    text = HEAD + "from vision import *\ndef main():\n    vision.farm.launch(lambda: 1, print)  # SF101\n" + PACKAGES
    assert found(analyse(text, tmp_path)) == marked(text)


def test_calls_are_followed_only_so_deep(tmp_path):
    def chain(depth):
        steps = "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(depth))
        package = f"--- .venv/pyvenv.cfg\n--- {SITE}/deep.py\n{steps}def f{depth}():\n    return lambda: 1\n"
        return found(analyse(f"import multiprocessing as mp, deep\nmp.Process(target=deep.f0())\n{package}", tmp_path))

    assert (chain(limits.CALLS_INTO_A_PACKAGE.most), chain(limits.CALLS_INTO_A_PACKAGE.most + 1)) == (
        ["main.py:2 SF301"],
        [],
    )


def test_the_standard_library_is_read_too(tmp_path):
    text = "import multiprocessing as mp, http.cookiejar\nmp.Process(target=http.cookiejar.FileCookieJar().save)\n"
    assert [finding.code for finding in check(text, tmp_path, python=sys.executable).remaining] == ["SF301"]
    assert check(text, tmp_path).remaining == ()


@pytest.fixture
def project(tmp_path):
    check(f"{HEAD}def main():\n    mp.Process(target=vision.preprocess(3))\n{PACKAGES}", tmp_path)
    return tmp_path.resolve()


def test_a_culprit_in_a_package_comes_with_the_command_for_a_patch(project):
    report = command(project, "check")
    assert f"    {SITE}/vision/steps.py:5  a lambda is made here" in report.out
    assert "Environment: .venv\n" in report.err
    arguments = report.out.rpartition("`spawnfix ")[2].partition("`")[0].split()
    assert "+++ b/vision/steps.py\n" in command(project, *arguments).out
    assert command(project, "apply", "vision").status == 2

    edited = command(project, "apply", "--line", "5", f"{SITE}/vision/steps.py")
    assert "reinstalling undoes" in edited.err
    assert command(project, "check").status == 0


def test_answers_are_cached_until_a_file_that_they_come_from_changes(project, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    assert len(spawnfix.check(project)) == 1
    main, steps = project / "main.py", project / SITE / "vision" / "steps.py"
    main.write_text("\n" + main.read_text())
    with monkeypatch.context() as patch:
        patch.setattr(Sources, "file", None)
        assert [finding.code for finding in spawnfix.check(project)] == ["SF301"]
    steps.write_text(steps.read_text().replace("lambda value: value * scale", "abs"))
    assert spawnfix.check(project) == []


def test_which_environment_is_read(tmp_path, monkeypatch):
    tmp_path = tmp_path.resolve()
    for name in ("named", "active", "conda", "project/env", "project/.venv"):
        (tmp_path / name / "Lib" / "site-packages").mkdir(parents=True)
        (tmp_path / name / "pyvenv.cfg").touch()
    (python := tmp_path / "named" / "Scripts" / "python.exe").parent.mkdir()
    python.touch()

    def chosen(python=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value if name == "CONDA_DEFAULT_ENV" else str(tmp_path / value))
        return find_environment(python, tmp_path / "project").prefix.name

    assert chosen(CONDA_PREFIX="conda", CONDA_DEFAULT_ENV="base") == ".venv"
    assert chosen(CONDA_DEFAULT_ENV="work") == "conda"
    assert chosen(VIRTUAL_ENV="active") == "active"
    assert chosen(python) == chosen(tmp_path / "named") == "named"


def test_a_pth_file_adds_its_folders_and_is_not_run(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("editable")
    os.rename(project / SITE / "vision", elsewhere / "vision")
    assert spawnfix.check(project, cache=False) == []
    (project / SITE / "vision.pth").write_text(f"import sys; sys.exit()\n{elsewhere}\n", encoding="utf-8")
    assert len(spawnfix.check(project, cache=False)) == 1


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such interpreter"), ("main.py", "no site-packages")])
def test_a_wrong_python_is_an_error_that_names_it(project, name, cause):
    (project / "pyproject.toml").write_text(f"[tool.spawnfix]\npython = '{name}'\n")
    with pytest.raises(spawnfix.SpawnfixError, match=f"{name}: .*{cause}"):
        spawnfix.check(project, cache=False)


def test_a_handed_over_object_of_a_library_without_a_model_gets_a_note(tmp_path):
    (tmp_path / "main.py").write_text(
        "import multiprocessing, scanner\n"
        "def scan():\n"
        "    print(rules.match('text'))\n"
        "if __name__ == '__main__':\n"
        "    rules = scanner.compile('rules')\n"
        "    multiprocessing.Process(target=scan).start()\n"
    )
    result = spawnfix.apply(tmp_path, cache=False)
    [note] = result.notes
    assert (len(result.fixed), result.remaining, note.kind) == (1, (), "passed-over")
    assert "an object from scanner" in note.text
