"""`run` recognises a worker that dies as it starts, and ends a program that would never end."""

import pytest
from golden.programs import skip_executor_under_wine
from runtime.running import is_gone, posix_only

from spawnfix.runtime.run.observations import Stage

LOG_PID = "import multiprocessing as mp, os\nlog = open('pids', 'a'); print(os.getpid(), file=log, flush=True)\n"


def nothing_is_left(project):
    return all(is_gone(int(pid)) for pid in project.read("pids").split())


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=posix_only)])
def test_pool_without_a_guard(project, python, method):
    project.write("main.py", LOG_PID + "print(mp.Pool(2).map(abs, [1]))\n")
    done = project.run("--start-method", method, python=python)
    assert (done.status, done.findings) == (1, ["main.py:3 SF201"])
    assert "a worker died as it started" in done.err
    assert nothing_is_left(project)


def test_task_defined_under_the_guard(project, python):
    project.write("main.py", LOG_PID + "if __name__ == '__main__':\n  def task(x): pass\n  mp.Pool(1).map(task, [1])\n")
    done = project.run(python=python)
    assert (done.status, done.findings) == (1, ["main.py:4 SF202"])
    assert "stopped the program" in done.err
    assert "started well" not in done.err
    assert nothing_is_left(project)


def test_target_in_a_packages_main(project):
    source = "def task(): pass\nif __name__ == '__main__':\n  p = mp.Process(target=task); p.start(); p.join()\n"
    project.write("tool/__main__.py", LOG_PID + source)
    done = project.run(arguments=["-m", "tool"])
    assert (done.status, done.findings) == (1, ["tool/__main__.py:3 SF203"])


def test_initializer_that_raises(project):
    source = (
        "def setup(): print(SETTING)\nif __name__ == '__main__':\n  SETTING = 1\n  mp.Pool(1, setup).map(abs, [1])\n"
    )
    project.write("main.py", LOG_PID + source)
    done = project.run()
    assert (done.status, done.findings) == (1, ["main.py:5 SF401"])
    assert "died in the Pool's initializer: NameError" in done.err
    assert nothing_is_left(project)


def test_worker_that_exits_without_a_python_error(project, python):
    project.write("main.py", LOG_PID + "if __name__ != '__main__': os._exit(9)\nmp.Pool(1).map(abs, [1])\n")
    done = project.run(python=python)
    assert done.status == 1
    assert "exit status 9" in done.err
    assert nothing_is_left(project)


def test_exception_that_the_parent_cannot_load(project, python):
    source = """
        import multiprocessing as mp

        class Refused(Exception):
            def __init__(self, code, why):
                super().__init__(why)

        def task():
            raise Refused(1, "no")

        if __name__ == "__main__":
            mp.Pool(1).apply(task)
    """
    project.write("main.py", source)
    done = project.run(python=python)
    assert done.status == 1
    assert done.findings in (["main.py:3 SF302"], ["main.py:11 SF302"])  # Python names the class from 3.10


def test_pool_that_replaces_healthy_workers_is_left_alone(project):
    source = "if __name__ == '__main__':\n  with mp.Pool(1, maxtasksperchild=1) as p: print(p.map(abs, [-1] * 3, 1))\n"
    project.write("main.py", LOG_PID + source)
    done = project.run()
    assert (done.status, done.out) == (0, "[1, 1, 1]\n")
    assert "started well" in done.err


ONE_WORKER = """
    import multiprocessing as mp, os, sys, time

    def work():
        {work}

    if __name__ == "__main__":
        SETTING = 1
        worker = mp.Process(target=work)
        worker.start()
        {then}
"""
ASKS = "worker.join(); print(worker.exitcode)"


@pytest.mark.parametrize(
    ("work", "then", "deaths"),
    [
        ("1 / 0", "worker.join()", ["ZeroDivisionError"]),
        ("1 / 0", ASKS, []),
        ("1 / 0", "worker.join(); sys.exit(worker.exitcode)", ["ZeroDivisionError"]),
        ("SETTING", ASKS, ["NameError"]),
        ("sys.exit(3)", "worker.join()", []),
        ("os._exit(3)", "worker.join()", []),
        ("time.sleep(300)", "worker.terminate(); worker.join()", []),
        pytest.param("os.abort()", "worker.join()", ["SIGABRT"], marks=posix_only),
    ],
)
def test_death_counts_unless_it_is_meant_or_expected(project, python, work, then, deaths):
    project.write("main.py", ONE_WORKER.format(work=work, then=then))
    found = project.watch(python).observations.deaths
    assert [death.error.split()[0].rstrip(":,") for death in found] == deaths


def test_error_of_a_task_is_the_parents_business(project):
    source = "if __name__ == '__main__':\n  with mp.Pool(1) as pool: pool.apply_async(int, ['x']).wait()\n"
    project.write("main.py", "import multiprocessing as mp\n" + source)
    seen = project.watch().observations
    assert (seen.failures, seen.sightings, len(seen.spawned)) == ([], [], 1)


def test_initializer_of_an_executor(project):
    skip_executor_under_wine()
    source = """
        from concurrent.futures import ProcessPoolExecutor

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, initializer=int, initargs=["x"]) as pool:
                pool.submit(abs, 1).exception()
    """
    project.write("main.py", source)
    assert [death.stage for death in project.watch().observations.deaths] == [Stage.INITIALIZER]


def test_parent_that_waits_for_a_dead_worker_is_stopped(project):
    project.write("main.py", ONE_WORKER.format(work="SETTING", then="time.sleep(300)"))
    done = project.run()
    assert (done.status, done.findings) == (1, ["main.py:7 SF401"])
    assert "a worker died at its work: NameError: name 'SETTING' is not defined (main.py:4)" in done.err
    assert "started well" not in done.err


def test_process_that_crashes_on_import(project):
    project.write("main.py", ONE_WORKER.format(work="pass\n    if __name__ != '__main__': os._exit(9)", then=ASKS))
    assert [death.stage for death in project.watch().observations.deaths] == [Stage.EXIT]
