"""Sets that have class folders for one split and a table for another, as Tiny ImageNet and GTSRB do."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lacim_core.errors import Ambiguous
from lacim_core.readers.contents import NO_TABLE, Folder
from lacim_core.readers.listing import PREDICTION_HEADINGS, File, Listing, folded, split_among
from lacim_core.readers.manifests import Manifest, listing_of


def with_label_column(table: Manifest, folder: Folder) -> Manifest:
    """A table under unknown headings has its labels in the column that names the other pictures' folders."""
    if table.labelled or table.table.find(*PREDICTION_HEADINGS) or len(table.table.rows) >= len(folder.pictures):
        return table
    rest = _in_class_folders(folder, listing_of([table], folder.locator, needs_label=False).files, table.split)
    if rest is None:
        return table
    classes = {_plain(file.label) for file in rest.files}
    columns = {name: set(table.table.peek(name)) - {""} for name in table.spare}
    fitting = [name for name, values in columns.items() if len(values) > 1 and classes.issuperset(map(_plain, values))]
    # A box's corner can be as small a number as a class's.
    named = [name for name in fitting if re.search("class|label|categ|target", name, re.IGNORECASE)]
    if len(fitting := named or fitting) > 1:
        choices = {f"{name} holds its labels": {"columns": f"label={name}"} for name in fitting}
        raise Ambiguous(f"{table.table.name} has several columns that name the classes", choices, {"table": NO_TABLE})
    labelled = replace(table, roles=table.roles | {"label": fitting[0]}) if fitting else table
    return table if labelled.describes_classes(folder.locator) else labelled


def with_class_folders(listing: Listing, folder: Folder, tables: Sequence[Manifest], chosen: bool) -> Listing:
    """Add the pictures that the tables leave out, if they lie in class folders. `chosen` says that the user named
    the table, which then stands alone where its labels are not the folders'."""
    own_split = tables[0].split if len(tables) == 1 else ""
    rest = _in_class_folders(folder, listing.files, own_split)
    if rest is None:
        return listing
    spelling = {_plain(file.label): file.label for file in rest.files}
    listed = [
        replace(
            file,
            label=spelling.get(_plain(file.label), file.label),
            split=file.split or split_among((folder.place_of(file.path) or ())[:-1]) or own_split,
        )
        for file in listing.files
    ]
    if not any(_plain(file.label) in spelling for file in listed):
        if chosen or any(file.split not in ("validation", "test") for file in listed):
            return listing
        name, classes = tables[0].name, ", ".join(sorted(spelling.values())[:3])
        raise Ambiguous(
            f"{folder.path}: the labels in {name}, such as {listed[0].label}, are not those of the class folders "
            f"({classes}). Write the folders' names in it to use both",
            {"use the folders alone": {"table": NO_TABLE}, "use the table alone": {"table": name}},
            {"table": name},
        )
    added = [replace(file, name=folder.name_of(tuple(file.name.split("/")))) for file in rest.files]
    names = {file.name for file in added}
    origins = {"split": "the folders"} | rest.origins | listing.origins
    origins["label"] = f"{rest.origins['label']}, or {listing.origins['label']}"
    skipped = {name: why for name, why in listing.skipped.items() if name not in names}
    return replace(listing, files=[*added, *listed], origins=origins, skipped=skipped)


def _in_class_folders(folder: Folder, listed: Sequence[File], split: str) -> Listing | None:
    """The pictures of the splits that `listed` leaves alone. A table that lists part of a split means just that."""
    places = set(filter(None, (folder.place_of(file.path) for file in listed)))
    homes = {place[:-1] for place in places}
    taken = set(map(split_among, homes)) - {""}
    others = [place for place in folder.pictures if place[:-1] not in homes and split_among(place[:-1]) not in taken]
    rest = folder.classes_among(others) if places and others else None
    if rest is None:
        return None
    # Without a split on either side, other folders are as likely to hold what was set aside.
    is_held_out = {split, *taken} & {"validation", "test"} and not any(file.split == "train" for file in listed)
    return rest if is_held_out or "split" in rest.origins else None


def _plain(label: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", folded(label))
