"""Lets a generator that has not started go to a worker."""
