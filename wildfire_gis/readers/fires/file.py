"""The interpretation of one table of fire records: column roles, validation and per-file filters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd

from wildfire_gis.errors import InputError, warn_about_data
from wildfire_gis.geodesy import parse_crs
from wildfire_gis.readers.fires.causes import CAUSES, read_causes
from wildfire_gis.readers.fires.dates import ParsedDates, compute_span, read_dates
from wildfire_gis.readers.fires.ledger import COVERAGE_COLUMNS, Fires, Ledger, exceeds_invalid_limit
from wildfire_gis.readers.fires.options import FireOptions, to_list
from wildfire_gis.readers.fires.positions import (
    Positions,
    check_positions,
    extract_points,
    is_plausible_crs,
    parse_coordinates,
)
from wildfire_gis.readers.fires.record_table import RecordTable
from wildfire_gis.readers.fires.schemas import (
    COMMON_EXCLUSIONS,
    DATE_ROLES,
    GENERIC_SCHEMA,
    ROLES,
    Exclusion,
    FireSchema,
    assign_roles,
    detect_schema,
    find_column,
    find_date_columns,
    is_ignition_date,
    match_columns,
    normalize_name,
)
from wildfire_gis.readers.fires.sizes import HECTARES_PER_UNIT, infer_size_unit
from wildfire_gis.readers.values import map_distinct_values, normalize_text, parse_numbers

MAX_LISTED_COLUMNS = 60
NUMBER_ROLES = ("x", "y", "size", "id", "year", "day_of_year")
# Columns that replace the geometry. Their names cannot be those of fields.
POINT_COLUMNS = ["<x>", "<y>"]
POINT_INDEX = "<point index>"  # within a multi-point


@dataclass(frozen=True)
class FireFile:
    """A table of fire records, with its schema and the role of each column."""

    records: RecordTable
    schema: FireSchema
    roles: Mapping[str, str]  # role: column name. The role "shape", for the geometry, replaces x and y
    size_unit: str | None
    options: FireOptions

    @classmethod
    def from_records(cls, records: RecordTable, options: FireOptions) -> Self:
        schema = detect_schema(records.names, records.file_name)
        if options.detections is not None and options.detections != schema.detections:
            schema = replace(schema, detections=options.detections)
        roles = assign_roles(schema, records.names, options.columns)
        has_coordinate_columns = "x" in roles and "y" in roles
        requested_axes = {"x", "y"} & options.columns.keys()
        # The geometry of a frame may have been edited since its coordinate columns were written.
        prefers_geometry = (
            records.crs and not requested_axes and not (schema.prefers_coordinate_columns and records.file_name)
        )
        if records.geometry and (prefers_geometry or not has_coordinate_columns):
            roles = {"shape": records.geometry} | {role: roles[role] for role in roles if role not in {"x", "y"}}
        unit = (infer_size_unit(roles["size"]) or schema.size_unit) if "size" in roles else None
        return cls(records, schema, roles, unit, options)

    @property
    def label(self) -> str:
        return self.records.label

    @property
    def has_positions(self) -> bool:
        return "shape" in self.roles or {"x", "y"} <= self.roles.keys()

    @property
    def is_dated(self) -> bool:
        return "date" in self.roles or "year" in self.roles

    @property
    def exclusions(self) -> list[Exclusion]:
        """The exclusion rules, resolved to this file's columns. `where` replaces the rules of its columns."""
        rules = [*self.schema.exclusions, *COMMON_EXCLUSIONS]
        matched_rules = [
            rule._replace(column=name) for rule in rules for name in match_columns([rule.column], self.records.names)
        ]
        if self.options.columns.get("type") and "type" in self.roles:
            matched_rules += [rule._replace(column=self.roles["type"]) for rule in COMMON_EXCLUSIONS]
        overridden = list(self._resolve_where())
        if self.options.columns.get("type") == "":
            overridden += match_columns(ROLES["type"], self.records.names)
        return [rule for rule in matched_rules if rule.column not in overridden]

    @property
    def cause_columns(self) -> list[str]:
        """The columns of causes in order of preference. A later one fills the unknown causes of earlier ones."""
        if "cause" not in self.roles:
            return []
        if self.schema is GENERIC_SCHEMA and "cause" not in self.options.columns:
            return match_columns(ROLES["cause"], self.records.names)
        return [self.roles["cause"]]

    def check_columns(self) -> None:
        """Raise InputError, before any record is read, if a column that the options require is missing."""
        if not self.has_positions:
            raise self._build_missing_column_error("longitude and latitude", 'x = "...", y = "..."')
        if self.options.min_size and "size" not in self.roles:
            raise self._build_missing_column_error("sizes, which fires.min_size needs", 'size = "..."')
        if self.options.cause and "cause" not in self.roles:
            raise self._build_missing_column_error("causes, which fires.cause needs", 'cause = "..."')
        self._check_date_columns()
        is_yearly = "year" in self.roles and not {"date", "month", "day_of_year"} & self.roles.keys()
        date_columns = find_date_columns(self.records.names)
        if is_yearly and "year" not in self.options.columns and date_columns:
            warn_about_data(
                f'{self.label} is read by year. For months, set fires.columns = {{ date = "{date_columns[0]}" }}.'
            )
        if "size" in self.roles and not self.size_unit:
            message = f'{self.label}: column {self.roles["size"]!r} has no unit. Set fires.size_unit to "acres" or "ha"'
            if self.options.min_size:
                raise InputError(f"{message}, since fires.min_size needs the sizes.")
            warn_about_data(f"{message} to use its sizes.")

    def _build_missing_column_error(self, content: str, keys: str) -> InputError:
        if self.schema.detections and self.has_positions:
            return InputError(f"{self.label} holds satellite detections, which have no {content}. Remove that key.")
        return InputError(
            f"{self.label} has no known column of {content}. Set fires.columns = {{ {keys} }}. "
            f"Its columns are {', '.join(self.records.names[:MAX_LISTED_COLUMNS])}."
        )

    def _check_date_columns(self) -> None:
        if self.schema.detections and self.date_error:
            raise InputError(self.date_error)
        if {"date", "year"} & self.options.columns.keys():
            return
        if self.schema.truncated_names:
            raise InputError(
                f"{self.label} is a WFIGS shapefile, whose truncated column names do not show which date is the "
                "discovery date. Download the GeoPackage instead, or name that column (the poly_ dates are edits), "
                'as in fires.columns = { date = "attr_Fir_7" }.'
            )
        if "date" in self.roles and not is_ignition_date(self.schema, self.roles["date"]):
            warn_about_data(
                f"{self.label}: column {self.roles['date']!r} is used as the ignition date. "
                "Set fires.columns to use another."
            )

    def read_columns(self, max_rows: int | None = None) -> pd.DataFrame:
        """Read the required columns unparsed, except that the geometry is converted to POINT_COLUMNS."""
        filter_columns = [*self._resolve_where(), *(rule.column for rule in self.exclusions)]
        columns = list(dict.fromkeys([*self.roles.values(), *self.cause_columns, *filter_columns]))
        numeric_columns = {self.roles.get(role) for role in (*NUMBER_ROLES, "shape")}
        text_columns = [name for name in columns if name not in numeric_columns]
        cells = self.records.read(columns, text_columns=text_columns, max_rows=max_rows)
        if cells.empty:
            raise InputError(f"{self.label} has no records. Check that it is the right file.")
        if "shape" in self.roles:
            coordinates, indices = extract_points(cells.pop(self.roles["shape"]))
            if len(indices) > len(cells):
                cells = cells.take(indices).reset_index(drop=True)
                cells[POINT_INDEX] = np.arange(len(indices)) - np.searchsorted(indices, indices)
            cells[POINT_COLUMNS] = coordinates
        return cells

    def parse_positions(self, cells: pd.DataFrame) -> Positions:
        crs = None if self.options.crs is None else parse_crs(self.options.crs)
        if "shape" in self.roles:
            names = ("x", "y")
            x, y = cells[POINT_COLUMNS].to_numpy().T
            # fires.crs replaces a stated CRS only if that is of the wrong kind, as in GeoJSON that holds meters.
            if self.records.crs and (crs is None or is_plausible_crs(x, y, self.records.crs)):
                crs = self.records.crs
        else:
            names = self.roles["x"], self.roles["y"]
            x = parse_coordinates(cells[names[0]], "EW", self.label, decimal=self.records.decimal)
            y = parse_coordinates(cells[names[1]], "NS", self.label, decimal=self.records.decimal)
            if self.schema.prefers_coordinate_columns and crs and not crs.is_geographic and (np.abs(y) <= 90).any():
                crs = None  # fires.crs applies to another file of the list
        return check_positions(x, y, crs, default_crs=self.schema.crs, label=self.label, names=names)

    def parse_dates(self, cells: pd.DataFrame, positions: Positions) -> ParsedDates:
        if not self.is_dated:
            empty_dates = {"year": 0, "month": 0, "date": np.datetime64("NaT", "ms"), "hour": np.nan}
            return ParsedDates(pd.DataFrame(empty_dates, cells.index), "none", is_utc=False)
        columns = {role: cells[self.roles[role]] for role in DATE_ROLES if role in self.roles}
        order = self.options.date_order
        dates = read_dates(
            columns, lambda: positions.to_degrees()[0], schema=self.schema, order=order, label=self.label
        )
        named_roles = {role for role in DATE_ROLES if self.options.columns.get(role)}
        if named_roles == {"year"} and "year" not in self.roles:  # the column belongs to another file of the list
            return replace(dates, table=dates.table.assign(month=0, date=np.datetime64("NaT", "ms")))
        return dates

    def load(self) -> Fires:
        """Read the valid wildfires that `where` allows, with the `id` and `hour` that deduplication needs."""
        cells = self.read_columns()
        positions = self.parse_positions(cells)
        dates = self.parse_dates(cells, positions)
        if dates.placeholders:
            warn_about_data(f"{self.label}: {dates.placeholders}.")
        columns = {"x": positions.x, "y": positions.y, **dates.table, **self._parse_attributes(cells)}
        table = pd.DataFrame(columns, cells.index, copy=False)
        invalid_masks = {"no valid position": table.x.isna()}
        if self.is_dated:
            invalid_masks["no valid date"] = table.date.isna() if self.schema.detections else table.year == 0
        is_invalid = np.logical_or.reduce(list(invalid_masks.values()))
        span = compute_span(dates.table[~is_invalid])
        fires = Fires(self.label, table, positions.crs, span, Ledger(len(table)), table.iloc[:0])

        # Filters come first, so that the records that they exclude do not count towards the limit on invalid ones.
        is_covered = ~is_invalid
        for reason, is_excluded, limits_coverage in self._iter_filter_masks(cells, table):
            fires = fires.drop_records(is_excluded.reindex(fires.table.index), reason)
            if limits_coverage:
                is_covered &= ~is_excluded.to_numpy()
        selected = fires.table.index
        for reason, mask in invalid_masks.items():
            fires = fires.drop_records(mask.reindex(fires.table.index), reason, "invalid")
        invalid_count = len(selected) - len(fires.table)
        accepted_count = (self.options.max_invalid or 0) * len(selected)
        if exceeds_invalid_limit(invalid_count, len(selected)) and invalid_count > accepted_count:
            invalid_cells = cells.loc[selected.difference(fires.table.index)]
            raise self._build_invalid_records_error(invalid_cells, fires.ledger, len(selected))

        # The records that are kept are added to `unfiltered` after deduplication.
        is_covered[fires.table.index] = False
        unfiltered = table.loc[is_covered & (not self.schema.detections), COVERAGE_COLUMNS]
        return replace(fires, unfiltered=unfiltered, date_error=self.date_error, axis_advice=self.axis_advice)

    @property
    def date_error(self) -> str | None:
        if self.is_dated:
            return None
        return (
            f'{self.label} has no known column of dates or years. Set fires.columns = {{ date = "..." }}. '
            f"Its columns are {', '.join(self.records.names[:MAX_LISTED_COLUMNS])}."
        )

    @property
    def axis_advice(self) -> str | None:
        if {"x", "y"} <= self.options.columns.keys():
            return None
        if "shape" in self.roles:
            return "Exchange them in the file, with Swap X and Y Coordinates in QGIS."
        x = self.roles["x"]
        y = self.roles["y"]
        return f'Set fires.columns = {{ x = "{y}", y = "{x}" }}, or x = "{x}", y = "{y}" if the file is right.'

    def _parse_attributes(self, cells: pd.DataFrame) -> dict[str, Any]:
        columns = {role: cells[name] for role, name in self.roles.items() if role != "shape"}
        attributes: dict[str, Any] = {"hectares": np.nan, "cause": pd.Series("unknown", cells.index, dtype=CAUSES)}
        if self.size_unit:
            sizes = parse_numbers(columns["size"], self.label, decimal=self.records.decimal)
            attributes["hectares"] = sizes.where(sizes.between(0, np.inf, "left")) * HECTARES_PER_UNIT[self.size_unit]
        for name in self.cause_columns:
            causes = read_causes(cells[name], self.schema.cause_codes)
            attributes["cause"] = causes.where(attributes["cause"] == "unknown", attributes["cause"])
        if "state" in columns:
            attributes["state"] = map_distinct_values(columns["state"], _normalize_states)
        if "id" in columns and not self.schema.detections:
            attributes["id"] = columns["id"]
            if POINT_INDEX in cells:
                attributes["point_index"] = cells[POINT_INDEX]
        return attributes

    def _resolve_where(self) -> dict[str, list[Any]]:
        """Map each column that `where` names to its allowed values."""
        allowed = {}
        for requested, values in self.options.where.items():
            role = self.roles.get("state") if normalize_name(requested) == "state" else None
            column = role or find_column(requested, self.records.names, self.label, "fires.where")
            allowed[column] = to_list(values)
        return allowed

    def _iter_filter_masks(self, cells: pd.DataFrame, table: pd.DataFrame) -> Iterator[tuple[str, pd.Series, bool]]:
        """Yield each filter's reason, its mask of excluded rows, and whether it limits the coverage."""
        normalized = {}
        for rule in self.exclusions:
            if rule.column not in normalized:
                normalized[rule.column] = map_distinct_values(cells[rule.column], _normalize_for_comparison)
            actual = normalized[rule.column]
            excluded_values = [value for value in actual.cat.categories if re.fullmatch(rule.values, value)]
            yield rule.reason, actual.isin(excluded_values), True
        for column, values in self._resolve_where().items():
            is_state = column == self.roles.get("state")
            allowed = pd.Series(values, dtype=object)
            allowed = _normalize_for_comparison(_normalize_states(allowed) if is_state else allowed)
            actual = map_distinct_values(table.state if is_state else cells[column], _normalize_for_comparison)
            self._check_where_values(column, list(allowed), actual)
            limits_coverage = column in {self.roles.get(role) for role in ("state", *DATE_ROLES)}
            yield f"{column} is not one of the values in fires.where", ~actual.isin(allowed), limits_coverage

    def _check_where_values(self, column: str, allowed: Sequence[str], values: pd.Series) -> None:
        """Raise InputError for an `allowed` value that misspells one of `values`. Warn of other absent ones."""
        absent = [value for value in allowed if value not in values.cat.categories]
        rejected = [value for value in values.cat.categories if value not in allowed]
        for value in absent:
            if not re.search(r"\d", value) and (nearest := get_close_matches(value, rejected, n=1, cutoff=0.8)):
                raise InputError(
                    f"{self.label} has no {column} = {value!r}, which fires.where allows. Did you mean "
                    f"{nearest[0]!r}? Correct or remove that value."
                )
        if absent:
            examples = ", ".join(filter(None, values.value_counts().index[:8]))
            warn_about_data(
                f"{self.label} has no {column} = {', '.join(absent)}, which fires.where allows. It has {examples}."
            )

    def _build_invalid_records_error(self, cells: pd.DataFrame, ledger: Ledger, record_count: int) -> InputError:
        example_columns = {self.roles[role]: self.roles[role] for role in ("x", "y", *DATE_ROLES) if role in self.roles}
        if "shape" in self.roles:
            example_columns = dict(zip("xy", POINT_COLUMNS, strict=True)) | example_columns
        first_record = cells.iloc[:1].replace(np.inf, np.nan)
        example = ", ".join(
            f"{name} = {normalize_text(first_record[column]).iloc[0][:40]!r}"
            for name, column in example_columns.items()
        )
        reasons = " and ".join(f"{count:,} have {reason}" for reason, count in ledger.invalid.items())
        advice = "Correct them, or name other columns in fires.columns."
        if len(cells) < record_count:
            limit = min((100 * len(cells) // record_count + 1) / 100, 1)
            advice += f" To accept the loss, which lowers every count and probability, set fires.max_invalid = {limit}."
        if "no valid date" in ledger.invalid and "date" in self.roles:
            advice += ' To ignore that date column, set fires.columns = { date = "" }.'
        return InputError(
            f"{self.label}: of {ledger.read:,} records, {reasons}, which is too many to leave out. The first is record "
            f"{cells.index[0] + 1:,} ({example}). {advice}"
        )


def reconcile_schemas(files: Sequence[FireFile], options: FireOptions) -> list[FireFile]:
    """Resolve the settings that depend on all the files: fires.columns, the id column and the size unit."""
    names = list(dict.fromkeys(name for file in files for name in file.records.names))
    for column in filter(None, options.columns.values()):
        find_column(column, names, files[0].label, "fires.columns")
    # fires.size_unit applies to the files without a unit or, if there are none, overrides the schemas' defaults.
    any_unit_missing = any("size" in file.roles and not file.size_unit for file in files)
    reconciled = []
    for file in files:
        same_schema_columns = [other.records.names for other in files if other.schema is file.schema]
        common_ids = [
            key
            for key in file.schema.columns.get("id", ())
            if all(match_columns([key], columns) for columns in same_schema_columns)
        ]
        if common_ids and "id" not in options.columns:
            file = replace(file, roles={**file.roles, "id": match_columns(common_ids, file.records.names)[0]})
        if options.size_unit and "size" in file.roles and not (any_unit_missing and file.size_unit):
            column_unit = infer_size_unit(file.roles["size"]) or options.size_unit
            if HECTARES_PER_UNIT[column_unit] != HECTARES_PER_UNIT[options.size_unit]:
                raise InputError(
                    f"fires.size_unit is {options.size_unit!r}, but the sizes of {file.label} are in column "
                    f"{file.roles['size']!r}. Remove the key, or rename the column."
                )
            file = replace(file, size_unit=options.size_unit)
        reconciled.append(file)
    return reconciled


def _normalize_for_comparison(values: pd.Series) -> pd.Series:
    """Convert to lower-case text, with integers in canonical form: "071" becomes "71"."""
    return normalize_text(values).str.lower().str.replace(r"^0*(\d+)([.,]0*)?$", r"\1", regex=True).astype("category")


def _normalize_states(values: pd.Series) -> pd.Series:
    """Convert state names to upper case, without a "US-" prefix.

    >>> _normalize_states(pd.Series(["ok", "US-NV", "=A1"])).tolist()
    ['OK', 'NV', 'A1']
    """
    # Only the characters of a name are kept, so that no cell can act as a formula or as markup.
    text = normalize_text(values).str.upper().str.replace(re.compile(r"^US-|^\W+|[^\w '-]"), "", regex=True)
    return text.mask(text == "").astype("category")
