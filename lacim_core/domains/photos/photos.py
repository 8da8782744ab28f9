"""What all datasets of a subject in a scene share: how a picture comes in, and how its scene is replaced."""

from collections.abc import Mapping
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis import masks
from lacim_core.analysis.scenes import Cutout
from lacim_core.data.augment import random_affine
from lacim_core.data.pixels import as_tensor
from lacim_core.data.samples import Prepared
from lacim_core.data.source import Swappable
from lacim_core.domains.photos.compose import Backdrops
from lacim_core.readers.images import as_picture
from lacim_core.system.transfer import to_device

# For training on pixels, as chosen on the validation animals of `scenes`. A backbone's heads have their own.
_PIXEL_DEFAULTS: dict[str, float] = {"steps": 2400, "batch_size": 32, "s_dim": 32, "z_dim": 8}
_PIXEL_DEFAULTS |= {"reconstruction_weight": 0.1, "z_kl_weight": 1}
TINY = 48  # pixels a side


class Photos(Swappable):
    context_word = "background"
    preparation = "RGB in 0-1, channels first, squeezed to the square by bicubic resizing, with no other normalisation"
    abilities = frozenset({"scenes", "familiarity"})

    def __init__(self, options: Any, backdrops: Backdrops) -> None:
        super().__init__(options)
        self.backdrops, self.side = backdrops, backdrops.side

    @property
    def swap_targets(self) -> tuple[str, ...]:
        return self.backdrops.scenes

    @property
    def input_values(self) -> int:
        return 3 * self.side**2

    def method_defaults(self) -> Mapping[str, Any]:
        """Tiny pictures train as digits do. Beyond the size of `scenes`, the reconstruction's sum is scaled down."""
        if self.side < TINY:
            return {}
        return _PIXEL_DEFAULTS | {"reconstruction_weight": round(0.1 * min(1, (64 / self.side) ** 2), 4)}

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Mirror half of them, and move each a little without leaving a black edge."""
        mirrored = to_device(torch.rand(len(x), 1, 1, 1, generator=generator), x.device) < 0.5
        x = torch.where(mirrored, x.flip(-1), x)
        return random_affine(x, generator, turn=0.05, zoom=0.08, shift=0.05, padding="border")

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        picture = as_picture(item, name, self.side if self.own_data else None)  # as the training pictures were read
        image = picture.image if context is None else Cutout.of(item).into(self.scene(context))
        return Prepared(as_tensor(image, self.side), picture.name, picture.warnings)

    def scene(self, context: int) -> Image.Image:
        return self.backdrops(context, "test", 0)

    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """Without the subjects' masks, they are proposed."""
        scenes = torch.stack([as_tensor(self.scene(index)) for index in context.tolist()])
        if mask is None:  # One picture in several scenes is cut out once.
            mask = torch.stack([masks.propose(own).values for own in (x[:1] if bool((x == x[:1]).all()) else x)])
        return scenes.lerp(x, mask.float()[:, None])
