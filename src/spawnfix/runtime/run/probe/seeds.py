"""Notes which instances of `random.Random` were given a seed. One without promises no numbers, so it never differs."""

from .wrapping import observe

SEEDED: "set[int]" = set()
"""By id."""


def _seeding(generator: object, seed: object = None, *_: object) -> None:
    (SEEDED.discard if seed is None else SEEDED.add)(id(generator))


PATCHES = {"random": lambda random: observe(random.Random, "seed", before=_seeding)}
