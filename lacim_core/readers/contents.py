"""What a set's folder holds: its pictures, its tables, and what its folders alone would say."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from lacim_core.errors import Ambiguous, InputError, unknown
from lacim_core.readers import archives, levels, lists, records, tables
from lacim_core.readers.folders import files_under, is_litter, may_be_picture
from lacim_core.readers.listing import MASK, File, Listing, split_of
from lacim_core.readers.locator import Locator
from lacim_core.readers.manifests import Manifest
from lacim_core.readers.text import UnknownEncoding, readable
from lacim_core.system.paths import uploads_folder

NO_TABLE = "none"
_MOST_TABLES = 30
_OF_LISTS = re.compile(r"anno|label|meta|list|eval|attr", re.IGNORECASE)  # a folder's name
_EXAMPLE = re.compile(r"submission", re.IGNORECASE)


class Folder:
    """The files of a set. A manifest that names its pictures exactly never has its folder searched."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        self.path, within = path, _upload_of(path)
        if archives.is_zip(path):
            path = within = archives.unpacked(path, encoding)
        self.given = path if path.is_file() else None
        self.top = path.parent if self.given else path
        self.locator = Locator(self.top, lambda: list(self.pictures.values()), within)

    @cached_property
    def root(self) -> Path:
        """Where its levels begin."""
        return self.top if self.given else _unwrapped(self.top)

    @cached_property
    def _walked(self) -> tuple[list[Path], dict[Path, str]]:
        absent: dict[Path, str] = {}
        return list(files_under(self.top, absent)), absent

    @property
    def files(self) -> list[Path]:
        return self._walked[0]

    @property
    def absent(self) -> dict[str, str]:
        """Why, for each file that has only a stand-in here."""
        return {self.locator.shown(path): why for path, why in self._walked[1].items()}

    @cached_property
    def _places(self) -> dict[levels.Place, Path]:
        inside = (file for file in self.files if may_be_picture(file) and file.is_relative_to(self.root))
        return {tuple(map(readable, file.relative_to(self.root).parts)): file for file in inside}

    @cached_property
    def masks(self) -> set[levels.Place]:
        return levels.masks_among(list(self._places))

    @cached_property
    def pictures(self) -> dict[levels.Place, Path]:
        return {place: file for place, file in self._places.items() if place not in self.masks}

    @cached_property
    def tables(self) -> dict[str, Path]:
        """Those near the top. One for each picture is a sidecar, and no manifest."""
        depth, kinds = len(self.root.parts), defaultdict(list)
        stems = {file.stem for file in self._places.values()}
        for file in self.files:
            is_list = lists.role_of(file) or (file.stem not in stems and _OF_LISTS.search(file.parent.name))
            below = 1 if file.suffix.lower() == ".txt" and not is_list else 3
            if len(file.parts) <= depth + below and not file.name.startswith("~$"):
                kinds[file.suffix.lower(), len(file.parts)].append(file)
        near = (own for (kind, _), own in kinds.items() if kind in tables.SUFFIXES + records.SUFFIXES)
        found = sorted(file for own in near if len(own) <= _MOST_TABLES for file in own)
        return {readable(file.relative_to(self.top).as_posix()): file for file in found}

    def manifests(
        self, chosen: str, outside: bool, mapping: Mapping[str, str], encoding: str
    ) -> tuple[list[Manifest], dict[str, str]]:
        """The tables that name pictures, and why each other one is ignored."""
        if outside or self.given:
            return [Manifest.open(Path(chosen) if outside else self.path, self.locator, mapping, encoding)], {}
        if chosen:
            if chosen != NO_TABLE and chosen not in self.tables:
                raise unknown("table", chosen, [*self.tables, NO_TABLE])
            found = [] if chosen == NO_TABLE else [Manifest.open(self.tables[chosen], self.locator, mapping, encoding)]
            return found, {name: f"table={chosen} was chosen" for name in self.tables if name != chosen}
        found, ignored, questions = [], {}, []
        for name, file in self.tables.items():
            try:
                if _EXAMPLE.search(file.name):
                    raise InputError("it is a competition's example of answers")
                found.append(Manifest.open(file, self.locator, mapping, encoding))
            except Ambiguous as error:
                questions.append(error)
                ignored[name] = re.sub(rf"^{re.escape(str(file))}[,:]?", "it", error.question)
            except InputError as error:
                if file.stem.lower() == "manifest" and file.suffix.lower() in tables.SUFFIXES:
                    raise
                if file.suffix.lower() != ".txt" or "the limit" in str(error):  # Most are notes, and no lists.
                    ignored[name] = re.sub(rf"^{re.escape(str(file))},?", "it", str(error))
        of_classes = [each for each in found if each.describes_classes(self.locator)]
        if of_classes and (len(of_classes) < len(found) or questions or self.by_classes):
            ignored |= {each.name: "it lists classes or settings, and not the pictures" for each in of_classes}
            found = [each for each in found if each.name not in ignored]
        if questions and not any(each.labelled for each in found):
            if isinstance(questions[0], UnknownEncoding):
                raise questions[0]
            raise Ambiguous(
                questions[0].question, {**questions[0].choices, "ignore it": {"table": NO_TABLE}}, {"table": NO_TABLE}
            )
        return found, ignored

    def by_levels(self, layout: str, among: Collection[levels.Place] | None = None) -> Listing:
        pictures = self.pictures if among is None else {place: self.pictures[place] for place in among}
        if not pictures:
            raise InputError(f"{self.path} holds no pictures")
        layout = levels.guess(self.root, list(pictures)) if layout == "auto" else layout
        if "label" not in (origins := levels.origins(layout)):
            raise InputError(f"option layout: {layout} has no class, and no table gives one")
        files, skipped = [], {"/".join(place): MASK for place in sorted(self.masks)}
        no_class = levels.not_classes(pictures, layout)
        for place, path in pictures.items():
            if isinstance(values := levels.read_place(place, layout, no_class), str):
                skipped["/".join(place)] = values
            else:
                files.append(File(path, "/".join(place), **values))  # type: ignore[arg-type]
        like_splits = sorted(filter(split_of, {file.label for file in files}))
        notes = tuple(f"The folder {name} is read as a class, and not as a split." for name in like_splits)
        return Listing(layout, files, skipped=skipped, origins=origins, notes=notes)

    @cached_property
    def by_classes(self) -> Listing | None:
        return self.classes_among(None)

    def classes_among(self, places: Collection[levels.Place] | None) -> Listing | None:
        """As their folders alone would be read, if they give two classes or more."""
        try:
            listing = None if self.given else self.by_levels("auto", places)
        except InputError:
            return None
        return listing if listing and len(set(listing.column("label"))) > 1 else None

    def name_of(self, place: levels.Place) -> str:
        """From the top, as a table there would name it."""
        return "/".join((*self.root.parts[len(self.top.parts) :], *place))

    def place_of(self, file: Path) -> levels.Place | None:
        return self._by_file.get(file)

    @cached_property
    def _by_file(self) -> dict[Path, levels.Place]:
        real = self.root.resolve()
        found = {real / file.relative_to(self.root): place for place, file in self.pictures.items()}
        return found | {file: place for place, file in self.pictures.items()}


def _upload_of(path: Path) -> Path | None:
    """The upload that `path` lies in. Its manifest must not reach the server's other files."""
    resolved, uploads = path.resolve(), uploads_folder()
    return uploads.joinpath(*resolved.relative_to(uploads).parts[:2]) if resolved.is_relative_to(uploads) else None


def _unwrapped(folder: Path) -> Path:
    """Pass through folders that hold only one other, as a zip file's top level often does."""
    try:
        children = [child for child in folder.iterdir() if not is_litter(child.name)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from error
    folders = [child for child in children if child.is_dir()]
    loose = sum(child.is_file() and may_be_picture(child) for child in children)
    if len(folders) == 1 and not folders[0].is_symlink() and loose < 3:
        return _unwrapped(folders[0]) if any(inner.is_dir() for inner in folders[0].iterdir()) else folder
    return folder
