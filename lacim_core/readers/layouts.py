"""Read labels, environments and contexts from the names of folders, or from a manifest among them."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers import archives, tables
from lacim_core.readers.folders import is_litter, picture_files
from lacim_core.readers.listing import SPLIT_NAMES, Item, Listing
from lacim_core.readers.manifests import open_manifest, read_manifest
from lacim_core.system.paths import uploads_folder

LAYOUTS = (
    "environment/class",
    "class/context",
    "context/class",
    "class",
    "split/class",
    "split/context/class",
    "split/environment/class",
    "group/class/context",
)
_NICO_GROUPS = {"animal", "animals", "vehicle", "vehicles"}
_NICO_CONTEXT = re.compile(r"(on|in|at|with|aside|cross)[ _].+", re.IGNORECASE)
_NICO_PLUS_CONTEXTS = {"autumn", "dim", "grass", "outdoor", "rock", "water"}


def list_pictures(path: Path, layout: str = "auto") -> Listing:
    """`path` is a folder, a zip file or a manifest."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    within = _upload_of(path)
    if archives.is_zip(path):
        path = within = archives.unpacked(path)
    if path.is_file():
        return read_manifest(path, within)
    root = _unwrapped(path)
    if layout == "auto" and (manifest := _manifest_in(root)):
        return read_manifest(manifest, within)
    files = picture_files(root)
    if not files:
        raise InputError(f"{path} holds no pictures")
    places = [file.relative_to(root).parts[:-1] for file in files]
    layout = _guess(root, places) if layout == "auto" else layout
    roles, items, skipped = layout.split("/"), [], {}
    for file, place in zip(files, places, strict=True):
        name, named = file.relative_to(root).as_posix(), dict(zip(roles, place, strict=False))
        if len(place) < len(roles) or named.get("split", "train").casefold() not in SPLIT_NAMES:
            skipped[name] = f"it does not lie in {layout}/ folders"
            continue
        split = SPLIT_NAMES.get(named.get("split", "").casefold(), "")
        context = named.get("context", "").replace("_", " ").casefold()  # Copies of NICO differ in both.
        items.append(Item(file, name, named["class"], named.get("environment", ""), context, split))
    return Listing(root, layout, _one_spelling(items), skipped=skipped)


def _upload_of(path: Path) -> Path | None:
    """The upload that `path` lies in. Its manifest must not reach the server's other files."""
    resolved, uploads = path.resolve(), uploads_folder().resolve()
    return uploads.joinpath(*resolved.relative_to(uploads).parts[:2]) if resolved.is_relative_to(uploads) else None


def _unwrapped(folder: Path) -> Path:
    """Pass through folders that hold only one other, as a zip file's top level often does."""
    try:
        children = [child for child in folder.iterdir() if not is_litter(child.name)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from error
    folders = [child for child in children if child.is_dir()]
    if len(folders) == 1 and not folders[0].is_symlink() and not _manifest_in(folder):
        return _unwrapped(folders[0]) if any(inner.is_dir() for inner in folders[0].iterdir()) else folder
    return folder


def _manifest_in(folder: Path) -> Path | None:
    found = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in tables.SUFFIXES and not is_litter(path.name) and not path.name.startswith("~$"):
            if path.stem.lower() in ("manifest", "metadata"):
                return path
            with suppress(InputError):
                open_manifest(path)
                found.append(path)
    if len(found) > 1:
        raise InputError(f"{folder} holds several manifests ({found[0].name}, {found[1].name}): give one of them")
    return found[0] if found else None


def _guess(root: Path, places: list[tuple[str, ...]]) -> str:
    depth = Counter(map(len, places)).most_common(1)[0][0]
    if depth == 0:
        raise InputError(f"{root} has no labels: put its pictures in a folder for each class, or add a manifest")
    if depth == 1:
        return "class"
    first, second = ({place[level].casefold() for place in places if len(place) >= depth} for level in (0, 1))
    if first <= SPLIT_NAMES.keys():
        if depth == 2:
            return "split/class"
        return "split/context/class" if second & _NICO_PLUS_CONTEXTS else "split/environment/class"
    if depth > 2 and first <= _NICO_GROUPS:
        return "group/class/context"
    if sum(bool(_NICO_CONTEXT.fullmatch(name)) for name in second) >= len(second) / 3:
        return "class/context"
    if root.name.casefold() == "train" and first <= _NICO_PLUS_CONTEXTS:
        return "context/class"
    return "environment/class"


def _one_spelling(items: list[Item]) -> list[Item]:
    """`Dog` in one folder and `dog` in another are one class, under its commoner spelling."""
    spelling = {label.casefold(): label for label, _ in reversed(Counter(item.label for item in items).most_common())}
    return [replace(item, label=spelling[item.label.casefold()]) for item in items]
