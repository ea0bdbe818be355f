"""Runs a script as fork and as spawn would, inside this process, which is a hundred times quicker than real workers.

Both give what the parent printed and what each worker printed.
"""

import contextlib
import itertools
import multiprocessing
import pickle
import sys
import types
from unittest import mock


def under_fork(source):
    """A forked worker is the parent, replayed up to that start."""
    code = compile(source, "main.py", "exec")
    workers = []
    parent = _run_as_main(code, start=lambda process: workers.append(len(workers)))
    return parent, [_replay(code, number) for number in workers]


def under_spawn(source):
    """A spawned worker imports the script afresh, and loads its process from a pickle."""
    code = compile(source, "main.py", "exec")
    pickles = []
    parent = _run_as_main(code, start=lambda process: pickles.append(pickle.dumps(process.job)))
    return parent, [_load_and_run(code, data) for data in pickles]


def _replay(code, number):
    starts, by_worker = itertools.count(), []

    def start(process):
        if next(starts) == number:
            printed.clear()
            with _recording_failure(printed):
                _work(*process.job)
            by_worker.extend(printed)

    with _script("__main__", start) as (namespace, printed):
        exec(code, namespace)
    return by_worker


def _run_as_main(code, start):
    with _script("__main__", start) as (namespace, printed):
        exec(code, namespace)
    return printed


def _load_and_run(code, data):
    def start(process):
        raise RuntimeError("a worker starts a process while it imports the script")

    with _script("__mp_main__", start) as (namespace, printed):
        exec(code, namespace)
        _work(*pickle.loads(data))
    return printed


def _work(target, args, kwargs):
    sys.modules["__main__"].print("returned", target(*args, **kwargs))


@contextlib.contextmanager
def _script(name, start):
    """Yields its namespace, and the list of what it prints. An exception ends it, and is the last item there."""

    class Process:
        def __init__(self, target, args=(), kwargs=None):
            self.job = (target, tuple(args), kwargs or {})

        def start(self):
            start(self)

        def join(self):
            pass

    printed = []
    module = types.ModuleType(name)
    module.print = lambda *values: printed.append(" ".join(map(str, values)))
    real_main = sys.modules["__main__"]
    real_alias = sys.modules.get("__mp_main__", real_main)
    sys.modules.update(__main__=module, __mp_main__=module)
    try:
        with mock.patch.object(multiprocessing, "Process", Process), _recording_failure(printed):
            yield vars(module), printed
    finally:
        sys.modules.update(__main__=real_main, __mp_main__=real_alias)


@contextlib.contextmanager
def _recording_failure(printed):
    try:
        yield
    except NameError:  # UnboundLocalError too: which of them it is depends only on the scope that reads
        printed.append("raised NameError")
    except Exception as error:
        printed.append(f"raised {type(error).__name__}")
