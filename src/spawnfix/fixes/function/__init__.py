"""Moves a lambda or a nested def to module level."""
