"""`python -m spawnfix`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working directory first on the path, where a project's own `typing.py` would be run in our place.
    if sys.path and sys.path[0] in ("", os.getcwd()):
        del sys.path[0]

    from spawnfix.cli import main

    main()
