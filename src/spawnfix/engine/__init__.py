"""Joins the stages: a workspace goes in, and findings or verified changes come out. Nothing is written here."""

from spawnfix.engine.session import Session

__all__ = ["Session"]
