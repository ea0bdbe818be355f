"""The `spawnfix run` command. Importing this module is cheap; the work is imported when it runs."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from spawnfix.runtime.run.options import MAX_RUNS, Options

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
    until_clean: Annotated[
        bool, typer.Option("--until-clean", help=f"With --fix: run it again after each fix, up to {MAX_RUNS} runs.")
    ] = False,
    unsafe_fixes: Annotated[
        bool | None,
        typer.Option(
            "--unsafe-fixes/--no-unsafe-fixes", help="Include the fixes that rest on an assumption.", show_default=False
        ),
    ] = None,
    unpin_fork: Annotated[
        bool | None,
        typer.Option(
            "--unpin-fork/--no-unpin-fork", help="Do not give fork to a program that asks for it.", show_default=False
        ),
    ] = None,
    require_workers: Annotated[bool, typer.Option("--require-workers", help="Fail if no worker was tested.")] = False,
    path: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            help="Let --fix edit this file or folder too, such as an installed package.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Run a program under spawn, and explain what fails or silently differs."""
    from spawnfix.results import SpawnfixError
    from spawnfix.runtime.run.run import run_program

    options = Options(
        command, start_method.value, timeout, fix, until_clean, unsafe_fixes, unpin_fork, require_workers, path or []
    )
    try:
        status = run_program(options)
    except SpawnfixError as error:
        typer.echo(f"error: {error}", err=True)
        status = 2
    raise typer.Exit(status)
