"""Subjects as ADNI, BIDS and OASIS spell them."""

import re
import unicodedata
from contextlib import suppress
from datetime import date

ADNI = re.compile(r"(?<!\d)\d{3}_S_(\d{4,5})(?!\d)|ADNI\d{3}S(\d{4,5})", re.IGNORECASE)
OASIS = re.compile(r"(OAS\d)_?(\d{4})(?!\d)(?:_(MR\d+)|_[A-Z0-9]+_(d\d+))?", re.IGNORECASE)
BIDS = re.compile(r"(?<![A-Za-z0-9])sub-([A-Za-z0-9]+)")
_LONI_FILE = re.compile(r"(?:^|/)[A-Z]{3,6}_(\d+)_MR_[^/]*_S\d+[^/]*$")  # as AIBL_12_MR_MPRAGE_…_S345_I678.nii
DAY = re.compile(r"(?<!\d)((?:19|2[01])\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?!\d)")


def subject_key(text: str) -> str:
    """One spelling for `999_S_0042`, `sub-ADNI999S0042` and the roster id `42`."""
    text = unicodedata.normalize("NFKC", text)
    if match := ADNI.search(text):
        return str(int(match[1] or match[2]))
    if match := OASIS.search(text):
        return f"{match[1]}{match[2]}".casefold()
    text = re.sub(r"^(sub-)?(aibl[-_]?(?=\d+$))?|\.0+$", "", text.strip(), flags=re.IGNORECASE)
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"[\W_]+", "", text.casefold()))


def in_study(subject: str, study: str) -> str:
    """A key that no other study of the folder has."""
    return f"{study}:{subject}" if study and subject.isdecimal() else subject


def without_series(name: str) -> str:
    """A path of LONI's without the numbers of its series and image, which look like a subject's."""
    is_loni = re.search(r"\d{4}-\d\d-\d\d_\d\d|_S\d+_I\d+|AIBL", name, re.IGNORECASE)
    return re.sub(r"(?<=[_/])[SI]\d{3,}(?=[_./]|$)", "", name) if is_loni else name


def alike(first: str, second: str) -> bool:
    """Whether two ids of one key divide their digits alike: 1-12 is not 11-2, nor 112."""
    return len({tuple(number.lstrip("0") for number in re.findall(r"\d+", text)) for text in (first, second)}) == 1


def named_in(name: str) -> set[str]:
    """The subjects that a path names in ADNI's, OASIS's or BIDS's way."""
    if not ADNI.search(name) and (match := _LONI_FILE.search(name)):
        return {subject_key(match[1])}
    pattern = next((pattern for pattern in (ADNI, OASIS) if pattern.search(name)), BIDS)
    return {subject_key(match[0]) for match in pattern.finditer(name)}


def stem(name: str) -> str:
    """A file's name without its folders and endings."""
    base = name.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return re.sub(r"(\.(nii|hdr|img|mgz|mgh|zip))?(\.gz)?$", "", base, count=1, flags=re.IGNORECASE)


def without(text: str, subject: str) -> str:
    """With each mention of the subject blanked."""
    if not (subject := subject.rpartition(":")[2]):
        return text
    for pattern in (ADNI, OASIS, BIDS):
        text = pattern.sub(" ", text)
    words = list(re.finditer(r"[^\W_]+", text))
    for start, first in enumerate(words):
        for last in words[start : start + 8]:
            run = text[first.start() : last.end()]
            if subject in (subject_key(run), subject_key(re.sub(r"(?i)^(patient|subject|p|s)(?=\d+$)", "", run))):
                return f"{text[: first.start()]} {text[last.end() :]}"
    return text


def day_in(text: str) -> date | None:
    with suppress(ValueError):
        if match := DAY.search(text):
            return date(*map(int, match.groups()))
    return None


def scrubbed(message: str) -> str:
    """Without anything that looks like a subject's identifier, for messages that are saved."""
    for pattern in (BIDS, ADNI, OASIS):
        message = pattern.sub("<subject>", message)
    return message
