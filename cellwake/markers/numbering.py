"""The order of combinations: by size, then lexicographically. Members are positions in the list of markers."""

from functools import lru_cache
from math import comb

import numpy as np

from cellwake.numerics.jit import hot_kernel

MOST_NUMBERS = 2**62


@lru_cache(maxsize=64)
def binomials(n_markers: int, size: int) -> np.ndarray:
    """C(n, k) at [k, n], up to the given bounds."""
    rows = [[min(comb(n, k), MOST_NUMBERS) for n in range(n_markers + 1)] for k in range(size + 1)]
    return np.array(rows, np.int64)


def count_up_to(n_markers: int, size: int) -> int:
    """Combinations of 1 to `size` markers."""
    return sum(comb(n_markers, k) for k in range(1, size + 1))


def members_at(places: np.ndarray, n_markers: int, size: int) -> np.ndarray:
    """Combinations × members, from 0-based places among those of one size."""
    members = np.empty((len(places), size), np.int64)
    _fill_members(np.ascontiguousarray(places, np.int64), binomials(n_markers, size), members)
    return members


def places_of(members: np.ndarray, n_markers: int) -> np.ndarray:
    """The inverse of `members_at`."""
    size = members.shape[1]
    choose = binomials(n_markers, size)
    return choose[size, n_markers] - 1 - choose[np.arange(size, 0, -1), n_markers - 1 - members].sum(axis=1)


def first_number(n_markers: int, size: int) -> int:
    """combiroc numbers from 1 at the first pair. Single markers have no number."""
    return count_up_to(n_markers, size - 1) - n_markers + 1


@hot_kernel
def place_of(members: np.ndarray, choose: np.ndarray) -> int:
    """`places_of` for one combination, within a kernel."""
    size, n_markers = len(members), choose.shape[1] - 1
    place = choose[size, n_markers] - 1
    for member in range(size):
        place -= choose[size - member, n_markers - 1 - members[member]]
    return place


@hot_kernel
def _fill_members(places: np.ndarray, choose: np.ndarray, members: np.ndarray) -> None:
    size, n_markers = members.shape[1], choose.shape[1] - 1
    for row in range(len(places)):
        after, later = choose[size, n_markers] - 1 - places[row], n_markers - 1
        for member in range(size):
            while choose[size - member, later] > after:
                later -= 1
            members[row, member] = n_markers - 1 - later
            after -= choose[size - member, later]
