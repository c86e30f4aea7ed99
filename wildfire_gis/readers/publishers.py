"""The public datasets that are identified by file name: their URLs and terms of use."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Publisher(NamedTuple):
    """`page_url` and the directories are formatted with the named groups of the file name's pattern."""

    name: str
    terms: str
    page_url: str  # the page with the terms and the download links
    base_url: str
    directories: Mapping[str, str]  # file name pattern -> directory under base_url


class RemoteFile(NamedTuple):
    publisher: Publisher
    url: str
    page_url: str


NLCD_VERSION = "C1V2"
_NLCD_PATTERN = r"(?P<stem>Annual_NLCD_LndCov_\d{4}_CU)_(?P<version>C\dV\d)\.zip"
# Editions 4 and 5 were published without "_Data_FormatN".
_FPA_FOD_PATTERN = r"(?P<edition>RDS-2013-0009\.\d+)(_Data_Format\d)?_(GPKG|SQLITE|GDB)\.zip"
_WORLDCLIM_STEM = r"wc2\.1_(?P<size>10m|5m|2\.5m|30s)"
_TERRACLIMATE_PATTERN = (
    r"TerraClimate_(tmax|tmin|ppt|vpd|vap|ws|srad|pet|aet|def|soil|q|swe|PDSI)_(?P<year>(19|20)\d\d)\.nc"
)
PUBLISHERS = (
    Publisher(
        "FPA FOD",
        "Karen C. Short, USDA Forest Service Research Data Archive. Free to use; cite the edition.",
        "https://www.fs.usda.gov/rds/archive/catalog/{edition}",
        "https://www.fs.usda.gov",
        {_FPA_FOD_PATTERN: "rds/archive/products/{edition}"},
    ),
    Publisher(
        "Annual NLCD",
        "US Geological Survey. Public domain; credit the USGS.",
        "https://www.mrlc.gov/data",
        "https://www.mrlc.gov",
        {_NLCD_PATTERN: "downloads/sciweb1/shared/mrlc/data-bundles"},
    ),
    Publisher(
        "WorldClim 2.1",
        "Fick and Hijmans (2017). For academic and other non-commercial use. "
        "Redistribution and commercial use need the publisher's permission.",
        "https://worldclim.org",
        "https://geodata.ucdavis.edu",
        {
            rf"{_WORLDCLIM_STEM}_(tmin|tmax|tavg|prec|srad|wind|vapr|elev)\.zip": "climate/worldclim/2_1/base",
            rf"{_WORLDCLIM_STEM}_(tmin|tmax|prec)_(?P<model>[A-Za-z0-9-]+)_(?P<ssp>ssp\d{{3}})_\d{{4}}-\d{{4}}\.tif": (
                "cmip6/{size}/{model}/{ssp}"
            ),
        },
    ),
    Publisher(
        "nClimGrid",
        "Vose and others, NOAA National Centers for Environmental Information. Cite doi:10.7289/V5SX6B56.",
        "https://doi.org/10.7289/V5SX6B56",
        "https://www.ncei.noaa.gov",
        {r"nclimgrid_(prcp|tavg|tmin|tmax)\.nc": "data/nclimgrid-monthly/access"},
    ),
    Publisher(
        "TerraClimate",
        "Abatzoglou and others (2018), Climatology Lab. Public domain (CC0).",
        "https://www.climatologylab.org/terraclimate.html",
        "https://climate.northwestknowledge.net",
        {_TERRACLIMATE_PATTERN: "TERRACLIMATE-DATA"},
    ),
)


def find_remote_file(file_name: str) -> RemoteFile | None:
    """Return the publisher and URLs of `file_name`, or None if it matches no known dataset."""
    for publisher in PUBLISHERS:
        for pattern, directory in publisher.directories.items():
            if match := re.fullmatch(pattern, file_name):
                url = f"{publisher.base_url}/{directory.format_map(match)}/{file_name}"
                return RemoteFile(publisher, url, publisher.page_url.format_map(match))
    return None


def parse_terraclimate_year(file_name: str) -> int | None:
    """Return the year of a TerraClimate file, or None for any other name."""
    match = re.fullmatch(_TERRACLIMATE_PATTERN, file_name)
    return int(match["year"]) if match else None


def find_successor_name(file_name: str) -> str | None:
    """Return the current version's name for an Annual NLCD file of an older version, else None.

    >>> find_successor_name("Annual_NLCD_LndCov_2015_CU_C1V1.zip")
    'Annual_NLCD_LndCov_2015_CU_C1V2.zip'
    """
    match = re.fullmatch(_NLCD_PATTERN, file_name)
    if match and match["version"] < NLCD_VERSION:
        return f"{match['stem']}_{NLCD_VERSION}.zip"
    return None
