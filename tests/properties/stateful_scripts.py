"""Scripts whose parent builds and changes state that its workers read or write, with and without a main guard.

The kinds of state come from what programs do, not from what the planner knows.
"""

from dataclasses import dataclass

from properties.projects import GUARD, Project, lines, paragraphs, suite


@dataclass
class State:
    """In each text, `$` stands for the state's name, and `~` for `store.` where that module holds it."""

    make: str
    changes: list[str]
    """What the parent may do before a launch."""
    read: str
    """An expression for a worker to print."""
    define: str = ""
    work: str = ""
    """What a worker does first."""
    last: str = ""
    """What the parent prints in the end."""


def _counter(method):
    define = f"""
        class Counter_$:
            def __init__(self):
                self.count = 0

            def {method}(self, amount):
                self.count += amount
                return self.count
    """
    calls = [f"~$.{method}(2)", f"print(~$.{method}(3))", f"result = ~$.{method}(4)", f"list(map(~$.{method}, [1, 2]))"]
    return State("$ = Counter_$()", calls, "~$.count", define)


STATES = {
    "constant": [State("$ = 7", [], "~$"), State("$ = tuple(range(3))", [], "~$")],
    "rebound": [State("$ = 1", ["~$ = 2", "~$ += 3", "for ~$ in (4, 5):\n    pass"], "~$")],
    "set by a function": [
        State("$ = 1", ["~set_$(6)"], "~$", "def set_$(value):\n    global $\n    $ = value"),
        State("$ = 1", ["~set_$(6)"], "~$", "def set_$(value):\n    globals().update($=value)"),
        State("$ = 1", ["~set_$(6)"], "~$", "def set_$(value):\n    setattr(sys.modules[__name__], '$', value)"),
    ],
    "container": [
        State(
            "$ = {'size': 1}",
            ["~$['size'] = 2", "~$.update(size=3)", "alias = ~$\nalias['size'] = 4", "old = ~$.pop('size', 0)"],
            "sorted(~$.items())",
        ),
        State("$ = [3, 1, 2]", ["~$.sort()", "~$.append(4)", "~grow_$(~$)"], "~$", "def grow_$(xs):\n    xs += [9]"),
        State("$ = collections.deque([1, 2, 3])", ["~$.rotate()", "first = ~$.popleft()"], "list(~$)"),
        State("$ = {1, 2, 3}", ["~$.difference_update({2})"], "sorted(~$)"),
    ],
    "method": [_counter(name) for name in ("add", "log_step", "write", "to_next", "start_epoch", "get")],
    "library object": [
        State("$ = configparser.ConfigParser()", ["found = ~$.read_dict({'a': {'b': '1'}})"], "~$.sections()"),
        State("$ = types.SimpleNamespace(size=1)", ["vars(~$).update(size=2)", "setattr(~$, 'size', 3)"], "~$.size"),
        State("$ = io.StringIO()", ["~$.write('text')", "print('text', file=~$)"], "~$.getvalue()"),
        State("$ = iter([1, 2, 3, 4, 5, 6])", ["next(~$)", "print(next(~$))"], "next(~$)"),
    ],
    "class": [
        State(
            "",
            ["~Level_$.value = 2", "~Level_$.configure(3)", "setattr(~Level_$, 'value', 4)"],
            "~Level_$.value",
            "class Level_$:\n    value = 1\n\n    @classmethod\n    def configure(cls, n):\n        cls.value = n",
        )
    ],
    "environment": [
        State("", ["os.environ['$'] = os.environ.get('$', '') + 'x'"], "os.environ.get('$')"),
        State("$ = os.environ.get('$', 'unset')", ["os.environ['$'] = 'set'"], "~$"),
    ],
    "random": [
        State("$ = random.Random(1)", ["~$.random()", "print(~$.randrange(99))", "~$.seed(2)"], "~$.randrange(999)"),
        State("random.seed(1)\nrandom.random()\n$ = random.randrange(999)", ["print(random.randrange(99))"], "~$"),
        State("rng_$ = random.Random(1)\nfirst = rng_$.randrange(9)\n$ = rng_$.sample(range(99), 2)", [], "~$"),
        State("random.seed(3)\n$ = list(range(6))", ["random.shuffle(~$)"], "~$"),
    ],
    "identity of the parent": [State("$ = os.getpid()", [], "~$ == os.getppid()")],
    "file": [
        State(
            "$ = pathlib.Path('$.txt')\n$.write_text('one')",
            ["~$.write_text('two')", "with ~$.open('a') as stream:\n    stream.write('+')"],
            "~$.read_text()",
        ),
        State(
            "pathlib.Path('$.txt').write_text('one')\n$ = pathlib.Path('$.txt').read_text()",
            ["pathlib.Path('$.txt').write_text('two')", "pathlib.Path('$.txt').write_text('')"],
            "~$",
        ),
        State(
            "$ = fresh_$('$.out')",
            ["pathlib.Path(~$, 'parent').touch()"],
            "sorted(os.listdir(~$))",
            "def fresh_$(path):\n    shutil.rmtree(path, ignore_errors=True)\n    os.mkdir(path)\n    return path",
            work="pathlib.Path(~$, f'result{turn}').touch()",
            last="sorted(os.listdir(~$))",
        ),
    ],
    "shared memory": [
        State(make, ["~$[3] = 9"], "list(~$[:4])", work="~$[turn] = turn + 1", last="list(~$[:4])")
        for make in (
            "$ = multiprocessing.Array('b', 4)",
            "$ = multiprocessing.RawArray('b', 4)",
            "$ = memoryview(multiprocessing.RawArray('B', 4)).cast('B')",
            "raw_$ = multiprocessing.RawArray('b', 4)\n$ = (ctypes.c_byte * 4).from_buffer(raw_$)",
            "$ = mmap.mmap(-1, 4)",
        )
    ],
    "sentinel": [State("missing_$ = object()\n$ = {}", ["~$['key'] = ~missing_$"], "~$.get('key') is ~missing_$")],
}

UNSEEN = {
    "a read adds a key": State("$ = collections.defaultdict(int)", ["print(~$['asked'])"], "sorted(~$)"),
    "a cache outlives its file": State(
        "pathlib.Path('$.txt').write_text('one')",
        ["~load_$()\npathlib.Path('$.txt').write_text('two')"],
        "~load_$()",
        "@functools.lru_cache(maxsize=None)\ndef load_$():\n    return pathlib.Path('$.txt').read_text()",
    ),
}
"""State that spawnfix does not see, as docs/guarantees.md says."""


def stateful_script(seed):
    return StatefulScripts(seed).project(list(STATES.values()))


def script_with_unseen_state(name, seed):
    return StatefulScripts(seed).project([[UNSEEN[name]]])


class StatefulScripts(Project):
    def project(self, kinds):
        layout = self.pick(["no guard", "no guard", "all under the guard", "changes under the guard", "main"])
        store, definitions, makes, changes, reads, work, last = [], [], [], [], [], [], []
        for number in range(self.pick([1, 1, 2])):
            state = self.pick(self.pick(kinds))
            # What a module writes on import is its own affair, whichever script imports it.
            is_elsewhere = self.one_in(4) and not state.last and "write_text" not in state.make
            is_elsewhere = is_elsewhere and "getpid" not in state.make

            def filled(text, name=f"state{number}", prefix="store." * is_elsewhere):
                return lines(text).replace("$", name).replace("~", prefix)

            (store if is_elsewhere else definitions).append(filled(state.define))
            (store if is_elsewhere else makes).append(filled(state.make))
            changes += [filled(self.pick(state.changes)) for _ in range(self.pick([0, 1, 1, 2])) if state.changes]
            reads.append(filled(state.read))
            work.append(filled(state.work))
            last += [f"print({filled(state.last)})"] if state.last else []
        worker, launch = self._launch(lines(*work, f"print(turn, {', '.join(reads)})"))
        late = [changes.pop()] if changes and self.one_in(5) else []
        run = lines(*changes, launch(0), *late, launch(1) if late or self.one_in(3) else "", *last)
        return self.files(
            main=paragraphs(*definitions, self._laid_out(layout, makes, worker, run)), store=paragraphs(*store)
        )

    def _laid_out(self, layout, makes, worker, run):
        if layout == "no guard":
            return paragraphs(*self.pick([(lines(*makes), worker, run), (worker, lines(*makes, run))]))
        if layout == "all under the guard":
            return paragraphs(worker, suite(GUARD, *makes, run))
        if layout == "changes under the guard":
            return paragraphs(lines(*makes), worker, suite(GUARD, run))
        return paragraphs(
            lines(*makes), worker, suite("def main():", "global state0, state1", run), suite(GUARD, "main()")
        )

    def _launch(self, body):
        """The worker's code, and a function that gives the statements which run it once and wait for it."""
        function = suite("def work(turn):", body)
        if self.one_in(3):
            function = paragraphs(suite("def step(turn):", body), "def work(turn):\n    step(turn)")
        start = "\nworker.start()\nworker.join()"
        subclass = suite("class Worker(multiprocessing.Process):", "def run(self):\n    work(int(self.name))")
        worker, launch = self.pick(
            [
                (function, "worker = multiprocessing.Process(target=work, args=({},))" + start),
                (function, "worker = multiprocessing.Process(target=lambda: work({}))" + start),
                (function, "with multiprocessing.Pool(1) as pool:\n    pool.map(work, [{}])"),
                (paragraphs(function, subclass), "worker = Worker(name='{}')" + start),
            ]
        )
        return worker, launch.format
