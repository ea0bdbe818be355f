"""Code that forces fork: a note by default, and with `unpin_fork` a finding that is fixed last."""

import pytest
from analysis.analysing import check, files_of
from golden.rewriting import rewrite

HEAD = """\
import multiprocessing as mp
from concurrent.futures import ProcessPoolExecutor
from torch.utils.data import DataLoader
def main():
"""
PINNED = [
    "mp.get_context('fork').Process(target=lambda: 1).start()",
    "mp.set_start_method('fork'); mp.Pool(initializer=lambda: 1)",
    "ProcessPoolExecutor(mp_context=mp.get_context('fork'), initializer=lambda: 1).submit(print)",
    "DataLoader([], num_workers=2, multiprocessing_context='fork', collate_fn=lambda batch: 1)",
]


def program(body):
    return HEAD + "".join(f"    {line}\n" for line in body.split("\n"))


def codes(result):
    return sorted(finding.code for finding in result.remaining)


def unpinned(text, **options):
    return rewrite({name: code.encode() for name, code in files_of(text).items()}, unpin_fork=True, **options)


@pytest.mark.parametrize("launch", PINNED)
def test_a_pin_has_a_note_and_hides_the_findings_until_it_is_looked_behind(launch, tmp_path):
    pinned = check(program(launch), tmp_path)
    assert pinned.remaining == ()
    assert [(note.kind, place.line) for note in pinned.notes for place in note.locations] == [("passed-over", 5)]
    behind = check(program(launch), tmp_path, unpin_fork=True)
    assert (codes(behind), behind.notes) == (["SF101", "SF501"], ())
    spawned = check(program(launch.replace("'fork'", "'spawn'")), tmp_path, unpin_fork=True)
    assert (codes(spawned), spawned.notes) == (["SF101"], ())


def test_each_note_stands_at_its_pin_and_counts_its_launches(tmp_path):
    text = """
        import multiprocessing as mp, work
        mp.set_start_method("fork")
        --- work.py
        import multiprocessing as mp
        own, unused = mp.get_context("fork"), 0
        spare = mp.get_context("fork")
        def run():
            mp.Pool(), mp.Pool(), own.Pool()
    """
    notes = check(text, tmp_path).notes
    told = {(place.path.name, place.line): note.text for note in notes for place in note.locations}
    assert {place: text.partition("hides ")[2].partition(";")[0] for place, text in told.items()} == {
        ("main.py", 3): "2 launches",
        ("work.py", 2): "1 launch",
        ("work.py", 3): "any launch that uses it",
    }


@pytest.mark.parametrize(
    "choice",
    [
        "context = mp.get_context('fork') if mp.cpu_count() else mp.get_context('spawn')",
        "try:\n    context = mp.get_context('fork')\nexcept ValueError:\n    context = mp",
        "context = mp\ntry:\n    mp.set_start_method('fork')\nexcept (RuntimeError, ValueError):\n    pass",
    ],
)
def test_fork_with_an_alternative_is_no_pin(choice, tmp_path):
    for unpin_fork in (False, True):
        result = check(program(choice + "\ncontext.Pool(initializer=lambda: 1)"), tmp_path, unpin_fork=unpin_fork)
        assert (codes(result), result.notes) == (["SF101"], ())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("mp.get_context('fork').Pool(2)", "mp.Pool(2)"),
        ("context = mp.get_context(method='fork')\ncontext.Pool(2)", "context = mp.get_context()\ncontext.Pool(2)"),
        ("DataLoader([], multiprocessing_context='fork', num_workers=2)", "DataLoader([], num_workers=2)"),
        ("mp.set_start_method('fork', force=True)\nmp.Pool(2)", "mp.Pool(2)"),
        ("try:\n    mp.set_start_method('fork')\nexcept RuntimeError:\n    pass\nmp.Pool(2)", "mp.Pool(2)"),
        ("mp.set_start_method('fork')  # for macOS\nmp.Pool(2)", "# for macOS\nmp.Pool(2)"),
    ],
)
def test_each_form_of_pin_is_removed(before, after):
    result = unpinned(program(before))
    assert (result.files["main.py"].decode(), result.remaining) == (program(after), [])


def test_a_guard_and_an_import_that_only_served_the_pin_go_with_it():
    rest = "\n\ndef run():\n    Pool(2)\n"
    guard = '\nif __name__ == "__main__":\n    set_start_method("fork")\n'
    result = unpinned("from multiprocessing import Pool, set_start_method\n" + rest + guard)
    assert result.files["main.py"].decode() == "from multiprocessing import Pool\n" + rest


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("mp.set_start_method('fork')\nf = lambda: 1  # spawnfix: ignore\nmp.Pool(2, f)", "reason: SF101 (line 6)"),
        ("method = 'fork'\nmp.get_context(method).Pool()", 'reason: the name "fork" comes from somewhere else'),
        ("import farm\nmp.set_start_method('fork')\nfarm.run()", "assumes: whatever starts processes"),
        ("import farm\nc = mp.get_context('fork')\nc.Pool()\nfarm.run(c)", "assumes: the call that gets the context"),
        ("mp.get_context('fork').Pool()\nmp.set_start_method('spawn')", "assumes: `set_start_method` (line 6)"),
    ],
)
def test_a_pin_stays_unless_its_removal_is_shown_to_be_harmless(body, why):
    result = unpinned(program(body))
    assert (result.fixed, result.remaining) == ([], ["SF501"])
    assert why in result.report


def test_a_pin_stays_while_a_fix_behind_it_is_only_guessed():
    text = """
        import multiprocessing as mp, torch
        class SquaresDataset:
            def __init__(self): self.step = lambda x: x
            def __getitem__(self, index): return self.step(index)
            def __len__(self): return 1
        def main():
            mp.set_start_method("fork")
            mp.Pool()
    """
    assert unpinned(text).remaining == ["SF101", "SF501"]
    assert unpinned(text, unsafe_fixes=True).remaining == []


@pytest.mark.parametrize(
    ("test", "is_pin"),
    [("platform.system() in {'Darwin', 'Windows'}", True), ("platform.system() != 'Windows'", False)],
)
def test_fork_under_a_test_is_a_pin_if_windows_passes_that_test(test, is_pin, tmp_path):
    text = "import platform\n" + program(f"if {test}:\n    mp.set_start_method('fork')\nmp.Pool()")
    assert codes(check(text, tmp_path, unpin_fork=True)) == ["SF501"] * is_pin
