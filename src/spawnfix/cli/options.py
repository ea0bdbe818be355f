"""The command line's arguments and options, with their help."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ScopeName(str, Enum):
    boundary = "boundary"
    escaping = "escaping"


class FormatName(str, Enum):
    text = "text"
    json = "json"
    sarif = "sarif"
    github = "github"


def _complete_code(incomplete: str) -> list[tuple[str, str]]:
    from spawnfix.rules import RULES

    return [(code, rule.name) for code, rule in RULES.items() if code.startswith(incomplete.upper())]


Paths = Annotated[
    list[str] | None,
    Argument(metavar="PATH", help="Files and folders, or - for stdin.  [default: .]", show_default=False),
]
Code = Annotated[
    str | None,
    Argument(metavar="CODE", help="A rule's code or name.", show_default=False, autocompletion=_complete_code),
]

DryRun = Annotated[bool, Option("--dry-run", "--diff", help="Print a unified diff and change nothing.")]
Interactive = Annotated[bool, Option("--interactive", "-i", help="Show each fix and ask whether to make it.")]
Line = Annotated[
    int | None, Option("--line", metavar="N", help="Fix the construct on this line of one file, route or no route.")
]
Column = Annotated[int | None, Option("--column", metavar="N", help="With --line: only the construct at this column.")]
Cell = Annotated[int | None, Option("--cell", metavar="N", help="With --line: the notebook cell that the line is in.")]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="With --line: what to call the new function or class.")
]
Traceback = Annotated[
    str | None,
    Option("--traceback", metavar="FILE", help="Take what the error in FILE names, route or no route; - for stdin."),
]
StdinFilename = Annotated[
    Path | None, Option("--stdin-filename", metavar="FILE", readable=False, help="The file that stdin stands for.")
]

Scope = Annotated[
    ScopeName | None,
    Option("--scope", help="What can reach a worker (the default), or every callable that leaves its function."),
]
Select = Annotated[
    list[str] | None,
    Option("--select", metavar="CODES", help="Only these codes or prefixes: SF101,SF2.", autocompletion=_complete_code),
]
Ignore = Annotated[
    list[str] | None,
    Option("--ignore", metavar="CODES", help="Not these codes or prefixes.", autocompletion=_complete_code),
]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="PATTERN", help="Skip what this gitignore pattern matches.")
]
UnsafeFixes = Annotated[
    bool | None,
    Option(
        "--unsafe-fixes/--no-unsafe-fixes", help="Include the fixes that rest on an assumption.", show_default=False
    ),
]
UnpinFork = Annotated[
    bool | None,
    Option("--unpin-fork/--no-unpin-fork", help="Look behind a forced fork, and report it.", show_default=False),
]
UnusedIgnores = Annotated[
    bool | None,
    Option("--unused-ignores/--no-unused-ignores", help="Report ignore comments that do nothing.", show_default=False),
]
Baseline = Annotated[
    str | None, Option("--baseline", metavar="FILE", help="Leave out the findings that this baseline accepts.")
]
NoBaseline = Annotated[bool, Option("--no-baseline", help="Use no baseline, whatever the settings say.")]
WriteBaseline = Annotated[bool, Option("--write-baseline", help="Accept all findings, and save them as the baseline.")]
Python = Annotated[
    Path | None,
    Option("--python", metavar="PATH", readable=False, help="Read the packages of this interpreter or environment."),
]
NoPython = Annotated[bool, Option("--no-python", help="Read no installed packages.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", help="Read files with N processes.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
Format = Annotated[FormatName, Option("--format", help="How findings are printed.")]
AbsolutePaths = Annotated[
    bool, Option("--absolute-paths", help="Print absolute paths, which PyCharm turns into links.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no progress and no summary.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every step of a long route, and every launch.")]
