"""Sends the few fields that a function reads, in place of a `self` that cannot be pickled."""
