"""The `info` command on rasters, fire records and vector files."""

import geopandas as gpd
import numpy as np
import pytest
from layer_cases import edit_raster
from shapely import box
from synthetic import draw_fires, run_cli, run_cli_json, write_raster

from wildfire_gis.readers.rasters.pixels import Raster


def test_info_samples_class_raster(tmp_path, monkeypatch):
    source = write_raster(tmp_path / "a.tif", np.tile(np.uint8([0, 41, 52, 71]), (3000, 750)), compress="deflate")
    read_stored = Raster.read_stored
    pixel_counts = []

    def record_read(raster, tile):
        pixel_counts.append(np.prod(tile.shape))
        return read_stored(raster, tile)

    monkeypatch.setattr(Raster, "read_stored", record_read)
    description = run_cli_json("info", source)
    assert (description["kind"], description["legend"], description["method"]) == ("classes", "nlcd", "majority")
    assert description["classes_in_sample"] == {
        "41": "Deciduous Forest",
        "52": "Shrub/Scrub",
        "71": "Grassland/Herbaceous",
    }
    assert (description["bounds"], description["pixel"]) == ([0, -90_000, 90_000, 0], [30, 30])
    assert 0 < sum(pixel_counts) < 0.01 * 3000**2


def test_info_lists_monthly_files_and_physical_range(tmp_path):
    for month in range(1, 13):
        edit_raster(
            write_raster(tmp_path / f"t{month}.tif", np.uint16([[2931, 2731]])), scales=[0.1], offsets=[-273.15]
        )
    description = run_cli_json("info", tmp_path)
    assert (description["months"]["Oct"], description["range_in_sample"]) == (str(tmp_path / "t10.tif"), [-0.05, 19.95])
    assert f"Oct: {tmp_path / 't10.tif'}" in run_cli("info", tmp_path).stdout


def test_info_reports_unknown_kind_without_legend(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.tile(np.uint8([1, 2, 5]), (4, 4)))
    assert run_cli_json("info", source)["kind"] == "unknown"
    assert run_cli_json("info", source, "--legend", "igbp")["classes_in_sample"]["5"] == "Mixed Forests"


def test_info_describes_fire_record(tmp_path):
    draw_fires(years=[2001]).to_csv(tmp_path / "fires.csv", index=False)
    description = run_cli_json("info", tmp_path / "fires.csv")
    assert (description["holds"], description["size_unit"], description["problems"]) == ("fires", "acres", [])


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.parquet"])
def test_info_describes_vector_file(tmp_path, name):
    zones = gpd.GeoDataFrame({"owner": ["a", "b"]}, geometry=[box(0, 0, 9, 9)] * 2, crs=5070)
    (zones.to_parquet if name.endswith("parquet") else zones.to_file)(tmp_path / name)
    description = run_cli_json("info", tmp_path / name)
    assert (description["holds"], description["features"], description["columns"]) == ("features", 2, ["owner"])
    assert "classes" in description["kinds"]


@pytest.mark.parametrize("name", ["a.tif", "a.zip", "a.gpkg", "a.csv", "a.parquet", "a.nc", "a.docx"])
def test_info_error_names_corrupt_file(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(4000))
    for arguments in (["info", tmp_path / name], ["convert", tmp_path / name, tmp_path / "b.tif", "--resolution", 1]):
        result = run_cli(*arguments)
        assert (result.exit_code, name in result.stderr.replace("\n", "")) == (2, True)
