"""Pictures of one source, which must not lie on both sides of a split. Names, headers and likeness show them."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from lacim_core.data.splits import connected, linked
from lacim_core.domains.photos import copies, names
from lacim_core.domains.photos.library import Library
from lacim_core.readers import tables
from lacim_core.readers.cells import is_blank

_FEW = 8  # pictures; a group of no more is not too large for any class but one that it fills
_FEWEST_GROUPS = 4  # that a guess must leave a class, for the three splits to share
_OF_A_SOURCE = re.compile(r"(video|clip|person|participant|ptid)(id|name)?|(case|slide|seq|sequence|series|track)id")
_HEADERS = ("PatientID", "StudyInstanceUID")

Groups = dict[Hashable, list[int]]  # rows, by what they share


class Related:
    """Each kind of evidence in turn joins the groups in `subject`, and says in `notes` what it did.

    Plain evidence holds everywhere. A mere guess, such as names that begin alike, holds only within each split and
    environment that the data gives, so that it never costs a training picture.
    """

    def __init__(self, library: Library, subject: np.ndarray, by_likeness: bool = True) -> None:
        self.library, self.files, self.subject = library, library.files, subject
        self.notes: list[str] = []
        self.sources = library.column("subject")  # the name of each one's source, if it has one
        self._stems = [names.stem_of(file.name) for file in self.files]
        self._originals = list(map(names.original, self._stems))
        self._folders = [file.name.rpartition("/")[0] for file in self.files]
        self._cells = [(file.label, file.environment, file.split) for file in self.files]
        self._sizes = Counter(self._cells)
        # Where the same names come again in other folders, each folder has numbered its own.
        different = len(set(zip(self._folders, self._stems, strict=True)))
        self._is_local = len(set(self._stems)) < 0.9 * different
        self._by_columns()
        self._by_headers()
        self._by_augmented_names()
        self._by_named_sources()
        if by_likeness:
            self._by_changes()
        self._by_beginnings()
        if by_likeness:
            self._by_sequence()

    def _by_columns(self) -> None:
        """A table's columns that have no role, and that name a source."""
        for heading in filter(lambda heading: _OF_A_SOURCE.fullmatch(tables.key(heading)), self.library.other_headings):
            cells = (file.others.get(heading, "") for file in self.files)
            self._by_ids(["" if is_blank(cell) else cell for cell in cells], f"the table gives them one {heading}")

    def _by_headers(self) -> None:
        for field, digests in zip(_HEADERS, self.library.summaries["whose"].T.tolist(), strict=True):
            self._by_ids([own.hex() if any(own) else "" for own in digests], f"their DICOM headers have one {field}")

    def _by_ids(self, ids: list[str], why: str) -> None:
        """One id for most of a class is what an anonymiser has put there."""
        groups = _grouped((id, row) for row, id in enumerate(ids) if id)
        groups = {id: rows for id, rows in groups.items() if not self._is_too_large(rows, 1 / 2)}
        self._name(groups)
        self._join(groups.values(), why)

    def _by_augmented_names(self) -> None:
        stems, originals = self._stems, self._originals
        groups = _grouped(((original, self.files[row].label), row) for row, original in enumerate(originals))
        kept = {}
        for key, rows in groups.items():
            changed = [row for row in rows if stems[row] != originals[row]]
            is_plain = changed and (len(changed) < len(rows) or names.is_surely_augmented(stems[changed[0]]))
            if is_plain and not self._is_too_large(rows, 1 / 2):
                kept[key] = rows
        self._join(kept.values(), "their names say that they are augmented copies of one photo")

    def _by_named_sources(self) -> None:
        found = ((names.named_source(self._originals[row]), row) for row in self._unnamed())
        groups = _grouped((self._in_scope(source, row), row) for source, row in found if source is not None)
        whole = [rows for rows in groups.values() if len(rows) > 1 and self._fills_a_class(rows)]
        if whole:
            self.notes.append(
                f"By their names, all the pictures of a class come from one person or clip ({self._some(whole[0])}). "
                "No split can keep them together, so the scores will be too high."
            )
        groups = {key: rows for key, rows in groups.items() if not self._fills_a_class(rows)}
        self._name(groups)
        self._join(groups.values(), "their names give one person, clip or scan")

    def _by_changes(self) -> None:
        first = np.unique(self.library.copies, return_index=True)[1].tolist()
        pairs = copies.changed_pairs(self.library.sketches, first)
        groups = self._chained(pair for pair in pairs if len({self.files[row].label for row in pair}) == 1)
        kept = [rows for rows in groups if not self._is_too_large(rows, 1 / 5)]
        self._join(kept, "one is the other, mirrored, turned or lit differently")

    def _by_beginnings(self) -> None:
        """Each picture takes the shortest beginning that is not shared by much of its class."""
        waiting = {row: names.beginnings(self._originals[row]) for row in self._unnamed()}
        kept: Groups = {}
        while waiting:
            found = ((next(beginnings, None), row) for row, beginnings in waiting.items())
            groups = _grouped((self._in_scope(beginning, row), row) for beginning, row in found if beginning)
            large = {key for key, rows in groups.items() if self._is_too_large(rows, 1 / 5)}
            kept |= {key: rows for key, rows in groups.items() if key not in large}
            waiting = {row: waiting[row] for key in large for row in groups[key]}
        several = [rows for rows in kept.values() if len({self._originals[row] for row in rows}) > 1]
        if self._guess(several, "their names begin with the same id"):
            self._name({key: rows for key, rows in kept.items() if self._goes_on(key, rows)})
            self._say_if_parted(several)

    def _by_sequence(self) -> None:
        """Frames of a clip, or shots of a burst, have neighbouring numbers and look much the same."""
        numbered = ((self._folders[row], names.in_sequence(self._stems[row]), row) for row in self._unnamed())
        ordered = sorted((folder, *place, row) for folder, place, row in numbered if place)
        pairs = [(one[-1], other[-1]) for one, other in pairwise(ordered) if one[:2] == other[:2]]
        sketches, files = self.library.sketches, self.files
        alike = ((a, b) for a, b in pairs if files[a].label == files[b].label and copies.are_alike(*sketches[[a, b]]))
        groups = [rows for rows in self._chained(alike) if not self._is_too_large(rows, 1 / 4)]
        self._guess(groups, "they are numbered in turn and look alike, as frames of one clip do")

    def _unnamed(self) -> list[int]:
        return [row for row, source in enumerate(self.sources) if not source]

    def _in_scope(self, source: str, row: int) -> tuple[str, str]:
        return source, self._folders[row] if self._is_local or not source else ""

    def _goes_on(self, key: Hashable, rows: list[int]) -> bool:
        """A whole name, such as IMG_12, names no source."""
        return isinstance(key, tuple) and all(self._originals[row] != key[0] for row in rows)

    def _name(self, groups: Groups) -> None:
        for key, rows in groups.items():
            source = (key[0] or key[1]) if isinstance(key, tuple) else str(key)
            for row in rows:
                self.sources[row] = self.sources[row] or source

    def _is_too_large(self, rows: list[int], share: float) -> bool:
        if len(rows) < 2:
            return False
        counts = Counter(self._cells[row] for row in rows)
        large = any(count > max(share * self._sizes[cell], _FEW) for cell, count in counts.items())
        return large or self._fills_a_class(rows)

    def _fills_a_class(self, rows: list[int]) -> bool:
        """A rare class may well have only two pictures, both of one person."""
        counts = Counter(self._cells[row] for row in rows if self.files[row].split in ("", "train"))
        return any(count == self._sizes[cell] > 2 for cell, count in counts.items())

    def _guess(self, groups: Sequence[list[int]], why: str) -> bool:
        """Join them, unless most classes would then have too few groups to split."""
        within = _grouped(((index, *self._cells[row][1:]), row) for index, rows in enumerate(groups) for row in rows)
        joined = self._joined(within.values())
        left = Counter(label for _, label in set(zip(joined.tolist(), self.library.column("label"), strict=True)))
        if np.median(list(left.values())) < _FEWEST_GROUPS:
            return False
        self._join(within.values(), why)
        return True

    def _say_if_parted(self, groups: Sequence[list[int]]) -> None:
        parted = [rows for rows in groups if len({self.files[row].split for row in rows}) > 1]
        if parted:
            one_of_each = {self.files[row].split: row for row in parted[0]}
            self.notes.append(
                f"Names that begin with the same id lie on both sides of the data's own split "
                f"({self._some(list(one_of_each.values()))}): {len(parted):,} ids. If each id is one person or "
                "object, the scores will be too high: give a column named subject."
            )

    def _join(self, groups: Iterable[list[int]], why: str) -> None:
        new = [rows for rows in groups if len(rows) > 1 and len(set(self.subject[rows].tolist())) > 1]
        if new:
            self.subject = self._joined(new)
            self.notes.append(
                f"Pictures that stay in one split, since {why} ({self._some(new[0])}): {sum(map(len, new)):,}, in "
                f"{len(new):,} {'groups' if new[1:] else 'group'}."
            )

    def _joined(self, groups: Iterable[list[int]]) -> np.ndarray:
        group = np.arange(len(self.files))
        for rows in groups:
            group[rows] = rows[0]
        return linked(self.subject, group)

    def _chained(self, pairs: Iterable[Sequence[int]]) -> list[list[int]]:
        """The rows that pairs connect."""
        ends = np.array(list(pairs), int).reshape(-1, 2)
        chain = connected(len(self.files), ends)
        groups = _grouped((chain[row], row) for row in ends.ravel().tolist())
        return [sorted(set(rows)) for rows in groups.values()]

    def _some(self, rows: list[int]) -> str:
        shown = [self.files[row].name for row in rows[:2]]
        return f"such as {' and '.join(shown)}"


def _grouped(keyed: Iterable[tuple[Hashable, int]]) -> Groups:
    groups = defaultdict(list)
    for key, row in keyed:
        groups[key].append(row)
    return groups
