import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cellwake as cw
from cellwake.markers import find_panel
from cellwake.markers.folds import deal
from cellwake.numerics.names import name_keys
from tests.markers.tables import noise, planted

pytestmark = pytest.mark.filterwarnings("ignore:The cases have lower values", "ignore:The classes are separated")


def null_cells(seed, n_cells=170, n_genes=300):
    counts = np.random.default_rng(seed).poisson(0.5, (n_cells, n_genes)).astype(np.float32)
    return AnnData(counts), np.arange(n_cells) < 40


@pytest.mark.parametrize("simulate", [noise, null_cells])
def test_on_noise_only_the_training_figures_look_good(simulate):
    figures = pd.DataFrame([find_panel(*simulate(seed), seed=seed).figures for seed in range(60)])
    for name in ("rule_youden", "youden"):
        assert figures[name].mean() > 0.2
        assert abs(figures[f"held_out_{name}"].mean()) < 3 * figures[f"held_out_{name}"].sem() < 0.06


def test_a_planted_pair_is_found_in_every_fold():
    panel = find_panel(*planted(), top=1)
    best = panel.best_of_each_size.set_index("size")
    assert best.loc[2, ["markers", "rank", "wins", "size_wins"]].tolist() == ["M01+M04", 1, 5, 5]
    assert best.index.tolist() == [1, 2, 3, 4, 5] and best["rank"].count() == 1
    assert best["held_out_youden"].idxmax() == 2 and panel.figures["held_out_youden"] > 0.8


@pytest.mark.parametrize("of_cells", [False, True])
def test_each_fold_is_a_search_of_its_training_rows_alone(of_cells):
    data, is_case = null_cells(0) if of_cells else noise(0, n_markers=10)
    options = {"threshold": "per_marker", "min_positive": "search", "beta": 1, "n_negative": 5}
    ids = data.obs_names if of_cells else data.index.astype(str)
    folds = deal(5, name_keys(ids), np.flatnonzero(is_case), np.flatnonzero(~is_case))
    fold_of, panel, called = np.concatenate([folds.cases, folds.controls]), find_panel(data, is_case, **options), []
    for fold, row in panel.folds.iterrows():
        held_out = fold_of == fold
        alone = find_panel(data[~held_out], is_case[~held_out], folds=0, **options)
        called.append(alone.model.evaluate(data[held_out], is_case[held_out]))
        assert (row["markers"], row["youden"]) == (alone.figures["markers"], called[-1]["youden"])
    assert panel.figures["held_out_se"] == sum(figures["tp"] for figures in called) / 40


def test_markers_of_donors_are_exposed_only_by_holding_out_donors():
    by_row, by_donor, donors = [], [], np.repeat(np.arange(20), 15)
    for seed in range(20):
        of_donors, donor_is_case = noise(seed, 10, 10, 20)
        table, is_case = of_donors.loc[donors].reset_index(drop=True), donor_is_case[donors]
        by_row.append(find_panel(table, is_case, max_size=3).figures["held_out_rule_youden"])
        by_donor.append(find_panel(table, is_case, max_size=3, groups=donors).figures["held_out_rule_youden"])
    assert abs(np.mean(by_donor)) < 3 * pd.Series(by_donor).sem() < np.mean(by_row) / 2


def test_groups_stay_together_and_cases_are_spread():
    groups, rows = np.repeat(np.arange(12), 10), np.arange(120)
    folds = deal(5, rows, rows[:50], rows[50:], groups)
    assert folds.by_group and np.bincount(folds.cases).tolist() == [10] * 5
    assert pd.Series(np.concatenate([folds.cases, folds.controls])).groupby(groups).nunique().max() == 1


def test_cases_of_one_group_are_held_out_by_row_with_a_warning():
    table, is_case = planted()
    with pytest.warns(cw.CellwakeWarning, match="groups cannot be held out whole"):
        panel = find_panel(table, is_case, groups=np.arange(300) // 100)
    assert (panel.figures["folds"], panel.figures["folds_by_group"]) == (5, False)


@pytest.mark.parametrize(("cases", "folds"), [(1, 0), (2, 2), (3, 3)])
def test_few_cases_give_fewer_folds(cases, folds):
    panel = find_panel(*noise(0, cases, 20, 4))
    assert panel.figures["folds"] == len(panel.folds) == folds and ("held_out_youden" in panel.figures) == bool(folds)


def test_row_order_does_not_change_the_folds_but_the_seed_does():
    table, is_case = noise(0, n_markers=8)
    first, reordered = find_panel(table, is_case), find_panel(table[::-1], is_case[::-1])
    pd.testing.assert_frame_equal(first.folds, reordered.folds)
    assert not first.folds.equals(find_panel(table, is_case, seed=1).folds)


def test_data_that_lack_a_marker_are_offered_the_best_combination_that_they_cover():
    table, is_case = planted()
    panel, new = find_panel(table, is_case, top=1), table.drop(columns="M01")
    expected = next(markers for markers in cw.rank_combinations(table, is_case)["markers"] if "M01" not in markers)
    assert "+".join(panel.best_covered(new.columns).markers) == expected
    with pytest.raises(cw.InputError, match="needs M01") as refusal:
        panel.classify(new)
    assert f"is {expected}:" in str(refusal.value)


def test_limits_that_nothing_meets_are_named():
    with pytest.raises(cw.NotApplicable, match="No combination meets"):
        find_panel(*noise(0, n_markers=4), min_se=99, min_sp=99)
