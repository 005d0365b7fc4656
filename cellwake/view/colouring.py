"""Which cells are drawn, and in what colours."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
from bokeh.palettes import Magma256

from cellwake.report.style import BACKGROUND, type_colours

MOST_DRAWN = 40_000
"""In all pictures together: the browser paints each dot."""
MOST_CATEGORIES = 120
NO_VALUE = "(none)"
_CELLS_OF_EACH = 300
"""Of every category are drawn before any other cell, so that a rare one stays visible."""
_TOP_QUANTILE = 0.99
_SHADES = [Magma256[int(242 * (1 - np.sqrt(step)))] for step in np.linspace(0, 1, 256)]
"""From pale to dark. They change fastest at the low end, where a few stray counts differ from none."""


@dataclass(frozen=True)
class Colouring:
    """Values on one scale, for one picture or for two side by side."""

    values: list[np.ndarray]
    palette: list[str]
    low: float
    high: float
    order: np.ndarray
    """All rows, those first that are drawn when not all can be."""
    categories: dict[str, int] = field(default_factory=dict)
    """The cells of each, if the values are their numbers."""

    def ticked(self, hidden: Collection[str]) -> np.ndarray:
        """A mask of the cells whose category is not hidden."""
        if not (self.categories and hidden):
            return np.ones(len(self.order), bool)
        return ~np.isin(list(self.categories), list(hidden))[self.values[0].astype(int)]

    def drawn(self, wanted: np.ndarray, n_pictures: int = 1) -> np.ndarray:
        """The rows to draw, of those in a mask."""
        return self.order[wanted[self.order]][: MOST_DRAWN // n_pictures]

    def stacked(self, rows: np.ndarray) -> np.ndarray:
        """The bottom one first: rare categories and high values lie on top."""
        values = self.values[0][rows]
        sizes = np.array(list(self.categories.values()))
        height = -sizes[values.astype(int)] if self.categories else np.nan_to_num(values, nan=-np.inf)
        return rows[np.argsort(height, kind="stable")]


def of_column(column: pd.Series, colours: Mapping[str, str]) -> Colouring:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return of_numbers([column.to_numpy(np.float32, na_value=np.nan)])
    codes, found = pd.factorize(column, sort=True)
    sizes = np.bincount(codes[codes >= 0], minlength=len(found))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CATEGORIES])
    codes = pd.Index(kept).get_indexer(codes) % (len(kept) + 1)  # what has no value comes last
    names = [str(name) for name in found[kept]]
    palette = colours if set(names) <= colours.keys() else type_colours(names)
    shades = [palette[name] for name in names]
    counted = dict(zip([*names, NO_VALUE], np.bincount(codes).tolist(), strict=False))
    shuffled = _shuffled(len(codes))
    is_early = pd.Series(codes[shuffled]).groupby(codes[shuffled]).cumcount().to_numpy() < _CELLS_OF_EACH
    order = np.concatenate([shuffled[is_early], shuffled[~is_early]])
    return Colouring([codes.astype(np.float32)], [*shades, BACKGROUND], -0.5, len(names) + 0.5, order, counted)


def of_numbers(values: list[np.ndarray], ticked: np.ndarray | bool = True) -> Colouring:
    """The scale is that of the first's `ticked` cells, without their highest hundredth."""
    known = values[0][np.isfinite(values[0]) & ticked]
    low = min(float(known.min()), 0) if len(known) else 0
    above = known[known > low]
    high = float(np.quantile(above, _TOP_QUANTILE)) if len(above) else low + 1
    return Colouring(values, _SHADES, low, high, _shuffled(len(values[0])))


def within(xy: np.ndarray, window: tuple[float, ...]) -> np.ndarray:
    left, right, top, bottom = window
    return (xy[:, 0] >= left) & (xy[:, 0] <= right) & (xy[:, 1] >= top) & (xy[:, 1] <= bottom)


@lru_cache(1)
def _shuffled(n_cells: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_cells)
