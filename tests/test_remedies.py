"""A finding's advice follows from its kind, never from its words."""

import pytest

import spawnfix
from spawnfix.rules import remedies
from spawnfix.rules.kinds import Defect, ValueKind

PROGRAM = "import cluster, multiprocessing\n\ndef main():\n    multiprocessing.Process(args=[cluster.make()]).start()\n"


def check_with_row(folder, keys):
    (folder / "main.py").write_text(PROGRAM)
    (folder / "pyproject.toml").write_text(f"[[tool.spawnfix.unpicklable]]\ncall = 'cluster.make'\n{keys}")
    return spawnfix.check(folder, cache=False)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        (
            "what = 'a link'\nkind = 'connection'",
            "if it leads to a server or a file, send the address and open it in the worker; "
            "if not, send the data that is needed",
        ),
        ("what = 'a module of weak pool writers'", "make it in the worker"),
    ],
)
def test_the_kind_of_a_row_chooses_the_remedy(tmp_path, keys, remedy):
    assert [finding.remedy for finding in check_with_row(tmp_path, keys)] == [remedy]


def test_an_unknown_kind_is_refused_with_the_choices(tmp_path):
    with pytest.raises(spawnfix.SpawnfixError, match=r"pyproject.toml.*'kind' must be one of .*'handle'.*not 'file'"):
        check_with_row(tmp_path, "kind = 'file'")


def test_each_kind_has_advice_of_its_own():
    advice = [*map(remedies.for_value, ValueKind), *(remedies.for_defect(defect, "name") for defect in Defect)]
    assert len({each.reason for each in advice}) == len(ValueKind) + len(Defect)
