"""Torch's Adam, through its function. The class imports torch's compiler, which takes longer than a short run."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """With the `param_groups` and `state` of torch's optimisers. `settings` go to torch's function."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0, **settings: Any) -> None:
        self.parameters = list(parameters)
        usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
        self.param_groups: list[dict[str, Any]] = [usual | {"lr": lr, "weight_decay": weight_decay} | settings]
        self.state: dict[Tensor, dict[str, Tensor]] = defaultdict(dict)

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        settings, gradients = self.param_groups[0], {own: own.grad for own in self.parameters if own.grad is not None}
        for own in gradients:
            if not self.state[own]:
                count = torch.zeros((), device=own.device if settings.get("fused") else "cpu")
                self.state[own] = {"step": count, "exp_avg": torch.zeros_like(own), "exp_avg_sq": torch.zeros_like(own)}
        means, squares, counts = (
            [self.state[own][key] for own in gradients] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(list(gradients), list(gradients.values()), means, squares, [], counts, **settings)
