import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spawnfix.project.loading import load_workspace
from spawnfix.project.settings import Settings, parse_settings
from spawnfix.results import SpawnfixError


@pytest.fixture
def load(make):
    return lambda table, **options: load_workspace(make({"pyproject.toml": f"[tool.spawnfix]\n{table}"}), **options)


def reported(workspace):
    return " ".join(filter(workspace.settings.reports, ["SF101", "SF102", "SF201", "SF901"]))


@pytest.mark.parametrize(
    ("table", "options", "codes"),
    [
        ("", {}, "SF101 SF102 SF201 SF901"),
        ("select = ['SF1']\nignore = ['SF102']", {}, "SF101 SF901"),
        ("ignore = 'sf9'", {}, "SF101 SF102 SF201"),
        ("ignore = ['SF101']", {"ignore": ["SF2"], "select": []}, "SF102 SF901"),
        ("select = ['SF2']\nignore = ['SF101']", {"select": ["SF101"]}, "SF101 SF901"),
    ],
)
def test_codes(load, table, options, codes):
    assert reported(load(table, **options)) == codes


def test_scope(load):
    assert load("").settings == Settings()
    assert load("scope = 'escaping'").settings.scope == "escaping"
    assert load("scope = 'escaping'", scope="boundary").settings.scope == "boundary"


def test_model_tables(load):
    model = load("aliases = {'a.b' = 'a'}\n[[tool.spawnfix.boundary]]\ncall = 'a.run'\npickles = 'f@0'").settings.model
    assert model.aliases == {"a.b": "a"}
    assert [(row.call, row.pickles) for row in model.rows] == [(("a.run",), (("f", 0),))]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("exclud = []", "unknown key 'exclud'"),
        ("scope = 'all'", "'scope' must be 'boundary' or 'escaping', not 'all'"),
        ("exclude = [1]", "'exclude' must be a list of strings"),
        ("exclude = ['!']", "invalid pattern, '!'"),
        ("select = ['SF777']", "'select' has an unknown code, 'SF777'"),
        ("ignore = ['']", "'ignore' has an unknown code, ''"),
        ("[[tool.spawnfix.boundary]]\ncall = 'f'\npickle = 'x'", "boundary 1: unknown key 'pickle'"),
        ("scope = ", r"not valid TOML.*line 2|not valid TOML.*end of document"),
    ],
)
def test_a_mistake_is_named(load, table, message):
    with pytest.raises(SpawnfixError, match=rf"pyproject\.toml.*({message})"):
        load(table)


@pytest.mark.parametrize("options", [{"scope": "all"}, {"select": ["E1"]}, {"exclude": 3}, {"jobs": 0}])
def test_a_wrong_option_is_named(load, options):
    with pytest.raises(SpawnfixError, match=f"^'{next(iter(options))}'"):
        load("", **options)


def test_as_windows_editors_save_it(make):
    text = "[tool.spawnfix]\r\nscope = 'escaping'\r\n"
    assert load_workspace(make({"pyproject.toml": text.encode("utf-8-sig")})).settings.scope == "escaping"
    with pytest.raises(SpawnfixError, match="not UTF-8"):
        load_workspace(make({"pyproject.toml": text.encode("utf-16")}))


def test_the_nearest_table_in_the_repository_counts(make):
    table = "[tool.spawnfix]\nscope = 'escaping'"
    base = make({"pyproject.toml": table, "a/pyproject.toml": "[broken", "b/.git": "", "c/pyproject.toml": table[:15]})
    assert [load_workspace(base / name).settings.scope for name in "abc"] == ["escaping", "boundary", "boundary"]


words = ["exclude", "select", "ignore", "scope", "boundary", "carrier", "aliases", "transform_modules", "call", "keeps"]
words += ["only_if", "workers", "escaping", "SF1", "f@0", "*"]
texts = st.sampled_from(words) | st.text("a*[]!/\\-^#\n\0 é", max_size=6)
values = st.recursive(
    texts | st.integers() | st.booleans() | st.floats() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(words), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(words), values)
def test_any_table_gives_settings_or_an_error_that_names_the_key(key, value):
    try:
        parsed = parse_settings({key: value}, "origin")
    except SpawnfixError as error:
        assert str(error).startswith("origin") and key in str(error)
    else:
        assert parsed.reports("SF901") or key == "ignore"
