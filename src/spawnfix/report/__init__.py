"""Findings and changes as text for people and for other programs."""
