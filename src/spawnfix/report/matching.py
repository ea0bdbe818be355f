"""Which lines two versions of a file have in common, in about linear time.

difflib alone takes quadratic time on a long file with repeated lines, such as a notebook. So a long stretch is
first cut at lines whose partner is evident, as patience diff does, and difflib gets the short pieces in between.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from difflib import Match, SequenceMatcher

_SMALL = 10_000  # old lines times new lines
_MAX_DEPTH = 8  # each level of cutting reads every line once at most

Lines = Sequence[bytes]
_Pair = tuple[int, int]


class LineMatcher(SequenceMatcher[bytes]):
    """Gives difflib's opcodes and hunks for our own matching."""

    def __init__(self, old: Lines, new: Lines) -> None:
        super().__init__(None, (), ())
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks: list[list[int]] = []
        for i, j in _match(old, new, range(len(old)), range(len(new)), _MAX_DEPTH):
            if blocks and (i - blocks[-1][0]) == (j - blocks[-1][1]) == blocks[-1][2]:
                blocks[-1][2] += 1
            else:
                blocks.append([i, j, 1])
        return [*(Match(*block) for block in blocks), Match(len(old), len(new), 0)]


def _match(old: Lines, new: Lines, left: range, right: range, depth: int) -> list[_Pair]:
    """Pairs of equal lines within the two ranges, in order."""
    head = _common_length(old, new, left, right)
    pairs = list(zip(left[:head], right[:head], strict=True))
    left, right = left[head:], right[head:]
    tail = _common_length(old, new, left[::-1], right[::-1])
    left, right = left[: len(left) - tail], right[: len(right) - tail]

    if left and right and len(left) * len(right) <= _SMALL:
        matcher = SequenceMatcher(None, old[left.start : left.stop], new[right.start : right.stop], autojunk=False)
        pairs += [(left[i + k], right[j + k]) for i, j, size in matcher.get_matching_blocks() for k in range(size)]
    elif left and right and depth and (anchors := _anchors(old, new, left, right)):
        next_i, next_j = left.start, right.start
        for i, j in anchors:
            if i > next_i and j > next_j:
                pairs += _match(old, new, range(next_i, i), range(next_j, j), depth - 1)
            pairs.append((i, j))
            next_i, next_j = i + 1, j + 1
        pairs += _match(old, new, range(next_i, left.stop), range(next_j, right.stop), depth - 1)
    return pairs + [(left.stop + k, right.stop + k) for k in range(tail)]


def _common_length(old: Lines, new: Lines, left: range, right: range) -> int:
    differences = (count for count, (i, j) in enumerate(zip(left, right, strict=False)) if old[i] != new[j])
    return next(differences, min(len(left), len(right)))


def _anchors(old: Lines, new: Lines, left: range, right: range) -> list[_Pair]:
    """Pair the lines that each side has once; failing that, the nth copy of each line with its nth copy."""
    places: defaultdict[bytes, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for i in left:
        places[old[i]][0].append(i)
    for j in right:
        places[new[j]][1].append(j)
    unique = [(in_old[0], in_new[0]) for in_old, in_new in places.values() if len(in_old) == len(in_new) == 1]
    pairs = unique or [pair for in_old, in_new in places.values() for pair in zip(in_old, in_new, strict=False)]
    return _longest_ascending(sorted(pairs))


def _longest_ascending(pairs: list[_Pair]) -> list[_Pair]:
    """The longest subsequence whose second members ascend too."""
    ends: list[int] = []  # for each length, the least second member that such a subsequence can end with
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chain = []
    wanted = len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]
