"""Makes $FIXTURE_START_METHOD the platform's default start method, as Windows and macOS do for spawn."""

import os
from multiprocessing import context

context._default_context._default_context = context._concrete_contexts[os.environ["FIXTURE_START_METHOD"]]
