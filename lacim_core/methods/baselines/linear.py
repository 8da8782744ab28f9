"""A regularised linear model: the baseline that any method must beat on real data."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Method, Options, Step
from lacim_core.methods.confounding.anchor import Anchor, AnchorOptions, anchor_option
from lacim_core.networks.flat import FlatEncoder

_PENALTIES = (3e-2, 3e-3, 3e-4, 3e-5, 3e-6)
_AGAINST_EXCEPTIONS = 6.0  # over the rows. A few exceptions cannot choose a penalty, and need a heavy one.
_FOLDS = 4
_MOST_VALUES = 8_000_000  # of the rows that are cross-validated
_MOST_SOLVED = 2e9  # rows times weights; a larger model is left to the steps


@dataclass(frozen=True)
class LinearOptions(AnchorOptions, Options):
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
            self.use_anchor(Anchor(spec, options))

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        train = super().fit(train, generator)
        if self.spec.classes and self.anchor is None:
            train = replace(train, weight=train.weight / train.y.bincount()[train.y])
        rows = train[torch.randperm(len(train), generator=generator)[: _MOST_VALUES // self.encoder.width]]
        if len(rows.shape) == 1 and not self.spec.parts:
            self.start_from(rows.x)
        if not self.penalty and self.spec.parts and self.anchor and self.anchor.count > 1:
            self.penalty = _AGAINST_EXCEPTIONS / len(train)
        if not self.penalty:
            self.penalty = self._chosen_penalty(rows) if self.spec.classes else _PENALTIES[-1]
            self.findings = self.findings | {"penalty": self.penalty}
        if len(train.shape) == 1 and len(train) * self.head.weight.numel() <= _MOST_SOLVED:
            self._solve(train)
        return train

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
        """The mean of the penalties' logs, each weighted by how near the best its held-out accuracy is.

        Picking the best alone would jump tenfold on a few rows. Accuracy is the mean over the classes or, with an
        anchor, over each class's inputs that have their usual context and those that do not.
        """
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        x, y, weight = rows.mapped(self._inputs)[0].numpy(), rows.y.numpy(), (rows.weight / rows.weight.mean()).numpy()
        fold = rows.subject.unique(return_inverse=True)[1].numpy() % _FOLDS
        hits = np.zeros((len(_PENALTIES), len(y)))
        for held in (fold == index for index in range(_FOLDS)):
            if not held.any() or len(set(y[~held])) < 2:
                continue
            model = LogisticRegression(max_iter=100, warm_start=True)
            for row, penalty in zip(hits, _PENALTIES, strict=True):
                # For two classes it keeps one vector, the difference of our two, which costs half as much.
                model.C = (2 if len(set(y[~held])) == 2 else 1) / (penalty * weight[~held].sum())
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    row[held] = model.fit(x[~held], y[~held], weight[~held]).predict(x[held]) == y[held]
        group = 2 * y
        if self.anchor and rows.context is not None:
            pair = y * self.anchor.count + rows.context.numpy()
            group += np.bincount(pair)[pair] > np.bincount(y)[y] / 2
        share = 1 / np.bincount(group)[group] / len(set(group))
        scores = hits @ share
        error = math.sqrt(((hits[scores.argmax()] - scores.max()) ** 2) @ share**2) + 1 / len(y)
        nearness = np.exp(-0.5 * ((scores - scores.max()) / error) ** 2)
        return float(f"{np.exp(np.average(np.log(_PENALTIES), weights=nearness)):.2g}")
