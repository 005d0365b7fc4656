"""A section as the trail search takes it: of a known kind, with HD bins at 16 µm and T cells identified."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.sections import ABOUT, about, centroids, has_spots
from cellwake.errors import InputError, NotApplicable, name_some, warn
from cellwake.io.user_tables import read_user_table
from cellwake.numerics.counts import as_counts
from cellwake.numerics.names import is_in
from cellwake.trails.settings import Kind

_BIN_UM = 16
_LABEL_COLUMNS = ("cell_type", "first_type")
_T_CELL_WORD = re.compile(
    r"(cd[48][ab]?|gd|γδ|ab|αβ|i?nk|dn|dp)?t(cells?|lymphocytes?|helpers?|regs?|conv|fh|fr|ph|p?ex|exh|eff|n|s?cm|em"
    r"|emra|rm|gd|prolif|[hcr]\d+|h)?|cd[48][ab]?|maits?|ctls?"
)
# T cells' markers and names also describe others: "CD8a+ DC", "T-bet+ B cell", "T-zone fibroblast".
_OTHER_LINEAGE_WORD = re.compile(
    r"[cmp]?dcs?\d?|dendritic|mono(cytes?)?|macro(phages?)?|myeloid|b|bcells?|ilcs?\d?|lti|fibroblasts?|reticular"
    r"|stromal?|endothelial|epithelial|hybrids?|doublets?"
)
_NEGATED = re.compile(r"(?<![a-z])(non|not)[\s_.-]*[\w/+]+?(?=[\s_,-]|$)")


def kind_of(section: AnnData) -> Kind:
    if has_spots(section) or not (about(section) or any(name in section.obs for name in _LABEL_COLUMNS)):
        return "bins" if "bin_size_um" in about(section) else "spots"
    return "cells"


def label_column(section: AnnData) -> str:
    for name in _LABEL_COLUMNS:
        if name in section.obs:
            return name
    raise InputError(
        "The section is of single cells, but has no obs['cell_type']. Give the result of split_counts or "
        "unmix_counts; or, if its rows are Visium spots, pass kind='spots'."
    )


def t_cells_among(types: pd.Categorical, t_cell_types: Collection[str] | None) -> np.ndarray:
    chosen = t_cell_types or [name for name in types.categories if _reads_as_t_cell(name)]
    if not (found := np.asarray(types.isin(list(chosen)))).any():
        raise NotApplicable(
            f"No cell is labelled as a T cell. If one of these types is, list it in t_cell_types: "
            f"{name_some(types.categories, 30)}."
        )
    return found


def _reads_as_t_cell(label: str) -> bool:
    words = re.findall(r"[^\W_]+", _NEGATED.sub(" ", label.lower()))
    naming = [word for word in words if _T_CELL_WORD.fullmatch(word)]
    if "nk" in words:  # "NK/T" holds T cells, and "CD8+ NK" none
        naming = [word for word in naming if "t" in word]
    return bool(naming) and not any(map(_OTHER_LINEAGE_WORD.fullmatch, words))


def read_spot_ids(path: Path, section: AnnData) -> list[str]:
    """The section's ids in the first column of a table, which need not have a header."""
    header, values = next(iter(read_user_table(path).columns.items()))
    listed = pd.Index([header, *values])
    known = is_in(listed, section.obs_names)
    if not known.any():
        raise InputError(
            f"{path} starts with {name_some(listed, 3)}, but the section's ids are like "
            f"{name_some(section.obs_names, 1)}. Put the barcodes of its tumour spots in the first column."
        )
    if len(unknown := listed[1:][~known[1:]]):
        warn(f"{path.name} lists spots that are absent or failed QC: {name_some(unknown)}.")
    return listed[known].tolist()


def in_16_um_bins(bins: AnnData, totals: np.ndarray) -> tuple[AnnData, np.ndarray, np.ndarray]:
    """The bins, their totals, and for each the row of one input bin in it.

    Smaller bins are summed, and named as Space Ranger names the sum: the method's limits are for 16 µm.
    """
    factor = round(_BIN_UM / about(bins).get("bin_size_um", _BIN_UM))
    if factor < 2:
        return bins, totals, np.arange(bins.n_obs)
    rows, columns = (bins.obs[name].to_numpy(np.int64) // factor for name in ("array_row", "array_col"))
    _, first, group, sizes = np.unique(
        rows * (columns.max() + 1) + columns, return_index=True, return_inverse=True, return_counts=True
    )
    summing = sparse.csr_matrix((np.ones(bins.n_obs, np.float32), (group, np.arange(bins.n_obs))))
    ids = [f"s_016um_{row:05d}_{column:05d}-1" for row, column in zip(rows[first], columns[first], strict=True)]
    merged = AnnData(
        summing @ as_counts(bins.X),
        pd.DataFrame(index=pd.Index(ids, name="cell_id")),
        bins.var,
        {ABOUT: about(bins) | {"bin_size_um": _BIN_UM}},
        obsm={"spatial": summing @ centroids(bins) / sizes[:, None]},
    )
    return merged, summing @ totals, first
