"""Marker panels of a section, and of several sections together from a small sample of each."""

import math
from collections.abc import Iterable, Mapping

from anndata import AnnData

from cellwake.contracts.genes import genes_of_all
from cellwake.markers.cell_types import Panels, panels_of_pool
from cellwake.markers.cells import Expression
from cellwake.markers.pool import Pool
from cellwake.markers.settings import MarkerSettings

_MOST_FROM_A_SECTION = 2000
"""Cases, and controls, that one section gives to the joint ranking of a type."""


def section_panels(section: AnnData, settings: MarkerSettings) -> tuple[Panels, AnnData]:
    """The panels of the types in `obs["cell_type"]`, and the sample of cells that `joint_panels` needs."""
    pool = Pool.of(section, Expression.of(section), "cell_type", settings.max_cells, settings.seed)
    return panels_of_pool(pool, settings), pool.thinned(section, min(settings.max_cells, _MOST_FROM_A_SECTION))


def joint_panels(
    samples: Iterable[AnnData],
    measured: Iterable[Iterable[str]],
    donors: Mapping[str, str | None],
    settings: MarkerSettings,
) -> Panels:
    """Panels over all sections, judged on held-out donors, or on held-out sections if they have one donor.

    `samples` from `section_panels` and the `measured` genes come in the order of `donors`, which is by section.
    """
    genes = genes_of_all(measured)
    most = min(math.ceil(settings.max_cells / len(donors)), _MOST_FROM_A_SECTION)
    pool = Pool.across(samples, genes, most, settings.seed)
    groups = [donor or section for section, donor in donors.items()]
    return panels_of_pool(pool, settings, pool.groups_of(groups if len(set(groups)) > 1 else list(donors)))
