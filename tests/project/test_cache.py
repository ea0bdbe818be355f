import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from spawnfix.project import cache, jobs
from spawnfix.project.loading import load_workspace

FILES = {"a.py": "def f():\n    return lambda: 1\n", "b.py": "b = 1\n", "bad.py": "print 1\n"}


@pytest.fixture
def parsed(monkeypatch):
    """Loads a folder, checks the result against a load without the cache, and returns the names that were parsed."""
    names = []
    scan = jobs.scan
    monkeypatch.setattr(jobs, "scan", lambda path, data: names.append(os.path.basename(path)) or scan(path, data))

    def load(base):
        cold = load_workspace(base, cache=False)
        names.clear()
        warm = load_workspace(base)
        assert (warm.sources, warm.problems) == (cold.sources, cold.problems)
        return list(names)

    return load


def test_only_new_content_is_parsed(make, parsed):
    base = make(FILES)
    assert parsed(base) == list(FILES)
    assert parsed(base) == []
    times = (base / "b.py").stat()
    make({"b.py": "b = (\n", "copy.py": FILES["a.py"]})
    os.utime(base / "b.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert parsed(base) == ["b.py"]
    assert parsed(make(FILES)) == []


def test_the_same_bytes_as_a_notebook_are_another_entry(make, parsed):
    assert parsed(make({"a.py": "{}"})) == ["a.py"]
    assert parsed(make({"a.ipynb": "{}"})) == ["a.ipynb"]


def test_without_the_cache_nothing_is_written(make, cache_folder):
    load_workspace(make(FILES), cache=False)
    assert os.listdir(cache_folder) == []


def test_another_version_starts_afresh(make, parsed, monkeypatch):
    base = make(FILES)
    parsed(base)
    monkeypatch.setattr(cache, "__version__", "0")
    monkeypatch.setattr(cache, "_code_version", cache._code_version.__wrapped__)
    assert parsed(base) == list(FILES)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"SF901", b"SF902"), lambda data: data[::-1]],
)
def test_a_damaged_file_is_replaced(make, parsed, cache_folder, damage):
    base = make(FILES)
    parsed(base)
    [file] = cache_folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert parsed(base) == list(FILES)
    assert parsed(base) == []


def test_a_folder_that_cannot_be_written_is_no_error(make, parsed, monkeypatch):
    base = make(FILES)
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(base / "a.py" / "below a file"))
    assert parsed(base) == parsed(base) == list(FILES)


def test_a_user_without_a_home_gets_no_cache_in_the_working_folder(make, parsed, monkeypatch):
    pwd = pytest.importorskip("pwd")
    base = make(FILES)
    monkeypatch.chdir(base)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    for name in ("HOME", "XDG_CACHE_HOME", "SPAWNFIX_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert parsed(base) == parsed(base) == sorted(os.listdir(base))


def test_runs_that_share_a_file_never_see_a_mixture(tmp_path, cache_folder):
    def save_and_read(number):
        cache.open_cache(tmp_path).save({b"%d" % number: b"%d" % number * 50_000})
        return cache.open_cache(tmp_path).entries

    with ThreadPoolExecutor(4) as pool:
        seen = [item for entries in pool.map(save_and_read, range(20)) for item in entries.items()]
    assert seen and all(value == key * 50_000 for key, value in seen)
    assert len(os.listdir(cache_folder)) == 1


def test_old_entries_are_dropped(make, monkeypatch):
    monkeypatch.setattr(cache, "SPARE_ENTRIES", 2)
    for number in range(6):
        base = make({"a.py": f"a = {number}"})
        load_workspace(base)
    assert list(cache.open_cache(base).entries) == [cache.key_for("a.py", b"a = %d" % number) for number in (5, 4, 3)]


@pytest.mark.parametrize(("limit", "value"), [("MAX_FOLDER_FILES", 2), ("MAX_FOLDER_BYTES", 2500)])
def test_the_projects_used_longest_ago_are_dropped(tmp_path, cache_folder, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    (cache_folder / "not ours.txt").touch()
    for time, name in enumerate("abac"):
        project = cache.open_cache(tmp_path / name)
        project.save({b"key": b"x" * 1000})
        os.utime(project.scans.path, (1e9 + time, 1e9 + time))
    assert [name for name in "abc" if cache.open_cache(tmp_path / name).entries] == ["a", "c"]
    assert (cache_folder / "not ours.txt").exists()
