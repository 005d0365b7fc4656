"""A section's geometry: who can leak into whom, and how much is to be expected."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cellwake.numerics.counts import Rows
from cellwake.numerics.neighbors import nearest_others
from cellwake.parallel import map_ranges
from cellwake.unmix.constants import SIZE_OFFSET

_CONTACT_UM = 6.0
"""Crowding counts neighbours over about one cell's radius."""
_LONE_CELL_CROWDING = 0.02
"""That of one neighbour at 23 µm; keeps the logarithm finite."""
_UNIT_UM = 10.0
_PRIOR_FALL_OFF = (np.log(0.1), -1.25, 0, 0, 0, 0)
"""A tenth at no distance, falling off over 8 µm. It decides only where a section has few pairs."""
_NEWTON_STEPS = 2
_OVERSTEP = 0.5
"""What was taken follows the present fall-off and will follow the next, so each step is half as long again."""


@dataclass(frozen=True)
class Geometry:
    rows: Rows
    n_genes: int
    neighbors: np.ndarray
    """Cells × places, nearest first, padded with -1."""
    distances_um: np.ndarray
    """Of the same shape, padded with 0."""
    crowding: np.ndarray
    """Per cell, the log of its neighbours' number, each weighted by its nearness."""

    @classmethod
    def of(cls, counts: sparse.csr_matrix, xy: np.ndarray, ids: pd.Index, n_neighbors: int, radius_um: float) -> Self:
        neighbors = nearest_others(xy, ids, n_neighbors, radius_um)
        distances, crowding = np.empty(neighbors.shape, np.float32), np.empty(len(xy), np.float32)

        def measure(start: int, stop: int) -> None:
            part = slice(start, stop)
            present = neighbors[part] >= 0
            distances[part] = np.linalg.norm(xy[neighbors[part]] - xy[part, None], axis=2) * present
            nearness = np.exp(-distances[part] / _CONTACT_UM) * present
            crowding[part] = np.log(nearness.sum(axis=1) + _LONE_CELL_CROWDING)

        map_ranges(measure, len(xy))
        return cls(Rows.of(counts), counts.shape[1], neighbors, distances, crowding)


@dataclass(frozen=True)
class FallOff:
    """A log-linear model of exposure: the counts that a cell takes in, per count that a neighbour holds."""

    typical_size: float
    coefficients: tuple[float, ...] = _PRIOR_FALL_OFF
    """Of 1, distance, its square, the sender's crowding, the receiver's, and the receiver's log size."""

    @property
    def size_power(self) -> float:
        return float(self.coefficients[-1])

    def exposure(self, tissue: Geometry, cells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Cells × places, 0 where there is no neighbour. `sizes` are the kept counts of all cells."""
        means = _mean(self._predictors(tissue, cells, sizes), np.array(self.coefficients))
        return means * (tissue.neighbors[cells] >= 0)

    def refitted(
        self, tissue: Geometry, cells: np.ndarray, sizes: np.ndarray, taken: np.ndarray, offered: np.ndarray
    ) -> FallOff:
        """Poisson regression of the counts `taken` from each neighbour, out of those that it `offered`."""
        present = tissue.neighbors[cells] >= 0
        predictors, taken, offered = self._predictors(tissue, cells, sizes)[present], taken[present], offered[present]
        coefficients, prior = np.array(self.coefficients), np.array(_PRIOR_FALL_OFF)
        for _ in range(_NEWTON_STEPS):
            expected = _mean(predictors, coefficients) * offered
            slope = (taken - expected) @ predictors - (coefficients - prior)
            curvature = (predictors.T * expected) @ predictors + np.eye(len(prior))
            step = np.linalg.solve(curvature, slope)
            coefficients += step / max(np.abs(step).max(), 1)
        return FallOff(self.typical_size, tuple(coefficients + _OVERSTEP * (coefficients - self.coefficients)))

    def _predictors(self, tissue: Geometry, cells: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        distance, crowding = tissue.distances_um[cells] / _UNIT_UM, tissue.crowding
        size = np.log((sizes[cells, None] + SIZE_OFFSET) / (self.typical_size + SIZE_OFFSET))
        columns = (1, distance, distance**2, crowding[tissue.neighbors[cells]], crowding[cells, None], size)
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float64)


def _mean(predictors: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(predictors @ coefficients, 0))
