"""`score_corrections`: every correction of a section, by the same code and on the same cells."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.labels import labels_by_cell
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import has_spots, require_neighbors, require_unique_ids
from cellwake.errors import InputError, NotApplicable, name_some, warn
from cellwake.evaluation import sensitivity
from cellwake.evaluation.corrections import Correction
from cellwake.evaluation.labels import merged
from cellwake.evaluation.leakage import LeakageGauge
from cellwake.evaluation.metrics import METRICS
from cellwake.evaluation.patches import Patches
from cellwake.evaluation.pooling import stacked
from cellwake.evaluation.settings import RAW, SpecificitySettings
from cellwake.evaluation.specificity import SpecificityTests
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import cell_sums
from cellwake.qc.filters import filter_cells
from cellwake.spillover.settings import NEIGHBOR_UM


@prints_briefly
@dataclass(frozen=True)
class Scores:
    """Long tables with a `correction` column, as in the views of the same names."""

    method_scores: pd.DataFrame
    contamination: pd.DataFrame
    proximity_genes: pd.DataFrame
    proximity_gsea: pd.DataFrame
    composition: pd.DataFrame
    pseudobulk: pd.DataFrame

    @classmethod
    def joined(cls, parts: Iterable[Scores]) -> Scores:
        parts = list(parts)
        return cls(*(stacked([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@options_of(SpecificitySettings)
@shows_progress("Scoring corrections")
def score_corrections(
    cells: AnnData,
    corrections: Iterable[Correction] = (),
    *,
    labels: str | pd.Series,
    layer: str | None = None,
    reference: pd.DataFrame | None = None,
    malignant: Collection[str] = (),
    gene_sets: Mapping[str, Collection[str]] | None = None,
    qc: Mapping[str, int] | None = None,
    max_cells: int | None = None,
    **settings: Any,
) -> Scores:
    """Score the raw counts and each correction of a section, by the same code and on the same cells.

    Parameters
    ----------
    cells
        The section.
    corrections
        Each a `Correction`: a name and its counts.
    labels
        A column of `obs`, or labels by cell id. Unlabelled cells count only in the overall sensitivity.
    layer
        The layer with the raw counts. By default they are found.
    reference
        From `reference_pseudobulk`, for the cosine.
    malignant
        The source types of GSEA, unless its settings name others.
    gene_sets
        Symbols by the set's name, for GSEA.
    qc
        Options of `filter_cells`. Each matrix is filtered again before its sensitivity is measured.
    max_cells
        Score only about this many cells, in squares scattered over the section. By default all are scored.

    Returns
    -------
    Scores
        Long tables as in the views of the same names. `method_scores` has the headline figures.
    """
    evidence: dict[str, Any] = {"reference": reference, "malignant": malignant, "gene_sets": gene_sets}
    baseline = Baseline(cells, labels, layer=layer, qc=qc, max_cells=max_cells, **evidence, **settings)
    return Scores.joined(map(baseline.score, chain([Correction(RAW, baseline.cells)], corrections)))


class Baseline:
    """All that is fixed on a section's raw counts: its cells, labels, neighbours and markers.

    It takes the arguments of `score_corrections`.
    """

    def __init__(
        self,
        cells: AnnData,
        labels: str | pd.Series,
        *,
        layer: str | None = None,
        reference: pd.DataFrame | None = None,
        malignant: Collection[str] = (),
        gene_sets: Mapping[str, Collection[str]] | None = None,
        qc: Mapping[str, int] | None = None,
        max_cells: int | None = None,
        **settings: Any,
    ) -> None:
        chosen = SpecificitySettings.parse(settings)
        if has_spots(cells) or not cells.n_obs:
            raise NotApplicable("Corrections are scored on single cells, and this section has none.")
        require_unique_ids(cells)
        cells, self._all_ids = with_raw_counts(cells, layer), cells.obs_names
        labels, near_and_far = merged(labels_by_cell(cells, labels)), _has_neighbors(cells)
        self._patches = patches = Patches.of(cells, labels, max_cells, chosen.radius_um, chosen.seed)
        if patches.share < 1:
            cells, labels = cells[patches.rows].copy(), labels.iloc[patches.rows]
        self.cells, self._labels = cells, labels
        """Those that are scored."""
        self._reference, self._qc = reference, qc or {}
        self._raw_totals, _ = cell_sums(cells.X)
        in_space = patches if near_and_far else None
        self._tests = SpecificityTests(cells, labels, in_space, chosen, malignant, gene_sets)
        self._gauge = LeakageGauge(cells.X, labels, in_space)

    def score(self, correction: Correction) -> Scores:
        cells, present, ids = self.cells, correction.kept_of(self.cells), correction.counts.obs_names
        if len(strangers := ids[self._all_ids.get_indexer(ids) < 0]):
            raise InputError(
                f"The correction '{correction.name}' has cells that the raw counts lack ({name_some(strangers)}). "
                "Give it the raw cells' ids, and no others."
            )
        counts = correction.counts_of(cells)
        specificity = self._tests.test(counts)

        own = AnnData(counts if present.all() else counts[present], cells.obs.loc[present, []], cells.var[[]])
        kept = filter_cells(own, layer="X", **self._qc).kept
        labels = self._labels.reindex(kept.obs_names)
        sums = sensitivity.pseudobulk(kept.X, labels, kept.var_names).reindex(columns=cells.var_names, fill_value=0.0)
        pseudobulk, cosine = sensitivity.beside_reference(sums, self._reference)
        if correction.labels is not None and kept.n_obs:
            labels = merged(labels_by_cell(kept, correction.labels))

        measures = (sensitivity.retention(kept, self._labels, self._raw_totals), self._gauge.measurer(counts))
        rows = [row for measure in measures for row in self._estimate(measure)]
        pairs = specificity.contamination.set_index("target_type").rename(columns={"score": "contamination_score"})
        averaged = (cosine.rename("pseudobulk_cosine"), pairs["contamination_score"], pairs["markers_raised"])
        rows += [row for values in averaged for row in _rows(_with_mean(values))]
        scores = pd.DataFrame(rows, columns=["metric", "cell_type", "value", "standard_error", "higher_is_better"])
        tables = (
            scores.assign(scored_share=self._patches.share),
            *specificity,
            sensitivity.composition(labels),
            pseudobulk,
        )
        for table in tables:
            table.insert(0, "correction", correction.name)
        return Scores(*tables)

    def _estimate(self, measure: Callable[[np.ndarray], pd.DataFrame]) -> list[tuple]:
        values = measure(np.ones(self.cells.n_obs, bool))
        if self._patches.share == 1:
            return _rows(values)
        # A number of cells is of the squares, and estimates nothing.
        return _rows(values, self._patches.standard_errors(measure).drop(columns="cells", errors="ignore"))


def _has_neighbors(cells: AnnData) -> bool:
    try:
        require_neighbors(cells, NEIGHBOR_UM)
    except NotApplicable as reason:
        warn(f"Leakage and proximity are not scored. {reason}")
        return False
    return True


def _with_mean(values: pd.Series) -> pd.DataFrame:
    """The mean for each type in the index, and in a last row the mean of all values."""
    values = values.astype(float)
    means = values.groupby(level=0).mean()
    return pd.DataFrame({values.name: [*means, values.mean()]}, pd.Index([*means.index, None], dtype=object))


def _rows(values: pd.DataFrame, errors: pd.DataFrame | None = None) -> list[tuple]:
    errors = values * np.nan if errors is None else errors.reindex(columns=values.columns)
    return [
        (metric, cell_type, float(value), float(error), METRICS[metric].higher_is_better)
        for metric in values
        for cell_type, value, error in zip(values.index, values[metric], errors[metric], strict=True)
        if pd.notna(value)
    ]
