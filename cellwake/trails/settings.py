"""Settings of T-cell trails, grouped by the step that reads them."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from cellwake.settings import Settings

Kind = Literal["spots", "bins", "cells"]
Genes = Annotated[tuple[str, ...], Field(min_length=1)]

T_CELL_GENES = ("CD3D", "CD3E", "CD3G", "CD4", "CD8A", "CD8B", "CD8B2")
EXHAUSTION_GENES = ("PDCD1", "LAG3", "HAVCR2", "TIGIT", "CTLA4", "ENTPD1", "TOX")
_STATE_GENES = (
    *("CCR7", "SELL", "TCF7", "LEF1", "IL7R", "LTB", "CD27", "CD28", "KLF2", "S1PR1", "GPR183"),  # naive, memory
    *("GZMA", "GZMB", "GZMH", "GZMK", "PRF1", "GNLY", "NKG7", "IFNG", "CST7", "CTSW", "KLRG1", "KLRD1"),  # effector
    *("CCL4", "CCL5", "CX3CR1", "CXCR3", "CXCR4", "EOMES", "TBX21", "FGFBP2"),
    *("CD69", "ITGAE", "ITGA1", "ZNF683", "CXCR6", "RUNX3", "KLRB1"),  # resident
    *("FOXP3", "IL2RA", "IKZF2", "CCR8", "ICOS", "TNFRSF4", "TNFRSF9", "TNFRSF18", "BATF"),  # regulatory, activated
    *("CXCL13", "LAYN", "CD38", "PRDM1", "CD2", "CD7", "CD52", "LCK", "TRAC", "TRBC2"),
)
_TUMOUR_GENES = (
    *("EPCAM", "KRT5", "KRT7", "KRT8", "KRT17", "KRT18", "KRT19", "MUC1", "CDH1", "CEACAM5"),  # carcinoma
    *("MLANA", "PMEL", "SOX10", "MKI67", "TOP2A"),  # melanoma, proliferation
)
_TREND_SETS = {
    "CXCL9_10_11": ("CXCL9", "CXCL10", "CXCL11"),
    "CCL4_5": ("CCL4", "CCL5"),
    "CXCL16": ("CXCL16",),
    "CXCR3": ("CXCR3",),
    "CXCR6": ("CXCR6",),
    "CCR5": ("CCR5",),
    "macrophage": ("CD68", "CD163", "CD80", "CD14"),
}


class _Seeded(Settings):
    seed: NonNegativeInt = 0
    """Decides the clustering, the permutations and the control sets."""


class _Tested(_Seeded):
    permutations: int = Field(default=999, ge=19, le=100_000)
    """Draws from the null of each calibrated test. The smallest p-value is 1 / (permutations + 1)."""
    alpha: float = Field(default=0.05, gt=0, lt=1)
    """A trail, trend or gene is significant up to this p-value, adjusted for all others on its slide."""


class NodeSettings(_Seeded):
    """Which spots hold T cells, and how they are scored. Symbols match in any letter case."""

    t_cell_genes: Genes = T_CELL_GENES
    """Their summed counts measure T-cell content. Those that the section lacks are reported."""
    exhaustion_genes: Genes = EXHAUSTION_GENES
    """Their summed counts, less what T-cell content explains, are the exhaustion score."""
    state_genes: tuple[str, ...] = _STATE_GENES
    """Markers of T-cell states. Those that follow T-cell content on the slide become stage genes."""
    tumour_genes: tuple[str, ...] = _TUMOUR_GENES
    """Stage genes are chosen within the three clusters that are highest in these."""
    min_t_cell_counts: PositiveInt | None = None
    """Fewest T-cell counts of a T-cell spot. Default: 5 for Visium, 1 for Visium HD."""
    min_bin_counts: PositiveInt = 50
    """Fewest counts of a 16 µm bin of Visium HD."""
    pool_radius_um: float | None = Field(default=None, gt=0, le=250)
    """Radius within which bins or cells are pooled into a node. Default: 120 for bins, 50 for cells."""
    t_cell_types: Genes | None = None
    """The labels of T cells on a single-cell section. Default: those that name T cells or a subset of them."""


class SearchSettings(_Tested):
    """The search for trails, and their test."""

    tube_radius_um: PositiveFloat | None = None
    """Radius of the line search. Default: the 0.5% quantile of distances between nodes, and at least one pitch."""
    max_candidates: PositiveInt = 500_000
    """A slide with more candidates than this is recorded as not applicable."""


class ControlSettings(_Seeded):
    """Which trails are analysed, and their matched controls."""

    analyse: Literal["all", "significant"] = "all"
    """The trails on which trends and genes are computed: all, as published, or the significant ones."""
    max_analysed: PositiveInt = 500
    """Most trails analysed. Beyond that, those with the strongest gradient are taken."""
    control_sets: int = Field(default=5000, ge=1, le=100_000)
    """How many sets of matched control chains are drawn."""


class TrendSettings(_Tested):
    """Expression along trails."""

    trend_sets: dict[str, Genes] = _TREND_SETS
    """Named sets of genes, each summed and followed from the start of a trail to its end."""


class GeneSettings(_Tested):
    """Expression on trails against expression elsewhere."""

    min_fold_change: float | None = Field(default=None, ge=1)
    """Fold change over the controls beyond which a gene is up or down. Default: 1.2, and 1.5 for Visium HD."""


class TrailSettings(GeneSettings, TrendSettings, ControlSettings, SearchSettings, NodeSettings):
    """T-cell trails, and what is computed on them."""

    single_cells: bool = False
    """Also find trails on single-cell sections, from corrected counts. Experimental."""
    tumour_spots: dict[str, str] = Field(default_factory=dict)
    """By sample, a CSV file whose first column lists its tumour spots, in place of `tumour_genes`."""
    gene_sets: str | None = None
    """A GMT file. With one, the genes that are up on trails are tested for enrichment."""
    atlas: str | None = None
    """A single-cell atlas of T cells, in any format of a reference. With one, trails get a phenotype."""
    atlas_labels: str | None = None
    """The atlas's column of clusters. Without one, the atlas is clustered."""

    def only[Group: Settings](self, group: type[Group]) -> Group:
        return group(**self.model_dump(include=set(group.model_fields)))
