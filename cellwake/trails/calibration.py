"""The calibrated test of trends and genes: is a weighted sum of expression over the trails more than chance?

Two things make matched controls overstate that. Trails are chosen by score, depth and coherence, which many
genes follow spot by spot: so those are regressed out. And genes vary smoothly, so the spots of a trail are
not independent: so the null flips the signs of each gene's spatial modes, which moves its pattern over the
slide but keeps its autocorrelation (Moran spectral randomisation; Wagner and Dray 2015).
"""

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.linalg import null_space
from scipy.spatial.distance import cdist

from cellwake.parallel import blas_threads, map_ranges
from cellwake.trails.genes import variance
from cellwake.trails.nodes import Nodes
from cellwake.trails.selection import unit_profiles
from cellwake.trails.significance import p_values

_MOST_PER_TILE = 1000
_KERNEL_STEPS = 3
_PER_STRATUM = 150
_GENES_PER_BLOCK = 256


def calibrated_test(
    nodes: Nodes,
    counts: sparse.spmatrix,
    weights: np.ndarray,
    permutations: int,
    seed: int,
    routes: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row per column of `counts`, nodes × genes: `z`, its two-sided `p_value`, and `adjusted_p`.

    The adjustment is against the largest |z| of each draw, so it bounds the chance of any false gene.
    A trend gives `routes`, nodes × further patterns to regress out. Its weights rest on a few nodes, rich in T cells,
    where genes vary more than the modes suppose; so its z is also held to the spread at those very nodes.
    """
    by_gene, depth, xy = sparse.csc_matrix(counts), nodes.table["total_counts"].to_numpy(), nodes.xy
    tiles, confounders = _tiles(xy, np.arange(len(xy))), _confounders(nodes)
    if routes is not None:
        confounders = np.column_stack([confounders, routes])
    # A smooth pattern shows more clearly in a deep node than in a shallow one.
    clarity = np.sqrt(depth / (depth + np.median(depth)))

    def modes_of(tile: int, _: int) -> np.ndarray:
        rows = tiles[tile]
        closeness = np.exp(-cdist(xy[rows], xy[rows]) / (_KERNEL_STEPS * nodes.rules.step_um))
        return _modes(closeness * np.outer(clarity[rows], clarity[rows]), confounders[rows])

    def spectrum(values: np.ndarray) -> np.ndarray:
        return np.vstack([basis @ values[tile].astype(np.float32) for basis, tile in zip(modes, tiles, strict=True)])

    def by_node(values: np.ndarray) -> np.ndarray:
        parts = np.split(values, np.cumsum([len(basis) for basis in modes])[:-1])
        return np.vstack([basis.T @ part for basis, part in zip(modes, parts, strict=True)])

    def test(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = np.random.default_rng([seed, 3, start])
        of_genes = spectrum(_normal_scores(by_gene[:, start:stop].toarray(), depth, rng))
        terms = pattern * of_genes
        spread = np.maximum(np.linalg.norm(terms, axis=0), 1e-12)
        terms /= spread
        z, null = terms.sum(axis=0), np.abs(flips @ terms)
        if routes is not None:
            z *= spread / np.maximum(_spread_at_nodes(by_node(pattern), by_node(of_genes)), spread)
        return z, (null >= np.abs(z)).sum(axis=0), null.max(axis=1)

    with blas_threads(1):
        modes = map_ranges(modes_of, len(tiles), 1)
        pattern = spectrum(weights[:, None])
        flips = np.random.default_rng([seed, 2]).choice(np.array([-1, 1], np.float32), (permutations, len(pattern)))
        blocks, as_large, largest = zip(*map_ranges(test, by_gene.shape[1], _GENES_PER_BLOCK), strict=True)
    z = np.concatenate(blocks).astype(np.float64)
    p_value = (1 + np.concatenate(as_large)) / (1 + permutations)
    return pd.DataFrame({"z": z, "p_value": p_value, "adjusted_p": p_values(np.abs(z), np.max(largest, axis=0))})


def benjamini_hochberg(p: pd.Series) -> pd.Series:
    """Over the values that are not missing."""
    from scipy.stats import false_discovery_control

    tested = p.dropna().astype(float)
    return pd.Series(false_discovery_control(tested), tested.index, float).reindex(p.index)


def _spread_at_nodes(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The standard error of Σ weights × values, from the residuals about the fitted trend (the HC3 sandwich)."""
    total = max(float((weights**2).sum()), 1e-12)
    residuals = values - weights * (weights * values).sum(axis=0) / total
    return np.linalg.norm(weights * residuals / np.maximum(1 - weights**2 / total, 1e-6), axis=0)


def _confounders(nodes: Nodes) -> np.ndarray:
    """Nodes × what decides whether a node is on a trail."""
    table, profiles = nodes.table, np.nan_to_num(unit_profiles(nodes.stage_values.to_numpy()))
    logged = np.log(table[["total_counts", "t_cell_share", "members"]].assign(t=table["t_cell_counts"] + 1))
    typicality = profiles @ profiles.mean(axis=0)  # a chain of typical nodes is coherent
    return np.column_stack([np.ones(len(table)), logged, table[["score", "excess"]], typicality])


def _modes(covariance: np.ndarray, confounders: np.ndarray) -> np.ndarray:
    """Modes × nodes: patterns that are independent under `covariance`, and unrelated to the confounders."""
    free = null_space(confounders.T, rcond=1e-9)
    return (free @ np.linalg.eigh(free.T @ covariance @ free).eigenvectors).T.astype(np.float32)


def _normal_scores(counts: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ranks of Pearson residuals among nodes of like depth, as normal quantiles.

    Jitter settles ties, so a rare gene and a common one, on deep nodes and shallow, have one distribution.
    """
    mean = np.outer(depth, counts.sum(axis=0) / depth.sum())
    residuals = (counts + rng.uniform(-0.5, 0.5, counts.shape) - mean) / np.sqrt(variance(mean) + 1 / 12)
    scores = np.empty_like(residuals)
    for stratum in np.array_split(np.argsort(depth, kind="stable"), max(len(depth) // _PER_STRATUM, 1)):
        quantiles = special.ndtri((np.arange(len(stratum)) + 0.5) / len(stratum))
        scores[stratum[residuals[stratum].argsort(axis=0)], np.arange(counts.shape[1])] = quantiles[:, None]
    return scores


def _tiles(xy: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Halve the slide until each part is small enough to decompose."""
    if len(rows) <= _MOST_PER_TILE:
        return [rows]
    ordered = rows[np.argsort(xy[rows, np.ptp(xy[rows], axis=0).argmax()], kind="stable")]
    return [tile for half in np.array_split(ordered, 2) for tile in _tiles(xy, half)]
