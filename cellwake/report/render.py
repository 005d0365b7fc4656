"""A document as one HTML file, with no script, that needs nothing else."""

import re
from urllib.parse import quote

import jinja2

from cellwake.report.document import Document, Grid, GridCell
from cellwake.report.words import Number

_LONG_WORD = re.compile(r"\S{21,}")
_PIECE = re.compile(r".{1,15}[._/,+-]|.{1,16}")
_PARTING = "\0"


def render(document: Document) -> str:
    loader = jinja2.PackageLoader("cellwake.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "columns": _columns,
        "cell": lambda entry: entry if isinstance(entry, GridCell) else GridCell(entry or ""),
        "pieces": _pieces,
        "address": lambda svg: "data:image/svg+xml," + quote(svg, safe=" /=:,;()"),
    }
    return environment.get_template("report.html.j2").render(document=document)


def _columns(grid: Grid) -> list[tuple[int, bool]]:
    """The place of each column that has entries, and whether they are numbers."""
    rows = (row for row in grid.rows if len(row) == len(grid.header))
    entries = ([entry for entry in column if entry] for column in zip(*rows, strict=True))
    return [(place, all(isinstance(e, Number) for e in column)) for place, column in enumerate(entries) if column]


def _pieces(text: str) -> list[str]:
    """Parted within long words, where a table may break them. Left to itself, a browser breaks none or any."""
    return _LONG_WORD.sub(lambda word: _PARTING.join(_PIECE.findall(word[0])), text).split(_PARTING)
