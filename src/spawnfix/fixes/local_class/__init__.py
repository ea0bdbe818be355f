"""Moves a local class to module level."""
