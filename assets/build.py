"""Building one asset of one partition: reuse it or compute it, check it, and publish it."""

import json
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from assets.graph import why_ruled_out
from assets.stage import Stage
from cellwake.errors import CellwakeWarning, InputError, NotApplicable, describe
from cellwake.parallel import blas_threads
from io_managers.artifact import PREVIEW, Artifact, Stored
from io_managers.copies import place_copies
from io_managers.store import Store
from resources.index.catalog import Address, Failure, Record
from resources.index.inventory import WHOLE_STUDY, Inventory
from resources.index.versions import Wanted
from resources.study.folder import Study
from resources.study.partitions import Partition
from resources.study.sources import Source


class _MissingInput(InputError):
    def __init__(self, address: Address, state: str) -> None:
        super().__init__(f"{address.asset} of {address.key} {state}")
        self.address = address


def attempt(stage: Stage, partition: Partition, study: Study, log: Callable[[str], object]) -> Record | str:
    """The published record, or the message of the failure, which is recorded.

    The caller holds the partition's lock. `log` is given the traceback of an error that was not foreseen.
    """
    inventory, store = Inventory(study), Store(study.catalog)
    version = inventory.wanted(stage, partition).address.version
    try:
        record, artifact = _build(stage, partition, inventory)
    except Exception as error:
        if not isinstance(error, InputError):
            log(traceback.format_exc())
        lacked = error.address if isinstance(error, _MissingInput) else None
        failure = Failure(version=version, message=describe(error), lacked=lacked)
    else:
        if stopped := [check.message for check in record.checks if check.blocking and not check.passed]:
            failure = Failure(version=version, message=" ".join(stopped), checks=record.checks)
        else:
            try:
                return _publish(stage, partition, study, record, artifact)
            except OSError as error:
                message = f"{store.catalog.folder} could not be written ({error}). Check its free space, and run again."
            except Exception as error:
                message = f"Its result cannot be stored. {describe(error)}"
            failure = Failure(version=version, message=message)
    with suppress(OSError):  # on a full disk, not even the failure can be noted
        store.record_failure(partition, stage.name, failure)
    return failure.message


def _publish(stage: Stage, partition: Partition, study: Study, record: Record, artifact: Artifact | None) -> Record:
    store = Store(study.catalog)
    if artifact is not None:
        record = store.write(record, artifact)
    store.publish(partition, [record])
    place_copies(study, store.open(record), stage.copies)
    return record


def _build(stage: Stage, partition: Partition, inventory: Inventory) -> tuple[Record, Artifact | None]:
    """The record, with its checks; and the artifact, unless the store already has this version."""
    wanted, store = inventory.wanted(stage, partition), Store(inventory.study.catalog)
    reason, given, sources = wanted.not_applicable, {}, {}
    if reason is None:
        reads = stage.reads(partition)
        sources = {name: value for name, value in reads.items() if isinstance(value, Source)}
        inputs, reason = _inputs(stage, wanted, inventory)
        given = inputs | reads | {name: source.path for name, source in sources.items()}
        given |= {name: inventory for name, value in reads.items() if value is WHOLE_STUDY}

    result: Artifact | Stored | None = store.find(wanted.address)
    if isinstance(result, Stored):
        record = result.record
    else:
        record, result = _compute(stage, wanted, given, reason)
        for name, source in sources.items():
            if source.digest() != wanted.reads[name]["sha256"]:
                raise InputError(f"{source.path} changed while it was read. Run again when it is complete.")
    if record.not_applicable is None:
        checks = [check.evaluate(result, given, partition.settings.checks) for check in stage.checks]
        record = record.model_copy(update={"checks": checks})
    return record, result if isinstance(result, Artifact) else None


def publish_ruled_out(stages: list[Stage], partition: Partition, study: Study) -> list[str]:
    """Record those that the study alone rules out. Half of a section's assets are, and they need no run."""
    inventory = Inventory(study)
    reasons = {stage: reason for stage in stages if (reason := why_ruled_out(stage, partition, study))}
    records = [
        _record(inventory.wanted(stage, partition), not_applicable=reason)
        for stage, reason in reasons.items()
        if not inventory.entry(stage, partition).is_settled
    ]
    if records:
        Store(study.catalog).publish(partition, records)
    return [stage.name for stage in reasons]


def _inputs(stage: Stage, wanted: Wanted, inventory: Inventory) -> tuple[dict[str, Any], str | None]:
    """The input arguments; and the reason, if one that is needed does not apply."""
    inputs: dict[str, Any] = {upstream.name: None for upstream in stage.inputs}
    reason = None
    for upstream in stage.inputs:
        needed = [address for address in wanted.inputs if address.asset == upstream.name]
        applicable, reasons = {}, []
        for address in needed:
            stored = _load(upstream, address, inventory)
            if stored.record.not_applicable:
                reasons.append(stored.record.not_applicable)
            else:
                applicable[address.key] = stored
        if stage.gathers(upstream):
            inputs[upstream.name] = applicable
        elif applicable:
            (inputs[upstream.name],) = applicable.values()
        if not applicable and upstream not in stage.optional and (reasons or stage.gathers(upstream)):
            reason = reason or next(iter(reasons), f"No section has {upstream.name}.")
    return inputs, reason


def _load(stage: Stage, address: Address, inventory: Inventory) -> Stored:
    record = inventory.manifest(address.scope, address.key).published.get(address.asset)
    if record and record.address == address and inventory.study.catalog.is_intact(record):
        return Store(inventory.study.catalog).open(record)
    failure = inventory.failure(stage, inventory.study.partition(address.scope, address.key))
    state = f"has failed: {failure.message}" if failure else "is missing or out of date. Materialize it first."
    raise _MissingInput(address, state)


def _compute(stage: Stage, wanted: Wanted, given: dict[str, Any], reason: str | None) -> tuple[Record, Artifact]:
    from io_managers.formats import to_json

    artifact = Artifact()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CellwakeWarning)
        try:
            if reason is None:
                with blas_threads():
                    artifact = _with_preview(stage.compute(**given))
        except NotApplicable as error:
            reason = str(error)
    notes = list(dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, CellwakeWarning)))
    metadata = json.loads(to_json(artifact.metadata))
    return _record(wanted, metadata=metadata, notes=notes, not_applicable=reason), artifact


def _record(wanted: Wanted, **outcome: Any) -> Record:
    created = datetime.now(UTC).isoformat(timespec="milliseconds")
    return Record(address=wanted.address, recipe=wanted.recipe, created=created, software=_software(), **outcome)


def _with_preview(artifact: Artifact) -> Artifact:
    if artifact.preview is None:
        return artifact
    from cellwake.report.style import as_png

    return replace(artifact, parts={**artifact.parts, PREVIEW: as_png(artifact.preview, dpi=70)}, preview=None)


@cache
def _software() -> dict[str, str]:
    return {name: version(name) for name in ("cellwake", "anndata", "numba", "numpy", "pandas", "scipy")}
