"""What `check` and `apply` do. Each returns the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from spawnfix.cli import streams
from spawnfix.cli.buffer import BUFFER
from spawnfix.cli.options import FormatName
from spawnfix.cli.output import Output
from spawnfix.cli.packages import with_installed_paths
from spawnfix.cli.progress import progress_bar
from spawnfix.cli.request import STDIN, Request, split_codes
from spawnfix.engine import Session
from spawnfix.engine.baselines import accept_all
from spawnfix.project.loading import load_workspace
from spawnfix.project.workspace import Workspace
from spawnfix.project.writing import already_written, write_changes
from spawnfix.report import summary
from spawnfix.results import Change, Result, SpawnfixError


def check(request: Request) -> int:
    request.validate()
    output = Output(request.output_format, request.absolute_paths, request.verbose)
    error_text = _read_traceback(request)
    with progress_bar(request.quiet) as progress:
        workspace = _load(request, progress)
        if request.write_baseline:
            result = accept_all(workspace)
            write_changes(result.changes)
        elif error_text is None:
            result = Session(workspace).check()
        else:
            from spawnfix.runtime import tracebacks

            result = Result(remaining=tuple(tracebacks.check(error_text, workspace)))

    output.report(result)
    if not request.quiet:
        streams.show(summary.environment_read(workspace.environment, output.base), sys.stderr)
        streams.show(summary.after_check(result, _count_named(workspace), output.base), sys.stderr)
    return 1 if result.remaining else 0


def apply(request: Request) -> int:
    request = with_installed_paths(request)
    request.validate()
    output = Output(request.output_format, request.absolute_paths, request.verbose)
    if request.reads_buffer and request.output_format is not FormatName.text:
        raise SpawnfixError("- cannot be used with --format, because stdout holds the source")
    with _telling_what_is_written((), output):
        session, result = _fix_chosen(request, output) if request.interactive else _fix(request)

    if request.dry_run:
        output.diff(result.changes)
        output.findings(result.remaining, sys.stderr)
    elif request.reads_buffer:
        BUFFER.answer(result.changes[0].after if result.changes else BUFFER.read())
        output.findings(result.remaining, sys.stderr)
    else:
        with _telling_what_is_written(result.changes, output):
            write_changes(result.changes)
            if request.interactive:
                session.update(_load(request))
                result = replace(session.check(), fixed=result.fixed, changes=result.changes)
            output.report(result)

    if not request.quiet:
        is_targeted = request.line is not None or request.traceback is not None
        lines = summary.after_apply(
            result, _count_named(session.workspace), output.base, dry_run=request.dry_run, targeted=is_targeted
        )
        streams.show(summary.environment_read(session.workspace.environment, output.base), sys.stderr)
        streams.show(summary.launches(result, output.base, verbose=request.verbose) + lines, sys.stderr)
    if not (request.dry_run or request.reads_buffer):
        streams.show(summary.reinstall_warning(result.changes), sys.stderr)
    return 1 if result.remaining or (request.dry_run and result.changes) else 0


@contextmanager
def _telling_what_is_written(changes: Sequence[Change], output: Output) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        streams.show(summary.after_interrupt(already_written(changes), len(changes), output.base), sys.stderr)
        raise


def _fix(request: Request) -> tuple[Session, Result]:
    error_text = _read_traceback(request)
    with progress_bar(request.quiet) as progress:
        session = Session(_load(request, progress))
        if error_text is None:
            return session, session.fix(
                request.targets(), names=request.names(), creates_files=not request.reads_buffer
            )
        from spawnfix.runtime import tracebacks

        return session, tracebacks.fix(error_text, session.workspace)


def _fix_chosen(request: Request, output: Output) -> tuple[Session, Result]:
    from spawnfix.cli.review import choose, fix_accepted

    with progress_bar(request.quiet) as progress:
        session = Session(_load(request, progress))
        findings = session.check().remaining
    chosen, names = choose(session, [finding for finding in findings if finding.fixable or finding.assumes], output)
    return session, fix_accepted(session, chosen, names) if chosen else Result()


def _load(request: Request, progress: Callable[[int, int], None] | None = None) -> Workspace:
    files = request.files()
    return load_workspace(
        files,
        scope=request.scope.value if request.scope else None,
        select=split_codes(request.select),
        ignore=split_codes(request.ignore),
        exclude=request.exclude or None,
        unsafe_fixes=request.unsafe_fixes,
        unpin_fork=request.unpin_fork,
        python=request.environment,
        unused_ignores=request.unused_ignores,
        baseline=False if request.no_baseline else request.baseline,
        write_baseline=request.write_baseline,
        jobs=request.jobs,
        cache=not request.no_cache,
        buffers={files[0]: BUFFER.read()} if request.reads_buffer else {},
        progress=progress,
    )


def _read_traceback(request: Request) -> bytes | None:
    if request.traceback is None:
        return None
    if request.traceback == STDIN:
        if sys.stdin.isatty():
            end_of_input = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
            streams.say(f"Paste the error, then press {end_of_input} on an empty line.\n", sys.stderr)
        return sys.stdin.buffer.read()
    try:
        return Path(request.traceback).read_bytes()
    except OSError as error:
        raise SpawnfixError(f"{request.traceback}: cannot read the traceback: {error.strerror}") from error


def _count_named(workspace: Workspace) -> int:
    unreadable = {problem.location.path for problem in workspace.problems}
    return len(unreadable.union(filter(workspace.is_named, workspace.sources)))
