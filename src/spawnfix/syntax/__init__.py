"""One file at a time: its tree, scopes, control flow and index. Nothing here knows of other files or of libraries."""
