"""Small dense networks."""

from torch import Tensor, nn
from torch.distributions import Normal


def mlp(inputs: int, outputs: int, hidden: int = 64) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


def gaussian(parameters: Tensor, start: float = -4.0) -> Normal:
    """Read (..., 2D) as a mean and a log-variance that begins near `start`.

    A posterior that begins narrow lets the label's gradient through before sampling noise drowns it.
    """
    mean, log_variance = parameters.chunk(2, -1)
    return Normal(mean, (0.5 * (log_variance + start).clamp(-14, 6)).exp(), validate_args=False)


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """The identity going forward; going back, the gradient times `-strength` (Ganin et al. 2016)."""
    return x.detach() - strength * (x - x.detach())
