"""Visits as studies spell them, and what is known of when a scan was taken."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import date

from lacim_core.domains.brains.cohort import identifiers

MAX_GAP_DAYS = 200  # between a scan and the visit that gives its label
ONE_VISIT_DAYS = 45  # over which the examinations of one visit may be spread
BASELINE = "m0"
IN_A_NAME = re.compile(
    r"(?<![^\W_])(4_(?:sc|bl|init|m\d{1,3})|bl|sc|scmri|baseline|screening|init|follow[-_ ]?up\d*|d\d{4}|"
    r"(visit|v|ses|session|tp|timepoint|month|year)[-_ ]?\d{1,3}|[my]\d{1,3})(?![^\W_])",
    re.IGNORECASE,
)
# ADNI's `init` is a returning subject's first visit in a new phase, and so is no baseline.
_BASELINE = re.compile(r"(4_)?(bl|sc)|scmri|(.* )?(baseline|screening)( mri| visit)?(-new pt)?")
_LATER = re.compile(
    r".*(init|follow|post|month|year).*|fu\d*|(4_)?[my][1-9]\d*|(.*(mr|wave|visit|time)|t)?([2-9]|[1-9]\d{1,2})"
)


@dataclass(frozen=True)
class When:
    """What a scan's path and its subject's rows say between them."""

    day: date | None
    codes: frozenset[str]  # its visit's, in every table's spelling
    may_be_first: bool  # nothing puts it after another scan or visit of its subject
    at_entry: bool  # it belongs to its subject's first visit


def visit_key(text: str, adni: bool = False) -> str:
    """`bl`, `sc`, `m0` and `ses-M000` are all "m0"; `m06` and `ses-M006` are "m6". So are ADNI 2's v01 to v03 "m0"."""
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold().removeprefix("ses-")
    if match := identifiers.OASIS.search(text):
        text = match[3] or match[4] or ""
    if _BASELINE.fullmatch(text) or (adni and text in ("v01", "v02", "v03")):
        return BASELINE
    text = re.sub(r"^(visit|v|ses|session|tp|timepoint)[-_ ]?(?=\d+$)|(?<=\d)\.0$", "", text)
    text = re.sub(r"^(m|y)(?:onth|ear)?[-_ ]?(?=\d+$)", r"\1", re.sub(r"^follow[-_ ]up", "followup", text))
    return re.sub(r"^([a-z]*)0+(?=\d)", r"\1", text)


def days_from_entry(code: str) -> int | None:
    """OASIS-3 names a visit so."""
    return int(code[1:]) if re.fullmatch(r"d\d{1,5}", code) else None


def days_between(first: str, second: str) -> float:
    """Infinite for two visits whose codes do not tell."""
    start, end = days_from_entry(first), days_from_entry(second)
    return 0 if first == second else math.inf if start is None or end is None else abs(end - start)


def is_later(code: str) -> bool:
    """Whether the code alone says that this is not the first visit."""
    return bool(_LATER.fullmatch(code)) or (days_from_entry(code) or 0) > MAX_GAP_DAYS
