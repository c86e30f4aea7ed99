"""Inference of a raster's kind and legend."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from layer_cases import align_source, make_grid
from synthetic import write_raster

from wildfire_gis import DataWarning, InputError, convert

KANSAS = {"crs": "EPSG:4326", "west": -98, "north": 39}
SPAIN = {"crs": "EPSG:3035", "west": 3_200_000, "north": 2_000_000}


def align_codes(path, codes, *, size=None, location=KANSAS, dtype="uint8", prepare=None, **layer_options):
    """Align a raster whose rows are `codes`, and return its legend name and metadata."""
    size = size or (0.0003 if location is KANSAS else 100)
    write_raster(path, np.tile(np.array(codes, dtype), (4, 1)), size=size, **location)
    if prepare:
        with rasterio.open(path, "r+") as dataset:
            prepare(dataset)
    metadata, _ = align_source(path, make_grid(1, 1, size * 300, **location), **layer_options)
    return metadata.provenance.get("legend"), metadata


@pytest.mark.parametrize(
    ("name", "codes", "options", "legend", "bands"),
    [
        ("nlcd_2019.tif", [0, 90, 95], {}, "nlcd", ("90 Woody Wetlands", "95 Emergent Herbaceous Wetlands")),
        ("ESA_WorldCover_x.tif", [0, 90, 95], {}, "worldcover", ("90 Herbaceous wetland", "95 Mangroves")),
        ("a.tif", [10, 95], {}, "worldcover", ("10 Tree cover", "95 Mangroves")),
        ("a.tif", [0, 11], {}, "nlcd", ("11 Open Water",)),
        ("a.tif", [250, 23, 41], {}, "nlcd", ("23 Developed, Medium Intensity", "41 Deciduous Forest")),
        (
            "U2018_CLC2018.tif",
            [23, 41, 48],
            {"location": SPAIN},
            "corine-index",
            ("23 Broad-leaved forest", "41 Water bodies"),
        ),
        ("a.tif", [311, 999], {"location": SPAIN, "dtype": "int16"}, "corine", ("311 Broad-leaved forest",)),
        ("clc.tif", [-128, 24], {"location": SPAIN, "dtype": "int8"}, "corine-index", ("24 Coniferous forest",)),
        ("MCD12C1.tif", [0, 11, 255], {"size": 0.05}, "igbp", ("0 Water Bodies", "11 Permanent Wetlands")),
        ("MCD12Q1_LC_Type1.tif", [12, 17], {"size": 0.005}, "igbp", ("12 Croplands", "17 Water Bodies")),
    ],
)
def test_legend_is_identified_for_each_product(tmp_path, name, codes, options, legend, bands):
    legend_name, metadata = align_codes(tmp_path / name, codes, **options)
    assert (legend_name, metadata.bands) == (legend, bands)


@pytest.mark.parametrize(
    ("name", "codes", "options"),
    [
        ("a.tif", [23, 41], {"location": SPAIN}),  # NLCD's codes, outside NLCD's coverage
        ("a.tif", [0, 10, 20], {}),
        ("a.tif", [0, 1, 2, 11, 12], {"size": 0.05}),
        ("nlcd_regrouped.tif", [0, 1, 2, 3], {}),
        ("MCD12Q1_LC_Type2.tif", [0, 1, 12], {"size": 0.005}),
    ],
)
def test_legend_is_none_for_ambiguous_codes(tmp_path, name, codes, options):
    legend_name, metadata = align_codes(tmp_path / name, codes, kind="classes", **options)
    assert (legend_name, metadata.bands) == ("none", tuple(f"{code} Class {code}" for code in codes))


def test_legend_is_required_when_backgrounds_conflict(tmp_path):
    with pytest.raises(InputError, match=r"could be nlcd or igbp.*`legend`"):
        align_codes(tmp_path / "a.tif", [0, 11, 12], size=0.01, kind="classes")
    assert list(align_codes(tmp_path / "a.tif", [0, 11, 12], size=0.01, legend="igbp")[1].classes) == [0, 11, 12]
    assert list(align_codes(tmp_path / "a.tif", [0, 11, 12], size=0.01, legend="nlcd")[1].classes) == [11, 12]


def test_legend_is_identified_by_tags_or_colours(tmp_path):
    tagged = align_codes(tmp_path / "a.tif", [90], prepare=lambda file: file.update_tags(title="ESA WorldCover"))
    table = {90: (186, 216, 234, 255), 95: (112, 163, 186, 255)}
    coloured = align_codes(tmp_path / "b.tif", [90, 95], prepare=lambda file: file.write_colormap(1, table))
    assert (tagged[0], coloured[0]) == ("worldcover", "nlcd")


def test_unknown_legend_keeps_file_colours_and_labels(tmp_path):
    table = pd.DataFrame({"Value": [11, 42], "Count": [4, 4], "OWNER_NAME": ["Crown", "Tribal"]})
    pyogrio.write_dataframe(table, tmp_path / "a.tif.vat.dbf", driver="ESRI Shapefile")
    colours = {11: (1, 2, 3, 255), 42: (250, 0, 250, 255)}
    legend_name, metadata = align_codes(
        tmp_path / "a.tif", [11, 42], prepare=lambda file: file.write_colormap(1, colours)
    )
    assert (legend_name, metadata.classes) == ("none", {11: ("Crown", "#010203"), 42: ("Tribal", "#fa00fa")})


def test_category_names_in_sidecar_are_read(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.uint8([[0, 1], [2, 2]]))
    names = "".join(f"<Category>{name}</Category>" for name in ("NoData", "Grass", "Timber"))
    sidecar = f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand></PAMDataset>'
    (tmp_path / "a.tif.aux.xml").write_text(sidecar)
    metadata, fractions = align_source(source, make_grid(1, 1, 60))
    assert metadata.bands == ("1 Grass", "2 Timber")
    assert fractions.ravel() == pytest.approx([1 / 3, 2 / 3])


def test_legend_uses_codes_outside_grid(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.uint8([[0, 90, 52, 71]]), size=1, **KANSAS)
    assert align_source(source, make_grid(1, 1, 2, **KANSAS))[0].bands == ("90 Woody Wetlands",)


def test_legend_keeps_and_reports_unknown_code(tmp_path):
    with pytest.warns(DataWarning, match=r"lacks: \[45\]"):
        legend_name, metadata = align_codes(tmp_path / "nlcd.tif", [41, 42, 43, 45, 52])
    assert (legend_name, metadata.bands[3]) == ("nlcd", "45 Class 45")


def test_legend_persists_through_convert(tmp_path):
    source = write_raster(tmp_path / "igbp.tif", np.uint8([[0, 11], [12, 12]]), size=1, **KANSAS)
    metadata, _ = align_source(convert(source, tmp_path / "a.tif"), make_grid(1, 1, 2, **KANSAS))
    assert metadata.bands == ("0 Water Bodies", "11 Permanent Wetlands", "12 Croplands")


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("a.tif", np.float32([41, 52, 71]), "classes"),
        ("fuel_model.tif", np.int16([101, 102, 165]), "classes"),
        ("a.tif", np.float32([1.5, 2]), "continuous"),
        ("a.tif", np.arange(300, dtype="int16"), "continuous"),
        ("a.tif", np.uint8([0, 1]), "continuous"),
        ("nlcd_2019_impervious.tif", np.uint8([0, 11, 21]), "continuous"),
        ("dem.tif", np.int16([3, 4, 5]), "continuous"),
    ],
)
def test_default_kind_is_inferred(tmp_path, name, values, kind):
    source = write_raster(tmp_path / name, np.tile(values, (4, 1)))
    assert align_source(source, make_grid(1, 1, 9000))[0].provenance["kind"] == kind


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_ambiguous_integers_require_kind(tmp_path, dtype):
    with pytest.raises(InputError, match=r"a\.tif needs a `kind`.*\(1, 2, 5\).*'classes' or 'continuous'"):
        align_codes(tmp_path / "a.tif", [1, 2, 5], dtype=dtype)


def test_unsampled_classes_are_not_averaged(tmp_path):
    values = np.zeros((2000, 2000), "uint8")
    values[:3, :3] = 7
    with pytest.raises(InputError, match="needs a `kind`"):
        align_source(write_raster(tmp_path / "a.tif", values, compress="deflate"), make_grid(1, 1, 300))


def test_land_cover_is_not_averaged_even_on_request(tmp_path):
    with pytest.raises(InputError, match="nlcd class codes, which cannot be averaged"):
        align_codes(tmp_path / "nlcd.tif", [41, 81], kind="continuous")
    assert list(align_codes(tmp_path / "nlcd.tif", [41, 81], kind="classes")[1].classes) == [41, 81]
    assert align_codes(tmp_path / "nlcd.tif", [41, 81], kind="continuous", legend="none")[1].quantity == "continuous"


def test_stack_of_land_cover_years_is_not_averaged(tmp_path):
    source = write_raster(tmp_path / "a.tif", np.tile(np.uint8([11, 41, 52, 71, 81]), (12, 4, 1)))
    with pytest.raises(InputError, match="cannot be averaged"):
        convert(source, tmp_path / "b.tif", resolution=60)


@pytest.mark.parametrize(
    ("values", "message"),
    [(np.float32([0.5, 1]), "holds 0.5, but class codes are whole"), (np.arange(300, dtype="uint16"), "over 200")],
)
def test_measurements_are_rejected_as_classes(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        align_source(write_raster(tmp_path / "a.tif", values[None]), make_grid(1, 1, 60), kind="classes")
