"""Marker values of cases and controls: the one form that searches and models take."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd

from cellwake.errors import InputError, name_some
from cellwake.numerics.names import is_in


def marker_order(names: Iterable[str]) -> list[str]:
    """Distinct names, ignoring case first, so that neither column order nor locale changes a result."""
    return sorted(set(names), key=lambda name: (name.casefold(), name))


@dataclass(frozen=True)
class Classes:
    names: list[str]
    cases: np.ndarray
    controls: np.ndarray
    """Markers × rows, as is `cases`."""
    control_weight: float = 1
    """How many controls each one stands for, where they were drawn more thinly than the cases."""

    @classmethod
    def of_table(cls, table: Any, is_case: Any) -> Self:
        names, values = table_values(table)
        mask = case_mask(is_case, pd.DataFrame(table).index)
        return cls(names, values.compress(mask, axis=1), values.compress(~mask, axis=1))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.cases.shape[1], self.controls.shape[1]

    def only(self, names: Sequence[str]) -> Self:
        if list(names) == self.names:
            return self
        require_markers(names, self.names)
        rows = [self.names.index(name) for name in names]
        return replace(self, names=list(names), cases=self.cases[rows], controls=self.controls[rows])

    def rows(self, cases: np.ndarray, controls: np.ndarray) -> Self:
        """Those of a mask for each class."""
        return replace(
            self, cases=self.cases.compress(cases, axis=1), controls=self.controls.compress(controls, axis=1)
        )


def table_values(table: Any, names: Sequence[str] | None = None) -> tuple[list[str], np.ndarray]:
    """Names and checked values, markers × rows, of the given columns or else of all in marker order."""
    frame = pd.DataFrame(table).rename(columns=str)
    if names is None:
        names = marker_order(frame.columns)
    if not names:
        raise InputError("The table has no markers. Give it a numeric column for each.")
    require_markers(names, frame.columns)
    if repeated := sorted({*frame.columns[frame.columns.duplicated()]} & {*names}):
        raise InputError(f"The table repeats the marker {name_some(repeated)}. Give each column its own name.")
    if text := [name for name in names if not pd.api.types.is_numeric_dtype(frame[name])]:
        raise InputError(f"The column {name_some(text)} is not numeric. Give markers only, with ids as the index.")
    values = np.stack([frame[name].to_numpy(np.float64, na_value=np.nan) for name in names])
    require_signals(names, values, "The table")
    return list(names), values


def require_signals(names: Sequence[str], values: np.ndarray, source: str) -> None:
    least, most = np.fmin.reduce(values, axis=1, initial=0), np.fmax.reduce(values, axis=1, initial=0)
    if wrong := [name for name, bad in zip(names, (least < 0) | np.isinf(most), strict=True) if bad]:
        raise InputError(
            f"{source} has negative or infinite values of {name_some(wrong)}. "
            "Give signals or log-normalised counts, not z-scores."
        )


def require_markers(wanted: Iterable[str], present: Collection[str]) -> None:
    if absent := [name for name in wanted if name not in present]:
        close = get_close_matches(absent[0], list(present), n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]}?" if close else f"They have: {name_some(present, 10)}."
        raise InputError(f"The data have no marker {name_some(absent)}. {hint}")


def per_row(given: Any, index: pd.Index, name: str) -> pd.Series:
    """One value for each row. A Series of the same ids in another order is matched by id."""
    if np.ndim(given) != 1 or len(given) != len(index):
        raise InputError(f"{name} must have one value for each of the {len(index):,} rows.")
    values = pd.Series(given)
    reordered = isinstance(given, pd.Series) and not given.index.equals(index)
    if reordered and values.index.is_unique and is_in(index, values.index).all():
        return values.reindex(index)
    return values


def case_mask(is_case: Any, index: pd.Index) -> np.ndarray:
    given = per_row(is_case, index, "is_case")
    if given.dtype != bool and not given.isin([0, 1, False, True]).all():
        raise InputError(
            f"is_case holds {name_some(given.unique())}. Give true or false for each row, as in labels == 'NK'."
        )
    mask = given.to_numpy(bool)
    if mask.all() or not mask.any():
        raise InputError(f"{mask.sum():,} of {len(mask):,} rows are cases. There must be both cases and controls.")
    return mask
