"""Sends the options that a worker reads in place of a parsed command line."""
