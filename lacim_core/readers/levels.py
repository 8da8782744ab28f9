"""What each level of a set's folders names: as the user says, or as far as the names themselves make plain."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import permutations
from pathlib import Path

from lacim_core.errors import Ambiguous, InputError
from lacim_core.readers.listing import SPLIT_NAMES, UNLABELLED, says_nothing, split_of

ROLES = ("class", "environment", "context", "split", "subject", "visit", "ignore")
BY_NAME = "name"  # as a layout's last part: the class is the word that begins the file's name
NOT_TEST = "class-not-test"  # in place of class: a folder named test among the classes holds pictures with no label
PATTERN = "(({0})/){{0,7}}({0}|{1})".format("|".join((*ROLES, "group", NOT_TEST)), BY_NAME)
Place = tuple[str, ...]  # a file's folders, and then its name

_NICO_GROUPS = {"animal", "animals", "vehicle", "vehicles"}
_NICO_CONTEXT = re.compile(r"(on|in|at)[ _].+", re.IGNORECASE)
_NICO_PLUS_CONTEXTS = {"autumn", "dim", "grass", "outdoor", "rock", "water"}
_LOOKS = {
    "subject": r"(patient|pat|pt|subject|subj|sub|case|participant|person|lesion|slide|animal|mouse|clip|video)"
    r"[-_ ]?[a-z]?\d+([-_ ]\w+)?",
    "visit": r"(visit|study|session|ses|timepoint|exam)[-_ ]?[a-z]?\d+|\d{4}-\d\d-\d\d",
    "environment": r"(site|hospital|clinic|cent(er|re)|scanner|camera|domain|env|environment|lab)([-_ ].+|\d+|[a-z])",
}
_CODE = re.compile(r"[a-z]{0,4}[-_]?\d+([-_]\w{1,4})*", re.IGNORECASE)
_NO_CLASS = re.compile(r"(seg_)?(unlabell?ed|pred|predict|predictions?|inference)([-_ ]\w+)?", re.IGNORECASE)
_MASK = r"(masks?|segmentations?|segs?|gt|ground[-_ ]?truths?|trimaps?|annotations?|labels?)"
_FINDING = re.compile(r"(ab)?normal|benign|malignant|healthy|sick|diseased?|cancer|tumou?r|positive|negative|real|fake")
_VIEW = re.compile(r"\d+x|cc|mlo|pa|ap|frontal|lateral|axial|coronal|sagittal")
_MANY = 12  # So many codes are people, and not places.


def masks_among(places: Sequence[Place]) -> set[Place]:
    """A mask has a picture of its own name: in a folder beside `masks/`, or beside it and without `_mask`."""

    def stem(name: str) -> str:
        return re.sub(rf"[-_ ]{_MASK}([-_ ]?\d)?$", "", name.rpartition(".")[0].casefold())

    def shared(place: Place, kind: Collection[int]) -> Place:
        return (*(folder for level, folder in enumerate(place[:-1]) if level not in kind), stem(place[-1]))

    if any(re.fullmatch(r"(?i)(no|without)[-_ ]?masks?", folder) for folder in {f for p in places for f in p[:-1]}):
        return set()  # These are pictures of masks.
    suspects, pictures = {}, set()
    for place in places:
        levels = [at for at, folder in enumerate(place[:-1]) if re.fullmatch(rf"(\w+[-_ ])?{_MASK}", folder, re.I)]
        if levels or stem(place[-1]) != place[-1].rpartition(".")[0].casefold():
            suspects[place] = shared(place, levels)
        else:
            holders = [at for at, folder in enumerate(place[:-1]) if says_nothing(folder) or "image" in folder.lower()]
            pictures |= {shared(place, holders), shared(place, holders[-1:]), shared(place, ())}
    return {place for place, own in suspects.items() if own in pictures}


def roles_of(layout: str) -> list[str]:
    return layout.replace(NOT_TEST, "class").split("/")


def not_classes(places: Collection[Place], layout: str) -> set[str]:
    """Folders at the level of the classes that are named like a split, and are one.

    Such a folder lies only in its own split, as in `test/test/`, or holds folders where the classes hold none.
    """
    if "class" not in (roles := roles_of(layout)):
        return set()
    level, deep = roles.index("class"), [place for place in places if len(place) > len(roles)]
    flat = any(len(place) == len(roles) + 1 for place in deep)

    def is_class(place: Place, split: str) -> bool:
        if (NOT_TEST in layout and split == "test") or (flat and len(place) > len(roles) + 1):
            return False
        return "split" not in roles or split_of(place[roles.index("split")]) != split

    named = [(place[level], is_class(place, split)) for place in deep if (split := split_of(place[level]))]
    return {name for name, _ in named} - {name for name, fits in named if fits}


def read_place(place: Place, layout: str, no_class: Collection[str] = ()) -> dict[str, str] | str:
    """The values of an item that a file's place gives, or why it has none. `no_class` is from `not_classes`."""
    roles = roles_of(layout)
    by_name = roles[-1] == BY_NAME
    folders = place[:-1]
    if len(folders) < len(roles) - by_name:
        return UNLABELLED if {"class", BY_NAME} & set(roles) else f"it does not lie in {layout}/ folders"
    named = {role: name for role, name in zip(roles, folders, strict=False) if role in ROLES[:-1]}
    if by_name:
        named["class"] = _leading_word(place[-1])
    if "split" in named:
        if not split_of(named["split"]):
            return UNLABELLED if _NO_CLASS.fullmatch(named["split"]) else f"{named['split']} is not a split's name"
        named["split"] = split_of(named["split"])
    if "context" in named:
        named["context"] = named["context"].replace("_", " ").casefold()  # Copies of NICO differ in both.
    if "class" in named:
        if not (label := named.pop("class")) or label in no_class or re.fullmatch("(?i)unlabell?ed", label):
            return UNLABELLED
        named["label"] = label
    return named


def is_layout(text: str) -> bool:
    return bool(re.fullmatch(PATTERN, text))


def check(layout: str) -> None:
    roles = ["class" if role == BY_NAME else role for role in roles_of(layout) if role not in ("ignore", "group")]
    if not is_layout(layout) or len(set(roles)) < len(roles):
        raise InputError(f"option layout: name each level once, from {', '.join(ROLES)}, with / between them")


def origins(layout: str) -> dict[str, str]:
    found = {role: f"folder level {level}" for level, role in enumerate(roles_of(layout), 1)}
    found["label"] = "file name" if BY_NAME in found else found.get("class", "")
    return {role: origin for role, origin in found.items() if origin and role in ("label", *ROLES[1:-1])}


def examples(places: Sequence[Place]) -> list[list[str]]:
    """The names at each level."""
    depth = _depth(places)
    return [sorted({place[level] for place in places if len(place) > depth}) for level in range(depth)]


def evident(places: Sequence[Place]) -> list[str]:
    """The role of each level whose names say what they are. The others are ""."""
    return _looks(places, examples(places))


def guess(root: Path, places: Sequence[Place]) -> str:
    """Raises `Ambiguous` unless the names leave one reading."""
    if "class" not in (roles := roles_of(layout := _by_names(root, places))) or "split" in roles:
        return layout
    names = {place[roles.index("class")] for place in places if len(place) > len(roles)}
    if tests := sorted(name for name in names - not_classes(places, layout) if split_of(name) == "test"):
        without = {"layout": layout.replace("class", NOT_TEST)}
        choices = {f"{tests[0]} is a class": {"layout": layout}, f"{tests[0]} has no labels: leave it out": without}
        raise Ambiguous(f"{root}: the folder {tests[0]} could be a class, or a split with no labels", choices, without)
    return layout


def _by_names(root: Path, places: Sequence[Place]) -> str:
    names = examples(places)
    roles, deep = _looks(places, names), [place for place in places if len(place) > len(names)]
    folded = [{name.casefold() for name in level} for level in names]
    left = [level for level, role in enumerate(roles) if not role]

    def settled(*given: str) -> str:
        chosen = dict(zip(left, given, strict=False))
        return "/".join(chosen.get(level, role or "ignore") for level, role in enumerate(roles))

    def asking(why: str, *readings: str) -> Ambiguous:
        choices = {_meaning(layout, names): {"layout": layout} for layout in readings}
        return Ambiguous(f"{root}: {why}", choices, {"layout": _first_release(folded)} if names else {})

    if not left:
        by_name = f"{settled()}/{BY_NAME}".lstrip("/")
        words = Counter(filter(None, (_leading_word(place[-1]) for place in deep)))
        if len(words) > 1 and all(re.fullmatch(r"([^\W\d]+\.)?\d+\.\w+", place[-1]) for place in deep):
            return by_name  # cat.0.jpg
        readings = [by_name] if 1 < len(words) <= words.total() / 2 else []
        told = [level for level, role in enumerate(roles) if role in _LOOKS]
        readings += ["/".join([*roles[:level], "class"]) for level in told]
        splits = f"{' and '.join(names[roles.index('split')])} are splits, and " if "split" in roles else ""
        raise asking(f"{splits}its pictures have no labels. Put each class in a folder, or add a manifest", *readings)
    if len(left) == 1:
        if len(names[left[0]]) > 1 and left[0] and not _shared(deep, left[0]) and "environment" in roles:
            raise asking("its environments share no class", settled("class"))
        return settled("class")
    upper, lower = left[-2:]
    if len(left) == 3 and folded[left[0]] <= _NICO_GROUPS:
        return settled("group", "class", "context")
    if len(left) == 2:
        if sum(bool(_NICO_CONTEXT.fullmatch(name)) for name in folded[lower]) >= max(len(folded[lower]) / 3, 1.5):
            return settled("class", "context")
        if folded[upper] & _NICO_PLUS_CONTEXTS and ("split" in roles or root.name.casefold() == "train"):
            return settled("context", "class")
        findings = [any(map(_FINDING.fullmatch, folded[level])) for level in left]
        if findings == [True, False] or all(map(_VIEW.fullmatch, folded[lower])):
            readings = [
                settled(*pair)
                for other in ("environment", "context", "subject")
                for pair in permutations(("class", other))
            ]
            raise asking("its classes seem to be the upper folders, and are usually the lower ones", *readings)
        if len(folded[upper]) > 1 and all(_repeats(place[lower], place[upper]) for place in deep):
            return settled("class")
        if "environment" not in roles and _shared(deep, lower):
            return settled("environment", "class")
    others = [role for role in ("environment", "subject", "context") if role not in roles]
    pairs = [pair for other in (*others, "ignore") for pair in permutations(("class", other))]
    readings = [settled(*pair) for pair in pairs]
    if len(left) > 2:
        readings = [settled("environment", "class"), settled("class"), settled("ignore", "environment", "class")]
    why = "the top folders share no class" if len(left) == 2 and not _shared(deep, lower) else "it has many levels"
    raise asking(f"{why}, so what each level of folders names is not clear", *readings)


def _repeats(inner: str, outer: str) -> bool:
    """As in `cat/Cat` and `cat/cat_images`, which unpacking leaves."""
    rest = inner.casefold().replace(outer.casefold(), "", 1)
    return rest != inner.casefold() and (not rest or says_nothing(rest))


def _leading_word(name: str) -> str:
    match = re.match(r"([^\W\d_]+(?:[-_ ][^\W\d_]+)*)[-_ .(]*\d", name)
    return match[1] if match else ""


def _depth(places: Sequence[Place]) -> int:
    """Of most files that may have a label: a test folder is often flat."""
    if len({split_of(place[0]) for place in places if len(place) > 1} - {""}) > 1:
        places = [place for place in places if len(place) > 1 and split_of(place[0])]
    labelled = [p for p in places if not any(split_of(f) == "test" or _NO_CLASS.fullmatch(f) for f in p[:-1])]
    return Counter(len(place) - 1 for place in labelled or places).most_common(1)[0][0]


def _looks(places: Sequence[Place], names: list[list[str]]) -> list[str]:
    roles: list[str] = []
    deep = [place for place in places if len(place) > len(names)]
    for level, own in enumerate(names):
        beside = {place[level] for place in places if len(place) > level + 1}  # with those of shallower files
        rest = [name for name in beside if not split_of(name) and not _NO_CLASS.fullmatch(name)]
        role = next((role for role, look in _LOOKS.items() if all(re.fullmatch(look, n, re.I) for n in own)), "")
        splits = set(map(split_of, beside)) - {""}
        if "split" not in roles and splits and (not rest or (len(splits) > 1 and len(rest) <= len(splits))):
            role = "split"
        elif all(says_nothing(name) or split_of(name) for name in own) and (len(own) == 1 or "photos" not in own):
            # train/train and test/test say nothing, but train/dev and train/test are classes.
            twice = len({place[: level + 1] for place in deep if split_of(place[level])})
            role = "" if twice > len({place[:level] for place in deep}) else "ignore"
        elif not role and len(names) > 1 and all(map(_CODE.fullmatch, own)) and max(map(len, own)) > 1:
            nested = level and "" in roles and not _shared(deep, level)
            parent = "" not in roles and level + 1 < len(names) and len(own) > max(_MANY, len(names[level + 1]))
            role = "subject" if nested or parent else ""
        roles.append("ignore" if role and role in roles else role)
    return roles


def _shared(places: Sequence[Place], level: int) -> bool:
    """Whether some name at this level is found under two folders above it, other than splits."""
    parents = defaultdict(set)
    for place in places:
        parents[place[level].casefold()].add(tuple(name for name in place[:level] if not split_of(name)))
    return any(len(own) > 1 for own in parents.values()) or len(set().union(*parents.values())) == 1


def _meaning(layout: str, names: list[list[str]]) -> str:
    words = {"class": "classes", "environment": "environments", "subject": "subjects", "context": "contexts"}
    roles = roles_of(layout)
    said = [
        f"{', '.join(own[:3])}{'…' if len(own) > 3 else ''} are {words[role]}"
        for role, own in zip(roles, names, strict=False)
        if role in words
    ]
    return " and ".join([*said, *(["each file's name begins with its class"] if BY_NAME in roles else [])])


def _first_release(folded: list[set[str]]) -> str:
    if len(folded) > 1 and folded[0] <= SPLIT_NAMES.keys():
        return "split/class" if len(folded) == 2 else "split/environment/class"
    return "environment/class" if len(folded) > 1 else "class"
