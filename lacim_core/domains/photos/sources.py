"""This domain's datasets."""

from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.pets import Pets
from lacim_core.domains.photos.scenes import Scenes
from lacim_core.domains.photos.waterbirds import Waterbirds

RANK, SOURCES = 2, (Scenes, Pets, Waterbirds, Images)
