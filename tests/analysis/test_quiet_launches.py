"""What is rightly not reported: launches that force fork, which get a note, and notebooks that start no worker."""

import json

import pytest
from analysis.analysing import check

PINNED = [
    "mp.get_context('fork').Process(target=lambda: 1).start()",
    "mp.set_start_method('fork'); mp.Pool(initializer=lambda: 1)",
    "ProcessPoolExecutor(mp_context=mp.get_context('fork'), initializer=lambda: 1).submit(print)",
]
HEAD = "import multiprocessing as mp\nfrom concurrent.futures import ProcessPoolExecutor\ndef main():\n    "


@pytest.mark.parametrize("launch", PINNED)
def test_a_launch_that_forces_fork_has_a_note_in_place_of_findings(launch, tmp_path):
    pinned = check(HEAD + launch, tmp_path)
    assert pinned.remaining == ()
    assert [(note.kind, place.line) for note in pinned.notes for place in note.locations] == [("passed-over", 4)]
    spawned = check(HEAD + launch.replace("'fork'", "'spawn'"), tmp_path)
    assert ([finding.code for finding in spawned.remaining], spawned.notes) == (["SF101"], ())


def notebook(*sources):
    cell = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [cell | {"source": source} for source in sources]
    return "--- study.ipynb\n" + json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 2})


STEPS = "import torch, torchvision\ndef steps():\n    return torchvision.transforms.Compose([lambda x: -x])\n"


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (notebook(STEPS, "steps()(1)"), []),
        (notebook(STEPS, "negate = steps()", "[negate(x) for x in (1, 2)]"), []),
        (notebook(STEPS, "torch.utils.data.DataLoader([], collate_fn=steps(), num_workers=2)"), ["SF101"]),
        (STEPS + "steps()(1)", ["SF101"]),  # Other files can import a module's function.
    ],
    ids=["applied", "kept and applied", "given to workers", "in a module"],
)
def test_a_notebook_s_transform_counts_only_if_the_notebook_sends_it(text, codes, tmp_path):
    assert [finding.code for finding in check(text, tmp_path).remaining] == codes
