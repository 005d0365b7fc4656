"""How often the trail tests cry wolf, and how often they find what was planted.

Slides are small and tests take 99 permutations, for which p ≤ 0.05 is still exact; this takes 20 CPU-minutes.
For some of the rows: `python -m benchmarks.bench_trails_accuracy spots bins cells real trends cohort power`.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse, stats

import cellwake as cw
from benchmarks.harness import DATA, Row
from cellwake.numerics.counts import cell_sums
from cellwake.simulate.atlas import simulate_atlas, simulate_reference
from cellwake.simulate.slides import plant_trail, simulate_slide, vary_smoothly
from cellwake.simulate.tissue import simulate_section
from cellwake.trails.genes import Symbols
from cellwake.trails.settings import EXHAUSTION_GENES, NodeSettings, TrendSettings
from cellwake.trails.trends import calibrated_trends

SLIDE = DATA / "trails" / "breast_cytassist"
QUICK = {"permutations": 99}
_DESCRIBED = 20


def measure() -> Iterator[Row]:
    for rows in STUDIES.values():
        yield from rows()


def simulated_slide(seed: int, **options: object) -> AnnData:
    slide = simulate_slide(simulate_atlas(), seed=seed, **options)
    slide.obs["region"] = pd.qcut(slide.obs["tumour_share"], 3, labels=False)  # spares the clustering
    return slide


def simulated_cells(seed: int) -> AnnData:
    """With spillover, typed by RCTD and purified by SPLIT."""
    atlas = simulate_atlas(n_types=4)
    cells = vary_smoothly(simulate_section(atlas, 6400, seed=seed), seed)
    return cw.split_counts(cells, cw.fit_rctd(cells, simulate_reference(atlas), labels="cell_type"))


@cache
def real_slide() -> AnnData:
    slide = cw.read(SLIDE, "visium")
    slide.obs["region"] = pd.read_csv(SLIDE / "expected" / "spots.csv", index_col=0)["cluster"]
    return slide


@cache
def real_expectation() -> pd.Series:
    return cw.trails.t_cell_nodes(real_slide(), clusters="region").members.obs["expected_exhaustion"]


def real_slide_without_trails(seed: int) -> AnnData:
    """Its exhaustion counts are drawn anew; every other gene keeps its real pattern."""
    slide, rng = real_slide(), np.random.default_rng(seed)
    replaced = Symbols(slide.var).listed(EXHAUSTION_GENES)
    means = np.outer(real_expectation().reindex(slide.obs_names, fill_value=1), [1 / replaced.sum()] * replaced.sum())
    drawn = sparse.csr_matrix(rng.poisson(means * rng.gamma(10, 1 / 10, (len(means), 1))), dtype=np.float32)
    var = pd.concat([slide.var[~replaced], slide.var[replaced]])
    counts = sparse.hstack([slide.X[:, ~replaced], drawn], format="csr")
    return AnnData(counts, slide.obs, var, slide.uns, obsm=slide.obsm)


def find(section: AnnData, **settings: object) -> cw.trails.Trails:
    return cw.find_trails(section, clusters="region" if "region" in section.obs else None, **QUICK | settings)


def false_alarms(name: str, simulate: Callable[[int], AnnData], n_slides: int = 400) -> Iterator[Row]:
    ours, published = [], []
    for seed in range(n_slides):
        # The published comparisons are slow, and far enough from 5% to show on a few slides.
        described = seed < _DESCRIBED
        found = find(simulate(seed), seed=seed)
        controls = cw.trails.draw_controls(found, control_sets=5000 if described else 1, seed=seed)
        trends = calibrated_trends(found, controls, TrendSettings(**QUICK, seed=seed)).table
        genes = cw.trails.compare_genes(found, controls, **QUICK, seed=seed)
        # A slide without any trail cannot have a false trend or gene, and would flatter those tests.
        tested = [np.nan if found.reason else table["significant"].any() for table in (trends, genes)]
        ours.append([found.trails["significant"].any(), *tested])
        if described:
            rising = cw.trails.fit_trends(found, controls, **QUICK).table["descriptive_adjusted_p"] < 0.05
            changed = genes["descriptive_change"] != "none"
            published.append([found.trails["selected"].any(), rising.any(), changed.any()])
    for test, alarms, others in zip(("trail", "trend", "gene"), np.array(ours).T, np.sum(published, 0), strict=True):
        yield _alarm_row(f"{test}: {name}", alarms, f"as published: {others} of {len(published)}")


def false_trends_of_real_genes(n_slides: int = 400) -> Iterator[Row]:
    """Redrawing the trails leaves each gene's pattern as it is. Other genes on each slide vary that too."""
    slide, alarms = real_slide(), []
    is_common = slide.X.getnnz(axis=0) > 0.3 * slide.n_obs
    common = slide.var_names[is_common & ~Symbols(slide.var).listed(EXHAUSTION_GENES)]
    for seed in range(n_slides):
        found = find(real_slide_without_trails(seed), seed=seed)
        if not found.reason:
            controls, usual = cw.trails.draw_controls(found, control_sets=1), TrendSettings(**QUICK, seed=seed)
            drawn = np.random.default_rng(seed).choice(common, len(usual.trend_sets), replace=False)
            other = TrendSettings(**QUICK, seed=seed, trend_sets={gene: [gene] for gene in drawn})
            alarms.append([calibrated_trends(found, controls, s).table["significant"].any() for s in (usual, other)])
    for sets, column in zip(("the default sets", "random genes"), np.array(alarms).T, strict=True):
        yield _alarm_row(f"trend: the real slide, {sets}", column)


def trends_across_slides(n_slides: int = 40, n_cohorts: int = 60) -> Iterator[Row]:
    """CXCL16 rises threefold from the start of every trail to its end; the other sets are left as they are."""
    tables, rng = [], np.random.default_rng(0)
    for seed in range(n_slides):
        found = find(plant_trail(simulated_slide(seed, rows=24, columns=24), gain=6, seed=seed), seed=seed)
        if not found.reason:
            nodes, chains = found.chains()
            members, is_gene = nodes.members, nodes.members.var_names == "CXCL16"
            progress = pd.Series(chains.positions / (chains.lengths - 1)[chains.owners]).groupby(chains.nodes).mean()
            counts = cell_sums(members.X, is_gene)[0]
            gained = rng.poisson(2 * counts * progress.reindex(range(len(counts)), fill_value=0))
            members.X = members.X + sparse.csr_matrix(np.outer(gained, is_gene), dtype=np.float32)
            controls = cw.trails.draw_controls(found, control_sets=1)
            trends = calibrated_trends(found, controls, TrendSettings(**QUICK, seed=seed))
            tables.append(trends.table.assign(slope=np.nan))  # the mixed models are slow, and not tested
    alone = pd.concat(tables).query("gene_set == 'CXCL16'")["significant"].mean()
    yield Row("A threefold rise along trails, one slide", f"{alone:.0%} of {len(tables)} found")
    for size in (3, 6):
        drawn = ({str(n): tables[n] for n in rng.choice(len(tables), size, replace=False)} for _ in range(n_cohorts))
        tests = pd.concat(map(cw.trails.cohort_trends, drawn))
        is_planted = tests["gene_set"] == "CXCL16"
        found_in, by_chance = (tests["fdr"][is_planted] <= 0.05).mean(), (tests["p_value"][~is_planted] < 0.05).mean()
        yield Row(f"The same, {size} slides", f"{found_in:.0%} found; p < 0.05 for {by_chance:.1%} of the other sets")


def _alarm_row(name: str, alarms: np.ndarray, peer: str = "") -> Row:
    count, at_risk = int(np.nansum(alarms)), int(np.isfinite(alarms).sum())
    consistent = stats.binomtest(count, at_risk, 0.05, "greater").pvalue > 0.05
    return Row(f"Any false {name}", f"{count} of {at_risk} ({count / at_risk:.1%})", peer, "5% or less", consistent)


def found_share(slides: Iterator[AnnData], **settings: object) -> tuple[str, float]:
    """How often a significant trail has three or more planted nodes; and how often the published method kept it."""
    outcomes = []
    for slide in slides:
        trails = find(slide, **settings).trails.query("significant")
        planted = set(slide.obs_names[slide.obs["planted_step"] >= 0])
        hits = trails["selected"][[len(planted.intersection(spots)) >= 3 for spots in trails["spots"]]]
        outcomes.append([len(hits) > 0, hits.any()])
    share, selected = np.mean(outcomes, axis=0)
    return f"{share:.1%} of {len(outcomes)} ({selected:.0%} among the published trails)", share


def power() -> Iterator[Row]:
    slide, used = real_slide(), NodeSettings()
    needed = Symbols(slide.var).listed(used.t_cell_genes + used.exhaustion_genes + used.state_genes + used.tumour_genes)
    # The genes that play no part are summed into one, which changes nothing and saves time.
    rest = sparse.csr_matrix(cell_sums(slide.X, ~needed)[0][:, None], dtype=np.float32)
    var = pd.DataFrame(index=[*slide.var_names[needed], "rest"])
    small = AnnData(sparse.hstack([slide.X[:, needed], rest], "csr"), slide.obs, var, slide.uns, obsm=slide.obsm)
    for gain, n_slides in ((4, 200), (2, 50)):
        text, share = found_share(plant_trail(small, gain, seed=2000 + n) for n in range(n_slides))
        target = ("80% or more", share >= 0.8) if gain == 4 else ()
        yield Row(f"Planted on the real slide: 7 spots, {gain} counts per step", text, "", *target)
    bins = (plant_trail(_BINS(seed, rows=100, columns=100), 1, 7, seed=seed) for seed in range(20))
    yield Row("Planted among HD bins: 700 µm, 1 count per bin and 100 µm", found_share(bins)[0])
    cells = map(simulated_cells, range(20))
    planted = (plant_trail(each, 4, among=(each.obs["first_type"] == "T cell").to_numpy()) for each in cells)
    yield Row("Planted among single cells: 600 µm, 4 counts per cell and 100 µm", found_share(planted)[0])


_BINS = partial(simulated_slide, rows=64, columns=64, platform="visium_hd", t_cell_counts=0.3)
STUDIES = {
    "spots": partial(false_alarms, "576 simulated spots", partial(simulated_slide, rows=24, columns=24)),
    "bins": partial(false_alarms, "4,096 simulated HD bins", _BINS),
    "cells": partial(false_alarms, "6,400 simulated cells", simulated_cells),
    "real": partial(false_alarms, "the real slide, exhaustion drawn anew", real_slide_without_trails, 100),
    "trends": false_trends_of_real_genes,
    "cohort": trends_across_slides,
    "power": power,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cw.CellwakeWarning)
    for study in sys.argv[1:] or STUDIES:
        for row in STUDIES[study]():
            print(*vars(row).values(), sep=" | ", flush=True)
