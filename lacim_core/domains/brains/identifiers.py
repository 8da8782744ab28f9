"""Subjects and visits as ADNI, BIDS and OASIS spell them."""

import re
import unicodedata

ADNI = re.compile(r"(?<!\d)\d{3}_S_(\d{4,5})(?!\d)|ADNI\d{3}S(\d{4,5})", re.IGNORECASE)
OASIS = re.compile(r"(OAS\d)_(\d{4})(?:_(MR\d+))?", re.IGNORECASE)
BIDS = re.compile(r"(?<![A-Za-z0-9])sub-([A-Za-z0-9]+)")
_BASELINE = {"bl", "sc", "scmri", "baseline", "screening", "init"}


def subject_key(text: str) -> str:
    """One spelling for `999_S_0042`, `sub-ADNI999S0042` and the roster id `42`."""
    if match := ADNI.search(text):
        return str(int(match[1] or match[2]))
    if match := OASIS.search(text):
        return f"{match[1]}{match[2]}".casefold()
    text = re.sub(r"^sub-|\.0+$", "", text.strip(), flags=re.IGNORECASE)
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"[\W_]+", "", text.casefold()))


def visit_key(text: str) -> str:
    """`bl`, `sc`, `m0` and `ses-M000` are all "m0"; `m06` and `ses-M006` are "m6"."""
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold().removeprefix("ses-")
    if match := OASIS.search(text):
        return match[3] or ""
    return "m0" if text in _BASELINE else re.sub(r"^([a-z]*)0+(?=\d)", r"\1", text)


def scrubbed(message: str) -> str:
    """Without anything that looks like a subject's identifier, for messages that are saved."""
    for pattern in (BIDS, ADNI, OASIS):
        message = pattern.sub("<subject>", message)
    return message
