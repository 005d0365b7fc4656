"""The costly analyses, really run on small sections. Each runs where its extra is installed."""

import os
from importlib.util import find_spec

import pytest
from sklearn.neighbors import KNeighborsClassifier

from cellwake.interface.extras import MODULES
from cellwake.simulate.molecules import write_molecules
from cellwake.simulate.tissue import simulate_section
from io_managers.results import Results
from tests.studies import atlas, make_study, query, run, write_settings

N_CELLS = 1000


def needs(extra):
    return pytest.mark.skipif(find_spec(MODULES[extra]) is None, reason=f"the extra {extra} is not installed")


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, n_cells=N_CELLS)


def overall(study, view="method_scores WHERE cell_type IS NULL"):
    scores = query(study, f"FROM {view}").pivot_table("value", "correction", "metric")
    print(scores.T.round(3).to_string())
    return scores


@needs("resolvi")
def test_resolvi(study):
    write_settings(study, evaluation={"corrections": ["resolvi", "resolvi_supervised"], "resolvi": {"draws": 10}})
    run(study, "--only", "panel_scores", "--only", "metric_correlations")
    scores, models = overall(study), ["resolvi", "resolvi_supervised"]
    assert (scores.loc[models, "leakage_left"] < 0.8).all() and (scores.loc[models, "own_markers_lost"] < 0.5).all()
    assert list(overall(study, "panel_scores").index) == ["raw", *models]
    assert set(query(study, "FROM metric_correlations")["correction"]) == {"raw", *models}
    shares = query(study, "FROM resolvi_shares JOIN cells USING (section, cell_id) WHERE correction = 'resolvi'")
    assert len(shares) == 2 * N_CELLS
    assert (shares["true_share"] + shares["diffusion_share"] + shares["background_share"]).to_numpy() == pytest.approx(
        1
    )


@needs("ovrlpy")
def test_ovrlpy(study):
    section = simulate_section(atlas(), N_CELLS)
    write_molecules(section, study / "raw" / "A")
    write_settings(study, evaluation={"corrections": ["ovrlpy"]})
    assert "are not scored: ovrlpy" in run(study, "--only", "method_scores").text  # B has no transcripts
    scores = overall(study, "method_scores WHERE cell_type IS NULL AND sample = 'A'")
    for metric in ("leakage_left", "counts_retained"):
        assert scores.loc["ovrlpy_0.7", metric] < scores.loc["ovrlpy_0.5", metric] < 1
    assert (Results(study).load("ovrlpy_matrices", "A__p")["counts"].layers["ovrlpy_0.5"] > section.X).nnz == 0
    integrity = query(study, "FROM cells WHERE sample = 'A'").set_index("cell_id")["mean_integrity"]
    section.obs["strays"] = 1 - section.layers["clean"].sum(axis=1).A1 / section.X.sum(axis=1).A1
    assert section.obs["strays"].corr(integrity) < -0.5


@needs("scib")
def test_scib(study):
    write_settings(study, evaluation={"corrections": ["split"], "separation": {"scib": True}})
    run(study, "--only", "panel_scores")
    scores = overall(study, "panel_scores")
    assert {"leiden_nmi", "kmeans_ari", "isolated_labels", "clisi_knn", "ilisi_knn", "kbet_per_label"} < set(scores)
    expected = 0.6 * scores["bio_conservation"] + 0.4 * scores["batch_correction"]
    assert scores["scib_total"].to_numpy() == pytest.approx(expected.to_numpy())
    assert scores.loc["split", "silhouette_label"] > scores.loc["raw", "silhouette_label"]


@pytest.mark.skipif(not os.environ.get("CELLWAKE_TEST_UMAP"), reason="UMAP compiles slowly; set CELLWAKE_TEST_UMAP=1")
def test_umap(study):
    write_settings(study, evaluation={"umap": {"of": ["sections", "panels", "references"], "max_cells": 600}})
    run(study, *(word for kind in ("section", "panel", "reference") for word in ("--only", f"{kind}_umap")))
    run(study, "--only", "rctd_weights")
    cells = query(study, "SELECT umap.*, first_type AS cell_type FROM umap JOIN cells USING (section, cell_id)")
    assert cells.groupby(["embedding", "sample"]).size().tolist() == [300, 300, 600, 600]
    for table in (
        cells.query("embedding == 'panel'"),
        cells.query("embedding == 'section' and sample == 'A'"),
        query(study, "FROM reference_umap"),
    ):
        positions = table[["umap_1", "umap_2"]]
        assert KNeighborsClassifier().fit(positions, table["cell_type"]).score(positions, table["cell_type"]) > 0.9
