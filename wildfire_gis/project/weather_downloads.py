"""The public weather files that a project needs, and which of them end too early."""

from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from wildfire_gis.alignment.exposure import parse_span
from wildfire_gis.errors import InputError
from wildfire_gis.files import split_layer
from wildfire_gis.outlook.anomalies import ANOMALY_MONTHS
from wildfire_gis.project.loading import Project
from wildfire_gis.readers.downloads import read_last_month
from wildfire_gis.readers.publishers import find_remote_file, parse_terraclimate_year
from wildfire_gis.readers.weather.sources import WeatherSource, convert_template_to_glob

PUBLICATION_DELAY = timedelta(days=10)  # after the end of a month, within which nClimGrid adds it
TERRACLIMATE_FIRST_YEAR = 1950
MAX_UNPUBLISHED_YEARS = 2  # TerraClimate adds each year some months after its end, and sometimes later


class AnnualFile(NamedTuple):
    """One year of a template."""

    path: Path
    is_optional: bool  # whether the publisher may not have it yet


def get_today() -> date:
    return date.today()


def expand_annual_templates(project: Project) -> dict[Path, list[AnnualFile]]:
    """Return the files of each template of TerraClimate's names, by the template's glob."""
    files_by_glob: dict[Path, list[AnnualFile]] = {}
    last_year = get_today().year - 1
    for source in map(WeatherSource.from_value, project.weather.values()):
        for template in (str(split_layer(path)[0]) for path in source.paths):
            if "{year}" not in template or not parse_terraclimate_year(_fill_template(template, last_year).name):
                continue
            years = range(_choose_first_year(project, source), last_year + 1)
            files_by_glob.setdefault(Path(convert_template_to_glob(template)), []).extend(
                AnnualFile(_fill_template(template, year), year > last_year - MAX_UNPUBLISHED_YEARS) for year in years
            )
    return files_by_glob


def _fill_template(template: str, year: int) -> Path:
    return Path(template.replace("{year}", str(year)))


def _choose_first_year(project: Project, source: WeatherSource) -> int:
    """Return the year of `start`, or else the first that the anomalies of the record's first month need."""
    if source.start is not None:
        return max(source.first_month // 12, TERRACLIMATE_FIRST_YEAR)
    years = project.settings.fires.years
    if not years:
        raise InputError(
            f"{project.path}: fetch cannot tell from which year to download {source.paths[0]}. "
            "Set fires.years, or the series' `start`."
        )
    return max(parse_span(years)[0].year - max(ANOMALY_MONTHS) // 12, TERRACLIMATE_FIRST_YEAR)


def find_outdated_files(project: Project) -> dict[Path, int]:
    """Return the last month of each weather file whose publisher should by now have a later one."""
    published = get_today() - PUBLICATION_DELAY
    latest_month = 12 * published.year + published.month - 2
    last_months = {}
    for source in map(WeatherSource.from_value, project.weather.values()):
        for path in _list_existing_files(source):
            if path.suffix == ".nc" and find_remote_file(path.name):
                year = parse_terraclimate_year(path.name)
                expected_month = min(latest_month, 12 * year + 11) if year else latest_month
                if (last_month := read_last_month(path)) < expected_month:
                    last_months[path] = last_month
    return last_months


def _list_existing_files(source: WeatherSource) -> list[Path]:
    try:
        return source.list_files()
    except InputError:
        return []
