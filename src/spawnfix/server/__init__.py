"""`spawnfix server`: a language server on stdin and stdout. Only this package imports pygls."""
