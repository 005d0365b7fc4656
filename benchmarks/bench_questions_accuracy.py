"""How often the cohort's questions get a false answer, and how often they find what was planted.

For some of the rows: `python -m benchmarks.bench_questions_accuracy responses strip groups`.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats
from scipy.spatial import cKDTree

import cellwake as cw
from benchmarks.harness import Row
from benchmarks.tissues import Labelled, mixed_tissue, real_section
from cellwake.simulate.atlas import simulate_atlas
from cellwake.simulate.groups import Group, simulate_groups

TUMOUR = "Cancer Epithelial"
HEAVY = {"leak": 0.35, "reach_um": 10, "hidden": 0.3}
# Name, the tissue's options, target, source, and the power that is wanted.
RESPONSES = (
    ("no leakage", {"leak": 0, "hidden": 0}, "T-cells", TUMOUR, None),
    ("default leakage", {}, "T-cells", TUMOUR, 0.85),
    ("heavy leakage", HEAVY, "T-cells", TUMOUR, 0.7),
    ("default leakage", {}, "CAFs", "T-cells", None),
    ("default leakage", {}, "Myeloid", "T-cells", None),
    ("default leakage", {}, "CAFs", TUMOUR, None),
)
_TEN = "KRT18 ESR1 MUC1 CCND1 MKI67 FOS STAT1 HIF1A MYC EGFR"
GROUPS = {
    "plain": Group(),
    "other neighbours": Group(abundance={"Macrophage": 5}, leak=0.35),
    "four genes": Group({("Fibroblast", gene): 2 for gene in ("FAP", "LUM", "VIM")} | {("Tumour", "MYC"): 0.5}),
    "ten genes": Group({("Tumour", gene): 2 if place % 2 else 0.5 for place, gene in enumerate(_TEN.split())}),
}
KINDS = ("composition", "expression", "spatial")


def measure() -> Iterator[Row]:
    for rows in STUDIES.values():
        yield from rows()


def responding_tissue(
    seed: int, target: str, source: str, n_genes: int = 10, n_cells: int = 12_000, **options: float
) -> tuple[Labelled, pd.Series]:
    """With 2.5-fold responses, a third of them down, among the target's 60 commonest genes; and their signs.

    Every gene also follows a smooth field of its own, which makes nearby cells dependent.
    """
    rng, planted = np.random.default_rng([seed, 1]), {}

    def respond(counts: np.ndarray, types: np.ndarray, xy: np.ndarray) -> np.ndarray:
        waves = np.cos(xy @ rng.normal(0, 1 / 100, (2, 200)) + rng.uniform(0, 2 * np.pi, 200))
        kept = np.exp(np.minimum(0.3 * (waves @ rng.normal(0, 0.1, (200, counts.shape[1])) - 1.5), 0))
        is_near = cKDTree(xy[types == source]).query(xy)[0] <= 20
        commonest = np.argsort(-counts[types == target].sum(axis=0))[:60]
        for number, gene in enumerate(rng.choice(commonest, n_genes, replace=False)):
            planted[gene] = -1 if number % 3 == 2 else 1
            kept[(types == target) & (is_near == (planted[gene] < 0)), gene] /= 2.5
        return rng.binomial(counts, kept)

    tissue = mixed_tissue(seed, n_cells=n_cells, infiltrated=True, respond=respond, **options)
    return tissue, pd.Series(list(planted.values()), tissue.cells.var_names[list(planted)], float)


def judged(called: pd.Series, planted: pd.Series) -> tuple[int, int]:
    """True and false calls. A wrong sign is false."""
    true = int((np.sign(called) == planted.reindex(called.index)).sum())
    return true, len(called) - true


def our_calls(cells: AnnData, types: pd.Series, target: str, source: str) -> pd.Series:
    return cw.neighbor_response(cells, types, target=target, source=source).query("fdr <= 0.05")["log2_fold_change"]


def wilcoxon_calls(cells: AnnData, types: pd.Series, target: str, source: str) -> pd.Series:
    xy, is_target = cells.obsm["spatial"], (types == target).to_numpy()
    is_near = cKDTree(xy[(types == source).to_numpy()]).query(xy[is_target])[0] <= 20
    counts = cells.X[is_target].toarray()
    rates = counts / counts.sum(axis=1, keepdims=True)
    test = stats.mannwhitneyu(rates[is_near], rates[~is_near])
    signs = pd.Series(test.statistic - is_near.sum() * (~is_near).sum() / 2, cells.var_names)
    return signs[stats.false_discovery_control(np.nan_to_num(test.pvalue, nan=1)) <= 0.05]


def _outcomes(seeds: range, target: str, source: str, **options: float) -> np.ndarray:
    """Tissues × (ours, Wilcoxon's) × (true, false). Types are RCTD's, so some are wrong."""
    outcomes = []
    for seed in seeds:
        tissue, planted = responding_tissue(seed, target, source, **options)
        given = tissue.cells, tissue.fit(check_reference=False).types, target, source
        outcomes.append([judged(test(*given), planted) for test in (our_calls, wilcoxon_calls)])
    return np.array(outcomes)


def responses(n_tissues: int = 20) -> Iterator[Row]:
    for place, (name, options, target, source, wanted) in enumerate(RESPONSES):
        seeds = range(3000 + 100 * place, 3000 + 100 * place + n_tissues)
        true, false = _outcomes(seeds, target, source, **options).sum(axis=0).T
        power, wrong = true / (10 * n_tissues), false / np.maximum(true + false, 1)
        ours, peer = (
            f"{found:.0%} found, {share:.1%} of calls false" for found, share in zip(power, wrong, strict=True)
        )
        goal = f"{wanted:.0%} found, 7% false" if wanted else "7% false"
        met = power[0] >= (wanted or 0) and wrong[0] <= 0.07
        yield Row(f"{target} near {source}, {name}", ours, f"Wilcoxon: {peer}", goal, met)
    for name, options, target, source, _ in RESPONSES[:3]:
        false = _outcomes(range(4000, 4000 + n_tissues), target, source, n_genes=0, **options)[:, :, 1]
        ours, peer = (f"{count} of {n_tissues}" for count in (false > 0).sum(axis=0))
        met = (false[:, 0] > 0).mean() <= 0.1
        yield Row(f"Tissues with any call, nothing planted, {name}", ours, f"Wilcoxon: {peer}", "10%", met)


def strip() -> Iterator[Row]:
    section = real_section("strip")
    given = section.cells, section.fit().types, "T-cells", TUMOUR
    ours, peer = our_calls(*given), wilcoxon_calls(*given)
    found = f"up: {', '.join(ours.index[ours > 0])}; down: {', '.join(ours.index[ours < 0])}"
    yield Row("T cells near tumour in the breast strip", found, f"Wilcoxon: {len(peer)} genes")


@cache
def donors(group: str, n_donors: int, n_cells: int) -> tuple[dict[str, cw.questions.Summary], pd.DataFrame]:
    seed = list(GROUPS).index(group) + 10
    sections, sheet = simulate_groups(simulate_atlas(), {group: GROUPS[group]}, n_donors, n_cells, seed=seed)
    return {name: cw.questions.summarise(section) for name, section in sections.items()}, sheet


def drawn_comparisons(
    case: str, size: int, n_cohorts: int, n_donors: int = 80, n_cells: int = 1500
) -> Iterator[cw.questions.GroupTests]:
    """Cohorts of `size` donors of the group `case` against as many others, of the plain group."""
    rng = np.random.default_rng(size)
    (of_cases, cases), (of_controls, controls) = donors(case, n_donors, n_cells), donors("plain", n_donors, n_cells)
    for _ in range(n_cohorts):
        chosen = rng.permutation(n_donors)
        parts = [
            sheet[sheet["donor"].isin(sheet["donor"].unique()[places])].assign(group=name)
            for sheet, name, places in ((cases, "case", chosen[:size]), (controls, "control", chosen[-size:]))
        ]
        sheet = pd.concat(parts)
        sections = {name: (of_cases | of_controls)[name] for name in sheet["sample"]}
        yield cw.compare_groups(sections, sheet, column="group", case="case", control="control")


def share_below(cohorts: list[cw.questions.GroupTests], kind: str) -> float:
    return float((pd.concat([getattr(tests, kind)["p_value"] for tests in cohorts]).dropna() < 0.05).mean())


def groups(n_cohorts: int = 150) -> Iterator[Row]:
    for size in (3, 5, 10):
        cohorts = list(drawn_comparisons("plain", size, n_cohorts))
        for kind in KINDS:
            share = share_below(cohorts, kind)
            yield Row(
                f"Null, {size} against {size}: p < 0.05, {kind}", f"{share:.1%}", "", "3% to 7%", 0.03 <= share <= 0.07
            )
    any_gene = np.mean([(t.expression["fdr"] <= 0.05).any() for t in drawn_comparisons("other neighbours", 5, 50)])
    yield Row(
        "Only the neighbours differ, 5 against 5: cohorts with any gene", f"{any_gene:.0%}", "", "10%", any_gene <= 0.1
    )
    for group in ("four genes", "ten genes"):
        tests = planted_tests(group, 50)
        called = tests["fdr"] <= 0.05
        power, alone = called[tests["planted"]].mean(), (tests.query("planted")["p_value"] < 0.05).mean()
        found = f"{power:.0%} found ({alone:.0%} at p < 0.05), {1 - tests['planted'][called].mean():.1%} of calls false"
        yield Row(f"A twofold change in {group}, 5 against 5", found, "", "80%", power >= 0.8)


def planted_tests(group: str, n_cohorts: int, **sizes: int) -> pd.DataFrame:
    """The tests of expression, 5 against 5, with whether each gene was `planted`."""
    tests = pd.concat([each.expression for each in drawn_comparisons(group, 5, n_cohorts, **sizes)], ignore_index=True)
    genes = pd.MultiIndex.from_frame(tests[["cell_type", "gene"]])
    return tests.assign(planted=genes.isin(list(GROUPS[group].expression)))


STUDIES = {"responses": responses, "strip": strip, "groups": groups}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cw.CellwakeWarning)
    for study in sys.argv[1:] or STUDIES:
        for row in STUDIES[study]():
            print(*vars(row).values(), sep=" | ", flush=True)
