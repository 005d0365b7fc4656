"""`unmix_counts`: from a section and its RCTD fit to corrected counts and labels."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import centroids, has_spots, require_neighbors
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import as_counts, cell_sums, gene_sums, round_unbiased
from cellwake.numerics.names import name_keys
from cellwake.numerics.neighbors import scattered_squares
from cellwake.own_types.fit import fit_for
from cellwake.parallel import blas_threads
from cellwake.rctd.result import RctdFit
from cellwake.spillover.corrected import corrected_copy
from cellwake.spillover.postprocess import aligned, full_weights, given_labels
from cellwake.spillover.settings import NEIGHBOR_UM
from cellwake.unmix.calibration import calibrated
from cellwake.unmix.learning import Start, Unmixing
from cellwake.unmix.profiles import reference_prior
from cellwake.unmix.reassign import return_to_senders
from cellwake.unmix.settings import UnmixSettings
from cellwake.unmix.tissue import Geometry

_PATCH_UM = 150.0  # most cells of a patch have all their neighbours in it
# A cell outside the patches needs its neighbours corrected first. Taking turns, cells see that sooner.
_SWEEPS_AFTER_PATCHES, _TURNS_PER_SWEEP = 2, 4
_LEAST_LEARNED_PER_TYPE = 100  # cells; enough for one profile
_FALL_OFF_BIN_UM = 2.0
_MAX_MEAN_COUNTS = 20_000  # the kernel takes a step per count


@options_of(UnmixSettings)
@shows_progress("Unmixing")
@blas_threads(1)
def unmix_counts(
    cells: AnnData,
    fit: RctdFit | None = None,
    *,
    labels: str | pd.Series | None = None,
    layer: str | None = None,
    keep_raw: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> AnnData:
    """Remove from each cell what leaked in from cells of other types, and label it anew.

    Parameters
    ----------
    cells
        The counts that were fitted, with centroids in microns. They may be fractional.
    fit
        A fit of exactly these cells, in any mode. Cells that it rejected or skipped are corrected too.
        With neither a fit nor labels, the section's own clusters are the types.
    labels
        Own cell types, which stay as they are: a column of `obs`, or labels by cell id. Some may be missing.
    layer
        The layer with the raw counts, if they are not in `X`.
    keep_raw
        False leaves out the layer of raw counts.
    overwrite
        Replace columns of `cells` that have the names of the new ones. By default yours stay, and the new ones get
        the suffix `_unmixed`.

    Returns
    -------
    AnnData
        A copy of every cell and gene, in input order: corrected counts in `X`, raw ones in `layers["counts"]`. Other
        layers, columns, embeddings and graphs are kept. `obs` gains `cell_type`, its `type_probability`, the
        `foreign_share` of the raw counts, and `unmixed_counts`. `obsm["type_probabilities"]` has a column per type.
        `uns["unmix"]` holds what was learned: `profiles` (states × genes), `states`, `types`, `fall_off`, and the
        section's figures.
    """
    chosen = UnmixSettings.parse(settings)
    if has_spots(cells):
        raise NotApplicable("Spillover is between single cells, and this section has spots.")
    require_neighbors(cells, NEIGHBOR_UM)
    given, cells = cells, with_raw_counts(cells, layer)
    fit = fit_for(cells, fit, labels)
    types = fit.profiles.index.rename(None)
    raw, xy = as_counts(cells.X), centroids(cells)
    start = _start_from(fit, cells, raw)
    raw_totals, _ = cell_sums(raw)
    if raw_totals.mean() > _MAX_MEAN_COUNTS:
        raise NotApplicable(
            f"Its cells have {raw_totals.mean():,.0f} counts on average, and unmixing takes at most "
            f"{_MAX_MEAN_COUNTS:,}. Check that these are unscaled counts of single cells."
        )
    tissue = Geometry.of(raw, xy, cells.obs_names, chosen.n_neighbors, chosen.radius_um)

    calls, is_given = start.calls, start.is_given
    unmixing = Unmixing(raw, tissue, start)
    sample = _learning_sample(xy, cells.obs_names, calls, chosen)
    unmixing.learn(sample, chosen.max_states, chosen.seed)
    if len(sample) == cells.n_obs:
        unmixing.sweep(np.arange(cells.n_obs))
    else:
        turns = name_keys(cells.obs_names, chosen.seed) % _TURNS_PER_SWEEP
        for turn in range(_SWEEPS_AFTER_PATCHES * _TURNS_PER_SWEEP):
            unmixing.sweep(np.flatnonzero(turns == turn % _TURNS_PER_SWEEP))
    model, beliefs, fall_off, shares = unmixing.model, unmixing.beliefs, unmixing.fall_off, unmixing.from_neighbors
    del unmixing, start  # they hold a second copy of the counts and weights

    values = beliefs.kept
    if chosen.reassign:
        values = return_to_senders(tissue.rows, cells.n_vars, values, beliefs.totals, tissue.neighbors, shares)
    unmixed = sparse.csr_matrix((values, raw.indices.copy(), raw.indptr.copy()), shape=raw.shape)
    if chosen.whole_numbers:
        unmixed = round_unbiased(unmixed, cells.obs_names, cells.var_names, chosen.seed)

    foreign_share = 1 - beliefs.totals.sum() / raw_totals.sum()
    codes, probabilities = beliefs.types.argmax(axis=1), calibrated(beliefs.types, model.prevalence, foreign_share)
    probabilities[is_given] = beliefs.types[is_given]
    record = {
        "settings": chosen.model_dump(),
        "states": _describe_states(types[model.type_of], beliefs.state),
        "types": _census(types, calls, codes),
        "profiles": model.profiles,
        "fall_off": _tabulate(fall_off.exposure(tissue, sample, beliefs.totals), tissue, sample),
        "hidden_rate": model.hidden_rate,
        "foreign_counts_share": foreign_share,
        "relabelled_cells": int(((codes != calls) & (calls >= 0)).sum()),
    }
    additions = {
        "obs": {
            "cell_type": pd.Categorical.from_codes(codes, types),
            "type_probability": np.minimum(probabilities.max(axis=1), 1),
            "foreign_share": np.maximum(raw_totals - beliefs.totals, 0) / np.where(raw_totals > 0, raw_totals, 1),
            "unmixed_counts": cell_sums(unmixed)[0],
        },
        "obsm": {"type_probabilities": probabilities},
        "layers": {"counts": raw.copy()} if keep_raw else {},
        "uns": {"unmix": record},
    }
    return corrected_copy(given, unmixed, "unmixed", additions, overwrite=overwrite)


def _start_from(fit: RctdFit, cells: AnnData, raw: sparse.csr_matrix) -> Start:
    """A cell that RCTD did not fit starts with equal weights."""
    types = fit.profiles.index
    table = aligned(fit.calls, cells, "fit")
    calls, is_given = pd.Categorical(table["first_type"], types).codes.astype(np.int64), given_labels(table)
    if len(absent := pd.Index(fit.fit_genes).difference(cells.var_names)):
        raise InputError(f"The fit used genes that the section lacks ({name_some(absent)}). Fit these counts again.")
    weights = full_weights(fit, cells.obs_names).astype(np.float32, order="C") + np.float32(1e-9)
    weights[is_given] = np.arange(len(types)) == calls[is_given, None]
    return Start(
        prior=reference_prior(fit, cells.var_names, gene_sums(raw, np.ones(cells.n_obs, bool))),
        class_of=pd.factorize(fit.classes[types])[0],
        weights=weights / weights.sum(axis=1, keepdims=True),
        calls=calls,
        is_given=is_given,
    )


def _learning_sample(xy: np.ndarray, ids: pd.Index, calls: np.ndarray, settings: UnmixSettings) -> np.ndarray:
    """Patches, and some cells of every type, however rare. Their order does not depend on the input's."""
    order = np.argsort(name_keys(ids, settings.seed))
    rank_in_type = pd.Series(calls[order]).groupby(calls[order]).cumcount().to_numpy()
    in_patch = scattered_squares(xy, settings.learning_cells, _PATCH_UM, settings.seed) >= 0
    return order[in_patch[order] | (rank_in_type < _LEAST_LEARNED_PER_TYPE)]


def _census(types: pd.Index, calls: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    before, after = (np.bincount(codes[codes >= 0], minlength=len(types)) for codes in (calls, labels))
    return pd.DataFrame({"cells_before": before, "cells": after}, types.astype(str))


def _describe_states(types: pd.Index, of_cell: np.ndarray) -> pd.DataFrame:
    states = pd.DataFrame({"cell_type": pd.Categorical(types), "cells": np.bincount(of_cell, minlength=len(types))})
    return states.rename(index=str)


def _tabulate(exposure: np.ndarray, tissue: Geometry, cells: np.ndarray) -> pd.DataFrame:
    """The mean exposure of the pairs of neighbours at each distance."""
    present = tissue.neighbors[cells] >= 0
    distance_um = (tissue.distances_um[cells][present] // _FALL_OFF_BIN_UM + 0.5) * _FALL_OFF_BIN_UM
    pairs = pd.DataFrame({"distance_um": distance_um, "exposure": exposure[present]})
    return pairs.groupby("distance_um")["exposure"].agg(exposure="mean", pairs="size").reset_index().rename(index=str)
