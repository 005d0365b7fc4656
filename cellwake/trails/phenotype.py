"""Which clusters of a T-cell atlas express the genes that are up on trails."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.genes import gene_symbols
from cellwake.errors import InputError
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.counts import as_counts, group_sums
from cellwake.numerics.expression import log_normalise
from cellwake.numerics.ranksum import groups_against_rest
from cellwake.parallel import blas_threads
from cellwake.reference.clusters import cluster_cells
from cellwake.reference.profiles import cell_labels
from cellwake.trails.calibration import benjamini_hochberg
from cellwake.trails.differential import empty_table, up_genes

_TOP_CLUSTERS = 3
_COLUMNS = ["basis", "place", "cluster", "median_rank", "mean_rank", "genes"]


@prints_briefly
@dataclass(frozen=True)
class Phenotype:
    clusters: pd.DataFrame
    """A row per `basis` and `cluster`, best `place` first. A gene ranks K clusters from 1 to K, the highest."""
    markers: pd.DataFrame
    """For each `cluster` among the best three, every gene against the rest of the atlas (Wilcoxon)."""
    reason: str | None = None
    """Why the tables are empty, if they are."""


@blas_threads()
def match_phenotype(genes: pd.DataFrame, atlas: AnnData, labels: str | None = None, seed: int = 0) -> Phenotype:
    """Order the clusters of a T-cell atlas by their expression of the genes that are up on trails. There is no test.

    Parameters
    ----------
    genes
        From `compare_genes`.
    atlas
        Raw counts of single T cells.
    labels
        The atlas's column of clusters. Without one, it is clustered.
    seed
        Decides that clustering.

    Returns
    -------
    A `Phenotype`: the `clusters` in order, and the `markers` of the best three.
    """
    symbols, up = gene_symbols(atlas.var).str.upper(), up_genes(genes)
    shared = {basis: symbols.isin(listed) for basis, listed in up.items() if symbols.isin(listed).any()}
    if not shared:
        none_up = genes.attrs.get("reason", "No gene is up on the trails.")
        reason = "The atlas has none of the genes that are up on the trails." if up else none_up
        return Phenotype(empty_table(_COLUMNS, reason), empty_table(["cluster", "gene"], reason), reason)
    groups = cell_labels(atlas, labels) if labels else cluster_cells(atlas, seed=seed).array
    if len(groups.categories) < 2:
        raise InputError("The T-cell atlas has one cluster. Name a column that divides its cells into several.")
    expression = log_normalise(as_counts(atlas.X, "The atlas's matrix"))
    sums = group_sums(expression, groups.codes, len(groups.categories))
    ranks = pd.DataFrame(sums / np.bincount(groups.codes[groups.codes >= 0])[:, None], groups.categories).rank()
    clusters = pd.concat([_ordered(ranks.loc[:, up]).assign(basis=basis) for basis, up in shared.items()])

    tests = groups_against_rest(expression, groups, atlas.var_names).rename(columns={"group": "cluster"})
    markers = tests[tests["cluster"].isin(clusters["cluster"][clusters["place"] <= _TOP_CLUSTERS])]
    adjusted = markers.groupby("cluster", observed=True)["p_value"].transform(benjamini_hochberg)
    return Phenotype(
        clusters[_COLUMNS].reset_index(drop=True), markers.assign(adjusted_p=adjusted).reset_index(drop=True)
    )


def _ordered(ranks: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({"median_rank": ranks.median(axis=1), "mean_rank": ranks.mean(axis=1)})
    table = table.sort_values(["median_rank", "mean_rank"], ascending=False).reset_index(names="cluster")
    return table.assign(place=table.index + 1, genes=ranks.shape[1])
