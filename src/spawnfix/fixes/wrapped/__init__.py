"""Lets pickle find the function behind a decorator's wrapper."""
