"""Every cap has a program that reaches it, as a rule with the limit lowered. Work is counted, never timed."""

from dataclasses import dataclass

import pytest
from analysis.analysing import analyse, check, found, marked

from spawnfix.analysis import limits
from spawnfix.analysis.effects import aliases
from spawnfix.analysis.flow.worklist import Worklist
from spawnfix.analysis.inference.calls import Calls
from spawnfix.analysis.inference.solver import Solver
from spawnfix.analysis.limits import Limit
from spawnfix.analysis.queries import Queries

ENDLESS = 10**9
HEAD = """\
import multiprocessing as mp
def send(value):
    mp.Process(target=print, args=(value,)).start()
"""


def repeated(line, count):
    """`{n}` counts from 0, and `{next}` from 1."""
    return "".join(line.format(n=n, next=n + 1) for n in range(count))


@dataclass
class Cut:
    """A program with one finding, which has a safe fix unless the limit is as low as `most`."""

    most: int
    text: str


PASSING = repeated("def pass{n}(value):\n    pass{next}(value)\n", 8)
CALLING = repeated("def call{n}():\n    call{next}()\n", 8)

# The finding is lost, and a note says that the search was cut short.
SEARCHES = {
    "INFERENCE_DEPTH": Cut(
        12,
        "maker0 = mp.Pool\n"
        + repeated("maker{next} = maker{n}\n", 20)
        + "def main():\n    maker20().map(lambda x: x, [])\n",
    ),
    "CIRCULAR_STEPS": Cut(
        3,
        "def main(count):\n    pool0 = mp.Pool()\n    for _ in range(count):\n"
        + repeated("        pool{next} = pool{n}\n", 8)
        + "        pool0 = pool8\n    (pool8 if count < 0 else mp.Pool()).map(lambda x: x, [])\n",
    ),
    "VALUES": Cut(
        18,
        repeated("def show{n}(value):\n    pass\n", 20)
        + f"def main(n):\n    [{repeated('show{n}, ', 20)}send][n](lambda: 1)\n",
    ),
    "CALLERS": Cut(
        3,
        "def run(pool):\n    pool.map(lambda x: x, [])\ndef main():\n" + "    run(mp.Pool())\n" * 4,
    ),
    "CALLING_FILES": Cut(
        2,
        "def run(pool):\n    pool.map(lambda x: x, [])\n"
        + repeated("--- user{n}.py\nfrom main import mp, run\ndef use():\n    run(mp.Pool())\n", 3),
    ),
    "FILES_PER_MEMBER": Cut(
        2,
        "class Shop:\n    def offer(self):\n        return lambda: 1\ndef shop():\n    return Shop()\n"
        + repeated("--- browser{n}.py\nimport main\ndef look():\n    main.shop().offer()\n", 3)
        + "--- buyer.py\nimport main\ndef buy():\n    main.send(main.shop().offer())\n",
    ),
    "FLOW_STEPS": Cut(6, PASSING + "def pass8(value):\n    send(value)\ndef main():\n    pass0(lambda: 1)\n"),
    "FUNCTIONS": Cut(4, CALLING + "def call8():\n    send(1)\ncall0()\n"),
    "FUNCTIONS_RUN": Cut(
        4,
        CALLING
        + "size = 1\ndef call8():\n    print(size)\n"
        + "if __name__ == '__main__':\n    size = 2\n    mp.Pool().apply(call0)\n",
    ),
}

# The finding stays, but what its fix must know is cut short.
FIXES = {
    "FLOW_STEPS_FOR_A_FIX": Cut(
        6,
        PASSING
        + "def pass8(value):\n    value()\n"
        + "def main(size):\n    def step():\n        return size\n    send(step)\n    pass0(step)\n",
    ),
    "USES_OF_AN_OBJECT": Cut(
        4,
        PASSING
        + "def pass8(value):\n    return len(value)\nSIZES = [1, 2]\ndef work():\n    print(pass0(SIZES))\n"
        + "mp.Process(target=work).start()\n",
    ),
}

# These leave no gap: they only merge values that would otherwise multiply.
NESTING = (
    "def wrap0(value):\n    return [value]\n"
    + repeated("def wrap{next}(value):\n    return wrap{n}(value) if value else wrap{n}(value)\n", 7)
    + "def main():\n    wrap7(mp.Pool())[0].map(lambda x: x, [])  # SF101\n"
)
FANNING = (
    "def box():\n    return [mp.Pool()]\n"
    + "def boxes(n):\n    return " + " or ".join(["box()"] * 9) + "\n"
    + "def main(n):\n    (" + " or ".join(["boxes(n)"] * 9) + ")[0].map(lambda x: x, [])  # SF101\n"
)  # fmt: skip
RECURSING = (
    "def pick(value, n):\n    return " + " or ".join(["pick(value, n - 1)"] * 4) + " if n else value\n"
    + "def main():\n    send(pick(lambda: 0, 3))  # SF101\n    pick(lambda: 1, 3)()\n"
)  # fmt: skip
MERGES = {
    "CONTEXT_DEPTH": (NESTING, Calls, "context"),
    "VALUES_IN_CONTEXT": (FANNING, Solver, "ask"),
    "CONTEXTS_OF_A_FUNCTION": (RECURSING, Worklist, "take_step"),
}


def test_every_limit_has_a_program():
    names = [name for name, value in vars(limits).items() if isinstance(value, Limit)]
    quiet = ("USES_NEARBY", "KEYS_IN_A_PATH", "CALLS_INTO_A_PACKAGE")  # test_installed.py has the last
    assert sorted(names) == sorted({*SEARCHES, *FIXES, *MERGES, "CUT_ANSWERS", "FLOW_STEPS_NEAR_A_LAUNCH", *quiet})
    assert {*MERGES, *quiet} == {name for name in names if not getattr(limits, name).text}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_that_is_cut_short_leaves_a_note(name, tmp_path, monkeypatch):
    limit, case = getattr(limits, name), SEARCHES[name]
    whole = check(HEAD + case.text, tmp_path)
    assert (len(whole.remaining), whole.notes) == (1, ())
    monkeypatch.setattr(limit, "most", case.most)
    cut = check(HEAD + case.text, tmp_path)
    assert cut.remaining == ()
    assert ("cut-short", str(limit)) in [(note.kind, note.text) for note in cut.notes]


@pytest.mark.parametrize("name", FIXES)
def test_a_fix_that_rests_on_a_cut_search_is_unsafe(name, tmp_path, monkeypatch):
    limit, case = getattr(limits, name), FIXES[name]
    [whole] = check(HEAD + case.text, tmp_path).remaining
    assert (whole.fixable, whole.assumes) == (True, "")
    monkeypatch.setattr(limit, "most", case.most)
    [cut] = check(HEAD + case.text, tmp_path).remaining
    assert (cut.code, cut.fixable) == (whole.code, False)
    assert str(limit) in cut.assumes


def test_a_fix_that_ends_a_crash_is_unsafe_if_the_proof_for_its_launch_was_cut_short(tmp_path, monkeypatch):
    text = (
        HEAD
        + CALLING
        + "def call8():\n    print(8)\n"
        + "def work(step):\n    step()\n    call0()\n"
        + "if __name__ == '__main__':\n    mp.Process(target=work, args=(lambda: 1,)).start()\n"
    )
    [whole] = check(text, tmp_path).remaining
    assert (whole.code, whole.fixable) == ("SF101", True)
    monkeypatch.setattr(limits.FUNCTIONS_RUN, "most", 4)
    [cut] = check(text, tmp_path).remaining
    assert (cut.code, cut.fixable) == ("SF101", False)
    assert str(limits.FUNCTIONS_RUN) in cut.assumes


@pytest.mark.parametrize(
    "start",
    ["    mp.Pool().apply(step)\n", "    globals()[name](step)\ndef picked(value):\n    send(mp.Pool(value))\n"],
    ids=["a launch", "a computed name"],
)
def test_a_search_goes_further_once_it_has_met(start, tmp_path, monkeypatch):
    text = (
        HEAD
        + PASSING
        + "def pass8(value):\n    value()\ndef main(name):\n    step = lambda: 1\n    pass0(step)\n"
        + start
    )
    further = limits.FLOW_STEPS_NEAR_A_LAUNCH

    def is_cut():
        analysis = analyse(text, tmp_path)
        [candidate] = analysis.code_in(analysis.modules[0])
        return analysis.flow.follow(candidate.origin).incomplete

    monkeypatch.setattr(limits.FLOW_STEPS, "most", 7)
    assert not is_cut()
    monkeypatch.setattr(further, "most", 8)
    assert is_cut()


def test_a_search_gives_up_after_many_answers_that_were_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.CALLERS, "most", 1)
    uses = repeated("def use{n}(tool):\n    tool.run()\n    use{next}(tool)\n    use{next}(tool)\n", 20)
    text = uses + "def use20(tool):\n    global done\n    done = True\nuse0(None)\n"

    def outcome():
        analysis = analyse(text, tmp_path)
        queries = Queries(analysis)
        with queries.gaps() as gaps:
            effects = queries.effects.of(analysis.modules[0].tree.body[-1])
        return [variable.name for variable in effects.changes], [gap.text for gap in gaps]

    changed, gaps = outcome()
    assert (changed, str(limits.CUT_ANSWERS) in gaps) == ([], True)
    monkeypatch.setattr(limits.CUT_ANSWERS, "most", ENDLESS)
    assert outcome()[0] == ["done"]


def counting(monkeypatch, owner, method):
    """A list that grows with each call of the method."""
    calls, real = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: calls.append(None) or real(*arguments))
    return calls


@pytest.mark.parametrize("name", MERGES)
def test_merging_values_saves_work_and_misses_nothing(name, tmp_path, monkeypatch):
    text, *counted = MERGES[name]
    calls = counting(monkeypatch, *counted)
    result = analyse(HEAD + text, tmp_path)
    assert (found(result), result.gaps) == (marked(HEAD + text), [])
    with_limit = len(calls)
    calls.clear()
    monkeypatch.setattr(getattr(limits, name), "most", ENDLESS)
    analyse(HEAD + text, tmp_path)
    assert len(calls) > 2 * with_limit


def test_many_instances_of_one_class_count_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.VALUES, "most", 18)
    text = (
        HEAD
        + "class Step:\n    def run(self, value):\n        send(value)\n"
        + "def start(step):\n    step.run(lambda: 0)  # SF101\ndef main():\n"
        + "    start(Step())\n" * 20
    )
    result = analyse(text, tmp_path)
    assert (found(result), result.gaps) == (marked(text), [])


def test_the_second_look_at_each_use_of_an_object_stays_near_it(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.USES_OF_AN_OBJECT, "most", 2)
    text = PASSING + "def pass8(value):\n    len(value)\nSIZES = []\n" + "pass0(SIZES)\n" * 3
    calls = counting(monkeypatch, aliases.Search, "follow")

    def steps(most):
        monkeypatch.setattr(limits.USES_NEARBY, "most", most)
        analysis = analyse(text, tmp_path)
        calls.clear()
        Queries(analysis).effects.changes_of(analysis.modules[0].global_variable("SIZES"))
        return len(calls)

    assert steps(ENDLESS) > 1.5 * steps(2)


def test_an_object_that_is_wrapped_in_a_loop_is_followed_to_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits.USES_OF_AN_OBJECT, "most", 60)
    text = "SIZES = []\ndef wrap(count):\n    box = SIZES\n    for _ in range(count):\n        box = [box]\n"

    def may_change():
        analysis = analyse(text, tmp_path)
        found = Queries(analysis).effects.changes_of(analysis.modules[0].global_variable("SIZES"))
        return any(not change.rebinds for change in found)

    assert not may_change()
    monkeypatch.setattr(limits.KEYS_IN_A_PATH, "most", ENDLESS)
    assert may_change()


PROXY = """
class Proxy:
    def __init__(self, inner):
        self.inner = inner.inner if isinstance(inner, Proxy) else inner
    def view(self, name):
        return Proxy(self.inner.view(name))
def launch():
    send(lambda: 0)  # SF101
def read(store, names):
    store = Proxy(store)
"""
NARROWING = "    for name in names:\n        store = Proxy(store).view(name)\n"
BUILDER = """
class Node:
    def build(self):
        return Node().build()
def main():
    send(lambda: 0)  # SF101
    Node().build().call(lambda: 0)
"""


@pytest.mark.parametrize(
    "text", [PROXY + NARROWING * 5 + "    store.inner.call(lambda: 0)\n", BUILDER], ids=["proxy", "builder"]
)
def test_objects_that_combine_in_countless_ways_end_within_the_real_limits(text, tmp_path, monkeypatch):
    questions = counting(monkeypatch, Solver, "ask")
    assert [finding.code for finding in check(HEAD + text, tmp_path).remaining] == ["SF101"]
    assert len(questions) < 200_000


@pytest.mark.parametrize("row", ["[{n}, (1, -2)]", "io.StringIO('{n}')"])
def test_a_long_table_of_data_cuts_nothing_short(row, tmp_path):
    table = f"import io\nimport multiprocessing as mp\nTABLE = [{repeated(row + ', ', 100)}]\n"
    result = check(
        table + "def work(n):\n    TABLE[n].seek(0)\ndef main():\n    mp.Pool().map(lambda n: work(n), [0])\n", tmp_path
    )
    assert [finding.fixable for finding in result.remaining] == [True]
    assert not result.notes


@pytest.mark.parametrize("sent", ["Config()", "Context()"])
def test_an_object_of_a_library_without_a_model_gets_a_note(sent, tmp_path):
    program = f"""
from multiprocessing import Process
from settings_library import Config
class Context:
    def __init__(self):
        self.config = Config()
if __name__ == "__main__":
    Process(target=print, args=({sent},)).start()
"""
    (note,) = check(program, tmp_path).notes
    assert "whether an object from settings_library can be pickled" in str(note)
