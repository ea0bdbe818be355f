"""Moves what workers need out of a notebook or a `__main__.py`."""
