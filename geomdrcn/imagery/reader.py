"""Reading any box of a mosaic as one picture."""

import numpy as np
from rasterio.io import DatasetReader

from geomdrcn.errors import GeomdrcnError
from geomdrcn.imagery import collar
from geomdrcn.imagery.access import Handles, reading
from geomdrcn.imagery.bands import NO_DATA
from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.mosaic import Mosaic
from geomdrcn.imagery.placing import Piece, choose_overview, place
from geomdrcn.imagery.resample import BLANK
from geomdrcn.imagery.scaling import Scaling

_WIDEST_ROOF_M = 300
_WIDEST_ROOF_PX = (128, 1536)
_UNMARKED = 4  # a flag in the mask while painting: the pixel's file has no way to mark no data


class Reader:
    """Threads may share one. Close it when done."""

    def __init__(self, mosaic: Mosaic, scaling: Scaling | None) -> None:
        self.mosaic, self.scaling = mosaic, scaling
        self._handles = Handles()
        self._may_have_collar = any(source.bands.may_have_collar for source in mosaic.sources)
        self._margin_px = collar.MARGIN_PX * (2 if mosaic.covered_over_ha else 1)
        self._widest_roof_px = int(np.clip(_WIDEST_ROOF_M / max(mosaic.pixel_size_m), *_WIDEST_ROOF_PX))

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """Bytes (rows, columns, bands), blank where there is no imagery, and the mask that says where."""
        if not self._may_have_collar:
            return self._paint(box)
        for spare in sorted({0, _WIDEST_ROOF_PX[0], self._widest_roof_px}):
            pixels, mask = self._paint(outer := box.grown(self._margin_px + spare))
            found, undecided = collar.find_collar(
                pixels, mask != NO_DATA, mask > _UNMARKED, self._widest_roof_px, spare
            )
            if not undecided:
                break
        if found is not None:
            pixels[found], mask[found] = BLANK, NO_DATA
        return pixels[box.inside(outer)], mask[box.inside(outer)] & (_UNMARKED - 1)

    def close(self) -> None:
        self._handles.close()

    def _paint(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        # It takes no memory until it is painted on, and most boxes are filled by one piece.
        canvas = np.broadcast_to(np.uint8(BLANK), (*box.shape, len(self.mosaic.main.bands.numbers)))
        painted = np.full(box.shape, NO_DATA, np.uint8)
        for index in self.mosaic.touching(box):
            for part, pixels, mask in self.pieces(index, box):
                if pixels.dtype != np.uint8 and self.scaling:
                    pixels = self.scaling.to_bytes(pixels)
                inside = part.inside(box)
                if self.mosaic.sources[index].bands.may_have_collar:
                    mask = mask * np.uint8(1 + _UNMARKED)
                    if painted[inside].any():
                        mask[collar.hides_imagery(pixels, canvas[inside]) & (painted[inside] != NO_DATA)] = NO_DATA
                is_solid = bool(mask.min() != NO_DATA)
                if is_solid and part == box:
                    canvas, painted = pixels, mask
                    continue
                canvas = np.require(canvas, requirements=("C", "W"))
                np.copyto(canvas[inside], pixels, where=is_solid or mask[..., None] != NO_DATA)
                np.copyto(painted[inside], mask, where=is_solid or mask != NO_DATA)
        return np.require(canvas, requirements=("C", "W")), painted

    def pieces(self, index: int, box: Box) -> list[Piece]:
        """One source's own values within a box."""
        source = self.mosaic.sources[index]

        def read(dataset: DatasetReader) -> list[Piece]:
            return list(place(self.mosaic, index, dataset, box))

        with reading(source.name):
            return self._handles.use(source.uri, read, choose_overview(self.mosaic, source), source.is_remote)


def no_imagery(mosaic: Mosaic) -> GeomdrcnError:
    return GeomdrcnError(
        f"{mosaic.main.name} has no valid pixels where it is to be mapped: all are no data, or pure black or "
        "white. Check the file in QGIS. If its nodata value is wrong, give the right one with --nodata."
    )
