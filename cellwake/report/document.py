"""The blocks that a report is made of. They hold plain text: `render` escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cellwake.report.svg import Drawing

Style = Literal["", "note", "good", "warning", "failure"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Style = ""
    lead: str = ""
    """Words in bold before it."""
    code: str = ""
    """Lines to type, after it."""


@dataclass(frozen=True)
class Finding:
    """A chapter's answer in a sentence or two. It also stands on the first screen."""

    text: str


@dataclass(frozen=True)
class GridCell:
    """An entry of a table that is more than text."""

    text: str
    style: Style = ""
    anchor: str = ""
    colour: str = ""
    """Of a dot before it."""


Entry = GridCell | str | None


@dataclass(frozen=True)
class Grid:
    """A table. Columns with no entry at all are left out, and so is a table with no row."""

    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    """A row of a single `GridCell` is a heading within the table."""
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    drawing: Drawing
    name: str
    """Of the file that it is saved as."""
    caption: str


@dataclass(frozen=True)
class Part:
    title: str
    content: Sequence[Block]
    anchor: str = ""


Block = Text | Finding | Grid | Picture | Part


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    cautions: Sequence[str]
    """They stand above everything else."""
    verdicts: Sequence[Block]
    """Beside the chapters' findings, on the first screen."""
    chapters: Sequence[tuple[str, Part]]
    """Each with its short name in the menu."""
