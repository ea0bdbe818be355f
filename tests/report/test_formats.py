import json
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

from spawnfix.report.github import format_annotation, format_commands
from spawnfix.report.json import format_json
from spawnfix.report.sarif import format_sarif
from spawnfix.results import Change, Finding, Location, Result, Step
from spawnfix.rules import RULES

CWD = Path(os.path.abspath("/my project"))
ODD_NAME = "dir/é, 100%0A #1::x.py"
ODD_TEXT = 'a "b" %0A\n::error::c {0} fns[i](0) é'
ROUTED = Finding(
    "SF101",
    "lambda is sent",
    Location(CWD / "a.py", 3, 9),
    (Step(Location(CWD / "b.py", 7, 2), "kept"), Step(Location(CWD / "b.py", 8), "pickled")),
    fixable=True,
)
ODD = Finding("SF301", ODD_TEXT, Location(CWD / ODD_NAME, 1, 0), reason="why", remedy="how")
IN_NOTEBOOK = Finding("SF203", "defined here", Location(CWD / "n.ipynb", 2, 5, cell=3))


def test_json_has_the_documented_keys():
    result = Result((ODD,), (ROUTED,), (Change(CWD / "new.py", None, b""),))
    report = json.loads(format_json(result, CWD).encode("ascii"))
    assert report["findings"] == [
        {
            "code": "SF101",
            "message": "lambda is sent",
            "path": "a.py",
            "cell": None,
            "line": 3,
            "column": 9,
            "fixable": True,
            "assumes": None,
            "reason": None,
            "remedy": None,
            "route": [
                {"path": "b.py", "cell": None, "line": 7, "column": 2, "text": "kept"},
                {"path": "b.py", "cell": None, "line": 8, "column": 1, "text": "pickled"},
            ],
        }
    ]
    [fixed] = report["fixed"]
    assert (fixed["path"], fixed["message"], fixed["reason"], fixed["remedy"]) == (ODD_NAME, ODD_TEXT, "why", "how")
    assert (report["version"], report["changed"]) == (1, ["new.py"])


def read_annotation(line):
    """Split a workflow command as the Actions runner does."""
    properties, message = re.fullmatch(r"::error (.*?)::(.*)", line).groups()
    pairs = (item.split("=", 1) for item in properties.split(","))
    return {name: unquote(value) for name, value in pairs}, unquote(message)


def test_github_annotation_carries_the_route():
    properties, message = read_annotation(format_annotation(ROUTED, CWD))
    assert properties == {"title": "spawnfix SF101", "file": "a.py", "line": "3", "col": "9"}
    assert message == "a.py:3:9: SF101 lambda is sent [fixable]\n    b.py:7  kept\n    b.py:8  pickled"


def test_github_annotation_keeps_odd_characters_as_text():
    properties, message = read_annotation(format_annotation(ODD, CWD))
    assert properties["file"] == ODD_NAME
    assert ODD_TEXT.replace("\n", r"\n") in message


def test_github_annotation_gives_a_notebook_no_line():
    properties, message = read_annotation(format_annotation(IN_NOTEBOOK, CWD))
    assert "line" not in properties
    assert message.startswith("n.ipynb:cell 3:2:5:")


@pytest.mark.parametrize(("count", "warnings"), [(10, 0), (11, 1)])
def test_github_says_when_it_cannot_show_all(count, warnings):
    lines = list(format_commands(Result(remaining=(ROUTED,) * count), CWD))
    assert [line.split()[0] for line in lines] == ["::error"] * count + ["::warning"] * warnings


def sarif_run(*findings):
    [run] = json.loads(format_sarif(findings, (), CWD))["runs"]
    return run


def test_sarif_route_is_a_code_flow_from_the_culprit():
    run = sarif_run(ROUTED)
    [flow] = run["results"][0]["codeFlows"][0]["threadFlows"]
    steps = [step["location"] for step in flow["locations"]]
    assert [step["message"]["text"] for step in steps] == ["lambda is sent", "kept", "pickled"]
    assert [step["physicalLocation"]["region"]["startLine"] for step in steps] == [3, 7, 8]


def test_sarif_lists_every_rule_whatever_the_results():
    rules = sarif_run()["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == list(RULES) and rules == sarif_run(ROUTED)["tool"]["driver"]["rules"]
    assert all(20 < len(rule["fullDescription"]["text"]) <= 1024 for rule in rules)  # GitHub's limit


def test_sarif_regions_have_an_end():
    results = sarif_run(replace(ROUTED, length=6), IN_NOTEBOOK)["results"]
    assert [result["locations"][0]["physicalLocation"]["region"] for result in results] == [
        {"startLine": 3, "startColumn": 9, "endLine": 3, "endColumn": 15},
        {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2},
    ]


def test_sarif_fingerprints_tell_findings_apart_and_outlast_a_move():
    def fingerprints(*findings):
        return [each["partialFingerprints"]["primaryLocationLineHash"] for each in sarif_run(*findings)["results"]]

    assert len(set(fingerprints(IN_NOTEBOOK, IN_NOTEBOOK, ROUTED))) == 3
    assert fingerprints(ROUTED) == fingerprints(replace(ROUTED, location=Location(CWD / "a.py", 30, 2)))
    assert fingerprints(ROUTED) != fingerprints(replace(ROUTED, anchor="main: lambda: 1"))


def test_sarif_keeps_odd_characters_as_text():
    [result] = sarif_run(ODD)["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[A-Za-z0-9/.%]+", uri)
    assert unquote(uri) == ODD_NAME
    assert result["message"]["text"] == 'a "b" %0A\n::error::c {{0}} fns\\[i\\](0) é\nReason: why\nRemedy: how'


def test_sarif_names_a_cell_in_the_message():
    [result] = sarif_run(IN_NOTEBOOK)["results"]
    assert result["message"]["text"] == "cell 3, line 2: defined here"


@pytest.mark.parametrize("findings", [(), (ROUTED, ODD, IN_NOTEBOOK)], ids=["clean", "findings"])
def test_sarif_meets_the_official_schema(findings):
    jsonschema = pytest.importorskip("jsonschema")
    schema = os.environ.get("SPAWNFIX_TEST_SARIF_SCHEMA")
    if not schema:
        pytest.skip("set SPAWNFIX_TEST_SARIF_SCHEMA to a copy of the SARIF 2.1.0 schema")
    jsonschema.validate(json.loads(format_sarif(findings, (), CWD)), json.loads(Path(schema).read_bytes()))
