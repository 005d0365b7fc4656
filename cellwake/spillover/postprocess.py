"""SPLIT's reading of an RCTD fit: which types each cell really holds."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import entr

from cellwake.contracts.sections import require_unique_ids
from cellwake.errors import InputError, name_some
from cellwake.numerics.counts import as_counts, cell_sums
from cellwake.numerics.names import is_in
from cellwake.rctd.modes import REJECT, SINGLET, SPOT_CLASSES
from cellwake.rctd.result import RctdFit

_NEEDED = ("spot_class", "first_type", "second_type", "first_weight", "second_weight")
_SINGLET_GAP_PER_GENE = 0.5


def codes(column: pd.Series) -> np.ndarray:
    """A categorical column's codes; -1 is missing."""
    return column.cat.codes.to_numpy(np.int64, copy=True)


def aligned(table: pd.DataFrame, cells: AnnData, what: str) -> pd.DataFrame:
    """A table of exactly these cells, in their order."""
    if table.index.equals(cells.obs_names):
        return table
    require_unique_ids(cells)
    if len(odd := cells.obs_names.symmetric_difference(table.index)):
        raise InputError(
            f"The {what} was made from other cells: {len(odd):,} ids are on one side only "
            f"({name_some(odd)}). Compute it on these cells."
        )
    return table.loc[cells.obs_names]


def full_weights(fit: RctdFit, ids: pd.Index) -> np.ndarray:
    """Cells × types raw weights, not negative, and 0 for a cell that was not fitted."""
    return np.maximum(fit.raw_weights.reindex(ids, fill_value=0).to_numpy(np.float64), 0)


def given_labels(calls: pd.DataFrame) -> np.ndarray:
    """Mask of the cells whose first type is the user's own label, which nothing may change."""
    return (calls["label_source"] == "own").to_numpy() if "label_source" in calls else np.zeros(len(calls), bool)


def postprocess(cells: AnnData, fit: RctdFit, min_weight: float = 0.05) -> pd.DataFrame:
    """The call of each cell once types at or below `min_weight` are discounted.

    A cell with no type left is rejected. One with a single type is a confident singlet of that type,
    with weight 1 and no second type. `spot_class_normalized` also calls a singlet where the second type
    gains little per detected gene; it steers nothing. A user's own label stays.
    """
    if missing := [name for name in _NEEDED if name not in fit.calls]:
        raise InputError(f"The fit lacks {name_some(missing)}. SPLIT needs a fit made with mode='doublet'.")
    calls, types = aligned(fit.calls, cells, "fit"), fit.raw_weights.columns
    weights = full_weights(fit, calls.index)
    spot_class = pd.Categorical(calls["spot_class"], SPOT_CLASSES).codes.copy()
    first, second = (pd.Categorical(calls[name], types).codes.astype(np.int64) for name in _NEEDED[1:3])
    first_weight, second_weight = (calls[name].to_numpy(np.float64, copy=True) for name in _NEEDED[3:])
    fitted, heaviest = spot_class >= 0, weights.argmax(axis=1)
    max_doublet_weight = np.maximum(first_weight, second_weight)

    n_candidates = (weights > min_weight).sum(axis=1)
    inferred = fitted & ~given_labels(calls)
    none, one = inferred & (n_candidates == 0), inferred & (n_candidates == 1)
    first[none], second[none], spot_class[none] = -1, -1, REJECT
    first_weight[none], second_weight[none] = np.nan, np.nan
    first[one], second[one], first_weight[one], second_weight[one] = heaviest[one], -1, 1, 0
    spot_class[one & (spot_class != REJECT)] = SINGLET

    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    table = pd.DataFrame(
        {
            "spot_class": pd.Categorical.from_codes(spot_class, SPOT_CLASSES),
            "first_type": pd.Categorical.from_codes(first, types),
            "second_type": pd.Categorical.from_codes(second, types),
            "first_weight": first_weight,
            "second_weight": second_weight,
            "n_candidates": pd.arrays.IntegerArray(n_candidates, ~fitted),
            "max_doublet_weight": max_doublet_weight,
            "max_weight_type": pd.Categorical.from_codes(np.where(fitted, heaviest, -1), types),
            "weights_entropy": np.where(fitted, entr(shares).sum(axis=1), np.nan),
        },
        index=cells.obs_names.rename("cell_id"),
    )
    if fit.singlet_scores is not None:
        scores = fit.singlet_scores.reindex(calls.index).to_numpy()
        best = np.where(fitted, np.where(np.isnan(scores), np.inf, scores).argmin(axis=1), -1)
        table["best_singlet_type"] = pd.Categorical.from_codes(best, types)
        score_diff = scores[np.arange(len(first)), first] - calls["min_score"].to_numpy(np.float64)
        table["score_diff"] = np.where(first >= 0, score_diff, np.nan)
        _, detected = cell_sums(as_counts(cells.X), is_in(cells.var_names, fit.normalised_profiles.columns))
        is_singlet = (spot_class > REJECT) & (score_diff < _SINGLET_GAP_PER_GENE * detected)
        table["spot_class_normalized"] = pd.Categorical.from_codes(
            np.where(is_singlet, SINGLET, spot_class), SPOT_CLASSES
        )
    return with_classes(table, fit.classes)


def with_classes(table: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
    """Add or refresh the classes of the first and second types."""
    of_type = pd.Categorical(classes[table["first_type"].cat.categories])
    first, second = (of_type.take(codes(table[name]), allow_fill=True) for name in _NEEDED[1:3])
    same = pd.arrays.BooleanArray(first.codes == second.codes, second.codes < 0)
    return table.assign(first_type_class=first, second_type_class=second, same_class=same)
