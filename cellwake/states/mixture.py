"""States as a mixture of multinomials: too many groups are found first, and then those alike are merged."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from cellwake.numerics.counts import group_sums
from cellwake.numerics.expression import log_normalise, principal_components, unit_variance
from cellwake.parallel import map_ranges
from cellwake.states.sample import Sample, as_bursts

_GROUPS_PER_STATE = 5
"""Enough that a rare type gets a group of its own before anything is merged."""
_MIN_CELLS = 10
_MOST_GENES = 1000
_COMPONENTS = 50
_PRIOR_BURSTS = 50.0
"""Of the mean profile in each state's: about one cell."""
_BACKGROUND = 0.2
"""Times a mean gene's share, added before two shares are compared. Differences below it are those of batches."""
_IGNORED_LOG_FOLD = 0.5
_MIN_DISTINCTNESS = 0.06
"""About what parts CD4 from CD8 T cells on a panel of 300 genes."""
_OF_ONE_SECTION = 3.0
"""Groups that no section has both of must differ this many times more: a batch parts them too, but by little."""


@dataclass(frozen=True)
class Mixture:
    log_profiles: np.ndarray
    """Genes × states."""
    log_sizes: np.ndarray

    @classmethod
    def of(cls, bursts: sparse.csr_matrix, groups: np.ndarray, stands_for: np.ndarray) -> Self:
        """From the groups that have enough cells, or from the largest if none has."""
        sizes = np.bincount(groups)
        large = sizes >= min(_MIN_CELLS, int(sizes.max()))
        profiles = _profiles(group_sums(bursts, groups, len(sizes))[large])
        return cls(np.log(profiles).T.astype(np.float32, order="C"), np.log(np.bincount(groups, stands_for)[large]))

    def assign(self, bursts: sparse.csr_matrix) -> np.ndarray:
        def likeliest(start: int, stop: int) -> np.ndarray:
            return (bursts[start:stop] @ self.log_profiles + self.log_sizes).argmax(axis=1)

        return np.concatenate(map_ranges(likeliest, bursts.shape[0]))


def learn_mixture(sample: Sample, max_states: int, seed: int) -> Mixture:
    bursts = as_bursts(sample.counts)

    def refined(groups: np.ndarray, n_rounds: int) -> np.ndarray:
        for _ in range(n_rounds):
            groups = Mixture.of(bursts, groups, sample.stands_for).assign(bursts)
        return np.unique(groups, return_inverse=True)[1]

    groups = refined(_many_groups(sample.counts, _GROUPS_PER_STATE * max(max_states, 40), seed), 4)
    for _ in range(2):
        groups = refined(_merged(bursts, groups, sample.section, max_states), 2)
    return Mixture.of(bursts, groups, sample.stands_for)


def _many_groups(counts: sparse.csr_matrix, n_groups: int, seed: int) -> np.ndarray:
    """K-means on scaled genes, on which the cells of a rare type lie far out and so attract a centre."""
    n_groups = min(n_groups, counts.shape[0] // (3 * _MIN_CELLS))
    if n_groups < 2:
        return np.zeros(counts.shape[0], np.int64)
    expression = log_normalise(counts, None)
    points = principal_components(unit_variance(expression[:, _patchiest(counts, expression)]), _COMPONENTS)
    return KMeans(n_groups, n_init=1, max_iter=20, random_state=seed).fit(points.astype(np.float32)).labels_


def _patchiest(counts: sparse.csr_matrix, expression: sparse.csr_matrix) -> np.ndarray:
    """The genes that are highest in the cells that have them."""
    detected = np.bincount(counts.indices, minlength=counts.shape[1])
    level = np.bincount(expression.indices, expression.data**2, counts.shape[1]) / (detected + _MIN_CELLS)
    return np.sort(np.argsort(-level, kind="stable")[:_MOST_GENES])


def _merged(bursts: sparse.csr_matrix, groups: np.ndarray, section: np.ndarray, max_states: int) -> np.ndarray:
    """Merge the least distinct pair until few and distinct groups are left. Their sizes do not count."""
    n_groups = groups.max() + 1
    sums, by_section = group_sums(bursts, groups, n_groups), np.zeros((n_groups, section.max() + 1))
    np.add.at(by_section, (groups, section), 1)
    into, left, profiles = np.arange(n_groups), np.ones(n_groups, bool), _profiles(sums)

    def from_others(group: int) -> np.ndarray:
        shares = by_section / by_section.sum(axis=1, keepdims=True)
        together = np.minimum(2 * np.minimum(shares, shares[group]).sum(axis=1), 1)
        distances = _distinctness(profiles, sums, group) / (_OF_ONE_SECTION - (_OF_ONE_SECTION - 1) * together)
        return np.where(left & (np.arange(n_groups) != group), distances, np.inf)

    distances = np.array([from_others(group) for group in range(n_groups)])
    while left.sum() > max_states or distances.min() < _MIN_DISTINCTNESS:
        kept, gone = divmod(distances.argmin(), n_groups)
        sums[kept] += sums[gone]
        by_section[kept] += by_section[gone]
        profiles[kept] = _profiles(sums[[kept]], sums[left & (np.arange(n_groups) != gone)].sum(axis=0))
        into[into == gone], left[gone] = kept, False
        distances[gone] = distances[:, gone] = np.inf
        distances[kept] = distances[:, kept] = from_others(kept)
    return np.unique(into, return_inverse=True)[1][groups]


def _distinctness(profiles: np.ndarray, sums: np.ndarray, group: int) -> np.ndarray:
    """Jeffreys' divergence from one group's profile, counting of each gene only the fold beyond small and chance."""
    raised = profiles + _BACKGROUND / profiles.shape[1]
    variance = 1 / (raised * (sums.sum(axis=1, keepdims=True) + _PRIOR_BURSTS))
    beyond = np.abs(np.log(raised / raised[group])) - np.sqrt(_IGNORED_LOG_FOLD**2 + variance + variance[group])
    return (np.abs(profiles - profiles[group]) * np.maximum(beyond, 0)).sum(axis=1)


def _profiles(sums: np.ndarray, overall: np.ndarray | None = None) -> np.ndarray:
    overall = (sums.sum(axis=0) if overall is None else overall) + 1
    shrunk = sums + _PRIOR_BURSTS * overall / overall.sum()
    return shrunk / shrunk.sum(axis=1, keepdims=True)
