"""Describe a set of pictures from its folders and the tables among them. What is unclear is asked, never guessed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lacim_core.errors import Ambiguous, InputError, unknown
from lacim_core.readers import labels, levels, mixed, tables
from lacim_core.readers.contents import NO_TABLE, Folder
from lacim_core.readers.folders import absence
from lacim_core.readers.listing import MASK, PREDICTION_HEADINGS, SCORE_HEADINGS, UNLABELLED, Listing, folded, split_of
from lacim_core.readers.manifests import Manifest, listing_of, parse_mapping
from lacim_core.readers.text import check_encoding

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


def list_pictures(
    path: Path,
    layout: str = "auto",
    *,
    columns: str = "",
    table: str = "",
    manifest: str = "",
    encoding: str = "",
    several_labels: str = labels.LEAVE_OUT,
) -> Listing:
    """`path` is a folder, a zip file or a manifest. The rest are the options of the images dataset."""
    check_encoding(encoding)
    folder = Folder(path, encoding)
    try:
        listing = _listed(folder, layout, parse_mapping(columns), table, manifest, encoding)
    except InputError as error:
        if folder.given or isinstance(error, Ambiguous) or not folder.absent:
            raise
        raise InputError(f"{error}. {absence(folder.absent)}") from error
    if (not folder.given or listing.skipped) and folder.absent:
        skipped = listing.skipped if folder.given else listing.skipped | folder.absent
        listing = replace(listing, skipped=skipped, notes=(*listing.notes, absence(folder.absent)))
    listing = labels.one_for_each(listing, several_labels, folder.top)
    return replace(listing, files=labels.in_one_spelling(listing.files))


def _listed(
    folder: Folder, layout: str, mapping: Mapping[str, str], table: str, manifest: str, encoding: str
) -> Listing:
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
        may_mix = layout == "auto" and not (manifest or folder.given)
        if may_mix and "label" not in mapping and not any(each.labelled for each in found):
            found = [mixed.with_label_column(each, folder) for each in found]
        listing = _from_tables(folder, found, ignored, layout, mapping)
        if listing and may_mix:
            used = [each for each in found if each.name not in ignored]
            listing = mixed.with_class_folders(listing, folder, used, chosen=bool(table))
        listing = listing or folder.by_levels(layout)
        for role in ("split", "subject"):
            if role not in listing.origins and mapping.get(role) != "":
                listing = _with_lists(listing, folder, role, every, ignored)
    except Ambiguous as error:
        if not ignored or found:
            raise
        why = "; ".join(f"{name} was ignored, since {why}" for name, why in list(ignored.items())[:3])
        raise Ambiguous(f"{error.question} ({why})", error.choices, error.earlier) from None
    return replace(listing, ignored=ignored)


def _is_answers(folder: Folder, table: Manifest) -> bool:
    """A classifier's answers often lie among its pictures, under a heading such as `label`. They must not replace the
    classes that the folders give."""
    said = table.table.find(*PREDICTION_HEADINGS)
    scored = any(re.split(r"[\W_]", heading.casefold())[0] in SCORE_HEADINGS for heading in table.table.headings)
    if not table.labelled or not (said or scored) or not folder.by_classes:
        return False
    if said and table.table.peek(said) == table.column("label") and len(table.roles) == 2:
        return True
    classes = {folder.place_of(file.path): folded(file.label) for file in folder.by_classes.files}
    pairs = {(classes.get(folder.place_of(i.path)), folded(i.label)) for i in listing_of([table], folder.locator).files}
    if {label for _, label in pairs} & set(classes.values()) and any(own not in (None, label) for own, label in pairs):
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
        for file in listing_of([each], folder.locator, needs_label=False).files:
            value, place = getattr(file, role) or (each.split if role == "split" else ""), folder.place_of(file.path)
            earlier, source = values.get(place, (value, ""))
            if place and earlier != value and not yields(source):
                alone = {"table": str(listing.tables[0]["file"]) if listing.tables else NO_TABLE}
                question = f"{source} and {each.name} give {file.name} different {role}s: keep one set of lists"
                raise Ambiguous(f"{folder.path}: {question}", {"use none of them": alone}, alone)
            values[place] = value, each.name
    given = [values.get(folder.place_of(file.path) or (), ("",))[0] for file in listing.files] if values else []
    if len(set(given)) < 2:
        return listing
    files = [replace(file, **{role: value}) for file, value in zip(listing.files, given, strict=True)]  # type: ignore[arg-type]
    origins = listing.origins | {role: ", ".join(each.name for each in used)}
    about = [each.about for each in used if ignored.pop(each.name)]
    return replace(listing, files=files, origins=origins, tables=(*listing.tables, *about))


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
    classes = {folder.place_of(file.path): file.label.casefold() for file in by_folder.files}
    listed = listing_of([manifest], folder.locator, needs_label=False).files
    by_place = [classes.get(folder.place_of(file.path)) for file in listed]
    for name in columns.keys() & (listed[0].others if listed else ()):
        if by_place == [file.others[name].casefold() for file in listed]:
            return
    some = ", ".join(sorted(set(by_folder.column("label")))[:3])
    both = {"layout": by_folder.layout, "table": manifest.name}
    raise manifest.which_label(mapping, {f"the folders are the classes: {some}": both})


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
    places = [folder.place_of(file.path) for file in listing.files]
    if layout == "auto":
        known = [place for place in places if place]
        roles = levels.evident(known) if len(known) == len(places) > 0 else []
        splits = {split_of(place[roles.index("split")]) for place in known} if "split" in roles else set()
        taken = {"subject", "visit", *(["split"] if len(splits) > 1 else [])} - listing.origins.keys()
        layout = "/".join(role if role in taken else "ignore" for role in roles)
    files, skipped, no_class = [], dict(listing.skipped), levels.not_classes(folder.pictures, layout)
    for file, place in zip(listing.files, places, strict=True):
        values = levels.read_place(place, layout, no_class) if place and levels.origins(layout) else {}
        if isinstance(values, str) or not (file := replace(file, **values)).label:  # type: ignore[arg-type]
            skipped[file.name] = values if isinstance(values, str) else UNLABELLED
        else:
            files.append(file)
    listed = set(places)
    rest = {place: UNLABELLED for place in folder.pictures if place not in listed}
    rest |= dict.fromkeys(sorted(folder.masks), MASK)
    shown = {file.name for file in files}
    skipped = {name: why for place, why in rest.items() if (name := folder.name_of(place)) not in shown} | skipped
    return replace(listing, files=files, skipped=skipped, origins=listing.origins | levels.origins(layout))
