"""`run` sees a worker that is silently wrong, and leaves alone one that only looks so."""

import sys

import pytest
from runtime import differing
from runtime.running import posix_only

from spawnfix.runtime.run.observations import EventKind, Gap
from spawnfix.runtime.run.secrets import is_secret_name, is_secret_value

methods = pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=posix_only)])


def write_idioms(project, idioms):
    for name, source in differing.MODULES.items():
        project.write(name, source)
    project.write("main.py", differing.HEAD + idioms + differing.LAUNCH)


def seen_lines(project, outcome):
    lines = project.read("main.py").splitlines()
    return {lines[each.frames[0].line - 1].strip() for each in outcome.observations.sightings}


def marked_lines(project):
    return {line.strip() for line in project.read("main.py").splitlines() if line.endswith("# differs")}


@methods
def test_reads_of_what_differs(project, python, method):
    write_idioms(project, differing.WRONG)
    outcome = project.watch(python, method)
    assert (outcome.status, seen_lines(project, outcome)) == (0, marked_lines(project))


@methods
def test_harmless_idioms(project, python, method, capfd):
    write_idioms(project, differing.HARMLESS)
    outcome = project.watch(python, method)
    assert (outcome.status, seen_lines(project, outcome), len(outcome.observations.spawned)) == (0, set(), 1)
    assert capfd.readouterr() == ("", ""), "the probe runs none of the program's methods"


def test_no_tracing_where_no_function_names_a_difference(project, python, capfd):
    source = """
        import multiprocessing as mp, sys

        def work(box):
            tools = [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []
            print(sys.gettrace(), any(tools), box.real)

        if __name__ == "__main__":
            real = mp.Process(target=work, args=(1,))
            real.start()
            real.join()
    """
    project.write("main.py", source)
    project.watch(python)
    assert capfd.readouterr().out.split() == ["None", "False", "1"]


SETTINGS = """
    import multiprocessing as mp

    CONFIG = {"rate": 0.1, "api_key": "none yet", "url": ""}
    ADDRESS = ""

    def work():
        print(CONFIG["rate"], len(ADDRESS))

    def unused():
        mp.Pool(1)

    if __name__ == "__main__":
        CONFIG["rate"] = 0.5
        ADDRESS = "db://admin:hunter2@example"
        worker = mp.Process(target=work)
        worker.start()
        worker.join()
"""


def test_finding_has_both_lines_and_both_values(project):
    project.write("main.py", SETTINGS)
    done = project.run()
    assert (done.status, done.findings) == (1, ["main.py:13 SF401", "main.py:14 SF401"])
    assert "main.py:7   `CONFIG['rate']` is read here: 0.1 in the worker, 0.5 in the parent\n" in done.out
    assert "'' in the worker, <hidden> in the parent" in done.out
    assert "hunter2" not in done.out + done.err
    assert "started well" not in done.err
    assert "workers came from main.py:15 (1).\n" in done.err
    assert "1 launch that `check` knows of never ran: main.py:10.\n" in done.err


def test_ignore_comment_on_the_read_silences_it(project):
    project.write("main.py", SETTINGS.replace("len(ADDRESS))", "len(ADDRESS))  # spawnfix: ignore[SF401]"))
    done = project.run()
    assert (done.status, done.findings) == (0, [])


@pytest.mark.parametrize("name", ["API_KEY", "args.password", "cfg['authToken']", "DB_PASS", "secretSauce"])
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("text", ["'sk-abc'", "'a9F3kL0qW8zX1cV7bN5m'", "'host=a password=b'", "'x://u:p@h'"])
def test_secret_values(text):
    assert is_secret_value(text)


def test_ordinary_settings_are_no_secrets():
    assert not any(map(is_secret_name, ["args.lr", "KEYPOINTS", "author", "passes", "tokenizer_name"]))
    assert not any(
        map(
            is_secret_value, ["'resnet50'", "'data/train_2024/images'", "'bert-base-uncased'", "1.2345678901234567e-05"]
        )
    )


@methods
def test_side_effects_of_the_import(project, python, method):
    source = """
        import logging, multiprocessing as mp, os, subprocess, sys, tempfile

        os.chdir(os.path.dirname(os.path.abspath(__file__)))
        os.makedirs("out", exist_ok=True)
        logging.basicConfig(filename="log.txt")
        logging.warning("a log is for all to write to")
        with open("same.txt", "w") as file: file.write("the same again")
        with tempfile.TemporaryDirectory(): pass
        subprocess.check_output([sys.executable, "-S", "-c", ""])
        with open("runs.txt", "a") as file: file.write("once more")  # differs
        open("results.txt", "w").close()  # differs
        subprocess.call([sys.executable, "-S", "-c", ""])  # differs

        if __name__ == "__main__":
            with open("results.txt", "w") as file: file.write("precious")
            worker = mp.Process(target=int)
            worker.start()
            worker.join()
    """
    project.write("main.py", source)
    outcome = project.watch(python, method)
    has_hooks = project.execute(python, "-S", "-c", "import sys; sys.audit").status == 0
    assert seen_lines(project, outcome) == (marked_lines(project) if has_hooks else set())
    assert (Gap.AUDIT_HOOKS in outcome.observations.gaps) != has_hooks


def test_logging_settings_and_sentinels(project, python):
    source = """
        import decimal, logging, multiprocessing as mp

        STOP, UNSENT = object(), object()

        def work(items):
            logging.getLogger("app").debug("lost on both sides")
            logging.getLogger("app").error("goes to stderr on both sides")
            logging.getLogger("app").info("lost in the worker")  # differs
            decimal.Decimal(1) / 3
            items[0] is UNSENT
            items[0] is STOP  # differs

        if __name__ == "__main__":
            logging.basicConfig(level=logging.INFO)
            decimal.getcontext().prec = 50
            worker = mp.Process(target=work, args=([STOP],))
            worker.start()
            worker.join()
    """
    project.write("main.py", source)
    logged, read, setting = project.watch(python).observations.sightings
    assert (logged.kind, logged.frames[0].line, logged.event["ours"]) == (EventKind.LOGGED, 8, [])
    assert (read.event["difference"], read.frames[0].line) == ("sentinel", 11)
    assert setting.event["theirs"].startswith("50 digits")


def test_numpy(project):
    pytest.importorskip("numpy")
    source = """
        import multiprocessing as mp
        import numpy as np

        LABELS = np.zeros(100)
        SEEDED, UNSEEDED = np.arange(3), np.random.default_rng()

        def work(written, only_read):
            LABELS.shape, len(LABELS), SEEDED.sum(), UNSEEDED.random(), only_read.sum()
            written[0] = LABELS[3] + 1
            np.random.rand()

        if __name__ == "__main__":
            LABELS[:] = 1
            np.random.seed(0)
            views = [np.frombuffer(mp.RawArray("d", 4)) for _ in range(2)]
            worker = mp.Process(target=work, args=views)
            worker.start()
            worker.join()
    """
    project.write("main.py", source)
    done = project.run()
    assert sorted(each.split()[1] for each in done.findings) == ["SF303", "SF401", "SF404"]
    assert "main.py:9   `LABELS` is read here" in done.out
    assert "sent as `args[0]`" in done.out


@pytest.mark.parametrize(("first", "expected"), [("pass", ["SF404"]), ("np.random.set_state(state)", [])])
def test_numpy_generator_on_its_first_use(project, first, expected):
    pytest.importorskip("numpy")
    source = f"""
        import multiprocessing as mp
        import numpy as np

        def work(state):
            {first}
            np.random.rand()

        if __name__ == "__main__":
            np.random.seed(0)
            worker = mp.Process(target=work, args=(np.random.get_state(),))
            worker.start()
            worker.join()
    """
    project.write("main.py", source)
    assert [each.split()[1] for each in project.run().findings] == expected


def test_loader_seeds_its_own_workers(project):
    pytest.importorskip("torch")
    source = """
        import torch

        def collate(items):
            return torch.rand(1)

        if __name__ == "__main__":
            torch.manual_seed(0)
            list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=collate))
    """
    project.write("main.py", source)
    seen = project.watch().observations
    assert (seen.sightings, [worker.made_at[-1].line for worker in seen.spawned]) == ([], [8])


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="sys.monitoring lets several tools trace")
def test_other_tracer_is_left_in_place(project):
    project.write(
        "main.py",
        SETTINGS.replace('    ADDRESS = ""\n', "    ADDRESS = ''; __import__('sys').settrace(lambda *_: None)\n", 1),
    )
    seen = project.watch().observations
    assert (seen.sightings, list(seen.gaps)) == ([], [Gap.TRACER])
