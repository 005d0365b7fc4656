"""Who is compared with whom: from the sample sheet to units, groups, pairs and covariates."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import orth

from cellwake.contracts.labels import as_text
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.questions.settings import Comparison
from cellwake.questions.statistics import FEWEST_UNITS

_BATCH = "batch"


class Fit(NamedTuple):
    """Per feature."""

    effect: np.ndarray
    unscaled_variance: np.ndarray
    residuals: np.ndarray
    """Units × features."""


@dataclass(frozen=True)
class Design:
    """A unit is a donor, or a sample without one, in one group."""

    is_case: np.ndarray
    strata: np.ndarray
    """Each unit's pair, numbered from 0; all 0 without pairing."""
    covariates: np.ndarray
    """Units × columns."""
    adjusted_for: tuple[str, ...]
    batches: np.ndarray | None = None
    """Each unit's batch, if the sheet has that column."""

    def among(self, chosen: np.ndarray) -> tuple[Design, np.ndarray]:
        """Of the units of a mask, less those that have lost their partner; and the mask of those left."""
        has_both = np.isin(self.strata, self.strata[chosen & self.is_case])
        has_both &= np.isin(self.strata, self.strata[chosen & ~self.is_case])
        kept = chosen & has_both
        batches = None if self.batches is None else self.batches[kept]
        strata = pd.factorize(self.strata[kept])[0]
        return Design(self.is_case[kept], strata, self.covariates[kept], self.adjusted_for, batches), kept

    @property
    def sizes(self) -> dict[str, int]:
        return {"case_units": int(self.is_case.sum()), "control_units": int((~self.is_case).sum())}

    def checked(self) -> tuple[Design, str | None]:
        """With independent covariates; or with none, and the reason why there can be estimates but no test."""
        unadjusted = replace(self, covariates=self.covariates[:, :0])
        if min(self.sizes.values()) < FEWEST_UNITS:
            cases, controls = self.sizes.values()
            return (
                unadjusted,
                f"There are {cases} against {controls} donors or samples; each group needs {FEWEST_UNITS}.",
            )
        group = self._centred(self.is_case[:, None].astype(float))
        basis = orth(self._centred(self.covariates), rcond=1e-9) if self.covariates.size else self.covariates
        if np.allclose(group, basis @ (basis.T @ group)):
            return unadjusted, f"The groups cannot be told from {', '.join(self.adjusted_for)}."
        if self.batches is not None and self._batches_follow_groups(self.batches):
            return unadjusted, f"The groups cannot be told from {_BATCH}: no batch has samples of both."
        adjusted = replace(self, covariates=basis)
        if adjusted.dof < 2:
            return unadjusted, f"There are too few donors or samples to adjust for {', '.join(self.adjusted_for)}."
        return adjusted, None

    @property
    def dof(self) -> int:
        return len(self.is_case) - (self.strata.max() + 1) - self.covariates.shape[1] - 1

    def fit(self, values: np.ndarray, weights: np.ndarray, with_group: bool = True) -> Fit:
        """Weighted least squares of each column of units × features.

        Pairs and covariates are swept out in turn, so that a hundred pairs cost no more than three.
        """
        swept: list[np.ndarray] = []
        residuals = self._centred(values, weights)
        effect = information = np.ones(values.shape[1])
        for column in (*self.covariates.T, *([self.is_case] if with_group else [])):
            direction = self._centred(column[:, None], weights)
            for earlier in swept:
                direction -= earlier * (weights * earlier * direction).sum(axis=0)
            information = (weights * direction**2).sum(axis=0)
            effect = (weights * direction * residuals).sum(axis=0) / information
            residuals -= direction * effect
            swept.append(direction / np.sqrt(information))
        return Fit(effect, 1 / information, residuals)

    def _centred(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        weights = np.ones(values.shape) if weights is None else weights
        members = summing(self.strata)
        return values - (members @ (weights * values) / (members @ weights))[self.strata]

    def _batches_follow_groups(self, batches: np.ndarray) -> bool:
        """A batch for each unit is only more variation between units."""
        return len(set(batches)) < len(batches) and not set(batches[self.is_case]) & set(batches[~self.is_case])


def summing(groups: np.ndarray) -> sparse.csr_matrix:
    """Groups × members: the matrix that sums the rows of each group."""
    return sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def design_of(samples: pd.DataFrame, comparison: Comparison) -> tuple[Design, pd.Series, np.ndarray]:
    """The design, the unit of each sample that takes part, and the units' names. `samples` is indexed by name."""
    sheet = samples.astype(object).map(lambda value: "" if pd.isna(value) else as_text(value))
    groups = _column(sheet, comparison.column)
    for value in (comparison.case, comparison.control):
        if not (groups == value).any():
            known = name_some(sorted(set(groups) - {""}), 20)
            raise NotApplicable(f"No sample has '{value}' in {comparison.column}, which has: {known}.")
    sheet = sheet[groups.isin([comparison.case, comparison.control])].sort_index()
    is_case = _column(sheet, comparison.column) == comparison.case
    donors = sheet["donor"] if "donor" in sheet else pd.Series("", sheet.index)
    donors = ("donor " + donors).where(donors != "", "sample " + sheet.index.astype(str))
    pairs = pd.Series("", sheet.index)
    if comparison.pair:
        pairs = _filled(sheet, comparison.pair)
    elif (is_case.groupby(donors).nunique() == 2).all():
        pairs = donors
    _require_one_pair_per_donor(donors, pairs, comparison)
    unit_of = pd.Series(pd.MultiIndex.from_arrays([donors, is_case]).factorize()[0], sheet.index)
    first = ~unit_of.duplicated()
    columns = [_coded(_filled(sheet, name), unit_of) for name in comparison.adjust]
    design = Design(
        is_case[first].to_numpy(),
        pd.factorize(pairs[first])[0],
        np.column_stack([np.empty((first.sum(), 0)), *columns]),
        comparison.adjust,
        _batches(sheet.drop(columns=comparison.column), unit_of),
    )
    if not design.among(np.ones(first.sum(), bool))[1].any():
        raise NotApplicable(f"No {comparison.pair} has samples in both groups. Remove `pair`, or correct the sheet.")
    return design, unit_of, donors[first].str.split(n=1).str[1].to_numpy()


def _batches(sheet: pd.DataFrame, unit_of: pd.Series) -> np.ndarray | None:
    """Each unit's batch, if the sheet has such a column and it gives every unit one."""
    for name in (name for name in sheet.columns if str(name).lower() == _BATCH):
        by_unit = sheet[name].groupby(unit_of)
        if (sheet[name] != "").all() and (by_unit.nunique() == 1).all():
            return by_unit.first().to_numpy()
    return None


def _require_one_pair_per_donor(donors: pd.Series, pairs: pd.Series, comparison: Comparison) -> None:
    n_pairs = pairs.groupby(donors).nunique()
    if len(repeated := n_pairs.index[n_pairs > 1]):
        raise InputError(
            f"{name_some(repeated)} has samples in several values of {comparison.pair}, which are therefore not "
            "independent. Pair by donor."
        )


def _column(sheet: pd.DataFrame, name: str) -> pd.Series:
    if name not in sheet:
        raise InputError(f"The sample sheet has no column '{name}'. It has: {name_some(sheet.columns, 30)}.")
    return sheet[name].astype(str)


def _filled(sheet: pd.DataFrame, name: str) -> pd.Series:
    values = _column(sheet, name)
    is_empty = (values == "") | ((values == "NA") & (name != "donor"))
    if is_empty.any():
        raise InputError(f"{name} is empty for {name_some(sheet.index[is_empty])}. Fill it in, or do not use it.")
    return values


def _coded(values: pd.Series, unit_of: pd.Series) -> np.ndarray:
    """Units × columns: a quantity in standard deviations, or each level's share of the unit's samples."""
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    are_labels = (numbers % 1 == 0).all() and numbers.nunique() <= unit_of.nunique() / 2
    if np.isfinite(numbers).all() and not are_labels and numbers.nunique() > 1:
        return (numbers / numbers.std()).groupby(unit_of).mean().to_numpy()[:, None]
    return pd.get_dummies(values, dtype=float).groupby(unit_of).mean().to_numpy()
