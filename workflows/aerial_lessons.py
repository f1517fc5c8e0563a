"""`aerial`'s legend, and the labelled land that it learns from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from squares import PIXEL_SIZE_M, WINDOW_PX, Square, chip, labelled, scored, sources
from stages import STRANGE_KINDS

UC_MERCED_UNDER = {
    "farmland": "agricultural",
    "forest": "forest",
    "shrub_grass": "chaparral",
    "residential": "denseresidential mediumresidential sparseresidential mobilehomepark",
    "commercial_industrial": "buildings storagetanks",
    "transport": "freeway overpass intersection parkinglot runway airplane harbor",
    "water": "river",
    "recreation": "baseballdiamond tenniscourt golfcourse",
    "bare": "beach",
}
LEGEND = tuple(UC_MERCED_UNDER)
UC_MERCED_PER_CLASS = 240
UC_MERCED = "UC Merced Land Use, labelled by Yang and Newsam 2010 (public-domain USGS imagery)"
BANEPA = "model-labelled squares of imagery from OpenAerialMap (CC BY 4.0)"
#: Those of DATA/labels/points.csv.
PLACES = ("brig", "bishop", "la_punt", "chico", "texas", "claremont", "banepa", "palm_springs")


def uc_merced(data: Path) -> list[Square]:
    rng, squares = np.random.default_rng(0), []
    for label, folders in enumerate(UC_MERCED_UNDER.values()):
        paths = [path for folder in folders.split() for path in sorted((data / "ucmerced" / folder).glob("*.jpg"))]
        chosen = rng.permutation(len(paths))[:UC_MERCED_PER_CLASS]
        squares += [chip(paths[index], label, "ucmerced", WINDOW_PX) for index in chosen]
    return squares


def squares_of(joins: str, data: Path, margin: int | None = None) -> list[Square]:
    names = [name for name in sources(joins) if not name.startswith(("s2_", *STRANGE_KINDS))]
    return [s for name in names for s in labelled(name, data, LEGEND, WINDOW_PX, WINDOW_PX * PIXEL_SIZE_M, margin)]


@dataclass(frozen=True)
class Lessons:
    """The labelled land, by the stage at which it joins."""

    chips: list[Square]
    start: list[Square]
    middle: list[Square]
    end: list[Square]
    guided: list[Square]
    places: list[Square]

    @property
    def elsewhere(self) -> list[Square]:
        return self.chips + self.start + self.middle + self.end + self.guided


def lessons(data: Path) -> Lessons:
    first = scored(data, LEGEND) + squares_of("start", data)
    start, places = ([square for square in first if (square.source in PLACES) == ours] for ours in (False, True))
    return Lessons(uc_merced(data), start, *(squares_of(joins, data) for joins in ("middle", "end", "guided")), places)
