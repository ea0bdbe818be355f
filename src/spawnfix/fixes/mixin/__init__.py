"""Lets the instances of a class with run-time bases be pickled."""
