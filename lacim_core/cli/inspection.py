"""`lacim inspect`: audit pictures or a cohort before training."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.errors import InputError
from lacim_core.recipe import Recipe

_MOST_SHOWN = 15


def inspect(arguments: Namespace) -> Output:
    from lacim_core.analysis import audit, cohort_audit
    from lacim_core.datasets.images import Images
    from lacim_core.datasets.mri import Mri
    from lacim_core.plan import Plan

    path = Path(arguments.path).expanduser()
    dataset = arguments.dataset or ("mri" if _holds_scans(path) else "images")
    source = Plan.of(Recipe(dataset, "erm", options=settings(arguments.set))).source
    if isinstance(source, Mri):
        found = cohort_audit.audit(source, path)
        sections = _scans(found)
    else:
        assert isinstance(source, Images)
        found = audit.audit(source, path)
        sections = _pictures(found)
    roles = [role for role in ("environment", "label", "context") if any(cell.get(role) for cell in found["cells"])]
    counts = [[*(cell[role] for role in roles), f"{cell['count']:,}"] for cell in found["cells"]]
    sections.insert(1, table([[*(role.upper() for role in roles), "COUNT"], *counts]) if counts else "")
    sections += [
        _counts("Splits", found["splits"]),
        _listed("Skipped", (f"{entry['file']}: {entry['error']}" for entry in found["skipped"])),
        "\n".join(found["notes"]),
        f"It cannot be trained on yet: {found['problem']}" if "problem" in found else "",
    ]
    return Output(found, "\n\n".join(filter(None, sections)))


def _holds_scans(path: Path) -> bool:
    from lacim_core.neuro.discovery import discover
    from lacim_core.readers.layouts import list_pictures

    try:
        scans = len(discover(path).scans)
    except InputError:
        return False
    try:  # A stray volume does not turn a folder of pictures into a cohort.
        items = list_pictures(path).items
    except InputError:
        return True
    return sum(item.path.suffix.lower() in (".jpg", ".jpeg", ".png") for item in items) <= 10 * scans


def _pictures(found: Mapping[str, Any]) -> list[str]:
    def pair(entry: Mapping[str, Any]) -> str:
        files = ", ".join(f"{file} ({split})" for file, split in zip(entry["files"], entry["splits"], strict=True))
        return (
            f"{'copies' if entry['exact'] else 'near copies'}: {files}"
            + "; their labels differ" * entry["labels_differ"]
        )

    return [
        f"{found['images']:,} pictures in {len(found['classes']):,} classes, read as {found['layout']}",
        _listed("Empty cells", (", ".join(cell.values()) for cell in found["empty_cells"])),
        _listed("Duplicates", map(pair, found["duplicates"])),
    ]


def _scans(found: Mapping[str, Any]) -> list[str]:
    remarks = ((scan, scan["flags"] + scan["notes"]) for scan in found["scans"])
    return [
        f"{len(found['scans']):,} scans of {found['subjects']:,} subjects, read as {found['layout']}",
        _counts("Columns", found["columns"]),
        _counts("Scans that lack a value", {name: count for name, count in found["missing"].items() if count}),
        _listed("To check", (f"{scan['file']} ({scan['code']}): {'; '.join(said)}" for scan, said in remarks if said)),
    ]


def _counts(title: str, values: Mapping[str, object]) -> str:
    return f"{title}: {', '.join(f'{name} = {value}' for name, value in values.items())}" if values else ""


def _listed(title: str, lines: Iterable[str]) -> str:
    if not (lines := list(lines)):
        return ""
    more = [f"and {len(lines) - _MOST_SHOWN:,} more, which --json lists"] * (len(lines) > _MOST_SHOWN)
    return "\n  ".join([f"{title}: {len(lines):,}", *lines[:_MOST_SHOWN], *more])
