"""What is known of a set of the user's pictures before any is opened."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Item:
    path: Path
    name: str  # as it is shown: relative to the folder or the manifest
    label: str
    environment: str = ""
    context: str = ""
    split: str = ""  # train, validation or test
    subject: str = ""
    ds: tuple[float, ...] = ()
    others: tuple[tuple[str, str], ...] = ()  # a manifest's other columns, each with its heading


@dataclass(frozen=True)
class Listing:
    root: Path
    layout: str
    items: list[Item]
    attributes: tuple[str, ...] = ()  # the names of `ds`
    skipped: dict[str, str] = field(default_factory=dict)  # why, by file or by line


SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
