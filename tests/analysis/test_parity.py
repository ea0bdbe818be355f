"""Pairs of programs that differ in one point: in one a fix is shown to be safe, and in the other a doubt is real."""

import pytest
from analysis.analysing import check

HEAD = "import argparse, logging, multiprocessing as mp, os, sys, time\n"
LAUNCH = """
def main():
    prepare()
    mp.Process(target=lambda: work()).start()
if __name__ == "__main__":
    main()
"""
SETTINGS = """
class Options:
    def parse(self):
        {}
        self.values.name = sys.platform
        return self.values
VALUES = Options().parse()
def work():
    print(VALUES.name)
def prepare():
    Options().parse()
"""
TABLE = """
def table(given=None):
    found = {}
    found["time"] = 1
    return found
TABLE = table()
def work():
    print(TABLE)
def prepare():
    table(pick())
"""
LOOP = """
NEEDED = {{"name", "size"}}
def require(holds):
    if not holds:
        raise ValueError
def work(given=("name", "size")):
    missing, order = set(), []
    for word in NEEDED:
        require(len(word) > 1)
        if word not in given:
            {}
    print(sorted(missing), order)
    {}
def prepare():
    return set("ab")
"""
EXIT = """
parser = argparse.ArgumentParser()
args = parser.parse_args()
if {}:
    parser.print_help()
    sys.exit(2)
def work():
    pass
def prepare():
    open("out.txt", "w").close()
"""
DECORATED = """
import {0}
def clean(*arguments):
    os.remove("out.txt")
@{0}.{1}(clean, [1])
def work():
    pass
def prepare():
    pass
"""
SUBCLASS = """
import collections, html.parser
class Reader({}):
    def __init__(self, size):
        super().__init__()
        self.size = size
def prepare():
    pass
def main():
    reader = Reader(1)
    mp.Process(target=lambda: print(reader.size)).start()
"""
TRAIL = """
import feed
LABELS = [1, 2]
def labels():
    return LABELS
def score(truth, kept):
    {}
def work():
    print(LABELS)
def prepare():
    for batch in [*feed.batches][1:]:
        score(labels(), batch)
        (batch + 1).inner()[0] = 3
"""
MAKING = """
{}
    import making
def work():
    pass
def prepare():
    pass
--- making.py
open("out.txt", "w").close()
"""
LOADED = """
import importlib
def work():
    pass
def prepare():
    models = importlib.import_module(sys.argv[1])
    {}
"""
VIEW = """
import numpy as np
def blank(given=None):
    rows = {}
    rows[0] = 1
    return rows
def work(rows, first):
    print(blank(rows), first)
def main():
    rows = blank()
    first = rows[:2]
    mp.Process(target=lambda: work(rows, first)).start()
"""
KEPT = """
import hashlib, feed
LABELS = [1, 2]
log = feed.get_logger()
def work():
    log.info(LABELS)
def each(items, action):
    for item in items:
        action(item)
def keep(items, action):
    feed.kept.action = action
    action(items)
def mark(row):
    row.append(1)
def prepare():
    feed.kept.labels = LABELS
    {}
"""
IMPLICIT = """
LIMIT = 1
class Row:
    def {}(self):
        return LIMIT
def work():
    print(Row())
def prepare():
    global LIMIT
    LIMIT = 2
"""
PREPARING = (
    "import gettext, unittest.mock\ndef work():\n    logging.error(gettext.gettext('x'))\ndef prepare():\n    {}\n"
)
PARSED = "self.values = argparse.ArgumentParser().parse_args()"

CASES = {
    "an attribute that the method has just made": (SETTINGS.format(PARSED), ""),
    "an attribute that it makes only sometimes": (
        SETTINGS.format(f"if time: {PARSED}"),
        "does not change `VALUES`",
    ),
    "a dict that the function has just made": (TABLE.format("dict(given or ())"), ""),
    "a dict that it may have been given": (TABLE.format("given or {}"), "does not change `TABLE`"),
    "a list that a helper only reads": (TRAIL.format("return sum(truth) + truth[0]"), ""),
    "a list that a helper puts elsewhere": (TRAIL.format("kept.last = truth"), "does not change `LABELS`"),
    "an import that makes a missing file": (LAUNCH + MAKING.format("if not os.path.exists('out.txt'):"), ""),
    "an import that makes a file each time": (LAUNCH + MAKING.format("if sys.argv:"), "runs it again"),
    "a class of a module that is picked by name": (LOADED.format("return models.Model(3)"), ""),
    "a setting of such a module": (LOADED.format("models.configure(3)"), "sets nothing that workers read"),
    "a view, and a store into a new array": (VIEW.format("np.zeros(4)"), ""),
    "a view, and a store into its array": (VIEW.format("np.zeros(4) if given is None else given"), "need not show"),
    "a loop over a set that checks and collects": (LOOP.format("missing.add(word)", "pass"), ""),
    "a loop over a set that appends": (LOOP.format("order.append(word)", "pass"), "parent's order"),
    "a loop over a set that stops early": (LOOP.format("break", "pass"), "parent's order"),
    "a loop over a set that reads what it collects": (
        LOOP.format("missing.add(len(missing))", "pass"),
        "parent's order",
    ),
    "a loop over a set whose last item is read": (LOOP.format("pass", "print(word)"), "parent's order"),
    "an exit that the command line decides": (EXIT.format("args.fast and args.slow"), ""),
    "an exit that a written file decides": (EXIT.format("os.path.exists('out.txt')"), "runs it again"),
    "an installed decorator that is given a function": (DECORATED.format("commands", "option"), ""),
    "a standard call in a decorator": (DECORATED.format("functools", "reduce"), "runs it again"),
    "a library's object that is only named like a logger": (KEPT.format("log.debug('ready')"), "SF401"),
    "another method of that object": (KEPT.format("log.bind()"), "SF401"),
    "a callback that is given new lists": (KEPT.format("each([[1], [2]], mark)"), ""),
    "a callback that is given unknown lists": (KEPT.format("each(eval('rows'), mark)"), "does not change `LABELS`"),
    "a callback that is also kept": (KEPT.format("keep([1], mark)"), "does not change `LABELS`"),
    "a method that no container has": (KEPT.format("hashlib.md5(feed.key).digest()"), ""),
    "a plain method that no worker names": (IMPLICIT.format("size"), ""),
    "a special method that no worker names": (IMPLICIT.format("__deepcopy__"), "`LIMIT`"),
    "a mock": (PREPARING.format("unittest.mock.Mock()"), ""),
    "a setting of log records": (PREPARING.format("logging.logThreads = False"), ""),
    "a language": (PREPARING.format("gettext.textdomain('shop')"), "sets up nothing"),
    "a base that pickles by its attributes": (SUBCLASS.format("html.parser.HTMLParser"), ""),
    "a base that pickles in its own way": (SUBCLASS.format("collections.Counter"), "has rebuilt it"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_doubt_is_raised_only_where_it_is_real(name, tmp_path):
    text, doubt = CASES[name]
    findings = check(HEAD + text + ("" if "def main" in text else LAUNCH), tmp_path).remaining
    [finding] = [each for each in findings if each.code == "SF101"]
    assert (finding.fixable, doubt in finding.assumes) == (not doubt, True), finding.assumes


def test_a_server_only_calls_its_handler(tmp_path):
    text = """
        import http.server, multiprocessing as mp
        def start(port):
            class Handler(http.server.BaseHTTPRequestHandler):
                pass
            def serve():
                http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
            mp.Process(target=serve).start()
    """
    assert [(each.code, each.fixable) for each in check(text, tmp_path).remaining] == [("SF103", True), ("SF102", True)]


def test_a_plotting_backend_that_workers_lack_holds_no_fix_back(tmp_path):
    text = """
        import multiprocessing as mp
        import matplotlib.pyplot as plt
        def main(colour):
            import plots
            mp.Process(target=lambda: plt.plot([1, 2], colour)).start()
        if __name__ == "__main__":
            main("red")
        --- plots.py
        import matplotlib.pyplot as plt
        plt.switch_backend("agg")
        LOG = open("plots.txt", "w")
    """
    findings = check(text, tmp_path).remaining
    assert {finding.code: finding.fixable for finding in findings} == {"SF101": True, "SF404": False}
