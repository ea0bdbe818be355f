"""Findings and changes as text, diffs, JSON, SARIF and GitHub annotations. Nothing here prints."""
