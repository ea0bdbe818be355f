"""Jupyter notebooks as Python text, and the way back."""
