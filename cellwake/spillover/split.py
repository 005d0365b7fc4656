"""`split_counts`: SPLIT on an RCTD fit, in all its modes."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.errors import InputError
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import as_counts, cell_sums, round_unbiased
from cellwake.numerics.neighbors import nearest_others
from cellwake.own_types.fit import fit_for
from cellwake.parallel import blas_threads
from cellwake.rctd.result import RctdFit
from cellwake.spillover import purify
from cellwake.spillover.corrected import corrected_copy
from cellwake.spillover.missing_genes import learn_profiles
from cellwake.spillover.neighborhoods import Neighborhoods, neighborhood_composition
from cellwake.spillover.postprocess import aligned, codes, full_weights, given_labels, postprocess
from cellwake.spillover.reassign import reassign_removed
from cellwake.spillover.settings import NeighborhoodSettings, SplitSettings
from cellwake.spillover.shift import expression_space, find_swaps, swap_types


@options_of(SplitSettings, NeighborhoodSettings)
@shows_progress("Purifying with SPLIT")
@blas_threads()
def split_counts(
    cells: AnnData,
    fit: RctdFit | None = None,
    *,
    labels: str | pd.Series | None = None,
    layer: str | None = None,
    neighborhoods: Neighborhoods | None = None,
    embedding: np.ndarray | None = None,
    keep_raw: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> AnnData:
    """Remove from each cell the counts that its other types explain, by SPLIT (Bilous et al. 2026).

    Parameters
    ----------
    cells
        The counts that were fitted. They may be fractional.
    fit
        A doublet-mode fit of exactly these cells. With no labels either, the section's clusters are the types.
    labels
        Own cell types, which stay as they are, in `first_type`: a column of `obs`, or labels by cell id.
        Some may be missing.
    layer
        The layer with the raw counts, if they are not in `X`.
    neighborhoods
        From `neighborhood_composition`, to save computing them again.
    embedding
        Cells × components in which the shift finds similar cells; by default, of the raw counts.
    keep_raw
        False leaves out the layer of raw counts, which takes as much memory as `X`.
    overwrite
        Replace columns of `cells` that have the names of the new ones. By default yours stay, and the new ones get
        the suffix `_split`.

    Returns
    -------
    AnnData
        A copy of the cells that have a call and are not rejects, in input order: purified counts in `X`, raw ones in
        `layers["counts"]`, calls in `obs`. Other layers, columns, embeddings and graphs are kept.
        `uns["split"]["removed"]` lists the other cells, with the reason. Genes that the reference lacks are false in
        `var["in_reference"]`. They are purified with profiles learned from these cells, and true in
        `var["profile_learned"]`.
    """
    around = {name: settings.pop(name) for name in NeighborhoodSettings.model_fields if name in settings}
    chosen = SplitSettings.parse(settings)
    if neighborhoods is not None and labels is not None:
        raise InputError("The neighborhoods were made without these labels. Leave them out.")
    given, cells = cells, with_raw_counts(cells, layer)
    fit = fit_for(cells, fit, labels)
    if neighborhoods is None and (chosen.mode == "score" or chosen.reassign != "none"):
        neighborhoods = neighborhood_composition(cells, fit, **around)
    elif neighborhoods is not None and (around or not neighborhoods.cells.index.equals(cells.obs_names)):
        raise InputError("The neighborhoods are of other cells or settings. Leave them out, or compute them anew.")
    if neighborhoods is None:
        table = postprocess(cells, fit, NeighborhoodSettings.parse(around).min_weight)
    else:
        aligned(fit.calls, cells, "fit")
        table = neighborhoods.cells

    weights, own = _weight_rows(table, fit), codes(table["first_type"])
    mixed = (weights > 0).sum(axis=1) > 1
    actions = np.where(mixed & _selected(table, chosen), purify.OWN_SHARE, purify.KEEP)
    if chosen.shift:
        space = expression_space(cells) if embedding is None else np.asarray(embedding, np.float64)
        if len(space) != cells.n_obs:
            raise InputError(f"The embedding has {len(space):,} rows. Give one for each of {cells.n_obs:,} cells.")
        swapped = find_swaps(table, nearest_others(space, table.index, chosen.shift_neighbors))
        swapped &= ~given_labels(aligned(fit.calls, cells, "fit"))
        table = swap_types(table, swapped)
        actions[swapped & mixed] = purify.THE_REST if chosen.shift_share == "rest" else purify.OWN_SHARE
        if chosen.shift_share == "second":
            own = codes(table["first_type"])

    kept = (table["spot_class"].notna() & (table["spot_class"] != "reject")).to_numpy()
    counts = as_counts(cells.X)
    by_gene = purify.profiles_by_gene(fit.profiles.loc[fit.raw_weights.columns], cells.var_names)
    in_reference = ~np.isnan(by_gene[:, 0])
    if not in_reference.all():
        # The weights of all types: a pair's would credit the cell's own type with what a third one leaked in.
        by_gene[~in_reference] = learn_profiles(counts, full_weights(fit, table.index) * kept[:, None], by_gene)
    if chosen.strict:
        by_gene[in_reference] = purify.without_weak_profiles(by_gene[in_reference])
    zero_expression = "drop" if chosen.strict else chosen.zero_expression
    weights = weights[kept]

    def shares(removed: bool = False) -> sparse.csr_matrix:
        return purify.apply_shares(counts[kept], weights, own[kept], actions[kept], by_gene, zero_expression, removed)

    purified = shares()

    status = pd.Categorical.from_codes((actions[kept] != purify.KEEP).astype(np.int8), purify.STATUSES)
    calls = table[kept].assign(purification_status=status)
    raw_totals = cell_sums(counts)[0][kept]
    if chosen.reassign != "none":
        assert neighborhoods is not None
        new_row = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        claims = raw_totals if chosen.reassign == "count_proportional" else np.ones(len(calls))
        first, second = codes(calls["first_type"]), codes(calls["second_type"])
        neighbors = new_row[neighborhoods.neighbors[kept]]
        purified = reassign_removed(purified, shares(removed=True), neighbors, first, second, claims, chosen.self_keep)
    if chosen.whole_numbers:
        purified = round_unbiased(purified, calls.index, cells.var_names, chosen.seed)
    calls["purified_counts"], _ = cell_sums(purified)

    reasons = np.where(table["spot_class"][~kept].isna(), "not_fitted", "reject")
    record = {
        "settings": chosen.model_dump(),
        "raw_counts": raw_totals.sum(),
        "lost_counts": raw_totals.sum() - calls["purified_counts"].sum(),
        "removed": pd.DataFrame({"reason": pd.Categorical(reasons)}, table.index[~kept]),
    }
    additions = {
        "obs": {name: column.array for name, column in calls.items()},
        "var": {"in_reference": in_reference, "profile_learned": ~in_reference & ~np.isnan(by_gene[:, 0])},
        "layers": {"counts": counts[kept]} if keep_raw else {},
        "uns": {"split": record},
    }
    fitted = aligned(fit.calls, cells, "fit")
    return corrected_copy(given, purified, "split", additions, kept=kept, overwrite=overwrite, calls=fitted)


def _weight_rows(table: pd.DataFrame, fit: RctdFit) -> np.ndarray:
    """Cells × types: the pair's weights, or all weights where the second type is uncertain."""
    weights = np.zeros((len(table), fit.raw_weights.shape[1]))
    for rank in ("first", "second"):
        types = codes(table[f"{rank}_type"])
        typed = np.flatnonzero(types >= 0)
        weights[typed, types[typed]] = np.maximum(table[f"{rank}_weight"].to_numpy()[typed], 0)
    uncertain = (table["spot_class"] == "doublet_uncertain").to_numpy()
    weights[uncertain] = full_weights(fit, table.index[uncertain])
    return weights


def _selected(table: pd.DataFrame, settings: SplitSettings) -> np.ndarray:
    if settings.mode == "score":
        selected = (table["spot_class"] == "doublet_uncertain") | (table[settings.score] > settings.threshold)
    elif settings.mode == "spot_class":
        selected = table["spot_class"] != "singlet"
    else:
        selected = table["second_type"].notna()
    return selected.to_numpy()
