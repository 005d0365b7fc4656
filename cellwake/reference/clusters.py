"""Clusters of single cells that have no labels, and the genes that mark a group of cells."""

import random
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.genes import gene_symbols
from cellwake.errors import InputError
from cellwake.markers.cells import counts_to_rank
from cellwake.numerics.counts import as_counts
from cellwake.numerics.expression import log_normalise, most_variable, principal_components, unit_variance
from cellwake.numerics.names import draw_by_name
from cellwake.numerics.neighbors import nearest_others
from cellwake.numerics.ranksum import groups_against_rest
from cellwake.reference.settings import ClusteringSettings

MAX_ADJUSTED_P = 0.05
MIN_LOG2_FOLD_CHANGE = 1
_MOST_CELLS_TESTED = 100_000
_MIN_SHARED_NEIGHBORS = 1 / 15  # Seurat's pruning of the Jaccard index


def cluster_cells(reference: AnnData, **settings: Any) -> pd.Series:
    """Each cell's cluster, as categories "0", "1", ... from the largest down.

    Leiden on the shared-neighbour graph of the principal components of log-normalised raw counts.
    Keywords are the fields of `ClusteringSettings`.
    """
    chosen = ClusteringSettings.parse(settings)
    if reference.n_obs <= chosen.neighbors:
        raise InputError(
            f"Only {reference.n_obs} cells are there to cluster, with {chosen.neighbors} neighbours each. "
            "Use a larger reference, or lower its QC limits."
        )
    expression = most_variable(log_normalise(as_counts(reference.X)), chosen.variable_genes)
    points = principal_components(unit_variance(expression), chosen.components)
    drawn, others = np.split(draw_by_name(reference.obs_names, reference.n_obs, chosen.seed), [chosen.max_cells])
    clusters = np.empty(reference.n_obs, np.int64)
    graph = _shared_neighbors(points[drawn], reference.obs_names[drawn], min(chosen.neighbors, len(drawn)))
    clusters[drawn] = _leiden(graph, chosen.resolution, chosen.seed)
    if len(others):
        from sklearn.neighbors import KNeighborsClassifier

        voters = KNeighborsClassifier(min(chosen.neighbors, len(drawn)), algorithm="brute")
        clusters[others] = voters.fit(points[drawn], clusters[drawn]).predict(points[others])
    rank = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))
    names = pd.Categorical.from_codes(rank[clusters], [str(number) for number in range(len(rank))])
    return pd.Series(names, reference.obs_names, name="cluster")


def find_markers(reference: AnnData, groups: pd.Series | pd.Categorical, *, layer: str | None = None) -> pd.DataFrame:
    """Find the genes that each group of cells has more of than all other cells.

    A marker has a Bonferroni-adjusted Wilcoxon p below 0.05 and a log2 fold change above 1. Of more than 100,000 cells,
    that many are drawn.

    Parameters
    ----------
    reference
        Counts of single cells.
    groups
        Each cell's group, in the cells' order.
    layer
        The layer with the raw counts. By default they are found.

    Returns
    -------
    DataFrame
        A row per `group` and `gene`, best first, with `rank`, `z`, `adjusted_p` and `log2_fold_change`. Genes are named
        by symbol.
    """
    counts, labels, symbols = counts_to_rank(reference, layer), pd.Categorical(groups), gene_symbols(reference.var)
    if reference.n_obs > _MOST_CELLS_TESTED:
        drawn = draw_by_name(reference.obs_names, _MOST_CELLS_TESTED)
        counts, labels = counts[drawn], labels[drawn]
    genes = symbols.where(~symbols.duplicated(), reference.var_names)
    tests = groups_against_rest(log_normalise(counts), labels, genes, tie_correction=True, continuity=True)
    tests["adjusted_p"] = np.minimum(tests["p_value"] * reference.n_vars, 1)
    passed = (tests["adjusted_p"] < MAX_ADJUSTED_P) & (tests["log2_fold_change"] > MIN_LOG2_FOLD_CHANGE)
    markers = tests[passed & (tests["z"] > 0)].sort_values(["group", "z", "gene"], ascending=[True, False, True])
    return markers.assign(rank=markers.groupby("group", observed=True).cumcount() + 1).reset_index(drop=True)


def _shared_neighbors(points: np.ndarray, ids: pd.Index, k: int) -> sparse.coo_matrix:
    """The upper triangle of the Jaccard indices between cells' neighbourhoods."""
    n_cells = len(points)
    members = np.column_stack([np.arange(n_cells), nearest_others(points, ids, k - 1)])
    belongs = sparse.csr_matrix((np.ones(members.size, np.float32), members.ravel(), np.arange(n_cells + 1) * k))
    shared = belongs @ belongs.T
    shared.data /= 2 * k - shared.data
    shared.data[shared.data < _MIN_SHARED_NEIGHBORS] = 0
    shared.eliminate_zeros()
    return sparse.triu(shared, 1)


def _leiden(graph: sparse.coo_matrix, resolution: float, seed: int) -> list[int]:
    import igraph

    network = igraph.Graph(graph.shape[0], zip(graph.row.tolist(), graph.col.tolist(), strict=True))
    igraph.set_random_number_generator(random.Random(seed))
    try:
        return network.community_leiden("modularity", graph.data.tolist(), resolution, n_iterations=3).membership
    finally:
        igraph.set_random_number_generator(random)
