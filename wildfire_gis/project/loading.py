"""Load a project file and apply the caller's changes to it."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wildfire_gis.errors import InputError, suggest_name
from wildfire_gis.files import PathLike, list_source_files
from wildfire_gis.output_layout import OutputLayout
from wildfire_gis.project.settings import Paths, ProjectFile
from wildfire_gis.readers.weather.sources import list_weather_patterns

_MISSING_KEY_HINTS = {
    "fires.region": (
        "It says where the record is complete, so that no fire means no fire. "
        'Give a polygon file, the name of a layer, or "bounds".'
    )
}


@dataclass(frozen=True)
class Project:
    """A validated project file, with its output directory resolved."""

    path: Path
    settings: ProjectFile
    output: Path
    # The strings in `changes`. As paths, these may be relative to the working directory.
    command_line_values: frozenset[str] = frozenset()

    @classmethod
    def load(
        cls, path: PathLike, *, output: PathLike | None = None, changes: Mapping[str, Any] | None = None
    ) -> Project:
        """Read and validate the file at `path`. `changes` maps dotted keys, such as "model.name", to values."""
        path = Path(path).absolute()
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. `init` writes a project file.") from error
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            hint = "Text needs quotes, Windows paths need single quotes, and the file must be UTF-8."
            raise InputError(f"{path} is not valid TOML: {error}. {hint}") from error
        for key, value in (changes or {}).items():
            # From Python, a value may hold tuples, paths and NumPy numbers.
            json_value = json.loads(json.dumps(value, default=_convert_to_json))
            _set_dotted_key(content, key, json_value)
        try:
            settings = ProjectFile.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{path}: {_describe_validation_error(error)}") from error
        output_directory = Path(output) if output else path.parent / Path(settings.output).expanduser()
        return cls(path, settings, output_directory.resolve(), frozenset(_collect_strings(changes or {})))

    @property
    def layout(self) -> OutputLayout:
        return OutputLayout(self.output)

    def _resolve_path(self, path: str) -> Path:
        if path in self.command_line_values:
            with suppress(InputError):
                list_source_files(path)  # raises if nothing matches in the working directory
                return Path(path)
        return self.path.parent / Path(path).expanduser()

    def resolve_paths(self, paths: Paths) -> Path | list[Path]:
        """Resolve a key's paths or glob patterns against the project file's directory."""
        return self._resolve_path(paths) if isinstance(paths, str) else [self._resolve_path(path) for path in paths]

    @property
    def layers(self) -> dict[str, dict[str, Any]]:
        """Each layer as a table, with its path resolved."""
        return self._resolve_tables("layers", self.settings.layers)

    @property
    def weather(self) -> dict[str, dict[str, Any]]:
        """Each weather series as a table, with its path resolved."""
        return self._resolve_tables("weather", self.settings.weather)

    @property
    def has_outlook(self) -> bool:
        return bool(self.settings.weather or self.settings.outlook.recent_fires)

    @property
    def max_lead(self) -> int | None:
        """`outlook.max_lead`, or None if the project has no outlook."""
        return self.settings.outlook.max_lead if self.has_outlook else None

    def _resolve_tables(self, section: str, values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        tables = {name: dict(value) if isinstance(value, dict) else {"path": value} for name, value in values.items()}
        for name, table in tables.items():
            paths = table["path"] if isinstance(table.get("path"), list) else [table.get("path")]
            if not (paths and all(isinstance(path, str) and path for path in paths)):
                raise InputError(f"{self.path}: {section}.{name} needs a path, in quotes.")
            table["path"] = self.resolve_paths(table["path"])
            if isinstance(table.get("reclassify"), str):
                table["reclassify"] = self._resolve_path(table["reclassify"])
        return tables

    @property
    def region(self) -> str | Path | list[Path]:
        """`fires.region`: the string "bounds", a layer name, or resolved paths."""
        region = self.settings.fires.region
        if isinstance(region, str) and (region == "bounds" or region in self.settings.layers):
            return region
        return self.resolve_paths(region)

    @property
    def unobserved(self) -> list[dict[str, Any]]:
        """`fires.unobserved` as tables with `years` and, where given, a resolved `region` path."""
        return [
            {"years": gap.years, "region": self.resolve_paths(gap.region)} if gap.region else {"years": gap.years}
            for gap in self.settings.fires.unobserved
        ]

    def list_sources(self) -> list[Path]:
        """Return every input path or glob pattern in the project file."""
        return [
            *self.list_stack_sources(),
            *self.list_weather_sources(),
            *self.list_feed_sources(),
            *self.list_report_sources(),
        ]

    def list_weather_sources(self) -> list[Path]:
        return [pattern for table in self.weather.values() for pattern in list_weather_patterns(table)]

    def list_feed_sources(self) -> list[Path]:
        feed = self.settings.outlook.recent_fires
        return _flatten_paths([self.resolve_paths(feed.path)] if feed else [])

    def list_report_sources(self) -> list[Path]:
        zones = self.settings.report.zones
        return _flatten_paths([self.resolve_paths(zones)] if zones else [])

    def list_stack_sources(self) -> list[Path]:
        """Return the paths and patterns of the grid, the fires, the region and the layers."""
        settings = self.settings
        sources = [self.resolve_paths(paths) for paths in (settings.fires.path, settings.grid.like) if paths]
        sources += [layer["path"] for layer in self.layers.values()]
        sources += [layer["reclassify"] for layer in self.layers.values() if isinstance(layer.get("reclassify"), Path)]
        if not isinstance(self.region, str):
            sources.append(self.region)
        sources += [gap["region"] for gap in self.unobserved if "region" in gap]
        return _flatten_paths(sources)

    def list_input_files(self) -> list[Path]:
        """Return every file that the project reads, with patterns expanded."""
        return list_source_files(self.list_sources())


def parse_change(text: str) -> tuple[str, Any]:
    """Split `key=value`. A value that is not TOML is taken as text.

    >>> parse_change("fires.years=[2001, 2005]"), parse_change("model.name=tree")
    (('fires.years', [2001, 2005]), ('model.name', 'tree'))
    """
    key, separator, value = (part.strip() for part in text.partition("="))
    if not (key and separator):
        raise InputError(f"--set {text!r} must have the form key=value, such as model.name=spatial-logistic.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _flatten_paths(sources: Iterable[Path | list[Path]]) -> list[Path]:
    return [path for paths in sources for path in (paths if isinstance(paths, list) else [paths])]


def _convert_to_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _collect_strings(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return _collect_strings(list(value.values()))
    if isinstance(value, list):
        return [text for item in value for text in _collect_strings(item)]
    return [value] if isinstance(value, str) else []


def _set_dotted_key(content: dict[str, Any], key: str, value: Any) -> None:
    *table_names, leaf_name = key.split(".")
    for name in table_names:
        # Expand the shorthand `NAME = path`, so that its other keys can be set.
        if table_names[0] in ("layers", "weather", "outlook") and isinstance(content.get(name), str | list):
            content[name] = {"path": content[name]}
        content = content.setdefault(name, {})
        if not isinstance(content, dict):
            raise InputError(f"{key} cannot be set, because {name} is a value and not a table.")
    content[leaf_name] = value


def _describe_validation_error(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    error_detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    location = error_detail["loc"]
    cause = error_detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return str(cause)
    if location[:2] == ("fires", "unobserved"):
        return (
            f"fires.unobserved has {error_detail['input']!r} ({error_detail['msg']}). Give a list of tables with "
            '`years` and an optional `region`, such as [{years = [2002, 2003], region = "state.gpkg"}].'
        )
    key = ".".join(map(str, location[:2]))
    if error_detail["type"] == "extra_forbidden":
        section: Any = ProjectFile.model_fields[str(location[0])].annotation if len(location) > 1 else ProjectFile
        return f"there is no key {key!r}. {suggest_name(str(location[-1]), section.model_fields)}"
    if error_detail["type"] == "missing":
        return f"{key} is required. {_MISSING_KEY_HINTS.get(key, '')}".strip()
    return f"{key} is {error_detail['input']!r}. {error_detail['msg']}."
