"""docs/models.md keeps up with the schema and the models, and its example works."""

import dataclasses
import re
from pathlib import Path

import pytest

import spawnfix
from spawnfix.models.catalog import TABLES, builtin_models

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")


def section(start):
    return PAGE.partition("\n## " + start)[2].partition("\n## ")[0]


@pytest.mark.parametrize("table", TABLES)
def test_each_key_is_described(table):
    keys = {field.name for field in dataclasses.fields(TABLES[table])} - {"call"}
    assert keys - set(re.findall(r"`(\w+)", section(f"`[[{table}]]`"))) == set()


def test_each_library_is_listed():
    assert set(builtin_models()) - set(re.findall(r"\w+", section("Built-in models"))) == {"stdlib"}


def test_the_example_rows_find_the_example_lambda(tmp_path):
    example = section("Rows for your own project")
    call = re.search(r"the lambda in `(.*?)`", example)[1]
    (tmp_path / "jobs.py").write_text(f"import cluster\n\n{call}\n")
    assert spawnfix.check(tmp_path, cache=False) == []
    (tmp_path / "pyproject.toml").write_text(re.search(r"```toml\n(.*?)```", example, re.S)[1])
    assert [finding.code for finding in spawnfix.check(tmp_path, cache=False)] == ["SF101"]
