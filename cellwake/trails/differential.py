"""Genes that are higher or lower on trails than elsewhere among the T cells."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cellwake.contracts.genes import gene_symbols
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.parallel import blas_threads
from cellwake.trails.calibration import benjamini_hochberg, calibrated_test
from cellwake.trails.controls import Controls, two_sided
from cellwake.trails.find import Trails
from cellwake.trails.nodes import Nodes
from cellwake.trails.settings import GeneSettings

CHANGE_COLUMNS = {"calibrated": "change", "descriptive": "descriptive_change"}
"""The two bases on which a gene can be called up."""
_COLUMNS = [
    *("gene", "symbol", "trail_mean", "control_mean", "fold_change"),
    *("z", "p_value", "adjusted_p", "significant", "change"),
    *("descriptive_p", "descriptive_adjusted_p", "descriptive_change"),
]


@options_of(GeneSettings)
@shows_progress("Testing the trails' genes")
def compare_genes(found: Trails, controls: Controls, **settings: Any) -> pd.DataFrame:
    """Test which genes are higher or lower on the trails than elsewhere among the T cells.

    `p_value`, `significant` and `change` are the calibrated test's, which leaves out the exhaustion genes, since
    they define the trails. The `descriptive_` columns are the published comparison with the control sets.

    Parameters
    ----------
    found
        From `cw.find_trails`.
    controls
        From `draw_controls`, which also decides which trails are analysed.

    Returns
    -------
    A row per variable gene with a mean count above 0.1, most significant first. An empty table says why in
    `attrs["reason"]`.
    """
    chosen = GeneSettings.parse(settings)
    if controls.matches.empty:
        return empty_table(_COLUMNS, controls.reason)
    nodes, chains = found.chains(controls.matches["trail"])
    tested = nodes.members.var["tested"].to_numpy()
    var, counts = nodes.members.var[tested], nodes.members.X[:, tested]
    free = ~var.index.isin(nodes.gene_lists["exhaustion"])
    if not free.any():
        return empty_table(_COLUMNS, "No gene besides the exhaustion genes has a mean count above 0.1.")
    weights = np.asarray(chains.averaging(len(nodes.table)).mean(axis=0)).ravel()
    tests = calibrated_test(nodes, nodes.sums(counts[:, free]), weights, chosen.permutations, chosen.seed)
    table = against_controls(found, controls, node_expression(nodes, counts)).join(tests.set_axis(np.flatnonzero(free)))

    limit, fold_change = chosen.min_fold_change or nodes.rules.fold_change, table["fold_change"]
    significant, described = table["adjusted_p"] <= chosen.alpha, table["descriptive_adjusted_p"] < chosen.alpha
    # Without controls there is no fold change, and the calibrated test alone decides.
    up, down = (table["z"] > 0) & ~(fold_change <= limit), (table["z"] < 0) & ~(fold_change >= 1 / limit)
    table = table.assign(
        gene=var.index,
        symbol=gene_symbols(var),
        significant=significant,
        change=_change(significant & up, significant & down),
        descriptive_change=_change(described & (fold_change > limit), described & (fold_change < 1 / limit)),
    )
    return table.sort_values("z", key=np.abs, ascending=False, kind="stable", ignore_index=True)[_COLUMNS]


def node_expression(nodes: Nodes, counts: sparse.csr_matrix) -> np.ndarray:
    """Nodes × genes: the mean over members of counts per million; for HD bins, of log1p per 10,000."""
    cpm = sparse.diags((1e6 / nodes.members.obs["total_counts"]).to_numpy(np.float32)) @ counts
    sums = nodes.sums((cpm / 100).log1p() if nodes.kind == "bins" else cpm).toarray()
    return (sums / nodes.table[["members"]].to_numpy(np.float32)).astype(np.float32, copy=False)


def against_controls(found: Trails, controls: Controls, expression: np.ndarray) -> pd.DataFrame:
    """The published comparison, for each column of `expression`. Without control sets, only `trail_mean`."""
    numbers = controls.matches["trail"] if controls.reason else controls.matched
    observed = (found.chains(numbers)[1].averaging(len(expression)) @ expression).mean(axis=0).astype(np.float32)
    total, at_least, at_most = np.zeros((3, len(observed)))
    with blas_threads(1):
        for means in controls.means(expression):
            total += means.sum(axis=0)
            at_least += (means >= observed).sum(axis=0, dtype=np.int16)
            at_most += (means <= observed).sum(axis=0, dtype=np.int16)
    table = pd.DataFrame({"trail_mean": observed.astype(float), "control_mean": np.nan, "descriptive_p": np.nan})
    if n_sets := len(controls.draws):
        table = table.assign(control_mean=total / n_sets, descriptive_p=two_sided(at_least, at_most, n_sets))
    return table.assign(
        fold_change=table["trail_mean"] / table["control_mean"],
        descriptive_adjusted_p=benjamini_hochberg(table["descriptive_p"]),
    )


def up_genes(genes: pd.DataFrame) -> dict[str, pd.Series]:
    """By basis, the distinct symbols that are up, in capitals; a basis with none is left out."""
    up = {basis: genes["symbol"][genes[column] == "up"] for basis, column in CHANGE_COLUMNS.items()}
    return {basis: symbols.str.upper().drop_duplicates() for basis, symbols in up.items() if len(symbols)}


def empty_table(columns: list[str], reason: str | None) -> pd.DataFrame:
    table = pd.DataFrame(columns=columns)
    table.attrs["reason"] = reason
    return table


def _change(up: pd.Series, down: pd.Series) -> np.ndarray:
    return np.select([up, down], ["up", "down"], "none")
