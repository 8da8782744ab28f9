"""How a frozen network describes a picture: as a whole and, where it can, by its subject and its surroundings."""

import inspect
import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.errors import InputError
from lacim_core.networks import conventions
from lacim_core.system.devices import is_out_of_memory
from lacim_core.system.transfer import layout

PARTS = ("whole", "subject", "surroundings")  # side by side in a row of features, in this order
_SUBJECT_SHARE, _SURROUNDINGS_SHARE = 0.2, 0.5  # of the patches
_NO_CAM = "Grad-CAM finds no layer of maps in this backbone: choose another saliency method"


class Patches(NamedTuple):
    whole: Tensor  # (N, D)
    tokens: Tensor  # (N, P, D), row by row
    salience: Tensor  # (N, P): the class token's attention, or the strength of a convolutional network's maps
    grid: tuple[int, ...]

    def ranked(self, share: float, most_salient: bool) -> Tensor:
        """(N, P), with 1 for that share of each picture's patches and 0 for the others."""
        chosen = self.salience.topk(max(round(share * math.prod(self.grid)), 1), largest=most_salient).indices
        return torch.zeros_like(self.salience).scatter(1, chosen, 1.0)

    def weights(self) -> Tensor:
        """(N, 2, P): each patch's share in the subject, and in the surroundings."""
        subject = self.ranked(_SUBJECT_SHARE, True) * self.salience
        return functional.normalize(torch.stack([subject, self.ranked(_SURROUNDINGS_SHARE, False)], 1), p=1, dim=2)

    def parts(self) -> Tensor:
        """(N, 3 D): the `PARTS` side by side, each with mean 0 and variance 1."""
        parts = torch.cat([self.whole[:, None], self.weights() @ self.tokens], 1)
        return functional.layer_norm(parts, parts.shape[2:]).flatten(1)


class Backbone(nn.Module):
    """(N, 3, H, W) in 0-1 to (N, width). Each of its `parts` has mean 0 and variance 1. This one is timm's."""

    mean: Tensor
    spread: Tensor
    has_class_token = False
    in_parts = False  # whether to add the subject and the surroundings
    plainly = False  # whether it is pooled by one rule for all families, and not as its own library does
    digest = revision = ""  # of its files

    def __init__(self, name: str, network: Any) -> None:
        super().__init__()
        self.name, self.network, settings = name, network, network.pretrained_cfg
        self.fixed_size = settings["input_size"][1:] if settings.get("fixed_input_size") else None
        self._start(settings["mean"], settings["std"], settings["input_size"][1:])

    def _start(self, mean: Sequence[float], spread: Sequence[float], usual_size: Sequence[int]) -> None:
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(spread).view(3, 1, 1))
        self.tap = nn.Identity()  # The last maps pass through it as (N, C, H, W), for Grad-CAM to read.
        self.usual_size = tuple(usual_size)
        self.eval()

    @cached_property
    def _blank(self) -> tuple[Tensor, Patches | None]:
        with torch.no_grad():
            return self._run(self.mean.new_zeros(1, 3, *self.usual_size))

    @property
    def has_patches(self) -> bool:
        """Whether it can tell a picture's subject from its surroundings."""
        return self._blank[1] is not None

    @property
    def parts(self) -> int:
        return len(PARTS) if self.in_parts and self.has_patches else 1

    @property
    def width(self) -> int:
        pooled, patches = self._blank
        return self.parts * patches.whole.shape[1] if self.in_parts and patches else pooled.shape[1]

    @property
    def identity(self) -> str:
        """All that its features depend on, besides the picture."""
        return f"{self.digest[:16]}-{'parts' if self.in_parts else 'whole'}"

    @cached_property
    def has_cam_layer(self) -> bool:
        with torch.no_grad():
            return _are_maps(self.network.forward_features(self.mean.new_zeros(1, 3, *self.usual_size)))

    def cam_layer_for(self, x: Tensor) -> nn.Module:
        """The layer whose maps Grad-CAM reads, for a (3, H, W) picture."""
        if not self.has_cam_layer:
            raise InputError(_NO_CAM)
        return self.tap

    def forward(self, x: Tensor) -> Tensor:
        pooled, patches = self._checked(x)
        if not (self.in_parts and patches):
            return functional.layer_norm(pooled, pooled.shape[1:])
        return patches.parts()

    def patches(self, x: Tensor) -> Patches:
        if (patches := self._checked(x)[1]) is None:
            raise InputError(f"the backbone {self.name} cannot tell a subject from its surroundings: use dinov2-small")
        return patches

    def _checked(self, x: Tensor) -> tuple[Tensor, Patches | None]:
        try:
            return self._run(x)
        except (RuntimeError, AssertionError) as error:  # Each architecture refuses a size in its own way.
            if is_out_of_memory(error) or not re.search("size|small|divisible", str(error)):
                raise
            raise InputError(
                f"the backbone {self.name} cannot take pictures of {x.shape[-1]} × {x.shape[-2]} px: "
                "set a larger image_size, or choose another network"
            ) from error

    def _standardised(self, x: Tensor, size: Sequence[int] | None) -> Tensor:
        if size and tuple(size) != x.shape[2:]:
            x = functional.interpolate(x, size, mode="bilinear")
        return ((x - self.mean) / self.spread).contiguous(memory_format=layout(x.device))

    def _run(self, x: Tensor) -> tuple[Tensor, Patches | None]:
        maps, patches = self.network.forward_features(self._standardised(x, self.fixed_size)), None
        if _are_maps(maps) and getattr(self.network, "output_fmt", "NCHW") == "NHWC":
            maps = self.tap(maps.movedim(-1, 1)).movedim(1, -1)
        elif _are_maps(maps):
            patches = _of_maps(maps := self.tap(maps))
        pooled = self.network.forward_head(maps)
        return pooled, self._with_whole(patches, pooled)

    def _with_whole(self, patches: Patches | None, pooled: Tensor) -> Patches | None:
        """The parts lie side by side, so a head that widens the pooled maps cannot stand beside them."""
        if patches is None or self.plainly or pooled.shape != patches.whole.shape:
            return patches
        return patches._replace(whole=pooled)


def _are_maps(features: object) -> bool:
    return isinstance(features, Tensor) and features.dim() == 4


def _of_maps(maps: Tensor) -> Patches:
    tokens = maps.flatten(2).mT
    return Patches(tokens.mean(1), tokens, tokens.norm(dim=2), tuple(maps.shape[2:]))


class _Tapped(nn.Module):
    """A transformer's last block, whose patches first pass through `tap` as (N, C, H, W), for Grad-CAM to read."""

    def __init__(self, block: nn.Module, grid: tuple[int, ...]) -> None:
        super().__init__()
        self.tap, self.block, self.grid = nn.Identity(), block, grid

    def forward(self, tokens: Tensor, *arguments: Any, **named: Any) -> Any:
        others, patches = tokens.split([tokens.shape[1] - math.prod(self.grid), math.prod(self.grid)], 1)
        tapped = self.tap(patches.mT.unflatten(2, self.grid)).flatten(2).mT
        return self.block(torch.cat([others, tapped], 1), *arguments, **named)


class TransformersBackbone(Backbone):
    """Runs at the picture's own size, rounded to whole patches, unless its windows fix one."""

    def __init__(self, name: str, network: Any, scaling: conventions.Scaling, plainly: bool = False) -> None:
        nn.Module.__init__(self)
        self.name, self.network = name, getattr(network, "vision_model", network)
        config, takes = self.network.config, inspect.signature(self.network.forward).parameters
        self.patch: int = getattr(config, "patch_size", 1)
        self.fixed_size = (config.image_size,) * 2 if hasattr(config, "window_size") else None
        self.has_class_token = any(re.search("cls_token|class_embedding", key) for key in self.network.state_dict())
        self.arguments = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        self.shuffles = hasattr(config, "mask_ratio")  # A masked autoencoder drops and reorders patches by its noise.
        if self.shuffles:
            config.mask_ratio = 0.0
        self.plainly, self.blue_first = plainly, scaling.blue_first
        self._pools_the_mean: bool | None = None  # found on the first, blank picture
        self.is_pooled = not plainly and conventions.is_pooled(self.network)
        self._start(scaling.mean, scaling.spread, (64, 64))

    @property
    def has_cam_layer(self) -> bool:
        return self.has_patches and self._pools_the_mean is not False

    def cam_layer_for(self, x: Tensor) -> nn.Module:
        """It changes a transformer's last block, so call it on a copy."""
        if not (self.has_cam_layer and self.has_class_token):
            return super().cam_layer_for(x)
        blocks = max((part for part in self.network.modules() if isinstance(part, nn.ModuleList)), key=len)
        blocks[-1] = tapped = _Tapped(blocks[-1], self._grid(x))
        return tapped.tap

    def _through_maps(self, mean: Tensor, pooled: Tensor) -> Tensor:
        """The library's pooling, made again from the mean of the tapped maps so that Grad-CAM's gradient finds them."""
        again = getattr(self.network, "layernorm", nn.Identity())(mean)
        if self._pools_the_mean is None:
            self._pools_the_mean = again.shape == pooled.shape and torch.allclose(again, pooled, 1e-3, 1e-4)
        return again if self._pools_the_mean else pooled

    def _grid(self, x: Tensor) -> tuple[int, ...]:
        return tuple(max(round(side / self.patch), 1) for side in self.fixed_size or x.shape[-2:])

    def _run(self, x: Tensor) -> tuple[Tensor, Patches | None]:
        count, arguments = math.prod(grid := self._grid(x)), dict[str, Any](self.arguments)
        if self.shuffles:
            arguments["noise"] = torch.arange(count, device=x.device).expand(x.shape[0], -1)
        if self.has_class_token:
            arguments["output_attentions"] = True
        x = self._standardised(x.flip(1) if self.blue_first else x, [side * self.patch for side in grid])
        output = self.network(pixel_values=x, **arguments)
        hidden, pooled, patches = output.last_hidden_state, getattr(output, "pooler_output", None), None
        if hidden.dim() == 4:
            patches = _of_maps(self.tap(hidden))
            whole = patches.whole
        elif self.has_class_token:
            whole, attention = hidden[:, 0], output.attentions[-1][:, :, 0, -count:].mean(1)
            patches = Patches(whole, hidden[:, -count:], attention, grid)
        else:
            whole = pooled if self.plainly and self.in_parts and pooled is not None else hidden.mean(1)
        if self.is_pooled and pooled is not None:
            whole = self._through_maps(whole, pooled.flatten(1)) if hidden.dim() == 4 else pooled.flatten(1)
        elif not (self.plainly or conventions.is_known_unpooled(self.network)):
            raise InputError(f"the backbone {self.name} does not say how it describes a whole picture: choose another")
        return whole, self._with_whole(patches, whole)
