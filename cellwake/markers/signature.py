"""Signatures: the genes that set the cases apart, and how strongly a cell expresses a set of genes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from cellwake.errors import InputError, name_some
from cellwake.interface.options import options_of
from cellwake.markers.cells import Expression
from cellwake.markers.classes import case_mask, marker_order
from cellwake.markers.search import Candidates
from cellwake.markers.settings import CandidateSettings, PanelSettings, RankSettings
from cellwake.numerics.counts import cell_sums
from cellwake.numerics.ranksum import groups_against_rest

_MOST_FOUND_NEGATIVE = 5


class FoldChanges(NamedTuple):
    """Cases against controls, per gene, by Seurat 4's rules."""

    log2_fold_change: np.ndarray
    share_cases: np.ndarray
    share_controls: np.ndarray

    @classmethod
    def of_sums(cls, sums: np.ndarray, sizes: np.ndarray) -> FoldChanges:
        """From `Expression.sums` of the cases and of the controls, and their numbers."""
        cases, controls = sums / sizes[:, None, None]
        return cls(
            np.log2(1 + cases[:, 0]) - np.log2(1 + controls[:, 0]), cases[:, 1].round(3), controls[:, 1].round(3)
        )

    @classmethod
    def of(cls, expression: Expression, is_case: np.ndarray) -> FoldChanges:
        groups = (~is_case).astype(np.int64)
        return cls.of_sums(expression.sums(np.arange(len(groups)), groups, 2), np.bincount(groups))

    def strongest(
        self, genes: np.ndarray, allowed: np.ndarray, settings: CandidateSettings
    ) -> tuple[list[int], list[int]]:
        """Positions of the positive and of the negative candidates, strongest first."""
        allowed = allowed & (np.maximum(self.share_cases, self.share_controls) >= settings.min_share)

        def best(change: np.ndarray, count: int) -> list[int]:
            passing = np.flatnonzero(allowed & (change >= settings.min_log2_fold_change) & (change > 0))
            return passing[np.lexsort((genes[passing].astype(str), -change[passing]))[:count]].tolist()

        n_positive = settings.n_candidates - settings.n_negative
        return best(self.log2_fold_change, n_positive), best(-self.log2_fold_change, settings.n_negative)

    def candidates(self, expression: Expression, settings: RankSettings | PanelSettings) -> Candidates:
        """The strongest genes, and beside them those that the user names as forced or negative."""
        genes, allowed = expression.gene_array, expression.measured
        if settings.excluded:
            allowed = allowed & ~expression.genes.isin(settings.excluded)
        positive, negative = self.strongest(genes, allowed, settings)
        if isinstance(settings, PanelSettings) and settings.find_negative and not settings.n_negative:
            room = settings.model_copy(update={"n_negative": min(_MOST_FOUND_NEGATIVE, settings.n_candidates)})
            to_beat = self.log2_fold_change[positive].max(initial=0)
            negative = [g for g in self.strongest(genes, allowed, room)[1] if -self.log2_fold_change[g] > to_beat]
            positive = positive[: settings.n_candidates - len(negative)]
        named = {*settings.forced, *settings.negative} - {*settings.excluded}
        return Candidates(
            marker_order([*genes[positive + negative], *named]), frozenset([*genes[negative], *settings.negative])
        )


@options_of(CandidateSettings)
def candidate_signature(cells: AnnData, is_case: Any, *, layer: str | None = None, **settings: Any) -> pd.DataFrame:
    """Find the genes that set the cases apart, by Seurat 4's rules.

    log2 fold change = log2(1 + mean of (e^x − 1) over the cases) − the same over the controls.

    Parameters
    ----------
    cells
        Counts of single cells.
    is_case
        True or false for each row.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    DataFrame
        A row per gene, strongest first. The `p_value`, of a Wilcoxon test with tie and continuity corrections, selects
        nothing; `p_adjusted` is Bonferroni's over all genes.
    """
    expression, mask = Expression.of(cells, layer), case_mask(is_case, cells.obs_names)
    contrast = FoldChanges.of(expression, mask)
    positive, negative = contrast.strongest(
        expression.gene_array, expression.measured, CandidateSettings.parse(settings)
    )
    chosen = positive + negative
    labels = pd.Categorical.from_codes((~mask).astype(np.int8), ["case", "control"])
    genes = expression.genes[chosen].rename("gene")
    tests = groups_against_rest(expression.logged()[:, chosen], labels, genes, tie_correction=True, continuity=True)
    p_value = tests["p_value"].to_numpy()[: len(chosen)]
    table = pd.DataFrame({name: values[chosen] for name, values in contrast._asdict().items()}, genes)
    return table.assign(p_value=p_value, p_adjusted=np.minimum(p_value * cells.n_vars, 1))


def signature_score(cells: AnnData, genes: Collection[str], *, layer: str | None = None) -> pd.DataFrame:
    """Score how strongly each cell expresses a set of genes, as combiroc does.

    Parameters
    ----------
    cells
        Counts of single cells.
    genes
        The set, by symbol or id.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Returns
    -------
    DataFrame
        A row per cell. `coexpression` is the share of the genes that are detected, and `expression` their share of the
        cell's summed log-normalised values. `combined` is the product, `scaled` that over its maximum, and `log` is −1
        / log10 of it.
    """
    expression = Expression.of(cells, layer)
    logged = expression.logged()
    totals, _ = cell_sums(logged)
    coexpression, share = _shares(logged, totals, expression.genes.isin(_gene_set(expression, genes)))
    combined = coexpression * share
    with np.errstate(divide="ignore"):
        log = -1 / np.log10(combined)
    columns = {"coexpression": coexpression, "expression": share, "combined": combined}
    return pd.DataFrame(columns | {"scaled": combined / (combined.max() or 1), "log": log}, cells.obs_names)


def random_set_scores(
    cells: AnnData, genes: Collection[str], *, n_sets: int = 20, seed: int = 0, layer: str | None = None
) -> pd.DataFrame:
    """Score random sets of genes, as a control for `signature_score`.

    Parameters
    ----------
    cells, genes, layer
        As for `signature_score`. The random sets have as many genes.
    n_sets
        How many are drawn.
    seed
        Decides the draw.

    Returns
    -------
    DataFrame
        Cells × sets, of `combined` scores.
    """
    expression, rng = Expression.of(cells, layer), np.random.default_rng(seed)
    logged, size = expression.logged(), len(_gene_set(expression, genes))
    totals, _ = cell_sums(logged)
    by_name = expression.genes.argsort().argsort()
    sets = (rng.permutation(cells.n_vars)[by_name] < size for _ in range(n_sets))
    return pd.DataFrame(np.transpose([np.multiply(*_shares(logged, totals, mask)) for mask in sets]), cells.obs_names)


def _gene_set(expression: Expression, genes: Collection[str]) -> list[str]:
    if not expression.genes.isin([expression.symbol_of.get(gene, gene) for gene in genes]).any():
        raise InputError(f"The cells have none of {name_some(genes)}. Their genes: {name_some(expression.genes)}.")
    return expression.present(genes)


def _shares(logged: Any, totals: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, detected = cell_sums(logged, genes)
    return detected / genes.sum(), sums / np.where(totals > 0, totals, 1)
