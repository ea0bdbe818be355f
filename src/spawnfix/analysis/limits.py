"""Every cap of the analysis, with its reason. Work is counted, never timed, so that answers are the same everywhere.

An answer that reaches a cap says so: see `evidence.Ledger.exceeds`.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False)
class Limit:
    most: int
    text: str
    """What the user is told when it is exceeded; `{}` stands for the number."""

    def __str__(self) -> str:
        return self.text.format(f"{self.most:,}")


# Effects: what a statement reads and changes.

FUNCTIONS_RUN = Limit(300, "code that calls more than {} functions was not followed to its end")
"""One statement or worker may reach most of a large framework, and each function has to be parsed and inferred."""
USES_OF_AN_OBJECT = Limit(8000, "an object with more than {} uses was not followed to all of them")
"""A settings object may be passed to nearly every function of a project."""
USES_NEARBY = Limit(100, "")
"""For each use of such an object by itself, to find its plain changes. The first search has left the gap. A trail of
the parity proof that is longer counts as lost, which is the cautious answer."""
KEYS_IN_A_PATH = Limit(3, "")
"""A loop that wraps an object again and again would make endless paths to it. Longer ones lose their end, which takes
more objects for the followed one and so misses no change. It leaves no gap."""
CUT_ANSWERS = Limit(6, "code was not followed further after more than {} values in it could not be worked out")
"""Each such value costs as much as a thousand others, and where there is one there are hundreds."""

# Inference: what an expression may be.

INFERENCE_DEPTH = Limit(400, "a value depends on others more than {} levels deep")
"""A method that calls itself on a new object, as in `return Node().build()`, makes new questions for ever."""
CIRCULAR_STEPS = Limit(400, "a value that depends on itself took more than {} steps to work out")
"""Answers outside a cycle are found once and shared. Those in one are found anew for each question, and objects that
wrap each other in many ways would need millions."""
VALUES_IN_CONTEXT = Limit(16, "")
"""Among more values than this, objects that one line makes in different calls count as one. That misses nothing, so it
leaves no gap. Without it, functions that return containers of each other's results multiply their values."""
VALUES = Limit(64, "an expression may be more than {} different things")
"""Each is followed on its own, so a registry of a thousand classes would multiply all later work. Mere data is first
replaced by one unknown, which leaves no gap."""
CALLING_FILES = Limit(48, "more than {} files may call a function, so what it is given is not known")
"""A helper that a whole project calls is given anything, and asking would parse the whole project."""
CALLERS = Limit(256, "a function has more than {} callers, so what it is given is not known")
"""Each one's argument has to be inferred."""
FILES_PER_MEMBER = Limit(40, "more than {} files use an attribute of this name, and only the nearest were read")
"""Every use of a name such as `get` or `to` has to be parsed and inferred, and nearly all belong to other classes."""
CONTEXT_DEPTH = Limit(4, "")
"""Calls within calls that are told apart; recursion would make endless ones. Beyond it an object goes back to every
caller, which loses precision but misses nothing, so it leaves no gap."""

# Flow: where an object goes.

CONTEXTS_OF_A_FUNCTION = Limit(4, "")
"""Calls of one function that one search tells apart. Recursion and callbacks make thousands, and each would be walked
anew. The rest share a context, which loses precision but misses nothing, so it leaves no gap."""
FLOW_STEPS = Limit(2000, "the search for where an object goes stopped after {} steps")
"""Most objects need a few dozen. The few that a framework passes everywhere would need millions."""
FLOW_STEPS_NEAR_A_LAUNCH = Limit(8000, "the search for where an object goes stopped after {} steps")
"""For the few searches that are about a launch, or have met one by then, or a computed name that may pick one."""
FLOW_STEPS_FOR_A_FIX = Limit(8000, "the search for all uses of an object stopped after {} steps")
"""A rewrite needs every use, and few objects are rewritten."""

# Installed packages.

CALLS_INTO_A_PACKAGE = Limit(4, "")
"""Each level of calls parses more of a package. A call beyond it is as unknown as every call is without an environment,
so it leaves no gap."""

# The call graph.

FUNCTIONS = Limit(300, "the search through callers or callees stopped after {} functions")
"""Only the core of a large framework comes near it, where nearly every function leads to every other."""
