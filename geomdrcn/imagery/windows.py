"""Cutting a chunk's picture into the windows that a network sees and the cells that get its labels."""

import math
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio import features

from geomdrcn.imagery.bands import CLEAR, NO_DATA, OBSCURED
from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.grid import Grid, polygons_in
from geomdrcn.imagery.reader import Reader
from geomdrcn.imagery.resample import resample, resize

#: A window with less of it clear than this gives `unknown`.
LEAST_CLEAR_SHARE = 0.1
#: So does one whose imagery is more cloud, shadow or snow than this.
MOST_OBSCURED_SHARE = 0.5
_SMALLEST_HOLE_PX = 64
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Cells:
    """An entry for each cell, row by row."""

    columns: np.ndarray
    rows: np.ndarray
    #: The share of the cell that has imagery and lies in the AOI.
    valid: np.ndarray
    #: That part's outline in cell coordinates. None if it is the whole square.
    outlines: np.ndarray
    #: Whether enough of the cell's window shows the ground.
    can_be_judged: np.ndarray


class Picture:
    """The imagery of a box of cells, with the margin that their windows need.

    Each window is resampled from a crop that its own position fixes, so it is the same in any picture.
    """

    def __init__(self, reader: Reader, grid: Grid, cells: Box) -> None:
        self.grid = grid
        self._cell_px = np.tile(grid.cell_px(reader.mosaic), 2)
        self._step = (self._cell_px[:2] / grid.stride_px).tolist()
        self._reach = (grid.window_px / grid.stride_px - 1) / 2
        self._box = self._crop(self._bounds(cells, self._reach).tolist())
        self._pixels, self._mask = reader.read(self._box)

    def cells(self, chunk: Box, aoi: shapely.Geometry | None = None) -> Cells:
        """Those with any imagery. `aoi` is in cell coordinates."""
        rows, columns = np.mgrid[chunk.top : chunk.bottom, chunk.left : chunk.right].reshape(2, -1)
        valid, can_be_judged = self.measure(columns, rows)
        outlines = np.full(len(valid), None)
        for index in np.flatnonzero((valid > _ROUNDING) & (valid < 1)):
            outlines[index] = self._outline(columns[index], rows[index])
        if aoi is not None:
            shapes = np.where(shapely.is_missing(outlines), shapely.box(columns, rows, columns + 1, rows + 1), outlines)
            valid[~shapely.intersects(aoi, shapes)] = 0
            for index in np.flatnonzero((valid > _ROUNDING) & ~shapely.covers(aoi, shapes)):
                outlines[index] = _within(shapes[index], aoi)
                valid[index] *= outlines[index].area / shapes[index].area
        return Cells(*(values[valid > _ROUNDING] for values in (columns, rows, valid, outlines, can_be_judged)))

    def measure(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of each cell that has imagery, and whether it can be judged."""
        lowest, highest = self._mask.min(), self._mask.max()
        if lowest == highest:
            return np.full(len(rows), float(lowest != NO_DATA)), np.full(len(rows), lowest == CLEAR)
        cells = np.column_stack([columns, rows, columns + 1, rows + 1])
        both = np.stack([self._bounds(cells), self._bounds(cells, self._reach)])
        valid, seen = self._shares(self._mask != NO_DATA, both)
        obscured = self._shares(self._mask == OBSCURED, both[1]) if highest == OBSCURED else 0
        return valid, (seen - obscured >= LEAST_CLEAR_SHARE) & (obscured <= MOST_OBSCURED_SHARE * seen)

    def window(self, column: int, row: int) -> np.ndarray:
        """Bytes (window_px, window_px, bands), centred on a cell."""
        return self.windows_as_one(Box(column, row, column + 1, row + 1))

    def windows_as_one(self, cells: Box) -> np.ndarray:
        """The overlapping windows of a box of cells, as one picture."""
        crop = self._crop(bounds := self._bounds(cells, self._reach).tolist())
        placement = Affine(self._step[0], 0, bounds[0] - crop.left, 0, self._step[1], bounds[1] - crop.top)
        rows, columns = (round(count - 1) * self.grid.stride_px + self.grid.window_px for count in cells.shape)
        return resample(self._pixels[crop.inside(self._box)], placement, (rows, columns))

    def thumbnail(self, chunk: Box, shape: tuple[int, int]) -> np.ndarray:
        """Some cells as a small RGBA picture."""
        inside = Box.around(*self._bounds(chunk)).inside(self._box)
        skip = max(1, self._mask[inside].shape[0] // (3 * shape[0]))
        opacity = (self._mask[inside][::skip, ::skip] != NO_DATA) * np.uint8(255)
        colours = [self._pixels[inside][::skip, ::skip, band] for band in range(3)]  # faster than whole pixels
        return resize(cv2.merge([*colours, opacity]), shape)

    def _bounds(self, cells: Box | np.ndarray, reach: float = 0) -> np.ndarray:
        """From boxes in cell coordinates, grown by `reach`, to the mosaic's pixels."""
        return (np.add(cells, (-reach, -reach, reach, reach)) * self._cell_px).round(6)

    def _crop(self, bounds: list[float]) -> Box:
        return Box.around(*bounds).grown(math.ceil(max(self._step)))

    def _shares(self, flags: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """How much of each box the flagged pixels cover, those on its border by the part that is inside.

        That is a blend of the counts in the sixteen boxes of whole pixels that its edges lie between.
        """
        sums, whole, covered = cv2.integral(flags.view(np.uint8)), np.floor(bounds), np.zeros(bounds.shape[:-1])
        corners = whole.astype(int) - self._box[:2] * 2
        for steps in product((0, 1), repeat=4):
            left, top, right, bottom = np.moveaxis(corners + steps, -1, 0)
            count = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            covered += count * np.where(steps, bounds - whole, 1 - bounds + whole).prod(axis=-1)
        return (covered / (bounds[..., 2:] - bounds[..., :2]).prod(axis=-1)).round(11)

    def _outline(self, column: int, row: int) -> shapely.Geometry:
        cell = Box(column, row, column + 1, row + 1)
        box = Box.around(*self._bounds(cell))
        outline = _trace(self._mask[box.inside(self._box)] != NO_DATA)
        return _within(
            shapely.transform(outline, lambda xy: ((xy + box[:2]) / self._cell_px[:2]).round(9)), cell.polygon
        )


def window_at(reader: Reader, grid: Grid, centre: tuple[float, float], side_px: int) -> tuple[np.ndarray, bool]:
    """The pixels around any point in cell coordinates, cut as a map's are, and whether they show the ground."""
    column, row = np.round(np.subtract(centre, 0.5), 9)
    picture = Picture(reader, replace(grid, window_px=side_px), Box(column, row, column + 1, row + 1))
    valid, can_be_judged = picture.measure(np.array([column]), np.array([row]))
    return picture.window(column, row), valid[0] >= 2 * LEAST_CLEAR_SHARE and can_be_judged[0]


def _trace(flags: np.ndarray) -> shapely.Geometry:
    """The outline of the flagged pixels. Specks of no data count against the area, but are not worth a hole each."""
    parts = []
    for shape, _ in features.shapes(flags.view(np.uint8), flags):
        shell, *holes = shape["coordinates"]
        parts.append(
            shapely.Polygon(shell, [ring for ring in holes if shapely.Polygon(ring).area >= _SMALLEST_HOLE_PX])
        )
    return shapely.union_all(parts)


def _within(shape: shapely.Geometry, limit: shapely.Geometry) -> shapely.Geometry:
    return shapely.MultiPolygon(list(polygons_in(shape & limit)))
