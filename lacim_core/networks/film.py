"""The general decoder for images. Nothing in it knows what the context is."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.decoders import Decoder, bernoulli_nll, cropped
from lacim_core.networks.heads import mlp
from lacim_core.system.transfer import layout

_HIDDEN, _NARROW, _WIDE, _CONTEXT = 128, 16, 32, 16
_CELL = 4  # pixels a side that the last layer paints at once, so that no layer runs at full size
_DAMPING = 0.1
_MISFIT = 0.02


class FilmDecoder(Decoder):
    """S gives maps, and Z scales and shifts their channels (FiLM: Perez et al. 2018). They blend two pictures.

    Either latent can draw anything, but the paths by which Z alters shapes and S alters colours are damped. A strong
    shortcut leaves too few exceptions to learn each shape again in each context, so the fit must prefer to share them.
    """

    level: Tensor

    def __init__(self, s_dim: int, z_dim: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, *sides = self.shape = shape
        doublings = max(0, math.ceil(math.log2(max(sides) / 32)))
        grid = (_NARROW, *(math.ceil(side / _CELL / 2**doublings) for side in sides))
        self.layout = nn.Sequential(mlp(s_dim, math.prod(grid), _HIDDEN), nn.Unflatten(1, grid))
        widths = (_NARROW, *[_WIDE] * (doublings + 1), _CELL**2 + channels)
        self.convolutions = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(widths))
        self.context = mlp(max(z_dim, 1), _CONTEXT, 32)
        self.films = nn.ModuleList(nn.Linear(_CONTEXT, 2 * width) for width in widths[:-1])
        self.front, self.back = nn.Linear(_CONTEXT, channels), nn.Linear(_CONTEXT, math.prod(shape))
        self.register_buffer("level", torch.zeros(channels, 1, 1))

    def start_from(self, x: Tensor) -> None:
        self.level.copy_(x.transpose(0, 1).flatten(1).median(1).values.logit(eps=0.005).view_as(self.level))

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        context = self.context(z if z.shape[1] else z.new_zeros(len(z), 1))
        maps = self.layout(s).contiguous(memory_format=layout(s.device))
        for index, (film, convolution) in enumerate(zip(self.films, self.convolutions, strict=True)):
            scale, shift = (_DAMPING * film(context))[..., None, None].chunk(2, 1)
            maps = functional.silu(torch.addcmul(shift, maps, 1 + scale))
            maps = convolution(
                functional.interpolate(maps, scale_factor=2) if 0 < index < len(self.films) - 1 else maps
            )
        cells, colour = maps.contiguous().split([_CELL**2, self.shape[0]], 1)
        blend = (functional.pixel_shuffle(cells, _CELL) - 2).sigmoid()
        front = (self.front(context)[..., None, None] + _DAMPING * colour).sigmoid()
        front = functional.interpolate(front, scale_factor=_CELL)
        back = (self.back(context).view(-1, *self.shape) + self.level).sigmoid()
        return back.lerp(cropped(front, self.shape[1:]), cropped(blend, self.shape[1:]))

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return bernoulli_nll(self(s, z), x)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """The detail that decoding loses passes through the colour map that best turns one decoding into the other.

        Added back unchanged, it would leave a ghost of the old context. Where the map does not fit, it is not applied.
        """
        before, after = self(s.repeat(2, 1), torch.cat([z, other_z])).flatten(2).chunk(2)
        given, detail = before - before.mean(2, keepdim=True), x.flatten(2) - before
        penalty = 1e-4 * given.shape[2] * torch.eye(given.shape[1], device=x.device)
        moved = after - before
        change = torch.linalg.solve_ex(given @ given.mT + penalty, given @ moved.mT).result.mT
        misfit = (moved - moved.mean(2, keepdim=True) - change @ given).square().sum(1, keepdim=True)
        return (after + detail + (-misfit / _MISFIT).exp() * (change @ detail)).view_as(x).clamp(0, 1)
