"""Which bands of a file are red, green and blue, and how it marks missing pixels."""

import re
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geomdrcn.errors import GeomdrcnError
from geomdrcn.imagery.access import confirm_read

#: The values of a mask. Obscured ground, such as under cloud, has an area but no class.
NO_DATA, CLEAR, OBSCURED = 0, 1, 2

_COLOURS = ("red", "green", "blue")
_COLOUR_WORDS = tuple(rf"{colour[0]}|((band|sr|toa)[ _]?\d*[ _:]+)?{colour}([ _]band| \(.*)?" for colour in _COLOURS)
# Sentinel-2 and Landsat 8 and 9 agree on these numbers.
_SATELLITE_NAMES = tuple(rf"(.*_)?b0?{number}([ _,].*)?" for number in (4, 3, 2))
_INFRARED_NAMES = r"(.*_)?b0?8a?([ _,].*)?|(.*[ _(])?(nir(08)?|near[ _-]?infra-?red)([ _)].*)?"
_FILL_VALUES = (65535, -32768, -9999)
_SENTINEL2_BAND_COUNTS = (12, 13)
_SCL_SHADOW_CLOUD_SNOW = (3, 8, 9, 11)


class NotImagery(GeomdrcnError):
    """A sound raster that is not a picture of the ground, such as an elevation model."""


@dataclass(frozen=True)
class TrainedBands:
    """The bands that a model was trained on, where they are not simply the imagery's colours."""

    names: tuple[str, ...]
    numbers: tuple[int, ...]
    #: How many bands its training files had.
    among: int


#: Band numbers from the user, a model's bands, or None for the imagery's own colours.
BandChoice = tuple[int, ...] | TrainedBands | None


@dataclass(frozen=True)
class Bands:
    #: Those read as red, green and blue, then any others.
    numbers: tuple[int, ...]
    #: What a model must remember to find them again. None if they are the file's colours.
    unusual: TrainedBands | None
    palette: bool
    alpha: int | None
    nodata: float | None
    has_mask: bool
    #: Sentinel-2's scene classification.
    scl: int | None
    #: Near infrared, in imagery of more than 8 bits.
    infrared: int | None
    #: Tags that turn each band's stored numbers into its value.
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    dtype: str

    @property
    def are_bytes(self) -> bool:
        return self.dtype == "uint8" or self.palette

    @property
    def may_have_collar(self) -> bool:
        return self.are_bytes and not self.has_mask and self.alpha is None and self.nodata is None


def find_bands(dataset: DatasetReader, name: str, chosen: BandChoice = None) -> Bands:
    if isinstance(chosen, TrainedBands):
        chosen = _find_trained(dataset, name, chosen)
    rgb = _check_chosen(dataset, name, chosen) if chosen else _find_rgb(dataset, name)
    flags = dataset.mask_flag_enums[rgb[0] - 1]
    if dataset.dtypes[rgb[0] - 1].startswith("complex"):
        raise NotImagery(f"{name} holds complex numbers, as radar does. geomdrcn needs optical imagery.")
    return Bands(
        numbers=rgb,
        unusual=_if_unusual(dataset, rgb) if chosen else None,
        palette=dataset.colorinterp[rgb[0] - 1] == ColorInterp.palette,
        alpha=_find_alpha(dataset, rgb),
        nodata=_find_nodata(dataset, rgb),
        has_mask=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
        scl=next((n for n, text in enumerate(dataset.descriptions, 1) if text in ("SCL", "scl")), None),
        infrared=_find_infrared(dataset, rgb[0]),
        scales=tuple(dataset.scales[band - 1] for band in rgb),
        offsets=tuple(dataset.offsets[band - 1] for band in rgb),
        dtype=dataset.dtypes[rgb[0] - 1],
    )


def read_bands(dataset: DatasetReader, bands: Bands, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (rows, columns, bands) inside the file, as bytes or as float32 values, and their mask."""
    planes = dataset.read(bands.numbers, window=window)  # OpenCV interleaves them faster than GDAL
    valid = np.ones(planes.shape[1:], bool)
    # In imagery of more than 8 bits, zero in every band is never a measurement.
    for missing in {bands.nodata, None if bands.are_bytes else 0} - {None}:
        valid &= (planes[0] != missing) | (planes[1] != missing) | (planes[2] != missing)
    if planes.dtype.kind == "f":
        for plane in planes:
            valid &= np.isfinite(plane)
    if bands.has_mask:
        valid &= dataset.read_masks(bands.numbers[0], window=window) > 0
    if bands.alpha:
        valid &= dataset.read(bands.alpha, window=window) > 0
    if bands.palette:
        colours = np.array(list(dataset.colormap(bands.numbers[0]).values()), np.uint8).take(planes[0], 0, mode="clip")
        pixels, valid = np.ascontiguousarray(colours[..., :3]), valid & (colours[..., 3] > 0)
    else:
        if not bands.are_bytes:
            for plane in planes:
                plane[~valid] = 0
            planes = planes.astype(np.float32, copy=False)
            planes *= np.array(bands.scales, np.float32)[:, None, None]
            planes += np.array(bands.offsets, np.float32)[:, None, None]
        pixels = np.atleast_3d(cv2.merge(list(planes)))
    mask = valid.view(np.uint8)
    if bands.scl:
        mask[valid & np.isin(dataset.read(bands.scl, window=window), _SCL_SHADOW_CLOUD_SNOW)] = OBSCURED
    confirm_read(dataset, filter(None, (*bands.numbers, bands.alpha, bands.scl)), window)
    return pixels, mask


def _check_chosen(dataset: DatasetReader, name: str, chosen: tuple[int, ...]) -> tuple[int, ...]:
    if not all(1 <= band <= dataset.count for band in chosen):
        raise (NotImagery if dataset.count == 1 else GeomdrcnError)(
            f"{name} has bands 1 to {dataset.count}, so --bands {','.join(map(str, chosen))} does not fit. "
            "Give three of them as red,green,blue, or one for grey."
        )
    return chosen + chosen[-1:] * (3 - len(chosen))


def _names(dataset: DatasetReader) -> list[str]:
    return [(text or "").strip().lower() or f"band {n}" for n, text in enumerate(dataset.descriptions, 1)]


def _find_infrared(dataset: DatasetReader, red: int) -> int | None:
    named = [number for number, name in enumerate(_names(dataset), 1) if re.fullmatch(_INFRARED_NAMES, name)]
    unnamed = [8] if dataset.count in _SENTINEL2_BAND_COUNTS and red == 4 and not any(dataset.descriptions) else []
    return next((n for n in named + unnamed if dataset.dtypes[n - 1] == dataset.dtypes[red - 1] != "uint8"), None)


def _if_unusual(dataset: DatasetReader, numbers: tuple[int, ...]) -> TrainedBands | None:
    try:
        if numbers == _find_rgb(dataset, ""):
            return None
    except GeomdrcnError:
        if len(set(numbers)) == len(numbers) == 3:  # the user has only said which the colours are
            return TrainedBands(_COLOURS, numbers, dataset.count)
    return TrainedBands(tuple(_names(dataset)[n - 1] for n in numbers), numbers, dataset.count)


def _find_trained(dataset: DatasetReader, name: str, trained: TrainedBands) -> tuple[int, ...]:
    """By name if both sides have names, and otherwise by number in a file of as many bands."""
    if trained.names == _COLOURS:
        with suppress(GeomdrcnError):
            return _find_rgb(dataset, name)
    names = _names(dataset)
    named = not any(re.fullmatch(r"band[ _]?\d+", text) for text in (*trained.names, names[0]))
    if named and all(names.count(text) == 1 for text in trained.names):
        return tuple(names.index(text) + 1 for text in trained.names)
    if not named and dataset.count == trained.among:
        return trained.numbers
    raise (NotImagery if dataset.count == 1 else GeomdrcnError)(
        f"{name} has {dataset.count} bands, and the model was trained on {', '.join(trained.names)} of "
        f"{trained.among}. Give their numbers in this imagery with --bands."
    )


def _find_rgb(dataset: DatasetReader, name: str) -> tuple[int, ...]:
    names = [(description or "").strip().lower() for description in dataset.descriptions]
    tags = [tag.name for tag in dataset.colorinterp]
    merely_counted = dataset.count <= 4 and all(text.endswith(str(n)) for n, text in enumerate(names, 1))
    found = (
        _match(names, _COLOUR_WORDS)
        or (None if merely_counted else _match(names, _SATELLITE_NAMES))
        or _match(tags, _COLOURS)
    )
    if found:
        return found
    count, are_bytes = dataset.count - (tags[-1] == "alpha"), dataset.dtypes[0] == "uint8"
    if count == 1 and (are_bytes or tags[0] == "palette"):
        return (1, 1, 1)
    if count == 1:
        raise NotImagery(
            f"{name} has one band of {dataset.dtypes[0]} values, like an elevation model or an index. "
            "Give colour imagery, or --bands 1 if it is a grey picture."
        )
    if count == 3 or (count == 4 and are_bytes):
        return (1, 2, 3)
    if count in _SENTINEL2_BAND_COUNTS and not any(names):
        return (4, 3, 2)
    raise GeomdrcnError(
        f"{name} has {dataset.count} bands and does not say which are red, green and blue. "
        "Name them with --bands, for example --bands 3,2,1 if blue comes first."
    )


def _match(names: list[str], patterns: tuple[str, ...]) -> tuple[int, ...] | None:
    found = [next((n for n, text in enumerate(names, 1) if re.fullmatch(p, text)), 0) for p in patterns]
    return tuple(found) if all(found) else None


def _find_nodata(dataset: DatasetReader, rgb: tuple[int, ...]) -> float | None:
    """The tag or, in imagery of more than 8 bits, a customary fill value in a corner.

    Not in JPEG 2000, where four corners take seconds to decode.
    """
    tagged = dataset.nodatavals[rgb[0] - 1]
    if tagged is not None or dataset.dtypes[rgb[0] - 1] == "uint8" or dataset.files[-1].lower().endswith(".jp2"):
        return tagged
    corners = (Window(column, row, 1, 1) for row in (0, dataset.height - 1) for column in (0, dataset.width - 1))
    pixels = (set(dataset.read(rgb, window=corner).ravel().tolist()) for corner in corners)
    return next((fill for pixel in pixels for fill in _FILL_VALUES if pixel == {fill}), None)


def _find_alpha(dataset: DatasetReader, rgb: tuple[int, ...]) -> int | None:
    """GDAL tags any fourth byte band as alpha. A real one is nearly all clear or opaque; infrared is not."""
    tagged = [n for n, tag in enumerate(dataset.colorinterp, 1) if tag == ColorInterp.alpha and n not in rgb]
    if not tagged:
        return None
    for share in (0.5, 0.3, 0.7, 0.1, 0.9):
        strip = Window(max(0, dataset.width // 2 - 2048), int(share * dataset.height), min(dataset.width, 4096), 1)
        values = dataset.read(tagged[0], window=strip)
        if (shown := values[values > 0]).size:
            return tagged[0] if shown.max() >= 255 and np.mean(shown == shown.max()) > 0.5 else None
    return tagged[0]
