"""What is rightly not reported: notebooks that start no worker."""

import json

import pytest
from analysis.analysing import check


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
