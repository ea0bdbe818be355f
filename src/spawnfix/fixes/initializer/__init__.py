"""Hands the parent's state to the workers of a pool, a process or a loader."""
