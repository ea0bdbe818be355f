"""Replaces a cache of `functools` with one that can be pickled."""
