"""The arguments and patterns come from the files in editors/, and meet real output."""

import json
import os
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli.driving import LOCKED, NOTEBOOK, REPOSITORY, TRAIN, installed_command, needs, run, spawnfix, write

EDITORS = REPOSITORY / "editors"
TOOLS = {tool.get("name"): tool for tool in ElementTree.parse(EDITORS / "pycharm" / "spawnfix.xml").getroot()}
TASKS = {task["label"]: task for task in json.loads((EDITORS / "vscode" / "tasks.json").read_bytes())["tasks"]}
SORT_KEY_LINE = "7"

# PyCharm makes a link only of an absolute path in plain ASCII.
PYCHARM_PATTERNS = {
    "$FILE_PATH$": r"(?:^|\W)(?P<path>(?:[A-Za-z]:|/)[-\\/. 0-9A-Za-z_]+)",
    "$LINE$": r"(?P<line>\d+)",
    "$COLUMN$": r"(?P<column>\d+)",
}


def expand(text, values):
    return re.sub(r"\$\w+\$|\$\{\w+\}", lambda macro: values[macro[0]], text)


def run_tool(name, project):
    options = {option.get("name"): option.get("value") for option in TOOLS[name].find("exec")}
    values = {"$ProjectFileDir$": str(project), "$FilePath$": str(project / "train.py"), "$LineNumber$": SORT_KEY_LINE}
    assert options["COMMAND"] == "spawnfix"
    arguments = [expand(word, values) for word in shlex.split(options["PARAMETERS"])]
    return spawnfix(expand(options["WORKING_DIRECTORY"], values), *arguments)


def run_task(name, project):
    task = TASKS[f"spawnfix: {name.lower()}"]
    values = {"${workspaceFolder}": str(project), "${file}": str(project / "train.py"), "${lineNumber}": SORT_KEY_LINE}
    assert task["command"] == "spawnfix"
    return spawnfix(expand(task["options"]["cwd"], values), *(expand(word, values) for word in task["args"]))


@pytest.mark.parametrize("launch", [run_tool, run_task], ids=["PyCharm", "VS Code"])
@pytest.mark.parametrize(
    ("name", "gone", "kept"), [("Fix file", "x: x * size", "x: -x"), ("Fix at cursor", "x: -x", "x: x * size")]
)
def test_fixing(project, launch, name, gone, kept):
    assert launch(name, project).status == 0
    text = (project / "train.py").read_text()
    assert gone not in text and kept in text


def test_pycharm_filters_link_findings_and_routes(tmp_path):
    project = write(tmp_path.resolve() / "my project", {"train.py": TRAIN})
    finding, step = run_tool("Check project", project).out.splitlines()[:2]
    for tool in TOOLS.values():
        assert "--absolute-paths" in tool.find("exec/option[@name='PARAMETERS']").get("value")
        filters = [option.get("value") for option in tool.findall("filter/option[@name='REGEXP']")]
        for_findings, for_routes = (expand(pattern, PYCHARM_PATTERNS) for pattern in filters)
        path = (project / "train.py").as_posix()
        assert re.search(for_findings, finding).groups() == (path, "6", "24")
        assert re.search(for_routes, step).groups() == (path, "6")


def test_vscode_matchers_take_each_finding_once(project):
    write(project, {"a b/é.py": LOCKED, "n.ipynb": NOTEBOOK})
    outcome = run_task("Check project", project)
    for task in TASKS.values():
        problems = [
            {key: match[group] for key, group in matcher["pattern"].items() if isinstance(group, int)}
            for line in (outcome.out + outcome.err).splitlines()
            for matcher in task["problemMatcher"]
            if (match := re.search(matcher["pattern"]["regexp"], line))
        ]
        assert [problem["file"] for problem in problems] == ["a b/é.py", "n.ipynb", "train.py"]
        # VS Code merges the problems that have the same place and code, and a notebook's have no place.
        assert problems[1]["code"].startswith("cell 2:2:20: SF")
        assert [problems[2][key] for key in ("line", "column", "code")] == ["6", "24", "SF101"]


def test_no_vscode_task_clears_the_problems_of_another():
    owners = [{matcher["owner"] for matcher in task["problemMatcher"]} for task in TASKS.values()]
    assert len(set().union(*owners)) == sum(map(len, owners)) == len(TASKS)


def vim(project, *commands, program=None):
    """Run the commands in real Vim, and return the quickfix list, the buffer and the messages."""
    state = """{
        'quickfix': map(getqflist(), '[bufname(v:val.bufnr), v:val.lnum, v:val.col, v:val.valid, v:val.text]'),
        'lines': getbufline(get(g:, 'edited', 0), 1, '$'), 'messages': execute('messages')}""".replace("\n", "")
    script = [
        "set encoding=utf-8 hidden",
        f"let g:spawnfix_command = '{program or installed_command()}'",
        f"execute 'source' fnameescape('{EDITORS / 'vim' / 'spawnfix.vim'}')",
        *commands,
        f"call writefile([json_encode({state})], '../state.json')",
        "qall!",
    ]
    write(project.parent, {"script.vim": "\n".join(script) + "\n"})
    run(project, "vim", "-N", "-n", "-u", "NONE", "-i", "NONE", "-e", "-s", "-S", "../script.vim")
    return json.loads((project.parent / "state.json").read_bytes())


EDIT = ("edit train.py", "let g:edited = bufnr('%')")


@needs("vim")
@pytest.mark.skipif(os.name == "nt", reason="the Vim that comes with Git for Windows has POSIX paths")
class TestVim:
    def test_quickfix_list_has_the_findings_with_their_routes_as_text(self, project):
        write(project, {"a b/é.py": TRAIN, "n.ipynb": NOTEBOOK})
        entries = vim(project, "SpawnfixCheck")["quickfix"]
        places = [(Path(name).as_posix(), line, column) for name, line, column, valid, _ in entries if valid]
        assert places == [("a b/é.py", 6, 24), ("n.ipynb", 0, 0), ("train.py", 6, 24)]
        assert entries[0][4] == "For Pool() at a b/é.py:5" and entries[2][4].startswith("    a b/é.py:6 ")

    def test_a_note_is_not_hidden(self, project):
        write(
            project,
            {
                "train.py": TRAIN.replace("Pool(2)", "get_context('fork').Pool(2)")
                .replace("import Pool", "import get_context")
                .replace("lambda x: x * size", "abs")
            },
        )
        state = vim(project, "SpawnfixCheck")
        assert [(valid, text[:5]) for *_, valid, text in state["quickfix"]] == [(0, "Note:")]
        assert "but not all was looked at" in state["messages"]

    def test_unsaved_text_is_fixed_in_the_buffer_only(self, project):
        lines = vim(project, *EDIT, "call append('$', '# unsaved')", "SpawnfixApply")["lines"]
        assert lines[-1] == "# unsaved" and not any("x: x * size" in line for line in lines)
        assert (project / "train.py").read_text() == TRAIN

    def test_encoding_and_line_ends_survive(self, project):
        data = f"# coding: latin-1\n# é\n{TRAIN}".replace("\n", "\r\n").encode("latin-1")
        write(project, {"train.py": data, "twin.py": data})
        vim(project, *EDIT, "SpawnfixApply", "write")
        spawnfix(project, "apply", "twin.py")
        assert (project / "train.py").read_bytes() == (project / "twin.py").read_bytes() != data

    def test_here_fixes_the_cursors_line_and_the_cursor_follows_it(self, project):
        lines = vim(project, *EDIT, SORT_KEY_LINE, "SpawnfixHere", "normal! A  # cursor")["lines"]
        [line] = [line for line in lines if line.endswith("# cursor")]
        assert "sorted(" in line and "lambda" not in line

    def test_one_undo_brings_the_text_back(self, project):
        assert vim(project, *EDIT, "SpawnfixApply", "undo")["lines"] == TRAIN.splitlines()

    @pytest.mark.parametrize(("program", "message"), [(None, "error:"), ("no-such-program", "no-such-program")])
    def test_failure_is_shown_and_leaves_the_buffer(self, project, program, message):
        state = vim(project, *EDIT, "1", "SpawnfixHere", program=program)
        assert state["lines"] == TRAIN.splitlines()
        assert message in state["messages"]
