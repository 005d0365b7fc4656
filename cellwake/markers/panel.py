"""`find_panel`: the best combination for one class, its model, and how both fare on held-out rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.labels import obs_column
from cellwake.errors import InputError, NotApplicable, name_some, warn
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.markers.cells import Expression, Normalisation
from cellwake.markers.classes import Classes, case_mask, marker_order, per_row
from cellwake.markers.cuts import Roc, call_figures
from cellwake.markers.folds import Folds, deal
from cellwake.markers.model import Model, fit_classes, marker_names, report_fit, row_names
from cellwake.markers.rank import with_present_genes
from cellwake.markers.search import Candidates, Leaders, refuse_too_large, search, warn_if_cases_are_lower
from cellwake.markers.settings import PanelSettings
from cellwake.markers.signature import FoldChanges
from cellwake.markers.validate import Validation
from cellwake.numerics.names import name_keys


@prints_briefly
@dataclass(frozen=True)
class Panel:
    ranking: pd.DataFrame
    """The best combinations, as from `rank_combinations`, then the best of each other size. `wins` counts the folds
    that chose it, and `size_wins` those in which it was the best of its size. The best of each size has the held-out
    figures of searching at that size."""
    model: Model
    """Of the best combination, fitted to all rows."""
    figures: dict[str, Any]
    """The rule's and the model's, as fractions, on the training rows. Those with `held_out_` in front are of the
    search: each fold chose its own panel, and `wins` of them chose this one."""
    folds: pd.DataFrame
    """What each fold chose, and how it did."""
    curves: pd.DataFrame
    """The model's ROC curve, for the `rows` that are `training` and `held_out`."""
    _classes: Classes = field(repr=False)
    _candidates: Candidates = field(repr=False)
    _settings: PanelSettings = field(repr=False)

    @property
    def best_of_each_size(self) -> pd.DataFrame:
        return self.ranking[self.ranking["best_of_size"]].sort_values("size")

    def best_covered(self, markers: Collection[str]) -> Model:
        """The model of the best-ranked combination that needs only `markers`, whether or not its row was kept."""
        names, present = self._candidates.names, set(markers)
        covered = self._candidates._replace(names=[name for name in names if name in present])
        if not covered.names or not present.issuperset(self._settings.forced):
            raise NotApplicable(f"No combination can do without {name_some(n for n in names if n not in present)}.")
        thresholds = np.array([self.ranking.attrs["thresholds"][name] for name in covered.names])
        found = search(self._classes, covered, self._settings, 1, thresholds)
        best = self._classes.only(found.best_rule(found.best_size).names)
        return fit_classes(best, self._settings, self.model.normalisation)

    def classify(self, data: Any, *, layer: str | None = None) -> pd.DataFrame:
        """`Model.classify`. If the data lack a marker, the error names the best combination that they cover."""
        present = marker_names(data)
        if absent := [name for name in self.model.markers if name not in present]:
            raise InputError(
                f"The panel needs {name_some(absent)}, which the data lack. The best combination that they cover "
                f"is {'+'.join(self.best_covered(present).markers)}: `best_covered` gives its model."
            )
        return self.model.classify(data, layer=layer)


@options_of(PanelSettings)
@shows_progress("Finding a marker panel")
def find_panel(data: Any, is_case: Any, *, groups: Any = None, layer: str | None = None, **settings: Any) -> Panel:
    """Find the few markers that best tell one class from the rest, and judge them on held-out rows.

    The search and the fit of the winner's model are repeated in each fold. Unlike `rank_combinations`, it finds markers
    that are lower in the cases. To judge a list of your own, force it: `forced=genes, max_size=len(genes)`.

    Parameters
    ----------
    data
        Rows × markers; or AnnData of counts.
    is_case
        True or false for each row.
    groups
        Each row's sample or donor, or the column of `obs` that holds it. A group's rows are held out together.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    Panel
        The `ranking`, the winner's `model`, and its `figures` on training and held-out rows.
    """
    chosen, index = PanelSettings.parse(settings), row_names(data)
    mask = case_mask(is_case, index)
    cases, controls = np.flatnonzero(mask), np.flatnonzero(~mask)
    folds = deal(chosen.folds, name_keys(index.astype(str), chosen.seed), cases, controls, group_codes(data, groups))
    if isinstance(data, AnnData):
        expression = Expression.of(data, layer)
        panel = panel_of_cells(expression, cases, controls, folds, with_present_genes(chosen, expression))
    else:
        classes = Classes.of_table(data, mask)
        candidates = Candidates.of_table(classes.names, chosen)
        refuse_too_large(len(candidates.names), len(mask), chosen, chosen.top, folds.n_folds + 1)
        each = [candidates] * (folds.n_folds + 1)
        if chosen.find_negative:
            trainings = (classes.rows(folds.cases != fold, folds.controls != fold) for fold in range(folds.n_folds))
            each = [candidates.with_lower(rows) for rows in chain(trainings, [classes])]
            if len(candidates.names) > 1 and each[-1].own_threshold == {*candidates.names}:
                message = (
                    "The cases have lower values than the controls in every marker. Check which class is the case."
                )
                warn(message)
        else:
            warn_if_cases_are_lower(classes, candidates)
        panel = _panel(classes, folds, each, chosen, Normalisation())
    report_fit(panel.model)
    if groups is not None and folds.n_folds and not folds.by_group:
        warn(
            "Nearly all cases, or all controls, are of one group, so groups cannot be held out whole. "
            "Rows were held out in their place, which flatters the panel."
        )
    return panel


def group_codes(data: Any, groups: Any) -> np.ndarray | None:
    """By sorted name. Rows without a group form one more."""
    if groups is None:
        return None
    if isinstance(groups, str) and isinstance(data, AnnData):
        groups = obs_column(data, groups, "The data")
    return pd.factorize(per_row(groups, row_names(data), "groups").astype("string").fillna(""), sort=True)[0]


def panel_of_cells(
    expression: Expression,
    cases: np.ndarray,
    controls: np.ndarray,
    folds: Folds,
    settings: PanelSettings,
    control_weight: float = 1,
) -> Panel:
    """One pass over the cells gives every fold its candidates: the sums of all folds, less its own."""
    n_parts = max(folds.n_folds, 1)
    parts = np.concatenate([2 * folds.cases, 2 * folds.controls + 1])
    sums = expression.sums(np.concatenate([cases, controls]), parts, 2 * n_parts).reshape(n_parts, 2, -1, 2)
    sizes = np.bincount(parts, minlength=2 * n_parts).reshape(n_parts, 2)
    trainings = [np.arange(n_parts) != fold for fold in (*range(folds.n_folds), -1)]
    contrasts = [FoldChanges.of_sums(sums[used].sum(axis=0), sizes[used].sum(axis=0)) for used in trainings]
    candidates = [contrast.candidates(expression, settings) for contrast in contrasts]
    refuse_too_large(max(len(own.names) for own in candidates), len(parts), settings, settings.top, len(candidates))
    genes = marker_order(gene for own in candidates for gene in own.names)
    classes = expression.classes(genes, cases, controls, control_weight)
    return _panel(classes, folds, candidates, settings, expression.normalisation)


def _panel(
    classes: Classes,
    folds: Folds,
    candidates: Sequence[Candidates],
    settings: PanelSettings,
    normalisation: Normalisation,
) -> Panel:
    """`candidates` are those of each fold, and last those of all rows."""
    found = search(classes, candidates[-1], settings, settings.top)
    rule = found.best_rule(found.best_size)
    chosen = classes.only(rule.names)
    model = fit_classes(chosen, settings, normalisation)
    roc = Roc.of(model.scores(chosen.cases), model.scores(chosen.controls))
    of_rule = call_figures(*rule.calls(classes), *classes.sizes, classes.control_weight)
    figures = {
        "markers": rule.label,
        "rule": str(rule),
        "cases": classes.sizes[0],
        "controls": classes.sizes[1],
        "rule_youden": of_rule["youden"],
        **{f"rule_{name}": of_rule[name] for name in ("f1", "ppv", "se")},
        "cutoff": model.cutoff,
        **model.figures(roc, classes.control_weight),
        "folds": folds.n_folds,
        "folds_by_group": folds.by_group,
    }
    ranking, curves = _leaders(found, settings.top), [roc.points().assign(rows="training")]
    validation = Validation.run(classes, folds, candidates[:-1], settings)
    if folds.n_folds:
        figures |= validation.figures() | {"wins": sum(result.panel == rule.label for result in validation.results)}
        curves.append(validation.roc().points().assign(rows="held_out"))
        ranking = _with_held_out(ranking, validation)
    per_fold, all_curves = validation.per_fold(), pd.concat(curves, ignore_index=True)
    return Panel(ranking, model, figures, per_fold, all_curves, classes, candidates[-1], settings)


def _leaders(found: Leaders, top: int) -> pd.DataFrame:
    ranking = found.ranking()
    place = np.arange(1, len(ranking) + 1)
    ranking.insert(0, "rank", pd.arrays.IntegerArray(place, place > top))
    ranking["best_of_size"] = ~ranking["size"].duplicated()
    return ranking[(place <= top) | ranking["best_of_size"]].reset_index(drop=True)


def _with_held_out(ranking: pd.DataFrame, validation: Validation) -> pd.DataFrame:
    chosen = [result.panel for result in validation.results]
    winners = [label for result in validation.results for label, _ in result.winners.values()]
    labels, sizes = ranking["markers"].tolist(), ranking["size"].where(ranking["best_of_size"], 0).tolist()
    of_size = {size: validation.of_size(size) for size in {*sizes} - {0}}
    scales = {"se": 100, "sp": 100, "youden": 1, "f1": 1}
    held_out = {
        f"held_out_{name}": [scale * of_size[size][name] if size else np.nan for size in sizes]
        for name, scale in scales.items()
    }
    return ranking.assign(wins=list(map(chosen.count, labels)), size_wins=list(map(winners.count, labels)), **held_out)
