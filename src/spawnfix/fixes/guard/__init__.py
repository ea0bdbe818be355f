"""Adds a main guard."""
