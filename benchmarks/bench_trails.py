"""T-cell trails. R is not run: its figures were measured once, on a like machine with 2 cores."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cellwake as cw
from benchmarks.harness import BASELINE, DATA, Row, python_of, time_call
from benchmarks.studies import time_cellwake
from cellwake.simulate.atlas import simulate_atlas
from cellwake.simulate.slides import plant_trail, simulate_slide
from cellwake.simulate.space_ranger import write_visium_hd
from cellwake.trails.differential import node_expression

SLIDE = DATA / "trails" / "breast_cytassist"
_LEAST_GAIN = 3.9  # 8b437d6 took 2.7 s where 75 times R's speed is 0.69 s
_TIMING = """
import statistics, sys, timeit, cellwake as cw
slide = cw.read(sys.argv[1], "visium")
print(statistics.median(timeit.repeat(lambda: cw.find_trails(slide), number=1, repeat=6)[1:]))"""


def measure() -> Iterator[Row]:
    for job, prepare, r_seconds, least in (
        ("`cw.find_trails`, 709 real spots × 18,085 genes, the whole call", prepare_search, 52, 75),
        ("Gene means of 5,000 control sets, the same slide", prepare_control_means, 400, 1000),
    ):
        ours = time_call(prepare)
        ratio = r_seconds / ours.seconds
        yield Row(job, ours, f"R ReMiTT, stated: {r_seconds} s ({ratio:,.0f}×)", f"{least:,}×", ratio >= least)
    if BASELINE:
        now, before = (time_find_trails(tree) for tree in (None, BASELINE))
        job, peer = "`cw.find_trails` again, beside 8b437d6", f"{before:.3g} s ({before / now:.1f}×)"
        yield Row(job, f"{now:.3g} s", peer, f"{_LEAST_GAIN}×", before / now >= _LEAST_GAIN)
    ours = time_call(prepare_analyses, repeats=0)
    job = "All trail analyses, 5,041 spots × 4,000 genes, all 999 permutations"
    yield Row(job, ours, "R ReMiTT, extrapolated: 1,170 s for 3,455 spots' candidates", "60 s", ours.seconds <= 60)
    with TemporaryDirectory() as scratch:
        ours = time_cellwake(write_hd_study(Path(scratch)), "run")
    job = "Visium HD, 501,264 bins × 300 genes, from files to SQL, all 999 permutations"
    yield Row(job, ours, "", "300 s, 6 GB", ours.seconds <= 300 and ours.peak_gb <= 6)


def prepare_search() -> Callable[[], cw.trails.Trails]:
    """With clustering, normalising and the p-values, none of which is in R's figure."""
    slide = cw.read(SLIDE, "visium")
    return lambda: cw.find_trails(slide)


def time_find_trails(tree: Path | None) -> float:
    return float(subprocess.check_output([*map(str, python_of(tree)), "-c", _TIMING, SLIDE]))


def prepare_control_means() -> Callable[[], object]:
    found = prepare_search()()
    counts = found.nodes.members.X[:, found.nodes.members.var["tested"].to_numpy()]
    return lambda: np.vstack([*cw.trails.draw_controls(found).means(node_expression(found.nodes, counts))])


def prepare_analyses() -> Callable[[], object]:
    # The planted trail is significant, so the permutations cannot stop early.
    slide = plant_trail(simulate_slide(simulate_atlas(4000), 71, 71), gain=8)
    rng = np.random.default_rng(0)
    gene_sets = {f"set {number}": rng.choice(slide.var_names, 100) for number in range(5000)}

    def analyse() -> object:
        found = cw.find_trails(slide)
        assert found.permutations == 999
        controls = cw.trails.draw_controls(found)
        pathways = cw.trails.enrich(cw.trails.compare_genes(found, controls), gene_sets)
        return pathways, cw.trails.fit_trends(found, controls), cw.trails.receptor_sharing(found, controls)

    return analyse


def write_hd_study(root: Path) -> Path:
    slide = simulate_slide(simulate_atlas(300), 708, 708, platform="visium_hd")
    write_visium_hd(plant_trail(slide, gain=2, steps=8), root / "HD")
    (root / "samples.csv").write_text("sample,panel,platform,path\nHD,hd,visium_hd,HD\n")
    (root / "cellwake.yaml").write_text("{}\n")
    return root
