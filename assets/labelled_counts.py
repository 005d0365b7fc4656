"""The corrected counts and labels that markers and single-cell trails are computed on.

A stage lists `COUNT_STAGES` among its inputs, `ignores=unused_counts`, and hands them to `labelled_counts`.
"""

from typing import Any

from assets.stage import Stage
from assets.stages.labels import LABELLED, cell_types
from io_managers.artifact import COUNTS
from resources.study.partitions import Partition

COUNT_STAGES: tuple[Stage, ...] = (*LABELLED.values(), cell_types)


def unused_counts(partition: Partition) -> list[Stage]:
    return [stage for method, stage in LABELLED.items() if method.name != partition.settings.counts]


def labelled_counts(**given: Any) -> Any:
    """AnnData of one section, with each cell's label in `obs["cell_type"]`."""
    (stored,) = filter(None, (given.get(method.asset) for method in LABELLED))
    cells = stored.pick("counts", *COUNTS, "obs/first_weight")  # trails allow for how much correction a cell needed
    labels = given[cell_types.name]["labels"]["cell_type"]
    cells.obs["cell_type"] = labels.reindex(cells.obs_names).cat.remove_unused_categories()
    return cells
