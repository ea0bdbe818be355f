"""Sends the variables that are read in place of `locals()`."""
