"""Draw docs/screenshot.svg from a real run on a copy of examples/resize. Needs a POSIX pseudo-terminal.

python scripts/screenshot.py
"""

import contextlib
import io
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

REPOSITORY = Path(__file__).resolve().parents[1]
PROGRAMS = {"python": [sys.executable], "spawnfix": [sys.executable, "-m", "spawnfix"]}
COMMANDS = ["python train.py", "spawnfix check", "spawnfix apply --diff", "spawnfix apply", "python train.py"]
WIDTH = 100


def run_on_terminal(command: str, folder: Path) -> str:
    program, *arguments = shlex.split(command)
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "SPAWNFIX_CACHE_DIR": str(folder.parent / "cache")}
    screen, child = pty.openpty()
    shown = b""
    with subprocess.Popen([*PROGRAMS[program], *arguments], cwd=folder, env=environment, stdout=child, stderr=child):
        os.close(child)
        with contextlib.suppress(OSError):  # how Linux says that the program has ended
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def without_frames(output: str) -> str:
    """A traceback's frames are long and name this machine's folders."""
    return re.sub(r"(?m)(?<=^Traceback \(most recent call last\):\n)(?:  .*\n)+", "  ...\n", output)


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=WIDTH, color_system="standard")
    with tempfile.TemporaryDirectory() as scratch:
        example = Path(shutil.copytree(REPOSITORY / "examples" / "resize", Path(scratch) / "resize"))
        for number, command in enumerate(COMMANDS):
            console.print(Text.assemble("\n" if number else "", ("$ ", "bold magenta"), (command, "bold")))
            console.print(Text.from_ansi(without_frames(run_on_terminal(command, example)).rstrip()))

    picture = console.export_svg(title="spawnfix", theme=MONOKAI, unique_id="terminal")
    picture = re.sub(r"\s*@font-face \{[^}]*\}", "", picture)  # the picture should load nothing from elsewhere
    (REPOSITORY / "docs" / "screenshot.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
