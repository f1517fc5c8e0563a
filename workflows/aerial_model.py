"""The recipe for `aerial`.

A base model learns from the first sources, and then from further ones, and a short stage settles it. Twice it learns
the guesses that it makes together with a teacher. Last come the eight places, and its output for `unknown` is fitted
afresh.
"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from aerial_exam import examined
from aerial_lessons import BANEPA, LEGEND, UC_MERCED, Lessons, lessons, squares_of
from fine_maps import for_fine_maps
from guesses import Draw, guessed, kernel_fit
from squares import PIXEL_SIZE_M, WINDOW_PX, Square
from stages import credits_of, strange_squares, trained
from teacher import QUICK_TEACHER, TEACHER, Student, sight, with_hints, without_hints
from tuned_teacher import tuned_teacher
from unknowns import with_unknown_refitted

from geomdrcn.mapping.tiles import CONTEXT_PX
from geomdrcn.model.card import Architecture, Card
from geomdrcn.model.file import Model, StoredModel, load_model, save_model
from geomdrcn.products.colours import choose_colours
from geomdrcn.training.job import Job
from geomdrcn.training.recipe import Augmentation, Recipe

CARD = Card("aerial", Architecture(), LEGEND, choose_colours(LEGEND), WINDOW_PX, PIXEL_SIZE_M)

AUGMENTATION = Augmentation(
    zoom=0.3,
    shift=0.05,
    turn=0.5,
    light=0.3,
    cast=0.07,
    haze=(-0.4, 0.7),
    blur=0.25,
    jpeg=0.2,
    shadow=0.1,
    grey=0.04,
    edge=0.08,
)
#: Windows of 128 pixels cost a third as much, and teach most of what there is to learn.
COARSE_PX = 128
COARSE = Recipe(epochs=14, batch_size=32, label_smoothing=0.05, strange=0.03, augmentation=AUGMENTATION)
FULL = replace(COARSE, epochs=4, batch_size=24, learning_rate=6e-4)
LAST = replace(FULL, epochs=2, learning_rate=3e-4)
REPLAYED = 1200
WIDER = replace(COARSE, epochs=10, seed=1, learning_rate=8e-4, earlier_sides=(COARSE_PX, COARSE_PX, COARSE_PX, 160))
SETTLING = replace(LAST, seed=2, learning_rate=2e-4, earlier_sides=(160,))
GUIDED = replace(
    WIDER,
    epochs=5,
    seed=3,
    learning_rate=6e-4,
    earlier_sides=(COARSE_PX, COARSE_PX, 160, 160),
    augmentation=replace(AUGMENTATION, blur=0.3),
)
TUNING = replace(GUIDED, epochs=4, seed=4, learning_rate=7e-4, strange=0, earlier_sides=(112, 140, 140))
TUTORED = replace(GUIDED, epochs=10, seed=5, learning_rate=8e-4, earlier_sides=(*5 * [COARSE_PX], 160, 160, 160, 192))
COMPLETING = replace(GUIDED, epochs=2, seed=6, learning_rate=2e-4, earlier_sides=(160,))
STAGES = {
    "coarse": COARSE,
    "full": FULL,
    "last": LAST,
    "wider": WIDER,
    "settling": SETTLING,
    "guided": GUIDED,
    "teacher": TUNING,
    "tutored": TUTORED,
    "completing": COMPLETING,
}
GUIDED_DRAW, TUTORED_DRAW = Draw(1.5, 1200, 0.4), Draw(3, 600, 0.6, seed=1)
#: How much the tuned teacher's chances count, beside the model's own.
TEACHERS_SAY = 1.5


@dataclass(frozen=True)
class Pupil:
    """A model that has only the eight places left to learn."""

    model: StoredModel
    #: Some of its lessons, to be shown again.
    replayed: list[Square]
    #: With the teacher's hints.
    places: list[Square]
    learnt: list[Square]


def build(data: Path, work: Path) -> Model:
    land = lessons(data)
    without = partial(completed, taught(land, data, work), work)
    model = with_unknown_refitted(without(None), land.elsewhere + land.places, AUGMENTATION, data)
    wide = [square for joins in ("start", "middle", "end") for square in squares_of(joins, data, CONTEXT_PX)[::3]]
    return examined(for_fine_maps(model, wide), without, data, work)


def taught(land: Lessons, data: Path, work: Path) -> Pupil:
    """All stages but the last. Neither they nor their teachers see anything of the eight places."""
    return tutored(guided(widened(first_model(land, data, work), land, data, work), land, data, work), land, data, work)


def first_model(land: Lessons, data: Path, work: Path) -> StoredModel:
    known = land.chips + land.start
    [squares] = with_hints(known, sight(TEACHER, work), known + strange_squares(data, LEGEND, WINDOW_PX, "start"))
    coarse = trained(Job(replace(CARD, window_px=COARSE_PX), COARSE, squares), work, Student)
    base = trained(Job(CARD, FULL, squares, coarse), work, Student)
    return trained(Job(CARD, LAST, some_of(squares, REPLAYED), base), work, Student)


def widened(start: StoredModel, land: Lessons, data: Path, work: Path) -> StoredModel:
    """Every further square, with some of the earlier ones. The teacher sees a quarter of them, to save time."""
    strange, more_strange = (strange_squares(data, LEGEND, WINDOW_PX, joins) for joins in ("start", "middle"))
    chosen = land.chips[::4] + land.start[::2] + land.middle
    [hinted] = with_hints(chosen[::4], sight(TEACHER, work), chosen[::4])
    squares = hinted + without_hints([s for number, s in enumerate(chosen) if number % 4] + strange + more_strange)
    mean = halfway(Job(CARD, WIDER, squares, start), work)
    # Without the leaf-off forest among the last squares, such forest is taken for Kolovai's glinting lagoon.
    squares = 2 * land.end + land.start[1::4] + land.chips[1::8] + land.middle[::4] + (strange + more_strange)[::2]
    return trained(Job(CARD, SETTLING, squares, mean), work)


def guided(start: StoredModel, land: Lessons, data: Path, work: Path) -> StoredModel:
    """Every labelled square, the last sources' twice, and as many again with guessed classes."""
    known, see = land.elsewhere, sight(QUICK_TEACHER, work)
    strange = [s for joins in ("start", "middle") for s in strange_squares(data, LEGEND, WINDOW_PX, joins)]
    targets = np.stack([square.target(len(LEGEND))[:-1] for square in known])
    guesses = guessed(start, known, data, GUIDED_DRAW, lambda squares: kernel_fit(see(known), targets, see(squares)))
    chips, earlier, new, guesses, strange = with_hints(
        known, see, land.chips, land.start + land.middle + land.end, land.guided, guesses, strange
    )
    return trained(Job(CARD, GUIDED, chips[::2] + earlier + 2 * new + guesses + strange, start), work, Student)


def tutored(start: StoredModel, land: Lessons, data: Path, work: Path) -> Pupil:
    """Again, on fresh windows, with a teacher that has itself been trained on the labelled squares."""
    known = land.chips[::3] + land.elsewhere[len(land.chips) :]
    teacher, see = tuned_teacher(Job(CARD, TUNING, known), work)
    strange = [s for joins in ("start", "middle", "end") for s in strange_squares(data, LEGEND, WINDOW_PX, joins)]
    guesses = guessed(start, known, data, TUTORED_DRAW, lambda squares: TEACHERS_SAY * teacher.chances(see(squares)))
    squares, places = with_hints(known, see, known + guesses + strange, land.places)
    model = halfway(Job(CARD, TUTORED, squares, start), work)
    return Pupil(model, some_of(squares, REPLAYED), places, known + strange)


def completed(pupil: Pupil, work: Path, without: str | None) -> Model:
    """With squares of the eight places. This is short, so that it can be done again with each of them left out."""
    places = [square for square in pupil.places if square.source != without]
    model = trained(Job(CARD, COMPLETING, pupil.replayed + places, pupil.model), work, Student)
    learnt, stages = pupil.learnt + places, {name: asdict(recipe) for name, recipe in STAGES.items()}
    credits = (UC_MERCED, *credits_of(learnt), *{BANEPA for square in places if square.source == "banepa"})
    return replace(model, card=replace(model.card, trained_on=credits, recipe=stages | {"images": len(learnt)}))


def halfway(job: Job, work: Path) -> StoredModel:
    """The mean of the weights before and after a stage, which is better than either."""
    after, before = trained(job, work, Student), job.start.weights
    mean = {name: np.asarray((new + before[name]) / 2, new.dtype) for name, new in after.weights.items()}
    save_model(replace(after, weights=mean), path := after.path.with_suffix(".mean.safetensors"))
    return load_model(path)


def some_of(squares: list[Square], count: int) -> list[Square]:
    return [squares[index] for index in np.random.default_rng(0).permutation(len(squares))[:count]]
