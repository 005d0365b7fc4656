import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import cellwake as cw
from cellwake.contracts.genes import genes_of_all
from cellwake.markers import expression_table, find_panels, transfer_models
from cellwake.markers.cells import Expression
from cellwake.markers.pool import Pool
from cellwake.simulate.atlas import LINEAGES, simulate_atlas, simulate_reference

pytestmark = pytest.mark.filterwarnings("ignore:The classes are separated")


def simulated(cells_per_type=80, seed=0, depth=60):
    return simulate_reference(simulate_atlas(), cells_per_type, depth, seed)


def logged(cells):
    counts = cells.X.toarray().astype(float)
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))


def pool_of(cells, most):
    return Pool.of(cells, Expression.of(cells), "cell_type", most, 0)


@pytest.fixture(scope="module")
def cells():
    return simulated()


@pytest.fixture(scope="module")
def panels(cells):
    return find_panels(cells, groups="donor")


def test_every_type_gets_its_own_lineages_genes(cells, panels):
    assert panels.cell_types == list(LINEAGES)
    for row in panels.models.itertuples():
        assert len({*row.markers.split("+")} & {*LINEAGES[row.cell_type][1].split()}) >= 3
        assert row.held_out_youden > 0.7 and (row.folds, row.folds_by_group) == (3, True)
        assert panels.model(row.cell_type).evaluate(cells, cells.obs["cell_type"] == row.cell_type)["tp"] == row.tp


def test_cells_rank_as_the_table_of_their_signature_does(cells):
    is_case = cells.obs["cell_type"] == "T cell"
    table = expression_table(cells, cw.markers.candidate_signature(cells, is_case, n_candidates=8).index)
    assert_allclose(table, pd.DataFrame(logged(cells), columns=cells.var_names)[table.columns], rtol=1e-12)
    pd.testing.assert_frame_equal(
        cw.rank_combinations(cells, is_case, n_candidates=8), cw.rank_combinations(table, is_case)
    )


def test_logged_values_are_not_normalised_twice(cells):
    is_case, normalised = cells.obs["cell_type"] == "T cell", cells.copy()
    normalised.X = sparse.csr_matrix(logged(cells))
    with pytest.raises(cw.InputError, match='layer="X"'):
        cw.rank_combinations(normalised, is_case)
    ours, expected = (
        cw.markers.candidate_signature(*given, layer=layer)
        for *given, layer in ((normalised, is_case, "X"), (cells, is_case, None))
    )
    assert_allclose(ours["log2_fold_change"], expected["log2_fold_change"], rtol=1e-5)


def test_the_order_of_cells_and_genes_changes_nothing(cells, panels):
    again = find_panels(cells[::-1, ::-1].copy(), groups="donor")
    pd.testing.assert_frame_equal(again.combinations, panels.combinations)


def test_small_and_unlabelled_types_take_no_panel(cells):
    few = cells.copy()
    few.obs["cell_type"] = ["rare"] * 5 + [None] * 75 + few.obs["cell_type"].tolist()[80:]
    models = find_panels(few, folds=0).models.set_index("cell_type")
    assert "5 cells against 400 others" in models["skipped"]["rare"] and models["controls"]["T cell"] == 325
    with pytest.raises(cw.NotApplicable, match="80 cells against 0 others"):
        find_panels(cells[:80].copy())


def test_choices_for_one_type(cells):
    own = {"forced": "CD2", "excluded": ["CD3E"], "negative": ["EPCAM"], "own_list": ["CD3E", "CD4", "NOSUCH"]}
    with pytest.warns(cw.CellwakeWarning) as caught:
        panels = find_panels(cells, by_type={"T cell": own, "T-cell": {}}, excluded=["CD68"], top=5000)
    assert "NOSUCH" in str([w.message for w in caught]) and "by_type names T-cell" in str(caught[0].message)
    of_t_cells = panels.combinations.query("cell_type == 'T cell'").groupby("origin")["markers"].agg(list)
    searched = [markers.split("+") for markers in of_t_cells["search"]]
    assert all("CD2" in genes and "CD3E" not in genes for genes in searched) and any("EPCAM(-)" in g for g in searched)
    assert of_t_cells["own_list"] == ["CD3E+CD4"] and panels.model("T cell", "own_list").markers == ["CD3E", "CD4"]
    assert not panels.combinations["markers"].str.contains("CD68").any()


def test_a_draw_gives_the_figures_and_probabilities_of_all_cells():
    many = simulated(1500, depth=25)
    drawn = find_panels(many, max_cells=1000, folds=0)
    for row in drawn.models.itertuples():
        is_case, model = many.obs["cell_type"] == row.cell_type, drawn.model(row.cell_type)
        assert (row.cells, row.cases, row.controls) == (1500, 1000, 1000)
        assert row.ppv == pytest.approx(model.evaluate(many, is_case)["ppv"], abs=0.07)
        assert model.classify(many)["score"].mean() == pytest.approx(1 / 6, abs=0.02)


def test_thinning_a_section_first_changes_no_draw(cells):
    whole = pool_of(cells, 10)
    pooled = Pool.across([whole.thinned(cells, 30)], cells.var_names[::-1], 10, 0)
    assert len(pooled.keys) < 80
    for cell_type in LINEAGES:
        direct, later = (pool.expression.classes(["CD4", "DCN"], *pool.draw(cell_type)) for pool in (whole, pooled))
        assert np.array_equal(direct.cases, later.cases) and np.array_equal(direct.controls, later.controls)
        assert direct.control_weight == later.control_weight == 5


def test_a_section_with_another_name_for_a_type_gives_it_no_controls(cells):
    other = cells.copy()
    other.obs["cell_type"] = other.obs["cell_type"].cat.rename_categories({"T cell": "T_cells"})
    pooled = Pool.across((pool_of(s, 500).thinned(s, 500) for s in (cells, other)), cells.var_names, 500, 0)
    assert [len(rows) for rows in (*pooled.draw("T cell")[:2], *pooled.draw("B cell")[:2])] == [80, 400, 160, 800]
    with pytest.warns(cw.CellwakeWarning, match="left out: a, d"):
        assert genes_of_all([["a", "b", "c"], ["c", "b", "d"]]).tolist() == ["b", "c"]


def test_on_the_same_genes_the_references_models_are_applied_unchanged(cells, panels):
    section = simulated(seed=1)
    moved = transfer_models(panels, cells, section)
    assert not moved.agreement["fell_back"].any()
    for cell_type in LINEAGES:
        assert_allclose(moved.scores[cell_type], panels.model(cell_type).classify(section)["score"], atol=1e-6)


def test_what_purification_leaves_of_a_count_is_not_a_detection(cells, panels):
    smeared = cells.copy()
    smeared.X = sparse.csr_matrix(cells.X.toarray() + 0.1)
    assert transfer_models(panels, cells, smeared).scores.equals(transfer_models(panels, cells, cells).scores)


def test_a_section_that_lacks_a_gene_gets_the_best_of_its_own(cells, panels):
    lost = panels.model("T cell").markers[0]
    section = simulated(seed=1)[:, cells.var_names != lost].copy()
    moved = transfer_models(panels, cells, section)
    row = moved.agreement.set_index("cell_type").loc["T cell"]
    expected = find_panels(cells[:, section.var_names].copy(), folds=0).model("T cell")
    assert (row["fell_back"], row["absent_genes"], row["markers"]) == (True, lost, "+".join(expected.markers))
    assert (moved.calls["marker_type"].astype(object) == section.obs["cell_type"]).mean() > 0.75


def test_a_whole_transcriptome_by_ensembl_id_suits_a_small_panel(cells):
    rest = anndata.AnnData(
        sparse.csr_matrix(np.random.default_rng(0).poisson(5, (cells.n_obs, 400)), dtype=np.float32), cells.obs
    )
    atlas = anndata.concat([cells, rest], axis=1, merge="same")
    atlas.var = pd.DataFrame({"feature_name": atlas.var_names}, [f"ENSG{i:011d}" for i in range(atlas.n_vars)])
    panels = find_panels(atlas, folds=0)
    assert transfer_models(panels, atlas, simulated(seed=1)).agreement["youden"].min() > 0.6
    with pytest.warns(cw.CellwakeWarning, match=f"normalised over {atlas.n_vars} genes"):
        panels.model("T cell").classify(cells)


def test_a_signature_outscores_random_sets_and_an_empty_cell_scores_zero(cells):
    cells, genes = cells.copy(), LINEAGES["T cell"][1].split()
    cells.X.data[: cells.X.indptr[1]] = 0
    score, random = cw.markers.signature_score(cells, genes), cw.markers.random_set_scores(cells, genes)
    is_case = cells.obs["cell_type"] == "T cell"
    assert (score.iloc[0] == 0).all() and score["scaled"].max() == 1
    assert score["combined"][is_case].mean() > 2 * random[is_case].mean().max()
