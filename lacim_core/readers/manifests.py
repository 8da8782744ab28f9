"""Tables that list pictures with their labels. Waterbirds' metadata.csv is one."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lacim_core.errors import Ambiguous, InputError, unknown
from lacim_core.readers import cells, lists
from lacim_core.readers.listing import LEFT_OUT, UNLABELLED, File, Listing, split_of
from lacim_core.readers.locator import ADDRESS, Locator
from lacim_core.readers.tables import Table, key, read_table
from lacim_core.readers.text import readable

# Each role's headings, best first.
COLUMNS = {
    "path": ("path", "file", "filename", "filepath", "img_filename", "image_path", "image", "img"),
    "label": (
        *("label", "class", "category", "target", "labels", "class_name", "label_name"),
        *("dx", "diagnosis", "finding_labels", "finding", "y"),
    ),
    "environment": ("environment", "env", "domain", "site"),
    "context": ("context", "place", "background", "scene"),
    "split": ("split", "partition"),
    "subject": ("subject", "subject_id", "patient", "patient_id", "participant_id", "lesion_id"),
    "visit": ("visit", "session", "session_id"),
}
ORIGIN = "read from"  # The heading under which a description says where its values came from. It is not read back.
ID_HEADINGS = ("image_id", "image_name", "image_index", "img_id", "file_id", "id_code", "id", "name")
_ATTRIBUTE = re.compile(r"d_?s([\W_\d].*)?", re.IGNORECASE)  # ds, d_s_age, ds1
_SPLITS, _NUMBERED = {"": "", LEFT_OUT: LEFT_OUT}, {"0": "train", "1": "validation", "2": "test"}
_WATERBIRDS = {"label": {"0": "landbird", "1": "waterbird"}, "context": {"0": "land", "1": "water"}}
_PROBED, _MOST_OFFERED = 60, 12
_MOST_OTHERS = 100  # columns with no role that are kept
_PICTURE = re.compile(f".*{lists.PICTURE_ENDING}", re.IGNORECASE)


@dataclass(frozen=True)
class Manifest:
    """A table, and the heading of each role that it has."""

    name: str
    table: Table
    roles: dict[str, str]
    beside: Path  # the folder that its names start from
    split: str = ""  # that its own name or its folder's stands for
    one_hot: tuple[str, ...] = ()  # a column for each class, in place of one of labels

    @classmethod
    def open(cls, path: Path, files: Locator, mapping: Mapping[str, str], encoding: str = "") -> "Manifest":
        """Raises `InputError` if no column names the pictures."""
        expected = [*(name for names in COLUMNS.values() for name in names), *ID_HEADINGS, *mapping.values()]
        beside = path.parent if (inside := path.is_relative_to(files.root)) else files.root
        table = lists.read_list(path, files, beside, encoding) if path.suffix.lower() == ".txt" else None
        table = table or read_table(path, expected, encoding)
        roles = {role: table.find(*([mapping[role]] if role in mapping else names)) for role, names in COLUMNS.items()}
        if key(roles["label"] or "") == "y" and "label" not in mapping and table.find("x"):
            roles["label"] = None  # a coordinate
        if not roles["split"] and "split" not in mapping:
            roles["split"] = next(
                (h for h in table.headings[:50] if h not in roles.values() and _holds_splits(table, h)), None
            )
        if "path" not in mapping:
            roles["path"] = _naming_column(table, files, beside)
        if not roles["path"]:
            found = ", ".join(table.headings[:12])[:200]
            raise InputError(f"{path} has no column named path, and none names the pictures; its headings are {found}")
        known = {
            role: heading for role, heading in roles.items() if heading and (role == "path" or heading != roles["path"])
        }
        name = readable(path.relative_to(files.root).as_posix() if inside else path.name)
        split = split_of(path.stem) or (split_of(path.parent.name) if beside != files.root else "")
        return cls(name, table, known, beside, split, () if "label" in known else _one_hot(table, known))

    @property
    def about(self) -> dict[str, object]:
        table = self.table
        return {"file": self.name, "rows": len(table.rows), "encoding": table.encoding, "headings": table.headings}

    @cached_property
    def labelled(self) -> bool:
        return bool(self.one_hot) or ("label" in self.roles and any(self.table.peek(self.roles["label"])))

    def column(self, role: str) -> list[str]:
        if role == "label" and self.one_hot:
            marks = zip(*map(self.table.column, self.one_hot), strict=True)
            return [next(name for name, mark in zip(self.one_hot, row, strict=True) if mark[0] == "1") for row in marks]
        values = self.table.column(self.roles.get(role))
        words = _WATERBIRDS.get(role, {}) if self.is_waterbirds else {}
        return [words.get(cell, cell) for cell in values]

    @property
    def is_waterbirds(self) -> bool:
        return bool(self.table.find("img_filename")) and [self.roles.get(r) for r in _WATERBIRDS] == ["y", "place"]

    @property
    def spare(self) -> list[str]:
        """The headings that have no role."""
        return [name for name in dict.fromkeys(self.table.headings) if name not in (*self.roles.values(), ORIGIN)]

    def describes_classes(self, files: Locator) -> bool:
        """Whether it gives each class its name or its example. In a list of pictures, the labels repeat."""
        if "label" not in self.roles:
            return False
        names, labels = self.table.peek(self.roles["path"]), self.table.peek(self.roles["label"])
        is_found = any(files.find(name, self.beside) for name in names[:_PROBED])
        is_short, is_one_each = len(names) < files.count / 2, len(set(labels)) > 0.9 * len(labels)
        if is_found or any(map(_names_a_picture, names)):
            return is_short and is_one_each and not self.split
        return is_one_each or (is_short and self.table.name.lower().endswith(".json"))

    def could_label(self) -> dict[str, list[str]]:
        """The columns with no role whose values repeat as classes do, and those values."""
        values = {name: sorted(set(self.table.peek(name)) - {""}) for name in self.spare}
        return {name: own for name, own in values.items() if 1 < len(own) <= max(len(self.table.rows) / 2, 2)}

    def which_label(self, mapping: Mapping[str, str], more: Mapping[str, Mapping[str, str]] = {}) -> Ambiguous:
        self.table.check_decoded()
        columns = sorted(self.could_label().items(), key=lambda pair: len(pair[1]))[:_MOST_OFFERED]
        choices = {
            f"{name}: {', '.join(values[:3])[:60]}{'…' if len(values) > 3 else ''}": {
                "columns": written({**mapping, "label": name})
            }
            for name, values in columns
        }
        found = ", ".join(self.table.headings[:12])[:200]
        lack = f"its column {self.roles['label']} is empty" if "label" in self.roles else "has no column named label"
        question = f"{self.table.name} lists the pictures, but {lack}; its headings are {found}"
        return Ambiguous(question, {**choices, **more}, {"table": "none"})


def parse_mapping(text: str, roles: Sequence[str] = tuple(COLUMNS)) -> dict[str, str]:
    """Read `role=heading,role=heading`. With no heading, the role takes no column."""
    pairs = [part.partition("=") for part in re.split(r",(?=[^,=]*=|\s*$)", text) if part.strip()]
    for role, equals, _ in pairs:
        if not equals:
            raise InputError(f"option columns: write {role.strip()[:40]!r} as ROLE=HEADING")
        if role.strip() not in roles:
            raise unknown("role in option columns", role.strip(), roles)
    return {role.strip(): heading.strip() for role, _, heading in pairs}


def written(mapping: Mapping[str, str]) -> str:
    return ",".join(map("=".join, mapping.items()))


def listing_of(manifests: Sequence[Manifest], files: Locator, needs_label: bool = True) -> Listing:
    """Several tables are the parts of one set, and each gives its split by its name."""
    first, listed, skipped, loose = manifests[0], [], {}, set()
    attributes = tuple(heading for heading in first.table.headings if _ATTRIBUTE.fullmatch(heading))
    claims = defaultdict(set)
    for manifest in manifests:
        table, columns = manifest.table, {role: manifest.column(role) for role in COLUMNS}
        values = {heading: cells.numbers(table, table.find(heading)) for heading in attributes}
        used = {*manifest.roles.values(), *manifest.one_hot, ORIGIN}
        spare = [(heading, place) for place, heading in enumerate(table.headings) if heading not in used]
        rest = dict(spare[:_MOST_OTHERS])
        has_environments, commonest = any(columns["environment"]), Counter(columns["split"]).most_common(1)
        # 0, 1 and 2 are Waterbirds' codes. Elsewhere 1 may as well mean training.
        codes = _SPLITS | (_NUMBERED if manifest.is_waterbirds or (commonest and commonest[0][0] == "0") else {})
        if (
            manifest.split == "test"
            and len(set(columns["label"])) == 1
            and columns["label"][0] not in first.column("label")
        ):
            columns["label"] = [""] * len(table.rows)  # a placeholder, such as -1
        for index, line in enumerate(table.lines):
            row: dict[str, Any] = {role: column[index] for role, column in columns.items()}
            where = f"{manifest.name}, line {line}"
            name, said = row.pop("path").replace("\\", "/"), row.pop("split")
            if (split := codes.get(said.casefold(), split_of(said) or None)) is None:
                raise InputError(
                    f"{table.name}, line {line}: the split {said[:40]!r} is not train, validation or test; mend it, "
                    "or set columns=split= to ignore that column"
                )
            split = split or (manifest.split if len(manifests) > 1 else "")
            exact = files.exactly(name, manifest.beside)
            found = [exact] if exact else files.find(name, manifest.beside, split or manifest.split)
            if len(found) != 1:
                skipped[where] = _why_not_found(name, found, files)
                continue
            name = name if exact and manifest.beside == files.root else files.shown(found[0])
            if split == LEFT_OUT or (needs_label and not row["label"]):
                skipped[name] = f"{where} leaves it out" if split == LEFT_OUT else UNLABELLED
            elif has_environments and not row["environment"]:
                skipped[name] = f"it has no environment in {where}"
            else:
                others = {heading: table.rows[index][place] for heading, place in rest.items()}
                ds = {heading: own[index] for heading, own in values.items() if not math.isnan(own[index])}
                listed.append(File(found[0], name, split=split, attributes=ds, others=others, row=where, **row))
                claims[found[0]].add(columns["path"][index])
                loose |= set() if exact else {where}
    # Two different names that were both taken for one file cannot both be right.
    doubtful = {file.row for file in listed if file.row in loose and len(claims[file.path]) > 1}
    skipped |= dict.fromkeys(sorted(doubtful), "its file is not there, and the nearest belongs to another row")
    origins = {role: f"column {heading}" for role, heading in first.roles.items() if role != "path"}
    origins |= {"label": f"columns {', '.join(first.one_hot[:6])}"} if first.one_hot else {}
    origins |= {"split": "the table's name"} if len(manifests) > 1 and "split" not in origins else {}
    about = tuple(manifest.about for manifest in manifests)
    layout = "Waterbirds" if first.is_waterbirds else "manifest"
    kept = [file for file in listed if file.row not in doubtful]
    return Listing(layout, kept, attributes, skipped, origins, first.roles, about, notes=_rivals(first))


def _why_not_found(name: str, found: list[Path], files: Locator) -> str:
    if found:
        return f"{name[:200]} could be any of {len(found)} files, such as {files.shown(found[0])}"
    return f"{name[:200]} is not {'among the files given' if files.within else 'there'}" if name else "it has no path"


def _rivals(manifest: Manifest) -> tuple[str, ...]:
    label = manifest.roles.get("label")
    others = [name for wanted in COLUMNS["label"][:-1] if (name := manifest.table.find(wanted)) not in (None, label)]
    notes = [f"The label is the column {label}; {name} could be one too (columns=label={name})." for name in others]
    return tuple(notes)


def _naming_column(table: Table, files: Locator, beside: Path) -> str | None:
    """The column of a known heading that names files, or else the one whose cells turn out to."""

    def share(heading: str) -> float:
        sample = [cell for cell in table.peek(heading)[:: len(table.rows) // _PROBED + 1] if cell]
        found = sum(bool(files.find(cell.replace("\\", "/"), beside)) for cell in sample)
        return found / len(sample) if sample else 0

    named = table.find(*COLUMNS["path"])
    if named and (share(named) or table.headings.index(named) in table.undecoded):
        return named
    if heading := next((name for name in table.headings[:8] if "." in name and files.find(name, beside)), None):
        raise InputError(f"{table.name} begins with {heading[:80]}: add a first row of headings, such as path,label")
    ids = [heading for name in ID_HEADINGS if (heading := table.find(name))]
    distinct = [h for h in table.headings[:50] if len(set(own := table.peek(h))) > len(own) / 2 and h not in ids]
    # Under an unknown heading, 0, 1, 2… may as well count the rows as name 0.png, 1.png and 2.png.
    telling = [heading for heading in distinct if not all(map(_is_number, table.peek(heading)))]
    # Beside a column of pictures' names, even of names that are not found, numbers are more likely the rows' own.
    rival = next((h for h in (named, *telling) if h and any(map(_names_a_picture, table.peek(h)[:_PROBED]))), None)
    for heading in (*telling, *ids):
        # A list of classes has numbers as its ids too, but few rows.
        numbered = all(map(_is_number, table.peek(heading)))
        least = 0.01 if heading in ids and not numbered else 0.5
        if share(heading) >= least and (not numbered or len(table.rows) > files.count / 3):
            if numbered and rival:
                raise Ambiguous(
                    f"{table.name}: the names in its column {rival}, such as {table.peek(rival)[0][:80]}, are not "
                    f"those of the files, and the numbers in {heading} may only count its rows",
                    {f"{heading} holds the files' names": {"columns": f"path={heading}"}},
                    {"columns": f"path={heading}"},
                )
            return heading
    if numbers := [heading for heading in distinct if len(table.rows) > files.count / 3 and share(heading) >= 0.9]:
        choices = {f"{heading} holds the files' names": {"columns": f"path={heading}"} for heading in numbers}
        raise Ambiguous(f"{table.name} has no column named path", choices, {"table": "none"})
    return named


def _names_a_picture(cell: str) -> bool:
    return bool(_PICTURE.fullmatch(cell) or ADDRESS.fullmatch(cell))


def _is_number(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal()


def _holds_splits(table: Table, heading: str) -> bool:
    values = set(table.peek(heading))
    return len(values) <= 6 and all(map(split_of, values)) and len(set(map(split_of, values))) > 1


def _one_hot(table: Table, roles: Mapping[str, str]) -> tuple[str, ...]:
    spare = [heading for heading in table.headings if heading not in roles.values()]
    if len(spare) < 2 or len(set(spare)) < len(spare):
        return ()
    if not all(set(table.peek(name)) <= {"0", "1", "0.0", "1.0"} for name in spare):
        return ()
    if any(sum(mark[0] == "1" for mark in row) != 1 for row in zip(*map(table.peek, spare), strict=True)):
        return ()
    table.check_decoded()  # Its headings are the classes.
    return tuple(spare)
