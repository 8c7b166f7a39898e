"""The settings of params.yaml: their types, ranges and defaults."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from testonce.base import paths
from testonce.base.errors import UserError, did_you_mean
from testonce.base.words import quote

Count = Annotated[int, Meta(ge=1, le=10**9, description="a whole number from 1")]
Seed = Annotated[int, Meta(ge=0, lt=2**32, description="a whole number from 0 to 4294967295")]
Share = Annotated[float, Meta(ge=0, lt=1, description="a share from 0 to below 1")]
Rate = Annotated[float, Meta(gt=0, le=1e6, description="a number above 0")]
Name = Annotated[str, Meta(min_length=1, description="some text")]
Names = Annotated[tuple[str, ...], Meta(description="a list such as [a, b]")]
Switch = Annotated[bool, Meta(description="true or false")]
Task = Literal["regression", "classification"]
Metric = Literal[
    "loss", "mse", "rmse", "mae", "r2", "accuracy", "precision", "recall", "f1", "roc_auc"
]

METRICS: dict[Task, tuple[Metric, ...]] = {
    "regression": ("loss", "mse", "rmse", "mae", "r2"),
    "classification": ("loss", "accuracy", "precision", "recall", "f1", "roc_auc"),
}
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?")
CALIFORNIA_FEATURES = (
    "MedInc",
    "HouseAge",
    "AveRooms",
    "AveBedrms",
    "Population",
    "AveOccup",
    "Latitude",
    "Longitude",
)


class Data(Struct, frozen=True):
    source: Name = paths.BUNDLED.as_posix()
    sha256: (
        Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$", description="64 hex digits")] | None
    ) = None
    target: Name = "MedHouseVal"
    task: Task = "regression"
    unit: Name | None = None
    positive: Name | None = None
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    missing: Names = MISSING
    exact_text: Switch = False
    encoding: Name = "utf-8"
    separator: (
        Annotated[str, Meta(pattern=r"^([\t -~]|tab|\\t)$", description="one character or tab")]
        | None
    ) = None
    decimal: Literal[".", ","] | None = None
    header: Annotated[int, Meta(ge=0, description="a row number")] | Names | None = None
    sheet: Name | None = None
    date_format: (
        Annotated[str, Meta(pattern="%", description="a format such as %d/%m/%Y")] | None
    ) = None


class Split(Struct, frozen=True):
    method: Literal["stable", "stratified", "random", "group", "time", "column"] = "stable"
    test: Annotated[float, Meta(gt=0, lt=1, description="a share above 0 and below 1")] = 0.2
    validation: Share = 0.2
    seed: Seed = 0
    key: Names = CALIFORNIA_FEATURES
    spread_copies: Switch = False
    column: Name | None = None


class Features(Struct, frozen=True):
    scaler: Literal["standard", "minmax", "robust", "none"] = "standard"
    degree: Annotated[int, Meta(ge=0, le=30, description="a whole number from 0 to 30")] = 1
    max_categories: Annotated[
        int, Meta(ge=1, le=10_000, description="a whole number from 1 to 10000")
    ] = 100


class Model(Struct, frozen=True):
    kind: Literal["linear", "mlp", "boosting", "custom"] = "linear"
    penalty: Literal["l2", "l1"] = "l2"
    solver: Literal["auto", "gradient"] = "auto"
    widths: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=16_384)], ...],
        Meta(max_length=64, description="a list of layer widths up to 16384, such as [128, 128]"),
    ] = (128, 128)
    dropout: Share = 0.15
    batch_norm: Switch = False
    bins: Annotated[int, Meta(ge=0, le=256, description="a whole number from 0 to 256")] = 128
    ensemble: Annotated[int, Meta(ge=1, le=100, description="a whole number from 1 to 100")] = 1
    leaves: (
        Annotated[int, Meta(ge=2, le=4096, description="a whole number from 2 to 4096")] | None
    ) = None
    path: Name = "custom.forest:build"
    settings: Annotated[dict[str, Any], Meta(description="names with values")] = {}
    code: Name = "custom"


class Train(Struct, frozen=True):
    epochs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Rate | None = None
    patience: Count | None = None


class Evaluate(Struct, frozen=True):
    method: Literal["holdout", "kfold", "loo", "bootstrap"] = "holdout"
    folds: Annotated[int, Meta(ge=2, description="a whole number from 2")] = 10
    resamples: Annotated[
        int, Meta(ge=2, le=100_000, description="a whole number from 2 to 100000")
    ] = 200
    metric: Metric | None = None


class Test(Struct, frozen=True):
    max_looks: Annotated[int, Meta(ge=0, description="a whole number from 0")] | None = None
    remote: Annotated[str, Meta(pattern="^[^-]", description="the name of a git remote")] | None = (
        None
    )


class Run(Struct, frozen=True):
    jobs: Count | None = None
    device: Annotated[
        str, Meta(pattern=r"^(cpu|cuda(:\d+)?)$", description="cpu, cuda or cuda:N")
    ] = "cpu"
    scheduler: Name | None = None


class Params(Struct, frozen=True):
    version: Count = 1
    seed: Seed = 0
    lambda_: Annotated[float, Meta(ge=0, le=1e12, description="a number from 0 to 1e12")] = field(
        default=0.01, name="lambda"
    )
    data: Data = Data()
    split: Split = Split()
    features: Features = Features()
    model: Model = Model()
    train: Train = Train()
    evaluate: Evaluate = Evaluate()
    test: Test = Test()
    run: Run = Run()

    @property
    def headline(self) -> Metric:
        return self.evaluate.metric or ("rmse" if self.data.task == "regression" else "accuracy")


S = TypeVar("S", bound=Struct)


def read_yaml(source: Path | str, name: object) -> Any:
    """YAML 1.2 as DVC reads it, in which 1e-4 is a number."""
    try:
        return YAML(typ="safe").load(source)
    except (YAMLError, ValueError) as error:
        problem = re.sub(r"\s+", " ", str(error).split("To suppress")[0]).strip()
        raise UserError(f"{name} is not valid YAML: {problem}") from error


def load(project: Path = Path()) -> Params:
    return parse(read_yaml(project / paths.PARAMS, paths.PARAMS))


def parse(given: object) -> Params:
    params = _section(Params(), given, "")
    _check_together(params)
    return params


def changed(params: Params, changes: Mapping[str, object]) -> Params:
    """`params` with other values for some dotted keys."""
    tree = msgspec.to_builtins(params)
    for key, value in changes.items():
        put(tree, key, value)
    return parse(tree)


def put(tree: Any, key: str, value: object) -> None:
    *sections, last = key.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
        if not isinstance(tree, dict):
            raise UserError(f"params.yaml: there is no setting {key}.")
    tree[last] = value


def flat(params: Params) -> dict[str, Any]:
    """Every setting by its dotted key."""
    settings: dict[str, Any] = {}
    for key, value in msgspec.to_builtins(params).items():
        inner = value if isinstance(value, dict) else {"": value}
        settings |= {f"{key}.{name}".rstrip("."): each for name, each in inner.items()}
    return settings


def _section(defaults: S, given: object, prefix: str) -> S:
    if not isinstance(given, dict):
        raise UserError(
            f"params.yaml: {prefix.rstrip('.') or 'the file'} is {quote(given)}, "
            "but must be lines of `key: value`."
        )
    fields = {each.encode_name: each for each in msgspec.structs.fields(defaults)}
    values = {}
    for key, value in given.items():
        if key not in fields:
            raise UserError(
                f"params.yaml: there is no setting {prefix}{key}.",
                did_you_mean(f"{prefix}{key}", flat(Params()))
                or f"the settings here are {', '.join(prefix + name for name in fields)}.",
            )
        name = fields[key].name
        if isinstance(section := getattr(defaults, name), Struct):
            values[name] = _section(section, value, f"{key}.")
        else:
            values[name] = _value(f"{prefix}{key}", value, fields[key].type)
    return msgspec.structs.replace(defaults, **values)


def _value(key: str, value: object, kind: Any) -> Any:
    options = (kind,) if get_origin(kind) in (Annotated, Literal) else get_args(kind)
    try:
        return msgspec.convert(_as_meant(value, options), kind, strict=False)
    except msgspec.ValidationError:
        allowed = " or ".join(map(_described, options))
        raise UserError(f"params.yaml: {key} is {quote(value)}, but must be {allowed}.") from None


def _as_meant(value: object, options: tuple[Any, ...]) -> object:
    """Undo YAML's guesses: a column may be called 2020, and one name is a list of one."""
    if options == (Names,) and not isinstance(value, list | tuple | dict):
        value = [] if value is None else [value]
    if Names in options and isinstance(value, list | tuple):
        return [_as_meant("null" if each is None else each, (Name,)) for each in value]
    if Name in options and not isinstance(value, list | dict | None):
        return str(value)
    if get_origin(options[0]) is Literal and isinstance(value, str):
        return value.lower()
    return value


def _described(option: Any) -> str:
    if get_origin(option) is Literal:
        return "one of " + ", ".join(map(quote, get_args(option)))
    return str(get_args(option)[1].description) if get_origin(option) else "null"


def _check_together(params: Params) -> None:
    task, split = params.data.task, params.split
    if params.headline not in METRICS[task]:
        raise UserError(
            f"params.yaml: evaluate.metric is {quote(params.headline)}, "
            f"but for {task} it must be one of {', '.join(METRICS[task])}."
        )
    if split.method in ("group", "time", "column") and split.column is None:
        raise UserError(
            f"params.yaml: split.method is {quote(split.method)}, but split.column is null.",
            "name the column that the rows go by.",
        )
    if split.method == "stable" and not split.key:
        raise UserError(
            'params.yaml: split.method is "stable", but split.key is empty.',
            "name an id column, or else the feature columns.",
        )
