"""The set-ups in editors/, in the real editors, from a finding to its applied fix."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from cli.driving import (
    NOTEBOOK,
    REPOSITORY,
    TIMEOUT,
    TRAIN,
    Terminal,
    environment,
    installed_command,
    needs,
    run,
    write,
)

import spawnfix

HERE = Path(__file__).parent
ACCENTED = TRAIN.replace("print(pool", "print('é', pool")
VSCODE_SETTINGS = {
    "workbench.startupEditor": "none",
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "npm.fetchOnlinePackageInfo": False,
    "json.schemaDownload.enable": False,
    "telemetry.telemetryLevel": "off",
}
BROWSER_OPTIONS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage --remote-debugging-port=0"""


def drives(editor, program=None):
    program = program or editor
    is_wanted = editor in os.environ.get("SPAWNFIX_TEST_EDITORS", "").split(",") and shutil.which(program)
    return pytest.mark.skipif(
        not is_wanted or os.name == "nt", reason=f"needs {program}, and SPAWNFIX_TEST_EDITORS={editor}"
    )


@pytest.fixture
def project(tmp_path):
    return write(tmp_path.resolve() / "mon café", {"pyproject.toml": "", "train.py": ACCENTED, "n.ipynb": NOTEBOOK})


@pytest.fixture
def expected(project):
    """What the command makes of the file with the line that each driver types."""
    buffers = {project / "train.py": f"# unsaved\n{ACCENTED}".encode()}
    return spawnfix.apply(project / "train.py", write=False, cache=False, buffers=buffers).changes[0].after


@pytest.fixture
def variables(tmp_path):
    """The editor finds spawnfix on the PATH, and keeps its own files in the test's folder."""
    homes = {f"XDG_{kind}_HOME": str(tmp_path / "home" / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    return homes | {"PATH": os.pathsep.join([os.path.dirname(installed_command()), os.environ["PATH"]])}


@drives("nvim")
def test_neovim(project, expected, variables):
    configuration = (REPOSITORY / "editors" / "neovim" / "spawnfix.lua").read_bytes()
    write(project.parent, {"configuration/lsp/spawnfix.lua": configuration})
    outcome = run(project, "nvim", "--clean", "-n", "-l", HERE / "neovim_driver.lua", TIMEOUT // 2, **variables)
    assert outcome.status == 0, outcome.err
    assert json.loads(outcome.out) == {"code": "SF101", "column": ACCENTED.splitlines()[5].encode().index(b"lambda")}
    assert (project / "train.py").read_bytes() == expected


@drives("helix", "hx")
def test_helix(project, expected, variables, tmp_path):
    configuration = (REPOSITORY / "editors" / "helix" / "languages.toml").read_bytes()
    write(Path(variables["XDG_CONFIG_HOME"]), {"helix/languages.toml": configuration})
    # The set-up names other servers too. Were they on the PATH, their actions would come first in the menu.
    (tmp_path / "spawnfix").symlink_to(installed_command())
    variables |= {"PATH": str(tmp_path)}
    keys_and_answers = [
        ("", "●"),
        ("O# unsaved", "INS"),
        ("\x1b", "NOR"),
        ("]d", "(SF101)"),
        (" k", "Pickle sends a function"),
        (" a", "spawnfix: Fix SF101"),
        ("\r", "self._size"),
    ]
    with Terminal(project, "train.py", program=[shutil.which("hx")], size=(40, 120), **variables) as helix:
        for keys, answer in keys_and_answers:
            helix.type(keys)
            helix.read(until=answer)
        helix.type(":write-quit\r")
        assert helix.finish()[0] == 0
    assert (project / "train.py").read_bytes() == expected


@contextmanager
def running(command, log, variables):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def awaited(find, log):
    deadline = time.monotonic() + 5 * TIMEOUT
    while not (found := find()):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    return found


@drives("code-server")
@needs("npm")
@needs("chromium")
def test_vscode(project, expected, variables, tmp_path):
    source = tmp_path / "extension"
    shutil.copytree(REPOSITORY / "editors" / "vscode", source, ignore=shutil.ignore_patterns("node_modules", "*.vsix"))
    subprocess.run(["npm", "--prefix", source, "run", "package"], check=True, timeout=3 * TIMEOUT)
    assert not (source / "package-lock.json").exists()

    variables |= {"EXTENSIONS_GALLERY": "{}"}
    extensions = shutil.copytree(HERE / "vscode_driver", tmp_path / "extensions" / "test.driver-1.0.0").parent
    program = json.dumps({"spawnfix.path": installed_command()})  # VS Code takes its PATH from a login shell.
    data = write(
        tmp_path / "data", {"User/settings.json": json.dumps(VSCODE_SETTINGS), "Machine/settings.json": program}
    )
    command = ["code-server", "--user-data-dir", data, "--extensions-dir", extensions, "--disable-telemetry"]
    installed = run(tmp_path, *command, "--install-extension", source / "spawnfix.vsix", **variables)
    assert installed.status == 0, installed.out + installed.err

    log, result = tmp_path / "server.log", project.parent / "seen.json"
    options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-update-check", "--disable-workspace-trust"]
    with running([*command, *options], log, variables):
        address = awaited(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), log)[0]
        browser = ["chromium", *BROWSER_OPTIONS.split(), f"--user-data-dir={tmp_path / 'browser'}"]
        browser += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *["--no-sandbox"] * (os.geteuid() == 0)]
        with running([*browser, f"{address}/?folder={quote(str(project))}"], tmp_path / "browser.log", variables):
            awaited(result.exists, log)

    seen = json.loads(result.read_bytes())
    assert (seen.get("error"), seen.get("code"), seen.get("route")) == (None, "SF101", 1)
    assert seen["hover"].startswith("## SF101") and "lambda" not in seen["cell"]
    assert (project / "train.py").read_bytes() == expected
    assert [path.name for path in project.glob("*.py") if "return x * 2" in path.read_text()]
