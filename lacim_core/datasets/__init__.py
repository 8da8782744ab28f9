"""The datasets, by name."""

from lacim_core.datasets.base import Source
from lacim_core.datasets.digits import Digits
from lacim_core.datasets.images import Images
from lacim_core.datasets.mri import Mri
from lacim_core.datasets.pets import Pets
from lacim_core.datasets.phantom import Phantom
from lacim_core.datasets.scenes import Scenes
from lacim_core.datasets.simulation import Simulation

_ALL: tuple[type[Source], ...] = (Digits, Scenes, Pets, Images, Phantom, Mri, Simulation)
SOURCES = {source.name: source for source in _ALL}
