"""Counting the positive rows of every combination of one size, on one bit per row and marker.

A row is positive when `need` of the markers are. The walk keeps, for each leading part of the current combination,
the rows that have exactly 0, 1, ... need − 1 positive markers so far. A further marker then turns positive just the
rows that were one short, so a combination costs one AND and one bit count per 64 rows.

False positives only grow as markers are added. A combination, or all that start alike, is therefore abandoned as soon
as it can no longer beat the worst one kept. The result is that of counting them all.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from cellwake.markers.cuts import Objective, compiled_merit, merit
from cellwake.markers.numbering import binomials, members_at, place_of
from cellwake.numerics.jit import hot_kernel
from cellwake.parallel import map_ranges

OVERHEAD_WORDS = 32
"""What visiting a combination costs, in words of counting."""
_WORDS_PER_RANGE = 2**25
_RANGES_PER_WAVE = 128
_FIRST_STRETCH = 256
"""Words of controls counted before asking again whether a combination can still win."""


class Bits(NamedTuple):
    words: np.ndarray
    """Markers × words: the cases, then the controls."""
    case_words: int
    cases: int

    @classmethod
    def of(cls, cases: np.ndarray, controls: np.ndarray) -> Bits:
        """From markers × rows of true and false."""
        packed = [np.packbits(positive, axis=1) for positive in (cases, controls)]
        widths = [-(-block.shape[1] // 8) for block in packed]
        words = np.zeros((len(cases), sum(widths)), np.uint64)
        for block, start in zip(packed, (0, 8 * widths[0]), strict=True):
            words.view(np.uint8)[:, start : start + block.shape[1]] = block
        return cls(words, widths[0], cases.shape[1])


def scan(bits: Bits, size: int, need: int, count: int, objective: Objective, top: int | None) -> np.ndarray:
    """Rows of (place, TP, FP) for the first `count` combinations that meet the objective's limits.

    With `top`, only so many of the best, best first. The ranges of a wave run in threads, and each knows what
    earlier waves have found, so memory does not grow with `count`.
    """
    n_markers, n_words = bits.words.shape
    per_range = max(_WORDS_PER_RANGE // (n_words + OVERHEAD_WORDS), 1024)
    keeps_all = top is None or top >= count
    kept = np.empty((0, 3), np.int64)
    to_beat = np.full(0 if keeps_all else top or 0, -np.inf)

    for wave in range(0, count, per_range * _RANGES_PER_WAVE):

        def scan_range(start: int, stop: int, wave: int = wave) -> np.ndarray:
            members = members_at(np.array([wave + start]), n_markers, size)[0]
            levels, counts = np.zeros((size, need, n_words), np.uint64), np.zeros((size, 2), np.int64)
            levels[0, 0] = ~np.uint64(0)
            found, choose = np.empty((stop - start, 3), np.int64), binomials(n_markers, size)
            n_found = _walk(bits, objective, choose, members, wave + stop, levels, counts, to_beat.copy(), found)
            return found[:n_found].copy()

        in_wave = min(count - wave, per_range * _RANGES_PER_WAVE)
        kept = np.concatenate([kept, *map_ranges(scan_range, in_wave, per_range)])
        if top is not None:
            merits = merit(objective, kept[:, 1], kept[:, 2])
            best = np.argsort(-merits, kind="stable")[:top]
            kept = kept[best]
            if not keeps_all:
                to_beat[top - len(best) :] = merits[best[::-1]]  # in rising order, it is a heap
    return kept


@hot_kernel
def _walk(
    bits: Bits,
    objective: Objective,
    choose: np.ndarray,
    members: np.ndarray,
    stop: int,
    levels: np.ndarray,
    counts: np.ndarray,
    to_beat: np.ndarray,
    found: np.ndarray,
) -> int:
    """From the combination `members` up to the place `stop`. Returns how many rows of `found` it filled.

    After d members, `levels[d, c]` are the rows with exactly c positives, and `counts[d]` is TP and FP.
    `to_beat` is a min-heap of the best merits so far; if it is empty, nothing has to be beaten.
    """
    size, need, n_words = levels.shape
    n_markers, last, split = len(bits.words), size - 1, bits.case_words
    depth, n_found, bar = 0, 0, to_beat[0] if len(to_beat) else -np.inf
    place = place_of(members, choose)
    while place < stop:
        while depth < last and _is_open(objective, bits.cases, counts[depth, 1], bar):
            marker, one_short = bits.words[members[depth]], levels[depth, need - 1]
            counts[depth + 1, 0] = counts[depth, 0] + _overlap(one_short, marker, 0, split)
            counts[depth + 1, 1] = counts[depth, 1] + _overlap(one_short, marker, split, n_words)
            # Lower levels can no longer reach `need`, and higher ones are empty.
            for level in range(max(need - last + depth, 0), min(depth + 2, need)):
                _add_marker(levels[depth], marker, level, levels[depth + 1, level])
            depth += 1

        if depth == last and _is_open(objective, bits.cases, counts[last, 1], bar):
            one_short = levels[last, need - 1]
            for step in range(min(n_markers - members[last], stop - place)):
                marker = bits.words[members[last] + step]
                tp, fp = counts[last, 0] + _overlap(one_short, marker, 0, split), counts[last, 1]
                word, stretch = split, _FIRST_STRETCH
                while word < n_words and _is_open(objective, tp, fp, bar):
                    fp += _overlap(one_short, marker, word, min(word + stretch, n_words))
                    word, stretch = word + stretch, 3 * stretch
                if _is_open(objective, tp, fp, bar):
                    found[n_found, 0], found[n_found, 1], found[n_found, 2] = place + step, tp, fp
                    n_found += 1
                    if len(to_beat):
                        bar = _replace_least(to_beat, compiled_merit(objective, tp, fp))

        depth -= 1
        while depth >= 0 and members[depth] == n_markers - size + depth:
            depth -= 1
        if depth < 0:
            break
        members[depth] += 1
        for later in range(depth + 1, size):
            members[later] = members[later - 1] + 1
        place = place_of(members, choose)
    return n_found


@hot_kernel
def _is_open(objective: Objective, tp: int, fp: int, bar: float) -> bool:
    """A tie does not beat the bar: whatever set it came earlier."""
    return tp >= objective.min_tp and fp <= objective.max_fp and compiled_merit(objective, tp, fp) > bar


@intrinsic
def _count_bits(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@hot_kernel
def _overlap(rows: np.ndarray, marker: np.ndarray, start: int, stop: int) -> int:
    count = 0
    for word in range(np.uint64(start), np.uint64(stop)):  # a signed index would keep the loop from being vectorised
        count += _count_bits(rows[word] & marker[word])
    return count


@hot_kernel
def _add_marker(before: np.ndarray, marker: np.ndarray, level: int, after: np.ndarray) -> None:
    stay, rise = before[level], before[max(level - 1, 0)]
    if level == 0:
        for word in range(len(marker)):
            after[word] = stay[word] & ~marker[word]
    else:
        for word in range(len(marker)):
            after[word] = stay[word] & ~marker[word] | rise[word] & marker[word]


@hot_kernel
def _replace_least(heap: np.ndarray, value: float) -> float:
    """Returns the new least."""
    parent = 0
    while 2 * parent + 1 < len(heap):
        child = 2 * parent + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[parent], parent = heap[child], child
    heap[parent] = value
    return heap[0]
