import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellwake.numerics.names import is_in

NAMES = st.lists(st.text("ab1", max_size=2))


@pytest.mark.parametrize("holder", [list, set, tuple, pd.Index, pd.Series])
@given(NAMES, NAMES)
def test_names_are_found_whatever_holds_the_others(holder, names, others):
    assert is_in(pd.Index(names, dtype=str), holder(others)).tolist() == [name in others for name in names]
