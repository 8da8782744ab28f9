"""What a picture's name says of its source: the photo that it was made from, or the person or clip that it shows."""

import re
from collections.abc import Iterator

_WORD_START, _WORD_END = r"(?<![a-z])", r"(?![a-z])"
_CHANGE = (
    r"aug(mented|mentation)?|[hv]?flip(ped)?(lr|tb|ud|h|v)?|mirror(ed)?|rot(ated?|ation)?|(new)?\d+deg\w*|"
    r"bright\w*|blur(red)?|nois[ey]|zoom(ed)?|shear(ed)?|crop(ped)?"
)
_ROBOFLOW = re.compile(r"(.+?)([_.-](jpe?g|png|bmp|webp))*\.rf\.[0-9a-f]+")
_AUGMENTOR = re.compile(r".*_original_(.+)\.\w+_[0-9a-f-]{36}")
_CHANGED_AFTER = re.compile(rf"(.+?)[-_ .]+({_CHANGE}){_WORD_END}.*")
_CHANGED_BEFORE = re.compile(rf"({_CHANGE})\d*[-_ ]+(\d+[-_ ](?=[a-z]))?(?P<source>.+)")
# ADNI, OASIS and TCGA have ids of their own forms.
_STUDY_ID = re.compile(r"(?<!\d)\d{3}_s_\d{4,5}|oas\d_?\d{4}|tcga[-_]\w\w[-_]\w{4}")
_PERSON = re.compile(rf"{_WORD_START}(patient|pat|pid|subject|subj|sub|case|participant|person)(_?id)?[-_ ]?[a-z]?\d+")
_RECORDING = re.compile(rf"{_WORD_START}(clip|video|vid|movie|sequence|seq|slide|volume|vol)[-_ ]?\d+")
_PART = re.compile(rf"(.*?)[-_ .]*{_WORD_START}(frame|slice|tile|patch)[-_ ]?\d.*")
_SIDE = r"(left|right|od|os|l|r)([-_ ]?eye)?"
_SIDE_LAST = re.compile(rf"(.*\d|.*[a-z](?=[-_ ](?:left|right)))[-_ ]?{_SIDE}")
_SIDE_FIRST = re.compile(r"(?:left|right|od|os)[-_ ](.*\d)")
_TIME = re.compile(r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d.*")
# Numbers of these stand for many sources. The last is a WordNet category, as ImageNet's names begin.
_NO_SOURCE = re.compile(r"(.*[^a-z])?(batch|part|set|fold|class|label|site|cam|camera|v)[-_ ]?\d+|n\d{8}")


def stem_of(name: str) -> str:
    own = name.rpartition("/")[2].casefold()
    return re.sub(r"\.(?!\d+$)\w{2,5}$", "", own)


def original(stem: str) -> str:
    """The name of the photo that an augmented copy was made from, or else `stem` itself."""
    if match := _ROBOFLOW.fullmatch(stem) or _AUGMENTOR.fullmatch(stem):
        return match[1]
    if match := _CHANGED_BEFORE.fullmatch(stem):
        return original(match["source"])
    match = _CHANGED_AFTER.fullmatch(stem)
    return match[1] if match else stem


def is_surely_augmented(stem: str) -> bool:
    """`leaf_crop_1` and `leaf_crop_2` need not be of one leaf."""
    return bool(_ROBOFLOW.fullmatch(stem) or _AUGMENTOR.fullmatch(stem) or re.search(r"\d", original(stem)))


def named_source(stem: str) -> str | None:
    """The person or recording that it plainly names. It is "" for a bare `frame_7`, whose source is its folder."""
    if match := _STUDY_ID.search(stem) or _PERSON.search(stem) or _RECORDING.search(stem):
        return match[0]
    if match := _PART.fullmatch(stem) or _SIDE_LAST.fullmatch(stem) or _SIDE_FIRST.fullmatch(stem):
        return match[1]
    return None


def beginnings(stem: str) -> Iterator[str]:
    """Those that could be an id, the shortest first: `p12` and then `p12_3` for `p12_3`. A date is none."""
    stem = _TIME.sub("", stem)
    for word in re.finditer(r"[^\W_]*\d[^\W_]*", stem):
        if not _NO_SOURCE.fullmatch(beginning := stem[: word.end()]):
            yield beginning


def in_sequence(stem: str) -> tuple[str, int] | None:
    """What comes before its last number, and that number."""
    match = re.fullmatch(r"(.*?)(\d{1,12})", stem)
    return (match[1], int(match[2])) if match else None
