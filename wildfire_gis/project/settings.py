"""The keys of the project file."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationInfo, field_validator

from wildfire_gis.errors import InputError
from wildfire_gis.models.settings import EXTERNAL_PROJECT_KEYS, Settings, build_settings
from wildfire_gis.outlook import DEFAULT_MAX_LEAD, validate_max_lead
from wildfire_gis.readers.fires.options import FireOptions

type NonEmptyString = Annotated[str, Field(min_length=1)]
type Paths = NonEmptyString | Annotated[list[NonEmptyString], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class GridSection(Section):
    crs: str | int | None = None
    resolution: float | str | None = None
    bounds: list[float] | None = None
    like: str | None = None


class UnobservedPeriod(Section):
    """A known gap in the fire record. Without `region` it applies to every cell."""

    years: Annotated[list[int | date | str], Field(min_length=1, max_length=2)]
    region: Paths | None = None


class FireSource(FireOptions):
    def get_reader_options(self) -> dict[str, Any]:
        """Return the keys that control how the file is read and filtered, where they are set."""
        return self.model_dump(include=set(FireOptions.model_fields), exclude_unset=True)


class FiresSection(FireSource):
    path: Paths | None = None  # may be left out to predict with a saved model
    region: Paths
    years: list[int | date | str] | None = None
    coverage: Literal["detect", "complete"] = "detect"
    unobserved: list[UnobservedPeriod] = Field(default_factory=list)


class FeedSection(FireSource):
    path: Paths


class OutlookSection(Section):
    recent_fires: FeedSection | None = None
    max_lead: int = DEFAULT_MAX_LEAD

    @field_validator("recent_fires", mode="before")
    @classmethod
    def _expand_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"path": value}

    @field_validator("max_lead", mode="before")
    @classmethod
    def _validate_max_lead(cls, max_lead: Any) -> int:
        return validate_max_lead(max_lead)


class ReportSection(Section):
    title: str | None = None
    zones: Paths | None = None


class FeaturesSection(Section):
    lag: int = Settings.lag

    @field_validator("lag", mode="before")
    @classmethod
    def _validate_lag(cls, lag: Any) -> int:
        return Settings(lag=lag).lag


class MapsSection(Section):
    uncertainty: bool | None = None
    applicability: bool | None = None


class ProjectFile(Section):
    output: str = "out"
    seed: int = Settings.seed
    grid: GridSection
    fires: FiresSection
    layers: dict[str, Paths | dict[str, Any]]
    weather: dict[str, Paths | dict[str, Any]] = Field(default_factory=dict)
    features: FeaturesSection = FeaturesSection()
    model: InstanceOf[Settings] = Field(default={}, validate_default=True)  # includes features.lag and seed
    maps: MapsSection = MapsSection()
    outlook: OutlookSection = OutlookSection()
    report: ReportSection = ReportSection()

    @field_validator("model", mode="before")
    @classmethod
    def _build_model_settings(cls, table: Any, info: ValidationInfo) -> Settings:
        if not isinstance(table, dict):
            raise InputError(f'model is {table!r}, but it must be a table. To choose a model, set model.name = "tree".')
        if external_keys := [key for key in EXTERNAL_PROJECT_KEYS if key in table]:
            key = external_keys[0]
            raise InputError(f"there is no key 'model.{key}'. Did you mean {EXTERNAL_PROJECT_KEYS[key]!r}?")
        # `info.data` lacks a key that failed validation; that failure is reported first.
        lag = info.data.get("features", FeaturesSection()).lag
        options = {**table, "lag": lag, "seed": info.data.get("seed", Settings.seed)}
        return build_settings(options.pop("name", Settings.name), options)
