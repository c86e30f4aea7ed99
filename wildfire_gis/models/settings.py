"""The schema of model settings, shared by the project file, the Python API and the command line.

This module imports no heavy library, because every project run loads it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cache
from typing import Annotated, Any, Final, Literal, Protocol, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from wildfire_gis.errors import InputError, lookup_option, suggest_name
from wildfire_gis.features import MAX_LAG
from wildfire_gis.readers.fires.sizes import parse_size

MAX_INTEGER = 2**31 - 1
# Each reduction method's options, with their defaults.
REDUCTION_METHODS: dict[str, dict[str, Any]] = {
    "pca": {"components": 0.95},
    "lda": {},
    "kernel-pca": {"components": 10, "gamma": None},
}


class Unset(Enum):
    """The type of UNSET, the default of an omitted setting. None cannot serve, because it is a valid value."""

    UNSET = "UNSET"

    def __repr__(self) -> str:
        return "UNSET"


UNSET: Final = Unset.UNSET


class SklearnEstimator(Protocol):
    """An unfitted estimator with the scikit-learn interface."""

    def fit(self, values: Any, y: Any, /) -> Any:
        """Fit the estimator to `values`, shaped [row, column], and the outcomes `y`."""

    def get_params(self) -> dict[str, Any]:
        """Return the estimator's hyperparameters."""


def convert_to_builtin(value: Any) -> Any:
    """Convert a NumPy scalar, or those in a list or tuple, to Python numbers. Return other values unchanged."""
    if type(value) in (list, tuple):
        return type(value)(map(convert_to_builtin, value))
    return value.item() if getattr(value, "shape", None) == () else value


@cache
def _get_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def validate_value(key: str, value: Any, annotation: Any) -> Any:
    """Return `value` validated as `annotation`, an Annotated type whose last item is a Field with a description.

    Raise InputError, which names `key`, the value and that description.
    """
    value = convert_to_builtin(value)
    try:
        return _get_adapter(annotation).validate_python(value)
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = first_error.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            raise cause from None
        value_type, *_, constraints = get_args(annotation)
        hint = suggest_name(str(value), get_args(value_type)) if first_error["type"] == "literal_error" else ""
        raise InputError(f"{key} is {value!r}, but it must be {constraints.description}. {hint}".strip()) from error


def _wrap_estimator(model: Any) -> Any:
    if isinstance(model, str):
        return model
    from wildfire_gis.models.estimator import Estimator

    if isinstance(model, Estimator):
        return model
    if isinstance(model, type) or not all(hasattr(model, method) for method in ("fit", "get_params")):
        raise ValueError("not an estimator instance")
    from sklearn.base import clone

    return Estimator(clone(model))


def _wrap_single_name(columns: Any) -> Any:
    return [columns] if isinstance(columns, str | int) else columns


def _validate_reduction(reduce: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not reduce:
        return None
    method = validate_value("model.reduce.method", reduce.get("method"), _ReductionMethod)
    options = {"method": method}
    for key in reduce:
        lookup_option(f"key of {method!r} in model.reduce:", key, options | REDUCTION_METHODS[method])
        if key != "method":
            options[key] = validate_value(f"model.reduce.{key}", reduce[key], _REDUCTION_OPTIONS[key])
    return options


_ReductionMethod = Annotated[Literal["pca", "lda", "kernel-pca"], Field(description="the name of a reduction")]
_REDUCTION_OPTIONS = {
    "components": Annotated[
        Annotated[int, Field(strict=True, ge=1)] | Annotated[float, Field(strict=True, gt=0, lt=1)],
        Field(description="a count, or a fraction of variance such as 0.95"),
    ],
    "gamma": Annotated[float | None, Field(strict=True, gt=0, allow_inf_nan=False, description="a number above 0")],
}
ModelName = Annotated[
    Any, AfterValidator(_wrap_estimator), Field(description="a model's name or a scikit-learn estimator object")
]
TargetName = Annotated[Literal["occurrence", "large-fire", "burned-area"], Field(description="the name of a target")]
Hectares = Annotated[float, Field(strict=True, ge=0, description="a size of 0 or more")]
History = Annotated[bool | None, Field(strict=True, description="true or false, without quotes")]
Lag = Annotated[
    int,
    Field(
        strict=True,
        ge=0,
        le=MAX_LAG,
        description=f"a whole number from 0 to {MAX_LAG}. For a larger neighbourhood, use a coarser grid",
    ),
]
ColumnNames = Annotated[
    tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] | None,
    BeforeValidator(_wrap_single_name),
    Field(description="a list of layer or column names"),
]
ReductionOptions = Annotated[
    dict[str, Any] | None,
    AfterValidator(_validate_reduction),
    Field(description='a table such as {method = "pca", components = 5}'),
]
Parameters = Annotated[
    dict[str, Annotated[Any, BeforeValidator(convert_to_builtin)]], Field(description="a table of names and values")
]
Seed = Annotated[int, Field(strict=True, ge=0, le=MAX_INTEGER, description=f"a whole number from 0 to {MAX_INTEGER}")]

# The settings that the project file holds outside its [model] table.
EXTERNAL_PROJECT_KEYS = {"lag": "features.lag", "seed": "seed"}


@dataclass(frozen=True)
class Settings:
    """The validated settings that define a model, as chosen by `tune` and `select`.

    Pass an instance as the `model` argument of `fit` or `evaluate`.

    Parameters
    ----------
    name : str or estimator, default "boosted"
        A built-in model's name, or an unfitted scikit-learn estimator.
    target : {"occurrence", "large-fire", "burned-area"}, default "occurrence"
        The quantity that a model of a Stack predicts.
    large_fire : float, default 40.47
        The minimum size of a large fire, in hectares. The default is 100 acres.
    history : bool or None, default None
        Whether past fires are predictors. None uses them if three or more years were observed.
    lag : int, default 5
        The outermost ring of the spatial lags, in cells, from 0 to 30.
    columns : sequence of str or None, default None
        The layers or columns to use as predictors. None uses all.
    reduce : mapping or None, default None
        A dimensionality reduction, such as ``{"method": "pca", "components": 5}``.
    params : mapping, default {}
        Hyperparameters that override the model's defaults.
    seed : int, default 0
        The seed of all sampling and fitting.

    Raises
    ------
    InputError
        If a value has the wrong type or is out of range.

    Examples
    --------
    >>> Settings("tree", columns=["tavg", "prec"], params={"max_depth": 3}).columns
    ('tavg', 'prec')
    """

    name: ModelName = field(default="boosted", metadata={"key": "name"})
    target: TargetName = field(default="occurrence", metadata={"key": "target"})
    large_fire: Hectares = field(default=40.468564224, metadata={"key": "large_fire"})
    history: History = field(default=None, metadata={"key": "history"})
    lag: Lag = field(default=5, metadata={"key": "lag"})
    columns: ColumnNames = field(default=None, metadata={"key": "columns"})
    reduce: ReductionOptions = field(default=None, metadata={"key": "reduce"})
    params: Parameters = field(default_factory=dict, metadata={"key": "params"})
    seed: Seed = field(default=0, metadata={"key": "seed"})

    def __post_init__(self) -> None:
        for setting in fields(self):
            key = EXTERNAL_PROJECT_KEYS.get(setting.name, f"model.{setting.name}")
            object.__setattr__(self, setting.name, validate_value(key, getattr(self, setting.name), setting.type))


def build_settings(model: Any, options: Mapping[str, Any]) -> Settings:
    """Build Settings from user input.

    `model` is a model's name, a scikit-learn estimator, or the Settings that `options` override.
    `options["large_fire"]` is a size with a unit, such as "100 acres". Options that are UNSET are ignored.
    """
    options = {key: value for key, value in options.items() if value is not UNSET}
    known_keys = [setting.name for setting in fields(Settings)]
    if "name" in options:
        raise InputError(f"There is no argument 'name'. Pass model={options['name']!r}.")
    if unknown_keys := [key for key in options if key not in known_keys]:
        raise InputError(f"There is no model setting {unknown_keys[0]!r}. {suggest_name(unknown_keys[0], known_keys)}")
    if "large_fire" in options:
        options = {**options, "large_fire": parse_size(options["large_fire"], "model.large_fire")}
    return replace(model, **options) if isinstance(model, Settings) else Settings(model, **options)
