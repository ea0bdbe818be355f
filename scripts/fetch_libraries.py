"""Unpacks the Python source of the libraries in tests/models/libraries.txt, without their dependencies or binaries.

python scripts/fetch_libraries.py FOLDER
SPAWNFIX_TEST_LIBRARIES=FOLDER python -m pytest tests/models/test_sources.py
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PINS = Path(__file__).resolve().parents[1] / "tests" / "models" / "libraries.txt"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as wheels:
        download = ["download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", wheels, "-r", PINS]
        if status := subprocess.call([sys.executable, "-m", "pip", *download]):
            return status
        for wheel in Path(wheels).iterdir():
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder, [name for name in archive.namelist() if name.endswith((".py", ".pyi"))])
    return 0


if __name__ == "__main__":
    sys.exit(main())
