"""Sends what a subclass adds to a library's class whose pickling hooks know only their own attributes."""
