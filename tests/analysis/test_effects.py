"""The effects analysis. Each program ends with the statement that is asked about."""

import pytest
from analysis.analysing import analyse

from spawnfix.analysis import limits
from spawnfix.analysis.queries import Queries
from spawnfix.syntax.nodes import variable_of

HEAD = """\
import argparse, collections, dataclasses, functools, logging, math, os, random, re, sys, time, unheard_of
from pathlib import Path
"""


def last_statement(code, folder):
    analysis = analyse(HEAD + code, folder)
    module = analysis.program.modules[analysis.workspace.root / "main.py"]
    return Queries(analysis), module.tree.body[-1]


TIMELESS = [
    "x = 2 * math.pi",
    "x = re.compile('a+', re.I)",
    "x = (Path('a') / 'b').with_suffix('.txt').name.upper()",
    "x = os.path.join('a', 'b').replace('a', 'c').split('/')",
    "x = [word.strip() for word in 'a, b'.split(',')]",
    "x = sorted({'a', 'b'})",
    "x = logging.getLogger('app')",
    "x = functools.partial(print, 1)",
    "N = 3\ndef twice(n):\n    return 2 * n\nx = twice(N)",
    "SIZES = {'a': 1}\nprint(SIZES)\nx = SIZES['a']",
    "def table():\n    rows = []\n    rows.append(1)\n    return rows\nx = table()",
    "@dataclasses.dataclass\nclass Point:\n    x: int = 0\n    tags: list = dataclasses.field(default_factory=list)",
    "class Box:\n    def __init__(self, n):\n        self.n = n\nx = Box(1)",
]
REPEATABLE = [
    "x = os.environ.get('A', '').lower()",
    "x = sys.argv[1].strip()",
    "x = sys.stdout",
    "p = argparse.ArgumentParser()\np.add_argument('--n', type=int)\nx = p.parse_args()",
    "SIZES = {'a': 1}\ndef grow():\n    SIZES['a'] = 2\nx = SIZES['a']",
    "SIZES = {'a': 1}\nunheard_of.take(SIZES)\nx = SIZES['a']",
    "N = 1\ndef grow():\n    global N\n    N = 2\nx = N",
    "N = 1\nglobals().update(unheard_of.CONFIG)\nx = N",
    "x = unheard_of.settings.DEBUG",
    "rng = random.Random(1)\nx = rng.random()",
    "SEEN = []\ndef note():\n    SEEN.append(1)\nx = note()",
    "class C:\n    n = 1\nC.n = 2\nx = C.n",
]
NEITHER = [
    "x = time.time()",
    "x = unheard_of.compile('a')",
    "x = unheard_of.thing.strip()",
    "x = open('a').read()",
    "x = random.random()",
    "x = random.Random()",
    "x = random.Random(unheard_of.seed)",
    "x = list({'a', 'b'})",
    "words = set('a b'.split())\nx = {word: 1 for word in words}",
    "import itertools\nx = list(itertools.chain.from_iterable(set(text.split()) for text in ['a b']))",
    "groups = {'eu': {'a', 'b'}}\nx = list(map(list, groups.values()))",
    "x = sorted([frozenset('a'), frozenset('b')])",
    "x = list(map(print, [1]))",
    "p = argparse.ArgumentParser()\np.add_argument('f', type=open)",
    "def clean(folder):\n    Path(folder).unlink()\nx = clean('out')",
    "class Loud:\n    @property\n    def n(self):\n        print(1)\nx = Loud().n",
    "class Loud:\n    def __len__(self):\n        print(1)\nx = len(Loud())",
    "@unheard_of.register\ndef f():\n    pass",
]


@pytest.mark.parametrize("code", TIMELESS + REPEATABLE + NEITHER)
def test_what_may_be_evaluated_at_another_time_or_again(code, tmp_path):
    queries, statement = last_statement(code, tmp_path)
    assert (queries.effects.obstacle_to_moving(statement) is None) == (code in TIMELESS)
    assert (queries.effects.obstacle_to_repeating(statement) is None) == (code not in NEITHER)


IMMUTABLE = [
    "1",
    "(1, ('a', None))",
    "f'{1}'",
    "Path('a') / 'b'",
    "re.compile('a')",
    "frozenset({1})",
    "-math.inf",
    "len",
]
MUTABLE = ["[]", "(1, [])", "{1}", "unheard_of.x", "collections.Counter()", "'a'.split()", "tuple([[]])"]


@pytest.mark.parametrize("code", IMMUTABLE + MUTABLE)
def test_what_is_immutable(code, tmp_path):
    queries, statement = last_statement(code, tmp_path)
    assert queries.effects.is_immutable(statement.value) == (code in IMMUTABLE)


SHOWN = [
    "T['b'] = 1",
    "T['a'].append(1)",
    "T.get('a').append(1)",
    "other = T\nother.clear()",
    "outer = {'t': T}\nouter['t'].clear()",
    "for rows in T.values():\n    rows.append(1)",
    "def put(table, key):\n    table.__setitem__(key, 1)\nput(T, 'k')",
    "def table():\n    return T\ntable()['k'] = 1",
    "class Keeper:\n    def __init__(self, t):\n        self.t = t\n    def wipe(self):\n        self.t.clear()\n"
    "keeper = Keeper(T)\nkeeper.wipe()",
]
POSSIBLE = ["unheard_of.look(T)", "x = unheard_of.look([T['a']])", "globals().update(unheard_of.CONFIG)"]
NONE = [
    "print(T, len(T))",
    "copy = dict(T)\ncopy['b'] = 1",
    "outer = {'t': T, 'u': []}\nouter['u'].append(1)",
    "def size(table):\n    return len(table)\nsize(T)",
]


@pytest.mark.parametrize("code", SHOWN + POSSIBLE + NONE)
def test_what_changes_a_global(code, tmp_path):
    queries, statement = last_statement("T = {'a': []}\n" + code, tmp_path)
    changes = {variable.name: change.is_shown for variable, change in queries.effects.of(statement).changes.items()}
    assert changes.get("T") is (None if code in NONE else code in SHOWN)


def test_calls_that_are_not_followed_to_their_end_leave_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.FUNCTIONS_RUN, "most", 1)
    queries, statement = last_statement("def c(): pass\ndef b(): c()\ndef a(): b()\na()", tmp_path)
    with queries.gaps() as gaps:
        queries.effects.of(statement)
    assert str(limits.FUNCTIONS_RUN) in [gap.text for gap in gaps]


@pytest.mark.parametrize(("limit", "most"), [(limits.USES_OF_AN_OBJECT, 1), (limits.CUT_ANSWERS, -1)])
def test_an_object_that_is_not_followed_to_its_end_may_change(limit, most, tmp_path, monkeypatch):
    monkeypatch.setattr(limit, "most", most)
    queries, statement = last_statement("T = []\ndef b(t): len(t)\ndef a(t): b(t)\na(T)", tmp_path)
    table = variable_of(statement.value.args[0])
    assert not queries.effects.is_constant(table)
    with queries.gaps() as gaps:
        queries.effects.shown_changes_of(table)
    assert str(limit) in [gap.text for gap in gaps]


@pytest.mark.parametrize("most", [0, limits.USES_NEARBY.most])
def test_a_plain_change_is_shown_though_another_use_spends_all_steps(most, tmp_path, monkeypatch):
    monkeypatch.setattr(limits.USES_OF_AN_OBJECT, "most", 2)
    monkeypatch.setattr(limits.USES_NEARBY, "most", most)
    queries, statement = last_statement("T = []\ndef b(t): len(t)\ndef a(t): b(t)\na(T)\nT.append(1)", tmp_path)
    changes = queries.effects.changes_of(variable_of(statement.value.func.value))
    assert any(change.node is statement.value and change.is_shown for change in changes) == bool(most)


@pytest.mark.parametrize("store", ["dict.__setitem__(self, key, 1)", "super().__setitem__(key, 1)"])
def test_a_subclass_of_dict_changes_itself_through_its_base(store, tmp_path):
    code = f"class Table(dict):\n    def put(self, key):\n        {store}\nT = Table()\nT.put('a')"
    queries, statement = last_statement(code, tmp_path)
    assert [change.is_shown for change in queries.effects.of(statement).changes.values()] == [True]


def test_a_bound_lookup_adds_keys_to_a_defaultdict(tmp_path):
    table = "import collections, itertools\nT = collections.defaultdict(itertools.count().__next__)\n"
    queries, statement = last_statement(table + "list(map(T.__getitem__, 'ab'))", tmp_path)
    changes = queries.effects.of(statement).changes
    assert {variable.name: change.is_shown for variable, change in changes.items()} == {"T": True}
