"""Sends a list or a dict in place of a view."""
