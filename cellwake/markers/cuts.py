"""Cutting a score in two: the ROC curve, its best cut, and how good the calls are."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor, nan
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cellwake.errors import NotApplicable
from cellwake.numerics.jit import hot_kernel, kernel

_Z_95 = 1.959963984540054


class Objective(NamedTuple):
    """What is maximised: (gain·TP − loss·FP) / (base + per_tp·TP + per_fp·FP), within limits on TP and FP.

    The Youden index and F-beta both have this form. It is one division of whole numbers, so equal indices are
    equal floats, and ties are exact.
    """

    gain: float
    loss: float
    base: float
    per_tp: float
    per_fp: float
    min_tp: int
    max_fp: int

    @classmethod
    @lru_cache(maxsize=64)  # every marker of a search has the same
    def of(
        cls,
        cases: int,
        controls: int,
        beta: float | None = None,
        control_weight: float = 1,
        min_se: float = 0,
        min_sp: float = 0,
    ) -> Objective:
        min_tp = ceil(Fraction(str(min_se)) * cases / 100)
        max_fp = floor((100 - Fraction(str(min_sp))) * controls / 100)
        if beta is None:
            return cls(float(controls), float(cases), float(cases * controls), 0.0, 0.0, min_tp, max_fp)
        return cls(1.0 + beta**2, 0.0, float(beta**2 * cases), 1.0, float(control_weight), min_tp, max_fp)


def merit(objective: Objective, tp: Any, fp: Any) -> Any:
    return (objective.gain * tp - objective.loss * fp) / (
        objective.base + objective.per_tp * tp + objective.per_fp * fp
    )


compiled_merit = kernel(merit)


def call_figures(tp: int, fp: int, cases: int, controls: int, control_weight: float = 1) -> dict[str, float]:
    """Counts, and fractions. Where controls were drawn more thinly than cases, each stands for `control_weight`."""
    fn, tn = cases - tp, controls - fp
    all_fp, all_tn = fp * control_weight, tn * control_weight
    shares = {
        "se": (tp, cases),
        "sp": (tn, controls),
        "youden": (tp * controls - fp * cases, cases * controls),
        "accuracy": (tp + all_tn, cases + all_fp + all_tn),
        "ppv": (tp, tp + all_fp),
        "npv": (all_tn, all_tn + fn),
        "f1": (2 * tp, tp + cases + all_fp),
    }
    counts = {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
    return counts | {name: part / whole if whole else nan for name, (part, whole) in shares.items()}


@dataclass(frozen=True)
class Roc:
    """A value above a cut is called a case. There is a cut above, between and below the distinct values."""

    values: np.ndarray
    """Distinct, in falling order."""
    tp: np.ndarray
    fp: np.ndarray
    """Per cut, from the highest down, as is `tp`."""

    @classmethod
    def of(cls, cases: Any, controls: Any) -> Self:
        """From the scores of the two classes, in any shape. Missing ones are left out."""
        return cls(*_curve(_ordered(cases), _ordered(controls)))

    @property
    def cases(self) -> int:
        return int(self.tp[-1])

    @property
    def controls(self) -> int:
        return int(self.fp[-1])

    @property
    def auc(self) -> float:
        """Pr(case > control) + Pr(tie) / 2."""
        return float(np.trapezoid(self.tp, self.fp)) / pairs if (pairs := self.cases * self.controls) else nan

    def auc_figures(self) -> dict[str, float]:
        """With DeLong's 95% interval, which takes rows to be independent."""
        if min(self.cases, self.controls) < 2:
            return {"auc": self.auc, "auc_low": nan, "auc_high": nan}
        auc, variance = self.auc, 0.0
        for own, other, mean in ((self.tp, self.fp, 1 - auc), (self.fp, self.tp, auc)):
            outranked_by = (other[1:] + other[:-1]) / (2 * other[-1])
            variance += (np.diff(own) * (outranked_by - mean) ** 2).sum() / (own[-1] - 1) / own[-1]
        margin = _Z_95 * float(variance) ** 0.5
        return {"auc": auc, "auc_low": max(auc - margin, 0), "auc_high": min(auc + margin, 1)}

    def counts_above(self, cut: float) -> tuple[int, int]:
        """TP and FP."""
        step = np.count_nonzero(self.values > cut)
        return int(self.tp[step]), int(self.fp[step])

    def points(self, most: int = 200) -> pd.DataFrame:
        """`se` and `sp`, as fractions, at about `most` places spread evenly along the curve."""
        se, fall_out = self.tp / max(self.cases, 1), self.fp / max(self.controls, 1)
        along = se + fall_out
        reached = np.searchsorted(along, np.linspace(0, along[-1], most // 2))
        kept = np.unique([reached, np.maximum(reached - 1, 0)])  # both ends of a long step are corners
        return pd.DataFrame({"se": se[kept], "sp": 1 - fall_out[kept]})


def best_cut(
    cases: Any,
    controls: Any,
    beta: float | None = None,
    control_weight: float = 1,
    min_se: float = 0,
    min_sp: float = 0,
) -> float:
    """The cut with the largest Youden index or F-beta, and of equals the highest.

    Cuts are +inf, the midpoints of distinct values, and −inf. Limits are in percent. Missing values are left out.
    """
    cases, controls = _ordered(cases), _ordered(controls)
    if not (len(cases) and len(controls)):
        return np.inf
    cut = _best_cut(cases, controls, Objective.of(len(cases), len(controls), beta, control_weight, min_se, min_sp))
    if np.isnan(cut):
        raise NotApplicable(
            f"No threshold has a sensitivity of {min_se:g}% and a specificity of {min_sp:g}%. "
            "Lower threshold_min_se or threshold_min_sp."
        )
    return cut


def best_threshold(cases: Any, controls: Any, min_se: float = 0, min_sp: float = 0) -> float:
    """`best_cut` for a rule under which a value counts from the threshold on, and not only above it."""
    cut = best_cut(cases, controls, min_se=min_se, min_sp=min_sp)
    is_a_value = np.any(cases == cut) or np.any(controls == cut)  # between adjacent floats
    return float(np.nextafter(cut, np.inf)) if is_a_value else cut


def _ordered(scores: Any) -> np.ndarray:
    ordered = np.sort(np.asarray(scores, np.float64), axis=None)
    return ordered[: np.searchsorted(ordered, nan)]


@hot_kernel
def _step_down(cases: np.ndarray, controls: np.ndarray, tp: int, fp: int) -> tuple[float, int, int]:
    """The highest value below the `tp` and `fp` highest of two sorted arrays, and the counts that include it."""
    case, control = len(cases) - tp, len(controls) - fp
    value = max(cases[case - 1] if case else -np.inf, controls[control - 1] if control else -np.inf)
    while case and cases[case - 1] == value:
        case -= 1
    while control and controls[control - 1] == value:
        control -= 1
    return value, len(cases) - case, len(controls) - control


@kernel
def _curve(cases: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_rows, step = len(cases) + len(controls), 0
    values, tp, fp = np.empty(n_rows), np.zeros(n_rows + 1, np.int64), np.zeros(n_rows + 1, np.int64)
    while tp[step] + fp[step] < n_rows:
        values[step], tp[step + 1], fp[step + 1] = _step_down(cases, controls, tp[step], fp[step])
        step += 1
    return values[:step], tp[: step + 1], fp[: step + 1]


@kernel
def _best_cut(cases: np.ndarray, controls: np.ndarray, objective: Objective) -> float:
    """NaN if no cut is allowed. The curve is never stored: it can be as long as all markers' values together."""
    tp, fp, above, best, cut = np.int64(0), np.int64(0), np.inf, -np.inf, nan
    while above > -np.inf and fp <= objective.max_fp:
        below, next_tp, next_fp = _step_down(cases, controls, tp, fp)
        if tp >= objective.min_tp and compiled_merit(objective, tp, fp) > best:
            best, cut = compiled_merit(objective, tp, fp), (above + below) / 2
            if cut == above < np.inf:  # adjacent floats have no middle
                cut = below
        above, tp, fp = below, next_tp, next_fp
    return cut
