"""`rank_combinations`, and look-ups in its result."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.errors import InputError
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.markers.cells import Expression
from cellwake.markers.classes import Classes, case_mask, require_markers
from cellwake.markers.cuts import best_threshold
from cellwake.markers.numbering import first_number, members_at
from cellwake.markers.search import NEGATIVE_MARK, Candidates, refuse_too_large, search, warn_if_cases_are_lower
from cellwake.markers.settings import CombinationSettings, RankSettings
from cellwake.markers.signature import FoldChanges


@options_of(RankSettings)
@shows_progress("Ranking combinations")
def rank_combinations(
    table: Any,
    is_case: Any,
    threshold: float | str | None = None,
    max_size: int = 5,
    min_positive: int | str = 1,
    *,
    layer: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Rank every combination of up to `max_size` markers by how well it tells cases from controls.

    A marker is positive from `threshold` on, and a row when `min_positive` of a combination's markers are. The figures
    are of the rows that chose the winner, and flatter it. `find_panel` also gives held-out ones.

    Parameters
    ----------
    table
        Rows × markers; or AnnData of counts, whose candidate signature is searched.
    is_case
        True or false for each row.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    DataFrame
        A row per combination, best first: `markers` ("A+B"), combiroc's `number`, `size`, `min_positive`, `tp`, `fp`,
        `se` and `sp` in percent, `youden`, and with `beta`, `f_beta`. `attrs["thresholds"]` has each marker's
        threshold, in marker order. With `top`, only so many rows are ever held.
    """
    chosen = RankSettings.parse({"threshold": threshold, "max_size": max_size, "min_positive": min_positive} | settings)
    if isinstance(table, AnnData):
        expression, mask = Expression.of(table, layer), case_mask(is_case, table.obs_names)
        chosen = with_present_genes(chosen, expression)
        candidates = FoldChanges.of(expression, mask).candidates(expression, chosen)
        refuse_too_large(len(candidates.names), len(mask), chosen, chosen.top)
        classes = expression.classes(candidates.names, np.flatnonzero(mask), np.flatnonzero(~mask))
    else:
        classes = Classes.of_table(table, is_case)
        candidates = Candidates.of_table(classes.names, chosen)
        refuse_too_large(len(candidates.names), sum(classes.sizes), chosen, chosen.top)
        warn_if_cases_are_lower(classes, candidates)
    return search(classes, candidates, chosen, chosen.top).ranking().iloc[: chosen.top]


def with_present_genes[Chosen: CombinationSettings](settings: Chosen, expression: Expression) -> Chosen:
    lists = {name: tuple(expression.present(getattr(settings, name))) for name in ("forced", "excluded", "negative")}
    return settings.model_copy(update=lists)


def signal_threshold(table: Any, is_case: Any, *, min_se: float = 0, min_sp: float = 0) -> float:
    """Find the one value that best tells cases from controls, over all markers together.

    Parameters
    ----------
    table
        Rows × markers.
    is_case
        True or false for each row.
    min_se, min_sp
        Least sensitivity and specificity of the cut, in percent.

    Returns
    -------
    float
        The cut with the largest Youden index, of those that meet the limits.
    """
    limits, classes = CombinationSettings.parse({"min_se": min_se, "min_sp": min_sp}), Classes.of_table(table, is_case)
    warn_if_cases_are_lower(classes, Candidates.of_table(classes.names, limits))
    return best_threshold(classes.cases, classes.controls, min_se=limits.min_se, min_sp=limits.min_sp)


def markers_of(ranking: pd.DataFrame, number: int) -> list[str]:
    """Look up a combination by its number, whether or not the ranking kept its row.

    Parameters
    ----------
    ranking
        From `rank_combinations`.
    number
        combiroc's number of the combination.

    Returns
    -------
    list of str
        Its markers.
    """
    names = list(ranking.attrs["thresholds"])
    for size in range(2, len(names) + 1):
        if 1 <= number < first_number(len(names), size + 1):
            (members,) = members_at(np.array([number - first_number(len(names), size)]), len(names), size)
            return [names[member] for member in members]
    raise InputError(f"No combination of these {len(names)} markers has the number {number}.")


def holding(ranking: pd.DataFrame, markers: str | Collection[str]) -> pd.DataFrame:
    """Select the combinations that hold all of some markers.

    Parameters
    ----------
    ranking
        From `rank_combinations`.
    markers
        Names match whole: CD2 does not find CD247.

    Returns
    -------
    DataFrame
        Those rows of the ranking.
    """
    names, wanted = list(ranking.attrs["thresholds"]), {markers} if isinstance(markers, str) else set(markers)
    require_markers(sorted(wanted), names)
    positions = [names.index(name) for name in wanted]
    holds = np.zeros(len(ranking), bool)
    for size, rows in ranking.groupby("size").indices.items():
        part = ranking.iloc[rows]
        if size == 1:
            holds[rows] = [wanted <= {label, label.removesuffix(NEGATIVE_MARK)} for label in part["markers"]]
        else:
            members = members_at(part["number"].to_numpy(np.int64) - first_number(len(names), size), len(names), size)
            holds[rows] = np.isin(members, positions).sum(axis=1) == len(wanted)
    return ranking[holds]
