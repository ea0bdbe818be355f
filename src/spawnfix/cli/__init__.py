"""The `spawnfix` command. It imports late, so that `--version`, `--help` and completion answer at once."""

import gc
import sys

from spawnfix.cli import buffer, streams
from spawnfix.results import SpawnfixError

_FAILED = 2
_INTERRUPTED = 130


def main() -> None:
    """Run the command line, and turn whatever stops it into a message and an exit status."""
    streams.prepare()
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (SpawnfixError, OSError) as error:
        streams.complain(str(error))
        sys.exit(_FAILED)
    except Exception:
        import traceback

        # Left to Python this would exit with 1, which scripts take for "findings remain".
        streams.complain(f"this is a bug in spawnfix; please report it\n{traceback.format_exc().rstrip()}")
        sys.exit(_FAILED)


def _run() -> None:
    gc.disable()  # The analysis is one large web of cycles, which the end of the process frees for nothing.
    try:
        from spawnfix.cli.app import app

        # On Windows, Typer would expand the patterns of --exclude and the arguments of `run` as if they were paths.
        app(prog_name="spawnfix", windows_expand_args=False)
    finally:
        gc.freeze()  # or Python would collect it as it exits
        gc.enable()
        if buffer.is_awaited(sys.argv[1:]):
            buffer.BUFFER.hand_back()
