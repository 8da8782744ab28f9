"""The attributes d_s as a network's input."""

import torch
from torch import Tensor, nn

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.networks.family import Family


class Attributes(nn.Module):
    """Standardises and embeds d_s. Rates such as 1.0 and 0.98 look the same to a network until then."""

    mean: Tensor
    scale: Tensor
    of_environments: Tensor

    def __init__(self, spec: DataSpec, networks: Family) -> None:
        super().__init__()
        self.embedding, self.width = networks.attributes(len(spec.attributes))
        self.register_buffer("of_environments", torch.tensor(spec.environment_ds))
        self.register_buffer("mean", torch.zeros(len(spec.attributes)))
        self.register_buffer("scale", torch.ones(len(spec.attributes)))

    def fit(self, train: Samples) -> None:
        assert train.ds is not None
        spread = train.ds.std(0)
        self.mean, self.scale = train.ds.mean(0), torch.where(spread > 1e-6, spread, 1.0)

    def forward(self, ds: Tensor | None) -> Tensor:
        assert ds is not None
        return self.embedding((ds - self.mean) / self.scale)

    def beside(self, hidden: Tensor, ds: Tensor | None) -> Tensor:
        """(N, H) features with each row's own d_s: (N, H + width)."""
        return torch.cat([hidden, self(ds)], 1)

    def beside_each(self, hidden: Tensor) -> Tensor:
        """(N, H) features with each training environment's d_s in turn: (environments, N, H + width)."""
        embedded = self(self.of_environments)[:, None]
        return torch.cat([hidden.expand(len(embedded), -1, -1), embedded.expand(-1, hidden.shape[0], -1)], 2)
