"""The labelled squares that the shipped models learn from and are scored on, each cut with its surroundings."""

import csv
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from geomdrcn.imagery.bands import find_bands, read_bands
from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.chips import read_chip
from geomdrcn.imagery.delivery import open_mosaic
from geomdrcn.imagery.grid import Grid
from geomdrcn.imagery.ground import LON_LAT, reproject
from geomdrcn.imagery.reader import Reader
from geomdrcn.imagery.resample import resample, resize
from geomdrcn.imagery.scaling import Scaling
from geomdrcn.imagery.source import Overrides
from geomdrcn.imagery.windows import window_at
from geomdrcn.training.samples import Sample

LABELS = Path(__file__).with_name("labels")
WINDOW_PX, PIXEL_SIZE_M = 224, 0.35
_MARGIN = 3 / 14  # of a window on each side, which lets it turn freely
_SHARE_OF_ALSO = 0.25


@dataclass(frozen=True, eq=False)
class Square(Sample):
    """A label past the legend's last means `unknown`."""

    source: str
    name: str
    pixels: np.ndarray
    #: The side of the window within `pixels`.
    side: int
    #: Other classes that could be defended.
    also: tuple[int, ...] = ()
    #: What a teacher saw in it.
    hint: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))

    def surroundings(self, window_px: int) -> np.ndarray:
        side = window_px + 2 * round((len(self.pixels) / self.side - 1) * window_px / 2)
        return self.pixels if side == len(self.pixels) else resize(self.pixels, (side, side))

    def identity(self) -> object:
        return zlib.crc32(self.pixels.tobytes()), self.also, len(self.hint)

    def target(self, classes: int) -> np.ndarray:
        chances = super().target(classes)
        if self.also:
            chances[self.label] -= _SHARE_OF_ALSO
            chances[list(self.also)] += _SHARE_OF_ALSO / len(self.also)
        return np.concatenate([chances, self.hint])


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def sources(joins: str | None = None) -> dict[str, dict[str, str]]:
    """All, or those that join a training at its `start`, `middle`, `end` or `guided` stage, `never`, or `check` it."""
    return {row["source"]: row for row in read_rows(LABELS / "sources.csv") if joins in (None, row["joins"])}


def labelled(
    source: str, data: Path, legend: tuple[str, ...], window_px: int, window_m: float, margin: int | None = None
) -> list[Square]:
    """The squares of one file in labels/. Those with a class outside the legend are `unknown`."""
    return _cut(read_rows(LABELS / f"{source}.csv"), source, data, legend, window_px, window_m, margin)


def unlabelled(source: str, data: Path, overlap: float, most: int, seed: int = 0) -> list[Square]:
    """Random squares of a source's pictures, which cover them `overlap` times unless that takes more than `most`."""
    rng, rows, window_m = np.random.default_rng(seed), [], WINDOW_PX * PIXEL_SIZE_M
    bands = sources()[source]["bands"].split("|")
    for path, row in {row["path"]: row for row in read_rows(LABELS / f"{source}.csv")}.items():
        with rasterio.open(data / path.format(*bands)) as dataset:
            size = np.array([dataset.width, dataset.height])
        side = min(window_m / float(row["pixel_size_m"]), *size)
        count = round(overlap * (size / side - 1).prod() + (size / side - 1).sum())
        centres = rng.uniform(side / 2, size - side / 2, (count, 2)).astype(int)
        rows += [row | {"column": str(x), "row": str(y), "class": "", "also": ""} for x, y in centres]
    return _cut([rows[index] for index in rng.permutation(len(rows))[:most]], source, data, (), WINDOW_PX, window_m)


def _cut(
    rows: list[dict[str, str]],
    source: str,
    data: Path,
    legend: tuple[str, ...],
    window_px: int,
    window_m: float,
    margin: int | None = None,
) -> list[Square]:
    squares, facts, margin = [], sources()[source], margin or round(_MARGIN * window_px)
    for path, members in groupby(sorted(rows, key=lambda row: row["path"]), lambda row: row["path"]):
        image = _read(data, path, facts["bands"].split("|") if facts["bands"] else [])
        if image.dtype != np.uint8:
            image = Scaling(float(facts["black"]), float(facts["white"])).to_bytes(image)
        for row in members:
            step = min(window_m / float(row["pixel_size_m"]), *image.shape[:2]) / window_px
            cut = _around(image, int(row["column"]), int(row["row"]), step, window_px + 2 * margin)
            squares.append(_square(row, legend, source, f"{path} {row['column']} {row['row']}", cut, window_px))
    return squares


def scored(data: Path, legend: tuple[str, ...]) -> list[Square]:
    """The squares of DATA/labels/points.csv, cut as `map` cuts windows. A California town is a source of its own."""
    squares, side = [], WINDOW_PX + 2 * round(_MARGIN * WINDOW_PX)
    rows = sorted(read_rows(data / "labels/points.csv"), key=lambda row: row["scene"])
    for scene, members in groupby(rows, lambda row: row["scene"]):
        mosaic = open_mosaic([data / "scenes" / scene], Overrides())[0]
        grid = Grid.over(mosaic, WINDOW_PX, WINDOW_PX, PIXEL_SIZE_M)
        place = Path(scene).stem.split("_20")[0]
        with closing(Reader(mosaic.coarsened_for(PIXEL_SIZE_M), None)) as reader:
            for row in members:
                centre = ~grid.transform @ reproject((float(row["lon"]), float(row["lat"])), LON_LAT, grid.crs)
                squares.append(
                    _square(row, legend, place, row["id"], window_at(reader, grid, centre, side)[0], WINDOW_PX)
                )
    return squares


def chip(path: Path, label: int, source: str, window_px: int) -> Square:
    return Square(label, source, path.name, read_chip(path, window_px, None, None), window_px)


def are_right(squares: list[Square], predicted: np.ndarray) -> np.ndarray:
    return np.array([label in (square.label, *square.also) for square, label in zip(squares, predicted, strict=True)])


def score(squares: list[Square], predicted: np.ndarray) -> dict[str, float]:
    """A square is right if the prediction is its class or a defensible other; `strict` takes the first only."""
    labels, right = np.array([square.label for square in squares]), are_right(squares, predicted)
    return {
        "squares": len(squares),
        "accuracy": round(float(right.mean()), 4),
        "strict_accuracy": round(float(np.mean(labels == predicted)), 4),
        "mean_class_accuracy": round(float(np.mean([right[labels == label].mean() for label in set(labels)])), 4),
    }


def _read(data: Path, path: str, bands: list[str]) -> np.ndarray:
    """Where each band is a file of its own, its name takes the place of `{}` in the path."""
    if "{}" in path:
        return np.dstack([_read(data, path.format(band), ["1", "1", "1"])[..., 0] for band in bands])
    with rasterio.open(data / path) as dataset:
        found = find_bands(dataset, path, tuple(map(int, bands)) or None)
        return read_bands(dataset, found, Box(0, 0, *dataset.shape[::-1]).window)[0]


def _square(row: dict[str, str], legend: tuple[str, ...], source: str, name: str, cut: np.ndarray, side: int) -> Square:
    also = tuple(sorted({legend.index(other) for other in row["also"].split("|") if other and other != row["class"]}))
    return Square(legend.index(row["class"]) if row["class"] in legend else len(legend), source, name, cut, side, also)


def _around(image: np.ndarray, column: int, row: int, step: float, side: int) -> np.ndarray:
    """Past the picture's edge, its mirror image."""
    reach = int(step * side / 2) + 2
    rows, columns = (
        np.pad(np.arange(size), reach, "symmetric")[centre : centre + 2 * reach]
        for centre, size in zip((row, column), image.shape, strict=False)
    )
    corner = reach - step * side / 2
    return resample(image[np.ix_(rows, columns)], Affine(step, 0, corner, 0, step, corner), (side, side))
