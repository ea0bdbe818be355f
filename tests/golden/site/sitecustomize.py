"""Makes $FIXTURE_START_METHOD the platform's default start method, as Windows and macOS do for spawn.

With `spawn-only` there is no fork either, as on Windows.
"""

import os
from multiprocessing import context

method, _, only = os.environ["FIXTURE_START_METHOD"].partition("-")
context._default_context._default_context = context._concrete_contexts[method]
if only:
    context._concrete_contexts.pop("fork", None)
