"""Learning from DINOv2: besides each square's class, the network learns to predict what that teacher sees in it.

That keeps its pooled features general, which `train --from` relies on. Needs `pip install transformers`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from squares import Square
from torch import nn

from geomdrcn.files import fingerprint
from geomdrcn.model.devices import autocast, find_device, training_precision
from geomdrcn.training.loop import Trainer
from geomdrcn.training.samples import batches

TEACHER, QUICK_TEACHER = "facebook/dinov2-base", "facebook/dinov2-small"
TEACHER_PX, _HINT_SIZE, _HINT_WEIGHT = 168, 96, 2.0
_IMAGENET_MEAN, _IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
#: From squares to a teacher's features of them.
Sight = Callable[[list[Square]], np.ndarray]


class Eye(nn.Module):
    """From windows of bytes to a teacher's class token and mean patch token."""

    def __init__(self, teacher: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.backbone = AutoModel.from_pretrained(teacher)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        mean, deviation = (torch.tensor(row, device=windows.device) for row in (_IMAGENET_MEAN, _IMAGENET_STD))
        tokens = self.backbone(((windows - mean) / deviation).permute(0, 3, 1, 2)).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


def sight(teacher: str, work: Path, eye: Eye | None = None) -> Sight:
    """What it sees is kept in WORK, source by source. With an `eye`, `teacher` only names those files."""
    device = find_device("auto")
    eye = (eye or Eye(teacher)).to(device).eval()

    def of_source(source: str, squares: list[Square]) -> np.ndarray:
        path = work / f"{source}.{fingerprint(teacher, [square.name for square in squares])}.npy"
        if not path.exists():
            with torch.no_grad(), autocast(device, training_precision(device)):
                windows = batches(squares, 16, lambda square: square.window(TEACHER_PX))
                np.save(path, torch.cat([eye(torch.from_numpy(batch).to(device)) for batch in windows]).cpu())
        return np.load(path)

    return lambda squares: np.concatenate(
        [of_source(source, list(group)) for source, group in groupby(squares, lambda square: square.source)]
    )


def with_hints(basis: list[Square], see: Sight, *groups: list[Square]) -> list[list[Square]]:
    """Hints are the teacher's features along the principal axes of those of `basis`, half whitened, of length 1."""
    known = see(basis)
    _, spread, axes = np.linalg.svd(known - known.mean(0), full_matrices=False)

    def hinted(squares: list[Square]) -> list[Square]:
        hints = (see(squares) - known.mean(0)) @ axes[:_HINT_SIZE].T / np.sqrt(spread[:_HINT_SIZE])
        hints /= np.linalg.norm(hints, axis=1, keepdims=True)
        return [replace(square, hint=hint) for square, hint in zip(squares, hints, strict=True)]

    return list(map(hinted, groups))


def without_hints(squares: list[Square]) -> list[Square]:
    return [replace(square, hint=np.zeros(_HINT_SIZE, np.float32)) for square in squares]


class Student(Trainer):
    """Hints are read off the features by ridge regression on recent batches, so the network needs no extra layer."""

    _gram: torch.Tensor | float = 0.0
    _cross: torch.Tensor | float = 0.0

    def loss(self, windows: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        pooled = self.network.pooled(windows)
        error = self.error(self.network.head(pooled), targets[:, :-_HINT_SIZE])
        hints = targets[:, -_HINT_SIZE:]
        has_hint = hints.any(dim=1, keepdim=True)
        features = nn.functional.pad(self.network.head.features(pooled).float(), (0, 1), value=1.0) * has_hint
        with torch.autocast(self.device.type, enabled=False):
            if isinstance(self._gram, torch.Tensor):
                ridge = 0.05 * self._gram.diagonal().mean() * torch.eye(len(self._gram), device=self.device)
                guessed = features @ torch.linalg.solve(self._gram + ridge, self._cross)
                error = error + _HINT_WEIGHT * (guessed - hints).square().sum(1).mean()
            self._gram = 0.99 * self._gram + features.detach().T @ features.detach()
            self._cross = 0.99 * self._cross + features.detach().T @ hints
        return error
