"""Whether a launch's spawned workers are shown to get all that forked ones would, once its findings are fixed.

The checks report what is shown to differ. Here it is the other way round: whatever is not shown to be the same is a
doubt, and a fix that would let the launch run has to assume it.
"""
