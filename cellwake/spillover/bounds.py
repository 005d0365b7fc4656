"""Holding corrected counts against the raw ones."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.numerics.counts import as_counts, gene_sums
from cellwake.parallel import map_ranges

_CELLS_PER_BLOCK = 20_000
_FLOAT32_ROUNDING = 1e-6


def overshoot(raw: AnnData, corrected: AnnData, by_gene: bool = False) -> pd.DataFrame:
    """Per corrected cell, its `least` value and its largest excess `above_raw`; or the same of gene totals."""
    rows = raw.obs_names.get_indexer(corrected.obs_names)
    if by_gene:
        before = gene_sums(as_counts(raw.X), np.isin(np.arange(raw.n_obs), rows))
        after = gene_sums(corrected.X, np.ones(len(rows), bool))
        least = corrected.X.min(axis=0).toarray().ravel()
        return pd.DataFrame({"least": least, "above_raw": after - before * (1 + _FLOAT32_ROUNDING)})
    extremes = np.zeros((len(rows), 2))

    def measure(start: int, stop: int) -> None:
        part = slice(start, stop)
        block = corrected.X[part]
        extremes[part, :1] = block.min(axis=1).toarray()
        extremes[part, 1:] = (block - raw.X[rows[part]]).max(axis=1).toarray()

    map_ranges(measure, len(rows), _CELLS_PER_BLOCK)
    return pd.DataFrame(extremes, columns=["least", "above_raw"])
