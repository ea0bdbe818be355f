"""Lets pickle find a decorator's wrapper."""
