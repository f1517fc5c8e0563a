"""`--settings primed`: the paper's network, trained so that a short run gets further."""

import numpy as np
import torch
from paper_run import PaperTrainer
from torch import Tensor, nn

from geomdrcn.model.devices import move
from geomdrcn.model.drcff import DRCFF
from geomdrcn.model.mdrcn import MDRCN
from geomdrcn.model.msfe import ResidualBlock
from geomdrcn.training.samples import batches, labels_of

#: As a share of the features' mean variance.
_RIDGE = 0.5
#: Batch norm undoes it, so it only sets how far a step of Adam turns a filter.
_FILTER_LENGTH = 2.0


class PrimedTrainer(PaperTrainer):
    """MSFE narrows up to 2,048 channels to 64. With random filters that loses most of what the backbone knows of the
    classes. So its blocks start as their shortcuts, and the narrowing ones as a linear fit to the training images."""

    backbone_share = 0.1

    def first_network(self) -> MDRCN:
        network = super().first_network()
        network.trunk.backbone.layer1.requires_grad_(False)  # its gradient is an eighth of a step's time
        if network.trunk.msfe:
            labels = torch.tensor(np.eye(len(self.card.classes))[labels_of(self.job.train)])
            for level, pooled in zip(network.trunk.msfe.levels, self._pooled_stages(network), strict=True):
                blocks = [block for block in level.modules() if isinstance(block, ResidualBlock)]
                for block in blocks:
                    nn.init.zeros_(block.get_parameter("body.2.1.weight"))
                filters = blocks[0].get_parameter("shortcut.0.weight")
                filters.data.copy_(telling_filters(pooled, labels, len(filters))[..., None, None])
        if isinstance(network.trunk.fusion, DRCFF):
            for conv in network.trunk.fusion.smooth[:2]:
                conv.register_forward_pre_hook(_thin)
        return network

    @torch.no_grad()
    def _pooled_stages(self, network: MDRCN) -> list[Tensor]:
        move(network.eval(), self.device)
        side, found = self.recipe.side_in(0, self.card.window_px), []
        for windows in batches(self.job.train, self.recipe.batch_size, lambda sample: sample.window(side)):
            maps = network.trunk.stages(network.images(torch.from_numpy(windows).to(self.device)))
            found.append([features.mean((2, 3)).cpu().double() for features in maps])
        network.train()
        return [torch.cat(level) for level in zip(*found, strict=True)]


def telling_filters(features: Tensor, labels: Tensor, count: int) -> Tensor:
    """One for each class, by ridge regression on one-hot labels, and then random blends of those."""
    centred, classes = features - features.mean(0), labels.shape[1]
    gram = centred.T @ centred
    fitted = torch.linalg.solve(gram + _RIDGE * gram.diagonal().mean() * torch.eye(len(gram)), centred.T @ labels).T
    blends = torch.cat([torch.eye(classes), torch.randn(count, classes)])[:count]
    return _FILTER_LENGTH * nn.functional.normalize(blends.to(fitted) @ fitted)


def _thin(conv: nn.Conv2d, _: object) -> None:
    """Only the means of N2 and N3 are used, so training takes them from every third row and column.

    Every second would always fall on the same corner of the blocks that upsampling leaves.
    """
    conv.stride = (3, 3) if conv.training else (1, 1)
