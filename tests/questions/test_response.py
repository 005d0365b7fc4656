"""Near against far, in one section and across several."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import cellwake as cw
from benchmarks.bench_questions_accuracy import TUMOUR, judged, our_calls, responding_tissue, wilcoxon_calls
from benchmarks.tissues import real_section
from cellwake.questions.leakage import Leakage
from cellwake.simulate.groups import plant_response
from cellwake.simulate.tissue import simulate_section
from tests.studies import atlas

PAIR = {"target": "T cell", "source": "Tumour"}
PLANTED = {"PDCD1": 3, "LAG3": 3, "VIM": 2.5, "CCL5": 1 / 3}
SETTINGS = cw.questions.ResponseSettings()


@cache
def section(n_cells=8000, seed=0, leak=0.3, planted=True):
    cells = simulate_section(atlas(), n_cells, leak=leak, seed=seed)
    return plant_response(cells, *PAIR.values(), PLANTED if planted else {}, seed)


def called(tests):
    return set(tests.query("fdr <= 0.05 and kind == 'gene'").index)


def contrasts(cells):
    return cw.questions.near_and_far(cw.questions.Tissue.of(cells, "true_type"), SETTINGS)


def test_planted_genes_are_found_with_their_size_and_spillover_is_not():
    tests = cw.neighbor_response(section(), "true_type", **PAIR, gene_sets={"tired": ["pdcd1", "LAG3"], "none": ["X"]})
    assert called(tests) == set(PLANTED)
    planted = tests.loc[list(PLANTED)]
    np.testing.assert_allclose(planted["log2_fold_change"], np.log2(list(PLANTED.values())), atol=0.4)
    assert tests.loc["tired", "fdr"] < 1e-4 and "none" not in tests.index
    stray = tests.loc[["KRT8", "EPCAM"]]
    assert (stray["near_per_1000"] > 2 * stray["far_per_1000"]).all() and (stray["spillover_share"] > 0.8).all()
    assert stray["mostly_foreign"].all() and not tests.loc[["PDCD1", "LAG3", "CCL5"], "mostly_foreign"].any()
    tested = tests.dropna(subset="p_value")
    assert ((tested["ci_low"] * tested["ci_high"] > 0) == (tested["p_value"] < 0.05)).all()


@pytest.mark.parametrize("leak", [0, 0.4])
def test_p_values_hold_their_level_in_all_pairs(leak):
    tests = cw.questions.section_responses(contrasts(section(leak=leak, planted=False)), SETTINGS)
    own = tests[~tests["mostly_foreign"]]["p_value"].dropna()
    # With leakage the test allows for profiles being wrong. Here they are exact, so it errs on the safe side.
    assert len(own) > 500 and (0 if leak else 0.015) < (own < 0.05).mean() < 0.07
    assert (tests["fdr"] <= 0.05).groupby([tests["target"], tests["source"]]).any().mean() <= 0.1


def test_what_neighbours_offer_is_the_product_of_their_shares_and_counts():
    tissue = cw.questions.Tissue.of(section(1500, 1, planted=False), "true_type")
    distances = cdist(tissue.xy, tissue.xy) + np.diag([np.inf] * 1500)
    touches = distances <= np.minimum(np.sort(distances)[:, [11]], 30)
    pull = np.exp(-distances / 7) * touches
    given = pull / (pull.sum(axis=1, keepdims=True) + 0.1) * (tissue.codes[:, None] != tissue.codes)
    rows, weights = np.arange(0, 1500, 2), np.random.default_rng(0).random((3, 750))
    expected = weights @ given.T[rows] @ tissue.counts.toarray()
    np.testing.assert_allclose(Leakage(tissue).offered(rows, weights), expected, rtol=1e-4)


def test_the_order_of_cells_and_genes_does_not_matter():
    cells, rng = section(), np.random.default_rng(0)
    shuffled = cells[rng.permutation(cells.n_obs)][:, rng.permutation(cells.n_vars)].copy()
    first, second = (cw.neighbor_response(each, cells.obs["true_type"], **PAIR) for each in (cells, shuffled))
    np.testing.assert_allclose(first["p_value"], second.loc[first.index, "p_value"], rtol=1e-3)


def test_a_shift_between_states_is_no_response_within_them():
    cells, rng = section(planted=False).copy(), np.random.default_rng(1)
    tissue = cw.questions.Tissue.of(cells, "true_type")
    is_near = tissue.distance_to(tissue.codes == tissue.code("Tumour")) <= 20
    is_cd8 = rng.random(cells.n_obs) < np.where(is_near, 0.8, 0.2)
    counts = cells.X.toarray()
    counts[~is_cd8 & (cells.obs["true_type"] == "T cell"), cells.var_names.get_loc("CD8A")] = 0
    cells.X, cells.obs["state"] = counts, np.where(is_cd8, "CD8", "CD4")
    assert "CD8A" in called(cw.neighbor_response(cells, "true_type", **PAIR))
    within = cw.neighbor_response(cells, "true_type", **PAIR, states="state")
    assert set(within["state"]) == {"CD4", "CD8"} and not called(within.query("state == 'CD8'"))


def test_sections_too_small_alone_are_pooled():
    small = {f"S{seed}": contrasts(section(400, seed)) for seed in range(10)}
    assert all(
        cw.questions.pairs_of(each, SETTINGS).query("target == 'T cell'")["reason"].all() for each in small.values()
    )
    tests = cw.questions.cohort_responses(small).query("target == 'T cell' and source == 'Tumour'").set_index("gene")
    assert {"PDCD1", "LAG3", "CCL5"} <= called(tests) <= set(PLANTED) and tests.loc["exhaustion", "fdr"] < 0.05

    two_donors = cw.questions.cohort_responses(small, {name: f"D{place % 2}" for place, name in enumerate(small)})
    assert two_donors["p_value"].isna().all() and two_donors["reason"].str.contains("Only 2").all()


def test_one_donor_does_not_speak_for_the_cohort():
    sections = {f"S{seed}": contrasts(section(1500, seed, planted=False)) for seed in range(1, 5)}
    tests = cw.questions.cohort_responses(sections | {"large": contrasts(section())})
    assert not called(tests.query("target == 'T cell' and source == 'Tumour'").set_index("gene"))


def test_what_cannot_be_answered_says_why():
    cells = section(400)
    few = cw.neighbor_response(cells, "true_type", **PAIR)
    assert (
        few["p_value"].isna().all()
        and few["log2_fold_change"].notna().all()
        and "fewer than 30" in few["reason"].iloc[0]
    )
    with pytest.raises(cw.InputError, match=r"No cell is of the type 'T cells'.*T cell,"):
        cw.neighbor_response(cells, "true_type", target="T cells", source="Tumour")
    with pytest.raises(cw.NotApplicable, match="another radius"):
        cw.neighbor_response(cells, "true_type", **PAIR, radius_um=0.1)
    with pytest.raises(cw.InputError, match="Index the labels by cell id"):
        cw.neighbor_response(cells, pd.Series(cells.obs["true_type"].to_numpy()), **PAIR)
    logged = cells.copy()
    logged.layers = {None: logged.X.log1p()}
    with pytest.raises(cw.InputError, match="raw counts"):
        cw.neighbor_response(logged, "true_type", **PAIR)


def test_real_cells_that_leak(data):
    tissue, planted = responding_tissue(7, "T-cells", TUMOUR)
    given = tissue.cells, tissue.cells.obs["lineage"], "T-cells", TUMOUR
    (true, false), (_, by_ranks) = (judged(test(*given), planted) for test in (our_calls, wilcoxon_calls))
    assert true >= 8 and false <= 1 and by_ranks > 30


def test_t_cells_near_a_real_tumour(data):
    strip = real_section("strip")
    calls = our_calls(strip.cells, strip.fit().types, "T-cells", TUMOUR)
    means = strip.cells.to_df().groupby(strip.cells.obs["lineage"]).mean()
    foreign = means.columns[means.loc[[TUMOUR, "Myeloid"]].max() > 3 * means.loc["T-cells"]]
    assert {"KRT8", "FASN", "APOC1"} <= set(foreign)
    assert calls["CD8A"] > 0 and not foreign.isin(calls.index[calls > 0]).any()
