import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from scipy import sparse
from scipy.stats import mannwhitneyu

from cellwake.numerics.expression import log_normalise
from cellwake.numerics.ranksum import groups_against_rest
from tests.builders import tissue


def test_equals_scanpy():
    cells = tissue().cells
    data = AnnData(log_normalise(cells.X), cells.obs.copy(), cells.var)
    sc.tl.rank_genes_groups(data, "true_type", method="wilcoxon")
    ours = groups_against_rest(data.X, data.obs["true_type"].array, data.var_names)
    both = ours.merge(sc.get.rank_genes_groups_df(data, None), left_on=["group", "gene"], right_on=["group", "names"])
    assert len(both) == len(ours)
    np.testing.assert_allclose(both["z"], both["scores"], atol=1e-4)
    np.testing.assert_allclose(both["log2_fold_change"], both["logfoldchanges"], atol=1e-3)


def test_with_corrections_equals_scipy_despite_ties_stored_zeros_and_unlabelled_cells():
    rng = np.random.default_rng(0)
    values = sparse.csr_matrix(rng.poisson(1, (90, 6)).astype(np.float32))
    values.data[::7] = 0
    labels = pd.Categorical(rng.choice(["a", "b", None], 90))
    ours = groups_against_rest(values, labels, list("uvwxyz"), tie_correction=True, continuity=True)
    theirs = mannwhitneyu(values[labels == "a"].toarray(), values[labels == "b"].toarray(), method="asymptotic")
    np.testing.assert_allclose(ours.query("group == 'a'")["p_value"], theirs.pvalue, rtol=1e-5)
