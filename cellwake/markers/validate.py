"""Judging a search on rows that it has not seen. Candidates, thresholds, panel and model are all chosen anew."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cellwake.errors import NotApplicable
from cellwake.markers.cells import Normalisation
from cellwake.markers.classes import Classes
from cellwake.markers.cuts import Roc, call_figures
from cellwake.markers.folds import Folds
from cellwake.markers.model import fit_classes
from cellwake.markers.search import Candidates, search
from cellwake.markers.settings import PanelSettings

_FOLD_FIGURES = ("se", "sp", "youden", "f1")
_MODEL_FIGURES = ("se", "sp", "youden", "accuracy", "ppv", "npv", "f1")


@dataclass
class FoldResult:
    """What one fold's training rows chose, and how its held-out rows were called. Without a panel, none is a case."""

    sizes: tuple[int, int]
    """Held-out cases and controls."""
    panel: str | None = None
    winners: dict[int, tuple[str, tuple[int, int]]] = field(default_factory=dict)
    """Per size, the best combination, and the TP and FP of its rule."""
    rule_counts: tuple[int, int] = (0, 0)
    model_counts: tuple[int, int] = (0, 0)
    model_sizes: tuple[int, int] | None = None
    """`sizes`, less the rows that the model drops."""
    scores: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Validation:
    results: list[FoldResult]
    control_weight: float

    @classmethod
    def run(
        cls, classes: Classes, folds: Folds, candidates: Sequence[Candidates], settings: PanelSettings
    ) -> Validation:
        """`candidates` are each fold's, chosen without its held-out rows."""
        results = []
        for fold, own in enumerate(candidates):
            held_out, markers = (folds.cases == fold, folds.controls == fold), classes.only(own.names)
            training = markers.rows(~held_out[0], ~held_out[1])
            results.append(_judge(training, markers.rows(*held_out), own, settings))
        return cls(results, classes.control_weight)

    def roc(self) -> Roc:
        """Of all held-out rows, each scored by its own fold's model."""
        scores = [result.scores or tuple(map(np.zeros, result.sizes)) for result in self.results]
        return Roc.of(*map(np.concatenate, zip(*scores, strict=True)))

    def figures(self) -> dict[str, Any]:
        rule = self._pooled([result.rule_counts for result in self.results])
        roc, youden = self.roc(), self.per_fold()["youden"]
        tp, fp = np.sum([result.model_counts for result in self.results], axis=0).tolist()
        model = call_figures(tp, fp, roc.cases, roc.controls, self.control_weight)
        return {
            **{f"held_out_rule_{name}": rule[name] for name in ("youden", "f1", "ppv", "se")},
            "held_out_auc": roc.auc,
            **{f"held_out_{name}": model[name] for name in _MODEL_FIGURES},
            "held_out_youden_min": youden.min(),
            "held_out_youden_max": youden.max(),
        }

    def of_size(self, size: int) -> dict[str, float]:
        """Figures of taking the best combination of this size; in a fold that has none, of the nearest smaller."""
        counts = []
        for result in self.results:
            nearest = max((other for other in result.winners if other <= size), default=None)
            counts.append(result.winners[nearest][1] if nearest else (0, 0))
        return self._pooled(counts)

    def per_fold(self) -> pd.DataFrame:
        rows = []
        for fold, result in enumerate(self.results, 1):
            model = call_figures(*result.model_counts, *(result.model_sizes or result.sizes), self.control_weight)
            rule = call_figures(*result.rule_counts, *result.sizes)
            rows.append([fold, *result.sizes, result.panel, rule["youden"], *(model[name] for name in _FOLD_FIGURES)])
        return pd.DataFrame(rows, columns=["fold", "cases", "controls", "markers", "rule_youden", *_FOLD_FIGURES])

    def _pooled(self, counts: list[tuple[int, int]]) -> dict[str, float]:
        cases, controls = np.sum([result.sizes for result in self.results], axis=0).tolist()
        tp, fp = np.sum(counts, axis=0).tolist()
        return call_figures(tp, fp, cases, controls, self.control_weight)


def _judge(training: Classes, held_out: Classes, candidates: Candidates, settings: PanelSettings) -> FoldResult:
    result = FoldResult(held_out.sizes)
    with suppress(NotApplicable):
        found = search(training, candidates, settings, top=1)
        best_size = found.best_size
        rules = {size: found.best_rule(size) for size in found.by_size}
        result.winners = {size: (rule.label, rule.calls(held_out)) for size, rule in rules.items()}
        result.panel, result.rule_counts = result.winners[best_size]
        model = fit_classes(training.only(rules[best_size].names), settings, Normalisation())
        own = held_out.only(model.markers)
        result.scores = model.scores(own.cases), model.scores(own.controls)
        roc = Roc.of(*result.scores)
        result.model_counts, result.model_sizes = roc.counts_above(model.cutoff), (roc.cases, roc.controls)
    return result
