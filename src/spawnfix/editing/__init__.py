"""Edits to a file's text that leave every other byte as it is."""
