"""The table of the user's files once they have been opened, which a dataset's rows point into."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from lacim_core.data import splits
from lacim_core.data.samples import Samples
from lacim_core.data.store import Store
from lacim_core.readers.listing import File, Listing

DIGEST_BYTES = 12


class Inventory(Listing, ABC):
    """Every readable file. File `i` has the keys from `i * variants` on in the store."""

    variants: ClassVar[int] = 1

    @property
    @abstractmethod
    def store(self) -> Store: ...

    @property
    def paths(self) -> Sequence[Path]:
        """Of pictures, to show them at their own size."""
        return ()

    def with_columns(self, **columns: Sequence[Any]) -> Self:
        """With these fields of every file filled in."""
        changes = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
        return replace(self, files=[replace(file, **own) for file, own in zip(self.files, changes, strict=True)])

    def of(self, rows: Samples) -> list[File]:
        """The file of each row, which must not be loaded yet."""
        return [self.files[index] for index in (rows.x // self.variants).tolist()]

    @cached_property
    def by_code(self) -> dict[str | int, int]:
        """Each file's place."""
        return {file.code: index for index, file in enumerate(self.files)}

    @property
    def digest(self) -> str:
        """Equal for the same files with the same labels, however they are split."""
        listed = sorted(file.digest + file.label.encode() for file in self.files)
        return hashlib.sha256(b"\0".join(listed)).hexdigest()[:16]

    @property
    def subjects(self) -> list[Hashable]:
        """A file that names no subject is one of its own."""
        return [file.subject or index for index, file in enumerate(self.files)]

    def kept_together(self, copies: np.ndarray) -> np.ndarray:
        """One code for the files of a subject and their copies, which share a code in `copies`."""
        return splits.linked(splits.codes(self.subjects), copies)
