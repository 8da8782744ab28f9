"""Describe a set of pictures from its folders and the tables among them. What is unclear is asked, never guessed."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from lacim_core.errors import Ambiguous, InputError, unknown
from lacim_core.readers import archives, levels, lists, records, tables
from lacim_core.readers.folders import files_under, is_litter, may_be_picture
from lacim_core.readers.listing import (
    MASK,
    PREDICTION_HEADINGS,
    SCORE_HEADINGS,
    UNLABELLED,
    Item,
    Listing,
    folded,
    split_of,
)
from lacim_core.readers.locator import Locator
from lacim_core.readers.manifests import Manifest, listing_of, parse_mapping
from lacim_core.readers.text import UnknownEncoding, check_encoding, readable
from lacim_core.system.paths import uploads_folder

LAYOUTS = (
    "environment/class",
    "class/context",
    "context/class",
    "class",
    "split/class",
    "split/context/class",
    "split/environment/class",
    "group/class/context",
)
NO_TABLE = "none"
_MOST_TABLES = 30
_EXAMPLE = re.compile(r"submission", re.IGNORECASE)


def list_pictures(
    path: Path, layout: str = "auto", *, columns: str = "", table: str = "", manifest: str = "", encoding: str = ""
) -> Listing:
    """`path` is a folder, a zip file or a manifest. The rest are the options of the images dataset."""
    check_encoding(encoding)
    folder, mapping = Folder(path, encoding), parse_mapping(columns)
    if layout != "auto":
        levels.check(layout)
    found, ignored = folder.manifests(manifest or table, bool(manifest), mapping, encoding)
    every = found
    if layout != "auto" and not (table or manifest or mapping or folder.given) and "label" in levels.origins(layout):
        ignored |= {each.name: "the layout was given" for each in found}
        found = []
    try:
        if not (table or manifest or folder.given or "label" in mapping):
            ignored |= {each.name: "its labels repeat its predictions" for each in found if _is_answers(folder, each)}
            found = [each for each in found if each.name not in ignored]
        listing = _from_tables(folder, found, ignored, layout, mapping) or folder.by_levels(layout)
        for role in ("split", "subject"):
            if role not in listing.origins and mapping.get(role) != "":
                listing = _with_lists(listing, folder, role, every, ignored)
    except Ambiguous as error:
        if not ignored or found:
            raise
        why = "; ".join(f"{name} was ignored, since {why}" for name, why in list(ignored.items())[:3])
        raise Ambiguous(f"{error.question} ({why})", error.choices, error.earlier) from None
    return replace(listing, items=_one_spelling(listing.items), ignored=ignored)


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
    def files(self) -> list[Path]:
        return list(files_under(self.top))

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
        for file in self.files:
            below = 1 if file.suffix.lower() == ".txt" and not lists.role_of(file) else 3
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
                if file.suffix.lower() != ".txt":
                    ignored[name] = re.sub(rf"^{re.escape(str(file))},?", "it", str(error))
        if questions and not any(each.labelled for each in found):
            if isinstance(questions[0], UnknownEncoding):
                raise questions[0]
            raise Ambiguous(
                questions[0].question, {**questions[0].choices, "ignore it": {"table": NO_TABLE}}, {"table": NO_TABLE}
            )
        return found, ignored

    def by_levels(self, layout: str) -> Listing:
        if not self.pictures:
            raise InputError(f"{self.path} holds no pictures")
        layout = levels.guess(self.root, list(self.pictures)) if layout == "auto" else layout
        if "label" not in (origins := levels.origins(layout)):
            raise InputError(f"option layout: {layout} has no class, and no table gives one")
        items, skipped = [], {"/".join(place): MASK for place in sorted(self.masks)}
        no_class = levels.not_classes(self.pictures, layout)
        for place, file in self.pictures.items():
            if isinstance(values := levels.read_place(place, layout, no_class), str):
                skipped["/".join(place)] = values
            else:
                items.append(Item(file, "/".join(place), **values))  # type: ignore[arg-type]
        like_splits = sorted(filter(split_of, {item.label for item in items}))
        notes = tuple(f"The folder {name} is read as a class, and not as a split." for name in like_splits)
        return Listing(self.root, layout, items, skipped=skipped, origins=origins, notes=notes)

    @cached_property
    def by_classes(self) -> Listing | None:
        """As its folders alone would be read, if they give two classes or more."""
        try:
            listing = None if self.given else self.by_levels("auto")
        except InputError:
            return None
        return listing if listing and len({item.label for item in listing.items}) > 1 else None

    def place_of(self, file: Path) -> levels.Place | None:
        return self._by_file.get(file)

    @cached_property
    def _by_file(self) -> dict[Path, levels.Place]:
        real = self.root.resolve()
        found = {real / file.relative_to(self.root): place for place, file in self.pictures.items()}
        return found | {file: place for place, file in self.pictures.items()}


def _is_answers(folder: Folder, table: Manifest) -> bool:
    """A classifier's answers often lie among its pictures, under a heading such as `label`. They must not replace the
    classes that the folders give."""
    said = table.table.find(*PREDICTION_HEADINGS)
    scored = any(re.split(r"[\W_]", heading.casefold())[0] in SCORE_HEADINGS for heading in table.table.headings)
    if not table.labelled or not (said or scored) or not folder.by_classes:
        return False
    if said and table.table.peek(said) == table.column("label") and len(table.roles) == 2:
        return True
    labels = {folder.place_of(item.path): folded(item.label) for item in folder.by_classes.items}
    pairs = {(labels.get(folder.place_of(i.path)), folded(i.label)) for i in listing_of([table], folder.locator).items}
    if {label for _, label in pairs} & set(labels.values()) and any(own not in (None, label) for own, label in pairs):
        raise Ambiguous(
            f"{table.table.name} seems to hold a classifier's answers, and some of its labels are not their folders'",
            {"the folders are right": {"table": NO_TABLE}, "the table is right": {"table": table.name}},
            {"table": table.name},
        )
    return False


def _with_lists(listing: Listing, folder: Folder, role: str, found: list[Manifest], ignored: dict[str, str]) -> Listing:
    """Add the splits, or the subjects, that are listed apart from the labels. It takes those lists out of `ignored`."""

    def yields(name: str) -> bool:
        return "trainval" in tables.key(Path(name).stem)  # Its pictures are in train.txt or val.txt too.

    used = [each for each in found if not each.labelled and (role in each.roles or (role == "split" and each.split))]
    used = sorted((each for each in used if each.name in ignored), key=lambda each: not yields(each.name))
    values: dict[levels.Place | None, tuple[str, str]] = {}
    for each in used:
        for item in listing_of([each], folder.locator, needs_label=False).items:
            value, place = getattr(item, role) or (each.split if role == "split" else ""), folder.place_of(item.path)
            earlier, source = values.get(place, (value, ""))
            if place and earlier != value and not yields(source):
                alone = {"table": str(listing.tables[0]["file"]) if listing.tables else NO_TABLE}
                question = f"{source} and {each.name} give {item.name} different {role}s: keep one set of lists"
                raise Ambiguous(f"{folder.path}: {question}", {"use none of them": alone}, alone)
            values[place] = value, each.name
    given = [values.get(folder.place_of(item.path) or (), ("",))[0] for item in listing.items] if values else []
    if len(set(given)) < 2:
        return listing
    items = [replace(item, **{role: value}) for item, value in zip(listing.items, given, strict=True)]  # type: ignore[arg-type]
    origins = listing.origins | {role: ", ".join(each.name for each in used)}
    about = [each.about for each in used if ignored.pop(each.name)]
    return replace(listing, items=items, origins=origins, tables=(*listing.tables, *about))


def _from_tables(
    folder: Folder, found: list[Manifest], ignored: dict[str, str], layout: str, mapping: Mapping[str, str]
) -> Listing | None:
    """None if the folders are to be read instead. It adds to `ignored`."""
    for heading in filter(None, mapping.values()):
        if not any(each.table.find(heading) for each in found):
            for each in found:
                each.table.check_decoded()
            if not found:
                raise InputError(f"option columns: no table in {folder.path} names its pictures, so none has {heading}")
            raise unknown("heading in option columns", heading, [h for each in found for h in each.table.headings][:40])
    if not found:
        return None
    by_folder = layout != "auto" and "label" in levels.origins(layout) and not folder.given
    used = [each for each in found if each.labelled or by_folder]
    if not used:
        largest = max(found, key=lambda each: (len(each.table.rows), len(each.could_label())))
        if folder.by_classes is None and all(each.table.headings == ("path",) for each in found):
            folder.by_levels("auto")  # Mere lists of names cannot settle what the folders leave open.
        _ask_unless_folders_do(folder, largest, mapping)
        if len(largest.roles) > 1 and len(largest.table.rows) >= len(folder.pictures):  # It has subjects, or the like.
            return _from_tables(folder, [largest], ignored, levels.guess(folder.root, list(folder.pictures)), mapping)
        ignored |= {each.name: "it has no column of labels" for each in found}
        return None
    used = _parts(folder, used)
    ignored |= {
        e.name: "another table is used" if e.labelled else "it has no labels"
        for e in found
        if e.name not in {u.name for u in used}
    }
    listing = listing_of(used, folder.locator, needs_label=not by_folder)
    return listing if folder.given else _with_folders(listing, folder, layout)


def _ask_unless_folders_do(folder: Folder, manifest: Manifest, mapping: Mapping[str, str]) -> None:
    """For a table with no known column of labels. The folders do if it has no rival to them, or repeats them."""
    if (by_folder := folder.by_classes) is None:
        raise manifest.which_label(mapping)
    if not (columns := manifest.could_label()) or manifest.table.find(*PREDICTION_HEADINGS):
        return
    labels = {folder.place_of(item.path): item.label.casefold() for item in by_folder.items}
    listed = listing_of([manifest], folder.locator, needs_label=False).items
    for place, (name, _) in enumerate(listed[0].others if listed else ()):
        if name in columns and all(
            labels.get(folder.place_of(i.path)) == i.others[place][1].casefold() for i in listed
        ):
            return
    classes = ", ".join(sorted({item.label for item in by_folder.items})[:3])
    both = {"layout": by_folder.layout, "table": manifest.name}
    raise manifest.which_label(mapping, {f"the folders are the classes: {classes}": both})


def _parts(folder: Folder, found: list[Manifest]) -> list[Manifest]:
    """The one table, or those that each hold one split."""
    if len(found) == 1:
        return found
    if named := [each for each in found if each.name.rpartition(".")[0].lower() in ("manifest", "metadata")]:
        return named[:1]
    if len({each.split for each in found} - {""}) == len(found):
        return sorted(found, key=lambda each: each.split != "train")
    choices = {f"{each.name}, of {len(each.table.rows):,} rows": {"table": each.name} for each in found}
    top = [each.name for each in found if "/" not in each.name]
    raise Ambiguous(f"{folder.path} holds several manifests", choices, {"table": top[0] if top else NO_TABLE})


def _with_folders(listing: Listing, folder: Folder, layout: str) -> Listing:
    """Add what the folders say and the table does not, and name the pictures that the table leaves out."""
    places = [folder.place_of(item.path) for item in listing.items]
    if layout == "auto":
        known = [place for place in places if place]
        roles = levels.evident(known) if len(known) == len(places) > 0 else []
        splits = {split_of(place[roles.index("split")]) for place in known} if "split" in roles else set()
        taken = {"subject", "visit", *(["split"] if len(splits) > 1 else [])} - listing.origins.keys()
        layout = "/".join(role if role in taken else "ignore" for role in roles)
    items, skipped, no_class = [], dict(listing.skipped), levels.not_classes(folder.pictures, layout)
    for item, place in zip(listing.items, places, strict=True):
        values = levels.read_place(place, layout, no_class) if place and levels.origins(layout) else {}
        if isinstance(values, str) or not (item := replace(item, **values)).label:  # type: ignore[arg-type]
            skipped[item.name] = values if isinstance(values, str) else UNLABELLED
        else:
            items.append(item)
    listed, prefix = set(places), folder.root.relative_to(folder.top).parts
    rest = {place: UNLABELLED for place in folder.pictures if place not in listed}
    rest |= dict.fromkeys(sorted(folder.masks), MASK)
    shown = {item.name for item in items}
    skipped = {name: why for place, why in rest.items() if (name := "/".join((*prefix, *place))) not in shown} | skipped
    return replace(listing, items=items, skipped=skipped, origins=listing.origins | levels.origins(layout))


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


def _one_spelling(items: list[Item]) -> list[Item]:
    """Labels that are spelt alike are one class, under the commonest spelling that has no stray stop."""
    labels = [label for label, _ in Counter(item.label for item in items).most_common()]
    labels.sort(key=lambda label: label.endswith(tuple(".,;:")))
    best = {folded(label): label for label in reversed(labels)}
    spelling = {label: best[folded(label)] for label in labels}
    return [item if (own := spelling[item.label]) == item.label else replace(item, label=own) for item in items]
