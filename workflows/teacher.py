"""Learning from DINOv2: besides each square's class, the network learns to predict what that teacher sees in it.

That keeps its pooled features general, which `train --from` relies on. Needs `pip install transformers`.
"""

from dataclasses import replace
from functools import cache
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
_TEACHER_PX, _HINT_SIZE, _HINT_WEIGHT = 168, 96, 2.0
_IMAGENET_MEAN, _IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


@cache
def _teacher(name: str) -> nn.Module:
    from transformers import AutoModel

    return AutoModel.from_pretrained(name).to(find_device("auto")).eval()


def seen_by(teacher: str, squares: list[Square], work: Path) -> np.ndarray:
    """The class token and the mean patch token of each square. They are kept in WORK, source by source."""
    features, device = [], find_device("auto")
    for source, group in groupby(squares, lambda square: square.source):
        members = list(group)
        path = work / f"{source}.{fingerprint(teacher, [square.name for square in members])}.npy"
        if not path.exists():
            parts = []
            with torch.no_grad(), autocast(device, training_precision(device)):
                for windows in batches(members, 16, lambda square: square.window(_TEACHER_PX)):
                    images = torch.tensor((windows - _IMAGENET_MEAN) / _IMAGENET_STD, dtype=torch.float32)
                    tokens = _teacher(teacher)(images.permute(0, 3, 1, 2).to(device)).last_hidden_state.float()
                    parts.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1).cpu().numpy())
            np.save(path, np.concatenate(parts))
        features.append(np.load(path))
    return np.concatenate(features)


def with_hints(basis: list[Square], work: Path, *groups: list[Square], teacher: str = TEACHER) -> list[list[Square]]:
    """Hints are the teacher's features along the principal axes of those of `basis`, half whitened, of length 1."""
    known = seen_by(teacher, basis, work)
    _, spread, axes = np.linalg.svd(known - known.mean(0), full_matrices=False)

    def hinted(squares: list[Square]) -> list[Square]:
        hints = (seen_by(teacher, squares, work) - known.mean(0)) @ axes[:_HINT_SIZE].T / np.sqrt(spread[:_HINT_SIZE])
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
