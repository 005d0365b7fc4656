"""The user's own Dagster assets, from the files under `extensions`, as stages.

Only `run`, `check` and Dagster load those files. They leave an outline of each asset in the store, from which every
other reader knows the graph without running anyone's code.
"""

import inspect
import json
import re
import runpy
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from assets.stage import Stage, all_stages
from cellwake.errors import InputError, describe, name_some
from io_managers.artifact import Artifact
from resources.index.atomic import write_atomically
from resources.sql.schema import KEY_COLUMN, Column, Table, all_tables
from resources.study.folder import Study
from resources.study.partitions import Partition, Scope
from resources.study.sources import Source

Outline = dict[str, Any]
"""An asset's `file`, `scope`, `inputs` and `description`."""
_SQL_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "u": "BIGINT", "f": "DOUBLE"}


def load_extensions(study: Study) -> None:
    """Outline the assets of the study's extensions, if their files have changed since that was last done."""
    digests = {file: Source(study.root, file).digest() for file in study.settings.extensions}
    if not digests or digests == json.loads(_outlined(study))["digests"]:
        return
    outlines: dict[str, Outline] = {}
    for file in digests:
        for name, definition in _assets_in(Source(study.root, file).path).items():
            if name in outlines or name in all_stages() or name in all_tables():
                raise InputError(f"{file}: the name {name} is taken by another asset or a view. Rename the asset.")
            outlines[name] = _outline(file, definition)
    _require_usable_inputs(outlines)
    write_atomically(_outline_file(study), json.dumps({"digests": digests, "assets": outlines}))


def extension_stages(study: Study) -> dict[str, Stage]:
    return _stages(_outlined(study), study.settings.extensions) if study.settings.extensions else {}


def _outline_file(study: Study) -> Path:
    return study.catalog.folder / "extensions.json"


def _outlined(study: Study) -> str:
    try:
        return json.dumps(json.loads(_outline_file(study).read_bytes()))
    except FileNotFoundError, ValueError:
        return json.dumps({"digests": {}, "assets": {}})


def _assets_in(path: Path) -> dict[str, Any]:
    import dagster as dg

    if not path.is_file():
        raise InputError(f"{path} is not a file. Check `extensions`.")
    try:
        names = runpy.run_path(str(path))
    except Exception as error:
        raise InputError(f"{path} cannot be loaded. {describe(error)}") from error
    found = [value for value in names.values() if isinstance(value, dg.AssetsDefinition)]
    if not found:
        raise InputError(f"{path} defines no asset. Decorate a function with @dg.asset.")
    for definition in found:
        is_plain = len(definition.keys) == 1 and not definition.check_keys
        if not is_plain or definition.required_resource_keys - {"io_manager"}:
            raise InputError(
                f"{path}: {definition.node_def.name} is not a plain @dg.asset. For resources, checks or several "
                "outputs, merge cellwake's definitions into a Dagster project of your own."
            )
        if not re.fullmatch(r"[a-z]\w*", name := definition.key.to_user_string(), re.ASCII) or name != name.lower():
            raise InputError(f"{path}: {name} cannot name a view. Use small letters, digits and '_', with no prefix.")
    return {definition.key.to_user_string(): definition for definition in found}


def _outline(file: str, definition: Any) -> Outline:
    from assets.partitions import PARTITIONS

    scope = next((scope for scope, known in PARTITIONS.items() if definition.partitions_def == known), None)
    if scope is None:
        raise InputError(
            f"{file}: {definition.key.to_user_string()} has partitions of its own. Give it none, or SECTIONS, "
            "PANELS or REFERENCES from assets.partitions."
        )
    inputs = sorted(key.to_user_string() for key in definition.dependency_keys)
    return {"file": file, "scope": scope, "inputs": inputs, "description": definition.get_asset_spec().description}


def _require_usable_inputs(outlines: dict[str, Outline]) -> None:
    scopes = {name: stage.scope for name, stage in all_stages().items()}
    scopes |= {name: outline["scope"] for name, outline in outlines.items()}
    for name, outline in outlines.items():
        about = f"{outline['file']}: {name} takes"
        for upstream in outline["inputs"]:
            if upstream not in scopes:
                raise InputError(
                    f"{about} {upstream}, which is no asset. Choose from: {name_some(sorted(scopes), 99)}."
                )
            if list(Scope).index(scopes[upstream]) > list(Scope).index(outline["scope"]):
                raise InputError(f"{about} {upstream}, which is of a whole {scopes[upstream]}. Make it one too.")
    try:
        TopologicalSorter({name: outline["inputs"] for name, outline in outlines.items()}).prepare()
    except CycleError as error:
        raise InputError(f"These assets take one another as input: {name_some(error.args[1][1:])}.") from None


@lru_cache(maxsize=8)
def _stages(outlined: str, files: tuple[str, ...]) -> dict[str, Stage]:
    outlines = {name: each for name, each in json.loads(outlined)["assets"].items() if each["file"] in files}
    known, made = dict(all_stages()), {}
    for name in TopologicalSorter({name: each["inputs"] for name, each in outlines.items()}).static_order():
        if name in outlines and name not in known and known.keys() >= {*outlines[name]["inputs"]}:
            known[name] = made[name] = _stage(name, outlines[name], known)
    return made


def _stage(name: str, outline: Outline, known: dict[str, Stage]) -> Stage:
    scope = Scope(outline["scope"])

    def compute(code: Path, key: str, **inputs: Any) -> Artifact:
        return _as_artifact(name, scope, _call(_assets_in(code)[name], key, inputs))

    def reads(partition: Partition) -> dict[str, Any]:
        return {"code": partition.file(outline["file"]), "key": partition.key}

    compute.__name__, compute.__doc__ = name, outline["description"]
    inputs = tuple(known[upstream] for upstream in outline["inputs"])
    return Stage(compute, 1, scope, inputs, reads, is_view=True)


def _call(definition: Any, key: str, inputs: dict[str, Any]) -> Any:
    import dagster as dg

    arguments = {
        argument: inputs[upstream.to_user_string()]
        for argument, upstream in definition.keys_by_input_name.items()
        if not definition.op.input_dict[argument].dagster_type.is_nothing
    }
    if not definition.op.compute_fn.has_context_arg():
        return definition(**arguments)
    with dg.build_asset_context(partition_key=key if definition.partitions_def else None) as context:
        return definition(context, **arguments)


def _as_artifact(name: str, scope: Scope, value: Any) -> Artifact:
    """The value is the part `value`. A DataFrame's rows are also the view of the asset's name."""
    import dagster as dg
    import pandas as pd

    if inspect.isgenerator(value):
        raise InputError(f"{name} yields its result. Return it instead.")
    metadata = {}
    if isinstance(value, dg.Output | dg.MaterializeResult):
        metadata = {label: getattr(each, "value", each) for label, each in (value.metadata or {}).items()}
        metadata = {label: each for label, each in metadata.items() if isinstance(each, str | int | float)}
        value = None if isinstance(value.value, type) else value.value  # a result without a value holds a sentinel
    if not isinstance(value, pd.DataFrame):
        return Artifact({"value": value}, metadata=metadata)
    is_numbered = pd.api.types.is_integer_dtype(value.index) and value.index.name is None
    rows = value.reset_index(drop=is_numbered).rename(columns=str).infer_objects()
    if not rows.columns.str.lower().is_unique or KEY_COLUMN in rows:
        raise InputError(f"{name} repeats a column's name, or has one called {KEY_COLUMN}. Rename it.")
    types: dict[str, Any] = {column: _SQL_TYPES.get(values.dtype.kind, "VARCHAR") for column, values in rows.items()}
    rows = rows.astype({column: "string" for column, kind in types.items() if kind == "VARCHAR"})
    table = Table(name, "", {column: Column(kind, "") for column, kind in types.items()}, scope)
    return Artifact({"value": value.rename(columns=str)}, {table: rows}, metadata | {"rows": len(rows)})
