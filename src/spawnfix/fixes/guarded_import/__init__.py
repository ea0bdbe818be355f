"""Moves an import from under the main guard."""
