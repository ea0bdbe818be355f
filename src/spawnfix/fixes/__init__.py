"""One folder a fix: plan.py decides with `ast` facts, and codemod.py edits with LibCST."""
