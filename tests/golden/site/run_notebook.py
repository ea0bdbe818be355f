"""Runs a notebook in a real kernel, and prints what its cells wrote to stdout."""

import sys

import nbclient
import nbformat

notebook = nbformat.read(sys.argv[1], as_version=4)
# A kernel that is asked to end can log a traceback as it closes its sockets.
nbclient.NotebookClient(notebook, kernel_name="python3", shutdown_kernel="immediate").execute()
for cell in notebook.cells:
    for output in cell.get("outputs", []):
        if output.get("name") == "stdout":
            sys.stdout.write(output["text"])
