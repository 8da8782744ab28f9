"""The labels that a user gives and changes in the app. They lie beside the data, and each can be taken back."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from lacim_core.errors import InputError
from lacim_core.readers.folders import picture_files
from lacim_core.system.spreadsheets import as_csv
from lacim_core.system.storage import check_format, read_json, write_json
from lacim_core.workspace import uploads

FORMAT = 1
LEFT_OUT = ""  # in place of a label


@dataclass(frozen=True)
class Labelling:
    upload: uploads.Upload

    @property
    def log(self) -> list[tuple[str, str]]:
        """Each picture's name in the data, or its path in the pool, and the label that it was given. Oldest first."""
        return [(name, label) for name, label in self._read()["log"]]

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.log)

    def give(self, name: str, label: str) -> None:
        if self.labels.get(name) != label:  # A second click is no second change.
            self._write(log=[*self.log, (name, label)])

    def undo(self) -> None:
        self._write(log=self.log[:-1])

    def table(self) -> Path | None:
        """The labels as the option `corrections` takes them. A table is never changed, since a run may name it."""
        return self.upload.keep(*self._as_file()) if self.labels else None

    def is_applied(self, options: Mapping[str, str]) -> bool:
        return Path(options.get("corrections", "")).name == (self._as_file()[0] if self.labels else "")

    def pool(self) -> list[Path]:
        """The unlabelled pictures that were uploaded, and those of the folder that was named."""
        folders = [self.upload.about / "pool", *map(Path, self._read()["folders"])]
        return [path for folder in folders if folder.is_dir() for path in picture_files(folder)]

    def add_folder(self, folder: Path) -> None:
        if not folder.is_dir() or not picture_files(folder):
            raise InputError(f"{folder} is not a folder with pictures in it")
        self._write(folders=list(dict.fromkeys([*self._read()["folders"], str(folder)])))

    def add_files(self, files: Iterable[tuple[str, IO[bytes]]]) -> None:
        """Each goes into a folder of its own content, so that two of one name do not meet."""
        read = ((PurePosixPath(name).name, file.read()) for name, file in files)
        self.upload.keep_all({f"pool/{hashlib.sha256(own).hexdigest()[:8]}/{name}": own for name, own in read})

    def _as_file(self) -> tuple[str, bytes]:
        content = as_csv([("path", "label"), *sorted(self.labels.items())])
        return f"corrections-{hashlib.sha256(content).hexdigest()[:12]}.csv", content

    def _read(self) -> dict[str, list]:
        if not (path := self.upload.about / "labels.json").exists():
            return {"log": [], "folders": []}
        check_format(document := read_json(path), FORMAT, path)
        return document

    def _write(self, **changes: list) -> None:
        self.upload.about.mkdir(exist_ok=True)
        write_json(self.upload.about / "labels.json", {**self._read(), "format": FORMAT, **changes})
