"""What 0.1.0 offered stays: later releases may add to each of these lists, and take nothing away."""

import dataclasses
import inspect
import json
import re
import subprocess
from pathlib import Path

import pytest
from cli.driving import COMMAND, LOCKED, TIMEOUT, TRAIN, write

import spawnfix

SHARED_OPTIONS = """--traceback --stdin-filename --scope --select --ignore --exclude --jobs -j --no-cache --format
    --absolute-paths --quiet -q"""
OPTIONS = {
    "check": SHARED_OPTIONS,
    "apply": SHARED_OPTIONS + " --dry-run --diff --interactive -i --line --column --cell",
    "run": "--start-method --timeout --fix --path",
    "explain": "",
}
CHOICES = {
    ("check", "--scope"): "boundary escaping",
    ("check", "--format"): "text json sarif github",
    ("run", "--start-method"): "spawn forkserver",
}
FIELDS = {
    "Location": "path line column cell",
    "Step": "location text",
    "Finding": "code message location route fixable reason remedy",
    "Change": "path before after",
    "Result": "fixed remaining changes",
}
REQUIRED_FIELDS = {"Location": 2, "Step": 2, "Finding": 3, "Change": 3, "Result": 0}
RULES = """SF101 lambda, SF102 nested-function, SF103 local-class, SF104 class-factory, SF105 hidden-function,
    SF201 missing-guard, SF202 defined-under-guard, SF203 not-importable, SF301 unpicklable-value, SF302 cannot-load,
    SF401 parent-only-global, SF402 parent-only-logging, SF403 parent-only-patch, SF901 syntax-error,
    SF902 unreadable-file, SF903 over-limit, SF904 newer-syntax, SF905 damaged-notebook, SF990 internal-error"""
SETTINGS = """
[tool.spawnfix]
scope = "boundary"
select = ["SF1", "SF301"]
ignore = ["SF102"]
exclude = ["vendor"]
aliases = { "cluster.old" = "cluster" }
transform_modules = ["cluster.transforms"]

[[tool.spawnfix.boundary]]
call = "cluster.submit"
pickles = ["function@0", "*@1"]
when = "always"

[[tool.spawnfix.boundary]]
call = ["cluster.Grid", "cluster.Grid*().run"]
pickles = "job@0"
items = "inputs@1"
when = "spawn"
to = "process"
starts = "call"
lazy = true
sent_by = "flush"
waits = true
workers = "nodes"
settings = "options"
serial = [0, 1]
default_workers = 2
context = "method"
default_context = false
only_if = { mode = ["remote*", 1, true] }
unless = "dry"
runs = "job@0"
returns = true
initializer = ["setup", "setup_args"]

[[tool.spawnfix.carrier]]
call = "cluster.with_retries"
keeps = "function@0"
into = "result"

[[tool.spawnfix.carrier]]
call = "cluster.Feed"
returns = "source@0"
role = "dataset"
given = "stream"
becomes = "cluster.Stream()"

[[tool.spawnfix.caller]]
call = "cluster.call"
function = "function@0"
args = "args@1"
kwargs = "kwargs@2"
items = "inputs"
result = "items"

[[tool.spawnfix.consumer]]
call = "cluster.describe"
reads = "function@0"
needs = "signature"
deep = true

[[tool.spawnfix.unpicklable]]
call = "cluster.connect"
what = "a cluster connection"
called = true
to = "any"
items = true
since = "3.14"
"""
EFFECT = '[[tool.spawnfix.effect]]\ncall = "cluster.{0}"\ndoes = "{0}"\nof = "cluster"\n'
USES_SETTINGS = """\
import cluster.old

def send():
    cluster.old.submit(cluster.with_retries(lambda: 1))
    cluster.submit(lambda: 2)  # spawnfix: ignore
    cluster.submit(lambda: 3)  # spawnfix: ignore[SF101, SF3]
    cluster.submit(lambda: 4)  # spawnfix: ignore[SF3]
    cluster.submit(print, cluster.connect())
"""


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


def command(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize("name", OPTIONS)
def test_commands_and_options(name, tmp_path):
    shown = command(tmp_path, name, "--help")
    assert shown.returncode == 0
    assert set(OPTIONS[name].split()) <= set(re.findall(r"-[\w-]+", shown.stdout.partition("Examples:")[0]))


@pytest.mark.parametrize(("name", "option"), CHOICES)
def test_choices(name, option, tmp_path):
    refusal = command(tmp_path, name, option, "no-such-choice").stderr
    assert set(CHOICES[name, option].split()) <= set(re.findall(r"\w+", refusal))


def test_python_names():
    assert {*FIELDS, "SpawnfixError", "__version__", "apply", "check"} <= set(spawnfix.__all__)
    assert issubclass(spawnfix.SpawnfixError, Exception)


@pytest.mark.parametrize("name", FIELDS)
def test_fields_keep_their_positions_and_new_ones_have_defaults(name):
    fields, released = dataclasses.fields(getattr(spawnfix, name)), FIELDS[name].split()
    assert [field.name for field in fields[: len(released)]] == released
    assert sum(field.default is dataclasses.MISSING for field in fields) == REQUIRED_FIELDS[name]


def test_keywords_and_results_of_the_functions(tmp_path):
    path = write(tmp_path.resolve(), {"pyproject.toml": "", "train.py": ""}) / "train.py"
    counts = []
    keywords = {
        "scope": "boundary",
        "select": ["SF1"],
        "ignore": ["SF102"],
        "exclude": ["x"],
        "jobs": 1,
        "cache": False,
    }
    keywords |= {"buffers": {path: TRAIN.encode()}, "progress": lambda *count: counts.append(count)}
    findings = spawnfix.check(paths=path, **keywords)
    assert type(findings) is list
    assert [(type(each.code), each.code, each.fixable) for each in findings] == [(str, "SF101", True)]
    assert counts[-1] == (1, 1)
    result = spawnfix.apply(paths=[str(path)], write=False, targets=[spawnfix.Location(path, 6)], **keywords)
    assert (result.fixed, result.remaining) == (tuple(findings), ())
    assert [(change.path, change.before) for change in result.changes] == [(path, TRAIN.encode())]
    assert inspect.signature(spawnfix.apply).parameters["write"].default is True


def test_codes_and_their_names(tmp_path):
    for code, name in map(str.split, RULES.split(",")):
        assert command(tmp_path, "explain", name).stdout.startswith(f"## {code} {name}\n")


def test_json_fields(tmp_path):
    write(tmp_path, {"pyproject.toml": "", "train.py": TRAIN, "locked.py": LOCKED})
    report = json.loads(command(tmp_path, "apply", "--format", "json").stdout)
    assert (report["version"], report["changed"]) == (1, ["train.py"])
    (fixed,), (left,) = report["fixed"], report["findings"]
    place = {"path": "train.py", "cell": None, "line": 6}
    assert (place | {"column": 24, "code": "SF101", "fixable": True, "reason": None}).items() <= fixed.items()
    assert (place | {"column": 15}).items() <= fixed["route"][-1].items()
    assert (left["code"], left["fixable"], fixed["remedy"]) == ("SF301", False, None)
    assert {type(text) for text in (left["message"], left["reason"], left["remedy"], left["route"][0]["text"])} == {str}


def test_settings_model_rows_and_ignore_comments(tmp_path):
    effects = "".join(map(EFFECT.format, ("once", "setup", "logging", "logs", "seed", "draws")))
    write(tmp_path, {"pyproject.toml": SETTINGS + effects, "send.py": USES_SETTINGS, "vendor/train.py": TRAIN})
    found = [(Path(each.location.path).name, each.location.line, each.code) for each in spawnfix.check(tmp_path)]
    assert found == [("send.py", 4, "SF101"), ("send.py", 7, "SF101"), ("send.py", 8, "SF301")]


@pytest.mark.parametrize(
    ("text", "arguments", "status"),
    [
        ("", ["check"], 0),
        (TRAIN, ["check"], 1),
        (TRAIN, ["apply", "--diff"], 1),
        (TRAIN, ["apply"], 0),
        (LOCKED, ["apply"], 1),
        ("def (", ["check"], 1),
        ("", ["check", "absent.py"], 2),
        ("", ["check", "--no-such-option"], 2),
        ("", ["--version"], 0),
    ],
)
def test_exit_statuses(tmp_path, text, arguments, status):
    assert command(write(tmp_path, {"pyproject.toml": "", "main.py": text}), *arguments).returncode == status
