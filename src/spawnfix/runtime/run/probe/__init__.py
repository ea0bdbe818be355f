"""What `spawnfix run` injects into every Python process of the user's command.

The folder is copied out as `_spawnfix_probe`. It must run on CPython 3.6, with the standard library only, so
annotations are quoted and imports of its own modules are relative. It imports next to nothing until something fails:
the user's folder may shadow any module, and start-up is paid once for each worker.
"""
