"""Near against far across sections, with donors or samples as the replicates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellwake.contracts.genes import genes_of_all
from cellwake.questions.contrasts import PAIR, Contrast, Contrasts
from cellwake.questions.features import MIN_COUNTS, Features
from cellwake.questions.response import response_columns, too_few_cells
from cellwake.questions.settings import ResponseSettings
from cellwake.questions.statistics import FEWEST_UNITS, moderated, stacked

_CELLS_FOR_HALF_WEIGHT = 100  # beyond this, more cells of one donor say less than another donor would
_MOST_PRIOR_DOF = 10  # most genes respond in no donor, so they understate how donors differ in those that do


class _Part(NamedTuple):
    """One pair of types in one section."""

    unit: str
    section: Contrasts
    place: int
    columns: np.ndarray
    """Of the shared genes and sets, among the section's."""
    near_cells: int
    far_cells: int


def cohort_responses(
    sections: Mapping[str, Contrasts], units: Mapping[str, str] | None = None, settings: ResponseSettings | None = None
) -> pd.DataFrame:
    """Each pair's difference between near and far, averaged over units and tested against their spread.

    Differences are taken within a section and then pooled, so a section too small for a test of its own counts.

    Parameters
    ----------
    sections
        From `near_and_far`, of one panel, by name.
    units
        Each section's donor. By default each section is a unit.
    settings
        Those that `near_and_far` was given.

    Returns
    -------
    The rows of the view `cohort_responses`.
    """
    settings = settings or ResponseSettings()
    genes = genes_of_all(each.profiles.columns for each in sections.values()).sort_values()
    features = Features.of(genes, settings.gene_sets)
    parts: dict[tuple, list[_Part]] = defaultdict(list)
    profiles = []
    for name, section in sorted(sections.items()):
        columns = features.places_in(Features.of(section.profiles.columns, settings.gene_sets))
        profiles.append(section.profiles[features.genes])
        for place, row in enumerate(section.pairs.to_dict("records")):
            key = tuple(None if pd.isna(row[column]) else row[column] for column in PAIR)
            unit = units[name] if units else name
            parts[key].append(_Part(unit, section, place, columns, row["near_cells"], row["far_cells"]))
    mean_profiles = pd.concat(profiles).groupby(level=0).mean()
    tables = []
    for key, found in parts.items():
        pair: dict[str, Any] = dict(zip(PAIR, key, strict=True))
        pair |= {"near_cells": sum(part.near_cells for part in found), "far_cells": sum(p.far_cells for p in found)}
        if not too_few_cells(pair, settings):
            others = mean_profiles.drop(pair["target"]).to_numpy()
            tables.append(pair | _across_units(found, others, features))
    return stacked(tables)


def _across_units(parts: Sequence[_Part], profiles: np.ndarray, features: Features) -> dict[str, Any]:
    sizes = np.array([1 / (1 / part.near_cells + 1 / part.far_cells) for part in parts])
    unit_of, units = pd.factorize(np.array([part.unit for part in parts]))
    sections = np.array([part.section.values[part.place][:, part.columns] for part in parts], np.float64)
    by_unit = np.array([_averaged(sections[unit_of == unit], sizes[unit_of == unit]) for unit in range(len(units))])
    unit_sizes = np.bincount(unit_of, sizes)
    weights = unit_sizes / (unit_sizes + _CELLS_FOR_HALF_WEIGHT)
    pooled = _averaged(by_unit, weights)
    near, far = Contrast(*by_unit.swapaxes(0, 1)).own_rates
    changes, mean = near - far, np.subtract(*pooled.own_rates)
    reason = None
    if len(units) < FEWEST_UNITS:
        reason = f"Only {len(units)} of the donors or samples have this pair; a test needs {FEWEST_UNITS}."
    else:
        spread = np.average((changes - mean) ** 2, axis=0, weights=weights) / (len(units) - 1)
        seen, variance, dof = pooled.counts >= MIN_COUNTS, pooled.variance.copy(), np.ones(len(mean))
        ratios = (spread / pooled.variance)[seen]
        ratios, dof[seen] = moderated(ratios, len(units) - 1, pooled.counts[seen], _MOST_PRIOR_DOF)
        variance[seen] *= ratios
        pooled = pooled._replace(variance=variance, dof=dof)
    near_share = np.average(
        [part.near_cells / (part.near_cells + part.far_cells) for part in parts],
        weights=sizes * (weights / unit_sizes)[unit_of],
    )
    columns = response_columns(pooled, profiles, features, near_share, reason)
    return {"units": len(units), "sections": len(parts), **columns}


def _averaged(contrasts: np.ndarray, weights: np.ndarray) -> Contrast:
    """Of independent contrasts, stacked on the first axis."""
    shares, each = weights / weights.sum(), Contrast(*contrasts.swapaxes(0, 1))
    mean = Contrast(*np.tensordot(shares, contrasts, 1))
    return mean._replace(variance=shares**2 @ each.variance, counts=each.counts.sum(axis=0))
