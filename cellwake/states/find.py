"""`find_states`: from a panel's corrected sections to their states, and each cell's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.sections import has_spots
from cellwake.errors import InputError, NotApplicable, warn
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import as_counts, cell_sums, group_sums, round_unbiased
from cellwake.parallel import blas_threads
from cellwake.rctd.result import RctdFit
from cellwake.reference.profiles import Profiles, build_profiles, profiles_from_means
from cellwake.states.markers import leading_genes, log2_folds
from cellwake.states.mixture import learn_mixture
from cellwake.states.naming import propose_names
from cellwake.states.sample import MIN_COUNTS, Sample, as_bursts, draw_sample
from cellwake.states.settings import StateSettings
from cellwake.states.verdicts import NEEDS_A_LOOK, judge_states

_MARKERS_KEPT, _MARKERS_SHOWN = 20, 8
_MOST_WARNINGS = 10
_MIN_CELLS = 20
_LABEL_COLUMNS = ("cell_type", "first_type")


@prints_briefly
@dataclass(frozen=True)
class States:
    states: pd.DataFrame
    """A row per `state`, largest first: `cells`, `samples`, `top_markers`, `proposed_name` and the `verdict`.
    With a reference also `nearest_type` and `in_reference`."""
    cells: pd.DataFrame
    """By cell id, section after section: `section` and `state`. A cell with under 5 counts has no state."""
    markers: pd.DataFrame
    """`state`, `gene`, `rank`, the gene's `share` of the state's counts, and its `log2_fold_change` over the others."""
    profiles: pd.DataFrame
    """States × genes shares."""
    sample: AnnData
    """The cells that the states were learned from, in whole counts, with `obs["state"]`."""


@options_of(StateSettings)
@shows_progress("Finding states")
@blas_threads()
def find_states(
    sections: AnnData | Sequence[AnnData] | Mapping[str, AnnData],
    reference: RctdFit | Profiles | AnnData | pd.DataFrame | None = None,
    *,
    malignant: Collection[str] = (),
    **settings: Any,
) -> States:
    """Find groups of like cells jointly over the sections of one panel, and hold each against a reference.

    Parameters
    ----------
    sections
        Corrected counts, best from `unmix_counts`. Each is read twice and only one at a time, so a mapping
        may load them when asked.
    reference
        A fit of one of the sections, or what `fit_rctd` takes, with its types in `cell_type`.
    malignant
        Its tumour types, from which a patient's tumour may differ more.

    Returns
    -------
    States
        `states` has a row for each, and `cells` each cell's `state`. A state that the reference lacks or mistypes also
        raises a `CellwakeWarning`.
    """
    chosen, named = StateSettings.parse(settings), _by_name(sections)
    sample = draw_sample(map(_of_cells, named.values()), -(-chosen.max_cells // len(named)), chosen.seed)
    if len(sample.section) < _MIN_CELLS:
        raise NotApplicable(f"States need {_MIN_CELLS} cells with {MIN_COUNTS} counts or more.")
    mixture = learn_mixture(sample, chosen.max_states, chosen.seed)
    n_states = len(mixture.log_sizes)

    sums, by_label, assigned = np.zeros((n_states, len(sample.genes))), pd.DataFrame(index=range(n_states)), {}
    for name, section in named.items():
        counts = _on_genes(section, sample.genes)
        codes = np.where(cell_sums(counts)[0] >= MIN_COUNTS, mixture.assign(as_bursts(counts)), -1)
        assigned[name] = pd.Series(codes.astype(np.int16), section.obs_names)
        sums += group_sums(counts, codes, n_states)
        by_label = by_label.add(_label_counts(section, codes, n_states), fill_value=0)

    by_section = np.array([np.bincount(codes[codes >= 0], minlength=n_states) for codes in assigned.values()])
    sizes = by_section.sum(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    names = pd.Index([f"S{rank + 1:02d}" for rank in range(len(order))], name="state")
    totals, by_label = pd.DataFrame(sums[order], names, sample.genes), by_label.iloc[order].set_axis(names)
    profiles = totals.div(totals.sum(axis=1), axis=0)
    markers = _markers(profiles)
    shown = markers[markers["rank"] <= _MARKERS_SHOWN].groupby("state")["gene"].agg(", ".join)
    states = pd.DataFrame({"cells": sizes[order], "samples": (by_section[:, order] > 0).sum(axis=0)}, names)
    states["top_markers"] = shown.reindex(names, fill_value="")
    states["commonest_label"] = by_label.idxmax(axis=1).where(by_label.any(axis=1)) if by_label.shape[1] else None
    states["label_share"] = by_label.max(axis=1) / states["cells"]
    if reference is None:
        states = states.assign(kind="unjudged", verdict="There is no reference to hold it against.")
    else:
        states = states.join(judge_states(totals, states, _as_profiles(reference, sample.genes), malignant))
    states["proposed_name"] = propose_names(states, profiles)
    _warn_of_doubts(states)

    def as_states(codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(pd.Index(order).get_indexer(codes), list(names))

    pooled = pd.concat(assigned.values())
    of_section = pd.Categorical.from_codes(np.repeat(range(len(named)), list(map(len, assigned.values()))), [*named])
    cells = pd.DataFrame({"section": of_section, "state": as_states(pooled.to_numpy())}, pooled.index.rename("cell_id"))
    frozen = _whole_sample(sample, as_states(mixture.assign(as_bursts(sample.counts))), chosen.seed)
    return States(states.reset_index(), cells, markers, profiles, frozen)


def _by_name(sections: AnnData | Sequence[AnnData] | Mapping[str, AnnData]) -> Mapping[str, AnnData]:
    if not isinstance(sections, Mapping):
        listed = [sections] if isinstance(sections, AnnData) else sections
        sections = {str(number): section for number, section in enumerate(listed)}
    if not sections:
        raise InputError("There are no sections to find states in. Give one or more.")
    return sections


def _of_cells(section: AnnData) -> AnnData:
    if has_spots(section):
        raise NotApplicable("States are groups of single cells, and this section has spots.")
    return section


def _on_genes(section: AnnData, genes: pd.Index) -> sparse.csr_matrix:
    """Renumbered columns on the same values, which need not be sorted for sums and products."""
    counts, places = as_counts(section.X), genes.get_indexer(section.var_names).astype(np.int32)
    return sparse.csr_matrix((counts.data, places[counts.indices], counts.indptr), (section.n_obs, len(genes)))


def _label_counts(section: AnnData, codes: np.ndarray, n_states: int) -> pd.DataFrame:
    column = next((name for name in _LABEL_COLUMNS if name in section.obs), None)
    labels = pd.Categorical(section.obs[column] if column else np.full(len(codes), None))
    table, both = np.zeros((n_states, len(labels.categories))), (codes >= 0) & (labels.codes >= 0)
    np.add.at(table, (codes[both], labels.codes[both]), 1)
    return pd.DataFrame(table, columns=labels.categories.astype(str))


def _markers(profiles: pd.DataFrame) -> pd.DataFrame:
    """Against the mean of the other states, in which a large one weighs no more than a small one."""
    rows = []
    for state, profile in profiles.iterrows():
        others = (profiles.sum() - profile) / max(len(profiles) - 1, 1)
        genes, folds = leading_genes(profile, others, _MARKERS_KEPT), log2_folds(profile, others)
        rows += [(state, gene, rank, profile[gene], folds[gene]) for rank, gene in enumerate(genes, 1)]
    return pd.DataFrame(rows, columns=["state", "gene", "rank", "share", "log2_fold_change"])


def _as_profiles(reference: RctdFit | Profiles | AnnData | pd.DataFrame, genes: pd.Index) -> Profiles:
    panel = pd.DataFrame(index=genes)
    if isinstance(reference, RctdFit):
        return Profiles(reference.profiles, reference.classes)
    if isinstance(reference, AnnData):
        classes = "cell_class" if "cell_class" in reference.obs else None
        return build_profiles(reference, panel, labels="cell_type", classes=classes)
    return profiles_from_means(reference, panel) if isinstance(reference, pd.DataFrame) else reference


def _whole_sample(sample: Sample, states: pd.Categorical, seed: int) -> AnnData:
    ids = pd.Index([f"cell{number}" for number in range(len(states))])
    counts = round_unbiased(sample.counts, ids, sample.genes, seed)
    return AnnData(counts, pd.DataFrame({"state": states}, ids), pd.DataFrame(index=sample.genes))


def _warn_of_doubts(states: pd.DataFrame) -> None:
    doubted = states[states["kind"].isin(NEEDS_A_LOOK) & (states["cells"] >= _MIN_CELLS)]
    lines = [
        f"A group of {state.cells:,} like cells (state {state.Index}) fits the reference badly. They are"
        + (f" most often labelled {state.commonest_label}, and" if pd.notna(state.commonest_label) else "")
        + f" marked by {state.top_markers or 'no gene'}. {state.verdict}"
        for state in doubted.head(_MOST_WARNINGS).itertuples()
    ]
    if len(doubted) > _MOST_WARNINGS:
        lines.append(f"{len(doubted) - _MOST_WARNINGS} smaller states fit the reference badly too.")
    for line in lines:
        warn(line)
