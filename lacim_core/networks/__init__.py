"""Families of networks, by name."""

from lacim_core.networks.compact import Compact
from lacim_core.networks.family import Family
from lacim_core.networks.features import OnFeatures, OnParts
from lacim_core.networks.paper import Paper
from lacim_core.networks.ridge import Ridge
from lacim_core.networks.vectors import CompactVectors, PaperVectors
from lacim_core.networks.volumes import Volumes
from lacim_core.networks.voxelwise import Voxelwise

FAMILIES: dict[str, type[Family]] = {"compact": Compact, "paper": Paper, "voxelwise": Voxelwise, "ridge": Ridge}
HEADS = "heads"  # what trains on a backbone, for vectors that are features already
_VECTOR_FAMILIES: dict[str, type[Family]] = {"compact": CompactVectors, "paper": PaperVectors}


def is_backbone(name: str) -> bool:
    return name not in (*FAMILIES, HEADS)


def family(name: str, shape: tuple[int, ...], parts: int = 0) -> Family:
    """For a backbone's name, `shape` is that of its features, which may be in some `parts`."""
    if name not in FAMILIES:
        return OnParts(shape, parts) if parts else OnFeatures(shape)
    if name == "compact" and len(shape) == 4:
        return Volumes(shape)
    return (_VECTOR_FAMILIES if len(shape) == 1 else FAMILIES)[name](shape)
