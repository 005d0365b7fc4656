"""The logistic model of a few markers: fitted once, saved as JSON, and applied to new data."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from pydantic import Field, NonNegativeFloat, model_validator
from scipy.special import expit

from cellwake.errors import InputError, NotApplicable, name_some, warn
from cellwake.io.files import require_small
from cellwake.markers.cells import Expression, Normalisation, unique_symbols
from cellwake.markers.classes import Classes, case_mask, require_markers, table_values
from cellwake.markers.cuts import Roc, best_cut, call_figures
from cellwake.markers.logistic import fit_logistic
from cellwake.markers.settings import Missing, PanelSettings
from cellwake.settings import Settings

_MAX_FILE_BYTES = 1 << 20


class Model(Settings):
    """score = 1 / (1 + exp(−(intercept + Σ coefficient · ln(1 + x)))). A row above the cutoff is a case.

    As in combiroc, the logarithm is also taken of values that are log-normalised already.
    """

    format: Literal[1] = 1
    intercept: float
    coefficients: dict[str, float] = Field(min_length=1)
    cutoff: float = Field(ge=0, le=1)
    medians: dict[str, NonNegativeFloat]
    """Of the training rows of both classes."""
    missing: Missing = "impute"
    """Whether a missing value is taken to be the median, or leaves its row without a score."""
    incomplete_rows: int = 0
    """Training rows with a missing value."""
    separated: bool = False
    """Whether the markers separate the training classes, so that a weak prior had to bound the coefficients."""
    normalisation: Normalisation = Field(default_factory=Normalisation)

    @model_validator(mode="after")
    def _has_every_median(self) -> Self:
        if self.medians.keys() != self.coefficients.keys():
            raise ValueError("medians and coefficients must name the same markers")
        return self

    @property
    def markers(self) -> list[str]:
        return list(self.coefficients)

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        require_small(Path(path), _MAX_FILE_BYTES)
        try:
            content = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise InputError(f"{path} is not JSON ({error}). Give a model that cellwake saved.") from None
        return cls.parse(content, str(path))

    def classify(self, data: Any, *, layer: str | None = None) -> pd.DataFrame:
        """Per row of a table or AnnData: the combi-`score`, the call `is_case`, and how many markers are `missing`."""
        values = self._values(data, layer)
        scores, missing = self.scores(values), np.isnan(values).sum(axis=0)
        _report_incomplete(int((missing > 0).sum()), self.missing)
        calls = (
            pd.arrays.BooleanArray(scores > self.cutoff, np.isnan(scores))
            if self.missing == "drop"
            else scores > self.cutoff
        )
        return pd.DataFrame({"score": scores, "is_case": calls, "missing": missing}, row_names(data))

    def evaluate(self, data: Any, is_case: Any, *, layer: str | None = None) -> dict[str, float]:
        """AUC with its interval, and at the model's own cutoff the counts, `se`, `sp`, `f1` and so on, as fractions."""
        return self.figures(self.roc(data, is_case, layer=layer))

    def roc(self, data: Any, is_case: Any, *, layer: str | None = None) -> Roc:
        scores, mask = self.classify(data, layer=layer)["score"].to_numpy(), case_mask(is_case, row_names(data))
        return Roc.of(scores[mask], scores[~mask])

    def figures(self, roc: Roc, control_weight: float = 1) -> dict[str, float]:
        tp, fp = roc.counts_above(self.cutoff)
        return call_figures(tp, fp, roc.cases, roc.controls, control_weight) | roc.auc_figures()

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Of markers × rows. The sum runs marker by marker, so that equal rows get equal scores, to the bit."""
        total = np.full(values.shape[1], self.intercept)
        for (name, coefficient), signal in zip(self.coefficients.items(), values, strict=True):
            if self.missing == "impute":
                signal = np.where(np.isnan(signal), self.medians[name], signal)
            total += coefficient * np.log1p(signal)
        return expit(total)

    def _values(self, data: Any, layer: str | None) -> np.ndarray:
        present = marker_names(data)
        if absent := [name for name in self.markers if name not in present]:
            raise InputError(
                f"The model needs {name_some(absent)}, which the data lack. "
                "Choose a panel again, among the markers that they have."
            )
        if not isinstance(data, AnnData):
            return table_values(data, self.markers)[1]
        expression = Expression.of(data, layer)
        trained, given = self.normalisation.genes_in_total, expression.normalisation.genes_in_total
        if trained and given and not 0.5 <= given / trained <= 2:
            warn(
                f"The model's cells were normalised over {trained:,} genes, and these over {given:,}, so its cutoff "
                "may not hold. Fit it again on the genes that both have."
            )
        return expression.values(self.markers)


def marker_names(data: Any) -> pd.Index:
    if isinstance(data, AnnData):
        return unique_symbols(data.var).union(data.var_names, sort=False)
    return pd.DataFrame(data).columns.map(str)


def row_names(data: Any) -> pd.Index:
    return data.obs_names if isinstance(data, AnnData) else pd.DataFrame(data).index


def fit_model(
    data: Any,
    is_case: Any,
    markers: Sequence[str],
    *,
    beta: float | None = None,
    missing: Missing = "impute",
    layer: str | None = None,
) -> Model:
    """Fit the logistic model of markers that you choose.

    Parameters
    ----------
    data
        Rows × markers; or AnnData of counts.
    is_case
        True or false for each row.
    markers
        The model's markers.
    beta
        Place the cutoff by F-beta (1 for F1). Default: by the Youden index.
    missing
        What the model does with a row that lacks a value: use the marker's training median, or drop the row.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    Model
        It can `classify` and `evaluate` new data, and `save` itself.
    """
    settings = PanelSettings.parse({"beta": beta, "missing": missing, "forced": markers})
    names, mask = list(dict.fromkeys(settings.forced)), case_mask(is_case, row_names(data))
    if not names:
        raise InputError("A model needs markers. Name one or more.")
    require_markers(names, marker_names(data))
    if isinstance(data, AnnData):
        expression = Expression.of(data, layer)
        values, normalisation = expression.values(names), expression.normalisation
    else:
        values, normalisation = table_values(data, names)[1], Normalisation()
    model = fit_classes(Classes(names, values[:, mask], values[:, ~mask]), settings, normalisation)
    report_fit(model)
    return model


def fit_classes(classes: Classes, settings: PanelSettings, normalisation: Normalisation) -> Model:
    values = np.concatenate([classes.cases, classes.controls], axis=1)
    unknown = np.isnan(values)
    if empty := [name for name, row in zip(classes.names, unknown, strict=True) if row.all()]:
        raise NotApplicable(f"{name_some(empty)} has no values. Exclude it.")
    incomplete = unknown.any(axis=0)
    medians = np.nanmedian(values, axis=1) if incomplete.any() else np.median(values, axis=1)
    is_case = np.arange(values.shape[1]) < classes.sizes[0]
    used = ~incomplete | (settings.missing == "impute")
    if not ((used & is_case).any() and (used & ~is_case).any()):
        raise NotApplicable(f"One class has no row with all of {name_some(classes.names)}. Impute missing values.")
    logs = np.log1p(np.where(unknown, medians[:, None], values))
    intercept, slopes, separated = fit_logistic(*(logs.compress(used & side, axis=1) for side in (is_case, ~is_case)))
    model = Model(
        intercept=intercept - np.log(classes.control_weight),  # back to the classes' true proportions
        coefficients=dict(zip(classes.names, slopes.tolist(), strict=True)),
        cutoff=0.5,
        medians=dict(zip(classes.names, medians.tolist(), strict=True)),
        missing=settings.missing,
        incomplete_rows=int(incomplete.sum()),
        separated=separated,
        normalisation=normalisation,
    )
    scores = model.scores(classes.cases), model.scores(classes.controls)
    cutoff = min(max(best_cut(*scores, settings.beta, classes.control_weight), 0.0), 1.0)
    return model.model_copy(update={"cutoff": cutoff})


def report_fit(model: Model) -> None:
    _report_incomplete(model.incomplete_rows, model.missing)
    if model.separated:
        warn(
            f"The classes are separated, wholly or in part, by {name_some(model.markers, 20)}. A weak prior keeps the "
            "coefficients finite: use the calls, but do not read the scores as probabilities."
        )


def _report_incomplete(n_rows: int, missing: Missing) -> None:
    if n_rows:
        fate = "the training median stands in" if missing == "impute" else "they are left out"
        warn(f"A marker's value is missing in {n_rows:,} of the rows: {fate}.")
