"""What the user asked `check` or `apply` to do, and whether it makes sense."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

from spawnfix.cli.options import FormatName, ScopeName
from spawnfix.results import Location, SpawnfixError

STDIN = "-"


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's parameters, under the same names."""

    paths: list[str] | None
    traceback: str | None
    stdin_filename: Path | None
    scope: ScopeName | None
    select: list[str] | None
    ignore: list[str] | None
    exclude: list[str] | None
    unsafe_fixes: bool | None
    unpin_fork: bool | None
    python: Path | None
    no_python: bool
    unused_ignores: bool | None
    baseline: str | None
    no_baseline: bool
    jobs: int | None
    no_cache: bool
    output_format: FormatName
    absolute_paths: bool
    quiet: bool
    verbose: bool
    write_baseline: bool = False
    dry_run: bool = False
    interactive: bool = False
    line: int | None = None
    column: int | None = None
    cell: int | None = None
    name: str | None = None

    @property
    def reads_buffer(self) -> bool:
        return STDIN in (self.paths or ())

    @property
    def environment(self) -> Path | Literal[False] | None:
        return False if self.no_python else self.python

    def files(self) -> list[Path]:
        if self.stdin_filename is not None:
            return [self.stdin_filename]
        return [Path(name) for pattern in self.paths or ["."] for name in _expand(pattern)]

    def targets(self) -> list[Location] | None:
        if self.line is None:
            return None
        return [Location(Path(os.path.realpath(self.files()[0])), self.line, self.column or 0, self.cell)]

    def names(self) -> dict[Location, str]:
        return {} if self.name is None else dict.fromkeys(self.targets() or (), self.name)

    def validate(self) -> None:
        """Raise SpawnfixError for options that contradict each other."""
        for name in ("line", "column", "cell", "jobs"):
            if (number := getattr(self, name)) is not None and number < 1:
                raise SpawnfixError(f"--{name} must be 1 or more, not {number}")
        if "" in (self.paths or ()):
            raise SpawnfixError("PATH is empty; use . for the working directory")
        self._validate_stdin()
        self._validate_line()

        given = {
            STDIN: self.reads_buffer,
            "--dry-run": self.dry_run,
            "--interactive": self.interactive,
            "--line": self.line is not None,
            "--traceback": self.traceback is not None,
            "--format": self.output_format is not FormatName.text,
            "--baseline": self.baseline is not None,
            "--no-baseline": self.no_baseline,
            "--write-baseline": self.write_baseline,
        }
        rivals = [
            *combinations(("--interactive", "--line", "--traceback"), 2),  # each chooses what to fix
            *combinations(("--interactive", "--dry-run", "--format"), 2),  # each takes stdout
            (STDIN, "--interactive"),
            (STDIN, "--traceback"),
            ("--baseline", "--no-baseline"),
            *(("--write-baseline", other) for other in (STDIN, "--traceback", "--no-baseline")),
        ]
        for first, second in rivals:
            if given[first] and given[second]:
                raise SpawnfixError(f"{first} cannot be used with {second}")

    def _validate_stdin(self) -> None:
        if not self.reads_buffer:
            if self.stdin_filename is not None:
                raise SpawnfixError("--stdin-filename needs - as the path")
        elif len(self.paths or ()) > 1:
            raise SpawnfixError("- cannot be used with other paths")
        elif self.stdin_filename is None:
            raise SpawnfixError("- needs --stdin-filename, to know where in the project the text belongs")
        elif os.path.isdir(self.stdin_filename):
            raise SpawnfixError(f"{self.stdin_filename}: --stdin-filename needs a file, and this is a folder")

    def _validate_line(self) -> None:
        if self.line is None:
            for option in ("column", "cell", "name"):
                if getattr(self, option) is not None:
                    raise SpawnfixError(f"--{option} needs --line")
            return
        file, *others = self.files()
        if others or os.path.isdir(file):
            raise SpawnfixError("--line needs exactly one file, as in: spawnfix apply train.py --line 12")
        is_notebook = file.suffix.lower() == ".ipynb"
        if is_notebook and self.cell is None:
            raise SpawnfixError(f"{file}: in a notebook, --line needs --cell")
        if not is_notebook and self.cell is not None:
            raise SpawnfixError(f"{file}: --cell is only for notebooks")


def split_codes(values: list[str] | None) -> list[str] | None:
    """`--select SF101,SF2 --select sf3` as three codes. None leaves the choice to the settings."""
    if not values:
        return None
    return [code.upper() for value in values for code in value.replace(",", " ").split()]


def _expand(pattern: str) -> list[str]:
    """Do for a path what a Windows shell leaves undone."""
    if os.name != "nt" or os.path.lexists(pattern):
        return [pattern]
    import glob

    return sorted(glob.glob(os.path.expanduser(pattern), recursive=True)) or [pattern]
