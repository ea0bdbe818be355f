"""What `import x` means from each file, and which files may run in one program."""

from spawnfix.analysis.imports.answers import Imports

__all__ = ["Imports"]
