"""The built-in models, and the validation of their hyperparameters."""

from typing import Annotated, Any

from pydantic import Field

from wildfire_gis.errors import InputError, lookup_option, suggest_name
from wildfire_gis.models.boosted import BOOSTED
from wildfire_gis.models.estimator import Estimator
from wildfire_gis.models.learner import Learner
from wildfire_gis.models.logistic import LOGISTIC
from wildfire_gis.models.neighbours import KNN
from wildfire_gis.models.network import NETWORK
from wildfire_gis.models.settings import MAX_INTEGER, Settings, validate_value
from wildfire_gis.models.trees import EXTRA_TREES, RANDOM_FOREST, TREE

LEARNERS = {
    "boosted": BOOSTED,
    "spatial-logistic": LOGISTIC,
    "extra-trees": EXTRA_TREES,
    "random-forest": RANDOM_FOREST,
    "network": NETWORK,
    "knn": KNN,
    "tree": TREE,
}

_Flag = Annotated[bool, Field(strict=True, description="true or false")]
_String = Annotated[str, Field(strict=True, description="a word in quotes")]
_PositiveInteger = Annotated[int, Field(strict=True, ge=1, le=MAX_INTEGER, description="a whole number of 1 or more")]
_NonNegativeInteger = Annotated[
    int, Field(strict=True, ge=0, le=MAX_INTEGER, description="a whole number of 0 or more")
]
_Number = Annotated[float, Field(strict=True, ge=0, le=MAX_INTEGER, description="a number of 0 or more")]


def get_learner(settings: Settings) -> Learner:
    """Return the Learner of `settings.name`. Raise InputError if that is an unknown name."""
    if isinstance(settings.name, Estimator):
        return settings.name.learner
    return lookup_option("model", settings.name, LEARNERS)


def resolve_params(settings: Settings) -> dict[str, Any]:
    """Validate `settings.params`, and return the learner's defaults updated with them."""
    learner = get_learner(settings)
    for name, value in settings.params.items():
        if name not in learner.defaults:
            raise InputError(
                f"The model {settings.name!r} has no parameter {name!r}. {suggest_name(name, learner.defaults)}"
            )
        default = learner.defaults[name]
        if name not in learner.unchecked and value is not default:
            validate_value(f"model.params.{name}", value, _get_parameter_annotation(default))
    return {**learner.defaults, **settings.params}


def _get_parameter_annotation(default: Any) -> Any:
    """Return the type of a parameter, from its default. A default of None stands for a data-dependent number."""
    match default:
        case bool():
            return _Flag
        case str():
            return _String
        case int():
            return _PositiveInteger if default >= 1 else _NonNegativeInteger
        case tuple():
            item_annotation = _get_parameter_annotation(default[0])
            return Annotated[tuple[item_annotation, ...], Field(description=f"a list such as {list(default)}")]  # type: ignore[valid-type]
    return _Number
