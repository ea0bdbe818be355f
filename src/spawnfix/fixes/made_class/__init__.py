"""Moves a class that a call makes, such as a namedtuple, to module level."""
