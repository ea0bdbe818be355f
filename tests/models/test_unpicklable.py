"""A value gets a finding exactly where pickle itself refuses it."""

import importlib
import pickle

import pytest

import spawnfix

VALUES = [
    ("inspect", "inspect.stack()"),
    ("ctypes", "ctypes.create_string_buffer(4)"),
    ("ctypes", "ctypes.c_int(4)"),
    ("io", "memoryview(b'abc')[1:]"),
    ("io", "bytes(memoryview(b'abc')[1:])"),
    ("logging", "logging.Logger('own')"),
    ("logging", "logging.getLogger('shared')"),
    ("sched", "sched.scheduler()"),
    ("difflib", "difflib.ndiff([], [])"),
    ("difflib", "list(difflib.ndiff([], []))"),
    ("multiprocessing.dummy", "multiprocessing.dummy.Lock()"),
    ("pandas", "pandas.read_csv('rows.csv', chunksize=1)"),
    ("pandas", "pandas.read_csv('rows.csv', chunksize=None)"),
    ("pandas", "pandas.read_csv('rows.csv', iterator=False)"),
    ("scipy.stats", "scipy.stats.gaussian_kde([1.0, 2.0, 4.0], 0.5)"),
    ("scipy.stats", "scipy.stats.gaussian_kde([1.0, 2.0, 4.0], bw_method='silverman')"),
    ("scipy.spatial", "scipy.spatial.ConvexHull([[0, 0], [1, 0], [0, 1]], incremental=True)"),
    ("scipy.spatial", "scipy.spatial.ConvexHull([[0, 0], [1, 0], [0, 1]])"),
    ("sympy", "sympy.lambdify([], 1)"),
]


def is_refused(value):
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return True
    finally:
        getattr(value, "close", int)()
    return False


@pytest.mark.parametrize(("module", "expression"), VALUES)
def test_a_finding_agrees_with_pickle(module, expression, tmp_path, monkeypatch):
    pytest.importorskip(module)
    package = module.partition(".")[0]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("a\n1\n2\n")
    (tmp_path / "main.py").write_text(
        f"import multiprocessing, {module}\n"
        "def main():\n"
        f"    multiprocessing.Process(target=print, args=({expression},)).start()\n"
    )
    value = eval(expression, {package: importlib.import_module(package)})
    assert bool(spawnfix.check(tmp_path, cache=False)) == is_refused(value)
