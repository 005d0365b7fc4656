"""What the evaluation asks of a correction: a name, and counts for some or all of the raw cells."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.sections import require_unique_ids
from cellwake.corrections.method import CorrectionMethod
from cellwake.corrections.split import SPLIT
from cellwake.errors import InputError, name_some
from cellwake.interface.options import options_of
from cellwake.interface.printing import prints_briefly
from cellwake.numerics.counts import as_counts
from cellwake.numerics.names import is_in
from cellwake.rctd.result import RctdFit
from cellwake.spillover.neighborhoods import Neighborhoods
from cellwake.spillover.settings import NeighborhoodSettings, SplitSettings


@prints_briefly
@dataclass(frozen=True)
class Correction:
    name: str
    counts: AnnData
    """Corrected counts in `X`, under the raw ids and gene names, in any order. Cells may be missing."""
    labels: pd.Series | None = None
    """The method's own cell types by id, if it has any. They count in `composition` alone."""

    def kept_of(self, cells: AnnData) -> np.ndarray:
        """Mask of the `cells` that it has."""
        return self._rows(cells) >= 0

    def counts_of(self, cells: AnnData) -> sparse.csr_matrix:
        """Its counts of exactly these cells and genes.

        A cell that it dropped has its raw counts, so that no method looks clean by discarding the hard cases.
        """
        counts = as_counts(self.counts.X, f"The correction '{self.name}'")
        if not self.counts.var_names.equals(cells.var_names):
            if len(lacking := cells.var_names.difference(self.counts.var_names)):
                raise InputError(f"The correction '{self.name}' lacks genes ({name_some(lacking)}). Give it all.")
            counts = as_counts(counts[:, self.counts.var_names.get_indexer(cells.var_names)])
        if self.counts.obs_names.equals(cells.obs_names):
            return counts
        rows = self._rows(cells)
        dropped = rows < 0
        both = sparse.vstack([counts[rows[~dropped]], as_counts(cells.X)[dropped]], format="csr")
        return both[np.argsort(np.argsort(dropped, kind="stable"))]

    def _rows(self, cells: AnnData) -> np.ndarray:
        require_unique_ids(self.counts, f"The correction '{self.name}'")
        return self.counts.obs_names.get_indexer(cells.obs_names)


def corrections_in(corrected: AnnData, name: str, labels: str | None = None) -> Iterator[Correction]:
    """A method's result under `name`; or, if it has no `X`, each of its layers under the layer's name."""
    own = corrected.obs[labels] if labels else None
    if corrected.X is not None:
        yield Correction(name, corrected, own)
    else:
        for layer, counts in corrected.layers.items():
            yield Correction(layer, AnnData(counts, corrected.obs, corrected.var), own)


def variant_corrections(
    method: CorrectionMethod, cells: AnnData, names: Iterable[str], **arguments: Any
) -> Iterator[Correction]:
    """Each named variant, computed when it is asked for. Keywords are the method's needs and settings."""
    for name in names:
        if name not in method.variants:
            raise InputError(f"{method.name} has no mode '{name}'. Choose from: {name_some(method.variants)}.")
        yield from corrections_in(method.correct(cells, **{**arguments, **method.variants[name]}), name, method.labels)


@options_of(SplitSettings, NeighborhoodSettings)
def split_corrections(
    cells: AnnData,
    fit: RctdFit,
    modes: Iterable[str] = SPLIT.names,
    *,
    layer: str | None = None,
    neighborhoods: Neighborhoods | None = None,
    **settings: Any,
) -> Iterator[Correction]:
    """Run SPLIT in several modes, for `score_corrections`.

    Parameters
    ----------
    cells, fit, layer, neighborhoods
        As for `split_counts`.
    modes
        Any of `split`, `split_score`, `split_spot_class` and `split_shift`. Each fixes `mode` and `shift`.

    Returns
    -------
    iterator of Correction
        Each is computed when it is asked for, so that memory holds one at a time.
    """
    return variant_corrections(SPLIT, cells, modes, fit=fit, layer=layer, neighborhoods=neighborhoods, **settings)


def arranged_like(raw: AnnData, corrected: AnnData, name: str) -> AnnData:
    """A method's result with sparse counts, and with its cells and genes in the order of the raw ones."""
    source = f"The correction '{name}'"
    require_unique_ids(corrected, source)
    if len(strangers := corrected.obs_names[~is_in(corrected.obs_names, raw.obs_names)]):
        raise InputError(f"{source} has cells that the raw counts lack ({name_some(strangers)}). Keep the raw ids.")
    if len(lacking := raw.var_names.difference(corrected.var_names)):
        raise InputError(f"{source} lacks genes ({name_some(lacking)}). Give it all.")
    kept = is_in(raw.obs_names, corrected.obs_names)
    ids = raw.obs_names[kept]
    if not (corrected.obs_names.equals(ids) and corrected.var_names.equals(raw.var_names)):
        corrected = corrected[ids, raw.var_names].copy()
    return AnnData(
        None if corrected.X is None else as_counts(corrected.X, source),
        corrected.obs,
        corrected.var,
        corrected.uns,
        obsm={"spatial": raw.obsm["spatial"][kept], **corrected.obsm},
        varm=corrected.varm,
        obsp=corrected.obsp,
        layers={layer: as_counts(counts, source) for layer, counts in corrected.layers.items() if layer},
    )
