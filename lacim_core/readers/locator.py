"""Find the file that a table's cell names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from lacim_core.readers.listing import says_nothing, split_of
from lacim_core.readers.text import readable

# Label Studio puts a code before the name of an upload, and gives a local file as an address.
_LABEL_STUDIO = re.compile(r"(?:.*/upload/\d+/)?[0-9a-f]{8}-([^/]+\.\w+)|.*/local-files/\?d=(.+)")
ADDRESS = re.compile(r"(?:https?|s3|gs|ftp)://[^/?#]*([^?#]*).*", re.IGNORECASE)


def parts_of(name: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFC", readable(name)).casefold().replace("\\", "/")
    return tuple(part for part in folded.split("/") if part not in ("", "."))


class Locator:
    """A name may be in another case, under another machine's folders, without its folders, or without its ending.

    A number may have lost its leading zeros in a spreadsheet. With `within`, none may lead out of that folder.
    """

    def __init__(self, root: Path, files: Callable[[], list[Path]], within: Path | None) -> None:
        self.root, self._files, self.within = root, files, within and within.resolve()
        self._homes = tuple(os.path.join(home, "") for home in (root, root.resolve()))  # noqa: PTH118

    @property
    def count(self) -> int:
        return len(self._files())

    def exactly(self, name: str, beside: Path) -> Path | None:
        if "\0" in name:
            return None
        if not os.path.isfile(joined := os.path.join(beside, name)):  # noqa: PTH113, PTH118 - pathlib is slow for each row
            return None
        path = Path(os.path.realpath(joined))
        return path if self.within is None or path.is_relative_to(self.within) else None

    def shown(self, path: Path) -> str:
        """Its name from the root, if it lies there."""
        home = next((home for home in self._homes if str(path).startswith(home)), "")
        return readable(str(path).removeprefix(home).replace(os.sep, "/"))

    def find(self, name: str, beside: Path, split: str = "") -> list[Path]:
        """Every file that it could mean. `beside` is the table's folder, and `split` the one that the row is in."""
        if path := self.exactly(name, beside):
            return [path]
        if found := self._loosely(name, beside, split):
            return found
        if number := re.fullmatch(r"0*(\d+)(\.0)?", name):
            return _of_split(self._by_number.get(number[1], []), self.root, split)
        if match := _LABEL_STUDIO.fullmatch(name):
            return self._loosely(unquote(match[1] or match[2]), beside, split)
        match = ADDRESS.fullmatch(name)
        return self._downloaded(unquote(match[1]), beside, split) if match else []

    def _downloaded(self, address: str, beside: Path, split: str) -> list[Path]:
        """A download keeps the end of its address, and may be given another ending."""
        last = address.rstrip("/").rpartition("/")[2]
        found = self._loosely(address, beside, split) or self.find(last, beside, split)
        return found or self.find(last.rpartition(".")[0], beside, split)

    @cached_property
    def _by_number(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self._files():
            if path.stem.isdecimal():
                found[path.stem.lstrip("0") or "0"].append(path)
        return found

    def _loosely(self, name: str, beside: Path, split: str) -> list[Path]:
        if not (parts := parts_of(name)):
            return []
        (whole, endings), home = self._index, parts_of(beside.relative_to(self.root).as_posix())
        if found := whole.get((*home, *parts)) or whole.get(parts):
            return found
        if found := endings.get(parts):
            return _of_split(found, self.root, split)
        absolute, ours = re.match(r"/|[A-Za-z]:", name), parts_of(beside.as_posix())
        for start in range(1, len(parts)):
            lost = parts[start - 1]
            if (found := whole.get((*home, *parts[start:])) or whole.get(parts[start:])) is None:
                continue
            other_split = split_of(lost) and split_of(lost) != split_of(ours[-1] if ours else "")
            if lost in ours[-1:] or (not other_split and (absolute or says_nothing(lost) or start < len(parts) - 1)):
                return found
        return []

    @cached_property
    def _index(self) -> tuple[dict[tuple[str, ...], list[Path]], ...]:
        whole, endings = defaultdict(list), defaultdict(list)
        for path in self._files():
            parts = parts_of(path.relative_to(self.root).as_posix())
            for spelt in {parts, (*parts[:-1], parts[-1].rpartition(".")[0] or parts[-1])}:
                whole[spelt].append(path)
                for start in range(1, len(spelt)):
                    endings[spelt[start:]].append(path)
        return whole, endings


def _of_split(found: list[Path], root: Path, split: str) -> list[Path]:
    """Those in that split's folder, if any is."""
    return [path for path in found if split and split in map(split_of, path.relative_to(root).parts[:-1])] or found
