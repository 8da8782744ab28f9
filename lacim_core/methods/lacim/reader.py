"""A frozen network that reads the context k from an input, so that the decoder can be made to show it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.networks.scout import Scout
from lacim_core.shortcuts.groups import label_codes
from lacim_core.shortcuts.ridge import Ridge, own_spread
from lacim_core.shortcuts.scouts import trained_scouts

_STEPS = 80
_RARE = 10  # rows; a rarer pair is shown less often, since it may be made of errors in k
_SHARPNESS = 4.0  # from a least-squares score to a logit


class Reader:
    """One network for each column of (contexts, shortcuts) `parts`. They are no part of the saved model.

    They learn from real inputs, with every pair of label and context equally common, so they cannot read k from the
    subject.
    """

    def __init__(self, train: Samples, parts: Tensor, generator: torch.Generator) -> None:
        assert train.context is not None
        self.parts, self.networks = parts, nn.ModuleList()
        cell = train.context * (int(label_codes(train.y).max()) + 1) + label_codes(train.y)
        weight = 1 / (cell.bincount()[cell] + _RARE)
        for k in parts[train.context].T:
            count = int(k.max()) + 1
            if len(train.shape) > 1:
                self.networks.extend(trained_scouts(train, k, weight, count, generator, (_STEPS,)))
            else:
                fit = Ridge(train.x / (spread := own_spread(train.x)), weight).fit(k, count, 1.0)
                linear = nn.utils.skip_init(nn.Linear, train.shape[0], count)
                linear.weight.data, linear.bias.data = _SHARPNESS * fit.weight.T / spread, _SHARPNESS * fit.bias
                self.networks.append(linear.requires_grad_(False))

    def loss(self, x: Tensor, context: Tensor) -> Tensor:
        """The cross-entropy of the (N,) contexts that `x` should show."""
        if self.parts.device != x.device:
            self.parts, self.networks = self.parts.to(x.device), self.networks.to(x.device)
        losses = []
        for network, k in zip(self.networks, self.parts[context].T, strict=True):
            logits = network(x).mean(0) if isinstance(network, Scout) else network(x)
            losses.append(functional.cross_entropy(logits, k))
        return torch.stack(losses).sum()
