"""Compares a worker's state with its parent's.

There are three states: the parent's at the launch, the worker's just after import, and the worker's at a read. What
differs between the first two, and is read before the worker has changed it, is a finding.
"""
