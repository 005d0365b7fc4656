"""A count matrix in plain text, either way round, as much of GEO is."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
from anndata import AnnData

from cellwake.contracts.genes import ENSEMBL_ID
from cellwake.errors import InputError, name_some
from cellwake.io.cell_tables import ID_HEADER, ROW_NUMBER_HEADER, place_cells, storable
from cellwake.io.features import section_of_genes
from cellwake.io.files import open_file, reading, require_last_line
from cellwake.io.layouts import Files
from cellwake.io.matrices import read_wide_table
from cellwake.io.scale import COORDINATE_COLUMNS
from cellwake.io.settings import ReadSettings
from cellwake.numerics.names import is_in

_MAX_LINE_BYTES = 1 << 26
_MOST_TYPES, _FEWEST_GENES, _FEWEST_CELLS = 300, 25, 50
_WHOLE = re.compile(rb"\d+(\.0+)?")
_GENE = re.compile(rf"{ENSEMBL_ID}|(CD\d|RP[LS]\d|MT-|KRT\d|COL\d|SLC\d|C[XC]+[LR]\d|ACT[AB]|HLA-)[\w-]*", re.I)
_GENE_HEADER = re.compile(r"(gene|feature|ensembl|symbol)s?([ _.-]?(id|name|symbol)s?)?", re.I)


def read_text_section(files: Files, settings: ReadSettings, skim: bool) -> AnnData:
    path = files["cells"]
    with reading(path, "a table of positions"):
        delimiter, header = _layout(path)
        table = pd.read_csv(path, sep=delimiter, header=0, names=range(len(header)), converters={0: str, 1: str})
        place = int(_n_row_numbers(header) > 0)
        table = table.set_index(place).drop(columns=range(place)).set_axis(header[place + 1 :], axis=1)
    columns = {name.lower(): name for name in table}
    x, y = next(((columns[x], columns[y]) for x, y in COORDINATE_COLUMNS if {x, y} <= set(columns)), ("x", "y"))
    section = read_text_matrix(files["matrix"], table.index)
    return place_cells(section, storable(table, keep=(x, y)), path, x, y)


def read_text_matrix(path: Path, cell_ids: pd.Index | None = None) -> AnnData:
    """Cells × genes. The file is taken as genes × cells, unless its names or the known `cell_ids` say otherwise."""
    with reading(path, "a table of counts"):
        require_last_line(path)
        delimiter, header = _layout(path)
    first = _n_row_numbers(header)
    last = first + (len(header) > first + 1 and bool(_GENE_HEADER.fullmatch(header[first + 1])))  # id, then symbol
    matrix, labels = read_wide_table(path, range(last + 1), len(header), delimiter)
    rows, columns = pd.Index(labels[last]), pd.Index(header[last + 1 :])
    if not _rows_are_cells(header[first], rows, columns, cell_ids):
        genes = pd.DataFrame({"gene_id": labels[first].to_numpy()} if last > first else {}, rows)
        return section_of_genes(matrix.T.tocsr(), _unmangled(columns, cell_ids), genes.rename_axis(None), path)
    if cell_ids is not None and len(lacking := cell_ids.difference(rows, sort=False)):
        raise InputError(
            f"{path} lacks {len(lacking):,} cells of its table of positions ({name_some(lacking)}). Copy it again; "
            "if it was cut on purpose, cut that table too."
        )
    return section_of_genes(matrix, rows, pd.DataFrame(index=columns), path)


def holds_single_cells(path: Path) -> bool:
    """Rather than the mean profiles of types, which are few, or else fractions."""
    with reading(path, "a table"), open_file(path) as file:
        lines = [line.strip() for line in islice(_lines(file), 1, _MOST_TYPES + 2)]
    mark = next((mark for mark in (b"\t", b";", b",") if lines and mark in lines[-1]), b" ")
    rows = [line.split(mark, _MOST_TYPES + 2)[: _MOST_TYPES + 2] for line in lines]
    sides = len(rows), min(map(len, rows), default=1) - 1
    is_whole = all(_WHOLE.fullmatch(value) for row in rows[:_FEWEST_GENES] for value in row[2:])
    return min(sides) > _MOST_TYPES or (is_whole and min(sides) >= _FEWEST_GENES and max(sides) >= _FEWEST_CELLS)


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.readline(_MAX_LINE_BYTES), b"")


def _layout(path: Path) -> tuple[str, list[str]]:
    """The delimiter, and a name for each column. R's write.table gives the row names none."""
    with open_file(path) as file:
        lines = [line.decode("utf-8-sig") for line in islice(_lines(file), 2)]
    if len(lines) < 2:
        raise InputError(f"{path} has no rows below its header. Copy it again.")
    delimiter = next((mark for mark in "\t;," if mark in lines[0] and mark in lines[1]), " ")
    header, row = csv.reader(lines, delimiter=delimiter)
    return delimiter, ["", *header] if len(row) == len(header) + 1 else header


def _n_row_numbers(header: list[str]) -> int:
    """A table that was saved again has row numbers before its names."""
    return int(
        len(header) > 1
        and bool(ROW_NUMBER_HEADER.fullmatch(header[0]))
        and any(form.fullmatch(header[1]) for form in (ID_HEADER, _GENE_HEADER))
    )


def _rows_are_cells(corner: str, rows: pd.Index, columns: pd.Index, cell_ids: pd.Index | None) -> bool:
    if cell_ids is not None:
        return bool(is_in(rows, cell_ids).mean() > is_in(columns, cell_ids).mean())
    if ID_HEADER.fullmatch(corner):
        return True
    like_genes = [sum(bool(_GENE.fullmatch(name)) for name in names) / max(len(names), 1) for names in (rows, columns)]
    return like_genes[1] > like_genes[0] and not _GENE_HEADER.fullmatch(corner)


def _unmangled(columns: pd.Index, cell_ids: pd.Index | None) -> pd.Index:
    """R rewrites column names: AAAC-1 becomes AAAC.1, and 17 becomes X17."""
    if cell_ids is None or is_in(columns, cell_ids).all():
        return columns
    in_r = cell_ids.str.replace(r"[^\w.]", ".", regex=True).str.replace(r"^(?=\d)", "X", regex=True)
    original = dict(zip(in_r, cell_ids, strict=True)) if in_r.is_unique else {}
    return pd.Index([original.get(name, name) for name in columns])
