"""Put a subject in front of a scene."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lacim_core.data.pixels import as_bytes
from lacim_core.data.record import SPLITS
from lacim_core.domains.photos.landscapes import SCENES, draw_landscape
from lacim_core.errors import InputError, unknown
from lacim_core.readers.folders import picture_files
from lacim_core.readers.images import read_picture

_DRAWN = (600, 100, 200)  # landscapes of each scene in each split
_MIN_PHOTOS = 5


def in_front_of(cutout: Image.Image, backdrop: Image.Image) -> np.ndarray:
    """An RGBA subject over an RGB scene, as bytes shaped (4, H, W): the picture, then the subject's mask."""
    picture = Image.composite(cutout, backdrop, cutout)
    picture.putalpha(cutout.getchannel("A"))
    return as_bytes(picture)


class Backdrops:
    """Squares of each scene, drawn or cut from the user's photos. No split shares one with another."""

    def __init__(self, scenes: tuple[str, ...], side: int, folder: str = "") -> None:
        if not 2 <= len(set(scenes)) == len(scenes) <= 10:
            raise InputError("option scenes: name 2 to 10 different scenes")
        if not folder and (odd := [scene for scene in scenes if scene not in SCENES]):
            raise unknown("scene", odd[0], SCENES)
        self.scenes, self.side, self.folder = scenes, side, folder
        self._photos: dict[str, list[Path]] = {}

    def __call__(self, context: int, split: str, draw: int) -> Image.Image:
        scene, part = self.scenes[context], SPLITS.index(split)
        if not self.folder:
            return _drawn(scene, sum(_DRAWN[:part]) + draw % _DRAWN[part], self.side)
        photos = self.photos(scene)
        own = [photos[::5], photos[1::5], photos[2::5] + photos[3::5] + photos[4::5]][2 - part]
        square = _photo(own[draw % len(own)], self.side)
        return ImageOps.mirror(square) if draw // len(own) % 2 else square

    def photos(self, scene: str) -> list[Path]:
        """The readable files of one scene. The folder is not opened until then, so a model loads without it."""
        if scene not in self._photos:
            folder = Path(self.folder).expanduser() / scene
            if not folder.is_dir():
                raise InputError(f"option backgrounds: {folder.parent} has no folder named {scene}")
            readable = [path for path in picture_files(folder) if _readable(path, self.side)]
            if len(readable) < _MIN_PHOTOS:
                raise InputError(f"{folder} has {len(readable)} readable pictures and needs at least {_MIN_PHOTOS}")
            self._photos[scene] = readable
        return self._photos[scene]


_drawn = lru_cache(4096)(draw_landscape)


@lru_cache(4096)
def _photo(path: Path, side: int) -> Image.Image:
    return ImageOps.fit(read_picture(path, side).image, (side, side))


def _readable(path: Path, side: int) -> bool:
    try:
        return bool(_photo(path, side))
    except InputError:
        return False
