"""A section's near and far cells, reduced to the sums that its own test and the cohort's need."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cellwake.interface.printing import prints_briefly
from cellwake.numerics.counts import group_sums
from cellwake.parallel import blas_threads, map_ranges
from cellwake.questions.features import Features
from cellwake.questions.grid import within_reach
from cellwake.questions.leakage import Leakage, as_rates, own_share
from cellwake.questions.settings import ResponseSettings
from cellwake.questions.tissue import Tissue, blocks_of, labels_of

PAIR = ["target", "state", "source"]
FEWEST_TO_POOL = 3
FOREIGN_SHARE_SD = 0.3
"""A weak prior on the share of a difference that one type explains. It only steadies fits of few counts."""
_CELLS_PER_BLOCK_EFFECT = 100  # a block's own peculiarity is taken to equal the noise in the mean of this many cells


class Contrast(NamedTuple):
    """Per gene and set. Rates are counts over the cells' own counts, that is, over all less the foreign ones."""

    near: np.ndarray
    far: np.ndarray
    near_foreign: np.ndarray
    far_foreign: np.ndarray
    variance: np.ndarray
    """Of the difference between the two rates."""
    dof: np.ndarray
    counts: np.ndarray

    @property
    def own_rates(self) -> tuple[np.ndarray, np.ndarray]:
        return self.near - self.near_foreign, self.far - self.far_foreign


@prints_briefly
@dataclass(frozen=True)
class Contrasts:
    """Of one section. Each pair of types with at least 3 near cells and 3 far ones has a `Contrast`."""

    pairs: pd.DataFrame
    """`target`, `state`, `source`, `near_cells`, `far_cells`, and `blocks`: the fewer that either side lies in."""
    values: np.ndarray
    """Pairs × the fields of `Contrast` × features."""
    profiles: pd.DataFrame
    """Types × genes, as rates. Cells without a type are the row with no name."""

    def __getitem__(self, pair: int) -> Contrast:
        return Contrast(*self.values[pair].astype(np.float64))


def near_and_far(
    tissue: Tissue,
    settings: ResponseSettings,
    targets: Collection[str] | None = None,
    sources: Collection[str] | None = None,
    states: pd.Series | str | None = None,
) -> Contrasts:
    """Divide each target type into cells near each source type and far from it, and sum both sides.

    Parameters
    ----------
    tissue
        The typed section, with raw counts.
    settings
        The radius, the size of blocks and the gene sets.
    targets, sources
        The types to take. By default, all.
    states
        States by cell id, or their column. A target is then taken one state at a time.

    Returns
    -------
    The sums that `section_responses` and `cohort_responses` test.
    """
    tissue.require_whole()
    codes = [tissue.code(target) for target in targets or tissue.types]
    is_near = {
        source: within_reach(tissue.xy, tissue.codes == tissue.code(source), settings.radius_um)
        for source in sources or tissue.types
    }
    leakage, features = Leakage(tissue), Features.of(tissue.cells.var_names, settings.gene_sets)
    state_of = None if states is None else labels_of(tissue.cells, states)

    def of_target(place: int, _: int) -> list[tuple[tuple, np.ndarray]]:
        code, found = codes[place], []
        target, rate = tissue.types[code], leakage.rate(code)
        for state, rows in _by_state(np.flatnonzero((tissue.codes == code) & (leakage.totals > 0)), state_of):
            divisions = {source: near[rows] for source, near in is_near.items() if source != target}
            divisions = {s: near for s, near in divisions.items() if min(near.sum(), (~near).sum()) >= FEWEST_TO_POOL}
            if divisions:
                cells = _Target(tissue, leakage, rows, rate, features, settings)
                for (source, near), contrast in zip(divisions.items(), cells.contrasts(divisions), strict=True):
                    pair = target, state, source, near.sum(), (~near).sum(), cells.fewest_blocks(near)
                    found.append((pair, np.array(contrast, np.float32)))
        return found

    with blas_threads(1):
        found = list(chain.from_iterable(map_ranges(of_target, len(codes), 1)))
    return Contrasts(
        pd.DataFrame([pair for pair, _ in found], columns=[*PAIR, "near_cells", "far_cells", "blocks"]),
        np.array([values for _, values in found], np.float32),
        pd.DataFrame(leakage.profiles, [*tissue.types, ""], features.genes),
    )


def _by_state(rows: np.ndarray, states: pd.Categorical | None) -> Iterator[tuple[str | None, np.ndarray]]:
    if states is None:
        yield None, rows
    else:
        codes = states.codes[rows]
        yield from ((states.categories[code], rows[codes == code]) for code in np.unique(codes[codes >= 0]))


class _Target:
    """The cells of one type or state, which each source divides anew."""

    def __init__(
        self,
        tissue: Tissue,
        leakage: Leakage,
        rows: np.ndarray,
        rate: float,
        features: Features,
        settings: ResponseSettings,
    ) -> None:
        self._leakage, self._rows, self._rate, self._features = leakage, rows, rate, features
        self._counts: sparse.csr_matrix = tissue.counts[rows]
        self._others = features.with_sets(np.delete(leakage.profiles, tissue.codes[rows[0]], axis=0))
        self._totals = leakage.totals[rows]
        self._blocks = blocks_of(tissue.xy[rows], max(settings.block_um, 3 * settings.radius_um))
        # Genes burst, so a cell with ten times the counts tells far less than ten cells.
        self._weights = 1 / (2 * np.median(self._totals) + self._totals)
        self._gene_counts = features.with_sets(group_sums(self._counts, np.zeros(len(rows)), 1)[0])

    def fewest_blocks(self, near: np.ndarray) -> int:
        return min(len(np.flatnonzero(np.bincount(self._blocks, side))) for side in (near, ~near))

    def contrasts(self, divisions: dict[str, np.ndarray]) -> Iterator[Contrast]:
        """For each mask of near cells. One pass over the neighbours' counts serves them all."""
        weights = [self._balanced(near) for near in divisions.values()]
        sides = np.array([[near, ~near] for near in divisions.values()]) * np.array(weights, np.float32)[:, None]
        offered = self._leakage.offered(self._rows, sides.reshape(-1, len(self._rows)))
        return map(self._contrast, divisions.values(), weights, np.split(offered, len(divisions)), strict=True)

    def _contrast(self, near: np.ndarray, weights: np.ndarray, offered: np.ndarray) -> Contrast:
        n_blocks, with_sets = self._blocks.max() + 1, self._features.with_sets
        sums = group_sums(self._counts, self._blocks + n_blocks * ~near, 2 * n_blocks, weights)
        block_depth = sums.sum(axis=1).reshape(2, n_blocks, 1)
        depth = block_depth.sum(axis=1)
        sums = with_sets(sums).reshape(2, n_blocks, -1)
        rates = sums.sum(axis=1) / depth
        foreign = self._rate * offered / depth
        own = own_share(foreign)

        # A block that holds much of a side pulls that side's rate towards its own, which hides its residual.
        leverage = np.minimum(block_depth / depth[:, None], 0.9)
        residuals = (sums - block_depth * rates[:, None]) / ((depth * own)[:, None] * np.sqrt(1 - leverage))
        per_count = np.bincount(~near, weights**2 * self._totals)[:, None] / depth**2
        pooled = (rates / per_count).sum(axis=0) / (1 / per_count).sum()
        poisson = (np.maximum(rates, pooled) + per_count / 2) * per_count / own**2
        # Satterthwaite's degrees of freedom, from the blocks that carry the gene on each side.
        carried = sums + block_depth * pooled
        carriers = carried.sum(axis=1) ** 2 / np.maximum((carried**2).sum(axis=1), 1e-30)
        dof = 1 / (as_rates(poisson.T).T ** 2 / np.maximum(carriers - 1, 1)).sum(axis=0)
        between_blocks = self._variance_unexplained(residuals[0] - residuals[1], pooled, poisson.sum(axis=0))
        variance = np.maximum(between_blocks, poisson.sum(axis=0))
        (near_rate, far_rate), (near_foreign, far_foreign) = rates / own, with_sets(foreign) / own
        return Contrast(near_rate, far_rate, near_foreign, far_foreign, variance, dof, self._gene_counts)

    def _variance_unexplained(self, residuals: np.ndarray, own: np.ndarray, poisson: np.ndarray) -> np.ndarray:
        """Blocks differ in how much is foreign. The test takes that out, so it is no part of the test's error."""
        genes, design = slice(len(self._features.genes)), np.vstack([own, self._others])
        scatter = np.maximum((residuals**2).sum(axis=0), poisson)
        weighted = design[:, genes] / scatter[genes]
        inverse = np.linalg.inv(weighted @ design[:, genes].T + np.eye(len(design)) / FOREIGN_SHARE_SD**2)
        left = residuals - residuals[:, genes] @ weighted.T @ inverse @ design
        leverage = np.pad(((inverse @ weighted) * design[:, genes]).sum(axis=0), (0, len(self._features.sets)))
        return (left**2).sum(axis=0) / (1 - leverage)

    def _balanced(self, near: np.ndarray) -> np.ndarray:
        """The cells' weights in generalised least squares with a random effect of the block.

        Near and far cells of one block share its peculiarities, so their difference tells most.
        """
        sizes = np.bincount(self._blocks)
        in_block = np.bincount(self._blocks, near) / sizes
        shared = sizes / (sizes + _CELLS_PER_BLOCK_EFFECT)
        overall = np.average(in_block, weights=shared)
        expected = (shared * in_block + (1 - shared) * overall)[self._blocks]
        return self._weights * np.abs(near - expected)
