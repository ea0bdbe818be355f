"""One rule a file: a culprit becomes a plan or a refusal. Reads `ast` only."""
