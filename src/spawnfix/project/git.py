"""Asks git which files of a repository do not count."""

from __future__ import annotations

import os
from pathlib import Path

from spawnfix.project.roots import enclosing_folders, has, is_too_wide

_PATIENCE_SECONDS = 60
# The ignored files are asked for, not the others, so that a name which git spells differently is read and not lost.
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def ignored_paths(folder: Path) -> frozenset[str] | None:
    """The untracked files and whole folders below this one that git ignores. None if git does not say."""
    repository = next((above for above in enclosing_folders(folder) if has(above, ".git")), None)
    if not repository or is_too_wide(repository):
        return None
    import shutil
    import subprocess

    git = shutil.which("git")
    if not git or not os.path.isabs(git):  # Windows also looks in the working folder, which may be the project.
        return None
    # A repository's settings can name programs to run: a file monitor, and a transport for objects that it lacks.
    environment = {name: value for name, value in os.environ.items() if name not in _SET_IN_HOOKS}
    environment |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_CEILING_DIRECTORIES": str(repository.parent)}
    try:
        listing = subprocess.run(
            [git, "-c", "core.fsmonitor=", *_LIST_IGNORED],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    names = filter(None, os.fsdecode(listing).split("\0"))
    return frozenset(os.path.normpath(os.path.join(folder, name)) for name in names)
