"""The record that a run keeps of the user's files, and what has changed since."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import DIGEST_BYTES, Inventory
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.system.storage import check_format

FORMAT = 1
SPLITS = ("train", "validation", "test")
_COLUMNS = ("x", "y", "environment", "subject", "weight", "context")


@dataclass(frozen=True)
class Changes:
    """Names, or "" for a file whose name is not known."""

    gone: list[str]
    altered: list[str]
    new: list[str]
    relabelled: list[str]
    moved: list[str]

    def summary(self, named: bool = True) -> str:
        verbs = {"gone": "gone", "altered": "changed", "new": "new", "relabelled": "labelled differently"}
        parts = []
        for kind, names in asdict(self).items():
            if names:
                shown = ", ".join([name for name in names if name][:3]) if named else ""
                count = "1 file is" if len(names) == 1 else f"{len(names):,} files are"
                examples = f" ({shown}{'…' if len(names) > 3 else ''})" if shown else ""
                parts.append(f"{count} {verbs.get(kind, 'moved or renamed')}{examples}")
        return "; ".join(parts) or "the same files now have other names, environments, subjects or attributes"


@dataclass(frozen=True, eq=False)
class Frozen:
    """What a run trained on and held out. Files are known by digests alone: it holds no name, id or attribute."""

    digest: str  # of all that training sees
    labels: tuple[str, ...]
    variants: int
    tensors: dict[str, Tensor]  # each file's "digests" and "labels", and the columns of each split

    @classmethod
    def of(cls, dataset: Dataset) -> "Frozen":
        inventory = dataset.inventory
        assert inventory is not None
        labels = {label: index for index, label in enumerate(sorted({file.label for file in inventory.files}))}
        digests = np.frombuffer(b"".join(file.digest for file in inventory.files), np.uint8).reshape(-1, DIGEST_BYTES)
        tensors = {"digests": torch.tensor(digests), "labels": torch.tensor([labels[f.label] for f in inventory.files])}
        spec = dataset.spec
        whole = hashlib.sha256(json.dumps([spec.classes, spec.contexts, spec.environments, spec.attributes]).encode())
        for split in SPLITS:
            rows = getattr(dataset, split)
            own = {name: column for name in _COLUMNS if (column := getattr(rows, name)) is not None}
            tensors |= {f"{split}/{name}": column.clone() for name, column in own.items()}
            whole.update(digests[(rows.x // inventory.variants).numpy()].tobytes())
            seen = (rows.x % inventory.variants, rows.y, rows.environment, rows.weight, rows.context, rows.ds)
            for column in (column for column in seen if column is not None):
                whole.update(column.half().numpy().tobytes())  # Another machine may round its last digit otherwise.
        return cls(whole.hexdigest(), tuple(labels), inventory.variants, tensors)

    def to_bytes(self) -> bytes:
        about = {"format": FORMAT, "digest": self.digest, "labels": self.labels, "variants": self.variants}
        about["checksum"] = checksum(self.tensors)
        return safetensors.torch.save(self.tensors, {"about": json.dumps(about)})

    @classmethod
    def from_bytes(cls, content: bytes, name: object) -> "Frozen":
        try:
            tensors = safetensors.torch.load(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            check_format(about := json.loads(header["__metadata__"]["about"]), FORMAT, name)
            if about["checksum"] == checksum(tensors):
                return cls(about["digest"], tuple(about["labels"]), about["variants"], tensors)
        except InputError:
            raise
        except (SafetensorError, KeyError, TypeError, ValueError):
            pass
        raise InputError(f"{name} is damaged, so the run's own test set is not known: copy it again, or delete it")

    @cached_property
    def digests(self) -> list[bytes]:
        return [row.tobytes() for row in self.tensors["digests"].numpy()]

    @cached_property
    def splits(self) -> dict[bytes, str]:
        """Of each file that was used."""
        rows = ((split, (self.tensors[f"{split}/x"] // self.variants).tolist()) for split in SPLITS)
        return {self.digests[index]: split for split, indices in rows for index in indices}

    def places(self, inventory: Inventory) -> list[int]:
        """Where each of its files is now, or -1. Of equal files, one with the same label is taken first."""
        free = defaultdict(list)
        for index, file in enumerate(inventory.files):
            free[file.digest].append(index)
        places, labels = [-1] * len(self.digests), self._file_labels
        for exact in (True, False):
            for row in (row for row, place in enumerate(places) if place < 0):
                own = free[self.digests[row]]
                fitting = (index for index in own if not exact or inventory.files[index].label == labels[row])
                places[row] = next(fitting, -1)
                if places[row] >= 0:
                    own.remove(places[row])
        return places

    def changes(self, inventory: Inventory, names: Sequence[str] = ()) -> Changes:
        """`names` are those that its files had, if they are known."""
        places, files, names = self.places(inventory), inventory.files, names or [""] * len(self.digests)
        taken, labels = set(places), self._file_labels
        new = [file.name for index, file in enumerate(files) if index not in taken]
        gone = [name for name, place in zip(names, places, strict=True) if place < 0]
        altered = set(new) & set(gone)
        found = [(files[place], names[row], labels[row]) for row, place in enumerate(places) if place >= 0]
        return Changes(
            [name for name in gone if name not in altered],
            sorted(altered),
            [name for name in new if name not in altered],
            [f"{file.name}, once {label or 'unlabelled'}" for file, _, label in found if file.label != label],
            [
                f"{name} to {file.name}"
                for file, name, label in found
                if file.label == label and name not in ("", file.name)
            ],
        )

    def thawed(self, inventory: Inventory, spec: DataSpec) -> Dataset:
        """Its rows with the labels that they had, less those whose files are no longer there."""
        places, parts = torch.tensor(self.places(inventory)), []
        usual = np.mean(spec.environment_ds, 0)
        for split in SPLITS:
            columns = {name: self.tensors[key] for name in _COLUMNS if (key := f"{split}/{name}") in self.tensors}
            rows = Samples(**columns, store=inventory.store)
            if not len(rows := rows[places[rows.x // self.variants] >= 0]):
                raise InputError(f"none of the files of its {split} set is there")
            rows = replace(rows, x=places[rows.x // self.variants] * self.variants + rows.x % self.variants)
            ds = [
                [file.attributes.get(name, value) for name, value in zip(spec.attributes, known, strict=True)]
                for file, place in zip(inventory.of(rows), rows.environment.tolist(), strict=True)
                for known in [spec.environment_ds[place] if place >= 0 else usual]
            ]
            parts.append(replace(rows, ds=torch.tensor(ds, dtype=torch.float32)))
        return Dataset(replace(spec, features=0, parts=0, backbone=()), *parts, inventory=inventory)

    @property
    def _file_labels(self) -> list[str]:
        return [self.labels[index] for index in self.tensors["labels"].tolist()]


def checksum(tensors: Mapping[str, Tensor]) -> str:
    whole = hashlib.sha256()
    for name in sorted(tensors):
        whole.update(name.encode() + tensors[name].contiguous().numpy().tobytes())
    return whole.hexdigest()
