"""A regularised linear model: the baseline that any method must beat on real data."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.balancing import Balancer, BalancingOptions
from lacim_core.methods.base import Method, Step
from lacim_core.methods.options import Options
from lacim_core.networks.flat import FlatEncoder
from lacim_core.shortcuts import heads
from lacim_core.shortcuts.origins import anchor_option

_FOR_MEASUREMENTS = 3e-6  # the penalty where there are no classes
_MOST_VALUES = 8_000_000  # of the rows that are cross-validated
_MOST_SOLVED = 2e9  # rows times weights; a larger model is left to the steps


@dataclass(frozen=True)
class LinearOptions(BalancingOptions, Options):
    penalty: float = option(
        0.0,
        "Penalty",
        "On the squares of the weights. 0 chooses it by cross-validation in the training set.",
        high=1000,
    )
    anchor: str = anchor_option("none")


class Linear(Method):
    name = "linear"
    title = "Linear model"
    summary = "A regularised regression on a backbone's features, or on the pixels or voxels. Classes count equally."
    options_type = LinearOptions

    def __init__(self, spec: DataSpec, options: LinearOptions) -> None:
        super().__init__(spec, options)
        self.encoder, self.classifier = self.encoder if spec.parts else FlatEncoder(spec.network_shape), nn.Identity()
        self.gain = self.encoder.width**-0.5 if spec.parts else 1.0  # so that rows have a length of about 1
        self.head, self.penalty = nn.Linear(self.encoder.width, spec.outputs), options.penalty
        if options.anchor != "none":
            self.balancer = Balancer(spec, options.balance, options.margin)

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        train = super().fit(train, generator)
        if self.encoder.is_solved:
            self.solved = True
            return train
        if self.spec.classes and self.balancer is None:
            train = replace(train, weight=train.weight / train.y.bincount()[train.y])
        rows = train[torch.randperm(len(train), generator=generator)[: _MOST_VALUES // self.encoder.width]]
        if len(rows.shape) == 1 and not self.spec.parts:
            self.start_from(rows.x)
        if not self.penalty:
            self.penalty = self._chosen_penalty(rows) if self.spec.classes else _FOR_MEASUREMENTS
            self.findings = self.findings | {"penalty": self.penalty}
        if len(train.shape) == 1 and len(train) * self.head.weight.numel() <= _MOST_SOLVED:
            self._solve(train)
        return train

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        return [self.head], []

    def features(self, x: Tensor) -> Tensor:
        return self.head(self._inputs(x))

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return {"label": self.label_loss(self(batch.x) + self.offset(batch), batch.y).mean(), "penalty": self._cost()}

    def _inputs(self, x: Tensor) -> Tensor:
        return self.gain * self.encoder(x)

    def _cost(self) -> Tensor:
        return 0.5 * self.penalty * self.head.weight.square().sum()

    def _solve(self, train: Samples) -> None:
        """To the optimum, which a few hundred small batches are far from when there are many classes."""
        x, share, offset = self._inputs(train.x), train.weight / train.weight.sum(), self.offset(train)
        solver = torch.optim.LBFGS(self.head.parameters(), max_iter=200, history_size=20, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            solver.zero_grad()
            (total := self.label_loss(self.head(x) + offset, train.y) @ share + self._cost()).backward()
            return total

        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        solver.step(loss)
        self.solved = True

    def _chosen_penalty(self, rows: Samples) -> float:
        """By the mean accuracy of the classes or, with a balancer, of each class's usual inputs and its exceptions."""
        x, y, group = rows.mapped(self._inputs)[0] * self.encoder.width**0.5, rows.y, 2 * rows.y
        if self.balancer and rows.context is not None:
            pair = y * self.balancer.count + rows.context
            group = group + (pair.bincount()[pair] > y.bincount()[y] / 2)
        fold = heads.folds(rows.subject, group)
        return heads.chosen_penalty(x, y, self.spec.outputs, rows.weight, fold, group) / self.encoder.width
