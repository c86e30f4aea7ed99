from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from synthetic import GRID

import wildfire_gis as wg
from wildfire_gis.geotiff import RasterMetadata, write_geotiff
from wildfire_gis.time_axis import MONTHS
from wildfire_gis.writers import plots
from wildfire_gis.writers.maps import build_map_metadata
from wildfire_gis.writers.styles import write_style

VALUES = np.random.default_rng(0).random((12, *GRID.shape), dtype=np.float32) ** 4
NOTE = "No skill at $lead_$ <b>2</b>."
OUTLOOK = {"outlook": {"leads": [1, 2], "notes": ["", NOTE]}}
RATIO_METADATA = RasterMetadata(("2012-07", "2012-08"), "ratio", "Ratio", provenance=OUTLOOK)
CLASS_METADATA = build_map_metadata("classes", MONTHS, {"class_breaks": [1, 2, 5, 10]})


@pytest.fixture
def axes():
    return Figure().subplots()


def write_map(directory, metadata, values):
    write_geotiff(directory / "map.tif", GRID, metadata, values)
    return wg.Maps(GRID, {"map": directory / "map.tif"})


@pytest.mark.parametrize(
    ("metadata", "values"),
    [
        (build_map_metadata("probability", MONTHS, {}), np.where(VALUES < 1e-4, np.nan, VALUES)),
        (RATIO_METADATA, np.resize([0.1, 0.25, 0.26, 1, 4, 9, np.nan], VALUES[:2].shape)),
        (CLASS_METADATA, np.resize([0, 1, 2, 3, 4, 5], VALUES[:1].shape)),
    ],
    ids=["probability", "ratio", "classes"],
)
def test_default_band_has_the_colours_and_labels_of_its_qgis_style(metadata, values, tmp_path, axes):
    maps = write_map(tmp_path, metadata, values)
    write_style(tmp_path / "map.tif")
    renderer = ElementTree.parse(tmp_path / "map.qml").find(".//rasterrenderer")
    entries = renderer.findall(".//*[@color]")
    band = maps.read()[int(renderer.get("band")) - 1].astype(float)
    expected = np.select(
        [band <= float(entry.get("value")) for entry in entries],
        [f"{entry.get('color')}ff" for entry in entries],
        "#00000000",
    )
    assert maps.plot(ax=axes) is axes
    pixels = axes.images[0].get_array().reshape(-1, 4)
    assert [to_hex(pixel / 255, keep_alpha=True) for pixel in pixels] == expected.ravel().tolist()
    # The style appends an outlook's notes to its last label, whereas the plot shows them below the map.
    expected_labels = [entry.get("label").splitlines()[0] for entry in entries]
    assert [text.get_text() for text in axes.get_legend().texts] == expected_labels
    assert axes.images[0].get_extent() == pytest.approx([-120, -116, 36, 39])


@pytest.mark.parametrize("month", [7, np.int64(7), "07", "Jul", "july"])
def test_month_selects_its_band(month, tmp_path, axes):
    values = np.where(np.arange(12)[:, None, None] == 6, np.nan, VALUES)
    write_map(tmp_path, build_map_metadata("probability", MONTHS, {}), values).plot(month=month, ax=axes)
    assert axes.get_title().startswith("Jul: Chance")
    assert not axes.images[0].get_array().any()


@pytest.mark.parametrize(
    ("metadata", "month", "message"),
    [
        (build_map_metadata("probability", MONTHS, {}), 0, "Use 1 to 12"),
        (build_map_metadata("probability", MONTHS, {}), "2012-07", "Use 1 to 12"),
        (CLASS_METADATA, 7, "Omit month=7"),
        (RATIO_METADATA, 7, "from '2012-07' to '2012-08'"),
    ],
)
def test_missing_month_is_refused(metadata, month, message, tmp_path):
    with pytest.raises(wg.InputError, match=message):
        write_map(tmp_path, metadata, VALUES[: len(metadata.bands)]).plot(month=month)


def test_large_map_is_downsampled(tmp_path, axes, monkeypatch):
    monkeypatch.setattr(plots, "MAX_IMAGE_SIZE", 20)
    write_map(tmp_path, RATIO_METADATA, VALUES[:2]).plot(ax=axes)
    assert axes.images[0].get_array().shape == (15, 20, 4)


def test_outlook_note_is_shown_as_plain_text(tmp_path, axes):
    maps = write_map(tmp_path, replace(RATIO_METADATA, title="$x_$"), VALUES[:2])
    assert maps.plot(month="2012-07", ax=axes).get_xlabel() == "Lead 1."
    assert maps.plot(month="2012-08", ax=axes).get_xlabel() == f"Lead 2. {NOTE}"
    axes.figure.draw_without_rendering()  # raises if the text between dollar signs is parsed
    assert "2012-08: No skill at $lead_$ &lt;b&gt;2" in maps._repr_html_()
    assert maps.to_xarray().note.sel(time="2012-08").item() == NOTE


def test_fan_chart_shows_one_zone_with_a_gap_for_a_missing_month(axes):
    columns = {"expected_fires": [9, 4, 6], "normal_fires": [8, 3, 2], "q05": [5, 1, 2], "q95": [20, 8, 11]}
    keys = {"zone": ["all", "$a_$", "$a_$"], "month": ["2012-07", "2012-07", "2012-09"], "note": ["Other", "", NOTE]}
    totals = pd.DataFrame(keys | columns)
    plots.plot_totals(totals, "$a_$", axes).figure.draw_without_rendering()
    np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], [[4, np.nan, 6], [3, np.nan, 2]])
    interval = axes.patches[0].get_data()
    np.testing.assert_array_equal([interval.baseline, interval.values], [[1, np.nan, 2], [8, np.nan, 11]])
    assert axes.get_xlabel() == f"2012-09: {NOTE}"
    with pytest.raises(wg.InputError, match="Unknown zone 'north'"):
        plots.plot_totals(totals, "north", axes)


def test_skill_chart_shows_each_interval(axes):
    skill = {"model": (0.2, 0.1, 0.3), "smoothed_history": (0.15, None, None), "constant": (0, 0, 0)}
    scores = {name: {"skill": dict(zip(["value", "low", "high"], row, strict=True))} for name, row in skill.items()}
    evaluation = wg.Evaluation({"future_years": scores})
    assert evaluation.plot(ax=axes) is axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "Later years: this model",
        "Later years: smoothed history",
    ]
    np.testing.assert_array_equal(
        np.concatenate([line.get_xdata() for line in axes.lines[:4]]), [0.1, 0.3, 0.2, np.nan, np.nan, 0.15]
    )
    with pytest.raises(wg.InputError, match="Choose from: skill"):
        evaluation.plot("reliability")
    with pytest.raises(wg.InputError, match=r"no scores to plot\. One year"):
        wg.Evaluation({}, {"future_years": "One year."}).plot()
