"""Chains of nodes, packed end to end so that kernels can take many at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Chains(NamedTuple):
    offsets: np.ndarray
    """Chain i is `nodes[offsets[i] : offsets[i + 1]]`, start first."""
    nodes: np.ndarray

    @classmethod
    def of(cls, chains: Iterable[Sequence[int] | np.ndarray]) -> Chains:
        listed = list(chains)
        nodes = np.fromiter((node for chain in listed for node in chain), np.int64)
        return cls(np.cumsum([0, *map(len, listed)]), nodes)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """For each entry of `nodes`, its chain."""
        return np.repeat(np.arange(self.size), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """For each entry of `nodes`, its place in its chain, from 0."""
        return np.arange(len(self.nodes)) - np.repeat(self.offsets[:-1], self.lengths)

    def ends(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of each chain's first node, and of its last."""
        return values[self.nodes[self.offsets[:-1]]], values[self.nodes[self.offsets[1:] - 1]]

    def spans(self, xy: np.ndarray) -> np.ndarray:
        """The straight distance between each chain's ends."""
        return np.linalg.norm(np.subtract(*self.ends(xy)), axis=1)

    def tuples(self) -> list[tuple[int, ...]]:
        nodes, offsets = self.nodes.tolist(), self.offsets.tolist()
        return [tuple(nodes[offsets[chain] : offsets[chain + 1]]) for chain in range(self.size)]

    def take(self, which: np.ndarray) -> Chains:
        """The chains of a mask, or at some positions."""
        lengths = self.lengths[which]
        offsets = np.append(0, np.cumsum(lengths))
        shifts = np.repeat(self.offsets[:-1][which] - offsets[:-1], lengths)
        return Chains(offsets, self.nodes[np.arange(offsets[-1]) + shifts])

    def averaging(self, n_nodes: int) -> sparse.csr_matrix:
        """Chains × nodes: its product with values per node is their mean per chain."""
        weights = np.repeat(1 / self.lengths, self.lengths)
        return sparse.csr_matrix((weights, self.nodes, self.offsets), shape=(self.size, n_nodes), copy=True)


def commonest(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Per group, the commonest of its whole-number labels; of equally common ones, the first to occur."""
    pairs = groups * (labels.max(initial=0) + 1) + labels
    order = np.lexsort((-np.bincount(pairs)[pairs], groups))
    return labels[order[np.diff(groups[order], prepend=-1) > 0]]
