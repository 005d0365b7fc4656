"""Scoring the raw counts and every correction of a section."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cellwake as cw
from assets.correction_stage import load_needs, needed_stages
from assets.stage import Stage, stage
from assets.stages.corrections import resolvi_matrices, without_resolvi
from assets.stages.inputs import cells
from assets.stages.matrices import MATRICES
from assets.stages.own_types import FITS, fit_among, unused_fit
from assets.stages.references import reference_cells
from cellwake.corrections.method import CorrectionMethod
from cellwake.errors import NotApplicable, name_some, warn
from cellwake.evaluation.settings import LabelSettings
from io_managers.artifact import COUNTS, Artifact, Stored
from quality_checks.evaluation import scores_in_range
from resources.sql.schema import KEY_COLUMN
from resources.study.partitions import Partition, Scope, Section
from resources.tables.evaluation import OF_SCORES

# What a method is scored from: its asset or, since variants are computed here and not stored, its needs.
_SOURCES = {method: needed_stages(method) if method.variants else [made] for method, made in MATRICES.items()}
_OPTIONAL = tuple(dict.fromkeys([*FITS, *(source for sources in _SOURCES.values() for source in sources)]))


def _baseline_arguments(partition: Partition) -> dict[str, Any]:
    evaluation = partition.settings.evaluation
    return {
        "tests": {
            "qc": partition.settings.qc.model_dump(),
            "max_cells": evaluation.max_cells,
            **evaluation.specificity.model_dump(),
        },
        "gene_sets": evaluation.gene_sets and partition.file(evaluation.gene_sets),
    }


def _section_arguments(section: Section) -> dict[str, Any]:
    evaluation, entry = section.settings.evaluation, section.reference and section.reference.entry
    return _baseline_arguments(section) | {
        "corrections": [name for method in MATRICES for name in method.among(evaluation.corrections)],
        "variants": {
            method.name: _shared_by_variants(method, section) for method in _asked(section) if method.variants
        },
        "labels": evaluation.labels,
        "reference_labels": entry and entry.labels,
        "malignant": [evaluation.labels.merge.get(name, name) for name in (entry.malignant if entry else ())],
        "max_section_cells": evaluation.separation.max_section_cells,
    }


def _asked(section: Section) -> list[CorrectionMethod]:
    return [method for method in MATRICES if method.among(section.settings.evaluation.corrections)]


def _shared_by_variants(method: CorrectionMethod, section: Section) -> dict[str, Any]:
    fixed_by_all = set.intersection(*map(set, method.variants.values()))
    settings = method.settings_in(section.settings).model_dump(exclude=fixed_by_all)
    return {"code_version": method.code_version, "settings": settings}


def _unasked(section: Section) -> set[Stage]:
    used = {*FITS, *(source for method in _asked(section) for source in _SOURCES[method])}
    return set(_OPTIONAL) - used | set(unused_fit(section))


@stage(
    5,
    inputs=(cells, reference_cells, *_OPTIONAL),
    reads=_section_arguments,
    not_applicable=lambda section: "Corrections are of single cells, not spots." if section.has_spots else None,
    ignores=_unasked,
    optional=_OPTIONAL,
    checks=(scores_in_range,),
)
def method_scores(
    cells: Stored,
    reference_cells: Stored | None,
    corrections: list[str],
    variants: dict[str, Any],
    labels: LabelSettings,
    reference_labels: str,
    malignant: list[str],
    max_section_cells: int,
    tests: dict[str, Any],
    gene_sets: Path | None,
    **sources: Stored | None,
) -> Artifact:
    """Specificity, sensitivity and leakage of the raw counts and each correction, on the same cells and labels."""
    from cellwake.evaluation.section import score_section

    raw, fit = cells["counts"], fit_among(sources)
    reference = reference_cells and cw.evaluation.reference_pseudobulk(
        reference_cells["counts"], raw.var, reference_labels, labels.merge
    )
    scored = score_section(
        raw,
        lambda scored: _corrections(scored, corrections, variants, sources),
        fit and fit["calls"],
        labels,
        reference=reference,
        malignant=malignant,
        max_sample_cells=max_section_cells,
        gene_sets=_read_gene_sets(gene_sets),
        **tests,
    )
    return Artifact(
        {"labels": scored.labels, "reference": reference, "malignant": malignant, "sample": scored.sample},
        {table: getattr(scored.scores, table.name) for table in OF_SCORES},
        {"corrections": scored.corrections, "sampled_cells": scored.sample.n_obs},
    )


@stage(
    3,
    scope=Scope.PANEL,
    inputs=(cells, method_scores, resolvi_matrices),
    reads=_baseline_arguments,
    not_applicable=without_resolvi,
    checks=(scores_in_range,),
)
def resolvi_scores(
    cells: dict[str, Stored],
    method_scores: dict[str, Stored],
    resolvi_matrices: Stored,
    tests: dict[str, Any],
    gene_sets: Path | None,
) -> Artifact:
    """ResolVI's rows of each section's scores. They come from the panel, since its sections share one model."""
    from cellwake.evaluation.pooling import section_of, stacked

    models = {name: resolvi_matrices[name] for name in resolvi_matrices.metadata["corrections"]}
    scores = {}
    for key, fixed in method_scores.items():
        parts = {name: section_of(pooled, key) for name, pooled in models.items()}
        # A section without labels has no cells in the supervised model.
        if corrections := [cw.evaluation.Correction(name, part) for name, part in parts.items() if part.n_obs]:
            given = {name: fixed[name] for name in ("labels", "reference", "malignant")}
            baseline = cw.evaluation.Baseline(
                cells[key]["counts"], **given, gene_sets=_read_gene_sets(gene_sets), **tests
            )
            scores[key] = cw.evaluation.Scores.joined(map(baseline.score, corrections))

    def of_all_sections(name: str) -> Any:
        return stacked([getattr(each, name).assign(**{KEY_COLUMN: key}) for key, each in scores.items()])

    return Artifact(tables={table: of_all_sections(table.name) for table in OF_SCORES})


def _read_gene_sets(path: Path | None) -> Any:
    from cellwake.io.gmt import read_gmt

    return read_gmt(path) if path else None


def _corrections(raw: Any, asked: list[str], variants: dict[str, Any], sources: dict[str, Any]) -> Iterator[Any]:
    """One at a time, so that memory does not grow with their number."""
    from cellwake.evaluation.corrections import corrections_in, variant_corrections

    absent = []
    for method in MATRICES:
        if not (names := method.among(asked)):
            continue
        if not all(fit_among(sources) if source in FITS else sources[source.name] for source in _SOURCES[method]):
            absent += names
        elif method.variants:
            settings = variants[method.name]["settings"]
            needs = {name: need.of_cells(raw.obs_names) for name, need in load_needs(method, sources).items()}
            for name in names:
                try:
                    yield from variant_corrections(method, raw, [name], **needs, **settings)
                except NotApplicable:
                    absent.append(name)
        else:
            corrected = sources[method.asset].pick("counts", *COUNTS, f"obs/{method.labels}")
            yield from corrections_in(corrected, method.name, method.labels)
    if absent and fit_among(sources):
        warn(f"These corrections do not apply here, and are not scored: {name_some(absent)}.")
