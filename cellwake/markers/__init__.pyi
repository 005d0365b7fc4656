# Written by `make docs` from the functions and their settings. Edit those.

from anndata import AnnData
from cellwake.markers.transfer import Transfer
from collections.abc import Collection
from collections.abc import Mapping
from pandas import DataFrame
from typing import Any
from typing import Literal

from cellwake.markers.model import Model as Model
from cellwake.markers.panel import Panel as Panel
from cellwake.markers.cell_types import Panels as Panels
from cellwake.markers.cuts import Roc as Roc
from cellwake.markers.statistics import class_statistics as class_statistics
from cellwake.markers.cells import expression_table as expression_table
from cellwake.markers.model import fit_model as fit_model
from cellwake.markers.rank import holding as holding
from cellwake.markers.statistics import marker_statistics as marker_statistics
from cellwake.markers.rank import markers_of as markers_of
from . import plots as plots
from cellwake.markers.signature import random_set_scores as random_set_scores
from cellwake.markers.read import read_table as read_table
from cellwake.markers.recommend import recommend_panels as recommend_panels
from cellwake.markers.rank import signal_threshold as signal_threshold
from cellwake.markers.signature import signature_score as signature_score

def candidate_signature(
    cells: AnnData,
    is_case: Any,
    *,
    layer: str | None = None,
    n_candidates: int = 30,
    n_negative: int = 0,
    min_share: float = 0.1,
    min_log2_fold_change: float = 0.25,
) -> DataFrame:
    """Find the genes that set the cases apart, by Seurat 4's rules.

    log2 fold change = log2(1 + mean of (e^x − 1) over the cases) − the same over the controls.

    Parameters
    ----------
    cells
        Counts of single cells.
    is_case
        True or false for each row.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Other Parameters
    ----------------
    n_candidates : int, default 30
        How many genes, by fold change.
    n_negative : int, default 0
        How many of the candidates are negative markers: the genes that the cases lack most.
    min_share : float, default 0.1
        A candidate is detected in at least this share of the cases or of the controls.
    min_log2_fold_change : float, default 0.25
        Least fold change of a candidate.

    Returns
    -------
    DataFrame
        A row per gene, strongest first. The `p_value`, of a Wilcoxon test with tie and continuity corrections, selects
        nothing; `p_adjusted` is Bonferroni's over all genes.
    """

def find_panel(
    data: Any,
    is_case: Any,
    *,
    groups: Any = None,
    layer: str | None = None,
    forced: Collection[str] = (),
    excluded: Collection[str] = (),
    negative: Collection[str] = (),
    threshold: float | Literal['per_marker'] | None = None,
    threshold_min_se: float = 0,
    threshold_min_sp: float = 0,
    max_size: int = 5,
    size: int | None = None,
    min_positive: int | Literal['search'] = 1,
    beta: float | None = None,
    min_se: float = 0,
    min_sp: float = 0,
    max_minutes: float = 30,
    n_candidates: int = 30,
    n_negative: int = 0,
    min_share: float = 0.1,
    min_log2_fold_change: float = 0.25,
    top: int = 100,
    find_negative: bool = True,
    folds: Literal[0] | int = 5,
    missing: Literal['impute', 'drop'] = 'impute',
    seed: int = 0,
) -> Panel:
    """Find the few markers that best tell one class from the rest, and judge them on held-out rows.

    The search and the fit of the winner's model are repeated in each fold. Unlike `rank_combinations`, it finds markers
    that are lower in the cases. To judge a list of your own, force it: `forced=genes, max_size=len(genes)`.

    Parameters
    ----------
    data
        Rows × markers; or AnnData of counts.
    is_case
        True or false for each row.
    groups
        Each row's sample or donor, or the column of `obs` that holds it. A group's rows are held out together.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Other Parameters
    ----------------
    forced : Collection[str], default ()
        Markers that every combination holds.
    excluded : Collection[str], default ()
        Markers that no combination holds.
    negative : Collection[str], default ()
        Markers that count when they are below the threshold, such as CD3D for NK cells.
    threshold : float | Literal['per_marker'] | None, default None
        The value from which a marker is positive. Default: the best cut of all markers' values
        together. `per_marker` gives each marker its own best cut.
    threshold_min_se : float, default 0
        Least sensitivity of an automatic threshold, in percent.
    threshold_min_sp : float, default 0
        Least specificity of an automatic threshold, in percent.
    max_size : int, default 5
        Most markers in a combination.
    size : int | None, default None
        Exactly this many markers, in place of `max_size`.
    min_positive : int | Literal['search'], default 1
        How many of a combination's markers must be positive; a single marker needs only itself.
        `search` gives each combination its best number.
    beta : float | None, default None
        Rank, and place the model's cutoff, by F-beta (1 for F1), which heeds how rare the cases are.
        Default: by the Youden index.
    min_se : float, default 0
        Least sensitivity of a ranked combination, in percent.
    min_sp : float, default 0
        Least specificity of a ranked combination, in percent.
    max_minutes : float, default 30
        A search is refused if it could take one core longer than about this.
    n_candidates : int, default 30
        How many genes, by fold change.
    n_negative : int, default 0
        How many of the candidates are negative markers: the genes that the cases lack most.
    min_share : float, default 0.1
        A candidate is detected in at least this share of the cases or of the controls.
    min_log2_fold_change : float, default 0.25
        Least fold change of a candidate.
    top : int, default 100
        How many of the best combinations are kept, besides the best of each size.
    find_negative : bool, default True
        Also find markers that are lower in the cases: any such column of a table; of cells, up to five
        genes whose fold change exceeds that of the best positive one.
    folds : Literal[0] | int, default 5
        Folds of the validation; 0 for none.
    missing : Literal['impute', 'drop'], default 'impute'
        What a model does with a row that lacks a value: use the marker's training median, or drop the
        row.
    seed : int, default 0
        Decides the folds, and which cells are drawn.

    Returns
    -------
    Panel
        The `ranking`, the winner's `model`, and its `figures` on training and held-out rows.
    """

def find_panels(
    cells: AnnData,
    labels: str = 'cell_type',
    *,
    groups: Any = None,
    layer: str | None = None,
    forced: Collection[str] = (),
    excluded: Collection[str] = (),
    negative: Collection[str] = (),
    threshold: float | Literal['per_marker'] | None = 'per_marker',
    threshold_min_se: float = 0,
    threshold_min_sp: float = 0,
    max_size: int = 5,
    size: int | None = None,
    min_positive: int | Literal['search'] = 'search',
    beta: float | None = 1,
    min_se: float = 0,
    min_sp: float = 0,
    max_minutes: float = 30,
    n_candidates: int = 30,
    n_negative: int = 0,
    min_share: float = 0.1,
    min_log2_fold_change: float = 0.25,
    top: int = 100,
    find_negative: bool = False,
    folds: Literal[0] | int = 5,
    missing: Literal['impute', 'drop'] = 'impute',
    seed: int = 0,
    preset: Literal['f1', 'combiroc'] = 'f1',
    min_cells: int = 20,
    max_cells: int = 20000,
    by_type: Mapping[str, Mapping[str, Any]] = {},
    max_optimism: float = 0.2,
) -> Panels:
    """Find a marker panel for each cell type, against all other labelled cells.

    Unlike `find_panel`, it ranks by F1 unless `preset` is combiroc.

    Parameters
    ----------
    cells
        Raw or corrected counts.
    labels
        The column of `obs` with the types. Unlabelled cells take no part.
    groups
        Each row's sample or donor, or the column of `obs` that holds it. A group's rows are held out together.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Other Parameters
    ----------------
    forced : Collection[str], default ()
        Markers that every combination holds.
    excluded : Collection[str], default ()
        Markers that no combination holds.
    negative : Collection[str], default ()
        Markers that count when they are below the threshold, such as CD3D for NK cells.
    threshold : float | Literal['per_marker'] | None, default 'per_marker'
        The value from which a gene is positive. `per_marker` gives each its own best cut, and null one
        cut for all.
    threshold_min_se : float, default 0
        Least sensitivity of an automatic threshold, in percent.
    threshold_min_sp : float, default 0
        Least specificity of an automatic threshold, in percent.
    max_size : int, default 5
        Most markers in a combination.
    size : int | None, default None
        Exactly this many markers, in place of `max_size`.
    min_positive : int | Literal['search'], default 'search'
        How many of a combination's genes must be positive; a single gene needs only itself. `search`
        gives each combination its best number.
    beta : float | None, default 1
        Rank, and place the model's cutoff, by F-beta, which heeds how rare a type is. Null: by the
        Youden index.
    min_se : float, default 0
        Least sensitivity of a ranked combination, in percent.
    min_sp : float, default 0
        Least specificity of a ranked combination, in percent.
    max_minutes : float, default 30
        A search is refused if it could take one core longer than about this.
    n_candidates : int, default 30
        How many genes, by fold change.
    n_negative : int, default 0
        How many of the candidates are negative markers: the genes that the cases lack most.
    min_share : float, default 0.1
        A candidate is detected in at least this share of the cases or of the controls.
    min_log2_fold_change : float, default 0.25
        Least fold change of a candidate.
    top : int, default 100
        How many of the best combinations are kept, besides the best of each size.
    find_negative : bool, default False
        Also take up to five genes that the type lacks, if their fold change exceeds that of its best
        gene.
    folds : Literal[0] | int, default 5
        Folds of the validation; 0 for none.
    missing : Literal['impute', 'drop'], default 'impute'
        What a model does with a row that lacks a value: use the marker's training median, or drop the
        row.
    seed : int, default 0
        Decides the folds, and which cells are drawn.
    preset : Literal['f1', 'combiroc'], default 'f1'
        `combiroc` is the paper's single-cell rule: the Youden index, one threshold for all genes, two
        positive genes. It stands in for those of `beta`, `threshold` and `min_positive` that are not
        given.
    min_cells : int, default 20
        Fewest cells of a type, and of all others together, for it to get a panel.
    max_cells : int, default 20000
        Most cases, and most controls, of a type. From more, this many are drawn at random.
    by_type : Mapping[str, Mapping[str, Any]], default {}
        Per cell type, further `forced`, `excluded` and `negative` genes, and `own_list`: genes to judge
        as one panel.
    max_optimism : float, default 0.2
        A warning is recorded where a panel's Youden index falls by more than this on held-out cells.

    Returns
    -------
    Panels
        The tables of all types together. `recommend_panels` makes a short one of them.
    """

def rank_combinations(
    table: Any,
    is_case: Any,
    threshold: float | str | None = None,
    max_size: int = 5,
    min_positive: int | str = 1,
    *,
    layer: str | None = None,
    forced: Collection[str] = (),
    excluded: Collection[str] = (),
    negative: Collection[str] = (),
    threshold_min_se: float = 0,
    threshold_min_sp: float = 0,
    size: int | None = None,
    beta: float | None = None,
    min_se: float = 0,
    min_sp: float = 0,
    max_minutes: float = 30,
    n_candidates: int = 30,
    n_negative: int = 0,
    min_share: float = 0.1,
    min_log2_fold_change: float = 0.25,
    top: int | None = None,
) -> DataFrame:
    """Rank every combination of up to `max_size` markers by how well it tells cases from controls.

    A marker is positive from `threshold` on, and a row when `min_positive` of a combination's markers are. The figures
    are of the rows that chose the winner, and flatter it. `find_panel` also gives held-out ones.

    Parameters
    ----------
    table
        Rows × markers; or AnnData of counts, whose candidate signature is searched.
    is_case
        True or false for each row.
    layer
        A layer of the AnnData, or "X". Whole numbers are counts, and other values are taken as log-normalised.

    Other Parameters
    ----------------
    forced : Collection[str], default ()
        Markers that every combination holds.
    excluded : Collection[str], default ()
        Markers that no combination holds.
    negative : Collection[str], default ()
        Markers that count when they are below the threshold, such as CD3D for NK cells.
    threshold : float | Literal['per_marker'] | None, default None
        The value from which a marker is positive. Default: the best cut of all markers' values
        together. `per_marker` gives each marker its own best cut.
    threshold_min_se : float, default 0
        Least sensitivity of an automatic threshold, in percent.
    threshold_min_sp : float, default 0
        Least specificity of an automatic threshold, in percent.
    max_size : int, default 5
        Most markers in a combination.
    size : int | None, default None
        Exactly this many markers, in place of `max_size`.
    min_positive : int | Literal['search'], default 1
        How many of a combination's markers must be positive; a single marker needs only itself.
        `search` gives each combination its best number.
    beta : float | None, default None
        Rank, and place the model's cutoff, by F-beta (1 for F1), which heeds how rare the cases are.
        Default: by the Youden index.
    min_se : float, default 0
        Least sensitivity of a ranked combination, in percent.
    min_sp : float, default 0
        Least specificity of a ranked combination, in percent.
    max_minutes : float, default 30
        A search is refused if it could take one core longer than about this.
    n_candidates : int, default 30
        How many genes, by fold change.
    n_negative : int, default 0
        How many of the candidates are negative markers: the genes that the cases lack most.
    min_share : float, default 0.1
        A candidate is detected in at least this share of the cases or of the controls.
    min_log2_fold_change : float, default 0.25
        Least fold change of a candidate.
    top : int | None, default None
        How many of the best combinations are kept. Default: all.

    Returns
    -------
    DataFrame
        A row per combination, best first: `markers` ("A+B"), combiroc's `number`, `size`, `min_positive`, `tp`, `fp`,
        `se` and `sp` in percent, `youden`, and with `beta`, `f_beta`. `attrs["thresholds"]` has each marker's
        threshold, in marker order. With `top`, only so many rows are ever held.
    """

def transfer_models(
    panels: Panels,
    reference: AnnData,
    cells: AnnData,
    *,
    reference_labels: str = 'cell_type',
    labels: str = 'cell_type',
    forced: Collection[str] = (),
    excluded: Collection[str] = (),
    negative: Collection[str] = (),
    threshold: float | Literal['per_marker'] | None = 'per_marker',
    threshold_min_se: float = 0,
    threshold_min_sp: float = 0,
    max_size: int = 5,
    size: int | None = None,
    min_positive: int | Literal['search'] = 'search',
    beta: float | None = 1,
    min_se: float = 0,
    min_sp: float = 0,
    max_minutes: float = 30,
    n_candidates: int = 30,
    n_negative: int = 0,
    min_share: float = 0.1,
    min_log2_fold_change: float = 0.25,
    top: int = 100,
    find_negative: bool = False,
    folds: Literal[0] | int = 5,
    missing: Literal['impute', 'drop'] = 'impute',
    seed: int = 0,
    preset: Literal['f1', 'combiroc'] = 'f1',
    min_cells: int = 20,
    max_cells: int = 20000,
    by_type: Mapping[str, Mapping[str, Any]] = {},
    max_optimism: float = 0.2,
) -> Transfer:
    """Score a section's cells with the marker panels of a reference.

    A count's share of a whole transcriptome is not its share of a few hundred genes. Both sides are therefore
    normalised over the genes that they share, and each model is fitted to the reference on that scale. Where the
    section lacks one of a panel's genes, the reference is searched again among the shared ones. Corrected counts are
    rounded, or a model of whole counts would take what is left of a removed one for a detection.

    Parameters
    ----------
    panels
        What `find_panels` found in the reference. Give the same options here.
    reference, reference_labels
        That reference, and its column of types.
    cells, labels
        The section, and its column of types, which only judges the result.

    Other Parameters
    ----------------
    forced : Collection[str], default ()
        Markers that every combination holds.
    excluded : Collection[str], default ()
        Markers that no combination holds.
    negative : Collection[str], default ()
        Markers that count when they are below the threshold, such as CD3D for NK cells.
    threshold : float | Literal['per_marker'] | None, default 'per_marker'
        The value from which a gene is positive. `per_marker` gives each its own best cut, and null one
        cut for all.
    threshold_min_se : float, default 0
        Least sensitivity of an automatic threshold, in percent.
    threshold_min_sp : float, default 0
        Least specificity of an automatic threshold, in percent.
    max_size : int, default 5
        Most markers in a combination.
    size : int | None, default None
        Exactly this many markers, in place of `max_size`.
    min_positive : int | Literal['search'], default 'search'
        How many of a combination's genes must be positive; a single gene needs only itself. `search`
        gives each combination its best number.
    beta : float | None, default 1
        Rank, and place the model's cutoff, by F-beta, which heeds how rare a type is. Null: by the
        Youden index.
    min_se : float, default 0
        Least sensitivity of a ranked combination, in percent.
    min_sp : float, default 0
        Least specificity of a ranked combination, in percent.
    max_minutes : float, default 30
        A search is refused if it could take one core longer than about this.
    n_candidates : int, default 30
        How many genes, by fold change.
    n_negative : int, default 0
        How many of the candidates are negative markers: the genes that the cases lack most.
    min_share : float, default 0.1
        A candidate is detected in at least this share of the cases or of the controls.
    min_log2_fold_change : float, default 0.25
        Least fold change of a candidate.
    top : int, default 100
        How many of the best combinations are kept, besides the best of each size.
    find_negative : bool, default False
        Also take up to five genes that the type lacks, if their fold change exceeds that of its best
        gene.
    folds : Literal[0] | int, default 5
        Folds of the validation; 0 for none.
    missing : Literal['impute', 'drop'], default 'impute'
        What a model does with a row that lacks a value: use the marker's training median, or drop the
        row.
    seed : int, default 0
        Decides the folds, and which cells are drawn.
    preset : Literal['f1', 'combiroc'], default 'f1'
        `combiroc` is the paper's single-cell rule: the Youden index, one threshold for all genes, two
        positive genes. It stands in for those of `beta`, `threshold` and `min_positive` that are not
        given.
    min_cells : int, default 20
        Fewest cells of a type, and of all others together, for it to get a panel.
    max_cells : int, default 20000
        Most cases, and most controls, of a type. From more, this many are drawn at random.
    by_type : Mapping[str, Mapping[str, Any]], default {}
        Per cell type, further `forced`, `excluded` and `negative` genes, and `own_list`: genes to judge
        as one panel.
    max_optimism : float, default 0.2
        A warning is recorded where a panel's Youden index falls by more than this on held-out cells.

    Returns
    -------
    Transfer
        Each cell's `scores` and `calls`, and their `agreement` with the section's labels.
    """
