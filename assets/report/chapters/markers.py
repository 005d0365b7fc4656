"""The few genes that tell each type from the rest."""

from collections.abc import Iterator
from typing import Any

from assets.report.chapter import Step, chapter
from assets.report.shown import Shown
from assets.stages.labels import LABELLED
from assets.stages.markers import combination_rankings, panel_combination_rankings, recommended_markers
from cellwake.markers.settings import MarkerSettings
from cellwake.report.document import Block, Entry, Finding, Grid, GridCell, Part, Text
from cellwake.report.words import Number, counted, listed, percent
from resources.index.catalog import Record


def _searching(record: Record, shown: Shown) -> str:
    settings, inputs = MarkerSettings.parse(record.recipe.reads["settings"]), {a.asset for a in record.recipe.inputs}
    size = f"exactly {settings.size}" if settings.size else f"up to {settings.max_size}"
    measure = f"the F{settings.beta:g} score" if settings.beta else "the Youden index (sensitivity + specificity − 1)"
    correction = next(method.title() for method in LABELLED if method.asset in inputs)
    validation = (
        f"The search was repeated in up to {settings.folds} folds, and judged on the cells that each held out."
        if settings.folds
        else "No cells were held out, so the panels were not validated."
    )
    return (
        f"On counts corrected by {correction}, all combinations of {size} of each type's {settings.n_candidates} best "
        f"genes were ranked by {measure}, after combiroc (Ferrari et al.). {validation}"
    )


@chapter(
    90,
    "Markers",
    "Which few genes pick out each type?",
    Step(
        combination_rankings,
        "The search for marker panels",
        _searching,
        "combiroc: Ferrari et al., Scientific Reports, doi:10.1038/s41598-025-29876-5.",
        retells="checks",
    ),
    Step(
        panel_combination_rankings,
        "Marker panels across samples",
        "The same search ran on the samples together.",
        retells="checks",
    ),
    Step(recommended_markers, "Recommending marker panels"),
)
def markers(shown: Shown) -> Iterator[Block]:
    every = shown.grouped("panel", "FROM recommended_markers ORDER BY cells DESC, cell_type")
    panels = {panel: [row for row in rows if not shown.is_class(panel, row.cell_type)] for panel, rows in every.items()}
    if not panels:
        return
    main = shown.main_panel_among(panels)
    yield Finding(shown.on_panel(main, _finding(panels[main])))
    yield Text(
        "For each type, this is the one list of genes to take, with the rule by which it picks a cell. “Right” is "
        "the share of picked cells that are of the type, and “found” the share of the type's cells that are picked. "
        "Both are measured on the cells that chose the genes, so they flatter. For the figures on new cells, the "
        "search was repeated on parts of the data and each winner was tried on the rest. These judge the search, "
        "whose winner may be other genes. All figures measure agreement with the labels, not with the truth."
    )
    own = shown.grouped(
        "panel",
        """SELECT panel, cell_type, markers, rule_ppv, rule_se FROM panel_marker_models WHERE origin = 'own_list'
        UNION ALL SELECT panel, cell_type, markers, rule_ppv, rule_se
        FROM marker_models SEMI JOIN counted USING (section)
        WHERE origin = 'own_list' AND panel NOT IN (SELECT panel FROM panel_marker_models) ORDER BY ALL""",
    )
    for panel, rows in panels.items():
        yield Part(f"Panel {panel}", [*_recommended(shown, rows), _own_lists(shown, own.get(panel, []))])
    yield Text(
        "A cell has a gene when it is above that gene's own threshold. This command lists the thresholds:",
        code='cellwake sql "SELECT panel, cell_type, rule FROM recommended_markers"',
    )


def _finding(rows: list[Any]) -> str:
    found = [row for row in rows if row.genes]
    if not found:
        return "no type has enough cells or distinct genes for a short list of markers."
    if not any(row.folds for row in found):
        return f"there is a short list of genes for {counted(len(found), 'type')}, but none was tried on new cells."
    sound = sum((row.search_ppv or 0) >= 0.5 and (row.search_sensitivity or 0) >= 0.5 for row in found)
    return (
        f"a few genes can pick out {sound} of {counted(len(rows), 'type')}: on new cells, at least half of the picks "
        "are right and at least half of the type's cells are found."
    )


def rule_in_words(genes: list[str], needed: int) -> str:
    names = [f"{gene.removesuffix('(-)')} (if low)" if gene.endswith("(-)") else gene for gene in genes]
    if needed == len(names):
        return listed(names) if needed <= 2 else f"all of {listed(names)}"
    return f"any of {listed(names, last='or')}" if needed == 1 else f"at least {needed} of {listed(names)}"


def _recommended(shown: Shown, rows: list[Any]) -> Iterator[Block]:
    found = [row for row in rows if row.genes]
    table: list[list[Entry]] = []
    best_first = sorted(found, key=lambda row: (row.caution is not None, -(row.search_ppv or 0)))
    for caution in dict.fromkeys(row.caution for row in best_first):
        table.append([GridCell(caution, "warning") if caution else GridCell("With no caution", "good")])
        table += [_row(shown, row) for row in found if row.caution == caution]
    if found:
        header = ["Type", "Pick a cell that has", "Right", "Found", "Right, new cells", "Found, new cells"]
        yield Grid(
            [*header, "Repeats that chose these genes"], table, f"Chosen on {counted(found[0].samples, 'sample')}."
        )
    if skipped := [row for row in rows if not row.genes]:
        yield Text(f"Too few cells, or no distinct gene: {listed(row.cell_type for row in skipped)}.", "note")


def _row(shown: Shown, row: Any) -> list[Entry]:
    return [
        shown.type_cell(row.panel, row.cell_type),
        rule_in_words(row.genes.split(", "), row.min_positive),
        *map(percent, (row.ppv, row.sensitivity, row.search_ppv, row.search_sensitivity)),
        Number(f"{row.folds_agreeing} of {row.folds}") if row.folds else None,
    ]


def _own_lists(shown: Shown, rows: list[Any]) -> Grid:
    return Grid(
        ["Type", "A list that was given in the settings", "Right", "Found"],
        [
            [
                shown.type_cell(r.panel, r.cell_type),
                (r.markers or "").replace("+", ", "),
                percent(r.rule_ppv),
                percent(r.rule_se),
            ]
            for r in rows
        ],
        "These lists are not results of the search. They are judged on the same cells, for comparison.",
    )
