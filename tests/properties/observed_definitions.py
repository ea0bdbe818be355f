"""Projects whose closures and local classes depend on when they are made, and are looked at by other code."""

from dataclasses import dataclass

from properties.projects import GUARD, Project, lines, paragraphs, suite


@dataclass
class Source:
    """An expression whose value may depend on the moment at which it is evaluated."""

    expression: str
    change: str = ""
    """What the script does before each call of the function that holds the definition. `turn` counts them."""
    above: str = ""
    """What stands above that function."""
    elsewhere: str = ""
    """What the module `store` holds."""


CONSTANTS = [
    Source("7"),
    Source("LIMIT", above="LIMIT = 3"),
    Source("LIMIT * 2", above="LIMIT = 3"),
    Source("store.LIMIT", elsewhere="LIMIT = 3"),
    Source("(1, 'a')"),
    Source("len(NAMES)", above="NAMES = ('a', 'b')"),
]
MOVING = [
    Source("size"),
    Source("CONFIG['size']", "library.CONFIG['size'] = turn", "CONFIG = {'size': 0}"),
    Source("CONFIG.size", "library.CONFIG.size = turn", "CONFIG = types.SimpleNamespace(size=0)"),
    Source("len(SEEN)", "library.SEEN.append(turn)", "SEEN = []"),
    Source("tuple(SEEN)", "library.SEEN.append(turn)", "SEEN = []"),
    Source("LIMIT", "library.LIMIT = turn", "LIMIT = 0"),
    Source("LIMIT", "setattr(library, 'LIMIT', turn)", "LIMIT = 0"),
    Source("store.LIMIT", "store.LIMIT = turn", elsewhere="LIMIT = 0"),
    Source(
        "store.LIMIT", "store.reset(turn)", elsewhere="LIMIT = 0\n\n\ndef reset(n):\n    global LIMIT\n    LIMIT = n"
    ),
    Source("Level.value", "library.Level.value = turn", "class Level:\n    value = 0"),
    Source("int(os.environ['SIZE'])", "os.environ['SIZE'] = str(turn)"),
    Source("len(sys.argv)", "sys.argv.append('-v')"),
    Source("random.randrange(99)", "random.seed(turn)"),
    Source("next(SERIAL)", above="SERIAL = itertools.count()"),
    Source("pathlib.Path('size').read_text()", "pathlib.Path('size').write_text(str(turn))"),
    # The project's own functions, named like harmless ones of the standard library.
    *(
        Source(f"{name}()", above=f"CALLS = []\n\n\ndef {name}():\n    CALLS.append(1)\n    return len(CALLS)")
        for name in ("field", "compile", "auto")
    ),
]

FUNCTIONS = [
    "def job(n):\n    return n, size",
    "job = lambda n: (n, size)",
    "def job(n, value=$):\n    return n, value",
    "def job(n, *, value=$):\n    return n, value, size",
    "job = lambda n, value=$: (n, value)",
    "value = $\n\ndef job(n):\n    '''Works.'''\n    return n, value",
    "def job(n, **options):\n    return n, size, options",
    "calls = []\n\ndef job(n):\n    calls.append(n)\n    return len(calls), size",
]
CALL = "def __call__(self, n):\n    return n, {}"
CLASSES = [
    ("", lines("value = $", CALL.format("self.value"))),
    ("", "def __call__(self, n, value=$):\n    return n, value"),
    ("", CALL.format("size")),
    ("", lines("def __init__(self):\n    self.value = size", CALL.format("self.value"))),
    ("", lines("def __init__(self, size=0):\n    self.own = size", CALL.format("self.own, size"))),
    ("", lines("def __init__(self):\n    self.own = 1", CALL.format("self.own, size"))),
    ("@dataclasses.dataclass", lines("value: object = $", CALL.format("self.value"))),
    ("", lines("seen = []", "def __call__(self, n):\n    self.note(self.seen, n)\n    return n\n",
               "def note(self, seen, n):\n    seen.append(n)\n    print(seen[:1], len(seen) > 4)")),
    ("", lines("@staticmethod\n@functools.lru_cache(maxsize=None)\ndef load():\n    return os.environ['TURN']\n",
               CALL.format("self.load()"))),
]  # fmt: skip

ANY_OBSERVERS = [
    "print(job(1))",
    "print(copy.deepcopy(job)(1), job(1))",
    "print(copy.copy(job)(1))",
    "print(list(inspect.signature(job).parameters))",
    "print(sorted(vars(job)))",
    "print([name for name in dir(job) if not name.startswith('__')])",
    "print(json.dumps({'job': job}, default=vars))",
    "print([name for name, _ in inspect.getmembers(job) if name[:2] != '__'])",
    "print(hasattr(job, 'size'), hasattr(job, 'func'))",
    "print(list(map(vars, [job])))",
    "print(type(job).__name__)",
    "print(job.__class__.__name__)",
    "try:\n    pickle.dumps(job)\nexcept Exception:\n    print('runs here')",
    "SEEN.append(job)\nprint(len(set(SEEN)), len({type(item) for item in SEEN}))",
    "SEEN.append(job)\nprint(isinstance(SEEN[0], type(job)), SEEN[0] == job)",
]
FUNCTION_OBSERVERS = [
    "print(job.__name__, job.__doc__)",
    "print(inspect.unwrap(job).__code__.co_argcount)",
    "print(functools.partial(job).func.__defaults__)",
    "print(isinstance(job, types.FunctionType))",
    "print(functools.wraps(job)(lambda: 0).__name__)",
    "print(type('Holder', (), {'method': job})().method.__class__.__name__)",
    "print(unittest.FunctionTestCase(job).id())",
    "print('{0.__name__}'.format(job))",
    "print(list(map(operator.attrgetter('__name__'), [job])))",
    "print(isinstance(job, type(look)))",
    "kinds = (types.FunctionType, types.MethodType)\nprint(isinstance(job, kinds))",
    "match job:\n    case types.FunctionType():\n        print('function')",
]
DISCOVERERS = [
    "print([cls.__name__ for cls in store.Base.__subclasses__() if cls.__name__ != 'Job' or not turn])",
    "print([name for name, _ in inspect.getmembers(library, inspect.isclass)])",
    "print([name for name, value in vars(library).items() if isinstance(value, type)])",
    "print([name for name in dir(library) if callable(getattr(library, name)) and name[0] != '_'])",
]


def observed_definition(seed):
    return ObservedDefinitions(seed).project()


class ObservedDefinitions(Project):
    def project(self):
        source = self.pick(self.pick([CONSTANTS, MOVING]))
        is_class = self.one_in(2)
        definition = self._class() if is_class else self.pick(FUNCTIONS)
        observers = ANY_OBSERVERS + ([] if is_class else FUNCTION_OBSERVERS)
        observer = suite("def look(job):", self.pick(observers)) if self.one_in(2) else ""
        process = self.pick(["target=job, args=(2,)", "target=show, args=(job,)", "target=show, args=(job,)"])
        body = lines(
            definition.replace("$", source.expression),
            "observers.look(job)" * bool(observer),
            f"worker = multiprocessing.Process({process})\nworker.start()\nworker.join()",
            "print(job(3))",
        )
        library = paragraphs(source.above, "def show(job):\n    print(job(2))", suite("def run(size):", body))
        discoverer = self.pick(DISCOVERERS) if self.one_in(4) else ""
        turn = lines("os.environ['TURN'] = str(turn)", source.change, "library.run(turn + 10)")
        script = suite(GUARD, "turn = 0", discoverer, suite(f"for turn in {self.pick(['[1]', '[1, 2]'])}:", turn))
        base = "class Base:\n    pass" if "store.Base" in library + script else ""
        seen = "SEEN = []" if "SEEN" in observer else ""
        store = paragraphs(source.elsewhere, base)
        return self.files(main=script, library=library, observers=paragraphs(seen, observer), store=store)

    def _class(self):
        decorator, body = self.pick(CLASSES)
        return lines(decorator, suite(f"class Job{self.pick(['', '', '(store.Base)'])}:", body), "job = Job()")
