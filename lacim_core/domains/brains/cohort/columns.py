"""What a cohort table's columns mean, and their values in one form whichever study wrote them."""

import math
import re
from collections.abc import Mapping
from datetime import date

from lacim_core.domains.brains.cohort import acquisition, identifiers
from lacim_core.readers import cells
from lacim_core.readers.tables import Table, key

# Each role's headings, best first. Case and punctuation do not matter.
ROLES = {
    "subject": (
        "PTID",
        "participant_id",
        "Subject ID",
        "Subject",
        "RID",
        "NACCID",
        "OASISID",
        "patient_id",
        "patient",
        "ID",
    ),
    "visit": (
        "VISCODE2",
        "VISCODE",
        "session_id",
        "MRI ID",
        "Visit",
        "session",
        "visit_id",
        "timepoint",
        "NACCVNUM",
        "days_to_visit",
    ),
    "date": ("EXAMDATE", "examination_date", "Acq Date", "SCANDATE", "VISDATE", "date"),
    "image": ("Image Data ID", "Image ID", "IMAGEUID"),
    "path": ("path", "file", "filename", "scan"),
    "diagnosis": ("DX", "diagnosis", "DXCURREN", "DXCHANGE", "NACCUDSD", "CDR", "CDRTOT", "label"),
    "entry_diagnosis": ("DX_bl", "diagnosis_sc", "diagnosis_bl", "Research Group", "Group"),
    "years": ("Years_bl",),
    "site": ("SITE", "centre", "center", "SITEID", "NACCADC"),
    "age": ("AGE", "age_bl", "NACCAGE", "age at visit"),
    "entry_age": ("ageAtEntry",),
    "birth": ("PTDOB", "date of birth", "DOB", "PTDOBYY", "BIRTHYR"),
    "sex": ("PTGENDER", "sex", "gender", "M/F"),
    "education": ("PTEDUCAT", "education_level", "education", "EDUC"),
    "apoe4": ("APOE4", "GENOTYPE", "NACCNE4S"),
    "amyloid": ("ABETA", "ABETA42", "adni_abeta", "amyloid"),
    "tau": ("TAU", "adni_tau"),
    "ptau": ("PTAU", "adni_ptau"),
    "av45": ("AV45", "adni_av45"),
    "fdg": ("FDG", "adni_fdg"),
}
# A global CDR is a diagnosis only for subjects who have no other.
LAST_RESORTS = ("CDGLOBAL", "CDRGLOB", "CDR global", "global CDR")
OF_CDR = {"cdr", "cdrtot", *map(key, LAST_RESORTS)}
# Headings that have no role, and are looked for all the same.
ALSO_READ = (
    *LAST_RESORTS,
    *"VISITYR VISITMO VISITDAY MRIYR MRIMO MRIDY PTDOBMM BIRTHMO split partition Project Study Phase COLPROT".split(),
    *(name for names in acquisition.HEADINGS.values() for name in names),
    acquisition.PROTOCOL,
)
IDENTIFYING = ("subject", "date", "image", "path", "birth")
OF_A_DESCRIPTION = {"code", "split", "readfrom"}  # keys of headings that `lacim inspect` adds
ATTRIBUTES = ("age", "sex", "education", "apoe4", "amyloid", "tau", "ptau", "av45", "fdg")
BIOMARKERS = ATTRIBUTES[4:]
DIAGNOSES = ("NC", "MCI", "AD")
SEXES = ("female", "male")
_WORDS = {
    **dict.fromkeys(("cn", "nl", "nc", "smc", "normal", "control", "nondemented"), "NC"),
    **dict.fromkeys(("mci", "emci", "lmci"), "MCI"),
    **dict.fromkeys(("ad", "dementia", "demented"), "AD"),
}
_STAGES: dict[float, str] = {1: "NC", 2: "MCI", 3: "AD"}
_CODES: dict[str, Mapping[float, str]] = {
    "dxcurren": _STAGES,
    "dxchange": {**_STAGES, 7: "NC", 9: "NC", 4: "MCI", 8: "MCI", 5: "AD", 6: "AD"},
    "naccudsd": {1: "NC", 3: "MCI", 4: "AD"},  # 2 is impaired without MCI, which is none of the three.
    **{name: {0: "NC", 0.5: "MCI", 1: "AD", 2: "AD", 3: "AD"} for name in OF_CDR},
}
_OF_EACH_PHASE = ("diagnosis", "dxcurren", "dxchange")  # ADNI's DXSUM fills one of these in each row.
_NACC_UNKNOWN = {"education": 99, "apoe4": 9}
_MOST_CLASSES = 20
_MONTHS = {name: str(at) for at, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}
_MISSING_CODE = re.compile(r"-[14]([.,]0*)?")
Value = str | float | None


def recognise(table: Table, mapping: Mapping[str, str]) -> dict[str, str]:
    """The heading of each role that the table has. A role that the user mapped takes no other heading."""
    found = {role: table.find(*([mapping[role]] if role in mapping else names)) for role, names in ROLES.items()}
    found["subject"] = found["subject"] or table.find(*ROLES["subject"])  # Only some of the tables may need mapping.
    if "diagnosis" not in mapping and key(found["diagnosis"] or "") == "label" and _names_sessions(table, found):
        found["visit"], found["diagnosis"] = found["visit"] or found["diagnosis"], None  # as in XNAT's exports
    if "visit" not in mapping and not found["visit"]:  # OASIS-3 has many headings for OAS30001_ClinicalData_d0123.
        first = zip(table.headings, table.rows[0] if table.rows else (), strict=False)
        found["visit"] = next((h for h, cell in first if (m := identifiers.OASIS.fullmatch(cell)) and m[4]), None)
    return {role: heading for role, heading in found.items() if heading}


def _names_sessions(table: Table, found: Mapping[str, str | None]) -> bool:
    """Whether the labels are names: no two subjects share one, and they look like ids or are too many for classes."""
    pairs = {
        pair for pair in zip(table.column(found["diagnosis"]), table.column(found["subject"]), strict=True) if pair[0]
    }
    labels = {label for label, _ in pairs}
    like_ids = all(re.search(r"\d", label) and re.search(r"[^\d.,\s-]", label) for label in labels)
    many = len(labels) > _MOST_CLASSES and not cells.is_numeric(table, found["diagnosis"] or "")
    return bool(found["subject"]) and len(labels) == len(pairs) > 0 and (like_ids or many)


def days(table: Table, heading: str | None, month_first: bool | None) -> list[date | None]:
    """NACC gives the year, month and day a column each."""
    for names in () if heading else (("VISITYR", "VISITMO", "VISITDAY"), ("MRIYR", "MRIMO", "MRIDY")):
        if all(parts := [table.find(name) for name in names]):
            rows = zip(*(cells.numbers(table, part) for part in parts), strict=True)
            return [identifiers.day_in("{:04.0f}-{:02.0f}-{:02.0f}".format(*row)) for row in rows]
    return cells.dates(table, heading, month_first)


def values(table: Table, heading: str, role: str = "") -> list[Value]:
    """None where missing. A column with no role is numbers if all of it can be, and otherwise text."""
    written = list(map(cells.narrowed, table.column(heading)))
    if role in ("diagnosis", "entry_diagnosis"):
        others = filter(None, map(table.find, _OF_EACH_PHASE)) if key(heading) in _OF_EACH_PHASE else ()
        rows = zip(*(_diagnoses(table, own) for own in (heading, *others)), strict=True)
        return [next(filter(None, row), None) for row in rows]
    if role == "birth":
        years, months = (table.column(table.find(*names)) for names in (("PTDOBYY", "BIRTHYR"), ("PTDOBMM", "BIRTHMO")))
        return list(map(_birth, written, years, months))
    if role == "sex":
        return [_sex(cell, key(heading) == "ptgender" or bool(table.find("NACCID"))) for cell in written]
    if role == "apoe4" and any("/" in cell and not cells.is_blank(cell) for cell in written):
        return [float(cell.count("4")) if re.fullmatch(r"\D?\d/\D?\d", cell) else None for cell in written]
    if role == "site" or not (role or cells.is_numeric(table, heading)):
        return [
            None if is_missing(cell) else re.sub(r"^0*(\d+)(\.0)?$", r"\1", cell) if role else cell for cell in written
        ]
    numbers = cells.numbers(table, heading)
    signed = not role and any(number < 0 and number not in (-1, -4) for number in numbers)
    missing = () if signed else (-1, -4, _NACC_UNKNOWN.get(role) if table.find("NACCID") else None)
    return [None if math.isnan(number) or number in missing else number for number in numbers]


def _birth(cell: str, year: str, month: str) -> float | None:
    """As a year with its fraction. It is the middle of the year where the month is absent or could be the day."""
    if not (found := re.search(r"(?<!\d)(1[89]|2[01])\d\d", f"{cell} {year}")):
        return None
    told = re.fullmatch(r"(\d\d?)/\d{4}|\d{4}-(\d\d)(?:-.*)?", cell)
    month = _MONTHS.get(cell[:3].casefold()) or (told[1] or told[2] if told else month)
    return int(found[0]) + ((int(month) - 0.5) / 12 if month.isdecimal() and 1 <= int(month) <= 12 else 0.5)


def is_missing(cell: str) -> bool:
    return (cells.is_blank(cell) and cell.casefold() != "none") or bool(_MISSING_CODE.fullmatch(cell))


def _diagnoses(table: Table, heading: str) -> list[Value]:
    codes = _CODES.get(key(heading))
    from_zero = any(re.fullmatch(r"0([.,]0*)?", cell) for cell in table.column(heading))
    if key(heading) == "diagnosis" and table.find("RID", "PTID") and not from_zero:  # DXSUM
        codes = _CODES["dxcurren"]
    if codes and cells.is_numeric(table, heading):
        return [codes.get(number) for number in cells.numbers(table, heading)]
    return [None if is_missing(cell) else _diagnosis(cell) for cell in map(cells.narrowed, table.column(heading))]


def _diagnosis(cell: str) -> str:
    # ADNI writes a change as "NL to MCI", or "Conversion: NL to MCI".
    stages = re.sub(r"^(stable|conversion|reversion): *", "", cell.casefold()).strip(" .").split(" to ")
    return _WORDS[stages[-1]] if all(stage in _WORDS for stage in stages) else cell


def _sex(cell: str, coded: bool) -> Value:
    """1 and 2 mean male and female in ADNI's and NACC's tables. Elsewhere a code stays as it is written."""
    if is_missing(cell):
        return None
    word = {"1": "m", "2": "f"}.get(cell.removesuffix(".0"), cell) if coded else cell
    return {"f": "female", "female": "female", "woman": "female", "m": "male", "male": "male", "man": "male"}.get(
        word.casefold(), cell
    )
