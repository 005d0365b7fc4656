"""Leakage left, foreign markers left and own markers lost: measures that need labels and positions, and no reference.

Leakage is the excess of a source type's markers in target cells that have a source cell among their
nearest, over the rate in target cells that have none. The idea is cellAdmix's. It favours a
correction that looks at neighbours, so foreign markers are counted too, wherever a cell lies.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.labels import labels_by_cell
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import require_neighbors
from cellwake.evaluation.corrections import Correction
from cellwake.evaluation.labels import merged
from cellwake.evaluation.patches import Patches
from cellwake.numerics.counts import as_counts, group_sums
from cellwake.numerics.neighbors import nearest_others
from cellwake.spillover.settings import NEIGHBOR_UM

_NEIGHBORS = 15
_MIN_CELLS = 50
_OWN_FOLD = 2  # an own marker's rate is over twice that of any other type
_FOREIGN_FOLD = 10  # a foreign one's is over ten times that of the target's unexposed cells
_SPECIFIC_FOLD = 3  # with no unexposed cells to compare, a gene is foreign to all but a type that leads by this much


def measure_leakage(
    cells: AnnData, corrected: AnnData, labels: str | pd.Series, *, layer: str | None = None
) -> tuple[float, float]:
    """Measure how much of the leakage between neighbours a correction leaves, and what it costs.

    Parameters
    ----------
    cells
        The section, with positions.
    corrected
        Corrected counts in `X`. A cell that it lacks keeps its raw counts.
    labels
        A column of `obs`, or labels by cell id.
    layer
        The layer with the raw counts. By default they are found.

    Returns
    -------
    tuple of float
        The share of the leakage that is left, and the share of own markers that is lost. Lower is better.
    """
    cells = with_raw_counts(cells, layer)
    require_neighbors(cells, NEIGHBOR_UM)
    overall = _overall(cells, corrected, labels, near_and_far=True)
    return overall["leakage_left"], overall["own_markers_lost"]


def foreign_markers_left(
    raw: AnnData, corrected: AnnData, labels: str | pd.Series, *, layer: str | None = None
) -> float:
    """Measure how much of other types' markers a correction leaves in the cells. It needs no positions.

    A type's markers have over three times the rate of any other type in the raw counts.

    Parameters
    ----------
    raw
        The section.
    corrected
        Corrected counts in `X`. A cell that it lacks keeps its raw counts.
    labels
        A column of `obs`, or labels by cell id.
    layer
        The layer with the raw counts. By default they are found.

    Returns
    -------
    float
        The share that stays. Lower is better; NaN without markers.
    """
    raw = with_raw_counts(raw, layer)
    return float(_overall(raw, corrected, labels, near_and_far=False)["foreign_markers_left"])


def _overall(cells: AnnData, corrected: AnnData, labels: str | pd.Series, near_and_far: bool) -> pd.Series:
    labels = merged(labels_by_cell(cells, labels))
    gauge = LeakageGauge(as_counts(cells.X), labels, Patches.of(cells, labels) if near_and_far else None)
    measure = gauge.measurer(Correction("corrected", corrected).counts_of(cells))
    return measure(np.ones(cells.n_obs, bool)).iloc[-1]


class _Amounts(NamedTuple):
    """Per cell, its counts: in all, of its type's markers, of other types', and of each source's foreign ones."""

    total: np.ndarray
    own: np.ndarray
    foreign: np.ndarray
    by_source: np.ndarray


class LeakageGauge:
    """Exposure and markers, fixed on the raw counts of the scored cells. Without `patches`, none is exposed."""

    def __init__(self, raw: sparse.csr_matrix, labels: pd.Series, patches: Patches | None) -> None:
        self._types, self._codes = labels.cat.categories, labels.cat.codes.to_numpy(np.int64)
        n_types, n_cells = len(self._types), len(self._codes)
        # A spare last row takes the unlabelled neighbours, and the padding.
        exposed = np.zeros((n_types + 1, n_cells), bool)
        if patches:
            around = patches.around_labels
            for neighbor in nearest_others(patches.around_xy, around.index, _NEIGHBORS)[patches.inner].T:
                exposed[np.append(around.cat.codes, -1)[neighbor], np.arange(n_cells)] = True
        self._exposed = exposed[:-1]

        def sizes(cells: np.ndarray) -> np.ndarray:
            return np.bincount(self._codes[cells] + 1, minlength=n_types + 1)[1:]

        fewest = np.array([np.minimum(sizes(mask), sizes(~mask)) for mask in self._exposed]).reshape(n_types, n_types)
        self._tested = (fewest >= _MIN_CELLS) & ~np.eye(n_types, dtype=bool)
        whole = group_sums(raw, self._codes, n_types)
        rates = _ratio(whole, whole.sum(axis=-1, keepdims=True), 0)
        self._own, self._specific = _markers(whole, _OWN_FOLD), _markers(whole, _SPECIFIC_FOLD)
        self._foreign = []
        """Per source: targets × genes, whether the gene is the source's marker and foreign to the target."""
        for source, is_exposed in enumerate(self._exposed):
            far = group_sums(raw, np.where(is_exposed, -1, self._codes), n_types)
            is_brighter = rates[source] > _FOREIGN_FOLD * _ratio(far, far.sum(axis=-1, keepdims=True), np.inf)
            self._foreign.append(self._tested[source, :, None] & (rates.argmax(axis=0) == source) & is_brighter)
        self._raw_amounts = self._amounts(raw)

    def measurer(self, counts: sparse.csr_matrix) -> Callable[[np.ndarray], pd.DataFrame]:
        """From a mask of the scored cells to a row per target type, and a last one for all. Unmeasured is missing."""
        before, after = self._raw_amounts, self._amounts(counts)

        def measure(cells: np.ndarray) -> pd.DataFrame:
            cells = np.flatnonzero(cells & (self._codes >= 0))
            is_of_type = (self._codes[cells] == np.arange(len(self._types))[:, None]).astype(np.float64)
            near = self._exposed[:, cells].T
            near_totals, far_totals = (is_of_type @ (side * before.total[cells, None]) for side in (near, ~near))
            scale = _ratio(near_totals, far_totals, 0)

            def excess(amounts: _Amounts) -> np.ndarray:
                in_near, in_far = (is_of_type @ (side * amounts.by_source[cells]) for side in (near, ~near))
                return _with_total(np.maximum(in_near - scale * in_far, 0).sum(axis=1))

            def summed(values: np.ndarray) -> np.ndarray:
                return _with_total(is_of_type @ values[cells])

            tested_totals = _with_total(is_of_type @ before.total[cells] * self._tested.any(axis=0))
            columns = {
                "leaked_share": _ratio(excess(after), tested_totals, np.nan),
                "leakage_left": _ratio(excess(after), excess(before), np.nan),
                "foreign_markers_left": _ratio(summed(after.foreign), summed(before.foreign), np.nan),
                "own_markers_lost": 1 - _ratio(summed(after.own), summed(before.own), np.nan),
            }
            return pd.DataFrame(columns, pd.Index([*self._types, None], dtype=object))

        return measure

    def _amounts(self, counts: sparse.csr_matrix) -> _Amounts:
        amounts = np.zeros((len(self._codes), 3 + len(self._types)))
        for target in range(len(self._types)):
            cells = self._codes == target
            of_others = self._specific.any(axis=0) & ~self._specific[target]
            kinds = [np.ones_like(of_others), self._own[target], of_others, *(of[target] for of in self._foreign)]
            amounts[cells] = (counts[cells] @ sparse.csr_matrix(np.column_stack(kinds), dtype=np.float64)).toarray()
        return _Amounts(amounts[:, 0], amounts[:, 1], amounts[:, 2], amounts[:, 3:])


def _markers(sums: np.ndarray, fold: float) -> np.ndarray:
    """Types × genes: whether the type's rate is over `fold` times that of any other."""
    rates = _ratio(sums, sums.sum(axis=-1, keepdims=True), 0)
    runner_up = np.sort(rates, axis=0)[-2] if len(rates) > 1 else np.inf
    return rates > fold * runner_up


def _with_total(values: np.ndarray) -> np.ndarray:
    return np.append(values, values.sum())


def _ratio(above: np.ndarray, below: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, otherwise, np.float64), where=below > 0)
