"""What a script's top-level statements do, and which of them a worker has to repeat."""
