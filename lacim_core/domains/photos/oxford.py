"""The Oxford-IIIT Pet photos: where they are, their splits, and each animal cut out by its trimap."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from lacim_core.errors import InputError, MissingData
from lacim_core.readers import downloads
from lacim_core.readers.downloads import Archive
from lacim_core.readers.images import read_image, read_label_map
from lacim_core.system.paths import home

FOLDER = "oxford-iiit-pet"
ARCHIVES = (
    Archive("https://www.robots.ox.ac.uk/~vgg/data/pets/data/images.tar.gz", 792, "5c4f3ee8e5d25df40f4fd59a7f44e54c"),
    Archive(
        "https://www.robots.ox.ac.uk/~vgg/data/pets/data/annotations.tar.gz", 19, "95a8c909bbe2e81eed6a22bccdf3f68f"
    ),
)
DOWNLOAD_MB = sum(archive.megabytes for archive in ARCHIVES)
ANIMAL, BORDER = 1, 3  # in a trimap
_KEPT_SIDE = 256


@dataclass(frozen=True)
class Pet:
    photo: Path
    trimap: Path
    species: int  # 0 is a cat


def locate(data: Path | None) -> Path:
    """The folder that holds `images/` and `annotations/`: in `data`, or where `download` puts it."""
    root = data or home() / "data"
    for folder in (root / FOLDER, root):
        if (folder / "annotations/test.txt").is_file() and (folder / "images").is_dir():
            return folder
    if data is None:
        raise MissingData(f"the Oxford-IIIT Pet photos are not on this machine: download them ({DOWNLOAD_MB} MB)")
    raise InputError(f"{data} does not hold Oxford-IIIT Pet: it has no {FOLDER}/images and annotations")


def download() -> Path:
    downloads.fetch(ARCHIVES, home() / "data" / FOLDER, locate)
    return locate(None)


def listed(folder: Path, split: str) -> list[Pet]:
    """The pets of "trainval" or "test"."""
    path, pets = folder / "annotations" / f"{split}.txt", []
    try:
        lines = path.read_text("utf-8").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read") from error
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, *codes = line.split()
        if len(codes) != 3 or codes[1] not in ("1", "2") or Path(name).name != name:
            raise InputError(f"{path}, line {number}: expected a name, a class, a species (1 or 2) and a breed")
        pets.append(Pet(folder / f"images/{name}.jpg", folder / f"annotations/trimaps/{name}.png", int(codes[1]) - 1))
    if len({pet.species for pet in pets}) < 2:
        raise InputError(f"{path} must list both cats and dogs")
    return pets


def alpha(pet: Pet) -> Image.Image:
    """The animal's mask, with a soft edge in the middle of the trimap's border."""
    trimap = read_label_map(pet.trimap)
    if not (trimap == ANIMAL).any():  # A few of the set's trimaps are empty.
        trimap = np.full_like(trimap, ANIMAL)
    levels = Image.fromarray(np.select([trimap == ANIMAL, trimap == BORDER], [255, 128]).astype(np.uint8))
    return levels.filter(ImageFilter.GaussianBlur(min(levels.size) / 70)).point(lambda value: 4 * value - 384)


@lru_cache(1024)
def cutout(pet: Pet) -> Image.Image:
    """RGBA, trimmed to the whole animal."""
    image, mask = read_image(pet.photo), alpha(pet)
    image.putalpha(mask.resize(image.size))
    image = image.crop(image.getbbox())
    image.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
    return image
