"""A section's cells where they lie, coloured by a label, a number or a gene."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.figure import Figure

from cellwake.contracts.labels import as_labels
from cellwake.contracts.sections import centroids
from cellwake.errors import InputError, name_some
from cellwake.markers.plots import score_map
from cellwake.numerics.names import is_in
from cellwake.rctd.result import RctdFit
from cellwake.report.plots import plot_tissue
from cellwake.report.style import BACKGROUND, plain

_TOP_QUANTILE = 0.99
_ABOVE_ZERO = 1e-30


def tissue(
    cells: AnnData | pd.DataFrame | np.ndarray,
    color: str | pd.Series | RctdFit = "cell_type",
    *,
    layer: str | None = None,
    palette: Mapping[str, str] | None = None,
) -> Figure:
    """Draw the cells of one section where they lie, coloured by a label, a number or a gene.

    Parameters
    ----------
    cells
        A section; or its rows of the view `cells`, with `x_um` and `y_um`; or positions, cells × 2.
    color
        The name of a column or a gene, values by cell id, or a fit. Positions take values in their own order.
        The scale of numbers ends at the 99th percentile of those that are not 0, and cells with 0 are grey.
    layer
        The layer that a gene is read from. Default: `X`.
    palette
        Colours by label, to keep them the same from plot to plot.

    Returns
    -------
    Figure
        In microns, with y running downwards as on the instrument.
    """
    places, table = _places_and_columns(cells)
    if isinstance(color, RctdFit):
        color = color.types
    if isinstance(color, pd.Series):
        values = _in_order_of(color, table.index, by_id=not isinstance(cells, np.ndarray))
    elif color in table:
        values = table[color]
    elif isinstance(cells, AnnData) and color in cells.var_names:
        values = _gene(cells, color, layer)
    else:
        raise InputError(f"The cells have no column or gene '{color}'. Their columns: {name_some(table, 30)}.")
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return _numbers(places, values.astype(float))
    figure = plot_tissue(places, as_labels(values), palette)
    figure.axes[0].set_title(plain(values.name or ""), fontsize="medium")
    return figure


def _places_and_columns(cells: AnnData | pd.DataFrame | np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    if not len(cells):
        raise InputError("There are no cells to draw. Check the query or the filter that chose them.")
    if isinstance(cells, AnnData):
        return centroids(cells), cells.obs
    if isinstance(cells, np.ndarray):
        return cells, pd.DataFrame(index=range(len(cells)))
    if not {"x_um", "y_um"} <= set(cells):
        raise InputError("The table has no positions. Select the columns x_um and y_um too.")
    if "section" in cells and cells["section"].nunique() > 1:
        raise InputError(f"The rows are of several sections ({name_some(cells['section'].unique())}). Choose one.")
    placed = cells.dropna(subset=["x_um", "y_um"])
    return placed[["x_um", "y_um"]].to_numpy(float), placed.set_index("cell_id") if "cell_id" in placed else placed


def _in_order_of(values: pd.Series, ids: pd.Index, by_id: bool) -> pd.Series:
    if by_id and values.index.is_unique and is_in(values.index, ids).any():
        return values.reindex(ids)
    if not by_id and len(values) == len(ids):
        return values
    raise InputError("The values are not those of these cells. Give one value per cell, indexed by its id.")


def _gene(cells: AnnData, gene: str, layer: str | None) -> pd.Series:
    if layer is not None and layer not in cells.layers:
        raise InputError(f"The cells have no layer '{layer}'. Their layers: {name_some(filter(None, cells.layers))}.")
    column = (cells.X if layer is None else cells.layers[layer])[:, [cells.var_names.get_loc(gene)]]
    values = column.toarray() if hasattr(column, "toarray") else np.asarray(column)
    return pd.Series(values.ravel(), cells.obs_names, name=gene)


def _numbers(places: np.ndarray, values: pd.Series) -> Figure:
    figure = score_map(values.clip(upper=values[values != 0].quantile(_TOP_QUANTILE)), places)
    axes = figure.axes[0]
    if values.min() >= 0 and values.any():  # most cells have no count of a gene, and would hide those that do
        (points,) = axes.collections
        points.set_cmap(colormaps["viridis_r"].with_extremes(under=BACKGROUND))
        points.set_clim(vmin=_ABOVE_ZERO)
    axes.set_axis_on()
    axes.set_xlabel("µm")
    axes.invert_yaxis()
    figure.set_layout_engine("compressed")
    return figure
