import errno
import itertools
import os
import stat
import subprocess
import sys

import pytest

from spawnfix.project.writing import write_changes
from spawnfix.results import Change, SpawnfixError

OLD = {"a.py": b"a = 1\r\n", "sub/b.py": b"b = 1\n"}
NEW = {"a.py": b"from new import a\r\n", "sub/b.py": b"b = 2\n" * 2000, "new.py": b"a = 2\n"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.fixture
def base(make):
    return make(OLD)


def write(base):
    write_changes([Change(base / name, OLD.get(name), data) for name, data in NEW.items()])


def files(base, pattern="*"):
    return {path.relative_to(base).as_posix(): path.read_bytes() for path in base.rglob(pattern) if path.is_file()}


def write_in_a_process(base, preparation):
    script = f"""
import os, signal, sys
from pathlib import Path
from spawnfix.project.writing import write_changes
from spawnfix.results import Change
{preparation}
write_changes([Change(Path(name).absolute(), {OLD}.get(name), data) for name, data in {NEW}.items()])
"""
    return subprocess.run([sys.executable, "-"], input=script, cwd=base, capture_output=True, text=True, timeout=60)


def test_writes_all_and_leaves_nothing_else(base):
    write(base)
    assert files(base) == NEW


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "signal.raise_signal(signal.SIGINT)"])
def test_ended_at_any_step_each_file_is_whole_and_its_import_exists(make, ending):
    states = []
    for step in itertools.count():
        base = make(OLD)
        (base / "new.py").unlink(missing_ok=True)
        hook = f"""
steps = iter(range(1000))
def hook(event, arguments):
    changes = event in ("os.rename", "os.link", "os.chmod") or event == "open" and arguments[1] in ("x", "w")
    if changes and next(steps) == {step}:
        {ending}
sys.addaudithook(hook)"""
        result = write_in_a_process(base, hook)
        state = files(base, "*" if "SIGINT" in ending else "*.py")
        if state not in states:
            states.append(state)
        if result.returncode == 0 or step > 30:
            break
    assert states == [OLD, OLD | {"new.py": NEW["new.py"]}, NEW | {"sub/b.py": OLD["sub/b.py"]}, NEW]


@posix
def test_no_room_for_the_last_file(base):
    result = write_in_a_process(base, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))")
    assert "b.py: cannot be written: File too large; no file was changed" in result.stderr
    assert files(base) == OLD


@pytest.mark.parametrize("name", ["sub/b.py", pytest.param("sub", marks=posix)])
def test_read_only(base, name):
    (base / name).chmod(0o555)
    with pytest.raises(SpawnfixError, match=r"b\.py: .*is read-only; no file was changed"):
        write(base)
    (base / name).chmod(0o755)
    assert files(base) == OLD


@pytest.mark.parametrize(
    ("name", "message"), [("sub/b.py", "has changed since it was read"), ("new.py", "exists already")]
)
def test_what_someone_else_wrote_is_kept(make, base, name, message):
    make({name: b"theirs"})
    with pytest.raises(SpawnfixError, match=message):
        write(base)
    assert files(base) == OLD | {name: b"theirs"}


def test_a_deleted_file_is_not_brought_back(base):
    (base / "a.py").unlink()
    with pytest.raises(SpawnfixError, match="has changed"):
        write(base)
    assert list(files(base)) == ["sub/b.py"]


def test_a_change_between_two_renames_undoes_the_first(make, base, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), make({"sub/b.py": b"theirs"})))
    with pytest.raises(SpawnfixError, match=r"b\.py: has changed.*no file was changed"):
        write(base)
    assert files(base) == OLD | {"sub/b.py": b"theirs"}


def test_what_cannot_be_undone_is_named_and_keeps_its_module(make, base, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), make(dict.fromkeys(OLD, b"theirs"))))
    with pytest.raises(SpawnfixError, match=r"already written: .*new\.py, .*a\.py"):
        write(base)
    assert files(base) == NEW | dict.fromkeys(OLD, b"theirs")


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_module_made_at_the_last_moment_is_not_replaced(make, base, monkeypatch, hard_links):
    link = os.link

    def late(source, target):
        make({"new.py": b"theirs"})
        if not hard_links:
            raise OSError(errno.EPERM, "not supported")
        link(source, target)

    monkeypatch.setattr(os, "link", late)
    with pytest.raises(SpawnfixError, match=r"new\.py: cannot be written"):
        write(base)
    assert files(base) == OLD | {"new.py": b"theirs"}


def test_a_disk_without_hard_links(base, monkeypatch):
    monkeypatch.setattr(os, "link", lambda source, target: os.stat(base / "fails"))
    write(base)
    assert files(base) == NEW


@posix
def test_modes_and_owner(base):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(base / "a.py", *owner)
    (base / "a.py").chmod(0o751)
    usual = stat.S_IMODE((base / "sub/b.py").stat().st_mode)
    write(base)
    assert [stat.S_IMODE((base / name).stat().st_mode) for name in NEW] == [0o751, usual, usual]
    assert (base / "a.py").stat()[4:6] == owner


def test_extended_attributes(base):
    try:
        os.setxattr(base / "a.py", "user.note", b"kept")
    except (AttributeError, OSError):
        pytest.skip("needs extended attributes")
    write(base)
    assert os.getxattr(base / "a.py", "user.note") == b"kept"


def test_a_symbolic_link_stays_one(base, link):
    (base / "a.py").rename(base / "real.py")
    link("a.py", "real.py")
    write(base)
    assert (base / "a.py").is_symlink()
    assert (base / "real.py").read_bytes() == NEW["a.py"]


def test_a_new_module_is_not_written_through_a_dangling_link(base, link):
    link("new.py", "elsewhere.py")
    with pytest.raises(SpawnfixError, match="exists already"):
        write(base)
    assert files(base) == OLD


def test_the_other_name_of_a_hard_link_keeps_the_old_content(base):
    os.link(base / "a.py", base / "store")
    write(base)
    assert files(base) == NEW | {"store": OLD["a.py"]}
