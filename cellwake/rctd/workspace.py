"""What the solver reads and writes: a section's problem, and one cell of it spread over scratch arrays."""

from typing import NamedTuple

import numpy as np

from cellwake.numerics.counts import Rows
from cellwake.numerics.jit import inner_kernel
from cellwake.rctd.likelihood import MAX_COUNT, LossTable
from cellwake.rctd.quadratic import Quadratic

_GENE_BLOCK = 32  # genes are padded to whole vectors, so that no loop ends in scalar code
_SAMPLED_GENES = 192

f32, u32 = np.float32, np.uint32


class Problem(NamedTuple):
    """What all cells of a section share."""

    rows: Rows
    totals: np.ndarray
    columns: np.ndarray
    """For each gene of the section, its place among the fit genes, or -1."""
    profiles: np.ndarray
    """Types × padded fit genes, normalised for the platform."""
    n_genes: int
    loss: LossTable
    exposure: np.ndarray
    """The sum of each profile."""
    sampled: np.ndarray
    sampled_copies: np.ndarray
    sampled_profiles: np.ndarray
    """A sample of the fit genes that favours bright ones; how many genes each stands for; and their profiles."""

    @classmethod
    def of(cls, rows: Rows, totals: np.ndarray, columns: np.ndarray, means: np.ndarray, loss: LossTable) -> Problem:
        """`means` is types × fit genes."""
        n_genes = means.shape[1]
        profiles = np.ascontiguousarray(np.pad(means, [(0, 0), (0, -n_genes % _GENE_BLOCK)]), f32)
        brightness = np.linalg.norm(means, axis=0)
        spacing = brightness.sum() / _SAMPLED_GENES
        sampled = np.searchsorted(brightness.cumsum(), spacing * (np.arange(_SAMPLED_GENES) + 0.5))
        sample = sampled.astype(u32), (spacing / brightness[sampled]).astype(f32), profiles.take(sampled, axis=1)
        return cls(rows, totals, columns, profiles, n_genes, loss, np.maximum(means.sum(axis=1), 1e-30), *sample)


class Genes(NamedTuple):
    """The terms of a score: all fit genes, or fewer that stand for them."""

    profiles: np.ndarray
    offsets: np.ndarray
    """Each one's rows in the loss table. The other arrays may be longer."""
    copies: np.ndarray


class Workspace(NamedTuple):
    """One thread's scratch arrays. A fit reads `types` and leaves its result in `weights`."""

    counts: np.ndarray
    all_genes: Genes
    n_detected: np.ndarray
    detected: np.ndarray
    short: Genes
    """The detected genes, and after them stand-ins for the undetected."""
    segments: np.ndarray
    cubics: np.ndarray
    coefficients: np.ndarray
    rates: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray
    short_curvatures: np.ndarray
    types: np.ndarray
    weights: np.ndarray
    previous: np.ndarray
    quadratic: Quadratic

    @classmethod
    def allocate(cls, problem: Problem) -> Workspace:
        n_types, width = problem.profiles.shape
        counts, short_copies, rates, slopes, curvatures, short_curvatures = np.zeros((6, width), f32)
        offsets, short_offsets, detected, segments = np.zeros((4, width), u32)
        cubics = np.zeros(width, np.complex128)
        weights, previous = np.zeros((2, n_types))
        return cls(
            counts,
            Genes(problem.profiles, offsets, np.ones(width, f32)),
            np.zeros(1, np.int64),
            detected,
            Genes(np.zeros((n_types, width), f32), short_offsets, short_copies),
            segments,
            cubics,
            cubics.view(f32),
            rates,
            slopes,
            curvatures,
            short_curvatures,
            np.zeros(n_types, np.int64),
            weights,
            previous,
            Quadratic.allocate(n_types),
        )


@inner_kernel
def load_cell(problem: Problem, work: Workspace, cell: int) -> None:
    rows, counts, offsets, by_count = problem.rows, work.counts, work.all_genes.offsets, problem.loss.offsets
    for gene in range(problem.n_genes):
        counts[gene], offsets[gene] = 0, by_count[0]
    for entry in range(rows.indptr[cell], rows.indptr[cell + 1]):
        gene = problem.columns[rows.indices[entry]]
        if gene >= 0:
            counts[gene], offsets[gene] = rows.data[entry], by_count[int(min(rows.data[entry], MAX_COUNT))]
    n_detected = u32(0)
    for gene in range(problem.n_genes):  # in the fit genes' order, so that sums do not depend on the input's
        work.detected[n_detected] = gene
        n_detected += u32(counts[gene] > 0)
    work.n_detected[0] = n_detected


@inner_kernel
def load_profile(problem: Problem, work: Workspace, cell_type: int) -> None:
    """Copy a type's profile on the detected genes to the start of its short one."""
    profile, short = problem.profiles[cell_type], work.short.profiles[cell_type]
    for place in range(work.n_detected[0]):
        short[place] = profile[work.detected[place]]


@inner_kernel
def load_sample(problem: Problem, work: Workspace) -> None:
    """Let the sampled genes follow the detected ones in every short profile."""
    if short_width(problem, work, len(problem.sampled)):
        for cell_type in range(len(problem.profiles)):
            sampled, short = problem.sampled_profiles[cell_type], work.short.profiles[cell_type, work.n_detected[0] :]
            for place in range(len(sampled)):
                short[place] = sampled[place]


@inner_kernel
def short_width(problem: Problem, work: Workspace, n_stand_ins: int) -> int:
    """The padded number of detected genes and stand-ins, or 0 if that is not clearly less than all genes."""
    width = -(-(work.n_detected[0] + n_stand_ins) // _GENE_BLOCK) * _GENE_BLOCK
    return width if 3 * width <= 2 * problem.n_genes else 0
