"""Replaces a factory of preset classes, such as `partialclass`."""
