import os

import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def make(tmp_path):
    """Writes files, given by relative path, and returns their folder."""

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write


@pytest.fixture
def link(tmp_path):
    def make_link(name, target):
        path = tmp_path / name
        try:
            os.symlink(tmp_path / target, path, target_is_directory=(tmp_path / target).is_dir())
        except OSError as error:
            pytest.skip(f"cannot make symbolic links: {error}")
        if not path.is_symlink():
            pytest.skip("cannot make symbolic links")

    return make_link
