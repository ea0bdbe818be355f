"""Joins the processes that a script leaves running."""
