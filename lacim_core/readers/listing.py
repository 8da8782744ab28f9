"""The table of the user's files, which has a row for each picture or scan; and the words that its cells use."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

LEFT_OUT = "left out"


@dataclass(frozen=True)
class File:
    path: Path  # of a DICOM series, its folder
    name: str  # as it is shown: relative to the folder or the manifest
    label: str = ""
    environment: str = ""
    context: str = ""
    split: str = ""  # the one that the data gives it: train, validation or test
    subject: str = ""
    visit: str = ""
    attributes: Mapping[str, float] = field(default_factory=dict)  # those of d_s that are known
    others: Mapping[str, str] = field(default_factory=dict)  # a manifest's other columns, by heading
    row: str = ""  # the table and line that list it
    # The rest are known once it has been opened.
    digest: bytes = b""  # of its content, so that it is known again wherever it is moved
    code: str = ""  # names it, and says nothing of whose it is
    quality: float = 1  # of a scan's registration


@dataclass(frozen=True)
class Listing:
    """The files, and how they were read."""

    layout: str
    files: list[File]
    attributes: tuple[str, ...] = ()  # the names of d_s
    skipped: dict[str, str] = field(default_factory=dict)  # why, by file or by line
    origins: dict[str, str] = field(default_factory=dict)  # where each field of a file came from, in words
    columns: dict[str, str] = field(default_factory=dict)  # the heading that each role was read from
    tables: tuple[dict[str, object], ...] = ()  # each that was used, as JSON
    ignored: dict[str, str] = field(default_factory=dict)  # why, by table
    notes: tuple[str, ...] = ()

    def column(self, name: str) -> list[Any]:
        """One field of every file."""
        return [getattr(file, name) for file in self.files]

    @property
    def other_headings(self) -> list[str]:
        """Of the columns with no role. A file that no table lists has none."""
        return list(dict.fromkeys(heading for file in self.files for heading in file.others))


PREDICTION_HEADINGS = (
    *("prediction", "predicted", "pred", "predicted_label", "predicted_class", "y_pred"),
    *("predictions", "pred_label", "pred_class", "top1"),
)
SCORE_HEADINGS = ("score", "confidence", "probability", "prob", "proba", "conf", "p")
UNLABELLED = "it has no label"
MASK = "it is a mask of another picture"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "valset"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "eval", "evaluation"), "test"),
}
# Words that say nothing of what a picture shows.
_FILLERS = frozenset(
    "image images img imgs pic pics picture pictures photos jpg jpeg jpegimages png dicom dcm data dataset set sets "
    "files input raw all original resized cropped part batch chunk shard fold folder disc export v".split()
)
_BESIDE_A_SPLIT = _FILLERS | {"seg", "split", "id", "ood", "label", "labels", "metadata", "list", "public", "private"}


def _words(name: str) -> list[str]:
    return re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    )


@lru_cache(4096)
def split_of(name: str) -> str:
    """The split that a name such as `Training Set`, `id_val` or `test2017` stands for, or ""."""
    words = [word.removesuffix("list") for word in _words(name) if word not in _BESIDE_A_SPLIT]
    return SPLIT_NAMES.get("".join(words), "")


def split_among(folders: Iterable[str]) -> str:
    """The first that any of them stands for, or ""."""
    return next(filter(None, map(split_of, folders)), "")


def folded(label: str) -> str:
    """Equal for `Dog`, `dog` and `dog.`, for `sea lion` and `sea_lion`, for `1` and `1.0`, and at any width."""
    label = re.sub(r"(?<=\w)[\s.,;:。]+$", "", unicodedata.normalize("NFKC", label).casefold().strip())
    return re.sub(r"^(-?\d+)\.0$", r"\1", re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", " ", label))


def says_nothing(name: str) -> bool:
    """Such as `images_part_1`."""
    return bool(words := _words(name)) and set(words) <= _FILLERS
