"""This project's additions to the paper's objective, in which nothing sends the shortcut to Z.

Z's prior is tied to each input's context k, the decoder must take the context from Z, and the classifier also learns
from the model's own swaps, in which the context says nothing of the label.
"""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.samples import Samples
from lacim_core.methods.balancing import Balancer, BalancingOptions
from lacim_core.methods.base import Step
from lacim_core.methods.lacim.harmoniser import Harmoniser
from lacim_core.methods.lacim.reader import Reader
from lacim_core.methods.latent import LatentMethod
from lacim_core.methods.options import LatentOptions
from lacim_core.shortcuts.origins import anchor_option

SEPARATION = 4.0  # how far each context's mean of Z lies from the origin, in standard deviations
_SWAPS_FROM = 0.2  # of training; by then decoded images are good enough to learn from
_OBEDIENCE_FROM, _OBEDIENCE_EVERY, _OBEDIENCE_ROWS = 0.1, 2, 8  # of training; steps; swaps
_TYPICAL = 64


def z_kl_option() -> float:
    return option(9.0, "KL weight of Z", "High, so that Z can afford the context but not the subject.", high=1000)


def swap_option() -> float:
    help = "Weight of the label's loss on images decoded with another image's Z."
    return option(60.0, "Swap weight", help, high=1e6)


def invariance_option() -> float:
    return option(1.0, "Invariance weight", "How strongly S must stay the same when Z is swapped.", high=1000)


def obedience_option() -> float:
    help = "How strongly a swap must show the context of the input that gave its Z."
    return option(10.0, "Obedience weight", help, high=1e6)


@dataclass(frozen=True)
class AnchoringOptions(BalancingOptions, LatentOptions):
    """With `anchor=none`, the others do nothing."""

    anchor: str = anchor_option("none")
    z_kl_weight: float = z_kl_option()
    swap_weight: float = swap_option()
    invariance_weight: float = invariance_option()
    obedience_weight: float = obedience_option()


class Anchoring(LatentMethod):
    """A latent method that may have an anchor. Without one, its loss is the paper's."""

    decoder_is_trusted = False  # whether it gives S no way to draw the context, and so obeys Z without being made to
    typical_means: Tensor
    _means: Tensor
    _reader: Reader | None = None
    _harmoniser: Harmoniser | None = None

    def add_anchor(self) -> None:
        if getattr(self.options, "anchor", "none") != "none":
            self.balancer = Balancer(self.spec, self.options.balance, self.options.margin)
            # Of some training rows, so that a saved model can still sample from its prior.
            self.register_buffer("typical_means", torch.zeros(_TYPICAL, self.options.s_dim + self.options.z_dim))

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        return [cast(nn.Linear, self.head)] if self.balancer else [], []

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        train = super().fit(train, generator)
        if self.balancer is None or self.decoder_is_trusted:
            return train
        assert train.context is not None
        means = torch.zeros(self.balancer.count, self.options.s_dim + self.options.z_dim)
        for values in self.balancer.parts.T:  # Each shortcut moves Z on its own.
            directions = torch.empty(int(values.max()) + 1, self.options.z_dim)
            directions = functional.normalize(nn.init.orthogonal_(directions, generator=generator), dim=1)
            means[:, self.options.s_dim :] += SEPARATION * directions[values]
        self.register_buffer("_means", means, persistent=False)
        if hasattr(self, "typical_means"):
            self.typical_means = means[train.context[torch.randint(len(train), (_TYPICAL,), generator=generator)]]
        if self.encoder.is_solved:
            return train
        if self.balancer.count > 1 and self.options.obedience_weight:
            self._reader = Reader(train, self.balancer.parts, generator)
        if self.balancer.count > 1 and len(train.shape) == 4:  # No decoder of volumes draws grain or edges.
            self._harmoniser = Harmoniser(train, self.balancer.count)
        return train

    def context_mean(self, batch: Samples) -> Tensor | float:
        """(N, s_dim + z_dim): how far each row's context moves its prior. Learned means could merge."""
        return 0.0 if self.balancer is None else self._means[batch.context]

    def objective(self, batch: Samples, step: Step, latent: Tensor, kl: Tensor, mean: Tensor) -> dict[str, Tensor]:
        """The loss, given a draw from the posterior, each dimension's KL, and the posterior's mean."""
        if self.balancer is None:
            return self.elbo(batch, latent, kl)
        options, (kl_s, kl_z) = self.options, self.split(kl)
        terms = self.elbo(batch, latent, kl_s, self.balancer.offset(batch))
        terms["KL of Z"] = options.z_kl_weight * kl_z.sum(1).mean()
        if self.balancer.count == 1 or self.encoder.is_solved:
            return terms
        # The first half of the batch gets the second half's Z, which was drawn independently of it.
        half, (s, z) = len(batch) // 2, self.split(latent.detach())
        due = step.progress >= _OBEDIENCE_FROM and round(step.progress * options.steps) % _OBEDIENCE_EVERY == 0
        if self._reader and due:
            assert batch.context is not None
            rows = min(half, _OBEDIENCE_ROWS)
            unread = self._reader.loss(self.decoder(s[:rows], z[-rows:]), batch.context[-rows:])
            terms["obedience"] = options.obedience_weight * unread
        if step.progress >= _SWAPS_FROM and (options.swap_weight or options.invariance_weight):
            terms |= self._swap_losses(batch[:half], self._swapped(batch, s, z, half), mean[:half].detach())
        return terms

    @torch.no_grad()
    def _swapped(self, batch: Samples, s: Tensor, z: Tensor, half: int) -> Tensor:
        if self._harmoniser and batch.context is not None:
            return self._harmoniser.swap(batch.x[:half], batch.context[:half], batch.context[-half:])
        return self.decoder.training_swap(batch.x[:half], s[:half], z[:half], z[-half:])

    def _swap_losses(self, batch: Samples, swapped: Tensor, mean: Tensor) -> dict[str, Tensor]:
        """Unless the decoder is made for the data, a swap may keep some of the old context, so the offset holds."""
        s_again = self.features(swapped)
        offset = 0.0 if self.decoder_is_trusted else self.offset(batch)
        label = self.label_loss(self.classifier(s_again) + offset, batch.y).mean()
        drift = (s_again - self.split(mean)[0]).square().sum(1).mean()
        return {"swapped label": self.options.swap_weight * label, "invariance": self.options.invariance_weight * drift}
