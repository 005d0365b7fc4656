"""Cell ids and gene names: looking them up, and drawing by them."""

from collections.abc import Collection

import numpy as np
import pandas as pd


def is_in(names: pd.Index | pd.Series, others: Collection[str]) -> np.ndarray:
    """`names.isin(others)`, which on pandas' own type of text takes ten seconds for a million others."""
    known = others if isinstance(others, pd.Index) else pd.Index(list(others))  # an index keeps its hash table
    return (known if known.is_unique else known.unique()).get_indexer(names) >= 0


def name_keys(names: pd.Index, seed: int = 0) -> np.ndarray:
    """A random-looking 64-bit key per name. Draws made from these do not depend on row order."""
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{seed:016d}"[-16:], categorize=False)


def draw_by_name(names: pd.Index, size: int, seed: int = 0) -> np.ndarray:
    """Positions of a random `size` of the names: the same names, in the same order, however they came."""
    return np.argsort(name_keys(names, seed))[:size]
