"""Dense layers that use oneDNN on a CPU. On AMD's processors that is twice as fast as torch's default, in full
precision."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class QuickLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad or not x.is_cpu or torch.compiler.is_compiling() or not torch.backends.mkldnn.is_available():
            return super().forward(x)
        rows = x.reshape(-1, self.in_features).to_mkldnn()
        return functional.linear(rows, self.weight, self.bias).to_dense().view(*x.shape[:-1], self.out_features)


def quicken(network: nn.Module) -> None:
    """For a frozen network. Its weights and their names stay as they are."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = QuickLinear
