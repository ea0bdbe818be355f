"""A program that works behaves under `run` as it does without."""

import os
import signal
import subprocess
import sys
import sysconfig

import pytest
from runtime.running import SPAWNFIX, is_gone, posix_only

WORKS = """
    import multiprocessing as mp, sys

    def double(x):
        return 2 * x

    if __name__ == "__main__":
        print(mp.get_start_method(), sys.argv[1:], sys.stdin.read())
        worker = mp.Process(target=double, args=(1,))
        worker.start()
        worker.join()
        print("to stderr", file=sys.stderr)
        sys.exit(7)
"""
WAITS = """
    import multiprocessing as mp, os, signal, time

    def idle(ready):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        ready.set()
        time.sleep(300)

    if __name__ == "__main__":
        ready = mp.Event()
        worker = mp.Process(target=idle, args=(ready,), daemon=True)
        worker.start()
        ready.wait()
        try:
            print(os.getpid(), worker.pid, flush=True)
            for _ in range(3000):  # one long sleep would miss a signal that lands just before it
                time.sleep(0.1)
        except KeyboardInterrupt:
            time.sleep(0.2)  # a second signal would land here
            print("saved a checkpoint")
            raise SystemExit(5)
"""


def test_arguments_input_output_and_status(project, python):
    project.write("main.py", WORKS)
    done = project.run(python=python, arguments=["main.py", "--fix", "a b", "--"], stdin="typed")
    assert (done.status, done.out) == (7, "spawn ['--fix', 'a b', '--'] typed\n")
    said = "spawnfix: workers came from main.py:8 (1).\nspawnfix: 1 worker started well under spawn.\n"
    assert done.err.partition("spawnfix: what workers repeat on import was not checked")[0] == "to stderr\n" + said


@posix_only
def test_forkserver(project, python):
    project.write("main.py", WORKS)
    done = project.run("--start-method", "forkserver", python=python)
    assert done.out.startswith("forkserver")
    assert "1 worker started well under forkserver" in done.err


@posix_only
def test_program_may_still_choose_its_method_and_is_told_that_fork_tests_nothing(project):
    project.write("main.py", WORKS.replace("print(mp.get", "mp.set_start_method('fork'); print(mp.get"))
    done = project.run()
    assert done.out.startswith("fork ")
    assert "nothing was tested" in done.err
    assert "1 worker went untested" in done.err


def test_existing_sitecustomize_runs_and_probe_leaves_little_trace(project, python):
    project.write("site/sitecustomize.py", "MARK = 'theirs'")
    code = "import sys, sitecustomize as s; print(s.MARK, 'multiprocessing' in sys.modules, sys.path[1])"
    done = project.run(python=python, arguments=["-c", code], env={"PYTHONPATH": str(project.folder / "site")})
    assert done.out == f"theirs False {project.folder / 'site'}\n"


def test_method_is_set_though_multiprocessing_was_imported_first(project):
    project.write("site/sitecustomize.py", "import multiprocessing")
    project.write("main.py", WORKS)
    assert project.run(env={"PYTHONPATH": str(project.folder / "site")}).out.startswith("spawn ")


def test_module_and_console_script(project):
    project.write("test_it.py", "import multiprocessing as mp\ndef test():\n    mp.Process(target=lambda: 0).start()\n")
    script = os.path.join(sysconfig.get_path("scripts"), "pytest")
    commands = [[sys.executable, "-m", "pytest"], *([[script]] if os.path.exists(script) else [])]
    plain_pytest = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    for command in commands:
        done = project.spawnfix("run", "--", *command, "-q", env=plain_pytest)
        assert (done.status, done.findings) == (1, ["test_it.py:3 SF101"])


def test_isolated_interpreter_is_said_to_be_untested(project):
    done = project.run(arguments=["-I", "-c", "print('ran')"])
    assert (done.status, done.out) == (0, "ran\n")
    assert "nothing was tested: the command ran no Python" in done.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--", "no-such-program"], "no-such-program: cannot be run"),
        (["--", "main.py"], "python main.py"),
        (["--timeout", "0", "--", "python"], "--timeout must be more than 0"),
        (["--until-clean", "--", "python"], "--until-clean needs --fix"),
    ],
)
def test_wrong_usage(project, arguments, complaint):
    done = project.spawnfix("run", *arguments)
    assert done.status == 2
    assert complaint in done.err


def test_timeout_counts_the_workers_and_leaves_nothing(project):
    project.write("main.py", WAITS)
    done = project.run("--timeout", "8")
    assert done.status == 0
    assert done.err.startswith("spawnfix: stopped the program after 8 s.\n")
    assert done.err.endswith("spawnfix: 1 worker started well under spawn.\n")
    assert [is_gone(int(pid)) for pid in done.out.split()] == [True, True]


def test_timeout_before_any_worker(project):
    done = project.run("--timeout", "2", arguments=["-c", "import time; time.sleep(300)"])
    assert done.status == 124
    assert "nothing was tested" in done.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_orphan_that_is_not_python_is_ended(project):
    done = project.spawnfix("run", "--", "sh", "-c", "sleep 300 & echo $!")
    assert is_gone(int(done.out))


@posix_only
def test_death_by_signal_is_reported_as_a_shell_would(project):
    assert project.run(arguments=["-c", "import os; os.kill(os.getpid(), 9)"]).status == 137


@posix_only
@pytest.mark.parametrize(("number", "status", "said"), [("SIGINT", 5, "saved a checkpoint\n"), ("SIGTERM", 143, "")])
def test_signal_to_spawnfix_reaches_the_program(project, number, status, said):
    project.write("main.py", WAITS)
    with project.start([*SPAWNFIX, "run", "--", sys.executable, "main.py"]) as process:
        pids = process.stdout.readline().split()
        process.send_signal(getattr(signal, number))
        assert (process.stdout.read(), process.wait()) == (said, status)
        assert [is_gone(int(pid)) for pid in pids] == [True, True]


@posix_only
@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM", "SIGQUIT"])
def test_job_saves_its_checkpoint_at_its_own_pace(project, name):
    source = f"""
        import os, signal, sys, time

        def save(*_):
            os.write(1, b"saving\\n")  # the signal may land within a print
            sys.exit(int(input()))

        signal.signal(signal.{name}, save)
        os.write(1, b"ready\\n")
        for _ in range(3000):
            time.sleep(0.1)
    """
    project.write("main.py", source)
    with project.start([*SPAWNFIX, "run", "--", sys.executable, "main.py"]) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))
        assert process.stdout.readline() == "saving\n"
        process.communicate("5\n")
        assert process.returncode == 5


def test_program_whose_script_has_ended_is_not_taken_to_wait(project):
    project.write("main.py", "import multiprocessing as mp\nmp.SimpleQueue().put(lambda: 0)\n")
    seen = project.watch().observations
    assert (seen.losses, seen.is_leaving) == (1, True)


def test_require_workers_fails_where_the_program_keeps_the_probe_from_its_workers(project):
    project.write(
        "main.py",
        WORKS.replace("sys.exit(7)", "")
        .replace("    print(mp", "    del os.environ['PYTHONPATH']; print(mp")
        .replace(", sys", ", os, sys", 1),
    )
    done = project.run("--require-workers")
    assert done.status == 1
    assert "1 worker went untested, because the program has reset PYTHONPATH" in done.err


@posix_only
def test_terminal_input_and_ctrl_c(project):
    import fcntl
    import termios

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    project.write("main.py", WAITS.replace("ready = mp.Event()", "print(input(), flush=True); ready = mp.Event()"))
    keyboard, terminal = os.openpty()
    command = [*SPAWNFIX, "run", "--", sys.executable, "main.py"]
    with project.start(command, stdin=terminal, stderr=subprocess.DEVNULL, preexec_fn=take_terminal) as process:
        os.write(keyboard, b"typed\n")
        assert process.stdout.readline() == "typed\n"
        process.stdout.readline()
        os.write(keyboard, b"\x03")
        assert (process.stdout.read(), process.wait()) == ("saved a checkpoint\n", 5)
    os.close(keyboard)
    os.close(terminal)
