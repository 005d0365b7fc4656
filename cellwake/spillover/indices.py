"""Spillover indices: does a cell hold more of a second type when more of that type surrounds it?"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.numerics.jit import kernel
from cellwake.numerics.names import name_keys
from cellwake.parallel import map_ranges
from cellwake.rctd.result import called_types
from cellwake.spillover.neighborhoods import Neighborhoods
from cellwake.spillover.settings import IndexSettings


@prints_briefly
@dataclass(frozen=True)
class SpilloverIndices:
    pairs: pd.DataFrame
    """Per `first_type` (receiver) and `second_type` (source): `cells`, `cosine`, its `null_mean`,
    `p_value`, `fdr` and `spillover_index`."""
    types: pd.Series
    """Per source type, the mean index over all other receiving types, zeros included."""


@options_of(IndexSettings)
@shows_progress("Testing spillover")
def spillover_indices(neighborhoods: Neighborhoods, **settings: Any) -> SpilloverIndices:
    """Measure which types leak into which.

    The index is the cosine between the second type's weight in a cell and its share of the cell's neighbourhood. Each
    pair of types is tested by shuffling the shares.

    Parameters
    ----------
    neighborhoods
        From `neighborhood_composition`.

    Returns
    -------
    SpilloverIndices
        `pairs` has a row per receiver and source, and `types` the mean index of each source.
    """
    from scipy.stats import false_discovery_control

    chosen = IndexSettings.parse(settings)
    called = neighborhoods.cells[called_types(neighborhoods.cells).notna()]
    called = called.iloc[np.argsort(name_keys(called.index))]
    groups = [
        (*pair, group["second_weight"].to_numpy(), group["neighborhood_weights_second_type"].to_numpy())
        for pair, group in called.groupby(["first_type", "second_type"], observed=True)
    ]
    rows = map_ranges(lambda pair, _: _test_pair(chosen, *groups[pair]), len(groups), 1)
    columns = ["first_type", "second_type", "cells", "cosine", "null_mean", "p_value"]
    pairs = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))
    tested = pairs["p_value"].dropna()
    pairs["fdr"] = pd.Series(false_discovery_control(tested), tested.index, dtype=float)
    pairs["spillover_index"] = pairs["cosine"].where(pairs["fdr"] <= chosen.max_fdr, 0.0)

    sources = neighborhoods.composition.columns.rename("cell_type")
    receivers = called["first_type"].nunique() - sources.isin(called["first_type"].unique())
    summed = pairs.groupby("second_type")["spillover_index"].sum().reindex(sources, fill_value=0.0)
    return SpilloverIndices(pairs, summed / np.maximum(receivers, 1))


def _test_pair(
    settings: IndexSettings, first: str, second: str, weights: np.ndarray, shares: np.ndarray
) -> tuple[str, str, int, float, float, float]:
    n_cells = len(weights)
    norms = np.sqrt((weights**2).sum() * (shares**2).sum()) or np.inf
    cosine = (weights * shares).sum() / norms
    p_value = np.nan
    if n_cells >= settings.min_cells:
        rng = np.random.default_rng([settings.seed, zlib.crc32(f"{first}\t{second}".encode())])
        shuffled = _shuffled_products(weights.copy(), shares[shares > 0], settings.permutations, rng) / norms
        p_value = (1 + (shuffled >= cosine - 1e-12).sum()) / (1 + settings.permutations)
    return first, second, n_cells, cosine, n_cells * weights.mean() * shares.mean() / norms, p_value


@kernel
def _shuffled_products(
    weights: np.ndarray, shares: np.ndarray, permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """Only the non-zero shares need a partner, so each shuffle stops after as many draws."""
    products = np.zeros(permutations)
    for permutation in range(permutations):
        total = 0.0
        for i, share in enumerate(shares):
            j = i + int(rng.random() * (len(weights) - i))
            weights[i], weights[j] = weights[j], weights[i]
            total += weights[i] * share
        products[permutation] = total
    return products
