"""Which matrix of an AnnData holds its raw counts: the one contract of every reader and public function."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.sections import about
from cellwake.errors import InputError, name_some, warn
from cellwake.numerics.counts import as_counts, is_whole
from cellwake.numerics.names import is_in

COUNTS_LAYER = "layers['counts']"
RAW = "raw.X"
# Whole numbers, but not a cell's counts.
_PARTIAL_LAYERS = frozenset({"spliced", "unspliced", "ambiguous", "mature", "nascent"})
_LEAST_CELLS, _SAMPLED_CELLS = 50, 400


def with_raw_counts(
    data: AnnData, layer: str | None = None, source: str = "The section", *, fractional: bool = False
) -> AnnData:
    """`data` with its raw counts in X, as float32 CSR. A public function calls this first, and then trusts X.

    `layer` names the matrix: a layer, "X" or "raw". By default it is the first of `layers["counts"]`, `raw.X`, `X`
    and the other layers that holds raw counts. These are whole numbers, none negative or missing, that were not
    scaled to a common total. Fractions are allowed if `uns["cellwake"]["fractional"]` or `fractional` says so.

    The cells and genes stay those of `data`, which is not changed and shares its memory with the result.
    """
    fractional = fractional or bool(about(data).get("fractional"))
    matrices = {layer_place(name): matrix for name, matrix in data.layers.items() if name}
    if data.X is not None:
        matrices["X"] = data.X
    if data.raw is not None and data.raw.var_names.is_unique and is_in(data.var_names, data.raw.var_names).all():
        matrices[RAW] = data.raw.X

    def load(place: str) -> tuple[Any, pd.Index, pd.Index]:
        matrix = matrices[place]
        matrix = sparse.csr_matrix(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix)
        if place == RAW:
            matrix = matrix[:, data.raw.var_names.get_indexer(data.var_names)]
        return matrix, data.obs_names, data.var_names

    logged = "log1p" in data.uns
    _, counts = choose_counts(matrices, load, source, layer, fractional=fractional, logged=logged)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of repeated names, judged elsewhere
        return AnnData(
            counts, data.obs, data.var, dict(data.uns), obsm=dict(data.obsm), layers=_named(data.layers.items())
        )


def layer_place(layer: str) -> str:
    """How messages, and `uns["cellwake"]["counts_from"]`, name the matrix that `layer=` names."""
    return {"X": "X", "raw": RAW, RAW: RAW}.get(layer, f"layers['{layer}']")


def choose_counts(
    places: Iterable[str],
    load: Callable[[str], tuple[sparse.csr_matrix, pd.Index, pd.Index]],
    source: object,
    layer: str | None = None,
    *,
    fractional: bool = False,
    logged: bool = False,
) -> tuple[str, sparse.csr_matrix]:
    """The place and content of the raw counts. `load` gives a place's matrix, cell ids and gene names.

    `logged` says that X is known to hold logarithms.
    """
    places, faults = list(places), {}
    for place in _candidates(places, layer, source, fractional):
        matrix, cell_ids, genes = load(place)
        require_no_missing_value(matrix, cell_ids, genes, f"{source} ({place})", fractional)
        if fractional and logged and place == "X" and layer is None and not is_whole(matrix):
            faults[place] = "logarithms"
        elif fault := why_not_raw(matrix, fractional):
            faults[place] = fault
        else:
            if layer is None and place not in ("X", COUNTS_LAYER):
                warn(f"{source}: the raw counts are taken from {place}.")
            return place, as_counts(matrix)
    found = "; ".join(f"{place} has {fault}" for place, fault in faults.items()) or "it has no matrix"
    raise InputError(
        f"{source} has no raw counts: {found}. Its matrices: {name_some(places, 20)}. Give raw counts, as "
        "layers['counts'] or named by `layer`. A segmenter's expected values must be declared fractional."
    )


def require_no_missing_value(
    matrix: sparse.csr_matrix, cell_ids: pd.Index, genes: pd.Index, source: object, fractional: bool = True
) -> None:
    """A gap among counts is refused. Among scaled values it is no reason to stop looking for the counts."""
    values = matrix.data
    if values.dtype.kind != "f" or np.isfinite(values.max(initial=0)):
        return
    known = np.isfinite(values)
    if values[known].min(initial=0) < 0 or not (fractional or (values[known] % 1 == 0).all()):
        return
    entry = known.argmin()
    cell, gene = cell_ids[np.searchsorted(matrix.indptr, entry, "right") - 1], genes[matrix.indices[entry]]
    raise InputError(
        f"{source} has {(~known).sum():,} missing values; the first is of cell {cell} and gene {gene}. Fill in the "
        "counts, or remove those cells or genes. Joining panels leaves such gaps: give each panel its own file."
    )


def why_not_raw(matrix: sparse.csr_matrix, fractional: bool = False) -> str | None:
    """What the matrix has that raw counts do not, if anything."""
    if not matrix.data.min(initial=0) >= 0:
        return "negative or missing values"
    if fractional:
        return None
    if matrix.dtype.kind == "f" and not is_whole(matrix):
        return "values that are not whole numbers"
    return "normalised values that were rounded" if _was_normalised(matrix) else None


def _was_normalised(matrix: sparse.csr_matrix) -> bool:
    """Rounding hides the fractions, but not the common total, nor the scaled value that a count of 1 became."""
    sample = matrix[:: max(matrix.shape[0] // _SAMPLED_CELLS, 1)]
    sample = sparse.csr_matrix(sample.multiply(sample > 0), dtype=np.float64)
    sample = sample[np.diff(sample.indptr) >= 5]
    if sample.shape[0] < _LEAST_CELLS:
        return False
    values, starts, n_genes = sample.data, sample.indptr[:-1], np.diff(sample.indptr)
    totals, least, most = (combine.reduceat(values, starts) for combine in (np.add, np.minimum, np.maximum))
    # Sampling alone gives totals a variance of their mean. Exactly equal ones were downsampled, and are still counts.
    too_even = totals.var() < 0.5 * totals.mean() and (totals == np.median(totals)).mean() < 0.5 and totals.min() > 50
    n_least = np.add.reduceat(values == least.repeat(n_genes), starts, dtype=np.int64)
    scaled_ones = (least > 1) & (least < most) & (n_least >= np.maximum(4, n_genes / 4))
    is_sparse = n_genes.mean() < 0.8 * matrix.shape[1]
    return bool(is_sparse and (too_even or scaled_ones.mean() > 0.1))


def _candidates(places: list[str], layer: str | None, source: object, fractional: bool) -> Iterator[str]:
    if layer is not None:
        if layer_place(layer) not in places:
            raise InputError(f"{source} has no layer '{layer}'. Its matrices: {name_some(places, 20)}. Name one.")
        yield layer_place(layer)
        return
    usual = [COUNTS_LAYER, "X"] if fractional else [COUNTS_LAYER, RAW, "X"]
    yield from (place for place in usual if place in places)
    if not fractional:
        others = sorted(set(places) - {*usual, *map(layer_place, _PARTIAL_LAYERS)})
        yield from sorted(others, key=lambda place: not any(word in place.lower() for word in ("raw", "count", "umi")))


def _named(layers: Iterable[tuple[str | None, Any]]) -> dict[str, Any]:
    """Without `counts`, so that a second call finds X."""
    return {name: matrix for name, matrix in layers if name not in (None, "counts")}
