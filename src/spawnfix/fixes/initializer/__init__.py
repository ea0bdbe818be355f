"""Hands globals to a pool's workers."""
