"""Measure proposed masks on the test pets: `python -m benchmarks.masks DATA`.

With --teach PICTURES, the probe is first taught by the backbone's attention in 64 of that folder's pictures, and never
by a mask. --save ships that probe.
"""

import argparse
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from lacim_core.analysis import masks
from lacim_core.data.pixels import as_tensor
from lacim_core.domains.photos import oxford
from lacim_core.networks.describing import Patches
from lacim_core.readers.folders import picture_files
from lacim_core.readers.images import read_image, read_label_map
from lacim_core.system.storage import write_bytes

TEACHERS = 64


def taught(pictures: list[Patches]) -> Tensor:
    """(D,) the direction from the half of each picture's patches that is least attended to, to the most attended 7%."""
    top, rest = (
        torch.cat([own.tokens[own.ranked(share, most) > 0][::step] for own in pictures])
        for share, most, step in ((0.07, True, 1), (0.5, False, 7))
    )
    tokens, targets = torch.cat([top, rest]), torch.cat([torch.ones(len(top)), -torch.ones(len(rest))])
    standard = (tokens - tokens.mean(0)) / tokens.std(0)
    gram = standard.T @ standard / len(standard) + torch.eye(standard.shape[1])
    return torch.linalg.solve(gram, standard.T @ targets / len(standard)) / tokens.std(0)


def probe_from(files: list[Path]) -> Tensor:
    chosen = files[:: max(len(files) // TEACHERS, 1)][:TEACHERS]
    return taught([masks.patches_of(as_tensor(read_image(file))) for file in chosen])


def scores(pets: list[oxford.Pet], probes: dict[str, Tensor]) -> dict[str, list[float]]:
    """Mean IoU of each way, with the trimap's border counted as animal, and with the border left out."""
    found: dict[str, list[list[float]]] = {}
    for pet in pets:
        x, trimap = as_tensor(read_image(pet.photo)), torch.from_numpy(read_label_map(pet.trimap))
        animal, border, patches = trimap == oxford.ANIMAL, trimap == oxford.BORDER, masks.patches_of(x)
        ways = {name: masks.from_scores(masks.scores_of(x, patches, own), x).values for name, own in probes.items()}
        for name, values in (ways | {"colour rule": masks.by_colour(x[None])[0], "whole picture": x[0] + 1}).items():
            cases = (values > 0.5, animal | border), ((values > 0.5) & ~border, animal)
            found.setdefault(name, []).append([float((a & b).sum() / (a | b).sum().clamp_min(1)) for a, b in cases])
    return {name: torch.tensor(rows).mean(0).tolist() for name, rows in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teach", type=Path, metavar="PICTURES")
    parser.add_argument("--save", action="store_true", help="without --teach, teach it on the training pets")
    parser.add_argument("--every", type=int, default=1, help="take every Nth test pet")
    arguments = parser.parse_args()
    folder = oxford.locate(arguments.data)
    if arguments.save:
        files = (
            picture_files(arguments.teach) if arguments.teach else [p.photo for p in oxford.listed(folder, "trainval")]
        )
        write_bytes(masks.PROBE, safetensors.torch.save({"probe": probe_from(files)}))
    probes = {"shipped probe": safetensors.torch.load_file(masks.PROBE)["probe"]}
    probes |= (
        {f"taught on {arguments.teach.name}": probe_from(picture_files(arguments.teach))} if arguments.teach else {}
    )
    for name, (whole, sure) in scores(pets := oxford.listed(folder, "test")[:: arguments.every], probes).items():
        print(f"{name:20}  IoU {whole:.3f} with the border as animal, {sure:.3f} without it, on {len(pets)} pets")
