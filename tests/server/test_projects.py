from cli.driving import LIBRARY, LIBRARY_USER, write

from spawnfix.analysis.analysis import Analysis
from spawnfix.engine.sightings import Depth
from spawnfix.server.projects import Project


def codes(project, file):
    return [sighting.finding.code for sighting in project.look({file}, Depth.WHOLE, lambda: False)]


def test_reading_the_disk_again_keeps_the_analysis_if_nothing_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    folder = write(tmp_path.resolve() / "project", {"library.py": LIBRARY, "user.py": ""})
    project, buffers = Project(folder, {}), {folder / "user.py": LIBRARY_USER.encode()}
    project.update(buffers, reread=False)
    assert codes(project, folder / "user.py") == ["SF101"]
    monkeypatch.setattr(Analysis, "__init__", None)
    project.update(buffers, reread=True)
    assert codes(project, folder / "user.py") == ["SF101"]


def test_other_files_are_checked_against_the_last_text_that_parsed(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    folder = write(tmp_path.resolve() / "project", {"library.py": "", "user.py": LIBRARY_USER})
    project = Project(folder, {})
    for text in (LIBRARY, LIBRARY + "def ("):
        project.update({folder / "library.py": text.encode()}, reread=False)
    assert (codes(project, folder / "library.py"), codes(project, folder / "user.py")) == (["SF901"], ["SF101"])
