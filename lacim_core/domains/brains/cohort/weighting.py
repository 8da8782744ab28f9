"""Whether a scan is a T1, by what its own name says. A folder above its subject's never counts."""

import re
from pathlib import Path

from lacim_core.domains.brains.cohort import acquisition, identifiers, visits
from lacim_core.readers import sequences

FREESURFER_T1 = ("T1", "orig", "nu", "rawavg", "orig/001", "norm", "brain", "brainmask")  # best first
FREESURFER = re.compile(rf"(?:^|/)mri/({'|'.join(FREESURFER_T1)})\.mgz$")
_BIDS_FILE = re.compile(r"(?:^|/)(anat|func|fmap|dwi|perf|pet|t1_linear)/sub-[^/]+$")
_PLAIN = {"scan", "scans", "image", "images", "img", "mri", "mr", "brain", "head", "anat", "volume", "raw", "nifti"}
_PLAIN |= {"dicom", "dcm", "series", "structural", "data", "sub", "subject", "patient"}


def by_convention(name: str) -> bool | None:
    """By FreeSurfer's names, or by the suffix in a BIDS folder."""
    if FREESURFER.search(name):
        return True
    if not (match := _BIDS_FILE.search(name)):
        return None
    entities = identifiers.stem(name).split("_")
    if match[1] not in ("anat", "t1_linear") or any(
        part.startswith(("part-phase", "ce-", "inv-")) for part in entities
    ):
        return False
    return sequences.is_t1(" ".join(part for part in entities if "-" not in part))


def by_sidecar(path: Path) -> bool | None:
    return sequences.is_t1(str(acquisition.sidecar(path).get("SeriesDescription", "")))


def own_part(name: str, subject: str) -> str:
    """The path from its subject's first mention on, without that id. With no such mention, the file's name."""
    parts = [*name.split("/")[:-1], identifiers.stem(name)]
    cleaned = [identifiers.without(part, subject) for part in parts]
    first = next((at for at, pair in enumerate(zip(parts, cleaned, strict=True)) if pair[0] != pair[1]), -1)
    return "/".join(cleaned[first:])


def by_name(name: str, subject: str) -> tuple[bool | None, set[str]]:
    """The file's name decides, or else the nearest folder that says anything. Also gives the words that it holds."""
    parts = [re.sub(r"(space|from|to)-[A-Za-z0-9]+", "", part) for part in own_part(name, subject).split("/")]
    said = next((answer for part in reversed(parts) if (answer := sequences.is_t1(part)) is not None), None)
    words = {word for part in parts for word in re.findall(r"[^\W\d_]{2,}", visits.IN_A_NAME.sub(" ", part).casefold())}
    return said, words - _PLAIN
