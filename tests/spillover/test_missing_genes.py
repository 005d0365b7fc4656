"""Genes that the reference lacks, purified with profiles that are learned on the section."""

from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from scipy.spatial import KDTree

import cellwake as cw
from cellwake.numerics.counts import as_counts
from cellwake.spillover.missing_genes import learn_profiles
from tests.builders import tissue


def dense(cells, layer=None):
    return pd.DataFrame(cells.layers[layer].toarray(), cells.obs_names, cells.var_names)


def without(fit, genes):
    return replace(fit, profiles=fit.profiles.drop(columns=genes))


def mixtures(n_cells):
    """Cells that each hold some of a second type. The types' profiles have unequal sums, and two genes are hidden."""
    rng = np.random.default_rng(0)
    truth = np.array([[0.5, 0.02, 0.1], [0.1, 0.1, 0.1], [0.02, 0.03, 0.9], [0.2, 0, 0], [0.05, 0.05, 0.05]])
    own, foreign = np.eye(3)[rng.integers(3, size=(2, n_cells))]
    leak = rng.uniform(0, 0.5, (n_cells, 1))
    weights = (1 - leak) * own + leak * foreign
    counts = rng.poisson(rng.lognormal(6, 0.4, (n_cells, 1)) * weights @ truth.T)
    return as_counts(counts), weights, np.vstack([truth[:3], np.full((2, 3), np.nan)]), truth[3:]


def test_profiles_are_on_the_references_scale_and_free_of_what_leaked_in():
    counts, weights, by_gene, truth = mixtures(5000)
    np.testing.assert_allclose(learn_profiles(counts, weights, by_gene), truth, rtol=0.02, atol=0.001)


def test_profiles_are_those_of_a_regression_over_all_cells():
    counts, weights, by_gene, _ = mixtures(50)
    depth, hidden = counts.toarray()[:, :3].sum(axis=1), counts.toarray()[:, 3:]
    weights, depth = np.vstack([weights, np.eye(3)]), np.append(depth, [depth.mean()] * 3)
    hidden = np.vstack([hidden, *[hidden.mean(axis=0)] * 3])
    design = weights * (depth / (weights @ by_gene[:3].sum(axis=0)))[:, None]
    expected = [nnls(design / np.sqrt(depth)[:, None], gene / np.sqrt(depth))[0] for gene in hidden.T]
    np.testing.assert_allclose(learn_profiles(counts, weights[:50], by_gene), expected, rtol=1e-5, atol=1e-9)


def test_an_absent_type_has_a_profile_and_nothing_is_learned_from_no_cells():
    counts, weights, by_gene, _ = mixtures(50)
    assert (learn_profiles(counts, weights * [1, 1, 0], by_gene)[:, 2] > 0).all()
    assert np.isnan(learn_profiles(counts, weights * 0, by_gene)).all()


def test_planted_spillover_is_removed_from_missing_genes_nearly_as_from_known_ones():
    made = tissue(4000)
    genes = made.cells.var_names[::4]
    reference = made.reference[:, ~made.reference.var_names.isin(genes)].copy()
    learned = cw.split_counts(made.cells, cw.fit_rctd(made.cells, reference, classes="cell_class"))
    assert learned.var_names[learned.var["profile_learned"]].equals(genes)
    assert learned.var_names[~learned.var["in_reference"]].equals(genes)

    def error_left(purified):
        clean, raw = dense(made.cells[purified.obs_names], "clean")[genes], dense(purified, "counts")[genes]
        after, before = (((x - clean) ** 2 / raw.clip(1)).to_numpy().sum() for x in (dense(purified)[genes], raw))
        return after / before

    assert error_left(learned) < min(0.8, 1.15 * error_left(cw.split_counts(made.cells, made.fit)))
    left, lost = cw.evaluation.measure_leakage(made.cells[:, genes].copy(), learned, "true_type")
    assert left < 0.5 and lost < 0.03


@pytest.mark.parametrize("settings", [{}, {"strict": True}, {"mode": "score", "whole_numbers": True}])
def test_the_other_genes_are_purified_as_if_the_missing_ones_were_not_there(settings):
    made = tissue()
    fit = without(made.fit, made.cells.var_names[::4])
    purified = cw.split_counts(made.cells, fit, **settings)
    alone = cw.split_counts(made.cells[:, fit.profiles.columns].copy(), fit, **settings)
    np.testing.assert_array_equal(purified[:, alone.var_names].to_df(), alone.to_df())
    assert purified.X.min() >= 0 and (purified.layers["counts"] - purified.X).min() >= 0


def fitted(data, name, platform):
    cells = cw.filter_cells(cw.read(data / "xenium_tumour" / name, platform)).kept
    reference = anndata.read_h5ad(data / "xenium_tumour" / "reference.h5ad")
    return cells, cw.fit_rctd(cells, reference, classes="cell_class")


@pytest.mark.parametrize(
    ("name", "platform"), [("rep1_strip", "xenium"), ("spatial.h5ad", "h5ad"), ("idc_sparse.h5ad", "h5ad")]
)
def test_real_genes_hidden_from_the_reference_are_purified_much_as_with_it(data, name, platform):
    cells, fit = fitted(data, name, platform)
    genes = fit.profiles.columns[::5]
    known, learned = (cw.split_counts(cells, each)[:, genes] for each in (fit, without(fit, genes)))
    assert abs(learned.X - known.X).sum() < 0.4 * abs(known.layers["counts"] - known.X).sum()


def test_nars_no_longer_stands_out_in_t_cells_near_tumour(data):
    purified = cw.split_counts(*fitted(data, "rep1_strip", "xenium"))
    types, places = purified.obs["first_type"], purified.obsm["spatial"]
    t_cells = purified[types == "T-cells"]
    near = KDTree(places[types == "Cancer Epithelial"]).query(t_cells.obsm["spatial"])[0] <= 30

    def rise_near_tumour(counts):
        logged = np.log1p(100 * counts.div(counts.sum(axis=1), axis=0))
        return logged[near].mean() - logged[~near].mean()

    passed_through = dense(t_cells)
    passed_through.update(dense(t_cells, "counts").loc[:, ~purified.var["in_reference"]])
    before, after = rise_near_tumour(passed_through), rise_near_tumour(dense(t_cells))
    assert "NARS" in before.nlargest(3) and "NARS" not in after.nlargest(15)
    assert after["NARS"] < 0.6 * before["NARS"]
