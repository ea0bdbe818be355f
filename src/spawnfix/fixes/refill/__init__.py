"""Lets a subclass of dict or list be unpickled without its own methods."""
