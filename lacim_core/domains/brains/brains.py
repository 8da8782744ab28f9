"""What the phantom and the user's own scans share: how a scan comes in, and its augmentation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import PriorOptions
from lacim_core.data.samples import Prepared, Samples
from lacim_core.domains.brains.registration import registration, template
from lacim_core.domains.brains.scans import OfScans, PreparedScan
from lacim_core.domains.brains.synthetic import scanners
from lacim_core.errors import InputError
from lacim_core.system.transfer import to_device

if TYPE_CHECKING:
    from lacim_core.models.model import Model
    from lacim_core.models.results import Result

# As chosen on validation phantoms, and by cross-validation on the training part of IXI.
_DEFAULTS: dict[str, float] = {"steps": 600, "batch_size": 16, "s_dim": 8, "z_dim": 4, "weight_decay": 0.3}
_DEFAULTS |= {"reconstruction_weight": 0.02, "z_kl_weight": 0.1, "invariance_weight": 20}


@dataclass(frozen=True)
class BrainOptions(PriorOptions):
    agreement: tuple[tuple[float, ...], ...] = ((1.0,), (0.9,))
    grid: str = option(
        "48",
        "Grid",
        "Voxels a side: 48 is 4 mm, 64 is 3 mm and 96 is 2 mm.",
        choices=tuple(map(str, template.SIDES)),
        pattern="48|64|96",
    )
    effect: str = option(
        scanners.SHADING,
        "Scanners differ in",
        "What the synthetic scanners do. The scanner decoder can draw shading, and none of the others.",
        choices=scanners.EFFECTS,
    )


def phantom_name(key: int) -> str:
    """The synthetic subject, and a letter for its scanner."""
    return f"phantom {key // len(scanners.NAMES)}{'abc'[key % len(scanners.NAMES)]}"


def scanned(head: Tensor, scanner: int, effect: str = scanners.SHADING) -> np.ndarray:
    """A cube in 0-1 as that scanner sees it, in the bytes that a store keeps."""
    seen = scanners.apply(head.view(1, 1, *head.shape[-3:]), torch.tensor([scanner]), effect)
    return (255 * seen[0]).round().byte().numpy()


class Brains(OfScans):
    kind, abilities = "volumes", frozenset({"anatomy", "familiarity"})
    preparation = "a T1 volume in 0-1, registered to this product's MNI grid as Model.prepare does"
    file_endings = (".png", ".nii", ".nii.gz")
    input_word, subject_word, context_word = "scan", "anatomy", "scanner"
    caveats: tuple[str, ...] = ()  # for every scan that comes from a file

    def __init__(self, options: BrainOptions) -> None:
        super().__init__(options)
        self.side = int(options.grid)
        self.shape = (1, self.side, self.side, self.side)

    def true_region(self) -> np.ndarray | None:
        """Where the label is known to come from, on this grid."""
        return None

    def test_scan(self, row: Samples) -> Prepared:
        return Prepared(row.loaded().x[0], phantom_name(int(row.x)))

    @property
    def input_values(self) -> int:
        return self.side**3

    def method_defaults(self) -> Mapping[str, Any]:
        return _DEFAULTS

    def measures(self, model: "Model", dataset: Dataset) -> "Result":
        from lacim_core.domains.brains import baselines
        from lacim_core.domains.brains.maps import anatomy

        found: Result = {"anatomy": anatomy.where_it_looks(model, dataset.test, self.true_region())}
        if dataset.is_only_test:  # The baselines are fitted to the training rows.
            return found
        found["linear_on_voxels"] = baselines.linear_on_voxels(dataset)
        return found | (
            {"attributes_only": baselines.attributes_only(dataset)} if baselines.attributes_vary(dataset) else {}
        )

    def maps_archive(self, models: Sequence["Model"]) -> bytes:
        from lacim_core.domains.brains.maps import exports

        return exports.all_maps(models)

    def as_file(self, values: Tensor, given: Prepared, name: str, is_map: bool) -> bytes:
        from lacim_core.domains.brains.maps import files

        return files.volume(values if is_map else values[0], given, name, is_map)

    def report(
        self, model: "Model", twin: "Model | None", given: Prepared, how: str, target: str, *atlas: Path | None
    ) -> str:
        """`atlas` is a volume of regions and the table of their names."""
        from lacim_core.domains.brains.maps import brain_report, regions

        volume, names = atlas
        named = regions.read_atlas(volume, names) if volume else None
        return brain_report.report(given, [brain_report.Finding.of(model, given.x, how, twin, target)], how, named)

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Noise only. Moving or mirroring a registered head would undo the registration."""
        noise = 0.02 * torch.randn(x.shape[1:], generator=generator)  # one draw for the batch, at a tenth of the cost
        return x.addcmul(x.sign(), to_device(noise, x.device))

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        """A file or a nibabel image is registered. An array must be on the grid already."""
        import nibabel as nib

        if isinstance(item, np.ndarray | Tensor):
            x = torch.as_tensor(item).float()
            if x.shape[-3:] != self.shape[1:] or x.numel() != self.side**3 or not 0 <= x.min() <= x.max() <= 1:
                raise InputError(f"{name} is not a volume of {self.side}³ values in 0-1: give a file, to register it")
            return Prepared(self._in(x.reshape(self.shape), context), name)
        if isinstance(item, str | os.PathLike):
            name, found = os.fspath(item), registration.register_file(Path(item))
        elif isinstance(item, nib.Nifti1Pair | nib.MGHImage) and len(item.shape) == 3:
            found = registration.register(item, name=name)
        else:
            raise InputError(f"{name} is not a scan: give a path, or a 3D nibabel image")
        return self.on_grid(found, name, context)

    def on_grid(
        self, found: registration.Registered, name: str = "the scan", context: int | None = None
    ) -> PreparedScan:
        x = torch.from_numpy(template.at_side(found.values / 255, self.side))[None]
        return PreparedScan(self._in(x, context), name, found.warnings + self.caveats, registered=found)

    def _in(self, x: Tensor, context: int | None) -> Tensor:
        return x if context is None else scanners.apply(x[None], torch.tensor([context]), self.options.effect)[0]
