"""`fit_rctd`: validate, run the kernels and label their results."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import has_spots
from cellwake.errors import InputError, warn
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.numerics.names import draw_by_name
from cellwake.parallel import blas_threads
from cellwake.rctd.decompose import FullFit, decompose_doublets, decompose_full, decompose_multi
from cellwake.rctd.fitness import describe_alike, type_separation, unexplained_shares
from cellwake.rctd.modes import CANDIDATE_WEIGHT, SPOT_CLASSES, Margins
from cellwake.rctd.prepare import Prepared, prepare
from cellwake.rctd.result import STATUSES, RctdFit, Status
from cellwake.rctd.settings import RctdSettings
from cellwake.rctd.sigma import SIGMA_CELLS, choose_sigma
from cellwake.rctd.suitability import SAMPLED_CELLS, require_suitable
from cellwake.reference.profiles import Profiles, build_profiles, profiles_from_means

_NULLABLE = {"b": "boolean", "i": "Int16"}


@options_of(RctdSettings)
@shows_progress("Fitting RCTD")
@blas_threads(1)
def fit_rctd(
    cells: AnnData,
    reference: AnnData | pd.DataFrame | Profiles,
    *,
    labels: str = "cell_type",
    classes: str | Mapping[str, str] | None = None,
    totals: str | None = None,
    layer: str | None = None,
    keep_pair_scores: bool = False,
    **settings: Any,
) -> RctdFit:
    """Decompose each cell or spot into the types of a reference, by RCTD (Cable et al. 2022).

    Parameters
    ----------
    cells
        Raw counts, cells × genes.
    reference
        Single cells with raw counts, or a types × genes table of mean expression, or the result of
        `build_profiles`, which has the settings for filtering reference cells.
    labels
        The reference's column of cell types.
    classes
        A column of broader labels, or a mapping from type to class. Give one where subtypes are alike:
        a cell that is torn between two types of one class is then not rejected.
    totals
        A column of `cells.obs` to use in place of row sums.
    layer
        The matrix of `cells` that holds the raw counts. Default: the first that does, from `layers["counts"]` on.
    keep_pair_scores
        Also return the score of every pair of candidates, which takes cells × types² of memory.

    Returns
    -------
    RctdFit
        `types` has each cell's type, `calls` the evidence for it, and `proportions` the types' shares of each spot.
    """
    cells = with_raw_counts(cells, layer)
    chosen = RctdSettings.parse(settings).resolved(has_spots(cells))
    assert chosen.mode and chosen.preset
    if isinstance(reference, AnnData):
        reference = build_profiles(reference, cells.var, labels=labels, classes=classes, preset=chosen.preset)
    elif isinstance(reference, pd.DataFrame) and not isinstance(classes, str):
        reference = profiles_from_means(reference, cells.var, classes)
    elif classes is not None:
        raise InputError("Give classes as a mapping with a table of means, and not at all with Profiles.")

    prepared = prepare(cells, reference.means, chosen, totals)
    if chosen.check_reference:
        _judge_reference(prepared, cells, reference.means.index)
    sigma, settled = _sigma(prepared, cells.obs_names, chosen)
    problem = prepared.problem._replace(loss=prepared.likelihood.table(sigma))
    status, rows = prepared.status.copy(), np.flatnonzero(prepared.status == Status.FITTED)
    full = decompose_full(problem, rows)
    if chosen.mode != "doublet":
        typed = (full.weights > (CANDIDATE_WEIGHT if chosen.mode == "multi" else 0)).any(axis=1)
        status[rows[~typed]] = Status.NO_TYPE
        rows, full = rows[typed], FullFit(*(values[typed] for values in full))
    weights, converged = full.weights, full.converged

    ids, types = cells.obs_names[rows].rename("cell_id"), reference.means.index
    margins = Margins(float(chosen.tie_margin), float(chosen.doublet_margin))
    tables: dict[str, pd.DataFrame] = {}
    if chosen.mode == "doublet":
        class_codes = pd.factorize(reference.classes)[0]
        doublets = decompose_doublets(problem, rows, weights, class_codes, margins, keep_pair_scores)
        columns = _label_doublets(doublets.calls, types)
        converged &= doublets.calls["converged"]
        tables["singlet_scores"] = pd.DataFrame(doublets.singlet_scores, ids, types)
        if doublets.pair_scores is not None:
            tables["pair_scores"] = _label_pairs(doublets.pair_scores, ids, types)
    elif chosen.mode == "multi":
        picked = decompose_multi(problem, rows, weights, margins, chosen.max_types)
        tables["multi"] = _label_multi(picked, ids, types)
        columns = _describe_multi(picked, types)
    else:
        columns = {
            "first_type": pd.Categorical.from_codes(weights.argmax(axis=1), types),
            "first_weight": weights.max(axis=1) / weights.sum(axis=1),
        }
    columns |= {
        "rctd_candidates": (weights > CANDIDATE_WEIGHT).sum(axis=1),
        "full_score": full.scores,
        "unexplained_share": unexplained_shares(prepared, rows, weights),
        "converged": converged,
    }
    separation = type_separation(prepared, sigma, chosen.tie_margin)
    if message := describe_alike(separation):
        warn(message)

    return RctdFit(
        mode=chosen.mode,
        calls=_for_every_cell(columns, rows, status, cells.obs_names),
        raw_weights=pd.DataFrame(weights, ids, types),
        profiles=reference.means,
        classes=reference.classes,
        normalised_profiles=prepared.normalised_profiles,
        fit_genes=prepared.fit_genes,
        bulk_proportions=prepared.bulk_proportions,
        sigma=sigma,
        sigma_settled=settled,
        capped_counts=prepared.capped_counts,
        separation=separation,
        **tables,
    )


def _judge_reference(prepared: Prepared, cells: AnnData, types: pd.Index) -> None:
    usable = np.flatnonzero(prepared.status == Status.FITTED)
    drawn = usable[draw_by_name(cells.obs_names[usable], SAMPLED_CELLS)]
    require_suitable(cells.X[drawn][:, prepared.shared.positions], pd.DataFrame(prepared.shared.means, types))


def _sigma(prepared: Prepared, ids: pd.Index, settings: RctdSettings) -> tuple[float, bool]:
    if settings.sigma is not None:
        return settings.sigma, True
    deep = np.flatnonzero(
        (prepared.status == Status.FITTED) & (prepared.problem.totals > settings.min_counts_for_sigma)
    )
    if not len(deep):
        raise InputError(
            f"No cell has over {settings.min_counts_for_sigma} counts, so σ cannot be chosen. "
            "Lower min_counts_for_sigma, or set sigma."
        )
    drawn = deep[draw_by_name(ids[deep], SIGMA_CELLS, settings.seed)]
    sigma, settled = choose_sigma(prepared.problem, prepared.likelihood, drawn, settings.sigma_rounds)
    if not settled:
        warn(
            f"Cell typing's estimate of the noise, σ, was still moving at {sigma} after {settings.sigma_rounds} "
            "rounds. Raise the setting rctd.sigma_rounds to let it settle."
        )
    return sigma, settled


def _label_doublets(calls: np.ndarray, types: pd.Index) -> dict[str, Any]:
    return {name: calls[name] for name in calls.dtype.names or ()} | {
        "spot_class": pd.Categorical.from_codes(calls["spot_class"], SPOT_CLASSES),
        "first_type": pd.Categorical.from_codes(calls["first_type"], types),
        "second_type": pd.Categorical.from_codes(calls["second_type"], types),
    }


def _label_pairs(scores: np.ndarray, ids: pd.Index, types: pd.Index) -> pd.DataFrame:
    cell, a, b = np.nonzero(np.triu(~np.isnan(scores), 1))
    return pd.DataFrame({"type_a": types[a], "type_b": types[b], "score": scores[cell, a, b]}, ids[cell])


def _label_multi(picked: np.ndarray, ids: pd.Index, types: pd.Index) -> pd.DataFrame:
    cell, place = np.nonzero(picked["cell_type"] >= 0)
    table = pd.DataFrame(picked[cell, place], ids[cell])
    return table.assign(cell_type=pd.Categorical.from_codes(table["cell_type"], types), rank=place + 1)


def _describe_multi(picked: np.ndarray, types: pd.Index) -> dict[str, Any]:
    n_types = (picked["cell_type"] >= 0).sum(axis=1)
    each = np.arange(len(picked))
    heaviest = picked[each, picked["weight"].argmax(axis=1)]
    return {
        "first_type": pd.Categorical.from_codes(heaviest["cell_type"], types),
        "first_weight": heaviest["weight"],
        "n_types": n_types,
        "min_score": picked["score"][each, n_types - 1],
    }


def _for_every_cell(columns: dict[str, Any], rows: np.ndarray, status: np.ndarray, ids: pd.Index) -> pd.DataFrame:
    fitted = pd.DataFrame(columns, index=rows)
    fitted = fitted.astype({name: _NULLABLE[t.kind] for name, t in fitted.dtypes.items() if t.kind in _NULLABLE})
    calls = fitted.reindex(range(len(ids))).set_axis(ids.rename("cell_id"))
    calls.insert(0, "status", pd.Categorical.from_codes(status, STATUSES))
    return calls
