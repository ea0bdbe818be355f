"""Lets a NumPy view of a shared array reach a worker as a view."""
