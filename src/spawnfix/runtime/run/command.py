"""The `spawnfix run` command. Importing this module is cheap; the work is imported when it runs."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

CONTEXT_SETTINGS = {"allow_interspersed_args": False}
"""Register `run` with these, so that options after the program's name belong to the program."""


class StartMethod(str, Enum):
    spawn = "spawn"
    forkserver = "forkserver"


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program and its arguments.")],
    start_method: Annotated[
        StartMethod, typer.Option(help="spawn imitates Windows and macOS, forkserver Python 3.14 on Linux.")
    ] = StartMethod.spawn,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the program after this long.", show_default=False)
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Fix the culprits that were seen.")] = False,
    path: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            help="Let --fix edit this file or folder too, such as an installed package.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Run a program under spawn, and explain what fails."""
    from spawnfix.results import SpawnfixError
    from spawnfix.runtime.run.run import run_program

    try:
        status = run_program(command, start_method.value, timeout, fix, path or [])
    except SpawnfixError as error:
        typer.echo(f"error: {error}", err=True)
        status = 2
    raise typer.Exit(status)
