"""`run` names every culprit at its line, with the path to it."""

import json
import sys

import pytest
from golden.programs import skip_executor_under_wine
from runtime.running import SPAWNFIX

MANY = """
    import collections, functools, multiprocessing as mp, threading

    class Box:
        def __init__(self, content):
            self.content = content

    class Dataset:
        def __init__(self, size):
            self.file = None
            self.done = threading.Event()
            self.dropped = lambda: "left out by __getstate__"
            self.steps = [abs, Box(lambda x: x * size)]
            self.counts = collections.defaultdict(lambda: 0)
            self.queue = mp.Queue()

        def open(self):
            self.file = open(__file__)

        def __getstate__(self):
            return {name: value for name, value in vars(self).items() if name != "dropped"}

    def work(dataset, options, extra):
        pass

    def main():
        def nested(a, b):
            pass

        class Local:
            pass

        dataset = Dataset(2)
        dataset.open()
        dataset.patched = (n for n in [])
        options = {"hook": functools.partial(nested, 1), "kind": Local()}
        mp.Process(target=work, args=(dataset, options, threading.Lock())).start()

    if __name__ == "__main__":
        main()
"""


def test_every_culprit_with_its_path(project, python):
    project.write("main.py", MANY)
    done = project.run(python=python)
    expected = [
        ("self.done =", "SF301", "dataset.done._cond._lock"),
        ("x * size", "SF101", "dataset.steps[1].content"),
        ("lambda: 0", "SF101", "dataset.counts.default_factory"),
        ("open(__file__)", "SF301", "dataset.file"),
        ("def nested", "SF102", "options['hook'].func"),
        ("class Local", "SF103", "options['kind'].__class__"),
        ("dataset.patched", "SF301", "dataset.patched"),
        ("mp.Process", "SF301", "extra"),
    ]
    assert done.findings == [f"{project.at('main.py', text)} {code}" for text, code, _ in expected]
    assert done.paths == [path for _, _, path in expected]
    assert done.status == 1


def test_lambdas_on_one_line_are_told_apart(project, python):
    line = "stays, goes, also = (lambda x: x.a), (lambda x: x.b), (lambda y: y.b)"
    project.write("main.py", f"import multiprocessing as mp\n{line}\nmp.SimpleQueue().put(goes)\n")
    done = project.run(python=python)
    assert done.findings == ["main.py:2 SF101"]
    assert done.out.startswith(f"main.py:2:{line.index('lambda x: x.b') + 1}:")


def test_failures_in_other_threads_and_in_workers(project, python):
    source = """
        import multiprocessing as mp, threading

        def answer():
            return lambda: "returned"

        if __name__ == "__main__":
            queue = mp.Queue()
            queue.put({"lock": threading.Lock()})
            with mp.Pool(1) as pool:
                lost = pool.map_async(lambda x: "task", [1, 2, 3])
                shared = pool.apply_async(print, (mp.Lock(),))
                returned = pool.apply_async(answer)
                for result in (lost, shared, returned):
                    result.wait()
            queue.close()
            queue.join_thread()  # At exit, the queue's thread would drop its error in silence.
    """
    project.write("main.py", source)
    done = project.run(python=python)
    expected = [('"returned"', "SF101"), ("queue.put", "SF301"), ('"task"', "SF101"), ("shared =", "SF301")]
    assert done.findings == [f"{project.at('main.py', text)} {code}" for text, code in expected]
    assert done.paths[:3] == ["result", "item['lock']", "func"]
    assert done.status == 1, "the program itself exits with 0"


def test_executor(project):
    skip_executor_under_wine()
    source = """
        import concurrent.futures, sys

        if __name__ == "__main__":
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                pool.submit(print, file=sys.stdout).exception()
                list(pool.map(lambda x: x, [1]))
    """
    project.write("main.py", source)
    done = project.run()
    assert (done.findings, done.paths) == (["main.py:5 SF301", "main.py:6 SF101"], ["file", "fn"])


def test_program_that_waits_for_a_lost_item_is_explained_while_it_waits(project):
    project.write("main.py", "import multiprocessing as mp\nq = mp.Queue()\nq.put(lambda: 0)\nq.get()\n")
    with project.start([*SPAWNFIX, "run", "--timeout", "100", "--", sys.executable, "main.py"]) as process:
        assert process.stdout.readline().startswith("main.py:3:7: SF101")
        assert process.poll() is None


def test_plain_pickle_counts_only_when_it_ends_the_program(project, python):
    source = """
        import pickle
        try:
            pickle.dumps(lambda: "only a test")
        except Exception:
            pass
        state = [lambda: 1,
                 lambda: 2]
        pickle.dumps(state)
    """
    project.write("main.py", source)
    done = project.run(python=python)
    assert (done.findings, done.paths) == (["main.py:6 SF101", "main.py:7 SF101"], ["state[0]", "state[1]"])


def test_error_on_top_of_a_pickling_error(project):
    source = """
        import pickle
        state = [lambda: 1]
        try:
            pickle.dumps(state)
        finally:
            raise RuntimeError("something else")
    """
    project.write("main.py", source)
    assert project.run().findings == ["main.py:2 SF101"]


def test_joblib(project):
    pytest.importorskip("joblib")
    source = """
        import os, threading
        from joblib import Parallel, delayed

        class Job:
            def __init__(self):
                self.step, self.module = lambda: "cloudpickle sends this", os
                self.lock = threading.Lock()

        Parallel(2)(delayed(id)(job) for job in [Job()])
    """
    project.write("main.py", source)
    done = project.run()
    assert (done.findings, done.paths) == (["main.py:7 SF301"], ["obj.lock"])


def test_code_without_a_file(project):
    done = project.run(arguments=["-c", "import multiprocessing as mp; mp.SimpleQueue().put(lambda: 0)"])
    assert done.findings == ["<string>:1 SF101"]


def test_data_loader(project):
    pytest.importorskip("torchvision")
    source = """
        from torch.utils.data import DataLoader
        from torchvision import datasets, transforms

        if __name__ == "__main__":
            steps = transforms.Compose([transforms.ToTensor(), abs, transforms.Lambda(lambda x: x)])
            list(DataLoader(datasets.FakeData(2, transform=steps), num_workers=1))
    """
    project.write("main.py", source)
    done = project.run()
    assert (done.findings, done.paths) == (["main.py:5 SF101"], ["dataset.transform.transforms[2].lambd"])


def test_notebook_in_a_real_kernel(project):
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    sources = [
        "import multiprocessing as mp\nstays = lambda: 1",
        "x = 1\ngoes = lambda: 2",
        "mp.SimpleQueue().put(goes)",
    ]
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": source} for source in sources]
    project.write("demo.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    code = "import nbclient, nbformat; nbclient.execute(nbformat.read('demo.ipynb', 4), kernel_name='python3')"
    done = project.run(arguments=["-c", code])
    assert done.findings == ["demo.ipynb:cell 2:2 SF101"]
    assert "demo.ipynb:cell 3:1" in done.out
