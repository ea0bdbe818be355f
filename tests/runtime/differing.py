"""Programs for `run`, each with many idioms. `# differs` marks a read that is to be reported."""

HEAD = """
import argparse, collections, configparser, datetime, logging, os
import multiprocessing as mp, pathlib, random, string, sys, threading, time, types
"""
LAUNCH = """

def run_all():
    for name, function in list(globals().items()):
        if name.startswith("use_"):
            function()

if __name__ == "__main__":
    set_up()
    with mp.Pool(1, *INITIALIZER) as pool:
        for _ in range(2):
            pool.apply(run_all)
"""

WRONG = """
import helper
from helper import Registry

INITIALIZER = ()
RATE = 1
def use_global():
    return RATE * 2  # differs

CONFIG = {"train": {"size": 1, "name": "same"}}
def use_nested_key():
    CONFIG["train"]["name"]
    return CONFIG["train"]["size"]  # differs

args = argparse.Namespace(lr=0.1, same=1)
def show(options):
    options.same
    return options.lr  # differs
def use_argument():
    show(args)

class Model:
    scale = 1
    def apply(self):
        return self.scale  # differs
def use_class_attribute():
    Model().apply()

class Holder:
    def __init__(self):
        self.__items = []
    def add(self, item):
        self.__items.append(item)
    def total(self):
        return sum(self.__items)  # differs
HOLDER = Holder()
def use_private_attribute():
    HOLDER.total()

_settings = None
def settings():
    global _settings
    if _settings is None:
        _settings = types.SimpleNamespace(factor=1)
    return _settings
def use_lazy_singleton():
    return settings().factor  # differs

def use_other_module():
    return helper.MODE  # differs

def use_registry():
    return "late" in Registry.known  # differs

def use_late_import():
    import late
    return late.LEVEL  # differs

def step():
    return 1
def use_patched_function():
    return step()  # differs

def use_patched_library():
    return string.digits  # differs

VOCABULARY = {}
def use_large_table():
    return VOCABULARY.get("word4000")  # differs

COUNTER = mp.Value("i", 0)
def use_shared_value():
    COUNTER.value += 1  # differs

GENERATOR = random.Random(1)
def use_seeded_generator():
    return GENERATOR.random()  # differs

PARSER = configparser.ConfigParser()
def use_parser():
    return PARSER.has_section("a")  # differs

def use_missing_global():
    try:
        return ONLY_IN_PARENT  # differs
    except Exception:
        return None

LIMIT = 1
use_lambda = lambda: LIMIT  # differs

THREADED = 1
def in_thread():
    return THREADED  # differs
def use_thread():
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()

def set_up():
    global RATE, step, ONLY_IN_PARENT, LIMIT, THREADED
    import late
    RATE = 2
    CONFIG["train"]["size"] = 2
    args.lr = 0.5
    Model.scale = 2
    HOLDER.add(1)
    settings().factor = 2
    helper.MODE = "slow"
    Registry.known["late"] = int
    late.LEVEL = 2
    step = abs
    string.digits = "01"
    VOCABULARY.update(("word%d" % n, n) for n in range(5000))
    GENERATOR.random()
    PARSER.read_string("[a]")
    ONLY_IN_PARENT = LIMIT = THREADED = 2
"""

HARMLESS = """
import helper
sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "site-packages"))
import lazy_library

STARTED, TICK, NOW, PID = time.time(), time.perf_counter(), datetime.datetime.now(), os.getpid()
NAME, HERE, PATH = __name__, os.path.dirname(__file__), pathlib.Path(__file__)
LOCK, LOG, WORDS = threading.Lock(), logging.getLogger(__name__), {"a", "b", "c", "d"}
UNSEEDED, MISSING, NAN = random.Random(), object(), float("nan")
def use_what_each_process_has_for_itself():
    with LOCK:
        LOG.debug("%s", [STARTED, TICK, NOW, PID, NAME, HERE, str(PATH), len(WORDS), UNSEEDED.random(), NAN])
    return {}.get(1, MISSING) is MISSING

CACHE, BY_TEXT, SQUARES = {}, {}, {}
def cached(n):
    if n not in CACHE:
        CACHE[n] = n * n
    if str(n) not in BY_TEXT:
        BY_TEXT[str(n)] = n
    return CACHE[n] + BY_TEXT[str(n)]
def fill(n):
    SQUARES[n] = n * n
def filled_elsewhere(n):
    if n + 0 not in SQUARES:
        fill(n)
    return SQUARES[n]
def use_caches():
    return cached(1), cached(1), cached(9000), filled_elsewhere(1), filled_elsewhere(7), filled_elsewhere(7)

calls, history, tally = 0, [], collections.Counter()
def use_counters():
    global calls
    calls += 1
    calls = calls + 1
    history.append(1)
    tally["a"] += 1

class Client:
    def __init__(self):
        self.address, self.requests = "here", 0
    def get(self):
        self.requests += 1
        return self.address
_client = _table = None
def client():
    global _client
    if _client is None:
        _client = Client()
    return _client
def load():
    global _table
    _table = {}
    for n in range(3):
        _table[n] = n
def use_lazy_values():
    if not _table:
        load()
    return client().get(), sorted(_table)

_last_key = _last_value = None
def remembered(key):
    global _last_key, _last_value
    if key != _last_key:
        _last_key, _last_value = key, key * 2
    return _last_value
def use_one_entry_cache():
    return remembered(1)

OPTIONS, options = {"read": 1, "unread": 1}, argparse.Namespace(read=1, unread=1)
def pick(table, key):
    return table[key]
def use_only_what_agrees():
    alias = OPTIONS
    return alias["read"], OPTIONS.get("read"), pick(OPTIONS, "read"), "unread" in OPTIONS, len(OPTIONS), options.read

VERBOSE, DETAIL = False, 1
def use_branches_that_do_not_run():
    if VERBOSE:
        print(DETAIL)
    if VERBOSE: print(DETAIL)
    return DETAIL if VERBOSE else 0, VERBOSE and DETAIL, lambda: DETAIL

HANDED, UPDATED, RESET = None, {"a": 1}, 0
def initialize(value, table):
    global HANDED, RESET
    HANDED, RESET = value, 0
    UPDATED.update(table)
def use_what_the_initializer_sets():
    return HANDED, list(UPDATED.items()), RESET
INITIALIZER = initialize, (2, {"a": 2})

class Hostile:
    def __eq__(self, other):
        print("compared")
    def __repr__(self):
        print("shown")
    def __getattr__(self, name):
        print("asked for", name)
    @property
    def __class__(self):
        print("asked for its class")
HOSTILE, CYCLE = [Hostile()], []
CYCLE.append(CYCLE)
def use_awkward_values():
    return len(HOSTILE), len(CYCLE)

ENVIRON = lazy_library.Settings()
def use_library_that_caches_attributes():
    return ENVIRON.first

def use_local_of_the_same_name():
    pool = types.SimpleNamespace(DETAIL=1)
    return pool.DETAIL

def set_up():
    global HANDED, RESET, DETAIL
    for n in range(2000):
        cached(n)
    filled_elsewhere(1), filled_elsewhere(2), use_counters(), use_lazy_values(), remembered(5)
    ENVIRON.first, ENVIRON.second
    OPTIONS["unread"] = options.unread = HANDED = RESET = DETAIL = UPDATED["a"] = helper.MODE = 2
    import late
"""

MODULES = {
    "helper.py": "MODE = 'fast'\nclass Registry:\n    known = {}\n",
    "site-packages/lazy_library.py": "class Settings:\n    __getattr__ = lambda self, n: vars(self).setdefault(n, 1)\n",
    "late.py": "LEVEL = 1\n",
}
