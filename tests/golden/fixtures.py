"""The folders of fixtures/. Its README describes them."""

import importlib.util
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from golden.programs import read_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

REPOSITORY = Path(__file__).resolve().parents[2]
KERNEL = ["nbclient", "ipykernel"]


@dataclass(frozen=True)
class Fixture:
    folder: Path
    about: str
    command: list[str] = field(default_factory=lambda: ["main.py"])
    needs: list[str] = field(default_factory=list)
    python: str = "3.6"
    posix: bool = False
    fails_under_fork: bool = False
    remaining: list[str] = field(default_factory=list)
    options: dict[str, object] = field(default_factory=dict)

    @property
    def name(self):
        return self.folder.name

    @property
    def kind(self):
        prefix = self.name.partition("-")[0]
        return prefix if prefix in ("declined", "working") else "rewritten"

    @property
    def before(self):
        return read_files(self.folder / "before")

    @property
    def after(self):
        return self.before | read_files(self.folder / "after")

    @property
    def output(self):
        return self._text("output.txt")

    @property
    def report(self):
        return self._text("findings.txt")

    @property
    def modules(self):
        """What it needs beyond the standard library."""
        return self.needs + (KERNEL if self.command[0].endswith(".ipynb") else [])

    @property
    def oldest_python(self):
        return tuple(map(int, self.python.split(".")))

    def why_it_cannot_run(self):
        if self.posix and os.name == "nt":
            return "the program needs POSIX"
        if sys.version_info < self.oldest_python:
            return f"the program needs Python {self.python}"
        absent = [module for module in self.modules if not importlib.util.find_spec(module)]
        return f"the program needs {' and '.join(absent)}" if absent else None

    def _text(self, name):
        path = self.folder / name
        return path.read_text(encoding="utf-8") if path.exists() else ""


FIXTURES = [
    Fixture(path.parent, **tomllib.loads(path.read_text(encoding="utf-8")))
    for path in sorted(REPOSITORY.glob("fixtures/*/fixture.toml"))
]
