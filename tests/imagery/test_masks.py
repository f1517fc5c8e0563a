"""No data is never a class and never counted as area, however it is marked, or if it is not."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import ColorInterp

import geomdrcn
from geomdrcn import GeomdrcnError
from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.reader import Reader
from tests.rasters import (
    DATA,
    TEN_METRES,
    UTM,
    assert_same_map,
    footprint,
    ground_ha,
    layer,
    needs_data,
    picture,
    plan_of,
    seen,
    write,
    write_pieces,
)  # fmt: skip

ROW, COLUMN = np.mgrid[:320, :448]
VALID = (COLUMN > 90 - ROW // 3) & (ROW < 290)
RGBA = {"photometric": "RGB", "alpha": "YES"}


def filled(value, dtype=np.uint8):
    return np.where(VALID, picture(), value).astype(dtype)


def write_external_mask(path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        return write(path, filled(77), mask=VALID)


FORMS = {
    "nodata": lambda path: write(path, filled(7), nodata=7),
    "nan": lambda path: write(path, filled(np.nan, np.float32)),
    "alpha": lambda path: write(path, np.vstack([filled(77), [VALID * np.uint8(255)]]), **RGBA),
    "internal mask": lambda path: write(path, filled(77), mask=VALID),
    "external mask": write_external_mask,
    "black collar": lambda path: write(path, filled(0)),
    "white collar": lambda path: write(path, filled(255)),
    "16-bit white": lambda path: write(path, filled(np.uint16(65535), np.uint16)),
    "16-bit zeros": lambda path: write(path, filled(0, np.uint16)),
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masked")
    return geomdrcn.map(write(folder / "scene.tif", filled(0), nodata=0), folder / "map")


def test_area_and_polygons_cover_the_valid_ground_only(expected):
    assert expected.area_ha == pytest.approx(ground_ha(footprint(TEN_METRES, 320, 448), UTM) * VALID.mean(), rel=1e-5)
    for name in ("tiles", "regions"):
        assert layer(expected.output, name).area.sum() == pytest.approx(VALID.sum() * 100)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_mask_gives_the_same_map(expected, form):
    assert_same_map(geomdrcn.map(FORMS[form]("scene.tif")).output, expected.output)


def test_the_nodata_option_overrides_the_file(expected):
    assert_same_map(geomdrcn.map(write("scene.tif", filled(7), nodata=0), nodata=7).output, expected.output)


def test_one_band_at_the_nodata_value_is_still_imagery():
    bands = picture()
    bands[0, :100] = 0
    assert seen(write("scene.tif", bands, nodata=0))[1].all()


@pytest.mark.parametrize("value", [0, 255])
def test_a_collar_is_found_through_jpeg_noise(value):
    mask = seen(write("scene.tif", filled(value), compress="jpeg", photometric="ycbcr", tiled=True))[1]
    assert np.mean((mask > 0) != VALID) < 1e-3


def test_deep_shadow_and_bright_roofs_are_imagery_even_across_files(tmp_path):
    bands, fine = picture(600, 600), TEN_METRES @ Affine.scale(0.035)
    bands[:, 100:330, 100:350] = 255
    bands[:, 380:560, 280:480] = 0
    bands[:, :30, 500:530] = 255
    assert seen(write("scene.tif", bands, fine))[1].all()
    assert seen(*write_pieces(tmp_path / "pieces", bands, 150, 150, fine))[1].all()


@given(st.integers(0, 2**32), st.integers(40, 200))
def test_a_collar_does_not_depend_on_the_box_that_is_read(tmp_path_factory, seed, side):
    rng, bands = np.random.default_rng(seed), picture(400, 400)
    for top, left, rows, columns in rng.integers([0, 0, 3, 3], [380, 380, 110, 110], (14, 4)):
        bands[:, top : top + rows, left : left + columns] = rng.choice([0, 9, 246, 255])
    path = write(tmp_path_factory.mktemp("collar") / "scene.tif", bands)
    whole, reader = Box(0, 0, 400, 400), Reader(plan_of(path).mosaic, None)
    mask = reader.read(whole)[1]
    for box in (block.overlap(whole) for block in whole.blocks(side, side)):
        np.testing.assert_array_equal(reader.read(box)[1], mask[box.inside(whole)])


@pytest.mark.parametrize(("length", "is_collar"), [(100, False), (700, False), (900, True)])
def test_a_patch_is_followed_out_of_the_box_until_it_is_wider_than_a_roof(length, is_collar):
    bands = picture(400, 1200)
    bands[:, 180:220, 150 : 150 + length] = 255
    reader = Reader(plan_of(write("scene.tif", bands, TEN_METRES @ Affine.scale(0.035))).mosaic, None)
    expected = np.ones((100, 100), bool)
    expected[30:70, 50:] = not is_collar
    np.testing.assert_array_equal(reader.read(Box(100, 150, 200, 250))[1] > 0, expected)


def test_bright_ground_in_a_tagged_file_is_no_collar_beside_an_untagged_one():
    write("untagged.tif", picture(), TEN_METRES @ Affine.translation(448, 0))
    assert seen(write("tagged.tif", filled(255), nodata=0), "untagged.tif")[1].all()


def test_infrared_tagged_as_alpha_is_not_a_mask():
    infrared = picture()[1:2].copy()
    infrared[:, 100:200] = 0  # as over water
    write("scene.tif", np.vstack([picture(), infrared]), **RGBA)
    with rasterio.open("scene.tif") as dataset:
        assert dataset.colorinterp[3] == ColorInterp.alpha
    pixels, mask = seen("scene.tif")
    assert mask.all()
    np.testing.assert_array_equal(pixels, picture())


def test_a_mask_survives_rotation():
    transform = TEN_METRES @ Affine.rotation(20)
    result = geomdrcn.map(write("scene.tif", filled(77), transform, mask=VALID))
    assert result.area_ha == pytest.approx(ground_ha(footprint(transform, 320, 448), UTM) * VALID.mean(), rel=1e-3)


def test_specks_of_no_data_count_against_the_area_but_make_no_holes():
    bands = picture(128, 128)
    bands[:, 5::10, 5::10] = 0
    tiles = layer(geomdrcn.map(write("scene.tif", bands, nodata=0)).output)
    assert tiles.valid.mean() == pytest.approx(1 - 13**2 / 128**2, abs=1e-5)
    assert shapely.get_num_coordinates(tiles.geometry.array).max() == 5


@pytest.mark.parametrize(("side", "name"), [(12, "unknown"), (50, "a class")])
def test_a_raster_smaller_than_a_window_is_one_cell(side, name):
    tiles = layer(geomdrcn.map(write("scene.tif", picture(side, side))).output)
    assert len(tiles) == 1
    assert (tiles["class"][0] == "unknown") == (name == "unknown")
    assert tiles.area[0] == pytest.approx(side**2 * 100)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_raster_of_nothing_is_refused_and_leaves_nothing(tmp_path, dtype):
    with pytest.raises(GeomdrcnError, match=r"scene\.tif has no valid pixels"):
        geomdrcn.map(write("scene.tif", np.zeros((3, 300, 300), dtype), nodata=0))
    assert not (tmp_path / "scene_map").exists()


@needs_data
def test_la_punts_white_collar_is_left_out(map_of):
    path = DATA / "scenes/la_punt.tif"
    with rasterio.open(path) as dataset:
        whole_ha = ground_ha(shapely.box(*dataset.bounds), dataset.crs)
        white = np.mean(dataset.read().min(axis=0) >= 245)
    assert white > 0.05
    assert map_of(path, "int8").area_ha == pytest.approx(whole_ha * (1 - white), rel=1e-3)
