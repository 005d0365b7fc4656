"""How a check is declared and evaluated."""

import gc
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from io_managers.artifact import Artifact, Stored
from resources.index.catalog import CheckOutcome
from resources.study.settings import CheckSettings

REPORT_IT = "This is a fault in cellwake: please report it."

Result = Artifact | Stored
Given = Mapping[str, Any]
"""The arguments that the asset was computed from, and `limit`, if the check has one."""


@dataclass(frozen=True)
class Evidence:
    columns: Mapping[str, Any]
    """Equally long arrays, or single numbers."""
    bounds: Mapping[str, tuple[float | None, float | None]]
    """For each column, the least and the greatest value allowed."""
    finding: str
    """What was measured, as a sentence."""


@dataclass(frozen=True)
class Check:
    measure: Callable[[Result, Given], Evidence]
    remedy: str
    limit: str | None = None
    """The field of `CheckSettings` that it reads."""
    blocking: bool = True

    @property
    def name(self) -> str:
        return self.measure.__name__

    def limit_in(self, settings: CheckSettings) -> float | None:
        return getattr(settings, self.limit) if self.limit else None

    def evaluate(self, result: Result, given: Given, settings: CheckSettings) -> CheckOutcome:
        limit = self.limit_in(settings)
        evidence = self.measure(result, {**given, "limit": limit})
        breaches = _validate(self.name, evidence)
        message = evidence.finding
        if breaches:
            message = " ".join([message, *(breaches if self.remedy == REPORT_IT else ()), self.remedy])
            if limit is not None:
                written = f"{100 * limit:g}%" if 0 < limit < 1 else f"{limit:g}"
                message += f" The limit of {written} is the setting checks.{self.limit}, in cellwake.yaml."
        return CheckOutcome(name=self.name, passed=not breaches, blocking=self.blocking, message=message, limit=limit)


def check(
    remedy: str, limit: str | None = None, blocking: bool = True
) -> Callable[[Callable[[Result, Given], Evidence]], Check]:
    """Declare a check. The function's name and docstring are the check's."""
    return lambda measure: Check(measure, remedy, limit, blocking)


@cache
def load_validator() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    # The import makes so many lasting objects that looking through them for garbage would slow all later work.
    gc.disable()
    try:
        import great_expectations as gx
        from great_expectations.data_context.types import base
    finally:
        gc.freeze()
        gc.enable()

    # Without its site of documents, whose temporary folder a worker would leave behind.
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(config, mode="ephemeral")
    frames = context.data_sources.add_pandas("cellwake").add_dataframe_asset("evidence")
    return frames.add_batch_definition_whole_dataframe("whole")


def _validate(name: str, evidence: Evidence) -> list[str]:
    """Run the suite, and describe each expectation that is not met."""
    definition = load_validator()
    import great_expectations as gx
    import numpy as np
    import pandas as pd

    frame = pd.DataFrame({column: np.atleast_1d(values) for column, values in evidence.columns.items()})
    if frame.empty:
        return []
    # Expectations pass over NaN, so that becomes a value below every bound.
    frame = frame.astype(float).fillna(-np.inf)
    # Of the extremes, since an expectation of every value takes three times as long to set up.
    expectations = []
    for column, (least, greatest) in evidence.bounds.items():
        floor = -sys.float_info.max if least is None else least
        expectations.append(gx.expectations.ExpectColumnMinToBeBetween(column=column, min_value=floor))
        if greatest is not None:
            expectations.append(gx.expectations.ExpectColumnMaxToBeBetween(column=column, max_value=greatest))
    report = definition.get_batch({"dataframe": frame}).validate(gx.ExpectationSuite(name, expectations))
    extremes = [(each.expectation_config.kwargs, each.result) for each in report.results if not each.success]
    return [f"Missing or out of range in {asked['column']}: {found['observed_value']:g}." for asked, found in extremes]
