"""The known schemas of fire records, and the assignment of columns to roles such as x, date and size.

Columns are specified as regular expressions, in order of preference, that match the output of `normalize_name`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wildfire_gis.errors import InputError, suggest_name

PRESCRIBED_REASON = "a prescribed burn"
COMPLEX_REASON = "a complex of fires that have their own records"
NOT_WILDFIRE_REASON = "an incident that is not a wildfire"
_PREFIX = "(wild)?(fire)?(incident|event)?"  # may precede any name of ROLES
_SIZE_WORDS = "fire|burn|burned|burnt|total|final|gis|size|area|in"
_DEGREES = "(start|ignition|origin|point|decimal)?({})(dd|dd83|deg|degrees|decimaldegrees|dms|wgs84|nad83)?"
_START = "ignition|ignited|ig|start|started|discovery|discovered|alarm|initial"
_REPORT = "report|reported|detection|detected|acq|acquisition"
_ROLE_PATTERNS = {
    "x": ("longitude", _DEGREES.format("lon|long|lng|longitude"), "(point)?x(coord|coordinate)?|easting"),
    "y": ("latitude", _DEGREES.format("lat|latitude"), "(point)?y(coord|coordinate)?|northing"),
    "date": (
        f"(({_START})date(time)?|date(time)?(of)?({_START})|started|discovered)(utc)?",
        "date(time)?(utc)?|timestamp",
        f"(({_REPORT})date(time)?|date(time)?(of)?({_REPORT})|reported)(utc)?",
    ),
    "year": (f"({_START})?year|yr",),
    "month": (f"({_START})?month",),
    "day": (f"({_START})?day",),
    "day_of_year": (f"({_START})?(doy|dayofyear)",),
    "time": (),
    "size": (
        f"({_SIZE_WORDS})*(acres|ac|hectares|ha|km2)({_SIZE_WORDS})*",
        f"({_SIZE_WORDS})*(size|area)({_SIZE_WORDS})*",
    ),
    "cause": ("cause(class|classification|category|group|type)", "(general)?cause", "causegeneral"),
    "state": ("state|province",),
    "id": ("(fire|incident|event)id", "id"),
    "type": ("type(category|code)?",),
}
# The column names of each role in any file. The patterns of a schema take precedence.
ROLES = {role: tuple(f"{_PREFIX}({pattern})" for pattern in patterns) for role, patterns in _ROLE_PATTERNS.items()}
DATE_ROLES = ("date", "time", "year", "month", "day", "day_of_year")
# Edit, creation and containment dates, also as a shapefile truncates their names.
_NON_IGNITION_DATES = (
    "end|out|cont|exting|updat|mod|creat|edit|valid|last|final|clos|curr|load|export|insert|enter|entry|process"
    "|approv|publi|revis|added|chang|saved|perim|date(c|cr|cre|crea|cu|cur|u|up|upd)$"
)


class Exclusion(NamedTuple):
    """A rule that excludes records that are not wildfires."""

    column: str
    values: str  # a pattern, in lower case
    reason: str


@dataclass(frozen=True)
class FireSchema:
    """The column names and conventions of one publisher's fire records."""

    name: str
    signature_columns: tuple[str, ...]  # alternatives; each is a space-separated set of required columns
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    crs: str = "EPSG:4326"  # of its longitudes and latitudes
    prefers_coordinate_columns: bool = False  # the geometry is derived from those columns
    # local: dates are as written. utc: they are UTC timestamps. stated: they are UTC only if marked so.
    time_reference: Literal["local", "utc", "stated"] = "local"
    date_order: str | None = None
    size_unit: str | None = None
    cause_codes: Mapping[str, Iterable[int]] = field(default_factory=dict)
    exclusions: tuple[Exclusion, ...] = ()
    detections: bool = False  # a record is a hot pixel, not a fire
    file_name: str | None = None  # a pattern that identifies an extract without the signature columns
    truncated_names: bool = False  # the date column cannot be identified by its name


_TYPE = ROLES["type"][0]
_FALSE_REPORT = f"{_TYPE}|{_PREFIX}(status|disposition|category|cause)"
# These apply to every schema of reported fires.
COMMON_EXCLUSIONS = (
    Exclusion(
        _TYPE,
        r"(?!.*escape)(prescribed.*|rx( .*)?|(controlled|planned|permitted|hazard reduction) .*)",
        PRESCRIBED_REASON,
    ),
    Exclusion(_TYPE, "cx|(incident )?complex", COMPLEX_REASON),
    Exclusion(_TYPE, "fa", "a false alarm"),
    Exclusion(_FALSE_REPORT, r"(.*\W)?false[ _-]?(alarm|report|call).*|unfounded|no fire( found)?", "a false alarm"),
    Exclusion(_FALSE_REPORT, r"duplicated?( \w+)?", "marked as a duplicate"),
    Exclusion(_TYPE, r"((test|training|exercise|drill)\W*)+(fire|record|incident)?", "a test or training record"),
    Exclusion(
        _TYPE,
        r"(structure|structural|building|house|vehicle|car|dumpster)([ _-]?fire)?|(fire\W+)(structure|vehicle)"
        r"|hazmat|flood|earthquake|medical( aid)?|(search and )?rescue",
        NOT_WILDFIRE_REASON,
    ),
)
SCHEMAS = (
    FireSchema(
        "FPA FOD",
        ("fodid", "fpaid", "statcausedescr", "nwcgcauseclassification", "firesize discovery(date|doy)|fireyear"),
        {
            "date": ("discoverydate", "discovery"),  # a shapefile truncates names to ten characters
            "day_of_year": ("discoverydoy",),
            "size": ("firesize",),
            "cause": ("nwcgcause(classification)?", "(stat)?causedescr", "nwcggeneralcause", "statcause|.*causecode"),
            "id": ("fodid", "fpaid"),
        },
        crs="EPSG:4269",
        prefers_coordinate_columns=True,
        date_order="month-first",
        size_unit="acres",
        cause_codes={"natural": [1], "human": range(2, 13)},
        file_name="fpa.?fod",
    ),
    FireSchema(
        "FIRMS",
        ("acqdate frp|confidence|brightness|brightti4|acqtime",),
        {"date": ("acqdate",), "time": ("acqtime",)},
        prefers_coordinate_columns=True,
        time_reference="utc",
        exclusions=(
            Exclusion("type", "[123]", "a hot spot that is not a vegetation fire"),
            Exclusion("confidence", r"l|low|[12]?\d([.,]\d+)?", "a detection of low confidence"),
        ),
        detections=True,
    ),
    FireSchema(
        "WFIGS",
        ("firediscoverydatetime", "firediscov irwinid"),
        {
            # The first reported position is often corrected later, by up to tens of kilometres.
            "x": ("x", "longitude", "initiallongitude"),
            "y": ("y", "latitude", "initiallatitude"),
            "date": ("firediscov(erydatetime)?",),
            "size": ("incidentsize|incidentsi", "dailyacres", "finalacres", "calculatedacres", "gisacres"),
            "state": ("poostate",),
            "id": ("uniquefire(identifier)?", "irwinid"),
        },
        crs="EPSG:4269",
        time_reference="utc",
        date_order="month-first",
        size_unit="acres",
        exclusions=(
            Exclusion("incidentty(pecategory)?", "rx", PRESCRIBED_REASON),
            Exclusion("incidentty(pecategory)?", "cx", COMPLEX_REASON),
            Exclusion("incidentty(pecategory)?", "fa", "a false alarm"),
            Exclusion("incidentty(pecategory)?", "(?!wf)[a-z]{2}", NOT_WILDFIRE_REASON),
        ),
    ),
    FireSchema(
        "WFIGS shapefile",
        (r"fir\d+ inc\d+", "gisac datec"),
        {"size": ("gisac",), "id": ("uniqu", "irwin")},
        crs="EPSG:4269",
        time_reference="stated",
        date_order="month-first",
        size_unit="acres",
        # The numbers in the truncated names vary between downloads, but only one column holds these codes.
        exclusions=(
            Exclusion(r"inc\d+|incid", "rx", PRESCRIBED_REASON),
            Exclusion(r"inc\d+|incid", "cx", COMPLEX_REASON),
            Exclusion(r"inc\d+|incid", "fa", "a false alarm"),
        ),
        truncated_names=True,
    ),
    FireSchema(
        "MTBS",
        ("igdate incidtype|burnbndac|firetype",),
        {"x": ("burnbndlon",), "y": ("burnbndlat",), "size": ("burnbndac",)},
        crs="EPSG:4269",
        size_unit="acres",
        exclusions=(Exclusion("incidtype|firetype", "prescribed.*|rx", PRESCRIBED_REASON),),
    ),
    FireSchema(
        "CAL FIRE",
        ("alarmdate gis(calculated)?acres",),
        {"date": ("alarmdate",), "size": ("gis(calculated)?acres",), "id": ("irwinid", "incnum")},
        cause_codes={"natural": [1, 17], "human": [*range(2, 14), 15, 16, 18, 19]},
    ),
    FireSchema(
        "CAL FIRE incidents",
        ("incidentdate(only)?created incidentacresburned|incidentlongitude",),
        {"date": ("incidentdatecreated", "incidentdateonlycreated")},
    ),
    FireSchema(
        "NFDB",
        ("repdate sizeha", "nfdbfireid", "cfsrefid"),
        {"date": ("repdate",), "size": ("sizeha",), "id": ("nfdbfireid", "cfsrefid")},
        crs="EPSG:4269",
        prefers_coordinate_columns=True,
        exclusions=(
            Exclusion("cause2?", "h-pb", PRESCRIBED_REASON),
            Exclusion("prescribed", "pb|y|yes|true|1", PRESCRIBED_REASON),
            Exclusion("firetype", "pb|prescribed.*", PRESCRIBED_REASON),
        ),
    ),
)
GENERIC_SCHEMA = FireSchema(
    "other",
    (),
    time_reference="stated",
    exclusions=(Exclusion("treatmentid", ".+", PRESCRIBED_REASON),),  # the layer beside CAL FIRE's wildfires
)
DETECTIONS_SCHEMA = FireSchema(
    "satellite detections", (), {"date": ("datahora(gmt)?", "yearday")}, time_reference="stated", detections=True
)
_SENSOR_COLUMNS = "frp(mw)?|fireradiativepower(mw)?|bright(ness)?(t[a-z]*\\d*)?k?|satell?ite|sensor"


def normalize_name(name: object) -> str:
    """Reduce a column name to lower-case letters and digits, without an attr_ or poly_ prefix.

    >>> normalize_name("attr_Fire Cause")
    'firecause'
    """
    return re.sub(r"^(attr|poly)_|[\W_]", "", str(name).casefold())


def match_columns(patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the `names` that match `patterns`, in the order of the patterns."""
    return [name for pattern in patterns for name in names if re.fullmatch(pattern, normalize_name(name))]


def detect_schema(names: Sequence[str], file_name: str = "") -> FireSchema:
    """Identify the schema from the column `names`, or else from `file_name`."""
    for schema in SCHEMAS:
        if any(
            all(match_columns([column], names) for column in signature.split())
            for signature in schema.signature_columns
        ):
            return schema
    describes_fires = match_columns([*ROLES["size"], *ROLES["cause"], ROLES["id"][0]], names)
    if match_columns([_SENSOR_COLUMNS], names) and not describes_fires:
        return DETECTIONS_SCHEMA
    for schema in SCHEMAS:
        matches_name = schema.file_name and re.search(schema.file_name, file_name.lower())
        if matches_name and match_columns(schema.columns["size"], names):
            return schema
    return GENERIC_SCHEMA


def find_column(requested: str, names: Sequence[str], label: str, key: str) -> str:
    """Return the name that matches `requested`, ignoring case and punctuation. `key` names the option."""
    if requested in names:
        return requested
    matches = [name for name in names if normalize_name(name) == normalize_name(requested)]
    if not matches:
        raise InputError(f"{label} has no column {requested!r}, which {key} names. {suggest_name(requested, names)}")
    return matches[0]


def find_date_columns(names: Sequence[str]) -> list[str]:
    """Return the columns that may contain the ignition date."""
    return [
        name
        for name in names
        if "date" in normalize_name(name) and not re.search(_NON_IGNITION_DATES, normalize_name(name))
    ]


def assign_roles(schema: FireSchema, names: Sequence[str], overrides: Mapping[str, str]) -> dict[str, str]:
    """Map each role to its column. `overrides` is `fires.columns`, in which "" removes a role."""
    roles = {}
    for role, patterns in ROLES.items():
        requested = [re.escape(normalize_name(overrides[role]))] if overrides.get(role) else []
        exact = [name for name in names if name == overrides.get(role)]
        if matches := exact or match_columns([*requested, *schema.columns.get(role, ()), *patterns], names):
            roles[role] = matches[0]
    date_columns = find_date_columns(names)
    if len(date_columns) == 1 and "year" not in roles:
        roles.setdefault("date", date_columns[0])
    # Naming `year` without `date` uses only the parts named.
    if overrides.get("year") and not overrides.get("date") and "year" in roles:
        roles = {role: name for role, name in roles.items() if role in overrides or role not in DATE_ROLES}
    return {role: name for role, name in roles.items() if overrides.get(role) != ""}


def is_ignition_date(schema: FireSchema, name: str) -> bool:
    """Return whether `name` is a known name of the start or report date of a fire."""
    patterns = [*schema.columns.get("date", ()), *ROLES["date"]]
    return bool(match_columns(patterns, [name])) and "creat" not in normalize_name(name)
