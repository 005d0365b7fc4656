"""A single-cell section as every question takes it: typed cells, their neighbours, and blocks of tissue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial import cKDTree

from cellwake.contracts.labels import as_labels, labels_by_cell
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import centroids, has_spots, require_neighbors, require_unique_ids
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.numerics.neighbors import nearest_others
from cellwake.parallel import available_threads
from cellwake.rctd.result import RctdFit

type Labels = RctdFit | pd.Series | str
"""A fit; types by cell id; or the name of a column of `obs`."""

CONTACT_UM = 30
_CONTACTS = 12
_MOST_BLOCKS = 150


@dataclass(frozen=True)
class Tissue:
    cells: AnnData
    xy: np.ndarray
    types: pd.Index
    """Those that have cells, in alphabetical order."""
    codes: np.ndarray
    """Each cell's place in `types`. A cell without a type has the place after the last."""

    @classmethod
    def of(cls, cells: AnnData, labels: Labels) -> Tissue:
        if has_spots(cells):
            raise NotApplicable("Spots hold several cells each, so they take part only in comparisons of composition.")
        require_unique_ids(cells)
        typed = labels_of(cells, labels)
        if not len(typed.categories):
            raise NotApplicable("No cell of the section has a type.")
        codes = np.where(typed.codes < 0, len(typed.categories), typed.codes).astype(np.int64)
        return cls(cells, np.ascontiguousarray(centroids(cells)), typed.categories, codes)

    @cached_property
    def counts(self) -> sparse.csr_matrix:
        return with_raw_counts(self.cells).X

    @cached_property
    def sizes(self) -> pd.Series:
        """Cells of each type."""
        return pd.Series(np.bincount(self.codes)[: len(self.types)], self.types)

    @cached_property
    def contacts(self) -> np.ndarray:
        """Cells × 12: the rows of each cell's nearest others within 30 µm, padded with -1."""
        return nearest_others(self.xy, self.cells.obs_names, _CONTACTS, CONTACT_UM)

    def require_whole(self) -> None:
        """Refuse positions that are not in microns, slides on top of each other, and a random subsample."""
        require_neighbors(self.cells, CONTACT_UM)

    def code(self, name: str) -> int:
        if name not in self.types:
            raise InputError(f"No cell is of the type '{name}'. The section has: {name_some(self.types, 30)}.")
        return int(self.types.get_indexer(pd.Index([name]))[0])

    def distance_to(self, chosen: np.ndarray) -> np.ndarray:
        """From each cell to the nearest of a mask."""
        tree, distances = cKDTree(self.xy[chosen], balanced_tree=False), np.zeros(len(self.xy))
        distances[~chosen] = tree.query(self.xy[~chosen], workers=available_threads())[0]
        return distances


def labels_of(cells: AnnData, labels: Labels) -> pd.Categorical:
    """In the order of the cells, as text, with no unused category."""
    typed = as_labels(labels_by_cell(cells, labels.types if isinstance(labels, RctdFit) else labels)).array
    return typed.reorder_categories(sorted(typed.categories))


def blocks_of(xy: np.ndarray, side_um: float) -> np.ndarray:
    """Each point's square, numbered from 0. Squares grow until at most 150 are occupied."""
    x, y = (axis - axis.min() for axis in xy.T)
    while True:
        column, row = (x / side_um).astype(np.int64), (y / side_um).astype(np.int64)
        blocks, occupied = pd.factorize(column * (row.max() + 1) + row, sort=True)
        if len(occupied) <= _MOST_BLOCKS:
            return blocks
        side_um *= max(np.sqrt(len(occupied) / _MOST_BLOCKS), 1.1)
