"""The labelled cells of one section or many, from which each type's cases and controls are drawn.

A cell's place in the draw follows from its id alone. A smaller draw is therefore part of a larger one, and a section
can be thinned once and pooled with any number of others later.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellwake.contracts.labels import as_labels, obs_column
from cellwake.markers.cells import Expression
from cellwake.numerics.names import name_keys
from cellwake.reference.profiles import cell_labels


class Draw(NamedTuple):
    cases: np.ndarray
    controls: np.ndarray
    control_weight: float


@dataclass(frozen=True)
class Pool:
    expression: Expression
    labels: pd.Categorical
    keys: np.ndarray
    sections: list[np.ndarray]
    """Each section's labelled rows, in the order in which they are drawn."""
    census: pd.DataFrame
    """Sections × types: the cells before any thinning. NaN where a section's labels do not know the type."""
    most: int
    """Cases, and controls, that a section gives to a draw."""

    @classmethod
    def of(cls, cells: AnnData, expression: Expression, labels: str, most: int, seed: int) -> Self:
        known = pd.Categorical(obs_column(cells, labels, "The data")).categories.to_series()
        types = cell_labels(cells, labels).set_categories(as_labels(known).dropna().drop_duplicates().tolist())
        keys = name_keys(cells.obs_names, seed)
        order = keys.argsort(kind="stable")
        census = pd.DataFrame([types.value_counts().to_numpy()], columns=types.categories)
        return cls(expression, types, keys, [order[types.codes[order] >= 0]], census, most)

    @classmethod
    def across(cls, thinned: Iterable[AnnData], genes: pd.Index, most: int, seed: int) -> Self:
        """From the `thinned` cells of each section, read one at a time, on the `genes` that all have measured."""
        blocks, labels, keys, censuses = [], [], [], []
        for cells in thinned:
            section = cls.of(cells, Expression.of(cells), "cell_type", most, seed)
            rows, columns = section._drawn(most), genes.get_indexer(cells.var_names)
            own = section.expression.matrix[rows][:, columns >= 0]
            blocks.append(
                sparse.csr_matrix((own.data, columns[columns >= 0][own.indices], own.indptr), (len(rows), len(genes)))
            )
            labels.append(section.labels[rows])
            keys.append(section.keys[rows])
            censuses.append(cells.uns["census"]["cells"])
        census, ends = pd.DataFrame(censuses).reset_index(drop=True), np.cumsum([len(part) for part in keys])
        matrix = sparse.vstack(blocks, format="csr")
        matrix.sort_indices()
        types = pd.Categorical(np.concatenate(labels), census.columns)
        sections = np.split(np.arange(ends[-1]), ends[:-1])
        return cls(Expression.of_counts(matrix, genes), types, np.concatenate(keys), sections, census, most)

    def draw(self, cell_type: str) -> Draw:
        """A section whose labels do not know the type may hold it under another name, so it gives no controls."""
        knows = self.census[cell_type].notna().to_numpy()
        parts = [
            self._split(rows, cell_type, self.most) for rows, used in zip(self.sections, knows, strict=True) if used
        ]
        cases, controls = map(np.concatenate, zip(*parts, strict=True))
        all_cases, all_cells = self.census[cell_type].sum(), self.census[knows].sum(axis=1).sum()
        weight = (all_cells - all_cases) * len(cases) / max(all_cases * len(controls), 1)
        return Draw(cases, controls, float(weight))

    def groups_of(self, names: list[str]) -> np.ndarray:
        """Each cell's group, from those of the sections that were pooled."""
        return np.unique(names, return_inverse=True)[1].repeat([len(rows) for rows in self.sections])

    def thinned(self, cells: AnnData, most: int) -> AnnData:
        """Those of one section's `cells` that draws of up to `most` take, with its census in `uns`."""
        rows = self._drawn(most)
        return AnnData(
            self.expression.matrix[rows],
            pd.DataFrame({"cell_type": self.labels[rows]}, cells.obs_names[rows]),
            pd.DataFrame(index=cells.var_names),
            uns={"census": self.census.sum().to_frame("cells")},
        )

    def _split(self, rows: np.ndarray, cell_type: str, most: int) -> tuple[np.ndarray, np.ndarray]:
        is_case = self.labels.codes[rows] == self.labels.categories.get_loc(cell_type)
        return rows[is_case][:most], rows[~is_case][:most]

    def _drawn(self, most: int) -> np.ndarray:
        (rows,) = self.sections
        taken = np.zeros(len(self.keys), bool)
        for cell_type in self.labels.categories:
            taken[np.concatenate(self._split(rows, cell_type, most))] = True
        return rows[taken[rows]]
