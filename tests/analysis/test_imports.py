"""Imports resolve as Python resolves them. Where it can, a test asks Python."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from analysis.analysing import files_of

import spawnfix
from spawnfix.analysis.evidence import GapKind
from spawnfix.analysis.imports import Imports
from spawnfix.analysis.program import Program
from spawnfix.engine.result_cache import load
from spawnfix.project.loading import load_workspace
from spawnfix.syntax.nodes import module_of


class Project:
    def __init__(self, folder, **options):
        self.folder = folder
        self.program = Program(load_workspace(folder, cache=False, **options))
        self.imports = Imports(self.program)

    def __getitem__(self, name):
        return self.program.modules[self.folder / name]

    def names(self, modules):
        return {module.path.relative_to(self.folder).as_posix() for module in modules}

    def source(self, name, bound="x"):
        """The file that `from ... import x` reads; None for a library's."""
        [alias] = [alias for alias in self[name].imports if alias.name == bound]
        stem = self.imports.imported_stem(alias)
        return stem and self.names([self.imports.module_at(stem)]).pop()

    def importers(self, name):
        return self.names(map(module_of, self.imports.importers(self[name])))

    def related(self, name):
        return self.names(self.imports.related(self[name]))

    def unread(self, name):
        return [(gap.location.path.name, gap.location.line, gap.text) for gap in self.imports.unread([self[name]])]


def write(folder, text):
    """A file without code says `x = __file__`."""
    for name, code in {"pyproject.toml": " ", **files_of(text)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code or "x = __file__\n", encoding="utf-8")
    return folder


@pytest.fixture
def project(tmp_path):
    return lambda text, **options: Project(write(tmp_path, text), **options)


def python_says(folder, script):
    """The file from which the script gets `x`, when it is run from the project's top."""
    with (folder / script).open("a") as file:
        file.write("\nprint(x)\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    output = subprocess.check_output([sys.executable, "-B", script], cwd=folder, env=environment, text=True)
    return Path(folder, output.strip()).resolve().relative_to(folder).as_posix()


@pytest.mark.parametrize(
    ("text", "importer", "expected"),
    [
        ("from code import x\n--- code.py\n", "main.py", "code.py"),
        ("from datasets import x\n--- datasets/__init__.py\n", "main.py", "datasets/__init__.py"),
        ("from datasets.coco import x\n--- datasets/coco.py\n", "main.py", "datasets/coco.py"),
        ("from a import x\n--- a.py\n--- a/__init__.py\n", "main.py", "a/__init__.py"),
        ("from a import x\n--- a.py\n--- a/b.py\n", "main.py", "a.py"),
        ("from k.m import x\n--- k/__init__.py\n--- k/m.py\nfrom u import x\n--- k/u.py\n--- u.py\n", "k/m.py", "u.py"),
        ("from k.m import x\n--- k/m.py\nfrom u import x\n--- k/u.py\n--- u.py\n", "k/m.py", "u.py"),
        ("from k.m import x\n--- k/m.py\nfrom .u import x\n--- k/u.py\n--- u.py\n", "k/m.py", "k/u.py"),
        (
            "import sys\nsys.path.append('b')\nfrom n.two import x\n--- n/one.py\n--- b/n/two.py\n",
            "main.py",
            "b/n/two.py",
        ),
        ("from k.m import x\n--- k/m.py\nfrom .__init__ import x\n--- k/__init__.py\n", "k/m.py", "k/__init__.py"),
        ("import sys\nsys.path.append('b')\nfrom u import x\n--- u.py\n--- b/u.py\n", "main.py", "u.py"),
        ("import sys\nsys.path.insert(0, 'b')\nfrom u import x\n--- u.py\n--- b/u.py\n", "main.py", "b/u.py"),
        ("import sys\nfrom u import x\nsys.path.insert(0, 'b')\n--- u.py\n--- b/u.py\n", "main.py", "u.py"),
        (
            "import sys\nsys.path.insert(0, 'a')\nsys.path.insert(0, 'b')\nfrom u import x\n--- a/u.py\n--- b/u.py\n",
            "main.py",
            "b/u.py",
        ),
        (
            "import sys\nsys.path.append('a')\nsys.path.append('b')\nfrom m import x\n"
            "--- a/m.py\nfrom u import x\n--- b/u.py\n--- c/u.py\n",
            "a/m.py",
            "b/u.py",
        ),
    ],
)
def test_an_import_means_what_it_means_to_python(project, text, importer, expected):
    made = project(text)
    assert made.source(importer) == expected == python_says(made.folder, "main.py")


@pytest.mark.parametrize(
    "change",
    [
        "sys.path.insert(0, 'lib')",
        "sys.path.append(os.path.join(os.path.dirname(__file__), '..', 'lib'))",
        "sys.path.append(os.path.dirname(os.path.abspath(__file__)) + '/../lib')",
        "sys.path.append(os.path.join(os.path.split(os.path.realpath(__file__))[0], os.pardir, 'lib'))",
        "sys.path.append(os.path.join(os.getcwd(), 'lib'))",
        "sys.path.append(str(Path(__file__).resolve().parents[1] / 'lib'))",
        "sys.path.append(Path(__file__).parent.parent.joinpath('lib').as_posix())",
        "sys.path.append(f'{sys.path[0]}/../lib')",
        "sys.path.append('%s/lib' % os.curdir)",
        "sys.path.append(os.environ.get('NO_SUCH_SETTING', 'lib'))",
        "sys.path.extend(['none', 'lib'])",
        "sys.path += ['lib']",
        "sys.path = ['lib'] + sys.path",
        "sys.path[:0] = ['lib']",
        "import site\nsite.addsitedir('lib')",
        "from sys import path\npath.append('lib')",
        "top = __file__\ntop = os.path.dirname(top)\ntop = os.path.dirname(top)\nsys.path.append(top + '/lib')",
        "for folder in ('none', 'lib'):\n    if folder not in sys.path:\n        sys.path.append(folder)",
        "def add(*folders):\n    sys.path.extend(folders)\nadd('lib')",
        "import bootstrap",
        "from helpers import add\nadd(folder='lib')",
        "import helpers\nsys.path.append(helpers.LIB)",
        "from helpers import LIB\nsys.path.append(LIB)",
        "from helpers import top\nsys.path.append(top() + '/lib')",
    ],
)
def test_a_path_change_is_evaluated(project, change):
    others = """
        --- tools/helpers.py
        import os.path as osp
        import sys
        def top():
            return osp.join(osp.dirname(__file__), "..")
        LIB = osp.join(top(), "lib")
        def add(folder):
            sys.path.insert(0, folder)
        --- tools/bootstrap.py
        import sys
        from pathlib import Path
        def add_path(path):
            if path not in sys.path:
                sys.path.insert(0, path)
        add_path(str(Path(__file__).parent.with_name("lib")))
        --- lib/datasets/coco.py
        --- other/datasets/coco.py
    """
    script = f"import os, sys\nfrom pathlib import Path\n{change}\nfrom datasets.coco import x\n"
    made = project(f"--- tools/train.py\n{script}{textwrap.dedent(others)}")
    assert made.source("tools/train.py") == "lib/datasets/coco.py" == python_says(made.folder, "tools/train.py")


@pytest.mark.parametrize(
    "text",
    [
        "from datasets import x\n--- datasets/prepare.py\n",
        "from json.tool import x\n--- json/tool.py\n",
        "from time import x\n--- time.py\n",
        "from code import x\n--- other/code.py\n",
        "from torch import x\n--- other/torch.py\n",
        "import sys\nsys.path.append('b')\nfrom code import x\n--- b/code.py\n",
        "from queue import x\n--- queue.py\nfrom queue import Queue\n",
        "from u import x\n--- other/u.py\nfrom u import compiled\n",
        "from u import x\n--- k/__init__.py\n--- k/u.py\n",
    ],
)
def test_a_library_keeps_its_name(project, text):
    assert project(text).source("main.py") is None


@pytest.mark.parametrize("package", ["", "--- k/__init__.py\n"])
def test_an_imported_module_does_not_see_its_siblings(project, package):
    guard = "if __name__ == '__main__': pass\n"
    made = project(f"import k.m\n{package}--- k/m.py\nfrom logging import x\n{guard}--- k/logging.py\n")
    assert made.source("k/m.py") is None


def test_a_script_beside_a_stray_init_file_sees_its_siblings(project):
    made = project("--- k/__init__.py\n--- k/run.py\nfrom u import x\n--- k/u.py\n")
    assert made.source("k/run.py") == "k/u.py" == python_says(made.folder, "k/run.py")


def test_a_plain_folder_is_bound_only_by_an_import_of_what_it_holds(project):
    made = project("import datasets.coco\n--- b.py\nimport datasets\n--- datasets/coco.py\n")
    assert made.imports.find("datasets", made["main.py"]) == str(made.folder / "datasets")
    assert made.imports.find("datasets", made["b.py"]) is None


def test_a_monorepo_s_projects_see_each_other(project):
    made = project("""
        --- a/setup.py
        --- a/src/app/__init__.py
        from core import x
        from firm.b import y
        --- a/src/firm/a.py
        --- b/setup.py
        --- b/src/core/__init__.py
        --- b/src/firm/b.py
        --- samples/core.py
    """)
    assert made.source("a/src/app/__init__.py") == "b/src/core/__init__.py"
    assert made.source("a/src/app/__init__.py", "y") == "b/src/firm/b.py"


def test_links(tmp_path):
    write(tmp_path, "from k.u import x\nfrom short import y\n--- far/away/u.py\n--- far/long.py\n")
    try:
        os.symlink(tmp_path / "far/away", tmp_path / "k", target_is_directory=True)
        os.symlink(tmp_path / "far/long.py", tmp_path / "short.py")
    except OSError as error:
        pytest.skip(f"cannot make symbolic links: {error}")
    if not (tmp_path / "short.py").is_symlink():
        pytest.skip("under Wine, making a symbolic link silently does nothing")
    made = Project(tmp_path)
    assert (made.source("main.py"), made.source("main.py", "y")) == ("far/away/u.py", "far/long.py")


def test_every_candidate_counts_where_scripts_disagree(project):
    script = "import sys\nsys.path.append('lib')\nimport shared\n"
    made = project(
        f"--- a/run.py\n{script}--- a/conf.py\n--- b/run.py\n{script}--- b/conf.py\n--- c/conf.py\n"
        "--- lib/shared.py\nimport conf\n"
    )
    assert made.importers("a/conf.py") == made.importers("b/conf.py") == {"lib/shared.py"}
    assert made.importers("c/conf.py") == set()


def test_every_candidate_counts_where_the_path_is_unknown(project):
    made = project("from u import x\n--- a/u.py\n--- b/u.py\n")
    assert made.source("main.py") is None
    assert made.importers("a/u.py") == made.importers("b/u.py") == {"main.py"}


def test_importers(project):
    made = project("""
        import k.m
        --- a.py
        def late():
            from k import m
        --- b.py
        from k import other
        --- k/__init__.py
        --- k/m.py
        --- k/n.py
        from .m import *
    """)
    assert made.importers("k/m.py") == {"main.py", "a.py", "k/n.py"}


@pytest.mark.parametrize(
    ("call", "counts"),
    [
        ("importlib.import_module('k.m')", True),
        ("importlib.import_module('.m', 'k')", True),
        ("load('k.m')", True),
        ("__import__('k', fromlist=['m'])", True),
        ("runpy.run_module('k.m')", True),
        ("runpy.run_path(os.path.join(here, 'm.py'))", True),
        ("runpy.run_module('k.m', run_name='__main__')", False),
        ("importlib.import_module(f'k.{name}')", False),
        ("register('k.m:x')", False),
    ],
)
def test_a_call_that_loads_a_module(project, call, counts):
    made = project(f"from importlib import import_module as load\ndef f():\n    {call}\n--- k/m.py\n--- lone.py\n")
    assert [call.lineno for call in made.imports.loaders(made["k/m.py"])] == [3] * counts
    assert made.related("k/m.py") == {"main.py", "k/m.py"}


def test_related_and_loaded_by(project):
    made = project("""
        import a, k.m
        --- a.py
        import b
        --- b.py
        import a
        --- k/__init__.py
        --- k/m.py
        --- k/unused.py
        --- second.py
        import b, c
        --- c.py
        --- lone.py
        print("main.txt")
    """)
    assert made.names(made.imports.loaded_by(made["main.py"])) == {"main.py", "a.py", "b.py", "k/__init__.py", "k/m.py"}
    assert made.related("c.py") == {"second.py", "a.py", "b.py", "c.py"}
    assert made.related("a.py") == made.related("main.py") | made.related("c.py")
    assert made.related("lone.py") == {"lone.py"}
    assert all(module.parsed_bodies() is None for module in made.program.modules.values())


def test_a_computed_name_may_load_its_package_or_its_project_but_no_lone_script(project):
    made = project("""
        __import__(input())
        --- k/__init__.py
        --- k/loader.py
        __import__(input())
        --- k/plugin.py
        --- other/__init__.py
        --- lone.py
    """)
    in_package = {"k/__init__.py", "k/loader.py", "k/plugin.py"}
    assert made.names(made.imports.loaded_by(made["k/loader.py"])) == in_package
    assert made.related("main.py") == {"main.py", "other/__init__.py", *in_package}


def test_a_test_runs_with_its_conftest(project):
    made = project("""
        --- tests/conftest.py
        import sys
        sys.path.insert(0, "lib")
        --- tests/test_a.py
        from u import x
        --- lib/u.py
        --- other/u.py
    """)
    assert made.source("tests/test_a.py") == "lib/u.py"
    assert "tests/conftest.py" in made.related("lib/u.py")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import u\n--- u.py\n(\n", "u.py is imported but was not read: syntax error"),
        ("from k import u\n--- k/u.py\n(\n", "k/u.py is imported but was not read: syntax error"),
        ("import u\n--- u.py\n--- .gitignore\nu.py\n", "u.py is imported but was not read: a .gitignore lists it"),
        ("import old.a.u\n--- old/a/u.py\n", "old/a/u.py is imported but was not read: it is excluded"),
        ("import sys; sys.path.append('old/a'); import u\n--- old/a/u.py\n", "old/a/u.py is imported but was not read"),
        ("from .gone import x\n", "no source file was found for the import of .gone"),
    ],
)
def test_an_import_of_what_was_not_read_is_a_gap(project, text, said):
    made = project(f"import middle\n--- lone.py\n--- middle.py\n\n{text}", exclude=["old"])
    [(name, line, told)] = made.unread("main.py")
    assert (name, line, told[: len(said)]) == ("middle.py", 2, said)
    assert made.unread("lone.py") == []
    for _ in ("worked out", "remembered"):
        with made.program.ledger.collecting() as gaps:
            made.imports.imported_stem(made["middle.py"].imports[-1])
        assert [(gap.kind, gap.text) for gap in gaps] == [(GapKind.UNREAD, told)]


def test_an_ignored_folder_with_a_library_s_name_is_no_gap(project):
    assert project("import wandb\n--- wandb/run/code.py\n--- .gitignore\nwandb/\n").unread("main.py") == []


@pytest.mark.parametrize(
    ("code", "is_gap"),
    [
        ("from table import T", True),
        ("import os, table", True),
        ("from k import (\n    a,\n    table,\n)", True),
        ("__import__('table')", True),
        ("import tables\ntable = 1", False),
    ],
)
def test_an_unreadable_file_that_may_import_a_module_is_a_gap(project, code, is_gap):
    made = project(f"--- table.py\n--- old.py\nprint 1\n{code}\n")
    with made.program.ledger.collecting() as gaps:
        made.imports.importers(made["table.py"])
    assert [gap.text.partition(":")[0] for gap in gaps] == ["old.py may import table.py but was not read"] * is_gap


SCRIPT = "from multiprocessing import Pool\nTABLE = Pool().map(abs, [1])\n"


def test_a_script_that_is_loaded_by_name_is_not_guarded(tmp_path):
    write(tmp_path, f"import importlib\nprint(importlib.import_module('table').TABLE)\n--- table.py\n{SCRIPT}")
    [finding] = spawnfix.check(tmp_path, cache=False)
    assert not finding.fixable
    assert "main.py imports this file (line 2)" in finding.reason


@pytest.mark.parametrize(
    ("name", "code"),
    [("b.py", "def f():\n    __import__('table')\n"), ("bad.py", "import table\n(\n"), ("old/u.py", "")],
)
def test_cached_results_are_not_reused_when_imports_mean_something_else(tmp_path, monkeypatch, name, code):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    files = f"import old.u\n--- b.py\ndef f():\n    __import__('other')\n--- bad.py\n(\n--- table.py\n{SCRIPT}"
    folder = write(tmp_path / "p", files + "--- old/v.py\n--- .gitignore\nold/\n")
    before = spawnfix.apply(folder, write=False, cache=False)
    spawnfix.check(folder)
    (folder / name).write_text(code)
    assert spawnfix.apply(folder, write=False, cache=False) != before
    assert load(load_workspace(folder)) is None
