"""The second tier: what the source of an installed package says about one of its calls. Nothing is run.

It is asked three things only: which arguments a call keeps, which it sends to a worker, and whether its result holds
something that cannot be pickled. What it cannot show, it leaves as unknown as it is without an environment.
"""

from spawnfix.analysis.installed.packages import Packages
from spawnfix.analysis.installed.questions import Held

__all__ = ["Held", "Packages"]
