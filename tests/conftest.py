import os

# spawnfix reads the active environment's packages, and no result here may depend on what that has.
for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
    os.environ.pop(name, None)
