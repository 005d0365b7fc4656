"""Values of an R file, converted only when asked for: a Seurat object also holds functions and graphs."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType, parse_file

from cellwake.errors import InputError

# R saves a vector that Arrow backs as the plain vector, under the name of Arrow's class.
_ARROW_VECTORS = {
    b"arrow::array_" + kind: lambda state: (state.info, state.value)
    for kind in (b"dbl_vector", b"int_vector", b"factor", b"string_vector", b"large_string_vector")
}


@dataclass(frozen=True)
class RValue:
    raw: RObject

    @cached_property
    def slots(self) -> dict[str, RValue]:
        """Its attributes, which are the slots of an S4 object. Those that are NULL are left out."""
        return {name: value for name, value in _pairs(self.raw.attributes).items() if not value.is_null}

    @property
    def is_null(self) -> bool:
        # An S4 slot holds NULL as a symbol.
        return self.raw.info.type in (RObjectType.NILVALUE, RObjectType.SYM)

    @property
    def classes(self) -> list[str]:
        return list(self.slots["class"].text()) if "class" in self.slots else []

    def at(self, *slots: str) -> RValue | None:
        """The value down a chain of slots, if it is there."""
        value = self.slots.get(slots[0])
        return value.at(*slots[1:]) if value and len(slots) > 1 else value

    def items(self) -> dict[str, RValue]:
        """The elements of a list or environment by name; without names, by position from 1."""
        if self.raw.info.type is RObjectType.ENV:
            buckets = [self.raw.value.frame, *(self.raw.value.hash_table.value or ())]
            return {name: value for bucket in buckets for name, value in _pairs(bucket).items()}
        if self.raw.info.type is not RObjectType.VEC:
            return {}
        names = self.slots["names"].text() if "names" in self.slots else range(1, len(self.raw.value) + 1)
        return {str(name): _resolved(item) for name, item in zip(names, self.raw.value, strict=True)}

    def text(self) -> np.ndarray:
        """A character vector, in which NA is None."""
        return np.array([_decoded(item) for item in self.raw.value], object)

    def numbers(self) -> np.ndarray:
        """A numeric or logical vector, as floats if it has NA."""
        values = self.raw.value
        return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)

    def matrix(self) -> np.ndarray:
        return self.numbers().reshape(self.slots["dim"].numbers(), order="F")

    def dimension_names(self) -> list[np.ndarray | None]:
        names = self.at("Dimnames") or self.at("dimnames")
        return [_resolved(axis).names() for axis in names.raw.value] if names else [None, None]

    def names(self) -> np.ndarray | None:
        """It as names, unless it is NULL or R's automatic row numbers."""
        return self.text() if self.raw.info.type is RObjectType.STR else None

    def column(self) -> np.ndarray | pd.Categorical | None:
        """It as a column of a table, unless it is a list, a matrix or some other object."""
        if "dim" in self.slots:
            return None
        if "levels" in self.slots and self.raw.info.type is RObjectType.INT:
            levels = pd.Index(self.slots["levels"].text())
            codes = np.append(-1, levels.dropna().get_indexer(levels))[np.nan_to_num(self.numbers()).astype(int)]
            return pd.Categorical.from_codes(codes, levels.dropna())
        if self.raw.info.type is RObjectType.STR:
            return self.text()
        return self.numbers() if self.raw.info.type in (RObjectType.LGL, RObjectType.INT, RObjectType.REAL) else None

    def frame(self) -> pd.DataFrame:
        """A data.frame, or Bioconductor's DataFrame."""
        columns = {name: item.column() for name, item in (self.at("listData") or self).items().items()}
        rows = self.at("rownames") or self.at("row.names")
        return pd.DataFrame({k: v for k, v in columns.items() if v is not None}, rows.names() if rows else None)


def read_r_file(path: Path) -> dict[str, RValue]:
    """The one object of an .rds, under its file's name, or the named objects of an .RData."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of suffixes, and of parts that are not used here
            content = parse_file(path, altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **_ARROW_VECTORS}).object
    except (NotImplementedError, KeyError) as error:
        raise InputError(
            f"{path} is not an R file, or holds a part that cannot be read without R ({error}). "
            "Save the counts and labels alone: for Seurat, saveRDS(CreateSeuratObject(counts, meta.data = ...))."
        ) from None
    except AssertionError as error:
        raise ValueError("its parts do not fit together") from error
    return _pairs(content) or {path.name: RValue(content)}


def _resolved(raw: RObject) -> RValue:
    return RValue(raw.referenced_object or raw)


def _pairs(node: RObject | None) -> dict[str, RValue]:
    pairs = {}
    while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
        item, following = node.value
        pairs[str(_decoded(_resolved(node.tag).raw.value))] = _resolved(item)
        node = following
    return pairs


def _decoded(item: RObject) -> str | None:
    return None if item.value is None else item.value.decode("latin-1" if item.info.gp & CharFlags.LATIN1 else "utf-8")
