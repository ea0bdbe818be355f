"""Lets an instance be unpickled without the methods of its class that would get in the way."""
