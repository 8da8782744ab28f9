"""Torch's L-BFGS, without the seconds that it takes to start."""

from typing import Any

import torch


class Lbfgs(torch.optim.LBFGS):
    """The two methods that are replaced here import torch's compiler, only to keep it out of them."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.param_groups[0]["params"]:
            parameter.grad = None
