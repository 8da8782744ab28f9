"""Select data augmentation (Ilse, Tomczak and Forré 2021).

An augmentation that hides the environment acts like an intervention on what differs between environments.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.store import Store, batch_rows
from lacim_core.methods.base import Step, one_hot
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options
from lacim_core.shortcuts.groups import label_codes
from lacim_core.system.transfer import to_device

Augmentation = Callable[[Tensor, torch.Generator], Tensor]
_MAX_ROWS = 8000


def _uniform(x: Tensor, generator: torch.Generator) -> Tensor:
    """One number in 0-1 for each row, shaped to broadcast."""
    return to_device(torch.rand(len(x), *[1] * (x.dim() - 1), generator=generator), x.device)


def hue(x: Tensor, generator: torch.Generator) -> Tensor:
    """Shuffle each image's channels."""
    order = to_device(torch.rand(*x.shape[:2], generator=generator).argsort(1), x.device)
    return x[torch.arange(len(x), device=x.device)[:, None], order]


def brightness(x: Tensor, generator: torch.Generator) -> Tensor:
    return (x * (0.4 + 1.2 * _uniform(x, generator))).clamp(0, 1)


def contrast(x: Tensor, generator: torch.Generator) -> Tensor:
    return x.lerp(x.mean(tuple(range(1, x.dim())), keepdim=True), 0.7 * _uniform(x, generator))


def noise(x: Tensor, generator: torch.Generator) -> Tensor:
    return (x + 0.2 * to_device(torch.randn(x.shape, generator=generator), x.device)).clamp(0, 1)


def mirror(x: Tensor, generator: torch.Generator) -> Tensor:
    return torch.where(_uniform(x, generator) < 0.5, x.flip(-1), x)


def _shuffle_coordinate(x: Tensor, generator: torch.Generator, index: int) -> Tensor:
    shuffled = x.clone()
    shuffled[:, index] = x[to_device(torch.randperm(len(x), generator=generator), x.device), index]
    return shuffled


def candidates(shape: tuple[int, ...]) -> dict[str, Augmentation]:
    if len(shape) == 1:
        return {f"shuffle coordinate {i + 1}": partial(_shuffle_coordinate, index=i) for i in range(shape[0])}
    return {change.__name__: change for change in (hue, brightness, contrast, noise, mirror)}


def environment_loss(x: Tensor, train: Samples) -> float:
    """The cross-validated log-loss of a linear classifier of the environment, on a coarse view crossed with the label.

    Environments often differ only in how context goes with label, which the view alone would not show.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pooled = functional.adaptive_avg_pool2d if x.dim() == 4 else functional.adaptive_avg_pool3d
    y, view = label_codes(train.y), x if x.dim() == 2 else pooled(x, 2).flatten(1)
    crossed = (one_hot(y, int(y.max()) + 1)[:, :, None] * view[:, None]).flatten(1)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    return -cross_val_score(classifier, crossed.numpy(), train.environment.numpy(), scoring="neg_log_loss").mean()


def _augmented_once(train: Samples, change: Augmentation) -> Samples:
    """A backbone sees each image only once, so each gets one fixed draw of the augmentation."""

    def read(row: int) -> np.ndarray:
        return (change(train[[row]].loaded().x, torch.Generator().manual_seed(row))[0] * 255).round().byte().numpy()

    return replace(train, x=torch.arange(len(train)), store=Store(train.shape, read))


class Sda(Erm):
    name = "sda"
    title = "SDA"
    summary = "A plain classifier with the augmentation that best hides the environment."
    options_type = Options

    def __init__(self, spec: DataSpec, options: Options) -> None:
        super().__init__(spec, options)
        self.augmentation: Augmentation = lambda x, generator: x

    def adapt(self, train: Samples) -> Samples:
        if len(self.spec.environments) == 1:
            return train
        some, known = train.spread(min(_MAX_ROWS, 8 * batch_rows(train.shape))).loaded(), candidates(self.spec.shape)
        hurt = {
            name: environment_loss(change(some.x, torch.Generator().manual_seed(0)), some)
            for name, change in known.items()
        }
        chosen = max(hurt, key=hurt.__getitem__)
        self.findings = {"augmentation": chosen}
        if self.spec.features:
            return _augmented_once(train, known[chosen])
        self.augmentation = known[chosen]
        return train

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return {"label": self.label_loss(self(self.augmentation(batch.x, step.generator)), batch.y).mean()}
