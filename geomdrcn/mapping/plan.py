"""Everything about a map that is settled before any work: model, grid, scaling and chunks."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shapely

from geomdrcn.errors import GeomdrcnError, check_range
from geomdrcn.imagery.access import check_local, redact
from geomdrcn.imagery.boxes import Box
from geomdrcn.imagery.delivery import open_mosaic
from geomdrcn.imagery.exposure import settle_values
from geomdrcn.imagery.grid import Grid, chunks_over, count_cells, polygons_in
from geomdrcn.imagery.mosaic import Mosaic
from geomdrcn.imagery.scaling import Scaling
from geomdrcn.imagery.source import Overrides
from geomdrcn.mapping.tiles import Tiling
from geomdrcn.model.file import SHIPPED, StoredModel, load_model
from geomdrcn.products.cells import LegendEntry, legend_of
from geomdrcn.products.colours import recoloured
from geomdrcn.training.matching import at_pixel_size, bands_of, check_band_count

if TYPE_CHECKING:
    from geomdrcn.products.stored import StoredMap

log = logging.getLogger(__name__)

MAX_CELLS = 50_000_000
MAX_EXTENT_CELLS = 4_000_000_000
_COARSEST_M = {"aerial": 2.05, "sentinel2": 31.0}

_CHUNK_WINDOW_PIXELS = 256 * 224**2  # about a second of work for two cores
_CHUNK_SOURCE_PIXELS = 8_000_000
_STRIP_SOURCE_PIXELS = 24_000_000
_SMALL_CHUNK_SIDE = 8  # in cells. Larger sides are even, so that the engine's batches of four are all full
_FEWEST_CHUNKS = 6  # so that even a small scene is read and classified at the same time


@dataclass(frozen=True)
class Plan:
    model: StoredModel
    #: On the lattice that it will be read at, which may be an overview's.
    mosaic: Mosaic
    left_out: dict[str, str]
    scaling: Scaling | None
    grid: Grid
    #: In cell coordinates, as is `ground`: the part of the files' footprints that is to be mapped.
    aoi: shapely.Geometry | None
    ground: shapely.Geometry
    #: The extent of the map whose grid this one reuses.
    frame: Box | None = None
    #: Those of a legend file, by class.
    colours: dict[str, str] = field(default_factory=dict)

    @property
    def legend(self) -> list[LegendEntry]:
        usual = dict(zip(self.model.card.classes, self.model.card.colours, strict=True))
        return legend_of(usual, (recoloured(usual, self.colours) if self.colours else usual).values())

    @property
    def extent(self) -> Box:
        own = Box.around(*self.ground.bounds)
        return own.joined(self.frame or own)

    @property
    def cell_size_m(self) -> float:
        return math.sqrt(math.prod(self.grid.cell_px(self.mosaic)) * math.prod(self.mosaic.pixel_size_m))

    @cached_property
    def tiling(self) -> Tiling | None:
        return Tiling.of(self.model.card, self.grid, self.mosaic)

    @cached_property
    def chunks(self) -> dict[Box, int]:
        """Each chunk, and how many of its cells the files cover."""
        return {chunk: count_cells(self.ground, chunk) for chunk in chunks_over(self.ground, self.chunk_shape())}

    def chunk_shape(self) -> tuple[int, int]:
        """Rows and columns of cells."""
        if self.tiling:
            return (self.tiling.side,) * 2
        source_px = math.prod(self.grid.cell_px(self.mosaic))
        cells = min(_CHUNK_WINDOW_PIXELS / self.grid.window_px**2, self.ground.area / _FEWEST_CHUNKS)
        cells = max(1.0, min(cells, _CHUNK_SOURCE_PIXELS / source_px))
        if not self.mosaic.main.striped:
            side = math.ceil(cells**0.5)
            return (side + side % 2 * (side > _SMALL_CHUNK_SIDE),) * 2
        # A striped file decodes whole rows, so a chunk should use as much of them as it can.
        columns = max(1, min(self.extent.right, int(_STRIP_SOURCE_PIXELS / source_px), 4096))
        return math.ceil(cells / columns), columns

    def settings(self) -> dict[str, Any]:
        """All that decides the labels, as plain data."""
        return {
            "inputs": [
                {
                    "name": source.name,
                    "bands": source.bands.numbers,
                    "scales": source.bands.scales,
                    "offsets": source.bands.offsets,
                    "fingerprint": source.fingerprint,
                }
                for source in self.mosaic.sources
            ],
            "model": {"name": self.model.card.name, "sha256": self.model.hash},
            **self.grid.settings(),
            "tile_cells": self.tiling and self.tiling.side,
            "scaling": self.scaling and asdict(self.scaling),
        }


def make_plan(
    inputs: Sequence[str | Path],
    model: str | Path | None,
    stride: int | None,
    resolution: float | str | None,
    aoi: str | Path | None,
    overrides: Overrides,
    like: str | Path | None = None,
) -> Plan:
    other = None
    if like is not None:
        from geomdrcn.products.stored import StoredMap

        if stride or resolution:
            raise GeomdrcnError(f"--like {redact(str(like))} settles the cells. Leave out --stride and --resolution.")
        other = StoredMap.open(like)
    check_local("--model", model)
    chosen = None if model is None else load_model(model)
    asked_m = _parse_resolution(resolution)
    mosaic, left_out = open_mosaic(
        inputs, replace(overrides, bands=overrides.bands or (bands_of(chosen.card) if chosen else None))
    )
    name = mosaic.main.name
    chosen = chosen or (_model_of(other) if other else _pick_model(name, asked_m or mosaic.main.pixel_size_m))
    card = chosen.card
    check_band_count(card, mosaic.main.bands)
    check_range("--stride", stride, 1, card.window_px)
    pixel_size_m = None if resolution == "native" else asked_m or card.pixel_size_m
    if other:
        grid, pixel_size_m = other.grid, other.record["cell_size_m"] / other.grid.stride_px
        mosaic = _on_grid_of(other, mosaic, chosen)
    else:
        grid = Grid.over(mosaic, card.window_px, stride or card.window_px, pixel_size_m)
    ground, area_of_interest = grid.coverage(mosaic), None
    mosaic = at_pixel_size(mosaic, pixel_size_m, card.window_px, card.name)
    if aoi is not None:
        from geomdrcn.imagery.vectors import read_aoi

        area_of_interest = read_aoi(aoi, grid)
        ground = shapely.MultiPolygon(list(polygons_in(ground & area_of_interest, 1e-9)))
        if ground.is_empty:
            raise GeomdrcnError(f"{aoi} lies wholly outside {name}. Check the CRS of both in QGIS.")
    _check_size(name, ground)
    mosaic, scaling = settle_values(mosaic, card.value_range, card.extra_ranges)
    return Plan(chosen, mosaic, left_out, scaling, grid, area_of_interest, ground, other.extent if other else None)


def _model_of(other: "StoredMap") -> StoredModel:
    name, sha256 = other.record["model"].values()
    if name not in SHIPPED or [entry.name for entry in other.legend[:-1]] != list(load_model(name).card.classes):
        raise GeomdrcnError(f"{other.path} was made with a model {name} that is not shipped. Say which with --model.")
    if (model := load_model(name)).hash != sha256:
        log.warning(
            "%s was made with another version of %s. For `change`, map its imagery again too.", other.path, name
        )
    return model


def _on_grid_of(other: "StoredMap", mosaic: Mosaic, model: StoredModel) -> Mosaic:
    grid = other.grid
    if model.card.window_px != grid.window_px:
        raise GeomdrcnError(
            f"{other.path} has windows of {grid.window_px} pixels, and {model.card.name} takes "
            f"{model.card.window_px}. Use the same --model, or leave out --like."
        )
    moved = mosaic.starting_at(grid.crs, (grid.transform.c, grid.transform.f))
    if moved is None or not grid.coverage(moved).intersects(other.extent.polygon):
        raise GeomdrcnError(f"{mosaic.main.name} lies wholly outside {other.path}. Check both, or leave out --like.")
    return moved


def _parse_resolution(resolution: float | str | None) -> float | None:
    if resolution is None or resolution == "native":
        return None
    try:
        metres = float(resolution)
    except ValueError:
        raise GeomdrcnError(f"--resolution {resolution} is not known. Give metres, such as 0.5, or native.") from None
    check_range("--resolution", metres, 0.001, 10_000)
    return metres


def _pick_model(name: str, pixel_size_m: float) -> StoredModel:
    for model, coarsest_m in _COARSEST_M.items():
        if pixel_size_m <= coarsest_m:
            return load_model(model)
    raise GeomdrcnError(
        f"{name}: pixels of {pixel_size_m:,.4g} m are too coarse. The shipped models take up to 2 m (aerial) "
        "and up to 30 m (sentinel2). Use finer imagery, or train a model for this kind and give it as --model."
    )


def _check_size(name: str, ground: shapely.Geometry) -> None:
    spanned = math.prod(Box.around(*ground.bounds).shape)
    if ground.area > MAX_CELLS or spanned > MAX_EXTENT_CELLS:
        raise GeomdrcnError(
            f"The map of {name} would have {ground.area:,.0f} cells on a grid of {spanned:,}; the limits are "
            f"{MAX_CELLS:,} and {MAX_EXTENT_CELLS:,}. Map it in parts with --aoi, or use a larger --stride."
        )
