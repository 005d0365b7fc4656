"""Matching genes between data sets."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

from cellwake.errors import InputError, NotApplicable, name_some, warn

ENSEMBL_ID = r"ENS[A-Z]*G\d{6,}(?:\.\d+)?"
MIN_SHARED_GENES = 10
# Headers in lower case, with letters only.
_ID_COLUMNS = ("geneid", "geneids", "ensemblid", "ensemblgeneid", "ensembl", "ensemblids", "featureid", "accession")
_SYMBOL_COLUMNS = (
    *("symbol", "genesymbol", "genesymbols", "featurename", "genename", "hgncsymbol", "symbols", "genenames"),
    *("featuresymbol", "externalgenename", "geneshortname", "mgisymbol", "hugosymbol"),
)
_LOOSE_SYMBOL_COLUMNS = ("gene", "genes", "features", "feature", "name", "names", "hgnc")
_NO_NAME = ("", "nan", "None", "<NA>", "N/A", "#N/A", "NULL", "-")


def gene_symbols(var: pd.DataFrame) -> pd.Index:
    """Symbols as the source wrote them, before any suffix that made them unique. A gene without one goes by its id."""
    # A header such as `name` is believed only where the index cannot be the symbols.
    columns = _SYMBOL_COLUMNS + _LOOSE_SYMBOL_COLUMNS if _are_ids(var.index).any() else _SYMBOL_COLUMNS
    symbols = _column_or_index(var, columns)
    return symbols.where(~_is_unnamed(symbols), _column_or_index(var, _ID_COLUMNS))


def named_by_symbol(var: pd.DataFrame) -> pd.DataFrame:
    """With symbols in place of the ids, row numbers and blanks of its index. The ids stay in a column."""
    index, symbols, ids = var.index.astype(str), gene_symbols(var), _column_or_index(var, _ID_COLUMNS)
    has_ids = _column(var, _ID_COLUMNS) is not None
    replaced = (_are_ids(index) | _is_unnamed(index) | (has_ids & (index == ids))) & (index != symbols)
    if replaced.any() and not has_ids and not is_numbered(index):
        var = var.assign(gene_id=index)
    return var.set_axis(pd.Index(np.where(replaced, symbols, index).astype(object)))


def is_numbered(index: pd.Index) -> bool:
    """Whether it holds the row numbers of a table that had no names."""
    return index[:1].astype(str).tolist() == ["0"] and index.astype(str).equals(pd.RangeIndex(len(index)).astype(str))


def gene_ids(var: pd.DataFrame) -> pd.Index:
    """Stable ids without their version, where the source has them; else its gene names."""
    ids, symbols = _column_or_index(var, _ID_COLUMNS), gene_symbols(var)
    made_unique = ids.str.replace(r"-\d+$", "", regex=True) == symbols
    return ids.where(~made_unique, symbols).str.replace(r"^(ENS\w+)\.\d+$", r"\1", regex=True)


def match_genes(panel: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """For each row of `panel`, the row of `other` that is the same gene, or -1.

    Ids are tried first, then symbols. A name that repeats on either side matches nothing.
    """
    matched = _match_unique(gene_ids(panel), gene_ids(other))
    by_symbol = _match_unique(gene_symbols(panel), gene_symbols(other))
    return np.where((matched < 0) & ~np.isin(by_symbol, matched), by_symbol, matched)


def require_shared_genes(panel: pd.DataFrame, reference: pd.DataFrame) -> np.ndarray:
    """`match_genes`, refusing an overlap under 10 genes or a tenth of the smaller side."""
    matched = match_genes(panel, reference)
    shared = int((matched >= 0).sum())
    if shared < max(MIN_SHARED_GENES, 0.1 * min(len(panel), len(reference))):
        raise InputError(
            f"The section and the reference share only {shared} genes. The section has {len(panel):,} "
            f"({name_some(panel.index)}); the reference has {len(reference):,} "
            f"({name_some(reference.index)}). Use a reference of the same species, with the same kind "
            "of gene names or with Ensembl ids on both sides."
        )
    return matched


def genes_of_all(measured: Iterable[Iterable[str]]) -> pd.Index:
    """Those that every section has measured, in the order of the first. The others are reported."""
    by_section = [list(genes) for genes in measured]
    sections = Counter(chain.from_iterable(by_section))
    shared = [gene for gene, count in sections.items() if count == len(by_section)]
    if not shared:
        raise NotApplicable("The sections have no gene in common. Give the sections of one panel.")
    if some := [gene for gene, count in sections.items() if count < len(by_section)]:
        warn(f"Genes that only some of the panel's sections have are left out: {name_some(some)}.")
    return pd.Index(shared)


def _column(var: pd.DataFrame, columns: tuple[str, ...]) -> pd.Series | None:
    """The first of the columns that holds text, however its header is spelled."""
    present = {
        re.sub("[^a-z]", "", str(name).lower()): values for name, values in var.items() if values.dtype.kind not in "bf"
    }
    return next((present[name] for name in columns if name in present), None)


def _column_or_index(var: pd.DataFrame, columns: tuple[str, ...]) -> pd.Index:
    """The index stands in where the column is absent or empty."""
    index = _as_names(var.index)
    if (column := _column(var, columns)) is None:
        return index
    names = _as_names(column)
    return names.where(~(_is_unnamed(names) | column.isna().to_numpy()), index)


def _as_names(values: pd.Index | pd.Series) -> pd.Index:
    return pd.Index(values.array if values.dtype == "str" else values.to_numpy(object)).astype(str)


def _is_unnamed(names: pd.Index) -> np.ndarray:
    """NA once may be a name."""
    is_na = names == "NA"
    return np.asarray(names.str.strip().isin(_NO_NAME) | (is_na & (is_na.sum() > 1)))


def _are_ids(names: pd.Index) -> np.ndarray:
    return np.asarray(names.astype(str).str.fullmatch(rf"{ENSEMBL_ID}|\d+"), bool)


def _match_unique(left: pd.Index, right: pd.Index) -> np.ndarray:
    usable = np.flatnonzero(~right.duplicated(keep=False))
    found = np.append(usable, -1)[right[usable].get_indexer(left)]
    return np.where(left.duplicated(keep=False), -1, found)
