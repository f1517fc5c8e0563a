"""Calibrating `aerial` on sources that it has not seen, and scoring it on others."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from aerial_lessons import LEGEND, squares_of
from squares import Square, are_right, scored
from stages import logits_of, scores_of, sliding_logits_of, tested, unknown_shares, warier

from geomdrcn.mapping.tiles import CONTEXT_PX
from geomdrcn.model.card import Curve
from geomdrcn.model.engine import confidence_of, decide
from geomdrcn.model.file import Model, save_model
from geomdrcn.training.metrics import fit_curve

#: The share of the checking squares that may be `unknown`. The strangest are alpine rock, some with snow on it.
LOST = 0.02
FOLD_FILE = "aerial-without-{}.safetensors"


def examined(model: Model, without: Callable[[str], Model], data: Path, work: Path) -> Model:
    """With its confidence, its threshold for `unknown` and its scores. `without` trains it with a place left out.

    The checking sources are harder than most imagery and the eight places easier, so confidence is fitted on both.
    """
    abroad, places = squares_of("check", data), scored(data, LEGEND)
    countries = np.array([square.source.split("_")[0] for square in abroad])
    logits, fine_logits = logits_of(model, abroad), sliding_logits_of(model, squares_of("check", data, CONTEXT_PX))
    strangeness = logits[:, -1].copy()
    for country in np.unique(countries):  # each is scored with the others' threshold for `unknown`
        for found in (logits, fine_logits):
            found[countries == country, -1] -= np.quantile(strangeness[countries != country], 1 - LOST)
    left_out, folds = in_turn(places, without, abroad, work), np.append(countries, [s.source for s in places])
    (curve, confidence), (sliding_curve, fine_confidence) = (
        judge(abroad + places, np.concatenate([found, left_out]), folds) for found in (logits, fine_logits)
    )
    model = warier(model, strangeness, LOST)
    model = replace(model, card=replace(model.card, confidence_curve=curve, sliding_curve=sliding_curve))
    fine = scores_of(abroad, fine_logits, fine_confidence[: len(abroad)])
    scores = {
        "check": scores_of(abroad, logits, confidence[: len(abroad)]) | {"fine_map": fine},
        "places": scores_of(places, left_out, confidence[len(abroad) :]),
    }
    found = scores_on_tests(model, data) | unknown_shares(model, data) | scores
    return replace(model, card=replace(model.card, scores=found))


def in_turn(squares: list[Square], without: Callable[[str], Model], abroad: list[Square], work: Path) -> np.ndarray:
    """Each square's logits, from a model that has not seen its place. Those models are left in WORK."""
    places, logits = np.array([square.source for square in squares]), np.empty((len(squares), len(LEGEND) + 1))
    for place in np.unique(places).tolist():
        model = without(place)
        save_model(model := warier(model, logits_of(model, abroad)[:, -1], LOST), work / FOLD_FILE.format(place))
        logits[places == place] = logits_of(model, [square for square in squares if square.source == place])
    return logits


def scores_on_tests(model: Model, data: Path) -> dict[str, object]:
    tests, wide = (squares_of("never", data, margin) for margin in (None, CONTEXT_PX))
    fine = tested(tests, sliding_logits_of(model, wide), model.card.sliding_curve)
    return tested(tests, logits_of(model, tests), model.card.confidence_curve) | {"fine_map": fine}


def judge(squares: list[Square], logits: np.ndarray, folds: np.ndarray) -> tuple[Curve, np.ndarray]:
    """A confidence curve from all folds, and each square's confidence by a curve from the other folds."""
    right, confidence = are_right(squares, decide(logits)), np.zeros(len(squares))
    for held in (folds == fold for fold in np.unique(folds)):
        confidence[held] = confidence_of(logits[held], fit_curve(logits[~held], right[~held]))
    return fit_curve(logits, right), confidence
