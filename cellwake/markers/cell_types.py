"""`find_panels`: a panel for every cell type, each against all other cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.errors import NotApplicable, name_some, warn
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.markers.cells import Expression
from cellwake.markers.folds import deal
from cellwake.markers.model import Model
from cellwake.markers.panel import Panel, group_codes, panel_of_cells
from cellwake.markers.pool import Draw, Pool
from cellwake.markers.rank import with_present_genes
from cellwake.markers.settings import MarkerSettings, TypeChoices
from cellwake.parallel import map_ranges

SEARCH, OWN_LIST = "search", "own_list"


@prints_briefly
@dataclass(frozen=True)
class Panels:
    """The tables of each type's `Panel`, told apart by `cell_type` and by `origin`: `search`, or `own_list`."""

    models: pd.DataFrame
    """`Panel.figures`, with the `model` as JSON; or the reason for which the type was `skipped`."""
    combinations: pd.DataFrame
    folds: pd.DataFrame
    curves: pd.DataFrame

    @property
    def cell_types(self) -> list[str]:
        """Those for which the search found a panel."""
        return self.combinations.loc[self.combinations["origin"] == SEARCH, "cell_type"].unique().tolist()

    def model(self, cell_type: str, origin: str = SEARCH) -> Model:
        rows = zip(self.models["cell_type"], self.models["origin"], self.models["model"], strict=True)
        fitted = {name: model for name, its_origin, model in rows if its_origin == origin and pd.notna(model)}
        if cell_type not in fitted:
            raise NotApplicable(f"There is no such model of {cell_type}, only of: {name_some(fitted, 50)}.")
        return Model.model_validate_json(fitted[cell_type])


@options_of(MarkerSettings)
@shows_progress("Finding marker panels")
def find_panels(
    cells: AnnData, labels: str = "cell_type", *, groups: Any = None, layer: str | None = None, **settings: Any
) -> Panels:
    """Find a marker panel for each cell type, against all other labelled cells.

    Unlike `find_panel`, it ranks by F1 unless `preset` is combiroc.

    Parameters
    ----------
    cells
        Raw or corrected counts.
    labels
        The column of `obs` with the types. Unlabelled cells take no part.
    groups
        Each row's sample or donor, or the column of `obs` that holds it. A group's rows are held out together.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    Panels
        The tables of all types together. `recommend_panels` makes a short one of them.
    """
    chosen = MarkerSettings.parse(settings)
    pool = Pool.of(cells, Expression.of(cells, layer), labels, chosen.max_cells, chosen.seed)
    return panels_of_pool(pool, chosen, group_codes(cells, groups))


def panels_of_pool(pool: Pool, settings: MarkerSettings, groups: np.ndarray | None = None) -> Panels:
    if unknown := settings.by_type.keys() - {*pool.census}:
        message = f"The setting markers.by_type names {name_some(sorted(unknown))}"
        warn(f"{message}, but the types are: {name_some(pool.census, 50)}.")
    rows: list[dict[str, Any]] = []
    tables: dict[str, dict[tuple[str, str], pd.DataFrame]] = {"combinations": {}, "folds": {}, "curves": {}}
    for cell_type, origin, outcome in _each_panel(pool, settings, groups):
        n_cells = int(pool.census[cell_type].sum())
        row = {"cell_type": cell_type, "origin": origin, "cells": n_cells, "skipped": None, "model": None}
        if isinstance(outcome, str):
            rows.append(row | {"skipped": outcome})
            continue
        model, thresholds = outcome.model, {*outcome.ranking.attrs["thresholds"].values()}
        rows.append(row | outcome.figures | {"separated": model.separated, "model": model.model_dump_json()})
        ranking = outcome.ranking.assign(threshold=thresholds.pop() if len(thresholds) == 1 else np.nan)
        ranking.attrs = {}
        for parts, table in zip(tables.values(), (ranking, outcome.folds, outcome.curves), strict=True):
            parts[cell_type, origin] = table
    if not tables["combinations"]:
        reasons = name_some(f"{row['cell_type']}: {row['skipped']}" for row in rows) if rows else "No cell has a label."
        raise NotApplicable(f"No cell type can have a marker panel. {reasons}")
    return Panels(pd.DataFrame(rows), **{name: _stacked(parts) for name, parts in tables.items()})


def _stacked(tables: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    names = ["cell_type", "origin"]
    return pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)


def settings_of_type(settings: MarkerSettings, cell_type: str, expression: Expression) -> MarkerSettings:
    """With the type's own choices added. Where the two disagree, the type's prevail."""
    own = settings.by_type.get(cell_type, TypeChoices())
    lists = {
        "forced": (*own.forced, *(gene for gene in settings.forced if gene not in own.excluded)),
        "excluded": (*own.excluded, *(gene for gene in settings.excluded if gene not in own.forced)),
        "negative": own.negative + settings.negative,
    }
    return with_present_genes(settings.model_copy(update=lists), expression)


def _each_panel(pool: Pool, settings: MarkerSettings, groups: np.ndarray | None) -> list[tuple[str, str, Panel | str]]:
    """Each type's searches, side by side: their origins, and a panel or the reason for none."""
    draws = {cell_type: pool.draw(cell_type) for cell_type in pool.census}
    searches = [
        (cell_type, origin, chosen)
        for cell_type, draw in draws.items()
        for origin, chosen in _searches(pool, cell_type, draw, settings).items()
    ]

    def search(place: int, _: int) -> tuple[str, str, Panel | str]:
        cell_type, origin, chosen = searches[place]
        if isinstance(chosen, str):
            return cell_type, origin, chosen
        cases, controls, weight = draws[cell_type]
        folds = deal(settings.folds, pool.keys, cases, controls, groups)
        try:
            return cell_type, origin, panel_of_cells(pool.expression, cases, controls, folds, chosen, weight)
        except NotApplicable as reason:
            return cell_type, origin, str(reason)

    return map_ranges(search, len(searches), 1)


def _searches(pool: Pool, cell_type: str, draw: Draw, settings: MarkerSettings) -> dict[str, MarkerSettings | str]:
    """By origin, the settings of a search, or why there is none."""
    cases, controls, _ = draw
    if min(len(cases), len(controls)) < settings.min_cells:
        found = f"{len(cases):,} cells against {len(controls):,} others"
        return {SEARCH: f"It has {found}, and min_cells is {settings.min_cells}."}
    own = settings_of_type(settings, cell_type, pool.expression)
    if not (listed := settings.by_type.get(cell_type, TypeChoices()).own_list):
        return {SEARCH: own}
    genes = tuple(pool.expression.present(listed))
    return {SEARCH: own, OWN_LIST: _only(own, genes) if genes else f"The cells have none of {name_some(listed)}."}


def _only(settings: MarkerSettings, genes: tuple[str, ...]) -> MarkerSettings:
    """The search whose one combination is `genes`."""
    negative = tuple(gene for gene in settings.negative if gene in genes)
    fixed = {"forced": genes, "excluded": (), "negative": negative, "size": len(genes)}
    return settings.model_copy(update=fixed | {"n_candidates": 0, "n_negative": 0, "min_se": 0, "min_sp": 0})
