"""Measure proposed masks on the test pets: `python -m benchmarks.masks DATA`. With --train, make the head first.

The head trains on the training pets only: as photographed, and in front of drawn scenes, and on drawn animals.
"""

import argparse
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from lacim_core.config.recipe import Recipe
from lacim_core.domains.photos import masks, oxford
from lacim_core.domains.photos.compose import as_tensor
from lacim_core.models.plan import Plan
from lacim_core.readers.images import read_image, read_label_map
from lacim_core.system.paths import product_root
from lacim_core.system.storage import WEIGHTS_FILE, write_bytes

STEPS, BATCH = 900, 16


def examples(data: Path) -> list[tuple[Tensor, Tensor]]:
    pairs = []
    for pet in oxford.listed(oxford.locate(data), "trainval"):
        photo, mask = read_image(pet.photo), oxford.alpha(pet)
        for view in (Image.Image.copy, ImageOps.mirror):
            pairs.append((as_tensor(view(photo), masks.SIDE), as_tensor(view(mask), masks.SIDE)))
    for dataset, count, side in (("pets", 200, 160), ("scenes", 100, 64), ("scenes", 60, 160)):
        options = {"scenes": "snow,grass,beach,desert", "agreement": 0.25, "image_size": side}
        rows = Plan.of(Recipe(dataset, options=options, data=data)).dataset().train[:count].loaded()
        assert rows.mask is not None
        pairs += zip(rows.x, rows.mask[:, None].float(), strict=True)
    return pairs


def train(data: Path) -> None:
    torch.manual_seed(0)
    pairs, head = examples(data), masks.MaskHead()
    stages = [torch.cat(parts) for parts in zip(*(masks.stages_of(x[None]) for x, _ in pairs), strict=True)]
    targets = torch.stack([functional.adaptive_avg_pool2d(mask, masks.SIDE // 4) for _, mask in pairs])
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.004, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(pairs), (BATCH,))
        logits = head([functional.dropout2d(stage[rows], 0.1) for stage in stages])
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
        optimiser.step()
        schedule.step()
    (folder := product_root() / "pretrained/masks").mkdir(exist_ok=True)
    write_bytes(folder / WEIGHTS_FILE, safetensors.torch.save(head.state_dict()))


def scores(pets: list[oxford.Pet]) -> dict[str, tuple[float, float]]:
    """Mean IoU of each way, with the trimap's border counted as animal, and with the border left out."""
    ways = {"network": masks.by_network, "colour rule": masks.by_colour, "whole picture": lambda x: x[:, 0] * 0 + 1}
    found: dict[str, list[list[float]]] = {name: [] for name in ways}
    for pet in pets:
        x, trimap = as_tensor(read_image(pet.photo))[None], torch.from_numpy(read_label_map(pet.trimap))
        animal, border = trimap == oxford.ANIMAL, trimap == oxford.BORDER
        for name, way in ways.items():
            proposed = way(x)[0] > 0.5
            cases = (proposed, animal | border), (proposed & ~border, animal)
            found[name].append([float((a & b).sum() / (a | b).sum().clamp_min(1)) for a, b in cases])
    return {name: tuple(torch.tensor(rows).mean(0).tolist()) for name, rows in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_args()
    if arguments.train:
        train(arguments.data)
    for name, (whole, sure) in scores(oxford.listed(oxford.locate(arguments.data), "test")).items():
        print(f"{name:14}  IoU {whole:.3f} with the border as animal, {sure:.3f} without the border")
