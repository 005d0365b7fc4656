"""SPLIT's formula, for weights from any method: a cell keeps the share of each count that is its own type's.

purified[c, g] = x[c, g] · (v[c, own] · P[own, g] + ε/m) / (Σ_k v[c, k] · P[k, g] + ε)

v is the cell's weights, scaled to sum 1, and m is how many of them are positive.
"""

from collections.abc import Collection
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.errors import InputError, name_some
from cellwake.numerics.counts import Rows
from cellwake.numerics.jit import kernel
from cellwake.numerics.names import is_in
from cellwake.parallel import map_ranges
from cellwake.spillover.corrected import corrected_copy
from cellwake.spillover.postprocess import aligned
from cellwake.spillover.settings import ZeroExpression

KEEP, OWN_SHARE, THE_REST = range(3)
STATUSES = ("raw", "purified", "removed")
_EPSILON = 1e-10


def purify_counts(
    cells: AnnData,
    weights: pd.DataFrame,
    profiles: pd.DataFrame,
    *,
    primary: pd.Series | None = None,
    only: Collection[str] | None = None,
    zero_expression: ZeroExpression = "share",
    layer: str | None = None,
    overwrite: bool = False,
) -> AnnData:
    """Apply SPLIT's formula with the weights of any method of deconvolution. Everything is matched by name.

    Parameters
    ----------
    cells
        Raw counts.
    weights
        Cells × types.
    profiles
        Types × genes mean expression. Genes that it lacks keep their counts.
    primary
        Each cell's own type, by cell id. Default: its heaviest.
    only
        Ids of the cells to purify. The others keep their counts.
    zero_expression
        What stays of a gene that none of a cell's types expresses: an equal share, nothing or everything.
    layer
        The layer with the raw counts. By default they are found.
    overwrite
        Replace columns of `cells` that have the names of the new ones. By default yours stay, and the new ones get the
        suffix `_purified`.

    Returns
    -------
    AnnData
        A copy with purified counts in `X` and raw ones in `layers["counts"]`. `obs` gains `first_type` and
        `purification_status`.
    """
    if zero_expression not in get_args(ZeroExpression):
        raise InputError(f"zero_expression must be one of {name_some(get_args(ZeroExpression))}.")
    if len(odd := weights.columns.symmetric_difference(profiles.index)):
        raise InputError(f"Weights and profiles differ in their types ({name_some(odd)}). Give both the same.")
    values = aligned(weights, cells, "table of weights")[profiles.index].to_numpy(np.float64)
    if (unusable := ~np.isfinite(values).all(axis=1) | ~(values > 0).any(axis=1)).any():
        raise InputError(
            f"Weights are missing, infinite or all zero for {name_some(cells.obs_names[unusable])}. "
            "Leave those cells out."
        )
    own = values.argmax(axis=1)
    if primary is not None:
        named = aligned(primary.to_frame(), cells, "list of primary types").iloc[:, 0]
        if ((own := profiles.index.get_indexer(named)) < 0).any():
            raise InputError(f"No profile for the primary type {name_some(named[own < 0].unique())}. Add one.")
    if only is not None and len(unknown := pd.Index(only).difference(cells.obs_names)):
        raise InputError(f"Cells to purify are not in the section ({name_some(unknown)}). Check their ids.")
    wanted = (values > 0).sum(axis=1) > 1
    if only is not None:
        wanted &= is_in(cells.obs_names, only)
    raw, by_gene = with_raw_counts(cells, layer).X.copy(), profiles_by_gene(profiles, cells.var_names)
    purified = apply_shares(
        raw.copy(), np.maximum(values, 0), own, np.where(wanted, OWN_SHARE, KEEP), by_gene, zero_expression
    )
    additions = {
        "obs": {
            "first_type": pd.Categorical.from_codes(own, profiles.index),
            "purification_status": pd.Categorical.from_codes(wanted.astype(np.int8), STATUSES),
        },
        "var": {"in_reference": ~np.isnan(by_gene[:, 0])},
        "layers": {"counts": raw},
    }
    return corrected_copy(cells, purified, "purified", additions, overwrite=overwrite)


def profiles_by_gene(profiles: pd.DataFrame, genes: pd.Index) -> np.ndarray:
    """Genes × types, with rows of NaN for genes that have no profile."""
    if not is_in(profiles.columns, genes).any():
        raise InputError(
            f"The profiles ({name_some(profiles.columns)}) have none of the section's genes "
            f"({name_some(genes)}). Give types × genes, with the section's gene names."
        )
    values = profiles.to_numpy(np.float64)
    if not (np.isfinite(values).all() and (values >= 0).all()):
        raise InputError("The profiles have negative or missing values. Give mean counts or shares.")
    return profiles.T.reindex(genes).to_numpy(np.float64).copy(order="C")


def without_weak_profiles(by_gene: np.ndarray) -> np.ndarray:
    """Zero a type's profile of a gene where it is far below the strongest type's."""
    strongest = by_gene.max(axis=1)
    expressed = by_gene[strongest > 0]
    ranges = np.where(expressed > 0, expressed, np.inf).min(axis=1) / expressed.max(axis=1)
    return np.where(by_gene < np.quantile(ranges, 0.75) * strongest[:, None], 0, by_gene)


def apply_shares(
    counts: sparse.csr_matrix,
    weights: np.ndarray,
    own: np.ndarray,
    actions: np.ndarray,
    by_gene: np.ndarray,
    zero_expression: ZeroExpression,
    removed: bool = False,
) -> sparse.csr_matrix:
    """Each cell keeps its counts, its own type's share of them or the rest, as `actions` says.

    Changes `counts` in place, and returns it. With `removed`, to what the cell does not keep: subtracting
    would lose small remainders.
    """
    rows, values = Rows.of(counts), counts.data
    if_unexpressed = {"share": np.nan, "drop": 0.0, "keep": 1.0}[zero_expression]
    arguments = (rows, np.ascontiguousarray(weights), own, actions, by_gene, if_unexpressed, removed, values)
    map_ranges(lambda start, stop: _apply_shares(*arguments, start, stop), counts.shape[0])
    if not values.all():
        counts.eliminate_zeros()
    return counts


@kernel
def _apply_shares(
    rows: Rows,
    weights: np.ndarray,
    own: np.ndarray,
    actions: np.ndarray,
    by_gene: np.ndarray,
    if_unexpressed: float,
    removed: bool,
    values: np.ndarray,
    start: int,
    stop: int,
) -> None:
    present, shares = np.empty(weights.shape[1], np.int64), np.empty(weights.shape[1])
    for cell in range(start, stop):
        if actions[cell] == KEEP:
            if removed:
                values[rows.indptr[cell] : rows.indptr[cell + 1]] = 0
            continue
        m, total = 0, weights[cell].sum()
        for k in range(len(shares)):
            shares[k] = weights[cell, k] / total
            if shares[k] > 0:
                present[m] = k
                m += 1
        for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
            gene, expected = rows.indices[entry], 0.0
            for i in range(m):
                expected += shares[present[i]] * by_gene[gene, present[i]]
            if np.isnan(expected):
                factor = 1.0
            elif expected == 0 and not np.isnan(if_unexpressed):
                factor = if_unexpressed
            else:
                own_part = shares[own[cell]] * by_gene[gene, own[cell]]
                factor = min((own_part + _EPSILON / m) / (expected + _EPSILON), 1)
                if actions[cell] == THE_REST:
                    factor = 1 - factor
            values[entry] *= 1 - factor if removed else factor
