"""The bounded sample of cells that states are learned from."""

from collections.abc import Iterable
from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.numerics.counts import as_counts, cell_sums, gene_sums, with_values
from cellwake.numerics.names import name_keys

MIN_COUNTS = 5
"""A cell with fewer corrected counts gets no state."""


@dataclass(frozen=True)
class Sample:
    counts: sparse.csr_matrix
    genes: pd.Index
    section: np.ndarray
    stands_for: np.ndarray
    """Per cell: the number of its section, and for how many cells it stands."""


def draw_sample(sections: Iterable[AnnData], cells_each: int, seed: int) -> Sample:
    """Only one section is held at a time. A gene that a section lacks counts as undetected there."""
    parts = {number: _rare_cells_first(section, cells_each, seed) for number, section in enumerate(sections)}
    pooled = anndata.concat(parts, join="outer", label="section", index_unique=":")
    pooled = pooled[:, pooled.var_names.sort_values()]
    section, stands_for = (pooled.obs[name].to_numpy() for name in ("section", "stands_for"))
    return Sample(as_counts(pooled.X), pooled.var_names, section.astype(np.int64), stands_for)


def as_bursts(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """A count of 1 stays 1, and more grow as their logarithm: many genes outweigh one that is very high."""
    return with_values(counts, np.log2(1 + counts.data))


def _rare_cells_first(section: AnnData, n_cells: int, seed: int) -> AnnData:
    """Priority sampling (Duffield et al. 2007), by how much of its genes' totals in the section a cell holds."""
    counts = as_counts(section.X)
    totals, by_gene = cell_sums(counts)[0], gene_sums(counts, np.ones(section.n_obs, bool))
    held = counts @ (1 / (by_gene + by_gene.mean() / 100)).astype(np.float32)
    rarity = (held / np.maximum(totals, 1)) ** 2 * np.sqrt(totals) * (totals >= MIN_COUNTS)
    priority = rarity / ((name_keys(section.obs_names, seed) + 1.0) / 2.0**64)
    order = np.argsort(-priority)[: np.count_nonzero(rarity)]
    drawn, threshold = order[:n_cells], priority[order[n_cells]] if len(order) > n_cells else 0
    drawn = drawn[np.argsort(section.obs_names[drawn])]
    obs = pd.DataFrame({"stands_for": np.maximum(threshold / rarity[drawn], 1)}, section.obs_names[drawn])
    return AnnData(counts[drawn], obs, section.var[[]])
