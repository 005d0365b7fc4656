"""Do the cells of a type carry the markers of the types next to them? The tests of Bilous et al. 2026."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.stats import false_discovery_control, hypergeom

from cellwake.contracts.sections import centroids
from cellwake.errors import name_some, warn
from cellwake.evaluation import regression
from cellwake.evaluation.gsea import prerank
from cellwake.evaluation.patches import Patches
from cellwake.evaluation.pooling import stacked
from cellwake.evaluation.settings import SpecificitySettings
from cellwake.numerics.counts import as_counts
from cellwake.numerics.expression import log_normalise
from cellwake.numerics.names import name_keys
from cellwake.numerics.ranksum import groups_against_rest, rank_sum_tests
from cellwake.parallel import available_threads, blas_threads, map_ranges

SOURCE_MARKERS = "source markers"
"""The name of the gene set that GSEA always tests."""
MAX_FDR = 0.05
_PAIR = ["target_type", "source_type"]
_PAIR_COLUMNS = [
    *(*_PAIR, "proximal_cells", "distal_cells", "score", "chance_score", "p_value"),
    *("markers_raised", "genes_raised", "cv_precision", "cv_p_value"),
]
_GENE_COLUMNS = [*_PAIR, "gene", "is_marker", "coefficient", "z", "log2_fold_change", "p_value", "fdr"]
_GSEA_COLUMNS = [*_PAIR, "gene_set", "genes", "nes", "p_value", "fdr", "leading_genes"]


class Specificity(NamedTuple):
    contamination: pd.DataFrame
    proximity_genes: pd.DataFrame
    proximity_gsea: pd.DataFrame


class _Target(NamedTuple):
    name: str
    rows: np.ndarray
    sources: list[str]
    proximal: np.ndarray
    """Its cells × sources."""
    draw_order: np.ndarray


def proximal_to(xy: np.ndarray, sources: np.ndarray, radius_um: float) -> np.ndarray:
    """Mask of the points that have one of `sources` within the radius, inclusive."""
    tree = cKDTree(sources, balanced_tree=False)
    distances, _ = tree.query(xy, distance_upper_bound=radius_um * (1 + 1e-9), workers=available_threads())
    return distances <= radius_um


class SpecificityTests:
    """Markers and proximity, fixed on the raw counts."""

    def __init__(
        self,
        cells: AnnData,
        labels: pd.Series,
        patches: Patches | None,
        settings: SpecificitySettings,
        malignant: Collection[str] = (),
        gene_sets: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """Without `patches`, as for a subsample of a section, no pair of types is tested."""
        self._settings, self._genes, self._xy = settings, cells.var_names, centroids(cells)
        sizes, codes = labels.value_counts(sort=False), labels.cat.codes.to_numpy()
        self.markers = self._find_markers(cells, labels, sizes.index[sizes >= settings.min_cells])
        """Per type with enough cells, the mask of its markers."""
        rows = {name: np.flatnonzero(codes == sizes.index.get_loc(name)) for name in self.markers if patches}
        near = {name: proximal_to(self._xy, patches.xy_of(name), settings.radius_um) for name in rows if patches}
        keys = name_keys(cells.obs_names, settings.seed)
        self._targets = []
        for name, its in rows.items():
            masks = {source: mask[its] for source, mask in near.items() if source != name}
            masks = {source: mask for source, mask in masks.items() if _smaller_class(mask) >= settings.min_cells}
            if masks:
                proximal = np.column_stack(list(masks.values()))
                self._targets.append(_Target(name, its, list(masks), proximal, np.argsort(keys[its])))

        self._gene_sets = dict(gene_sets or {})
        if gene_sets and not any(self._genes.isin(genes).any() for genes in gene_sets.values()):
            warn(f"No gene set holds any of the section's genes ({name_some(self._genes)}).")
        usual = [name for name in malignant if name in sizes.index] or list(sizes.nlargest(1).index)
        self._gsea_sources = usual if settings.gsea.sources is None else settings.gsea.sources
        if unknown := [name for name in self._gsea_sources if name not in sizes.index]:
            message = f"Gene sets are not tested next to {name_some(unknown)}: no cell is of that type."
            warn(f"{message} The types: {name_some(sizes.index, 50)}.")

    @blas_threads(1)
    def test(self, counts: sparse.csr_matrix) -> Specificity:
        """All pairs of types, on counts of the raw cells and genes."""
        expression = log_normalise(counts, None)
        pairs, genes, enriched = [], defaultdict(list), []
        for target in self._targets:
            for pair, by_gene in self._test_target(target, expression[target.rows]):
                if pair["source_type"] in self._gsea_sources:
                    sets = self._gene_sets | {SOURCE_MARKERS: self._genes[by_gene["is_marker"]]}
                    ranking = pd.Series(by_gene["log2_fold_change"], self._genes)
                    named = {name: pair[name] for name in _PAIR}
                    enriched.append(prerank(ranking, sets, self._settings.gsea).assign(**named))
                shown = self._stands_out(by_gene)
                for name in _GENE_COLUMNS:
                    genes[name].append(by_gene[name][shown] if name in by_gene else np.full(shown.sum(), pair[name]))
                pairs.append(pair)
        return Specificity(
            pd.DataFrame(pairs, columns=_PAIR_COLUMNS),
            pd.DataFrame({name: np.concatenate(parts) for name, parts in genes.items()}, columns=_GENE_COLUMNS),
            stacked(enriched, _GSEA_COLUMNS),
        )

    def _find_markers(self, cells: AnnData, labels: pd.Series, types: pd.Index) -> dict[str, np.ndarray]:
        if len(types) < 2:
            return {}
        tests = groups_against_rest(log_normalise(as_counts(cells.X), None), labels.array, self._genes)
        return {name: self._is_top(rows["z"].to_numpy()) for name, rows in tests.groupby("group") if name in types}

    def _test_target(self, target: _Target, expression: sparse.csr_matrix) -> Iterator[tuple[dict, dict]]:
        tests = rank_sum_tests(expression, target.proximal)
        tests["fdr"] = false_discovery_control(tests["p_value"], axis=1)
        n_genes, n_top = len(self._genes), min(self._settings.n_markers, len(self._genes))
        for place, (weights, validation) in enumerate(self._regress(target, expression)):
            source, proximal = target.sources[place], target.proximal[:, place]
            by_gene = {name: tests[name][place] for name in ("z", "log2_fold_change", "p_value", "fdr")}
            by_gene |= {"gene": self._genes.to_numpy(), "is_marker": self.markers[source], "coefficient": weights}
            raised = (by_gene["fdr"] < MAX_FDR) & (by_gene["z"] > 0)
            pair = {
                "target_type": target.name,
                "source_type": source,
                "proximal_cells": proximal.sum(),
                "distal_cells": (~proximal).sum(),
                "markers_raised": (raised & self.markers[source]).sum(),
                "genes_raised": raised.sum(),
                **validation,
            }
            if not np.isnan(weights).all():
                score = (self._is_top(weights) & self.markers[source]).sum()
                p_value = hypergeom.sf(score - 1, n_genes, n_top, n_top)
                pair |= {"score": score, "chance_score": n_top**2 / n_genes, "p_value": p_value}
            yield pair, by_gene

    def _regress(self, target: _Target, expression: sparse.csr_matrix) -> list[tuple[np.ndarray, dict[str, float]]]:
        """Per source, the coefficients, which are NaN where a class is too small; and any cross-validation."""
        settings = self._settings
        shared = regression.z_scored(expression) if len(target.rows) <= settings.max_regression_cells else None

        def fit(place: int, _: int) -> tuple[np.ndarray, dict[str, float]]:
            design, proximal, rows = shared, target.proximal[:, place], target.rows
            if _smaller_class(proximal) < settings.min_regression_cells:
                return np.full(len(self._genes), np.nan), {}
            if design is None:
                drawn = regression.capped(proximal, target.draw_order, settings.max_regression_cells // 2)
                design, proximal, rows = regression.z_scored(expression[drawn]), proximal[drawn], rows[drawn]
            validation = {}
            if settings.cross_validate:
                found = regression.cross_validated_precision(design, proximal, self._xy[rows], settings.seed)
                validation = dict(zip(("cv_precision", "cv_p_value"), found, strict=True))
            return regression.coefficients(design, proximal), validation

        return map_ranges(fit, len(target.sources), 1)

    def _is_top(self, values: np.ndarray) -> np.ndarray:
        top = np.zeros(len(values), bool)
        top[np.argsort(-values, kind="stable")[: self._settings.n_markers]] = True
        return top

    def _stands_out(self, by_gene: dict[str, np.ndarray]) -> np.ndarray:
        weighty = self._is_top(by_gene["coefficient"]) & ~np.isnan(by_gene["coefficient"])
        return by_gene["is_marker"] | weighty | (by_gene["fdr"] < MAX_FDR) | self._settings.all_genes


def _smaller_class(proximal: np.ndarray) -> int:
    return min(proximal.sum(), (~proximal).sum())
