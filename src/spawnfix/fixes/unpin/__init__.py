"""Removes the request for fork."""
