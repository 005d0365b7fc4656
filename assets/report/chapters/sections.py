"""Which sections can be used."""

from collections.abc import Iterator

from assets.report.chapter import Step, chapter
from assets.report.shown import Shown
from assets.report.verdicts import STYLES
from assets.stages.inputs import cells
from cellwake.report.document import Block, Entry, Grid, GridCell, Text
from cellwake.report.words import percent, whole
from resources.index.catalog import Record

_MOST_OWN_COLUMNS = 3
_SOURCES = {
    "xenium": "Xenium output",
    "cosmx": "CosMx output",
    "merscope": "MERSCOPE output",
    "visium": "Visium output",
    "visium_hd": "Visium HD output",
    "h5ad": "an AnnData file",
}


def source_of(platform: str) -> str:
    return _SOURCES.get(platform, f"{platform} files")


def _reading(record: Record, shown: Shown) -> str:
    reads, unit = record.recipe.reads, record.metadata["unit"]
    limits = reads["settings"]
    return (
        f"Counts were read from {source_of(reads['platform'])}"
        + (", segmented anew" if record.recipe.inputs else "")
        + (", within an outlined region" if reads["region"] else "")
        + f". {unit.capitalize()}s with at least {limits['min_counts']:,} counts and {limits['min_genes']:,} genes "
        f"were kept. Genes detected in fewer than {limits['min_cells_per_gene']:,} of them were left out of typing and "
        "correction."
    )


@chapter(10, "Sections", "Can the sections be used?", Step(cells, "Reading and quality control", _reading, judges=True))
def sections(shown: Shown) -> Iterator[Block]:
    yield Text(
        "A section is one piece of tissue, measured with one panel of genes. A count is one detected transcript. "
        "Quality control drops the cells, or spots, that have too few counts or genes."
    )
    own = shown.grouping_columns[:_MOST_OWN_COLUMNS]
    rows: list[list[Entry]] = []
    doubts: dict[str, list[str]] = {}
    for key, section in shown.sections.items():
        figures, verdict = shown.figures[key], shown.verdicts[key]
        rows.append(
            [
                GridCell(shown.label(key), anchor=f"section-{key}" if key in shown.detailed else ""),
                section.row.panel,
                *(section.row.extra.get(name) for name in own),
                whole(figures.kept_cells),
                percent(figures.kept_cells and figures.kept_cells / figures.input_cells),
                whole(figures.median_counts),
                whole(figures.median_genes),
                GridCell(verdict.grade, STYLES[verdict.grade]),
            ]
        )
        for reason in verdict.reasons:
            doubts.setdefault(reason, []).append(key)
    measures = ["Cells or spots kept", "Share kept", "Median counts", "Median genes"]
    yield Grid(["Section", "Panel", *own, *measures, "Verdict"], rows, "Medians are per kept cell or spot.")
    by_section = sorted(doubts.items(), key=lambda item: list(shown.sections).index(item[1][0]))
    yield Grid(["Section", "The reason for its verdict"], [[shown.labels(keys), why] for why, keys in by_section])
