"""What contaminates each type, and which correction to take."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

from assets.report.chapter import Step, chapter
from assets.report.recommendation import Recommendation, compare, in_use, title_of, to_switch
from assets.report.shown import COMMON, Shown
from assets.stages.corrections import resolvi_matrices
from assets.stages.evaluation import method_scores, resolvi_scores
from assets.stages.labels import cell_types
from assets.stages.markers import combination_rankings
from assets.stages.matrices import MATRICES
from assets.stages.spillover import neighborhood_compositions, spillover_indices
from cellwake.corrections.method import CorrectionMethod, all_methods
from cellwake.evaluation.settings import RAW
from cellwake.report.document import Block, Entry, Finding, Grid, GridCell, Part, Text
from cellwake.report.words import counted, listed, percent, whole
from resources.index.catalog import Record
from resources.study.partitions import Scope

_METRICS = {
    "leakage_left": "Neighbours' genes left",
    "foreign_markers_left": "All foreign genes left",
    "own_markers_lost": "Own genes lost",
    "counts_retained": "Counts kept",
}
_FEWEST_CELLS = 20
_ASSETS = {stage.name: stage for stage in (*MATRICES.values(), resolvi_matrices)}


def _capitalised(title: str) -> str:
    return title if "_" in title else title[0].upper() + title[1:]


def _correcting(method: CorrectionMethod, record: Record, shown: Shown) -> str:
    sentence = method.description.format_map(record.recipe.reads["settings"])
    users = (
        shown.inventory.shown(Scope.SECTION, record.address.key, s.name) for s in (cell_types, combination_rankings)
    )
    is_used = any(address.asset == method.asset for user in users if user for address in user.recipe.inputs)
    return sentence if is_used else f"{sentence} These were not used for labels or marker panels."


def _scoring(record: Record, shown: Shown) -> str:
    column = record.recipe.reads["labels"]["column"]
    labels = f"the labels in the section's column “{column}”" if column else "the labels of the uncorrected cells"
    return (
        f"All corrections were scored on the same cells, under {labels}, after Bilous et al. 2026. Of a section with "
        f"over {record.recipe.reads['tests']['max_cells']:,} cells, about that many were scored."
    )


@chapter(
    40,
    "Spillover",
    "What contaminates the cells, and which correction is best?",
    Step(
        neighborhood_compositions,
        "Finding neighbours",
        "A cell's neighbours were the nearest {n_neighbors} cells within {radius_um:g} µm.",
    ),
    Step(
        spillover_indices,
        "Measuring spillover",
        "A type was taken to leak into another if its signal there follows its share of the neighbours, by "
        "{permutations:,} shuffles and at a false discovery rate of {max_fdr:g}.",
        judges=True,
    ),
    *(
        Step(_ASSETS[m.asset], _capitalised(m.title()), partial(_correcting, m), m.citation, bool(m.scored_by_default))
        for m in all_methods()
    ),
    Step(method_scores, "Scoring the corrections", _scoring),
    Step(resolvi_scores, "Scoring ResolVI"),
)
def spillover(shown: Shown) -> Iterator[Block]:
    scores = shown.rows(f"""
        SELECT section, correction, metric, cell_type, coalesce(scored_share, 1) < 1 AS is_of_part,
            if(metric = 'cells', value / coalesce(scored_share, 1), value) AS value FROM method_scores
        WHERE metric IN ('cells', {", ".join(map(repr, _METRICS))}) AND isfinite(value)""")
    overall = [row for row in scores if row.cell_type is None and row.metric in _METRICS]
    recommendation = compare(shown, [row for row in overall if shown.sections[row.section].is_primary])
    if recommendation is None:
        return
    losses = _losses(shown, scores)
    yield Finding(f"{_worst_losses(shown, losses)}{_advice(recommendation)}")
    yield Text(
        "Some of a cell's transcripts are counted in the cell next to it. This is spillover: it makes a T cell beside "
        "a tumour seem to express tumour genes. A correction removes the counts that it takes for foreign. "
        f"In this report, a common type is one with at least {COMMON} cells on its panel."
    )
    if in_part := {row.section for row in scores if row.is_of_part}:
        yield Text(f"Only a part of {shown.labels(in_part)} was scored, so this chapter's figures are estimates.")
    yield Part("The corrections compared", [*_compared(shown, recommendation), *_segmentations(shown, overall)])
    sources = shown.grouped(
        "panel",
        """SELECT panel, first_type, second_type, sum(cells) AS cells, bool_or(spillover_index > 0) AS is_confirmed
        FROM spillover SEMI JOIN counted USING (section) GROUP BY ALL ORDER BY cells DESC, second_type""",
    )
    for panel, (title, types) in losses.items():
        yield Part(f"Panel {panel}", [_by_type(shown, title, types, sources.get(panel, []))])


Losses = dict[str, tuple[str, dict[str, tuple[float, float]]]]
"""By panel: the correction in use, and each type's cells and the share of its counts that goes, worst first."""


def _losses(shown: Shown, scores: list[Any]) -> Losses:
    values = {(r.section, r.correction, r.cell_type, r.metric): r.value for r in scores if r.cell_type}
    used = {key: in_use(section) for key, section in shown.sections.items() if section.is_primary}
    parts: dict[tuple[str, str], dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for (key, correction, name, metric), value in values.items():
        if metric == "counts_retained" and used.get(key) == correction:
            cells = values.get((key, RAW, name, "cells"), 0)
            parts[shown.sections[key].row.panel, correction][name].append((cells, 1 - value))
    losses = {}
    for panel in dict.fromkeys(section.row.panel for section in shown.sections.values()):
        for (_, correction), types in ((group, types) for group, types in parts.items() if group[0] == panel):
            pooled = {name: (sum(n for n, _ in each), median(s for _, s in each)) for name, each in types.items()}
            losses[panel] = title_of(correction), dict(sorted(pooled.items(), key=lambda item: (-item[1][1], item[0])))
    return losses


def _worst_losses(shown: Shown, losses: Losses) -> str:
    if not losses:
        return ""
    panel = shown.main_panel_among(losses)
    title, types = losses[panel]
    worst = [f"{name} ({percent(share)})" for name, (n, share) in types.items() if n >= COMMON and share > 0]
    sentence = f"of all common types, the correction ({title}) removes the largest share of counts"
    sentence += f" from {listed(worst[:2])}. "
    return shown.on_panel(panel, sentence) if worst else ""


def _advice(recommendation: Recommendation) -> str:
    title = title_of(recommendation.best)
    if recommendation.used == {recommendation.best}:
        return f"The recommended correction is {title}, which is in use."
    used = listed(sorted(map(title_of, recommendation.used)))
    return f"The recommended correction is {title}; the study is set to {used}."


def _compared(shown: Shown, recommendation: Recommendation) -> Iterator[Block]:
    best, medians = recommendation.best, recommendation.medians
    yield Text(recommendation.reason, "good", lead=f"Recommended: {title_of(best)}.")
    if recommendation.method.caveat:
        yield Text(recommendation.method.caveat, "warning", lead="Its caveat.")
    if recommendation.used != {best}:
        lead = "To switch, put this in the study's settings file, cellwake.yaml, and run it again:"
        yield Text(lead, code=to_switch(best))
    elif recommendation.runner_up:
        lead = f"It is in use. To try {title_of(recommendation.runner_up)}, put this in cellwake.yaml and run again:"
        yield Text(lead, code=to_switch(recommendation.runner_up))
    rows: list[list[Entry]] = [
        [
            GridCell(_capitalised(title_of(name)), "good" if name == best else ""),
            *(percent(each.get(m)) for m in _METRICS),
        ]
        for name, each in medians.items()
    ]
    single_cells = [key for key, section in shown.sections.items() if section.is_primary and not section.has_spots]
    left_out = [key for key in single_cells if key not in recommendation.sections]
    basis = f"Medians over {counted(len(recommendation.sections), 'section')}."
    if left_out:
        basis += f" Left out, for want of a score for every correction: {shown.labels(left_out)}."
    yield Grid(
        ["Correction", *_METRICS.values()],
        rows,
        f"{basis} “Neighbours' genes left” is the excess of a type's marker genes in the cells beside it, as a share "
        "of that before correction. “All foreign genes left” counts other types' markers wherever a cell lies, and "
        "cannot reach 0. “Own genes lost” is of the cell's own markers. Lower is better for these three. Labels are "
        "fixed before correction, so a method that rightly relabels a cell seems to lose its own genes.",
    )


def _segmentations(shown: Shown, overall: list[Any]) -> Iterator[Grid]:
    """Sections that are listed more than once, side by side."""
    rows = [section.row for section in shown.sections.values() if not section.is_primary]
    repeated = {(row.sample, row.panel) for row in rows}
    values = {(row.section, row.correction, row.metric): row.value for row in overall}
    yield Grid(
        ["Section", "Segmentation", "Cells kept", "Median counts", "Counts kept by the correction in use"],
        [
            [
                shown.label(key),
                section.row.segmentation,
                whole(shown.figures[key].kept_cells),
                whole(shown.figures[key].median_counts),
                percent(values.get((key, in_use(section), "counts_retained"))),
            ]
            for key, section in shown.sections.items()
            if (section.row.sample, section.row.panel) in repeated
        ],
        "Variants of one section. Only the first of each counts anywhere else in this report.",
    )


def _by_type(shown: Shown, title: str, types: dict[str, tuple[float, float]], pairs: list[Any]) -> Grid:
    rows: list[list[Entry]] = []
    for name, (cells, share) in types.items():
        sources = [
            f"{pair.second_type} ({counted(pair.cells, 'cell')}){'*' if pair.is_confirmed else ''}"
            for pair in pairs
            if pair.first_type == name and pair.cells >= _FEWEST_CELLS
        ]
        if cells >= _FEWEST_CELLS:
            named = GridCell(name, colour=shown.colours.get(name, ""))
            rows.append([named, whole(cells), percent(share), "; ".join(sources[:2])])
    return Grid(
        ["Type before correction", "Cells", f"Counts removed by {title}", "Main foreign types"],
        rows,
        "The share removed is the median over sections. A foreign type is the second type whose genes were found in "
        "so many of these cells. With a star, its signal is known to follow its share of the neighbours; without, it "
        f"may only be a similar type. What rests on under {_FEWEST_CELLS} cells is left out.",
    )
