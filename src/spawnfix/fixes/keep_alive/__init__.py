"""Keeps a lock alive in the parent while a process runs."""
