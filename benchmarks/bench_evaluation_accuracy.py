"""The contamination metrics against planted spillover: chance without it, a rise with it, a fall after correction."""

from collections.abc import Iterator

import pandas as pd

import cellwake as cw
from benchmarks.harness import Row
from cellwake.simulate.atlas import simulate_atlas, simulate_reference
from cellwake.simulate.tissue import simulate_section

LEAKS = (0, 0.02, 0.05, 0.1, 0.2, 0.3)
SEEDS = range(4)
N_CELLS, N_GENES = 6000, 313
CHANCE = {"contamination_score": 20 * 20 / N_GENES, "markers_raised": 0, "leaked_share": 0}


def measure() -> Iterator[Row]:
    scored = {(leak, seed): _score(leak, seed) for leak in LEAKS for seed in SEEDS}
    scores = pd.concat([each.method_scores.assign(leak=leak) for (leak, _), each in scored.items()])
    means = scores[scores["cell_type"].isna()].groupby(["metric", "correction", "leak"])["value"].mean().unstack()
    for metric, chance in CHANCE.items():
        raw = means.loc[metric, "raw"]
        yield Row(f"{metric}, raw, at leaks of {LEAKS}", _listed(raw), f"chance: {chance:.3g}", "rises", _rises(raw))
        for name in means.loc[metric].index.drop("raw"):
            corrected = means.loc[metric, name]
            yield Row(f"{metric}, {name}", _listed(corrected), "", "below raw", (corrected < raw).iloc[-2:].all())

    enriched = pd.concat([each.proximity_gsea.assign(leak=leak) for (leak, _), each in scored.items()])
    for name, nes in enriched.pivot_table("nes", "correction", "leak").iterrows():
        yield Row(f"GSEA's NES of the source's markers, {name}", _listed(nes))

    clean = [each for (leak, _), each in scored.items() if not leak]
    for table in ("contamination", "proximity_gsea"):
        p_values = pd.concat([getattr(each, table).query("correction == 'raw'")["p_value"] for each in clean]).dropna()
        share = (p_values <= 0.05).mean()
        limit = 0.05 + 2 * (0.05 * 0.95 / len(p_values)) ** 0.5
        job = f"{table} without spillover: p ≤ 0.05 among {len(p_values)} pairs"
        yield Row(job, f"{share:.1%}", "", "5%, within 2 standard errors", share <= limit)


def _score(leak: float, seed: int) -> cw.evaluation.Scores:
    atlas = simulate_atlas(N_GENES, seed=seed)
    cells = simulate_section(atlas, N_CELLS, leak=leak, seed=seed)
    fit = cw.fit_rctd(cells, simulate_reference(atlas), labels="cell_type", classes="cell_class")
    truth = cells.copy()
    truth.X = cells.layers["clean"]
    corrections = [
        *cw.evaluation.split_corrections(cells, fit, ["split"]),
        cw.evaluation.Correction("unmixed", cw.unmix_counts(cells, fit)),
        cw.evaluation.Correction("truth", truth),
    ]
    return cw.evaluation.score_corrections(cells, corrections, labels=cw.evaluation.scoring_labels(cells, fit.calls))


def _rises(values: pd.Series) -> bool:
    return values.is_monotonic_increasing and values.iloc[-1] > values.iloc[0]


def _listed(values: pd.Series) -> str:
    return ", ".join(f"{value:.3g}" for value in values)
