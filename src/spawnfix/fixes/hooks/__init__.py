"""Gives a class pickling hooks that leave a value out, and make it again in the worker."""
