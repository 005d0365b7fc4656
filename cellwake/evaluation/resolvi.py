"""ResolVI (Ergen and Yosef), through scvi-tools."""

import contextlib
import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.labels import obs_column
from cellwake.contracts.raw_counts import with_raw_counts
from cellwake.contracts.sections import centroids, require_unique_ids
from cellwake.corrections.resolvi import ResolviSettings
from cellwake.errors import NotApplicable
from cellwake.interface.extras import import_extra
from cellwake.interface.options import options_of
from cellwake.interface.progress import shows_progress
from cellwake.numerics.counts import as_counts, cell_sums, with_values
from cellwake.parallel import available_threads
from cellwake.spillover.corrected import corrected_copy

SHARES = ("true_share", "diffusion_share", "background_share")
_CELLS_PER_BATCH = 1000
_MIN_GENES = 50  # its prior for the background comes from the weakest fiftieth of the genes
_MIN_CELLS = 20  # it looks up 15 neighbours within each batch


@options_of(ResolviSettings)
@shows_progress("Training ResolVI")
def resolvi_counts(
    cells: AnnData, *, batch: str | None = None, labels: str | None = None, overwrite: bool = False, **settings: Any
) -> AnnData:
    """Train ResolVI, and draw each cell's own counts from its posterior. This needs the extra `resolvi`.

    Parameters
    ----------
    cells
        Raw counts with positions. They are rounded to the nearest whole numbers.
    batch
        The column of `obs` that tells sections apart. Neighbours are sought within each.
    labels
        A column of cell types, which makes the model supervised. Unlabelled cells are left out, as are empty ones.
    overwrite
        Replace columns of `cells` that have the names of the new ones. By default yours stay, and the new ones get the
        suffix `_resolvi`.

    Returns
    -------
    AnnData
        The medians of the draws. These are generated, not filtered, so they can exceed the raw counts. `obs` gains the
        shares of a cell's counts that are its own, diffused and background.
    """
    chosen, scvi = ResolviSettings.parse(settings), import_extra("resolvi")
    import torch

    data, used = _model_input(cells, batch, labels)
    scvi.settings.seed = chosen.seed
    torch.set_num_threads(available_threads())
    # It shows a progress bar for every batch of draws, and tells of its move to another package.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore", category=FutureWarning):
        scvi.external.RESOLVI.setup_anndata(
            data, batch_key="batch", labels_key=labels and "label", prepare_data_kwargs={"spatial_rep": "spatial"}
        )
        model = scvi.external.RESOLVI(data, mixture_k=50, semisupervised=labels is not None)
        model.train(max_epochs=chosen.epochs, enable_progress_bar=False)
        batches = np.split(np.arange(data.n_obs), range(_CELLS_PER_BATCH, data.n_obs, _CELLS_PER_BATCH))
        corrected, residuals = model.module.model_corrected, model.module.model_residuals
        counts = [sparse.csr_matrix(_posterior(model, rows, corrected, "obs", np.median, chosen)) for rows in batches]
        mixed = [_posterior(model, rows, residuals, "mixture_proportions", np.mean, chosen) for rows in batches]
    shares = np.vstack(mixed)
    shares /= shares.sum(axis=1, keepdims=True)  # the model adds 0.01 to the diffusion, for stability
    additions = {"obs": dict(zip(SHARES, shares.T, strict=True))}
    return corrected_copy(cells, as_counts(sparse.vstack(counts)), "resolvi", additions, kept=used, overwrite=overwrite)


def _model_input(cells: AnnData, batch: str | None, labels: str | None) -> tuple[AnnData, np.ndarray]:
    """What scvi-tools is given, and may change; and the mask of the cells in it."""
    require_unique_ids(cells)
    counts = with_raw_counts(cells, fractional=True).X
    counts = with_values(counts, np.rint(counts.data))
    obs = pd.DataFrame(index=cells.obs_names)
    obs["batch"] = obs_column(cells, batch, "The section") if batch else "all"
    if labels:
        obs["label"] = obs_column(cells, labels, "The section")
    used = (cell_sums(counts)[0] > 0) & obs.notna().all(axis=1).to_numpy()
    obs = obs[used].astype(str)
    smallest = min(obs["batch"].value_counts(), default=0)
    if cells.n_vars < _MIN_GENES or smallest < _MIN_CELLS:
        raise NotApplicable(
            f"ResolVI needs {_MIN_GENES} genes, and {_MIN_CELLS} usable cells in each section. "
            f"There are {cells.n_vars:,} genes, and the smallest section has {smallest:,} cells."
        )
    var = pd.DataFrame(index=cells.var_names)
    return AnnData(counts[used], obs.astype("category"), var, obsm={"spatial": centroids(cells)[used]}), used


def _posterior(model: Any, rows: np.ndarray, form: Any, site: str, summary: Any, chosen: ResolviSettings) -> np.ndarray:
    """A summary of one site's draws. They are dense, so only one batch of cells is drawn at a time."""
    summaries = model.sample_posterior(
        model=form,
        indices=rows,
        return_sites=[site],
        return_observed=True,
        num_samples=chosen.draws,
        batch_size=_CELLS_PER_BATCH,
        summary_fun={"summary": summary},
    )
    return summaries["summary"][site]
