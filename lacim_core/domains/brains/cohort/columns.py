"""What a cohort table's columns mean, and their values in one form whichever study wrote them."""

import math
import re
from collections.abc import Mapping

from lacim_core.readers import cells, manifests
from lacim_core.readers.tables import Table, key

# Each role's headings, best first. Case and punctuation do not matter.
ROLES = {
    "subject": ("PTID", "participant_id", "Subject ID", "Subject", "RID", "patient_id", "patient", "ID"),
    "visit": ("VISCODE2", "VISCODE", "session_id", "MRI ID", "Visit", "session", "visit_id", "timepoint"),
    "date": ("EXAMDATE", "examination_date", "Acq Date", "SCANDATE", "VISDATE", "date"),
    "image": ("Image Data ID", "Image ID", "IMAGEUID"),
    "path": ("path", "file", "filename", "scan"),
    "diagnosis": ("DX", "diagnosis", "DXCURREN", "DXCHANGE", "CDR", "label"),
    "entry_diagnosis": ("DX_bl", "diagnosis_sc", "diagnosis_bl", "Research Group", "Group"),
    "years": ("Years_bl",),
    "site": ("SITE", "centre", "center", "SITEID"),
    "age": ("AGE", "age_bl"),
    "sex": ("PTGENDER", "sex", "gender", "M/F"),
    "education": ("PTEDUCAT", "education_level", "education", "EDUC"),
    "apoe4": ("APOE4", "GENOTYPE"),
    "amyloid": ("ABETA", "ABETA42", "adni_abeta", "amyloid"),
    "tau": ("TAU", "adni_tau"),
    "ptau": ("PTAU", "adni_ptau"),
    "av45": ("AV45", "adni_av45"),
    "fdg": ("FDG", "adni_fdg"),
}
IDENTIFYING = ("subject", "date", "image", "path")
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
    "cdr": {0: "NC", 0.5: "MCI", 1: "AD", 2: "AD", 3: "AD"},
}
_MISSING_CODE = re.compile(r"-[14]([.,]0*)?")
Value = str | float | None


def parse_mapping(text: str) -> dict[str, str]:
    """Read `role=heading,role=heading`."""
    return manifests.parse_mapping(text, tuple(ROLES))


def recognise(table: Table, mapping: Mapping[str, str]) -> dict[str, str]:
    """The heading of each role that the table has. A role that the user mapped takes no other heading."""
    found = {role: table.find(*([mapping[role]] if role in mapping else names)) for role, names in ROLES.items()}
    found["subject"] = found["subject"] or table.find(*ROLES["subject"])  # Only some of the tables may need mapping.
    return {role: heading for role, heading in found.items() if heading}


def values(table: Table, heading: str, role: str = "") -> list[Value]:
    """None where missing. A column with no role is numbers if all of it can be, and otherwise text."""
    written = table.column(heading)
    if role in ("diagnosis", "entry_diagnosis"):
        return _diagnoses(table, heading)
    if role == "sex":
        return [_sex(cell, key(heading) == "ptgender") for cell in written]
    if role == "apoe4" and any("/" in cell and not cells.is_blank(cell) for cell in written):
        return [float(cell.count("4")) if re.fullmatch(r"\D?\d/\D?\d", cell) else None for cell in written]
    if role == "site" or not (role or cells.is_numeric(table, heading)):
        return [
            None if _missing(cell) else re.sub(r"^0*(\d+)(\.0)?$", r"\1", cell) if role else cell for cell in written
        ]
    numbers = cells.numbers(table, heading)
    signed = not role and any(number < 0 and number not in (-1, -4) for number in numbers)
    return [None if math.isnan(number) or (number in (-1, -4) and not signed) else number for number in numbers]


def _missing(cell: str) -> bool:
    return (cells.is_blank(cell) and cell.casefold() != "none") or bool(_MISSING_CODE.fullmatch(cell))


def _diagnoses(table: Table, heading: str) -> list[Value]:
    codes = _CODES.get(key(heading))
    if key(heading) == "diagnosis" and table.find("RID", "PTID") and "0" not in table.column(heading):  # DXSUM
        codes = _CODES["dxcurren"]
    if codes and cells.is_numeric(table, heading):
        return [codes.get(number) for number in cells.numbers(table, heading)]
    return [None if _missing(cell) else _diagnosis(cell) for cell in table.column(heading)]


def _diagnosis(cell: str) -> str:
    stages = cell.casefold().strip(" .").split(" to ")  # Old exports write a change as "NL to MCI".
    return _WORDS[stages[-1]] if all(stage in _WORDS for stage in stages) else cell


def _sex(cell: str, adni_codes: bool) -> Value:
    """1 and 2 mean male and female in ADNI's tables. Elsewhere a code stays as it is written."""
    if _missing(cell):
        return None
    word = {"1": "m", "2": "f"}.get(cell.removesuffix(".0"), cell) if adni_codes else cell
    return {"f": "female", "female": "female", "woman": "female", "m": "male", "male": "male", "man": "male"}.get(
        word.casefold(), cell
    )
