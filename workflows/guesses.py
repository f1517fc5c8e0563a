"""Classes for unlabelled windows, guessed by a model together with a teacher.

The two are wrong on different windows, so their mean is better than either.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from squares import WINDOW_PX, Square, unlabelled

from geomdrcn.model.engine import Engine, Hardware, decide, open_engine
from geomdrcn.model.file import StoredModel
from geomdrcn.training.metrics import predict

_MOST_BLANK = 0.1
_KERNEL_WIDTH, _RIDGE, _SHARPENING = 2.0, 0.5, 1.5


@dataclass(frozen=True)
class Draw:
    """How often each source's pictures are covered, with at most how many windows, and the share that is kept."""

    overlap: float
    most: int
    kept: float
    seed: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Guess(Square):
    chances: np.ndarray

    def target(self, classes: int) -> np.ndarray:
        return np.concatenate([self.chances, [0], self.hint], dtype=np.float32)


def guessed(
    model: StoredModel, known: list[Square], data: Path, draw: Draw, advice: Callable[[list[Square]], np.ndarray]
) -> list[Guess]:
    """Further windows of the pictures that the `known` squares were cut from. `advice` is added to their chances."""
    sources = sorted({square.source for square in known} - {"ucmerced"})
    engine = open_engine(model, Hardware("cpu", "int8"), torch.get_num_threads())
    squares, own = zip(*(pair for source in sources for pair in _doubtful(engine, source, data, draw)), strict=True)
    chances = (np.stack(own) + advice(list(squares))).clip(0) ** _SHARPENING
    chances /= chances.sum(axis=1, keepdims=True)
    return [
        Guess(int(row.argmax()), square.source, square.name, square.pixels, square.side, chances=row)
        for square, row in zip(squares, chances, strict=True)
    ]


def kernel_fit(features: np.ndarray, targets: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What ridge regression with a Gaussian kernel gives for the `others`."""
    scale = features.std(0) * np.sqrt(_KERNEL_WIDTH * features.shape[1], dtype=np.float32)
    known, new = torch.tensor(features / scale), torch.tensor(others / scale)
    gram, cross = ((-torch.cdist(rows, known).square()).exp() for rows in (known, new))
    return (cross @ torch.linalg.solve(gram + _RIDGE * torch.eye(len(gram)), torch.tensor(targets))).numpy()


def _doubtful(engine: Engine, source: str, data: Path, draw: Draw) -> list[tuple[Square, np.ndarray]]:
    """Windows of land with the model's chances. The less sure it is of one, the likelier that one is kept."""
    squares = unlabelled(source, data, draw.overlap, draw.most, draw.seed)
    squares = [square for square in squares if _blank_share(square) < _MOST_BLANK]
    if not squares:
        return []
    logits = predict(engine, squares, WINDOW_PX)
    chances = torch.tensor(logits[:, :-1]).softmax(1).numpy()
    land = np.flatnonzero(decide(logits) < chances.shape[1])
    turns = np.random.default_rng(0).exponential(size=len(land)) / (1 - chances[land].max(axis=1))
    return [(squares[index], chances[index]) for index in sorted(land[turns.argsort()[: round(draw.kept * len(land))]])]


def _blank_share(square: Square) -> float:
    window = square.window(square.side)[::4, ::4]
    return float(np.mean((window.max(axis=2) < 2) | (window.min(axis=2) > 253)))
