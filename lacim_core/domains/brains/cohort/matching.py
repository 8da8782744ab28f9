"""Give each scan its subject and its visit, and keep one T1 for each visit. One in doubt is skipped."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from lacim_core.domains.brains.cohort import discovery, identifiers, weighting
from lacim_core.domains.brains.cohort.discovery import NOT_T1, ScanFile
from lacim_core.domains.brains.cohort.sheets import Sheet, path_parts
from lacim_core.errors import Ambiguous

_UNSAID = "several volumes belong to this visit, and none says that it is the T1: choose with the option scans"
_PERSON = r"(p|s|pt|pat|patient|sub|subj|subject|case|id|rid|participant|person)"
_NOT_A_PERSON = r"site|cent(er|re)|hospital|scanner|batch|part|disc|group|visit|ses|session|run|series|tp|v|m|t"
_NOT_A_PERSON += "|mpr|echo|rep|repeat|month|year"
_NO_ID = re.compile(
    rf"{identifiers.DAY.pattern}([_T ]\d\d[_:]?\d\d[_:]?\d\d(\.\d+)?)?|\d\.\d+T?|\(\d+\)", re.IGNORECASE
)


class Roster:
    """The subjects and files that the tables name."""

    def __init__(self, sheets: list[Sheet]) -> None:
        self.sheets_of: dict[str, list[Sheet]] = defaultdict(list)
        self.spelt: dict[str, str] = {}
        self._whole, self._endings = defaultdict(list), defaultdict(list)
        self.visit_letters = {visit.rstrip("0123456789") for sheet in sheets for visit in sheet.visits if visit}
        self.days: dict[str, date | None] = {}  # by image id
        for sheet in sheets:
            for subject, rows in sheet.rows.items():
                self.sheets_of[subject].append(sheet)
                self.spelt.setdefault(subject, sheet.named[rows[0]])
            for row, (path, image) in enumerate(zip(sheet.paths, sheet.images, strict=True)):
                self.days[image] = sheet.days[row] if sheet.from_loni else self.days.get(image) or sheet.days[row]
                if path and sheet.subjects[row]:
                    self._whole[parts := path_parts(path)].append((sheet, row))
                    for start in range(1, len(parts)):
                        self._endings[parts[start:]].append((sheet, row))

    def rows_listing(self, name: str) -> list[tuple[Sheet, int]]:
        """Those whose path agrees with most of the name, whatever folders or drive come before either."""
        parts = path_parts(name)
        shorter = (rows for start in range(1, len(parts)) if (rows := self._whole.get(parts[start:])))
        return self._whole.get(parts) or self._endings.get(parts) or next(shorter, [])

    def subjects_in(self, name: str) -> set[str]:
        """The known subjects whose whole id is in a path.

        A bare number counts only where nothing is more plainly an id, even an id that no table knows.
        """
        named = identifiers.named_in(name)
        if len(named) > 1 or named & self.spelt.keys():
            return named
        tiers: dict[int, set[str]] = defaultdict(set)
        for part in [*name.split("/")[:-1], identifiers.stem(name)]:
            for tier, subject in self._mentions(re.findall(r"[^\W_]+", _NO_ID.sub(" ", part).casefold())):
                tiers[tier].add(subject)
        best = min(tiers, default=0)
        return {subject for subject in tiers[best] if subject in self.spelt and not (named and best)}

    def _mentions(self, words: list[str]) -> Iterator[tuple[int, str]]:
        """Each with how plainly it is an id, from 0. Those of tiers above 0 may be unknown."""
        start = 0
        while start < len(words):
            word, before = words[start], words[start - 1] if start else ""
            for end in range(min(len(words), start + 8), start, -1):
                subject = identifiers.subject_key(run := "-".join(words[start:end]))
                whole = subject in self.spelt and (end == start + 1 or identifiers.alike(run, self.spelt[subject]))
                if whole and (end > start + 1 or not subject.isdecimal()):
                    yield 0, subject
                    break
            else:
                if match := re.fullmatch(rf"{_PERSON}-?(\d+)", f"{before}-{word}" if word.isdecimal() else word):
                    yield 1, identifiers.subject_key(match[2])
                elif word.isdecimal() and not re.fullmatch(_NOT_A_PERSON, before):
                    yield 2 if len(words) == 1 else 3 if not start else 5, identifiers.subject_key(word)
                elif re.fullmatch(r"[^\W\d]{2,}\d{2,}", word) and not re.match(rf"({_NOT_A_PERSON})\d", word):
                    yield 4, word
            start = end

    def is_dated(self, scan: ScanFile) -> bool:
        """Whether a table can tell its visit from its date or its image id."""
        rows = ((sheet, row) for sheet in self.sheets_of[scan.subject] for row in sheet.rows[scan.subject])
        return any(
            (scan.day and sheet.days[row]) or (scan.image_id and sheet.images[row] == scan.image_id)
            for sheet, row in rows
        )

    def visits_of(self, subject: str) -> set[str]:
        return {sheet.visits[row] for sheet in self.sheets_of[subject] for row in sheet.rows[subject]} - {""}


def one_for_each_visit(
    scans: list[ScanFile], roster: Roster, skipped: dict[str, str], pattern: str = "", only: Sheet | None = None
) -> list[ScanFile]:
    """It adds to `skipped`. `pattern` is the option scans, and `only` an edited table that lists the scans to use."""
    listing = {
        scan.name: [pair for pair in roster.rows_listing(scan.name) if only in (None, pair[0])] for scan in scans
    }
    claims = Counter((id(sheet), row) for rows in listing.values() for sheet, row in rows)
    known = []
    for scan in scans:
        rows = listing[scan.name]
        if len({sheet.subjects[row] for sheet, row in rows}) > 1 or any(claims[id(s), row] > 1 for s, row in rows):
            named = roster.subjects_in(scan.name)  # Many are called t1.nii, and then only the folder can tell.
            rows = [(sheet, row) for sheet, row in rows if {sheet.subjects[row]} == named]
        elif rows and len(path_parts(rows[0][0].paths[rows[0][1]])) == 1 and "/" in scan.name:
            named = roster.subjects_in(f"{scan.name.rpartition('/')[0]}/")
            rows = rows if not named or rows[0][0].subjects[rows[0][1]] in named else []
        found = _with_subject(scan, rows, roster) if rows or not only else "the edited table does not list it"
        if isinstance(found, str):
            skipped[scan.name] = NOT_T1 if scan.is_t1 is False else found
        else:
            known.append(replace(found, is_t1=True) if only else found)
    return _best_of_each(known if only else _t1s(known, skipped, pattern), roster, skipped)


def _with_subject(scan: ScanFile, rows: list[tuple[Sheet, int]], roster: Roster) -> ScanFile | str:
    # A flat upload loses the folder that held the date, and the image's id finds it again.
    scan = replace(scan, day=scan.day or (roster.days.get(scan.image_id) if scan.image_id else None))
    if rows:
        sheet, row = rows[0]
        scan = replace(scan, visit=sheet.visits[row] or scan.visit, day=scan.day or sheet.days[row])
        return replace(scan, subject=sheet.subjects[row], listed=(sheet.path, row), matched_by="its path in a table")
    if len(subjects := roster.subjects_in(scan.name)) != 1:
        return f"its path names {len(subjects)} subjects" if subjects else "its subject is in no table"
    scan = replace(scan, subject=subjects.pop(), matched_by="the id in its path")
    if scan.visit or scan.day or scan.image_id:
        return scan
    folders, own = scan.name.split("/")[:-1], weighting.own_part(scan.name, scan.subject)
    if day := identifiers.DAY.search(own):
        with suppress(ValueError):
            scan = replace(scan, day=date(*map(int, day.groups())))
    visits, text = roster.visits_of(scan.subject), re.sub(r"(?i)(run|echo|mpr|rep)[-_ ]?\d+", " ", _NO_ID.sub(" ", own))
    coded = {identifiers.visit_key(match[0]) for match in identifiers.VISIT.finditer(text)}
    coded = {code for code in coded if code == "m0" or not re.match(r"[my]\d", code) or code[0] in roster.visit_letters}
    words = [*re.findall(r"[^\W_]+", text), *text.split("/"), *(f for f in folders if not f.isdecimal())]
    tabled = {identifiers.visit_key(word) for word in words} & visits
    above = {identifiers.visit_key(folder) for folder in folders if identifiers.VISIT.fullmatch(folder)}
    if len(found := (coded & visits) or coded or tabled or above) > 1:
        return f"its path names {len(found)} visits"
    return replace(scan, visit=found.pop() if found else "")


def _t1s(scans: list[ScanFile], skipped: dict[str, str], pattern: str) -> list[ScanFile]:
    """Those that say they are T1, and those whose names say nothing beyond subject and visit."""
    if pattern:
        wanted = f"*{pattern.casefold()}*"
        skipped |= {
            s.name: "the option scans leaves it out" for s in scans if not fnmatchcase(s.name.casefold(), wanted)
        }
        return [replace(scan, is_t1=True) for scan in scans if scan.name not in skipped]
    judged = []
    for scan in scans:
        said, words = (scan.is_t1, set()) if scan.is_t1 is not None else weighting.by_name(scan.name, scan.subject)
        judged.append((replace(scan, is_t1=weighting.by_sidecar(scan.path) if said is None else said), words))
    with_t1, with_listed = ({s.subject for s, _ in judged if getattr(s, name)} for name in ("is_t1", "listed"))
    for scan, words in judged:
        if scan.is_t1 is False:
            skipped[scan.name] = NOT_T1
        elif scan.subject in with_listed and not scan.listed and not scan.is_t1:
            skipped[scan.name] = "the table lists another file for its subject"
        elif scan.is_t1 is None and not scan.listed and words and with_t1:
            skipped[scan.name] = "others say that they are T1 and it does not: choose with the option scans"
    return [scan for scan, _ in judged if scan.name not in skipped]


def _best_of_each(scans: list[ScanFile], roster: Roster, skipped: dict[str, str]) -> list[ScanFile]:
    visits: dict[str, dict[object, list[ScanFile]]] = defaultdict(lambda: defaultdict(list))
    for scan in sorted(scans, key=lambda scan: (not scan.is_t1, discovery.preference(scan))):
        visits[scan.subject][scan.name if scan.listed else scan.day or scan.visit or scan.image_id or ""].append(scan)
    kept: list[ScanFile] = []
    unsaid = []
    for subject, own in visits.items():
        ways = {
            match[1]
            for group in own.values()
            for s in group
            if (match := re.search(rf"([a-z]{{2,}})[-_ ]?0*{re.escape(subject)}/", s.name.casefold()))
        }
        for when, (best, *others) in sorted(own.items(), key=lambda pair: str(pair[0])):
            told = best.listed or best.visit or not when or len(roster.visits_of(subject)) < 2 or roster.is_dated(best)
            if subject.isdecimal() and len(ways) > 1 and not best.listed:
                skipped |= {
                    s.name: f"its number is used in {' and '.join(sorted(ways))} folders alike" for s in (best, *others)
                }
            elif not told and str(when) != min(map(str, own)):
                skipped |= {
                    s.name: "its subject has several visits, and the table gives no dates" for s in (best, *others)
                }
            elif others and not best.is_t1:
                unsaid.append([best, *others])
            elif not when and len(own) > 1:
                skipped |= {s.name: "it names no visit, and its subject's other scans do" for s in (best, *others)}
            elif not when and len(roster.visits_of(subject)) > 1 and len(set(map(_folder, (best, *others)))) > 1:
                skipped |= {s.name: "its subject has several visits, and it names none" for s in (best, *others)}
            else:
                # With nothing to say when, each folder is a sitting of its own.
                sittings = {
                    "" if when or f"{_folder(scan)}/".startswith(f"{_folder(best)}/") else _folder(scan): scan
                    for scan in reversed([best, *others])
                    if scan.is_t1 == best.is_t1
                }
                kept += sittings.values()
                skipped |= {
                    s.name: "another scan of the same visit is used" for s in others if s not in sittings.values()
                }
    if len(unsaid) > len(kept):
        raise _which_scans(unsaid)
    skipped |= {scan.name: _UNSAID for group in unsaid for scan in group}
    return sorted(kept, key=lambda scan: (scan.subject, str(scan.day), scan.name))


def _folder(scan: ScanFile) -> str:
    """A derivative lies elsewhere than its source, and is the same scan."""
    if identifiers.BIDS.search(scan.name) or weighting.FREESURFER.search(scan.name):
        return ""
    return scan.name.rpartition("/")[0]


def _which_scans(groups: list[list[ScanFile]]) -> Ambiguous:
    def words(scan: ScanFile) -> set[str]:
        return {f"{part}/" for part in scan.name.split("/")[:-1]} | set(
            re.findall(r"[^\W_]+", identifiers.stem(scan.name))
        )

    # A word that picks exactly one volume of a visit.
    telling = Counter(
        word for group in groups for word, n in Counter(w for s in group for w in words(s)).items() if n == 1
    )
    common = sorted(word for word, count in telling.items() if 2 * count > len(groups))[:8]
    names = ", ".join(scan.name for scan in groups[0][:3])
    question = f"a visit has several volumes, such as {names}, and none says that it is the T1"
    return Ambiguous(question, {f"those whose path holds {word}": {"scans": word} for word in common}, {"scans": "*"})
