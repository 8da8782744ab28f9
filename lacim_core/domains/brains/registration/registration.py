"""Bring a scan onto the MNI grid, judge the fit, and take a map back to the scan."""

import hashlib
import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lacim_core.data.inventory import DIGEST_BYTES
from lacim_core.data.reading import CODE_LETTERS
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.registration.quality import fits, match
from lacim_core.errors import InputError
from lacim_core.readers.volumes import CHECK_SIDES, files_of, read_scan
from lacim_core.system.cache import Cache

if TYPE_CHECKING:
    import nibabel as nib

MIN_COVERAGE = 0.97
_ALIGNED = 0.58  # A scan that scores this where it lies is in MNI space already.
_VERSION = 2  # of the procedure; a change makes the cache miss


@dataclass(frozen=True)
class Registered:
    values: np.ndarray  # (96, 96, 96) bytes
    to_mni: np.ndarray  # from the scan's millimetres
    affine: np.ndarray  # the scan's own
    shape: tuple[int, ...]  # the scan's own
    quality: float  # the correlation with the template inside the brain
    coverage: float  # the share of the brain that lies inside the scan
    code: str  # names the scan by its voxels, and says nothing of whose it is
    notes: tuple[str, ...] = ()
    misplaced: bool = False  # A low quality alone may come from atrophy.

    @property
    def flags(self) -> tuple[str, ...]:
        poor = (f"it fits the template poorly (quality {self.quality:.2f})",)
        cut = (f"the head is truncated: {1 - self.coverage:.0%} of the brain is missing",)
        return (poor if self.misplaced else ()) + (cut if self.coverage < MIN_COVERAGE else ())

    @property
    def sides_in_doubt(self) -> bool:
        return any(note.endswith(CHECK_SIDES) for note in self.notes)

    @property
    def digest(self) -> bytes:
        """Of its voxels and where they lie."""
        return _digest(self.code, self.affine)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.notes + self.flags

    def on_own_grid(self, cube: np.ndarray) -> "nib.Nifti1Image":
        """A map on one of the MNI grids, with the scan's shape and affine."""
        import nibabel as nib

        to_cube = np.linalg.inv(template.affine(len(cube))) @ self.to_mni @ self.affine
        image = nib.Nifti1Image(template.resampled(cube.astype(np.float32), to_cube, self.shape), self.affine)
        image.header.set_xyzt_units("mm")
        return image

    def to_bytes(self) -> bytes:
        about = {name: getattr(self, name) for name in ("shape", "quality", "coverage", "code", "notes", "misplaced")}
        about |= {"to_mni": self.to_mni.tolist(), "affine": self.affine.tolist()}
        return json.dumps(about).encode() + b"\n" + zlib.compress(self.values.tobytes(), 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Registered":
        head, _, packed = content.partition(b"\n")
        about, values = json.loads(head), np.frombuffer(zlib.decompress(packed), np.uint8)
        about |= {name: np.array(about[name]) for name in ("to_mni", "affine")}
        about |= {name: tuple(about[name]) for name in ("shape", "notes")}
        return cls(values.reshape((template.FINE,) * 3), **about)


def register(
    image: "nib.Nifti1Pair | nib.MGHImage", notes: tuple[str, ...] = (), name: object = "the scan"
) -> Registered:
    import nibabel as nib

    from lacim_core.domains.brains.registration import alignment

    values, affine = np.nan_to_num(image.get_fdata(dtype=np.float32), posinf=0, neginf=0), np.array(image.affine)
    extent = np.linalg.norm(affine[:3, :3], axis=0) * values.shape
    if extent.max() < 100 or extent.max() > 1000:
        raise InputError(f"{name} is {extent.max():.0f} mm across, so it is not a head, or its voxel size is wrong")
    on_grid, to_mni = template.onto_grid(values, affine), np.eye(4)
    if not _is_aligned(on_grid):
        try:
            on_grid, to_mni = alignment.align(values, affine)
        except (RuntimeError, np.linalg.LinAlgError) as error:
            raise InputError(f"{name} could not be registered: it does not look like a T1 scan of a head") from error
    brain = template.coordinates(48)[:, template.brain(48)]
    voxels = nib.affines.apply_affine(np.linalg.inv(to_mni @ affine), brain.T)
    coverage = float(((voxels >= -1) & (voxels <= values.shape)).all(1).mean())
    code = _code(values)
    kept = (255 * template.standardised(on_grid)).round().astype(np.uint8)
    return Registered(kept, to_mni, affine, values.shape, match(on_grid), coverage, code, notes, not fits(on_grid))


def _is_aligned(on_grid: np.ndarray) -> bool:
    """A fair fit that no shift of 4 mm improves is in MNI space too. Atrophy can keep its score low."""
    if (score := match(on_grid)) >= _ALIGNED or not fits(on_grid):
        return score >= _ALIGNED
    return all(match(np.roll(on_grid, shift, axis)) < score for axis in range(3) for shift in (-2, 2))


def register_file(path: Path, cache: Cache | None = None) -> Registered:
    """A file that was only moved or copied is known by its content, and is not registered again."""
    if cache and (content := cache.get(_file_key(path))) and (found := cached(content, cache)):
        return found
    key, scan = _file_key(path), read_scan(path)
    content = content_key(digest_of(scan.image), scan.notes)
    found = (cached(content, cache) if cache else None) or register(scan.image, scan.notes, path)
    if cache:
        cache.put({key: content, content: found.to_bytes()})
    return found


def content_key(digest: bytes, notes: tuple[str, ...]) -> bytes:
    """The notes belong to the file, and another with the same voxels may have none."""
    return bytes([_VERSION]) + digest + hashlib.sha256(repr(notes).encode()).digest()[:4]


def cached(key: bytes, cache: Cache) -> Registered | None:
    return Registered.from_bytes(content) if (content := cache.get(key)) else None


def digest_of(image: "nib.Nifti1Image") -> bytes:
    return _digest(_code(image.get_fdata(dtype=np.float32)), image.affine)


def _code(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()[:CODE_LETTERS]


def _digest(code: str, affine: np.ndarray) -> bytes:
    return hashlib.sha256(code.encode() + (np.round(affine, 2) + 0.0).tobytes()).digest()[:DIGEST_BYTES]


def _file_key(path: Path) -> bytes:
    """It changes when any file of the scan does."""
    abouts = [file.stat() for file in files_of(path) if file.is_file()]
    stamps = [(about.st_size, about.st_mtime_ns) for about in abouts]
    return hashlib.sha256(os.fsencode(f"{_VERSION}|{path.resolve()}|{stamps}")).digest()[:20]
