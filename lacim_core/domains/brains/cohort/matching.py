"""Give each scan its subject and its visit, and keep one T1 for each visit. One in doubt is skipped."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from functools import partial

from lacim_core.domains.brains.cohort import discovery, identifiers, visits, weighting
from lacim_core.domains.brains.cohort.discovery import NOT_T1, ScanFile
from lacim_core.domains.brains.cohort.tables import CohortTable, path_parts
from lacim_core.errors import Ambiguous

_UNSAID = "several volumes belong to this visit, and none says that it is the T1: choose with the option scans"
_PERSON = r"(p|s|pt|pat|patient|sub|subj|subject|case|id|rid|participant|person)"
_NOT_A_PERSON = r"site|cent(er|re)|hospital|scanner|batch|part|disc|group|visit|ses|session|run|series|tp|v|m|t"
_NOT_A_PERSON += "|mpr|echo|rep|repeat|month|year"
_NO_ID = re.compile(
    rf"{identifiers.DAY.pattern}([_T ]\d\d[_:]?\d\d[_:]?\d\d(\.\d+)?)?|\d\.\d+T?|\(\d+\)", re.IGNORECASE
)

Rows = dict[str, list[tuple[CohortTable, int]]]  # rows that name a file, by their subject


class Roster:
    """The subjects and files that the tables name."""

    def __init__(self, tables: list[CohortTable]) -> None:
        self.tables_of: dict[str, list[CohortTable]] = defaultdict(list)
        self.spelt: dict[str, str] = {}
        self._whole: dict[tuple[str, ...], Rows] = defaultdict(dict)
        self._endings: dict[tuple[str, ...], Rows] = defaultdict(dict)
        self.codes = {code for table in tables for codes in table.codes for code in codes}
        self.days: dict[str, date | None] = {}  # by image id
        for table in tables:
            for subject, rows in table.rows.items():
                self.tables_of[subject].append(table)
                self.spelt.setdefault(subject, table.named[rows[0]])
            for row, (path, image) in enumerate(zip(table.paths, table.images, strict=True)):
                self.days[image] = table.days[row] if table.from_loni else self.days.get(image) or table.days[row]
                if path and (subject := table.subjects[row]):
                    parts = path_parts(path)
                    for start in range(len(parts)):
                        index = self._endings if start else self._whole
                        index[parts[start:]].setdefault(subject, []).append((table, row))

    def rows_listing(self, name: str) -> Rows:
        """Those whose path agrees with most of the name, whatever folders or drive come before either."""
        parts = path_parts(name)
        shorter = (rows for start in range(1, len(parts)) if (rows := self._whole.get(parts[start:])))
        return self._whole.get(parts) or self._endings.get(parts) or next(shorter, {})

    def subjects_in(self, name: str, study: str = "") -> set[str]:
        """The known subjects whose whole id is in a path.

        A bare number counts only where nothing is more plainly an id, even an id that no table knows.
        """
        named = {identifiers.in_study(subject, study) for subject in identifiers.named_in(name)}
        if len(named) > 1 or named & self.spelt.keys():
            return named
        tiers: dict[int, set[str]] = defaultdict(set)
        name = identifiers.without_series(name)
        for part in [*name.split("/")[:-1], identifiers.stem(name)]:
            for tier, subject in self._mentions(re.findall(r"[^\W_]+", _NO_ID.sub(" ", part).casefold())):
                tiers[tier].add(identifiers.in_study(subject, study))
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

    def visits_of(self, subject: str) -> set[str]:
        return {table.visits[row] for table in self.tables_of[subject] for row in table.rows[subject]} - {""}


def one_for_each_visit(
    scans: list[ScanFile], roster: Roster, skipped: dict[str, str], pattern: str = "", only: CohortTable | None = None
) -> list[ScanFile]:
    """It adds to `skipped`. `pattern` is the option scans, and `only` an edited table that lists the scans to use."""
    lister = Roster([only]) if only else roster
    listings = [lister.rows_listing(scan.name) for scan in scans]
    # Scans of one name share one listing, so that 20,000 files called t1.nii cost no more than any others.
    uses, distinct = Counter(map(id, listings)), {id(listing): listing for listing in listings}
    claims: Counter[tuple[CohortTable, int]] = Counter()
    for place, listing in distinct.items():
        claims.update({pair: uses[place] for rows in listing.values() for pair in rows})
    known = []
    for scan, listing in zip(scans, listings, strict=True):
        rows = next(iter(listing.values()), [])
        if len(listing) > 1 or any(claims[pair] > 1 for pair in rows):
            named = roster.subjects_in(scan.name, scan.study)  # Of many called t1.nii, only the folder can tell.
            rows = listing.get(min(named), []) if len(named) == 1 else []
            rows = _of_its_visit(scan, rows, roster) if len(rows) > 1 else rows
        elif rows and len(path_parts(rows[0][0].paths[rows[0][1]])) == 1 and "/" in scan.name:
            named = roster.subjects_in(f"{scan.name.rpartition('/')[0]}/", scan.study)
            rows = rows if not named or rows[0][0].subjects[rows[0][1]] in named else []
        found = _with_subject(scan, rows, roster) if rows or not only else "the edited table does not list it"
        if isinstance(found, str):
            skipped[scan.name] = NOT_T1 if scan.is_t1 is False else found
        else:
            known.append(replace(found, is_t1=True) if only else found)
    return _best_of_each(known if only else _t1s(known, skipped, pattern), roster, skipped)


def _with_subject(scan: ScanFile, rows: list[tuple[CohortTable, int]], roster: Roster) -> ScanFile | str:
    # A flat upload loses the folder that held the date, and the image's id finds it again.
    scan = replace(scan, day=scan.day or (roster.days.get(scan.image_id) if scan.image_id else None))
    if rows:
        table, row = rows[0]
        scan = replace(scan, visit=table.visits[row] or scan.visit, day=scan.day or table.days[row])
        return replace(scan, subject=table.subjects[row], listed=(table.path, row), matched_by="its path in a table")
    if len(subjects := roster.subjects_in(scan.name, scan.study)) != 1:
        return f"its path names {len(subjects)} subjects" if subjects else "its subject is in no table"
    scan = replace(scan, subject=subjects.pop(), matched_by="the id in its path")
    if scan.visit or scan.day or scan.image_id:
        return scan
    if len(found := _visits_named(scan, roster)) > 1:
        return f"its path names {len(found)} visits"
    day = identifiers.day_in(weighting.own_part(scan.name, scan.subject))
    return replace(scan, visit=min(found, default=""), day=day)


def _of_its_visit(scan: ScanFile, rows: list[tuple[CohortTable, int]], roster: Roster) -> list[tuple[CohortTable, int]]:
    """Of one subject's rows that all give the same file name. With none, the scan is matched as if no row listed it."""
    if len({table for table, _ in rows}) == len(rows):
        return rows
    subject = rows[0][0].subjects[rows[0][1]]
    codes = {scan.visit} if scan.visit else _visits_named(replace(scan, subject=subject), roster)
    return [(table, row) for table, row in rows if len(codes) == 1 and table.codes[row] & codes]


def _visits_named(scan: ScanFile, roster: Roster) -> set[str]:
    folders, own = scan.name.split("/")[:-1], weighting.own_part(scan.name, scan.subject)
    text = re.sub(r"(?i)(run|echo|mpr|rep)[-_ ]?\d+", " ", _NO_ID.sub(" ", own))
    key = partial(visits.visit_key, adni=bool(identifiers.ADNI.search(f"{scan.name} {roster.spelt[scan.subject]}")))
    known = {code for t in roster.tables_of[scan.subject] for row in t.rows[scan.subject] for code in t.codes[row]}
    # Where no table has visits, M65 is likelier a man's age than a month.
    coded = {key(m[0]) for m in visits.IN_A_NAME.finditer(text) if roster.codes or not re.match(r"M[1-9]\d$", m[0])}
    words = [*re.findall(r"[^\W_]+", text), *text.split("/"), *(f for f in folders if not f.isdecimal())]
    tabled = set(map(key, [*words, identifiers.stem(scan.name)])) & known
    above = {key(folder) for folder in folders if visits.IN_A_NAME.fullmatch(folder)}
    return (coded & known) or coded or tabled or above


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
    grouped: dict[str, dict[object, list[ScanFile]]] = defaultdict(lambda: defaultdict(list))
    for scan in scans:
        grouped[scan.subject][scan.name if scan.listed else scan.day or scan.visit or scan.image_id or ""].append(scan)
    kept: list[ScanFile] = []
    unsaid = []
    for subject, own in grouped.items():
        ways = {
            word
            for group in own.values()
            for s in group
            for word, number in re.findall(r"([a-z]{2,})[-_ ]?0*(\d+)/", s.name.casefold())
            if number == subject and not re.fullmatch(_NOT_A_PERSON, word)
        }
        for when, group in sorted(own.items(), key=lambda pair: str(pair[0])):
            ranked = sorted(group, key=partial(discovery.preference, among=group)) if group[1:] else group
            best, names = ranked[0], [scan.name for scan in ranked]
            if subject.isdecimal() and len(ways) > 1 and not best.listed:
                skipped |= dict.fromkeys(names, f"its number is used in {' and '.join(sorted(ways))} folders alike")
            elif len(ranked) > 1 and not best.is_t1:
                unsaid.append(ranked)
            elif not when and len(own) > 1:
                skipped |= dict.fromkeys(names, "it names no visit, and its subject's other scans do")
            elif not when and len(roster.visits_of(subject)) > 1 and len(set(map(_folder, ranked))) > 1:
                skipped |= dict.fromkeys(names, "its subject has several visits, and it names none")
            else:
                # With nothing to say when, each folder is a sitting of its own.
                sittings = {
                    "" if when or f"{_folder(scan)}/".startswith(f"{_folder(best)}/") else _folder(scan): scan
                    for scan in reversed(ranked)
                    if scan.is_t1 == best.is_t1
                }
                kept += sittings.values()
                spare = (scan.name for scan in ranked if scan not in sittings.values())
                skipped |= dict.fromkeys(spare, "another scan of the same visit is used")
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
