"""What stops a worker: one kind of finding a file."""
