"""All that a comparison of groups needs of a section. It is small, so that a new comparison reads no cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.contracts.sections import has_spots
from cellwake.errors import InputError, NotApplicable, warn
from cellwake.interface.printing import prints_briefly
from cellwake.parallel import blas_threads, map_ranges
from cellwake.questions.leakage import Leakage
from cellwake.questions.settings import NestSettings
from cellwake.questions.structure import Infiltration, enrichment_of, zones_of
from cellwake.questions.tissue import Labels, Tissue
from cellwake.rctd.result import RctdFit

MEASURE = ["measure", "cell_type", "within"]
FEWEST_CELLS = 10
"""Of a type in a unit, for its expression or its place in the tissue to be compared."""
_LEAST_AREA_MM2 = 0.005
_FEWEST_EXPECTED_LINKS = 5


@prints_briefly
@dataclass(frozen=True)
class Summary:
    cells: pd.Series
    """Of each type; for spots, the sum of its proportions."""
    counts: pd.DataFrame | None = None
    """Types × genes. Cells without a type are the row with no name. Spots have none."""
    foreign: pd.DataFrame | None = None
    """The part of `counts` that is estimated to come from neighbours of other types."""
    measures: pd.DataFrame | None = None
    """Spatial measures, each the ratio of an `amount` to an `exposure`, so that a donor's sections add up."""


@prints_briefly
@dataclass(frozen=True)
class Structure:
    zones: Infiltration | None
    enrichment: pd.DataFrame
    measures: pd.DataFrame
    reasons: list[str]
    """For what is missing."""


def summarise(cells: AnnData, labels: Labels = "cell_type", nests: NestSettings | None = None) -> Summary:
    """Reduce a section to what a comparison of groups needs, so that its cells are read once for any number of them.

    Parameters
    ----------
    cells
        Raw counts, with centroids in microns in `obsm["spatial"]`.
    labels
        A fit, types by cell id, or the name of their column in `obs`. Spots need their fit.
    nests
        Which types are tumour, and how wide the margin is.

    Returns
    -------
    The section's composition, pseudobulks and spatial measures, which `cw.compare_groups` takes in its place.
    """
    if has_spots(cells) or (isinstance(labels, RctdFit) and labels.mode != "doublet"):
        if not isinstance(labels, RctdFit):
            raise InputError("Spots have proportions, not types. Give cw.questions.summarise(spots, fit).")
        return Summary(labels.proportions.sum())
    tissue = Tissue.of(cells, labels)
    try:
        measures = structure_of(tissue, nests or NestSettings()).measures
    except NotApplicable as error:
        warn(f"A section takes no part in the spatial measures. {error}")
        measures = None
    counts, foreign = pseudobulks(tissue)
    return Summary(tissue.sizes, counts, foreign, measures)


def structure_of(tissue: Tissue, settings: NestSettings) -> Structure:
    """As much of a section's layout as it allows: one without tumour still has neighbours.

    Parameters
    ----------
    tissue
        The typed section.
    settings
        Which types are tumour, and how wide the margin is.

    Returns
    -------
    Its `zones`, its neighbours' `enrichment`, the `measures` that groups are compared on, and `reasons` for any gap.
    """
    tissue.require_whole()
    zones, enrichment, reasons = None, pd.DataFrame(), []
    try:
        zones = zones_of(tissue, settings)
    except NotApplicable as error:
        reasons.append(str(error))
    try:
        enrichment = enrichment_of(tissue)
    except NotApplicable as error:
        reasons.append(str(error))
    return Structure(zones, enrichment, _spatial_measures(tissue, zones, enrichment), reasons)


def pseudobulks(tissue: Tissue) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sum the counts of each type, and estimate what of them came from neighbours of other types.

    Parameters
    ----------
    tissue
        The typed section, with raw counts.

    Returns
    -------
    The counts and their foreign part, each as types × genes.
    """
    leakage = Leakage(tissue)

    def foreign_part(code: int, _: int) -> np.ndarray:
        rows = np.flatnonzero(tissue.codes == code)
        return leakage.rate(code) * leakage.offered(rows, np.ones((1, len(rows))))[0]

    with blas_threads(1):
        foreign = [*map_ranges(foreign_part, len(tissue.types), 1), np.zeros(tissue.cells.n_vars)]
    axes = [*tissue.types, ""], tissue.cells.var_names
    return pd.DataFrame(leakage.type_counts, *axes), pd.DataFrame(foreign, *axes)


def _spatial_measures(tissue: Tissue, zones: Infiltration | None, enrichment: pd.DataFrame) -> pd.DataFrame:
    """The `measures` of a `Summary`. `least` is the exposure below which a unit has no value."""
    tables = [_measure("", pd.Series([], dtype=str), "", 0.0, 0.0, 0)]
    if zones is not None:
        table = zones.densities
        tables.append(
            _measure("density", table["cell_type"], table["zone"], table["cells"], table["area_mm2"], _LEAST_AREA_MM2)
        )
        others = table.loc[~table["is_tumour"], "cell_type"].drop_duplicates()
        medians = zones.cells["tumour_distance_um"].groupby(tissue.codes).median()[tissue.types.get_indexer(others)]
        sizes = tissue.sizes[others].to_numpy()
        tables.append(_measure("tumour_distance", others, "", medians.to_numpy() * sizes, sizes, FEWEST_CELLS))
    if len(enrichment):
        columns = (enrichment[name] for name in ("cell_type", "neighbor", "links", "expected_links"))
        tables.append(_measure("neighbor_enrichment", *columns, _FEWEST_EXPECTED_LINKS))
    return pd.concat(tables, ignore_index=True)


def niche_measures(niches: pd.Series) -> pd.DataFrame:
    """The share of a section's cells in each niche, so that groups can be compared on it.

    Parameters
    ----------
    niches
        Each cell's niche, from `cw.find_niches`.

    Returns
    -------
    Rows to add to the `measures` of the section's `Summary`.
    """
    sizes = niches.value_counts(sort=False)
    return _measure("niche_share", "", sizes.index.astype(str), sizes.to_numpy(), sizes.sum(), FEWEST_CELLS)


def _measure(name: str, *columns: object) -> pd.DataFrame:
    names = ("cell_type", "within", "amount", "exposure", "least")
    return pd.DataFrame({"measure": name, **dict(zip(names, columns, strict=True))})
