"""A large section's parts hold the same ids. As one index they are decoded and hashed once, and compared at no cost."""

import hashlib
from threading import Lock

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

MANY_IDS = 20_000
_BY_DIGEST: LRUCache[str | None, pd.Index] = LRUCache(3)
_LOCK = Lock()


def remember(ids: pd.Index) -> str | None:
    """The digest by which `recall` finds them. None for what is no large section's ids."""
    if len(ids) < MANY_IDS or ids.dtype != "str":
        return None
    texts = pa.chunked_array(pa.table({"ids": ids})["ids"], pa.large_string()).combine_chunks()
    joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(texts)], texts), pa.scalar("\0", pa.large_string()))
    if not joined[0].is_valid:
        return None
    digest = hashlib.sha256(joined[0].as_buffer()).hexdigest()
    with _LOCK:
        _BY_DIGEST.setdefault(digest, ids)
    return digest


def recall(digest: str | None) -> pd.Index | None:
    with _LOCK:
        return _BY_DIGEST.get(digest)


def shared(ids: pd.Index) -> pd.Index:
    known = recall(remember(ids))
    return ids if known is None else known.rename(ids.name)
