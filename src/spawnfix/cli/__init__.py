"""The `spawnfix` command. It imports late, so that `--version`, `--help` and completion answer at once."""

import sys

INTERRUPTED = 130
FAILED = 2


def main() -> None:
    """Run the command line, and turn whatever stops it into a message and an exit status."""
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run() -> None:
    from spawnfix.cli import streams
    from spawnfix.cli.app import app
    from spawnfix.results import SpawnfixError

    streams.prepare()
    try:
        # On Windows, Typer would expand the patterns of --exclude and the arguments of `run` as if they were paths.
        app(prog_name="spawnfix", windows_expand_args=False)
    except (SpawnfixError, OSError) as error:
        streams.complain(str(error))
        sys.exit(FAILED)
    except Exception:
        import traceback

        # Left to Python this would exit with 1, which scripts take for "findings remain".
        streams.complain(f"this is a bug in spawnfix; please report it\n{traceback.format_exc().rstrip()}")
        sys.exit(FAILED)
