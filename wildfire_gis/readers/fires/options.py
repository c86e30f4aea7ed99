"""The schema of fire options, shared by the project file, Python and the command line. Imports no heavy library."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from wildfire_gis.errors import InputError, lookup_option
from wildfire_gis.readers.fires.schemas import ROLES
from wildfire_gis.readers.fires.sizes import HECTARES_PER_UNIT, parse_size

CHOICES = {
    "cause": ("human", "natural"),
    "unknown_cause": ("include", "exclude"),
    "size_unit": tuple(HECTARES_PER_UNIT),
    "date_order": ("month-first", "day-first", "year-first"),
}


class FireOptions(BaseModel):
    """How to read fire records, and which to keep. docs/fires.md describes each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    min_size: str | None = None
    cause: str | None = None
    unknown_cause: str | None = None
    where: dict[str, Any] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    crs: Any = None  # validated by the reader, since parsing it imports pyproj
    layer: str | None = None
    size_unit: str | None = None
    date_order: str | None = None
    detections: bool | None = None
    max_invalid: float | None = Field(default=None, ge=0, le=1)

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> Self:
        """Validate `options`, and raise InputError for the first invalid key or value."""
        for key in options:
            lookup_option("option for fires", key, cls.model_fields)
        try:
            return cls.model_validate(dict(options))
        except ValidationError as error:
            detail = error.errors()[0]
            if isinstance(cause := detail.get("ctx", {}).get("error"), InputError):
                raise cause from None
            key = ".".join(map(str, detail["loc"]))
            raise InputError(f"fires.{key} is {detail['input']!r}. {detail['msg']}.") from None

    @property
    def excludes_unknown_cause(self) -> bool:
        return self.unknown_cause == "exclude" or bool(self.cause and not self.unknown_cause)

    def describe_filters(self) -> str:
        """Summarize the filters for titles and provenance; "" if there are none.

        >>> FireOptions(min_size="10 acres", cause="human", where={"STATE": ["CA", "NV"]}).describe_filters()
        'human cause, at least 10 acres, STATE = CA or NV'
        """
        phrases = []
        if self.cause:
            phrases.append(
                f"{self.cause} or unknown cause" if self.unknown_cause == "include" else f"{self.cause} cause"
            )
        elif self.unknown_cause == "exclude":
            phrases.append("known cause")
        if self.min_size:
            phrases.append(f"at least {self.min_size}")
        phrases += [f"{column} = {' or '.join(map(str, to_list(values)))}" for column, values in self.where.items()]
        return ", ".join(phrases)

    @model_validator(mode="before")
    @classmethod
    def _drop_none(cls, options: Any) -> Any:
        if isinstance(options, Mapping):
            return {key: value for key, value in options.items() if value is not None}
        return options

    @field_validator(*CHOICES, mode="before")
    @classmethod
    def _validate_choice(cls, value: Any, info: ValidationInfo) -> str:
        choices = CHOICES[str(info.field_name)]
        return lookup_option(
            f"fires.{info.field_name}", str(value).strip().lower(), {choice: choice for choice in choices}
        )

    @field_validator("min_size", mode="before")
    @classmethod
    def _validate_size(cls, value: Any) -> Any:
        parse_size(value, "fires.min_size")
        return value

    @field_validator("layer", mode="before")
    @classmethod
    def _convert_layer_name(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value  # a sheet named after a year

    @field_validator("where", "columns", mode="before")
    @classmethod
    def _validate_table(cls, value: Any, info: ValidationInfo) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise InputError(
                f'fires.{info.field_name} is {value!r}, but it must be a table, like {{ state = "STATE" }}.'
            )
        if info.field_name == "columns":
            for role in value:
                lookup_option("key of fires.columns", role, ROLES)
        return dict(value)


def to_list(values: Any) -> list[Any]:
    """Wrap a scalar value of `where` in a list."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
