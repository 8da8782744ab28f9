"""The user's files as a dataset's rows."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lacim_core.data.samples import Samples
from lacim_core.data.store import Store

DIGEST_BYTES = 12


@dataclass(frozen=True)
class File:
    name: str
    digest: bytes  # of its content, so that it is known again wherever it is moved
    label: str
    code: str  # names it, and says nothing of whose it is
    attributes: Mapping[str, float] = field(default_factory=dict)
    environment: str = ""
    quality: float = 1  # of a scan's registration


@dataclass(frozen=True)
class Inventory:
    """Every readable file. File `i` has the keys from `i * variants` on in the store."""

    files: Sequence[File]
    store: Store
    variants: int = 1
    paths: Sequence[Path] = ()  # of pictures, to show them at their own size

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
