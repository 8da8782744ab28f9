"""`lacim inspect`: audit pictures or a cohort before training."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from lacim_core.cli.output import Output, table
from lacim_core.cli.parser import settings
from lacim_core.cli.writing import target, write_table
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.system import wording

_SHOWN, _WIDEST = 8, 8


def inspect(arguments: Namespace) -> Output:
    path = Path(arguments.path).expanduser()
    out = arguments.out and target(arguments.out, (".csv", ".xlsx"))
    if out and out.exists():
        raise InputError(f"--out {out} exists, and may hold your edits: choose another name")
    dataset = arguments.dataset or dataset_at(path)
    source = Plan.of(Recipe(dataset, "erm", options=settings(arguments.set), data=path)).source
    assert isinstance(source, OwnData)
    found, sections = source.inspect(path)
    roles = [role for role in ("environment", "label", "context") if any(cell.get(role) for cell in found["cells"])]
    counts = [[*(cell[role] for role in roles), f"{cell['count']:,}"] for cell in found["cells"]]
    sections.insert(1, table([[*(role.upper() for role in roles), "COUNT"], *counts]) if counts else "")
    tables = (f"{t['file']}: {t['rows']:,} rows, read as {t['encoding'] or 'a workbook'}" for t in found["tables"])
    manifest = source.as_manifest(found)
    sections += [
        wording.listed("Read from", (f"{role}: {origin}" for role, origin in found["origins"].items())),
        wording.listed("Tables", tables),
        wording.listed("Tables ignored", (f"{entry['file']}: {entry['error']}" for entry in found["ignored_tables"])),
        _some_files(manifest),
        wording.counts("Splits", found["splits"]),
        wording.listed("Skipped", (f"{entry['file']}: {entry['error']}" for entry in found["skipped"])),
        wording.listed("Warnings", found["warnings"]),
        "\n".join(note for note in found["notes"] if not note.startswith("The table ")),
        f"It cannot be trained on yet: {found['problem']}" if "problem" in found else "",
    ]
    if out:
        write_table(out, manifest)
    notes = [f"edit {out}, and give it back with --set manifest={out}"] if out else []
    return Output(found, "\n\n".join(filter(None, sections)), notes)


def dataset_at(path: Path) -> str:
    own = {name: source for name, source in SOURCES.items() if issubclass(source, OwnData)}
    return max(own, key=lambda name: own[name].count_inputs(path))


def _some_files(manifest: list[list[Any]]) -> str:
    """A few rows from all through it, without its empty columns."""
    heading, *rows = manifest
    shown = rows[:: len(rows) // _SHOWN + 1]
    kept = [place for place in range(len(heading)) if any(row[place] not in ("", None) for row in shown)]
    kept = kept if len(kept) <= _WIDEST else [*kept[: _WIDEST - 1], kept[-1]]
    lines = ([str("" if row[place] is None else row[place]) for place in kept] for row in shown)
    more = f"\n({len(shown)} of {len(rows):,} files; --out writes them all)" if len(shown) < len(rows) else ""
    return table([[heading[place].upper() for place in kept], *lines]) + more
