"""Regions of a section, on which controls are matched and within which stage genes are chosen."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial import cKDTree

from cellwake.numerics.counts import group_sums
from cellwake.numerics.names import draw_by_name
from cellwake.reference.clusters import cluster_cells

_MOST_CLUSTERED = 5000
_FEWEST_CLUSTERED = 50
_TUMOUR_CLUSTERS = 3


def cluster_spots(counts: sparse.csr_matrix, ids: pd.Index, genes: np.ndarray, seed: int) -> pd.Categorical:
    """Broad clusters on the genes of a mask. Beyond 5,000, a spot joins the cluster that best explains its counts."""
    if len(ids) < _FEWEST_CLUSTERED:
        return pd.Categorical(["0"] * len(ids))
    drawn = draw_by_name(ids, _MOST_CLUSTERED, seed)
    sample = AnnData(counts[drawn][:, genes], pd.DataFrame(index=ids[drawn]))
    found = cluster_cells(sample, variable_genes=int(genes.sum()), components=30, resolution=0.2, seed=seed).array
    if len(drawn) == len(ids):
        return found.take(np.argsort(drawn))
    sums = group_sums(sample.X, found.codes, len(found.categories)) + 1
    log_profiles = np.zeros((len(genes), len(sums)), np.float32)
    log_profiles[genes] = np.log(sums / sums.sum(axis=1, keepdims=True)).T
    codes = (counts @ log_profiles).argmax(axis=1)
    codes[drawn] = found.codes
    return pd.Categorical.from_codes(codes, found.categories)


def tumour_spots(clusters: pd.Categorical, markers: np.ndarray) -> np.ndarray:
    """The spots of the three clusters highest in the mean of `markers`, spots × genes. Without markers, all."""
    if not markers.size:
        return np.ones(len(clusters), bool)
    means = pd.Series(markers.mean(axis=1)).groupby(clusters.codes).mean()
    return np.isin(clusters.codes, means.nlargest(_TUMOUR_CLUSTERS).index)


def niches(xy: np.ndarray, types: pd.Categorical, is_t_cell: np.ndarray) -> pd.Categorical:
    """For each T cell, the type of the nearest labelled cell that is not one; other cells keep their own."""
    others, codes = np.flatnonzero(~is_t_cell & (types.codes >= 0)), types.codes.copy()
    if len(others):
        codes[is_t_cell] = codes[others[cKDTree(xy[others], balanced_tree=False).query(xy[is_t_cell])[1]]]
    return pd.Categorical.from_codes(codes, types.categories)
