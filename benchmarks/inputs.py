"""Large inputs, generated once from the real samples."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.harness import BenchmarkContext

NATIONAL_BOUNDS = (-125, 24.5, -66.5, 50)
NLCD_SHAPE = (104_424, 161_190)
NLCD_CORNER = (-2_493_045, 3_310_005)
CLIPS = ("Annual_NLCD_LndCov_2021_CU_C1V0.tif", "nlcd_2021_land_cover_l48_20230630.tif")


def create_land_cover(
    context: BenchmarkContext, shape: tuple[int, int], corner: tuple[int, int], *, tiled: bool = True
) -> Path:
    """Write 30 m NLCD by repeating a clip of farms and towns and a clip of desert and mountains."""
    path = context.work_directory / f"nlcd_{shape[0]}_{shape[1]}_{'tiled' if tiled else 'striped'}.tif"
    if path.exists():
        return path
    clips = []
    for name in CLIPS:
        with rasterio.open(context.data_directory / "landcover" / name) as clip:
            clips.append(clip.read(1)[:1483].astype("uint8"))
    pattern = np.hstack(clips)
    band = np.tile(pattern, (1, shape[1] // pattern.shape[1] + 1))[:, : shape[1]]
    block_options = {"tiled": True, "blockxsize": 512, "blockysize": 512} if tiled else {"blockysize": 1}
    profile = {
        "count": 1,
        "dtype": "uint8",
        "nodata": 0,
        "crs": "EPSG:5070",
        "compress": "deflate",
        "bigtiff": "if_safer",
    }
    transform = Affine(30, 0, corner[0], 0, -30, corner[1])
    temporary_path = path.with_suffix(".part")
    with rasterio.open(
        temporary_path,
        "w",
        "GTiff",
        *shape[::-1],
        transform=transform,
        zlevel=3,
        num_threads="all_cpus",
        **profile,
        **block_options,
    ) as file:
        for row in range(0, shape[0], 512):
            rows = np.arange(row, min(row + 512, shape[0]))
            file.write(band[rows % len(band)], 1, window=((row, rows[-1] + 1), (0, shape[1])))
    return temporary_path.rename(path)


def create_fire_database(context: BenchmarkContext, rows: int = 2_300_000) -> tuple[Path, Path]:
    """Write a CSV and an SQLite file with the size and the columns of FPA FOD's sixth edition, at real positions."""
    import pandas as pd

    csv = context.work_directory / "fpa_fod.csv"
    database = context.work_directory / "fpa_fod.sqlite"
    if csv.exists():
        return csv, database
    rng = np.random.default_rng(0)
    sampled_fires = pd.read_parquet(context.data_directory / "fires" / "fpa_fod_all_year_only.parquet").sample(
        rows, replace=True, random_state=0
    )
    days = pd.date_range("1992-01-01", "2020-12-31")
    day = rng.integers(len(days), size=rows)
    ids = np.arange(1, rows + 1)
    dates = np.array([f"{date.month}/{date.day}/{date.year}" for date in days])[day]

    def sample_strings(*choices: str) -> np.ndarray:
        return np.array(choices, dtype=object)[rng.integers(len(choices), size=rows)]

    table = {"FOD_ID": ids, "FPA_ID": np.char.add("FS-", ids.astype(str))}
    table |= {
        name: sample_strings("FED", "NONFED", "INTERAGCY")
        for name in ("SOURCE_SYSTEM_TYPE", "SOURCE_SYSTEM", "NWCG_REPORTING_AGENCY")
    }
    for name in (
        "NWCG_REPORTING_UNIT_ID",
        "NWCG_REPORTING_UNIT_NAME",
        "SOURCE_REPORTING_UNIT",
        "SOURCE_REPORTING_UNIT_NAME",
    ):
        table[name] = sample_strings("Plumas National Forest", "USCAPNF", "Georgia Forestry Commission", "511")
    for name in (
        "LOCAL_FIRE_REPORT_ID",
        "LOCAL_INCIDENT_ID",
        "FIRE_CODE",
        "FIRE_NAME",
        "ICS_209_PLUS_INCIDENT_JOIN_ID",
    ):
        table[name] = sample_strings("", "", "PIGEON", "BJ8K", "SLACK, EAST")
    table |= dict.fromkeys(("ICS_209_PLUS_COMPLEX_JOIN_ID", "MTBS_ID", "MTBS_FIRE_NAME", "COMPLEX_NAME"), "")
    table |= {"FIRE_YEAR": days.year[day], "DISCOVERY_DATE": dates, "DISCOVERY_DOY": days.day_of_year[day]}
    table |= {
        "DISCOVERY_TIME": sample_strings("1300", "0845", ""),
        "NWCG_CAUSE_CLASSIFICATION": sample_strings("Human", "Human", "Natural"),
    }
    table |= {"NWCG_GENERAL_CAUSE": sample_strings("Debris and open burning", "Natural"), "NWCG_CAUSE_AGE_CATEGORY": ""}
    table |= {"CONT_DATE": dates, "CONT_DOY": days.day_of_year[day], "CONT_TIME": sample_strings("1730", "")}
    table |= {"FIRE_SIZE": rng.lognormal(0, 2, rows).round(1) + 0.1, "FIRE_SIZE_CLASS": sample_strings("A", "B", "C")}
    table |= {"LATITUDE": sampled_fires.LATITUDE.to_numpy(), "LONGITUDE": sampled_fires.LONGITUDE.to_numpy()}
    table |= {
        "OWNER_DESCR": sample_strings("USFS", "PRIVATE"),
        "STATE": sample_strings("CA", "GA", "TX"),
        "COUNTY": sample_strings("63", ""),
    }
    table |= {"FIPS_CODE": sample_strings("06063", ""), "FIPS_NAME": sample_strings("Plumas County", "")}
    frame = pd.DataFrame(table)
    with closing(sqlite3.connect(database)) as connection:
        frame.to_sql("Fires", connection, index=False, if_exists="replace", chunksize=100_000)
    frame.to_csv(csv, index=False)
    return csv, database
