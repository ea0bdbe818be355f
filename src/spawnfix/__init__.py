"""Find and fix code that cannot be pickled for a spawned worker process."""
