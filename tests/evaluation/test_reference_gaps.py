import numpy as np
import pandas as pd
import pytest

from cellwake.evaluation.sensitivity import beside_reference


def test_a_missing_value_in_a_reference_leaves_its_type_a_cosine():
    sums = pd.DataFrame([[4.0, 1.0, 0.0]], ["T"], ["CD3E", "CD8A", "KRT8"])
    table, cosine = beside_reference(sums, sums.replace(0, np.nan))
    assert cosine["T"] == pytest.approx(1)
    assert table["reference_expression"].isna().tolist() == [False, False, True]
