"""Moves a local class's computed attributes to its one instance."""
