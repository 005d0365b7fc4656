"""One group of samples against another: composition, expression per type, and spatial measures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from cellwake.contracts.genes import genes_of_all
from cellwake.errors import InputError, NotApplicable, name_some
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.questions.design import Design, design_of, summing
from cellwake.questions.expression import expression_columns, untested_columns
from cellwake.questions.features import Features
from cellwake.questions.leakage import as_rates
from cellwake.questions.settings import Comparison, NestSettings
from cellwake.questions.statistics import false_discovery_rates, moderated, t_tests
from cellwake.questions.summary import FEWEST_CELLS, MEASURE, Summary, summarise

_MOST_PRIOR_DOF = 3  # types are few and differ widely in their variance, so they lend each other little
_ONE_GROUP = "Only one of the groups has enough cells for it."
_NO_VARIATION = "It is the same in every sample."


@prints_briefly
@dataclass(frozen=True)
class GroupTests:
    """The first three are the rows of `composition_tests`, `expression_tests` and `spatial_tests`."""

    composition: pd.DataFrame
    expression: pd.DataFrame
    spatial: pd.DataFrame
    values: pd.DataFrame
    """The rows of `comparison_values`: each unit's shares and spatial measures."""

    @property
    def outcome(self) -> dict[str, Any]:
        """`case_units`, `control_units`, and the `reason` if the design allows no test at all."""
        first = self.composition.sort_values("p_value").iloc[0]
        reason = first["reason"] if pd.isna(first["p_value"]) else None
        return {"case_units": first["case_units"], "control_units": first["control_units"], "reason": reason}


@shows_progress("Comparing groups")
def compare_groups(
    sections: Mapping[str, AnnData | Summary],
    samples: pd.DataFrame,
    *,
    column: str,
    case: str,
    control: str,
    pair: str | None = None,
    adjust: Sequence[str] | str = (),
    labels: str = "cell_type",
    tumour_types: Sequence[str] | str = (),
    gene_sets: Mapping[str, Collection[str]] | None = None,
) -> GroupTests:
    """Test what differs between the samples that have `case` in `column` and those that have `control`.

    The replicates are donors where `samples` has a column `donor`, and otherwise samples.

    Parameters
    ----------
    sections
        Of one panel, by sample: raw counts with types in `obs[labels]`, or their `cw.questions.summarise`.
    samples
        A row per sample, named in its column `sample` or else by its index.
    column, case, control
        The column of `samples` that gives the groups, and their two values. A positive change means more in `case`.
    pair
        A column whose values each have samples in both groups. If every donor does, they are paired by default.
    adjust
        Columns to adjust for. Numbers are a quantity, unless they are whole and shared, as batch numbers are.
    labels
        The name of the column of `obs` that holds the types.
    tumour_types
        The types that make up nests. By default, those whose names read as tumour.
    gene_sets
        Named sets, each summed and tested as a gene is.

    Returns
    -------
    `GroupTests`, with a table of tests for each of `composition`, `expression` and `spatial`.
    """
    groups = {"case": str(case), "control": str(control)}
    comparison = Comparison.parse({"column": column, **groups, "pair": pair, "adjust": adjust})
    structure = NestSettings.parse({"tumour_types": tumour_types})
    design, unit_of, units = design_of(_rows_of(sections, samples), comparison)
    summaries = [
        section if isinstance(section := sections[name], Summary) else summarise(section, labels, structure)
        for name in unit_of.index
    ]
    to_units = summing(unit_of.to_numpy())
    by_section = pd.DataFrame([summary.cells for summary in summaries]).fillna(0).sort_index(axis=1)
    cells = pd.DataFrame(to_units @ by_section.to_numpy(float), columns=by_section.columns.rename("cell_type"))
    if len({summary.counts is None for summary in summaries}) > 1:
        raise NotApplicable("Shares of spots and of single cells are not comparable. Give each kind its own panel.")

    composition, shares = _composition(cells, design)
    spatial, measures = _spatial(summaries, unit_of.to_numpy(), design)
    expression = _expression(summaries, unit_of.to_numpy(), cells, design, gene_sets or {})
    values = pd.concat([shares, *measures], axis=1).rename_axis(columns=MEASURE)
    values.index = pd.MultiIndex.from_arrays(
        [units, np.where(design.is_case, *groups.values())], names=["unit", "group"]
    )
    return GroupTests(
        composition.assign(**groups),
        expression.assign(**groups),
        spatial.assign(**groups),
        values.melt(ignore_index=False).dropna().reset_index(),
    )


def _rows_of(sections: Mapping[str, object], samples: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(sections, Mapping):
        raise InputError("Give the sections as a dict, by the names that they have in the table of samples.")
    rows = samples.set_index("sample", drop=False).rename_axis(None) if "sample" in samples else samples
    if missing := [name for name in sections if name not in rows.index]:
        raise InputError(f"The table of samples has no row for {name_some(missing)}. Name them in its column `sample`.")
    rows = rows.loc[list(sections)]
    if not rows.index.is_unique:
        repeated = name_some(rows.index[rows.index.duplicated()].unique())
        raise InputError(f"The table of samples has several rows for {repeated}. Give the rows of one panel.")
    return rows


def _composition(cells: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Moderated t-tests of the log odds of each type, as in propeller (Phipson et al. 2022)."""
    totals = cells.sum(axis=1)
    odds = (cells + 0.5).div(totals + 1, axis=0).pipe(special.logit) / np.log(2)
    shares = cells.div(totals, axis=0)
    table = _tested(odds, shares, design).reset_index()
    # Shares sum to 1, so when one type grows the others all fall. Most types are taken to have stayed as they were.
    change = np.log2((cells + 0.5).div(totals + 1, axis=0)).pipe(_effects, design)
    table["relative_log2_fold_change"] = change - np.median(change)
    shares.columns = pd.MultiIndex.from_product([["share"], cells.columns, [""]])
    return table, shares


def _effects(values: pd.DataFrame, design: Design) -> np.ndarray:
    design, kept = design.among(np.ones(len(values), bool))
    return design.checked()[0].fit(values.to_numpy()[kept], np.ones(values[kept].shape)).effect


def _spatial(summaries: list[Summary], unit_of: np.ndarray, design: Design) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    tables = [s.measures.assign(section=place) for place, s in enumerate(summaries) if s.measures is not None]
    if not sum(map(len, tables)):
        return pd.DataFrame(), []
    rows = _with_absent_types(pd.concat(tables))
    rows["unit"] = unit_of[rows["section"]]
    sums = rows.groupby(["unit", *MEASURE]).agg({"amount": "sum", "exposure": "sum", "least": "first"})
    amount, exposure = (sums[name].unstack(MEASURE).reindex(range(len(design.is_case))) for name in sums.columns[:2])
    exposure = exposure.where(exposure >= sums["least"].groupby(MEASURE).first().reindex(exposure.columns))
    values, logged = (amount / exposure).sort_index(axis=1), np.log2((amount + 0.5) / exposure).sort_index(axis=1)
    tests = [_tested(logged.loc[:, [name]], values.loc[:, [name]], design) for name in values.columns.unique("measure")]
    table = pd.concat(tests).reset_index()
    return table.assign(fdr=false_discovery_rates(table["p_value"].to_numpy())), [values]


def _with_absent_types(rows: pd.DataFrame) -> pd.DataFrame:
    """A type that a section lacks has a density of 0 there, not a missing one."""
    densities = rows[rows["measure"] == "density"]
    zones = densities.drop(columns="cell_type").drop_duplicates(["section", "within"]).assign(amount=0)
    empty = zones.merge(densities["cell_type"].drop_duplicates(), how="cross")
    return pd.concat([rows, empty]).drop_duplicates(["section", *MEASURE])


def _tested(logged: pd.DataFrame, values: pd.DataFrame, design: Design) -> pd.DataFrame:
    """A row per column of units × features, each tested on the units that have it, with variances moderated."""
    rows: list[dict[str, object]] = []
    for column in logged.to_numpy().T:
        among, kept = design.among(np.isfinite(column))
        row = {**among.sizes, "effect": np.nan, "scale": 1.0, "variance": np.nan, "dof": 1.0, "reason": _ONE_GROUP}
        if kept.any():
            among, reason = among.checked()
            fit = among.fit(column[kept, None], np.ones((kept.sum(), 1)))
            squares = (fit.residuals**2).sum()
            reason = reason or (_NO_VARIATION if np.ptp(values.iloc[kept, len(rows)]) == 0 else None)
            row |= {"effect": fit.effect[0], "scale": fit.unscaled_variance[0], "reason": reason}
            row |= {} if reason else {"variance": squares / among.dof, "dof": float(among.dof)}
        rows.append(row)
    table = pd.DataFrame(rows, logged.columns)
    effect, scale, variance, dof = (table[name].to_numpy(copy=True) for name in ("effect", "scale", "variance", "dof"))
    tested = np.isfinite(variance)
    variance[tested], dof[tested] = moderated(variance[tested], dof[tested], most_prior_dof=_MOST_PRIOR_DOF)
    tests = t_tests(effect, np.sqrt(scale * variance), dof, table["reason"].to_numpy(object))
    means = {"case_mean": values[design.is_case].mean(), "control_mean": values[~design.is_case].mean()}
    return table[["case_units", "control_units"]].assign(**means, **tests)


def _expression(
    summaries: list[Summary],
    unit_of: np.ndarray,
    cells: pd.DataFrame,
    design: Design,
    gene_sets: Mapping[str, Collection[str]],
) -> pd.DataFrame:
    bulks = [(s.counts, s.foreign) for s in summaries if s.counts is not None and s.foreign is not None]
    if not bulks:
        return pd.DataFrame()
    genes = genes_of_all(own.columns for own, _ in bulks).sort_values()
    features, kinds = Features.of(genes, gene_sets), [*cells.columns, ""]
    counts, foreign = np.zeros((2, len(cells), len(kinds), len(features.genes)))
    for unit, bulk in zip(unit_of, bulks, strict=True):
        for sums, frame in zip((counts, foreign), bulk, strict=True):
            sums[unit] += frame.reindex(index=kinds, columns=features.genes, fill_value=0).to_numpy()
    profiles, tables = as_rates(counts), []
    for code, name in enumerate(cells.columns):
        among, kept = design.among((cells[name] >= FEWEST_CELLS).to_numpy() & counts[:, code].any(axis=1))
        if kept.any():
            others = np.delete(profiles[kept], code, axis=1)
            among, reason = among.checked()
            columns = expression_columns(counts[kept, code], foreign[kept, code], others, among, features, reason)
        else:
            columns = untested_columns(features, _ONE_GROUP)
        tables.append(pd.DataFrame({"cell_type": name, **among.sizes, **columns}))
    table = pd.concat(tables, ignore_index=True)
    # At 5% within each of fifteen types, half of all null comparisons would have a finding. So a type must first
    # pass among the types, by its best gene (Simes's test).
    best = table.groupby(["kind", "cell_type"])["fdr"].min()
    screened = pd.Series(false_discovery_rates(best.to_numpy(), best.index.codes[0]), best.index)
    of_type = table.join(screened.rename("of_type"), on=["kind", "cell_type"])["of_type"]
    return table.assign(fdr=np.maximum(table["fdr"], of_type))
