"""Evidence from running programs: `spawnfix run` and pasted tracebacks."""
