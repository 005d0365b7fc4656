"""The logistic regression that predicts from a cell's genes whether it lies next to another type."""

import numpy as np
import sklearn
from scipy import sparse
from sklearn.cluster import BisectingKMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, precision_score
from sklearn.model_selection import permutation_test_score

from cellwake.numerics.counts import with_values
from cellwake.numerics.expression import gene_moments

type Design = np.ndarray | sparse.csr_matrix

_FOLDS = 5
_PERMUTATIONS = 30
_MIN_DENSITY = 0.08  # measured: below it the solver is quicker on sparse rows, though it takes more steps


def z_scored(expression: sparse.csr_matrix) -> Design:
    """Genes at variance 1, and a constant gene at 0.

    A very sparse matrix is not centred. That moves only the intercept, which is not penalised.
    """
    n_cells, n_genes = expression.shape
    mean, variance = gene_moments(expression)
    varies = variance > 1e-6 * mean**2  # squares are rounded to float32
    scale = (varies / np.sqrt(np.where(varies, variance, 1))).astype(np.float32)
    if expression.nnz < _MIN_DENSITY * n_cells * n_genes:
        return with_values(expression, expression.data * scale[expression.indices])
    design = expression.toarray()
    design -= mean.astype(np.float32)
    design *= scale
    return design


def capped(proximal: np.ndarray, order: np.ndarray, per_class: int) -> np.ndarray:
    """Rows of the first `per_class` cells of each class, taken in `order`."""
    in_order = proximal[order]
    return np.sort(np.concatenate([order[in_order][:per_class], order[~in_order][:per_class]]))


def coefficients(design: Design, proximal: np.ndarray) -> np.ndarray:
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return _model().fit(design, proximal).coef_[0].astype(np.float64)


def cross_validated_precision(design: Design, proximal: np.ndarray, xy: np.ndarray, seed: int) -> tuple[float, float]:
    """Mean precision over spatial folds, and its p-value from shuffled classes; NaN if a fold has one class."""
    fold = BisectingKMeans(_FOLDS, random_state=seed).fit_predict(xy)
    if any(len(np.unique(proximal[fold == held_out])) < 2 for held_out in range(_FOLDS)):
        return np.nan, np.nan
    splits = [(np.flatnonzero(fold != held_out), np.flatnonzero(fold == held_out)) for held_out in range(_FOLDS)]
    scoring = make_scorer(precision_score, zero_division=0)
    precision, _, p_value = permutation_test_score(
        _model(), design, proximal, cv=splits, n_permutations=_PERMUTATIONS, scoring=scoring, random_state=seed
    )
    return precision, p_value


def _model() -> LogisticRegression:
    return LogisticRegression(max_iter=500, class_weight="balanced")
