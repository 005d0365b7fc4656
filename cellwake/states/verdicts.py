"""Holding states against a reference: is each one of its types, a subtype, between two, or none of them?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellwake.numerics.names import is_in
from cellwake.reference.profiles import Profiles
from cellwake.states.markers import leading_genes
from cellwake.unmix.profiles import mixture_weights

NOT_IN_REFERENCE = ("missing", "between")
NEEDS_A_LOOK = (*NOT_IN_REFERENCE, "doubtful", "mistyped")

_FOLD = 3.0
"""A gene is in excess, lacking or a marker beyond this fold. Platforms and patients differ by less in most genes."""
_FLOOR = 0.1
_BACKGROUND_QUANTILE = 0.25
_MOST_PLATFORM_FOLD = 4.0
"""Left free, a gene's platform factor would explain away the markers of a missing type."""
_PLATFORM_ROUNDS = 3
_LACK_WEIGHT = 1 / 3
_MISSING_MISFIT, _DOUBTFUL_MISFIT = 0.17, 0.125
"""Real states of types that an unmatched reference has lie mostly under 0.1, and left-out types over 0.18."""
_LEAST_MISFIT, _TIMES_TYPICAL = 0.025, 4.0
"""Where the reference fits most states closely, less misfit is enough."""
_PURE = 0.75
_MINOR = 0.25
_CLAIMED, _MIN_CLAIMED_SIZE = 0.2, 0.01
"""The share of its markers that a type of another class must hold, for a state of at least this share of the cells.
The markers of rarer states are too often genes that no type of the reference has much of."""


@dataclass(frozen=True)
class _Fit:
    """States and types as shares of the genes that both have, with background and platform allowed for."""

    states: pd.DataFrame
    types: pd.DataFrame
    nearest: np.ndarray
    weights: np.ndarray
    misfit: np.ndarray


def combined_reference(references: Sequence[Profiles]) -> Profiles:
    """The mean profile of each type over sections, whose references may differ in genes, types and donors."""
    means = pd.concat([each.means for each in references]).groupby(level=0, sort=False).mean().dropna(axis=1)
    return Profiles(means, pd.concat([each.classes for each in references]).groupby(level=0).first())


def judge_states(
    sums: pd.DataFrame, states: pd.DataFrame, reference: Profiles, malignant: Collection[str]
) -> pd.DataFrame:
    """Per state: `nearest_type`, its `cell_class`, the `misfit`, the `kind` of verdict, `in_reference` and `verdict`.

    `sums` is states × genes. `states` has their `cells`, `commonest_label` and `label_share`. Every patient's tumour
    differs, so a state of a `malignant` type is never merely doubtful.
    """
    sizes = states["cells"].to_numpy()
    fit = _fit(sums.loc[:, is_in(sums.columns, reference.means.columns)], sizes, reference.means)
    classes = reference.classes[fit.types.index].to_numpy()
    rows = [_verdict(row, fit, states, classes, malignant) for row in range(len(states))]
    table = pd.DataFrame(rows, states.index, ["kind", "verdict"])
    return table.assign(
        nearest_type=fit.types.index[fit.nearest],
        cell_class=classes[fit.nearest],
        misfit=fit.misfit,
        in_reference=~table["kind"].isin(NOT_IN_REFERENCE),
    )


def _fit(sums: pd.DataFrame, sizes: np.ndarray, means: pd.DataFrame) -> _Fit:
    """A state's misfit is the share of its counts in excess of any mixture of types, plus a third of the share
    of its nearest type's markers that it lacks."""
    floor, states, given = _FLOOR / sums.shape[1], _shares(sums.to_numpy() + 0.5), _shares(means[sums.columns].values)
    in_most, expected = (np.quantile(values, _BACKGROUND_QUANTILE, axis=0) for values in (states, given))
    states = _shares(np.maximum(states - np.maximum(in_most - 2 * expected, 0), 0) + floor)
    types = _on_this_platform(given + floor, states, sizes)
    nearest = _nearest(states, types)
    weights = mixture_weights(states, sums.sum(axis=1).to_numpy() + 1, types, np.ones((len(states), len(types))))
    excess = np.maximum(states - _FOLD * _shares(weights @ types) - 2 * floor, 0).sum(axis=1)
    weights = _shares(weights)
    markers = (np.sqrt(types) * (given + floor > _FOLD * np.median(given + floor, axis=0)))[nearest]
    is_lacking = _FOLD * states < types[nearest] * weights.max(axis=1, keepdims=True)
    lack = (markers * is_lacking).sum(axis=1) / (markers.sum(axis=1) + 1e-12)
    frames = pd.DataFrame(states, sums.index, sums.columns), pd.DataFrame(types, means.index, sums.columns)
    return _Fit(*frames, nearest, weights, excess + _LACK_WEIGHT * lack)


def _on_this_platform(types: np.ndarray, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each gene scaled by its median ratio in the states that should have it. Every type has an equal say."""
    factors = np.ones(types.shape[1])
    for _ in range(_PLATFORM_ROUNDS):
        scaled = _shares(types * factors)
        nearest = _nearest(states, scaled)
        say = np.sqrt(sizes / np.bincount(nearest, np.sqrt(sizes))[nearest])[:, None] * scaled[nearest]
        ratios = np.quantile(states / scaled[nearest], 0.5, axis=0, weights=say, method="inverted_cdf")
        factors = np.clip(factors * ratios / np.median(ratios), 1 / _MOST_PLATFORM_FOLD, _MOST_PLATFORM_FOLD)
    return _shares(types * factors)


def _verdict(
    row: int, fit: _Fit, states: pd.DataFrame, classes: np.ndarray, malignant: Collection[str]
) -> tuple[str, str]:
    state, own, sizes = states.iloc[row], fit.nearest[row], states["cells"].to_numpy()
    profile, expected, name = fit.states.iloc[row], fit.types.iloc[own], fit.types.index[own]
    is_pure, of_type = fit.weights[row, own] >= _PURE, sizes[row] / sizes[fit.nearest == own].sum()
    extra, lacking = (", ".join(leading_genes(a, b, 4)) for a, b in ((profile, expected), (expected, profile)))
    differences = " and ".join(f"{how} {genes}" for how, genes in (("more", extra), ("less", lacking)) if genes)
    differences = differences or "small differences in many genes"

    if fit.misfit[row] > min(_MISSING_MISFIT, _LEAST_MISFIT + _TIMES_TYPICAL * np.median(fit.misfit)):
        if is_pure and of_type < _MINOR and not _has_genes_of_a_stranger(row, fit):
            return "subtype", f"A subtype of {name}, with {differences}."
        return "missing", f"Not in the reference. It is nearest to {name}, but has {differences}."
    if fit.weights[row, classes == classes[own]].sum() < _PURE:
        second = fit.types.index[np.argmax(fit.weights[row] * (classes != classes[own]))]
        return "mixture", f"Cells with genes of both {name} and {second}, probably because they overlap."
    rival, claimed, genes = _rival(row, fit, sizes, classes)
    if claimed > _CLAIMED and sizes[row] > _MIN_CLAIMED_SIZE * sizes.sum():
        return "between", f"Not in the reference as a type: it is like {name}, but with {genes}, which mark {rival}."
    if fit.misfit[row] > _DOUBTFUL_MISFIT and of_type >= _MINOR and name not in malignant:
        return "doubtful", f"Doubtful as {name}: no type is nearer, but it has {differences}."
    label = state["commonest_label"]
    if label in fit.types.index and classes[fit.types.index.get_loc(label)] != classes[own]:
        return "mistyped", f"It resembles {name}, but {state['label_share']:.0%} of its cells are labelled {label}."
    siblings = (fit.nearest == own) & (sizes > sizes[row])
    if siblings.any() and (apart := leading_genes(profile, fit.states[siblings].mean(), 3, _FOLD)):
        return "subtype", f"A subtype of {name}, with more {', '.join(apart)}."
    return "type", f"The reference's {name}."


def _has_genes_of_a_stranger(row: int, fit: _Fit) -> bool:
    """Whether what sets it apart is that of a state that fits no type: it is those cells, overlapping others."""

    def extra(state: int) -> set[str]:
        return set(leading_genes(fit.states.iloc[state], fit.types.iloc[fit.nearest[state]], 4))

    strangers = np.flatnonzero((fit.misfit > _MISSING_MISFIT) & (fit.weights.max(axis=1) < _PURE))
    return any(len(extra(row) & extra(stranger)) >= 3 for stranger in strangers.tolist())


def _rival(row: int, fit: _Fit, sizes: np.ndarray, classes: np.ndarray) -> tuple[str, float, str]:
    """The type of another class that has more of the state's markers than its own type: their share, and some."""
    profile, own, others = fit.states.iloc[row], fit.nearest[row], np.sqrt(sizes) * (np.arange(len(sizes)) != row)
    markers = np.maximum(profile - _FOLD * (others @ fit.states) / (others.sum() + 1e-12), 0)
    held = (fit.types > fit.types.iloc[own]).mul(classes != classes[own], axis=0) * markers
    rival = held.sum(axis=1).idxmax()
    genes = held.loc[rival].loc[lambda amounts: amounts > 0].nlargest(3).index
    return rival, held.loc[rival].sum() / (markers.sum() + 0.02), ", ".join(genes)


def _nearest(states: np.ndarray, types: np.ndarray) -> np.ndarray:
    return (np.sqrt(states) @ np.sqrt(types).T).argmax(axis=1)


def _shares(values: np.ndarray) -> np.ndarray:
    return values / (values.sum(axis=1, keepdims=True) + 1e-300)
