"""The commands, as Typer sees them. The work is in `actions`, which is imported when one of them runs."""

import gc
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from spawnfix._version import __version__
from spawnfix.cli import options, streams
from spawnfix.cli.request import Request
from spawnfix.runtime.run.command import CONTEXT_SETTINGS, run

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        streams.say(f"spawnfix {__version__}\n", sys.stdout)
        raise typer.Exit


@app.callback(
    epilog="""\b
Examples:
  spawnfix check                     see what would stop a spawned worker
  spawnfix apply --diff              review the fixes
  spawnfix apply                     make them
  spawnfix run -- python train.py    try the program under spawn

Exit status: 0 nothing remains, 1 findings remain or there is a diff, 2 spawnfix could not do its job."""
)
def spawnfix(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find and fix the code that dies with "Can't pickle local object" when workers start by spawn."""


@app.command(
    short_help="Report what would stop a spawned worker.",
    epilog="""\b
Examples:
  spawnfix check
  spawnfix check train.py --select SF1
  spawnfix check --traceback error.txt
  spawnfix check --baseline spawnfix-baseline.json --write-baseline
  spawnfix check --format sarif""",
)
def check(
    paths: options.Paths = None,
    write_baseline: options.WriteBaseline = False,
    traceback: options.Traceback = None,
    stdin_filename: options.StdinFilename = None,
    scope: options.Scope = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    exclude: options.Exclude = None,
    unsafe_fixes: options.UnsafeFixes = None,
    unpin_fork: options.UnpinFork = None,
    python: options.Python = None,
    no_python: options.NoPython = False,
    unused_ignores: options.UnusedIgnores = None,
    baseline: options.Baseline = None,
    no_baseline: options.NoBaseline = False,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    output_format: options.Format = options.FormatName.text,
    absolute_paths: options.AbsolutePaths = False,
    quiet: options.Quiet = False,
    verbose: options.Verbose = False,
) -> None:
    """Report what would stop a spawned worker, and change nothing. The whole project around PATH is read."""
    request = Request(**locals())
    from spawnfix.cli import actions

    raise typer.Exit(actions.check(request))


@app.command(
    short_help="Fix it in place, then report what remains.",
    epilog="""\b
Examples:
  spawnfix apply
  spawnfix apply --diff
  spawnfix apply --interactive
  spawnfix apply train.py --line 12 --name to_gray
  spawnfix apply --traceback error.txt
  spawnfix apply - --stdin-filename train.py < train.py""",
)
def apply(
    paths: options.Paths = None,
    dry_run: options.DryRun = False,
    interactive: options.Interactive = False,
    line: options.Line = None,
    column: options.Column = None,
    cell: options.Cell = None,
    name: options.Name = None,
    traceback: options.Traceback = None,
    stdin_filename: options.StdinFilename = None,
    scope: options.Scope = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    exclude: options.Exclude = None,
    unsafe_fixes: options.UnsafeFixes = None,
    unpin_fork: options.UnpinFork = None,
    python: options.Python = None,
    no_python: options.NoPython = False,
    unused_ignores: options.UnusedIgnores = None,
    baseline: options.Baseline = None,
    no_baseline: options.NoBaseline = False,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    output_format: options.Format = options.FormatName.text,
    absolute_paths: options.AbsolutePaths = False,
    quiet: options.Quiet = False,
    verbose: options.Verbose = False,
) -> None:
    """Fix in place, then report what remains. The whole project around PATH is read, and only PATH is edited."""
    request = Request(**locals())
    from spawnfix.cli import actions

    raise typer.Exit(actions.apply(request))


class _RunCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS] -- COMMAND..."]  # Typer has no way to show the `--`


app.command(
    cls=_RunCommand,
    context_settings=CONTEXT_SETTINGS,
    short_help="Run a program under spawn, and explain what fails.",
    epilog="""\b
Examples:
  spawnfix run -- python train.py
  spawnfix run --timeout 60 --fix -- python train.py
  spawnfix run --start-method forkserver -- pytest""",
)(run)


@app.command(short_help="Run as a language server, for an editor.")
def server(
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,  # Some editors always pass it.
) -> None:
    """Speak the Language Server Protocol on stdin and stdout. An editor starts this; see docs/editors.md."""
    from spawnfix.server.protocol import serve

    gc.enable()
    serve()


@app.command(
    short_help="Show a rule's page, or list the rules.",
    epilog="""\b
Examples:
  spawnfix explain
  spawnfix explain SF101""",
)
def explain(code: options.Code = None) -> None:
    """Show a rule's page: why the code fails under spawn, and how it is fixed. Without CODE, list the rules."""
    from spawnfix.cli.explain import list_rules, show_page

    if code is None:
        list_rules()
    else:
        show_page(code)
