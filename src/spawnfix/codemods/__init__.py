"""One codemod a file, each carrying out one kind of plan. The only package that imports LibCST."""
