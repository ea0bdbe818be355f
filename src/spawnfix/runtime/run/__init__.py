"""`spawnfix run`: runs a program with a probe in it, and explains what fails."""
