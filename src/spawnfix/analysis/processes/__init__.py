"""Launches, the code that their workers run, and the routes by which objects reach them."""
