"""Writes changes so that, whenever the run ends, each file is wholly old or wholly new.

Every new content is first written beside its file. Only then are the files renamed into place, new modules first.
"""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from spawnfix.results import Change, SpawnfixError


def write_changes(changes: Iterable[Change]) -> None:
    """Write all of them, or raise SpawnfixError after putting back what was written."""
    ordered = sorted(
        (change for change in changes if change.before != change.after), key=lambda c: c.before is not None
    )
    done: list[Change] = []
    try:
        with contextlib.ExitStack() as cleanup:
            staged = [cleanup.enter_context(_staged(change)) for change in ordered]
            for change, file in zip(ordered, staged, strict=True):
                _commit(change, file)
                done.append(change)
    except SpawnfixError as error:
        kept = ", ".join(str(change.path) for change in _undo(done))
        raise SpawnfixError(f"{error}; " + (f"already written: {kept}" if kept else "no file was changed")) from None


def already_written(changes: Iterable[Change]) -> list[Path]:
    """The disk is asked, since an interrupt can come between a rename and any record of it."""
    written = []
    for change in changes:
        with contextlib.suppress(OSError):
            if change.path.read_bytes() == change.after:
                written.append(change.path)
    return written


@contextlib.contextmanager
def _staged(change: Change) -> Iterator[Path]:
    target = _target(change)
    staged = target.with_name(f".spawnfix-{os.urandom(6).hex()}.tmp")
    try:
        with _reported(change):
            _check(change)
            # Until it has the original's mode, the copy of a private file must not be open to others.
            mode = 0o666 if change.before is None else 0o600
            with open(staged, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
                file.write(change.after)
                file.flush()
                os.fsync(file.fileno())
            if change.before is not None:
                _copy_attributes(target, staged)
        yield staged
    finally:
        with contextlib.suppress(OSError):
            staged.unlink()


def _commit(change: Change, staged: Path) -> None:
    with _reported(change):
        _check(change)
        if change.before is None:
            _create(staged, change.path)
        else:
            os.replace(staged, _target(change))


def _undo(done: list[Change]) -> list[Change]:
    """Returns those that are still written. It stops at the first failure, as that file may need the earlier ones."""
    with contextlib.suppress(OSError, SpawnfixError):
        while done:
            change = done[-1]
            reverse = Change(change.path, change.after, change.before or b"")
            if change.before is None:
                _check(reverse)
                change.path.unlink()
            else:
                with _staged(reverse) as staged:
                    _commit(reverse, staged)
            done.pop()
    return done


def _target(change: Change) -> Path:
    """Writing goes through a symbolic link, so that the link stays one."""
    return change.path if change.before is None else Path(os.path.realpath(change.path))


def _check(change: Change) -> None:
    target = _target(change)
    if change.before is None:
        if os.path.lexists(target):
            raise SpawnfixError(f"{change.path}: exists already, and a new module never replaces a file")
    elif not target.is_file() or target.read_bytes() != change.before:
        raise SpawnfixError(f"{change.path}: has changed since it was read")
    elif _is_read_only(target):
        raise SpawnfixError(f"{change.path}: is read-only")
    if sys.platform != "win32" and _is_read_only(target.parent):  # on Windows a folder's flag means something else
        raise SpawnfixError(f"{change.path}: its folder is read-only")


def _is_read_only(path: Path) -> bool:
    """A rename would replace a read-only file, and root may write anywhere, but the mode shows the owner's wish."""
    return not path.stat().st_mode & 0o222 or not os.access(path, os.W_OK)


def _copy_attributes(original: Path, copy: Path) -> None:
    status = original.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root can give a file away
                os.chown(copy, owner, group)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            for name in os.listxattr(original):  # access control lists are among them
                with contextlib.suppress(OSError):
                    os.setxattr(copy, name, os.getxattr(original, name))
    if copy.stat().st_mode != status.st_mode:  # some disks have one fixed mode, and refuse chmod
        copy.chmod(stat.S_IMODE(status.st_mode))


def _create(staged: Path, target: Path) -> None:
    """Unlike a rename, making a link fails if the name has been taken in the meantime."""
    try:
        os.link(staged, target)
    except FileExistsError:
        raise
    except OSError:  # a disk without hard links
        target.touch(exist_ok=False)
        os.replace(staged, target)


@contextlib.contextmanager
def _reported(change: Change) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpawnfixError(f"{change.path}: cannot be written: {error.strerror or error}") from None
