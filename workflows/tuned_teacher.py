"""DINOv2-small, trained further on the labelled squares. It is too slow to map with, but good at guessing classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from teacher import QUICK_TEACHER, TEACHER_PX, Eye, Sight, sight
from torch import Tensor, nn

from geomdrcn.model.devices import find_device, training_precision
from geomdrcn.training.job import Job
from geomdrcn.training.loop import Trainer

_FIXED_BLOCKS = 4


class TunedTeacher(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.trunk = Eye(QUICK_TEACHER)
        for part in (self.trunk.backbone.embeddings, self.trunk.backbone.encoder.layer[:_FIXED_BLOCKS]):
            part.requires_grad_(False)
        self.head = nn.Linear(2 * self.trunk.backbone.config.hidden_size, classes + 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(self.trunk(windows))

    @torch.no_grad()
    def chances(self, features: np.ndarray) -> np.ndarray:
        return self.head(torch.tensor(features).to(self.head.weight))[:, :-1].softmax(1).cpu().numpy()


class _Tuner(Trainer):
    backbone_share = 0.06

    def first_network(self) -> TunedTeacher:
        return TunedTeacher(len(self.card.classes))


def tuned_teacher(job: Job, work: Path) -> tuple[TunedTeacher, Sight]:
    """Its last checkpoint stays in WORK, so it is trained once."""
    job, device = replace(job, card=replace(job.card, window_px=TEACHER_PX)), find_device("auto")
    checkpoint = job.checkpoint(work / "teacher")
    teacher = _Tuner(job, device, training_precision(device)).fit(checkpoint, progress=True)
    return teacher, sight(checkpoint.stem, work, teacher.trunk)
